"""A weighted sum of Tanimoto kernels, one a block, between graphs and an indexed set of others.

k(x, y) = (1 + Σ min(x, y)) / (1 + Σ max(x, y)), which is positive definite. min(x, y) is the number of levels
1, 2, ... x that y reaches. Levels that many of the indexed graphs reach are held in rows of bits and added in SIMD;
what a few graphs have beyond those levels is a list in an inverted index.
"""

from typing import NamedTuple

import numpy as np

from streamer.jit import kernel, signed
from streamer.jit import unsigned as u
from streamer.memory import on_huge_pages
from streamer.model.bit_rows import COLUMNS_A_VECTOR, PLANES, fill_rows, room_for, rows_for, sum_minima
from streamer.model.blocks import MOST_BLOCKS
from streamer.model.rows import Rows
from streamer.simd import prefetch

_COLUMNS_A_POSTING = 128  # a row of bits costs as much as a list this many times shorter


class Index(NamedTuple):
    slots: np.ndarray  # int64, a hash table of (key, first posting << 32 | first row << 8 | levels), 0 where empty
    matrix: np.ndarray  # uint8, the rows of bits; row 0 is blank
    postings: np.ndarray  # uint32: graph << 8 | value beyond the levels; 0 ends a list
    totals: np.ndarray  # float32, blocks x graphs
    weights: np.ndarray  # float32, a block


class Expansion(NamedTuple):
    support: Index
    coefficients: np.ndarray  # float32, outputs x graphs; 0 for the index's padding

    def score(self, rows: Rows) -> np.ndarray:
        return expansions(rows, self)


