"""Colour refinement (Weisfeiler-Lehman): names for nodes that depend on their surroundings, not on their numbers."""

import numpy as np

from streamer.jit import kernel
from streamer.labels import mix


@kernel
def refine(
    indptr: np.ndarray, indices: np.ndarray, edge_labels: np.ndarray, colours: np.ndarray, refined: np.ndarray
) -> None:
    """Hashes each node's colour with the multiset of its neighbours' colours, and of edge labels unless empty.

    `indptr` is one graph's slice of a batch's. Colours must be well-mixed hashes, as a multiset is hashed by its sum.
    """
    for node in range(len(indptr) - 1):
        total = 0
        if len(edge_labels):
            for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                total += mix(colours[np.uint32(indices[entry])] + edge_labels[entry])
        else:
            for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
                total += colours[np.uint32(indices[entry])]
        refined[node] = mix(total + (colours[node] >> 7) * 0x2545F4914F6CDD1D)
