"""fMRIPrep's confounds, by strategy or by column."""

import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

import numpy as np

from compscore_core.errors import DataError, listed
from compscore_core.tables import read_table

from ..dataset.index import BidsFile, Dataset
from ..dataset.selection import run_identity

log = logging.getLogger("compscore")

_MOTION = [f"{kind}_{axis}" for kind in ("trans", "rot") for axis in "xyz"]
_EXPANSIONS = ("", "_derivative1", "_power2", "_derivative1_power2")
_MOTION_24 = [name + expansion for name in _MOTION for expansion in _EXPANSIONS]
_TISSUE = ["csf", "white_matter"]
STRATEGIES = {
    "none": [],
    "motion": _MOTION,
    "basic": _MOTION + _TISSUE,
    "simple": _MOTION_24 + _TISSUE,
    "scrubbing": _MOTION_24 + _TISSUE,
    "compcor": _MOTION + [f"a_comp_cor_{k:02d}" for k in range(6)],
}


def confounds_file(dataset: Dataset, file: BidsFile) -> Path | None:
    """The run's table in its own derivative. Older fMRIPrep calls it `_regressors.tsv`."""
    for other in dataset.near(file, "timeseries") + dataset.near(file, "regressors"):
        if (
            (other.root, other.extension) == (file.root, ".tsv")
            and other.entities.get("desc") == "confounds"
            and run_identity(other) == run_identity(file)
            and other.entities.get("echo") in (None, file.entities.get("echo"))
        ):
            return other.path
    return None


def read_confounds(
    path: Path, wanted: Sequence[str], n_volumes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The confounds (volumes, columns), and which volumes to keep.

    Non-steady-state volumes are always dropped, and motion outliers when scrubbing.
    """
    table = read_table(path)
    headers = list(table.cells.columns)
    if len(table.cells) != n_volumes:
        raise DataError(
            f"{path} has {len(table.cells)} rows, but its scan has {n_volumes} volumes. "
            "If volumes were cut from the scan, cut the same rows from the table."
        )
    chosen: dict[str, None] = {}
    for pattern in (name for item in wanted for name in STRATEGIES.get(item, [item])):
        if not (matches := [header for header in headers if fnmatchcase(header, pattern)]):
            raise DataError(
                f"{path} has no column {pattern!r}. --confounds takes {listed(STRATEGIES)}, "
                f"or columns such as {listed(headers, 5)}."
            )
        chosen |= dict.fromkeys(matches)
    values = np.zeros((n_volumes, len(chosen)))
    for column, header in zip(values.T, chosen, strict=True):
        column[:] = table.numbers(header)
        missing = np.isnan(column)
        if missing.all():
            raise DataError(f"{path}: column {header!r} is all n/a. Choose other --confounds.")
        # fMRIPrep has n/a for a derivative's first row; any more deserves a word.
        if missing[1:].any():
            log.warning("%s: %d n/a cells of %s get its mean.", path.name, missing.sum(), header)
        column[missing] = column[~missing].mean()
    flags = ("non_steady_state_outlier", *["motion_outlier"] * ("scrubbing" in wanted))
    kept = np.ones(n_volumes, bool)
    for header in headers:
        if header.startswith(flags):
            kept &= table.numbers(header) != 1
    return values, kept
