"""Everything that reaches past aiokafka's public interface. pyproject.toml pins the releases it is tested with."""

import asyncio
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.consumer import fetcher
from aiokafka.producer.message_accumulator import BatchBuilder
from aiokafka.record.default_records import _DefaultRecordBatchPy
from aiokafka.record.memory_records import MemoryRecords
from aiokafka.record.util import decode_varint_py

Headers = list[tuple[str, bytes | None]]


class Record(NamedTuple):
    """What is used of a fetched record. aiokafka's own records have these fields too."""

    offset: int
    timestamp: int
    key: bytes | None
    value: bytes | None
    headers: Headers


class GarbledRecord(Record):
    """It came with a header name that is not UTF-8. That header is left out."""


class _LenientBatch:
    """A record batch that is read in Python, because aiokafka's readers raise at a name that is not UTF-8."""

    def __init__(self, data: bytes) -> None:
        self._batch = _DefaultRecordBatchPy(data)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._batch, name)

    def __next__(self) -> Any:
        return next(self._batch)  # only for a transaction's marker, which has no headers

    def __iter__(self) -> Iterator[Record]:
        batch = iter(self._batch)  # decompresses
        self._data, self._at = batch._buffer, batch._pos
        for _ in range(batch._num_records):
            self._number()  # length
            self._at += 1  # attributes
            timestamp, offset = batch.first_timestamp + self._number(), batch.base_offset + self._number()
            key, value = self._bytes(), self._bytes()
            kind, headers = Record, []
            for _ in range(self._number()):
                name, content = self._bytes() or b"", self._bytes()
                try:
                    headers.append((name.decode(), content))
                except UnicodeDecodeError:
                    kind = GarbledRecord
            yield kind(offset, timestamp, key, value, headers)

    def _number(self) -> int:
        number, self._at = decode_varint_py(self._data, self._at)
        return int(number)

    def _bytes(self) -> bytes | None:
        size = self._number()
        if size < 0:
            return None
        self._at += size
        return bytes(self._data[self._at - size : self._at])


class _Fetched:
    """One partition's fetched bytes, kept so that they can be read again leniently."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        batches = MemoryRecords(data)
        self.has_next, self.next_batch, self.size_in_bytes = batches.has_next, batches.next_batch, batches.size_in_bytes


class _LenientBatches:
    def __init__(self, data: bytes) -> None:
        self._data, self._at = data, 0

    def _end(self) -> int:
        """A batch starts with its offset in 8 bytes and its length in 4. The last one may be cut off."""
        return self._at + 12 + int.from_bytes(self._data[self._at + 8 : self._at + 12])

    def has_next(self) -> bool:
        return self._end() <= len(self._data)

    def next_batch(self) -> _LenientBatch:
        start, self._at = self._at, self._end()
        return _LenientBatch(self._data[start : self._at])


class _PartitionRecords(fetcher.PartitionRecords):
    _records: Any
    _aborted_transactions: list[Any]

    def __iter__(self) -> Iterator[Record]:
        return iter(self._records_iterator or ())  # not through `__next__`, which is one more call a record

    def _unpack_records(self) -> Iterator[Record]:
        aborted = list(self._aborted_transactions)
        try:
            yield from super()._unpack_records()
        except UnicodeDecodeError:
            unread = self.next_fetch_offset
            self._records = _LenientBatches(self._records.data)
            self._aborted_transactions = aborted
            self._aborted_producers.clear()
            yield from (record for record in super()._unpack_records() if record.offset >= unread)

    def _consumer_record(self, partition: object, record: Record) -> Record:
        return record  # as it is: a copy would lose its type, and cost as much as the rest of fetching


def read_leniently() -> None:
    """Makes every consumer of this process yield a `Record`, not a ConsumerRecord, and survive any header name."""
    fetcher.MemoryRecords, fetcher.PartitionRecords = _Fetched, _PartitionRecords


def space_fetches(consumer: AIOKafkaConsumer, seconds: float) -> None:
    """Makes a started consumer let this long pass between the starts of two fetches from one broker."""
    fetch, last_started = consumer._fetcher._proc_fetch_request, dict[int, float]()

    async def fetch_when_due(assignment: object, broker: int, request: object) -> Any:
        if broker in last_started and (wait := last_started[broker] + seconds - time.monotonic()) > 0:
            try:
                await asyncio.sleep(wait)
            except asyncio.CancelledError:
                return False  # "no records": aiokafka awaits the fetches that it cancels
        last_started[broker] = time.monotonic()
        return await fetch(assignment, broker, request)

    consumer._fetcher._proc_fetch_request = fetch_when_due


def fill_batch(messages: Iterable[Sequence[Any]], most_bytes: int, transactional: bool) -> BatchBuilder:
    """As many of the messages, each starting with key, value and headers, as fit; and at least one.

    `BatchBuilder.append` does the same through two more Python calls a message.
    """
    batch = BatchBuilder(most_bytes, 0, is_transactional=transactional)
    append, now, count = batch._builder.append, int(time.time() * 1000), 0
    for message in messages:
        if append(count, now, message[0], message[1], message[2]) is None:
            break
        count += 1
    batch._relative_offset = count
    return batch


def generation(consumer: AIOKafkaConsumer) -> int:
    """Changes when the consumer loses its place in the group."""
    return int(consumer._coordinator.generation)


async def close_consumer(consumer: AIOKafkaConsumer, seconds: float = 1.0) -> None:
    """Leaves the group if a broker answers in time. `stop()` alone may wait for ever."""
    coordinator, fetching = consumer._coordinator, consumer._fetcher
    stopping = asyncio.ensure_future(consumer.stop())
    stopping.add_done_callback(_ignore_outcome)
    try:
        await asyncio.wait([stopping], timeout=seconds)
    finally:
        names = ("_coordination_task", "_heartbeat_task", "_commit_refresh_task")
        tasks = [stopping, *(getattr(coordinator, name, None) for name in names)]
        if fetching is not None:
            tasks += [fetching._fetch_task, *fetching._pending_tasks]
        for task in filter(None, tasks):
            task.cancel()
        with suppress(Exception):
            await consumer._client.close()


async def close_producer(producer: AIOKafkaProducer) -> None:
    """Drops whatever is unsent. `stop()` would wait for it, for ever if no broker answers."""
    producer._closed = True
    if (sending := producer._sender.sender_task) is not None:
        sending.cancel()
    with suppress(Exception):
        await producer.client.close()


def _ignore_outcome(task: "asyncio.Future[None]") -> None:
    if not task.cancelled():
        task.exception()
