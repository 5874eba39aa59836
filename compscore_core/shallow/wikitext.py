"""Undoing WikiText's tokenisation, so that a model learns text as people write it."""

import re

_HEADING = re.compile(r"^ = .* = $", re.MULTILINE)
_RULES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in [
        (r" @([-,.])@ ", r"\1"),
        (r' " ([^"\n]*?) "(?= |$)', r' "\1"'),
        (r" (?:('|’) ?(s|t|d|m|ll|re|ve)|(n't))\b", r"\1\2\3"),
        # After an s, a lone apostrophe is a possessive and opens no quotation.
        (r" (?<!s )' ([^\n]{1,200}?) '(?= |$)", r" '\1'"),
        (r"s '(?= |$)", "s'"),
        (r" (?:(?<=\d )([–:]) (?=\d)|([—/‑]) )", r"\1\2"),
        (r"([(\[“‘$£€¥]) ", r"\1"),
        (r" ([.,;:!?%)\]”’])", r"\1"),
    ]
]


def is_wikitext(opening: str) -> bool:
    """Whether the start of a file has WikiText's spaced headings or its escaped hyphens."""
    return " @-@ " in opening or bool(_HEADING.search(opening))


def detokenize(text: str) -> str:
    """Rejoin punctuation, clitics, hyphens and numbers. Headings are no prose, and are removed."""
    text = _HEADING.sub("", text)
    for pattern, replacement in _RULES:
        text = pattern.sub(replacement, text)
    return text
