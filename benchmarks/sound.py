"""Signals on the real Alice recordings: the calibration of their test, and a control for sound.

python -m benchmarks.sound [--draws 200] [--rolls 199] [PART ...]
"""

import argparse
import logging
import shutil
import tempfile
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import signal, stats

from compscore_core.columns import Model
from compscore_core.defaults import HIGH_PASS
from compscore_core.encoding.permutation import Inference
from compscore_core.encoding.terms import Contrast, Terms
from compscore_core.signals import with_signals
from compscore_core.stimuli import Stimuli
from compscore_core.timeseries.cleaning import CleanRun, clean
from compscore_core.timeseries.kernels import SIGNAL_RATE, convolution
from compscore_core.timeseries.rotation import Listener, Rotation
from compscore_core.timeseries.run import Run, Stretch
from compscore_core.tracks import resampled

from .alice_nulls import recordings, response
from .intervals import STRENGTH, Draw, Story
from .measuring import DATA, command

# Each kind of idle signal, with its number of columns.
NULLS = [(kind, 1) for kind in ("intensity", "own files", "with word rate")]
NULLS += [(kind, width) for kind in ("2 s", "20 s") for width in (1, 12)]
PARTS = ("nulls", "power", "intervals", "surprisal")


def noise(random: np.random.Generator, seconds: float, shape: tuple[int, int]) -> np.ndarray:
    """Samples whose autocorrelation falls by a factor e in ``seconds``."""
    memory = np.exp(-1 / (seconds * SIGNAL_RATE))
    return stats.zscore(signal.lfilter([1], [1, -memory], random.normal(size=shape), axis=0))


def table(run: Run, samples: np.ndarray) -> pd.DataFrame:
    """The engine's table of word rate and a signal."""
    words = pd.DataFrame({"rate": np.ones(len(run.words))})
    return with_signals(words, [({"track": len(samples)}, pd.DataFrame(samples).add_prefix("x"))])


def p_values(runs: Sequence[CleanRun], samples: np.ndarray, rolls: int, seed: int) -> np.ndarray:
    """Each region's p_fwe for a signal on top of word rate."""
    values = table(runs[0].run, samples)
    people, regions = [Listener.of([run]) for run in runs], pd.RangeIndex(runs[0].series.shape[1])
    group = Rotation(people, values, Stimuli([slice(0, len(runs[0].run.words))]), "spm", regions)
    contrast = Contrast(Model("x", tuple(values.columns[1:])), Terms(("rate",)))
    return next(group.distributions([contrast], Inference(rolls, random_seed=seed))).p_fwe


def with_track(run: Run) -> Run:
    n_samples = round(run.n_volumes * run.tr * SIGNAL_RATE)
    return replace(run, signals=(Stretch(len(run.words), n_samples, 0.0, SIGNAL_RATE),))


def idle(data: Path, kind: str, width: int) -> Callable[[int], tuple[list[CleanRun], np.ndarray]]:
    """Draws, from a seed, Alice's runs and a signal to which they do not respond.

    2 s, 20 s       Noise with that time constant.
    with word rate  Noise plus the words of each half second, which the baseline has already.
    own files       One noise, of which each listener has a copy that starts up to 8 s late.
    intensity       The story's own. The real recordings are rolled in time, all by one amount, and
                    a response to word rate is added.
    """
    run, series = recordings(data)
    run, n_words = with_track(run), len(run.words)
    n_samples = run.signals[0].n_samples
    runs = [clean(run, own, HIGH_PASS) for own in series]
    rate = response(replace(run, signals=()), np.ones((n_words, 1)))
    spoken = np.bincount(np.round(run.offsets * SIGNAL_RATE).astype(int), minlength=n_samples)
    sound = pd.read_table(data / "alice-sound/task-alice_stim.tsv.gz", header=None, usecols=[0])
    intensity = resampled(sound.set_axis(sound.index / 100), n_samples, SIGNAL_RATE).to_numpy()

    def draw(seed: int) -> tuple[list[CleanRun], np.ndarray]:
        random = np.random.default_rng([5, seed])
        x = noise(random, 20 if kind == "20 s" else 2, (n_samples, width))
        if kind == "with word rate":
            return runs, x / 3 + stats.zscore(spoken[:n_samples, None])
        if kind == "intensity":
            roll = random.integers(20, run.n_volumes - 20)
            rolled = (np.roll(stats.zscore(own), roll, 0) + rate / 2 for own in series)
            return [clean(run, own, HIGH_PASS) for own in rolled], intensity
        if kind == "own files":
            cuts = random.integers(8 * SIGNAL_RATE, size=len(runs))
            firsts = n_words + np.cumsum([0, *(n_samples - cuts)])
            copies = (
                Stretch(first, n_samples - cut, cut / SIGNAL_RATE, SIGNAL_RATE)
                for first, cut in zip(firsts.tolist(), cuts.tolist(), strict=False)
            )
            pairs = zip(runs, copies, strict=True)
            own = [replace(each, run=replace(run, signals=(copy,))) for each, copy in pairs]
            return own, np.vstack([x[cut:] for cut in cuts])
        return runs, x

    return draw


