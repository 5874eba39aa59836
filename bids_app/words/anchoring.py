"""Finding timed words in a transcript that may have more words, or fewer, or other ones.

Both are given as letters. Where they part, they are taken up again at the nearest place from which
they spell the same for some words, so the time taken grows with their length alone.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate

from .lining_up import Match, spell_alike

# In UTF-8 bytes, by which a Chinese character weighs about as much as a syllable.
_SURE, _LIKELY = 40, 16
# In words.
_REACH, _SMALL_GAP, _PROBES = 60, 100, 200


class Spelling:
    """Words as one stream of letters."""

    def __init__(self, words: Sequence[str]) -> None:
        self.words = words
        encoded = [word.encode() for word in words]
        self.stream = b"".join(encoded)
        self.starts = [0, *accumulate(map(len, encoded))]

    def key(self, index: int, size: int) -> bytes:
        return self.stream[self.starts[index] : self.starts[index] + size]

    def find(self, key: bytes, first: int) -> int | None:
        """The first word from ``first`` at which ``key`` starts."""
        place = self.starts[first]
        while (place := self.stream.find(key, place)) >= 0:
            if self.starts[index := bisect_left(self.starts, place)] == place:
                return index
            place += 1
        return None


def anchored(words: Spelling, text: Spelling, expected: int) -> list[Match]:
    """The words that spell the same as words of the text, in order.

    They may stand anywhere in the text. Of equal places, the first from ``expected`` is taken.
    """
    i, j = _far(words, text, 0, (expected, 0)) or (0, 0)
    # Leave room for the words before the anchor, and for a few that the timings lack.
    origin = max(0, bisect_left(text.starts, text.starts[j] - words.starts[i]) - 3 * bool(i))
    matches = list(_walk(words, text, range(i), range(origin, j), _LIKELY))
    return matches + list(
        _walk(words, text, range(i, len(words.words)), range(j, len(text.words)), _LIKELY)
    )


def _walk(
    words: Spelling, text: Spelling, ours: range, theirs: range, size: int
) -> Iterator[Match]:
    """Match from anchors of ``size`` bytes. Small gaps between them are walked word by word."""
    i, j = ours.start, theirs.start
    while i < ours.stop and j < theirs.stop:
        place = _near(words, text, range(i, ours.stop), range(j, theirs.stop), size)
        if size and not place and (far := _far(words, text, i, (j,))):
            place = far if far[0] < ours.stop and far[1] < theirs.stop else None
        end = place or (ours.stop, min(theirs.stop, j + 2 * (ours.stop - i) + 3))
        if size and min(end[0] - i, end[1] - j) <= _SMALL_GAP:
            yield from _walk(words, text, range(i, end[0]), range(j, end[1]), 0)
        if not place:
            return
        i, j = place
        while match := _match(words, text, range(i, ours.stop), range(j, theirs.stop)):
            yield match
            i, j = match.words.stop, match.leaves.stop
        if (i, j) == place:
            i += 1


def _match(words: Spelling, text: Spelling, ours: range, theirs: range) -> Match | None:
    if not (ours and theirs and words.words[ours.start]):
        return None
    group = spell_alike(words.words, text.words, ours.start, theirs.start)
    if not group or group[0] > len(ours) or group[1] > len(theirs):
        return None
    return Match(ours[: group[0]], theirs[: group[1]])


def _near(
    words: Spelling, text: Spelling, ours: range, theirs: range, size: int
) -> tuple[int, int] | None:
    """The match that skips the fewest words, and then the most equal numbers on each side."""
    size = min(size, len(words.stream))
    for distance in range(min(_REACH, len(ours) + len(theirs) - 1)):
        skips = range(max(0, distance - len(theirs) + 1), min(distance + 1, len(ours)))
        for skip in sorted(skips, key=lambda skip: abs(2 * skip - distance)):
            i, j = ours[skip], theirs[distance - skip]
            key = words.key(i, size)
            alike = len(key) == size and key == text.key(j, size)
            if alike and _match(words, text, ours[skip:], theirs[distance - skip :]):
                return i, j
    return None


def _far(words: Spelling, text: Spelling, i: int, firsts: Sequence[int]) -> tuple[int, int] | None:
    """One of the next words that starts a long stretch of the text, from one of ``firsts`` on."""
    for size in (_SURE, _LIKELY):
        for probe in range(i, min(i + _PROBES, len(words.words))):
            key = words.key(probe, size)
            if words.words[probe] and len(key) == min(size, len(words.stream)):
                for first in firsts:
                    if (found := text.find(key, first)) is not None:
                        return probe, found
    return None
