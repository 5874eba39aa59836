"""All 32 layers of LLaMA2-7B's shape on a GPU, for 15,376 simulated words. Nothing is downloaded.

python -m benchmarks.gpu [--quick]

The states take 30 GB in the temporary folder, which TMPDIR moves.
"""

import time
from typing import Any

import numpy as np
import torch

from benchmarks.composition import quick_flag, show
from benchmarks.composition_7b import random_llama, simulated_text, states_of
from compscore_core import Text
from compscore_core.lm.loading import LanguageModel
from compscore_plugins.composition import Composition


def timed(model: LanguageModel, text: Text) -> tuple[np.ndarray, float, float]:
    """The scores, the seconds of the forward pass, and those of the whole job."""
    start = time.perf_counter()
    with states_of(model, text) as states:
        forward = time.perf_counter() - start
        scores = Composition().compute_from_states(text, states).to_numpy()
    return scores, forward, time.perf_counter() - start


def measure(quick: bool = False) -> list[dict[str, Any]]:
    """No rows where there is no GPU."""
    if not torch.cuda.is_available():
        return []
    shrink, text = 16 if quick else 1, simulated_text(200 if quick else 15376)
    # The CPU would take hours, so the two are compared on one layer of a few words.
    single, few = random_llama(1, "cpu", shrink), simulated_text(100)
    on_cpu = timed(single, few)[0]
    single.network.to("cuda")
    difference = np.abs(timed(single, few)[0] - on_cpu).max()
    single.network.to("cpu")
    torch.cuda.reset_peak_memory_stats()
    scores, forward, seconds = timed(random_llama(2 if quick else 32, "cuda", shrink), text)
    row = {
        "stage": f"Composition Score, {'a sixteenth of ' * quick}7B, {torch.cuda.get_device_name()}",
        "ours_s": seconds,
        "peer": None,
        "peer_s": None,
        "agreement": f"worst difference from the CPU {difference:.1e}, in one layer of 100 words",
        "note": f"{len(text)} simulated words × {scores.shape[1]} layers; forward pass "
        f"{forward:.0f} s; peak GPU memory {torch.cuda.max_memory_reserved() / 1e9:.1f} GB",
    }
    return [row]


if __name__ == "__main__":
    if rows := measure(quick_flag(__doc__)):
        show(rows)
    else:
        raise SystemExit("This benchmark needs a GPU and a CUDA build of torch.")
