"""`sub-X.html`: what was analysed for one participant, and whether it looks right."""

from pathlib import Path
from typing import Any

from ..output.folder import Analysis
from ..study import Unit
from . import fmri_participant, gaze, regressors
from .gallery import Gallery
from .page import render, write_page
from .results import Results


def participant_report(analysis: Analysis, subject: str) -> Path:
    """Write the report of all this participant's tasks, and its figures."""
    gallery = Gallery(analysis.folder / f"sub-{subject}", f"sub-{subject}_", (".png",))
    tasks, unfinished = {}, []
    for task, own in analysis.record["Tasks"].items():
        if analysis.is_current(subject, task):
            tasks[task] = _task(analysis, Unit(subject, task), gallery)
        elif subject in own["Participants"]:
            unfinished.append(task)
    page = render(
        "participant.html",
        subject=subject,
        folder=analysis.folder,
        tasks=tasks,
        unfinished=unfinished,
        record=analysis.record,
        regressors=regressors.overview(analysis),
        marks=regressors.marks(analysis),
    )
    gallery.remove_stale()
    return write_page(analysis.report_path(subject), page)


def _task(analysis: Analysis, unit: Unit, gallery: Gallery) -> dict[str, Any]:
    receipt = analysis.receipt(*unit) or {}
    results = Results(analysis.participant_path(*unit, ""), receipt.get("Locations"))
    describe = fmri_participant.fmri_task if results.place else gaze.reader_task
    return describe(analysis, unit, results, gallery) | {"receipt": receipt, "results": results}
