"""Correlation coefficients, plain and partial, over words with no missing value."""

import numpy as np
from scipy import stats

# Of a column's variance. A column that the controls explain any better has nothing left.
_UNEXPLAINED = 1e-10


def residuals(values: np.ndarray, controls: np.ndarray) -> np.ndarray:
    """Remove the mean and ``controls`` (words, k) from ``values`` (words, columns); standardise.

    The mean product of two results is their partial correlation. A column with nothing left is NaN.
    """
    left = np.where(np.ptp(values, axis=0) > 0, values - values.mean(0), 0)
    total = left.var(0)
    if (varying := np.ptp(controls, axis=0) > 0).any():
        design = stats.zscore(controls[:, varying])
        left -= design @ (np.linalg.pinv(design, rcond=1e-10) @ left)
    variance = left.var(0)
    return left / np.sqrt(np.where(variance > _UNEXPLAINED * total, variance, np.nan))


def kendall(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Tau-b of each column of ``x`` with each of ``y``. Shape (x's columns, y's columns)."""
    taus = [[stats.kendalltau(a, b, method="asymptotic").statistic for b in y.T] for a in x.T]
    return np.reshape(taus, (x.shape[1], y.shape[1]))


def partial_kendall(
    xy: np.ndarray, xc: np.ndarray, y: np.ndarray, controls: np.ndarray
) -> np.ndarray:
    """Kendall's (1942) partial tau: the partial correlation formula on the matrix of taus.

    ``xy`` (columns,) and ``xc`` (columns, k) are the columns' taus with ``y`` and the controls.
    """
    varying = np.ptp(controls, axis=0) > 0
    xc, controls = xc[:, varying], controls[:, varying]
    yc = kendall(y[:, None], controls)[0]
    inverse = np.linalg.pinv(kendall(controls, controls), rcond=1e-10)
    left = (1 - ((xc @ inverse) * xc).sum(1)) * (1 - yc @ inverse @ yc)
    return (xy - xc @ inverse @ yc) / np.sqrt(np.where(left > _UNEXPLAINED, left, np.nan))
