"""Tables with a record a row: molecules by their SMILES, or graphs by the names of their files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from streamer.errors import Refusal, StreamerError
from streamer.formats.dispatch import members, read_file
from streamer.formats.entries import Entry, Structure, listed
from streamer.formats.options import BY_EXTENSION, ReadOptions
from streamer.formats.rows import DELIMITERS, ID_NAMES, Head, cells_of, column, looks_like_smiles, numbered, simplified
from streamer.formats.source import Block, Source, decode

_SMILES_NAMES = ("smiles", "canonicalsmiles", "isomericsmiles", "smile", "smi", "mol", "molecule", "structure")
_FILE_NAMES = ("file", "filename", "path", "filepath", "graph", "graphfile")
_MOST_LINES_A_ROW = 100
_extension = re.compile(r" \|[^|]*\|(?=\s|$)")
_QUOTED_TO_THE_END = {
    mark: re.compile(rf'(?:(?: *"(?:[^"]|"")*+" *|(?! *")[^{mark}]*+){re.escape(mark)})*+ *"(?:[^"]|"")*+').fullmatch
    for mark in DELIMITERS
}


@dataclass(slots=True)
class _Table:
    delimiter: str
    names: list[str]
    content: int  # the column of SMILES or file names
    header_line: int = 0
    of_files: bool = False


def read_table(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    return _read_any(source, options, DELIMITERS)


def read_text(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    return _read_any(source, options, (*DELIMITERS, " "))


def _read_any(source: Source, options: ReadOptions, delimiters: tuple[str, ...]) -> Iterator[list[Entry]]:
    """Molecules, files or one graph's edges: the first lines tell which."""
    head, table = Head(source.blocks()), None
    while not (table and table.header_line < head.numbers[-1]) and head.extend():
        table = None if options.source_column else _with_header(head, delimiters, options)
    if table is None and not options.source_column:
        table = _without_header(head, delimiters, options)
    if table is None:
        from streamer.formats.edge_lists import read_head

        yield [read_head(head, source.limit, options, spaced=" " in delimiters)]
    elif table.of_files:
        yield from _read_files(_entries(head, table, options), source.folder, options)
    else:
        yield from _entries(head, table, options)


