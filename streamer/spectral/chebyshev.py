"""Chebyshev series of a sparse Laplacian, applied to blocks of columns."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from math import acosh, ceil, inf
from typing import NamedTuple

import numpy as np
import scipy.fft
import scipy.linalg
import scipy.sparse
from numpy import uint64 as u

from streamer.errors import Refusal
from streamer.jit import kernel
from streamer.memory import aligned_zeros
from streamer.simd import STRIP_BYTES, load_strip, multiply, multiply_add, prefetch_strip, splat_strip, store
from streamer.spectral.network import Network

Interval = tuple[float, float]
# add(block, c) adds c B to the block, where B holds the columns that a polynomial is applied to.
Add = Callable[[np.ndarray, float], None]
MOST_ORDER = 2**20
# Up to here a block stays in the cache.
_CACHED_NODES = 8_000
_EVERY_ROW = np.empty(0, np.bool_)


class _Step(NamedTuple):
    """The next block is (scale A + shift I) block + keep older + factor B, and takes the older one's place."""

    scale: float
    shift: float
    keep: float
    factor: float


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
        """For one block, whose rows come from ever slower memory as it grows."""
        n = self.network.n_nodes
        return (len(self.network.indices) + 4 * n) * float(np.interp(n, (4e3, 2e4, 2e5, 1e6), (1, 2, 4, 8))) * 1e-9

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
        """Lanczos, as conjugate gradients on a random vector: a missed eigenvalue would keep its residual up."""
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
        """Zeroed blocks, with a row for each node that is one strip and lies on whole cache lines."""
        return list(aligned_zeros((count, self.network.n_nodes, STRIP_BYTES // np.dtype(dtype).itemsize), dtype))

    def apply(self, series: np.ndarray, interval: Interval, add: Add, blocks: list[np.ndarray]) -> np.ndarray:
        """Σ series[k] T_k(A) B by Clenshaw's rule, in one of the two blocks."""
        scale, shift = 2 / (interval[1] - interval[0]), -(interval[1] + interval[0]) / (interval[1] - interval[0])
        steps = [_Step((2 if k else 1) * scale, (2 if k else 1) * shift, -1.0, c) for k, c in enumerate(series[:-1])]
        return self._recur(series[-1], steps[::-1], add, blocks)[0]

    def polynomial(self, coefficients: Sequence[float], add: Add, blocks: list[np.ndarray]) -> np.ndarray:
        """Σ coefficients[k] A^(k + 1) B by Horner's rule, which is exact on whole numbers."""
        steps = [_Step(1.0, 0.0, 0.0, factor) for factor in (*coefficients[-2::-1], 0.0)]
        return self._recur(coefficients[-1], steps, add, blocks)[0]

    def solve(
        self,
        interval: Interval,
        order: int,
        add: Add,
        norms: np.ndarray,
        blocks: list[np.ndarray],
        needed: Sequence[np.ndarray] = (),
    ) -> np.ndarray:
        """A⁻¹ B by the best polynomial of `order` terms, in one of three blocks. `norms` are B's squared column norms.

        Chebyshev's iteration builds it from its own residuals, which keeps rounding from growing as it would in a sum.
        If only a few rows of the answer are needed, the last steps are confined to `needed`, from `rows_needed`.
        """
        centre, radius = (interval[1] + interval[0]) / 2, (interval[1] - interval[0]) / 2
        steps, boost = [], 2.0
        for _ in range(max(order - 1, len(needed) + 1)):
            boost = 1 / (1 - boost * (radius / centre) ** 2 / 4)
            steps.append(_Step(-boost / centre, boost, 1 - boost, boost / centre))

        # The last step over every row goes by way of the residual, which is checked.
        checked = len(steps) - len(needed) - 1
        newer, older = self._recur(1 / centre, steps[:checked], add, blocks[:2])
        residual, step = blocks[2], steps[checked]
        self._advance(_Step(1.0, 0.0, 0.0, -1.0), add, newer, residual, _EVERY_ROW)
        promised = 1.01 / np.cosh((checked + 1) * np.arccosh(centre / radius))
        noise = np.finfo(newer.dtype).eps * np.sqrt(interval[1] / interval[0])
        sizes, misses = np.sqrt(_finish_step(step, self.metric, newer, residual, older)[:, : len(norms)])
        if not (misses <= promised * np.sqrt(norms) + noise * sizes).all():
            raise unconverged("its residual is larger than its order promises")

        for step, rows in zip(steps[checked + 1 :], needed, strict=True):
            self._advance(step, add, older, newer, rows)
            newer, older = older, newer
        return older

    def rows_needed(self, nodes: np.ndarray) -> list[np.ndarray]:
        """The rows that each of a solve's last steps must compute, for an answer at these nodes."""
        rows = np.zeros(self.network.n_nodes, np.bool_)
        needed: list[np.ndarray] = []
        rows[nodes] = True
        while len(rows) and len(needed) < 2:
            needed.append(rows)
            rows = _widen(self.network.indptr, self.network.indices, rows)
        return needed[::-1]

    def _recur(
        self, first: float, steps: list[_Step], add: Add, blocks: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The last two blocks of a recurrence that starts from first B. Its early steps reach few rows."""
        newer, older = blocks
        newer.fill(0)
        older.fill(0)
        add(newer, first)
        reached = _used_rows(newer.view(np.int64))
        for step in steps:
            if len(reached):
                reached = _widen(self.network.indptr, self.network.indices, reached)
            self._advance(step, add, newer, older, reached)
            newer, older = older, newer
        return newer, older

    def _advance(self, step: _Step, add: Add, block: np.ndarray, older: np.ndarray, rows: np.ndarray) -> None:
        network = self.network
        if block.dtype not in self._entries:
            self._entries[block.dtype] = np.empty(len(network.weights), block.dtype)
            np.divide(network.weights, self.metric.repeat(np.diff(network.indptr)), out=self._entries[block.dtype])
        matrix = network.indptr, network.indices, self._entries[block.dtype], self.diagonal
        _multiply(matrix, step, rows, block.ravel(), older.ravel())
        add(older, step.factor)


def rounding(interval: Interval, dtype: type) -> float:
    """The relative error that arithmetic adds. On real networks it measures at most two thirds of this."""
    return float(np.finfo(dtype).eps) * (4 + interval[1] / interval[0] / 4)


def attainable(interval: Interval) -> float:
    """The least tolerance that a solve is asked to meet."""
    return max(1e-11, 10 * rounding(interval, np.float64))


def inverse_order(interval: Interval, tolerance: float, dtype: type) -> int:
    """Terms for 1 / λ within this relative error, of which T_order(λ) / T_order(0) is the polynomial's part."""
    rate = acosh((interval[1] + interval[0]) / (interval[1] - interval[0]))
    return ceil(acosh(max(1 / (tolerance - rounding(interval, dtype)), 2)) / rate)


def interpolate(function: Callable[[np.ndarray], np.ndarray], interval: Interval, order: int) -> np.ndarray:
    """The series of `order` terms that equals the function at the Chebyshev points."""
    points = interval[0] + (interval[1] - interval[0]) * np.cos((np.arange(order) + 0.5) * np.pi / (2 * order)) ** 2
    series = scipy.fft.dct(function(points)) / order
    series[0] /= 2
    return series


@kernel
def _used_rows(block: np.ndarray) -> np.ndarray:
    used = np.empty(len(block), np.bool_)
    for v in range(len(block)):
        bits = 0
        for column in range(STRIP_BYTES // 8):
            bits |= block[v, column]
        used[v] = bits != 0
    return used


@kernel
def _widen(indptr: np.ndarray, indices: np.ndarray, reached: np.ndarray) -> np.ndarray:
    """The rows reached and their neighbours; empty, for every row, once they are many."""
    wider, entries = np.zeros(len(reached), np.bool_), 0
    for v in range(len(reached)):
        if reached[v]:
            wider[v] = True
            entries += indptr[v + 1] - indptr[v]
            if entries > len(reached):
                return wider[:0]
            for entry in range(indptr[v], indptr[v + 1]):
                wider[u(indices[u(entry)])] = True
    return wider


@kernel(_nrt=False)
def _multiply(
    matrix: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    step: _Step,
    rows: np.ndarray,
    block: np.ndarray,
    older: np.ndarray,
) -> None:
    indptr, indices, entries, diagonal = matrix
    scale, shift, keep, _ = step
    width, last = STRIP_BYTES // block.itemsize, len(indices) - 1
    for v in range(len(diagonal)):
        if len(rows) and not rows[v]:
            continue
        around = splat_strip(block, 0.0)
        for entry in range(indptr[v], indptr[v + 1]):
            if len(diagonal) > _CACHED_NODES:
                prefetch_strip(block, indices[u(min(entry + 32, last))] * width)
            around = multiply_add(
                splat_strip(block, entries[u(entry)]), load_strip(block, indices[u(entry)] * width), around
            )
        total = multiply(splat_strip(block, keep), load_strip(older, v * width)) if keep else splat_strip(block, 0)
        total = multiply_add(splat_strip(block, scale * diagonal[v] + shift), load_strip(block, v * width), total)
        store(older, v * width, multiply_add(splat_strip(block, -scale), around, total))


@kernel
def _finish_step(
    step: _Step, metric: np.ndarray, block: np.ndarray, residual: np.ndarray, older: np.ndarray
) -> np.ndarray:
    """A solve's step, given the residual A block - B. Returns the squared column norms of `block` and `residual`."""
    squares = np.zeros((2, block.shape[1]))
    for v in range(len(metric)):
        for column in range(block.shape[1]):
            value, miss = block[v, column], residual[v, column]
            squares[0, column] += metric[v] * value * value
            squares[1, column] += metric[v] * miss * miss
            older[v, column] = step.scale * miss + step.shift * value + step.keep * older[v, column]
    return squares
