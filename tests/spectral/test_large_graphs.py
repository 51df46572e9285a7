import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
import scipy.sparse

from benchmarks.exact_distribution import exact_counts
from streamer import Refusal, spectral_distances, spectral_histogram
from streamer.formats.objects import as_graph
from streamer.spectral import fronts
from streamer.spectral.chebyshev import Laplacian
from streamer.spectral.kinds import as_kind
from streamer.spectral.network import Network
from streamer.spectral.pairs import pair_distances
from streamer.spectral.peeling import peel
from tests.graphs import SHAPES, random_graph, renumbered
from tests.spectral import naive


def grid(side):
    return nx.convert_node_labels_to_integers(nx.grid_2d_graph(side, side))


@pytest.fixture(scope="module")
def social():
    return as_graph(nx.barabasi_albert_graph(5000, 5, seed=0))


@pytest.mark.parametrize("shape", SHAPES)
def test_peeling_and_fronts_keep_the_distances_between_kept_nodes(shape):
    for seed in range(6):
        graph = nx.disjoint_union(
            random_graph(shape, seed, 200, weighted=True), random_graph(shape, seed + 9, 30, True)
        )
        kept = np.random.default_rng(seed).permutation(len(graph))[: 2 + 5 * seed]
        network, expected = Network.of(as_graph(graph).batch), spectral_distances(graph)[np.ix_(kept, kept)]
        for whole, nodes in ((network, kept), peel(network, kept)):
            reduced = fronts.reduce_to(whole, nodes, fronts.plan_elimination(whole, nodes))
            np.testing.assert_allclose(whole.exact_distances(nodes), expected, rtol=1e-10)
            np.testing.assert_allclose(reduced.exact_distances(np.arange(len(kept))), expected, rtol=1e-10)


@pytest.mark.parametrize("resolution", [0.2, 0.02, 1e-5])
def test_chebyshev_holds_every_distance_to_its_tolerance(resolution):
    parts = [nx.barabasi_albert_graph(300, 2, seed=1), grid(15), nx.lollipop_graph(20, 60), nx.empty_graph(30)]
    graph = nx.disjoint_union_all(parts)
    pairs = pair_distances(as_graph(graph).batch, method="chebyshev", sample=100, resolution=resolution)
    expected = naive.distances(graph)[np.ix_(pairs.nodes, pairs.nodes)]
    np.testing.assert_allclose(pairs.distances, expected, rtol=resolution / 10, atol=1e-12)


def test_chebyshev_finds_a_single_weak_link_between_large_expanders():
    graph = nx.disjoint_union(*[nx.random_regular_graph(6, 5000, seed=seed) for seed in (0, 1)])
    graph.add_edge(0, 5000, weight=0.1)
    pairs = pair_distances(as_graph(graph).batch, method="chebyshev", sample=16, resolution=0.1)
    apart = (pairs.nodes[:, None] < 5000) != (pairs.nodes < 5000)
    assert apart.any()
    np.testing.assert_allclose(pairs.distances[apart], 10.8, atol=0.15)  # the link, and 2/5 on each side of it


def test_the_choice_follows_the_work_and_not_the_size(social):
    assert spectral_histogram(social).method == "chebyshev"
    assert spectral_histogram(grid(71)).method == "sampled"
    assert spectral_histogram(grid(50)).method == "exact"


def test_chebyshev_is_held_within_half_a_bin_or_left_out(social):
    found = spectral_histogram(social, bin_width=1e-5, sample=64)
    assert found.method == "chebyshev" and found.error <= 0.5e-5
    assert spectral_histogram(social, bin_width=1e-13, sample=64).method == "sampled"


@pytest.mark.parametrize("bin_width", [0.02, 0.1, 0.25])
def test_chebyshev_moves_little_between_wide_bins(bin_width):
    graph = nx.barabasi_albert_graph(600, 5, seed=0)
    graph.add_edge(0, 600, weight=0.01)  # one far node must not loosen the others
    found = spectral_histogram(graph, bin_width=bin_width, method="chebyshev")
    assert naive.kolmogorov_smirnov(found, spectral_histogram(graph, bin_width=bin_width)) < 0.002


def test_sampled_polynomial_distances_are_exact_beside_a_hub():
    n = 3000
    pairs = pair_distances(as_graph(nx.star_graph(n)).batch, as_kind("polynomial", power=4), sample=50)
    leaves = pairs.nodes > 0
    assert pairs.method == "sampled"
    assert set(pairs.distances[np.ix_(leaves, leaves)].ravel()) == {0, 2}


