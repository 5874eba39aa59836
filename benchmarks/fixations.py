"""Word rotation on real fMRI with simulated fixations: false positives, power and memory.

python -m benchmarks.fixations [--draws 200] [--rolls 199] [PART ...]

Each of Alice's listeners becomes a reader. Their recording is stretched in time, by a pace of
their own that drifts, and they fixate the words where the stretched story has them. So no two
share a timing, while their real responses still follow one text.
"""

import argparse
import logging
import tracemalloc
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import interpolate, ndimage, stats

from compscore_core.columns import Model
from compscore_core.defaults import HIGH_PASS
from compscore_core.encoding.effects import least_squares
from compscore_core.encoding.permutation import Inference
from compscore_core.encoding.terms import Contrast, Terms
from compscore_core.encoding.variance import FITTED_ONCE, Departures, Tally
from compscore_core.stimuli import Stimuli
from compscore_core.timeseries.cleaning import CleanRun, clean
from compscore_core.timeseries.design import TimeSeries, design_matrix
from compscore_core.timeseries.rotation import Listener, Rotation, rotation_test
from compscore_core.timeseries.run import Run

from .alice_nulls import null_columns, recordings, response
from .measuring import DATA

NULLS = [("white", 1), ("autocorrelated", 1), ("autocorrelated", 12), ("another text", 1)]
PARTS = ("nulls", "skipping", "rate", "power", "intervals", "memory")
_RATE = Terms(("rate",))
# A planted response's standard deviation, over that of the recording.
_STRENGTH = 0.15
# The readers are drawn anew after this many regressors.
_DRAWS_A_GROUP = 100


def reader(
    heard: Run, series: np.ndarray, random: np.random.Generator, pull: np.ndarray
) -> CleanRun:
    """A word gets up to three fixations, the more the higher its ``pull``. A tenth go back."""
    drift = stats.zscore(ndimage.gaussian_filter1d(random.normal(size=heard.n_volumes), 10))
    clock = np.cumsum(heard.tr * random.uniform(0.8, 1.25) * np.exp(0.1 * drift))
    clock -= clock[0]
    times = np.arange(0, clock[-1], heard.tr)
    counts = random.binomial(3, stats.norm.cdf(0.5 * pull - 0.45))
    words = np.repeat(heard.words, counts)
    onsets = np.interp(heard.offsets[words], heard.times, clock)
    onsets = np.sort(onsets - random.uniform(0, 0.3, len(words)))
    words = (words - (random.random(len(words)) < 0.1) * random.integers(1, 6, len(words))).clip(0)
    durations = random.gamma(8, 0.03, len(words))
    run = Run(words, onsets, heard.tr, 0.0, len(times), durations=durations)
    return clean(run, interpolate.CubicSpline(clock, series)(times), HIGH_PASS)


@cache
def alice(data: Path) -> tuple[Run, list[np.ndarray]]:
    return recordings(data)


def readers(data: Path, seed: int, pull: np.ndarray | None = None, roll: int = 0) -> list[CleanRun]:
    """``roll`` first moves everyone's recording by that many volumes, away from the words."""
    (heard, series), random = alice(data), np.random.default_rng([7, seed])
    pull = random.normal(size=len(heard.words)) if pull is None else pull
    return [reader(heard, np.roll(own, roll, 0), random, pull) for own in series]


def group(runs: Sequence[CleanRun], n_words: int) -> Rotation:
    rate, regions = pd.DataFrame({"rate": np.ones(n_words)}), pd.RangeIndex(runs[0].series.shape[1])
    return Rotation(
        [Listener.of([run]) for run in runs], rate, Stimuli([slice(0, n_words)]), "spm", regions
    )


def p_values(runs: Sequence[CleanRun], x: np.ndarray, rolls: int, seed: int) -> np.ndarray:
    """Each region's p_fwe for the word values ``x`` on top of word rate."""
    null = group(runs, len(x))
    null.values = null.values.assign(x=stats.zscore(x))
    baseline = null.baseline(_RATE)
    baseline.by_word = None  # For one column in six regions, the sums by word save no time.
    return rotation_test(baseline, null.values, null.stimuli, Model("x", ("x",)), rolls, seed).p_fwe


def false_positives(data: Path, kind: str, width: int, draws: int, rolls: int) -> int:
    n_words = len(alice(data)[0].words)
    draw, found = null_columns(data, kind, (n_words, width)), 0
    for seed in range(draws):
        if seed % _DRAWS_A_GROUP == 0:
            null = group(readers(data, seed), n_words)
            baseline = null.baseline(_RATE)
        values = pd.DataFrame(stats.zscore(draw(seed))).add_prefix("x")
        test = rotation_test(baseline, values, null.stimuli, Model("x", tuple(values)), rolls, seed)
        found += test.p_fwe.min() <= 0.05
    return found


