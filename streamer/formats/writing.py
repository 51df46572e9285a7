"""A record as a message for the topic: JSON, or Protobuf for a graph that is large."""

from typing import Any

import msgspec
import numpy as np

from streamer.errors import Refusal
from streamer.formats.entries import NULL, Draft, Entry, JsonMessage, Structure
from streamer.graph import EDGE_LABELLED, MOLECULE, NODE_LABELLED, WEIGHTED, Graph
from streamer.labels import label_text

JSON, PROTOBUF = "application/json", "application/x-protobuf"
MOST_JSON_ITEMS = 1000  # nodes and edges


def encode_entry(entry: Entry) -> tuple[bytes, str]:
    """Raises the entry's refusal if it has one."""
    content: Any = entry.content
    if isinstance(content, Refusal):
        raise content
    if isinstance(content, Graph):
        content = _unpacked(content)
    if isinstance(content, Draft):
        fields = _json_fields(content)
        if fields is None:
            from streamer.formats.protobuf import encode

            return encode(content, entry.id), PROTOBUF
    elif isinstance(content, Structure):
        fields = {"molfile" if content.is_molfile else "smiles": content.text}
    elif isinstance(content, JsonMessage):
        fields = {key: getattr(content, key) for key in ("nodes", "node_labels", "edges", "edge_labels", "weights")}
    else:
        from streamer.formats.molecules import smiles_of

        fields = {"smiles": smiles_of(content)}
    sent = {key: value for key, value in {"id": entry.id, **fields}.items() if value is not None and value != NULL}
    return msgspec.json.encode(sent), JSON


def _unpacked(graph: Graph) -> Any:
    batch, flags = graph.batch, graph.batch.flags[0]
    if flags & MOLECULE:
        if graph.structure is None:
            raise Refusal("invalid_molecule", "this molecule's graph has lost its structure; send its SMILES")
        return Structure(graph.structure, "M  END" in graph.structure)
    rows = np.arange(graph.n_nodes, dtype=np.int32).repeat(np.diff(batch.indptr))
    once = rows < batch.indices
    return Draft(
        graph.n_nodes,
        np.column_stack((rows[once], batch.indices[once])),
        batch.weights[once] if flags & WEIGHTED else None,
        batch.node_labels if flags & NODE_LABELLED else None,
        batch.edge_labels[once] if flags & EDGE_LABELLED else None,
    )


def _json_fields(draft: Draft) -> dict[str, Any] | None:
    """None for a graph that is large, or that JSON cannot spell: hashed labels, or weights that are not finite."""
    if draft.n_nodes + len(draft.ends) > MOST_JSON_ITEMS:
        return None
    fields: dict[str, Any] = {"edges": draft.ends.tolist()}
    if draft.node_labels is None:
        fields["nodes"] = list(range(draft.n_nodes))
    for key, codes in (("node_labels", draft.node_labels), ("edge_labels", draft.edge_labels)):
        if codes is not None:
            fields[key] = [label_text(code) for code in codes.tolist()]
            if any(text is None or "\ufffd" in text for text in fields[key]):
                return None
    if draft.weights is not None:
        if not np.isfinite(draft.weights).all():
            return None
        fields["weights"] = draft.weights.astype(float).tolist()
    return fields
