"""Which clock a run's events keep, and where its file's samples lie on it."""

from __future__ import annotations

import json
import logging
import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import mne
import numpy as np

from compscore_core.errors import CompscoreError, DataError, listed
from compscore_core.files import read_text
from compscore_core.tables import Table, read_table

from ..dataset.index import RUN_ENTITIES, BidsFile, Dataset
from ..dataset.inheritance import applicable, is_number, json_beside, nearest
from .breaks import BREAK_MARKER, Break, Clock, find_breaks
from .edf import EdfFile
from .files import metadata
from .formats import format_of, read_recording

log = logging.getLogger("compscore")


@dataclass(frozen=True)
class _Recording:
    """A file as MNE opened it, with its own dataset's sidecars."""

    file: BidsFile
    raw: mne.io.BaseRaw
    sidecar: dict[str, Any]
    breaks: list[Break]

    @classmethod
    def of(cls, dataset: Dataset, file: BidsFile, raw: mne.io.BaseRaw, datatype: str) -> _Recording:
        return cls(file, raw, metadata(dataset, file, datatype), find_breaks(file.path, raw))

    @property
    def inner_breaks(self) -> list[Break]:
        """Those between two samples, with the lengths that the sidecar gives if it does."""
        inner = [each for each in self.breaks if 0 < each.time < self.raw.duration]
        if (stated := self.sidecar.get("BreakDurations")) is None:
            return inner
        lengths = stated if isinstance(stated, list) else [stated] * len(inner)
        if len(lengths) != len(inner) or not all(is_number(n) and n >= 0 for n in lengths):
            raise DataError(
                f'{self.file.path} has {len(inner)} breaks, so "BreakDurations" in its sidecar '
                f"takes as many numbers of seconds, or one for all; got {stated!r}."
            )
        return [Break(each.time, seconds) for each, seconds in zip(inner, lengths, strict=True)]

    def cut_from(self, end: float) -> float:
        """The seconds that the file says were cut from its start (0) or its end (its duration)."""
        half = 0.5 / self.raw.info["sfreq"]
        return float(np.nansum([b.seconds for b in self.breaks if abs(b.time - end) < half]))


def clock_of(
    dataset: Dataset, file: BidsFile, raw: mne.io.BaseRaw, datatype: str, has_offset: bool
) -> Clock:
    """BIDS counts from a recording's first sample, whatever its number.

    A derivative with no events of its own keeps the raw run's clock. ``has_offset`` says that the
    user gave the words an offset in this run.
    """
    recording = _Recording.of(dataset, file, raw, datatype)
    events = events_of(dataset, file)
    _check_recording_type(recording)
    is_inherited = events is None or events.root != file.root or _is_copy(dataset, file, events)
    if file.in_derivative and is_inherited:
        return _derived_clock(dataset, recording, events, datatype, has_offset and not events)
    return _native_clock(recording, events)


def events_of(dataset: Dataset, file: BidsFile) -> BidsFile | None:
    """The run's `_events.tsv`, unless that is only a header."""
    events = nearest(dataset, file, "events", ".tsv")
    return events if events and len(read_text(events.path).strip().splitlines()) > 1 else None


def break_advice(file: BidsFile) -> str:
    return (
        f'Give the seconds that passed at each break as a list, "BreakDurations", in '
        f"{json_beside(file).name}. Write 0 if the words' times skip the breaks too."
    )


def _check_recording_type(recording: _Recording) -> None:
    kind, path = str(recording.sidecar.get("RecordingType")).lower(), recording.file.path
    if kind not in ("discontinuous", "epoched") or recording.inner_breaks:
        return
    # These say when each of their samples was taken, so they have no breaks that went unseen.
    is_timed = (
        "BAD_ACQ_SKIP" in recording.raw.annotations.description
        or any(name.startswith("SCLK") for name in recording.raw.ch_names)
        or (format_of(path) in ("EDF", "BDF") and EdfFile.read(path).is_discontinuous)
    )
    if not is_timed:
        raise DataError(
            f"The sidecar of {path} calls it {kind}, and the file does not say where its breaks "
            'are. Give the continuous recording, or if this is one, set "RecordingType" to '
            '"continuous".'
        )


