"""The Composition Score of GPT-2 on the Little Prince, per word and layer."""

from collections.abc import Iterator
from unittest.mock import patch

import numpy as np
import torch

from compscore_core import States, Text
from compscore_core.lm.regressor import shared_states
from compscore_plugins.composition import Composition, layer

from .measuring import Row, agreement, peak_gigabytes, timed
from .texts import little_prince, word_table


def projection_seconds(states: States) -> float:
    """torch.matmul of a word's state with the output embedding, in float32: the best of five."""
    outputs = torch.as_tensor(states.ffn_outputs(states.layers[0], slice(512)))
    embedding = states.output_embedding()
    logits = torch.zeros(len(outputs), len(embedding))
    tries = (timed(lambda: torch.matmul(outputs, embedding.T, out=logits)) for _ in range(5))
    return min(seconds for _, seconds in tries) / len(outputs)


def beside_projection(stage: str, text: Text, states: States) -> tuple[Row, np.ndarray]:
    """Time the whole regressor, each layer's setup and check included, but not the forward pass."""
    scores, seconds = timed(Composition().compute_from_states, text, states)
    note = (
        f"{len(text)} words × {len(states.layers)} layers in {seconds:.0f} s; worst error of the "
        f"checked words {scores.attrs['WorstError']:.1e}; peak memory {peak_gigabytes():.1f} GB"
    )
    peer = ("the float32 vocabulary projection alone", projection_seconds(states))
    return Row(
        f"{stage}, per word and layer", seconds / scores.size, note, *peer
    ), scores.to_numpy()


def whole_tensors(states: States, words: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Every distance of the first layer as the definition reads, and the seconds for a word."""
    first, embedding = states.layers[0], states.output_embedding()
    neurons = (states.ffn_values(first) @ embedding.T).softmax(1)
    activations = torch.as_tensor(states.ffn_activations(first, words))
    outputs = torch.as_tensor(states.ffn_outputs(first, words))

    def score(activation: torch.Tensor, output: torch.Tensor) -> float:
        p, q = (embedding @ output).softmax(0), neurons[activation.abs().topk(count).indices]
        m = (p + q) / 2
        distances = ((p.xlogy(p / m) + q.xlogy(q / m)).sum(1) / 2).sqrt()
        return float(distances.min() / distances.max())

    scores, seconds = timed(list, map(score, activations, outputs))
    return np.array(scores), seconds / len(words)


def measure() -> Iterator[Row]:
    text, rows = Text(word_table(little_prince())), []
    with shared_states(text, [Composition(layers="1+6+12")], "cpu") as (states,):
        for precision in dict.fromkeys(
            [layer.screen_precision(torch.device("cpu")), torch.float32]
        ):
            stage = f"Composition Score, {str(precision).removeprefix('torch.')} screen"
            with patch.object(layer, "screen_precision", return_value=precision):
                rows.append(beside_projection(stage, text, states))
            yield rows[-1][0]
        words = np.random.default_rng(0).choice(len(text), 20, replace=False)
        expected, seconds = whole_tensors(states, words, 837)
    row, scores = rows[0]
    note = f"{agreement(scores[words, 0], expected, 1e-3)} on {len(words)} words"
    yield Row(row.stage, row.seconds, note, "every distance as whole-tensor operations", seconds)
