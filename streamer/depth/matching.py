"""The depth-based kernel against many reference graphs at once, one reference in each SIMD lane."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamer import simd
from streamer.depth.assignment import assign, mutual_minima
from streamer.depth.representations import Representations
from streamer.graph import offsets
from streamer.jit import kernel
from streamer.memory import aligned_zeros
from streamer.simd import LANES

_PADDING = 1e15  # further from any entropy than entropies are from each other, and finite when squared in float32
_CLAIM = 1 << 16  # row i's claim on a column is _CLAIM + i, so that two claims add up to 2 * _CLAIM or more
_ROWS_AT_ONCE = 4  # of ours, that meet each of their rows while it is in the cache
MOST_ROOTS = 8192


class Panels(NamedTuple):
    """References of like size, LANES to a panel. Panel p has the rows pointers[p]:pointers[p + 1]."""

    pointers: np.ndarray  # int64
    vectors: np.ndarray  # rows x layers x LANES
    counts: np.ndarray  # int32, rows x LANES, 0 in padding
    columns: np.ndarray  # int64, panels x LANES: which reference a lane holds, or -1


def lay_out(references: Representations) -> Panels:
    lengths = np.diff(references.pointers)
    order = np.argsort(-lengths, kind="stable")
    pointers = offsets(lengths[order[::LANES]])
    vectors = aligned_zeros((pointers[-1], references.vectors.shape[1], LANES), references.vectors.dtype)
    vectors.fill(_PADDING)
    counts = np.zeros((pointers[-1], LANES), np.int32)
    columns = np.full((len(pointers) - 1, LANES), -1, np.int64)
    for place, reference in enumerate(order):
        panel, lane = divmod(place, LANES)
        rows = slice(pointers[panel], pointers[panel] + lengths[reference])
        own = slice(*references.pointers[reference : reference + 2])
        vectors[rows, :, lane], counts[rows, lane] = references.vectors[own], references.counts[own]
        columns[panel, lane] = reference
    return Panels(pointers, vectors, counts, columns)


def match(graphs: Representations, references: Representations, threads: int = 1) -> np.ndarray:
    """Matched vertices, graphs x references. Half the work is saved when both are the same object."""
    panels = lay_out(references)
    n_graphs = len(graphs.pointers) - 1
    matched = np.zeros((n_graphs, len(references.pointers) - 1), np.int32)
    first_panels = np.zeros(n_graphs, np.int64)
    if graphs is references:  # each graph meets the smaller ones, as the largest panel is mostly padding
        first_panels[panels.columns.ravel()[:n_graphs]] = np.arange(n_graphs) // LANES

    def fill(first: int) -> None:
        for g in range(first, n_graphs, threads):
            own = slice(*graphs.pointers[g : g + 2])
            match_graph(graphs.vectors[own], graphs.counts[own], panels, first_panels[g], matched[g])

    if threads == 1:
        fill(0)
    else:
        from joblib import Parallel, delayed

        Parallel(threads, backend="threading")(delayed(fill)(first) for first in range(threads))
    return np.maximum(matched, matched.T) if graphs is references else matched


def normalised(matched: np.ndarray, sizes: np.ndarray, reference_sizes: np.ndarray) -> np.ndarray:
    """k(G, H) / sqrt(k(G, G) k(H, H))."""
    return matched / np.sqrt(np.outer(sizes, reference_sizes.astype(np.float64)))


@kernel
def match_graph(vectors: np.ndarray, counts: np.ndarray, panels: Panels, first_panel: int, out: np.ndarray) -> None:
    """Writes one graph's kernel values with the references from `first_panel` on."""
    longest = panels.pointers[first_panel + 1] - panels.pointers[first_panel]
    work = np.empty((1 + _ROWS_AT_ONCE, longest, LANES), vectors.dtype)
    claims = np.empty((longest, LANES), np.uint32)
    lanes_of_row = np.empty(len(vectors), np.int64)
    for panel in range(first_panel, len(panels.columns)):
        first, last = panels.pointers[panel], panels.pointers[panel + 1]
        theirs, their_counts = panels.vectors[first:last], panels.counts[first:last]
        _claim_columns(vectors, theirs, work[1:], work[0], claims)

        # Without ties the marks are a matching already, and each pairs off as many equal vertices as both sides have.
        columns, tied = panels.columns[panel], 0
        used = simd.bits(simd.less(simd.splat(their_counts, 0), simd.load(their_counts, 0)))
        for column in columns:
            if column >= 0:
                out[column] = 0
        lanes_of_row[:] = 0
        for j in range(last - first):
            marked = used & simd.bits(simd.less(simd.splat(claims, 0), simd.load(claims, j * LANES)))
            while marked:
                lane = trailing_zeros(marked)
                marked &= marked - 1
                i = claims[j, lane] - _CLAIM
                if i >= _CLAIM:
                    tied |= 1 << lane
                    continue
                tied |= lanes_of_row[i] & 1 << lane
                lanes_of_row[i] |= 1 << lane
                out[columns[lane]] += min(counts[i], their_counts[j, lane])
        while tied:
            lane = trailing_zeros(tied)
            tied &= tied - 1
            out[columns[lane]] = _match_lane(vectors, counts, theirs, their_counts, lane)


@kernel(_nrt=False)
def _claim_columns(
    vectors: np.ndarray, theirs: np.ndarray, distances: np.ndarray, column_least: np.ndarray, claims: np.ndarray
) -> None:
    """Sums in claims[j, lane] the claims of the rows i for which (i, j) is least in both its row and its column."""
    layers, unclaimed = vectors.shape[1], simd.splat(claims, 0)
    for j in range(len(theirs)):
        simd.store(column_least, j * LANES, simd.splat(vectors, np.inf))
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        some = vectors[first : first + _ROWS_AT_ONCE]
        for j in range(len(theirs)):
            for i in range(len(some)):
                distance = simd.splat(vectors, 0)
                for layer in range(layers):
                    ours = simd.splat(vectors, some[i, layer])
                    gap = simd.subtract(ours, simd.load(theirs, (j * layers + layer) * LANES))
                    distance = simd.multiply_add(gap, gap, distance)
                simd.store(distances[i], j * LANES, distance)
        for i in range(len(some)):
            row, row_least, claim = distances[i], simd.splat(vectors, np.inf), simd.splat(claims, _CLAIM + first + i)
            for j in range(len(theirs)):
                row_least = simd.minimum(row_least, simd.load(row, j * LANES))
            for j in range(len(theirs)):
                distance, before = simd.load(row, j * LANES), simd.load(column_least, j * LANES)
                least = simd.minimum(before, distance)
                standing = simd.where(simd.less(distance, before), unclaimed, simd.load(claims, j * LANES))
                fresh = simd.where(simd.equal(distance, simd.minimum(least, row_least)), claim, unclaimed)
                simd.store(column_least, j * LANES, least)
                simd.store(claims, j * LANES, simd.add(standing, fresh))


@kernel
def _match_lane(
    vectors: np.ndarray, counts: np.ndarray, theirs: np.ndarray, their_counts: np.ndarray, lane: int
) -> int:
    reference, reference_counts = np.empty(theirs.shape[:2], vectors.dtype), np.empty(len(theirs), np.int32)
    for j in range(len(theirs)):
        reference_counts[j] = their_counts[j, lane]
        for layer in range(theirs.shape[1]):
            reference[j, layer] = theirs[j, layer, lane]
    return assign(mutual_minima(vectors, reference), counts, reference_counts).sum()
