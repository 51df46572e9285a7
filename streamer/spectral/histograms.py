"""Sparse histograms of the distances of all n² ordered pairs of nodes."""

import threading
from typing import NamedTuple

import numpy as np
from numpy import uint64 as u

from streamer.errors import Refusal
from streamer.graph import Batch, offsets
from streamer.jit import kernel
from streamer.simd import lowest_bit
from streamer.spectral.distances import PairDistances
from streamer.spectral.exact import KEPT_NODES, Scratch, ordered_distances, scratch_for, weight_refusals
from streamer.spectral.kinds import Kind, as_kind, positive
from streamer.spectral.methods import METHODS
from streamer.spectral.pairs import SAMPLE, check_method, pair_distances, takes_all_pairs

# Past this, neighbouring float64 values lie a good part of a bin apart.
MOST_BINS = 1e15
# Bins below this are counted in a table, and a graph with higher ones by sorting.
_TABLE_BINS = 2**23
_CHUNK = 2**24

_kept = threading.local()


class Histograms(NamedTuple):
    """Graph g has bins[pointers[g]:pointers[g + 1]], ascending, with counts that sum to n²; none if refused."""

    pointers: np.ndarray
    bins: np.ndarray
    counts: np.ndarray
    methods: np.ndarray  # positions in METHODS
    refusals: dict[int, Refusal]


class _Table(NamedTuple):
    """All zero between graphs. Two levels of bits find the few bins in use, in order."""

    counts: np.ndarray
    used: np.ndarray
    used_words: np.ndarray


