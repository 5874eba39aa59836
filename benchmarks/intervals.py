"""Do intervals cover the truth, and do comparisons keep their rate of false positives?

python -m benchmarks.intervals [--draws 200] [--permutations 199] [nulls] [power] [--widths 1 12]

Each draw makes two regressors of slowly varying noise, `a` and `b`, on the words of Alice. They are
idle, or both are planted in the real fMRI with equal strength. So no difference is real.
"""

import argparse
import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, stats

from compscore_core.columns import Model
from compscore_core.defaults import HIGH_PASS
from compscore_core.encoding.between import Quantities, between_people, between_tasks
from compscore_core.encoding.comparisons import ModelSet, compare
from compscore_core.encoding.estimates import Cohort, estimate
from compscore_core.encoding.permutation import ALPHA, Inference
from compscore_core.encoding.scores import Fit, Regression, fit_regressions
from compscore_core.encoding.terms import Contrast, Terms
from compscore_core.encoding.variance import Difference
from compscore_core.stimuli import Stimuli
from compscore_core.threads import in_threads
from compscore_core.timeseries.cleaning import CleanRun, clean
from compscore_core.timeseries.design import TimeSeries, design_matrix, effect_scale
from compscore_core.timeseries.rotation import Listener, Rotation
from compscore_core.timeseries.run import Run

from .alice_nulls import recordings
from .measuring import DATA

# A planted response's standard deviation, over that of the recording.
STRENGTH = 0.25
# People's responses differ: their standard deviation is this share of their mean.
_VARIATION = 0.4
_BASELINE = Terms(("rate",))


class Story:
    """Alice's cleaned recordings: whole, and each half of the story as a task of its own."""

    def __init__(self, data: Path) -> None:
        run, series = recordings(data)
        self.whole = [clean(run, own, HIGH_PASS) for own in series]
        self.halves = [[_half(run, own, half) for own in series] for half in (0, 1)]
        self.n_words, self.n_regions = len(run.words), series[0].shape[1]
        rate, regions = pd.DataFrame({"rate": np.ones(self.n_words)}), pd.RangeIndex(self.n_regions)
        self.null = Rotation(
            [Listener.of(self.whole[:1])], rate, Stimuli([slice(0, len(rate))]), "spm", regions
        )


