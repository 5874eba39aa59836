"""Fixations in BIDS eye tracking: `_physioevents.tsv.gz`, with the samples in `_physio.tsv.gz`."""

import gzip
import zlib
from collections.abc import Callable, Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from compscore_core.errors import DataError, listed
from compscore_core.reading import require
from compscore_core.tables import Table, read_table

from .units import check_durations, time_scale, unit_of

SidecarOf = Callable[[Path], Mapping[str, Any]]
_POSITION = ("x_coordinate", "y_coordinate")
_LINES_AT_ONCE = 50_000


def samples_path(events: Path) -> Path:
    """The `_physio.tsv.gz` that goes with a `_physioevents.tsv.gz`."""
    return events.with_name(events.name.replace("_physioevents.", "_physio."))


def read_fixations(path: Path, sidecar_of: SidecarOf) -> pd.DataFrame:
    """Give onset and duration in milliseconds of the run's time, x and y, in order of time.

    ``attrs["unit"]`` is the unit of x and y. They are NaN where the eye was lost throughout.
    """
    physio = samples_path(path)
    sidecar, recording = sidecar_of(path), sidecar_of(physio)
    if (system := recording.get("SampleCoordinateSystem")) != "gaze-on-screen":
        raise DataError(
            f'{physio}: words can be found only with "SampleCoordinateSystem": "gaze-on-screen" '
            f"in its sidecar; got {system!r}."
        )
    events = Table(path, pd.concat(part.cells for part in _parts(path, sidecar)))
    kinds = events.cells[events.require("trial_type")]
    if not (fixation := kinds.str.lower() == "fixation").any():
        raise DataError(
            f"{path} has no event whose trial_type is fixation; it has {listed(kinds.unique())}. "
            "Detect fixations first."
        )
    events = Table(path, events.cells[fixation])
    lines = events.cells.index.to_numpy()
    duration = events.require("duration")
    durations = events.numbers(duration) * time_scale(path, sidecar, duration)
    check_durations(path, durations, lines)

    source = sidecar.get("OnsetSource")
    if not isinstance(source, str) or source not in recording.get("Columns", ()):
        raise DataError(
            f'{path}: "OnsetSource" in its sidecar must name the column of {physio.name} that '
            f"onset follows, such as timestamp; got {source!r}."
        )
    start = recording.get("StartTime")
    if not isinstance(start, int | float):
        raise DataError(f'{physio} needs "StartTime" in its sidecar, in seconds; got {start!r}.')
    scale = time_scale(physio, recording, source, default="")
    stamps = events.numbers(events.require("onset")) * scale
    if np.isnan(stamps).any():
        raise DataError(f"{path}, line {lines[np.isnan(stamps)][0]}: a fixation needs an onset.")

    own = [events.find(name) for name in _POSITION]
    if own[0] and own[1]:
        first = next(_parts(physio, recording, 1)).numbers(source)[0] * scale
        position = np.column_stack([events.numbers(own[0]), events.numbers(own[1])])
        unit = unit_of(sidecar, own[0], unit_of(recording, _POSITION[0], "pixel"))
    else:
        samples = np.concatenate(
            [
                np.column_stack([part.numbers(part.require(n)) for n in (source, *_POSITION)])
                for part in _parts(physio, recording)
            ]
        )
        clock = samples[:, 0] * scale
        if np.isnan(clock).any() or (np.diff(clock) < 0).any():
            raise DataError(f"{physio}: {source} must be there on every line, and never decrease.")
        first, position = clock[0], _mean_position(clock, samples[:, 1:], stamps, durations)
        unit = unit_of(recording, _POSITION[0], "pixel")
    if np.isnan(first):
        raise DataError(f"{physio}: the first line has no {source}.")
    columns = {"onset": stamps - first + 1000 * start, "duration": durations}
    result = pd.DataFrame(columns | {"x": position[:, 0], "y": position[:, 1]})
    result = result.sort_values("onset", kind="stable", ignore_index=True)
    result.attrs["unit"] = unit
    return result


def _mean_position(
    clock: np.ndarray, gaze: np.ndarray, onsets: np.ndarray, durations: np.ndarray
) -> np.ndarray:
    """The mean of the samples from each onset up to, but without, its offset."""
    valid = ~np.isnan(gaze).any(1, keepdims=True)
    running = np.vstack([np.zeros(3), np.where(valid, np.hstack([gaze, valid]), 0).cumsum(0)])
    # A microsecond's margin, since times in seconds do not scale to milliseconds exactly.
    begin, end = np.searchsorted(clock, np.array([onsets, onsets + durations]) - 1e-3)
    sums = running[end] - running[begin]
    return sums[:, :2] / np.where(sums[:, 2:] > 0, sums[:, 2:], np.nan)


def _parts(path: Path, sidecar: Mapping[str, Any], size: int = _LINES_AT_ONCE) -> Iterator[Table]:
    """Read a compressed table with no header in parts, as a recording has millions of lines."""
    names = sidecar.get("Columns")
    if not isinstance(names, list) or not names or not all(isinstance(n, str) for n in names):
        raise DataError(f'{path} has no header, so its sidecar must list its "Columns".')
    done, empty = 0, True
    try:
        with gzip.open(require(path), "rt", encoding="utf-8-sig") as file:
            while lines := list(islice(file, size)):
                if (text := "".join(lines)).strip():
                    cells = read_table(path, names, "\t".join(names) + "\n" + text).cells
                    yield Table(path, cells.set_axis(cells.index + done - 1))
                    empty = False
                done += len(lines)
    except (gzip.BadGzipFile, zlib.error, EOFError, UnicodeDecodeError) as error:
        raise DataError(f"{path} is not whole, gzipped UTF-8 ({error}). Copy it again.") from None
    if empty:
        raise DataError(f"{path} is empty. Fetch its content, or leave this recording out.")
