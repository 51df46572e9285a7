"""The JSON message, on the topic, in a .jsonl file and in a .json file."""

import codecs
import re
from collections.abc import Iterator

import msgspec

from streamer.errors import Refusal
from streamer.formats.attributes import find_key
from streamer.formats.entries import NULL, Entry, JsonMessage, Structure, Unread
from streamer.formats.limits import too_deep
from streamer.formats.node_link import read_node_link
from streamer.formats.options import NO_WEIGHT, ReadOptions
from streamer.formats.source import Source


class PlainMessage(JsonMessage):
    """A graph that `read_message` would pass on as it is. Any other message fails to decode, or else to scan."""

    smiles: None = None
    weights: None = None
    links: None = None  # type: ignore[assignment]


decode_plain = msgspec.json.Decoder(PlainMessage).decode
_decode = msgspec.json.Decoder(JsonMessage).decode
_decode_keys = msgspec.json.Decoder(dict[str, msgspec.Raw]).decode
_decode_items = msgspec.json.Decoder(list[msgspec.Raw]).decode
_holds_objects = re.compile(rb"\[\s*\{").match
_has_node_objects = re.compile(rb'"nodes"\s*:\s*\[\s*\{').search
FAULTS = (msgspec.DecodeError, UnicodeDecodeError, RecursionError)


def reads_plainly(options: ReadOptions) -> bool:
    return options.format in (None, "json") and not (options.labelled or options.id_column)


def read_lines(source: Source, options: ReadOptions) -> Iterator[Unread]:
    for lines in source.lines():
        yield Unread(lines, lambda number, line: read_message(line, options, number))


def read_document(source: Source, options: ReadOptions) -> Iterator[list[Entry]]:
    """One message or node-link graph, a list of them, or one a line."""
    text = source.text()
    lines = [(number, line) for number, line in enumerate(text.split(b"\n", 2)[:2], 1) if line.strip()]
    if len(lines) > 1 and lines[0][1].rstrip().endswith(b"}") and lines[1][1].startswith(b"{"):
        yield [read_message(line, options, n) for n, line in enumerate(text.split(b"\n"), 1) if line.strip()]
        return
    try:
        items = [bytes(item) for item in _decode_items(text)]
    except FAULTS:
        items = [text]
    entries, line, position = [], 1, 0
    for item in items:
        start = text.index(item, position)
        line += text.count(b"\n", position, start)
        entries.append(read_message(item, options, line))
        line, position = line + item.count(b"\n"), start + len(item)
    yield entries


def read_message(value: bytes, options: ReadOptions, line: int = 1) -> Entry:
    try:
        message = _decode(value)
    except FAULTS as error:
        return _undecodable(value, error, options, line)
    if message.smiles is not None:
        entry = Entry(Structure(message.smiles), message.id, line)
        if message.edges != NULL:
            entry.content = Refusal("invalid_message", 'a message has "smiles" or "edges", not both')
    elif message.edges == NULL or _holds_objects(message.edges) or _holds_objects(message.nodes):
        entry = _other_shape(value, message, options, line)
    elif len(message.edges) < 8 and _holds_objects(message.links):
        entry = read_node_link(value, options, line)
    else:
        entry = Entry(message, message.id, line)
    if options.weight == NO_WEIGHT:
        message.weights = None
    if options.labelled or options.id_column:
        _read_keys(entry, value, options)
    return entry


def _other_shape(value: bytes, message: JsonMessage, options: ReadOptions, line: int) -> Entry:
    if message.edges != NULL or message.links != NULL:
        return read_node_link(value, options, line)
    if isinstance(message.molfile, str):
        return Entry(Structure(message.molfile, is_molfile=True), message.id, line)
    refusal = Refusal("invalid_message", 'a message needs "smiles" or "edges"; a graph with no edges has "edges": []')
    return Entry(refusal, message.id, line)


def _scalar(raw: msgspec.Raw) -> str | None:
    """A string's value, or a number as it is spelled."""
    if raw == NULL or memoryview(raw)[0] in b"[{":
        return None
    try:
        return msgspec.json.decode(raw, type=str)
    except FAULTS:
        return bytes(raw).decode(errors="backslashreplace")


def _read_keys(entry: Entry, value: bytes, options: ReadOptions) -> None:
    try:
        keys = _decode_keys(value)
    except FAULTS:
        return
    wanted = find_key(list(keys), options.label_column or "label")
    if wanted is not None:
        entry.fields = {wanted: _scalar(keys[wanted]) or ""}
    if options.id_column in keys and options.id_column != "id":
        entry.id = _scalar(keys[options.id_column])


def _undecodable(value: bytes, error: Exception, options: ReadOptions, line: int) -> Entry:
    if value.startswith(codecs.BOM_UTF8) and not value.startswith(codecs.BOM_UTF8, 3):
        return read_message(value[3:], options, line)
    if isinstance(error, RecursionError):
        return Entry(too_deep(), None, line)
    if isinstance(error, UnicodeDecodeError):
        return Entry(Refusal("invalid_json", "the JSON is not UTF-8"), None, line)
    position = re.search(r"\(byte (\d+)\)$", str(error))
    culprit = position and re.compile(rb"NaN|-?Infinity").match(value, int(position[1]))
    if culprit and _has_node_objects(value):  # Python writes these, and networkx reads them back
        return read_node_link(value, options, line)
    refusal = Refusal("invalid_json", str(error))
    if culprit and re.compile(rb'"weights"\s*:\s*\[[^\]"]*\Z').search(value, 0, culprit.start()):
        refusal = Refusal("invalid_weight", f"a weight is {'NaN' if culprit[0] == b'NaN' else 'infinite'}")
    elif culprit:
        refusal = Refusal("invalid_json", f"JSON has no {culprit[0].decode()} (byte {culprit.start()}); write null")
    elif not value.lstrip().startswith(b"{"):
        refusal = Refusal("invalid_json", "this is no JSON object; name another format with content-type or --format")
    elif "$.weights" in str(error):
        cause = "is infinite" if "out of range" in str(error) else f"is not a number: {error}"
        refusal = Refusal("invalid_weight", f"a weight {cause}")
    elif isinstance(error, msgspec.ValidationError):
        refusal = Refusal("invalid_message", str(error))
    return Entry(refusal, _salvaged_id(re.sub(rb"NaN|-?Infinity", b"0", value) if culprit else value, value), line)


class _Identified(msgspec.Struct):
    id: str | int | None = None


def _salvaged_id(mended: bytes, sent: bytes) -> str | int | None:
    """The id of a message that is refused, so that its producer can tell which it was."""
    try:
        found = msgspec.json.decode(mended, type=_Identified).id
    except FAULTS:
        return None
    return found if mended is sent or msgspec.json.encode(found) in sent else None
