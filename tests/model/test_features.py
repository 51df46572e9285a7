import networkx as nx
import numpy as np
import pytest

from streamer import read_graphs
from streamer.depth.matching import match
from streamer.depth.representations import represent
from streamer.formats.objects import as_batch
from streamer.formats.options import ReadOptions
from streamer.graph import build_batch, concatenate
from streamer.model import tanimoto
from streamer.model.blocks import DEPTH_BLOCK, MOST_BLOCKS, Block, Colouring, Scope, candidate_blocks
from streamer.model.histograms import small_graph_memory
from streamer.model.kernels import HistogramKernel
from streamer.model.references import choose_references
from streamer.model.rows import Rows
from streamer.model.twins import make_twin_space, merged_distances
from streamer.spectral.exact import scratch_for
from tests.examples import with_node_labels
from tests.graphs import SHAPES, random_graph
from tests.model import naive
from tests.shared_data import shared

GRAPHS = [with_node_labels(random_graph(shape, seed, 16), seed) for shape in SHAPES for seed in range(2)] + [
    with_node_labels(random_graph("sparse", seed, 70, weighted=seed == 3), seed, "AB") for seed in range(4)
]
BATCH = as_batch(GRAPHS, ReadOptions(node_label="kind"))
BLOCKS = list(dict.fromkeys(candidate_blocks(True, False) + candidate_blocks(False, False)))


def describe(blocks, batch, method="auto"):
    kernel = HistogramKernel(blocks, [1 / len(blocks)] * len(blocks))
    return kernel, kernel.describe(batch, np.empty((batch.n_graphs, 0), np.float32), method).rows


def sorted_features(rows):
    order = np.lexsort((rows.keys, np.repeat(np.arange(rows.n_graphs), np.diff(rows.pointers))))
    return rows.pointers, rows.keys[order], rows.values[order]


def naive_gram(block):
    sides = [c - Colouring.REFINED if c >= Colouring.REFINED else Colouring(c).name for c in (block.left, block.right)]
    counts = [naive.histogram(graph, Scope(block.scope).name, *sides, block.bins) for graph in GRAPHS]
    return np.array([[naive.tanimoto(ours, theirs) for theirs in counts] for ours in counts])


@pytest.mark.parametrize("block", BLOCKS, ids=str)
def test_each_histogram_kernel_agrees_with_plain_counting(block):
    kernel, rows = describe([block], BATCH)
    np.testing.assert_allclose(kernel.gram(rows), naive_gram(block), atol=1e-6)


def test_blocks_together_give_the_mean_of_their_kernels():
    kernel, rows = describe(BLOCKS, BATCH)
    alone = [one.gram(own) for one, own in (describe([block], BATCH) for block in BLOCKS)]
    np.testing.assert_allclose(kernel.gram(rows), np.mean(alone, axis=0), atol=1e-6)


def test_the_path_for_large_graphs_gives_the_same_features():
    np.testing.assert_equal(*(sorted_features(describe(BLOCKS, BATCH, method)[1]) for method in ("auto", "exact")))


def with_twins(graph, seed):
    """Some nodes get copies with their label and neighbours, joined to them or not; and some lone nodes are added."""
    rng, graph = np.random.default_rng(seed), with_node_labels(nx.convert_node_labels_to_integers(graph), seed, "AB")
    for node in rng.integers(0, len(graph), 25).tolist():
        joined = rng.random() < 0.5
        for copy in range(len(graph), len(graph) + rng.integers(1, 5)):
            graph.add_node(copy, kind=graph.nodes[node]["kind"] if rng.random() < 0.9 else "C")
            graph.add_edges_from((copy, other) for other in [*graph[node], *[node] * joined])
    graph.add_nodes_from(range(len(graph), len(graph) + seed % 3), kind="A")
    return graph


@pytest.mark.parametrize("labels", [None, "kind"])
def test_merging_twins_changes_no_feature(labels):
    graphs = [with_twins(random_graph(shape, seed, 30), seed) for shape in SHAPES for seed in range(6)]
    graphs += [with_node_labels(graph, 0, "A") for graph in (nx.complete_graph(70), nx.star_graph(1500))]
    batch = as_batch(graphs, ReadOptions(node_label=labels))
    blocks = [block for block in BLOCKS if block.scope != Scope.BIHARMONIC_PAIRS]
    star = merged_distances(batch.take([len(graphs) - 1]), 0, True, scratch_for(1501), make_twin_space(1501, 3000))
    assert sorted(star.members[: star.size]) == [1, 1500]
    np.testing.assert_equal(*(sorted_features(describe(blocks, batch, method)[1]) for method in ("auto", "exact")))


def test_graphs_with_very_many_features_lose_none():
    graphs = [with_node_labels(nx.gnm_random_graph(n, 2 * n, seed=n), n, list(map(str, range(n)))) for n in (300, 1100)]
    batch = as_batch([graphs[0], GRAPHS[0], graphs[1], GRAPHS[1]], ReadOptions(node_label="kind"))
    together, alone = (describe([BLOCKS[-3], BLOCKS[5]], batch, method)[1] for method in ("auto", "exact"))
    assert len(together.keys) > 1100**2 * 0.5
    np.testing.assert_equal(sorted_features(together), sorted_features(alone))


