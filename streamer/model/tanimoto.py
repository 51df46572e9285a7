"""A weighted sum of Tanimoto kernels, one a block, between graphs and an indexed set of others.

k(x, y) = (1 + Σ min(x, y)) / (1 + Σ max(x, y)), which is positive definite. Features that many of the indexed graphs
share are rows of a byte matrix, compared in SIMD; the rest are lists in an inverted index.
"""

from typing import NamedTuple

import numpy as np
from numpy import uint64 as u

from streamer import simd
from streamer.jit import kernel
from streamer.model.blocks import MOST_BLOCKS
from streamer.model.rows import Rows
from streamer.simd import LANES

_LANES_A_POSTING = 48  # a byte row costs as much as a list this many times shorter
_ROWS_AT_ONCE = 4
_MOST_SHARED = 2**16 - 1 - 255 * _ROWS_AT_ONCE  # sums are 16 bits wide, and are emptied before they can overflow


class Index(NamedTuple):
    slots: np.ndarray  # int64, a hash table of (key, place); place is 0 if empty, -row, or start << 24 | length
    matrix: np.ndarray  # uint8, common features x graphs; row 0 is blank
    postings: np.ndarray  # uint32: graph << 8 | value
    totals: np.ndarray  # float32, blocks x graphs
    weights: np.ndarray  # float32, a block


