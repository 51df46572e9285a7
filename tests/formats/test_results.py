"""From a file to its label."""

import gc
import json
import math
import weakref

import networkx as nx
import pytest

from streamer.model.demo import demo_model_path
from streamer.model.storage import load_model
from streamer.pipeline.answers import Answerer
from tests.formats.writers import WRITERS, sd_file
from tests.graphs import random_graph


def answers(run, model, *paths):
    results = [json.loads(line) for line in run("classify", "--model", model, *paths).stdout.splitlines()]
    for result in results:
        numbers = [*result["probabilities"].values(), *(near["similarity"] for near in result["nearest"])]
        assert all(map(math.isfinite, [result["confidence"], *numbers]))
    return [{key: result[key] for key in result.keys() - {"id", "source", "latency_ms"}} for result in results]


def test_a_network_gets_one_result_in_every_format(run, shapes_model, save):
    for seed, shape in enumerate(("sparse", "dense", "tree", "disconnected")):
        graph = nx.convert_node_labels_to_integers(random_graph(shape, seed))
        results = answers(run, shapes_model, *(save(name, write(graph)) for name, write in WRITERS.items()))
        assert results == results[:1] * len(WRITERS)


def test_names_do_not_change_a_result(run, shapes_model, save):
    lists = ("0 1\n1 2\n", "north east\nsouth east\n", "10 500\n7 10\n")
    results = answers(run, shapes_model, *(save(f"{at}.edgelist", text) for at, text in enumerate(lists)))
    assert results == results[:1] * 3


def test_three_nodes_and_no_edges_get_a_label(run, shapes_model, save):
    (result,) = answers(run, shapes_model, save("g.json", '{"nodes": [0, 1, 2], "edges": []}'))
    assert (result["nodes"], result["edges"]) == (3, 0)


def test_water_and_a_salt_get_a_label_as_smiles_and_as_molfiles(run, save):
    smiles = ["O", "CC(=O)[O-].[Na+]"]
    paths = save("m.smi", "\n".join(smiles)), save("m.sdf", sd_file([(text, "", {}) for text in smiles]))
    results = answers(run, demo_model_path(), *paths)
    assert [result["nodes"] for result in results] == [1, 5, 1, 5]
    assert results[:2] == results[2:]


@pytest.mark.parametrize(
    ("value", "content_type"),
    [
        (b'{"smiles": "c1cccc1"}', None),
        (b'{"nodes": [{"id": 0}], "links": [{"source": 0, "target": 0, "weight": "x"}]}', None),
        (b"<graphml><graph>", "graphml"),
        (b"a b x\nb c 1\nc d 2\n", "edgelist"),
        (b"\xff\xff", "protobuf"),
        (b"no archive", "npz"),
    ],
)
def test_a_refusal_is_freed_with_its_answer(value, content_type):
    """Its cause's traceback reaches the frames that hold its batch, so all that holds a refusal must be collectable."""
    answers = Answerer(load_model(demo_model_path())).answer_messages([value], [content_type], [None])
    assert answers.refusals[0].code != "unknown_format"
    refusal = weakref.ref(answers.refusals[0])
    del answers
    gc.collect()
    assert refusal() is None
