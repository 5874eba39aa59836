"""The fast Composition Score against the exact one, on 500 words in every layer of three models.

python -m benchmarks.composition_accuracy [--quick] [--model NAME] [--weights random]
"""

import argparse
import time
from typing import Any

import numpy as np

from benchmarks.composition import show
from benchmarks.composition_texts import little_prince, word_table, zuco
from compscore_core import Text
from compscore_core.lm.regressor import shared_states
from compscore_plugins.composition import Composition

MODELS = ("openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M")


def sample(words: int) -> Text:
    """Whole sentences drawn at random, half of the words from each of two texts."""
    random, drawn = np.random.default_rng(0), []
    for share, sentences in [(words // 2, little_prince()), (words, zuco())]:
        order = iter(random.permutation(len(sentences)))
        while sum(map(len, drawn)) < share:
            drawn.append(sentences[next(order)])
    return Text(word_table(drawn))


def compare(model: str, text: Text, layers: str, weights: Any = "trained") -> dict[str, Any]:
    both = [
        Composition(exact=e, model=model, layers=layers, weights=weights) for e in (False, True)
    ]
    scores, seconds = [], []
    with shared_states(text, both) as views:
        for regressor, states in zip(both, views, strict=True):
            start = time.perf_counter()
            scores.append(regressor.compute_from_states(text, states).to_numpy())
            seconds.append(time.perf_counter() - start)
    errors = np.abs(scores[0] - scores[1])
    return {
        "stage": f"Composition Score, accuracy, {model} ({weights})",
        "ours_s": seconds[0],
        "peer": "exact=true",
        "peer_s": seconds[1],
        "agreement": f"worst error {errors.max():.1e}, {(errors <= 1e-4).mean():.2%} within 1e-4",
        "note": f"{len(text)} words × {errors.shape[1]} layers; worst by layer: "
        + " ".join(f"{worst:.0e}" for worst in errors.max(0)),
    }


def measure(quick: bool = False) -> list[dict[str, Any]]:
    if quick:
        return [compare(MODELS[1], sample(40), "6")]
    return [compare(model, sample(500), "all") for model in MODELS]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--quick", action="store_true")
    parser.add_argument("--model", help="check this model alone")
    parser.add_argument("--layers", default="all", help="with --model")
    parser.add_argument("--weights", choices=["trained", "random"], default="trained")
    given = parser.parse_args()
    if given.model:
        rows = [compare(given.model, sample(500), given.layers, given.weights)]
    else:
        rows = measure(given.quick)
    show(rows)


if __name__ == "__main__":
    main()
