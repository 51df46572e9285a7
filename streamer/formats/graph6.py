"""McKay's graph6, sparse6 and digraph6: a graph a line, in characters that hold six bits each."""

from collections.abc import Iterator

import numpy as np

from streamer.errors import Refusal
from streamer.formats.entries import Draft, Entry, attempt, shown
from streamer.formats.limits import check_claim
from streamer.formats.options import ReadOptions
from streamer.formats.source import Source
from streamer.graph import check_size
from streamer.jit import kernel

_OFFSET, _LONG = 63, 126
_CHARACTERS = bytes(range(_OFFSET, _LONG + 1))
_HEADERS = (b">>graph6<<", b">>sparse6<<", b">>digraph6<<")
_TRIANGLE, _SPARSE, _SQUARE = 0, ord(":"), ord("&")
_CHUNK = 1024


def read(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    for lines in source.lines():
        lines = [(number, line.strip()) for number, line in lines if line.strip() not in _HEADERS]
        for first in range(0, len(lines), _CHUNK):
            yield [Entry(attempt(_draft, line), None, number) for number, line in lines[first : first + _CHUNK]]


def _draft(line: bytes) -> Draft:
    if line.startswith(_HEADERS):
        line = line.partition(b"<<")[2]
    kind = line[0] if line[0] in (_SPARSE, _SQUARE) else _TRIANGLE
    line = line[kind != _TRIANGLE :]
    if foreign := line.translate(None, _CHARACTERS):
        raise Refusal("invalid_format", f"{shown(foreign[:1])} cannot be part of a graph6 or sparse6 line")
    start, end = (2, 8) if line.startswith(b"~~") else (1, 4) if line.startswith(b"~") else (0, 1)
    if len(line) < end:
        raise Refusal("invalid_format", "the line ends before its count of nodes")
    n = 0
    for character in line[start:end]:
        n = n << 6 | character - _OFFSET
    check_size(n, 0)
    body = np.frombuffer(line, np.uint8, offset=end)
    needed = ((n * n if kind == _SQUARE else n * (n - 1) // 2) + 5) // 6
    if kind != _SPARSE and len(body) != needed:
        raise Refusal(
            "invalid_format", f"a graph of {n:,} nodes takes {needed:,} characters, and this has {len(body):,}"
        )
    count = _edges(body, n, kind, _COUNT_ONLY)
    check_claim(n, count)
    ends = np.empty((count, 2), np.int32)
    _edges(body, n, kind, ends)
    return Draft(n, ends)


_COUNT_ONLY = np.empty((0, 2), np.int32)


@kernel(_nrt=False)
def _bit(body: np.ndarray, position: int) -> int:
    return (body[position // 6] - _OFFSET) >> (5 - position % 6) & 1


@kernel(_nrt=False)
def _edges(body: np.ndarray, n: int, kind: int, ends: np.ndarray) -> int:
    """Counts the edges, and lists as many as `ends` has room for."""
    width = 1
    while 1 << width < n:
        width += 1
    count = position = other = 0
    node = 1 if kind == _TRIANGLE else 0
    while node < n and position + (width if kind == _SPARSE else 0) < 6 * len(body):
        is_edge = _bit(body, position) == 1
        position += 1
        if kind == _SPARSE:  # a bit that steps to the next node, then a neighbour of it, or a later node to go to
            node, other = node + is_edge, 0
            for _ in range(width):
                other, position = 2 * other + _bit(body, position), position + 1
            is_edge, node = other <= node < n, max(node, other)
        if is_edge and count < len(ends):
            ends[count, 0], ends[count, 1] = node, other
        count += is_edge
        other += 1
        if kind != _SPARSE and other == (n if kind == _SQUARE else node):
            node, other = node + 1, 0
    return count