def read_smiles(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    """A SMILES and then a name on each line, or a table with a header."""
    head = Head(source.blocks())
    while not any(not line.startswith("#") for line in head.lines) and head.extend():
        pass
    first = next((line for line in head.lines if not line.startswith("#")), "")
    cell = re.split(r"[\s,;]", first.strip(), maxsplit=1)[0].strip('"')
    table = None if looks_like_smiles(cell) and not options.header else _with_header(head, (*DELIMITERS, " "), options)
    if table is None:
        delimiter = next((mark for mark in DELIMITERS[:3] if first.startswith((cell + mark, f'"{cell}"{mark}'))), " ")
        table = _Table(options.delimiter or delimiter, [], 0)
        if options.smiles_column:
            table.content = column(options.smiles_column, numbered(1000), "--smiles-column")
    return _entries(head, table, options)


def _name_rank(name: str, wanted: str | None) -> int | None:
    """How surely a column with this name holds the records; lower is surer."""
    if wanted and not wanted.isdigit():
        return 0 if name.casefold() == wanted.strip().casefold() else None
    plain = simplified(name)
    if plain in _SMILES_NAMES[:3]:
        return _SMILES_NAMES.index(plain)
    return 3 if "smiles" in plain else 4 if plain in _SMILES_NAMES else 5 if plain in _FILE_NAMES else None


def _is_file_name(cell: str) -> bool:
    return "." + cell.lower().removesuffix(".gz").rpartition(".")[2] in BY_EXTENSION and "." in cell


def _with_header(head: Head, delimiters: tuple[str, ...], options: ReadOptions) -> _Table | None:
    """The header is the line that names the column best and has fitting cells below it, so a title is passed over."""
    wanted, candidates = options.smiles_column, []
    if options.header is False:
        return None
    for delimiter in (options.delimiter,) if options.delimiter else delimiters:
        rows = [cells_of(line, delimiter) for line in head.lines]
        for index, names in enumerate(rows):
            if names and looks_like_smiles(names[0]) and len(names[0]) > 3:
                break
            if len(names) == 1 and any(mark in names[0] for mark in DELIMITERS):
                continue
            for position, name in enumerate(names):
                rank = None if name[:1].isdigit() and not wanted else _name_rank(name, wanted)
                if rank is None:
                    continue
                below = [row[position] for row in rows[index + 1 :] if position < len(row)]
                fits = any(map(_is_file_name if rank == 5 else looks_like_smiles, below))
                if fits or rank < 3:
                    table = _Table(delimiter, names, position, head.numbers[index], rank == 5)
                    candidates.append(((not fits, rank, -sum(map(bool, names)), index), table))
    if not candidates:
        return None
    best, table = min(candidates, key=lambda candidate: candidate[0])
    rivals = [other for key, other in candidates if key == best and other.delimiter == table.delimiter]
    if wanted and wanted.isdigit():
        table.content = column(wanted, table.names, "--smiles-column")
    elif len(rivals) > 1:
        choices = listed([table.names[rival.content] for rival in rivals])
        raise StreamerError(f"several columns could hold the SMILES: {choices}; choose one with --smiles-column")
    return table


def _without_header(head: Head, delimiters: tuple[str, ...], options: ReadOptions) -> _Table | None:
    """A table of molecules in which no name gives the column away. It must never be taken for an edge list."""
    if not head.lines:
        return None
    present = [mark for mark in delimiters if 2 * sum(mark in line.strip() for line in head.lines) > len(head.lines)]
    delimiter = options.delimiter or next(iter(present), delimiters[0])
    rows = [cells_of(line, delimiter) for line in head.lines]
    width = max(map(len, rows))
    if options.smiles_column:
        names = numbered(width) if options.smiles_column.isdigit() else rows[0]
        found = [column(options.smiles_column, names, "--smiles-column")]
    else:
        columns = ([row[position] for row in rows if position < len(row)] for position in range(min(width, 1000)))
        found = [position for position, cells in enumerate(columns) if _hold_molecules(cells, len(rows))]
    if not found:
        return None
    if len(found) > 1:
        raise StreamerError(
            f"columns {found[0] + 1} and {found[1] + 1} both look like SMILES; choose one with --smiles-column, "
            "or read an edge list with --format edgelist"
        )
    headed = options.header
    if headed is None:
        headed = len(rows) > 1 and not any(map(looks_like_smiles, rows[0][found[0] : found[0] + 1]))
    return _Table(delimiter, rows[0], found[0], head.numbers[0]) if headed else _Table(delimiter, [], found[0])


def _hold_molecules(cells: list[str], n_rows: int) -> bool:
    """Names such as C1, B or NO are SMILES too, so some must have a chain, a branch or a ring."""
    valid = [cell for cell in cells if looks_like_smiles(cell)]
    return 2 * len(valid) >= n_rows and any(re.search(r"CC[A-Z]|C[(=#]|[cC]1[cC]", cell) for cell in valid)


def _rows(blocks: Iterator[Block], delimiter: str) -> Iterator[list[tuple[int, str | None]]]:
    """Each row's line and text. A quoted cell may run over lines; one that is never closed costs its own row alone."""
    is_open = _QUOTED_TO_THE_END.get(delimiter)
    waiting: list[str] = []
    number = 0
    while (block := next(blocks, None)) or waiting:
        number = block.line - len(waiting) if block else number
        lines, waiting = waiting + (decode(block.data).split("\n")[:-1] if block else []), []
        rows: list[tuple[int, str | None]] = []
        index = 0
        while index < len(lines):
            line, span = lines[index], 1
            if is_open and '"' in line and is_open(line):
                later = lines[index + 1 : index + _MOST_LINES_A_ROW]
                while span <= len(later) and is_open(line):
                    line, span = f"{line}\n{later[span - 1]}", span + 1
                if is_open(line) and block and span < _MOST_LINES_A_ROW:
                    waiting = lines[index:]
                    break
                if is_open(line) or line.count('"') % 2:
                    rows.append((number + index, None))
                    index += 1
                    continue
            rows.append((number + index, line))
            index += span
        number += index
        yield rows


def _entries(head: Head, table: _Table, options: ReadOptions) -> Iterator[list[Entry]]:
    names = table.names or numbered(1000)
    if options.id_column:
        id_at = column(options.id_column, names, "--id-column")
    elif table.names:
        plain = list(map(simplified, names))
        id_at = next((plain.index(name) for name in ID_NAMES if name in plain), len(names))
    else:
        id_at = 1 if table.content == 0 else 0
    if options.labelled and options.label_column:
        kept = {options.label_column.strip(): column(options.label_column, names, "--label-column")}
    else:
        kept = {
            name if name and names.count(name) == 1 else str(position + 1): position
            for position, name in enumerate(names if options.labelled else [])
            if position != table.content and (position != id_at or not table.names)
        }
    name_is_rest = table.delimiter == " " and not (table.names or options.label_column or options.id_column)
    if name_is_rest and options.labelled:  # rows that are all as wide have columns, and one may be the class
        name_is_rest = len({len(line.split()) for line in head.lines}) > 1

    for rows in _rows(head.after(table.header_line), table.delimiter):
        entries = []
        for number, row in rows:
            if row is None:
                entries.append(Entry(Refusal("invalid_format", "a quotation mark is not closed"), None, number))
                continue
            cells = cells_of(_extension.sub("", row) if "|" in row and table.delimiter != "|" else row, table.delimiter)
            if not cells or cells == table.names or (cells[0][:1] == "#" and (table.content == 0 or len(cells) == 1)):
                continue
            if name_is_rest and table.content == 0 and len(cells) > 2:
                cells[1:] = [" ".join(cells[1:])]
            entry = Entry(Structure(cells[table.content] if table.content < len(cells) else ""), None, number)
            if len(cells) > len(names):
                message = f"the row has {len(cells)} cells and the header {len(names)}; quote cells with a delimiter"
                entry.content = Refusal("invalid_format", message)
            elif id_at < len(cells):
                entry.id = cells[id_at] or None
            if kept:
                some = kept.items() if table.names or options.label_column else islice(kept.items(), len(cells))
                entry.fields = {name: cells[at] if at < len(cells) else "" for name, at in some}
            entries.append(entry)
        yield entries


def _read_files(chunks: Iterator[list[Entry]], folder: Path | None, options: ReadOptions) -> Iterator[list[Entry]]:
    """Each record of a named file gets the row's line and class."""
    if folder is None:
        raise StreamerError("a table of file names is read only when it is itself given as a file")
    for_files = replace(options, format=None, label_column=None, id_column=None, delimiter=None, header=None)
    for rows in chunks:
        for row in rows:
            if not isinstance(row.content, Structure):
                yield [row]
                continue
            name = row.content.text
            path = folder / name.replace("\\", "/").replace("\0", "")
            for entries in members(name, read_file(path, for_files, may_name_files=False)):
                yield [Entry(entry.content, row.id or entry.id, row.line, row.fields) for entry in entries]
