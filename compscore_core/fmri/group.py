"""A group's scores, noise ceilings and tests, whatever its recordings came from."""

import logging
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from ..columns import Family, Model
from ..encoding import SCORES, Baseline
from ..errors import listed
from ..inference import Inference
from ..participants import mean_of_present, normalised_r2, participants_test
from ..progress import track
from ..spreading import Spread, in_threads
from .clusters import Cluster, rotation_clusters
from .lag import lag_curve
from .pooled_design import PooledDesign
from .pooling import Series, noise_ceilings, pool_runs
from .rotation import rotation_test

log = logging.getLogger("compscore")


@dataclass(frozen=True)
class FamilyResult:
    """``scores`` and the rotation's ``z`` are by model. Each array is (locations,)."""

    scores: dict[str, dict[str, np.ndarray]]
    z: dict[str, np.ndarray]
    clusters: list[Cluster]


class Group:
    """``participants`` each give their cleaned runs when called, so one is in memory at a time.

    ``values`` holds the standardised columns of all words, and ``stimuli`` their rows.
    """

    def __init__(
        self,
        participants: Sequence[Callable[[], Sequence[Series]]],
        values: pd.DataFrame,
        stimuli: Sequence[slice],
        baseline: Baseline,
        hrf: str,
        high_pass: float,
    ) -> None:
        self.values, self.stimuli, self.baseline = values, stimuli, baseline
        pools = pool_runs(run for runs in track(participants, "Pooling") for run in runs())
        each = (runs() for runs in track(participants, "Noise ceilings"))
        self.lower, self.upper = noise_ceilings(each, pools)
        if len(trs := sorted({pool.run.tr for pool in pools.values()})) > 1:
            log.warning("The group's runs differ in RepetitionTime (%s s).", listed(trs))
        if len(participants) > 1 and np.isnan(self.upper).all():
            log.warning("No two people heard the same words at the same times, so no ceilings.")
        self.lags = lag_curve(((pool.run, pool.total) for pool in pools.values()), high_pass)
        self.pooled = PooledDesign(pools.values(), len(values), hrf, high_pass)

    def test(
        self,
        family: Family,
        fits: Callable[[Model, str], np.ndarray],
        inference: Inference,
        adjacency: sparse.csr_array | None,
        spread: Spread = in_threads,
    ) -> FamilyResult:
        """``fits`` gives a model's held-out r, r2 or gain, as (participants, locations)."""
        n, seed = inference.n_permutations, inference.random_seed
        cluster_p = None if adjacency is None else inference.cluster_p
        scores, z, excursions = {}, {}, []
        for model in family.models:
            held_out: Mapping[str, np.ndarray] = {stat: fits(model, stat) for stat in SCORES}
            rotation = rotation_test(
                self.pooled,
                self.values,
                self.stimuli,
                model,
                self.baseline,
                n,
                seed,
                cluster_p,
                spread,
            )
            means = {stat: mean_of_present(fit) for stat, fit in held_out.items()}
            scores[model.name] = means | {
                "ceiling_lower": self.lower,
                "ceiling_upper": self.upper,
                "r2_normalized": normalised_r2(means["r2"], self.lower, self.upper),
                "p_fwe": rotation.p_fwe,
                "p_participants": participants_test(held_out["gain"], n, seed),
            }
            z[model.name] = rotation.z
            excursions.append(rotation.excursions)
        if adjacency is None:
            return FamilyResult(scores, z, [])
        stacked = sparse.hstack(excursions, "csr")
        return FamilyResult(
            scores, z, rotation_clusters(stacked, adjacency, inference.min_cluster_size)
        )
