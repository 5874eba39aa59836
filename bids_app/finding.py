"""Finding out what a dataset recorded: fMRI or eye tracking."""

import logging
from pathlib import Path

from compscore_core.errors import NothingMatchedError, listed

from .dataset.index import Dataset
from .dataset.selection import check_labels
from .fmri.scans import fmri_files
from .fmri.study import FmriStudy
from .gaze.study import GazeStudy, gaze_files
from .settings import Settings
from .study import Study

log = logging.getLogger("compscore")


def find_study(bids_dir: Path, settings: Settings) -> Study:
    """An analysis is of one kind. Where the chosen tasks have both, it is of their fMRI."""
    dataset = Dataset(bids_dir, settings.derivatives, not settings.skip_bids_validator)
    scans, readings = (
        find(dataset, settings.bids_filter_file) for find in (fmri_files, gaze_files)
    )
    if not scans and not readings:
        filtered = f" that pass {settings.bids_filter_file}" if settings.bids_filter_file else ""
        raise NothingMatchedError(
            f"There are no recordings{filtered} in {listed(dataset.roots)}. Looked under sub-* for "
            "names with task-<label> that end in "
            "_bold.func.gii, _bold.dtseries.nii, _bold.nii[.gz], _seg-<atlas>_timeseries.tsv, "
            "_desc-words_beh.tsv and _physioevents.tsv.gz. "
            f"Found: {listed(file.path.name for file in dataset.query({}))}."
        )
    scanned, read = ({file.entities["task"] for file in files} for files in (scans, readings))
    check_labels(settings.task, scanned | read, "--task")
    wanted = set(settings.task) or scanned | read
    if not wanted & scanned:
        return GazeStudy(dataset, readings, settings)
    if left := sorted(wanted & read):
        log.warning(
            "The eye tracking of task %s is left out, since this analysis is of fMRI. For it, use "
            "another output folder, with --task or --bids-filter-file.",
            listed(left),
        )
    return FmriStudy(dataset, scans, settings)
