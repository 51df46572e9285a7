"""Exact harmonic distances between all nodes of a graph, by eliminating nodes in order of least degree.

Eliminating v joins each two of its neighbours by the weight w_a w_b / D, where D = Σ w_a, and keeps all other
resistances. Putting v back, with p_a = w_a / D,

    R(v, j) = 1 / D + Σ_a p_a R(a, j) - ½ Σ_ab p_a p_b R(a, b).

Elimination only adds, and the last term is at most degree times R(v, j), so even the smallest distance keeps its
relative accuracy however far the weights are spread.
"""

import threading
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u

from streamer.errors import Refusal
from streamer.graph import Batch
from streamer.jit import kernel
from streamer.memory import aligned_zeros
from streamer.simd import DOUBLES, add, load_strip, lowest_bit, splat_strip, store
from streamer.spectral.rows import SPARE, add_rows, add_to_three_rows, eliminate_rows, padded

SMALL_NODES = 1024
# The ratio of any two weights must be a normal float64.
LEAST_WEIGHT, MOST_WEIGHT = 1e-150, 1e150
KEPT_NODES = 4096

_kept = threading.local()


class Scratch(NamedTuple):
    """Rows are numbered against the order of elimination: row 0 is the node that went last."""

    distances: np.ndarray
    order: np.ndarray  # the node in each row
    row_of: np.ndarray
    links: np.ndarray  # the weight between nodes i > j, valid where `adjacent` has their bit
    adjacent: np.ndarray
    degrees: np.ndarray
    column_end: np.ndarray  # row i's neighbours when it went are sources[column_end[i + 1]:column_end[i]]
    sources: np.ndarray
    shares: np.ndarray  # p_a
    resistances: np.ndarray  # 1 / D
    marks: np.ndarray
    sums: np.ndarray
    masses: np.ndarray
    sizes: np.ndarray


