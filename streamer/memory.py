"""Arrays for SIMD loops."""

from math import prod
from typing import Any

import numpy as np

_ALIGNMENT = 128
_HUGE_PAGE = 2 << 20


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Starts on a pair of cache lines. NumPy aligns to 16 bytes, and a load across two lines costs double."""
    return _aligned(np.zeros(prod(shape) * np.dtype(dtype).itemsize + _ALIGNMENT, np.uint8), _ALIGNMENT, shape, dtype)


def on_huge_pages(array: np.ndarray) -> np.ndarray:
    """A copy for reading at random. On small pages each such read also misses the address cache.

    NumPy asks Linux for huge pages in allocations of two or more, and gets them for the aligned part.
    """
    if array.nbytes < _HUGE_PAGE // 8:
        return array
    copy = _aligned(np.empty(array.nbytes + 2 * _HUGE_PAGE, np.uint8), _HUGE_PAGE, array.shape, array.dtype)
    copy[...] = array
    return copy


def _aligned(memory: np.ndarray, alignment: int, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    start = -memory.ctypes.data % alignment
    return memory[start : start + prod(shape) * np.dtype(dtype).itemsize].view(dtype).reshape(shape)
