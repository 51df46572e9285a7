"""Arrays for SIMD loops."""

from math import prod
from typing import Any

import numpy as np

_ALIGNMENT = 128


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Starts on a pair of cache lines. NumPy aligns to 16 bytes, and a load across two lines costs double."""
    size = prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + _ALIGNMENT, np.uint8)
    return memory[-memory.ctypes.data % _ALIGNMENT :][:size].view(dtype).reshape(shape)