def build_index(rows: Rows, weights: np.ndarray) -> Index:
    width = -(-rows.n_graphs // LANES) * LANES
    totals = np.zeros((len(weights), width), np.float32)
    return Index(*_invert(rows, totals), totals, np.asarray(weights, np.float32))


def similarities(rows: Rows, index: Index, n_indexed: int) -> np.ndarray:
    out = np.empty((rows.n_graphs, index.totals.shape[1]), np.float32)
    _compare(rows, index, out, out[:0], out[:0, :0].copy())
    return out[:, :n_indexed]


def expansions(rows: Rows, index: Index, coefficients: np.ndarray) -> np.ndarray:
    """Σ_s coefficients[o, s] k(x, s) for each output o, and last the largest k(x, s). Padding must weigh 0."""
    out = np.empty((len(rows.pointers) - 1, len(coefficients) + 1), np.float32)
    _compare(rows, index, np.empty((1, coefficients.shape[1]), np.float32), coefficients, out)
    return out


@kernel(inline="always")
def _find(slots: np.ndarray, key: int) -> int:
    mask = u(len(slots) - 1)
    slot = u(key >> 20) & mask
    while (slots[slot, 0] != key) & (slots[slot, 1] != 0):
        slot = (slot + u(1)) & mask
    return slot  # type: ignore[return-value]


@kernel
def _invert(rows: Rows, totals: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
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

    width, n_rows, n_postings = totals.shape[1], 1, 0
    for place in range(len(slots)):
        holders = slots[place, 1]
        if holders > 2 + width // _LANES_A_POSTING:
            slots[place, 1] = -n_rows
            n_rows += 1
        elif holders:
            slots[place, 1] = (n_postings + 1) << 24
            n_postings += holders
    matrix, postings = np.zeros((n_rows, width), np.uint8), np.empty(n_postings + 1, np.uint32)
    for graph in range(len(rows.pointers) - 1):
        for feature in range(rows.pointers[graph], rows.pointers[graph + 1]):
            key, value = rows.keys[feature], rows.values[feature]
            slot = _find(slots, key)
            place = slots[slot, 1]
            totals[key & (MOST_BLOCKS - 1), graph] += value
            if place < 0:
                matrix[-place, graph] = value
            else:
                postings[(place >> 24) + (place & 0xFFFFFF)] = graph << 8 | value
                slots[slot, 1] += 1
    for graph in range(len(rows.pointers) - 1, width):
        for block in range(len(totals)):
            totals[block, graph] = np.inf  # padding is like nothing
    return slots, matrix, postings


@kernel
def _compare(rows: Rows, index: Index, kernels: np.ndarray, coefficients: np.ndarray, sums: np.ndarray) -> None:
    """Fills a row of `kernels` a graph; or, given coefficients, reuses its one row and fills `sums`."""
    width, most = index.totals.shape[1], 0
    for graph in range(len(rows.pointers) - 1):
        most = max(most, rows.pointers[graph + 1] - rows.pointers[graph])
    narrow, shared = np.zeros(width, np.uint16), np.zeros(width, np.float32)
    found = np.empty((2, 2, most + _ROWS_AT_ONCE), np.int64)
    for graph in range(len(rows.pointers) - 1):
        row = kernels[0 if len(coefficients) else graph]
        own = slice(rows.pointers[graph], rows.pointers[graph + 1])
        _kernel_row(rows.keys[own], rows.values[own], index, found, narrow, shared, row)
        if len(coefficients):
            _summarise(row, coefficients, sums[graph])


@kernel(_nrt=False)
def _kernel_row(
    keys: np.ndarray,
    values: np.ndarray,
    index: Index,
    found: np.ndarray,
    narrow: np.ndarray,
    shared: np.ndarray,
    row: np.ndarray,
) -> None:
    common, rare = found[0], found[1]
    for other in range(len(row)):
        row[other] = 0
    feature = 0
    for block in range(len(index.weights)):
        total = np.float32(1)
        while True:
            n_common = n_rare = summed = 0
            while feature < len(keys) and keys[u(feature)] & (MOST_BLOCKS - 1) == block and summed < _MOST_SHARED:
                place, value = index.slots[_find(index.slots, keys[u(feature)]), 1], values[u(feature)]
                common[0, u(n_common)], common[1, u(n_common)] = -place, value
                rare[0, u(n_rare)], rare[1, u(n_rare)] = place, value
                n_common, n_rare = n_common + (place < 0), n_rare + (place > 0)
                feature, summed = feature + 1, summed + value
            total += np.float32(summed)
            _add_common(index.matrix, common, n_common, narrow)
            for item in range(n_rare):
                start, value = rare[0, item] >> 24, rare[1, item]
                for at in range(u(start), u(start + (rare[0, item] & 0xFFFFFF))):
                    posting = index.postings[at]
                    narrow[u(posting >> 8)] += min(posting & 255, value)
            if summed < _MOST_SHARED:
                break
            for other in range(len(row)):
                shared[other] += np.float32(narrow[other])
                narrow[other] = 0
        totals, weight = index.totals[block], index.weights[block]
        for other in range(len(row)):
            both = shared[other] + np.float32(narrow[other])
            row[other] += weight * (both + np.float32(1)) / (total + totals[other] - both)
            shared[other], narrow[other] = 0, 0


@kernel(_nrt=False)
def _add_common(matrix: np.ndarray, common: np.ndarray, n_common: int, sums: np.ndarray) -> None:
    width = len(sums)
    for item in range(n_common, n_common + _ROWS_AT_ONCE):
        common[0, item] = common[1, item] = 0
    for item in range(0, n_common, _ROWS_AT_ONCE):
        rows, values = common[0, item:], common[1, item:]
        starts = (rows[0] * width, rows[1] * width, rows[2] * width, rows[3] * width)
        a, b = simd.splat(matrix, values[0]), simd.splat(matrix, values[1])
        c, d = simd.splat(matrix, values[2]), simd.splat(matrix, values[3])
        fits_a_byte = values[0] + values[1] + values[2] + values[3] < 256
        for at in range(0, width, LANES):
            first = simd.minimum(simd.load(matrix, starts[0] + at), a)
            second = simd.minimum(simd.load(matrix, starts[1] + at), b)
            third = simd.minimum(simd.load(matrix, starts[2] + at), c)
            fourth = simd.minimum(simd.load(matrix, starts[3] + at), d)
            if fits_a_byte:
                total = simd.widen(sums, simd.add(simd.add(first, second), simd.add(third, fourth)))
            else:
                total = simd.add(simd.widen(sums, first), simd.widen(sums, second))
                total = simd.add(total, simd.add(simd.widen(sums, third), simd.widen(sums, fourth)))
            simd.store(sums, at, simd.add(simd.load(sums, at), total))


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
