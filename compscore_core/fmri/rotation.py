"""Word rotation: does a regressor fit the group's response better than its rolled copies do?

Participants share a story, so whatever a regressor shares with the response by chance, it
shares in all of them. The null distribution must therefore vary the words, not the people.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd
from scipy import sparse, special

from ..columns import Model
from ..encoding import Baseline
from ..participants import permutation_p
from ..progress import track
from .cleaning import drifts, orthonormal, residual
from .hrf import convolution
from .pooling import Pool

# With more columns than this share of the volumes, least squares fits anything.
_MOST_FREEDOM = 0.1
_COLUMNS_AT_ONCE = 512


@dataclass(frozen=True)
class RotationResult:
    """``z`` and ``p_fwe`` are (locations,).

    ``excursions`` (rolls, layers × locations) holds the signed z of whatever passed the cluster
    threshold, the unrolled regressor first.
    """

    z: np.ndarray
    p_fwe: np.ndarray
    excursions: sparse.csr_array | None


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


def rotation_test(
    pooled: PooledDesign,
    values: pd.DataFrame,
    stimuli: Sequence[slice],
    model: Model,
    baseline: Baseline,
    n_rolls: int,
    seed: int,
    cluster_p: float | None = None,
) -> RotationResult:
    """Test one model of the standardised word ``values``. One seed gives all models one set of
    rolls, so that the maps of several layers can be clustered together.
    """
    # A roll is a share of each stimulus's length. The first is the identity.
    shares = np.random.default_rng(seed).random((n_rolls + 1, len(stimuli)))
    shares[0] = 0
    rolls = _Rolls(pooled, values, stimuli, model, baseline.without(model))
    by_layer = cluster_p is not None and len(model.layers) > 1
    roots = np.empty((n_rolls + 1, pooled.response.shape[1]), np.float32)
    signs = np.ones(roots.shape, np.int8)
    moments = np.zeros((2, len(model.layers) if by_layer else 0, roots.shape[1]))
    for rows, added, betas in rolls.fits(shares, by_layer or len(model.columns) == 1):
        roots[rows] = np.sqrt(added)
        if by_layer:
            moments += [betas.sum(0), np.einsum("rlv,rlv->lv", betas, betas)]
        elif len(model.columns) == 1:
            signs[rows] = np.where(betas[:, 0] < 0, -1, 1)
    z = _standardised(roots, roots.mean(0, np.float64), roots.std(0, np.float64))
    observed, p_fwe = np.full((2, len(pooled.usable)), np.nan)
    observed[pooled.usable] = z[0]
    p_fwe[pooled.usable] = permutation_p(z[0], z[1:].max(1))
    if cluster_p is None:
        return RotationResult(observed, p_fwe, None)

    threshold = -special.ndtri(cluster_p)
    if by_layer:
        # Rolls × layers × locations may not fit in memory, so the fits are made again.
        mean, square = moments / (n_rolls + 1)
        spread = np.sqrt((square - mean**2).clip(0))
        maps = (_standardised(betas, mean, spread) for _, _, betas in rolls.fits(shares, True))
        parts = [_excursions(m, np.abs(m) > threshold, pooled.usable) for m in maps]
    else:
        parts = [_excursions((z * signs)[:, None], z[:, None] > threshold, pooled.usable)]
    return RotationResult(observed, p_fwe, sparse.vstack(parts, "csr"))


class _Rolls:
    """Fits rolled copies of one model on top of its baseline."""

    def __init__(
        self,
        pooled: PooledDesign,
        values: pd.DataFrame,
        stimuli: Sequence[slice],
        model: Model,
        baseline: Baseline,
    ) -> None:
        self.pooled, self.name = pooled, model.name
        self.values = np.ascontiguousarray(values[list(model.columns)], np.float32)
        self.starts, self.sizes = np.array([(s.start, s.stop - s.start) for s in stimuli]).T
        self.stimulus = np.repeat(np.arange(len(stimuli)), self.sizes)
        # Rolling along the words leaves a constant, such as word rate, as it was. Words without
        # a value are 0 and do not count.
        valued = [part[part.any(1)] for part in (self.values[span] for span in stimuli)]
        self.in_time = all((part == part[:1]).all() for part in valued)
        self.freedom = _MOST_FREEDOM * pooled.n_volumes

        # A penalty acts as extra rows, √α I, under a band's columns.
        free, *wide = (
            pooled.cleaned(pooled.convolved(values[list(band)].to_numpy())).astype(np.float64)
            for band in (baseline.free, *baseline.wide)
        )
        penalties = [np.zeros(free.shape[1])]
        for band in wide:
            penalty = _penalty(np.linalg.eigvalsh(band.T @ band).clip(0)[None], self.freedom)
            penalties.append(np.full(band.shape[1], penalty.item()))
        extra = np.diag(np.sqrt(np.concatenate(penalties)))
        basis = orthonormal(np.vstack([np.hstack([free, *wide]), extra]))
        self.basis, self.basis_extra = np.split(basis.astype(np.float32), [len(free)])
        self.response = residual(pooled.response, self.basis)
        self.total = np.einsum("tv,tv->v", pooled.response, pooled.response).clip(1e-30)

    def fits(
        self, shares: np.ndarray, with_betas: bool
    ) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
        """Batches of rolls: the R² added (rolls, locations), and betas (rolls, columns, ...)."""
        n_columns = self.values.shape[1]
        step = max(1, min(_COLUMNS_AT_ONCE // n_columns, 64))
        for start in track(range(0, len(shares), step), f"Rotating {self.name}"):
            rows = slice(start, start + step)
            x = self._designs(shares[rows])
            scale = np.einsum("rtc,rtc->r", x, x)[:, None]
            along = self.basis.T @ x
            # A penalised baseline leaves part of the residual in its extra rows.
            rest, rest_extra = x - self.basis @ along, self.basis_extra @ along
            gram = rest.mT @ rest + rest_extra.mT @ rest_extra
            eigenvalues, vectors = np.linalg.eigh(gram.astype(np.float64))
            eigenvalues[eigenvalues <= 1e-7 * scale] = 0
            penalty = _penalty(eigenvalues, self.freedom)
            inverse = (eigenvalues > 0) / np.where(eigenvalues > 0, eigenvalues + penalty, 1)
            vectors = vectors.astype(np.float32)
            product = x.mT.reshape(-1, x.shape[1]) @ self.response
            rotated = vectors.mT @ product.reshape(len(x), x.shape[2], -1)
            # The fall in the squared error is Σ c² (λ + 2α) / (λ + α)².
            fall = (inverse * (1 + penalty * inverse)).astype(np.float32)
            added = (fall[:, None] @ np.square(rotated))[:, 0] / self.total
            over_lags = vectors.reshape(len(x), -1, n_columns, x.shape[2]).sum(1)
            to_betas = (over_lags * inverse[:, None]).astype(np.float32)
            yield rows, added, to_betas[:, : n_columns if with_betas else 0] @ rotated

    def _designs(self, shares: np.ndarray) -> np.ndarray:
        """The cleaned design of each roll: (rolls, volumes, lags × columns)."""
        pooled = self.pooled
        if self.in_time:
            order = np.empty((len(pooled.weights), len(shares)), int)
            for run, rows in zip(pooled.runs, pooled.rows, strict=True):
                shift = (shares[:, self.stimulus[run.words[0]]] * run.n_volumes).astype(int)
                order[rows] = (
                    rows.start + (np.arange(run.n_volumes)[:, None] - shift) % run.n_volumes
                )
            rolled = pooled.convolved(self.values)[order]
        else:
            start, size = self.starts[self.stimulus, None], self.sizes[self.stimulus, None]
            shift = (shares * self.sizes).astype(int).T[self.stimulus]
            order = start + (np.arange(len(self.values))[:, None] - start - shift) % size
            rolled = pooled.convolved(self.values[order]).swapaxes(1, 2)
        cleaned = pooled.cleaned(rolled).reshape(len(rolled), len(shares), -1)
        return np.ascontiguousarray(cleaned.swapaxes(0, 1))


def _penalty(eigenvalues: np.ndarray, freedom: float) -> np.ndarray:
    """The α (rolls, 1) at which Σ λ / (λ + α) is ``freedom``; 0 if least squares has no more."""
    if eigenvalues.shape[1] <= freedom:
        return np.zeros((len(eigenvalues), 1))
    high = eigenvalues.sum(1, keepdims=True) / freedom + 1e-30
    low = high * 1e-14
    for _ in range(30):
        middle = np.sqrt(low * high)
        too_free = (eigenvalues / (eigenvalues + middle)).sum(1, keepdims=True) > freedom
        low, high = np.where(too_free, middle, low), np.where(too_free, high, middle)
    return high


def _standardised(values: np.ndarray, mean: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """In place. A value that no roll changes gets 0."""
    values -= mean.astype(values.dtype)
    values /= np.where(spread > 1e-5 * np.abs(mean), spread, np.inf).astype(values.dtype)
    return values


def _excursions(z: np.ndarray, passed: np.ndarray, usable: np.ndarray) -> sparse.csr_array:
    """From (rolls, layers, usable locations) to (rolls, layers × all locations)."""
    roll, layer, location = np.unravel_index(np.flatnonzero(passed), passed.shape)
    nodes = layer * len(usable) + np.flatnonzero(usable)[location]
    shape = (len(z), z.shape[1] * len(usable))
    return sparse.csr_array((z[roll, layer, location], (roll, nodes)), shape)