def make_scratch(most_nodes: int) -> Scratch:
    n = int(most_nodes)
    cells, entries = (n + 1) * (n + 2 * DOUBLES), n * (n + 5) // 2 + SPARE
    order, row_of, degrees, column_end, marks = np.zeros((5, n + 1), np.int64)
    resistances, sums, masses, sizes = np.zeros((4, n + 1))
    return Scratch(
        distances=aligned_zeros((cells,), np.float64),
        order=order,
        row_of=row_of,
        links=np.zeros(n * n),
        adjacent=np.zeros(n * (n + 63) // 64 + n, np.int64),
        degrees=degrees,
        column_end=column_end,
        sources=np.zeros(entries, np.int32),
        shares=np.zeros(entries),
        resistances=resistances,
        marks=marks,
        sums=sums,
        masses=masses,
        sizes=sizes,
    )


def scratch_for(nodes: int) -> Scratch:
    """Scratch that this thread keeps from call to call, unless it is large: fresh pages cost more than the kernel."""
    if nodes > KEPT_NODES:
        return make_scratch(nodes)
    if getattr(_kept, "nodes", 0) < nodes:
        _kept.nodes = min(nodes + nodes // 2, KEPT_NODES)
        _kept.scratch = make_scratch(_kept.nodes)
    return _kept.scratch


def weight_refusals(batch: Batch) -> dict[int, Refusal]:
    """The graphs, by position, whose weights are too extreme for the kernels."""
    if not len(batch.weights):
        return {}
    entries = np.flatnonzero((batch.weights < LEAST_WEIGHT) | (batch.weights > MOST_WEIGHT))
    if not len(entries):
        return {}
    graphs, first = np.unique(np.searchsorted(batch.indptr[batch.node_ptr], entries, "right") - 1, return_index=True)
    limits = f"spectral distances need weights from {LEAST_WEIGHT:g} to {MOST_WEIGHT:g}"
    return {
        graph: Refusal("invalid_weight", f"an edge has the weight {weight:g}; {limits}")
        for graph, weight in zip(graphs.tolist(), batch.weights[entries[first]], strict=True)
    }


@kernel(_nrt=False)
def _eliminate_sparse(indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, scratch: Scratch) -> int:
    """Eliminates nodes until the rest are densely joined. Returns how many are left, listed in `marks`."""
    links, adjacent, degrees, waiting = scratch.links, scratch.adjacent, scratch.degrees, scratch.marks
    sources, shares = scratch.sources, scratch.shares
    n = len(indptr) - 1
    words = (n + 63) >> 6
    for word in range(n * words):
        adjacent[u(word)] = 0
    for v in range(n):
        waiting[v], degrees[v] = v, indptr[v + 1] - indptr[v]
        for entry in range(indptr[v], indptr[v + 1]):
            a = np.int64(indices[u(entry)])
            adjacent[u(v * words + (a >> 6))] |= 1 << (a & 63)
            links[u(v * n + a)] = weights[u(entry)] if len(weights) else 1.0

    left, end, limit = n, 0, 1 if n > 64 else 2
    scratch.column_end[n] = 0
    while left and (limit < 8 or 5 * limit < left):
        listed, kept, least = left, 0, n
        for place in range(listed):
            v = waiting[u(place)]
            if degrees[u(v)] > limit:
                waiting[u(kept)] = v
                kept += 1
                least = min(least, degrees[u(v)])
                continue
            start, total = end, 0.0
            for word in range(words):
                bits = adjacent[u(v * words + word)]
                while bits:
                    a = 64 * word + lowest_bit(bits)
                    bits &= bits - 1
                    sources[u(end)], shares[u(end)] = a, links[u(max(a, v) * n + min(a, v))]
                    total += shares[u(end)]
                    end += 1
            resistance = 1 / total
            for entry in range(start, end):
                a, weight = np.int64(sources[u(entry)]), shares[u(entry)]
                adjacent[u(a * words + (v >> 6))] ^= 1 << (v & 63)
                degrees[u(a)] -= 1
                for earlier in range(start, entry):
                    b = np.int64(sources[u(earlier)])
                    joined = (adjacent[u(a * words + (b >> 6))] >> (b & 63)) & 1
                    adjacent[u(a * words + (b >> 6))] |= 1 << (b & 63)
                    adjacent[u(b * words + (a >> 6))] |= 1 << (a & 63)
                    degrees[u(a)] += 1 - joined
                    degrees[u(b)] += 1 - joined
                    links[u(a * n + b)] = links[u(a * n + b)] * joined + weight * shares[u(earlier)]
                shares[u(entry)] = weight * resistance
            left -= 1
            scratch.order[u(left)], scratch.row_of[u(v)] = v, left
            scratch.column_end[u(left)], scratch.resistances[u(left)] = end, resistance
        limit = max(2, least + (least >> 2))
    return left


@kernel(_nrt=False)
def _eliminate_dense(n: int, core: int, stride: int, scratch: Scratch) -> None:
    """Eliminates the nodes that are left, as whole rows of a matrix, those of least degree first."""
    matrix, order, degrees = scratch.distances, scratch.order, scratch.degrees
    sources, shares = scratch.sources, scratch.shares
    words = (n + 63) >> 6
    for place in range(core):
        v, row = scratch.marks[place], place
        while row and degrees[u(order[u(row - 1)])] < degrees[u(v)]:
            order[u(row)] = order[u(row - 1)]
            row -= 1
        order[row] = v
    for row in range(core):
        v = order[row]
        scratch.row_of[v] = row
        for column in range(row):
            a = order[u(column)]
            joined = (scratch.adjacent[u(v * words + (a >> 6))] >> (a & 63)) & 1
            matrix[u(row * stride + column)] = scratch.links[u(max(a, v) * n + min(a, v))] * joined
    end = scratch.column_end[core]
    eliminate_rows(matrix, stride, core, np.int64(0), scratch.resistances, sources[end:], shares[end:])
    for row in range(core - 1, -1, -1):
        resistance = scratch.resistances[row]
        for column in range(row):
            weight = matrix[u(row * stride + column)]
            sources[u(end)], shares[u(end)] = order[u(column)], weight * resistance
            end += weight > 0
        scratch.column_end[row] = end


@kernel(_nrt=False, inline="always")
def _mirror(matrix: np.ndarray, stride: int, source: int, row: int, filled: np.ndarray) -> None:
    """The upper triangle is filled only as far as it is read: never for a leaf."""
    for column in range(filled[u(source)], row):
        matrix[u(source * stride + column)] = matrix[u(column * stride + source)]
    filled[u(source)] = row


@kernel(_nrt=False)
def _begin_three_rows(first: int, stride: int, scratch: Scratch) -> None:
    """For three dense rows at once, the sum over the sources before `first`, in the columns before it."""
    matrix, spare = scratch.distances, scratch.column_end[0]
    sources, shares = scratch.sources[spare : spare + first], scratch.shares[spare:]
    for source in range(first):
        _mirror(matrix, stride, source, first, scratch.marks)
        sources[source] = source
        for turn in range(3):
            shares[u(3 * source + turn)] = matrix[u((first + turn) * stride + source)] = 0.0
    for turn in range(3):
        for entry in range(scratch.column_end[first + turn + 1], scratch.column_end[first + turn]):
            source = scratch.row_of[u(scratch.sources[u(entry)])]
            if source < first:
                shares[u(3 * source + turn)] = scratch.shares[u(entry)]
    add_to_three_rows(matrix, stride, (first, first + 1, first + 2), first, sources, shares)


@kernel(_nrt=False, fastmath={"reassoc"})
def _restore(n: int, core: int, stride: int, scratch: Scratch) -> int:
    """Puts the nodes back, a row each. Returns the number of components, and leaves each row's in `degrees`."""
    matrix, sources, shares = scratch.distances, scratch.sources, scratch.shares
    filled, component = scratch.marks, scratch.degrees
    components, begun = 0, -3
    for row in range(n):
        start, end = scratch.column_end[row + 1], scratch.column_end[row]
        if 64 <= row < core - 2 and row >= begun + 3 and 2 * (end - start) > row:
            begun = row
            _begin_three_rows(row, stride, scratch)
        for entry in range(start, end):
            sources[u(entry)] = scratch.row_of[u(sources[u(entry)])]
        rest = start
        if row < begun + 3:  # a core row's sources ascend
            rest = end
            while rest > start and sources[rest - 1] >= begun:
                rest -= 1
            for column in range(begun, row):
                total = 0.0
                for entry in range(start, rest):
                    total += shares[u(entry)] * matrix[u(column * stride + sources[u(entry)])]
                matrix[row * stride + column] = total
        for entry in range(rest, end):
            _mirror(matrix, stride, sources[u(entry)], row, filled)
        add_rows(matrix, stride, row, sources, shares, (rest, end), row < begun + 3)
        if start == end:
            component[row] = components
            components += 1
        else:
            component[row] = component[u(sources[u(start)])]
            spread = 0.0
            for entry in range(start, end):
                spread += shares[u(entry)] * matrix[u(row * stride + sources[u(entry)])]
            offset = splat_strip(matrix, scratch.resistances[row] - 0.5 * spread)
            for at in range(row * stride, row * stride + row, DOUBLES):
                store(matrix, at, add(offset, load_strip(matrix, at)))
        matrix[u(row * stride + row)], filled[row] = 0.0, row + 1
    return components


@kernel(_nrt=False, fastmath={"reassoc"})
def _join_components(
    n: int, stride: int, components: int, masses: np.ndarray, energies: np.ndarray, scratch: Scratch
) -> None:
    """Across components the distance is L⁺(x, x) + L⁺(y, y), where L⁺(x, x) = mean R(x, ·) - ½ mean R(·, ·)."""
    matrix, component, sizes = scratch.distances, scratch.degrees, scratch.sizes
    own, totals, mass = scratch.sums, scratch.resistances, scratch.masses
    for part in range(components):
        sizes[part], totals[part] = 0.0, 0.0
    for row in range(n):
        part, total, v = component[row], 0.0, scratch.order[row]
        mine = mass[row] = masses[v] if len(masses) else 1.0
        for column in range(row):
            distance = matrix[u(row * stride + column)]
            distance = distance if component[u(column)] == part else 0.0
            own[u(column)] += distance * mine
            total += distance * mass[u(column)]
        own[row] = total
        sizes[part] += mine
        totals[part] += total * mine - (energies[v] if len(energies) else 0.0)
    strays, n_strays = scratch.marks, 0  # the rows outside row 0's component, which is nearly always most of the graph
    for row in range(n):
        part = component[row]
        mine = own[row] = (own[row] - totals[part] / sizes[part]) / sizes[part]
        if part == 0:
            for stray in range(n_strays):
                matrix[u(row * stride + strays[stray])] = mine + own[u(strays[stray])]
            continue
        for column in range(row):
            distance, across = matrix[u(row * stride + column)], mine + own[u(column)]
            matrix[u(row * stride + column)] = distance if component[u(column)] == part else across
        strays[n_strays], n_strays = row, n_strays + 1


@kernel(_nrt=False)
def network_distances(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    masses: np.ndarray,
    energies: np.ndarray,
    scratch: Scratch,
) -> int:
    """`ordered_distances` of a `network.Network`. Weights, masses and energies may be empty, for 1, 1 and 0."""
    n = len(indptr) - 1
    stride = padded(n)
    core = _eliminate_sparse(indptr, indices, weights, scratch)
    if core:
        _eliminate_dense(n, core, stride, scratch)
    components = _restore(n, core, stride, scratch)
    if components > 1:
        _join_components(n, stride, components, masses, energies, scratch)
    return stride


@kernel(_nrt=False)
def ordered_distances(batch: Batch, graph: int, scratch: Scratch) -> int:
    """Harmonic distances of a graph that `weight_refusals` lets pass, with its nodes in `scratch.order`.

    Returns a stride: for j <= i, scratch.distances[i * stride + j] is between the nodes order[i] and order[j].
    """
    indptr = batch.indptr[batch.node_ptr[graph] : batch.node_ptr[graph + 1] + 1]
    return network_distances(indptr, batch.indices, batch.weights, batch.weights[:0], batch.weights[:0], scratch)


@kernel(_nrt=False)
def copy_square(triangle: np.ndarray, stride: int, rows: np.ndarray, out: np.ndarray) -> None:
    """Fills `out`, a flat square, with the distances between these rows of a lower triangle."""
    k = len(rows)
    for top in range(0, k, 8):  # the mirrored half is written a cache line at a time
        for j in range(min(top + 8, k)):
            other = rows[j]
            for i in range(max(top, j), min(top + 8, k)):
                row = rows[u(i)]
                out[u(i * k + j)] = out[u(j * k + i)] = triangle[u(max(row, other) * stride + min(row, other))]


@kernel(_nrt=False)
def harmonic_distances(batch: Batch, graph: int, out: np.ndarray, scratch: Scratch) -> None:
    """As `ordered_distances`, in the graph's own numbering: out[i * n + j]."""
    stride = ordered_distances(batch, graph, scratch)
    copy_square(scratch.distances, stride, scratch.row_of[: batch.node_ptr[graph + 1] - batch.node_ptr[graph]], out)
