"""Majority k: how few neurons hold most of a layer's activation."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from compscore_core import LanguageModelRegressor, States, Text

_CHUNK_WORDS = 1024


@dataclass(frozen=True)
class MajorityK(LanguageModelRegressor):
    """Each word's majority k in each layer. As a regressor, it shares the score's forward pass."""

    name = "majority-k"
    needs = ("ffn_activations",)
    layered = True

    def compute_from_states(self, text: Text, states: States) -> pd.DataFrame:
        parts = [slice(start, start + _CHUNK_WORDS) for start in range(0, len(text), _CHUNK_WORDS)]
        result = pd.DataFrame(
            {
                f"majority_k_L{layer:02d}": np.concatenate(
                    [majority_k(states.ffn_activations(layer, part)) for part in parts]
                )
                for layer in states.layers
            }
        )
        result.attrs["Width"] = states.ffn_activations(states.layers[0], slice(1)).shape[1]
        return result


def majority_k(activations: np.ndarray) -> np.ndarray:
    """The fewest neurons whose |m| sum to over half the total: (words, neurons) → (words,)."""
    running = np.sort(np.abs(activations))[:, ::-1].cumsum(1, dtype=np.float64)
    total = running[:, -1:]
    return np.where(total[:, 0] > 0, (running <= total / 2).sum(1) + 1, np.nan)