def histograms(
    batch: Batch, kind: str | Kind = "harmonic", bin_width: float = 1e-3, method: str = "auto", *, sample: int = SAMPLE
) -> Histograms:
    """Bin b counts the distances from b * bin_width up to the next bin."""
    kind, bin_width = as_kind(kind), positive("bin_width", bin_width)
    check_method(method, kind, sample)
    refusals, nodes = weight_refusals(batch), batch.node_counts
    small = takes_all_pairs(batch, kind, method, sample) & (nodes <= (KEPT_NODES if kind.is_resistance else 0))
    small[list(refusals)] = False
    lengths, methods = np.zeros(batch.n_graphs, np.int64), np.zeros(batch.n_graphs, np.uint8)
    parts: list[np.ndarray] = []
    graph = 0
    most_nodes, room = (nodes * small).max(initial=1), min(_CHUNK, nodes @ (nodes * small))
    while graph < batch.n_graphs:
        start = graph
        if small[graph]:
            scratch, out = scratch_for(most_nodes), np.empty((2, room), np.int64)
            graph, end = _count_small(batch, start, small, bin_width, scratch, _table(), out, lengths)
            parts.append(out[:, :end].copy() if end < out.shape[1] // 8 else out[:, :end])
        if graph > start:
            continue
        if graph not in refusals:
            try:
                pairs = pairs_for_bins(batch.span(graph, graph + 1), kind, bin_width, method, sample)
                parts.append(count_pairs(pairs, int(nodes[graph]), bin_width))
                lengths[graph], methods[graph] = parts[-1].shape[1], METHODS.index(pairs.method)
            except Refusal as refusal:
                refusals[graph] = refusal
        graph += 1
    bins, counts = parts[0] if len(parts) == 1 else np.concatenate([np.empty((2, 0), np.int64), *parts], axis=1)
    return Histograms(offsets(lengths), bins, counts, methods, refusals)


def pairs_for_bins(single: Batch, kind: Kind, bin_width: float, method: str, sample: int) -> PairDistances:
    """However wide the bins, distances must be close: one bin can hold most pairs, with many near its edge."""
    return pair_distances(single, kind, method, sample=sample, resolution=2e-3, bin_width=bin_width)


def count_pairs(pairs: PairDistances, n: int, bin_width: float) -> np.ndarray:
    """Bins and counts, as two rows. The pairs of a sample are scaled up to those of n nodes."""
    k, (keys, highest) = len(pairs.nodes), pair_bins(pairs, bin_width)
    if highest < _TABLE_BINS:
        out = np.empty((2, min(len(keys), highest) + 1), np.int64)
        out = out[:, : _count(keys, highest, k, _table(), out, 0)]
    else:
        out = np.array(np.unique(np.append(keys, 0), return_counts=True))
        out[1] *= 2
        out[1, 0] += k - 2
    if k < n:
        out[1, 0] -= k
        # Rounding the running total keeps the sum exact.
        totals = np.rint(np.cumsum(out[1]) / (k * (k - 1)) * (n * (n - 1) // 2)).astype(np.int64)
        out[1] = 2 * np.diff(totals, prepend=0)
        out[1, 0] += n
    return out


def pair_bins(pairs: PairDistances, bin_width: float) -> tuple[np.ndarray, int]:
    """The bin of each pair of `pairs.nodes`, in the order of np.tril_indices(k, -1); and the highest."""
    k = len(pairs.nodes)
    keys = np.empty(k * (k - 1) // 2, np.int64)
    highest = _find_bins(
        pairs.distances.reshape(-1), k, k, float(bin_width), float(pairs.error), float(pairs.share), keys
    )
    if highest >= MOST_BINS:
        raise Refusal(
            "too_large",
            f"the distances reach {pairs.distances.max():.3g}, more than {MOST_BINS:g} bins of width {bin_width:g}; "
            "widen the bins or scale the weights",
        )
    return keys, highest


def _table() -> _Table:
    if not hasattr(_kept, "table"):
        words = _TABLE_BINS // 64
        _kept.table = _Table(
            np.zeros(_TABLE_BINS, np.int32), np.zeros(words, np.int64), np.zeros(words // 64, np.int64)
        )
    return _kept.table


@kernel(_nrt=False)
def _find_bins(
    triangle: np.ndarray, stride: int, n: int, width: float, error: float, share: float, keys: np.ndarray
) -> int:
    """The bin of each pair j < i. Returns the highest.

    Distances such as 1 and ½ lie exactly on an edge, where rounding would pick the bin. So one that is short of an
    edge by no more than its error counts as on it.
    """
    guard, at, highest = max(1e-6, 0.0 if share else error / width), 0, 0
    for i in range(n):
        for j in range(i):
            place = triangle[u(i * stride + j)] / width
            key = int(min(place + min(max(guard, share * place), 0.5), MOST_BINS))
            keys[u(at + j)] = key
            highest = max(highest, key)
        at += i
    return highest


@kernel(_nrt=False)
def _count(keys: np.ndarray, highest: int, n: int, table: _Table, out: np.ndarray, end: int) -> int:
    """Appends the bins and counts of both orders of each pair, and of the n pairs (x, x). Returns the new end."""
    counts, used, used_words = table
    used[0] = used_words[0] = 1
    for key in keys:
        if not counts[u(key)]:
            used[u(key >> 6)] |= 1 << (key & 63)
            used_words[u(key >> 12)] |= 1 << ((key >> 6) & 63)
        counts[u(key)] += 1
    first = end
    for group in range((highest >> 12) + 1):
        words, used_words[group] = used_words[group], 0
        while words:
            word = 64 * group + lowest_bit(words)
            bits, used[u(word)] = used[u(word)], 0
            words &= words - 1
            while bits:
                key = 64 * word + lowest_bit(bits)
                bits &= bits - 1
                out[0, u(end)], out[1, u(end)], counts[u(key)] = key, 2 * counts[u(key)], 0
                end += 1
    out[1, first] += n
    return end


@kernel
def _count_small(
    batch: Batch,
    start: int,
    small: np.ndarray,
    width: float,
    scratch: Scratch,
    table: _Table,
    out: np.ndarray,
    lengths: np.ndarray,
) -> tuple[int, int]:
    """Exact harmonic histograms from graph `start` until one does not fit. Returns that graph, and the end of `out`."""
    keys, end = np.empty(len(scratch.sources), np.int64), 0
    for graph in range(start, len(small)):
        n = batch.node_ptr[graph + 1] - batch.node_ptr[graph]
        pairs = n * (n - 1) // 2
        if not small[graph] or end + pairs >= out.shape[1]:
            return graph, end
        highest = _find_bins(scratch.distances, ordered_distances(batch, graph, scratch), n, width, 0.0, 0.0, keys)
        if highest >= _TABLE_BINS:
            return graph, end
        lengths[graph] = _count(keys[:pairs], highest, n, table, out, end) - end
        end += lengths[graph]
    return len(small), end
