"""How an edge list is laid out, from its first lines: delimiter, header, and which column holds what."""

import re
from dataclasses import dataclass

from streamer.errors import StreamerError
from streamer.formats.entries import listed, shown
from streamer.formats.numerals import is_number
from streamer.formats.options import NO_WEIGHT, ReadOptions
from streamer.formats.rows import DELIMITERS, Head, cells_of, column, numbered, simplified

_END_NAMES = (
    *(("source", "target"), ("from", "to"), ("src", "dst"), ("src", "dest"), ("src", "tgt"), ("src", "trg")),
    *(("source", "destination"), ("origin", "destination"), ("node1", "node2"), ("nodea", "nodeb"), ("id1", "id2")),
    *(("sourceid", "targetid"), ("fromid", "toid"), ("fromnodeid", "tonodeid"), ("fromnode", "tonode")),
    *(("sourcenode", "targetnode"), ("startnode", "endnode"), ("vertex1", "vertex2")),
)
_WEIGHT_NAMES = ("weight", "weights", "edgeweight")
_spaced_decimal_comma = re.compile(r"[^\s,]+\s+[^\s,]+\s+[-+]?\d+,\d+\s*").fullmatch


@dataclass(slots=True)
class Layout:
    delimiter: str
    skipped_lines: int  # a title and a header
    names: list[str]
    headed: bool
    source: int = 0
    target: int = 1
    weight: int | None = None
    edge_label: int | None = None
    has_dictionaries: bool = False  # of attributes, in the third column


def find_layout(head: Head, options: ReadOptions, spaced: bool) -> Layout:
    """`spaced` is for .txt and .edgelist, which seldom have a header; a .csv usually has one."""
    usable = [(n, line) for n, line in zip(head.numbers, head.lines, strict=True) if not _is_comment(line, spaced)]
    lines = [line for _, line in usable]
    delimiter = options.delimiter or _delimiter(lines)
    rows = [cells_of(_bare(line, delimiter), delimiter) for line in lines]
    header = _header(rows, options, may_have_one=not spaced)
    start = _title_rows(rows) if header is None else header + 1
    body = rows[start:]
    widths = [len(row) for row in body if len(row) > 1]
    width = max(sorted(set(widths)), key=widths.count, default=2)
    names = numbered(width) if header is None else rows[header]
    layout = Layout(delimiter, usable[start - 1][0] if start else 0, names, header is not None)
    layout.has_dictionaries = header is None and any(len(row) == 3 and row[2].startswith("{") for row in body)
    _choose_columns(layout, options)
    return layout


def _is_comment(line: str, spaced: bool) -> bool:
    text = line.lstrip()
    alone = text[1:2] in ("", " ", "\t", text[:1])
    return text.startswith(("#", "%")) and (alone or spaced or not any(mark in text for mark in DELIMITERS))


def _bare(line: str, delimiter: str) -> str:
    """Without its comment, or the contents of its dictionary."""
    plain = line[: line.index("{")] + "{}" if "{" in line and line.rstrip().endswith("}") else line
    return re.sub(r"\s#(\s.*)?$", "", plain) if delimiter == " " else plain


def _delimiter(lines: list[str]) -> str:
    plain = [_bare(line, " ").strip() for line in lines]
    numeric = sum(len(cells) > 1 and all(map(is_number, cells)) for cells in map(str.split, plain))
    wide = [line for line in plain if re.search(r"[\s,;|]", line)]
    for mark in DELIMITERS:
        divided = [line for line in wide if mark in re.sub(r'"[^"]*"', "", line)]
        if mark == ",":
            divided = [line for line in divided if not _spaced_decimal_comma(line)]
        elif mark == "\t" and numeric and any(" " in line for line in divided[-numeric:]):
            continue  # numbers, lined up with both
        if divided and 2 * len(divided) >= len(wide):
            return mark
    return " "


def _ends_named(row: list[str], options: ReadOptions) -> tuple[int, int] | None:
    plain = list(map(simplified, row))
    asked = [simplified(name) for name in (options.source_column, options.target_column) if name and not name.isdigit()]
    if asked:
        return (0, 1) if set(asked) <= set(plain) else None
    return next(((plain.index(u), plain.index(v)) for u, v in _END_NAMES if u in plain and v in plain), None)


