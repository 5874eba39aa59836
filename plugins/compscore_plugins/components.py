"""Principal components of vectors that are read in parts."""

from collections.abc import Callable, Sequence

import numpy as np

# Variance below this share of the states' mean square is float32 rounding, which z-scoring
# would turn into a regressor.
_ROUNDING = 1e-11


def principal_axes(
    read: Callable[[np.ndarray], np.ndarray], chunks: Sequence[np.ndarray], count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean (width,), up to ``count`` axes (width, k), and their shares of the variance (k,).

    Memory holds one chunk of vectors and their covariance. Each axis points so that its
    largest loading is positive.
    """
    from scipy.linalg import eigh

    n = sum(map(len, chunks))
    mean = np.sum([read(rows).sum(0, dtype=np.float64) for rows in chunks], axis=0) / n
    width = len(mean)
    covariance = np.zeros((width, width))
    for rows in chunks:
        centred = read(rows) - mean
        covariance += centred.T @ centred
    covariance /= n
    total = np.trace(covariance)
    variances, axes = eigh(covariance, subset_by_index=(max(0, width - count), width - 1))
    kept = np.flatnonzero(variances > _ROUNDING * (total + mean @ mean))[::-1]
    axes = axes[:, kept]
    axes *= np.sign(axes[np.abs(axes).argmax(0), np.arange(len(kept))])
    return mean, axes, variances[kept] / total
