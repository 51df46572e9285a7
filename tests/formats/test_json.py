import json
import random

import networkx as nx
import pytest

from streamer.formats.messages import decode_messages
from streamer.formats.options import ReadOptions
from streamer.graph import EDGE_LABELLED, MOLECULE, NODE_LABELLED, WEIGHTED
from streamer.labels import label_codes
from tests.formats.reference import plain_or_none

NAMES = [0, 1, 7, 10, 500, -3, 10**15, 10**30, "", "a", "007", "é", "😀", 'q"\\/\n', "a rather long name", "中"]


def decode(*messages, options=None):
    values = [m if m is None or isinstance(m, bytes) else json.dumps(m).encode() for m in messages]
    return decode_messages(values, None, options)


def graphs(*messages):
    records = decode(*messages)
    return plain_or_none(records.batch, records.refusals)


def random_message(rng):
    """A message, and its graph as worked out in the obvious way."""
    nodes = rng.sample(NAMES, rng.randint(1, 8)) if rng.random() < 0.6 else list(range(rng.randint(1, 8)))
    pairs = [(rng.randrange(len(nodes)), rng.randrange(len(nodes))) for _ in range(rng.randrange(12))]
    message = {"edges": [[rng.choice((nodes[end], str(nodes[end]))) for end in pair] for pair in pairs], "nodes": nodes}
    if rng.random() < 0.5:
        message["node_labels"] = rng.choices(NAMES, k=len(nodes))
        if nodes == list(range(len(nodes))):
            del message["nodes"]
    if rng.random() < 0.5:
        message["weights"] = rng.choices((0, 1, 0.1, 2.5e-7), k=len(pairs))
    if rng.random() < 0.5:
        message["edge_labels"] = [NAMES[u + v] for u, v in pairs]
    edges = {}
    for at, (u, v) in enumerate(pairs):
        weight = message["weights"][at] if "weights" in message else 1
        label = label_codes([NAMES[u + v]])[0] if "edge_labels" in message else 0
        if u != v and weight:
            edges[min(u, v), max(u, v)] = max((weight, label), edges.get((min(u, v), max(u, v)), (0, 0)))
    labels = label_codes(message["node_labels"]).tolist() if "node_labels" in message else [0] * len(nodes)
    style = rng.choice(({}, {"separators": (",", ":")}, {"indent": 1}, {"ensure_ascii": False}))
    return json.dumps(message, **style).encode(), (labels, edges)


@pytest.mark.parametrize("seed", range(5))
def test_a_mixed_batch_matches_the_obvious_reading(seed):
    rng = random.Random(seed)
    bad = [(value, None) for value in (b"{", None, b'{"edges": [[0]]}', b'{"edges": [[0, 1]], "weights": [-1]}')]
    cases = [rng.choice(bad) if rng.random() < 0.2 else random_message(rng) for _ in range(300)]
    assert graphs(*(value for value, _ in cases)) == [graph for _, graph in cases]


def test_molecules_and_networks_keep_their_order_and_kind():
    records = decode(
        {"id": "g", "edges": [["a", "b"]], "nodes": ["a", "b", "c", "d"], "weights": [0.5]},
        {"id": 7, "smiles": "CCO", "other": {"edges": 1}, "links": ["a"], "molfile": {}},
        {"id": "bad", "smiles": "C1CC"},
        {"edges": [[0, 1]], "node_labels": ["C", "O"], "weights": None},
    )
    assert records.ids == ["g", 7, "bad", None]
    assert records.structures == [None, "CCO", "C1CC", None]
    assert records.batch.node_counts.tolist() == [4, 3, 2]
    assert records.batch.flags.tolist() == [WEIGHTED, MOLECULE | NODE_LABELLED | EDGE_LABELLED, NODE_LABELLED]


@pytest.mark.parametrize("names", [("north", "east", "south"), (10, 500, 7), (10**15, -1, "é")])
def test_named_nodes_give_the_graph_that_numbered_ones_do(names):
    a, b, c = names
    ((labels, edges),) = graphs({"edges": [[a, b], [b, c]]})
    assert len(labels) == 3
    assert nx.is_isomorphic(nx.Graph(list(edges)), nx.path_graph(3))


def test_an_escaped_name_is_the_name():
    assert decode('{"edges": [["\\u00e9", "\\ud83d\\ude00"], ["😀", "é"]]}'.encode()).batch.node_counts.tolist() == [2]


