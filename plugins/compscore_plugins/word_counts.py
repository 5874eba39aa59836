"""A user's table of word counts, such as SUBTLEX or Google Books n-grams."""

import logging
import re
import unicodedata
from collections import Counter
from pathlib import Path

from compscore_core import DataError, read_table

log = logging.getLogger("compscore")

_WORDS = ("word", "spelling", "ngram", "wordform", "token", "term", "ortho")
_COUNTS = ("count", "FREQcount", "WCount", "match_count", "counts", "frequency", "freq")
_TOTAL = re.compile(r"((grand )?total|sum)?:?", re.IGNORECASE)
_THOUSANDS = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
# Google lists every occurrence again under its part of speech, as in run_VERB.
_TAGGED = re.compile(r"_(NOUN|VERB|ADJ|ADV|PRON|DET|ADP|NUM|CONJ|PRT|X|\.|START|END|ROOT)_?$")


def read_counts(path: Path, column: str | None) -> Counter[str]:
    """Each word's count, summed over its rows and whatever its case."""
    table = read_table(path, _WORDS)
    words = table.find(*_WORDS)
    column = table.require(column) if column else table.find(*_COUNTS)
    if words is None or column is None:
        raise DataError(
            f"{path} needs a header with the columns word and count; its first row has "
            f"{', '.join(table.cells.columns[:12])}. Add or rename them, or name the column of "
            "counts with column=."
        )
    counts: Counter[str] = Counter()
    tagged = 0
    cells = table.cells[column]
    for (line, cell), word, count in zip(
        cells.items(), table.texts(words), table.numbers(column), strict=True
    ):
        if not (count >= 0 and count.is_integer()) or _THOUSANDS.fullmatch(cell):
            raise DataError(
                f"{path}, line {line}, column {column!r}: {cell!r} is not a plain count. Give "
                "whole numbers without separators, not rates or logarithms; column= chooses "
                "another column."
            )
        if _TAGGED.search(word):
            tagged += 1
        elif line == cells.index[-1] and _TOTAL.fullmatch(word) and count == counts.total():
            log.info("%s, line %d is the sum of the others, and is left out.", path, line)
        else:
            counts[_folded(word)] += int(count)
    if tagged:
        log.info(
            "%s: %d rows with a tag such as _NOUN repeat others, and are left out.", path, tagged
        )
    return counts


def count_of(word: str, counts: Counter[str]) -> int:
    """The count of a word without its outer marks, or else that of its rarest part.

    A clitic such as `'s` is first looked up with its apostrophe.
    """
    word = _folded(word)
    # Combining marks are no letters to `re`, so the punctuation is found by category.
    parts = "".join(" " if unicodedata.category(c)[0] == "P" else c for c in word).split()
    if not parts:
        return 0
    bare = word[word.index(parts[0]) : word.rindex(parts[-1]) + len(parts[-1])]
    forms = (word, bare) if word.startswith("'") else (bare, word)
    return counts[forms[0]] or counts[forms[1]] or min(counts[part] for part in parts)


def _folded(word: str) -> str:
    return unicodedata.normalize("NFC", word).lower().replace("’", "'")
