"""Which words each scan heard: from `_events.tsv`, or from annotations and a run map."""

import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from compscore_core.digests import digest
from compscore_core.errors import (
    CompscoreError,
    DataError,
    MissingInputError,
    UsageError,
    listed,
)

from ..dataset.index import Dataset
from ..dataset.inheritance import nearest
from ..dataset.selection import natural
from ..settings import Settings
from ..study import locate
from ..words.annotations import Layout, read_annotation, read_events
from ..words.part import Part
from ..words.run_map import RunMap, by_value
from ..words.sections import TAIL_SPREAD, pairings
from ..words.stimuli import Stimuli
from ..words.transcripts import Transcript
from ..words.versions import usual_versions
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
        _require_times(self, offsets)
        return rows[timed], onsets[timed], offsets[timed]


class Listening:
    """Reads the words of all participants. ``scans`` are those that have words."""

    def __init__(self, dataset: Dataset, scans: list[Scan], settings: Settings) -> None:
        self.dataset, self.stimuli, self.scans = dataset, Stimuli(), scans
        self.failures: dict[Scan, CompscoreError] = {}
        self._settings, self._layout = settings, Layout.of(settings)
        self._map = RunMap(locate(settings.run_map, dataset.root)) if settings.run_map else None
        self._mapped = {s: self._map.lookup(s.file.entities) if self._map else {} for s in scans}
        if self._map and (lines := self._map.unused_lines(s.file.entities for s in scans)):
            log.warning("%s: lines %s match no run.", self._map.path, listed(lines))
        # A run heard all the parts of its events, but only one of the sections open to it.
        self._events: dict[Scan, tuple[tuple[Part, int], ...]] = {}
        self._choices: dict[Scan, tuple[int, ...]] = {}
        self._sections: list[tuple[Part, int]] = []
        self._transcripts: dict[tuple[Path, ...], Transcript] = {}
        paths = [locate(path, dataset.root) for path in _unglobbed(settings.annotations)]
        paths += map(self._mapped_path, self._map.annotations if self._map else ())
        if paths:
            self._read_sections(list({path.resolve(): path for path in paths}.values()))
        elif any("section" in row for row in self._mapped.values()):
            raise UsageError(f"{settings.run_map} names sections. Give their --annotations.")
        else:
            self._read_events()
        for transcript in self._transcripts.values():
            transcript.report_unused()

    def starts(self, scans: Sequence[Scan]) -> set[int]:
        """The first rows in the Text of the stimuli that these scans may have heard."""
        sections = {self._sections[k][1] for scan in scans for k in self._choices.get(scan, ())}
        return sections | {start for scan in scans for _, start in self._events.get(scan, ())}

    def signature(self, scans: Sequence[Scan]) -> str:
        """Changes when these scans' rows of the run map, or their events' times, do."""
        offsets = [part.offsets for scan in scans for part, _ in self._events.get(scan, ())]
        return digest([self._mapped[scan] for scan in scans], *offsets)

    def pair(
        self, scans: Sequence[Scan], lengths: Sequence[float] | None, slack: float = 0
    ) -> list[Heard]:
        """The words of one participant's runs.

        Without ``lengths``, order alone decides, and the result is empty where it cannot.
        """
        for scan in scans:
            if scan in self.failures:
                raise self.failures[scan]
        default = self._settings.stimulus_offset
        shifts = {scan: float(self._mapped[scan].get("offset", default)) for scan in scans}
        spans = {
            s: n - shifts[s]
            for s, n in zip(scans, () if lengths is None else lengths, strict=False)
        }
        parts = {scan: self._events[scan] for scan in scans if scan in self._events}
        groups = defaultdict(list)
        for scan in scans:
            if scan not in parts:
                groups[self._choices[scan]].append(scan)
        for choices, own in groups.items():
            sections = [self._sections[k] for k in choices]
            if len(sections) == 1 and self._mapped[own[0]].keys() & {"annotation", "section"}:
                order = [0] * len(own)
            else:
                order = _in_order(own, sections, [spans[s] for s in own if spans], slack)
            parts |= {scan: (sections[k],) for scan, k in zip(own, order, strict=False)}
        return [Heard(parts[s], shifts[s]) for s in scans] if len(parts) == len(scans) else []

    def _read_sections(self, paths: list[Path]) -> None:
        parts = [part for path in paths for part in read_annotation(path, self._layout)]
        for part in parts:
            _require_times(part, part.offsets)
        if any(row.keys() & {"annotation", "section"} for row in self._mapped.values()):
            self._choices = self._choices_by_map(parts)
        else:
            self._choices = self._choices_by_task(parts)
        self.scans = [scan for scan in self.scans if scan in self._choices]
        named: dict[int, set[tuple[Path, ...]]] = defaultdict(set)
        for scan, choices in self._choices.items():
            for k in choices:
                named[k].add(self._transcript_paths(scan))
        for k, part in enumerate(parts):
            # Runs that meet sections in order may each name their own section's transcript.
            own = tuple(sorted(set().union(*named[k]))) if named[k] else self._transcript_paths()
            part = self._written(part, own)
            self._sections.append((part, self.stimuli.add(part, part.path.stem)))

    def _choices_by_map(self, parts: list[Part]) -> dict[Scan, tuple[int, ...]]:
        assert self._map
        files = {name: self._mapped_path(name).resolve() for name in self._map.annotations}
        offered = [(part.path.resolve(), by_value(part.name or part.path.stem)) for part in parts]
        choices = {}
        for scan, row in self._mapped.items():
            file, section = files.get(row.get("annotation", "")), row.get("section")
            if file or section:
                choices[scan] = tuple(
                    k
                    for k, (path, name) in enumerate(offered)
                    if file in (None, path) and section in (None, name)
                )
                if section and len(choices[scan]) != 1:
                    raise DataError(
                        f"{self._map.path} gives {scan.name} section {section}, which matches "
                        f"{len(choices[scan])} of {listed(parts, 20)}. Name one, by its "
                        "annotation, its section or both."
                    )
        if len(tasks := set(map(_task, choices))) == 1 and self._settings.annotations:
            # A map need only name the participants whose runs cannot be paired in order.
            mapped = set(map(_subject, choices))
            others = [s for s in self.scans if _task(s) in tasks and _subject(s) not in mapped]
            choices |= dict.fromkeys(others, tuple(range(len(parts))))
            if others:
                subjects = listed(dict.fromkeys(map(_subject, others)))
                log.warning("Paired in order, since %s omits them: %s.", self._map.path, subjects)
        if left := [scan.name for scan in self.scans if scan not in choices]:
            log.warning("Left out, since %s gives them no words: %s.", self._map.path, listed(left))
        return choices

    def _choices_by_task(self, parts: list[Part]) -> dict[Scan, tuple[int, ...]]:
        """Where there are several tasks, each takes the sections that are named after it."""
        tasks, everything = sorted(set(map(_task, self.scans))), tuple(range(len(parts)))
        if len(tasks) == 1:
            return dict.fromkeys(self.scans, everything)
        names = [_labels(part.path.stem) | _labels(part.name or "") for part in parts]
        own = {task: tuple(k for k in everything if task.casefold() in names[k]) for task in tasks}
        if all(own.values()):
            return {scan: own[_task(scan)] for scan in self.scans}
        raise UsageError(
            f"There are runs of the tasks {listed(tasks)}, and no annotation is named after "
            f"{listed(task for task in tasks if not own[task])}. Choose the task that heard "
            "--annotations with --task, or say which heard which with --run-map."
        )

    def _mapped_path(self, name: str) -> Path:
        assert self._map
        # The map's own folder comes first, so that the result does not depend on where it is run.
        beside = self._map.path.parent / name
        return beside if os.path.lexists(beside) else locate(Path(name), self.dataset.root)

    def _transcript_paths(self, scan: Scan | None = None) -> tuple[Path, ...]:
        if scan and (name := self._mapped[scan].get("transcript")):
            return (self._mapped_path(name),)
        return tuple(locate(path, self.dataset.root) for path in self._settings.transcript)

    def _written(self, part: Part, paths: tuple[Path, ...]) -> Part:
        if paths and paths not in self._transcripts:
            self._transcripts[paths] = Transcript.read(paths)
        return self._transcripts[paths].written(part) if paths else part

    def _read_events(self) -> None:
        """A task that has no words at all, such as rest, is left out unless it was named."""
        read: dict[tuple[Path, tuple[Path, ...]], list[Part]] = {}
        heard: dict[Scan, list[Part]] = {}
        wordless = set()
        keys = ("task", "ses", "run", "sub")
        for scan in sorted(
            self.scans, key=lambda s: natural(s.file.entities.get(k, "") for k in keys)
        ):
            transcripts = self._transcript_paths(scan)
            try:
                file = nearest(self.dataset, scan.file, "events", ".tsv")
                if file and (file.path, transcripts) not in read:
                    parts = read_events(file.path, self._layout)
                    read[file.path, transcripts] = [self._written(p, transcripts) for p in parts]
                if not (file and read[file.path, transcripts]):
                    wordless.add(scan)
                    lack = f"{file.path} has no word column" if file else "it has no _events.tsv"
                    raise (DataError if file else MissingInputError)(
                        f"There are no words for {scan.name}: {lack}. Give it an _events.tsv "
                        "with onset, duration and word, or use --word-columns or --annotations."
                    )
                heard[scan] = read[file.path, transcripts]
            except CompscoreError as error:
                self.failures[scan] = error
        for task in dict.fromkeys(map(_task, heard)):
            self._add_events({scan: own for scan, own in heard.items() if _task(scan) == task})
        if not self._events:
            worded_first = sorted(self.failures, key=wordless.__contains__)
            raise self.failures[worded_first[0]]
        worded = {_task(s) for s in self.scans if s not in wordless} | set(self._settings.task)
        if others := sorted({_task(scan) for scan in self.scans} - worded):
            log.warning("Left out, for lack of words: task %s.", listed(others))
        self.scans = [scan for scan in self.scans if _task(scan) in worded]

    def _add_events(self, heard: dict[Scan, list[Part]]) -> None:
        """One task's. A run whose words are at odds with the others' fails alone."""
        usual = usual_versions(Counter(part for parts in heard.values() for part in parts))
        starts: dict[Part, int] = {}
        for scan, parts in heard.items():
            try:
                for part in parts:
                    if isinstance(whole := usual[part], DataError):
                        raise whole
                    if part not in starts:
                        starts[part] = self.stimuli.add(part, _task(scan), whole=whole)
                self._events[scan] = tuple((part, starts[part]) for part in parts)
            except DataError as error:
                self.failures[scan] = error


