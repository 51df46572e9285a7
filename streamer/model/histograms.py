"""The `auto` preset's features of a batch."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamer.errors import Refusal
from streamer.graph import Batch
from streamer.jit import kernel, signed
from streamer.model.binning import Distances
from streamer.model.blocks import Block, Scope
from streamer.model.counting import count_graph
from streamer.model.rows import Rows
from streamer.model.tallies import FULL, Workspace, make_workspace
from streamer.model.twins import TwinSpace, make_twin_space, merged_distances
from streamer.spectral.exact import SMALL_NODES, Scratch, scratch_for
from streamer.spectral.kinds import HARMONIC
from streamer.spectral.methods import METHODS
from streamer.spectral.pairs import SAMPLE, PairDistances, pair_distances, takes_all_pairs

_RESOLUTION = 0.02  # the relative width of the finest bins
_per_thread = threading.local()

Memory = tuple[Scratch, TwinSpace, Workspace]


class Described(NamedTuple):
    """Features and a method for every graph of a batch. A refused graph has no features."""

    rows: Rows
    methods: np.ndarray
    refusals: dict[int, Refusal]


def block_table(blocks: Sequence[Block]) -> np.ndarray:
    return np.array([(block.scope, block.left, block.right, block.bins) for block in blocks], np.int64)


def count_histograms(batch: Batch, similarities: np.ndarray, blocks: np.ndarray, method: str = "auto") -> Described:
    """One jitted loop does the graphs whose pairs are all counted. It stops at a large one, and when it is full."""
    n_graphs, most_nodes = len(batch.flags), SMALL_NODES if method == "auto" else 0
    pointers, methods = np.zeros(n_graphs + 1, np.int64), np.zeros(n_graphs, np.uint8)
    refusals: dict[int, Refusal] = {}
    room = 8 * len(batch.node_labels) + 8192
    keys, values = np.empty(room, np.int64), np.empty(room, np.uint8)
    graph, admitted, memory = 0, -1, small_graph_memory()
    while True:
        graph, full = count_whole(
            batch, graph, most_nodes, admitted, similarities, blocks, memory, pointers, keys, values
        )
        if graph == n_graphs:
            return Described(Rows(pointers, keys[: pointers[-1]], values[: pointers[-1]]), methods, refusals)
        start = pointers[graph]
        if full:
            keys, values = _with_room(keys, start, len(keys) + 1), _with_room(values, start, len(values) + 1)
            continue
        single = batch.span(graph, graph + 1)
        if method == "auto" and takes_all_pairs(single, HARMONIC, method, SAMPLE)[0]:
            admitted, memory = graph, _memory(len(single.node_labels), len(single.indices))
            continue
        try:
            pairs = distances_of(single, method)
            methods[graph] = METHODS.index(pairs.method)
            own = count_from(single, pairs, similarities[graph], blocks)
            end = start + len(own.keys)
            keys, values = _with_room(keys, start, end - start), _with_room(values, start, end - start)
            keys[start:end], values[start:end] = own.keys, own.values
        except Refusal as refusal:
            refusals[graph], end = refusal, start
        graph += 1
        pointers[graph] = end


def small_graph_memory() -> Memory:
    return _memory(SMALL_NODES, SMALL_NODES**2)


def _memory(n_nodes: int, n_entries: int) -> Memory:
    """Kept from call to call: fresh pages cost more than the counting."""
    size, entries = getattr(_per_thread, "capacity", (0, 0))
    if size < n_nodes or entries < n_entries:
        size, entries = _per_thread.capacity = max(size, -(-n_nodes // 512) * 512), max(entries, n_entries)
        _per_thread.twins, _per_thread.work = make_twin_space(size, entries), make_workspace(size, entries, size)
    return scratch_for(n_nodes), _per_thread.twins, _per_thread.work


def distances_of(single: Batch, method: str = "auto") -> PairDistances:
    return pair_distances(single, method=method, resolution=_RESOLUTION)


def count_from(
    single: Batch, pairs: PairDistances, similarities: np.ndarray, blocks: np.ndarray, absent: int = -1
) -> Rows:
    """One graph's features from the distances among all its nodes, or some."""
    n, size = len(single.node_labels), len(pairs.nodes)
    matrix = np.ascontiguousarray(pairs.distances).ravel()
    distances = Distances(matrix, size, pairs.nodes.astype(np.int64), np.ones(size, np.int32), size)
    work, room, written = make_workspace(n, len(single.indices), size), 2 * n + 8192, FULL
    while written == FULL:
        room *= 4
        keys, values = np.empty(room, np.int64), np.empty(room, np.uint8)
        written = count_graph(single, 0, distances, similarities, blocks, absent, work, keys, values)
    return Rows(np.array([0, written]), keys[:written], values[:written])


def _with_room(array: np.ndarray, used: int, room: int) -> np.ndarray:
    if used + room <= len(array):
        return array
    grown = np.empty(2 * used + room + len(array) // 2, array.dtype)
    grown[:used] = array[:used]
    return grown


@kernel(_nrt=False)
def count_whole(
    batch: Batch,
    first: int,
    most_nodes: int,
    admitted: int,
    similarities: np.ndarray,
    blocks: np.ndarray,
    memory: Memory,
    pointers: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
) -> tuple[int, bool]:
    """Returns the first graph that is not done, and whether for a full output. If not, it is too large."""
    (scratch, twin_space, work), needs_distances, may_merge = memory, False, True
    unknown = Distances(scratch.distances, signed(0), scratch.order, twin_space.members, signed(0))
    for block in range(len(blocks)):
        needs_distances |= blocks[block, 0] < Scope.NODES
        may_merge &= blocks[block, 0] != Scope.BIHARMONIC_PAIRS
    for graph in range(first, len(batch.flags)):
        n, start = batch.node_ptr[graph + 1] - batch.node_ptr[graph], pointers[graph]
        if n > most_nodes and graph != admitted:
            return graph, False
        distances = merged_distances(batch, graph, may_merge, scratch, twin_space) if needs_distances else unknown
        written = count_graph(
            batch, graph, distances, similarities[graph], blocks, signed(-1), work, keys[start:], values[start:]
        )
        if written == FULL:
            return graph, True
        pointers[graph + 1] = start + written
    return len(batch.flags), False
