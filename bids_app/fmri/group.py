"""One task's fMRI group: mean scores, noise ceilings, word rotation and clusters."""

import logging
from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from compscore_core import track
from compscore_core.errors import DataError
from compscore_core.fmri.clusters import rotation_clusters
from compscore_core.fmri.pooling import noise_ceilings, normalised_r2, pool_runs
from compscore_core.fmri.rotation import PooledDesign, rotation_test
from compscore_core.participants import mean_of_present, participants_test

from ..output.folder import Analysis
from ..settings import Inference
from ..study import Unit
from ..writing import write_table
from .cluster_tables import Tested, cluster_table, families
from .gao2024 import paper_analysis
from .locations import Locations, union
from .maps import MapWriter
from .participant import SCORES
from .score_tables import score_table
from .stored import Stored

log = logging.getLogger("compscore")


def fmri_group(
    analysis: Analysis, task: str, subjects: Sequence[str], options: dict[str, Any]
) -> str:
    """Write the task's group results, and return a summary."""
    inference = Inference(**options)
    seed, n_permutations = inference.random_seed, inference.n_permutations
    people = [Stored(analysis, Unit(subject, task)) for subject in subjects]
    locations = _common_locations(people)
    adjacency = locations.adjacency()
    if adjacency is None and locations.kind != "parcels":
        log.warning("There is no mesh for this density of %s, so no clusters.", locations.space)
    pools = pool_runs(run for person in track(people, "Pooling") for run in person.runs(locations))
    lower, upper = noise_ceilings((p.runs(locations) for p in track(people, "Ceilings")), pools)
    values, stimuli = analysis.standardised, list(analysis.stimuli.values())
    hrf, high_pass = analysis.settings["hrf"], analysis.settings["high_pass"]
    pooled = PooledDesign(pools.values(), len(values), hrf, high_pass)
    del pools

    analysis.clear_group(task)
    sidecar = analysis.provenance | {"Participants": subjects, "Inference": asdict(inference)}
    maps = MapWriter(analysis.group_path(task, ""), locations, sidecar)
    ceilings = {"ceiling_lower": lower, "ceiling_upper": upper}
    for stat, ceiling in ceilings.items():
        maps.write("ceiling", stat.removeprefix("ceiling_"), ceiling)
    scores, tests = {}, []
    for family in track(families(analysis.models), "Models"):
        excursions = []
        for model in family.models:
            fits = {s: np.array([p.fit(model.name, s, locations) for p in people]) for s in SCORES}
            rotation = rotation_test(
                *(pooled, values, stimuli, model, analysis.baseline, n_permutations, seed),
                cluster_p=None if adjacency is None else inference.cluster_p,
            )
            excursions.append(rotation.excursions)
            means = {stat: mean_of_present(fit) for stat, fit in fits.items()}
            judged = {
                "r2_normalized": normalised_r2(means["r2"], lower, upper),
                "p_fwe": rotation.p_fwe,
                "p_participants": participants_test(fits["gain"], n_permutations, seed),
            }
            scores[model.name] = means | ceilings | judged
            for stat, result in (means | judged | {"z": rotation.z}).items():
                maps.write(model.name, stat, result)
            if model.has_effect:
                effects = np.array([p.fit(model.name, "effect", locations) for p in people])
                maps.write(model.name, "effect", mean_of_present(effects), model.columns)
        if adjacency is not None:
            stacked = sparse.hstack(excursions, "csr")
            clusters = rotation_clusters(stacked, adjacency, inference.min_cluster_size)
            tests.append(Tested(family, "rotation", clusters))
    if analysis.settings["preset"] == "gao2024":
        tests += paper_analysis(analysis, task, people, maps, upper, options)
    if adjacency is not None:
        for tested in tests:
            tested.write_map(maps)
        path = analysis.group_path(task, "clusters.tsv")
        write_table(path, cluster_table(tests, locations), maps.sidecar, digits=6)
    table = score_table(scores, locations)
    write_table(analysis.group_path(task, "scores.tsv"), table, sidecar, digits=6)
    return _summary(task, table, tests)


def _common_locations(people: Sequence[Stored]) -> Locations:
    first = people[0].locations
    if first.kind == "volume" and first.space in ("native", "T1w", "anat") and len(people) > 1:
        raise DataError(
            f"Voxels in {first.space} space are not the same place in two people. "
            "Analyse a template space, or one participant with --participant-label."
        )
    locations = union([p.locations for p in people], [str(p.unit) for p in people])
    for person in people:
        if lacking := len(locations) - len(person.locations):
            log.warning("%s lacks %d of the group's locations.", person.unit, lacking)
    return locations


def _summary(task: str, table: pd.DataFrame, tests: Sequence[Tested]) -> str:
    """Each model where word rotation is surest of it."""
    ranked = table.sort_values(["p_fwe", "gain"], ascending=[True, False])
    best = ranked.drop_duplicates("model").sort_index()
    columns = ["model", "location", "r", "gain", "p_fwe", "p_participants"]
    lines = [f"Task {task}, each model at its surest location:"]
    lines.append(best[columns].to_string(index=False, na_rep="n/a", float_format="{:.4f}".format))
    for tested in tests:
        if found := [cluster for cluster in tested.clusters if cluster.p <= 0.05]:
            remark = f" ({tested.note})" if tested.note else ""
            sizes = ", ".join(str(cluster.size) for cluster in found)
            lines.append(
                f"{tested.family.name}: {tested.test} clusters of {sizes} at p ≤ 0.05{remark}"
            )
    return "\n".join(lines)
