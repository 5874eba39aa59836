"""False positives and power of the tests, on real recordings and on a simulated cortex.

python -m benchmarks.calibration [--draws 200] [--rolls 199] [--widest 48] [PART ...]
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import signal, sparse, stats

from bids_app.fmri.locations import Locations
from bids_app.fmri.meshes import FSAVERAGE5, fsaverage5
from compscore_core.columns import Model, standardised
from compscore_core.defaults import HIGH_PASS
from compscore_core.encoding.clusters import rotation_clusters
from compscore_core.encoding.group import NullDistribution, test_group
from compscore_core.encoding.permutation import Inference
from compscore_core.encoding.scores import Fit
from compscore_core.encoding.terms import Contrast, Terms
from compscore_core.stimuli import Stimuli
from compscore_core.timeseries.alignment import Alignment
from compscore_core.timeseries.cleaning import CleanRun, clean, orthonormal, residual
from compscore_core.timeseries.kernels import convolution
from compscore_core.timeseries.pooled_baseline import PooledBaseline
from compscore_core.timeseries.pooled_design import PooledDesign
from compscore_core.timeseries.pooling import pool_runs
from compscore_core.timeseries.rotation import Listener, Rotation, rotation_test
from compscore_core.timeseries.run import Run

from . import reading
from .measuring import DATA
from .texts import WORDS

# More columns than a tenth of Alice's 372 volumes, so that ridge fits them.
WIDE = 48
CONFOUNDS = ("sound", "mixed", "own", "own offsets", "lacking", "two pools", "wide band")
PARTS = ("power", "clusters", "nulls", "confounds", "band", "offsets", "family", "reading")
_REAL = ["logfreq", "top_down", "bottom_up", "left_corner"]


def null_kinds(widest: int = WIDE) -> list[tuple[str, int]]:
    noise = [(kind, width) for kind in ("white", "autocorrelated") for width in (1, 12, widest)]
    return [*noise, ("another text", 1), ("another text", 4)]


class Listeners:
    """People who heard one story, pooled once. The baseline is word rate, and any ``band``."""

    def __init__(self, runs: Sequence[CleanRun], band: np.ndarray | None = None) -> None:
        self.n_words = len(runs[0].run.words)
        alignment = Alignment(each.run for each in runs)
        self.pooled = PooledDesign(pool_runs(runs, alignment).values(), self.n_words, "spm")
        self.placed = [(alignment.place(each.run), each) for each in runs]
        wide = pd.DataFrame(band, range(self.n_words)).add_prefix("band")
        self.controls = wide.assign(rate=1.0)
        self.baseline = self.fit(Terms(("rate",), () if band is None else (tuple(wide.columns),)))

    def fit(self, terms: Terms) -> PooledBaseline:
        return PooledBaseline(self.pooled, self.controls, terms, self.placed)

    def test(
        self, x: np.ndarray, rolls: int, seed: int, cluster_p: float | None
    ) -> NullDistribution:
        values = pd.DataFrame(stats.zscore(x)).add_prefix("x")
        layers = tuple(range(1, x.shape[1] + 1)) if cluster_p and x.shape[1] > 1 else ()
        model, words = Model("x", tuple(values.columns), layers), Stimuli([slice(0, self.n_words)])
        return rotation_test(self.baseline, values, words, model, rolls, seed, cluster_p, _in_turn)


@cache
def recordings(data: Path) -> tuple[Run, list[np.ndarray]]:
    series = [pd.read_table(file).to_numpy() for file in sorted(data.glob("alice/sub-*/*/*s.tsv"))]
    events = pd.read_table(next(data.glob("alice/*_events.tsv")))
    offsets = (events["onset"] + events["duration"]).to_numpy()
    return Run(np.arange(len(offsets)), offsets, 2.0, 0.0, len(series[0])), series


def alice(data: Path) -> Listeners:
    run, series = recordings(data)
    return Listeners([clean(run, own, HIGH_PASS) for own in series])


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


def response(run: Run, values: np.ndarray) -> np.ndarray:
    """The z-scored response (volumes, columns) to word values (words, columns)."""
    return stats.zscore(convolution(run, len(values), "spm") @ values)


def with_own_offset(run: Run, series: np.ndarray, seconds: float) -> tuple[Run, np.ndarray]:
    """The recording as if the scan had started ``seconds`` later, by Fourier interpolation."""
    whole, part = divmod(seconds / run.tr, 1)
    turn = np.exp(2j * np.pi * part * np.fft.rfftfreq(len(series)))[:, None]
    later = np.fft.irfft(np.fft.rfft(series, axis=0) * turn, len(series), axis=0)[int(whole) : -1]
    return replace(run, offsets=run.offsets - seconds, n_volumes=len(later)), later


def confounded(data: Path, kind: str) -> Callable[[int], tuple[Listeners, np.ndarray]]:
    """Draws, from a seed, Alice's runs and an idle regressor that resembles their confounds.

    sound        The confound is the story's intensity. The regressor is noise plus what word rate
                 leaves of the intensity, and the response is word rate's plus the real recording
                 rolled in time.
    mixed        The confound is word rate plus the regressor, which is noise. A response to word
                 rate is added to the real recording, here and below.
    own          Each person has their own such mixture or none, up to 6 confounds of noise, a
                 tenth of their volumes scrubbed, and a scan of their own length.
    own offsets  As `own`, and each scan starts up to 8 s late, by the same amount in every draw.
    lacking      Half the people have the mixed confound. The other half lack three regions.
    two pools    Half the people have the mixed confound. The other half's word times are up to
                 0.15 s off, which puts them in a pool of their own.
    wide band    As `mixed`, with a band of noise in the baseline. The confound and the added
                 response follow the sum of that band's columns instead of word rate.
    """
    run, series = recordings(data)
    n_words = len(run.words)
    sound = pd.read_table(data / "alice-sound/task-alice_stim.tsv.gz", header=None)[0].to_numpy()
    samples = Run(np.arange(len(sound)), np.arange(len(sound)) / 100, run.tr, 0, run.n_volumes)
    envelope = response(samples, sound[:, None] - sound.mean())
    # Word values whose response is the part of the envelope that word rate does not explain.
    rest = residual(envelope, orthonormal(response(run, np.ones((n_words, 1)))))
    loudness = np.linalg.lstsq(convolution(run, n_words, "spm").toarray(), rest, 0.2)[0]
    scans, random = [(run, stats.zscore(real)) for real in series], np.random.default_rng(2)
    if kind == "own offsets":
        scans = [with_own_offset(*scan, random.uniform(0, 8)) for scan in scans]
    elif kind == "two pools":
        other = replace(run, offsets=run.offsets + random.uniform(-0.15, 0.15, n_words))
        scans[1::2] = [(other, y) for _, y in scans[1::2]]
    convolutions = [convolution(own, n_words, "spm") for own, _ in scans]
    band = random.normal(size=(n_words, WIDE)) if kind == "wide band" else None
    driver = np.ones(n_words) if band is None else band.sum(1)

    def draw(seed: int) -> tuple[Listeners, np.ndarray]:
        random = np.random.default_rng([2, seed])
        x, runs, roll = random.normal(size=(n_words, 1)), [], random.integers(20, len(rest) - 20)
        x = stats.zscore(x + stats.zscore(loudness) if kind == "sound" else x)
        for k, ((own, y), matrix) in enumerate(zip(scans, convolutions, strict=True)):
            kept = None
            if kind.startswith("own"):
                y = y[: len(y) - random.integers(20)]
                own, kept = replace(own, n_volumes=len(y)), random.random(len(y)) > 0.1
            responses = (matrix @ np.c_[driver, x])[: len(y)]
            added, tested = np.hsplit(responses / responses.std(0), 2)
            confounds = added + tested
            if kind == "sound":
                confounds, y = envelope, np.roll(y, roll, axis=0)
            elif kind.startswith("own"):
                noise = random.normal(size=(len(y), random.integers(7)))
                mixture = added + random.uniform(0.5, 2) * tested
                confounds = np.hstack([mixture, noise] if random.random() < 0.75 else [noise])
            elif kind in ("lacking", "two pools") and k % 2:
                confounds = confounds[:, :0]
                if kind == "lacking":
                    y = np.where(np.arange(y.shape[1]) < 3, np.nan, y)
            runs.append(clean(own, y + added, HIGH_PASS, confounds, kept))
        return Listeners(runs, band), x

    return draw


def false_with_confounds(data: Path, kind: str, draws: int, rolls: int) -> int:
    drawn = enumerate(map(confounded(data, kind), range(draws)))
    return sum(group.test(x, rolls, k, None).p_fwe.min() <= 0.05 for k, (group, x) in drawn)


def false_with_band(data: Path, width: int, draws: int, rolls: int) -> int:
    """The baseline has ``width`` columns of noise, and the null is their sum plus as much noise.

    A response to that sum, of a quarter of the recording's standard deviation, is added.
    """
    (run, series), random = recordings(data), np.random.default_rng(5)
    band = random.normal(size=(len(run.words), width))
    total = stats.zscore(band.sum(1, keepdims=True))
    added = 0.25 * response(run, total)
    group = Listeners([clean(run, stats.zscore(y) + added, HIGH_PASS) for y in series], band)
    nulls = enumerate(total + random.normal(size=(draws, *total.shape)))
    return sum(group.test(x, rolls, k, None).p_fwe.min() <= 0.05 for k, x in nulls)


def false_with_offsets(data: Path, in_time: bool, draws: int, rolls: int) -> int:
    """Each scan starts up to 8 s late. The null is noise or, ``in_time``, word rate.

    Word rate is made idle by rolling everyone's recording in time, by one random amount. Noise
    needs no new recordings, so 20 draws of it share their offsets and are pooled once.
    """
    (run, series), found = recordings(data), 0
    for seed in range(draws):
        random = np.random.default_rng([3, seed])
        if in_time or seed % 20 == 0:
            roll = random.integers(run.n_volumes) if in_time else 0
            late = (with_own_offset(run, np.roll(y, roll, 0), random.uniform(0, 8)) for y in series)
            group = Listeners([clean(*each, HIGH_PASS) for each in late])
        if in_time:
            model, words = Model("rate", ("rate",)), Stimuli([slice(0, group.n_words)])
            test = rotation_test(group.fit(Terms()), group.controls, words, model, rolls, seed)
        else:
            test = group.test(random.normal(size=(group.n_words, 1)), rolls, seed, None)
        found += test.p_fwe.min() <= 0.05
    return found


def false_families(data: Path, draws: int, rolls: int) -> tuple[int, int]:
    """How many families of 12 idle layers reach 0.05 anywhere: by p_fwe_family, and by p_fwe."""
    run, series = recordings(data)
    people = [Listener.of([clean(run, own, HIGH_PASS)]) for own in series]
    models = tuple(Model(f"L{k}", (f"x{2 * k}", f"x{2 * k + 1}"), (k,), "x") for k in range(12))
    rate, regions = (
        pd.DataFrame({"rate": np.ones(len(run.words))}),
        pd.RangeIndex(series[0].shape[1]),
    )
    group, found = (
        Rotation(people, rate, Stimuli([slice(0, len(rate))]), "spm", regions),
        np.zeros(2, int),
    )
    contrasts = Contrast.over(Terms(("rate",)), models)
    fits = {"unused": {model.name: Fit(*np.zeros((3, len(regions)))) for model in models}}
    for seed in range(draws):
        # Each layer resembles the one before it, as a language model's do.
        noise = np.random.default_rng([4, seed]).normal(size=(len(rate), 12, 2))
        layers = signal.lfilter([1], [1, -0.7], noise, axis=1).reshape(len(rate), -1)
        group.values = standardised(pd.DataFrame(layers).add_prefix("x").join(rate))
        inference = Inference(rolls, random_seed=seed)
        scores = test_group(fits, group, contrasts, inference, _in_turn).scores.values()
        found += [min(own[p].min() for own in scores) <= 0.05 for p in ("p_fwe_family", "p_fwe")]
    return found[0], found[1]


def _in_turn(work: Callable[[Any], Any], items: Sequence[Any], description: str) -> Iterator[Any]:
    """Counting the cores would take longer than these small pieces of work do."""
    return map(work, items)


def hits(data: Path, draws: int, rolls: int) -> int:
    """How often an effect is found that makes up 10% of the variance of one region's group mean."""
    group, found = alice(data), 0
    pooled, real = group.pooled, group.pooled.response
    draw = null_columns(data, "white", (group.n_words, 1))
    rate = orthonormal(pooled.design(np.ones(group.n_words)))
    for seed in range(draws):
        x, region = draw(seed), seed % real.shape[1]
        effect = residual(pooled.design(stats.zscore(x[:, 0])), rate)[:, 0]
        pooled.response = real.copy()
        scale = np.linalg.norm(real[:, region]) / np.linalg.norm(effect) * np.sqrt(0.1 / 0.9)
        pooled.response[:, region] += scale * effect
        group.baseline = group.fit(Terms(("rate",)))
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
    group, found = Listeners([clean(run, shared + part, HIGH_PASS) for part in own]), 0
    for seed in range(draws):
        rotation = group.test(random.normal(size=(1500, width)), rolls, seed, 0.001)
        found += _has_cluster(rotation.excursions, graph)
    return found


