"""A simple undirected graph, and a batch of them packed in flat CSR arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from streamer.errors import Refusal
from streamer.jit import kernel, signed

MAX_NODES = 20_000_000
MAX_EDGES = 100_000_000

# Bits of Batch.flags: what a graph came with.
WEIGHTED, NODE_LABELLED, EDGE_LABELLED, MOLECULE = 1, 2, 4, 8

_NO_NODES, _BAD_END, _NEGATIVE_WEIGHT, _INFINITE_WEIGHT, _NAN_WEIGHT, _LABEL_CONFLICT = range(1, 7)
_FAULTS = {
    _NO_NODES: ("empty_graph", "the graph has no nodes"),
    _BAD_END: ("invalid_graph", "edge {} names a node that the graph does not have"),
    _NEGATIVE_WEIGHT: ("invalid_weight", "edge {} has a negative weight"),
    _INFINITE_WEIGHT: ("invalid_weight", "edge {} has an infinite weight"),
    _NAN_WEIGHT: ("invalid_weight", "edge {} has a weight that is NaN"),
    _LABEL_CONFLICT: ("invalid_graph", "edge {} repeats an earlier edge with a conflicting label"),
}

NO_WEIGHTS = np.empty(0, np.float64)
NO_LABELS = np.empty(0, np.int64)


class Batch(NamedTuple):
    """Graph g has the nodes node_ptr[g]:node_ptr[g + 1]; node v's neighbours are indices[indptr[v]:indptr[v + 1]].

    Neighbours are numbered within their graph and in no particular order. `weights` and `edge_labels` follow
    `indices`, and are empty when no graph has any; a graph without them holds 1 and 0 there.
    """

    node_ptr: np.ndarray  # int64
    indptr: np.ndarray  # int64
    indices: np.ndarray  # int32
    weights: np.ndarray  # float64
    node_labels: np.ndarray  # int64 codes (labels.py), atoms in a molecule, 0 where there are none
    edge_labels: np.ndarray  # int64 codes, bond types in a molecule
    flags: np.ndarray  # uint8, one a graph

    @property
    def n_graphs(self) -> int:
        return len(self.flags)

    @property
    def node_counts(self) -> np.ndarray:
        return self.node_ptr[1:] - self.node_ptr[:-1]

    @property
    def edge_counts(self) -> np.ndarray:
        entries = self.indptr[self.node_ptr]
        return (entries[1:] - entries[:-1]) // 2

    def span(self, start: int, stop: int) -> "Batch":
        """Graphs start:stop, sharing memory with this batch."""
        first, last = self.node_ptr[start], self.node_ptr[stop]
        entries = slice(self.indptr[first], self.indptr[last])
        return Batch(
            self.node_ptr[start : stop + 1] - first,
            self.indptr[first : last + 1] - entries.start,
            self.indices[entries],
            self.weights[entries],
            self.node_labels[first:last],
            self.edge_labels[entries],
            self.flags[start:stop],
        )

    def take(self, positions: Sequence[int] | np.ndarray) -> "Batch":
        """The graphs at these positions, in this order."""
        positions = np.asarray(positions, np.int64)
        node_ptr, nodes = gather_ranges(self.node_ptr, positions)
        indptr, entries = gather_ranges(self.indptr, nodes)
        return Batch(
            node_ptr,
            indptr,
            self.indices[entries],
            self.weights[entries] if len(self.weights) else NO_WEIGHTS,
            self.node_labels[nodes],
            self.edge_labels[entries] if len(self.edge_labels) else NO_LABELS,
            self.flags[positions],
        )

    def singles(self) -> Iterator["Batch"]:
        return (self.span(position, position + 1) for position in range(self.n_graphs))


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class Graph:
    """One simple undirected graph. A molecule keeps the SMILES or molfile that it came from as `structure`."""

    batch: Batch
    structure: str | None = None

    @property
    def n_nodes(self) -> int:
        return len(self.batch.node_labels)

    @property
    def n_edges(self) -> int:
        return len(self.batch.indices) // 2

    def __repr__(self) -> str:
        return f"Graph(n_nodes={self.n_nodes}, n_edges={self.n_edges})"


def check_size(n_nodes: int, n_edges: int) -> None:
    """Readers call this with the counts that a record claims, before they allocate for them."""
    for count, limit, what in ((n_nodes, MAX_NODES, "nodes"), (n_edges, MAX_EDGES, "edges")):
        if count > limit:
            raise Refusal("too_large", f"the graph has {count:,} {what}; the limit is {limit:,}")


def offsets(counts: Sequence[int] | np.ndarray) -> np.ndarray:
    """0 and the running totals of `counts`."""
    totals = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=totals[1:])
    return totals


def gather_ranges(pointers: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For chosen rows of a packed array: their new pointers, and the positions of their items."""
    counts = pointers[rows + 1] - pointers[rows]
    packed = offsets(counts)
    return packed, np.repeat(pointers[rows] - packed[:-1], counts) + np.arange(packed[-1])


def concatenate(batches: Sequence[Batch]) -> Batch:
    if len(batches) == 1:
        return batches[0]

    node_ptrs, indptrs, indices, weights, node_labels, edge_labels, flags = (
        zip(*batches, strict=True) if batches else [()] * 7
    )

    def join(parts: Sequence[np.ndarray], dtype: type) -> np.ndarray:
        return np.concatenate(parts) if parts else np.empty(0, dtype)

    def join_optional(parts: Sequence[np.ndarray], absent: np.generic) -> np.ndarray:
        if not any(map(len, parts)):
            return np.empty(0, absent.dtype)
        return np.concatenate([p if len(p) else np.full(len(i), absent) for p, i in zip(parts, indices, strict=True)])

    def join_pointers(parts: Sequence[np.ndarray]) -> np.ndarray:
        """Each part starts again from 0, which is a step that is left out."""
        starts = offsets(list(map(len, parts)))[1:-1]
        return offsets(np.delete(np.diff(join(parts, np.int64)), starts - 1))

    return Batch(
        join_pointers(node_ptrs),
        join_pointers(indptrs),
        join(indices, np.int32),
        join_optional(weights, np.float64(1)),
        join(node_labels, np.int64),
        join_optional(edge_labels, np.int64(0)),
        join(flags, np.uint8),
    )


