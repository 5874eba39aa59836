"""A compscore plugin with one regressor."""

from dataclasses import dataclass

import pandas as pd

from compscore_core import Regressor, Text, UsageError, hookimpl


@dataclass(frozen=True)
class Repetition(Regressor):
    """How recently each word occurred in its stimulus: 0 if it is new, near 1 if it just did.

    half_life: the distance, in words, at which the value is one half.
    """

    name = "repetition"
    half_life: float = 50.0

    def __post_init__(self) -> None:
        if self.half_life <= 0:
            raise UsageError(f"half_life takes a number above 0; got {self.half_life}.")

    def compute(self, text: Text) -> pd.DataFrame:
        table = text.table
        forms = table["word"].map(text.letters)
        distance = table.index.to_series().groupby([table["stimulus"], forms]).diff()
        recency = (0.5 ** (distance / self.half_life)).fillna(0)
        # Punctuation and lost words have no value, which is not the same as 0.
        return pd.DataFrame({"repetition": recency.where(forms != "")})


@hookimpl
def compscore_regressors() -> list[type[Regressor]]:
    return [Repetition]
