"""Writes results and dead letters, and tells each ledger what the brokers have acknowledged."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import lru_cache
from itertools import count, islice, repeat
from typing import Any

import structlog
from aiokafka import AIOKafkaProducer, TopicPartition
from aiokafka.errors import (
    KafkaError,
    MessageSizeTooLargeError,
    RecordListTooLargeError,
    TopicAuthorizationFailedError,
)
from aiokafka.partitioner import murmur2

from streamer.errors import Refusal, StreamerError
from streamer.service import messages
from streamer.service.cluster import describe
from streamer.service.internals import Headers, close_producer, fill_batch
from streamer.service.ledger import Chunk
from streamer.service.messages import Source
from streamer.service.metrics import Metrics
from streamer.service.settings import Settings, transactional_id

BATCH_BYTES = 512 << 10
REQUEST_BYTES = 96 << 20  # a broker hangs up on a request past socket.request.max.bytes, 100 MiB unless changed
PRODUCER_RECORDS = 2**30  # aiokafka's sequence numbers wrap at 2**31, and not as Kafka's do
PATIENCE_SECONDS = 5.0
RETRY_SECONDS = 1.0

# Key, value and headers; then the chunk and position that it answers, or None once it cannot be made smaller.
Outgoing = tuple[bytes | None, bytes | None, Headers, Chunk | None, int]
Round = defaultdict[tuple[str, int], list[Outgoing]]

log = structlog.get_logger()
_key_hash = lru_cache(maxsize=16384)(murmur2)


class WriteRefused(Exception):
    """The message says why, and what mends it."""


class _TooLarge(Exception):
    def __init__(self, topic: str, partition: int, first: int, records: int, size: int) -> None:
        self.topic, self.partition, self.first, self.records, self.size = topic, partition, first, records, size


class Outbox:
    """Writes in rounds: all that is waiting goes out at once, so batches grow with load and nothing lingers."""

    _transactional_id: str | None = None

    def __init__(self, settings: Settings, metrics: Metrics, input_partitions: int) -> None:
        self._settings, self._topics, self._metrics = settings, settings.topics, metrics
        self._input_partitions = input_partitions
        self._producer: AIOKafkaProducer | None = None
        self._written = 0
        self._batch_bytes: defaultdict[str, int] = defaultdict(lambda: BATCH_BYTES)
        self._one_large_batch = asyncio.Lock()
        self._waiting: list[Chunk] = []
        self._has_work = asyncio.Event()
        self._busy_since: float | None = None
        self._refused = False
        self.sealed = False  # takes no more chunks

    @property
    def idle(self) -> bool:
        return not self._waiting and self._busy_since is None

    @property
    def blocked(self) -> bool:
        return self._refused or (self._busy_since is not None and time.time() - self._busy_since > PATIENCE_SECONDS)

    def publish(self, chunk: Chunk) -> None:
        if not self.sealed:
            self._waiting.append(chunk)
            self._has_work.set()

    async def open(self) -> AIOKafkaProducer:
        if self._producer is None:
            self._producer = AIOKafkaProducer(
                **self._settings.connection.arguments(),
                enable_idempotence=True,
                transactional_id=self._transactional_id,
                retry_backoff_ms=50,
            )
            self._written = 0
            await self._producer.start()
            await self._opened()
        return self._producer

    async def _opened(self) -> None:
        pass

    async def close(self) -> None:
        producer, self._producer = self._producer, None
        if producer is not None:
            await close_producer(producer)

    async def run(self) -> None:
        while True:
            await self._has_work.wait()
            self._has_work.clear()
            chunks, self._waiting = self._waiting, []
            self._busy_since = started = time.time()
            await self._deliver(chunks)
            if self._refused:
                log.info("writing again")
                self._batch_bytes.clear()
            self._busy_since, self._refused = None, False
            self._metrics.delivered(chunks, started)
            for chunk in chunks:
                chunk.ledger.acknowledge(chunk)
            del chunks, chunk  # a large record is not kept until the next one comes

    async def _deliver(self, chunks: list[Chunk]) -> None:
        unsent: Round | None = None
        while True:
            try:
                if self._written > PRODUCER_RECORDS:
                    await self.close()
                producer = await self.open()
                if unsent is None:
                    unsent = await self._address(producer, chunks)
                too_large = await self._write(producer, unsent, chunks)
                if not too_large:
                    return
                for fault in too_large:
                    await self._shrink(producer, unsent, fault)
            except (KafkaError, OSError, StreamerError, WriteRefused) as error:
                self._refused = True
                self._metrics.write_failures.add()
                log.error("cannot write; nothing is committed until this is mended", cause=_advice(error))
                await self._before_retry(error)
            await self.close()  # after one rejected batch an idempotent producer fails on that partition for ever

    async def _before_retry(self, error: Exception) -> None:
        await asyncio.sleep(RETRY_SECONDS)

    async def _write(self, producer: AIOKafkaProducer, unsent: Round, chunks: list[Chunk]) -> list[_TooLarge]:
        return await self._send(producer, unsent)

    async def _address(self, producer: AIOKafkaProducer, chunks: list[Chunk]) -> Round:
        unsent: Round = defaultdict(list)
        topic = self._topics.output_topic
        partitions = len(await producer.partitions_for(topic))
        for chunk in chunks:
            records = chunk.records
            assert chunk.results is not None
            keys = [record.key for record in records]
            headers = [(found := record.headers) and messages.forwarded(found) for record in records]
            outgoing = zip(keys, chunk.results, headers, repeat(chunk), count())
            self._route(unsent, topic, partitions, chunk, outgoing)
            for position in chunk.refusals:
                await self._add_dead_letter(producer, unsent, chunk, position)
        return unsent

    def _route(self, unsent: Round, topic: str, partitions: int, chunk: Chunk, outgoing: Iterable[Outgoing]) -> None:
        """Topics of one size stay partitioned alike, whichever hash the producer used. Else Kafka's own is used."""
        same = chunk.ledger.partition % partitions
        if partitions == self._input_partitions:
            unsent[topic, same].extend(outgoing)
            return
        for message in outgoing:
            key = message[0]
            unsent[topic, same if key is None else _hash(key) % partitions].append(message)

    async def _add_dead_letter(self, producer: AIOKafkaProducer, unsent: Round, chunk: Chunk, position: int) -> None:
        topic = self._topics.dead_letter_topic
        letter = messages.dead_letter(chunk.records[position], chunk.refusals[position], _source(chunk, position))
        self._route(unsent, topic, len(await producer.partitions_for(topic)), chunk, [(*letter, chunk, position)])

    async def _send(self, producer: AIOKafkaProducer, unsent: Round) -> list[_TooLarge]:
        """Removes from `unsent` what is acknowledged, unless an aborted transaction may yet undo that."""
        sends = [self._send_in_order(producer, *place, queue) for place, queue in unsent.items() if queue]
        faults = [fault for fault in await asyncio.gather(*sends, return_exceptions=True) if fault is not None]
        for fault in faults:
            if not isinstance(fault, _TooLarge):
                raise fault
        return [fault for fault in faults if isinstance(fault, _TooLarge)]

    async def _send_in_order(
        self, producer: AIOKafkaProducer, topic: str, partition: int, queue: list[Outgoing]
    ) -> None:
        sent, keep = 0, self._transactional_id is not None
        try:
            while sent < len(queue):
                batch = fill_batch(islice(queue, sent, None), self._batch_bytes[topic], transactional=keep)
                records, size = batch.record_count(), batch.size()
                guard: AbstractAsyncContextManager[Any] = self._one_large_batch if size > BATCH_BYTES else nullcontext()
                try:
                    if size > REQUEST_BYTES:
                        raise MessageSizeTooLargeError
                    self._written += records
                    async with guard:
                        await (await producer.send_batch(batch, topic, partition=partition))
                except (MessageSizeTooLargeError, RecordListTooLargeError):
                    raise _TooLarge(topic, partition, sent if keep else 0, records, size) from None
                sent += records
        finally:
            if not keep:
                del queue[:sent]

    async def _shrink(self, producer: AIOKafkaProducer, unsent: Round, fault: _TooLarge) -> None:
        """Halves the batches of the topic; or, for one message, puts a smaller one in its place."""
        topic, queue = fault.topic, unsent[fault.topic, fault.partition]
        if fault.records > 1:
            self._batch_bytes[topic] = min(self._batch_bytes[topic], fault.size // 2)
            return
        _, value, _, chunk, position = queue[fault.first]
        complaint = f"a message of {fault.size:,} bytes is too large for topic {topic}: raise its max.message.bytes"
        is_result = topic == self._topics.output_topic
        if chunk is None or (is_result and not messages.inflates_result(chunk.records[position], value or b"")):
            raise WriteRefused(complaint)
        record, source = chunk.records[position], _source(chunk, position)
        log.warning(complaint, partition=source.partition, offset=source.offset, written="a shorter message")
        if not is_result:
            queue[fault.first] = (*messages.stub(record, chunk.refusals[position], source), None, 0)
            return
        if position not in chunk.refusals:
            cause = f"its id, key or headers make the result too large for max.message.bytes of topic {topic}"
            chunk.refusals[position] = Refusal("result_too_large", cause)
            await self._add_dead_letter(producer, unsent, chunk, position)
        queue[fault.first] = (*messages.short_result(record, chunk.refusals[position], source), None, 0)


class TransactionalOutbox(Outbox):
    """Serves one input partition: each round is a transaction that also commits that partition's offset.

    Opening it fences the partition's last owner and settles what that left open; only then is `committed` true.
    """

    def __init__(
        self,
        settings: Settings,
        metrics: Metrics,
        input_partitions: int,
        partition: TopicPartition,
        read_committed: Callable[[TopicPartition], Awaitable[int | None]],
    ) -> None:
        super().__init__(settings, metrics, input_partitions)
        self._transactional_id = transactional_id(settings.group, *partition)
        self._partition, self._read_committed = partition, read_committed
        self._was_open = False
        self.committed: int | None = None

    async def _opened(self) -> None:
        committed = await self._read_committed(self._partition)
        if self._was_open and committed != self.committed:
            raise WriteRefused(f"another instance has answered records of partition {self._partition.partition}")
        self._was_open, self.committed = True, committed

    async def _before_retry(self, error: Exception) -> None:
        """This instance may have been fenced, and a new producer would fence the rightful owner: rejoin instead."""
        raise error

    async def _write(self, producer: AIOKafkaProducer, unsent: Round, chunks: list[Chunk]) -> list[_TooLarge]:
        await producer.begin_transaction()
        if too_large := await self._send(producer, unsent):
            await producer.abort_transaction()
            return too_large
        offset = chunks[-1].records[-1].offset + 1
        await producer.send_offsets_to_transaction({self._partition: offset}, self._settings.group)
        await producer.commit_transaction()
        self.committed = offset
        return []


def _hash(key: bytes) -> int:
    return int((_key_hash if len(key) <= 256 else murmur2)(key)) & 0x7FFFFFFF


def _source(chunk: Chunk, position: int) -> Source:
    return Source(chunk.ledger.topic, chunk.ledger.partition, chunk.records[position].offset)


def _advice(error: Exception) -> str:
    if isinstance(error, WriteRefused):
        return str(error)
    if isinstance(error, TopicAuthorizationFailedError):
        return f"{describe(error)}: grant this client's principal Write on the topic"
    return describe(error)
