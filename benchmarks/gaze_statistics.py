"""Time and false-positive rates of the eye-tracking statistics, on a real reader's measures.

python benchmarks/gaze_statistics.py time DATA/zuco2/sub-mean/beh/*TSR*.tsv
python benchmarks/gaze_statistics.py calibrate DATA/zuco2/sub-mean/beh/*NR*.tsv --columns 12
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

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


def analyses(
    path: Path, n_regressors: int, width: int, n_permutations: int
) -> dict[str, Callable[[], pd.DataFrame | pd.Series]]:
    """Of regressors that are noise, as much shared within a sentence as each word's own."""
    reading = read_reading(path)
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
    print(f"{len(text)} words, {sentence.max()} sentences, {n_regressors} × {width} columns")
    return {
        "correlations": partial(correlation.correlate, *compared),
        "held-out gains": partial(held_out_gains, *fitted),
        "sign flips": partial(flipping_test, *fitted, n_permutations, 0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["time", "calibrate"])
    parser.add_argument("reading", type=Path, help="a _desc-words_beh.tsv")
    parser.add_argument("--columns", type=int, help="a regressor's [144 to time, 1 to calibrate]")
    parser.add_argument("--regressors", type=int, default=400, help="to calibrate")
    parser.add_argument("--n-permutations", type=int, default=1000)
    given = parser.parse_args()
    if given.what == "time":
        steps = analyses(given.reading, 1, given.columns or 144, given.n_permutations)
        for name, step in steps.items():
            wall, cpu = time.perf_counter(), time.process_time()
            step()
            print(
                f"{name}: {time.perf_counter() - wall:.1f} s, CPU {time.process_time() - cpu:.1f} s"
            )
        return
    width = given.columns or 1
    steps = analyses(given.reading, given.regressors, width, given.n_permutations)
    print("Share of regressors with any p ≤ 0.05")
    print(f"scores: {(steps['sign flips']().groupby('model').min() <= 0.05).mean():.3f}")
    table = steps["correlations"]().query("method != 'kendall'")
    table["regressor"] = pd.factorize(table["column"])[0] // width
    least = table.groupby(["method", "measure", "regressor"])[["p_fwe", "partial_p_fwe"]].min()
    print((least <= 0.05).groupby("method").mean().round(3))


if __name__ == "__main__":
    main()
