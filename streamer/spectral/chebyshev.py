"""Chebyshev series of a sparse Laplacian, applied to blocks of columns."""

from collections.abc import Callable, Iterator
from functools import cached_property
from math import acosh, ceil, inf

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.sparse
from numpy import uint64 as u

from streamer.errors import Refusal
from streamer.jit import kernel
from streamer.spectral.lanes import LANE_BYTES, load, multiply_add, prefetch, splat, store
from streamer.spectral.network import Network

Interval = tuple[float, float]
MOST_ORDER = 2**20


def unconverged(cause: str) -> Refusal:
    return Refusal("not_converged", f"the Chebyshev approximation does not converge: {cause}")


class Laplacian:
    """A = M⁻¹ L. Scaled, M holds the degrees and A has the normalised Laplacian's spectrum; otherwise M = I."""

    def __init__(self, network: Network, scaled: bool) -> None:
        self.network, self.scaled = network, scaled
        self.degrees = network.degrees()
        self.metric = np.where(scaled & (self.degrees > 0), self.degrees, 1.0)
        self.diagonal = self.degrees / self.metric
        self.components = network.components()
        self._entries: dict[np.dtype, np.ndarray] = {}
        self._interval: Interval | None = None

    @cached_property
    def _means(self) -> scipy.sparse.csc_array:
        shares = self.metric / np.bincount(self.components, self.metric)[self.components]
        return scipy.sparse.csc_array((shares, self.components, np.arange(len(shares) + 1)))

    def project(self, columns: np.ndarray) -> np.ndarray:
        """The columns without their part in A's null space: less each component's mean, weighed by M."""
        return columns - (self._means @ columns)[self.components]

    def step_seconds(self) -> float:
        """For one block. Rows that outgrow the cache come from memory."""
        n = self.network.n_nodes
        return (len(self.network.indices) + 4 * n) * (1.5e-9 if n < 100_000 else 5e-9)

    def spectrum(self, affordable: Callable[[Interval], bool]) -> Interval | None:
        """Bounds on the positive eigenvalues. None as soon as they lie further apart than is affordable."""
        if self._interval is None:
            for interval, settled in self._ritz_intervals():
                if not interval[0] > 1e-13 * interval[1] or not affordable(interval):
                    return None
                if settled:
                    self._interval = interval
        return self._interval if self._interval and affordable(self._interval) else None

    def _ritz_intervals(self) -> Iterator[tuple[Interval, bool]]:
        """Lanczos, as conjugate gradients on a random vector, whose residual cannot fall while an eigenvalue is missed."""
        if not len(self.network.indices):
            yield (1.0, 2.0), True
            return
        adjacency, metric, unit = self.network.adjacency(), self.metric, self.diagonal.max()
        residual = self.project(np.random.default_rng(0).standard_normal(len(metric)) / np.sqrt(metric))
        direction, norm = residual.copy(), residual @ (metric * residual)
        goal, carried, check_at = 1e-14 * norm, 0.0, 8
        diagonal: list[float] = []
        beside: list[float] = []
        while len(diagonal) < MOST_ORDER:
            product = (self.degrees * direction - adjacency @ direction) / unit
            curvature = direction @ product / norm
            if not 0 < curvature < inf:
                return
            residual -= product / (curvature * metric)
            before, norm = norm, residual @ (metric * residual)
            direction *= norm / before
            direction += residual
            diagonal.append(curvature + carried)
            carried = curvature * norm / before
            if norm <= goal or len(diagonal) == check_at:
                least, most = (
                    scipy.linalg.eigvalsh_tridiagonal(diagonal, beside, "i", (index, index))[0]
                    for index in (0, len(beside))
                )
                yield (0.95 * least * unit, min(1.02 * most, 2.001) * unit), norm <= goal
                if norm <= goal:
                    return
                check_at += check_at // 4
            beside.append(curvature * np.sqrt(norm / before))

    def blocks(self, count: int, dtype: type) -> list[np.ndarray]:
        """Zeroed blocks, with a row for each node that is one value of lanes and lies on whole cache lines."""
        size = self.network.n_nodes * LANE_BYTES
        memory = np.zeros(count * size + LANE_BYTES, np.uint8)
        memory = memory[-memory.ctypes.data % LANE_BYTES :][: count * size]
        return list(memory.view(dtype).reshape(count, self.network.n_nodes, -1))

    def step(self, scale: float, shift: float, block: np.ndarray, older: np.ndarray, keep: float) -> None:
        """older = (scale A + shift I) block + keep older."""
        network = self.network
        if block.dtype not in self._entries:
            self._entries[block.dtype] = np.empty(len(network.weights), block.dtype)
            np.divide(network.weights, self.metric.repeat(np.diff(network.indptr)), out=self._entries[block.dtype])
        entries, factors = self._entries[block.dtype], (float(scale), float(shift), float(keep))
        _step(network.indptr, network.indices, entries, self.diagonal, factors, block.ravel(), older.ravel())

    def apply(
        self, series: np.ndarray, interval: Interval, add: Callable[[np.ndarray, float], None], blocks: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Σ series[k] T_k(A) B by Clenshaw's rule, where add(block, c) adds c B. Returns it, and the spare block."""
        scale, shift = 2 / (interval[1] - interval[0]), -(interval[1] + interval[0]) / (interval[1] - interval[0])
        newer, older = blocks
        newer.fill(0)
        older.fill(0)
        add(newer, series[-1])
        for k in range(len(series) - 2, -1, -1):
            twice = 2 if k else 1
            self.step(twice * scale, twice * shift, newer, older, -1)
            add(older, series[k])
            newer, older = older, newer
        return newer, older

    def check_residual(self, residual: np.ndarray, allowed: np.ndarray) -> None:
        """`allowed` is the most for each column's squared norm."""
        squares = np.zeros(residual.shape[1])
        _add_squares(residual, self.metric, squares)
        if not (squares[: len(allowed)] <= allowed).all():
            raise unconverged("its residual is larger than its order promises")


def inverse_order(interval: Interval, tolerance: float) -> int:
    """Terms for 1 / λ within this relative error: the error of the interpolant is T_order(λ) / T_order(0)."""
    return ceil(acosh(1 / tolerance) / acosh((interval[1] + interval[0]) / (interval[1] - interval[0])))


def interpolate(function: Callable[[np.ndarray], np.ndarray], interval: Interval, order: int) -> np.ndarray:
    """The series of `order` terms that equals the function at the Chebyshev points."""
    points = interval[0] + (interval[1] - interval[0]) * np.cos((np.arange(order) + 0.5) * np.pi / (2 * order)) ** 2
    series = scipy.fft.dct(function(points)) / order
    series[0] /= 2
    return series


@kernel(_nrt=False)
def _step(
    indptr: np.ndarray,
    indices: np.ndarray,
    entries: np.ndarray,
    diagonal: np.ndarray,
    factors: tuple[float, float, float],
    block: np.ndarray,
    older: np.ndarray,
) -> None:
    scale, shift, keep = factors
    width, last = LANE_BYTES // block.itemsize, len(indices) - 1
    for v in range(len(diagonal)):
        around = splat(block, 0.0)
        for entry in range(indptr[v], indptr[v + 1]):
            prefetch(block, indices[u(min(entry + 24, last))] * width)
            around = multiply_add(splat(block, entries[u(entry)]), load(block, indices[u(entry)] * width), around)
        total = multiply_add(splat(block, keep), load(older, v * width), splat(block, 0.0))
        total = multiply_add(splat(block, scale * diagonal[v] + shift), load(block, v * width), total)
        store(older, v * width, multiply_add(splat(block, -scale), around, total))


@kernel(_nrt=False)
def _add_squares(block: np.ndarray, metric: np.ndarray, squares: np.ndarray) -> None:
    for v in range(len(metric)):
        for column in range(len(squares)):
            squares[column] += metric[v] * block[v, column] * block[v, column]
