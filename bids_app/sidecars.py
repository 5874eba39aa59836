"""Writing tables and their sidecars, atomically."""

import gzip
import os
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd

from compscore_core.atomic import atomic
from compscore_core.digests import content_digest
from compscore_core.errors import UsageError
from compscore_core.escaping import MISSING, escape
from compscore_core.files import own_sidecar, sidecar_path, write_json

FORMAT_VERSION = 2
BIDS_VERSION = "1.11.0"
# Its presence marks a folder as compscore's output.
ANALYSIS_RECORD = Path("logs", "analysis.json")
_PACKAGES = ("compscore-bids", "numpy", "scipy", "pandas", "torch", "transformers", "wordfreq")


def write_sidecar(path: Path, content: Mapping[str, Any]) -> None:
    """Describe the file at ``path``, adding the format's and the software's versions."""
    stamp = {"FormatVersion": FORMAT_VERSION, "SoftwareVersions": _versions()}
    write_json(sidecar_path(path), {**content, **stamp})


def write_table(
    path: Path, table: pd.DataFrame, sidecar: Mapping[str, Any], digits: int | None = None
) -> None:
    """Write a TSV and then its sidecar. Numbers keep all their digits unless told otherwise.

    The sidecar's `Digest` shows later whether the table is still as it was written.
    """
    table = table.rename(columns=_cell)
    for name in table.columns[[dtype.kind in "OU" for dtype in table.dtypes]]:
        table[name] = table[name].map(_cell)
    if digits and path.suffix == ".gz":
        # Such a table is long and repeats its numbers, so each is formatted once.
        for name in table.select_dtypes(float):
            codes, numbers = pd.factorize(table[name])
            table[name] = np.array([*(f"{n:.{digits}g}" for n in numbers), MISSING], object)[codes]
    with atomic(path) as partial:
        with partial.open("wb") as file, _packed(file, path) as target:
            table.to_csv(
                target,
                sep="\t",
                index=False,
                na_rep=MISSING,
                float_format=f"%.{digits}g" if digits else None,
                lineterminator="\n",
            )
        digest = content_digest(partial)
    write_sidecar(path, {**sidecar, "Digest": digest})


def check_replaceable(table: Path, mark: str) -> None:
    """Refuse to go on unless the table and its sidecar are absent, or as a command wrote them.

    ``mark`` is a key that only that command's sidecars have.
    """
    sidecar = own_sidecar(table)
    if mark not in sidecar:
        # An empty file, as mktemp makes, holds nothing to lose.
        theirs = [
            p for p in (table, sidecar_path(table)) if os.path.lexists(p) and not _is_empty(p)
        ]
    else:
        # Release 1 recorded no digest, so its sidecar alone has to vouch for the table.
        is_checked = "Digest" in sidecar and os.path.lexists(table)
        theirs = [table] if is_checked and not has_digest(table, sidecar["Digest"]) else []
    if theirs:
        raise would_replace(theirs[0])


def has_digest(path: Path, digest: str) -> bool:
    return path.is_file() and content_digest(path) == digest


def would_replace(path: Path) -> UsageError:
    return UsageError(
        f"{path} would be lost: this command did not write it, or it has changed since. "
        "Move or delete it, or give -o another place."
    )


def _packed(file: BinaryIO, path: Path) -> Any:
    """Without a name or a time in its header, the same table always gives the same bytes."""
    return gzip.GzipFile("", "wb", 3, file, mtime=0) if path.suffix == ".gz" else file


def _is_empty(path: Path) -> bool:
    return path.is_file() and path.stat().st_size == 0


def _cell(value: Any) -> Any:
    return escape(value) if isinstance(value, str) else value


@cache
def _versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}