def _unglobbed(paths: Sequence[Path]) -> Sequence[Path]:
    """A shell expands part*.tsv with part10 before part2, which is never the order heard."""
    names, by_number = list(map(str, paths)), sorted(paths, key=lambda path: natural([str(path)]))
    alike = len({re.sub(r"\d+", "", name) for name in names}) == 1
    # Some locales collate without punctuation, and so put part10.tsv before part1.tsv.
    globbed = (sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name)))
    if not alike or names not in globbed or by_number == list(paths):
        return paths
    log.info("The annotations are taken in the order of their numbers: %s.", listed(by_number, 3))
    return by_number


def _in_order(
    scans: Sequence[Scan], sections: list[tuple[Part, int]], lengths: list[float], slack: float
) -> list[int]:
    """The section of each of a participant's runs. ``lengths`` is empty where they are unknown."""
    subject = _subject(scans[0])
    advice = "Say which run heard which section with --run-map."
    if len(sections) == 1:
        if lengths and np.ptp(lengths) > TAIL_SPREAD:
            raise DataError(
                f"The runs of {subject} last {listed(map(round, lengths), 20)} s, so they did not "
                f"all hear {sections[0][0]}. Give the other sections too. {advice}"
            )
        return [0] * len(scans)
    if not lengths:
        return list(range(len(scans))) if len(scans) == len(sections) else []
    ends = [np.nanmax(part.offsets) for part, _ in sections]
    ways = pairings(lengths, ends, slack)
    if len(ways) != 1:
        problem = "fit them in more than one way" if ways else "do not fit them in order"
        raise DataError(
            f"The {len(ends)} sections end at {listed(map(round, ends), 20)} s, and the "
            f"{len(scans)} runs of {subject}, which last {listed(map(round, lengths), 20)} s, "
            f"{problem}. Each run must outlast its section by the same time, give or take "
            f"{TAIL_SPREAD:g} s. {advice}"
        )
    if missed := [part for k, (part, _) in enumerate(sections) if k not in ways[0]]:
        log.warning("By its runs' lengths, %s has no run for %s.", subject, listed(missed))
    return ways[0]


def _labels(name: str) -> set[str]:
    """The task labels that a name may stand for: any of its words, or all of them joined."""
    words = re.split(r"[\W_]+", name.casefold())
    return {*words, "".join(words)}


def _require_times(source: object, offsets: np.ndarray) -> None:
    if np.isnan(offsets).all():
        raise DataError(
            f"{source} has no timed words. A table needs an onset column, and a duration or an "
            "offset; name them with --word-columns."
        )


def _subject(scan: Scan) -> str:
    return "sub-" + scan.file.entities["sub"]


def _task(scan: Scan) -> str:
    return scan.file.entities["task"]
