"""Loops over the vocabulary, compiled for the CPU.

As tensor operations, each step would write a vocabulary-sized array and read it back.
"""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial

import numba
import numpy as np
import torch

_compiled = numba.njit(fastmath=True, error_model="numpy", nogil=True)
_f32, _i32 = np.float32, np.int32
# Sums run in float32 over this many terms, and in float64 beyond.
_BLOCK = 1024


@_compiled
def _log(x: np.float32) -> np.float32:
    """log x for normal x > 0, to float32 precision. Unlike the C library's, it vectorises.

    With x = 2^e m and m in [√½, √2), log m = 2 artanh s for s = (m - 1) / (m + 1).
    """
    bits = _f32(x).view(np.int32)
    exponent = _i32(_i32(bits - _i32(0x3F3504F3)) >> _i32(23))
    mantissa = _i32(bits - _i32(exponent << _i32(23))).view(np.float32)
    s = (mantissa - _f32(1)) / (mantissa + _f32(1))
    z = s * s
    series = _f32(2) + z * (_f32(2 / 3) + z * (_f32(2 / 5) + z * (_f32(2 / 7) + z * _f32(2 / 9))))
    return _f32(exponent) * _f32(0.6931471805599453) + s * series


@_compiled
def _block_sum(p: np.ndarray, q: np.ndarray) -> np.float32:
    total = _f32(0)
    for token in range(len(p)):
        m = (p[token] + q[token]) * _f32(0.5)
        total += m * _log(m)
    return total


@_compiled
def _mixture_sums(
    p: np.ndarray, q: np.ndarray, i: np.ndarray, j: np.ndarray, out: np.ndarray
) -> None:
    for pair in range(len(out)):
        first, second = p[i[pair]], q[j[pair]]
        total = 0.0
        for start in range(0, len(first), _BLOCK):
            total += _block_sum(first[start : start + _BLOCK], second[start : start + _BLOCK])
        out[pair] = total


@_compiled
def _head_sums(
    p: np.ndarray, head: np.ndarray, q: np.ndarray, wanted: np.ndarray, out: np.ndarray
) -> None:
    picked = np.empty(head.shape[1], np.float32)
    for neuron in range(len(q)):
        row = q[neuron]
        for word in range(len(p)):
            if wanted[neuron, word]:
                tokens, own, total = head[word], p[word], _f32(0)
                for k in range(len(picked)):
                    picked[k] = row[np.uint64(tokens[k])]
                for k in range(len(picked)):
                    both = picked[k] + own[k]
                    total += picked[k] * _log(both / picked[k]) + own[k] * _log(both / own[k])
                out[neuron, word] = total


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked child inherits a pool without its threads."""
    return ThreadPoolExecutor(threads)


def _in_threads(work: Callable[..., None], *shared: torch.Tensor) -> None:
    """Divide the rows of ``shared`` among as many threads as torch may use."""
    threads = torch.get_num_threads()
    parts = (np.array_split(tensor.numpy(), threads) for tensor in shared)
    list(_pool(threads, os.getpid()).map(work, *parts))


def mixture_sums(
    p: torch.Tensor, q: torch.Tensor, i: torch.Tensor, j: torch.Tensor
) -> torch.Tensor:
    """Σ m log m for each pair's m = (p[i] + q[j]) / 2."""
    out = torch.empty(len(i), dtype=torch.float64)
    _in_threads(partial(_mixture_sums, p.numpy(), q.numpy()), i, j, out)
    return out


def head_sums(
    p: torch.Tensor, head: torch.Tensor, q: torch.Tensor, active: torch.Tensor
) -> torch.Tensor:
    """`screen.head_sums`, neuron by neuron so that each one's row is fetched once."""
    wanted = torch.zeros(len(q), len(p), dtype=torch.bool).scatter_(0, active.T, True)
    out = p.new_empty(wanted.shape)
    _in_threads(partial(_head_sums, p.numpy(), head.numpy()), q, wanted, out)
    return out.T.gather(1, active)
