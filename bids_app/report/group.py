"""`group.html`: which regressors add to the baseline, and the evidence."""

from pathlib import Path
from typing import Any

from ..figures import correlation_matrix
from ..output.folder import Analysis
from . import fmri_group, gaze, regressors
from .answer import answers
from .citation import methods
from .finished import group_results
from .gallery import Gallery
from .page import render, write_page
from .results import Results


def group_report(analysis: Analysis) -> Path:
    """Write the report of every task that has current group results, and its figures."""
    gallery = Gallery(analysis.folder / "group")
    tasks = {
        task: _task(analysis, task, results, gallery)
        for task, results in group_results(analysis).items()
    }
    page = render(
        "group.html",
        tasks=tasks,
        folder=analysis.folder,
        record=analysis.record,
        baseline=analysis.provenance["Baseline"],
        regressors=regressors.overview(analysis),
        marks=regressors.marks(analysis),
        methods=methods(analysis),
    )
    gallery.remove_stale()
    return write_page(analysis.folder / "group.html", page)


def _task(analysis: Analysis, task: str, results: Results, gallery: Gallery) -> dict[str, Any]:
    subjects, expected = results.sidecar["Participants"], analysis.record["Tasks"][task]
    people = [
        {
            "subject": subject,
            "has_report": analysis.report_path(subject).exists(),
            "notes": (analysis.receipt(subject, task) or {}).get("Notes", []),
        }
        for subject in subjects
    ]
    found, between = answers(analysis.models, results), None
    if (table := regressors.correlations(analysis, task)) is not None:
        title = "Correlations between the regressors, over words"
        between = gallery.add(task, "regressors", correlation_matrix, table, title)
    if results.place:
        own = fmri_group.fmri_task(analysis, task, results, found, gallery)
    else:
        own = gaze.group_task(analysis, task, results, gallery)
    return own | {
        "answers": found,
        "between": between,
        "results": results,
        "people": people,
        "absent": [subject for subject in expected["Participants"] if subject not in subjects],
        "words": sum(analysis.record["Stimuli"][name] for name in expected["Stimuli"]),
    }