def test_three_nodes_and_no_edges():
    assert graphs({"nodes": [0, 1, 2], "edges": []}) == [([0, 0, 0], {})]


@pytest.mark.parametrize(
    ("message", "code", "words"),
    [
        ({"edges": []}, "empty_graph", "no nodes"),
        ({"edges": [], "nodes": []}, "empty_graph", "no nodes"),
        ({"edges": [[0, 1]], "smiles": "C"}, "invalid_message", "not both"),
        ({"nodes": [0, 1]}, "invalid_message", '"edges"'),
        ({"edges": [[0, 1, 0.5]]}, "invalid_message", '"weights"'),
        ({"edges": [[0, 1.5]]}, "invalid_message", "pairs"),
        ({"edges": [0, 1]}, "invalid_message", "pairs"),
        ({"edges": [[[0, 1]]]}, "invalid_message", "pairs"),
        ({"edges": [[0, True]]}, "invalid_message", "pairs"),
        ({"edges": "0 1"}, "invalid_message", "pairs"),
        ({"edges": [[0, 2]], "nodes": [0, 1]}, "invalid_graph", "edge 1"),
        ({"edges": [], "nodes": [6, "6"]}, "invalid_graph", "entry 2"),
        ({"edges": [[1, 2]], "node_labels": "CO"}, "invalid_message", "node_labels"),
        ({"edges": [[1, 2]], "node_labels": ["C", "O"]}, "invalid_graph", "0 to 1"),
        ({"edges": [[0, 2**32]], "node_labels": ["C", "O"]}, "invalid_graph", "0 to 1"),
        ({"edges": [], "nodes": [0], "node_labels": [1, 2]}, "invalid_graph", '2 "node_labels" for 1'),
        ({"edges": [[0, 1]], "weights": []}, "invalid_graph", '0 "weights" for 1'),
        ({"edges": [[0, 1]], "edge_labels": [1, 2]}, "invalid_graph", '2 "edge_labels" for 1'),
        ({"edges": [[0, 1], [1, 0]], "edge_labels": [1, 2]}, "invalid_graph", "conflicting"),
        ({"edges": [[0, 1]], "weights": [-1]}, "invalid_weight", "negative"),
        ({"edges": [[0, 1]], "weights": [float("nan")]}, "invalid_weight", "NaN"),
        ({"edges": [[0, 1]], "weights": [float("inf")]}, "invalid_weight", "infinite"),
        ({"edges": [[0, 1]], "weights": ["1"]}, "invalid_weight", "not a number"),
        ({"smiles": 5}, "invalid_message", "smiles"),
    ],
)
def test_a_refusal_names_its_cause_and_keeps_the_id(message, code, words):
    records = decode({"id": "x", **message})
    assert (records.ids, records.refusals[0].code) == (["x"], code)
    assert words in records.refusals[0].message


@pytest.mark.parametrize(
    ("value", "code"),
    [
        (None, "empty_message"),
        (b"", "empty_message"),
        (b"CCO", "invalid_json"),
        (b"[1]", "invalid_json"),
        (b'{"id": "\xff"}', "invalid_json"),
        (b'{"edges": [[0, 1]], "weights": [1e999]}', "invalid_weight"),
        (b'{"edges": ' + b"[" * 200_000, "too_large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_bytes_that_are_no_message(value, code):
    assert decode(value).refusals[0].code == code


def test_a_byte_order_mark_is_no_fault():
    assert not decode(b'\xef\xbb\xbf{"smiles": "C"}').refusals


@pytest.mark.parametrize("key", ["links", "edges"])
def test_node_link_has_its_edges_under_either_key(key):
    graph = nx.path_graph(["x", (1, 2), 3])
    graph.nodes["x"]["score"] = float("nan")
    assert graphs(nx.node_link_data(graph, edges=key)) == graphs({"edges": [[0, 1], [1, 2]]})


def test_node_link_variants():
    path = graphs({"edges": [[0, 1], [1, 2]]})
    links = [{"source": 0, "target": 1}, {"source": 1, "target": 2}]
    assert graphs({"nodes": [{"name": name} for name in "abc"], "links": links}) == path
    assert graphs({"links": links, "edges": []}) == path
    assert graphs({"nodes": [{"id": n} for n in (1, 2, 3)], "links": links}) == [None]
    assert graphs(nx.adjacency_data(nx.path_graph(3))) == [None]


def test_weights_can_be_left_out():
    assert not decode({"edges": [[0, 1]], "weights": [-1]}, options=ReadOptions(weight="none")).refusals