def false_with_skipping(data: Path, draws: int, rolls: int) -> int:
    """The regressor decides which words are skipped, and the brain responds to fixations alone."""
    draw, found = null_columns(data, "autocorrelated", (len(alice(data)[0].words), 1)), 0
    for seed in range(draws):
        x = stats.zscore(draw(seed)[:, 0])
        runs = [planted(run, np.ones(len(x)), 1) for run in readers(data, seed, x, 20 + seed)]
        found += p_values(runs, x, rolls, seed).min() <= 0.05
    return found


def false_rates(data: Path, draws: int, rolls: int) -> int:
    """Word rate, which is rolled in time, is made idle by moving the recordings."""
    heard, found = alice(data)[0], 0
    for seed in range(draws):
        roll = int(np.random.default_rng([8, seed]).integers(20, heard.n_volumes - 20))
        null = group(readers(data, seed, roll=roll), len(heard.words))
        contrast = Contrast(Model("rate", ("rate",)), Terms())
        test = next(null.distributions([contrast], Inference(rolls, random_seed=seed)))
        found += test.p_fwe.min() <= 0.05
    return found


def planted(own: CleanRun, x: np.ndarray, strengths: np.ndarray | float) -> CleanRun:
    return clean(own.run, own.series + strengths * response(own.run, x[:, None]), HIGH_PASS)


def hits(data: Path, draws: int, rolls: int) -> int:
    """How often a response is found that is planted in one region of every reader."""
    runs, found = readers(data, 0), 0
    draw = null_columns(data, "white", (len(alice(data)[0].words), 1))
    for seed in range(draws):
        x, region = draw(seed)[:, 0], np.arange(6) == seed % 6
        own = [planted(run, x, _STRENGTH * region) for run in runs]
        found += p_values(own, x, rolls, seed)[region].item() <= 0.05
    return found


def coverage(data: Path, draws: int) -> float:
    """The share of an idle regressor's intervals that hold 0."""
    n_words, covered = len(alice(data)[0].words), []
    draw = null_columns(data, "autocorrelated", (n_words, 1))
    contrast, runs = Contrast(Model("x", ("x",)), _RATE), readers(data, 0)
    people = [
        TimeSeries([run], pd.RangeIndex(6), Stimuli([slice(0, n_words)]), "spm") for run in runs
    ]
    rate = pd.DataFrame({"rate": np.ones(n_words)})
    regressions = [person.regressions(rate)[0] for person in people]
    for seed in range(draws):
        values, tally = rate.assign(x=draw(seed)), Tally(FITTED_ONCE)
        for k, (person, own) in enumerate(zip(people, regressions, strict=True)):
            own = replace(own, design=design_matrix(person.runs, values, "spm"))
            weights, pulls = least_squares([own], contrast, len(person.blocks), 6)
            shares = np.outer(np.bincount(own.blocks) / len(own.blocks), np.ones(6))
            tally.add(str(k), Departures(weights, person.blocks, shares, pulls))
        low, high = tally.variation().interval()
        covered.append((low <= 0) & (high >= 0))
    return float(np.mean(covered))


def peak_megabytes(data: Path, n_people: int, are_readers: bool) -> float:
    """For 1,000 rolls of one column on 10,242 locations of noise, loaded a person at a time."""
    heard, n_locations = alice(data)[0], 10_242

    def load(run: Run) -> list[CleanRun]:
        noise = np.random.default_rng(0).standard_normal((run.n_volumes, n_locations), np.float32)
        return [clean(run, noise, HIGH_PASS)]

    runs = [own.run if are_readers else heard for own in readers(data, 0)[:n_people]]
    values = pd.DataFrame(
        {"rate": 1.0, "x": np.random.default_rng(0).normal(size=len(heard.words))}
    )
    people = [Listener([run], partial(load, run)) for run in runs]
    tracemalloc.start()
    null = Rotation(
        people, values, Stimuli([slice(0, len(values))]), "spm", pd.RangeIndex(n_locations)
    )
    next(null.distributions([Contrast(Model("x", ("x",)), _RATE)], Inference()))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.fixations", description=__doc__)
    parser.add_argument("parts", nargs="*", default=PARTS, help=f"of {', '.join(PARTS)}")
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--rolls", type=int, default=199)
    sizes = vars(parser.parse_args())
    parts = sizes.pop("parts")
    logging.getLogger("compscore").setLevel(logging.ERROR)
    counts = [
        ("nulls", f"{k}, {w} columns", partial(false_positives, DATA, k, w)) for k, w in NULLS
    ]
    counts += [
        ("skipping", "a regressor that decides the skips", partial(false_with_skipping, DATA)),
        ("rate", "word rate", partial(false_rates, DATA)),
        ("power", "planted effect found", partial(hits, DATA)),
    ]
    for part, name, count in counts:
        if part in parts:
            print(f"{name}: {count(**sizes)} of {sizes['draws']}", flush=True)
    if "intervals" in parts:
        print(f"intervals of effects that cover: {coverage(DATA, sizes['draws']):.1%}", flush=True)
    if "memory" in parts:
        for n_people, kind in [(26, "listeners"), (5, "readers"), (26, "readers")]:
            print(f"{n_people} {kind}: {peak_megabytes(DATA, n_people, kind == 'readers'):.0f} MB")


if __name__ == "__main__":
    main()
