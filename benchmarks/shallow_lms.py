"""Time, memory, perplexity and eye-tracking correlations of the shallow language models.

python benchmarks/shallow_lms.py train DATA/wikitext2 CACHE --arch lstm
python benchmarks/shallow_lms.py correlate DATA/wikitext2 CACHE DATA/zuco2
python benchmarks/shallow_lms.py synthesize big.txt --words 100000000
"""

import argparse
import csv
import logging
import resource
import time
from pathlib import Path

import numpy as np
import pandas as pd

from compscore_core import ShallowModel, Text
from compscore_core.shallow import ARCHITECTURES, trained_model, trained_models

MEASURES = ["GD", "TRT", "FFD", "SFD", "GPT"]


def train(corpus: Path, cache: Path, arch: str, device: str) -> None:
    """Train one default model, and print its cost. Use an empty cache to time all of it."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    start = time.perf_counter()
    try:
        folder = trained_model(corpus, cache, arch, device, 0)
        print(f"{sum(file.stat().st_size for file in folder.iterdir()) / 1e6:.1f} MB in {folder}")
    finally:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024  # Linux counts KiB.
        print(f"{arch}: {time.perf_counter() - start:.0f} s, peak memory {peak / 1e6:.0f} MB")


def correlate(corpus: Path, cache: Path, zuco: Path, device: str) -> None:
    """Print each default model's Spearman correlations with ZuCo 2.0's mean measures."""
    models = [ShallowModel.load(f) for f in trained_models(corpus, cache, device, 0).values()]
    for file in sorted(zuco.glob("sub-mean/beh/*_beh.tsv")):
        table = pd.read_table(file, quoting=csv.QUOTE_NONE, keep_default_na=False, na_values="n/a")
        text = Text(table[["sentence", "word"]])
        rows = {
            model.arch: table[MEASURES].corrwith(
                pd.Series(model.log_probability(text)), method="spearman"
            )
            for model in models
        }
        print(file.name, pd.DataFrame(rows).T.round(3), sep="\n")


def synthesize(path: Path, words: int) -> None:
    """Write English words drawn independently by frequency, so that few n-grams repeat."""
    import wordfreq

    frequencies = pd.Series(wordfreq.get_frequency_dict("en"))
    types, shares = frequencies.index.to_numpy(object), frequencies / frequencies.sum()
    random = np.random.default_rng(0)
    with path.open("w", encoding="utf-8") as file:
        for start in range(0, words, 1_000_000):
            drawn = random.choice(types, min(words - start, 1_000_000), p=shares).tolist()
            file.writelines(" ".join(drawn[i : i + 100]) + "\n" for i in range(0, len(drawn), 100))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    commands = parser.add_subparsers(required=True)
    parsers = {}
    for function in (train, correlate, synthesize):
        parsers[function] = commands.add_parser(function.__name__, help=function.__doc__)
        parsers[function].set_defaults(function=function)
    for function in (train, correlate):
        parsers[function].add_argument("corpus", type=Path)
        parsers[function].add_argument("cache", type=Path)
        parsers[function].add_argument("--device", default="cpu")
    parsers[train].add_argument("--arch", choices=ARCHITECTURES, required=True)
    parsers[correlate].add_argument("zuco", type=Path)
    parsers[synthesize].add_argument("path", type=Path)
    parsers[synthesize].add_argument("--words", type=int, default=100_000_000)
    arguments = vars(parser.parse_args())
    arguments.pop("function")(**arguments)


if __name__ == "__main__":
    main()
