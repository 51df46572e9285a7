"""Adjacency matrices as text: Matrix Market and METIS. Both number nodes from 1 and state their size first."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np

from streamer.errors import Refusal
from streamer.formats.cells import Cells, split
from streamer.formats.entries import Draft, Entry, shown
from streamer.formats.limits import check_claim
from streamer.formats.numerals import parse_weights
from streamer.formats.objects import cells_draft, check_square
from streamer.formats.options import NO_WEIGHT, ReadOptions
from streamer.formats.source import Block, Source
from streamer.graph import check_size

_banner = re.compile(
    rb"\s*%%? ?MatrixMarket\s+matrix\s+(coordinate|array)\s+(\w+)[ \t]*([\w-]*)",
    re.IGNORECASE,
).match
_LARGEST_COUNT = 10**18


def _sizes(blocks: Iterator[Block], keep_empty: bool) -> tuple[Cells, Iterator[Cells]]:
    """The first row, and those after it."""
    tables = (split(block, keep_empty=keep_empty) for block in blocks)
    for cells in tables:
        if cells.widths.any():
            row = int(np.argmax(cells.widths > 0))
            return cells.rows(slice(row, row + 1)), chain([cells.rows(slice(row + 1, None))], tables)
    raise Refusal("invalid_format", "the line that gives the size is missing")


def read_matrix_market(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    blocks = source.blocks(one_record=True)
    first = next(blocks, Block(b"\n", 1))
    banner = _banner(first.data)
    if banner is None:
        raise Refusal(
            "invalid_format", "the first line is not '%%MatrixMarket matrix coordinate ...' or '... array ...'"
        )
    storage, field, symmetry = (word.lower() for word in banner.groups())
    if field not in (b"pattern", b"integer", b"real", b"double"):
        raise Refusal("invalid_weight", f"weights are real numbers, not {shown(field)}")
    if symmetry == b"skew-symmetric" and options.weight != NO_WEIGHT:
        raise Refusal("invalid_weight", "a skew-symmetric matrix has negative weights")
    dense = storage == b"array"
    header, tables = _sizes(chain([first], blocks), keep_empty=False)
    header.require(header.widths == 3 - dense, "the size line has {} numbers")
    n, columns, *stated = header.integers(header.columns(*range(3 - dense)), 0, _LARGEST_COUNT, "a size").tolist()
    check_square((n, columns))
    diagonal = None if symmetry in (b"general", b"") else int(symmetry == b"skew-symmetric")
    count = stated[0] if stated else n * n if diagonal is None else n * (n + 1) // 2 - diagonal * n
    check_claim(n, count)

    ends, values = [], []
    valued = dense or field != b"pattern"
    for cells in tables:
        cells.require(cells.widths == (1 if dense else 2 + valued), "an entry has {} numbers, against the banner")
        if not dense:
            ends.append(cells.integers(cells.columns(0, 1), 1, n, "a row or column").astype(np.int32) - 1)
        if valued:
            values.append((cells.joined(cells.columns(0 if dense else 2)), cells.lines.copy()))
    found = sum(len(lines) for _, lines in values) if dense else sum(map(len, ends)) // 2
    if found != count:
        raise Refusal("invalid_format", f"the size line promises {count:,} entries, and there are {found:,}")
    if dense:
        pairs = np.column_stack(np.divmod(np.arange(count), n) if diagonal is None else np.triu_indices(n, diagonal))
    else:
        pairs = np.concatenate(ends).reshape(-1, 2)
    yield [Entry(cells_draft(n, pairs, parse_weights(values, options.decimal), options) if valued else Draft(n, pairs))]


def read_metis(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    """A row a node, with its neighbours. An empty row is a node that has none."""
    header, tables = _sizes(source.blocks(one_record=True), keep_empty=True)
    header.require((header.widths >= 2) & (header.widths <= 4), "the header has {} numbers, not 2 to 4")
    n, n_edges = header.integers(header.columns(0, 1), 0, _LARGEST_COUNT, "a count").tolist()
    check_size(n, n_edges)
    code, constraints = [*header.row(0)[2:], b"", b""][:2]
    if not re.fullmatch(rb"[01]{0,3} \d{0,3}", code + b" " + constraints):
        raise header.refusal(header.firsts[0], f"{shown(code + b' ' + constraints)} is no METIS format code")
    has_size, has_node_weights, weighted = (digit == ord("1") for digit in code.zfill(3))
    skipped, step = has_size + has_node_weights * max(1, int(constraints or 1)), 1 + weighted

    ends, values, node = [], [], 0
    for table in tables:
        extra = table.rows(slice(n - node, None))
        extra.require(extra.widths == 0, f"there are more rows than the header's {n:,} nodes")
        cells = table.rows(slice(n - node))
        listed = cells.widths - skipped
        cells.require((listed >= 0) & (listed % step == 0), "the row's {} numbers do not fit the format code")
        degrees = listed // step
        rows = np.arange(len(degrees)).repeat(degrees)
        places = np.arange(len(rows)) - (degrees.cumsum() - degrees)[rows]
        neighbours = (cells.firsts[rows] + skipped + step * places).astype(np.int32)
        ends.append(np.column_stack((rows + node, cells.integers(neighbours, 1, n, "a node") - 1)).astype(np.int32))
        if weighted and options.weight != NO_WEIGHT:
            values.append((cells.joined(neighbours + 1), cells.lines[rows]))
        node += len(degrees)
    pairs = np.concatenate(ends)
    check_claim(n - node, len(pairs))  # editors strip the empty rows at the end
    loops = int((pairs[:, 0] == pairs[:, 1]).sum())
    if 2 * n_edges not in (len(pairs), len(pairs) + loops, len(pairs) - loops):
        message = (
            f"the header promises {n_edges:,} edges, each in two rows, and the rows list {len(pairs):,} neighbours"
        )
        raise Refusal("invalid_format", message)
    if not np.array_equal(np.bincount(pairs[:, 0], minlength=n), np.bincount(pairs[:, 1], minlength=n)):
        raise Refusal("invalid_format", "the rows disagree about the edges; is an empty row missing, or one too many?")
    yield [Entry(Draft(n, pairs, parse_weights(values, options.decimal) if values else None))]
