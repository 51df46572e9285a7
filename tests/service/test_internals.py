"""The hooks into aiokafka, on Apache Kafka."""

import asyncio

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition

from streamer.service.internals import space_fetches
from tests.service.harness import PATIENCE


@pytest.mark.parametrize(("gap", "patience", "expected"), [(0.05, PATIENCE, [b"second"]), (3600, 0.5, [])])
def test_only_a_fetch_that_follows_another_waits_and_the_consumer_can_stop_meanwhile(streams, gap, patience, expected):
    async def values(consumer, seconds):
        fetched = await consumer.getmany(timeout_ms=1000 * seconds)
        return [record.value for records in fetched.values() for record in records]

    async def read():
        async with AIOKafkaConsumer(bootstrap_servers=streams.address, auto_offset_reset="earliest") as consumer:
            space_fetches(consumer, gap)
            streams.send([b"first"], partition=0)
            consumer.assign([TopicPartition(streams.input, 0)])
            assert await values(consumer, PATIENCE) == [b"first"]
            streams.send([b"second"], partition=0)
            assert await values(consumer, patience) == expected

    asyncio.run(read())
