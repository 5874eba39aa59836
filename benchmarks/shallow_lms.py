"""Time, memory and perplexity of a shallow language model.

python -m benchmarks.shallow_lms train CORPUS CACHE --arch lstm
python -m benchmarks.shallow_lms synthesize big.txt --words 100000000
"""

import argparse
import logging
from pathlib import Path

import numpy as np
import pandas as pd

from compscore_core.shallow import ARCHITECTURES, trained_model

from .measuring import peak_gigabytes, timed


def train(corpus: Path, cache: Path, arch: str, device: str) -> None:
    """Train one default model, and print its cost. Use an empty cache to time all of it."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    _, seconds = timed(trained_model, corpus, cache, arch, device, 0)
    print(f"{arch}: {seconds:.0f} s, peak memory {peak_gigabytes():.2f} GB")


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
    training, writing = commands.add_parser("train"), commands.add_parser("synthesize")
    training.set_defaults(function=train)
    training.add_argument("corpus", type=Path)
    training.add_argument("cache", type=Path)
    training.add_argument("--arch", choices=ARCHITECTURES, required=True)
    training.add_argument("--device", default="cpu")
    writing.set_defaults(function=synthesize)
    writing.add_argument("path", type=Path)
    writing.add_argument("--words", type=int, default=100_000_000)
    arguments = vars(parser.parse_args())
    arguments.pop("function")(**arguments)


if __name__ == "__main__":
    main()
