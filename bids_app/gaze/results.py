"""The two tables of eye-tracking results. One reader's are those of a group of one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from compscore_core.gaze.correlation import correlate
from compscore_core.gaze.group import group_scores
from compscore_core.gaze.sample import Sample, word_means
from compscore_core.inference import Inference
from compscore_core.spreading import Spread

from ..output.folder import Analysis
from ..output.regressor_tables import column_names
from ..writing import write_table


class Results(NamedTuple):
    scores: pd.DataFrame
    correlations: pd.DataFrame
    sidecar: dict[str, Any]


def write_results(
    analysis: Analysis,
    path: Callable[[str], Path],
    readers: Sequence[Sample],
    gains: Sequence[pd.DataFrame],
    inference: Inference,
    details: dict[str, Any],
    spread: Spread | None = None,
) -> Results:
    """Write `scores.tsv` and `correlations.tsv`, each at the ``path`` of that ending."""
    draws = {"n_permutations": inference.n_permutations, "random_seed": inference.random_seed}
    sidecar = analysis.provenance | details | {"Inference": draws}
    means = word_means(readers)
    scores = group_scores(
        analysis.standardised, readers, gains, analysis.models, analysis.baseline, inference
    )
    write_table(path("scores.tsv"), scores, sidecar, digits=6)

    tested = [record for record in analysis.regressors if record["Tested"]]
    owners = {name: k for k, record in enumerate(tested) for name in column_names([record])}
    values, controls = analysis.values.loc[means.measures.index], list(analysis.baseline.free)
    correlations = correlate(
        *(values[list(owners)], list(owners.values()), means.measures, values[controls]),
        *(means.layout["unit"], inference.n_permutations, inference.random_seed, spread),
    )
    write_table(path("correlations.tsv"), correlations, sidecar | {"Controls": controls}, digits=6)
    return Results(scores, correlations, sidecar)
