"""The daemon on Apache Kafka, with whatever producers may send."""

import asyncio
import json

from aiokafka.client import AIOKafkaClient
from aiokafka.partitioner import murmur2
from aiokafka.protocol.produce import ProduceRequest
from aiokafka.record.default_records import _DefaultRecordBatchBuilderPy
from confluent_kafka import TopicPartition

from tests.service.harness import Streams, ring, until


class RawName(str):
    def encode(self, *_):
        return b"\xff\xfe"


def send_with_raw_header_name(streams, codec):
    """One batch of three records on partition 0. No client's public interface can write the middle one."""

    async def send():
        batch = _DefaultRecordBatchBuilderPy(2, codec, 0, -1, -1, -1, 1 << 20)
        for offset, name in enumerate(["traceparent", RawName(), "traceparent"]):
            batch.append(offset, None, b"raw", ring(40), [(name, b"x")])
        client = AIOKafkaClient(bootstrap_servers=streams.address)
        await client.bootstrap()
        response = await client.send(0, ProduceRequest(None, -1, 30_000, [(streams.input, [(0, batch.build())])]))
        await client.close()
        assert response.topics[0][1][0][1] == 0

    asyncio.run(send())


def test_a_new_group_answers_what_was_sent_before_it_with_keys_and_headers_unchanged(streams, serve):
    headers = [
        ("traceparent", b"00-\xff"),
        ("correlation-id", b"\x80"),
        ("other", b"x"),
        ("Content-Type", b"text/x-edgelist"),
    ]
    streams.send([b"hub a\nhub b\nhub c\nhub d\nhub e\nhub f\n"], key=b"\xff\x00", headers=headers, partition=1)
    streams.send([ring(9, id=f"g{number}") for number in range(3000)], partition=2)
    service = serve(streams).ready()
    audit = streams.audit()

    assert audit.results[1, 0]["label"] == "star"
    assert audit.messages[1, 0].headers() == headers[:2]
    result = audit.results[2, 41]
    assert (result["id"], result["label"], result["nodes"]) == ("g41", "ring", 9)
    assert result["source"] == {"topic": streams.input, "partition": 2, "offset": 41}
    until(lambda: streams.committed() == {0: 0, 1: 1, 2: 3000})
    assert service.metric("graphs_total", outcome="ok") == service.metric("latency_seconds_count") == 3001
    assert service.metric("batch_size_count") < 100
    assert service.get("/healthz") == (200, "ok\n")
    assert service.terminate()[0] == 0
    assert all(json.loads(line)["event"] for line in service.log.splitlines())


def test_each_bad_record_gets_an_error_and_a_dead_letter_and_its_neighbours_a_label(kafka, serve, delivery):
    small = {"max.message.bytes": "20000"}
    streams = Streams(kafka.address, configs={"output": small, "dead": small})
    cases = [
        (b"\xff\x00 garbage", "invalid_json"),
        (b"", "empty_message"),
        (None, "empty_message"),
        (b'{"edges": []}', "empty_graph"),
        (ring(padding="x" * 150_000), "too_large"),
        (b"{" * 50_000, "invalid_json"),
    ]
    for value, _ in cases:
        streams.send([ring(), value], partition=0, key=b"k", headers=[("mine", b"\xff")])
    streams.send([None, ring(id="x" * 30_000)], partition=0)
    streams.send([ring()], partition=0, key=b"k" * 30_000)
    send_with_raw_header_name(streams, codec=0)
    send_with_raw_header_name(streams, codec=1)
    streams.send([ring()] * 300, partition=1)  # as one batch, their results are too large for the output topic
    service = serve(streams, "--max-message-bytes", 100_000, *delivery).ready()
    audit = streams.audit()

    codes = audit.codes()
    assert codes[:12] == [code for _, wanted in cases for code in (None, wanted)]
    assert codes[12] == "empty_message" and codes[13] is not None and codes[14] == "result_too_large"
    assert codes[15:] == [None, "invalid_header", None] * 2 + [None] * 300
    assert audit.repeats == 0 and len(audit.dead) == len(audit.refused)
    assert audit.messages[0, 17].headers() == [("traceparent", b"x")]
    for offset in (1, 3, 5, 7):
        letter, record = audit.letters[0, offset], audit.records[0, offset]
        assert (letter.key(), letter.value(), letter.headers()[0]) == (b"k", record.value(), ("mine", b"\xff"))
        assert dict(letter.headers())["streamer-error-code"] == codes[offset].encode()
    stubs = {offset for (_, offset), letter in audit.letters.items() if "streamer-stub" in dict(letter.headers())}
    assert stubs == {9, 11, 13, 14, 16, 19}
    service.wait_for_log("max.message.bytes")
    until(lambda: streams.committed() == {0: 21, 1: 300, 2: 0})