def false_positives(data: Path, kind: str, width: int, draws: int, rolls: int) -> int:
    """How many idle signals reach p_fwe ≤ 0.05 in any region."""
    draw = idle(data, kind, width)
    return sum(p_values(*draw(seed), rolls, seed).min() <= 0.05 for seed in range(draws))


def hits(data: Path, draws: int, rolls: int) -> int:
    """How often a response of 0.15 SD in one region of every listener is found."""
    draw, found = idle(data, "2 s", 1), 0
    for seed in range(draws):
        runs, x = draw(seed)
        run, region = runs[0].run, np.arange(6) == seed % 6
        values = np.vstack([np.zeros((len(run.words), 1)), x])
        planted = 0.15 * stats.zscore(convolution(run, len(values), "spm") @ values) * region
        runs = [clean(run, own.series + planted, HIGH_PASS) for own in runs]
        found += p_values(runs, x, rolls, seed)[region].item() <= 0.05
    return found


class SignalDraw(Draw):
    """As its parent, with two signals of the slowest kind of noise in place of words' values."""

    def __init__(self, story: Story, width: int, seed: int, permutations: int) -> None:
        super().__init__(story, width, seed, permutations)
        self.story = story = copy(story)
        run = with_track(story.whole[0].run)
        story.whole = [replace(each, run=run) for each in story.whole]
        samples = noise(self.random, 20, (run.signals[0].n_samples, 2 * width))
        names = ["rate", *self.a.columns, *self.b.columns]
        self.values = table(run, samples).set_axis(names, axis=1)
        self.weights = np.sign(self.weights) / np.sqrt(width) / self._design(story.whole[0]).std()


def intervals(data: Path, width: int, draws: int, rolls: int) -> tuple[int, float]:
    """For two signals planted alike: how often they differ anywhere, and the effects' coverage."""
    story, different, covered = Story(data), 0, []
    for seed in range(draws):
        draw = SignalDraw(story, width, seed, rolls)
        own, order = (draw.strengths(STRENGTH) for _ in "ab"), np.arange(len(story.whole))
        tests, _, (low, high) = draw.questions(next(own), next(own), order)
        different += tests["--compare"].p_fwe.min() <= 0.05
        covered.append((low <= STRENGTH * draw.weights) & (high >= STRENGTH * draw.weights))
    return different, float(np.mean(covered))


def surprisal(data: Path) -> pd.DataFrame:
    """GPT-2's surprisal by the commands, without and with intensity and pitch in the baseline."""
    tables = {}
    with tempfile.TemporaryDirectory() as scratch:
        dataset = Path(scratch) / "alice"
        for part in ("alice", "alice-sound"):
            shutil.copytree(data / part, dataset, dirs_exist_ok=True)
            for folder in (dataset, *dataset.glob("**/")):
                folder.chmod(0o755)
        for name, baseline in [("word rate", ()), ("and sound", ("--baseline", "signal"))]:
            out, cache = Path(scratch) / name, Path(scratch) / "cache"
            models = ("--regressor", "surprisal", "--regressor", "signal", *baseline)
            command(dataset, out, "participant", *models, "-w", cache, "--no-reports")
            command(dataset, out, "group", "--no-reports")
            scores, effects = (
                pd.read_table(out / f"group/task-alice_{kind}.tsv", index_col=["model", "location"])
                for kind in ("scores", "effects")
            )
            shown = scores[["r", "gain", "z", "p_fwe"]]
            tables[name] = shown.join(effects[["effect", "ci_low", "ci_high"]])
    return pd.concat(tables, names=["baseline"]).round(4)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--draws", type=int, default=200, help="signals of each kind")
    parser.add_argument("--rolls", type=int, default=199)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"by default {', '.join(PARTS)}")
    sizes = vars(parser.parse_args())
    parts = sizes.pop("parts") or PARTS
    if unknown := set(parts) - set(PARTS):
        parser.error(f"there is no part {unknown.pop()}")

    logging.getLogger("compscore").setLevel(logging.ERROR)

    def show(name: str, count: int) -> None:
        print(f"{name}: {count} of {sizes['draws']}, {count / sizes['draws']:.1%}", flush=True)

    if "power" in parts:
        show("planted signal found", hits(DATA, **sizes))
    if "nulls" in parts:
        for kind, width in NULLS:
            show(f"{kind}, {width} columns", false_positives(DATA, kind, width, **sizes))
    if "intervals" in parts:
        for width in (1, 12):
            different, covered = intervals(DATA, width, **sizes)
            show(f"equal signals of {width} columns called different", different)
            print(f"their effects' intervals cover {covered:.1%}", flush=True)
    if "surprisal" in parts:
        print(surprisal(DATA).to_string())


if __name__ == "__main__":
    main()
