"""Messages on the topic."""

import io
from collections.abc import Sequence
from typing import Any

from streamer.errors import Refusal, StreamerError
from streamer.formats.assembly import assemble
from streamer.formats.dispatch import read_source
from streamer.formats.entries import Entry, shown
from streamer.formats.json_messages import read_message
from streamer.formats.objects import as_content
from streamer.formats.options import DEFAULTS, ReadOptions, format_named
from streamer.formats.records import Records
from streamer.formats.source import Source
from streamer.formats.writing import encode_entry

# What HTTP bridges and frameworks put on any message. It names no format.
_GENERIC_TYPES = ("", "text/plain", "application/octet-stream")


def decode_messages(
    values: Sequence[bytes | None], content_types: Sequence[str | None] | None, options: ReadOptions | None = None
) -> Records:
    """One record a value. A bad one is among the refusals, and costs the others nothing."""
    options = options or DEFAULTS
    usual = options.format or "json"
    if usual == "json" and all(values) and not (content_types and any(content_types)):
        return assemble([read_message(value, options) for value in values])  # type: ignore[arg-type]
    formats = {name: _format_of(name, usual) for name in set(content_types or [None])}
    typed = zip(values, content_types or [None] * len(values), strict=True)
    return assemble([_entry(value, formats[name], name, options) for value, name in typed])


def encode_message(
    graph: Any, record_id: str | int | None = None, options: ReadOptions | None = None
) -> tuple[bytes, str]:
    """A message's value and content type, for anything that is taken as a graph."""
    return encode_entry(Entry(as_content(graph, options or DEFAULTS), record_id))


def _format_of(content_type: str | None, usual: str) -> str | None:
    media_type = (content_type or "").partition(";")[0].strip().lower()
    return (
        usual if media_type in _GENERIC_TYPES else "json" if media_type.endswith("+json") else format_named(media_type)
    )


def _entry(value: bytes | None, format_name: str | None, content_type: str | None, options: ReadOptions) -> Entry:
    if not value:
        return Entry(Refusal("empty_message", "the message has no value"))
    if format_name == "json":
        return read_message(value, options)
    if format_name is None:
        return Entry(Refusal("unknown_format", f"the content-type {shown(content_type)} names no known format"))
    entries: list[Entry] = []
    try:
        for chunk in read_source(Source(io.BytesIO(value), size=len(value)), format_name, options):
            entries += chunk
            if len(entries) > 1:
                return Entry(Refusal("invalid_message", "a message holds one graph or molecule, and this has more"))
    except StreamerError as error:
        return Entry(Refusal("invalid_format", str(error)))
    return entries[0] if entries else Entry(Refusal("empty_message", "the message holds no graph or molecule"))
