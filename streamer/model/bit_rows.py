"""Counting, for each column of a bit matrix, how many of some rows have it set.

Rows are added in carry-save adders, 256 columns a vector, with each binary digit of the counts in a vector of its own.
"""

from typing import Any

import numpy as np

from streamer import simd
from streamer.jit import kernel
from streamer.simd import LANES

COLUMNS_A_VECTOR = 8 * LANES
ROWS_AT_ONCE = 8
_ROWS_A_BYTE = 255 // ROWS_AT_ONCE * ROWS_AT_ONCE


@kernel(inline="always")
def set_bit(matrix: np.ndarray, row: int, column: int) -> None:
    """Bit b of a vector's byte j is its column 32 b + j, so that transposed digits come out in order."""
    matrix[row, column // COLUMNS_A_VECTOR * LANES + column % LANES] |= 1 << (column // LANES % 8)


@kernel(_nrt=False)
def add_rows(matrix: np.ndarray, rows: np.ndarray, count: int, sums: np.ndarray) -> None:
    """Adds matrix[rows[:count]] to the 32-bit `sums`. Row 0 must be blank, and `rows` ROWS_AT_ONCE longer."""
    width = matrix.shape[1]
    for item in range(count, count + ROWS_AT_ONCE):
        rows[item] = 0
    for first in range(0, count, _ROWS_A_BYTE):
        for at in range(0, width, LANES):
            d0 = d1 = d2 = d3 = d4 = d5 = d6 = d7 = simd.splat(matrix, 0)
            for item in range(first, min(first + _ROWS_A_BYTE, count), ROWS_AT_ONCE):
                some = rows[np.uint64(item) :]
                d0, twos = _add_pair(d0, matrix, some[0] * width + at, some[1] * width + at)
                d0, more_twos = _add_pair(d0, matrix, some[2] * width + at, some[3] * width + at)
                d1, fours = _add_three(d1, twos, more_twos)
                d0, twos = _add_pair(d0, matrix, some[4] * width + at, some[5] * width + at)
                d0, more_twos = _add_pair(d0, matrix, some[6] * width + at, some[7] * width + at)
                d1, more_fours = _add_three(d1, twos, more_twos)
                d2, carry = _add_three(d2, fours, more_fours)
                d3, carry = _add_two(d3, carry)
                d4, carry = _add_two(d4, carry)
                d5, carry = _add_two(d5, carry)
                d6, carry = _add_two(d6, carry)
                d7 = simd.bit_xor(d7, carry)
            # Transposes each 8 x 8 block of bits: eight digits of eight columns become eight counts.
            (d0, d4), (d1, d5) = _trade(matrix, d0, d4, 4, 0x0F), _trade(matrix, d1, d5, 4, 0x0F)
            (d2, d6), (d3, d7) = _trade(matrix, d2, d6, 4, 0x0F), _trade(matrix, d3, d7, 4, 0x0F)
            (d0, d2), (d1, d3) = _trade(matrix, d0, d2, 2, 0x33), _trade(matrix, d1, d3, 2, 0x33)
            (d4, d6), (d5, d7) = _trade(matrix, d4, d6, 2, 0x33), _trade(matrix, d5, d7, 2, 0x33)
            for pair, (even, odd) in enumerate(((d0, d1), (d2, d3), (d4, d5), (d6, d7))):
                for half, counts in enumerate(_trade(matrix, even, odd, 1, 0x55)):
                    column = 8 * at + (2 * pair + half) * LANES
                    simd.store(sums, column, simd.add(simd.load(sums, column), simd.widen(sums, counts)))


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
