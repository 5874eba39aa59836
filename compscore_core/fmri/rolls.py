"""The in-sample fit of a model whose rows are rolled along the words of each stimulus."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from ..columns import Model
from ..encoding import Baseline
from .cleaning import orthonormal, residual
from .pooled_design import PooledDesign

# With more columns than this share of the volumes, least squares fits anything.
_MOST_FREEDOM = 0.1
_COLUMNS_AT_ONCE = 512


class Rolls:
    """Fits rolled copies of one model on top of its baseline."""

    def __init__(
        self,
        pooled: PooledDesign,
        values: pd.DataFrame,
        stimuli: Sequence[slice],
        model: Model,
        baseline: Baseline,
    ) -> None:
        self.pooled = pooled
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

    def fits(self, shares: np.ndarray, with_betas: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Batches of rolls: the R² added (rolls, locations), and betas (rolls, columns, ...)."""
        n_columns = self.values.shape[1]
        step = max(1, min(_COLUMNS_AT_ONCE // n_columns, 64))
        for start in range(0, len(shares), step):
            x = self._designs(shares[start : start + step])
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
            yield added, to_betas[:, : n_columns if with_betas else 0] @ rotated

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
