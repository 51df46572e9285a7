"""Counting, for each column of a bit matrix, how many of some rows have it set.

Rows are added in carry-save adders, 256 columns a vector, with each binary digit of the counts in a vector of its own.
"""

from typing import Any

import numpy as np

from streamer import simd
from streamer.jit import kernel
from streamer.simd import LANES

COLUMNS_A_VECTOR = 8 * LANES
_ROWS_AT_ONCE = 8
_ROWS_AHEAD = 16  # rows lie at random in megabytes, so they are fetched this long before they are added
_ROWS_A_BYTE = 255 // _ROWS_AT_ONCE * _ROWS_AT_ONCE
SPARE_ROWS = _ROWS_AHEAD + _ROWS_AT_ONCE


@kernel(inline="always")
def set_bit(matrix: np.ndarray, row: int, column: int) -> None:
    """Bit b of a vector's byte j is its column 32 b + j, so that transposed digits come out in order."""
    matrix[row, column // COLUMNS_A_VECTOR * LANES + column % LANES] |= 1 << (column // LANES % 8)


@kernel(_nrt=False)
def add_rows(matrix: np.ndarray, rows: np.ndarray, count: int, digits: np.ndarray, sums: np.ndarray) -> None:
    """Adds the rows that start at the bytes rows[:count] of `matrix` to the 32-bit `sums`.

    Row 0 must be blank, and `rows` SPARE_ROWS longer. `digits` has a byte a column, and is all zero between calls.
    """
    for item in range(count, count + SPARE_ROWS):
        rows[item] = 0
    for first in range(0, count, _ROWS_A_BYTE):
        for item in range(first, min(first + _ROWS_A_BYTE, count), _ROWS_AT_ONCE):
            _add_eight(matrix, rows[np.uint64(item) :], digits)
        for column in range(0, len(digits), COLUMNS_A_VECTOR):
            _empty_into(sums, digits, column)


@kernel(inline="always")
def _add_eight(matrix: np.ndarray, rows: np.ndarray, digits: np.ndarray) -> None:
    r0, r1, r2, r3, r4, r5, r6, r7 = rows[0], rows[1], rows[2], rows[3], rows[4], rows[5], rows[6], rows[7]
    for at in range(0, matrix.shape[1], LANES):
        for turn in range(4):  # a cache line is two vectors, so each step fetches for half of the rows to come
            simd.prefetch(matrix, rows[np.uint64(_ROWS_AHEAD + turn + at // LANES % 2 * 4)] + at)
        ones, twos, fours = 8 * at, 8 * at + LANES, 8 * at + 2 * LANES
        d0, two = _add_pair(simd.load(digits, ones), matrix, r0 + at, r1 + at)
        d0, other_two = _add_pair(d0, matrix, r2 + at, r3 + at)
        d1, four = _add_three(simd.load(digits, twos), two, other_two)
        d0, two = _add_pair(d0, matrix, r4 + at, r5 + at)
        d0, other_two = _add_pair(d0, matrix, r6 + at, r7 + at)
        d1, other_four = _add_three(d1, two, other_two)
        d2, carry = _add_three(simd.load(digits, fours), four, other_four)
        simd.store(digits, ones, d0)
        simd.store(digits, twos, d1)
        simd.store(digits, fours, d2)
        for place in range(3, 8):
            digit, carry = _add_two(simd.load(digits, ones + place * LANES), carry)
            simd.store(digits, ones + place * LANES, digit)


@kernel(inline="always")
def _empty_into(sums: np.ndarray, digits: np.ndarray, column: int) -> None:
    """Transposes each 8 x 8 block of bits: eight digits of eight columns become eight counts."""
    d0, d4 = _trade(digits, _taken(digits, column, 0), _taken(digits, column, 4), 4, 0x0F)
    d1, d5 = _trade(digits, _taken(digits, column, 1), _taken(digits, column, 5), 4, 0x0F)
    d2, d6 = _trade(digits, _taken(digits, column, 2), _taken(digits, column, 6), 4, 0x0F)
    d3, d7 = _trade(digits, _taken(digits, column, 3), _taken(digits, column, 7), 4, 0x0F)
    (d0, d2), (d1, d3) = _trade(digits, d0, d2, 2, 0x33), _trade(digits, d1, d3, 2, 0x33)
    (d4, d6), (d5, d7) = _trade(digits, d4, d6, 2, 0x33), _trade(digits, d5, d7, 2, 0x33)
    for pair, (even, odd) in enumerate(((d0, d1), (d2, d3), (d4, d5), (d6, d7))):
        for half, counts in enumerate(_trade(digits, even, odd, 1, 0x55)):
            at = column + (2 * pair + half) * LANES
            simd.store(sums, at, simd.add(simd.load(sums, at), simd.widen(sums, counts)))


@kernel(inline="always")
def _taken(digits: np.ndarray, column: int, place: int) -> Any:
    digit = simd.load(digits, column + place * LANES)
    simd.store(digits, column + place * LANES, simd.splat(digits, 0))
    return digit


@kernel(inline="always")
def _add_two(a: Any, b: Any) -> tuple[Any, Any]:
    return simd.bit_xor(a, b), simd.bit_and(a, b)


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
