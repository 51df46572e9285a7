"""The depth-based representations of a batch, quantised, with equal vertices merged."""

from typing import NamedTuple

import numpy as np

from streamer.depth.roots import choose_roots
from streamer.depth.shannon import shannon_layers
from streamer.graph import Batch, gather_ranges
from streamer.jit import kernel, signed

# Entropies are counted in whole steps of 2^-20. Symmetric vertices then tie exactly, and float64 distances are exact.
STEPS_PER_UNIT = 2.0**20


class Representations(NamedTuple):
    """Graph g has the distinct rows vectors[pointers[g]:pointers[g + 1]]; `counts` says how many vertices have each."""

    pointers: np.ndarray  # int64
    vectors: np.ndarray  # float32 or float64, a column a layer
    counts: np.ndarray  # int32

    @property
    def sizes(self) -> np.ndarray:
        """The vertices described in each graph, which is also its kernel value with itself."""
        return np.add.reduceat(self.counts, self.pointers[:-1])

    def take(self, positions: np.ndarray) -> "Representations":
        pointers, rows = gather_ranges(self.pointers, positions)
        return Representations(pointers, self.vectors[rows], self.counts[rows])


def represent(batch: Batch, layers: int, most_roots: int, dtype: type = np.float64) -> Representations:
    """Shannon representations round at most `most_roots` vertices of each graph."""
    rows = int(np.minimum(batch.node_counts, most_roots).sum())
    pointers = np.zeros(batch.n_graphs + 1, np.int64)
    vectors: np.ndarray = np.empty((rows, layers), dtype)
    counts = np.empty(rows, np.int32)
    _represent(batch.node_ptr, batch.indptr, batch.indices, most_roots, pointers, vectors, counts)
    return Representations(pointers, vectors[: pointers[-1]], counts[: pointers[-1]])


@kernel
def _represent(
    node_ptr: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    most_roots: int,
    pointers: np.ndarray,
    vectors: np.ndarray,
    counts: np.ndarray,
) -> None:
    for g in range(len(node_ptr) - 1):
        rows, start = indptr[node_ptr[g] : node_ptr[g + 1] + 1], pointers[g]
        pointers[g + 1] = start + represent_graph(rows, indices, most_roots, vectors[start:], counts[start:])


@kernel
def represent_graph(
    indptr: np.ndarray, indices: np.ndarray, most_roots: int, vectors: np.ndarray, counts: np.ndarray
) -> int:
    """Writes one graph's distinct vectors and their counts, and returns how many there are."""
    roots = choose_roots(indptr, indices, most_roots)
    entropies = np.empty((len(roots), vectors.shape[1]))
    shannon_layers(indptr, indices, roots, entropies)
    return merge_equal(entropies, vectors, counts, roots)


@kernel
def merge_equal(entropies: np.ndarray, vectors: np.ndarray, counts: np.ndarray, merged_into: np.ndarray) -> int:
    """Quantises rows into `vectors`, each distinct one once, and notes where each row went. Returns their number."""
    mask = 63
    while mask < 4 * len(entropies):
        mask = 2 * mask + 1
    table = np.full(mask + 1, -1, np.int32)
    distinct = 0
    for row in range(len(entropies)):
        digest = 0
        for layer in range(entropies.shape[1]):
            vectors[distinct, layer] = np.floor(entropies[row, layer] * STEPS_PER_UNIT + 0.5)
            digest = (digest + signed(vectors[distinct, layer])) * 0x2545F4914F6CDD1D
        slot = (digest >> 32) & mask
        while table[slot] >= 0:
            same = True
            for layer in range(entropies.shape[1]):
                same &= vectors[table[slot], layer] == vectors[distinct, layer]
            if same:
                break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], counts[distinct] = distinct, 0
            distinct += 1
        counts[table[slot]] += 1
        merged_into[row] = table[slot]
    return distinct
