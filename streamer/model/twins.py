"""Distances with twins merged: nodes with one label and the same neighbours, such as the leaves of a hub.

Social networks are full of them. With each set of m twins as one node, and two joined sets linked by the weight
m m', R(a, b) is the distance of their sets plus (1 - 1/m) / λ for each, and two twins are 2 / λ apart. λ is their
degree, plus 1 if they are joined to each other.
"""

from typing import NamedTuple

import numpy as np

from streamer.colours import number_distinct
from streamer.graph import Batch
from streamer.jit import kernel
from streamer.jit import unsigned as u
from streamer.labels import mix
from streamer.model.binning import Distances
from streamer.spectral.exact import Scratch, network_distances, ordered_distances

_FEWEST_NODES, _FEWEST_ENTRIES = 64, 160  # under both, looking for twins costs more than it saves


class TwinSpace(NamedTuple):
    hashes: np.ndarray  # two rows, each with two places a node
    table: np.ndarray
    nodes: np.ndarray  # a row each: a node's set if it is the set's first, else -1; each set's first; its place's node
    members: np.ndarray  # of each place
    indptr: np.ndarray  # the network of the sets
    indices: np.ndarray
    weights: np.ndarray
    masses: np.ndarray
    offsets: np.ndarray


def make_twin_space(n_nodes: int, n_entries: int) -> TwinSpace:
    return TwinSpace(
        np.empty((2, 2 * n_nodes + 1), np.int64),
        np.empty(16 * n_nodes + 64, np.int32),
        np.empty((3, n_nodes), np.int64),
        np.empty(n_nodes, np.int32),
        np.empty(n_nodes + 1, np.int64),
        np.empty(n_entries + 1, np.int32),
        np.empty(n_entries + 1),
        np.empty(n_nodes),
        np.empty(n_nodes),
    )


@kernel(_nrt=False)
def merged_distances(batch: Batch, graph: int, may_merge: bool, scratch: Scratch, space: TwinSpace) -> Distances:
    """Harmonic distances. Weights and edge labels could tell twins apart, so graphs with either keep all nodes."""
    indptr = batch.indptr[batch.node_ptr[graph] : batch.node_ptr[graph + 1] + 1]
    size = n = len(indptr) - 1
    is_plain = not (len(batch.weights) or len(batch.edge_labels))
    if may_merge and is_plain and (n >= _FEWEST_NODES or indptr[n] - indptr[0] >= _FEWEST_ENTRIES):
        size = _find_sets(indptr, batch.indices, batch.node_labels[batch.node_ptr[graph] :], space)
    if size == n:
        for place in range(n):
            space.members[place] = 1
        return Distances(scratch.distances, ordered_distances(batch, graph, scratch), scratch.order, space.members, n)

    _link_sets(indptr, batch.indices, size, space)
    network = space.indptr[: size + 1], space.indices, space.weights, space.masses, space.masses[:0]
    stride, firsts, order = network_distances(*network, scratch), space.nodes[1], space.nodes[2]
    for i in range(size):
        own, row = scratch.order[i], scratch.distances[i * stride :]
        node, members = firsts[own], space.masses[own]
        within = 2 / max(indptr[node + 1] - indptr[node] + space.hashes[1, own], 1)
        offset = space.offsets[i] = (1 - 1 / members) * within / 2
        for j in range(u(i)):
            row[j] += offset + space.offsets[j]
        order[i], space.members[i], row[i] = node, members, within
    return Distances(scratch.distances, stride, order, space.members, size)


@kernel(inline="always")
def twins_are_joined(distances: Distances, place: int, degree: int) -> bool:
    return distances.matrix[place * distances.stride + place] * (degree + 0.5) < 2


@kernel(_nrt=False)
def _find_sets(indptr: np.ndarray, indices: np.ndarray, labels: np.ndarray, space: TwinSpace) -> int:
    """Fills the sets' first nodes and masses, and in hashes[1] whether their twins are joined. Returns their number."""
    n, set_of, firsts, spare = len(indptr) - 1, space.nodes[0], space.nodes[1], space.hashes[1]
    hashes = space.hashes[0, : 2 * n]  # of each node's neighbours: without itself, then with
    for node in range(n):
        spare[node] = mix(node)
    for node in range(n):
        total = mix(mix(labels[node]) + 1)
        for entry in range(u(indptr[node]), u(indptr[node + 1])):
            total += spare[np.uint32(indices[entry])]
        # Lone nodes are each a component, so they are no twins.
        hashes[2 * node] = total if indptr[node + 1] > indptr[node] else total - spare[node]
        hashes[2 * node + 1] = total + spare[node]
    for number in range(number_distinct(hashes, space.table, hashes, spare)):
        space.table[number] = -1
    size = 0
    for node in range(n):
        apart, joined = space.table[hashes[2 * node]], space.table[hashes[2 * node + 1]]
        if apart < 0 and joined < 0:
            space.table[hashes[2 * node]] = space.table[hashes[2 * node + 1]] = set_of[node] = size
            firsts[size], space.masses[size], spare[size] = node, 1, 0
            size += 1
        else:
            own = max(apart, joined)
            set_of[node], spare[own] = -1, joined >= 0
            space.masses[own] += 1
    return size


@kernel(_nrt=False)
def _link_sets(indptr: np.ndarray, indices: np.ndarray, size: int, space: TwinSpace) -> None:
    set_of, firsts, end = space.nodes[0], space.nodes[1], 0
    space.indptr[0] = 0
    for own in range(size):
        start = end
        for entry in range(u(indptr[firsts[own]]), u(indptr[firsts[own] + 1])):
            other = space.indices[u(end)] = set_of[np.uint32(indices[entry])]
            end += other >= 0
        for entry in range(u(start), u(end)):
            space.weights[entry] = space.masses[own] * space.masses[np.uint32(space.indices[entry])]
        space.indptr[own + 1] = end
