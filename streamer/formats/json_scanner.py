"""The lists of a batch of JSON graphs, read in one pass that makes no Python object.

msgspec has checked that the text is JSON. Each list, or whatever was sent in its place, is followed by a NUL byte,
which JSON cannot hold: every loop here stops at it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamer.errors import Refusal
from streamer.formats.entries import JsonMessage, Packed, join_optional, with_earlier
from streamer.formats.names import MOST_DIGITS, SALT, name_key, number_nodes
from streamer.graph import (
    EDGE_LABELLED,
    MAX_EDGES,
    MAX_NODES,
    NO_WEIGHTS,
    NODE_LABELLED,
    WEIGHTED,
    build_batch,
)
from streamer.jit import boolean, kernel, signed, unsigned
from streamer.labels import text_code

_QUOTE, _BACKSLASH, _COMMA, _OPEN, _CLOSE, _MINUS, _SPACE, _ZERO, _NINE, _NULL, _UNICODE = b'"\\,[]- 09nu'
_ESCAPED = np.arange(256, dtype=np.uint8)
_ESCAPED[list(b"bfnrt")] = list(b"\b\f\n\r\t")
_ABSENT, _MALFORMED = -1, -2
_ONE = unsigned(1)
_NUL = bytearray(1)
_NO_COUNTS = np.empty(0, np.int64)

_NODES, _NODE_LABELS, _EDGES, _EDGE_LABELS = 1, 2, 3, 4
_NODE_COUNT, _EDGE_COUNT, _WEIGHT_COUNT, _TWICE, _UNNUMBERED, _NO_NODES, _MANY_NODES, _MANY_EDGES = range(5, 13)
_FAULTS = {
    _NODES: ("invalid_message", '"nodes" must be a list of integers or strings'),
    _NODE_LABELS: ("invalid_message", '"node_labels" must be a list of integers or strings'),
    _EDGES: ("invalid_message", '"edges" must be a list of pairs of integers or strings; weights go in "weights"'),
    _EDGE_LABELS: ("invalid_message", '"edge_labels" must be a list of integers or strings'),
    _NODE_COUNT: ("invalid_graph", 'there are {:,} "node_labels" for {:,} nodes'),
    _EDGE_COUNT: ("invalid_graph", 'there are {:,} "edge_labels" for {:,} edges'),
    _WEIGHT_COUNT: ("invalid_graph", 'there are {:,} "weights" for {:,} edges'),
    _TWICE: ("invalid_graph", 'entry {:,} of "nodes" repeats an earlier one'),
    _UNNUMBERED: (
        "invalid_graph",
        'edge {:,} names a node outside 0 to {}, which "node_labels" describe; list other names in "nodes"',
    ),
    _NO_NODES: ("empty_graph", "the graph has no nodes"),
    _MANY_NODES: ("too_large", "the graph has {:,} nodes; the limit is {:,}"),
    _MANY_EDGES: ("too_large", "the graph has {:,} edges; the limit is {:,}"),
}


def pack_messages(messages: Sequence[JsonMessage]) -> Packed:
    sent, weight_counts, weights = [message.weights for message in messages], _NO_COUNTS, NO_WEIGHTS
    if sent.count(None) < len(sent):
        weight_counts = np.array([_ABSENT if own is None else len(own) for own in sent])
    node_ptr, edge_ptr, ends, node_labels, edge_labels, flags, faults = scan(
        joined_lists(messages), len(messages), SALT, weight_counts
    )
    refusals = {g: Refusal(_FAULTS[kind][0], _FAULTS[kind][1].format(*counts)) for g, kind, *counts in faults.tolist()}
    if len(weight_counts):
        kept = [own for g, own in enumerate(sent) if g not in refusals]
        weights = join_optional(kept, np.diff(edge_ptr).tolist(), 1, NO_WEIGHTS)
    return with_earlier(build_batch(node_ptr, edge_ptr, ends, weights, node_labels, edge_labels, flags), refusals)


def joined_lists(messages: Sequence[Any]) -> bytearray:
    parts: list = []
    for message in messages:
        parts += (message.nodes, message.node_labels, message.edges, message.edge_labels)
    parts.append(b"")
    return _NUL.join(parts)


@kernel(_nrt=False)
def _hexadecimal(text: np.ndarray, start: int) -> int:
    value = 0
    for position in range(start, start + 4):
        value = value * 16 + (text[position] & 15) + 9 * (text[position] >> 6)
    return value


@kernel(_nrt=False)
def _unescape(text: np.ndarray, at: int) -> tuple[int, int]:
    """Rewrites the rest of a string in place as UTF-8. Returns its new end, and where its closing quote is."""
    end = at
    while text[at] != _QUOTE:
        if text[at] != _BACKSLASH or text[at + 1] != _UNICODE:
            escaped = text[at] == _BACKSLASH
            text[end] = _ESCAPED[text[at + 1]] if escaped else text[at]
            at, end = at + 1 + escaped, end + 1
            continue
        point = _hexadecimal(text, at + 2)
        at += 6
        if 0xD800 <= point < 0xDC00 and text[at] == _BACKSLASH and text[at + 1] == _UNICODE:
            point = 0x10000 + ((point & 0x3FF) << 10) + (_hexadecimal(text, at + 2) & 0x3FF)
            at += 6
        more = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000)
        text[end] = (0xFF80 >> more) & 0xFF | point >> 6 * more if more else point
        for byte in range(1, more + 1):
            text[end + byte] = 0x80 | (point >> 6 * (more - byte)) & 0x3F
        end += more + 1
    return end, at


@kernel(_nrt=False)
def _digits(text: np.ndarray, at: int) -> tuple[int, int]:
    value = 0
    while _ZERO <= text[at] <= _NINE:
        value, at = value * 10 + (signed(text[at]) - _ZERO), at + _ONE
    return value, at


@kernel(_nrt=False)
def _past(text: np.ndarray, at: int, byte: int) -> int:
    while text[at] == byte:  # a loop stays a branch, which the processor runs ahead of
        at += _ONE
    return at


@kernel(_nrt=False)
def _read_plain_pairs(text: np.ndarray, at: int, out: np.ndarray, count: int) -> tuple[int, int]:
    """Reads on for as long as pairs are written as `[1, 2], ` or `[1,2],`, which is nearly always."""
    while text[at] == _OPEN:
        one, comma = _digits(text, at + _ONE)
        if text[comma] != _COMMA:
            break
        other, close = _digits(text, _past(text, comma + _ONE, _SPACE))
        if text[close] != _CLOSE or close - at > unsigned(MOST_DIGITS):
            break
        out[unsigned(count)], out[unsigned(count + 1)] = one, other
        count, at = count + 2, _past(text, _past(text, close + _ONE, _COMMA), _SPACE)
    return count, at


@kernel(_nrt=False)
def _read_list(text: np.ndarray, start: int, depth: int, as_labels: bool, out: np.ndarray) -> tuple[int, int]:
    """Writes the keys or label codes of a list of names (depth 1) or of pairs (depth 2).

    Returns their count, _ABSENT or _MALFORMED, and where the next list starts.
    """
    at = unsigned(start)
    if text[at] == _NULL:
        return _ABSENT, start + 5
    count = level = pair_end = signed(0)
    sound = text[at] == _OPEN
    while sound:
        byte = text[at]
        if _ZERO <= byte <= _NINE or byte == _MINUS:
            first = signed(at)
            value, at = _digits(text, _past(text, at, _MINUS))
            if as_labels:
                value = text_code(text, first, signed(at))
            elif byte == _MINUS or signed(at) - first > MOST_DIGITS:
                value = name_key(text, first, signed(at))
            out[count] = value
            count, at = count + 1, _past(text, _past(text, at, _COMMA), _SPACE)
            sound = level == depth
        elif byte == _OPEN:
            level, pair_end, at = level + 1, count + 2, at + _ONE
            sound = level <= depth
            if level < depth:
                count, at = _read_plain_pairs(text, at, out, count)
        elif byte == _CLOSE:
            level, at = level - 1, at + _ONE
            if level == 0:
                return count, signed(at) + 1
            sound = count == pair_end
        elif byte == _QUOTE:
            first = end = signed(at) + 1
            while text[end] != _QUOTE and text[end] != _BACKSLASH:
                end += 1
            closing = end
            if text[end] == _BACKSLASH:
                end, closing = _unescape(text, end)
            out[count] = text_code(text, first, end) if as_labels else name_key(text, first, end)
            count, at = count + 1, unsigned(closing + 1)
            sound = level == depth
        elif byte == _COMMA or 0 < byte <= _SPACE:
            at += _ONE
        else:
            break
    while text[at]:
        at += _ONE
    return _MALFORMED, signed(at) + 1


@kernel
def _count_fault(listed: int, labels: int, n_ends: int, edge_labels: int, weights: int) -> tuple[int, int, int]:
    n_edges = n_ends // 2
    if listed == _MALFORMED or labels == _MALFORMED:
        return _NODES if listed == _MALFORMED else _NODE_LABELS, 0, 0
    if n_ends < 0 or edge_labels == _MALFORMED:
        return _EDGES if n_ends < 0 else _EDGE_LABELS, 0, 0
    if n_edges > MAX_EDGES:
        return _MANY_EDGES, n_edges, MAX_EDGES
    if listed >= 0 and labels >= 0 and labels != listed:
        return _NODE_COUNT, labels, listed
    if listed == 0 or labels == 0:
        return _NO_NODES, 0, 0
    if edge_labels >= 0 and edge_labels != n_edges:
        return _EDGE_COUNT, edge_labels, n_edges
    if weights >= 0 and weights != n_edges:
        return _WEIGHT_COUNT, weights, n_edges
    return 0, 0, 0


@kernel
def scan(lists: bytearray, count: int, salt: int, weight_counts: np.ndarray) -> tuple[np.ndarray, ...]:
    """What `build_batch` takes, but for the weights; and the position, fault and two counts of each message that is
    left out. `weight_counts` is empty if no message has weights."""
    text = np.frombuffer(lists, np.uint8)
    most = len(text) // 2  # a name takes two bytes at least; memory that is never written costs nothing
    node_ptr, edge_ptr = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
    keys, node_labels, edge_labels = np.empty(most, np.int64), np.empty(most, np.int64), np.empty(most, np.int64)
    ends, flags, faults = np.empty(most, np.int32), np.empty(count, np.uint8), np.empty((count, 4), np.int64)
    at = kept = n_faults = labelled_edges = signed(0)
    names, labels, flat, pairs = boolean(False), boolean(True), signed(1), signed(2)

    for g in range(count):
        n_weights = weight_counts[g] if len(weight_counts) else _ABSENT
        first_node, first_edge = node_ptr[kept], edge_ptr[kept]
        listed, at = _read_list(text, at, flat, names, keys)
        n_labels, at = _read_list(text, at, flat, labels, node_labels[first_node:])
        n_listed = max(listed, 0)
        n_ends, at = _read_list(text, at, pairs, names, keys[n_listed:])
        n_edge_labels, at = _read_list(text, at, flat, labels, edge_labels[first_edge:])
        fault, one, other = _count_fault(listed, n_labels, n_ends, n_edge_labels, n_weights)
        n, numbers = n_labels, ends[2 * first_edge :]
        if not fault and listed < 0 < n_labels:
            for end in range(n_ends):
                numbers[end] = keys[end]
                if not (0 <= keys[end] < n or fault):
                    fault, one, other = _UNNUMBERED, end // 2 + 1, n - 1
        elif not fault:
            n = number_nodes(keys[: n_listed + n_ends], n_listed, numbers, salt)
            if n < 0:
                fault, one = _TWICE, -n
        if n > MAX_NODES:
            fault, one, other = _MANY_NODES, n, MAX_NODES
        if fault:
            faults[n_faults, 0], faults[n_faults, 1], faults[n_faults, 2], faults[n_faults, 3] = g, fault, one, other
            n_faults += 1
            continue
        if n_labels < 0:
            for node in range(first_node, first_node + n):
                node_labels[node] = 0
        if n_edge_labels > 0:
            for edge in range(labelled_edges, first_edge):
                edge_labels[edge] = 0
            labelled_edges = first_edge + n_edge_labels
        flags[kept] = (
            WEIGHTED * (n_weights >= 0) + NODE_LABELLED * (n_labels >= 0) + EDGE_LABELLED * (n_edge_labels >= 0)
        )
        kept += 1
        node_ptr[kept], edge_ptr[kept] = first_node + n, first_edge + n_ends // 2

    n_edges = edge_ptr[kept]
    n_edge_labels = n_edges if labelled_edges else 0
    for edge in range(labelled_edges, n_edge_labels):
        edge_labels[edge] = 0
    return (
        node_ptr[: kept + 1],
        edge_ptr[: kept + 1],
        ends[: 2 * n_edges].reshape(n_edges, 2),
        node_labels[: node_ptr[kept]].copy(),
        edge_labels[:n_edge_labels],
        flags[:kept],
        faults[:n_faults],
    )
