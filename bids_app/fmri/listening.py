"""Which words each scan heard: from `_events.tsv`, or from annotations and a run map."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from compscore_core.errors import (
    CompscoreError,
    DataError,
    MissingInputError,
    UsageError,
    listed,
)
from compscore_core.tables import read_table

from ..dataset.index import Dataset
from ..dataset.inheritance import nearest
from ..dataset.selection import natural
from ..settings import Settings
from ..study import locate
from ..words.annotations import WORD, Part, read_annotation, word_parts
from ..words.run_map import RunMap
from ..words.sections import TAIL_SPREAD, pairings
from ..words.stimuli import Stimuli
from .scans import Scan

log = logging.getLogger("compscore")


@dataclass(frozen=True)
class Heard:
    """Parts of annotation files, each with its first row in the Text, ``shift`` seconds later."""

    parts: tuple[tuple[Part, int], ...]
    shift: float

    def __str__(self) -> str:
        return listed(part for part, _ in self.parts) + (f" {self.shift:+g} s" * bool(self.shift))

    @property
    def untimed(self) -> int:
        """How many words have no time, and so are context but get no impulse."""
        return sum(int(np.isnan(part.offsets).sum()) for part, _ in self.parts)

    def events(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The timed words' rows in the Text, their onsets and their offsets."""
        rows = np.concatenate([start + np.arange(len(part.table)) for part, start in self.parts])
        onsets = np.concatenate([part.table["onset"] for part, _ in self.parts]) + self.shift
        offsets = np.concatenate([part.offsets for part, _ in self.parts]) + self.shift
        timed = np.isfinite(offsets)
        if not timed.any():
            raise DataError(f"{self} has no timed words. It needs onset and duration columns.")
        return rows[timed], onsets[timed], offsets[timed]


