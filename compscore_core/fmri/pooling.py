"""The group's mean response, and how much of a participant's response it explains."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..participants import mean_of_present
from .run import Run

Series = tuple[Run, np.ndarray]


@dataclass
class Pool:
    """The sum and number, both (volumes, locations), of cleaned runs that share a timing."""

    run: Run
    total: np.ndarray
    count: np.ndarray

    def add(self, series: np.ndarray) -> None:
        if (more := len(series) - self.run.n_volumes) > 0:
            self.run = replace(self.run, n_volumes=len(series))
            self.total = np.pad(self.total, [(0, more), (0, 0)])
            self.count = np.pad(self.count, [(0, more), (0, 0)])
        present = np.isfinite(series)
        self.total[: len(series)] += np.where(present, series, 0)
        self.count[: len(series)] += present

    @property
    def mean(self) -> np.ndarray:
        """0, the mean of a cleaned series, where no run has a value."""
        return self.total / np.maximum(self.count, 1)


def pool_runs(runs: Iterable[Series]) -> dict[str, Pool]:
    """Pool runs by timing, reading each once."""
    pools: dict[str, Pool] = {}
    for run, series in runs:
        if (timing := _timing(run, pools)) not in pools:
            zeros = np.zeros(series.shape, np.float32)
            pools[timing] = Pool(run, zeros, zeros.astype(np.uint16))
        pools[timing].add(series)
    return pools


def noise_ceilings(
    participants: Iterable[Sequence[Series]], pools: dict[str, Pool]
) -> tuple[np.ndarray, np.ndarray]:
    """Mean R² of a participant on the mean of the others (lower) and of everyone (upper).

    Only volumes that someone else shares count, so with one participant both are NaN.
    """
    ceilings = []
    for runs in participants:
        timings = [_timing(run, pools) for run, _ in runs]
        own = pool_runs(
            (replace(pools[timing].run, n_volumes=len(series)), series)
            for timing, (_, series) in zip(timings, runs, strict=True)
        )
        sums = np.zeros((2, 3, runs[0][1].shape[1]))
        for timing, (_, series) in zip(timings, runs, strict=True):
            everyone, mine, rows = pools[timing], own[timing], slice(len(series))
            others = everyone.count[rows] - mine.count[rows]
            shared = (others > 0) & np.isfinite(series)
            y = np.where(shared, series, 0)
            lower = (everyone.total[rows] - mine.total[rows]) / np.maximum(others, 1)
            for target, mean in zip(sums, (lower, everyone.mean[rows]), strict=True):
                x = mean * shared
                target += [np.einsum("tv,tv->v", a, b) for a, b in [(x, y), (x, x), (y, y)]]
        xy, xx, yy = sums.transpose(1, 0, 2)
        ceilings.append(xy**2 / np.where(xx * yy > 0, xx * yy, np.nan))
    lower, upper = mean_of_present(np.array(ceilings))
    return lower, upper


def _timing(run: Run, pools: dict[str, Pool]) -> str:
    """The key of the run's pool, or of the one that it would start."""
    return next((key for key, pool in pools.items() if run.is_timed_like(pool.run)), run.timing)
