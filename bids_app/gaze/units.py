"""The units that a sidecar gives a column."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from compscore_core.errors import DataError

_MILLISECONDS = {"s": 1e3, "sec": 1e3, "second": 1e3, "ms": 1.0, "msec": 1.0, "millisecond": 1.0}
_MILLISECONDS |= {"us": 1e-3, "µs": 1e-3, "μs": 1e-3, "microsecond": 1e-3}
# In milliseconds. No reader's median fixation lies outside, so such a value shows a wrong unit.
_PLAUSIBLE = (10, 10_000)


def unit_of(sidecar: Mapping[str, Any], column: str, default: str) -> str:
    """The column's `Units`, in lower case."""
    entry = sidecar.get(column)
    unit = entry.get("Units") if isinstance(entry, Mapping) else None
    return str(unit or default).strip().lower()


def milliseconds_in(unit: str) -> float | None:
    """How many milliseconds the unit is, or None if it is no unit of time."""
    return _MILLISECONDS.get(unit) or _MILLISECONDS.get(unit.removesuffix("s"))


def time_scale(path: Path, sidecar: Mapping[str, Any], column: str, default: str = "s") -> float:
    """What turns a column of times into milliseconds."""
    unit = unit_of(sidecar, column, default)
    if (scale := milliseconds_in(unit)) is None:
        raise DataError(
            f'{path}: column {column!r} needs "Units" of s, ms or us in its sidecar; got {unit!r}.'
        )
    return scale


def check_durations(path: Path, durations: np.ndarray, lines: np.ndarray) -> None:
    """Refuse fixation durations, in milliseconds, that are missing or in the wrong unit."""
    if (bad := ~(durations > 0)).any():
        raise DataError(f"{path}, line {lines[bad][0]}: a fixation needs a duration above 0.")
    if len(durations) and not _PLAUSIBLE[0] <= (median := np.median(durations)) <= _PLAUSIBLE[1]:
        raise DataError(
            f"{path}: the median fixation would last {median / 1000:g} s. State the right unit in "
            'its sidecar, as in "duration": {"Units": "ms"}.'
        )
