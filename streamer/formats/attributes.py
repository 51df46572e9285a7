"""Graphs whose nodes have names and whose nodes and edges have attributes: networkx, node-link, GML and XML."""

from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any

import numpy as np

from streamer.errors import Refusal
from streamer.formats.entries import Draft, Entry, attempt, listed, shown
from streamer.formats.options import NO_WEIGHT, ReadOptions
from streamer.labels import label_codes

Attributes = Mapping[Any, Any]


def named_entry(
    names: Sequence[str],
    nodes: Sequence[Attributes],
    ends: Sequence[str],
    edges: Sequence[Attributes],
    graph: Attributes,
    options: ReadOptions,
    line: int = 1,
) -> Entry:
    """`ends` has two names an edge, and `graph` the attributes of the whole."""
    fields = {str(key): spelled(value) for key, value in graph.items() if isinstance(value, str | int | float)}
    key = find_key(list(fields), options.id_column or "id") or find_key(list(fields), "name")
    content = attempt(_named_draft, names, nodes, ends, edges, options)
    return Entry(content, fields[key] or None if key else None, line, fields)


def _named_draft(
    names: Sequence[str],
    nodes: Sequence[Attributes],
    ends: Sequence[str],
    edges: Sequence[Attributes],
    options: ReadOptions,
) -> Draft:
    numbers = dict(zip(names, range(len(names)), strict=True))
    if len(numbers) < len(names):
        twice = next(name for number, name in enumerate(names) if numbers[name] != number)
        raise Refusal("invalid_graph", f"the node {shown(twice)} is listed twice")
    try:
        numbered = np.fromiter(map(numbers.__getitem__, ends), np.int32, len(ends))
    except KeyError as error:
        raise Refusal("invalid_graph", f"an edge names {shown(error.args[0])}, which is not among the nodes") from None
    return attributed_draft(nodes, numbered.reshape(-1, 2), edges, options)


def attributed_draft(
    nodes: Sequence[Attributes], ends: np.ndarray, edges: Sequence[Attributes], options: ReadOptions
) -> Draft:
    return Draft(
        len(nodes),
        ends,
        edge_weights(edges, options.weight),
        attribute_labels(nodes, options.node_label, "node"),
        attribute_labels(edges, options.edge_label, "edge"),
    )


def find_key(keys: Sequence[Any], name: str) -> Any:
    """The key that is spelled `name`, or failing that differs from it in letter case alone."""
    if name in keys:
        return name
    return next((key for key in keys if str(key).casefold() == name.casefold()), None)


def spelled(value: object) -> str:
    """A value as text, the same whichever format typed it: 3.0 is "3" and True is "true"."""
    if isinstance(value, bool | np.bool_):
        return str(value).lower()
    return str(int(value) if isinstance(value, float | np.floating) and value.is_integer() else value)


def _values(owners: Sequence[Attributes], name: str, owner: str, required: bool) -> list[Any] | None:
    key = name
    if not (owners and name in owners[0]):
        keys = list(dict.fromkeys(chain.from_iterable(owners)))
        key = find_key(keys, name)
        if key is None and required and owners:
            raise Refusal("invalid_graph", f"no {owner} has the attribute {shown(name)}; they have {listed(keys)}")
        if key is None:
            return [] if required else None
    return [attributes.get(key) for attributes in owners]


def edge_weights(edges: Sequence[Attributes], name: str | None) -> np.ndarray | None:
    """An edge with no weight among weighted ones has weight 1, which Gephi and networkx leave out when they write."""
    values = None if name == NO_WEIGHT else _values(edges, name or "weight", "edge", name is not None)
    if values is None:
        return None
    if set(map(type, values)) <= {float, np.float64}:
        return np.fromiter(values, np.float64, len(values))
    weights = []
    try:
        for value in values:
            weights.append(1.0 if value is None else float(value))
    except (TypeError, ValueError, OverflowError):
        message = f"edge {len(weights) + 1} has the weight {shown(value)}, which is not a number"
        raise Refusal("invalid_weight", message) from None
    return np.array(weights)


def attribute_labels(owners: Sequence[Attributes], name: str | None, owner: str) -> np.ndarray | None:
    values = None if name is None else _values(owners, name, owner, True)
    if values is None:
        return None
    kinds = set(map(type, values))
    if type(None) in kinds:
        number = next(number for number, value in enumerate(values, 1) if value is None)
        raise Refusal("invalid_graph", f"{owner} {number} of {len(values)} has no attribute {shown(name)}")
    return label_codes(values if kinds <= {str, int} else map(spelled, values))
