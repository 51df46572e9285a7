"""A graph's depth-based similarities to the reference set, and how far its shape is from the training data's."""

from typing import NamedTuple

import numpy as np

from streamer import simd
from streamer.depth.matching import Panels, lay_out, match_graph
from streamer.depth.representations import STEPS_PER_UNIT, Representations, represent_graph
from streamer.graph import Batch
from streamer.jit import kernel, signed
from streamer.simd import LANES

# Stored references were made with these: changing one needs a new model format.
LAYERS = 4
ROOTS = 24
SHAPE_MEASURES = 4 + LAYERS
N_NEAREST = 3


class Located(NamedTuple):
    similarities: np.ndarray  # graphs x references, from 0 to 1
    nearest: np.ndarray  # graphs x N_NEAREST, the most similar reference first
    shapes: np.ndarray  # graphs x SHAPE_MEASURES
    strangeness: np.ndarray  # the distance to the closest training shape


class Layout(NamedTuple):
    panels: Panels
    reference_sizes: np.ndarray
    known_shapes: np.ndarray  # SHAPE_MEASURES x a multiple of LANES, in units
    shape_units: np.ndarray


class Neighbourhood:
    """`shapes` are those of training graphs; `shape_units` say how much of each measure is a distance of 1."""

    def __init__(self, references: Representations, shapes: np.ndarray, shape_units: np.ndarray) -> None:
        self.references, self.shapes, self.shape_units = references, shapes, shape_units
        lanes = np.resize(shapes / shape_units, (-(-len(shapes) // LANES) * LANES, SHAPE_MEASURES))
        known_shapes = np.ascontiguousarray(lanes.T, np.float32)
        self.layout = Layout(lay_out(references), references.sizes.astype(np.float32), known_shapes, shape_units)

    def locate(self, batch: Batch) -> Located:
        return Located(*locate_graphs(batch.node_ptr, batch.indptr, batch.indices, self.layout))


@kernel
def locate_graphs(
    node_ptr: np.ndarray, indptr: np.ndarray, indices: np.ndarray, layout: Layout
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    panels, reference_sizes, known_shapes, shape_units = layout
    n_graphs, n_references = len(node_ptr) - 1, len(reference_sizes)
    similarities = np.empty((n_graphs, n_references), np.float32)
    nearest = np.empty((n_graphs, min(N_NEAREST, n_references)), np.int64)
    shapes, strangeness = np.empty((n_graphs, SHAPE_MEASURES), np.float32), np.empty(n_graphs, np.float32)
    vectors, counts = np.empty((ROOTS, LAYERS), np.float32), np.empty(ROOTS, np.int32)
    matched, lanes = np.empty(n_references, np.int32), np.empty(LANES, np.float32)
    for graph in range(n_graphs):
        rows = indptr[node_ptr[graph] : node_ptr[graph + 1] + 1]
        distinct = represent_graph(rows, indices, signed(ROOTS), vectors, counts)
        match_graph(vectors[:distinct], counts[:distinct], panels, signed(0), matched)
        size = np.float32(counts[:distinct].sum())
        for reference in range(n_references):
            similarities[graph, reference] = np.float32(matched[reference]) / np.sqrt(size * reference_sizes[reference])
        _rank(similarities[graph], nearest[graph])
        _measure_shape(rows, vectors[:distinct], counts, size, shapes[graph])
        strangeness[graph] = _closest(shapes[graph], shape_units, known_shapes, lanes)
    return similarities, nearest, shapes, strangeness


@kernel(_nrt=False)
def _rank(similarities: np.ndarray, nearest: np.ndarray) -> None:
    ceiling = np.iinfo(np.int64).max
    for place in range(len(nearest)):
        best = 0
        for reference in range(len(similarities)):
            rank = signed(np.float32(similarities[reference]).view(np.int32)) << 20 | (0xFFFFF - reference)
            best = max(best, rank if rank < ceiling else 0)
        nearest[place], ceiling = 0xFFFFF - (best & 0xFFFFF), best


@kernel(_nrt=False)
def _measure_shape(
    indptr: np.ndarray, vectors: np.ndarray, counts: np.ndarray, roots: np.float32, shape: np.ndarray
) -> None:
    """Logarithms of the size and of the mean, largest and root-mean-square degree; then each layer's mean entropy."""
    n, largest, squares = len(indptr) - 1, 0, 0
    for node in range(n):
        degree = indptr[node + 1] - indptr[node]
        largest, squares = max(largest, degree), squares + degree * degree
    shape[0], shape[1] = np.log(n), np.log(1 + (indptr[n] - indptr[0]) / n)
    shape[2], shape[3] = np.log(1 + largest), np.log(1 + np.sqrt(squares / n))
    for layer in range(LAYERS):
        total = 0.0
        for row in range(len(vectors)):
            total += np.float64(vectors[row, layer]) * counts[row]
        shape[4 + layer] = total / (roots * STEPS_PER_UNIT)


@kernel(_nrt=False)
def _closest(shape: np.ndarray, units: np.ndarray, known: np.ndarray, lanes: np.ndarray) -> float:
    least = simd.splat(known, np.inf)
    for at in range(0, known.shape[1], LANES):
        distance = simd.splat(known, 0)
        for measure in range(SHAPE_MEASURES):
            ours = simd.splat(known, shape[measure] / units[measure])
            gap = simd.subtract(ours, simd.load(known, measure * known.shape[1] + at))
            distance = simd.add(distance, simd.multiply(gap, gap))
        least = simd.minimum(least, distance)
    simd.store(lanes, 0, least)
    for lane in range(1, LANES):
        lanes[0] = min(lanes[0], lanes[lane])
    return np.sqrt(lanes[0])
