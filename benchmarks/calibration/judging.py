"""Reading a result's tables as a user would, against what is known to be true."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def covered(rows: pd.DataFrame, truth: ArrayLike = 0.0) -> float:
    """The share of these rows' intervals that hold the true value."""
    return float(np.mean((rows["ci_low"] <= truth) & (truth <= rows["ci_high"])))


def all_covered(rows: pd.DataFrame, truth: ArrayLike = 0.0) -> bool:
    """Whether the simultaneous intervals hold every true value."""
    return bool(np.all((rows["ci_low_fwe"] <= truth) & (truth <= rows["ci_high_fwe"])))
