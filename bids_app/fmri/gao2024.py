"""The group analysis of Gao et al. (2024): in-sample fits with no baseline, and sign flips."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from compscore_core import track
from compscore_core.fmri.signflip import signflip_clusters
from compscore_core.participants import mean_of_present

from ..output.folder import Analysis
from ..output.regressor_tables import models_of
from ..presets import preset
from ..settings import Inference
from ..writing import write_table
from .cluster_tables import Family, Tested, families
from .maps import MapWriter
from .stored import Stored

log = logging.getLogger("compscore")

_NAME = "gao2024"
_UNCALIBRATED = "uncalibrated: in-sample R² is never negative"


def paper_analysis(
    analysis: Analysis,
    task: str,
    people: Sequence[Stored],
    maps: MapWriter,
    ceiling: np.ndarray,
    options: dict[str, Any],
) -> list[Tested]:
    """Write Table 2 and the layer curves of Figures 7 and 8, and return the clusters."""
    inference = Inference(**preset(_NAME)["signflip"] | options)
    maps.sidecar = maps.sidecar | {"SignFlip": asdict(inference)}
    locations, adjacency = maps.locations, maps.locations.adjacency()
    if adjacency is None or len(people) < 2:
        log.warning("The paper's clusters need vertices or voxels, and two participants.")
    tests, rows, means = [], [], {}
    for family in track(families(analysis.models), "The paper's tests"):
        # Each is (participants, layers, locations).
        r2 = [[p.fit(m.name, "in_sample_r2", locations) for m in family.models] for p in people]
        tested = normalised = np.array(r2) / ceiling
        if by_weights := len(family.models) == 1 and family.models[0].has_effect:
            name = family.models[0].name
            tested = np.array([p.fit(name, "in_sample_effect", locations) for p in people])
        means[family.name] = mean_of_present(tested)
        inside = np.zeros(normalised.shape[1:], bool)
        if adjacency is not None and len(people) > 1:
            clusters = signflip_clusters(
                *(tested, adjacency, (1, -1) if by_weights else (1,), inference.cluster_p),
                *(inference.min_cluster_size, inference.n_permutations, inference.random_seed),
                inference.cluster_backend,
            )
            tests.append(Tested(family, "signflip", clusters, "" if by_weights else _UNCALIBRATED))
            for cluster in clusters:
                inside[0 if by_weights else cluster.layers, cluster.locations] |= cluster.p <= 0.05
        for model, mean, where in zip(
            family.models, mean_of_present(normalised), inside, strict=True
        ):
            maps.write(model.name, "r2_normalized", mean, desc=_NAME)
            whole, part = pd.Series(mean), pd.Series(mean[where])
            rows.append((model.name, whole.max(), whole.mean(), part.max(), part.mean(), len(part)))

    columns = ["model", "mask_max", "mask_mean", "cluster_max", "cluster_mean", "n_vertices"]
    description = "In-sample R² over the upper ceiling: in the mask, and in clusters of p ≤ 0.05."
    path = analysis.group_path(task, f"desc-{_NAME}_table2.tsv")
    write_table(
        path, pd.DataFrame(rows, columns=columns), maps.sidecar | {"Description": description}, 6
    )
    description = (
        "Mean weight, or normalised R², by layer over each significant cluster's vertices."
    )
    path = analysis.group_path(task, f"desc-{_NAME}_layers.tsv")
    write_table(
        path, _layer_curves(analysis, tests, means), maps.sidecar | {"Description": description}, 6
    )
    return tests


def _layer_curves(
    analysis: Analysis, tests: Sequence[Tested], means: dict[str, np.ndarray]
) -> pd.DataFrame:
    """Within each cluster, the curve of its own model and of its kin, such as the random one."""
    kin: dict[str, list[Family]] = {}
    regressor = {}
    for record in analysis.regressors:
        for family in families(models_of(record)) if record["Tested"] else []:
            kin.setdefault(record["Name"], []).append(family)
            regressor[family.name] = record["Name"]
    rows = [
        (tested.family.name, label, other.name, layer, value)
        for tested in tests
        for label, cluster in enumerate(tested.clusters, 1)
        if cluster.p <= 0.05
        for other in kin[regressor[tested.family.name]]
        for layer, value in zip(
            other.layers,
            mean_of_present(means[other.name][:, np.unique(cluster.locations)].T),
            strict=False,
        )
    ]
    return pd.DataFrame(rows, columns=["model", "label", "curve", "layer", "value"])
