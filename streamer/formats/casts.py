"""Casts for kernels, typed as the plain values that they are there.

numba compiles a kernel again for each literal that it is passed, and checks each signed index for being negative.
"""

from collections.abc import Callable
from typing import Any, cast

import numpy as np

signed = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)
boolean = cast(Callable[[Any], bool], np.bool_)