def test_a_sample_of_a_large_graph_gives_nearly_its_exact_features():
    large = as_batch([nx.random_geometric_graph(2600, 0.035, seed=1), nx.barabasi_albert_graph(2600, 2, seed=1)])
    kernel, exact = describe(BLOCKS[:1] + BLOCKS[3:4], large, "exact")
    values = kernel.against(exact)(describe(kernel.blocks, large, "sampled")[1])
    assert values.diagonal().min() > 0.8 > 0.5 > values[0, 1]


@pytest.mark.parametrize("labels", [None, "kind"])
def test_counting_pairs_once_for_several_histograms_changes_no_feature(labels):
    graphs = [with_twins(nx.barabasi_albert_graph(500, links, seed), seed) for links in (1, 2) for seed in range(3)]
    batch = as_batch(graphs, ReadOptions(node_label=labels))
    element, octave = Colouring.ELEMENT.value, Colouring.DEGREE_OCTAVE.value
    blocks = [
        Block(Scope.PAIRS.value, *rest) for rest in ((element, element, 4), (octave, element, 2), (octave, octave), ())
    ]
    joint = small_graph_memory()[2].joint
    joint[0] = unwritten = 2**32 - 1
    rows = describe(blocks, batch)[1]
    assert joint[0] != unwritten
    for number, block in enumerate(blocks):
        together = rows.block_alone(number, rows.keys % MOST_BLOCKS)
        np.testing.assert_equal(sorted_features(together), sorted_features(describe([block], batch)[1]))


@pytest.mark.parametrize(("count", "width", "most"), [(300, 9, 3), (300, 200, 255), (40, 1500, 255)])
def test_the_index_handles_any_values(count, width, most):
    """The sums take one, two and three bytes."""
    rng = np.random.default_rng(0)
    shares = rng.random(width) ** 0.3 * (np.arange(width) % 9 > 0) + 0.02
    dense = rng.integers(0, most + 1, (count, width)) * (rng.random((count, width)) < shares)
    graphs, columns = np.nonzero(dense)
    keys = rng.integers(-(2**62), 2**62, width) & -32
    rows = Rows(np.searchsorted(graphs, np.arange(count + 1)), keys[columns], dense[graphs, columns].astype(np.uint8))
    shared_sums = np.minimum(dense[:, None], dense).sum(axis=2)
    expected = (1 + shared_sums) / (1 + np.maximum(dense[:, None], dense).sum(axis=2))
    np.testing.assert_allclose(
        tanimoto.similarities(rows, tanimoto.build_index(rows, np.ones(1)), count), expected, 1e-6
    )


def shuffled(batch, seed):
    """Every graph with its nodes renumbered and its edges reordered."""
    rng, graph_of = np.random.default_rng(seed), np.repeat(np.arange(batch.n_graphs), batch.node_counts)
    old_of_new = np.lexsort((rng.random(len(graph_of)), graph_of))
    new_of_old = np.argsort(old_of_new) - batch.node_ptr[graph_of]
    sources = np.repeat(np.arange(len(graph_of)), np.diff(batch.indptr))
    ends = np.column_stack((new_of_old[sources], new_of_old[batch.indices + batch.node_ptr[graph_of[sources]]]))
    order = np.lexsort((rng.random(len(ends)), graph_of[sources]))
    labels = batch.edge_labels[order] if len(batch.edge_labels) else batch.edge_labels
    pointers = batch.node_ptr, batch.indptr[batch.node_ptr]
    return build_batch(
        *pointers, ends[order].astype(np.int32), batch.weights, batch.node_labels[old_of_new], labels, batch.flags
    )[0]


@pytest.mark.parametrize("name", ["MUTAG", "NCI1", "PROTEINS"])
def test_renumbering_changes_no_feature_and_no_kernel_value(name):
    batch = concatenate([graph.batch for graph in read_graphs(shared(f"tu/{name}.zip")).graphs])
    again = shuffled(batch, 1)
    assert not np.array_equal(again.node_labels, batch.node_labels)
    everyone = np.arange(batch.n_graphs)
    neighbourhood = choose_references(batch, everyone % 2, everyone)[1]
    kernel = HistogramKernel([*BLOCKS, DEPTH_BLOCK], [1.0] * (len(BLOCKS) + 1))
    features, grams = [], []
    for graphs in (batch, again):
        located = neighbourhood.locate(graphs)
        features.append((*located, *sorted_features(kernel.describe(graphs, located.similarities).rows)))
        layers = represent(graphs, 10, 8192)
        grams.append(match(layers, layers.take(everyone[::16]), threads=2))
    np.testing.assert_equal(*features)
    np.testing.assert_array_equal(*grams)
