"""Shannon entropies of the subgraphs within 1, 2, ... steps of a vertex.

Degrees d are counted inside the subgraph, and H = -sum p log p with p = d / sum(d). Only the outermost vertices have
fewer neighbours there than in the graph, so one breadth-first search gives every layer.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamer.jit import kernel, signed
from streamer.simd import popcount

# Sums of d log d are kept as integers on this grid, so that the order of the vertices cannot change them.
_GRID = 2.0**31
_TABLED = 2048
_TERMS = (np.arange(_TABLED) * np.log(np.arange(_TABLED).clip(1)) * _GRID).astype(np.int64)


@kernel(inline="always")
def _term(degree: int) -> int:
    return _TERMS[np.uint64(degree)] if degree < _TABLED else int(degree * np.log(degree) * _GRID)


@kernel(inline="always")
def _entropy(degree_sum: int, term_sum: int) -> float:
    return (_term(degree_sum) - term_sum) / (_GRID * max(degree_sum, 1))


@kernel
def shannon_layers(indptr: np.ndarray, indices: np.ndarray, roots: np.ndarray, out: np.ndarray) -> None:
    """Fills out[i, K - 1] with layer K of roots[i]. `indptr` is one graph's slice of a batch's."""
    n = len(indptr) - 1
    words = (n + 63) // 64
    if n * words <= 2 * (indptr[n] - indptr[0]):
        _search_bit_sets(indptr, indices, roots, out, words)
    else:
        _search_lists(indptr, indices, roots, out)


@kernel
def _without_leaves(indptr: np.ndarray, indices: np.ndarray, roots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A leaf that is no root only adds 1 to the degrees, a layer after its neighbour. Most of a forum is leaves."""
    n, end = len(indptr) - 1, np.uint64(0)
    starts, others = np.zeros(n + 1, np.uint64), np.empty(indptr[n] - indptr[0], np.uint32)
    stays = np.empty(n, np.uint8)
    for node in range(n):
        stays[node] = indptr[node + 1] - indptr[node] > 1
    for root in roots:
        stays[root] = 1
    for node in range(n):
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            other = others[end] = np.uint32(indices[entry])
            end += stays[other]
        starts[node + 1] = end
    return starts, others


@kernel
def _search_lists(indptr: np.ndarray, indices: np.ndarray, roots: np.ndarray, out: np.ndarray) -> None:
    layers, (starts, others) = out.shape[1], _without_leaves(indptr, indices, roots)
    queue = np.empty(len(indptr), np.uint32)
    # Each search counts steps from below the last one's, so that nothing is cleared between them.
    steps = np.zeros(len(indptr), np.int32)
    for row in range(len(roots)):
        zero = -(row + 1) * (layers + 2)
        queue[0], steps[roots[row]] = roots[row], zero
        head, tail, inner_degrees, inner_terms = 0, 1, 0, 0
        for layer in range(layers + 1):
            degrees, terms, rim = inner_degrees, inner_terms, queue[head:tail]
            head = tail
            for node in rim:
                first, last, degree = starts[node], starts[node + 1], indptr[node + 1] - indptr[node]
                inside, leaves = 0, degree - signed(last - first)
                for entry in range(first, last):
                    other = others[entry]
                    step = steps[other]
                    inside += step <= zero + layer
                    queue[np.uint64(tail)] = other
                    tail += step > zero + layer + 1
                    steps[other] = min(step, zero + layer + 1)
                degrees, terms = degrees + inside, terms + _term(inside)
                inner_degrees, inner_terms = inner_degrees + degree + leaves, inner_terms + _term(degree)
            if layer:
                out[row, layer - 1] = _entropy(degrees, terms)


@kernel
def _search_bit_sets(indptr: np.ndarray, indices: np.ndarray, roots: np.ndarray, out: np.ndarray, words: int) -> None:
    n, one = len(indptr) - 1, np.uint64(1)
    sets = np.zeros((n + 3, words), np.uint64)
    ball, rim, reached = n, n + 1, n + 2
    for node in range(n):
        for entry in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            other = np.uint64(indices[entry])
            sets[node, other >> np.uint64(6)] |= one << (other & np.uint64(63))
    for row in range(len(roots)):
        root = np.uint64(roots[row])
        for word in range(words):
            sets[ball, word], sets[reached, word] = 0, sets[root, word]
        sets[ball, root >> np.uint64(6)] = one << (root & np.uint64(63))
        inner_degrees = indptr[root + one] - indptr[root]
        inner_terms = _term(inner_degrees)
        for layer in range(out.shape[1]):
            degrees, terms = inner_degrees, inner_terms
            for word in range(words):
                sets[rim, word] = sets[reached, word] & ~sets[ball, word]
                sets[ball, word] |= sets[reached, word]
            for word in range(words):
                left = sets[rim, word]
                while left:
                    member = np.uint64(64 * word) + trailing_zeros(left)
                    left &= left - one
                    inside = popcount(sets[member, 0] & sets[ball, 0])
                    sets[reached, 0] |= sets[member, 0]
                    for part in range(1, words):
                        inside += popcount(sets[member, part] & sets[ball, part])
                        sets[reached, part] |= sets[member, part]
                    degree = indptr[member + one] - indptr[member]
                    degrees, terms = degrees + inside, terms + _term(inside)
                    inner_degrees, inner_terms = inner_degrees + degree, inner_terms + _term(degree)
            out[row, layer] = _entropy(degrees, terms)
