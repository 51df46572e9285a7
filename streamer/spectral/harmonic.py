"""Harmonic distances between chosen nodes of a large graph: by elimination or by Chebyshev, whichever is less work."""

from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from math import inf

import numpy as np

from streamer.errors import Refusal
from streamer.simd import STRIP_BYTES
from streamer.spectral.chebyshev import Interval, Laplacian, attainable, inverse_order, rounding, unconverged
from streamer.spectral.distances import MOST_SECONDS, PairDistances, finished, thinning, too_much_work
from streamer.spectral.exact import SMALL_NODES
from streamer.spectral.family import to_distances
from streamer.spectral.fronts import Elimination, ordering_seconds, plan_elimination, reduce_to
from streamer.spectral.network import Network
from streamer.spectral.peeling import peel


def harmonic_pairs(
    network: Network, nodes: np.ndarray, method: str, tolerance: float, bin_width: float | None
) -> PairDistances:
    """Chebyshev's error stays within `tolerance` of each distance and within half of `bin_width`."""
    sampled = len(nodes) < network.n_nodes
    network, kept = peel(network, nodes)
    if 2 * SMALL_NODES < network.n_nodes < 100_000:  # a larger one waits on memory, whatever its order
        network, kept = network.by_degree(kept)
    solver = _Solver(network, nodes, kept, tolerance, bin_width or inf, sampled, forced=method == "chebyshev")
    if method == "chebyshev":
        interval = solver.plan(MOST_SECONDS)
        if interval is None:
            raise too_much_work(method)
        return solver.run(interval)
    if network.n_nodes <= max(SMALL_NODES, 2 * len(kept)):
        return finished(nodes, network.exact_distances(kept), "sampled", relative=True)

    # The factor's cost is known only after ordering, so a series that costs little more than that goes ahead.
    last_stage = 7e-11 * len(kept) ** 3
    if method == "auto" and (answer := solver.attempt(2 * ordering_seconds(network) + last_stage)):
        return answer
    elimination: Elimination | None = plan_elimination(network, kept)
    seconds = elimination.seconds + last_stage if elimination else inf
    if method == "auto" and (answer := solver.attempt(seconds)):
        return answer
    if elimination is None or seconds > MOST_SECONDS:
        raise too_much_work(method)
    return finished(
        nodes, reduce_to(network, kept, elimination).exact_distances(np.arange(len(kept))), "sampled", relative=True
    )


