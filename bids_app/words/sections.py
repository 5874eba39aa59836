"""Pairing a participant's runs with a story's sections by their order and lengths."""

from collections.abc import Sequence

import numpy as np

# A scan outlasts its section by about the same time in every run of a study.
TAIL_SPREAD = 20.0
_LONGEST_TAIL = 120.0


def pairings(scans: Sequence[float], sections: Sequence[float], slack: float) -> list[list[int]]:
    """Ways to give each scan a section, in order, such that the lengths in seconds fit.

    A section may overrun its scan by ``slack``. The result has one item only if no other way fits.
    """
    tails = np.subtract.outer(scans, sections)
    longest = np.inf if len(scans) == len(sections) else _LONGEST_TAIL
    found = []
    for least in np.unique(tails[(tails >= -slack) & (tails <= longest)]):
        fits = (tails >= least) & (tails <= least + TAIL_SPREAD)
        # Every other way lies between the earliest and the latest.
        earliest, latest = _earliest(fits), _earliest(fits[::-1, ::-1])
        if earliest and latest:
            found += [tuple(earliest), tuple(len(sections) - 1 - k for k in reversed(latest))]
    return [list(pairing) for pairing in sorted(set(found))]


def _earliest(fits: np.ndarray) -> list[int] | None:
    chosen = [-1]
    for row in fits:
        later = np.flatnonzero(row[chosen[-1] + 1 :])
        if not len(later):
            return None
        chosen.append(chosen[-1] + 1 + int(later[0]))
    return chosen[1:]
