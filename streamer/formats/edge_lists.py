"""One graph as a list of edges, a row each. A row with one name is a node with no edge."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from streamer.errors import Refusal, StreamerError
from streamer.formats.cells import Cells, split
from streamer.formats.edge_layout import Layout, find_layout
from streamer.formats.entries import Draft, Entry, shown
from streamer.formats.limits import too_many_bytes
from streamer.formats.names import SALT, number_nodes
from streamer.formats.numerals import is_number, parse_weights
from streamer.formats.options import NO_WEIGHT, ReadOptions
from streamer.formats.rows import Head
from streamer.formats.source import Block, Source, decode
from streamer.graph import check_size
from streamer.labels import label_codes

_HASH = ord("#")
_is_missing = re.compile(rb"nan?|n/a|null|none|inf(inity)?|#[\w/]+[!?]|#n/a|[-?]", re.IGNORECASE).fullmatch
_AS_FLOAT = re.compile(rb"\n(?:\d++\.0++|\d(?:\.\d++)?[eE]\+\d\d?)(?=\n)")


def read(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    yield [read_head(Head(source.blocks(one_record=True)), source.limit, options, spaced=True)]


def read_numbered(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    """The road networks' .cedge: number, two ends and length. A length is no strength, so it is read only if asked."""
    ends = {"source_column": options.source_column or "2", "target_column": options.target_column or "3"}
    return read(source, replace(options, **ends))  # type: ignore[arg-type]


def read_head(head: Head, limit: int, options: ReadOptions, spaced: bool) -> Entry:
    while head.extend():
        pass
    edges = _Edges(find_layout(head, options, spaced), options)
    total = 0
    for block in head.after(edges.layout.skipped_lines):
        total += len(block.data)
        if total > limit:
            raise too_many_bytes(limit)
        edges.add(block)
    return Entry(edges.draft())


class _Edges:
    def __init__(self, layout: Layout, options: ReadOptions) -> None:
        self.layout, self.options = layout, options
        self.ends: list[np.ndarray] = [np.empty(0, np.int64)]
        self.lone_nodes: list[np.ndarray] = []
        self.weights: list[tuple[bytes, np.ndarray]] = []
        self.labels: list[np.ndarray] = [np.empty(0, np.int64)]
        self.n_edges = 0
        self.has_weights = layout.weight is not None
        self.has_hash_names = self.has_hash_comments = False

    def add(self, block: Block) -> None:
        layout = self.layout
        if not block.data.isascii():  # an accent may be one character or two
            composed = unicodedata.normalize("NFC", block.data.decode(errors="surrogateescape"))
            block = Block(composed.encode(errors="surrogateescape"), block.line)
        if b"```" in block.data:  # copied from a page in Markdown
            block = Block(re.sub(rb"(?m)^```\w*$", b"", block.data), block.line)
        cells = split(block, layout.delimiter)
        lone_rows = cells.rows(slice(0))
        if (lone := cells.widths == 1).any():
            cells.require(~lone | (min(layout.source, layout.target) == 0), "the row has one cell and no edge")
            lone_rows, cells = cells.rows(lone), cells.rows(~lone)
            self.lone_nodes.append(_node_keys(cells, lone_rows.firsts))
        if layout.headed:
            cells = self._without_repeated_header(cells)
        width = len(layout.names)
        needed = max(layout.source, layout.target, layout.edge_label or 0) + 1
        fewest = needed if layout.headed or layout.has_dictionaries else width
        advice = "quote a name that holds the delimiter, or give --delimiter"
        fits = (cells.widths >= fewest) & (cells.widths <= width)
        cells.require(fits, f"the row has {{}} cells where others have {width}; {advice}")
        ends = cells.columns(layout.source, layout.target)
        if layout.delimiter != " ":
            cells.require((cells.ends[ends] > cells.starts[ends]).reshape(-1, 2).all(axis=1), "an end is empty")
        elif b"#" in block.data:
            self.has_hash_names |= bool((cells.text[cells.starts[ends]] == _HASH).any())
            self.has_hash_comments |= bool(re.search(rb"(?m)^[ \t]*#[^\s#]", block.data))
        self.ends.append(_node_keys(cells, ends))
        if len(ends) and self.ends[-1].max() >= 0:
            _check_among_numbers(cells, ends[self.ends[-1] < 0], lone_rows)
        self.n_edges += len(cells.firsts)
        check_size(0, self.n_edges)
        if layout.has_dictionaries:
            self._add_dictionaries(cells)
            return
        if layout.weight is not None:
            self.weights.append((_column_text(cells, layout.weight), cells.lines.copy()))
        if layout.edge_label is not None:
            self.labels.append(cells.label_codes(cells.columns(layout.edge_label)))

    def _without_repeated_header(self, cells: Cells) -> Cells:
        """Files that were joined end to end have it again."""
        names = [name.encode() for name in self.layout.names]
        alike = np.flatnonzero(cells.label_codes(cells.firsts) == label_codes(self.layout.names[:1])[0])
        repeats = [row for row in alike.tolist() if cells.row(row) == names]
        return cells.rows(np.delete(np.arange(len(cells.firsts)), repeats)) if repeats else cells

    def _add_dictionaries(self, cells: Cells) -> None:
        text = _column_text(cells, 2)
        if re.search(rb"\n[^{\n]", b"\n" + text):
            raise Refusal("invalid_format", "some rows end in a dictionary of attributes and others in something else")
        if self.options.weight != NO_WEIGHT:
            values = _attribute(text, self.options.weight or "weight")
            self.has_weights |= values is not None
            self.weights.append((b"\n" * len(cells.firsts) if values is None else values, cells.lines.copy()))
        if self.options.edge_label and text:
            labels = (_attribute(text, self.options.edge_label) or b"\n" * len(cells.firsts)).split(b"\n")[:-1]
            cells.require(np.array(list(map(bool, labels))), f"the edge has no {shown(self.options.edge_label)}")
            self.labels.append(label_codes(map(decode, labels)))

    def draft(self) -> Draft:
        if self.has_hash_names and self.has_hash_comments:
            raise StreamerError("names start with #, as comments do; put the names in double quotes")
        if self.lone_nodes and not self.n_edges and not self.layout.headed:
            raise StreamerError(
                "no row has two cells; name the delimiter with --delimiter, or the format with --format"
            )
        keys = np.concatenate(self.ends + self.lone_nodes)
        self.ends.clear()
        if self.options.header is None and not self.layout.headed and _starts_with_counts(keys, self.n_edges):
            raise StreamerError(
                f"is the first row, {keys[0]} and {keys[1]}, an edge or the numbers of nodes and edges? "
                "Give --no-header for an edge, or --header"
            )
        numbers = np.empty(len(keys), np.int32)
        n_nodes = number_nodes(keys, 0, numbers, SALT)
        labels = np.concatenate(self.labels) if self.options.edge_label else None
        return Draft(n_nodes, numbers[: 2 * self.n_edges].reshape(-1, 2), self._weights(), None, labels)

    def _weights(self) -> np.ndarray | None:
        asked = self.options.weight not in (None, NO_WEIGHT)
        if not (self.has_weights and any(text.strip() for text, _ in self.weights)):
            if asked and self.n_edges:
                raise Refusal("invalid_weight", f"no edge has a value for {shown(self.options.weight)}")
            return None
        filled = [
            ((b"\n" + text).replace(b"\n\n", b"\n1\n").replace(b"\n\n", b"\n1\n")[1:], lines)
            for text, lines in self.weights
        ]
        return parse_weights(filled, self.options.decimal)


