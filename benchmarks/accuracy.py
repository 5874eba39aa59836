"""The fast Composition Score against the exact one: 1,000 words, in all layers of three models."""

from collections.abc import Iterator

import numpy as np

from compscore_core import Text
from compscore_core.lm.regressor import shared_states
from compscore_plugins.composition import Composition

from .measuring import Row, agreement, timed
from .texts import little_prince, word_table, zuco

MODELS = ("openai-community/gpt2", "EleutherAI/pythia-70m", "HuggingFaceTB/SmolLM2-135M")


def sample(words: int) -> Text:
    """Whole sentences drawn at random, half of the words from each of two texts."""
    random, drawn = np.random.default_rng(1), []
    for share, sentences in [(words // 2, little_prince()), (words, zuco())]:
        order = iter(random.permutation(len(sentences)))
        while sum(map(len, drawn)) < share:
            drawn.append(sentences[next(order)])
    return Text(word_table(drawn))


def measure() -> Iterator[Row]:
    text = sample(1000)
    for model in MODELS:
        both = [Composition(exact=exact, model=model) for exact in (False, True)]
        with shared_states(text, both) as views:
            (fast, seconds), (exact, exact_seconds) = (
                timed(regressor.compute_from_states, text, states)
                for regressor, states in zip(both, views, strict=True)
            )
        close = (np.abs(fast - exact) <= 1e-4).mean(axis=None)
        note = f"{len(text)} words × {fast.shape[1]} layers; {close:.2%} within 1e-4; "
        note += agreement(fast.to_numpy(), exact.to_numpy(), 1e-3)
        yield Row(f"Composition Score, {model}", seconds, note, "exact=true", exact_seconds)
