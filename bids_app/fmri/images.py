"""Opening images with nibabel, with errors that name the file."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from xml.parsers.expat import ExpatError

import nibabel
import numpy as np

from compscore_core.errors import DataError
from compscore_core.reading import require

CORTEX = {"L": "CIFTI_STRUCTURE_CORTEX_LEFT", "R": "CIFTI_STRUCTURE_CORTEX_RIGHT"}


@contextmanager
def reading(path: Path) -> Iterator[Path]:
    """Around any reading of ``path``: a truncated file fails only when its data are read."""
    require(path)
    unreadable = (nibabel.filebasedimages.ImageFileError, nibabel.spatialimages.HeaderDataError)
    try:
        yield path
    except (
        *unreadable,
        OSError,
        EOFError,
        ValueError,
        IndexError,
        zlib.error,
        ExpatError,
    ) as error:
        raise DataError(f"{path} cannot be read ({error}). Fetch or save it again.") from None


def cortex_columns(image: Any, path: Path) -> tuple[np.ndarray, np.ndarray, int]:
    """A CIFTI file's cortical columns, their vertex ids, and the vertices in a hemisphere."""
    axis = image.header.get_axis(1) if isinstance(image, nibabel.Cifti2Image) else None
    sizes = getattr(axis, "nvertices", {})
    if not (size := max((sizes.get(name, 0) for name in CORTEX.values()), default=0)):
        raise DataError(f"{path} is not a dense CIFTI file with cortical vertices.")
    assert axis is not None
    columns = np.flatnonzero(np.isin(axis.name, list(CORTEX.values())))
    return columns, axis.vertex[columns] + size * (axis.name[columns] == CORTEX["R"]), size
