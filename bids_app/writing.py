"""Writing tables and their sidecars, atomically."""

import json
import re
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from compscore_core.atomic import atomic

FORMAT_VERSION = 1
BIDS_VERSION = "1.11.0"
_PACKAGES = ("compscore-bids", "numpy", "scipy", "pandas", "torch", "transformers", "wordfreq")
# How the text starts that a spreadsheet would run.
FORMULA = r"(?s:[=+@-].)"


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with atomic(path) as partial:
        text = json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False, default=str)
        partial.write_text(text + "\n", encoding="utf-8")


def sidecar_path(path: Path) -> Path:
    stem = re.sub(r"(\.(func\.gii|dscalar\.nii|nii\.gz)|\.[^.]*)$", "", path.name)
    return path.with_name(stem + ".json")


def write_sidecar(path: Path, content: Mapping[str, Any]) -> None:
    """Describe the file at ``path``, adding the format's and the software's versions."""
    stamp = {"FormatVersion": FORMAT_VERSION, "SoftwareVersions": _versions()}
    write_json(sidecar_path(path), {**content, **stamp})


def write_table(
    path: Path, table: pd.DataFrame, sidecar: Mapping[str, Any], digits: int | None = None
) -> None:
    """Write a TSV and then its sidecar. Numbers keep all their digits unless told otherwise."""
    table = table.rename(columns=inert)
    for name in table.columns[[dtype.kind in "OU" for dtype in table.dtypes]]:
        table[name] = table[name].map(inert)
    with atomic(path) as partial:
        table.to_csv(
            partial,
            sep="\t",
            index=False,
            na_rep="n/a",
            float_format=f"%.{digits}g" if digits else None,
            lineterminator="\n",
        )
    write_sidecar(path, sidecar)


def inert(cell: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running text such as `=1+1` as a formula."""
    if not isinstance(cell, str):
        return cell
    return "'" + cell if re.match(FORMULA, cell) else cell or None


def as_written(cell: str) -> str:
    """Undo `inert`."""
    return re.sub(f"^'(?={FORMULA})", "", cell)


@cache
def _versions() -> dict[str, str]:
    return {package: version(package) for package in _PACKAGES}
