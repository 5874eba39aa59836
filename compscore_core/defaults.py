"""What an analysis uses unless told otherwise, from the command line and from Python alike."""

from collections.abc import Sequence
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


def as_requested(defaults: Sequence[str], requests: Sequence[object]) -> tuple[str, ...]:
    """A default gives way to the user's own version of it, such as frequency:table=FILE."""
    own = [r for r in requests if isinstance(r, str) and "label=" not in r]
    return tuple(next((r for r in own if r.startswith(f"{name}:")), name) for name in defaults)
