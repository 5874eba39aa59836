"""The two large matrix products, in the form that this hardware is fastest at."""

import torch
from llvmlite.binding import get_host_cpu_features

_TOKENS_AT_ONCE = 512


def _has_onednn(device: torch.device) -> bool:
    x86 = torch.backends.cpu.get_cpu_capability().startswith("AVX")
    return device.type == "cpu" and x86 and torch.backends.mkldnn.is_available()


def logits(vectors: torch.Tensor, embedding: torch.Tensor, out: torch.Tensor) -> None:
    """Write vectors Eᵀ to ``out``, in float32."""
    if not _has_onednn(out.device):
        torch.matmul(vectors, embedding.T, out=out)
        return
    # torch.matmul goes through MKL, which takes half as long again on AMD processors.
    packed = vectors.contiguous().to_mkldnn()
    targets = out.split(_TOKENS_AT_ONCE, dim=1)
    for tokens, target in zip(embedding.split(_TOKENS_AT_ONCE), targets, strict=True):
        target.copy_(torch.nn.functional.linear(packed, tokens).to_dense())


def screen_precision(device: torch.device) -> torch.dtype:
    """bfloat16 on a CPU that has instructions for it. Emulated, it is slower than float32."""
    native = _has_onednn(device) and get_host_cpu_features().get("avx512bf16")
    return torch.bfloat16 if native else torch.float32
