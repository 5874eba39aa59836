"""A reader's measures, on the words of the matched table."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from compscore_core.errors import UsageError
from compscore_core.gaze.measures import DURATIONS, MEASURES


def placed_measures(
    tables: Sequence[pd.DataFrame], indices: Sequence[np.ndarray], n_words: int, skipped: str
) -> pd.DataFrame:
    """Give word × measure from one reader's tables and their indices from `match_readings`.

    ``skipped="zero"`` gives 0 for each duration that a recorded word lacks. A word that was not
    shown or not recorded stays NaN.
    """
    if skipped not in ("missing", "zero"):
        raise UsageError(f"--skipped takes missing or zero; got {skipped!r}.")
    parts = []
    for table, index in zip(tables, indices, strict=True):
        part = table.set_axis(index)[table["recorded"].to_numpy()]
        if skipped == "zero":
            part = part.fillna({name: 0 for name in DURATIONS if name in part})
        parts.append(part.filter(MEASURES))
    return pd.concat(parts).filter(MEASURES).reindex(range(n_words))
