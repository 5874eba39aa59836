"""The settings of a permutation test."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Inference:
    n_permutations: int = 1000
    cluster_p: float = 0.001
    min_cluster_size: int = 1
    cluster_backend: str = "mne"
    random_seed: int = 0
