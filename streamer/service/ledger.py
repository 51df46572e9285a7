"""A partition's records between fetch and acknowledgement: which results may go out, and what may be committed."""

from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from streamer.errors import Refusal
from streamer.service.internals import Record

RECORD_OVERHEAD_BYTES = 1000  # Python's objects for a record and its result


@dataclass(slots=True, eq=False)
class Chunk:
    """Records of one partition, in order, that travel together. A slow chunk has one record."""

    ledger: "Ledger"
    records: list[Record]
    sizes: list[int]
    arrived: float  # Unix time
    slow: bool = False
    results: list[bytes] | None = None
    refusals: dict[int, Refusal] = field(default_factory=dict)
    graph_size: int = 0  # nodes plus edges, where a worker has found a large graph in a short message
    suspect: bool = False  # it was in a job that lost its worker
    strikes: int | None = None  # fresh workers that it has hung or killed; None until it has lost one on its own

    def take(self, positions: Sequence[int]) -> "Chunk":
        records, sizes = [self.records[at] for at in positions], [self.sizes[at] for at in positions]
        part = Chunk(self.ledger, records, sizes, self.arrived, suspect=self.suspect)
        if self.results is not None:
            part.results = [self.results[at] for at in positions]
            part.refusals = {new: self.refusals[at] for new, at in enumerate(positions) if at in self.refusals}
        return part

    def cut_out(self, positions: Iterable[int]) -> list[tuple["Chunk", bool]]:
        """Parts in order: one for each of these positions, marked True, and one for each stretch between them."""
        alone = set(positions)
        edges = sorted({0, len(self.records), *alone, *(at + 1 for at in alone)})
        return [(self.take(range(start, stop)), start in alone) for start, stop in pairwise(edges)]


class Ledger:
    """Results go to `publish` in offset order, except that with `overtaking` a slow record holds only its own key."""

    def __init__(
        self, topic: str, partition: int, start: int, publish: Callable[[Chunk], None], *, overtaking: bool
    ) -> None:
        self.topic, self.partition = topic, partition
        self.next_offset = start
        self.open_records = 0
        self.open_bytes = 0
        self._publish = publish
        self._overtaking = overtaking
        self._open: set[Chunk] = set()  # not acknowledged
        self._line: deque[Chunk] = deque()  # not published and not set aside
        self._aside: dict[object, deque[Chunk]] = {}  # by key: an unanswered slow chunk, then what waits for it
        self._slow: set[Chunk] = set()

    @property
    def committable(self) -> int:
        """The end of the unbroken acknowledged prefix."""
        return min((chunk.records[0].offset for chunk in self._open), default=self.next_offset)

    @property
    def slow_records(self) -> int:
        return len(self._slow)

    @property
    def overtaken_by(self) -> int:
        """How far reading has gone past the oldest unanswered slow record."""
        return self.next_offset - min((chunk.records[0].offset for chunk in self._slow), default=self.next_offset)

    def add(self, chunk: Chunk) -> None:
        self._open.add(chunk)
        self._line.append(chunk)
        self.next_offset = chunk.records[-1].offset + 1
        self._count(chunk, 1)

    def replace(self, chunk: Chunk, parts: list[Chunk]) -> None:
        """Puts the parts of an unanswered chunk that is not slow in its place."""
        place = self._line.index(chunk)
        self._line.rotate(-place)
        self._line.popleft()
        self._line.extendleft(reversed(parts))
        self._line.rotate(place)
        self._open.remove(chunk)
        self._open.update(parts)

    def mark_slow(self, chunk: Chunk) -> None:
        chunk.slow = True
        self._slow.add(chunk)
        self._advance()

    def answer(self, chunk: Chunk, results: list[bytes], refusals: dict[int, Refusal]) -> None:
        chunk.results, chunk.refusals = results, refusals
        if chunk.slow:
            self._slow.discard(chunk)
            key = _order_key(chunk)
            waiting = self._aside.get(key)
            while waiting and waiting[0].results is not None:
                self._publish(waiting.popleft())
            if not waiting:
                self._aside.pop(key, None)
        self._advance()

    def acknowledge(self, chunk: Chunk) -> None:
        self._open.remove(chunk)
        self._count(chunk, -1)

    def _count(self, chunk: Chunk, sign: int) -> None:
        self.open_records += sign * len(chunk.records)
        self.open_bytes += sign * (sum(chunk.sizes) + RECORD_OVERHEAD_BYTES * len(chunk.records))

    def _advance(self) -> None:
        while self._line:
            chunk = self._line[0]
            if chunk.results is None and not (chunk.slow and self._overtaking):
                return
            self._line.popleft()
            if chunk.results is None:
                self._aside.setdefault(_order_key(chunk), deque()).append(chunk)
            elif self._aside and any(record.key in self._aside for record in chunk.records):
                self._hold_back(chunk)
            else:
                self._publish(chunk)

    def _hold_back(self, chunk: Chunk) -> None:
        by_key: dict[bytes | None, list[int]] = {}
        for position, record in enumerate(chunk.records):
            by_key.setdefault(record.key if record.key in self._aside else None, []).append(position)
        self._open.remove(chunk)
        for key, positions in by_key.items():
            part = chunk.take(positions)
            self._open.add(part)
            if key is None:
                self._publish(part)
            else:
                self._aside[key].append(part)


def _order_key(chunk: Chunk) -> object:
    """A record with no key has no order, so nothing waits for it."""
    key = chunk.records[0].key
    return chunk if key is None else key
