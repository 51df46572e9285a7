"""Eliminates trees and chains, which adds no edges, shortens the spectrum and often leaves little else."""

import numpy as np
from numpy import uint64 as u

from streamer.jit import kernel
from streamer.spectral.network import Network


def peel(network: Network, nodes: np.ndarray) -> tuple[Network, np.ndarray]:
    """A smaller network with the same harmonic distances between `nodes`, and their numbers in it."""
    before = 2 * network.n_nodes
    while network.n_nodes < 0.9 * before:  # merging parallel edges makes new chains
        before = network.n_nodes
        loose = np.diff(network.indptr) <= 2
        loose[nodes] = False
        if not loose.any():
            break
        wanted = np.zeros(before, np.bool_)
        wanted[nodes] = True
        masses, energies = network.masses.copy(), network.energies.copy()
        indices, weights, kept = _peel(network.indptr, network.indices, network.weights, masses, energies, wanted)
        numbers = np.cumsum(kept) - 1
        indptr = _compact(network.indptr, indices, weights, kept, numbers)
        network = Network(indptr, indices[: indptr[-1]], weights[: indptr[-1]], masses[kept], energies[kept])
        nodes = numbers[nodes]
    return network, nodes


@kernel
def _peel(
    indptr: np.ndarray,
    old_indices: np.ndarray,
    old_weights: np.ndarray,
    masses: np.ndarray,
    energies: np.ndarray,
    wanted: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The entries after peeling, in the same rows, with -1 where one is gone; and which nodes are kept."""
    n = len(wanted)
    indices, mirror = np.empty(len(old_indices), np.int32), np.empty(len(old_indices), np.int32)
    weights, kept = np.empty(len(old_indices)), np.full(n, True)
    free, degrees, stack = np.empty(n, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    height = 0
    for v in range(n):
        free[v], degrees[v], stack[height] = indptr[v], indptr[v + 1] - indptr[v], v
        height += degrees[v] <= 2 and not wanted[v]
    for v in range(n):
        for entry in range(indptr[v], indptr[v + 1]):
            a = old_indices[u(entry)]
            if a > v:
                here, there = u(free[v]), u(free[u(a)])
                indices[here], indices[there], mirror[here], mirror[there] = a, v, there, here
                weights[here] = weights[there] = old_weights[u(entry)]
                free[v] += 1
                free[u(a)] += 1

    while height:
        height -= 1
        v, first, last, total = stack[height], -1, -1, 0.0
        kept[v] = False
        for entry in range(indptr[v], indptr[v + 1]):
            if indices[entry] >= 0:
                first, last = entry if first < 0 else first, entry
                total += weights[entry]
        if first < 0:
            continue
        a, b = indices[first], indices[last]
        energies[a] += energies[v] + masses[v] * masses[v] / total
        if a != b:
            masses[a] += masses[v] * weights[first] / total
            masses[b] += masses[v] * weights[last] / total
            from_a, from_b = mirror[first], mirror[last]
            indices[from_a], indices[from_b], mirror[from_a], mirror[from_b] = b, a, from_b, from_a
            weights[from_a] = weights[from_b] = weights[first] / total * weights[last]
            continue
        masses[a] += masses[v]
        indices[mirror[first]] = indices[mirror[last]] = -1
        stacked = degrees[a] <= 2
        degrees[a] -= 1 if first == last else 2
        if degrees[a] <= 2 and not stacked and not wanted[a]:
            stack[height] = a
            height += 1
    return indices, weights, kept


@kernel
def _compact(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, kept: np.ndarray, numbers: np.ndarray
) -> np.ndarray:
    """Closes the gaps in place, renumbers, and adds up parallel edges. Returns the new row pointers."""
    new_indptr, entry_of = np.zeros(numbers[-1] + 2, np.int64), np.full(numbers[-1] + 1, -1, np.int64)
    end = 0
    for v in range(len(kept)):
        if not kept[v]:
            continue
        start = end
        for entry in range(indptr[v], indptr[v + 1]):
            if indices[u(entry)] < 0:
                continue
            a = u(numbers[u(indices[u(entry)])])
            if entry_of[a] >= start:
                weights[entry_of[a]] += weights[u(entry)]
            else:
                entry_of[a], indices[u(end)], weights[u(end)] = end, a, weights[u(entry)]
                end += 1
        new_indptr[numbers[v] + 1] = end
    return new_indptr
