"""How every kernel is compiled and where the machine code is kept."""

import hashlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])

# Casts inside kernels, typed as the plain values that they are there. numba compiles a kernel again for each literal
# that it is passed, and checks each signed index for being negative.
signed: Callable[[Any], int] = np.int64  # type: ignore[assignment]
unsigned: Callable[[Any], int] = np.uint64  # type: ignore[assignment]
boolean: Callable[[Any], bool] = np.bool_  # type: ignore[assignment]


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(**options: Any) -> Callable[[Function], Function]: ...
def kernel(function: Any = None, /, **options: Any) -> Any:
    """`numba.njit`: serial, free of the GIL, without division checks, and cached on disk where that is possible."""
    if function is None:
        return partial(kernel, **options)
    root = cache_root()
    usual = numba.config.CACHE_DIR
    if root is not None:
        numba.config.CACHE_DIR = str(root / _source_digest(function.__module__))
    try:
        return cast(Any, numba.njit(nogil=True, error_model="numpy", cache=root is not None, **options)(function))
    finally:
        numba.config.CACHE_DIR = usual


def entry_point(function: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel for arguments of just these types. It saves microseconds a call by not checking them."""
    return function.compile(tuple(map(numba.typeof, arguments)))


@cache
def cache_root() -> Path | None:
    """The folder for compiled kernels, or None if it cannot be written: each process then compiles its own."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111 (Path's raises)
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(user_cache, "streamer"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return None
    return root


@cache
def _source_digest(module_name: str) -> str:
    """Covers the modules whose kernels this one imports: numba alone keeps a caller when only its callee changed."""
    module = sys.modules[module_name]
    callees = {value.py_func.__module__ for value in vars(module).values() if numba.extending.is_jitted(value)}
    digest = hashlib.sha256(Path(module.__file__ or "").read_bytes())
    digest.update(Path(__file__).with_name("simd.py").read_bytes())
    for callee in sorted(callees - {module_name}):
        digest.update(_source_digest(callee).encode())
    return digest.hexdigest()[:16]
