"""Scoring one layer in batches, with the screen checked against the exact path."""

import logging
from typing import Any

import numpy as np
import torch

from compscore_core import States

from .distance import distributions, exact_scores
from .screen import Screen, refined_scores

log = logging.getLogger("compscore")

CANDIDATES = 6
CHECKED_WORDS = 24
TOLERANCE = 1e-4
_BATCH_WORDS = {"cpu": 256, "cuda": 2048}


class _Scorer:
    """Holds one layer's neuron distributions, and buffers that every batch reuses."""

    def __init__(self, states: States, layer: int, count: int, n_words: int) -> None:
        self.states, self.layer, self.count = states, layer, count
        self.embedding = states.output_embedding().float()
        self.values = states.ffn_values(layer).float()
        self.neurons = distributions(self.values, self.embedding)
        self.batch = min(n_words, _BATCH_WORDS[self.embedding.device.type])
        self.buffers = self.embedding.new_empty(2, self.batch, len(self.embedding))

    def scores(self, words: np.ndarray, screen: Screen | None, candidates: int = 0) -> np.ndarray:
        device, results = self.embedding.device, np.empty(len(words))
        for start in range(0, len(words), self.batch):
            rows = words[start : start + self.batch]
            out, scratch = self.buffers[:, : len(rows)]
            m = torch.as_tensor(self.states.ffn_activations(self.layer, rows), device=device)
            o = torch.as_tensor(self.states.ffn_outputs(self.layer, rows), device=device)
            active = most_active(m, self.count)
            p = distributions(o, self.embedding, out)
            if screen is None:
                scores = exact_scores(p, self.neurons, active)
            else:
                estimates = screen.estimate(p, active, scratch)
                scores = refined_scores(p, self.neurons, active, estimates, candidates)
            results[start : start + self.batch] = scores.cpu().numpy()
        return results


def most_active(activations: torch.Tensor, count: int) -> torch.Tensor:
    """Each word's ``count`` neurons with the largest |m|.

    Ties, such as the zeros of a ReLU, go to the earlier neuron on every device.
    """
    # Non-negative floats order as their bits do, which leaves room below for the tie-break.
    keys = activations.abs().view(torch.int32).long() << 32
    keys -= torch.arange(keys.shape[1], device=keys.device)
    return keys.topk(count, sorted=False).indices


@torch.inference_mode()
def score_layer(
    states: States, layer: int, words: np.ndarray, count: int, exact: bool, seed: int
) -> tuple[np.ndarray, dict[str, Any]]:
    """The scores of ``words``, and what the check of a seeded sample of them found."""
    scorer = _Scorer(states, layer, count, len(words))
    if exact:
        return scorer.scores(words, None), {}
    screen = Screen(scorer.neurons, scorer.values)
    sample = np.random.default_rng([seed, layer]).permutation(len(words))[:CHECKED_WORDS]
    truth = scorer.scores(words[sample], None)
    candidates = CANDIDATES
    while True:
        scores = scorer.scores(words, screen, candidates)
        error = float(np.nanmax(np.abs(scores[sample] - truth), initial=0))
        if error <= TOLERANCE or candidates >= count:
            return scores, {"Words": len(sample), "WorstError": error, "Candidates": candidates}
        candidates *= 4
        log.info("Layer %d erred by %.1e, so its search widens to %d.", layer, error, candidates)
