"""Pairs of nodes, counted by the colours of both and the bin of their distance."""

from typing import NamedTuple

import numpy as np

from streamer.jit import kernel, signed
from streamer.jit import unsigned as u
from streamer.model.binning import LAST_BIN, SELF_BIN, Distances, mirror
from streamer.model.pair_tables import Shape, cells_of, classify, fill_table, shape_of, sum_joint_table, twin_pairs
from streamer.model.tallies import (
    CLASS,
    COLOUR,
    END,
    FULL,
    SORTED,
    SORTED_CLASS,
    SORTED_MEMBERS,
    Workspace,
    salt,
    value_of,
)


class Pairing(NamedTuple):
    symmetric: bool  # both ends have one colouring, and a pair counts once
    shift: int  # from the finest bins to this histogram's
    bin_range: tuple[int, int]  # that the graph has
    last_bin: int  # that is counted
    node_scale: float  # for each node's pair with itself
    pair_scale: float


@kernel(_nrt=False)
def count_pairs(
    distances: Distances,
    left_colours: np.ndarray,
    right_colours: np.ndarray,
    pairing: Pairing,
    joint: Shape,
    work: Workspace,
    keys: np.ndarray,
    values: np.ndarray,
) -> int:
    """Writes features from `work.bins`, and returns their number or FULL."""
    left, right = work.classes[0], work.classes[0 if pairing.symmetric else 1]
    n_left = classify(distances, left_colours, work.table, left)
    n_right = n_left if pairing.symmetric else classify(distances, right_colours, work.table, right)
    shape = shape_of(n_left, n_right, pairing.bin_range, pairing.shift)
    if pairing.last_bin == LAST_BIN and 0 < cells_of(shape) <= min(distances.size**2, len(work.cells)):
        if cells_of(joint):
            sum_joint_table(joint, pairing.symmetric, shape, left, right, work)
        else:
            fill_table(distances, work.bins, pairing.symmetric, shape, left, right, work.cells)
        return _empty_table(pairing, shape, left, right, work.cells, keys, values)
    mirror(distances.size, work.bins)
    _sort_by_class(distances, n_left, left)
    if not pairing.symmetric:
        _sort_by_class(distances, n_right, right)
    return _count_by_colour(distances, pairing, n_left, n_right, left, right, work, keys, values)


@kernel(inline="always")
def _write(
    pairing: Pairing, colours: tuple[int, int], coarse: int, count: int, keys: np.ndarray, values: np.ndarray, at: int
) -> int:
    keys[u(at)] = colours[0] * (1 if pairing.symmetric else 3) + colours[1] + salt(coarse)
    value = values[u(at)] = value_of(count, pairing.node_scale if coarse == SELF_BIN else pairing.pair_scale)
    return at + (value > 0)


@kernel(_nrt=False)
def _empty_table(
    pairing: Pairing,
    shape: Shape,
    left: np.ndarray,
    right: np.ndarray,
    cells: np.ndarray,
    keys: np.ndarray,
    values: np.ndarray,
) -> int:
    (n_left, n_right, n_bins, below, _), written = shape, 0
    for a in range(n_left):
        for b in range(a + 1 if pairing.symmetric else n_right):
            if written == FULL or written + n_bins > len(keys):
                written = FULL
                break
            counts, colours = cells[(a * n_right + b) * n_bins :], (left[COLOUR, a], right[COLOUR, b])
            if pairing.symmetric and a != b:
                for place in range(n_bins):
                    counts[u(place)] += cells[u((b * n_right + a) * n_bins + place)]
            for place in range(n_bins):
                coarse = below + place if place else SELF_BIN
                written = _write(pairing, colours, coarse, counts[u(place)], keys, values, written)
    for cell in range(n_left * n_right * n_bins):
        cells[u(cell)] = 0
    return written


@kernel(_nrt=False)
def _sort_by_class(distances: Distances, n_classes: int, side: np.ndarray) -> None:
    class_of, ends = side[CLASS], side[END]
    for number in range(n_classes + 1):
        ends[u(number)] = 0
    for i in range(distances.size):
        ends[u(class_of[i] + 1)] += 1
    for number in range(n_classes):
        ends[number + 1] += ends[number]
    for i in range(distances.size):
        place = u(ends[u(class_of[i])])
        side[SORTED, place], side[SORTED_CLASS, place] = i, class_of[i]
        side[SORTED_MEMBERS, place] = distances.members[i]
        ends[u(class_of[i])] += 1


@kernel(inline="always")
def _add(work: Workspace, cell: int, count: int, n_touched: int) -> int:
    before = work.cells[u(cell)]
    work.cells[u(cell)], work.touched[u(n_touched)] = before + count, cell
    return n_touched + ((before == 0) & (count > 0))


@kernel(_nrt=False)
def _count_by_colour(
    distances: Distances,
    pairing: Pairing,
    n_left: int,
    n_right: int,
    left: np.ndarray,
    right: np.ndarray,
    work: Workspace,
    keys: np.ndarray,
    values: np.ndarray,
) -> int:
    """Takes one left colour at a time, so that its counters, by bin and right colour, are few and need no hashing."""
    size, shift, last_bin = distances.size, pairing.shift, pairing.last_bin
    others, other_classes, other_members = right[SORTED], right[SORTED_CLASS], right[SORTED_MEMBERS]
    class_bits = 0
    while 1 << class_bits < n_right:
        class_bits += 1
    written = start = 0
    for left_class in range(n_left):
        n_touched = 0
        for place in range(start, left[END, left_class]):
            i, ours = left[SORTED, place], left[SORTED_MEMBERS, place]
            row, own_class = work.bins[i * size :], right[CLASS, i]
            within = signed(row[i])
            n_touched = _add(work, SELF_BIN << class_bits | own_class, ours, n_touched)
            if ours > 1 and within <= last_bin:
                cell = (within >> shift) << class_bits | own_class
                n_touched = _add(work, cell, twin_pairs(ours, pairing.symmetric), n_touched)
            for other in range(u(place if pairing.symmetric else size)):
                fine, counted = signed(row[u(others[other])]), others[other] != i
                count = ours * other_members[other] * (counted & (fine <= last_bin))
                n_touched = _add(work, (fine >> shift) << class_bits | other_classes[other], count, n_touched)
        start, fits = left[END, left_class], written + n_touched <= len(keys)
        for cell in work.touched[:n_touched]:
            if fits:
                colours = left[COLOUR, left_class], right[COLOUR, u(cell & ((1 << class_bits) - 1))]
                written = _write(pairing, colours, signed(cell) >> class_bits, work.cells[cell], keys, values, written)
            work.cells[cell] = 0
        if not fits:
            return FULL
    return written
