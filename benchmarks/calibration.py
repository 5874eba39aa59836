"""False positives and power of the tests, on real recordings and on a simulated cortex.

python -m benchmarks.calibration [--draws 200] [--rolls 199]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, sparse, stats

from bids_app.fmri.locations import Locations
from bids_app.fmri.meshes import FSAVERAGE5, fsaverage5
from compscore_core.columns import Model, standardised
from compscore_core.defaults import HIGH_PASS
from compscore_core.encoding import Baseline
from compscore_core.fmri.cleaning import clean, orthonormal, residual
from compscore_core.fmri.clusters import rotation_clusters
from compscore_core.fmri.pooled_design import PooledDesign
from compscore_core.fmri.pooling import pool_runs
from compscore_core.fmri.rotation import RotationResult, rotation_test
from compscore_core.fmri.run import Run

from . import gaze
from .measuring import DATA
from .texts import WORDS

KINDS = [(kind, width) for kind in ("white", "autocorrelated") for width in (1, 12, 144)]
KINDS += [("another text", 1), ("another text", 4)]
_REAL = ["logfreq", "top_down", "bottom_up", "left_corner"]


class Listeners:
    """People who heard one run of Alice."""

    def __init__(self, run: Run, series: list[np.ndarray]) -> None:
        self.run, self.n_words = run, len(run.words)
        pools = pool_runs((run, clean(run, own, HIGH_PASS).series) for own in series)
        self.pooled = PooledDesign(pools.values(), self.n_words, "spm", HIGH_PASS)

    def test(self, x: np.ndarray, rolls: int, seed: int, cluster_p: float | None) -> RotationResult:
        values = standardised(pd.DataFrame(x).add_prefix("x").assign(rate=1.0))
        layers = tuple(range(1, x.shape[1] + 1)) if cluster_p and x.shape[1] > 1 else ()
        model, words = Model("x", tuple(values.columns[:-1]), layers), [slice(0, self.n_words)]
        fixed = (self.pooled, values, words, model, Baseline(("rate",)))
        return rotation_test(*fixed, rolls, seed, cluster_p)


def alice(data: Path) -> Listeners:
    series = [pd.read_table(file).to_numpy() for file in sorted(data.glob("alice/sub-*/*/*s.tsv"))]
    events = pd.read_table(next(data.glob("alice/*_events.tsv")))
    offsets = (events["onset"] + events["duration"]).to_numpy()
    return Listeners(Run(np.arange(len(offsets)), offsets, 2.0, 0.0, len(series[0])), series)


def null_columns(data: Path, kind: str, shape: tuple[int, int]) -> Callable[[int], np.ndarray]:
    """Draws, from a seed, columns that have nothing to do with Alice."""
    other = pd.read_csv(data / "little-prince" / WORDS)[_REAL]

    def draw(seed: int) -> np.ndarray:
        random = np.random.default_rng([1, seed])
        if kind == "another text":
            start, names = random.integers(len(other) - shape[0]), random.permutation(_REAL)
            return other[names[: shape[1]]].to_numpy(float)[start : start + shape[0]]
        memory = 0.9 if kind == "autocorrelated" else 0
        return signal.lfilter([1], [1, -memory], random.normal(size=shape), axis=0)

    return draw


def false_positives(data: Path, kind: str, width: int, draws: int, rolls: int) -> int:
    """How many null regressors reach p_fwe ≤ 0.05 in any region."""
    group = alice(data)
    draw = null_columns(data, kind, (group.n_words, width))
    return sum(group.test(draw(k), rolls, k, None).p_fwe.min() <= 0.05 for k in range(draws))


def hits(data: Path, draws: int, rolls: int) -> int:
    """How often an effect is found that makes up 10% of the variance of one region's group mean."""
    group, found = alice(data), 0
    pooled, real = group.pooled, group.pooled.response
    draw = null_columns(data, "white", (group.n_words, 1))
    rate = orthonormal(pooled.cleaned(pooled.convolved(np.ones((group.n_words, 1)))))
    for seed in range(draws):
        x, region = draw(seed), seed % real.shape[1]
        effect = residual(pooled.cleaned(pooled.convolved(stats.zscore(x))), rate)[:, 0]
        pooled.response = real.copy()
        scale = np.linalg.norm(real[:, region]) / np.linalg.norm(effect) * np.sqrt(0.1 / 0.9)
        pooled.response[:, region] += scale * effect
        found += group.test(x, rolls, seed, None).p_fwe[region] <= 0.05
    return found


def false_clusters(width: int, draws: int, rolls: int) -> int:
    """How many noise regressors get a cluster, where eight simulated people share smooth noise."""
    random = np.random.default_rng(0)
    near = np.linalg.norm(fsaverage5("pial")[0][:FSAVERAGE5] - (-58, -40, 2), axis=1) < 30
    ids = pd.Index(np.flatnonzero(near))
    graph = Locations("gifti", "fsaverage5", ids, {"Vertices": FSAVERAGE5}).adjacency()
    blur = (graph + sparse.eye_array(len(ids))).astype(float)
    noise = signal.lfilter([1], [1, -0.5], random.normal(size=(9, 300, len(ids))), axis=1)
    shared, *own = (part @ blur @ blur for part in noise)
    run = Run(np.arange(1500), np.sort(random.uniform(0, 590, 1500)), 2.0, 0.0, 300)
    group, found = Listeners(run, [shared + part for part in own]), 0
    for seed in range(draws):
        rotation = group.test(random.normal(size=(1500, width)), rolls, seed, 0.001)
        found += any(c.p <= 0.05 for c in rotation_clusters(rotation.excursions, graph, 1))
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=200, help="regressors of each kind")
    parser.add_argument("--rolls", type=int, default=199)
    sizes = vars(parser.parse_args())

    def show(name: str, count: int) -> None:
        print(f"{name}: {count} of {sizes['draws']}, {count / sizes['draws']:.1%}", flush=True)

    show("planted effect found", hits(DATA, **sizes))
    for width in (1, 12):
        show(f"clusters, simulated, {width} layers", false_clusters(width, **sizes))
    for kind, width in KINDS:
        show(f"{kind}, {width} columns", false_positives(DATA, kind, width, **sizes))
    for width in (1, 4):
        shares = gaze.false_positives(sizes["draws"], width, sizes["rolls"])
        print(f"ZuCo 2.0, {width} columns:", *(f"{k} {v:.1%}" for k, v in shares.items()))


if __name__ == "__main__":
    main()
