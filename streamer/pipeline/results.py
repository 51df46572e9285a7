"""The result message."""

from typing import Any

import msgspec

from streamer.errors import Refusal

Id = str | int | None


class Neighbour(msgspec.Struct, gc=False):
    id: Id
    label: str
    similarity: float


class Latency(msgspec.Struct, gc=False):
    """Milliseconds. `compute` is the record's share of its batch; `total` runs from its arrival to its result."""

    queue: float
    compute: float
    total: float


class Answer(msgspec.Struct, gc=False):
    id: Id
    label: str
    confidence: float
    probabilities: dict[str, float]
    in_domain: bool
    nearest: Any  # Neighbours, already encoded
    nodes: int
    edges: int
    method: str
    model: Any
    source: Any
    latency_ms: Latency


encode = msgspec.json.Encoder().encode


def refused(record_id: Id, refusal: Refusal, source: Any) -> bytes:
    return encode({"id": record_id, "error": {"code": refusal.code, "message": refusal.message}, "source": source})
