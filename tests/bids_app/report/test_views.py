import numpy as np
import pandas as pd
import pytest

from bids_app.fmri.locations import Locations
from bids_app.report.views import views_of


@pytest.mark.parametrize("size", [10242, 32492])
def test_the_light_leaves_the_colours_near_those_of_the_bar(size):
    locations = Locations("gifti", "", pd.RangeIndex(2 * size), {"Vertices": size})
    for view in views_of(locations, np.ones(2 * size, bool)):
        cortex = np.isfinite(view.project(np.zeros(2 * size)))
        assert np.median(view.light[cortex]) > 0.8
