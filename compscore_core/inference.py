"""The settings of a permutation test."""

from dataclasses import dataclass

from .errors import UsageError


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
