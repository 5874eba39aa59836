"""The eye-tracking statistics, on ZuCo 2.0's real measures and columns of noise."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from bids_app.gaze.reading import read_reading
from compscore_core import Text
from compscore_core.columns import Model, standardised
from compscore_core.encoding import Baseline
from compscore_core.gaze import correlation
from compscore_core.gaze.flipping import flipping_test
from compscore_core.gaze.measures import DURATIONS
from compscore_core.gaze.prediction import held_out_gains
from compscore_core.gaze.sample import Sample
from compscore_plugins.frequency import Frequency
from compscore_plugins.position import Position
from compscore_plugins.word_length import WordLength

from .measuring import DATA, Row, timed


def analyses(
    task: str, n_regressors: int, width: int, n_permutations: int
) -> dict[str, Callable[[], pd.DataFrame | pd.Series]]:
    """Of regressors that are noise, as much shared within a sentence as each word's own."""
    reading = read_reading(next(DATA.glob(f"zuco2/sub-mean/beh/*task-{task}_*.tsv")))
    text, random = Text(reading[["word", "sentence"]]), np.random.default_rng(0)
    controls = pd.concat([r().compute(text) for r in (WordLength, Frequency, Position)], axis=1)
    sentence = reading["sentence"]
    layout = pd.DataFrame({"unit": sentence, "place": sentence.groupby(sentence).cumcount() + 1})
    sample = Sample(layout, reading.filter(DURATIONS))
    noise = random.normal(size=(2, len(text), n_regressors * width))
    columns = pd.DataFrame(noise[0] + noise[1][sentence - 1]).add_prefix("noise")
    models = [Model(names[0], tuple(names)) for names in np.reshape(columns.columns, (-1, width))]
    fitted = (standardised(controls.join(columns)), sample, models, Baseline(tuple(controls)))
    owners = list(np.arange(columns.shape[1]) // width)
    compared = (columns, owners, sample.measures, controls, sentence, n_permutations)
    return {
        "correlations": partial(correlation.correlate, *compared),
        "held-out gains": partial(held_out_gains, *fitted),
        "sign flips": partial(flipping_test, *fitted, n_permutations, 0),
    }


def false_positives(draws: int, width: int, n_permutations: int) -> dict[str, float]:
    """By test, the share of noise regressors with any p ≤ 0.05 in what p is corrected over."""
    steps = analyses("NR", draws, width, n_permutations)
    table = steps["correlations"]().query("method == 'spearman'")
    table["regressor"] = pd.factorize(table["column"])[0] // width
    least = table.groupby(["measure", "regressor"])[["p_fwe", "partial_p_fwe"]].min()
    flips = steps["sign flips"]().groupby("model").min()
    return {"sign flips": (flips <= 0.05).mean(), **(least <= 0.05).mean()}


def measure() -> Iterator[Row]:
    for name, step in analyses("TSR", 1, 144, 1000).items():
        yield Row(name, timed(step)[1], "144 columns × 5 measures of task TSR, 1,000 draws")
