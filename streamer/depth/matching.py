"""The depth-based kernel against many reference graphs at once, one reference in each SIMD lane."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from streamer import simd
from streamer.depth.assignment import assign, mutual_minima
from streamer.depth.representations import Representations
from streamer.graph import offsets
from streamer.jit import kernel
from streamer.jit import unsigned as u
from streamer.memory import aligned_zeros
from streamer.simd import LANES

_PADDING = 1e15  # further from any entropy than entropies are from each other, and finite when squared in float32
_CLAIM = 1 << 16  # column j's claim on a row is _CLAIM + j, so that two claims add up to 2 * _CLAIM or more
_ROWS_AT_ONCE = 4  # of ours, that meet each of their rows while it is in the cache
_USUAL_LAYERS = 4  # the loop over them is unrolled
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
    row_least, claims = np.empty((len(vectors), LANES), vectors.dtype), np.empty((len(vectors), LANES), np.uint32)
    for panel in range(first_panel, len(panels.columns)):
        first, last = panels.pointers[panel], panels.pointers[panel + 1]
        theirs, their_counts = panels.vectors[first:last], panels.counts[first:last]
        _find_minima(vectors, theirs, work[1:], work[0], row_least, claims)
        columns, marks = panels.columns[panel], np.zeros(len(theirs), np.int64)
        tied = _pair_off(counts, their_counts, work[0], row_least, claims, marks, columns, out)
        while tied:
            lane = trailing_zeros(tied)
            tied &= tied - 1
            out[columns[lane]] = _match_lane(vectors, counts, theirs, their_counts, lane)


@kernel(_nrt=False)
def _find_minima(
    vectors: np.ndarray,
    theirs: np.ndarray,
    distances: np.ndarray,
    column_least: np.ndarray,
    row_least: np.ndarray,
    claims: np.ndarray,
) -> None:
    """Also sums in claims[i, lane] the claims of the columns at which row i is least."""
    for j in range(len(theirs)):
        simd.store(column_least, j * LANES, simd.splat(vectors, np.inf))
    for first in range(0, len(vectors), _ROWS_AT_ONCE):
        some = vectors[first : first + _ROWS_AT_ONCE]
        if vectors.shape[1] == _USUAL_LAYERS:
            _measure(some, theirs, _USUAL_LAYERS, distances, column_least)
        else:
            _measure(some, theirs, vectors.shape[1], distances, column_least)
        for i in range(len(some)):
            row, least = distances[i], simd.splat(vectors, np.inf)
            claimed = unclaimed = simd.splat(claims, 0)
            for j in range(len(theirs)):
                least = simd.minimum(least, simd.load(row, j * LANES))
            for j in range(len(theirs)):
                is_least = simd.equal(simd.load(row, j * LANES), least)
                claimed = simd.add(claimed, simd.where(is_least, simd.splat(claims, _CLAIM + j), unclaimed))
            simd.store(row_least, (first + i) * LANES, least)
            simd.store(claims, (first + i) * LANES, claimed)


@kernel(inline="always")
def _measure(
    ours: np.ndarray, theirs: np.ndarray, layers: int, distances: np.ndarray, column_least: np.ndarray
) -> None:
    for j in range(len(theirs)):
        least = simd.load(column_least, j * LANES)
        for i in range(len(ours)):
            distance = simd.splat(ours, 0)
            for layer in range(layers):
                gap = simd.subtract(simd.splat(ours, ours[i, layer]), simd.load(theirs, (j * layers + layer) * LANES))
                distance = simd.multiply_add(gap, gap, distance)
            simd.store(distances, (i * distances.shape[1] + j) * LANES, distance)
            least = simd.minimum(least, distance)
        simd.store(column_least, j * LANES, least)


@kernel(_nrt=False)
def _pair_off(
    counts: np.ndarray,
    their_counts: np.ndarray,
    column_least: np.ndarray,
    row_least: np.ndarray,
    claims: np.ndarray,
    marks: np.ndarray,
    columns: np.ndarray,
    out: np.ndarray,
) -> int:
    """Without ties the mutual minima are a matching already, and each pairs off as many equal vertices as both sides
    have. Returns a bit for each lane that may have ties."""
    tied, used, last = 0, 0, u(len(their_counts) - 1)
    for lane in range(LANES):
        if columns[lane] >= 0:
            out[columns[lane]], used = 0, used | 1 << lane
    for i in range(len(counts)):
        found = 0
        for lane in range(LANES):
            j = u(claims[i, lane] - _CLAIM)
            found |= ((column_least[min(j, last), lane] == row_least[i, lane]) | (j >= _CLAIM)) << lane
        found &= used
        while found:
            lane = u(trailing_zeros(found))
            j, bit, found = u(claims[i, lane] - _CLAIM), found & -found, found & found - 1
            if j >= _CLAIM:
                for other in range(len(their_counts)):
                    tied |= bit * (column_least[other, lane] == row_least[i, lane])
                continue
            out[u(columns[lane])] += min(counts[i], their_counts[j, lane])
            tied |= marks[j] & bit
            marks[j] |= bit
    return tied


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
