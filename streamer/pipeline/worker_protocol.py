"""What passes between a worker process and its pool: MessagePack, each message after its length."""

import struct
from typing import Any

import msgspec

from streamer.formats.options import ReadOptions

LENGTH = struct.Struct("<Q")


class Setup(msgspec.Struct):
    model: bytes
    origin: str  # the model's path, for messages
    options: ReadOptions
    memory_bytes: int  # what one worker may allocate beyond the model


class ModelInfo(msgspec.Struct, frozen=True):
    name: str
    version: str
    classes: list[str]
    methods: list[str]
    expects: str


class Job(msgspec.Struct):
    values: list[bytes | None]
    content_types: list[str | None] | None
    sources: list[Any]
    arrivals: list[float]
    small_only: bool


class Outcome(msgspec.Struct, tag=True):
    """`results` has an entry a record; the other lists have one for each record that is not in `refusals`."""

    results: list[bytes]
    refusals: dict[int, tuple[str, str]]  # code and message
    classes: list[int]
    confidences: list[float]
    in_domain: list[bool]
    methods: list[int]
    nodes: list[int]
    stage_seconds: dict[str, float]


class Deferred(msgspec.Struct, tag=True):
    """Nothing of a `small_only` job was answered, because these records are large graphs."""

    sizes: dict[int, int]  # nodes plus edges, by position


class Failure(msgspec.Struct, tag=True):
    """A process's last message."""

    cause: str


class Loaded(msgspec.Struct, tag=True):
    model: ModelInfo


class Started(msgspec.Struct, tag=True):
    pid: int


_encode = msgspec.msgpack.Encoder().encode


def framed(message: object) -> tuple[bytes, bytes]:
    body = _encode(message)
    return LENGTH.pack(len(body)), body