class Draw:
    """Two regressors of ``width`` columns, with a weight for each column and region."""

    def __init__(self, story: Story, width: int, seed: int, permutations: int) -> None:
        self.story, self.random = story, np.random.default_rng([6, width, seed])
        self.inference = Inference(permutations, random_seed=seed)
        self.stimuli = Stimuli([slice(0, story.n_words)])
        self.a, self.b = (Model(name, tuple(f"{name}{k}" for k in range(width))) for name in "ab")
        noise = self.random.normal(size=(story.n_words, 2 * width))
        noise = stats.zscore(signal.lfilter([1], [1, -0.5], noise, axis=0))
        self.values = pd.DataFrame(noise, columns=self.a.columns + self.b.columns).assign(rate=1.0)
        signs = self.random.choice([-1, 1], (width, story.n_regions))
        self.weights = signs / np.sqrt(width) / self._design(story.whole[0]).std()

    def _design(self, run: CleanRun) -> np.ndarray:
        return design_matrix([run], self.values, "spm").matrix(self.a.columns + self.b.columns)

    def strengths(self, mean: float) -> np.ndarray:
        return mean * self.random.normal(1, _VARIATION, len(self.story.whole))

    def planted(self, runs: list[CleanRun], of_a: np.ndarray, of_b: np.ndarray) -> list[CleanRun]:
        """The runs with responses to a and b, at each person's own strengths."""
        to_a, to_b = (part @ self.weights for part in np.hsplit(self._design(runs[0]), 2))
        return [
            replace(run, series=run.series + np.float32(a * to_a + b * to_b))
            for run, a, b in zip(runs, of_a, of_b, strict=True)
        ]

    def cohort(self, runs: list[CleanRun], models: list[Model]) -> Cohort:
        """Everyone has the same design, so they are fitted at once, as further locations."""
        everyone = replace(runs[0], series=np.hstack([run.series for run in runs]))
        joint = TimeSeries([everyone], pd.RangeIndex(everyone.series.shape[1]), self.stimuli, "spm")
        (regression,), blocks = joint.regressions(self.values), joint.blocks
        contrasts = Contrast.over(_BASELINE, models)
        fits = fit_regressions([regression], contrasts, (len(blocks), len(joint.locations)))
        people, own_fits, regions = {}, {}, pd.RangeIndex(self.story.n_regions)
        for k, run in enumerate(runs):
            own = replace(regression, targets=run.series, locations=regions.to_numpy())
            people[f"{k:02d}"] = partial(Person, regions, blocks, own)
            own_fits[f"{k:02d}"] = {
                model.name: fit_at(fit, k * len(regions) + own.locations)
                for model, fit in zip(models, fits, strict=True)
            }
        # Only the locations of this null are used.
        null = self.story.null
        return Cohort(
            own_fits, people, null, self.values, _BASELINE, models, [], effect_scale("spm")
        )

    def questions(
        self, of_a: np.ndarray, of_b: np.ndarray, order: np.ndarray
    ) -> tuple[dict[str, Difference], Quantities, np.ndarray]:
        """The tests of one task, its gains and effects, and the interval of a's effects.

        ``order`` is a numeric trait, and its lower and upper half are two groups.
        """
        cohort = self.cohort(self.planted(self.story.whole, of_a, of_b), [self.a, self.b])
        models = _Unpartitioned(tuple(cohort.contrasts))
        estimates = estimate(cohort, pairs=models.pairs)
        pair = compare(models, cohort, estimates, self.inference, in_threads).pairs[0]
        tests = {"--compare": pair.test}
        trait = pd.Series(order, list(cohort.recordings), float, "trait")
        for name, own in [("groups", (trait > trait.median()).astype(str)), ("trait", trait)]:
            for found in between_people(own, cohort, estimates, self.inference):
                if found.model == "a":
                    tests[f"--between {name}, {found.quantity}"] = found.test
        effects = np.array(estimates.effects[self.a].interval())[:, :, 0]
        return tests, Quantities.of(estimates, cohort), effects

    def tasks(self, first: np.ndarray, second: np.ndarray) -> dict[str, Difference]:
        """The two halves of the story as tasks, with a planted at these strengths."""
        cohorts = [
            self.cohort(self.planted(runs, own, 0 * own), [self.a])
            for runs, own in zip(self.story.halves, (first, second), strict=True)
        ]
        names, tests = list(cohorts[0].recordings), {}
        one, other = np.array_split(self.random.permutation(names), 2)
        for label, people in [("same people", (names, names)), ("other people", (one, other))]:
            a, b = (
                Quantities.of(estimate(own.of(list(who))), own)
                for own, who in zip(cohorts, people, strict=True)
            )
            for found in between_tasks(("a", "b"), a, b.of_other_text(), self.inference):
                tests[f"--compare-tasks, {label}, {found.quantity}"] = found.test
        return tests

    def unique(self, of_b: np.ndarray) -> np.ndarray:
        """p_unique of a regressor that is b plus as much noise, when only b is planted."""
        self.values[list(self.a.columns)] += self.values[list(self.b.columns)].to_numpy()
        return self.unique_p(0 * of_b, of_b)

    def unique_p(self, of_a: np.ndarray, of_b: np.ndarray) -> np.ndarray:
        people = [Listener.of([run]) for run in self.planted(self.story.whole, of_a, of_b)]
        null = Rotation(people, self.values, self.stimuli, "spm", self.story.null.locations)
        contrast = Contrast(self.a, Contrast(self.b, _BASELINE).full)
        return next(null.distributions([contrast], self.inference, in_threads)).p_fwe


class _Unpartitioned(ModelSet):
    """The unique parts have a null of their own, in `Draw.unique`."""

    @property
    def uniques(self) -> dict[tuple[str, str], Contrast]:
        return {}


