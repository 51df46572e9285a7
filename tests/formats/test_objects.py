import subprocess
import sys

import networkx as nx
import numpy as np
import pytest
from rdkit import Chem
from scipy import sparse

from streamer import Refusal, StreamerError
from streamer.formats.files import read_messages, read_records
from streamer.formats.messages import decode_messages, encode_message
from streamer.formats.objects import as_batch, as_graph
from streamer.formats.options import ReadOptions
from streamer.graph import WEIGHTED
from tests.formats.reference import plain, plain_or_none
from tests.formats.writers import sd_file, tu_files, zipped
from tests.graphs import SHAPES, random_graph


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_every_kind_of_object_gives_one_graph(shape, weighted):
    graph = nx.convert_node_labels_to_integers(random_graph(shape, 3, weighted=weighted))
    matrix = nx.to_scipy_sparse_array(graph)
    kinds = [graph, nx.relabel_nodes(graph, str), graph.to_directed(), nx.MultiGraph(graph), as_graph(graph)]
    batch = as_batch([*kinds, matrix, sparse.coo_matrix(sparse.triu(matrix)), matrix.toarray()])
    edges = {(min(u, v), max(u, v)): (w, 0) for u, v, w in graph.edges(data="weight", default=1)}
    assert plain_or_none(batch, {}) == [([0] * len(graph), edges)] * 8
    assert set(batch.flags.tolist()) == {WEIGHTED * bool(weighted and edges)}


def test_refusals_name_the_position():
    for bad, words in (
        (nx.Graph(), "no nodes"),
        (np.ones((2, 3)), "square"),
        (-np.ones((2, 2)), "negative"),
        (None, "NoneType"),
    ):
        with pytest.raises(Refusal, match=f"graph 1: .*{words}"):
            as_batch(["CC", bad, "C1"])
    with pytest.raises(StreamerError, match="list of graphs"):
        as_batch("CCO")
    assert as_batch([]).n_graphs == 0


def test_a_callers_molecule_is_not_changed():
    molecule = Chem.MolFromSmiles("C1=CC=CC=C1N(=O)=O", sanitize=False)
    before = molecule.ToBinary()
    assert plain(as_graph(molecule).batch) == plain(as_graph("c1ccccc1N(=O)=O").batch)
    assert molecule.ToBinary() == before


@pytest.mark.parametrize("record_id", ["é", 7, None])
@pytest.mark.parametrize(("size", "label", "is_json"), [(9, "x", True), (9, "a long label", False), (900, "x", False)])
def test_a_network_survives_the_topic(size, label, is_json, record_id):
    graph = nx.disjoint_union(nx.cycle_graph(size), nx.empty_graph(2))
    nx.set_node_attributes(graph, {node: f"{label}{node % 3}" for node in graph}, "kind")
    nx.set_edge_attributes(graph, {edge: {"weight": 1 / (1 + sum(edge)), "kind": label} for edge in graph.edges})
    options = ReadOptions(node_label="kind", edge_label="kind")
    for sent in (graph, as_graph(graph, options)):
        value, content_type = encode_message(sent, record_id, options)
        records = decode_messages([value], [content_type])
        assert (content_type == "application/json", records.ids) == (is_json, [record_id])
        assert plain(records.batch) == plain(as_graph(graph, options).batch)


def test_a_molecule_survives_the_topic():
    for sent in ("CC(=O)[O-].[Na+]", as_graph("CCO"), Chem.MolFromSmiles("c1ccccc1O")):
        value, content_type = encode_message(sent, 1)
        assert plain(decode_messages([value], [content_type]).batch) == plain(as_graph(sent).batch)


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("m.sdf", sd_file([("CCO", "a", {}), ("c1ccccc1", "b", {})])),
        ("set.zip", zipped(tu_files([nx.path_graph(3), nx.complete_graph(50)], "ab"))),
        ("g.jsonl", '{"id": 1, "edges": [["a", "b"]], "weights": [2]}\n{\n{"smiles": "C"}\n'),
    ],
    ids=["sdf", "tu", "jsonl"],
)
def test_a_files_messages_hold_its_records(name, data, save):
    (records,) = read_records(save(name, data))
    messages = list(read_messages(save(name, data)))
    sent = decode_messages([message.value for message in messages], [message.content_type for message in messages])
    assert plain_or_none(sent.batch, sent.refusals) == plain_or_none(records.batch, records.refusals)
    assert (sent.ids, [message.line for message in messages]) == (records.ids, records.lines)
    assert [at for at, message in enumerate(messages) if message.refusal] == list(records.refusals)


def test_reading_a_network_imports_no_heavy_library():
    script = """import sys, streamer.formats.files, streamer.formats.messages as messages
assert not messages.decode_messages([b'{"edges": [[0, 1]]}'], None).refusals
print(*{"rdkit", "networkx", "sklearn", "pandas", "matplotlib", "google.protobuf"} & set(sys.modules))"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout.strip() == b""
