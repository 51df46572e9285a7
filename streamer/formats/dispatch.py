"""From a name and its bytes to the entries that the right reader finds there."""

import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from pathlib import Path, PurePath
from typing import IO, cast

from streamer.errors import Refusal, StreamerError
from streamer.formats.entries import Chunk, Draft, Entry
from streamer.formats.limits import expansion_limit
from streamer.formats.options import BY_EXTENSION, FORMATS, ReadOptions
from streamer.formats.source import Source

Reader = Callable[[Source, ReadOptions], Iterator[Chunk]]
DAMAGED = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)


@cache
def _reader(format_name: str) -> Reader:
    module, function = FORMATS[format_name].reader.split(":")
    return getattr(import_module(f"streamer.formats.{module}"), function)


def format_of(name: str, options: ReadOptions) -> str:
    extension = PurePath(name.lower().removesuffix(".gz")).suffix
    found = options.format or BY_EXTENSION.get(extension)
    if found is None:
        advice = "save the sheet as CSV" if extension in (".xlsx", ".xls", ".ods") else "name it with --format"
        raise StreamerError(f"the extension does not tell the format; {advice} (formats: {', '.join(FORMATS)})")
    return found


def read_source(source: Source, format_name: str, options: ReadOptions) -> Iterator[Chunk]:
    """A Refusal that ends a reader is about the record that it was reading."""
    try:
        yield from _reader(format_name)(source, options)
    except Refusal as refusal:
        yield [Entry(refusal.with_traceback(None), None, getattr(refusal, "line", 1))]
    except DAMAGED as error:
        raise StreamerError(f"the compressed data is damaged or cut short: {error}") from error


def unzipped(source: Source) -> Source:
    if not (hasattr(source.stream, "peek") and source.stream.peek(2).startswith(b"\x1f\x8b")):
        return source
    stream = cast(IO[bytes], gzip.GzipFile(fileobj=source.stream))
    limit = min(source.limit, expansion_limit(source.size)) if source.size else source.limit
    return Source(stream, limit, 0, source.folder, source.live)


def read_file(path: Path, options: ReadOptions, may_name_files: bool = True) -> Iterator[Chunk]:
    with path.open("rb") as stream:
        folder = path.parent if may_name_files else None
        source = Source(stream, size=path.stat().st_size, folder=folder, live=not path.is_file())
        yield from read_source(unzipped(source), format_of(path.name, options), options)


def members(name: str, chunks: Iterator[Chunk]) -> Iterator[list[Entry]]:
    """The records of one file in a collection. They carry its name, and its faults do not stop the other files."""
    try:
        for entries in map(list, chunks):
            for entry in entries:
                if isinstance(entry.content, Refusal):
                    entry.content = Refusal(entry.content.code, f"{name}: {entry.content}")
                entry.id = name if entry.id is None or isinstance(entry.content, Draft) else entry.id
            yield entries
    except (StreamerError, OSError) as error:
        cause = error.strerror if isinstance(error, OSError) and error.strerror else error
        yield [Entry(Refusal("invalid_format", f"{name}: {cause}"), name)]