@dataclass
class _Solver:
    """Solves for the potentials of a unit current from each kept node to the hub of its component.

    If the series is within ε of 1 / λ on the whole spectrum, every distance is within ε of its own value.
    """

    network: Network
    nodes: np.ndarray
    kept: np.ndarray
    tolerance: float
    bin_width: float
    may_thin: bool
    forced: bool
    failed: bool = False

    @cached_property
    def laplacian(self) -> Laplacian:
        return Laplacian(self.network, scaled=True)

    @cached_property
    def aim(self) -> float:
        """The tolerance. `run` checks the guess that no distance is over 4 / (the least degree)."""
        degrees = self.laplacian.degrees[self.kept]
        return min(self.tolerance, self.bin_width * degrees[degrees > 0].min(initial=inf) / 8)

    def plan(self, seconds: float) -> Interval | None:
        def affordable(interval: Interval) -> bool:
            work, step = self._work(interval)
            return work / step <= min(seconds, MOST_SECONDS) and attainable(interval) <= self._required()

        return self.laplacian.spectrum(affordable)

    def attempt(self, seconds: float) -> PairDistances | None:
        """The answer, if it is estimated to come within this time and then passes its checks."""
        if not self.failed and (interval := self.plan(seconds)):
            with suppress(Refusal):
                return self.run(interval)
            self.failed = True
        return None

    def run(self, interval: Interval) -> PairDistances:
        step = self._work(interval)[1]
        chosen = slice(step // 2, None, step)
        while True:
            tolerance = max(self.aim, attainable(interval))
            answer = finished(
                self.nodes[chosen],
                self._distances(self.kept[chosen], interval, tolerance),
                "chebyshev",
                tolerance,
                relative=True,
            )
            if answer.error <= self.bin_width / 2 or (self.forced and tolerance > self.aim):
                return answer
            if tolerance > self.aim:
                raise unconverged("the bins are finer than its rounding")
            self.aim *= self.bin_width / (4 * answer.error)

    def _required(self) -> float:
        return max(self.aim, 1e-3) if self.forced else self.aim

    def _precision(self, interval: Interval, tolerance: float) -> type:
        degrees = self.laplacian.metric
        in_range = degrees.min() > 1e-15 and degrees.max() < 1e15
        return np.float32 if in_range and rounding(interval, np.float32) <= 0.75 * tolerance else np.float64

    def _work(self, interval: Interval) -> tuple[float, int]:
        tolerance = max(self.aim, attainable(interval))
        dtype = self._precision(interval, tolerance)
        width, steps = STRIP_BYTES // np.dtype(dtype).itemsize, inverse_order(interval, tolerance, dtype)
        seconds = max(steps - 3, 1) * (len(self.kept) / width + 1) * (self.laplacian.step_seconds() + 1e-5)
        step = thinning(seconds, len(self.kept), self.forced, interval[1] / interval[0])
        return seconds, step if self.may_thin else 1

    def _distances(self, kept: np.ndarray, interval: Interval, tolerance: float) -> np.ndarray:
        if self._precision(interval, tolerance) is np.float32:
            with suppress(Refusal):
                return self._solve(kept, interval, tolerance, np.float32)
        with suppress(Refusal):
            return self._solve(kept, interval, tolerance, np.float64)
        # Now and then Lanczos takes two close eigenvalues for one, and its lower bound is a little too high.
        return self._solve(kept, (interval[0] / 2, interval[1]), tolerance, np.float64)

    def _solve(self, kept: np.ndarray, interval: Interval, tolerance: float, dtype: type) -> np.ndarray:
        laplacian = self.laplacian
        blocks, metric, components = laplacian.blocks(3, dtype), laplacian.metric, laplacian.components
        hubs = np.zeros(components.max() + 1, np.int64)
        by_degree = np.argsort(metric, kind="stable")
        np.maximum.at(hubs, components[by_degree], np.arange(len(metric)))
        hubs = by_degree[hubs]
        grounds = hubs[components[kept]]
        order, needed = inverse_order(interval, tolerance, dtype), laplacian.rows_needed(np.append(kept, grounds))

        def potentials(
            cells: np.ndarray | slice, currents: np.ndarray, norms: np.ndarray, needed: list[np.ndarray]
        ) -> np.ndarray:
            def add(block: np.ndarray, factor: float) -> None:
                block.ravel()[cells] += factor * currents

            return laplacian.solve(interval, order, add, norms, blocks, needed)

        gram, width = np.empty((len(kept), len(kept))), blocks[0].shape[1]
        for start in range(0, len(kept), width):
            ends = np.stack([kept[start : start + width], grounds[start : start + width]])
            currents = np.array([[1], [-1]]) * (ends[0] != ends[1]) / metric[ends]
            solution = potentials(
                ends * width + np.arange(ends.shape[1]), currents, np.abs(currents).sum(axis=0), needed
            )
            gram[start : start + width] = (solution[kept] - solution[grounds]).T[: ends.shape[1]]

        apart = components[kept, None] != components[kept]
        to_centroid = gram.diagonal().copy()
        to_distances(gram)
        if apart.any():  # one more column serves every component: the current from its centroid to its hub
            sizes = np.bincount(components, self.network.masses)
            currents = self.network.masses / sizes[components]
            currents[hubs] = 0
            currents[hubs] = -np.bincount(components, currents)
            norm = np.array([currents @ (currents / metric)])
            field = potentials(slice(0, None, width), currents / metric, norm, [])[:, 0].astype(np.float64)
            energies = (
                np.bincount(components, currents * field) + np.bincount(components, self.network.energies) / sizes**2
            )
            to_centroid += energies[components[kept]] - 2 * (field[kept] - field[grounds])
            gram[apart] = np.maximum(to_centroid[:, None] + to_centroid, 0)[apart]
        return gram