class Listening:
    """Reads the words of all participants. ``scans`` are those of the tasks that have words."""

    def __init__(self, dataset: Dataset, scans: list[Scan], settings: Settings) -> None:
        self.dataset, self.stimuli, self.scans = dataset, Stimuli(), scans
        self.shift = settings.stimulus_offset
        self.map = RunMap(locate(settings.run_map, dataset.root)) if settings.run_map else None
        paths = [locate(path, dataset.root) for path in settings.annotations]
        if self.map:
            paths += [self._mapped_path(name) for name in self.map.annotations]
            if lines := self.map.unused_lines([scan.file.entities for scan in scans]):
                log.warning("%s: lines %s match no run.", self.map.path, listed(lines))
        self.sections = [
            (part, self.stimuli.add(part, path.stem))
            for path in {path.resolve(): path for path in paths}.values()
            for part in read_annotation(path)
        ]
        self.failures: dict[Scan, CompscoreError] = {}
        self._events: dict[Scan, tuple[tuple[Part, int], ...]] = {}
        tasks = sorted({_task(scan) for scan in scans})
        if not self.sections:
            self._read_events(settings.task)
        elif len(tasks) > 1 and not (self.map or settings.task or settings.pool_tasks):
            raise UsageError(
                f"The dataset has the tasks {listed(tasks)}. Say which heard --annotations, "
                "with --task or --run-map."
            )
        elif self.map and any(self._mapped_section(scan) for scan in scans):
            self.scans = [scan for scan in scans if self._mapped_section(scan)]
            if left := [scan.name for scan in scans if scan not in self.scans]:
                log.warning(
                    "Left out, since %s gives them no words: %s.", self.map.path, listed(left)
                )

    def starts(self, scans: Sequence[Scan]) -> set[int]:
        """The first rows in the Text of the stimuli that these scans may have heard."""
        heard = (self._events.get(s) or self._mapped_section(s) or self.sections for s in scans)
        return {start for parts in heard for _, start in parts}

    def pair(
        self, scans: Sequence[Scan], lengths: Sequence[float] | None, slack: float = 0
    ) -> list[Heard]:
        """The words of one participant's runs. Without ``lengths``, order alone decides."""
        for scan in scans:
            if scan in self.failures:
                raise self.failures[scan]
        shifts = [float(self._mapped(scan).get("offset", self.shift)) for scan in scans]
        parts = [self._events.get(scan) or self._mapped_section(scan) for scan in scans]
        if not all(parts):
            spans = None if lengths is None else np.subtract(lengths, shifts).tolist()
            parts = [(self.sections[k],) for k in self._in_order(scans, spans, slack)]
        return [Heard(own, shift) for own, shift in zip(parts, shifts, strict=True)]

    def _in_order(
        self, scans: Sequence[Scan], lengths: list[float] | None, slack: float
    ) -> list[int]:
        if len(self.sections) == 1:
            return [0] * len(scans)
        if lengths is None:
            return list(range(len(scans))) if len(scans) == len(self.sections) else []
        ends = [Heard((section,), 0).events()[2].max() for section in self.sections]
        ways = pairings(lengths, ends, slack)
        subject = f"sub-{scans[0].file.entities['sub']}"
        if len(ways) != 1:
            problem = "fit them in more than one way" if ways else "do not fit them in order"
            raise DataError(
                f"The {len(ends)} sections end at {listed(map(round, ends), 20)} s, and the "
                f"{len(scans)} runs of {subject}, which last {listed(map(round, lengths), 20)} s, "
                f"{problem}. Each run must outlast its section by the same time, give or take "
                f"{TAIL_SPREAD:g} s. Say which run heard which section with --run-map."
            )
        if missed := [str(part) for k, (part, _) in enumerate(self.sections) if k not in ways[0]]:
            log.warning("By its runs' lengths, %s has no run for %s.", subject, listed(missed))
        return ways[0]

    def _mapped(self, scan: Scan) -> dict[str, str]:
        return self.map.lookup(scan.file.entities) if self.map else {}

    def _mapped_path(self, name: str) -> Path:
        assert self.map
        return locate(Path(name), self.map.path.parent, self.dataset.root)

    def _mapped_section(self, scan: Scan) -> tuple[tuple[Part, int], ...]:
        row = self._mapped(scan)
        if not (self.map and row.keys() & {"annotation", "section"}):
            return ()
        path = self._mapped_path(row["annotation"]).resolve() if "annotation" in row else None
        matches = [
            (part, start)
            for part, start in self.sections
            if path in (None, part.path.resolve()) and row.get("section") in (None, part.name)
        ]
        if len(matches) != 1:
            raise DataError(
                f"{self.map.path} gives {scan.name} {row}, which matches {len(matches)} sections. "
                f"Name one of {listed(part for part, _ in self.sections)}."
            )
        return (matches[0],)

    def _read_events(self, named_tasks: Sequence[str]) -> None:
        """A task that has no words at all, such as rest, is left out unless it was named."""
        read: dict[Path, tuple[tuple[Part, int], ...]] = {}
        wordless = set()
        keys = ("task", "ses", "run", "sub")
        for scan in sorted(
            self.scans, key=lambda s: natural(s.file.entities.get(k, "") for k in keys)
        ):
            try:
                file = nearest(self.dataset, scan.file, "events", ".tsv")
                if file and file.path not in read:
                    table = read_table(file.path, (*WORD, "onset"))
                    parts = word_parts(table) if table.find(*WORD) else []
                    read[file.path] = tuple((p, self.stimuli.add(p, _task(scan))) for p in parts)
                if not (file and read[file.path]):
                    wordless.add(scan)
                    lack = f"{file.path} has no word column" if file else "it has no _events.tsv"
                    raise (DataError if file else MissingInputError)(
                        f"There are no words for {scan.name}: {lack}. Give it an _events.tsv "
                        "with onset, duration and word, or use --annotations."
                    )
                self._events[scan] = read[file.path]
            except CompscoreError as error:
                self.failures[scan] = error
        if not self._events:
            raise next(iter(self.failures.values()))
        worded = {_task(scan) for scan in self.scans if scan not in wordless} | set(named_tasks)
        if others := sorted({_task(scan) for scan in self.scans} - worded):
            log.warning("Left out, for lack of words: task %s.", listed(others))
        self.scans = [scan for scan in self.scans if _task(scan) in worded]


def _task(scan: Scan) -> str:
    return scan.file.entities["task"]
