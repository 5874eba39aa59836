"""Constituency parses from Stanza, an optional extra."""

import logging

from compscore_core import MissingInputError, UsageError, track

log = logging.getLogger("compscore")

Token = tuple[str, list[str]]
"""A token as it is written, and the leaves that it became."""

_BATCH = 200


def parse(sentences: list[str], language: str) -> list[tuple[str, list[Token]]]:
    """Each sentence's bracketed tree and its tokens."""
    try:
        import stanza
    except ImportError:
        raise UsageError(
            "Regressor node-count needs trees. Give them with --trees FILE, or install a parser: "
            "pip install 'compscore-bids[stanza]'."
        ) from None
    log.info("No trees are given, so Stanza parses %d sentences.", len(sentences))
    try:
        pipeline = stanza.Pipeline(
            lang=language,
            processors="tokenize,pos,constituency",
            tokenize_no_ssplit=True,
            download_method=stanza.DownloadMethod.REUSE_RESOURCES,
            logging_level="ERROR",
        )
    # Stanza's failures to fetch or load a model share no base class.
    except Exception as error:
        raise MissingInputError(
            f"Cannot load Stanza's constituency parser for {language!r} "
            f"({type(error).__name__}: {error}). Check that Stanza has one for this language, "
            f"and run stanza.download({language!r}) with a network; or give --trees FILE."
        ) from None
    parses = []
    for start in track(range(0, len(sentences), _BATCH), "Parsing"):
        # Stanza would end a sentence at a blank line.
        batch = [" ".join(sentence.split()) for sentence in sentences[start : start + _BATCH]]
        for document in pipeline.bulk_process(batch):
            (sentence,) = document.sentences
            tokens = [(t.text, [word.text for word in t.words]) for t in sentence.tokens]
            parses.append((str(sentence.constituency), tokens))
    return parses
