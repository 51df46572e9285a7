"""Elimination on a dense lower triangle of weights, row by row from the last."""

import numpy as np
from numpy import uint64 as u

from streamer.jit import kernel
from streamer.simd import DOUBLES, load_strip, multiply_add, splat_strip, store

PANEL = 48
# The room that `eliminate_rows` needs in `sources` and `shares`.
SPARE = 3 * PANEL


@kernel
def padded(n: int) -> int:
    """A row length for n doubles: whole strips, and no multiple of a large power of two, which would thrash caches."""
    stride = (n + DOUBLES - 1) // DOUBLES * DOUBLES
    return stride + 8 if stride % 64 == 0 else stride


@kernel(_nrt=False, inline="always")
def add_rows(
    matrix: np.ndarray,
    stride: int,
    row: int,
    sources: np.ndarray,
    shares: np.ndarray,
    span: tuple[int, int],
    keep: bool,
) -> None:
    """matrix[row, :row] = Σ shares[e] matrix[sources[e], :row] over the span, plus its own value if `keep`."""
    for column in range(0, row, DOUBLES):
        total = load_strip(matrix, row * stride + column) if keep else splat_strip(matrix, 0.0)
        for entry in range(span[0], span[1]):
            source = load_strip(matrix, sources[u(entry)] * stride + column)
            total = multiply_add(splat_strip(matrix, shares[u(entry)]), source, total)
        store(matrix, row * stride + column, total)


@kernel(_nrt=False)
def add_to_three_rows(
    matrix: np.ndarray, stride: int, rows: tuple[int, int, int], columns: int, sources: np.ndarray, shares: np.ndarray
) -> None:
    """`add_rows` with three shares for each source. Three rows fill the registers, and read each source once."""
    first, second, third = rows[0] * stride, rows[1] * stride, rows[2] * stride
    for at in range(0, columns, DOUBLES):
        x, y, z = load_strip(matrix, first + at), load_strip(matrix, second + at), load_strip(matrix, third + at)
        for entry in range(len(sources)):
            source = load_strip(matrix, sources[entry] * stride + at)
            x = multiply_add(splat_strip(matrix, shares[u(3 * entry)]), source, x)
            y = multiply_add(splat_strip(matrix, shares[u(3 * entry + 1)]), source, y)
            z = multiply_add(splat_strip(matrix, shares[u(3 * entry + 2)]), source, z)
        store(matrix, first + at, x)
        store(matrix, second + at, y)
        store(matrix, third + at, z)


@kernel(_nrt=False, fastmath={"reassoc"})
def eliminate_rows(
    matrix: np.ndarray,
    stride: int,
    size: int,
    keep: int | np.int64,
    resistances: np.ndarray,
    sources: np.ndarray,
    shares: np.ndarray,
) -> None:
    """Eliminates rows keep:size. Each is left with its weights as it went, and 1 over their sum in `resistances`."""
    for top in range(size, keep, -PANEL):
        bottom = max(keep, top - PANEL)
        for row in range(top - 1, bottom - 1, -1):
            count, total = 0, 0.0
            for pivot in range(row + 1, top):
                weight = matrix[u(pivot * stride + row)]
                sources[u(count)], shares[u(count)] = pivot, weight * resistances[u(pivot)]
                count += weight > 0
            add_rows(matrix, stride, row, sources, shares, (0, count), True)
            for column in range(row):
                total += matrix[u(row * stride + column)]
            resistances[row] = 1 / total if total else 0.0

        # Row 0 holds nothing, so it stands in for rows that are not there.
        for first in range(bottom - 1, 0, -3):
            second, third, count = first - 1, max(first - 2, 0), 0
            for pivot in range(bottom, top):
                at, scale = pivot * stride, resistances[u(pivot)]
                a, b, c = matrix[u(at + first)], matrix[u(at + second)], matrix[u(at + third)]
                sources[u(count)] = pivot
                shares[u(3 * count)], shares[u(3 * count + 1)], shares[u(3 * count + 2)] = (
                    a * scale,
                    b * scale,
                    c * scale,
                )
                count += a + b + c > 0
            if count:
                add_to_three_rows(matrix, stride, (first, second, third), first, sources[:count], shares)