def test_every_codec_is_read_and_aborted_records_are_not_answered(streams, serve, delivery):
    for codec in ("none", "gzip", "snappy", "lz4", "zstd"):
        streams.send(
            [ring(30, id=codec)] * 19 + [ring(padding="x" * (3 << 20))],
            streams.new_producer(compression_type=codec),
            partition=0,
        )
    producer = streams.new_producer(transactional_id=f"producer-{streams.group}")
    producer.init_transactions()
    for name in ("aborted", "committed", "aborted"):
        producer.begin_transaction()
        streams.send([ring(id=name)] * 5, producer, partition=0)
        (producer.commit_transaction if name == "committed" else producer.abort_transaction)()
        send_with_raw_header_name(streams, codec=0)  # so the lenient reader meets the transactions too
    service = serve(streams, *delivery).ready()
    audit = streams.audit()

    ids = [result["id"] for result in audit.results.values()]
    assert (len(ids), ids.count("zstd"), ids.count("committed"), audit.repeats) == (114, 19, 5, 0)
    producer.begin_transaction()
    streams.send([ring(id="aborted")] * 5, producer, partition=0)
    producer.abort_transaction()
    until(lambda: "streamer_consumer_lag{" in service.get("/metrics")[1] and service.metric("consumer_lag") == 0)
    assert service.metric("graphs_total") == 114 and service.metric("records_expired_total") == 0


def test_a_key_goes_to_kafkas_own_partition_when_the_topics_differ_in_size(kafka, serve):
    streams = Streams(kafka.address, 2, output_partitions=5)
    for number in range(40):
        streams.send([ring()] * 3, key=b"key%d" % number)
    serve(streams).ready()
    for message in streams.audit().output:
        assert message.partition() == (murmur2(message.key()) & 0x7FFFFFFF) % 5


def test_records_that_retention_deleted_are_counted(streams, serve):
    streams.send([ring()] * 50, partition=0)
    with streams.consumer(streams.group) as consumer:
        consumer.commit(offsets=[TopicPartition(streams.input, 0, 10)], asynchronous=False)
    for deleted in streams.admin.delete_records([TopicPartition(streams.input, 0, 35)]).values():
        deleted.result()
    service = serve(streams).ready()
    assert len(streams.audit().results) == 15
    assert service.metric("records_expired_total") == 25
    assert "retention.ms" in service.log


def test_while_the_output_refuses_writes_nothing_is_committed_and_lag_stays_true(streams, serve, delivery):
    service = serve(streams, *delivery).ready()
    streams.send([ring()] * 10, partition=0)
    until(lambda: streams.committed()[0] == 10)
    streams.configure(streams.output, "max.message.bytes", 280)  # an error result would fit, and must not be tried
    streams.send([ring()] * 25_000, partition=0)
    service.wait_for_log(f"too large for topic {streams.output}: raise its max.message.bytes")
    if not delivery:
        service.wait_for_metric("paused_partitions", 1)
        service.wait_for_metric("output_blocked", 1)
        streams.send([ring()] * 500, partition=0)
        until(lambda: service.metric("consumer_lag") == 25_500)
    assert streams.committed()[0] == 10 and len(streams.results()) == 10
    assert service.get("/healthz")[0] == 200

    streams.configure(streams.output, "max.message.bytes", 1 << 20)
    audit = streams.audit()
    assert not audit.refused and audit.repeats == 0
