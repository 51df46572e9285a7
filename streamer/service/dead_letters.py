"""Reads the dead-letter topic, and sends its records to the input topic again."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer, TopicPartition
from aiokafka.errors import KafkaError

from streamer.errors import StreamerError
from streamer.service import internals, messages
from streamer.service.cluster import connect, describe
from streamer.service.internals import Record
from streamer.service.settings import Connection, Topics

PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Letter:
    partition: int
    record: Record

    def header(self, name: str) -> str | None:
        value = dict(self.record.headers).get(name)  # the last of that name, which the service added
        return None if value is None else value.decode(errors="replace")

    def number(self, name: str) -> int | None:
        text = self.header(name) or ""
        return int(text) if text.isascii() and text.isdigit() and len(text) < 20 else None


@dataclass
class Replayed:
    sent: int = 0
    stubs: int = 0  # they do not hold the record
    foreign: int = 0  # they came from another input topic


@asynccontextmanager
async def _reader(connection: Connection, topic: str, group: str | None) -> AsyncIterator[AIOKafkaConsumer]:
    async with connect(connection) as cluster:
        if problems := await cluster.problems({topic: "--dead-letter-topic"}, create=False):
            raise StreamerError(problems[0])
    internals.read_leniently()
    consumer = AIOKafkaConsumer(
        **connection.arguments(),
        group_id=group,
        enable_auto_commit=False,
        auto_offset_reset="earliest",
        isolation_level="read_committed",
    )
    try:
        consumer.assign([TopicPartition(topic, partition) for partition in cluster.partitions(topic)])
        await consumer.start()
        yield consumer
    except (KafkaError, TimeoutError) as error:
        raise StreamerError(f"stopped while working on topic {topic}: {describe(error)}") from error
    finally:
        await internals.close_consumer(consumer)


async def _up_to_now(
    consumer: AIOKafkaConsumer, code: str | None
) -> AsyncIterator[tuple[list[Letter], dict[TopicPartition, int]]]:
    """Letters, with the offsets that follow them. It stops at the present end, so a replay never meets its own."""
    ends = await consumer.end_offsets(list(consumer.assignment()))
    for partition, end in sorted(ends.items()):
        consumer.pause(*ends.keys() - {partition})
        consumer.resume(partition)
        async with asyncio.timeout(PATIENCE_SECONDS):
            position = await consumer.position(partition)
        while position < end:
            async with asyncio.timeout(PATIENCE_SECONDS):
                records: list[Record] = []
                while not records and position < end:
                    records = (await consumer.getmany(partition, timeout_ms=100)).get(partition, [])
                    position = await consumer.position(partition)
            letters = [Letter(partition.partition, record) for record in records if record.offset < end]
            wanted = [letter for letter in letters if code in (None, letter.header(messages.ERROR_CODE))]
            yield wanted, {partition: min(position, end)}


async def read(connection: Connection, topics: Topics, code: str | None) -> AsyncIterator[Letter]:
    async with _reader(connection, topics.dead_letter_topic, None) as consumer:
        async for letters, _ in _up_to_now(consumer, code):
            for letter in letters:
                yield letter


async def replay(connection: Connection, topics: Topics, group: str, code: str | None, again: bool) -> Replayed:
    """Remembers in a consumer group how far it got, so that the next call sends only newer letters."""
    tally = Replayed()
    async with _reader(connection, topics.dead_letter_topic, "-".join(filter(None, (group, "replay", code)))) as reader:
        producer = AIOKafkaProducer(**connection.arguments(), enable_idempotence=True, max_request_size=100 << 20)
        try:
            await producer.start()
            partitions = await producer.partitions_for(topics.input_topic)
            if again:
                await reader.seek_to_beginning()
            async for letters, offsets in _up_to_now(reader, code):
                async with asyncio.timeout(PATIENCE_SECONDS):
                    await _send(producer, topics.input_topic, partitions, letters, tally)
                    await reader.commit(offsets)
        finally:
            await internals.close_producer(producer)
    return tally


async def _send(
    producer: AIOKafkaProducer, topic: str, partitions: set[int], letters: list[Letter], tally: Replayed
) -> None:
    writes = []
    for letter in letters:
        record, origin = letter.record, letter.number(messages.SOURCE_PARTITION)
        if letter.header(messages.SOURCE_TOPIC) != topic:
            tally.foreign += 1
        elif letter.header(messages.STUB) is not None:
            tally.stubs += 1
        else:
            headers = [header for header in record.headers if header[0] not in messages.ADDED]
            value = b"" if record.key is None and record.value is None else record.value  # aiokafka needs one
            partition = origin if origin in partitions else None
            writes.append(await producer.send(topic, value, record.key, partition, headers=headers))
    tally.sent += len(await asyncio.gather(*writes))
