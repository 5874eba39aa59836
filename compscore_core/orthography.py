"""Where written words take a space, and where punctuation ends a sentence."""

import re
from collections.abc import Sequence

_CLITIC = re.compile(r"(['’](s|d|ll|m|re|ve|t)|n['’]t)\W*$|-[^\W\d]", re.IGNORECASE)
_ELISION = re.compile(r"\W*([cdjlmnst]|\w*qu)['’]$", re.IGNORECASE)
_UNSPACED = re.compile(
    "[\u3000-\u30ff\u3400-\u9fff\uf900-\ufaff\uff00-\uff9f\U00020000-\U0003134f]"
)
_FINAL_MARK = re.compile(r"[.!?…。！？][\"'’”»)\]」』]*$")
_CLOSING_MARKS = re.compile(r"[.!?…。！？’”»)\]」』]+$")
_ABBREVIATION = re.compile(
    r"\W*(?:(?i:mr|mrs|ms|dr|prof|st|jr|sr|vs|mt|mme|mlle)\.|[A-HJ-Z]\.|([A-Za-z]\.){2,})$"
)
# A stray full stop in an unpunctuated transcript does not make sentences.
_LONGEST_MEAN_SENTENCE = 100


def is_unspaced(character: str) -> bool:
    """Whether a character is Chinese or Japanese, which are written without spaces."""
    return bool(_UNSPACED.match(character))


def spaces(words: Sequence[str]) -> list[bool]:
    """Whether a space precedes each word. Blank words take none and are looked past."""
    result, previous = [], ""
    for word in words:
        joined = (
            not word
            or not previous
            or _CLITIC.match(word)
            or _ELISION.match(previous)
            or is_unspaced(word[0])
            or is_unspaced(previous[-1])
        )
        result.append(not joined)
        previous = word or previous
    return result


def sentence_numbers(words: Sequence[str]) -> list[int] | None:
    """Number each word's sentence by punctuation, or give None for unpunctuated text."""
    capitalised = any(word[:1].isupper() for word in words)
    numbers, number, ended = [], 0, False
    for word in words:
        if word and not _CLOSING_MARKS.match(word):
            # In `"Why?" she asked`, the small letter shows that the sentence goes on.
            number += ended and not (capitalised and word[0].islower())
            ended = False
        ended = ended or bool(_FINAL_MARK.search(word) and not _ABBREVIATION.match(word))
        numbers.append(number)
    return numbers if len(words) <= _LONGEST_MEAN_SENTENCE * (number + ended) else None


def is_all_capitals(words: Sequence[str]) -> bool:
    """Whether a transcript is in capitals throughout. One or two acronyms are not enough."""
    return "".join(words).isupper() and sum(word.isupper() for word in words) > 2
