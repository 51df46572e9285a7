"""Distances of one graph of any size, and the choice of method."""

from math import inf

import numpy as np

from streamer.errors import Refusal, StreamerError
from streamer.graph import NO_LABELS, NO_WEIGHTS, Batch, build_batch
from streamer.spectral.distances import MOST_SECONDS, PairDistances, finished, too_much_work
from streamer.spectral.exact import SMALL_NODES, harmonic_distances, scratch_for, weight_refusals
from streamer.spectral.family import MOST_DENSE_NODES, dense_gram, dense_seconds, to_distances
from streamer.spectral.kinds import Kind, as_kind
from streamer.spectral.methods import METHODS
from streamer.spectral.network import Network
from streamer.spectral.sampling import spread_sample

SAMPLE = 1024
MOST_EXACT_NODES = 20_000


def pair_distances(
    single: Batch,
    kind: str | Kind = "harmonic",
    method: str = "auto",
    *,
    sample: int = SAMPLE,
    resolution: float = 0.2,
    bin_width: float | None = None,
) -> PairDistances:
    """Distances between all nodes, or between at most `sample` nodes spread evenly over labels and structure.

    `resolution` is the width of the caller's bins as a share of the distance, and `bin_width` their plain width.
    Under "auto", Chebyshev is used only if its error is within a tenth of the one and half of the other.
    """
    kind, n = as_kind(kind), len(single.node_labels)
    check_method(method, kind, sample)
    check_weights(single)
    if method == "exact" or (method == "auto" and n <= SMALL_NODES) or takes_all_pairs(single, kind, method, sample)[0]:
        return _exact_pairs(single, kind)
    network = Network.of(single)
    nodes = spread_sample(network, single.node_labels, sample) if sample < n else np.arange(n)
    # Imported here, so that small graphs never wait for METIS and SciPy's solvers to load.
    if kind.is_resistance:
        from streamer.spectral.harmonic import harmonic_pairs

        return harmonic_pairs(network, nodes, method, resolution / 10, bin_width)
    from streamer.spectral.filters import filtered_pairs

    dense = dense_seconds(n, kind) if method != "chebyshev" and n <= MOST_DENSE_NODES else inf
    with np.errstate(over="ignore", invalid="ignore"):
        answer = filtered_pairs(network, nodes, kind, method, bin_width, min(dense, MOST_SECONDS))
    if answer is not None:
        return answer
    if dense == inf:
        raise too_much_work(method)
    answer = _exact_pairs(single, kind)
    return answer if method == "auto" else finished(nodes, answer.distances[np.ix_(nodes, nodes)], method)


def takes_all_pairs(batch: Batch, kind: Kind, method: str, sample: int) -> np.ndarray:
    """For each graph, whether all its pairs are computed exactly without a look at other methods."""
    if method != "auto" or kind.function:
        return np.full(batch.n_graphs, method in ("auto", "exact"))
    nodes = batch.node_counts
    if not kind.is_resistance:
        return nodes <= max(SMALL_NODES, sample)
    # With few edges, elimination leaves a dense core no larger than the one that a sample would.
    return (nodes <= max(SMALL_NODES, 2 * sample)) | ((nodes <= 4 * sample) & (batch.edge_counts <= 3 * nodes))


def check_method(method: str, kind: Kind, sample: int) -> None:
    if method not in ("auto", *METHODS):
        raise StreamerError(f"method is one of auto, {', '.join(METHODS)}; not {method!r}")
    if kind.function and method not in ("auto", "exact"):
        raise StreamerError(f"a function of your own is computed exactly, not by method {method!r}")
    if not isinstance(sample, int | np.integer) or not 2 <= sample <= MOST_EXACT_NODES:
        raise StreamerError(f"sample is a whole number from 2 to {MOST_EXACT_NODES:,}, not {sample!r}")


def check_weights(single: Batch) -> None:
    if refusals := weight_refusals(single):
        raise refusals[0]


def check_nodes(single: Batch, limit: int) -> None:
    if (n := len(single.node_labels)) > limit:
        raise Refusal("too_large", f"the graph has {n:,} nodes; the limit for a result over all pairs is {limit:,}")


def _exact_pairs(single: Batch, kind: Kind) -> PairDistances:
    n = len(single.node_labels)
    check_nodes(single, MOST_EXACT_NODES if kind.is_resistance else MOST_DENSE_NODES)
    if kind.is_resistance:
        distances = np.empty((n, n))
        harmonic_distances(single, 0, distances.reshape(-1), scratch_for(n))
    else:
        with np.errstate(over="ignore", invalid="ignore"):
            distances = dense_gram(single, kind)
        to_distances(distances)
    return finished(np.arange(n), distances, "exact", relative=kind.is_resistance)


def warm() -> None:
    """Compiles or loads every kernel of the harmonic distance, on a ring with chords and one more node."""
    from streamer.spectral.fronts import plan_elimination, reduce_to
    from streamer.spectral.peeling import peel

    ends = np.array([(v, (v + step) % 12) for v in range(12) for step in (1, 2)], np.int32)
    pointers = np.array([0, 13]), np.array([0, len(ends)])
    single, _ = build_batch(*pointers, ends, NO_WEIGHTS, np.zeros(13, np.int64), NO_LABELS, np.zeros(1, np.uint8))
    pair_distances(single)
    pair_distances(single, method="sampled", sample=2)
    for resolution in (0.2, 1e-6):  # single and double precision
        pair_distances(single, method="chebyshev", resolution=resolution)
    network, kept = Network.of(single), np.arange(3)
    peel(network, kept)
    if elimination := plan_elimination(network, kept):
        reduce_to(network, kept, elimination)
