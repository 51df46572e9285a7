"""Public data sets through the running daemon. Skipped where they are absent."""

import json

import pytest

from streamer import GraphClassifier, read_graphs
from streamer.formats.files import read_messages
from tests.service.harness import streamer
from tests.shared_data import shared

NETWORKS = [
    "4elt.graph",
    "PGPgiantcompo.graph",
    "cal.cedge",
    "deezer_europe_edges.csv",
    "power_grid.gml",
    "wiki-Vote.txt",
]


@pytest.mark.slow
def test_nci1_is_labelled_as_classify_labels_it(streams, serve, tmp_path):
    data = read_graphs(shared("tu/NCI1.zip"))
    held_out = [fold == "0" for fold in shared("folds/NCI1.txt").read_text().split()]

    def part(items, held):
        return [item for item, out in zip(items, held_out, strict=True) if out == held]

    model, fold = tmp_path / "nci1.model", tmp_path / "fold0.jsonl"
    GraphClassifier().fit(part(data.graphs, False), part(data.labels, False)).save(model)
    messages = part(list(read_messages(shared("tu/NCI1.zip"))), True)
    fold.write_bytes(b"\n".join(message.value for message in messages))
    streams.send([message.value for message in messages])
    serve(streams, "--workers", 2, model=model).ready()
    audit = streams.audit()

    served = {result["id"]: result["label"] for result in audit.results.values()}
    offline = [json.loads(line) for line in streamer("classify", "--model", model, fold).stdout.splitlines()]
    assert audit.repeats == 0 and len(served) == len(messages)
    assert served == {result["id"]: result["label"] for result in offline}
    right = sum(served[message.id] == label for message, label in zip(messages, part(data.labels, True), strict=True))
    print(f"NCI1 fold 0: {right} of {len(messages)} right")
    assert right / len(messages) >= 0.83


def test_six_large_networks_are_answered_as_json(streams, serve):
    sizes = {}
    for name in NETWORKS:
        (graph,) = read_graphs(shared(f"large/{name}")).graphs
        indptr, neighbours = graph.batch.indptr.tolist(), graph.batch.indices.tolist()
        nodes = range(graph.n_nodes)
        edges = [
            [node, other] for node in nodes for other in neighbours[indptr[node] : indptr[node + 1]] if node < other
        ]
        streams.send([json.dumps({"id": name, "nodes": list(nodes), "edges": edges}).encode()])
        sizes[name] = graph.n_nodes, graph.n_edges
    serve(streams, "--workers", 2).ready()
    results = streams.audit().results.values()
    assert {result["id"]: (result["nodes"], result["edges"]) for result in results} == sizes
    print({result["id"]: result["method"] for result in results})
    assert "chebyshev" in {result["method"] for result in results}