def _has_cluster(excursions: sparse.csr_array, graph: sparse.csr_array) -> bool:
    """Whether any has p ≤ 0.05. Most draws are beaten too often by their first rolls already."""
    n_rows = excursions.shape[0]
    for rows in (n_rows // 8 + 2, n_rows // 3 + 1, n_rows):
        p = min((c.p for c in rotation_clusters(excursions[:rows], graph, 1)), default=np.inf)
        # p × rows is one more than the rolls that beat the cluster, and more rolls only add to it.
        if p * rows > 0.05 * n_rows + 1e-9:
            return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=200, help="regressors of each kind")
    parser.add_argument("--rolls", type=int, default=199)
    parser.add_argument("--widest", type=int, default=WIDE, help="columns of the widest noise")
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default {', '.join(PARTS)}")
    sizes = vars(parser.parse_args())
    parts, widest = sizes.pop("parts") or PARTS, sizes.pop("widest")
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")

    def show(name: str, count: int) -> None:
        print(f"{name}: {count} of {sizes['draws']}, {count / sizes['draws']:.1%}", flush=True)

    if "power" in parts:
        show("planted effect found", hits(DATA, **sizes))
    if "clusters" in parts:
        for width in (1, 12):
            show(f"clusters, simulated, {width} layers", false_clusters(width, **sizes))
    if "nulls" in parts:
        for kind, width in null_kinds(widest):
            show(f"{kind}, {width} columns", false_positives(DATA, kind, width, **sizes))
    if "confounds" in parts:
        for kind in CONFOUNDS:
            show(f"confounds, {kind}", false_with_confounds(DATA, kind, **sizes))
    if "band" in parts:
        # Over half of Alice's volumes, the baseline is shrunk and the test is known to fail.
        for width in (100, 300):
            show(f"like a baseline of {width} columns", false_with_band(DATA, width, **sizes))
    if "offsets" in parts:
        show("own offsets, noise", false_with_offsets(DATA, False, **sizes))
        show("own offsets, word rate", false_with_offsets(DATA, True, **sizes))
    if "family" in parts:
        by_family, by_model = false_families(DATA, **sizes)
        show("12 layers, p_fwe_family", by_family)
        show("12 layers, p_fwe, which is not corrected over them", by_model)
    if "reading" in parts:
        reading.calibrate(**sizes)


if __name__ == "__main__":
    main()
