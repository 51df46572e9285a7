"""Colour refinement (Weisfeiler-Lehman): names for nodes that depend on their surroundings, not on their numbers."""

import numpy as np

from streamer.jit import kernel
from streamer.jit import unsigned as u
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


@kernel(_nrt=False)
def number_distinct(items: np.ndarray, table: np.ndarray, numbers: np.ndarray, distinct: np.ndarray) -> int:
    """Lists the distinct hashes among `items`, and each item's place in that list. `numbers` may be `items`."""
    mask = 63
    while mask < 4 * len(items):
        mask = 2 * mask + 1
    for slot in range(mask + 1):
        table[u(slot)] = -1
    found = 0
    for i in range(len(items)):
        item = items[i]
        slot = u(item >> 24 & mask)
        distinct[u(found)] = item
        while True:
            # An empty slot reads as the entry just written, so new and known items take the same branch.
            number = found if table[slot] < 0 else table[slot]
            if distinct[u(number)] == item:
                break
            slot = u((slot + u(1)) & u(mask))
        table[slot] = numbers[i] = number
        found += number == found
    return found
