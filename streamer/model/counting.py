"""Jitted counting of one graph's histograms, given its distances."""

import numpy as np

from streamer.colours import refine
from streamer.graph import NODE_LABELLED, Batch
from streamer.jit import kernel
from streamer.jit import unsigned as u
from streamer.labels import ELEMENT_MASK, mix
from streamer.model.binning import (
    LAST_BIN,
    LAST_NEAR_BIN,
    Distances,
    bin_biharmonic,
    bin_harmonic,
    bin_of,
    mean_distances,
    shift_to,
)
from streamer.model.blocks import MOST_BLOCKS, MOST_REFINEMENTS, N_COLOURINGS, Colouring, Scope
from streamer.model.pair_counts import Pairing, count_pairs
from streamer.model.pair_tables import fill_joint_table, no_table
from streamer.model.tallies import FULL, Workspace, salt, tally
from streamer.model.twins import twins_are_joined

# Past this size pairs are counted as a share of all pairs, or every count would reach the top of its byte.
_FULL_COUNT_NODES = 1024


@kernel(_nrt=False)
def count_graph(
    batch: Batch,
    graph: int,
    distances: Distances,
    similarities: np.ndarray,
    blocks: np.ndarray,
    absent: int,
    work: Workspace,
    keys: np.ndarray,
    values: np.ndarray,
) -> int:
    """Writes the features block by block and returns their number, or FULL if they do not fit.

    A row of `blocks` is a Block's fields. The node `absent` is left out of the node counts, to see what it adds.
    """
    indptr = batch.indptr[batch.node_ptr[graph] : batch.node_ptr[graph + 1] + 1]
    n, size = len(indptr) - 1, distances.size
    present = n - (absent >= 0)
    _colour(batch, graph, indptr, blocks, work.colours)
    counted = 0
    for place in range(size):
        counted += distances.members[place]
    node_scale = present / counted
    pair_scale = node_scale * (present - 1) / (counted - 1) if counted > 1 else 1.0
    full_share = min(1.0, _FULL_COUNT_NODES / n) ** 2
    written, binned, bin_range, joint = 0, Scope.NODES.value, (0, 0), no_table()
    for block in range(len(blocks)):
        scope, left, right = blocks[block, 0], work.colours[blocks[block, 1]], work.colours[blocks[block, 2]]
        shift, start = shift_to(blocks[block, 3]), written
        most = n * (MOST_REFINEMENTS + 1) if scope == Scope.NODES else size + len(similarities)
        if written + (min(indptr[n] - indptr[0], size * size) if scope == Scope.EDGES else most) >= len(keys):
            return FULL
        if scope == Scope.BIHARMONIC_PAIRS:
            bin_range = bin_biharmonic(distances, node_scale, work.means, work.bins)
            binned, joint = Scope.BIHARMONIC_PAIRS.value, no_table()
        elif scope <= Scope.EDGES and binned != Scope.PAIRS:
            bin_range = bin_harmonic(distances, work.bins)
            binned, joint = Scope.PAIRS.value, fill_joint_table(distances, blocks, bin_range, work)

        if scope <= Scope.BIHARMONIC_PAIRS:
            last_bin = LAST_NEAR_BIN if scope == Scope.NEAR_PAIRS else LAST_BIN
            pairing = Pairing(
                blocks[block, 1] == blocks[block, 2], shift, bin_range, last_bin, node_scale, pair_scale * full_share
            )
            found = count_pairs(distances, left, right, pairing, joint, work, keys[written:], values[written:])
            if found == FULL:
                return FULL
            written += found
        elif scope == Scope.EDGES:
            listed = _list_edges(indptr, batch.indices, distances, left, shift, work)
            written += tally(listed, pair_scale, work, keys[written:], values[written:])
        elif scope == Scope.CENTRALITY:
            mean_distances(distances, work.means)
            for i in range(size):
                work.tallies[0, i] = left[distances.order[i]] + salt(bin_of(work.means[i]) >> shift)
                work.tallies[1, i] = distances.members[i]
            written += tally(size, node_scale, work, keys[written:], values[written:])
        elif scope == Scope.NODES:
            for colouring in range(Colouring.REFINED.value, blocks[block, 1] + 1):
                listed = 0
                for node in range(n):
                    work.tallies[0, u(listed)], work.tallies[1, u(listed)] = work.colours[colouring, node], 1
                    listed += node != absent
                written += tally(listed, 1.0, work, keys[written:], values[written:])
        else:
            for reference in range(len(similarities)):
                keys[written], values[written] = salt(reference + 1), np.uint8(similarities[reference] * 32 + 0.5)
                written += values[written] > 0
        for feature in range(u(start), u(written)):
            keys[feature] = keys[feature] & -MOST_BLOCKS | block
    return written


@kernel(_nrt=False)
def _colour(batch: Batch, graph: int, indptr: np.ndarray, blocks: np.ndarray, colours: np.ndarray) -> None:
    wanted = 0
    for block in range(len(blocks)):
        wanted |= 1 << blocks[block, 1] | 1 << blocks[block, 2]
    n, labels = len(indptr) - 1, batch.node_labels[batch.node_ptr[graph] :]
    labelled = batch.flags[graph] & NODE_LABELLED
    for colouring in range(N_COLOURINGS):
        if colouring > Colouring.REFINED:
            if wanted >> colouring:
                refine(indptr, batch.indices, batch.edge_labels, colours[colouring - 1], colours[colouring])
        elif wanted >> colouring & (-1 if colouring == Colouring.REFINED else 1):
            for node in range(n):
                name = degree = indptr[node + 1] - indptr[node]
                if colouring == Colouring.NONE:
                    name = 0
                elif colouring == Colouring.DEGREE_OCTAVE:
                    name = np.float64(degree * 1.35).view(np.int64) >> 52
                elif colouring == Colouring.DEGREE_THIRD_OCTAVE:
                    name = np.float64(1.35 * degree * degree * degree).view(np.int64) >> 52
                elif colouring == Colouring.ELEMENT:
                    name = labels[node] & ELEMENT_MASK
                elif colouring == Colouring.LABEL_AND_DEGREE:
                    name = labels[node] + salt(degree)
                elif colouring == Colouring.REFINED and labelled:
                    name = labels[node]
                colours[colouring, node] = mix(name)


@kernel(_nrt=False)
def _list_edges(
    indptr: np.ndarray, indices: np.ndarray, distances: Distances, colours: np.ndarray, shift: int, work: Workspace
) -> int:
    place_of, members, edges, times, listed = work.place_of, distances.members, work.tallies[0], work.tallies[1], 0
    for node in range(len(indptr) - 1):
        place_of[u(node)] = distances.size
    for i in range(distances.size):
        place_of[u(distances.order[i])] = i
    for i in range(distances.size):
        node, ours, row = distances.order[i], members[i], work.bins[i * distances.size :]
        for entry in range(u(indptr[node]), u(indptr[node + 1])):
            other = np.uint32(indices[entry])
            j = u(min(i, place_of[other]))
            edges[u(listed)] = colours[node] + colours[other] + salt(row[j] >> shift)
            times[u(listed)] = ours * members[j]
            listed += j < u(i)
        if ours > 1 and twins_are_joined(distances, i, indptr[node + 1] - indptr[node]):
            edges[listed], times[listed] = 2 * colours[node] + salt(row[i] >> shift), ours * (ours - 1) // 2
            listed += 1
    return listed
