"""Choosing one kind of recording, and each run's files of that kind."""

import logging
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from compscore_core.errors import DataError, NothingMatchedError, UsageError, listed

from ..dataset.index import BidsFile, Dataset
from ..dataset.selection import check_labels, natural, run_identity, select
from ..settings import Settings

log = logging.getLogger("compscore")

FSAVERAGE = ("fsaverage5", "fsaverage6", "fsaverage", "fsaverage7")
_KINDS = {".func.gii": "gifti", ".dtseries.nii": "cifti", ".nii": "volume", ".nii.gz": "volume"}


@dataclass(frozen=True)
class Source:
    """A kind of file (gifti, cifti, volume or parcels) in one space, or of one atlas."""

    kind: str
    label: str

    def __str__(self) -> str:
        return f"{self.label} {self.kind}"

    @property
    def is_mni(self) -> bool:
        return self.kind == "volume" and self.label.startswith("MNI")


@dataclass(frozen=True)
class Scan:
    """One run: one file, or one for each hemisphere."""

    files: tuple[BidsFile, ...]

    @property
    def file(self) -> BidsFile:
        return self.files[0]

    @property
    def name(self) -> str:
        """Its entities, as the start of a file name."""
        keys = ("sub", "ses", "task", "acq", "ce", "rec", "dir", "run")
        return "_".join(
            f"{key}-{self.file.entities[key]}" for key in keys if key in self.file.entities
        )

    def check(self) -> None:
        """Refuse to choose between two versions of one run."""
        hemispheres = [file.entities.get("hemi") for file in self.files]
        if len(set(hemispheres)) < len(hemispheres):
            raise DataError(
                f"{self.name} has several candidate files: {listed(f.path for f in self.files)}. "
                "Choose with --derivatives, --space or --bids-filter-file."
            )


def fmri_files(dataset: Dataset, filter_file: Path | None) -> list[BidsFile]:
    return [f for f in dataset.recordings(["bold", "timeseries"], filter_file) if _source(f)]


def find_scans(files: list[BidsFile], settings: Settings) -> tuple[Source, list[Scan]]:
    """Every participant's runs, in order, from the most suitable source."""
    files = select(files, settings.task, settings.session_label)
    everything = files
    if settings.space:
        check_labels([settings.space], (f.entities.get("space", "") for f in files), "--space")
        files = [file for file in files if file.entities.get("space") == settings.space]
    source = _choose({source for file in files if (source := _source(file))}, settings)
    runs = defaultdict(list)
    for file in files:
        if _source(file) == source:
            runs[run_identity(file)].append(file)
    absent = {run_identity(f): f for f in everything if run_identity(f) not in runs}
    if absent:
        names = listed(Scan((file,)).name for file in absent.values())
        log.warning("Left out, for lack of a %s file: %s.", source, names)
    return source, [Scan(_plainest(runs[run])) for run in sorted(runs, key=natural)]


def _source(file: BidsFile) -> Source | None:
    if file.suffix == "timeseries":
        is_parcels = file.extension == ".tsv" and "seg" in file.entities
        return Source("parcels", file.entities["seg"]) if is_parcels else None
    kind = _KINDS.get(file.extension)
    return Source(kind, file.entities.get("space", "native")) if kind else None


def _choose(sources: set[Source], settings: Settings) -> Source:
    """Prefer what needs the least resampling, among the sources that the options can work on."""
    region = (settings.atlas or settings.mask).partition(".")[2]
    image = region.endswith(("nii", "nii.gz"))
    for_cifti = region.endswith(("dlabel.nii", "dscalar.nii"))

    def rank(source: Source) -> float | None:
        if source.kind == "parcels":
            usable = settings.atlas in (None, source.label) and not settings.voxels
            return (0 if settings.atlas else 7) if usable else None
        if source.kind == "volume":
            return None if for_cifti else 8 if not source.is_mni else 6 - ("2009c" in source.label)
        if settings.voxels or (settings.atlas and image and not for_cifti):
            return None
        if source.kind == "cifti":
            return 4 if for_cifti or (settings.mask == "cortex" and not settings.atlas) else None
        usable = source.label in FSAVERAGE and not for_cifti
        return 1 + FSAVERAGE.index(source.label) / 2 if usable else None

    ranked = sorted((r, s.label, s) for s in sources if (r := rank(s)) is not None)
    if not ranked:
        raise NothingMatchedError(
            f"No recording suits these options. Found: {listed(sorted(map(str, sources)))}. "
            "Surfaces must be fsaverage5 or finer; --voxels needs volumes; "
            "on fsLR, a mask or an atlas must be a CIFTI file."
        )
    best = [source for r, _, source in ranked if r == ranked[0][0]]
    if len(best) > 1 and best[0].kind == "parcels":
        raise UsageError(
            f"There are several atlases: {listed(s.label for s in best)}. Use --atlas."
        )
    return best[0]


def _plainest(files: list[BidsFile]) -> tuple[BidsFile, ...]:
    """Prefer fMRIPrep's main output to its denoised versions and single echoes."""
    for plain in (
        lambda file: file.entities.get("desc", "preproc") == "preproc",
        lambda file: "echo" not in file.entities,
    ):
        files = list(filter(plain, files)) or files
    return tuple(sorted(files, key=lambda file: file.entities.get("hemi", "")))
