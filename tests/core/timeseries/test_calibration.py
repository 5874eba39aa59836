"""Null regressors are significant at the nominal rate, and a planted effect is found."""

import pytest
from scipy import stats

from benchmarks import alice_nulls as calibration

# A permutation test is exact with any number of rolls, and 19 are the fewest that reach 0.05.
DRAWS, ROLLS = 200, 19
FEWEST, MOST = stats.binom.interval(0.998, DRAWS, 0.05)


@pytest.mark.parametrize(("kind", "width"), calibration.null_kinds())
def test_null_regressors_on_alice(data, kind, width):
    assert FEWEST <= calibration.false_positives(data, kind, width, DRAWS, ROLLS) <= MOST


@pytest.mark.parametrize("kind", ["own", "lacking", "two pools"])
def test_null_regressors_that_resemble_the_confounds_of_some_people(data, kind):
    assert calibration.false_with_confounds(data, kind, 30, ROLLS) <= 4


def test_an_effect_of_a_tenth_of_one_regions_variance_is_found_four_times_in_five(data):
    assert calibration.hits(data, 60, 199) >= 48


@pytest.mark.parametrize("width", [1, 4])
def test_clusters_of_noise_regressors_under_shared_noise(width):
    assert FEWEST <= calibration.false_clusters(width, DRAWS, 59) <= MOST