def build_index(rows: Rows, weights: np.ndarray) -> Index:
    width = -(-rows.n_graphs // COLUMNS_A_VECTOR) * COLUMNS_A_VECTOR
    totals = np.zeros((len(weights), width), np.float32)
    totals[:, rows.n_graphs :] = np.inf  # padding is like nothing
    slots, holders = _group_by_key(rows, totals)
    matrix, postings = _split_levels(slots, holders, width)
    slots, matrix, postings, totals = map(on_huge_pages, (slots, matrix, postings, totals))
    return Index(slots, matrix, postings, totals, np.asarray(weights, np.float32))


def similarities(rows: Rows, index: Index, n_indexed: int) -> np.ndarray:
    out = np.empty((rows.n_graphs, index.totals.shape[1]), np.float32)
    _compare(rows, index, out, out[:0], out[:0, :0].copy())
    return out[:, :n_indexed]


@kernel
def expansions(rows: Rows, expansion: Expansion) -> np.ndarray:
    """Σ_s coefficients[o, s] k(x, s) for each output o, and last the largest k(x, s)."""
    index, coefficients = expansion
    out = np.empty((len(rows.pointers) - 1, len(coefficients) + 1), np.float32)
    _compare(rows, index, np.empty((1, coefficients.shape[1]), np.float32), coefficients, out)
    return out


@kernel(inline="always")
def _home(slots: np.ndarray, key: int) -> int:
    return u(key >> 20) & u(len(slots) - 1)


@kernel(inline="always")
def _find(slots: np.ndarray, key: int) -> int:
    slot, mask = _home(slots, key), u(len(slots) - 1)
    while (slots[slot, 0] != key) & (slots[slot, 1] != 0):
        slot = (slot + u(1)) & mask
    return slot


@kernel
def _group_by_key(rows: Rows, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns a table of (key, end << 32 | count), where holders[end - count : end] are graph << 8 | value."""
    slots, distinct = np.zeros((1024, 2), np.int64), 0
    for key in rows.keys:
        slot = _find(slots, key)
        distinct += slots[slot, 1] == 0
        slots[slot, 0] = key
        slots[slot, 1] += 1
        if 5 * distinct > 2 * len(slots):
            old, slots = slots, np.zeros((2 * len(slots), 2), np.int64)
            for place in range(len(old)):
                if old[place, 1]:
                    slot = _find(slots, old[place, 0])
                    slots[slot, 0], slots[slot, 1] = old[place, 0], old[place, 1]
    start = 0
    for place in range(len(slots)):
        count = slots[place, 1]
        slots[place, 1] |= start << 32 if count else 0
        start += count
    holders = np.empty(start, np.uint32)
    for graph in range(len(rows.pointers) - 1):
        for feature in range(rows.pointers[graph], rows.pointers[graph + 1]):
            key, value = rows.keys[feature], rows.values[feature]
            slot = _find(slots, key)
            totals[key & (MOST_BLOCKS - 1), graph] += value
            holders[slots[slot, 1] >> 32] = graph << 8 | value
            slots[slot, 1] += 1 << 32
    return slots, holders


@kernel
def _split_levels(slots: np.ndarray, holders: np.ndarray, width: int) -> tuple[np.ndarray, np.ndarray]:
    longest_list, n_rows, n_postings = 2 + width // _COLUMNS_A_POSTING, 1, 1
    levels, tally = np.zeros(len(slots), np.uint8), np.zeros(256, np.int64)
    for place in range(len(slots)):
        end, count = slots[place, 1] >> 32, slots[place, 1] & 0xFFFFFFFF
        if count > longest_list:
            for holder in holders[end - count : end]:
                tally[holder & 255] += 1
            while count > longest_list and levels[place] < 255 and n_rows < 2**24 - 512:
                levels[place] += 1
                count -= tally[levels[place]]
            tally[:] = 0
            n_rows += rows_for(signed(levels[place]))
        n_postings += count + (slots[place, 1] > 0)

    matrix, postings = np.zeros((n_rows, width // 8), np.uint8), np.zeros(n_postings, np.uint32)
    n_rows = n_postings = 1
    for place in range(len(slots)):
        end, count, top = slots[place, 1] >> 32, slots[place, 1] & 0xFFFFFFFF, signed(levels[place])
        if not count:
            continue
        slots[place, 1] = n_postings << 32 | n_rows << 8 | top
        fill_rows(matrix, n_rows, top, holders[end - count : end])
        for holder in holders[end - count : end]:
            if holder & 255 > top:
                postings[n_postings] = holder - top
                n_postings += 1
        n_rows, n_postings = n_rows + rows_for(top), n_postings + 1
    return matrix, postings


@kernel
def _compare(rows: Rows, index: Index, kernels: np.ndarray, coefficients: np.ndarray, sums: np.ndarray) -> None:
    """Fills a row of `kernels` a graph; or, given coefficients, reuses its one row and fills `sums`."""
    shared, planes = np.empty(index.totals.shape[1], np.int32), np.zeros((PLANES, index.matrix.shape[1]), np.uint8)
    for graph in range(len(rows.pointers) - 1):
        own = slice(rows.pointers[graph], rows.pointers[graph + 1])
        values, row = rows.values[own], kernels[0 if len(coefficients) else graph]
        places = np.empty(2 * len(values) + room_for(len(values)), np.int64)
        _look_up(rows.keys[own], values, index, places)
        _kernel_row(rows.keys[own], values, index, places, planes, shared, row)
        if len(coefficients):
            _summarise(row, coefficients, sums[graph])


@kernel(_nrt=False)
def _look_up(keys: np.ndarray, values: np.ndarray, index: Index, places: np.ndarray) -> None:
    """In loops of their own, many of these cache misses are under way at once."""
    for key in keys:
        prefetch(index.slots, 2 * signed(_home(index.slots, key)))
    for feature in range(len(keys)):
        place = places[feature] = index.slots[_find(index.slots, keys[feature]), 1]
        prefetch(index.postings, (place >> 32) * (values[feature] > place & 255))


@kernel(_nrt=False)
def _kernel_row(
    keys: np.ndarray,
    values: np.ndarray,
    index: Index,
    places: np.ndarray,
    planes: np.ndarray,
    shared: np.ndarray,
    row: np.ndarray,
) -> None:
    """`places` starts with each feature's entry in the table. Its rest is room to list rows in."""
    postings, wanted, room = index.postings, places[len(keys) :], places[2 * len(keys) :]
    for other in range(len(row)):
        row[other] = 0
    feature = 0
    for block in range(len(index.weights)):
        total, n_wanted, n_lists = 1, 0, 0
        while feature < len(keys) and keys[u(feature)] & (MOST_BLOCKS - 1) == block:
            place, value = places[u(feature)], signed(values[u(feature)])
            levels = min(value, place & 255)
            wanted[u(n_wanted)] = (place & 0xFFFFFFFF) << 8 | levels
            places[u(n_lists)] = place >> 32 << 8 | value - levels
            n_lists += (value > levels) & (place != 0)
            feature, total, n_wanted = feature + 1, total + value, n_wanted + (levels > 0)
        sum_minima(index.matrix, wanted[:n_wanted], total, room, planes, shared)
        for place in places[:n_lists]:
            at = u(place >> 8)
            while postings[at]:
                shared[u(postings[at] >> 8)] += min(postings[at] & 255, place & 255)
                at += u(1)
        totals, weight = index.totals[block], index.weights[block]
        for other in range(len(row)):
            both = np.float32(shared[other])
            row[other] += weight * (both + np.float32(1)) / (np.float32(total) + totals[other] - both)


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def _summarise(row: np.ndarray, coefficients: np.ndarray, out: np.ndarray) -> None:
    for output in range(len(coefficients)):
        total, own = np.float32(0), coefficients[output]
        for other in range(len(row)):
            total += own[other] * row[other]
        out[output] = total
    largest = np.int32(0)  # positive floats order as their bits do, and integer maxima vectorise
    for other in range(len(row)):
        largest = max(largest, np.float32(row[other]).view(np.int32))
    out[len(coefficients)] = np.int32(largest).view(np.float32)
