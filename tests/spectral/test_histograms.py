import pickle

import networkx as nx
import numpy as np
import pytest
import scipy.io
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from benchmarks.uniqueness import collisions
from streamer import FGSD, Refusal, StreamerError, read_graphs, spectral_histogram
from streamer.formats.objects import as_batch
from streamer.graph import NO_LABELS, NO_WEIGHTS, build_batch
from streamer.spectral import histograms as module
from streamer.spectral.histograms import histograms
from tests.graphs import SHAPES, random_graph
from tests.shared_data import shared
from tests.spectral import naive

GRAPHS = [random_graph(shape, seed) for seed in range(4) for shape in SHAPES]


def row(found, graph):
    part = slice(*found.pointers[graph : graph + 2])
    return found.bins[part], found.counts[part]


@pytest.mark.parametrize("bin_width", [10, 0.5, 1e-3, 1e-6])
@pytest.mark.parametrize(("kind", "power"), [("harmonic", 1), ("biharmonic", 2)])
def test_histograms_count_all_ordered_pairs(bin_width, kind, power):
    bin_width *= 100 ** (power - 1)  # the reference itself rounds too much for finer biharmonic bins
    found = histograms(as_batch(GRAPHS), kind, bin_width)
    for position, graph in enumerate(GRAPHS):
        expected = naive.histogram(naive.distances(graph, lambda x: x**-power), bin_width)
        np.testing.assert_array_equal(row(found, position), expected)
        np.testing.assert_array_equal(spectral_histogram(graph, kind, bin_width)[:2], expected)


def test_a_batch_larger_than_its_buffer(monkeypatch):
    expected = histograms(as_batch(GRAPHS))
    monkeypatch.setattr(module, "_CHUNK", 150)
    np.testing.assert_equal(histograms(as_batch(GRAPHS)), expected)


@pytest.mark.parametrize("method", ["exact", "sampled", "chebyshev"])
def test_distances_on_bin_edges_stay_in_their_bins(method):
    found = spectral_histogram(nx.path_graph(40), bin_width=0.5, method=method)
    assert found.method == method
    assert found.bins.tolist() == list(range(0, 80, 2))
    assert found.counts.tolist() == [40, *range(78, 0, -2)]


def test_a_refused_graph_leaves_its_neighbours_answered():
    graphs = [nx.Graph([(0, 1, {"weight": weight})]) for weight in (2, 1e-300, 1e-40, 4)]
    found = histograms(as_batch(graphs), bin_width=0.25)
    assert {position: refusal.code for position, refusal in found.refusals.items()} == {
        1: "invalid_weight",
        2: "too_large",
    }
    assert (found.pointers.tolist(), found.bins.tolist()) == ([0, 2, 2, 2, 4], [0, 2, 0, 1])
    with pytest.raises(Refusal, match="graph 1: an edge has the weight 1e-300"):
        FGSD().fit(graphs)


@pytest.mark.parametrize(
    "options", [{"bin_width": 0}, {"bin_width": float("inf")}, {"bin_width": "1"}, {"method": "fast"}, {"sample": 1}]
)
def test_wrong_options_are_named(options):
    for call in (lambda: spectral_histogram("CCO", **options), lambda: FGSD(**options).fit(["CCO"])):
        with pytest.raises(StreamerError, match=next(iter(options))):
            call()


def test_the_authors_mutag_histograms_are_reproduced():
    cells = scipy.io.loadmat(shared("fgsd-authors/G_mutag.mat"))
    (matrices,) = (value.ravel() for name, value in cells.items() if not name.startswith("__"))
    theirs = np.loadtxt(shared("fgsd-authors/X_mutag.csv"), delimiter=",")
    ours = FGSD(bin_width=1e-4).fit_transform(list(matrices))
    different = [g for g, counts in enumerate(theirs) if not np.array_equal(counts[counts > 0], ours[g].data)]
    assert (len(theirs), different) == (188, [97])
    assert theirs[97].sum() != matrices[97].shape[0] ** 2  # their row has lost pairs


def shuffled(batch, seed):
    rng, nodes = np.random.default_rng(seed), batch.node_counts
    first = np.repeat(batch.node_ptr[:-1], nodes)
    numbers = np.lexsort((rng.random(len(first)), first)) - first
    starts = np.repeat(np.arange(len(first)), np.diff(batch.indptr))
    ends = np.column_stack([numbers[starts], numbers[first[starts] + batch.indices]]).astype(np.int32)
    edge_ptr = batch.indptr[batch.node_ptr]
    return build_batch(batch.node_ptr, edge_ptr, ends, NO_WEIGHTS, batch.node_labels, NO_LABELS, batch.flags)[0]


@pytest.mark.parametrize("name", ["MUTAG", "NCI1", "PROTEINS"])
def test_renumbering_changes_no_histogram(name):
    batch = as_batch(read_graphs(shared(f"tu/{name}.zip")).graphs)
    other = shuffled(batch, 0)
    assert (batch.indptr != other.indptr).any()
    for bin_width in (1e-3, 1e-4, 1e-5):
        np.testing.assert_equal(histograms(other, bin_width=bin_width), histograms(batch, bin_width=bin_width))


def test_renumbering_changes_no_fine_biharmonic_histogram_of_molecules():
    batch = as_batch(read_graphs(shared("tu/NCI1.zip")).graphs[:600])
    np.testing.assert_equal(histograms(shuffled(batch, 0), "biharmonic", 1e-5), histograms(batch, "biharmonic", 1e-5))


@pytest.mark.parametrize("kind", ["harmonic", "biharmonic"])
def test_connected_graphs_of_eight_nodes_have_distinct_distances(kind):
    graphs = read_graphs(shared("formats/graph8c.g6")).graphs
    assert len(graphs) == 11_117
    assert collisions(as_batch(graphs), kind) == 0


def test_a_renumbered_copy_counts_as_a_collision():
    assert collisions(as_batch([nx.path_graph(4), nx.star_graph(3), nx.path_graph([2, 0, 3, 1])]), "harmonic") == 1


@pytest.mark.parametrize("bin_width", [0.5, 1e-7])
def test_the_estimator_keeps_the_columns_that_it_was_fitted_on(bin_width):
    estimator = FGSD(bin_width=bin_width)
    with pytest.raises(NotFittedError):
        estimator.transform(["CC"])
    assert estimator.fit_transform([nx.path_graph(3)]).toarray().tolist() == [[3, 4, 2]]
    assert estimator.bins_.tolist() == [0, round(1 / bin_width), round(2 / bin_width)]
    assert len(estimator.get_feature_names_out()) == 3
    rows = pickle.loads(pickle.dumps(estimator)).transform([nx.cycle_graph(4), "CCCC", nx.empty_graph(1)])
    assert rows.toarray().tolist() == [[4, 4, 0], [4, 6, 4], [1, 0, 0]]
    assert estimator.transform([]).shape == (0, 3)


def test_the_estimator_works_in_a_grid_search():
    graphs = [random_graph(shape, seed) for seed in range(12) for shape in ("tree", "dense")]
    pipeline = make_pipeline(clone(FGSD("polyharmonic", power=1)), SVC(kernel="linear"))
    search = GridSearchCV(pipeline, {"fgsd__bin_width": [1e6, 0.5]}, cv=3, error_score="raise")
    search.fit(graphs, ["tree", "dense"] * 12)
    assert search.best_params_ == {"fgsd__bin_width": 0.5} and search.best_score_ > 0.8
