"""Σ min(x, y) over features, for many columns y at once, by adding rows of bits.

Digit d of min(x, y) is the parity of min(x >> d, y >> d). A feature whose y go up to `top` has a row of these parities
for each x >> d: `top` rows for digit 0, then `top >> 1` for digit 1, and so on. A value x takes one row a digit.

Rows are added in carry-save adders, 256 columns a vector. Each digit of the sums is a row of its own, a plane.
A carry waits beside its plane until a second one comes, so that a plane is touched half as often as the one below.
"""

from typing import Any

import numpy as np

from streamer import simd
from streamer.jit import kernel
from streamer.jit import unsigned as u
from streamer.simd import LANES

COLUMNS_A_VECTOR = 8 * LANES
_DIGITS = 8  # of a value
_GROUP = 8  # rows that are added at once
_GROUPS_AHEAD = 4  # rows lie at random in megabytes, so they are fetched this long before they are added
PLANES = 2 * 33  # for each digit of a sum, its plane and the carry that waits


@kernel(inline="always")
def rows_for(top: int) -> int:
    return 2 * top - simd.popcount(u(top))


@kernel(inline="always")
def room_for(n_features: int) -> int:
    return _DIGITS * (n_features + _GROUP)


@kernel(_nrt=False)
def fill_rows(matrix: np.ndarray, first: int, top: int, holders: np.ndarray) -> None:
    """Fills one feature's blank rows, from `first` on. `holders` are column << 8 | y."""
    for digit in range(_DIGITS):
        rows = matrix[first : first + (top >> digit)]
        if not len(rows):
            break
        for holder in holders:
            column, level = holder >> 8, min(holder & 255, top) >> digit
            if level:
                # Bit b of a vector's byte j is its column 32 b + j, so that transposed digits come out in order.
                rows[level - 1, column // COLUMNS_A_VECTOR * LANES + column % LANES] |= 1 << (column // LANES % 8)
        for row in range(len(rows) - 1, 0, -1):  # from who has a level to who reaches it
            _flip(rows[row - 1], rows[row])
        for row in range(1, len(rows)):  # and on to the parity of the levels reached
            _flip(rows[row], rows[row - 1])
        first += len(rows)


@kernel(_nrt=False)
def _flip(row: np.ndarray, bits: np.ndarray) -> None:
    for at in range(0, len(row), LANES):
        simd.store(row, at, simd.bit_xor(simd.load(row, at), simd.load(bits, at)))


@kernel(_nrt=False)
def sum_minima(
    matrix: np.ndarray, wanted: np.ndarray, most: int, room: np.ndarray, planes: np.ndarray, sums: np.ndarray
) -> None:
    """Sets the 32-bit `sums`, of which none is over `most`. Uses up `wanted`: first row << 16 | top << 8 | x.

    Each x is from 1 to its top. Row 0 must be blank. `planes` is PLANES rows like the matrix's, zero between calls.
    """
    n_groups, waiting = _list_rows(wanted, matrix.shape[1], room), 0
    for turn in range(min(n_groups, _GROUPS_AHEAD)):
        for row in _group(room, turn, n_groups)[:_GROUP]:
            simd.prefetch_strip(matrix, row)
    for turn in range(n_groups):
        rows, coming = _group(room, turn, n_groups), _group(room, min(turn + _GROUPS_AHEAD, n_groups - 1), n_groups)
        digit = rows[0] & _DIGITS - 1
        waiting += _GROUP << digit  # has a bit for each plane with a carry beside it
        _add_eight(matrix, rows, coming, planes, digit, digit + 3 + simd.lowest_bit(waiting >> digit + 3))
    for at in range(0, matrix.shape[1], LANES):
        carry = _empty_into(sums, planes, at, 0, simd.splat(planes, 0))
        for lowest in range(8, 32, 8):
            if most >> lowest:
                carry = _empty_into(sums, planes, at, lowest, carry)


@kernel(_nrt=False)
def _list_rows(wanted: np.ndarray, row_bytes: int, rows: np.ndarray) -> int:
    """Lists where each row starts, in groups of one digit, which is added to the first. Returns their number."""
    left, end = len(wanted), 0
    for digit in range(_DIGITS):
        kept = 0
        for item in range(left):
            feature = wanted[u(item)]
            first, top, ours = feature >> 16, feature >> 8 & 255, feature & 255
            rows[u(end + item)] = (first + ours - 1) * row_bytes
            wanted[u(kept)] = first + top << 16 | feature >> 1 & 0x7F7F
            kept += ours > 1
        for item in range(_GROUP):
            rows[u(end + left + item)] = 0
        for _ in range(0, left, _GROUP):
            rows[u(end)] += digit
            end += _GROUP
        left = kept
    return end // _GROUP


@kernel(inline="always")
def _group(rows: np.ndarray, turn: int, n_groups: int) -> np.ndarray:
    """From both ends in turn: rows of high digits are mostly in the cache, and are added while the others come."""
    return rows[u(_GROUP * (n_groups - 1 - (turn >> 1) if turn & 1 else turn >> 1)) :]


@kernel(inline="always")
def _add_eight(
    matrix: np.ndarray, rows: np.ndarray, coming: np.ndarray, planes: np.ndarray, digit: int, last: int
) -> None:
    """The carry comes to rest beside the plane `last`."""
    r0, r1, r2, r3, r4, r5, r6, r7 = rows[0] - digit, rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]
    width = matrix.shape[1]
    for at in range(0, width, LANES):
        for turn in range(4):  # a cache line is two vectors, so each step fetches for half of the rows to come
            simd.prefetch(matrix, coming[u(turn + at // LANES % 2 * 4)] + at)
        ones = 2 * digit * width + at
        twos, fours = ones + 2 * width, ones + 4 * width
        d0, two = _add_pair(simd.load(planes, ones), matrix, r0 + at, r1 + at)
        d0, other_two = _add_pair(d0, matrix, r2 + at, r3 + at)
        d1, four = _add_three(simd.load(planes, twos), two, other_two)
        d0, two = _add_pair(d0, matrix, r4 + at, r5 + at)
        d0, other_two = _add_pair(d0, matrix, r6 + at, r7 + at)
        d1, other_four = _add_three(d1, two, other_two)
        d2, carry = _add_three(simd.load(planes, fours), four, other_four)
        simd.store(planes, ones, d0)
        simd.store(planes, twos, d1)
        simd.store(planes, fours, d2)
        plane, end = fours + 2 * width, 2 * last * width + at
        while plane != end:
            total, carry = _add_three(carry, simd.load(planes, plane), _taken(planes, plane + width))
            simd.store(planes, plane, total)
            plane += 2 * width
        simd.store(planes, end + width, carry)


@kernel(inline="always")
def _empty_into(sums: np.ndarray, planes: np.ndarray, at: int, lowest: int, carry: Any) -> Any:
    """Transposes each 8 x 8 block of bits: eight digits of eight columns become a byte of each one's sum."""
    d0, carry = _digit(planes, at, lowest, carry)
    d1, carry = _digit(planes, at, lowest + 1, carry)
    d2, carry = _digit(planes, at, lowest + 2, carry)
    d3, carry = _digit(planes, at, lowest + 3, carry)
    d4, carry = _digit(planes, at, lowest + 4, carry)
    d5, carry = _digit(planes, at, lowest + 5, carry)
    d6, carry = _digit(planes, at, lowest + 6, carry)
    d7, carry = _digit(planes, at, lowest + 7, carry)
    (d0, d4), (d1, d5) = _trade(planes, d0, d4, 4, 0x0F), _trade(planes, d1, d5, 4, 0x0F)
    (d2, d6), (d3, d7) = _trade(planes, d2, d6, 4, 0x0F), _trade(planes, d3, d7, 4, 0x0F)
    (d0, d2), (d1, d3) = _trade(planes, d0, d2, 2, 0x33), _trade(planes, d1, d3, 2, 0x33)
    (d4, d6), (d5, d7) = _trade(planes, d4, d6, 2, 0x33), _trade(planes, d5, d7, 2, 0x33)
    for pair, (even, odd) in enumerate(((d0, d1), (d2, d3), (d4, d5), (d6, d7))):
        for half, counts in enumerate(_trade(planes, even, odd, 1, 0x55)):
            column, wide = 8 * at + (2 * pair + half) * LANES, simd.widen(sums, counts)
            if lowest:
                wide = simd.add(simd.load(sums, column), simd.shift_left(wide, simd.splat(sums, lowest)))
            simd.store(sums, column, wide)
    return carry


@kernel(inline="always")
def _digit(planes: np.ndarray, at: int, digit: int, carry: Any) -> tuple[Any, Any]:
    plane = 2 * digit * planes.shape[1] + at
    return _add_three(carry, _taken(planes, plane), _taken(planes, plane + planes.shape[1]))


@kernel(inline="always")
def _taken(planes: np.ndarray, at: int) -> Any:
    bits = simd.load(planes, at)
    simd.store(planes, at, simd.splat(planes, 0))
    return bits


@kernel(inline="always")
def _add_three(a: Any, b: Any, c: Any) -> tuple[Any, Any]:
    either = simd.bit_xor(b, c)
    return simd.bit_xor(a, either), simd.bit_or(simd.bit_and(b, c), simd.bit_and(a, either))


@kernel(inline="always")
def _add_pair(digit: Any, matrix: np.ndarray, first: int, second: int) -> tuple[Any, Any]:
    return _add_three(digit, simd.load(matrix, first), simd.load(matrix, second))


@kernel(inline="always")
def _trade(matrix: np.ndarray, low: Any, high: Any, distance: int, mask: int) -> tuple[Any, Any]:
    """Swaps the bits of `high` under the mask with those of `low` that lie `distance` places further up."""
    places = simd.splat(matrix, distance)
    differing = simd.bit_and(simd.bit_xor(simd.shift_right(low, places), high), simd.splat(matrix, mask))
    return simd.bit_xor(low, simd.shift_left(differing, places)), simd.bit_xor(high, differing)
