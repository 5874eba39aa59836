"""Clusters against scipy.ndimage, and the two backends of the sign-flip test."""

import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, sparse, stats
from sklearn.feature_extraction.image import grid_to_graph

from compscore_core.errors import UsageError
from compscore_core.fmri.clusters import rotation_clusters
from compscore_core.fmri.signflip import signflip_clusters
from compscore_core.inference import Inference

GRID = sparse.csr_array(grid_to_graph(8, 8, dtype=bool))
GRID.setdiag(False)
GRID.eliminate_zeros()


def blobs(z):
    """The nodes and mass of each cluster in (layers, 8, 8), each sign apart."""
    found = {}
    for sign in (1, -1):
        labels, count = ndimage.label(sign * z > 0)
        for k in range(1, count + 1):
            found[frozenset(np.flatnonzero(labels == k))] = z[labels == k].sum()
    return found


def nodes(cluster):
    return frozenset(cluster.layers * 64 + cluster.locations)


@given(st.integers(0, 99), st.integers(1, 4), st.integers(1, 3))
def test_rotation_clusters_equal_ndimages(seed, layers, min_size):
    z = np.random.default_rng(seed).normal(size=(20, layers, 8, 8))
    z[np.abs(z) < 1] = 0
    null = np.array([max(map(abs, blobs(rolled).values())) for rolled in z[1:]])
    expected = {k: v for k, v in blobs(z[0]).items() if len({n % 64 for n in k}) >= min_size}
    found = rotation_clusters(sparse.csr_array(z.reshape(20, -1)), GRID, min_size)
    assert {nodes(cluster): cluster.mass for cluster in found} == pytest.approx(expected)
    for cluster in found:
        assert cluster.p == (1 + (null >= abs(cluster.mass)).sum()) / 20


@pytest.fixture
def maps():
    """Twelve people, three layers; a positive patch in two layers and a negative one in one."""
    maps = np.random.default_rng(0).normal(size=(12, 3, 8, 8))
    maps[:, :2, :3, :3] += 1.5
    maps[:, 2, 5:, 4:] -= 1.5
    return maps


def flipped(maps, backend):
    inference = Inference(200, 0.05, 1, backend)
    return signflip_clusters(maps.reshape(12, 3, 64), GRID, (1, -1), inference)


def test_sign_flip_clusters_are_those_of_the_t_map(maps):
    t = stats.ttest_1samp(maps, 0).statistic
    found = flipped(maps, "mne")
    expected = blobs(np.where(np.abs(t) > stats.t.isf(0.05, 11), t, 0))
    assert {nodes(cluster): cluster.mass for cluster in found} == pytest.approx(expected)
    assert sorted(cluster.sign for cluster in found if cluster.p <= 0.05) == [-1, 1]


def test_eelbrain_forms_the_same_clusters_as_mne(maps):
    pytest.importorskip("eelbrain", reason="the eelbrain extra is not installed")
    ours, theirs = ({nodes(c): c.p for c in flipped(maps, name)} for name in ("mne", "eelbrain"))
    assert ours.keys() == theirs.keys()
    assert ours == pytest.approx(theirs, abs=0.12)


def test_a_missing_backend_says_what_to_install(maps, monkeypatch):
    monkeypatch.setitem(sys.modules, "eelbrain", None)
    with pytest.raises(UsageError, match="`eelbrain` extra"):
        flipped(maps, "eelbrain")