@dataclass(frozen=True)
class Person:
    """A recording whose design is built already."""

    locations: pd.Index
    blocks: np.ndarray
    regression: Regression

    def regressions(self, values: pd.DataFrame) -> list[Regression]:
        return [self.regression]


def fit_at(fit: Fit, locations: np.ndarray) -> Fit:
    return Fit(**{k: v[..., locations] for k, v in vars(fit).items() if v is not None})


def _half(run: Run, series: np.ndarray, half: int) -> CleanRun:
    count = run.n_volumes // 2
    offsets = run.offsets - half * count * run.tr
    heard = (offsets > 0) & (offsets < count * run.tr)
    own = Run(run.words[heard], offsets[heard], run.tr, 0.0, count)
    return clean(own, series[half * count :][:count], HIGH_PASS)


def nulls(story: Story, width: int, strength: float, draws: int, permutations: int) -> pd.DataFrame:
    """The share of draws with p ≤ 0.05 in any region, and of intervals that cover, by test."""
    rows, gains = [], []
    for seed in range(draws):
        draw = Draw(story, width, seed, permutations)
        own, order = partial(draw.strengths, strength), draw.random.normal(size=len(story.whole))
        tests, quantities, (low, high) = draw.questions(own(), own(), order)
        rows += _summary(tests | draw.tasks(own(), own()))
        truth = strength * draw.weights
        rows.append(("effect", np.nan, np.mean((low <= truth) & (truth <= high))))
        gain = quantities.items["a", "gain"]
        gains.append([gain.mean, *gain.interval()])
        rows.append(("p_unique_a", draw.unique(own()).min() <= ALPHA, np.nan))
    # The true gain of such a regressor is its mean over the draws.
    means, low, high = np.swapaxes(gains, 0, 1)
    rows.append(("gain", np.nan, np.mean((low <= means.mean(0)) & (means.mean(0) <= high))))
    table = pd.DataFrame(rows, columns=["test", "significant", "covered"])
    return table.astype({"significant": float}).groupby("test", sort=False).mean()


def power(story: Story, width: int, draws: int, permutations: int) -> pd.Series:
    """The share of draws with p ≤ 0.05 in any region, when a is planted on one side only."""
    rows = []
    for seed in range(draws):
        draw, order = Draw(story, width, seed, permutations), np.arange(len(story.whole))
        own, none = draw.strengths(STRENGTH), np.zeros(len(order))
        tests = {"--compare": draw.questions(own, none, order)[0]["--compare"]}
        in_half = draw.questions(own * (order > np.median(order)), none, order)[0]
        rows += _summary(in_half | tests | draw.tasks(own, none))
        rows.append(("p_unique_a", draw.unique_p(own, none).min() <= ALPHA, np.nan))
    table = pd.DataFrame(rows, columns=["test", "found", "covered"])
    return table.astype({"found": float}).groupby("test", sort=False)["found"].mean()


def _summary(tests: Mapping[str, Difference]) -> Iterable[tuple[str, float, float]]:
    return [
        (name, own.p_fwe.min() <= ALPHA, np.mean((own.ci_low <= 0) & (own.ci_high >= 0)))
        for name, own in tests.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.intervals", description=__doc__)
    parser.add_argument("parts", nargs="*", default=["nulls", "power"])
    parser.add_argument("--draws", type=int, default=200)
    parser.add_argument("--permutations", type=int, default=199)
    parser.add_argument("--widths", type=int, nargs="+", default=[1, 12])
    given, story = parser.parse_args(), Story(DATA)
    logging.getLogger("compscore").setLevel(logging.ERROR)
    for width in given.widths:
        for name, strength in [("idle", 0), ("planted", STRENGTH)] * ("nulls" in given.parts):
            table = nulls(story, width, strength, given.draws, given.permutations)
            print(f"\n{name}, {width} columns\n{(100 * table).round(1)}", flush=True)
        if "power" in given.parts:
            found = power(story, width, given.draws, given.permutations)
            print(f"\npower, {width} columns\n{(100 * found).round(1)}", flush=True)


if __name__ == "__main__":
    main()
