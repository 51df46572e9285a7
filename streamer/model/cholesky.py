"""LAPACK's inverse of a positive definite matrix, through ctypes: SciPy's own wrappers hold the GIL."""

import ctypes

import numpy as np
from numba.extending import get_cython_function_address

_Routine = ctypes.CFUNCTYPE(None, ctypes.c_char_p, *[ctypes.c_void_p] * 4)
_STEPS = [_Routine(get_cython_function_address("scipy.linalg.cython_lapack", name)) for name in ("spotrf", "spotri")]


def lower_inverse(gram: np.ndarray, ridge: float) -> np.ndarray | None:
    """The lower triangle of (gram + ridge I)⁻¹ in float32, or None if that is not positive definite."""
    matrix = np.triu(gram).astype(np.float32, order="C", copy=False).T
    matrix.flat[:: len(matrix) + 1] += ridge
    size, failed = ctypes.c_int(len(matrix)), ctypes.c_int()
    for step in _STEPS:
        step(b"L", ctypes.byref(size), matrix.ctypes.data, ctypes.byref(size), ctypes.byref(failed))
        if failed.value:
            return None
    return matrix
