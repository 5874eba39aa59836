"""The two tables of eye-tracking results. One reader's are those of a group of one."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from compscore_core.fmri.pooling import normalised_r2
from compscore_core.gaze.correlation import correlate
from compscore_core.gaze.flipping import flipping_test
from compscore_core.gaze.sample import Sample, noise_ceilings, word_means
from compscore_core.inference import Inference
from compscore_core.participants import participants_test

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
) -> Results:
    """Write `scores.tsv` and `correlations.tsv`, each at the ``path`` of that ending."""
    draws = {"n_permutations": inference.n_permutations, "random_seed": inference.random_seed}
    sidecar = analysis.provenance | details | {"Inference": draws}
    means = word_means(readers)
    scores = _scores(analysis, readers, means, gains, *draws.values())
    write_table(path("scores.tsv"), scores, sidecar, digits=6)

    tested = [record for record in analysis.regressors if record["Tested"]]
    owners = {name: k for k, record in enumerate(tested) for name in column_names([record])}
    values, controls = analysis.values.loc[means.measures.index], list(analysis.baseline.free)
    correlations = correlate(
        *(values[list(owners)], list(owners.values()), means.measures, values[controls]),
        *(means.layout["unit"], inference.n_permutations, inference.random_seed),
    )
    write_table(path("correlations.tsv"), correlations, sidecar | {"Controls": controls}, digits=6)
    return Results(scores, correlations, sidecar)


def _scores(
    analysis: Analysis,
    readers: Sequence[Sample],
    means: Sample,
    gains: Sequence[pd.DataFrame],
    n_permutations: int,
    seed: int,
) -> pd.DataFrame:
    p_fwe = flipping_test(
        analysis.standardised, means, analysis.models, analysis.baseline, n_permutations, seed
    )
    table = pd.concat(gains).groupby(level=["model", "location"]).mean().reindex(p_fwe.index)
    measure = table.index.get_level_values("location")
    lower, upper = (ceiling[measure].to_numpy() for ceiling in noise_ceilings(readers))
    shape = (len(readers), len(analysis.models), -1)
    by_model = np.reshape([own["gain"].reindex(table.index) for own in gains], shape).swapaxes(0, 1)
    return table.assign(
        ceiling_lower=lower,
        ceiling_upper=upper,
        r2_normalized=normalised_r2(table["r2"].to_numpy(), lower, upper),
        p_fwe=p_fwe,
        p_participants=np.ravel([participants_test(g, n_permutations, seed) for g in by_model]),
    ).reset_index()
