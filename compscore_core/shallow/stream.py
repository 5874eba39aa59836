"""A corpus's tokens on disk, read a stretch at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .vocabulary import BOUNDARY, GAP

CHUNK_TOKENS = 2**21
HELD_OUT_SHARE = 0.05
MOST_HELD_OUT = 250_000


@dataclass(frozen=True)
class Stream:
    """The first ``length`` 16-bit tokens of a file."""

    path: Path
    length: int

    def read(self, start: int, stop: int) -> np.ndarray:
        """Tokens ``start:stop``. Before the first there are boundaries."""
        first = max(start, 0)
        # Not a memory map, whose pages would count against a job's memory.
        tokens = np.fromfile(self.path, np.uint16, min(stop, self.length) - first, offset=2 * first)
        return np.concatenate([np.full(first - start, BOUNDARY, np.uint16), tokens])

    def chunks(self, history: int = 0) -> Iterator[np.ndarray]:
        """Every token after the opening boundary, each chunk led by ``history`` earlier ones."""
        for start in range(1, self.length, CHUNK_TOKENS):
            yield self.read(start - history, start + CHUNK_TOKENS)

    def counts(self, size: int) -> np.ndarray:
        """How often each token of the vocabulary occurs."""
        return np.sum([np.bincount(chunk, minlength=size) for chunk in self.chunks()], axis=0)

    def unigram(self, size: int) -> np.ndarray:
        """Each token's log probability without context, with one added to every count."""
        counts = self.counts(size) + 1
        log_probabilities = np.log(counts / (counts.sum() - counts[GAP]))
        log_probabilities[GAP] = -np.inf
        return log_probabilities


def split(path: Path) -> tuple[Stream, list[np.ndarray]]:
    """Give the tokens to train on, and the passages of the held-out end, without boundaries."""
    whole = Stream(path, path.stat().st_size // 2)
    cut = whole.length - min(int(whole.length * HELD_OUT_SHARE), MOST_HELD_OUT)
    end = whole.read(cut, whole.length).astype(np.int64)
    passages = (part[part != BOUNDARY] for part in np.split(end, np.flatnonzero(end == BOUNDARY)))
    return Stream(path, cut), [passage for passage in passages if len(passage)]
