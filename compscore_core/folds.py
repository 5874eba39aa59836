"""Which rows are held out together."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Folds:
    """``test`` and ``train`` are (folds, rows) masks. Every row is tested in exactly one fold.

    A row in neither mask of a fold lies in the gap between them.
    """

    test: np.ndarray
    train: np.ndarray

    def __len__(self) -> int:
        return len(self.test)

    @classmethod
    def of(cls, labels: np.ndarray) -> "Folds":
        """Hold out each label in turn, with no gap."""
        test = labels == np.unique(labels)[:, None]
        return cls(test, ~test)