def _native_clock(recording: _Recording, events: BidsFile | None) -> Clock:
    """For a file with its own events, whose onsets may count its breaks or skip them."""
    clock, file = Clock(breaks=recording.inner_breaks), recording.file
    if not clock.breaks or not events or "BreakDurations" in recording.sidecar:
        return clock
    table = read_table(events.path, ("onset",))
    is_break = _break_rows(table)
    late = table.where(~is_break & (table.numbers(table.require("onset")) > clock.breaks[0].time))
    if late.cells.empty:
        return clock
    counts = _counts_breaks(late, recording.raw, clock)
    if counts is None and (is_break.any() or file.in_derivative):
        counts = False  # They were written from the file's markers, or for the file as it was cut.
    elif counts is None and format_of(file.path) in ("EDF", "BDF"):
        counts = True  # As EDF+'s own annotations do.
    if counts is False:
        return Clock(breaks=[Break(each.time, math.nan) for each in clock.breaks])
    if any(math.isnan(each.seconds) for each in clock.breaks):
        raise _unknown_breaks(recording)
    if counts is None:
        lengths = json.dumps([round(each.seconds, 3) for each in clock.breaks])
        raise DataError(
            f"{file.path} has breaks after {_times(clock.breaks)} s, and nothing shows whether the "
            f'onsets in {events.name} count them. If they do, put "BreakDurations": {lengths} in '
            f"{json_beside(file).name}. If they count recorded samples alone, put "
            '"BreakDurations": 0.'
        )
    return clock


def _break_rows(table: Table) -> np.ndarray:
    columns = filter(None, map(table.find, ("trial_type", "value", "type")))
    found = [[bool(BREAK_MARKER.fullmatch(text)) for text in table.texts(c)] for c in columns]
    return np.any([np.zeros(len(table.cells), bool), *found], axis=0)


def _counts_breaks(events: Table, raw: mne.io.BaseRaw, clock: Clock) -> bool | None:
    """Whether ``events``, which follow the first break, are in true time. None if nothing shows."""
    onsets, rate = events.numbers(events.require("onset")), raw.info["sfreq"]
    is_marker = [not BREAK_MARKER.fullmatch(name) for name in raw.annotations.description]
    markers = raw.annotations.onset[np.array(is_marker, bool)] - raw.first_time
    markers = markers[markers > clock.breaks[0].time]

    def are_listed(times: np.ndarray) -> bool:
        misses = [np.abs(onsets - time).min() for time in times[:100]]
        return len(times) > 0 and bool(np.median(misses) < 0.001)

    if (is_true := are_listed(clock.true(markers))) != are_listed(markers):
        return is_true
    if column := events.find("sample"):
        stored = events.numbers(column) / rate
        if (known := np.isfinite(stored)).any() and stored[known].max() <= raw.duration:
            for counts, times in [(False, stored), (True, clock.true(stored))]:
                if np.median(np.abs(times - onsets)[known]) < 2 / rate:
                    return counts
    return True if onsets.max() > raw.duration else None


def _is_copy(dataset: Dataset, file: BidsFile, events: BidsFile) -> bool:
    """Whether a derivative's events have the onsets of the raw run's."""
    groups = applicable(dataset, file, "events", ".tsv") if file.in_derivative else []
    with suppress(CompscoreError):
        for group in groups:
            if group[0].root != file.root:
                ours, theirs = (read_table(f.path, ("onset",)) for f in (events, group[0]))
                onsets = [table.numbers(table.require("onset")) for table in (ours, theirs)]
                return np.array_equal(onsets[0], onsets[1], equal_nan=True)
    return False


@dataclass(frozen=True)
class _RawRun:
    """What is known of the run that a derivative was made from. Times are in stored seconds."""

    file: BidsFile | None = None
    duration: float = math.nan
    tolerance: float = 0.0
    first_time: float = math.nan
    clock: Clock | None = None


def _raw_run(dataset: Dataset, file: BidsFile, events: BidsFile | None, datatype: str) -> _RawRun:
    def distance(other: BidsFile) -> int:
        return sum(other.entities.get(key) != file.entities.get(key) for key in RUN_ENTITIES)

    # A derivative that was cut into runs may inherit the events of the whole.
    candidates = [
        other
        for other in dataset.near(file, datatype)
        if not other.in_derivative
        and other.entities.get("sub")
        and other.entities.get("split", "1").lstrip("0") == "1"
        and (format_of(other.path) or other.extension == ".json")
        and all(other.entities.get(k) in (None, file.entities.get(k)) for k in RUN_ENTITIES)
        and (events or not distance(other))
    ]
    if not candidates:
        return _RawRun()
    processing = events.entities.get("proc") if events else None
    original = min(
        candidates,
        key=lambda f: (f.extension == ".json", distance(f), f.entities.get("proc") != processing),
    )
    try:
        raw = read_recording(original.path)
    except CompscoreError:
        # DataLad may not have fetched it. A length in whole seconds was probably rounded.
        given = metadata(dataset, original, datatype).get("RecordingDuration")
        duration = float(given) if is_number(given) else math.nan
        first_time = math.nan if format_of(original.path) in ("FIF", None) else 0.0
        return _RawRun(original, duration, 1.0 if duration.is_integer() else 0.02, first_time)
    clock = _native_clock(_Recording.of(dataset, original, raw, datatype), events)
    return _RawRun(original, raw.duration, 1 / raw.info["sfreq"], raw.first_time, clock)


