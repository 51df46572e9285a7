"""Jitted counting of one graph's histograms, given its distances.

A feature is a hashed key (the colours of a pair and the bin of its distance) and a byte that grows with its count.
Stored models hold both: changing either needs a new model format.
"""

from typing import Any, NamedTuple

import numpy as np

from streamer.colours import refine
from streamer.graph import NODE_LABELLED, Batch
from streamer.jit import kernel, signed
from streamer.jit import unsigned as u
from streamer.labels import ELEMENT_MASK, mix
from streamer.model.blocks import FINEST_BINS, MOST_BLOCKS, MOST_REFINEMENTS, N_COLOURINGS, Colouring, Scope

# Bins are the leading bits of a float64, so they are nearly logarithmic and cost no logarithm. The factor keeps their
# edges away from the simple fractions that resistances take, where rounding noise would choose the bin.
_OFF_EDGES = np.pi / 3
_OCTAVES = 40  # on each side of 1; distances beyond share the outermost bins
_BIN_ORIGIN = (1023 - _OCTAVES - 1) * FINEST_BINS
_SELF_BIN, _FIRST_BIN, _LAST_BIN = 0, FINEST_BINS, (2 * _OCTAVES + 1) * FINEST_BINS
_LAST_NEAR_BIN = (_OCTAVES + 2) * FINEST_BINS + 19  # a distance of 3.1

# Past this size pairs are counted as a share of all pairs, or every count would reach the top of its byte.
_FULL_COUNT_NODES = 1024
_MOST_BIHARMONIC_TERMS = 1024
FULL = -1


def _damped(counts: Any) -> Any:
    """A fourth root, so that the many common pairs do not drown the few rare ones: 1, 2, 10, 100 become 1, 2, 6, 17."""
    return np.minimum(8 * (np.sqrt(np.sqrt(1 + counts)) - 1) + 0.2, 255)


_TABLED_COUNTS = 1024
_DAMPED = _damped(np.arange(_TABLED_COUNTS)).astype(np.uint8)
_damp = kernel(_damped)


class Distances(NamedTuple):
    """matrix[i * stride + j], for j <= i < size, is between the nodes order[i] and order[j]: all, or a sample."""

    matrix: np.ndarray
    stride: int
    order: np.ndarray
    size: int


class Workspace(NamedTuple):
    colours: np.ndarray  # colourings x nodes
    place_of: np.ndarray  # a node's place in `order`
    bins: np.ndarray  # the full symmetric matrix
    cells: np.ndarray  # counters, all zero between uses
    touched: np.ndarray
    table: np.ndarray  # for hashing
    tallies: np.ndarray
    classes: np.ndarray  # for each side of a pair: the fields below
    means: np.ndarray


_CLASS, _COLOUR, _END, _SORTED, _SORTED_CLASS = range(5)


