"""The binary message of schemas/graph.proto.

Its class is built here, not generated: generated code runs only on Protobuf releases as new as its compiler.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from google.protobuf.message import DecodeError

from streamer.errors import Refusal
from streamer.formats.entries import Draft, Entry, attempt
from streamer.formats.limits import check_claim
from streamer.formats.names import SALT, number_nodes
from streamer.formats.options import NO_WEIGHT, ReadOptions
from streamer.formats.source import Source
from streamer.labels import label_codes

_FIELDS = (
    (1, "id", "optional", "string"),
    (2, "numeric_id", "optional", "sint64"),
    (3, "node_count", "", "uint32"),
    (4, "sources", "repeated", "uint32"),
    (5, "targets", "repeated", "uint32"),
    (6, "weights", "repeated", "double"),
    (7, "node_labels", "repeated", "string"),
    (8, "edge_labels", "repeated", "string"),
    (14, "node_label_codes", "repeated", "sint64"),
    (15, "edge_label_codes", "repeated", "sint64"),
)


def _message_class() -> Any:
    file = descriptor_pb2.FileDescriptorProto(name="graph.proto", package="streamer", syntax="proto3")
    message = file.message_type.add(name="Graph")
    for number, name, rule, kind in _FIELDS:
        label = "LABEL_REPEATED" if rule == "repeated" else "LABEL_OPTIONAL"
        field = message.field.add(name=name, number=number, label=label, type=f"TYPE_{kind.upper()}")
        if rule == "optional":
            field.proto3_optional, field.oneof_index = True, len(message.oneof_decl)
            message.oneof_decl.add(name=f"_{name}")
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("streamer.Graph"))


GraphMessage = _message_class()


def read(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    try:
        message = GraphMessage.FromString(source.whole())
    except DecodeError:
        raise Refusal("invalid_format", "the bytes are not a Protobuf message of the type streamer.Graph") from None
    record_id = message.id if message.HasField("id") else message.numeric_id if message.HasField("numeric_id") else None
    yield [Entry(attempt(_draft, message, options), record_id)]


def _draft(message: Any, options: ReadOptions) -> Draft:
    if len(message.sources) != len(message.targets):
        raise Refusal(
            "invalid_graph", f"there are {len(message.sources):,} sources and {len(message.targets):,} targets"
        )
    node_labels = _labels(message.node_labels, message.node_label_codes)
    n_nodes = message.node_count or (0 if node_labels is None else len(node_labels))
    check_claim(n_nodes if node_labels is None else 0, len(message.sources))
    named = np.column_stack((np.asarray(message.sources, np.uint32), np.asarray(message.targets, np.uint32)))
    ends = named.view(np.int32)
    if not n_nodes:
        n_nodes = number_nodes(named.astype(np.int64).ravel(), 0, ends.ravel(), SALT)
    weights = np.array(message.weights, np.float64) if message.weights and options.weight != NO_WEIGHT else None
    return Draft(n_nodes, ends, weights, node_labels, _labels(message.edge_labels, message.edge_label_codes))


def _labels(texts: Any, codes: Any) -> np.ndarray | None:
    return label_codes(texts) if texts else np.array(codes, np.int64) if codes else None


def encode(draft: Draft, record_id: str | int | None) -> bytes:
    message = GraphMessage(node_count=draft.n_nodes)
    if isinstance(record_id, int) and -(2**63) <= record_id < 2**63:
        message.numeric_id = record_id
    elif record_id is not None:
        message.id = str(record_id)
    ends = draft.ends.astype(np.uint32)
    for field, values in (
        (message.sources, ends[:, 0]),
        (message.targets, ends[:, 1]),
        (message.weights, None if draft.weights is None else draft.weights.astype(np.float64)),
        (message.node_label_codes, draft.node_labels),
        (message.edge_label_codes, draft.edge_labels),
    ):
        if values is not None:
            field.extend(values.tolist())
    return message.SerializeToString()