def _derived_clock(
    dataset: Dataset, derived: _Recording, events: BidsFile | None, datatype: str, is_placed: bool
) -> Clock:
    """``is_placed`` says that the user has timed the words from this file's first sample."""
    raw, run = derived.raw, _raw_run(dataset, derived.file, events, datatype)
    tolerance = run.tolerance + 1 / raw.info["sfreq"]
    # EDF and BDF are padded to whole records.
    padding = 1.0 if format_of(derived.file.path) in ("EDF", "BDF") else 0.0

    def is_whole(duration: float, whole: float) -> bool:
        return -tolerance <= duration - whole <= tolerance + padding

    breaks, start = derived.inner_breaks, derived.sidecar.get("StartTime")
    if start is not None and not is_number(start):
        raise DataError(f'The sidecar of {derived.file.path} needs "StartTime" in seconds.')
    if not start and "BreakDurations" not in derived.sidecar:
        if is_whole(raw.duration, run.duration):
            return run.clock or Clock(breaks=[Break(each.time, math.nan) for each in breaks])
        if run.clock and is_whole(raw.duration, float(run.clock.true(run.duration))):
            return Clock()  # Its gaps have been filled.
    restored = float(Clock(breaks=breaks).true(raw.duration))
    before, after = derived.cut_from(0), derived.cut_from(raw.duration)
    if is_whole(before + restored + after, run.duration):
        start = before if start is None else start
    elif (events or run.file) and any(math.isnan(each.seconds) for each in breaks):
        raise _unknown_breaks(derived)
    elif start is None:
        start = _first_time(derived, run, restored - tolerance - padding, bool(events), is_placed)
    clock = Clock(float(start), breaks)
    if not run.clock:
        return clock
    # The raw run's own breaks come on top of what was cut from it.
    places = [Break(float(clock.stored(each.time)), each.seconds) for each in run.clock.breaks]
    inherited = [each for each in places if 0 < each.time < raw.duration]
    earlier = np.nansum([each.seconds for each in places if each.time <= 0])
    return Clock(clock.start + float(earlier), [*clock.gaps, *inherited])


def _first_time(
    derived: _Recording, run: _RawRun, duration: float, has_events: bool, is_placed: bool
) -> float:
    """When a derivative starts that lasts ``duration``, and is not known to be the whole run.

    Only FIF numbers its first sample, and a 0 may mean that the number was lost.
    """
    raw, file = derived.raw, derived.file
    said = raw.first_time - run.first_time if raw.first_samp else derived.cut_from(0) or math.nan
    if said >= -run.tolerance and not said + duration > run.duration:
        return round(said, 6)
    advice = (
        f'Give the seconds that were cut from its start, even 0, as "StartTime" in '
        f"{json_beside(file).name}."
    )
    if is_placed or (run.file is None and not has_events):
        return 0.0
    if not math.isnan(run.duration):
        raise DataError(
            f"{file.path} lasts {raw.duration:g} s and its raw run {run.duration:g} s, and it does "
            f"not say where in that run it starts. {advice}"
        )
    is_unfetched = run.file and run.file.extension != ".json"
    problem = "its raw recording cannot be read here to show whether it was cropped"
    if raw.first_samp or is_unfetched:
        raise DataError(f"{file.path} keeps the clock of its raw run, and {problem}. {advice}")
    log.warning("%s counts as the whole run, though %s. %s", file.name, problem, advice)
    return 0.0


def _unknown_breaks(recording: _Recording) -> DataError:
    return DataError(
        f"{recording.file.path} has breaks after {_times(recording.inner_breaks)} s, and does not "
        f"say how long they all were. {break_advice(recording.file)}"
    )


def _times(breaks: Sequence[Break]) -> str:
    return listed(f"{each.time:g}" for each in breaks)
