"""What an analysis uses unless told otherwise, from the command line and from Python alike."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from .text import Text

Request = TypeVar("Request")

HIGH_PASS = 1 / 128
HIGHEST_HIGH_PASS = 0.1
READING_BASELINE = ("word-length", "frequency", "position")
READING_REGRESSORS = ("probability", "ffn", "attention", "composition", "frequency", "word-length")


def listening_baseline(text: "Text") -> tuple[str, ...]:
    return ("word-rate", *["position"] * text.has_sentences)


def listening_regressors(text: "Text") -> tuple[str, ...]:
    has_trees = bool((text.table["tree"] != "").any())
    return ("composition", "surprisal", "frequency", "word-rate", *["node-count"] * has_trees)


def as_requested(defaults: Sequence[str], requests: Sequence[Request]) -> tuple[str | Request, ...]:
    """A default gives way to the user's own version of it, such as frequency:table=FILE."""

    def replaces(request: Request, name: str) -> bool:
        if isinstance(request, str):
            return request.startswith(f"{name}:") and "label=" not in request
        return getattr(request, "name", None) == name and not getattr(request, "label", None)

    return tuple(next((r for r in requests if replaces(r, name)), name) for name in defaults)
