import pickle
import threading

import networkx as nx
import numpy as np
import pytest
from joblib import effective_n_jobs
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from streamer import GraphClassifier, Refusal, StreamerError, read_graphs
from streamer.formats.objects import as_batch
from streamer.model import parallel, svm
from streamer.model.groups import grouped_folds, identity_groups, scaffold_groups
from streamer.model.selection import Judge
from tests.examples import labelled_graphs, with_node_labels
from tests.graphs import SHAPES, random_graph, renumbered
from tests.shared_data import shared

GRAPHS, LABELS = labelled_graphs(90)
NEW_GRAPHS, NEW_LABELS = labelled_graphs(60, seed=1)
AWKWARD = [random_graph(shape, 3) for shape in SHAPES]


@pytest.fixture(scope="module", params=["auto", "fgsd", "depth"])
def fitted(request):
    return GraphClassifier(request.param).fit(GRAPHS, LABELS)


def test_each_preset_learns(fitted):
    assert fitted.score(NEW_GRAPHS, NEW_LABELS) > 0.85
    probabilities = fitted.predict_proba(NEW_GRAPHS + AWKWARD)
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_array_equal(fitted.classes_[probabilities.argmax(axis=1)], fitted.predict(NEW_GRAPHS + AWKWARD))


def test_scoring_equals_scikit_learns_decision_values(fitted):
    model = fitted.model_
    kernel = model.settings.kernel
    known, new = (
        kernel.describe(b, model.neighbourhood.locate(b).similarities).rows
        for b in map(as_batch, (GRAPHS, NEW_GRAPHS + AWKWARD))
    )
    gram = kernel.gram(known) + model.settings.card.ridge * np.eye(len(GRAPHS))
    for output, name in enumerate(model.classes):
        reference = SVC(C=model.settings.card.penalty, kernel="precomputed").fit(gram, np.equal(LABELS, name))
        expected = reference.decision_function(kernel.against(known)(new))
        np.testing.assert_allclose(model.decision_values(new)[:, output], expected, atol=1e-4)


def test_a_result_depends_on_neither_its_batch_nor_numbering(fitted):
    together = fitted.predict_proba(NEW_GRAPHS[:10] + AWKWARD)
    alone = [fitted.predict_proba([renumbered(graph, 1)])[0] for graph in NEW_GRAPHS[:10] + AWKWARD]
    np.testing.assert_allclose(alone, together, atol=1e-6)
    assert fitted.predict([]).shape == (0,)


def test_saving_and_pickling_keep_predictions(fitted, tmp_path):
    fitted.save(tmp_path / "a.model")
    for copy in (GraphClassifier.load(tmp_path / "a.model"), pickle.loads(pickle.dumps(fitted))):
        np.testing.assert_array_equal(copy.predict_proba(NEW_GRAPHS), fitted.predict_proba(NEW_GRAPHS))
        assert copy.preset == fitted.preset


def test_training_is_repeatable_on_any_number_of_cores(tmp_path):
    for cores in (1, 2):
        GraphClassifier(n_jobs=cores).fit(GRAPHS, LABELS).save(tmp_path / str(cores) / "m")
    assert (tmp_path / "1/m").read_bytes() == (tmp_path / "2/m").read_bytes()


@pytest.mark.parametrize("labels", [(2, 10, -1), (True, False), (1.0, 2.5), ("01", "1", "é")])
def test_labels_keep_their_type_through_the_file(labels, tmp_path):
    given = [labels[index % 3 % len(labels)] for index in range(30)]
    GraphClassifier().fit(GRAPHS[:30], given).save(tmp_path / "m")
    predicted = GraphClassifier.load(tmp_path / "m").predict(GRAPHS[:30]).tolist()
    assert predicted == given and type(predicted[0]) is type(given[0])


def test_is_a_scikit_learn_estimator():
    with pytest.raises(NotFittedError):
        GraphClassifier().predict(GRAPHS)
    search = GridSearchCV(Pipeline([("model", clone(GraphClassifier()))]), {"model__preset": ["auto", "depth"]}, cv=2)
    assert search.fit(GRAPHS[:36], LABELS[:36]).best_score_ > 0.8


@pytest.mark.parametrize("preset", ["auto", "fgsd", "depth"])
@pytest.mark.parametrize("count", [2, 3, 4, 7])
def test_tiny_sets_are_learned(preset, count):
    graphs, labels = labelled_graphs(count, classes=("tree", "hub"))
    model = GraphClassifier(preset).fit(graphs, labels)
    assert model.predict(graphs).tolist() == labels
    assert len(model.model_.settings.reference_ids) == count


