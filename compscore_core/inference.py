"""A permutation test's settings, and its p."""

from dataclasses import dataclass

import numpy as np

from .errors import UsageError

# The level at which summaries, figures and reports call a result significant.
ALPHA = 0.05


@dataclass(frozen=True)
class Inference:
    n_permutations: int = 1000
    cluster_p: float = 0.001
    min_cluster_size: int = 1
    cluster_backend: str = "mne"
    random_seed: int = 0

    def __post_init__(self) -> None:
        if self.n_permutations < 19:
            raise UsageError(
                f"n_permutations must be at least 19 to reach p = 0.05; got {self.n_permutations}."
            )
        if not 0 < self.cluster_p < 0.5:
            raise UsageError(f"cluster_p must lie between 0 and 0.5; got {self.cluster_p}.")
        if self.random_seed < 0:
            raise UsageError(f"random_seed must be 0 or more; got {self.random_seed}.")


def permutation_p(observed: np.ndarray, null: np.ndarray) -> np.ndarray:
    """(1 + b) / (1 + n), where b of the n null values reach the observed, rounding aside."""
    below = np.searchsorted(np.sort(null), observed - 1e-5 * np.abs(observed))
    return (1 + len(null) - below) / (1 + len(null))
