"""A sample of nodes whose distances are distributed as those of all nodes."""

import numpy as np
from numpy import uint64 as u

from streamer.jit import kernel
from streamer.spectral.network import Network, search

GRADES = 16


def spread_sample(network: Network, labels: np.ndarray, size: int) -> np.ndarray:
    """One node from each of `size` equal runs of the nodes, ordered by label, then grip, then place in the graph.

    Grip decides distances in a social network, and place in a mesh. The sample comes in order of label and grip, so
    that every second node is a sample too.
    """
    n = network.n_nodes
    size = min(size, n)
    grips = _grips(network.indptr, network.indices, network.weights)
    grades = np.searchsorted(np.sort(grips)[np.arange(1, GRADES) * n // GRADES] * (1 + 1e-9), grips)
    order = np.argsort(grades * n + search(network.indptr, network.indices)[1])
    if labels.any():
        order = order[np.argsort(labels[order], kind="stable")]
    # A fixed step could fall in with the period of a lattice. Steps of the golden ratio fall in with none.
    within = np.arange(1, size + 1) * 0.6180339887498949 % 1
    bounds = np.arange(size + 1) * n // size
    nodes = order[bounds[:-1] + (within * np.diff(bounds)).astype(np.int64)]
    return nodes[np.lexsort((grips[nodes], labels[nodes]))]


@kernel
def _grips(indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each node's conductance to the nodes three steps away, as if the graph were a tree."""
    n = len(indptr) - 1
    one, two, three = np.zeros(n), np.zeros(n), np.zeros(n)
    for v in range(n):
        for entry in range(indptr[v], indptr[v + 1]):
            one[v] += weights[u(entry)]
    for v in range(n):
        for entry in range(indptr[v], indptr[v + 1]):
            weight = weights[u(entry)]
            two[v] += weight * (1 - weight / one[u(indices[u(entry)])])
    for v in range(n):
        for entry in range(indptr[v], indptr[v + 1]):
            weight = weights[u(entry)]
            beyond = max(two[u(indices[u(entry)])] - weight * (1 - weight / one[v]), 0.0)
            three[v] += weight * beyond / (weight + beyond)
    return three
