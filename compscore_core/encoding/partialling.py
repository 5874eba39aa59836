"""Taking the baseline out of a tested regressor, over words.

Ridge removes only part of a wide baseline's response from a recording, and a regressor that merely
resembles the baseline would get the credit for the rest. But a text has far more words than a scan
has volumes. So least squares over the words can remove the resemblance itself, in full.
"""

import numpy as np
import pandas as pd

from ..errors import UsageError
from .terms import Contrast

# With more columns than this share of the words, too little is left of any regressor to test it.
MOST_COLUMNS = 0.8


def beyond_reference(values: pd.DataFrame, contrast: Contrast) -> pd.DataFrame:
    """The standardised ``values`` of the contrast, with its reference taken out of its model.

    What is left keeps its scale, so its weight is still that of one SD of the whole column. A
    column that is the same for every word, as word rate is, stays as it is.
    """
    columns = list(contrast.model.columns)
    reference = values[list(contrast.reference.without(contrast.model).columns)]
    tested = values[columns].to_numpy(float)
    left = residualised(tested, reference.to_numpy(float), contrast.name)
    return pd.concat([reference, pd.DataFrame(left, values.index, columns)], axis=1)


def residualised(tested: np.ndarray, baseline: np.ndarray, name: str) -> np.ndarray:
    """What least squares on ``baseline`` leaves of ``tested``, in the rows where that has values.

    Both are (rows, columns). A column of which only rounding is left becomes 0.
    """
    rows = tested.any(1)
    y, x = tested[rows], baseline[rows]
    x = x[:, x.any(0)]
    if not x.size or (y == y[:1]).all():
        return tested
    variances, axes = np.linalg.eigh(x.T @ x)
    kept = variances > 1e-10 * variances.max()
    if kept.sum() > MOST_COLUMNS * len(x):
        raise UsageError(
            f"The baseline of {name} has {x.shape[1]:,} columns for {len(x):,} words, so it can "
            f"imitate any regressor. Give it at most {int(MOST_COLUMNS * len(x)):,} columns, for "
            "example with fewer layers or components."
        )
    basis = axes[:, kept] / np.sqrt(variances[kept])
    rest = y - x @ (basis @ (basis.T @ (x.T @ y)))
    left = np.zeros_like(tested)
    left[rows] = rest * (np.linalg.norm(rest, axis=0) > 1e-4 * np.linalg.norm(y, axis=0))
    return left