def make_workspace(n_nodes: int, n_entries: int, size: int) -> Workspace:
    """For graphs up to so many nodes and CSR entries, with distances among `size` nodes."""
    most_items = max(n_nodes, min(n_entries, size * size) // 2)
    return Workspace(
        np.empty((N_COLOURINGS, n_nodes), np.int64),
        np.empty(n_nodes, np.int32),
        np.empty(size * size, np.uint16),
        np.zeros((_LAST_BIN + 1) * 2 * size, np.uint32),
        np.empty((_LAST_BIN + 1) * size + 1, np.uint32),
        np.empty(8 * most_items + 64, np.int32),
        np.empty((2, most_items + 1), np.int64),
        np.empty((2, 5, size + 1), np.int64),
        np.empty(size),
    )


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
    node_scale = present / size
    pair_scale = node_scale * (present - 1) / (size - 1) if size > 1 else 1.0
    full_share = min(1.0, _FULL_COUNT_NODES / n) ** 2
    written, binned = 0, Scope.NODES.value
    for block in range(len(blocks)):
        scope, left, right = blocks[block, 0], work.colours[blocks[block, 1]], work.colours[blocks[block, 2]]
        shift, start = 0, written
        most = n * (MOST_REFINEMENTS + 1) if scope == Scope.NODES else size + len(similarities)
        if written + (min(indptr[n] - indptr[0], size * size) if scope == Scope.EDGES else most) >= len(keys):
            return FULL
        while blocks[block, 3] << shift < FINEST_BINS:
            shift += 1
        if scope == Scope.BIHARMONIC_PAIRS:
            _bin_biharmonic(distances, node_scale, work)
            binned = Scope.BIHARMONIC_PAIRS.value
        elif scope <= Scope.EDGES and binned != Scope.PAIRS:
            _bin_harmonic(distances, work.bins)
            binned = Scope.PAIRS.value

        if scope <= Scope.BIHARMONIC_PAIRS:
            last_bin = _LAST_NEAR_BIN if scope == Scope.NEAR_PAIRS else _LAST_BIN
            sides = (left, right, blocks[block, 1] == blocks[block, 2])
            scales = (node_scale, pair_scale * full_share)
            found = _count_pairs(distances, sides, shift, last_bin, scales, work, keys[written:], values[written:])
            if found == FULL:
                return FULL
            written += found
        elif scope == Scope.EDGES:
            listed = _list_edges(indptr, batch.indices, distances, left, shift, work)
            written += _tally(listed, pair_scale, work, keys[written:], values[written:])
        elif scope == Scope.CENTRALITY:
            _mean_distances(distances, work.means)
            for i in range(size):
                work.tallies[0, i] = left[distances.order[i]] + _salt(_bin_of(work.means[i]) >> shift)
            written += _tally(size, node_scale, work, keys[written:], values[written:])
        elif scope == Scope.NODES:
            for colouring in range(Colouring.REFINED.value, blocks[block, 1] + 1):
                listed = 0
                for node in range(n):
                    work.tallies[0, u(listed)] = work.colours[colouring, node]
                    listed += node != absent
                written += _tally(listed, 1.0, work, keys[written:], values[written:])
        else:
            for reference in range(len(similarities)):
                keys[written], values[written] = _salt(reference + 1), np.uint8(similarities[reference] * 32 + 0.5)
                written += values[written] > 0
        for feature in range(u(start), u(written)):
            keys[feature] = keys[feature] & -MOST_BLOCKS | block
    return written


@kernel(inline="always")
def _salt(number: int) -> int:
    return signed(number) * 0x5851F42D4C957F2D


@kernel(inline="always")
def _bin_of(distance: float) -> int:
    leading = signed(np.float64(distance * _OFF_EDGES).view(np.int64)) >> 47
    return min(max(leading - _BIN_ORIGIN, _FIRST_BIN), _LAST_BIN)


@kernel(inline="always")
def _value_of(count: int, scale: float) -> int:
    return _DAMPED[u(count)] if scale == 1.0 and count < _TABLED_COUNTS else signed(_damp(count * scale))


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
                    name = labels[node] + _salt(degree)
                elif colouring == Colouring.REFINED and labelled:
                    name = labels[node]
                colours[colouring, node] = mix(name)


@kernel(_nrt=False)
def _bin_harmonic(distances: Distances, bins: np.ndarray) -> None:
    size = distances.size
    for i in range(size):
        row, binned = distances.matrix[i * distances.stride :], bins[i * size :]
        for j in range(i):
            binned[u(j)] = _bin_of(row[u(j)])
    _mirror(size, bins)


@kernel(_nrt=False)
def _mirror(size: int, bins: np.ndarray) -> None:
    tile = 32  # rows whose cache lines stay put while they are read downwards
    for first in range(0, size, tile):
        for j in range(min(first + tile, size)):
            for i in range(max(first, j + 1), min(first + tile, size)):
                bins[u(j * size + i)] = bins[u(i * size + j)]
    for i in range(size):
        bins[u(i * size + i)] = _SELF_BIN


@kernel(_nrt=False, fastmath={"reassoc"})
def _mean_distances(distances: Distances, means: np.ndarray) -> None:
    for i in range(distances.size):
        row, total = distances.matrix[i * distances.stride :], 0.0
        for j in range(i):
            total += row[u(j)]
            means[u(j)] += row[u(j)]
        means[i] = total
    for i in range(distances.size):
        means[i] /= distances.size


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _bin_biharmonic(distances: Distances, node_scale: float, work: Workspace) -> None:
    """B(i, j) is the squared length of the difference of rows i and j of L⁺, which is -½ R with its means removed."""
    size, matrix, stride = distances.size, distances.matrix, distances.stride
    _mean_distances(distances, work.means)
    for i in range(size):
        for j in range(i):
            matrix[u(j * stride + i)] = matrix[u(i * stride + j)]
    step = (size + _MOST_BIHARMONIC_TERMS - 1) // _MOST_BIHARMONIC_TERMS
    for i in range(size):
        for j in range(i):
            ours, theirs, offset, total = matrix[i * stride :], matrix[j * stride :], work.means[i] - work.means[j], 0.0
            for term in range(size // step):
                gap = ours[u(term * step)] - theirs[u(term * step)] - offset
                total += gap * gap
            work.bins[u(i * size + j)] = _bin_of(total * step * node_scale / 4)
    _mirror(size, work.bins)


@kernel(_nrt=False)
def _number_distinct(items: np.ndarray, table: np.ndarray, numbers: np.ndarray, distinct: np.ndarray) -> int:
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


@kernel(_nrt=False)
def _tally(listed: int, scale: float, work: Workspace, keys: np.ndarray, values: np.ndarray) -> int:
    """Turns the keys listed in tallies[0] into features."""
    items, counts = work.tallies[0, :listed], work.tallies[1]
    found = _number_distinct(items, work.table, items, keys)
    for number in range(found):
        counts[u(number)] = 0
    for number in items:
        counts[u(number)] += 1
    for number in range(found):
        values[u(number)] = _value_of(counts[u(number)], scale)
    return found


@kernel(_nrt=False)
def _list_edges(
    indptr: np.ndarray, indices: np.ndarray, distances: Distances, colours: np.ndarray, shift: int, work: Workspace
) -> int:
    place_of, listed = work.place_of, 0
    for node in range(len(indptr) - 1):
        place_of[u(node)] = distances.size
    for i in range(distances.size):
        place_of[u(distances.order[i])] = i
    for i in range(distances.size):
        node, row = distances.order[i], work.bins[i * distances.size :]
        for entry in range(u(indptr[node]), u(indptr[node + 1])):
            other = np.uint32(indices[entry])
            j = place_of[other]
            work.tallies[0, u(listed)] = colours[node] + colours[other] + _salt(row[u(min(i, j))] >> shift)
            listed += j < i
    return listed


@kernel(_nrt=False)
def _sort_by_colour(distances: Distances, colours: np.ndarray, table: np.ndarray, side: np.ndarray) -> int:
    size, class_of, ends = distances.size, side[_CLASS], side[_END]
    for i in range(size):
        class_of[i], ends[i + 1] = colours[u(distances.order[i])], 0
    n_classes = _number_distinct(class_of[:size], table, class_of, side[_COLOUR])
    ends[0] = 0
    for i in range(size):
        ends[u(class_of[i] + 1)] += 1
    for number in range(n_classes):
        ends[number + 1] += ends[number]
    for i in range(size):
        place = u(ends[u(class_of[i])])
        side[_SORTED, place], side[_SORTED_CLASS, place] = i, class_of[i]
        ends[u(class_of[i])] += 1
    return n_classes


@kernel(_nrt=False)
def _count_pairs(
    distances: Distances,
    sides: tuple[np.ndarray, np.ndarray, bool],
    shift: int,
    last_bin: int,
    scales: tuple[float, float],
    work: Workspace,
    keys: np.ndarray,
    values: np.ndarray,
) -> int:
    """Takes one left colour at a time, so that its counters, by bin and right colour, are few and need no hashing."""
    left_colours, right_colours, symmetric = sides
    left, right = work.classes[0], work.classes[0 if symmetric else 1]
    n_left = _sort_by_colour(distances, left_colours, work.table, left)
    n_right = n_left if symmetric else _sort_by_colour(distances, right_colours, work.table, right)
    cells, touched, size = work.cells, work.touched, distances.size
    others, other_classes = right[_SORTED], right[_SORTED_CLASS]
    class_bits = 0
    while 1 << class_bits < n_right:
        class_bits += 1
    written = start = 0
    for left_class in range(n_left):
        n_touched = 0
        for place in range(start, left[_END, left_class]):
            row = work.bins[left[_SORTED, place] * size :]
            for other in range(u(place + 1 if symmetric else size)):
                fine = signed(row[u(others[other])])
                cell = u((fine >> shift) << class_bits | other_classes[other])
                count, counted = cells[cell], fine <= last_bin
                cells[cell], touched[u(n_touched)] = count + counted, cell
                n_touched += counted & (count == 0)
        if written + n_touched > len(keys):
            for cell in touched[:n_touched]:
                cells[cell] = 0
            return FULL
        start = left[_END, left_class]
        colour = left[_COLOUR, left_class] * (1 if symmetric else 3)
        for cell in touched[:n_touched]:
            coarse = signed(cell) >> class_bits
            keys[u(written)] = colour + right[_COLOUR, u(cell & ((1 << class_bits) - 1))] + _salt(coarse)
            values[u(written)] = _value_of(cells[cell], scales[0] if coarse == _SELF_BIN else scales[1])
            written += values[u(written)] > 0
            cells[cell] = 0
    return written