def _starts_with_counts(keys: np.ndarray, n_rows: int) -> bool:
    """Whether the first row gives the number of the other rows, and that of their nodes, numbered from 0 or from 1."""
    return n_rows > 3 and keys[1] == n_rows - 1 and keys.min() >= 0 and keys[0] - keys[2:].max() in (0, 1)


def _node_keys(cells: Cells, names: np.ndarray) -> np.ndarray:
    """7.0, as pandas may write it, is the node 7; and 1e+05, as R does, the node 100000."""
    keys = cells.keys(names)
    if keys.min(initial=0) >= 0:
        return keys
    others = np.flatnonzero((keys < 0) & (cells.text[cells.starts[names]] <= ord("9")))
    text = b"\n" + cells.joined(names[others])
    wholes = {}
    for spelling in set(_AS_FLOAT.findall(text)):
        if (value := float(spelling)).is_integer() and value < 2**53:
            wholes[spelling[1:]] = int(value)
    if wholes:
        keys[others] = list(map(wholes.get, text.split(b"\n")[1:-1], keys[others].tolist()))
    return keys


def _check_among_numbers(cells: Cells, other_ends: np.ndarray, lone_rows: Cells) -> None:
    """Where nodes are whole numbers, a missing value or a line of text would pass for one more node."""
    if not len(other_ends):
        sound = np.array([bool(is_number(decode(lone_rows.cell(cell)))) for cell in lone_rows.firsts], np.bool_)
        lone_rows.require(sound, "the nodes are numbers, and this is not; start a comment with #")
        return
    if not (names := cells.joined(other_ends)).isascii() and all(map(str.isdecimal, decode(names).split())):
        message = f"the nodes are numbers, and {shown(cells.cell(other_ends[0]))} is not in the digits 0 to 9"
        raise cells.refusal(other_ends[0], message)
    if all(map(_is_missing, names.split())):
        message = f"the nodes are numbers, and {shown(cells.cell(other_ends[0]))} is a missing value"
        raise cells.refusal(other_ends[0], message)


def _column_text(cells: Cells, column: int) -> bytes:
    """Rows that end before this column give empty lines."""
    return cells.joined(np.where(cells.widths > column, cells.firsts + column, -1).astype(np.int32))


def _attribute(dictionaries: bytes, name: str) -> bytes | None:
    """Its value in each line's dictionary, as Python prints it; None if no line has it."""
    key = rb"""['"]%s['"]: ?""" % re.escape(name.encode(errors="replace"))
    if not re.search(key, dictionaries):
        return None
    value = rb"""(?:np\.\w+\()?(?:'([^'\n]*)'|"([^"\n]*)"|([^,})\n]*))"""
    found = re.findall(rb"(?:[^\n]*?%s%s)?[^\n]*\n" % (key, value), dictionaries)
    return b"\n".join(map(b"".join, found)) + b"\n"
