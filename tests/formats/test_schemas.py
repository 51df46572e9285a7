"""The published schemas against real messages and real results."""

import json
import random
from importlib.resources import files

import jsonschema
import networkx as nx
import pytest
from click.testing import CliRunner
from google.protobuf import descriptor_pb2
from grpc_tools import protoc

from streamer.cli import main
from streamer.formats.messages import decode_messages, encode_message
from streamer.formats.protobuf import GraphMessage
from streamer.model.demo import demo_model_path
from streamer.model.storage import load_model
from streamer.pipeline.answers import Answerer
from tests.formats.test_json import random_message
from tests.formats.writers import sd_file

SCHEMAS = files("streamer.formats") / "schemas"


def validator(name):
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    jsonschema.Draft202012Validator.check_schema(schema)
    return jsonschema.Draft202012Validator(schema)


def test_messages_that_are_read_fit_the_schema():
    rng, schema = random.Random(0), validator("message")
    molfile = sd_file([("CCO", "a", {})]).decode().removesuffix("$$$$\n")
    values = [random_message(rng)[0] for _ in range(50)]
    values += [encode_message(graph, "x")[0] for graph in ("CCO", molfile, nx.karate_club_graph())]
    assert not decode_messages(values, None).refusals
    for value in values:
        schema.validate(json.loads(value))


@pytest.mark.parametrize(
    "message",
    [
        {},
        {"smiles": "C C"},
        {"smiles": "C", "edges": [[0, 1]]},
        {"id": 1.5, "smiles": "C"},
        {"edges": [[0, 1, 2]]},
        {"edges": [[0, 1.5]]},
        {"edges": [], "nodes": []},
        {"edges": [], "nodes": [1, 1]},
        {"edges": [[0, 1]], "weights": [-1]},
        {"edges": [[0, 1]], "node_labels": [None, 1]},
    ],
    ids=str,
)
def test_the_schema_and_the_reader_refuse_alike(message):
    assert not validator("message").is_valid(message)
    assert decode_messages([json.dumps(message).encode()], None).refusals


def test_results_fit_the_schema(save):
    values = [b'{"id": "m", "smiles": "CCO"}', b'{"id": 2, "smiles": "O"}', b'{"smiles": "C1"}', b"{"]
    sources = [{"topic": "graphs", "partition": 0, "offset": offset} for offset in range(len(values))]
    from_topic = Answerer(load_model(demo_model_path())).answer_messages(values, None, sources).results
    path = save("m.jsonl", b"\n".join(values))
    printed = CliRunner().invoke(main, ["classify", "--model", str(demo_model_path()), str(path)]).stdout
    results, schema = [json.loads(result) for result in (*from_topic, *printed.splitlines())], validator("result")
    assert ["error" in result for result in results] == [False, False, True, True] * 2
    for result in results:
        schema.validate(result)
        assert set(result) <= set(schema.schema["properties"])
        assert not any(schema.is_valid({key: result[key] for key in result if key != lost}) for lost in result)


def test_the_proto_file_describes_the_message_that_is_read(tmp_path):
    assert protoc.main(["", f"-I{SCHEMAS}", f"--descriptor_set_out={tmp_path / 'set'}", "graph.proto"]) == 0
    (compiled,) = descriptor_pb2.FileDescriptorSet.FromString((tmp_path / "set").read_bytes()).file
    for field in compiled.message_type[0].field:
        field.ClearField("json_name")
    assert compiled == descriptor_pb2.FileDescriptorProto.FromString(GraphMessage.DESCRIPTOR.file.serialized_pb)


def test_a_binary_message_may_leave_out_its_node_count():
    messages = [
        GraphMessage(id="a", sources=[10, 4_000_000_000], targets=[4_000_000_000, 7]),
        GraphMessage(numeric_id=0, sources=[0], targets=[1], node_labels=["C", "C", "O", "N"]),
        GraphMessage(node_count=2, sources=[0], targets=[4_000_000_000]),
    ]
    records = decode_messages([message.SerializeToString() for message in messages], ["application/x-protobuf"] * 3)
    assert (records.ids, records.batch.node_counts.tolist(), list(records.refusals)) == (["a", 0, None], [3, 4], [2])
