"""One task's group of readers."""

import logging
from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd

from compscore_core import track
from compscore_core.errors import listed
from compscore_core.inference import Inference
from compscore_core.spreading import Spread

from ..notes import taking_notes
from ..output.folder import Analysis
from ..study import Unit
from .results import Results, write_results
from .stored import load
from .wang2024 import paper_results

log = logging.getLogger("compscore")


def gaze_group(
    analysis: Analysis, task: str, subjects: Sequence[str], options: dict[str, Any], spread: Spread
) -> str:
    """Write the task's group results, and return a summary."""
    stored = [load(analysis, Unit(subject, task)) for subject in track(subjects, "Readers")]
    readers, gains = zip(*stored, strict=True)
    measured = {s: reader.measures for s, reader in zip(subjects, readers, strict=True)}
    with taking_notes() as notes:
        for name in dict.fromkeys(name for own in measured.values() for name in own):
            if lacking := [s for s, own in measured.items() if name not in own]:
                who = listed(lacking, 100)
                log.warning("Task %s has no %s for participants %s.", task, name, who)
    analysis.clear_group(task)
    path = partial(analysis.group_path, task)
    details = {"Participants": list(subjects), "Notes": notes}
    results = write_results(analysis, path, readers, gains, Inference(**options), details, spread)
    if analysis.settings["preset"] == "wang2024":
        paper_results(analysis, task, results)
    return _summary(analysis, task, results)


def _summary(analysis: Analysis, task: str, results: Results) -> str:
    """One measure for all models, chosen before looking: the first, which is GD if there is one."""
    measure = results.scores["location"].iloc[0]
    scores = results.scores[results.scores["location"] == measure].set_index("model")
    rows = results.correlations.query("measure == @measure and method == 'spearman'")
    rows = rows.sort_values("r", key=abs, ascending=False)
    strongest = pd.concat(rows[rows["column"].isin(m.columns)].head(1) for m in analysis.models)
    table = pd.concat(
        [
            scores[["gain", "p_fwe", "p_participants"]].reset_index(),
            strongest[["column", "r", "partial_r"]].reset_index(drop=True),
        ],
        axis=1,
    )
    return (
        f"Task {task}, {measure}: each model's held-out gain, and its strongest Spearman "
        "correlation:\n" + table.to_string(index=False, na_rep="n/a", float_format="{:.4f}".format)
    )
