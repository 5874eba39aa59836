"""Loops over the vocabulary, compiled for the CPU.

As tensor operations, each step would write a vocabulary-sized array and read it back.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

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
def _log1p_ratios(p: np.ndarray, reference: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(p)):
        values, result = p[row], out[row]
        for token in range(len(reference)):
            result[token] = _log(_f32(1) + values[token] / reference[token])


def _in_threads(work: Callable[[slice], None], size: int) -> None:
    """Share ``size`` items among as many threads as torch may use."""
    threads = torch.get_num_threads()
    parts = [slice(size * k // threads, size * (k + 1) // threads) for k in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, parts))


def mixture_sums(
    p: torch.Tensor, q: torch.Tensor, i: torch.Tensor, j: torch.Tensor
) -> torch.Tensor:
    """Σ m log m for each pair's m = (p[i] + q[j]) / 2."""
    rows, columns, out = i.contiguous().numpy(), j.contiguous().numpy(), np.empty(len(i))
    _in_threads(lambda s: _mixture_sums(p.numpy(), q.numpy(), rows[s], columns[s], out[s]), len(i))
    return torch.from_numpy(out)


def log1p_ratios(p: torch.Tensor, reference: torch.Tensor, out: torch.Tensor) -> None:
    """Write log(1 + p / reference) to ``out``."""
    _in_threads(lambda s: _log1p_ratios(p.numpy()[s], reference.numpy(), out.numpy()[s]), len(p))
