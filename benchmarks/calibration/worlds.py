"""What a world is: a way to draw a study whose truth is known, and to judge its analysis."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple
from zlib import crc32

import numpy as np


class Cell(NamedTuple):
    """One figure of the table. ``test`` says what was asked, as in "surprisal: `p_fwe`".

    false positive  the draw found an effect that is not there
    power           the draw found one that is
    coverage        the share of the draw's 95% intervals that hold the true value
    """

    test: str
    kind: Literal["false positive", "power", "coverage"]


Outcomes = Mapping[Cell, float]


@dataclass(frozen=True)
class World:
    """``truth`` says what drives the recording. ``draw`` makes one study, and analyses it."""

    truth: str
    draw: Callable[[np.random.Generator], Outcomes]

    def outcomes(self, number: int) -> Outcomes:
        """The seed follows from the world's name and the draw's number, so nobody chooses it."""
        return self.draw(np.random.default_rng([crc32(self.truth.encode()), number]))


def passes(p: object) -> bool:
    """Whether any of these p values is significant."""
    return bool((np.asarray(p, float) <= 0.05).any())
