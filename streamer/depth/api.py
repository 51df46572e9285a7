"""Depth-based representations and matches of single graphs. Vertices are numbered in the graph's own order."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from streamer.depth.assignment import assign, mutual_minima
from streamer.depth.matching import MOST_ROOTS
from streamer.depth.representations import STEPS_PER_UNIT, Representations, merge_equal, represent
from streamer.depth.roots import choose_roots
from streamer.depth.shannon import shannon_layers
from streamer.depth.von_neumann import von_neumann_layers
from streamer.errors import StreamerError
from streamer.formats.objects import as_batch
from streamer.graph import Batch, offsets

ENTROPIES = ("shannon", "von_neumann", "von_neumann_quadratic")
MOST_LAYERS = 10_000


def depth_representations(graph: Any, layers: int = 10, entropy: str = "shannon", vertices: Any = None) -> np.ndarray:
    """Vertices x layers: the entropy of the subgraph within 1, 2, ... steps of every vertex, or of `vertices`."""
    single = as_batch([graph])
    every = np.arange(len(single.node_labels))
    return _entropies(single, every if vertices is None else every[vertices], layers, entropy)


def centroid(graph: Any) -> int:
    """The vertex of the largest component whose shortest paths to the others vary least in length."""
    return _centroid(as_batch([graph]))[0]


def expansion_subgraphs(graph: Any) -> list[np.ndarray]:
    """The vertices within 1, 2, ... steps of the centroid, until its component is covered."""
    steps = _centroid(as_batch([graph]))[1]
    order = np.argsort(steps, kind="stable")
    return [order[:end] for end in np.searchsorted(steps[order], np.arange(1, _depth(steps) + 1), side="right")]


def centroid_representation(graph: Any, layers: int | None = None, entropy: str = "shannon") -> np.ndarray:
    """The entropies of the centroid's expansion subgraphs: all of them, or the first `layers`."""
    single = as_batch([graph])
    vertex, steps = _centroid(single)
    return _entropies(single, np.array([vertex]), _depth(steps) if layers is None else layers, entropy)[0]


def corresponding_vertices(left: Any, right: Any, layers: int = 10, entropy: str = "shannon") -> np.ndarray:
    """Every pair of vertices whose distance is the smallest in both its row and its column, one pair a row."""
    (ours, our_groups), (theirs, their_groups) = (
        grouped_representation(as_batch([g]), layers, entropy) for g in (left, right)
    )
    marks = mutual_minima(ours.vectors, theirs.vectors)
    return np.array(sorted((u, v) for i, j in marks for u in our_groups[i] for v in their_groups[j]))


def matched_vertices(
    left: Any, right: Any, layers: int = 10, entropy: str = "shannon", most_roots: int = MOST_ROOTS
) -> np.ndarray:
    """A largest one-to-one choice among the corresponding vertices. The number of its rows is the kernel's value."""
    ours, our_groups = grouped_representation(as_batch([left]), layers, entropy, most_roots)
    theirs, their_groups = grouped_representation(as_batch([right]), layers, entropy, most_roots)
    marks = mutual_minima(ours.vectors, theirs.vectors)
    flow = assign(marks, ours.counts, theirs.counts)
    return np.array(sorted((our_groups[i].pop(), their_groups[j].pop()) for i, j in np.repeat(marks, flow, axis=0)))


def represent_with(batch: Batch, layers: int, entropy: str) -> Representations:
    """`represent` for any entropy."""
    _check(layers, entropy)
    if entropy == "shannon" or not batch.n_graphs:
        return represent(batch, layers, MOST_ROOTS)
    parts = [grouped_representation(single, layers, entropy)[0] for single in batch.singles()]
    return Representations(
        offsets([len(part.counts) for part in parts]),
        np.concatenate([part.vectors for part in parts]),
        np.concatenate([part.counts for part in parts]),
    )


def _check(layers: int, entropy: str) -> None:
    if entropy not in ENTROPIES:
        raise StreamerError(f"entropy must be one of {', '.join(ENTROPIES)}, not {entropy!r}")
    if not isinstance(layers, int | np.integer) or not 1 <= layers <= MOST_LAYERS:
        raise StreamerError(f"layers must be a whole number from 1 to {MOST_LAYERS:,}, not {layers!r}")


def _adjacency(single: Batch) -> sparse.csr_array:
    n = len(single.node_labels)
    return sparse.csr_array((np.ones(len(single.indices)), single.indices, single.indptr), shape=(n, n), copy=True)


def _entropies(single: Batch, roots: np.ndarray, layers: int, entropy: str) -> np.ndarray:
    _check(layers, entropy)
    if entropy != "shannon":
        return von_neumann_layers(_adjacency(single), roots, layers, quadratic=entropy == "von_neumann_quadratic")
    out = np.empty((len(roots), layers))
    for start in range(0, len(roots), MOST_ROOTS):  # the search counts steps in 32 bits
        shannon_layers(single.indptr, single.indices, roots[start : start + MOST_ROOTS], out[start:])
    return out


def grouped_representation(
    single: Batch, layers: int, entropy: str, most_roots: int = MOST_ROOTS
) -> tuple[Representations, list[list[int]]]:
    """One graph's representation, and the vertices behind each of its rows."""
    roots = choose_roots(single.indptr, single.indices, most_roots)
    entropies = _entropies(single, roots, layers, entropy)
    vectors, counts, rows = np.empty_like(entropies), np.empty(len(roots), np.int32), np.empty_like(roots)
    distinct = merge_equal(entropies, vectors, counts, rows)
    groups: list[list[int]] = [[] for _ in range(distinct)]
    for root, row in zip(roots.tolist(), rows.tolist(), strict=True):
        groups[row].append(root)
    return Representations(offsets([distinct]), vectors[:distinct], counts[:distinct]), groups


def _depth(steps: np.ndarray) -> int:
    return max(1, int(steps[np.isfinite(steps)].max()))


def _centroid(single: Batch) -> tuple[int, np.ndarray]:
    """The centroid, and every vertex's steps from it. In a very large graph it is sought among the roots."""
    adjacency = _adjacency(single)
    component = csgraph.connected_components(adjacency)[1]
    sizes = np.bincount(component)[component]
    members = np.flatnonzero(sizes == sizes.max())
    largest = adjacency[members][:, members]
    candidates = members[choose_roots(largest.indptr.astype(np.int64), largest.indices.astype(np.int32), MOST_ROOTS)]

    def spread(vertex: int) -> int:
        steps = csgraph.dijkstra(adjacency, indices=vertex, unweighted=True)
        tally = np.bincount(steps[np.isfinite(steps)].astype(np.int64)).tolist()
        # n times the sum of squared deviations, in whole numbers so that ties are exact.
        return sum(tally) * sum(k * k * n for k, n in enumerate(tally)) - sum(k * n for k, n in enumerate(tally)) ** 2

    spreads = [spread(vertex) for vertex in candidates]
    least = min(spreads)
    tied = candidates[[value == least for value in spreads]]
    # The smallest representation settles a tie, so that numbering cannot change the centroid's.
    entropies = np.round(_entropies(single, tied, min(int(sizes.max()), 100), "shannon") * STEPS_PER_UNIT)
    vertex = int(tied[np.lexsort(entropies.T[::-1])[0]])
    return vertex, csgraph.dijkstra(adjacency, indices=vertex, unweighted=True)