def test_a_wrong_spectrum_is_caught_by_the_residual(social, monkeypatch):
    monkeypatch.setattr(Laplacian, "spectrum", lambda self, affordable: (1.5, 1.7))
    with pytest.raises(Refusal, match="residual") as refusal:
        pair_distances(social.batch, method="chebyshev", sample=64, resolution=0.02)
    assert refusal.value.code == "not_converged"
    assert pair_distances(social.batch, sample=64, resolution=0.02).method == "sampled"


def test_a_lower_bound_that_is_a_little_high_is_mended(social, monkeypatch):
    exact = pair_distances(social.batch, method="sampled", sample=64)
    monkeypatch.setattr(Laplacian, "spectrum", lambda self, affordable: (0.9, 1.7))
    found = pair_distances(social.batch, method="chebyshev", sample=64, resolution=0.02)
    np.testing.assert_allclose(found.distances, exact.distances, rtol=0.002)


def test_a_factor_past_the_limit_is_refused(social, monkeypatch):
    monkeypatch.setattr(fronts, "MOST_WAITING", 1000)
    with pytest.raises(Refusal, match="among a sample do not fit"):
        pair_distances(social.batch, method="sampled", sample=64)


@pytest.mark.parametrize("method", ["sampled", "chebyshev"])
@pytest.mark.parametrize("graph", [grid(50), nx.gnm_random_graph(2500, 3000, seed=0)], ids=["grid", "fragments"])
def test_a_sample_has_the_distribution_of_all_pairs(graph, method):
    exact = spectral_histogram(graph, method="exact")
    for numbered in (graph, renumbered(graph, 0)):
        found = spectral_histogram(numbered, method=method)
        assert found.method == method and found.counts.sum() == 2500**2 and (found.counts > 0).all()
        assert naive.kolmogorov_smirnov(found, exact) <= 0.03
    np.testing.assert_equal(spectral_histogram(numbered, method=method), found)


@pytest.mark.parametrize("options", [{"kind": "biharmonic"}, {"kind": "heat"}, {"normalized": True}])
def test_other_kinds_are_sampled_too(options):
    graph = as_graph(nx.powerlaw_cluster_graph(1500, 2, 0.3, seed=0))
    found = spectral_histogram(graph, **options, sample=512)
    assert found.method != "exact" and found.counts.sum() == 1500**2
    assert naive.kolmogorov_smirnov(found, spectral_histogram(graph, **options, method="exact")) <= 0.03


def test_the_sample_takes_each_label_in_proportion(social):
    labels = np.random.default_rng(0).choice(5, 5000, p=[0.6, 0.25, 0.1, 0.04, 0.01])
    nodes = pair_distances(social.batch._replace(node_labels=labels), sample=100).nodes
    np.testing.assert_allclose(np.bincount(labels[nodes], minlength=5), np.bincount(labels) / 50, atol=2)


@pytest.mark.parametrize("method", ["auto", "sampled", "chebyshev"])
@pytest.mark.parametrize("shape", ["path", "star", "edgeless"])
def test_huge_plain_shapes(shape, method):
    n = 200_000
    later = np.arange(1, 1 if shape == "edgeless" else n)
    matrix = scipy.sparse.coo_array((np.ones(len(later)), (later, (later - 1) * (shape == "path"))), shape=(n, n))
    pairs = pair_distances(as_graph(matrix).batch, method=method, sample=128)
    x, y = pairs.nodes[:, None], pairs.nodes
    expected = {"path": abs(x - y), "star": (x != y) * (np.sign(x) + np.sign(y)), "edgeless": 0 * (x + y)}[shape]
    np.testing.assert_allclose(pairs.distances, expected, rtol=0.02 if pairs.method == "chebyshev" else 1e-10)


AFTER_WARMING = """
import sys
import networkx as nx
from numba.extending import is_jitted
from streamer.formats.objects import as_graph
from streamer.spectral.pairs import pair_distances, warm

def loaded():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("streamer.spectral.")]
    return {f.__name__: len(f.signatures) for module in modules for f in vars(module).values() if is_jitted(f)}

warm()
before = loaded()
for graph in nx.barabasi_albert_graph(9000, 3, seed=0), nx.grid_2d_graph(80, 80), nx.path_graph(50):
    for resolution in 0.02, 1e-7:
        pair_distances(as_graph(graph).batch, sample=32, resolution=resolution)
assert loaded() == before, loaded().items() - before.items()
"""


def test_warming_leaves_nothing_to_compile():
    subprocess.run([sys.executable, "-c", AFTER_WARMING], check=True)


def test_the_benchmarks_reference_is_the_exact_histogram():
    graph = nx.gnm_random_graph(600, 700, seed=0)
    counts = exact_counts(nx.to_scipy_sparse_array(graph, dtype=float), 0.01)
    expected = naive.histogram(naive.distances(graph), 0.01)
    assert naive.kolmogorov_smirnov((np.arange(len(counts)), counts), expected) < 1e-4
