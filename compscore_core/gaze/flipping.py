"""Does a model explain more of the baseline's residuals than chance would, on these sentences?

Readers share the sentences, so whatever a regressor shares with reading times by chance, it
shares in all of them. The null distribution therefore varies the sentences: each one's residuals
keep or flip their sign together (a wild cluster bootstrap). Words stay with their own values, so
it matters neither that long words vary more nor that neighbours are alike.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from ..columns import Model
from ..encoding import Baseline
from ..inference import permutation_p
from ..progress import track
from .prediction import by_model_and_measure, spillover_design, usable_parts, with_intercept
from .sample import Sample

# With more columns than this share of the words, least squares fits anything.
_MOST_FREEDOM = 0.1


def flipping_test(
    values: pd.DataFrame,
    sample: Sample,
    models: Sequence[Model],
    baseline: Baseline,
    n_flips: int,
    seed: int,
) -> pd.Series:
    """The p of each model and measure, corrected over the measures by their maximum."""
    units = np.unique(sample.layout["unit"])
    signs = np.random.default_rng(seed).choice([1.0, -1.0], (n_flips + 1, len(units)))
    signs[0] = 1
    roots: dict[str, dict[str, np.ndarray]] = {model.name: {} for model in models}
    for part in track(usable_parts(sample), "Sign flips, measures"):
        design = spillover_design(values, part.layout)
        unit = np.searchsorted(units, part.layout["unit"])
        bases: dict[Baseline, np.ndarray] = {}
        for model in models:
            if (own := with_intercept(baseline.without(model))) not in bases:
                bases[own] = _extended(np.empty((len(unit), 0)), design.matrix(own.free), len(unit))
                for band in own.wide:
                    bases[own] = np.hstack([bases[own], _extended(bases[own], design.matrix(band))])
            added = _extended(bases[own], design.matrix(model.columns))
            for name, y in part.measures.items():
                share = _partial_r_squared(y.to_numpy(float), bases[own], added, unit, signs)
                roots[model.name][str(name)] = np.sqrt(share)
    p = pd.Series(np.nan, by_model_and_measure(models, sample))
    for name, own_roots in roots.items():
        if own_roots:
            root = np.array(list(own_roots.values()))
            spread = root.std(1, keepdims=True)
            z = (root - root.mean(1, keepdims=True)) / np.where(spread > 1e-9, spread, np.inf)
            p.loc[[(name, m) for m in own_roots]] = permutation_p(z[:, 0], z[:, 1:].max(0))
    return p


def _extended(basis: np.ndarray, columns: np.ndarray, most: int | None = None) -> np.ndarray:
    """An orthonormal basis of what ``columns`` add to ``basis``: their leading components."""
    rest = columns - basis @ (basis.T @ columns)
    variances, axes = np.linalg.eigh(rest.T @ rest)
    kept = np.flatnonzero(variances > 1e-10 * np.square(columns).sum())
    kept = kept[-(most or int(_MOST_FREEDOM * len(columns))) :]
    return rest @ (axes[:, kept] / np.sqrt(variances[kept]))


def _partial_r_squared(
    y: np.ndarray, basis: np.ndarray, added: np.ndarray, unit: np.ndarray, signs: np.ndarray
) -> np.ndarray:
    """For each row of ``signs``, the share that ``added`` explains of what ``basis`` leaves.

    The baseline is fitted again to each set of flipped residuals.
    """
    y = (y - y.mean()) / y.std()
    residual = y - basis @ (basis.T @ y)
    by_unit = sparse.csr_array((residual, (unit, np.arange(len(y)))), (signs.shape[1], len(y)))
    refitted, explained = (np.square(signs @ (by_unit @ q)).sum(1) for q in (basis, added))
    left = residual @ residual - refitted
    return explained / np.where(left > 1e-12 * len(y), left, np.inf)
