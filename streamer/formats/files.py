"""Files, folders and standard input."""

import os
import sys
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import ceil
from pathlib import Path
from typing import Any, NamedTuple

from streamer.errors import Refusal, StreamerError
from streamer.formats.assembly import assemble
from streamer.formats.classes import NoClassColumn, assign_labels
from streamer.formats.dispatch import read_file, read_source, unzipped
from streamer.formats.entries import Chunk, Draft, Entry
from streamer.formats.folders import read_folder, read_zip
from streamer.formats.options import DEFAULTS, ReadOptions
from streamer.formats.records import Records
from streamer.formats.source import Source
from streamer.formats.writing import encode_entry
from streamer.graph import Graph

AnyPath = str | os.PathLike[str]
CHUNK_RECORDS = 1024
CHUNK_ITEMS = 1 << 20  # nodes and edges, where a few bytes can hold many


class Message(NamedTuple):
    """A record as it goes on the topic; if `refusal` is set, it has no value and must not be sent."""

    value: bytes
    content_type: str | None
    id: str | int | None
    line: int
    refusal: Refusal | None = None


class Refused(NamedTuple):
    line: int
    id: str | int | None
    refusal: Refusal


@dataclass(repr=False)
class GraphSet:
    """The graphs of a file. `labels` and `ids` follow `graphs`, with None where a record has none."""

    graphs: list[Graph] = field(default_factory=list)
    labels: list[str | None] = field(default_factory=list)
    ids: list[str | int | None] = field(default_factory=list)
    refused: list[Refused] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.graphs)

    def __repr__(self) -> str:
        return f"GraphSet({len(self.graphs)} graphs, {len(self.refused)} refused)"


def read_records(
    path: AnyPath, options: ReadOptions | None = None, *, labelled: bool = False, needs_labels: bool = True
) -> Iterator[Records]:
    """A file's records, a chunk at a time. Choosing the class column takes the whole file, so `labelled` holds it.

    Without `needs_labels`, a file in which nothing looks like a class is read with none.
    """
    if not labelled:
        return map(assemble, read_chunks(path, options))
    options = replace(options or DEFAULTS, labelled=True)
    entries = [entry for chunk in _entries(path, options) for entry in chunk]
    try:
        assign_labels(entries, options.label_column)
    except StreamerError as error:
        if needs_labels or not isinstance(error, NoClassColumn):
            raise StreamerError(f"{os.fspath(path)}: {error}") from None
    return map(assemble, _bounded(entries))


def read_chunks(path: AnyPath, options: ReadOptions | None = None) -> Iterator[Chunk]:
    """The chunks of `read_records` before `assemble`, which does most of the work on molecules and JSON."""
    for entries in _entries(path, options or DEFAULTS):
        yield from _bounded(entries)


def read_graphs(path: AnyPath, **options: Any) -> GraphSet:
    """Reads a file or folder in any format; the keywords are the fields of ReadOptions.

    Records that are refused are listed in `.refused`, with a warning. If all are, the first refusal is raised.
    """
    chosen = ReadOptions(**options, labelled=True)
    entries = [entry for chunk in _entries(path, chosen) for entry in chunk]
    try:
        assign_labels(entries, chosen.label_column)
    except StreamerError as error:
        if chosen.label_column is not None:
            raise
        if not isinstance(error, NoClassColumn):
            cause = str(error).replace("--label-column", "label_column=")
            warnings.warn(f"{os.fspath(path)}: no labels are read: {cause}", stacklevel=2)
    found = GraphSet()
    for records in map(assemble, _bounded(entries)):
        singles = records.batch.singles()
        for position, record_id in enumerate(records.ids):
            if position in records.refusals:
                found.refused.append(Refused(records.lines[position], record_id, records.refusals[position]))
                continue
            found.graphs.append(Graph(next(singles), records.structures[position]))
            found.labels.append(records.labels[position])
            found.ids.append(record_id)
    if found.refused:
        line, _, first = found.refused[0]
        cause = f"line {line}: {first.message.removeprefix(f'line {line}: ')}"
        if not found.graphs:
            raise Refusal(first.code, f"{os.fspath(path)}: {cause}")
        count = f"{len(found.refused)} of {len(entries)} records"
        warnings.warn(f"{os.fspath(path)}: {count} are refused (see .refused); {cause}", stacklevel=2)
    return found


def read_messages(path: AnyPath, options: ReadOptions | None = None) -> Iterator[Message]:
    for entries in _entries(path, options or DEFAULTS):
        for entry in entries:
            try:
                yield Message(*encode_entry(entry), entry.id, entry.line)
            except Refusal as refusal:
                yield Message(b"", None, entry.id, entry.line, refusal)


def _entries(path: AnyPath, options: ReadOptions) -> Iterator[Chunk]:
    name, empty = os.fspath(path), True
    try:
        for entries in _open(name, options):
            empty = empty and not entries
            yield entries
    except StreamerError as error:
        raise StreamerError(f"{name}: {error}") from error
    except OSError as error:
        raise StreamerError(f"{name}: {error.strerror or error}") from error
    if empty and name != "-":
        raise StreamerError(f"{name}: it holds no records")


def _open(name: str, options: ReadOptions) -> Iterator[Chunk]:
    if name == "-":
        source = Source(sys.stdin.buffer, folder=Path(), live=True)
        return read_source(unzipped(source), options.format or "jsonl", options)
    path = Path(name)
    if path.is_dir():
        return read_folder(path, options)
    if name.endswith("_A.txt") and Path(name.removesuffix("_A.txt") + "_graph_indicator.txt").exists():
        raise StreamerError("this is one part of a TU data set; give its folder")
    return read_zip(path, options) if path.suffix.lower() == ".zip" else read_file(path, options)


def _bounded(entries: Chunk) -> Iterator[Chunk]:
    """Of like length, so that workers who take them in turns have like loads."""
    length = ceil(len(entries) / ceil(len(entries) / CHUNK_RECORDS)) if entries else 1
    for first in range(0, len(entries), length):
        some = entries[first : first + length]
        yield from _within_items(some) if isinstance(some, list) else [some]


def _within_items(entries: list[Entry]) -> Iterator[list[Entry]]:
    start = items = 0
    for end, entry in enumerate(entries, 1):
        if type(entry.content) is Draft:
            items += entry.content.n_nodes + len(entry.content.ends)
        if items >= CHUNK_ITEMS or end == len(entries):
            yield entries[start:end]
            start, items = end, 0
