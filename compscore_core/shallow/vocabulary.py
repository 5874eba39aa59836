"""A small byte-level sub-word vocabulary, in which every word can be spelt."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers, trainers

BOUNDARY = 0
"""Starts each passage, and so ends the one before."""

GAP = 1
"""Stands where the corpus has ``<unk>``. Models read it, but give it no probability."""

_N_MARKS = 2
_MARK = re.compile(r"(\n| ?<unk>)")


class Vocabulary:
    """Byte-pair pieces, numbered after the two marks. No text can spell a mark."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self.tokenizer = tokenizer

    @classmethod
    def learn(cls, blocks: Iterable[str], size: int) -> "Vocabulary":
        """Learn at most ``size`` tokens, marks included, from blocks of a corpus."""
        tokenizer = Tokenizer(models.BPE())
        # A stimulus with typographic quotes should not surprise a model that saw plain ones.
        quotes = [normalizers.Replace(Regex(a), b) for a, b in [("[‘’]", "'"), ("[“”]", '"')]]
        tokenizer.normalizer = normalizers.Sequence([normalizers.NFC(), *quotes])
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        trainer = trainers.BpeTrainer(
            vocab_size=size - _N_MARKS,
            min_frequency=2,
            initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
            show_progress=False,
        )
        stretches = (text for block in blocks for text in _MARK.split(block)[::2])
        tokenizer.train_from_iterator(stretches, trainer)
        return cls(tokenizer)

    def __len__(self) -> int:
        return self.tokenizer.get_vocab_size() + _N_MARKS

    def encode_block(self, block: str) -> np.ndarray:
        """The tokens of a block of the corpus, with its marks."""
        parts = _MARK.split(block)
        first, *others = self.tokenizer.encode_batch_fast(parts[::2])
        ids = first.ids
        for mark, stretch in zip(parts[1::2], others, strict=True):
            ids += [(BOUNDARY if mark == "\n" else GAP) - _N_MARKS, *stretch.ids]
        return (np.array(ids, np.int32) + _N_MARKS).astype(np.uint16)

    def __call__(self, text: str, **_: object) -> dict[str, Any]:
        """Encode a stimulus, answering as a transformers tokenizer does.

        The first word takes a space like any other, as it does in the corpus.
        """
        encoded = self.tokenizer.encode(" " + text)
        return {
            "input_ids": [token + _N_MARKS for token in encoded.ids],
            "offset_mapping": [(max(start - 1, 0), stop - 1) for start, stop in encoded.offsets],
        }
