"""Warning when a text is not in the language that its regressors assume."""

import logging
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from compscore_core import LanguageModelRegressor, Regressor, Text
from compscore_core.errors import listed
from compscore_core.orthography import is_unspaced

from .spelling import split_marks

log = logging.getLogger("compscore")

_FEWEST_WORDS = 8
_SAMPLE = 20_000
# A language's 200 commonest words make up about half of its texts.
_LEAST_COMMON = 0.2
# A tokenizer has whole tokens for the common words of the language that it was trained on.
_LEAST_WHOLE = 0.7
# A vocabulary of bytes or characters splits every language alike.
_SMALLEST_VOCABULARY = 5000


def check_language(text: Text, regressors: Iterable[Regressor]) -> None:
    """Warn once for each ``language`` option, and each model, that does not suit the words."""
    bare = (split_marks(word)[1] for word in text.words[:: 1 + len(text) // _SAMPLE])
    counts = Counter(word for word in bare if word.isalpha())
    if len(counts) < _FEWEST_WORDS:
        return
    regressors = list(regressors)
    for language in sorted({str(getattr(r, "language", "")) for r in regressors} - {""}):
        if (share := _common_share(counts, language)) < _LEAST_COMMON:
            log.warning(
                "The text does not look like language %r, whose commonest words make up only "
                "%.0f%% of it. Set --language.",
                *(language, 100 * share),
            )
    common = [word for word, _ in counts.most_common(500)]
    for model in sorted({r.model for r in regressors if isinstance(r, LanguageModelRegressor)}):
        if (split := _split_words(common, model)) and len(split) > (1 - _LEAST_WHOLE) * len(common):
            log.warning(
                "The text does not look like the language of %s, which breaks up %d of its %d "
                "commonest words (%s). Choose a --model that was trained on this language.",
                *(model, len(split), len(common), listed(split, 4)),
            )


def _common_share(counts: Counter[str], language: str) -> float:
    """The share of a text that is the language's 200 commonest words; 1 if they are unknown."""
    import wordfreq

    if language not in wordfreq.available_languages("small"):
        return 1.0
    common = set(wordfreq.top_n_list(language, 200, "small"))
    if 2 * sum(map(str.isascii, common)) < len(common):
        # The lists of languages in other scripts hold some English, such as `the`.
        common = {word for word in common if not word.isascii()}
    return sum(n for word, n in counts.items() if word.casefold() in common) / counts.total()


def _split_words(words: list[str], model: str) -> list[str]:
    """The words that take several tokens or, in Chinese, more tokens than characters."""
    tokenizer = _tokenizer(model)
    if tokenizer is None or tokenizer.get_vocab_size() < _SMALLEST_VOCABULARY:
        return []
    tokenizer.no_padding()

    def is_split(word: str) -> bool:
        gap, most = ("", len(word)) if is_unspaced(word[0]) else (" ", 1)
        # After another word, so that tokenizers that add a space of their own count alike.
        return len(tokenizer.encode(f"a{gap}{word}")) - len(tokenizer.encode("a")) > most

    return list(filter(is_split, words))


def _tokenizer(model: str) -> Any:
    """The model's tokenizer, or None. It avoids transformers, which takes seconds to import."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache
    from tokenizers import Tokenizer

    name = "tokenizer.json"
    try:
        path = Path(model, name) if Path(model).is_dir() else try_to_load_from_cache(model, name)
        return Tokenizer.from_file(str(path or hf_hub_download(model, name)))
    # Whatever is wrong with the model is reported when it is loaded.
    except Exception:
        return None