def build_batch(
    node_ptr: np.ndarray,
    edge_ptr: np.ndarray,
    ends: np.ndarray,
    weights: np.ndarray,
    node_labels: np.ndarray,
    edge_labels: np.ndarray,
    flags: np.ndarray,
) -> tuple[Batch, dict[int, Refusal]]:
    """Simple graphs from edges as they were sent: `ends` is int32, edges x 2, numbered within each graph.

    Direction, loops and edges of weight 0 are dropped; a repeated pair keeps its largest weight. `weights` and
    `edge_labels` follow `ends` or are empty. Returns the sound graphs, and why each other position was refused.
    """
    indptr, indices, kept_weights, kept_labels, faults = simplify(node_ptr, edge_ptr, ends, weights, edge_labels)
    batch = Batch(node_ptr, indptr, indices, kept_weights, node_labels, kept_labels, flags)
    if not len(faults):
        return batch, {}
    refusals = {g: Refusal(_FAULTS[kind][0], _FAULTS[kind][1].format(edge + 1)) for g, kind, edge in faults.tolist()}
    return batch.take(np.delete(np.arange(batch.n_graphs), faults[:, 0])), refusals


@kernel
def _first_fault(n: int, ends: np.ndarray, weights: np.ndarray) -> tuple[int, int]:
    if n == 0:
        return _NO_NODES, 0
    for edge in range(len(ends)):
        if np.uint32(ends[edge, 0]) >= n or np.uint32(ends[edge, 1]) >= n:
            return _BAD_END, edge
    for edge in range(len(weights)):
        if np.isnan(weights[edge]):
            return _NAN_WEIGHT, edge
        if np.isinf(weights[edge]):
            return _INFINITE_WEIGHT, edge
        if weights[edge] < 0:
            return _NEGATIVE_WEIGHT, edge
    return 0, 0


@kernel
def simplify(
    node_ptr: np.ndarray, edge_ptr: np.ndarray, ends: np.ndarray, weights: np.ndarray, edge_labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Buckets each graph's edges by node, then merges the repeats in each bucket. Faults are (graph, kind, edge)."""
    weighted, labelled = len(weights) > 0, len(edge_labels) > 0
    indptr = np.zeros(node_ptr[-1] + 1, np.int64)
    indices = np.empty(2 * len(ends), np.int32)
    kept_weights = np.empty(2 * len(weights), np.float64)
    kept_labels = np.empty(2 * len(edge_labels), np.int64)
    faults = np.empty((len(node_ptr) - 1, 3), np.int64)
    most_nodes = most_edges = n_faults = kept = 0
    for g in range(len(faults)):
        most_nodes = max(most_nodes, node_ptr[g + 1] - node_ptr[g])
        most_edges = max(most_edges, edge_ptr[g + 1] - edge_ptr[g])
    bucket_end = np.empty(most_nodes + 1, np.uint32)
    bucketed = np.empty(2 * most_edges, np.uint32)
    entry_of = np.full(most_nodes, -1, np.int64)

    for g in range(len(faults)):
        n, first = node_ptr[g + 1] - node_ptr[g], edge_ptr[g]
        pairs = ends[first : edge_ptr[g + 1]].view(np.uint32)
        fault, culprit = _first_fault(n, ends[first : edge_ptr[g + 1]], weights[first : edge_ptr[g + 1]])
        listed = 0 if fault else len(pairs)
        bucket_end[: n + 1] = 0
        counts = bucket_end[1:]
        for edge in range(listed):
            counts[pairs[edge, 0]] += 1
            counts[pairs[edge, 1]] += 1
        for node in range(n):
            bucket_end[node + 1] += bucket_end[node]
        for edge in range(listed):
            for side in range(2):
                bucketed[bucket_end[pairs[edge, side]]] = edge
                bucket_end[pairs[edge, side]] += 1

        start = 0
        for node in range(n):
            row = kept
            for edge in bucketed[start : bucket_end[node]]:
                other = np.uint32(pairs[edge, 0] ^ pairs[edge, 1] ^ np.uint32(node))
                if other == node or (weighted and weights[first + edge] == 0):
                    continue
                entry = entry_of[other]
                if entry < row:
                    entry_of[other] = kept
                    indices[np.uint64(kept)] = other
                    if weighted:
                        kept_weights[kept] = weights[first + edge]
                    if labelled:
                        kept_labels[kept] = edge_labels[first + edge]
                    kept += 1
                    continue
                if weighted:
                    kept_weights[entry] = max(kept_weights[entry], weights[first + edge])
                if labelled and kept_labels[entry] != edge_labels[first + edge]:
                    fault, culprit = _LABEL_CONFLICT, signed(edge)
            start = bucket_end[node]
            indptr[node_ptr[g] + node + 1] = kept
        if fault:
            faults[n_faults, 0], faults[n_faults, 1], faults[n_faults, 2] = g, fault, culprit
            n_faults += 1
    return indptr, indices[:kept], kept_weights[:kept], kept_labels[:kept], faults[:n_faults]
