"""The Kafka messages that the service reads and writes: headers, results, dead letters and their stubs."""

from typing import NamedTuple

import msgspec

from streamer.errors import Refusal
from streamer.pipeline.results import refused
from streamer.service.internals import GarbledRecord, Headers, Record

CONTENT_TYPE, CORRELATION_ID = "content-type", "correlation-id"
FORWARDED = frozenset({"traceparent", CORRELATION_ID})

ERROR_CODE, ERROR_MESSAGE = "streamer-error-code", "streamer-error-message"
SOURCE_TOPIC, SOURCE_PARTITION, SOURCE_OFFSET = "streamer-topic", "streamer-partition", "streamer-offset"
STUB = "streamer-stub"
ADDED = frozenset({ERROR_CODE, ERROR_MESSAGE, SOURCE_TOPIC, SOURCE_PARTITION, SOURCE_OFFSET, STUB})

ORDINARY_BYTES = 1024  # a key, an id or headers no longer than this are never the reason that a write fails
_MESSAGE_CHARACTERS = 300


class Source(msgspec.Struct, gc=False):
    topic: str
    partition: int
    offset: int


class Message(NamedTuple):
    key: bytes | None
    value: bytes | None
    headers: Headers


def content_type(headers: Headers) -> str | None:
    """The last one counts, as in Kafka's own clients."""
    for name, value in reversed(headers):
        if value and name.lower() == CONTENT_TYPE:
            return value.decode(errors="replace")
    return None


def forwarded(headers: Headers) -> Headers:
    return [header for header in headers if header[0].lower() in FORWARDED]


def _header_bytes(headers: Headers) -> int:
    return sum(len(name) + len(value or b"") for name, value in headers)


def _if_ordinary(record: Record) -> tuple[bytes | None, Headers]:
    headers = forwarded(record.headers)
    key = record.key if len(record.key or b"") <= ORDINARY_BYTES else None
    return key, headers if _header_bytes(headers) <= ORDINARY_BYTES else []


def inflates_result(record: Record, result: bytes) -> bool:
    """Whether what the record itself puts into its result is beyond the ordinary."""
    fields = msgspec.json.decode(result)
    own = len(msgspec.json.encode([fields["id"], fields.get("error")]))
    return own > ORDINARY_BYTES or _if_ordinary(record) != (record.key, forwarded(record.headers))


def short_result(record: Record, refusal: Refusal, source: Source) -> Message:
    key, headers = _if_ordinary(record)
    return Message(key, refused(None, Refusal(refusal.code, refusal.message[:_MESSAGE_CHARACTERS]), source), headers)


def _cause(refusal: Refusal, source: Source) -> Headers:
    return [
        (ERROR_CODE, refusal.code.encode()),
        (ERROR_MESSAGE, refusal.message[:_MESSAGE_CHARACTERS].encode(errors="backslashreplace")),
        (SOURCE_TOPIC, source.topic.encode()),
        (SOURCE_PARTITION, b"%d" % source.partition),
        (SOURCE_OFFSET, b"%d" % source.offset),
    ]


def dead_letter(record: Record, refusal: Refusal, source: Source) -> Message:
    headers = [*record.headers, *_cause(refusal, source)]
    if isinstance(record, GarbledRecord):
        headers.append((STUB, b"a header whose name is not UTF-8 is left out"))
    return Message(record.key, record.value, headers)


def stub(record: Record, refusal: Refusal, source: Source) -> Message:
    key, headers = _if_ordinary(record)
    return Message(key, b"", [*headers, *_cause(refusal, source), (STUB, b"the record is too large for this topic")])
