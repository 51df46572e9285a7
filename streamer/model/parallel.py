"""Spreading training over cores and machines, and showing its progress."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import starmap
from typing import Any, TypeVar

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend
from tqdm import tqdm

from streamer.errors import StreamerError

Item = TypeVar("Item")
Result = TypeVar("Result")


def each(function: Callable[[Item], Result], items: Iterable[Item], at_once: int = 16) -> list[Result]:
    """In threads, for work on matrices too large to send. Kernels, LAPACK and libsvm all release the GIL."""
    threads = min(at_once, cpu_count(), effective_n_jobs(None))
    return Parallel(threads, backend="threading")(delayed(function)(item) for item in items)


def spread(function: Callable[..., Result], calls: Iterable[tuple[Any, ...]], large: bool = False) -> Iterator[Result]:
    """Through the active joblib backend, which may be a cluster, with a core for each call.

    On one machine, `large` calls take turns with all the cores, so that memory does not grow with their number.
    """
    if large and not hasattr(get_active_backend()[0], "client"):
        return starmap(function, calls)
    # Told only to prefer threads, joblib would take one.
    parallel = Parallel(effective_n_jobs(None), prefer="threads", return_as="generator")
    return parallel(delayed(_on_one_core)(function, call) for call in calls)


def _on_one_core(function: Callable[..., Result], call: tuple[Any, ...]) -> Result:
    with parallel_config(n_jobs=1):
        return function(*call)


@contextmanager
def workers(n_jobs: int | None, dask_address: str | None = None) -> Iterator[None]:
    if dask_address is None:
        with parallel_config(n_jobs=n_jobs):
            yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise StreamerError('--dask needs the extra "dask": in the checkout, run pip install ".[dask]"') from None
    try:
        client = Client(dask_address, timeout=15)
    except (OSError, ValueError) as error:
        raise StreamerError(f"no Dask scheduler answers at {dask_address}: {error}") from error
    with client, parallel_config(backend="dask", n_jobs=-1):
        yield


def progress_bar(description: str, shown: bool, total: int | None = None) -> tqdm:
    """Appears once the work has taken a while, and writes seldom to a log."""
    pause = 0.2 if sys.stderr.isatty() else 15
    return tqdm(
        desc=description, total=total, disable=not shown, delay=2, mininterval=pause, unit=" steps", leave=False
    )
