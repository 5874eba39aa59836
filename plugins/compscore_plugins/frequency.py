import logging
from dataclasses import dataclass

import pandas as pd

from compscore_core import Regressor, Text, UsageError

log = logging.getLogger("compscore")


@dataclass(frozen=True)
class Frequency(Regressor):
    """Word frequency on the Zipf scale: log10 of occurrences in a billion words.

    language: wordfreq's code for it, such as en, fr or zh.
    """

    name = "frequency"
    language: str = "en"

    def compute(self, text: Text) -> pd.DataFrame:
        import wordfreq

        # wordfreq would fall back to the nearest language without a word.
        if self.language not in wordfreq.available_languages():
            known = ", ".join(sorted(wordfreq.available_languages()))
            raise UsageError(f"wordfreq has no language {self.language!r}. Choose from {known}.")
        words = pd.Series(text.words)
        try:
            zipf = words.map(lambda word: wordfreq.zipf_frequency(word, self.language))
        except ImportError:
            raise UsageError(
                f"Frequencies in {self.language} need a word splitter: pip install 'wordfreq[cjk]'."
            ) from None
        spelt = words.map(lambda word: any(c.isalnum() for c in word))
        result = pd.DataFrame({"frequency": zipf.where(spelt)})
        unlisted = int((spelt & (zipf == 0)).sum())
        if unlisted:
            log.info("%d words are too rare for wordfreq, and get frequency 0.", unlisted)
        result.attrs["UnlistedWords"] = unlisted
        return result
