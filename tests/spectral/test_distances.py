import math
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from streamer import Refusal, StreamerError, spectral_distances, spectral_embedding
from streamer.formats.objects import as_graph
from streamer.spectral.kinds import as_kind
from streamer.spectral.pairs import pair_distances
from tests.graphs import SHAPES, random_graph
from tests.spectral import naive

KINDS = {
    "harmonic": ({"kind": "harmonic"}, lambda x: 1 / x),
    "biharmonic": ({"kind": "biharmonic"}, lambda x: x**-2),
    "third power": ({"kind": "polyharmonic"}, lambda x: x**-3),
    "fractional power": ({"kind": "polyharmonic", "power": 0.7}, lambda x: x**-0.7),
    "heat": ({"kind": "heat", "time": 0.3}, lambda x: np.exp(-0.6 * x)),
    "square": ({"kind": "polynomial"}, lambda x: x**2),
    "rising fraction": ({"kind": "polynomial", "power": 1.5}, lambda x: x**1.5),
    "polynomial": ({"kind": "polynomial", "coefficients": [2, 0, 0.5]}, lambda x: 2 * x + 0.5 * x**3),
}
every_kind = pytest.mark.parametrize(("options", "f"), KINDS.values(), ids=KINDS)
both_laplacians = pytest.mark.parametrize("normalized", [False, True])


def every_shape(seeds, weighted=(False, True)):
    return [random_graph(shape, seed, weighted=w) for shape in SHAPES for seed in range(seeds) for w in weighted]


def assert_close(found, expected, share):
    np.testing.assert_allclose(found, expected, rtol=0, atol=share * expected.max() + 1e-300)


@every_kind
@both_laplacians
def test_exact_distances_and_embedding_agree_with_an_eigendecomposition(options, f, normalized):
    for graph in every_shape(5):
        expected = naive.distances(graph, f, normalized)
        found = spectral_distances(graph, **options, normalized=normalized)
        assert_close(found, expected, 1e-7)
        assert (found == found.T).all() and not found.diagonal().any() and (found >= 0).all()
        points = spectral_embedding(graph, **options, normalized=normalized)
        assert_close(cdist(points, points, "sqeuclidean"), expected, 1e-7)


@every_kind
@both_laplacians
@pytest.mark.parametrize("method", ["sampled", "chebyshev"])
def test_other_methods_agree_with_an_eigendecomposition(options, f, normalized, method):
    for graph in every_shape(1):
        pairs = pair_distances(
            as_graph(graph).batch, as_kind(**options, normalized=normalized), method, sample=9, resolution=2e-7
        )
        expected = naive.distances(graph, f, normalized)
        assert pairs.method == method and len(set(pairs.nodes)) == min(9, len(graph))
        slack = 1e-7 * expected.max() + pairs.error
        np.testing.assert_allclose(pairs.distances, expected[np.ix_(pairs.nodes, pairs.nodes)], rtol=0, atol=slack)
        assert pairs.error <= 1e-5 * max(expected.max(), 1)


@pytest.mark.parametrize("n", [63, 64, 65, 130, 300])
@pytest.mark.parametrize("density", [0.005, 0.03, 0.2, 0.9])
def test_harmonic_distances_of_graphs_with_dense_cores(n, density):
    graph = nx.disjoint_union(nx.gnp_random_graph(n - 20, density, seed=n), nx.complete_graph(20))
    assert_close(spectral_distances(graph), naive.distances(graph), 1e-10)


@pytest.mark.parametrize("shape", ["sparse", "dense", "tree", "disconnected"])
@pytest.mark.parametrize("orders", [3, 140])
def test_every_harmonic_distance_keeps_its_digits_under_spread_weights(shape, orders):
    graph, rng = random_graph(shape, 1, most_nodes=12), np.random.default_rng(0)
    nx.set_edge_attributes(graph, {edge: 10 ** rng.uniform(-orders, orders) for edge in graph.edges}, "weight")
    np.testing.assert_allclose(spectral_distances(graph), naive.rational_harmonic(graph), rtol=1e-12)


