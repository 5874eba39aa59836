"""The design and the response of the group, in which runs of one timing are averaged."""

from collections.abc import Iterable
from itertools import pairwise

import numpy as np
from scipy import sparse

from .cleaning import drifts, orthonormal
from .hrf import convolution
from .pooling import Pool


class PooledDesign:
    """Convolves word values for all pools, removes drifts, and weights rows by their runs."""

    def __init__(self, pools: Iterable[Pool], n_words: int, hrf: str, high_pass: float) -> None:
        pools = list(pools)
        self.runs = [pool.run for pool in pools]
        self.usable = np.any([pool.count.any(0) for pool in pools], axis=0)
        edges = np.cumsum([0, *(run.n_volumes for run in self.runs)])
        self.rows = [slice(a, b) for a, b in pairwise(edges)]
        weights = [np.sqrt(pool.count.max(1), dtype=np.float32)[:, None] for pool in pools]
        self.weights = np.vstack(weights)
        self.drifts = [
            orthonormal(weight * drifts(run.n_volumes, run.tr, high_pass)).astype(np.float32)
            for run, weight in zip(self.runs, weights, strict=True)
        ]
        matrices = [convolution(run, n_words, hrf) for run in self.runs]
        self.convolution = sparse.vstack(matrices, "csr", np.float32)
        self.response = self.cleaned(np.vstack([pool.mean[:, self.usable] for pool in pools]))
        self.n_volumes = int((self.weights > 0).sum())

    def convolved(self, values: np.ndarray) -> np.ndarray:
        """(words, ...) to (volumes, lags, ...)."""
        flat = self.convolution @ values.reshape(len(values), -1).astype(np.float32, copy=False)
        n_volumes = len(self.weights)
        return flat.reshape(n_volumes, len(flat) // n_volumes, *values.shape[1:])

    def cleaned(self, series: np.ndarray) -> np.ndarray:
        """(volumes, ...) to (volumes, all the rest)."""
        series = series.reshape(len(series), -1) * self.weights
        for rows, basis in zip(self.rows, self.drifts, strict=True):
            series[rows] -= basis @ (basis.T @ series[rows])
        return series
