"""The squares and the product of length and frequency, each taken about an ordinary word."""

from dataclasses import dataclass

import pandas as pd

from compscore_core import Text

from .frequency import Frequency
from .word_length import WordLength

# An ordinary word has this many characters, and this Zipf frequency.
_ORDINARY = 5


@dataclass(frozen=True)
class LengthByFrequency(Frequency):
    """(Word length - 5) × (Zipf frequency - 5): their interaction, about an ordinary word.

    Its options are those of frequency and of word-length.
    """

    name = "length-by-frequency"
    reads_columns = ()
    punctuation: bool = True

    def compute(self, text: Text) -> pd.DataFrame:
        zipf = super().compute(text)["frequency"]
        length = WordLength(self.punctuation).compute(text)["word_length"].astype(float)
        return pd.DataFrame({"length_by_frequency": (length - _ORDINARY) * (zipf - _ORDINARY)})


@dataclass(frozen=True)
class FrequencySquared(Frequency):
    """(Zipf frequency - 5)², which lets the effect of frequency bend.

    Its options are those of frequency.
    """

    name = "frequency-squared"
    reads_columns = ()

    def compute(self, text: Text) -> pd.DataFrame:
        zipf = super().compute(text)["frequency"]
        return pd.DataFrame({"frequency_squared": (zipf - _ORDINARY) ** 2})


@dataclass(frozen=True)
class WordLengthSquared(WordLength):
    """(Word length - 5)², which lets the effect of length bend.

    Its option is that of word-length.
    """

    name = "word-length-squared"
    reads_columns = ()

    def compute(self, text: Text) -> pd.DataFrame:
        length = super().compute(text)["word_length"].astype(float)
        return pd.DataFrame({"word_length_squared": (length - _ORDINARY) ** 2})
