"""One graph's distances, and their bins. Stored models depend on the bins: changing them needs a new model format."""

from typing import NamedTuple

import numpy as np

from streamer.jit import kernel, signed
from streamer.jit import unsigned as u
from streamer.model.blocks import FINEST_BINS
from streamer.simd import lowest_bit

# Bins are the leading bits of a float64, so they are nearly logarithmic and cost no logarithm. The factor keeps their
# edges away from the simple fractions that resistances take, where rounding noise would choose the bin.
_OFF_EDGES = np.pi / 3
_OCTAVES = 40  # on each side of 1; distances beyond share the outermost bins
_BIN_ORIGIN = (1023 - _OCTAVES - 1) * FINEST_BINS
_SMALLEST, _LARGEST = 2.0**-_OCTAVES, 2.0**_OCTAVES
SELF_BIN, LAST_BIN = 0, (2 * _OCTAVES + 1) * FINEST_BINS
LAST_NEAR_BIN = (_OCTAVES + 2) * FINEST_BINS + 19  # a distance of 3.1
_MOST_BIHARMONIC_TERMS = 1024


class Distances(NamedTuple):
    """matrix[i * stride + j], for j < i < size, is between the nodes order[i] and order[j]: all, or a sample.

    order[i] stands for members[i] twins, itself among them. The diagonal has the distance between two of those.
    """

    matrix: np.ndarray
    stride: int
    order: np.ndarray
    members: np.ndarray
    size: int


@kernel(inline="always")
def bin_of(distance: float) -> int:
    scaled = distance * _OFF_EDGES
    scaled = scaled if scaled < _LARGEST else _LARGEST  # as floats, which AVX2 bounds in one instruction
    scaled = scaled if scaled > _SMALLEST else _SMALLEST
    return signed(np.float64(scaled).view(np.uint64) >> u(47)) - _BIN_ORIGIN


@kernel(inline="always")
def shift_to(bins: int) -> int:
    """From the finest bins to so many to a doubling."""
    return lowest_bit(FINEST_BINS) - lowest_bit(bins)


@kernel(_nrt=False)
def bin_harmonic(distances: Distances, bins: np.ndarray) -> tuple[int, int]:
    """Fills the lower triangle and the diagonal, and returns the range of the bins."""
    for i in range(distances.size):
        row, binned = distances.matrix[i * distances.stride :], bins[i * distances.size :]
        for j in range(i + 1):
            binned[u(j)] = bin_of(row[u(j)])
    return _bin_range(distances, bins)


@kernel(_nrt=False, fastmath={"reassoc", "contract"})
def bin_biharmonic(distances: Distances, node_scale: float, means: np.ndarray, bins: np.ndarray) -> tuple[int, int]:
    """B(i, j) is the squared length of the difference of rows i and j of L⁺, which is -½ R with its means removed.

    Twins must not be merged.
    """
    size, matrix, stride = distances.size, distances.matrix, distances.stride
    mean_distances(distances, means)
    for i in range(size):
        for j in range(i):
            matrix[u(j * stride + i)] = matrix[u(i * stride + j)]
    step = (size + _MOST_BIHARMONIC_TERMS - 1) // _MOST_BIHARMONIC_TERMS
    for i in range(size):
        for j in range(i):
            ours, theirs, offset, total = matrix[i * stride :], matrix[j * stride :], means[i] - means[j], 0.0
            for term in range(size // step):
                gap = ours[u(term * step)] - theirs[u(term * step)] - offset
                total += gap * gap
            bins[u(i * size + j)] = bin_of(total * step * node_scale / 4)
        bins[u(i * size + i)] = SELF_BIN
    return _bin_range(distances, bins)


@kernel(_nrt=False, fastmath={"reassoc"})
def mean_distances(distances: Distances, means: np.ndarray) -> None:
    members, nodes = distances.members, 0
    for i in range(distances.size):
        row, ours = distances.matrix[i * distances.stride :], np.float64(members[i])
        total = row[i] * (ours - 1)
        for j in range(i):
            total += row[u(j)] * members[u(j)]
            means[u(j)] += row[u(j)] * ours
        means[i], nodes = total, nodes + members[i]
    for i in range(distances.size):
        means[i] /= nodes


@kernel(_nrt=False)
def _bin_range(distances: Distances, bins: np.ndarray) -> tuple[int, int]:
    """The lowest and highest bin of two different nodes; the lowest is the higher if there are none."""
    lowest, highest = np.uint16(LAST_BIN), np.uint16(SELF_BIN)
    for i in range(distances.size):
        row = bins[i * distances.size :]
        for j in range(i + (distances.members[i] > 1)):
            lowest, highest = min(lowest, row[u(j)]), max(highest, row[u(j)])
    return signed(lowest), signed(highest)


@kernel(_nrt=False)
def mirror(size: int, bins: np.ndarray) -> None:
    tile = 32  # rows whose cache lines stay put while they are read downwards
    for first in range(0, size, tile):
        for j in range(min(first + tile, size)):
            for i in range(max(first, j + 1), min(first + tile, size)):
                bins[u(j * size + i)] = bins[u(i * size + j)]