def test_identical_graphs_give_the_commonest_class():
    model = GraphClassifier().fit([nx.empty_graph(1)] * 10, ["a"] * 7 + ["b"] * 3)
    assert model.predict([nx.empty_graph(1), nx.path_graph(3)]).tolist() == ["a", "a"]
    assert model.model_.settings.card.conflicts == 1


def test_many_classes_and_unseen_node_labels():
    def sample(seed):
        return [
            with_node_labels(nx.random_labeled_tree(12, seed=seed + i), seed + i, ["x", str(i % 40)])
            for i in range(200)
        ]

    labels = [i % 40 for i in range(200)]
    model = GraphClassifier(node_label="kind").fit(sample(0), labels)
    assert model.score(sample(1000), labels) > 0.95
    stranger = with_node_labels(nx.random_labeled_tree(12, seed=0), 0, "yz")
    assert np.isfinite(model.predict_proba([stranger])).all() and not model.in_domain([stranger])[0]


def test_a_rare_class_is_not_missed():
    def sample(count, seed):
        labels = np.arange(count) % 30 == 0
        return [nx.gnp_random_graph(16, 0.36 if rare else 0.27, seed=seed + i) for i, rare in enumerate(labels)], labels

    (graphs, labels), (new, truth) = sample(900, 0), sample(1500, 5000)
    default, plain = (GraphClassifier(optimize=goal).fit(graphs, labels).predict(new) for goal in ("auto", "accuracy"))
    assert default[truth].mean() > 0.5 > plain[truth].mean()
    assert default[~truth].mean() < 0.35
    assert (plain == truth).mean() > (default == truth).mean()


@pytest.mark.parametrize("attribute", ["weight", "bond"])
def test_edge_labels_and_weights_count(attribute):
    def sample(seed):
        graphs = [nx.random_labeled_tree(14, seed=seed + index) for index in range(40)]
        for index, graph in enumerate(graphs):
            values = np.random.default_rng(seed + index).choice([1, 2 + 6 * (index % 2)], 13)
            nx.set_edge_attributes(graph, dict(zip(graph.edges, values.tolist(), strict=True)), attribute)
        return graphs, np.arange(40) % 2

    model = GraphClassifier(edge_label="bond" if attribute == "bond" else None).fit(*sample(0))
    assert model.score(*sample(100)) > 0.9
    with pytest.raises(Refusal, match=r"no weights|bond|no edge labels"):
        model.predict([nx.path_graph(3)])
    assert len(model.predict([nx.empty_graph(3)])) == 1


def test_lengths_are_the_inverse_of_strengths():
    graphs = [random_graph("sparse", seed, weighted=True) for seed in range(24)]
    inverted = [graph.copy() for graph in graphs]
    for graph in inverted:
        nx.set_edge_attributes(graph, {(a, b): 1 / w for a, b, w in graph.edges(data="weight")}, "weight")
    by_strength = GraphClassifier("fgsd").fit(graphs, np.arange(24) % 2).predict_proba(graphs)
    by_length = GraphClassifier("fgsd", weights="length").fit(inverted, np.arange(24) % 2).predict_proba(inverted)
    np.testing.assert_allclose(by_length, by_strength, atol=1e-3)


def test_a_model_without_labels_or_weights_ignores_them():
    model = GraphClassifier().fit(GRAPHS, LABELS)
    expected = model.predict_proba([random_graph("sparse", 1)])
    dressed = with_node_labels(random_graph("sparse", 1, weighted=True), 0)
    np.testing.assert_array_equal(model.set_params(node_label="kind").predict_proba([dressed]), expected)
    with pytest.raises(Refusal, match="this is a molecule"):
        model.predict(["CCO"])


@pytest.mark.parametrize(
    ("graphs", "labels", "cause"),
    [
        (GRAPHS, ["a"] * 90, "two classes"),
        (GRAPHS, np.linspace(0, 1, 90), "continuous"),
        (GRAPHS, range(90), "different values"),
        (GRAPHS, LABELS[1:], "one label"),
        (GRAPHS, [None, *LABELS[1:]], "graph 0 has no label"),
        (["CCO", *GRAPHS[1:]], LABELS, "molecules"),
        ([random_graph("tree", 0, weighted=True), *GRAPHS[1:]], LABELS, "--weights ignore"),
    ],
)
def test_unusable_training_data_is_named(graphs, labels, cause):
    with pytest.raises(StreamerError, match=cause):
        GraphClassifier().fit(graphs, labels)