def _header(rows: list[list[str]], options: ReadOptions, may_have_one: bool) -> int | None:
    """Its position among the rows. Whatever is above it is a title."""
    if options.header is False or not rows:
        return None
    for index, row in enumerate(rows):
        ends = _ends_named(row, options)
        if ends is not None:
            # In a flow network, "source" and "target" are nodes, and other edges name them too.
            others = {cell for other in rows if other != row for cell in other}
            if (index == 0 and (may_have_one or options.header)) or not others & {row[ends[0]], row[ends[1]]}:
                return index
    wide = [index for index, row in enumerate(rows) if len(row) > 1]
    if not wide:
        return None
    words = _words_above_numbers(rows)
    as_wide = [index for index in range(words) if len(rows[index]) == len(rows[wide[-1]])]
    if words and as_wide == [words - 1] and not any(map(is_number, rows[words - 1][:2])):
        return words - 1
    if _title_rows(rows) and not options.header:
        return None
    first, below = rows[wide[0]], [rows[index] for index in wide[1:]]
    if options.header or (options.source_column and not options.source_column.isdigit()):
        return wide[0]
    if len(first) > 2 and not is_number(first[-1]) and below and all(is_number(row[-1]) for row in below):
        return wide[0]
    recurs = set(first[:2]) & {cell for row in below for cell in row}
    if may_have_one and not recurs and not any(map(is_number, first[:2])):
        raise StreamerError(
            f"no column is named SMILES, or Source and Target. Is {listed(first)} a header? Name the columns with "
            "--smiles-column, or --source-column and --target-column; or give --header or --no-header"
        )
    return None


def _words_above_numbers(rows: list[list[str]]) -> int:
    """Where nodes are numbers: how many rows of words come first."""
    words = next((index for index, row in enumerate(rows) if row and all(map(is_number, row[:2]))), 0)
    return words if all(all(map(is_number, row[:2])) for row in rows[words:] if len(row) > 1) else 0


def _title_rows(rows: list[list[str]]) -> int:
    """Words above numbers that cannot be edges or a header, since none is as wide as the table."""
    words = _words_above_numbers(rows)
    width = max(map(len, rows[words:]), default=0)
    return words if width > 1 and all(len(row) != width for row in rows[:words]) else 0


def _are_plainly_edges(names: list[str]) -> bool:
    """Two ends under any names, perhaps with a weight; but no table of nodes or classes."""
    return not {"label", "name", "class"} & set(names[:2]) and (len(names) < 3 or names[2] in (*_WEIGHT_NAMES, "w"))


def _choose_columns(layout: Layout, options: ReadOptions) -> None:
    names, headed = layout.names, layout.headed
    plain = list(map(simplified, names))
    if bool(options.source_column) != bool(options.target_column):
        raise StreamerError("give both --source-column and --target-column")
    if options.source_column and options.target_column:
        layout.source = column(options.source_column, names, "--source-column")
        layout.target = column(options.target_column, names, "--target-column")
    elif headed and (ends := _ends_named(names, options)):
        layout.source, layout.target = ends
    elif len(names) > 3 or (headed and not _are_plainly_edges(plain)):
        raise StreamerError(
            f"which of the {len(names)} columns ({listed(names)}) hold the ends of an edge? Name or number them with "
            "--source-column and --target-column (and --weight-column), or a column of molecules with --smiles-column"
        )
    if layout.source == layout.target:
        raise StreamerError(f"the column {shown(names[layout.source])} cannot hold both ends")
    if options.node_label:
        raise StreamerError("an edge list has no node attributes for --node-label; use GraphML, GML, GEXF or JSON")
    if layout.has_dictionaries:
        return
    if options.edge_label:
        layout.edge_label = column(options.edge_label, names, "--edge-label")
    if options.weight not in (None, NO_WEIGHT):
        layout.weight = column(options.weight or "", names, "--weight-column")
    elif options.weight is None and headed:
        known = (*_WEIGHT_NAMES, "w") if len(names) == 3 else _WEIGHT_NAMES
        layout.weight = next((plain.index(name) for name in known if name in plain), None)
    elif options.weight is None and len(names) == 3 and 2 not in (layout.source, layout.target, layout.edge_label):
        layout.weight = 2
