"""An fMRI dataset, with each run's words found and checked."""

import logging
from collections import defaultdict
from pathlib import Path

import numpy as np

from compscore_core.digests import content_digest
from compscore_core.errors import DataError, MissingInputError, UsageError
from compscore_core.fmri.run import Run, check_timing
from compscore_core.reading import require

from ..dataset.index import BidsFile, Dataset
from ..dataset.inheritance import scan_timing
from ..requests import listening_defaults
from ..settings import Settings
from ..study import Unit, locate
from .confounds import confounds_file, read_confounds
from .listening import Listening
from .participant import FmriJob, PlannedRun
from .recordings import Recordings
from .regions import Regions, language_mask, read_regions
from .scans import Scan, find_scans

log = logging.getLogger("compscore")


class FmriStudy:
    datatype = "func"

    def __init__(self, dataset: Dataset, files: list[BidsFile], settings: Settings) -> None:
        if settings.voxels and settings.atlas:
            raise UsageError("Choose one of --voxels and --atlas.")
        self.dataset, self.dummy_scans = dataset, settings.dummy_scans
        source, scans = find_scans(files, settings)
        mask, mask_name = self._regions(settings.mask, settings, False)
        atlas_file = None if source.kind == "parcels" else settings.atlas
        atlas, atlas_name = self._regions(atlas_file, settings, True)
        self.recordings = Recordings(source, mask, atlas, settings.voxels)
        self.listening = Listening(dataset, scans, settings)
        scans = self.listening.scans
        self.scans: dict[Unit, list[Scan]] = defaultdict(list)
        for scan in scans:
            entities = scan.file.entities
            self.scans[Unit(entities["sub"], settings.pool_tasks or entities["task"])].append(scan)
        self.units = list(self.scans)
        has_confounds = any(confounds_file(dataset, scan.file) for scan in scans)
        self.confounds = settings.confounds or (("basic",) if has_confounds else ("none",))
        log.info(
            "Found %d runs of %d participants, as %s. Confounds: %s.",
            *(len(scans), len({unit.subject for unit in self.units})),
            *(source, " ".join(self.confounds)),
        )
        trees = locate(settings.trees, dataset.root) if settings.trees else None
        self.words = self.listening.stimuli.assemble(trees)
        self.default_regressors = listening_defaults(self.words.text)
        self.default_baseline = ("word-rate", *["position"] * self.words.text.has_sentences)
        filters = settings.bids_filter_file
        self.settings = {
            "space": str(source),
            "mask": mask_name,
            "atlas": atlas_name,
            "confounds": self.confounds,
            "bids_filter_file": filters and content_digest(filters),
            **settings.given("pool_tasks", "voxels", "high_pass", "dummy_scans", "hrf"),
            **settings.given("stimulus_offset"),
        }

    def stimuli(self, task: str) -> list[str]:
        """A stimulus that no task heard still shapes the z-scores, so it is listed with each."""
        heard = self.listening.starts(
            [s for u in self.units if u.task == task for s in self.scans[u]]
        )
        anywhere = self.listening.starts(self.listening.scans)
        spans = self.words.spans
        return [n for n, span in spans.items() if span.start in heard or span.start not in anywhere]

    def describe(self, unit: Unit) -> list[str]:
        scans = self.scans[unit]
        try:
            lengths = self._timing(scans)[1]
            notes = [f"{length:g} s" for length in lengths]
            heard = self.listening.pair(scans, lengths, self._timing(scans)[0][0][0])
        except MissingInputError:
            notes = ["length not checked"] * len(scans)
            heard = self.listening.pair(scans, None)
        return [
            f"{scan.file.path.name} ({note}) ← {words}, {len(words.events()[0])} words "
            f"to {words.events()[2].max():.0f} s"
            for scan, note, words in zip(scans, notes, heard, strict=False)
        ]

    def prepare(self, unit: Unit) -> FmriJob:
        scans = self.scans[unit]
        timings, lengths = self._timing(scans)
        planned = []
        heard = self.listening.pair(scans, lengths, timings[0][0])
        for scan, timing, words in zip(scans, timings, heard, strict=True):
            rows, onsets, offsets = words.events()
            run = Run(rows, offsets, *timing)
            check_timing(run, onsets, str(words), scan.file.path.name)
            confounds, kept = self._confounds(scan, run.n_volumes)
            kept[: self.dummy_scans] = False
            if kept.sum() < confounds.shape[1] + 20:
                raise DataError(
                    f"{scan.name} keeps {kept.sum()} volumes, too few for {confounds.shape[1]} "
                    "confounds. Use fewer, or leave the run out with --bids-filter-file."
                )
            planned.append(PlannedRun(scan, str(words), run, confounds, kept))
        return FmriJob(unit, planned, self.recordings)

    def _timing(self, scans: list[Scan]) -> tuple[list[tuple[float, float, int]], list[float]]:
        """Each scan's TR, start time and number of volumes; and when it ends."""
        timings = []
        for scan in scans:
            for path in self.recordings.files(scan):
                require(path)
            timings.append((*scan_timing(self.dataset, scan.file), self.recordings.n_volumes(scan)))
        return timings, [start + tr * n_volumes for tr, start, n_volumes in timings]

    def _confounds(self, scan: Scan, n_volumes: int) -> tuple[np.ndarray, np.ndarray]:
        path = confounds_file(self.dataset, scan.file)
        if self.confounds == ("none",) and not (path and path.exists()):
            return np.zeros((n_volumes, 0)), np.ones(n_volumes, bool)
        if not path:
            raise MissingInputError(
                f"{scan.name} has no _desc-confounds_timeseries.tsv beside it. "
                "Add it, or pass --confounds none."
            )
        return read_confounds(path, self.confounds, n_volumes)

    def _regions(
        self, option: str | None, settings: Settings, is_atlas: bool
    ) -> tuple[Regions | None, str | None]:
        """Read `FILE` or `FILE:region+region`, and name it by its content for the record."""
        if option is None or (option == "cortex" and not is_atlas):
            return None, option
        if option == "language" and not is_atlas:
            return language_mask(settings.fs_subjects_dir, self.dataset.roots), option
        name, colon, wanted = option.rpartition(":")
        if not colon or "/" in wanted or "\\" in wanted:
            name, wanted = option, ""
        path = locate(Path(name), self.dataset.root)
        regions = read_regions(path, wanted.split("+") if wanted else (), is_atlas)
        return regions, f"{path.name}{':' * bool(wanted)}{wanted} ({content_digest(path)})"
