"""GML, as Gephi, igraph, yEd and networkx write it. networkx's own reader rejects repeated edges and missing labels."""

import html
import re
from collections.abc import Iterator
from typing import Any

from streamer.errors import Refusal
from streamer.formats.attributes import named_entry, spelled
from streamer.formats.entries import Entry, LineRefusal, shown
from streamer.formats.limits import MAX_NESTING, too_deep
from streamer.formats.options import ReadOptions
from streamer.formats.source import Source, decode

_SPACE = r"(?:\s++|#[^\n]*+)*+"
_items = re.compile(rf'{_SPACE}(?:([A-Za-z_][^\s\[\]"]*+){_SPACE}(?:(\[)|"([^"]*+)"|([^\s\[\]"]++))|(\])|(\S)|\Z)')
_KEY, _OPEN, _TEXT, _NUMBER, _CLOSE, _STRAY = range(1, 7)


def read(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    """Each `graph [...]` is a record. Lists inside a node or an edge, such as its graphics, are passed over."""
    text = decode(source.text())
    path: list[str] = []
    graph: dict[str, Any] = {}
    members: dict[str, list[dict[str, Any]]] = {}
    attributes: dict[str, Any] = {}
    line, counted, found = 1, 0, False
    for item in _items.finditer(text):
        kind = item.lastindex
        if kind == _NUMBER:
            attributes[item[_KEY]] = _number(item[_NUMBER])
        elif kind == _TEXT:
            attributes[item[_KEY]] = _unescaped(item[_TEXT])
        elif kind == _OPEN:
            path.append(item[_KEY].lower())
            attributes = {}
            if len(path) == 1:
                graph, members = attributes, {"node": [], "edge": []}
                line, counted = line + text.count("\n", counted, item.start(_KEY)), item.start(_KEY)
            elif len(path) == 2 and path[1] in members:
                members[path[1]].append(attributes)
            elif len(path) > MAX_NESTING:
                raise too_deep()
        elif kind == _CLOSE and path:
            if path == ["graph"]:
                found = True
                yield [_entry(graph, members["node"], members["edge"], options, line)]
            path.pop()
            attributes = (
                graph if len(path) == 1 else members[path[1]][-1] if len(path) == 2 and path[1] in members else {}
            )
        elif kind is not None:
            at = item.start(kind)
            raise LineRefusal(
                "invalid_format", f"GML cannot have {shown(text[at : at + 20])}", text.count("\n", 0, at) + 1
            )
    if path or not found:
        raise Refusal(
            "invalid_format", "a [ is never closed; is the file cut short?" if path else "there is no 'graph ['"
        )


def _number(text: str) -> object:
    """Whole numbers stay text, which is how names and labels are compared."""
    if text.removeprefix("-").isdigit():
        return text
    try:
        return float(text)
    except ValueError:
        return text


def _unescaped(text: str) -> str:
    return re.sub(r"&#?\w{1,32};", lambda entity: html.unescape(entity[0]), text) if "&" in text else text


def _entry(graph: dict, nodes: list[dict], edges: list[dict], options: ReadOptions, line: int) -> Entry:
    try:
        names = [node["id"] for node in nodes]
        ends = [end for edge in edges for end in (edge["source"], edge["target"])]
    except KeyError as error:
        return Entry(
            Refusal("invalid_graph", f"{'a node' if error.args[0] == 'id' else 'an edge'} has no {error}"), None, line
        )
    if float in set(map(type, names + ends)):
        names, ends = list(map(spelled, names)), list(map(spelled, ends))
    own = {key: value for key, value in graph.items() if key not in ("directed", "multigraph")}
    return named_entry(names, nodes, ends, edges, own, options, line)
