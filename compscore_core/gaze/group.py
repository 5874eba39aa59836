"""The scores of a group of readers, with noise ceilings and both tests."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..columns import Model
from ..encoding import Baseline
from ..inference import Inference
from ..participants import normalised_r2, participants_test
from .flipping import flipping_test
from .sample import Sample, noise_ceilings, word_means


def group_scores(
    values: pd.DataFrame,
    readers: Sequence[Sample],
    gains: Sequence[pd.DataFrame],
    models: Sequence[Model],
    baseline: Baseline,
    inference: Inference,
) -> pd.DataFrame:
    """A row for each model and measure, from standardised ``values`` and each reader's ``gains``.

    Scores are means over readers. ``p_fwe`` tests each word's mean over readers.
    """
    draws = (inference.n_permutations, inference.random_seed)
    p_fwe = flipping_test(values, word_means(readers), models, baseline, *draws)
    table = pd.concat(gains).groupby(level=["model", "location"]).mean().reindex(p_fwe.index)
    measure = table.index.get_level_values("location")
    lower, upper = (ceiling[measure].to_numpy() for ceiling in noise_ceilings(readers))
    each = [own["gain"].reindex(table.index) for own in gains]
    by_model = np.reshape(each, (len(readers), len(models), -1)).swapaxes(0, 1)
    return table.assign(
        ceiling_lower=lower,
        ceiling_upper=upper,
        r2_normalized=normalised_r2(table["r2"].to_numpy(), lower, upper),
        p_fwe=p_fwe,
        p_participants=np.ravel([participants_test(own, *draws) for own in by_model]),
    ).reset_index()
