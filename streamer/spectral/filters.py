"""Distances of every other named kind between chosen nodes of a large graph, from f(L) applied to their columns."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import scipy.sparse
from msgspec.structs import replace
from scipy.linalg.blas import daxpy
from scipy.sparse.linalg import splu

from streamer.errors import Refusal
from streamer.simd import DOUBLES
from streamer.spectral.chebyshev import MOST_ORDER, Interval, Laplacian, attainable, interpolate, inverse_order
from streamer.spectral.distances import MOST_SECONDS, ROUNDING, PairDistances, finished, thinning
from streamer.spectral.family import to_distances
from streamer.spectral.fronts import ordering_seconds, plan_elimination
from streamer.spectral.kinds import Kind
from streamer.spectral.network import Network

TOLERANCE = 1e-9
MOST_FACTOR_ENTRIES = 100_000_000

Filter = Callable[[np.ndarray], np.ndarray]


class _Plan(NamedTuple):
    seconds: float
    method: str
    tolerance: float
    make_filter: Callable[[], Filter]
    step: int = 1
    least_error: float = 0.0


def filtered_pairs(
    network: Network, nodes: np.ndarray, kind: Kind, method: str, bin_width: float | None, seconds: float
) -> PairDistances | None:
    """By the quickest way that `method` allows; None if there is none within this time."""
    planner = _Planner(network, nodes, kind, forced=method == "chebyshev")
    seconds = min(seconds, MOST_SECONDS)
    if method == "chebyshev" or kind.coefficients:
        plan = planner.series(seconds) if method == "chebyshev" else planner.polynomial(seconds)
        return plan and planner.run(plan)

    def attempt(limit: float) -> PairDistances | None:
        if method == "auto" and (plan := planner.series(limit)):
            with suppress(Refusal):
                answer = planner.run(plan)
                return answer if answer.error <= (bin_width or inf) / 2 else None
        return None

    if not kind.solves:
        return attempt(seconds)
    if answer := attempt(min(seconds, 2 * ordering_seconds(network))):
        return answer
    factor = planner.factor(seconds)
    return attempt(factor.seconds if factor else seconds) or (factor and planner.run(factor))


class _Planner:
    """The normalised Laplacian is M^½ A M^-½, so both Laplacians are served by A = M⁻¹ L."""

    def __init__(self, network: Network, nodes: np.ndarray, kind: Kind, forced: bool) -> None:
        self.network, self.nodes, self.kind, self.forced = network, nodes, kind, forced
        self.laplacian = Laplacian(network, kind.normalized)
        # Scaling by degree shortens the spectrum, but suits only a solve.
        self.scaled = Laplacian(network, True) if kind.solves and not kind.normalized else self.laplacian

    def run(self, plan: _Plan) -> PairDistances:
        nodes, apply = self.nodes[plan.step // 2 :: plan.step], plan.make_filter()
        roots, gram = np.sqrt(self.laplacian.metric[nodes]), np.empty((len(nodes), len(nodes)))
        # A polynomial is 0 on the null space already.
        project: Filter = np.asarray if self.kind.coefficients else self.laplacian.project
        for start in range(0, len(nodes), DOUBLES):
            part = slice(start, start + DOUBLES)
            columns, count = np.zeros((self.network.n_nodes, DOUBLES)), len(nodes[part])
            columns[nodes[part], np.arange(count)] = 1 / roots[part]
            gram[part] = project(apply(project(columns)))[nodes, :count].T * roots
        to_distances(gram)
        answer = finished(nodes, gram, plan.method, plan.tolerance)
        return replace(answer, error=max(answer.error, plan.least_error))

    def polynomial(self, seconds: float) -> _Plan | None:
        laplacian, coefficients = self.laplacian, self.kind.coefficients

        def make() -> Filter:
            blocks = laplacian.blocks(2, np.float64)
            return lambda columns: laplacian.polynomial(coefficients, partial(_add, columns), blocks)

        work = self._seconds(len(coefficients))
        return _Plan(work, "sampled", ROUNDING, make) if work <= seconds else None

    def _seconds(self, steps: int) -> float:
        return steps * (2 * self.laplacian.step_seconds() + 1e-5) * len(self.nodes) / DOUBLES

    def series(self, seconds: float) -> _Plan | None:
        kind, laplacian = self.kind, self.scaled

        def plan(interval: Interval) -> _Plan:
            tolerance = max(TOLERANCE, attainable(interval) if interval[0] else 0)
            if kind.solves:
                order = inverse_order(interval, tolerance, np.float64)
                make = partial(self._series_solver, interval, order)
                tolerance, least_error = 10 * kind.solves * tolerance, 0.0
            else:
                series = _truncated(kind, interval, tolerance / 100)
                order = len(series) or MOST_ORDER**2
                make = partial(self._series_filter, series, interval)
                # A series is held to a share of f's largest value, however small the distances are.
                tolerance = ROUNDING if kind.coefficients else tolerance / 10
                least_error = tolerance * kind(np.array(interval)).max()
            work = self._seconds((order + 10) * (kind.solves or 1))
            step = thinning(work, len(self.nodes), self.forced) if len(self.nodes) < self.network.n_nodes else 1
            return _Plan(work / step, "chebyshev", tolerance, make, step, least_error)

        def affordable(interval: Interval) -> bool:
            trial = plan(interval)
            return trial.seconds <= seconds and trial.tolerance <= 1e-3

        # Polynomials and heat are smooth at 0, so they need no estimate of the smallest eigenvalue.
        interval = laplacian.spectrum(affordable) if kind.exponent else (0.0, 2 * laplacian.diagonal.max() or 1.0)
        return plan(interval) if interval and affordable(interval) else None

    def _series_filter(self, series: np.ndarray, interval: Interval) -> Filter:
        blocks = self.scaled.blocks(2, np.float64)
        return lambda columns: self.scaled.apply(series, interval, partial(_add, columns), blocks)

    def _series_solver(self, interval: Interval, order: int) -> Filter:
        laplacian, blocks = self.scaled, self.scaled.blocks(3, np.float64)

        def solve(currents: np.ndarray) -> np.ndarray:
            right = laplacian.project(currents / laplacian.metric[:, None])
            return laplacian.solve(interval, order, partial(_add, right), laplacian.metric @ right**2, blocks)

        return partial(self._repeat, solve)

    def factor(self, seconds: float) -> _Plan | None:
        """SuperLU, with one node of each component grounded."""
        network, degrees = self.network, self.laplacian.degrees
        # SuperLU subtracts, so it loses a weight that is tiny beside the degrees.
        if network.weights.min(initial=inf) < 1e-10 * degrees.max():
            return None
        elimination = plan_elimination(network, self.nodes[:0])
        if elimination is None or elimination.entries > MOST_FACTOR_ENTRIES:
            return None
        solves = len(self.nodes) * self.kind.solves
        work = 5 * elimination.seconds + solves * (1e-9 * elimination.entries + 4e-8 * network.n_nodes)
        order = elimination.order
        order = np.delete(
            order, len(order) - 1 - np.unique(self.laplacian.components[order[::-1]], return_index=True)[1]
        )

        def make() -> Filter:
            matrix = (scipy.sparse.diags_array(degrees) - network.adjacency()).tocsr()[order][:, order].tocsc()
            factor = splu(matrix, "NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True})

            def solve(currents: np.ndarray) -> np.ndarray:
                solution = np.zeros_like(currents)
                solution[order] = factor.solve(currents[order])
                return solution

            return partial(self._repeat, solve)

        return _Plan(work, "sampled", ROUNDING, make) if work <= seconds else None

    def _repeat(self, solve: Filter, columns: np.ndarray) -> np.ndarray:
        for _ in range(self.kind.solves):
            columns = self.laplacian.project(solve(columns * self.laplacian.metric[:, None]))
        return columns


def _add(columns: np.ndarray, block: np.ndarray, factor: float) -> None:
    daxpy(columns.ravel(), block.ravel(), a=factor)


def _truncated(kind: Kind, interval: Interval, tolerance: float) -> np.ndarray:
    """f's series, less a tail that adds up to this share of f's largest value; empty if too long."""
    if kind.coefficients:
        return interpolate(kind, interval, len(kind.coefficients) + 1)
    ends = kind(np.array(interval))
    order = 32
    while order <= MOST_ORDER:
        series = interpolate(kind, interval, order)
        tails = np.cumsum(np.abs(series[::-1]))[::-1]
        # The points can all miss a narrow peak of f, which lies at an end of the interval.
        at_ends = series[::2].sum() + np.array([-1, 1]) * series[1::2].sum()
        if max(tails[3 * order // 4], *np.abs(at_ends - ends)) <= tolerance * ends.max():
            return series[: max(1, np.count_nonzero(tails > tolerance * ends.max()))]
        order *= 2
    return np.empty(0)
