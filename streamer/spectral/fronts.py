"""Eliminates all nodes of a large network but a few, by the multifrontal method in nested-dissection order.

The few keep their harmonic distances (Kron reduction), so the factor is never stored and nothing is solved.
"""

from typing import NamedTuple

import numpy as np
import pymetis
from numpy import uint64 as u

from streamer.graph import offsets
from streamer.jit import kernel
from streamer.spectral.network import Network, postorder
from streamer.spectral.rows import SPARE, eliminate_rows, padded

# Limits that keep a front, and the stack of what fronts leave, to about a gigabyte each.
MOST_NEIGHBOURS, MOST_WAITING = 10_000, 150_000_000
MOST_FACTOR_ENTRIES = 1_000_000_000


class Elimination(NamedTuple):
    """Nodes go in `order`, in runs that share a front. The other arrays have an item for each front."""

    order: np.ndarray
    ends: np.ndarray  # the place after its run
    sides: np.ndarray  # the nodes of its run and their neighbours
    parents: np.ndarray  # the place of the first neighbour to go; len(order) if all stay
    entries: int  # of the factor
    seconds: float  # on a nominal core, as are all estimates of work


def ordering_seconds(network: Network) -> float:
    """METIS takes several times longer on a graph with hubs, which it cannot coarsen evenly."""
    entries = len(network.indices)
    hubs = np.diff(network.indptr).max() * network.n_nodes > 30 * entries
    return (3e-6 * network.n_nodes + 5e-7 * entries) * (3 if hubs else 1)


def plan_elimination(network: Network, kept: np.ndarray) -> Elimination | None:
    """How to eliminate every node but `kept`; None as soon as the factor proves too large."""
    order = np.arange(network.n_nodes)
    if len(network.indices):
        order = np.asarray(
            pymetis.nested_dissection(pymetis.CSRAdjacency(network.indptr, network.indices))[0], np.int64
        )
    order = np.concatenate([order[~np.isin(order, kept, kind="table")], kept])
    going = len(order) - len(kept)
    parents, counts, fits = _count_factor(network.indptr, network.indices, order, _places(order), going)
    if not fits:
        return None
    places = postorder(parents, np.arange(going - 1, -1, -1))
    moved = _places(places)
    parents, counts = np.append(places, going)[parents[moved]], counts[moved]
    ends = _front_ends(parents, counts)
    pivots, neighbours, parents = np.diff(ends, prepend=0), counts[ends - 1], parents[ends - 1]
    stacked = neighbours**2 / 2 * (parents < going)
    taken = np.bincount(np.searchsorted(ends, parents, "right"), stacked, len(ends) + 1)[:-1]
    if np.cumsum(stacked - taken).max(initial=0) > MOST_WAITING:
        return None
    sides = pivots + neighbours
    seconds = 5e-11 * np.square(counts, dtype=np.float64).sum() + 2e-9 * np.square(sides).sum()
    return Elimination(order[moved], ends, sides, parents, counts.sum(), seconds)


def reduce_to(network: Network, kept: np.ndarray, plan: Elimination) -> Network:
    """The network on `kept` alone, numbered in their order."""
    order, masses, energies = np.concatenate([plan.order, kept]), network.masses.copy(), network.energies.copy()
    square = network.adjacency()[kept][:, kept].toarray() / 2
    _eliminate_fronts(network._replace(masses=masses, energies=energies), order, _places(order), plan, square)
    square += square.T
    rows, columns = np.nonzero(square)
    indptr = offsets(np.bincount(rows, minlength=len(kept)))
    return Network(indptr, columns.astype(np.int32), square[rows, columns], masses[kept], energies[kept])


def _places(order: np.ndarray) -> np.ndarray:
    places = np.empty_like(order)
    places[order] = np.arange(len(order))
    return places