def test_a_large_set_is_fitted_in_bounded_shards(monkeypatch):
    monkeypatch.setattr(svm, "MOST_GRAPHS_A_MACHINE", 40)
    classes = np.repeat([0, 1, 2], [70, 50, 5])
    parts = svm.shards(classes)
    assert max(map(len, parts)) <= 40
    np.testing.assert_array_equal(np.bincount(np.concatenate(parts)), np.where(classes == 2, len(parts), 1))
    assert GraphClassifier().fit(GRAPHS, LABELS).score(NEW_GRAPHS, NEW_LABELS) > 0.9


def test_the_judge_equals_refitting_without_each_group():
    rng = np.random.default_rng(0)
    points, groups = rng.normal(size=(40, 6)), rng.integers(0, 20, 40)
    classes, gram = points[:, :3].argmax(axis=1), points @ points.T / 6
    targets = np.eye(3)[classes] - np.eye(3)[classes].mean(axis=0)
    error = 0
    for out in (groups == group for group in set(groups)):
        weights = np.linalg.solve(gram[~out][:, ~out] + 0.3 * np.eye((~out).sum()), targets[~out])
        error += ((gram[out][:, ~out] @ weights - targets[out]) ** 2).sum()
    assert Judge(classes, groups)(gram, 0.3) == pytest.approx(1 - error / (targets**2).sum(), abs=1e-4)


def test_duplicates_are_found_and_regular_graphs_are_not_taken_for_them():
    regular = [nx.circulant_graph(13, [1, step]) for step in (2, 3, 5)]
    groups = identity_groups(as_batch([*GRAPHS[:9], *regular, *(renumbered(g, 2) for g in GRAPHS[:9] + regular)]))
    assert len(set(groups)) == 12
    np.testing.assert_array_equal(groups[:12], groups[12:])


def test_scaffolds_are_rings_and_linkers():
    batch = as_batch(
        ["Cc1ccccc1", "OCCc1ccccc1N", "c1ccncc1", "c1ccccc1Cc1ccccc1", "c1ccccc1C(C)c1ccccc1", "CCO", "CCN"]
    )
    groups = scaffold_groups(batch, identity_groups(batch)).tolist()
    assert [groups.index(group) for group in groups] == [0, 0, 2, 3, 3, 5, 6]


def test_folds_keep_groups_whole_and_classes_even():
    rng = np.random.default_rng(0)
    classes, groups = (rng.random(2000) < 0.05).astype(int), rng.integers(0, 900, 2000)
    folds = grouped_folds(classes, groups, 10)
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert np.ptp(np.bincount(folds[classes == 1])) <= 2 and np.ptp(np.bincount(folds)) <= 10


def test_graphs_from_another_field_are_outside_the_domain():
    def bare(name):
        graphs = read_graphs(shared(f"tu/{name}.zip"))
        return [type(g)(g.batch._replace(flags=np.zeros(1, np.uint8))) for g in graphs.graphs], graphs.labels

    proteins, actors = bare("PROTEINS"), bare("IMDB-BINARY")
    for (graphs, labels), (foreign, _) in ((proteins, actors), (actors, proteins)):
        model = GraphClassifier().fit(graphs[::2], labels[::2])
        assert model.in_domain(graphs[1::2]).mean() >= 0.9
        assert model.in_domain(foreign).mean() <= 0.1


def test_equal_support_vectors_are_merged_and_decide_the_same():
    graphs, labels = GRAPHS[:30] + [renumbered(graph, 1) for graph in GRAPHS[:30]], LABELS[:30] * 2
    model = GraphClassifier().fit(graphs, labels).model_
    kernel, batch = model.settings.kernel, as_batch(graphs)
    known = kernel.describe(batch, model.neighbourhood.locate(batch).similarities).rows
    gram = kernel.gram(known)
    reference = SVC(C=model.settings.card.penalty, kernel="precomputed")
    reference.fit(gram + model.settings.card.ridge * np.eye(60), np.equal(labels, model.classes[0]))
    assert model.support.n_graphs <= 30 < len(reference.support_)
    np.testing.assert_allclose(model.decision_values(known)[:, 0], reference.decision_function(gram), atol=1e-4)


@pytest.mark.parametrize(("large", "threads", "cores_each"), [(False, 2, 1), (True, 1, 2)])
def test_work_is_spread_over_the_cores(large, threads, cores_each):
    together = threading.Barrier(threads, timeout=30)

    def call():
        together.wait()
        return effective_n_jobs(None)

    with parallel.workers(2):
        assert list(parallel.spread(call, [()] * 4, large)) == [cores_each] * 4
