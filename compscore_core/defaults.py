"""What an analysis uses unless told otherwise, from the command line and from Python alike."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .text import Text

HIGH_PASS = 1 / 128
READING_BASELINE = ("word-length", "frequency", "position")
READING_REGRESSORS = ("probability", "ffn", "attention", "composition", "frequency", "word-length")


def listening_baseline(text: "Text") -> tuple[str, ...]:
    return ("word-rate", *["position"] * text.has_sentences)


def listening_regressors(text: "Text") -> tuple[str, ...]:
    has_trees = bool((text.table["tree"] != "").any())
    return ("composition", "surprisal", "frequency", "word-rate", *["node-count"] * has_trees)
