import numpy as np
import pandas as pd
import pytest
from compscore_example import Repetition

from compscore_core import Text, UsageError
from compscore_core.testing import check_regressor


def test_keeps_the_contract():
    check_regressor(Repetition())


def test_halves_with_distance_and_starts_anew_in_each_stimulus():
    words = ["The", "dog", "the", "–", "big", "dog.", "dog"]
    text = Text(pd.DataFrame({"word": words, "stimulus": ["a"] * 6 + ["b"]}))
    values = Repetition(half_life=2).compute(text)["repetition"]
    np.testing.assert_allclose(values, [0, 0, 0.5, np.nan, 0, 0.25, 0])


def test_refuses_a_half_life_of_zero():
    with pytest.raises(UsageError, match="above 0"):
        Repetition(half_life=0)
