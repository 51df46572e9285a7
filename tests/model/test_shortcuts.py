"""A few small graphs take one compiled call, and a batch takes the stages one by one. The results are the same."""

import json
from concurrent.futures import ThreadPoolExecutor

import msgspec
import networkx as nx
import numpy as np
import pytest

from streamer import GraphClassifier
from streamer.formats.messages import decode_messages
from streamer.model.blocks import LABEL, Block, Scope
from streamer.model.kernels import HistogramKernel
from streamer.model.model import Model
from streamer.pipeline.answers import Answerer
from streamer.pipeline.shortcut import MessageShortcut
from tests.examples import labelled_graphs, labelled_messages

ODD = [
    {"edges": [[0, 1], [1, 0], [2, 2]]},
    {"edges": [["a", "b"]], "nodes": ["a", "b", "c"]},
    {"edges": [[0, 1], [1, 2]], "weights": [2, 0]},
    {"edges": [[0, 1]], "weights": [-1]},
    {"edges": [[0, 1]], "node_labels": ["x", "y"]},
    {"edges": [[0, 5]], "nodes": [0, 1]},
    {"edges": []},
    {"edges": "none"},
    {"smiles": "CCO"},
    {"smiles": "CCO", "edges": [[0, 1]]},
    {"nodes": [{"id": 0}, {"id": 1}], "edges": [{"source": 0, "target": 1}]},
    {"nodes": [0, 1], "edges": [], "links": [{"source": 0, "target": 1}]},
    {"nodes": [0, 1]},
    {"edges": list(nx.path_graph(1100).edges)},
]
VALUES = [json.dumps(message).encode() for message in [*labelled_messages(40, seed=5), *ODD]] + [b"", None, b"{"]


@pytest.fixture(scope="module")
def answerer():
    return Answerer(GraphClassifier().fit(*labelled_graphs(60)).model_)


def answered(answerer, values):
    results = answerer.answer_messages(values, None, [None] * len(values)).results
    return [json.loads(result) | {"latency_ms": None} for result in results]


@pytest.mark.parametrize("size", [1, 3, 16])
def test_a_result_does_not_depend_on_the_size_of_its_batch(answerer, size):
    shortcut = MessageShortcut(answerer.model, answerer.options)
    assert shortcut.predict(VALUES[:size]) and not shortcut.predict(VALUES)
    few = [result for at in range(0, len(VALUES), size) for result in answered(answerer, VALUES[at : at + size])]
    assert few == answered(answerer, VALUES)


def test_no_messages_get_no_results(answerer):
    assert answered(answerer, []) == []


def test_threads_share_a_model(answerer):
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda value: answered(answerer, [value])[0], VALUES * 20))
    assert results == answered(answerer, VALUES) * 20


def test_a_graph_with_more_features_than_the_shortcut_holds(answerer):
    model = answerer.model
    kernel = HistogramKernel([Block(Scope.PAIRS.value, LABEL + 3, LABEL + 3, 8)], [1.0])
    settings = msgspec.structs.replace(model.settings, kernel=kernel)
    message = json.dumps({"edges": list(nx.gnm_random_graph(400, 1600, seed=0).edges)}).encode()
    batch = decode_messages([message], None).batch
    support = kernel.describe(batch, model.neighbourhood.locate(batch).similarities).rows
    crowded = Model(settings, support, np.eye(3)[:, :1], np.zeros(3), model.neighbourhood, model.reference_graphs)
    assert not crowded.shortcut.predict(batch, crowded.blank_predictions(1))
    np.testing.assert_array_equal(crowded.predict(batch).probabilities, crowded.predict(batch, "exact").probabilities)
