"""One large graph as a weighted network, which elimination shrinks without changing the distances that remain."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy import uint64 as u

from streamer.graph import Batch, gather_ranges
from streamer.jit import kernel
from streamer.spectral.exact import copy_square, network_distances, scratch_for

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Network(NamedTuple):
    """Distances across components depend on each component's centroid, and so on nodes that are gone.

    Each node starts with mass 1. An eliminated node shares its mass m among its neighbours in proportion to their
    weights, which sum to D, and adds m² / D to the energy of one of them.
    """

    indptr: np.ndarray
    indices: np.ndarray
    weights: np.ndarray
    masses: np.ndarray
    energies: np.ndarray

    @classmethod
    def of(cls, single: Batch) -> "Network":
        n = len(single.indptr) - 1
        weights = single.weights if len(single.weights) else np.ones(len(single.indices))
        return cls(single.indptr, single.indices, weights, np.ones(n), np.zeros(n))

    @property
    def n_nodes(self) -> int:
        return len(self.masses)

    def adjacency(self) -> "csr_array":
        from scipy.sparse import csr_array  # small graphs never wait for this import

        arrays = self.weights, self.indices, self.indptr.astype(np.int32)
        return csr_array(arrays, shape=(self.n_nodes, self.n_nodes))

    def degrees(self) -> np.ndarray:
        return self.adjacency() @ np.ones(self.n_nodes)

    def by_degree(self, nodes: np.ndarray) -> tuple["Network", np.ndarray]:
        """Renumbered, with the new numbers of `nodes`. Rows of like length make loops over them predictable."""
        order = np.argsort(np.diff(self.indptr), kind="stable")
        numbers, (indptr, entries) = np.argsort(order).astype(np.int32), gather_ranges(self.indptr, order)
        rows = indptr, numbers[self.indices[entries]], self.weights[entries]
        return Network(*rows, self.masses[order], self.energies[order]), numbers[nodes].astype(np.int64)

    def components(self) -> np.ndarray:
        return search(self.indptr, self.indices)[0]

    def exact_distances(self, nodes: np.ndarray) -> np.ndarray:
        """Harmonic distances between `nodes`, at the cost of those between all nodes."""
        scratch, square = scratch_for(self.n_nodes), np.empty((len(nodes), len(nodes)))
        stride = network_distances(*self, scratch)
        copy_square(scratch.distances, stride, scratch.row_of[nodes], square.reshape(-1))
        return square


@kernel
def search(indptr: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each node's component, and its place in a tour of the breadth-first forest, which keeps close nodes together."""
    n = len(indptr) - 1
    component, queue, parent = np.full(n, -1, np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
    head = tail = components = 0
    for root in range(n):
        if component[root] >= 0:
            continue
        component[root], parent[root], queue[tail] = components, n, root
        tail += 1
        while head < tail:
            v = queue[head]
            head += 1
            for entry in range(indptr[v], indptr[v + 1]):
                a = u(indices[u(entry)])
                if component[a] < 0:
                    component[a], parent[a], queue[tail] = components, v, a
                    tail += 1
        components += 1
    return component, postorder(parent, queue)


@kernel
def postorder(parent: np.ndarray, downwards: np.ndarray) -> np.ndarray:
    """Places that put each subtree just before its root. A root's parent is n; `downwards` lists parents first."""
    n = len(parent)
    sizes, places = np.full(n + 1, 1, np.int64), np.full(n + 1, n, np.int64)
    for at in range(n - 1, -1, -1):
        sizes[parent[downwards[at]]] += sizes[downwards[at]]
    free_end = np.full(n + 1, n, np.int64)
    for v in downwards:
        places[v] = free_end[v] = free_end[parent[v]] - 1
        free_end[parent[v]] -= sizes[v]
    return places[:n]
