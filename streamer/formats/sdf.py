"""Molfiles and SD files. Records are cut here, since RDKit's supplier loses some to empty titles and odd bytes."""

import re
from collections.abc import Iterator

from streamer.errors import Refusal
from streamer.formats.attributes import find_key
from streamer.formats.entries import Entry, LineRefusal, Structure
from streamer.formats.limits import MAX_MOLFILE_BYTES
from streamer.formats.options import ReadOptions
from streamer.formats.source import Source, decode

_HEADER_LINES = 3
_record_ends = re.compile(rb"\$\$\$\$(?<![^\n]\$\$\$\$)[ \t]*\n")
_counts_line = re.compile(r"^[ \d]{2}\d[ \d]{2}\d.*[Vv][23]000 *$", re.MULTILINE).search
_properties = re.compile(r"^>[^<\n]*<([^\n]*)>[^\n]*\n((?:(?!>[^<\n]*<)[^\n]+\n)*+)", re.MULTILINE).findall


def read(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    rest, line = b"", 1
    for block in source.blocks():
        *records, rest = _record_ends.split(rest + block.data)
        entries = []
        for record in records:
            if record.strip():
                entries.append(_entry(decode(record), line, options))
            line += record.count(b"\n") + 1
        yield entries
        if len(rest) > MAX_MOLFILE_BYTES:
            message = f"no $$$$ ends the record in {MAX_MOLFILE_BYTES:,} bytes, the limit; nothing after it is read"
            raise LineRefusal("too_large", message, line)
    if rest.strip():
        yield [_entry(decode(rest), line, options)]


def _entry(record: str, line: int, options: ReadOptions) -> Entry:
    molfile, end, data = record.partition("\nM  END")
    if counts := _counts_line(molfile):  # editors add and strip blank lines above it
        header = molfile[: counts.start()].split("\n")[:-1]
        molfile = "\n".join([*([""] * _HEADER_LINES + header)[-_HEADER_LINES:], molfile[counts.start() :]])
    entry = Entry(Structure(f"{molfile}\nM  END\n", True), molfile[: molfile.find("\n")].strip() or None, line)
    if not end:
        entry.content = Refusal("invalid_molecule", "the molfile has no 'M  END' line; is it cut short?")
    elif "\nM  END" in data:
        entry.content = Refusal("invalid_molecule", "several molfiles run together; end each with a $$$$ line")
    if options.labelled or options.id_column or entry.id is None:
        entry.fields = {name: value.strip() for name, value in _properties(data)}
        key = find_key(list(entry.fields), options.id_column or "id")
        if options.id_column or entry.id is None:
            key = key or (None if options.id_column else find_key(list(entry.fields), "name"))
            entry.id = entry.fields[key] if key else None
    return entry
