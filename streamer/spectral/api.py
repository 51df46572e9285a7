"""Spectral distances, their histogram and their embedding, for one graph in any form."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from streamer.errors import StreamerError
from streamer.formats.objects import as_graph
from streamer.spectral.distances import overflow
from streamer.spectral.family import MOST_DENSE_NODES, embedding
from streamer.spectral.histograms import count_pairs, pairs_for_bins
from streamer.spectral.kinds import Function, as_kind, positive
from streamer.spectral.pairs import MOST_EXACT_NODES, SAMPLE, check_nodes, check_weights, pair_distances


class Histogram(NamedTuple):
    """counts[i] of the n² ordered pairs have a distance from bins[i] to bins[i] + 1 bin widths."""

    bins: np.ndarray
    counts: np.ndarray
    method: str
    error: float  # Chebyshev's bound on any distance's error, or an allowance for rounding


def spectral_distances(
    graph: Any,
    kind: str | Function = "harmonic",
    *,
    method: str = "exact",
    power: float | None = None,
    time: float | None = None,
    coefficients: Sequence[float] | None = None,
    normalized: bool = False,
) -> np.ndarray:
    """The n x n distances Σ f(λ) (φ(x) - φ(y))², over the positive eigenvalues λ of the Laplacian.

    `kind` chooses f: "harmonic" is 1/λ, "biharmonic" 1/λ², "polyharmonic" 1/λ^power (3), "heat" exp(-2 time λ) (1),
    and "polynomial" λ^power (2), or coefficients[0] λ + coefficients[1] λ² + ...; or pass f itself. `normalized` takes
    the normalised Laplacian. `method` is "exact" or "chebyshev"; "auto" is exact here.
    """
    if method not in ("auto", "exact", "chebyshev"):
        raise StreamerError(f"the distances of all pairs come by method exact or chebyshev, not {method!r}")
    chosen, single = as_kind(kind, power, time, coefficients, normalized), as_graph(graph).batch
    check_nodes(single, MOST_EXACT_NODES)
    method = "exact" if method == "auto" else method
    return pair_distances(single, chosen, method, sample=MOST_EXACT_NODES, resolution=1e-8).distances


def spectral_histogram(
    graph: Any,
    kind: str | Function = "harmonic",
    bin_width: float = 1e-3,
    method: str = "auto",
    *,
    power: float | None = None,
    time: float | None = None,
    coefficients: Sequence[float] | None = None,
    normalized: bool = False,
    sample: int = SAMPLE,
) -> Histogram:
    """The sparse histogram of `spectral_distances`, for a graph of any size.

    `method` is "exact", "sampled" (exact among `sample` nodes), "chebyshev", or "auto" for the least work.
    """
    chosen, single = as_kind(kind, power, time, coefficients, normalized), as_graph(graph).batch
    bin_width = positive("bin_width", bin_width)
    pairs = pairs_for_bins(single, chosen, bin_width, method, sample)
    bins, counts = count_pairs(pairs, len(single.node_labels), bin_width).copy()
    return Histogram(bins, counts, pairs.method, pairs.error)


def spectral_embedding(
    graph: Any,
    kind: str | Function = "harmonic",
    dimensions: int | None = None,
    *,
    power: float | None = None,
    time: float | None = None,
    coefficients: Sequence[float] | None = None,
    normalized: bool = False,
) -> np.ndarray:
    """A point for each node, such that squared Euclidean distances are the `spectral_distances`.

    There are n columns, in order of falling f(λ), or the first `dimensions` of them; those of the null space are 0.
    """
    if dimensions is not None and not (isinstance(dimensions, int | np.integer) and dimensions > 0):
        raise StreamerError(f"dimensions must be a positive whole number, not {dimensions!r}")
    chosen, single = as_kind(kind, power, time, coefficients, normalized), as_graph(graph).batch
    check_nodes(single, MOST_DENSE_NODES)
    check_weights(single)
    with np.errstate(over="ignore", invalid="ignore"):
        columns = embedding(single, chosen)
        heights = np.einsum("ij,ij->j", columns, columns)
    if not np.isfinite(heights).all():
        raise overflow()
    longest = np.argsort(-heights, kind="stable")[:dimensions]
    points = np.zeros((len(columns), dimensions or len(columns)))
    points[:, : len(longest)] = columns[:, longest]
    return points