@kernel
def _count_factor(
    indptr: np.ndarray, indices: np.ndarray, order: np.ndarray, places: np.ndarray, going: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    """The elimination tree and column counts: a row of the factor is the tree's paths up from the row's neighbours."""
    parents, counts = np.full(going, going, np.int64), np.zeros(going, np.int64)
    seen_by = np.full(going, -1, np.int64)
    total = 0
    for row in range(len(order)):
        for entry in range(indptr[order[row]], indptr[order[row] + 1]):
            column = places[u(indices[u(entry)])]
            while column < min(row, going) and seen_by[u(column)] != row:
                seen_by[u(column)] = row
                counts[u(column)] += 1
                total += 1
                if counts[u(column)] > MOST_NEIGHBOURS or total > MOST_FACTOR_ENTRIES:
                    return parents, counts, False
                if counts[u(column)] == 1:
                    parents[u(column)] = min(row, going)
                column = parents[u(column)]
    return parents, counts, True


@kernel
def _front_ends(parents: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """A node shares its parent's front as long as that adds few zeros to the first row of the run."""
    ends, fronts, first = np.empty(len(parents), np.int64), 0, 0
    for end in range(1, len(parents) + 1):
        if end == len(parents) or parents[end - 1] != end or 8 * (end - first + counts[end]) > 9 * counts[first] + 32:
            ends[fronts] = first = end
            fronts += 1
    return ends[:fronts]


@kernel
def _eliminate_fronts(
    network: Network,
    order: np.ndarray,
    places: np.ndarray,
    plan: Elimination,
    square: np.ndarray,
) -> None:
    """Adds the weights that elimination makes between kept nodes to `square`, each on one side of its diagonal.

    A front holds a run of nodes that go, in its last rows, and their neighbours. What elimination leaves among the
    neighbours waits on a stack for the parent's front.
    """
    indptr, indices, weights, masses, energies = network
    going, widest = len(plan.order), 1
    for side in plan.sides:
        widest = max(widest, side)
    front, resistances = np.zeros((widest + 1) * (widest + 32)), np.empty(widest)
    sources, shares = np.empty(SPARE, np.int32), np.empty(SPARE)
    members, rows, row_of = np.empty(widest, np.int64), np.empty(widest, np.int64), np.full(len(order), -1, np.int64)
    waiting = [(-1, members, resistances)]
    start = 0
    for index in range(len(plan.ends)):
        end, side = plan.ends[index], plan.sides[index]
        keep, stride, listed = side - (end - start), padded(side), 0
        for place in range(start, end):
            row_of[place], members[keep + end - 1 - place] = keep + end - 1 - place, place
        for cell in range(side * stride):
            front[u(cell)] = 0.0
        while start <= waiting[-1][0] < end:
            _, neighbours, triangle = waiting.pop()
            cell = 0
            for i in range(len(neighbours)):
                if row_of[neighbours[i]] < 0:
                    row_of[neighbours[i]], members[listed] = listed, neighbours[i]
                    listed += 1
                row = rows[i] = row_of[neighbours[i]]
                for j in range(i):
                    front[u(max(row, rows[u(j)]) * stride + min(row, rows[u(j)]))] += triangle[u(cell + j)]
                cell += i
        for place in range(start, end):
            for entry in range(indptr[order[place]], indptr[order[place] + 1]):
                other = places[indices[entry]]
                if other > place:
                    if row_of[other] < 0:
                        row_of[other], members[listed] = listed, other
                        listed += 1
                    front[row_of[place] * stride + row_of[other]] += weights[entry]

        eliminate_rows(front, stride, side, keep, resistances, sources, shares)
        for row in range(side - 1, keep - 1, -1):
            v = order[members[row]]
            flow = masses[v] * resistances[row]
            for column in range(row):
                masses[u(order[u(members[u(column)])])] += flow * front[u(row * stride + column)]
            energies[order[members[0]]] += energies[v] + flow * masses[v]

        if plan.parents[index] == going:
            for i in range(keep):
                for j in range(i):
                    square[members[i] - going, members[j] - going] += front[i * stride + j]
        else:
            triangle, cell = np.empty(keep * (keep - 1) // 2), 0
            for i in range(keep):
                for j in range(i):
                    triangle[u(cell + j)] = front[u(i * stride + j)]
                cell += i
            waiting.append((plan.parents[index], members[:keep].copy(), triangle))
        for i in range(side):
            row_of[members[i]] = -1
        start = end
