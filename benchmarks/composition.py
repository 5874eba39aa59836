"""The Composition Score of GPT-2 on the Little Prince, per word and layer.

python -m benchmarks.composition [--quick]
"""

import argparse
import resource
import time
from typing import Any
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from benchmarks.composition_texts import little_prince, word_table
from compscore_core import States, Text
from compscore_core.lm.regressor import shared_states
from compscore_plugins.composition import Composition
from compscore_plugins.composition.products import screen_precision


def peak_memory() -> str:
    kibibytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return f"peak memory of the process {kibibytes * 1024 / 1e9:.1f} GB"


def projection_seconds(states: States) -> float:
    """torch.matmul of a word's state with the output embedding, in float32: the best of three."""
    outputs = torch.as_tensor(states.ffn_outputs(states.layers[0], slice(512)))
    embedding = states.output_embedding()
    logits, seconds = torch.zeros(len(outputs), len(embedding)), []
    for _ in range(3):
        start = time.perf_counter()
        torch.matmul(outputs, embedding.T, out=logits)
        seconds.append(time.perf_counter() - start)
    return min(seconds) / len(outputs)


def beside_projection(stage: str, text: Text, states: States) -> tuple[dict[str, Any], np.ndarray]:
    """Time the whole regressor, each layer's setup and check included, but not the forward pass."""
    start = time.perf_counter()
    scores = Composition().compute_from_states(text, states)
    seconds = time.perf_counter() - start
    row = {
        "stage": f"{stage}, per word and layer",
        "ours_s": seconds / scores.size,
        "peer": "the float32 vocabulary projection alone",
        "peer_s": projection_seconds(states),
        "agreement": f"worst error of the checked words {scores.attrs['WorstError']:.1e}",
        "note": f"{len(text)} words × {len(states.layers)} layers in {seconds:.0f} s; "
        + peak_memory(),
    }
    return row, scores.to_numpy()


def whole_tensors(states: States, words: np.ndarray, count: int) -> tuple[np.ndarray, float]:
    """Every distance of the first layer as the definition reads, and the seconds for a word."""
    layer, embedding = states.layers[0], states.output_embedding()
    neurons = (states.ffn_values(layer) @ embedding.T).softmax(1)
    activations = torch.as_tensor(states.ffn_activations(layer, words))
    outputs = torch.as_tensor(states.ffn_outputs(layer, words))
    start, scores = time.perf_counter(), []
    for activation, output in zip(activations, outputs, strict=True):
        p, q = (embedding @ output).softmax(0), neurons[activation.abs().topk(count).indices]
        m = (p + q) / 2
        distances = ((p.xlogy(p / m) + q.xlogy(q / m)).sum(1) / 2).sqrt()
        scores.append(float(distances.min() / distances.max()))
    return np.array(scores), (time.perf_counter() - start) / len(words)


def measure(quick: bool = False) -> list[dict[str, Any]]:
    text = Text(word_table(little_prince()[: 20 if quick else None]))
    precisions = dict.fromkeys([screen_precision(torch.device("cpu")), torch.float32])
    rows = []
    with shared_states(text, [Composition(layers="6" if quick else "1+6+12")], "cpu") as (states,):
        for precision in precisions:
            stage = f"Composition Score, GPT-2, {str(precision).removeprefix('torch.')} screen"
            with patch("compscore_plugins.composition.layer.screen_precision") as chosen:
                chosen.return_value = precision
                row, scores = beside_projection(stage, text, states)
            rows.append(row)
        words = np.random.default_rng(0).choice(len(text), 2 if quick else 20, replace=False)
        expected, seconds = whole_tensors(states, words, 837)
    every_distance = {
        "peer": "every distance as whole-tensor operations",
        "peer_s": seconds,
        "agreement": f"worst difference {np.abs(scores[words, 0] - expected).max():.1e}",
        "note": f"the peer on {len(words)} words, its 837 neurons' distributions not timed",
    }
    return [*rows, rows[0] | every_distance]


def show(rows: list[dict[str, Any]]) -> None:
    for row in rows:
        print(pd.Series(row).to_csv(sep="\t", header=False))


def quick_flag(description: str) -> bool:
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("--quick", action="store_true", help="a small job, to see that it runs")
    return parser.parse_args().quick


if __name__ == "__main__":
    show(measure(quick_flag(__doc__)))
