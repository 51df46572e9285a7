"""Node-link JSON, as networkx and D3 write it."""

import json
from typing import Any

from streamer.errors import Refusal
from streamer.formats.attributes import named_entry, spelled
from streamer.formats.entries import Entry
from streamer.formats.limits import too_deep
from streamer.formats.options import ReadOptions

_NAME_KEYS = ("id", "key", "name", "label")


def read_node_link(value: bytes, options: ReadOptions, line: int) -> Entry:
    try:
        document = json.loads(value)  # unlike msgspec, it takes the NaN that networkx users have in attributes
        return _entry(document, options, line)
    except Refusal as refusal:
        return Entry(refusal, None, line)
    except RecursionError:
        return Entry(too_deep(), None, line)
    except ValueError as error:
        return Entry(Refusal("invalid_json", str(error)), None, line)


def _entry(document: Any, options: ReadOptions, line: int) -> Entry:
    if not isinstance(document, dict):
        raise Refusal("invalid_message", "a node-link graph is a JSON object")
    if document.get("links") and document.get("edges"):
        raise Refusal("invalid_message", 'a node-link graph has "links" or "edges", not both')
    if document.get("links") is None and document.get("edges") is None:
        raise Refusal("invalid_message", 'a node-link graph needs "links" or "edges"')
    for key in ("weights", "node_labels", "edge_labels"):
        if document.get(key) is not None:
            raise Refusal("invalid_message", f'"{key}" goes with edges that are pairs, not with node-link objects')
    nodes, edges = document.get("nodes"), document.get("links") or document.get("edges") or []
    source, target = options.source_column or "source", options.target_column or "target"
    try:
        ends = [end for edge in edges for end in (edge[source], edge[target])]
    except (KeyError, TypeError):
        raise Refusal("invalid_message", f'each node-link edge is an object with "{source}" and "{target}"') from None
    if nodes is not None and not isinstance(nodes, list):
        raise Refusal("invalid_message", '"nodes" must be a list')
    if nodes is None:
        nodes = list(dict.fromkeys(_texts(ends)))
    nodes = [node if isinstance(node, dict) else {"id": node} for node in nodes]
    graph = document["graph"] if isinstance(document.get("graph"), dict) else {}
    entry = named_entry(_names(nodes, ends), nodes, _texts(ends), edges, graph, options, line)
    if type(document.get("id")) in (str, int):
        entry.id = document["id"]
    if isinstance(entry.id, str):
        entry.id = entry.id.encode(errors="backslashreplace").decode()  # JSON can escape half a character
    return entry


def _names(nodes: list[dict], ends: list) -> list[str]:
    """Edges name nodes by id. In D3's older files they give positions instead."""
    key = next((key for key in _NAME_KEYS if all(key in node for node in nodes)), None)
    names = _texts([node[key] for node in nodes]) if key else []
    by_position = bool(ends) and set(map(type, ends)) == {int}
    if key is None or (by_position and not set(names).issuperset(map(str, ends)) and _are_texts(nodes, key)):
        return list(map(str, range(len(nodes))))
    return names


def _are_texts(nodes: list[dict], key: str) -> bool:
    return all(isinstance(node[key], str) and not node[key].isdigit() for node in nodes)


def _texts(names: list) -> list[str]:
    return list(map(str if set(map(type, names)) <= {str, int} else spelled, names))
