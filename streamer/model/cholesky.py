"""LAPACK's Cholesky factor and its inverse, through ctypes: SciPy's own wrappers hold the GIL."""

import ctypes
from functools import partial
from typing import Any

import numpy as np
from numba.extending import get_cython_function_address


def _routine(name: str, n_letters: int) -> Any:
    signature = ctypes.CFUNCTYPE(None, *[ctypes.c_char_p] * n_letters, *[ctypes.c_void_p] * 4)
    return signature(get_cython_function_address("scipy.linalg.cython_lapack", name))


_STEPS = (partial(_routine("spotrf", 1), b"L"), partial(_routine("strtri", 2), b"L", b"N"))


def inverse_root(gram: np.ndarray, ridge: float) -> np.ndarray | None:
    """R, in float32, such that R Rᵀ is (gram + ridge I)⁻¹; or None if that is not positive definite."""
    root = np.triu(gram).astype(np.float32, order="C", copy=False)  # to LAPACK, a lower triangle
    root.flat[:: len(root) + 1] += ridge
    size, failed = ctypes.c_int(len(root)), ctypes.c_int()
    for step in _STEPS:
        step(ctypes.byref(size), root.ctypes.data, ctypes.byref(size), ctypes.byref(failed))
        if failed.value:
            return None
    return root
