"""Reading a file of words: a word table, an `_events.tsv`, or plain text."""

import logging
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from compscore_core.errors import DataError, listed
from compscore_core.reading import read_text
from compscore_core.tables import Table, normalised, read_table
from compscore_core.text import STRUCTURE

log = logging.getLogger("compscore")

WORD = ("word", "words")
_ONSET = ("onset", "word onset", "start")
_OFFSET = ("offset", "word offset", "end")
# Aligners let neighbouring words overlap a little.
_OVERLAP = 1.0


@dataclass(frozen=True)
class Part:
    """One stimulus of a file. ``name`` is its value in the stimulus or section column.

    ``table`` has word, onset and duration (NaN if untimed), any sentence and passage, and then
    the file's own columns.
    """

    path: Path
    name: str | None
    table: pd.DataFrame

    def __str__(self) -> str:
        return f"{self.path}" + (f" ({self.name})" if self.name else "")

    @property
    def offsets(self) -> np.ndarray:
        return (self.table["onset"] + self.table["duration"].fillna(0)).to_numpy()


def read_annotation(path: Path) -> list[Part]:
    """A file's stimuli, in order."""
    if path.suffix.lower() == ".txt":
        text = read_text(path)
        first = text.lstrip().partition("\n")[0]
        if not ("\t" in first and set(WORD) & set(map(normalised, first.split("\t")))):
            return [_plain_text(path, text)]
    elif path.suffix.lower() not in (".tsv", ".csv"):
        raise DataError(f"{path} must be a word table (.tsv or .csv) or plain text (.txt).")
    return word_parts(read_table(path, WORD + _ONSET))


def word_parts(table: Table) -> list[Part]:
    """Split a word table by its stimulus or section column."""
    table = _without_other_events(table)
    word, onset = table.require(*WORD), table.find(*_ONSET)
    length = table.find("duration") or table.find(*_OFFSET)
    section = table.find("stimulus", "section")
    columns = {"word": table.texts(word), "onset": np.nan, "duration": np.nan}
    if onset:
        length = length or table.require("duration", *_OFFSET)
        columns["onset"], columns["duration"] = _times(table, onset, length)
    used = {word, onset, length, section}
    for unit in ("sentence", "passage"):
        if header := table.find(unit):
            columns[unit] = [label or None for label in table.texts(header)]
            used.add(header)
    for header in table.cells.columns.difference([*used - {None}, *STRUCTURE], sort=False):
        columns[header] = table.values(header)
    words = pd.DataFrame(columns, table.cells.index)
    if not (words["word"] != "").any():
        raise DataError(f"{table.path} has no words in its column {word!r}.")
    if blank := int((words["word"] == "").sum()):
        log.info("%s has %d blank words.", table.path.name, blank)

    names = pd.Series(table.texts(section) if section else "", words.index)
    if (names == "").any() and (names != "").any():
        line = names.index[names == ""][0]
        raise DataError(f"{table.path}, line {line} has no {section}. Fill in every row.")
    parts = []
    for _, rows in words.groupby((names != names.shift()).cumsum()):
        _check_order(rows["onset"].dropna(), table.path)
        parts.append(Part(table.path, names[rows.index[0]] or None, rows.reset_index(drop=True)))
    return parts


def _without_other_events(table: Table) -> Table:
    """Drop the rows of any trial type that never has a word, such as button presses."""
    if not (column := table.find("trial_type")):
        return table
    kinds = table.cells[column]
    worded = kinds.isin(kinds[[bool(word) for word in table.texts(table.require(*WORD))]])
    if worded.all() or not worded.any():
        return table
    log.info("%s: rows of type %s are not words.", table.path.name, listed(kinds[~worded].unique()))
    return Table(table.path, table.cells[worded])


def _times(table: Table, onset: str, length: str) -> tuple[np.ndarray, np.ndarray]:
    onsets, durations = table.numbers(onset), table.numbers(length)
    lines = table.cells.index
    if normalised(length) != "duration":
        durations = np.round(durations - onsets, 9)
    elif (durations < 0).any():
        raise DataError(f"{table.path}, line {lines[durations < 0][0]} has a negative duration.")
    for odd, remark in [
        (durations < 0, "end before they start, and count at that end"),
        (np.isnan(onsets), "are untimed, so they are context but get no impulse"),
        (np.isnan(durations) & ~np.isnan(onsets), "have no end, so they count at their onset"),
    ]:
        if odd.any():
            where = listed(lines[odd], 3)
            log.warning("%s: %d words %s (lines %s).", table.path, odd.sum(), remark, where)
    return onsets, durations


def _check_order(onsets: pd.Series, path: Path) -> None:
    if len(back := onsets.index[onsets.diff() < -_OVERLAP]):
        raise DataError(
            f"{path}, line {back[0]}: time runs backward, to {onsets[back[0]]:g}. Put the words in "
            "the order heard, and add a section column if times restart."
        )


def _plain_text(path: Path, text: str) -> Part:
    """Words are split at white space, and passages at empty lines."""
    passages = [passage.split() for passage in re.split(r"\n\s*\n", text)]
    rows = [(word, number) for number, words in enumerate(passages) for word in words]
    if not rows:
        raise DataError(f"{path} has no words.")
    table = pd.DataFrame(rows, columns=["word", "passage"])
    return Part(path, None, table.assign(onset=np.nan, duration=np.nan))
