import pickle

import networkx as nx
import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from streamer import DepthKernel, Refusal, StreamerError, read_graphs
from streamer.depth import api
from streamer.depth.matching import match
from streamer.depth.representations import Representations, represent
from streamer.formats.objects import as_batch
from streamer.graph import offsets
from tests.depth import naive
from tests.graphs import SHAPES, random_graph, renumbered
from tests.shared_data import shared

GRAPHS = [random_graph(shape, seed, 14, weighted=seed == 1) for shape in SHAPES for seed in range(4)]


@pytest.mark.parametrize("entropy", api.ENTROPIES)
def test_representations_and_kernel_agree_with_networkx(entropy):
    graphs = GRAPHS if entropy == "shannon" else GRAPHS[::3]
    expected = [naive.representations(graph, 4, getattr(naive, entropy)) for graph in graphs]
    for graph, rows in zip(graphs, expected, strict=True):
        np.testing.assert_allclose(api.depth_representations(graph, 4, entropy), rows, atol=1e-8)
    gram = np.array([[naive.kernel(ours, theirs) for theirs in expected] for ours in expected])
    kernel = DepthKernel(4, entropy=entropy)
    np.testing.assert_array_equal(kernel.fit_transform(graphs), gram)
    np.testing.assert_array_equal(kernel.fit(graphs[:5]).transform(graphs), gram[:, :5])
    sizes = np.array([len(graph) for graph in graphs])
    kernel.set_params(normalize=True)
    np.testing.assert_allclose(kernel.fit_transform(graphs), gram / np.sqrt(np.outer(sizes, sizes)))


@pytest.mark.parametrize(
    "graph",
    [
        nx.gnm_random_graph(400, 450, seed=1),
        nx.gnp_random_graph(140, 0.06, seed=2),
        nx.disjoint_union_all([nx.barabasi_albert_graph(400, 1, seed=3), *[nx.path_graph(2)] * 20]),
    ],
)
def test_graphs_wider_than_a_machine_word(graph):
    vertices = list(range(0, len(graph), 9))
    expected = [[naive.shannon(nx.ego_graph(graph, node, k)) for k in (1, 2, 3)] for node in vertices]
    np.testing.assert_allclose(api.depth_representations(graph, 3, vertices=vertices), expected, atol=1e-8)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ties_between_different_vectors_are_settled_by_a_maximum_matching(dtype):
    rng = np.random.default_rng(0)
    points = [rng.integers(0, 5, (rng.integers(1, 20), 2)) for _ in range(40)]
    merged = [np.unique(rows, axis=0, return_counts=True) for rows in points]
    graphs = Representations(
        offsets([len(counts) for _, counts in merged]),
        np.concatenate([rows for rows, _ in merged]).astype(dtype),
        np.concatenate([counts for _, counts in merged]).astype(np.int32),
    )
    expected = [[naive.kernel(ours, theirs) for theirs in points] for ours in points]
    np.testing.assert_array_equal(match(graphs, graphs, threads=2), expected)


def test_matched_vertices_are_a_largest_one_to_one_part_of_the_correspondence():
    for left, right in zip(GRAPHS, GRAPHS[5:], strict=False):
        ours, theirs = naive.representations(left, 3), naive.representations(right, 3)
        marks = naive.marks(ours, theirs)
        np.testing.assert_array_equal(api.corresponding_vertices(left, right, 3), np.argwhere(marks))
        pairs = api.matched_vertices(left, right, 3)
        assert marks[pairs[:, 0], pairs[:, 1]].all()
        assert len(set(pairs[:, 0])) == len(set(pairs[:, 1])) == len(pairs) == naive.kernel(ours, theirs)


def test_centroid_and_its_expansion_subgraphs():
    for graph in GRAPHS:
        vertex = api.centroid(graph)
        component = nx.node_connected_component(graph, vertex)
        assert len(component) == max(map(len, nx.connected_components(graph)))
        least = min(naive.path_length_spread(graph, node) for node in component)
        assert naive.path_length_spread(graph, vertex) == pytest.approx(least)
        balls = [nx.ego_graph(graph, vertex, k + 1) for k in range(len(api.expansion_subgraphs(graph)))]
        assert [set(nodes) for nodes in api.expansion_subgraphs(graph)] == [set(ball) for ball in balls]
        assert set(balls[-1]) == component
        for same in (graph, renumbered(graph, 1)):
            np.testing.assert_allclose(api.centroid_representation(same), list(map(naive.shannon, balls)), atol=1e-8)


def test_the_bounded_form_ignores_numbering():
    graphs = [random_graph(shape, seed, 300) for shape in SHAPES for seed in range(2)]
    bounded = represent(as_batch(graphs), 4, 32)
    again = represent(as_batch([renumbered(graph, 7) for graph in graphs]), 4, 32)
    assert all(min(len(graph), 16) <= size <= 32 for graph, size in zip(graphs, bounded.sizes, strict=True))
    np.testing.assert_array_equal(match(again, bounded), match(bounded, bounded))


def test_works_in_a_grid_search_and_pickles():
    graphs = [random_graph(shape, seed) for shape in ("tree", "dense") for seed in range(12)]
    pipeline = make_pipeline(clone(DepthKernel(normalize=True)), SVC())
    search = GridSearchCV(pipeline, {"depthkernel__layers": [1, 3]}, cv=3).fit(graphs, [0] * 12 + [1] * 12)
    assert search.best_score_ > 0.75
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(search)).predict(graphs), search.predict(graphs))


def test_wrong_settings_are_named():
    with pytest.raises(StreamerError, match="layers"):
        DepthKernel(layers=0).fit(GRAPHS)
    with pytest.raises(StreamerError, match="entropy"):
        DepthKernel(entropy="renyi").fit(GRAPHS)
    with pytest.raises(Refusal, match="von_neumann_quadratic"):
        api.depth_representations(nx.star_graph(1500), 1, "von_neumann")


def test_the_kernel_is_not_positive_definite():
    gram = DepthKernel().fit_transform(read_graphs(shared("tu/MUTAG.zip")).graphs)
    assert np.array_equal(gram, gram.T) and np.linalg.eigvalsh(gram).min() < -1