def test_chebyshev_gives_all_pairs_in_the_graphs_own_order():
    graph = random_graph("disconnected", 3, most_nodes=80)
    np.testing.assert_allclose(spectral_distances(graph, method="chebyshev"), naive.distances(graph), rtol=1e-8)


@pytest.mark.parametrize(
    "f", [lambda x: 1 / (1 + x), lambda x: math.exp(-x), lambda x: 1 if x < 2.1 else 0, lambda x: 1]
)
def test_a_function_of_ones_own(f):
    graph = random_graph("disconnected", 2)
    assert_close(spectral_distances(graph, f), naive.distances(graph, np.vectorize(f, otypes=[float])), 1e-10)


def test_the_first_columns_of_the_embedding_are_the_longest():
    points = spectral_embedding(nx.path_graph(9), dimensions=2)
    eigenvalues = 2 - 2 * np.cos(np.pi * np.array([1, 2]) / 9)
    np.testing.assert_allclose((points**2).sum(axis=0), 1 / eigenvalues)


def test_threads_do_not_share_scratch():
    graphs = [as_graph(nx.gnp_random_graph(150, 0.1, seed=seed)) for seed in range(8)] * 5
    with ThreadPoolExecutor(4) as pool:
        for graph, found in zip(graphs, list(pool.map(spectral_distances, graphs)), strict=True):
            assert (found == spectral_distances(graph)).all()


def weighted_path(*weights):
    return nx.Graph([(v, v + 1, {"weight": weight}) for v, weight in enumerate(weights)])


@pytest.mark.parametrize(
    ("weights", "options", "cause"),
    [
        ((1e-300, 1), {}, "weights from 1e-150 to 1e"),
        ((1e300, 1), {"kind": "heat"}, "weights from 1e-150 to 1e"),
        ((1e-140, 1), {"kind": "polyharmonic"}, "overflow"),
        ((1e140, 1), {"kind": "polynomial", "power": 3}, "overflow"),
        ((1, 1e-20, 1), {"kind": "polyharmonic", "power": 1.5}, "spread too widely"),
        ((1e20, 1, 1e20), {"kind": "heat"}, "spread too widely"),
        ((1, 1e-20, 1), {"method": "chebyshev"}, "Chebyshev"),
    ],
)
def test_what_cannot_be_computed_is_refused(weights, options, cause):
    with pytest.raises(Refusal, match=cause):
        spectral_distances(weighted_path(*weights), **options)


def test_heat_is_right_where_a_weak_edge_hides_an_eigenvalue():
    found = spectral_distances(weighted_path(1, 1e-30, 1), "heat")
    assert found[0, 1] == pytest.approx(2 * math.exp(-4))
    assert found[0, 2] == pytest.approx(1 + math.exp(-4))


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kind": "resistance"}, "kind is one of harmonic"),
        ({"kind": "harmonic", "power": 2}, "power applies only to polyharmonic and polynomial"),
        ({"kind": "polyharmonic", "power": -1}, "power must be a positive number"),
        ({"kind": "heat", "time": float("nan")}, "time must be a positive number"),
        ({"kind": "polynomial", "coefficients": [1, -1]}, "none negative"),
        ({"kind": "polynomial", "coefficients": [1], "power": 2}, "not both"),
        ({"kind": np.negative}, "0 or more"),
        ({"kind": np.sqrt, "method": "chebyshev"}, "computed exactly"),
        ({"method": "sampled"}, "exact or chebyshev"),
    ],
)
def test_a_wrong_call_names_its_cause(options, cause):
    with pytest.raises(StreamerError, match=cause):
        spectral_distances(nx.path_graph(4), **options)


@pytest.mark.parametrize("function", [spectral_distances, spectral_embedding])
def test_all_pairs_of_a_huge_graph_are_refused(function):
    with pytest.raises(Refusal, match="20,001 nodes; the limit"):
        function(nx.empty_graph(20_001))
