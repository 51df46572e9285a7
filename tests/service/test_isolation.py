"""Large graphs and records that break workers hold up nothing else."""

import json

import pytest

from tests.service.harness import Streams, random_network, ring, until

GATED = ring(id="GATE", padding="x" * 300_000)  # long enough for the slow lane; it stays there until let go


def ids(streams):
    return [result["id"] for result in streams.results()]


def send_around_a_slow_record(streams):
    streams.send([ring(id="before"), GATED, ring(id="same key")], key=b"a", partition=0)
    streams.send([ring(id="other key")], key=b"b", partition=0)
    streams.send([ring(id="no key")], partition=0)


def test_a_slow_record_holds_only_its_key_and_shutdown_leaves_it_to_the_next_owner(streams, serve, faulty, tmp_path):
    send_around_a_slow_record(streams)
    service = serve(streams, env=faulty).ready()
    until(lambda: ids(streams) == ["before", "other key", "no key"])
    until(lambda: service.metric("consumer_lag") == 4)
    code, seconds = service.terminate()
    assert code == 0 and seconds < 10
    assert streams.committed()[0] == 1

    (tmp_path / "open").touch()
    serve(streams, env=faulty).ready()
    until(lambda: streams.committed()[0] == 5)
    audit = streams.audit()
    assert [audit.times[0, offset] for offset in range(5)] == [1, 1, 1, 2, 2]


def test_with_transactions_a_slow_record_holds_its_partition_and_no_other(streams, serve, faulty, tmp_path):
    send_around_a_slow_record(streams)
    serve(streams, "--exactly-once", env=faulty).ready()
    until((tmp_path / "waiting").exists)
    streams.send([ring(id="other partition")], partition=1)
    until(lambda: sorted(ids(streams)) == ["before", "other partition"])
    (tmp_path / "open").touch()
    assert streams.audit().repeats == 0


def test_a_large_graph_in_a_short_message_gets_a_job_of_its_own(kafka, serve):
    streams = Streams(kafka.address, 1)
    large = random_network(5000, id="large")
    assert len(large) < 200_000
    streams.send([b"not json", large, *[ring(id="small")] * 50])
    service = serve(streams).ready()
    audit = streams.audit()
    assert audit.results[0, 1]["nodes"] == 5000 and audit.codes() == ["invalid_json"] + [None] * 51
    assert service.metric("batch_size_bucket", le="1.0") >= 1, "the large graph had no job of its own"


@pytest.mark.parametrize(
    "faults",
    [
        {"CRASH": "worker_crash", "RAISE": "worker_crash", "GREEDY": "out_of_memory", "HANG": "timeout"},
        pytest.param({"SPIN": "timeout"}, marks=pytest.mark.slow),
    ],
)
def test_a_record_that_breaks_fresh_workers_is_refused_and_its_batch_answered(kafka, serve, faulty, faults):
    streams = Streams(kafka.address, 1)
    streams.send([message for fault in faults for message in (ring(), ring(id=fault), ring())], key=b"k")
    service = serve(streams, "--record-timeout", 1, "--memory-bytes", 1 << 30, env=faulty).ready()
    audit = streams.audit()
    assert audit.codes() == [code for wanted in faults.values() for code in (None, wanted, None)]
    assert [json.loads(audit.letters[source].value())["id"] for source in sorted(audit.letters)] == list(faults)
    assert service.metric("worker_failures_total") >= 4 * len(faults)


def test_no_record_is_blamed_while_a_known_good_graph_fails_too(streams, serve, faulty, tmp_path):
    service = serve(streams, env=faulty).consuming()
    (tmp_path / "broken").touch()
    streams.send([ring()])
    service.wait_for_metric("worker_failures_total", 5)
    assert streams.results() == [] and "cannot start a worker" in service.log
    (tmp_path / "broken").unlink()
    assert streams.audit().codes() == [None]


def test_large_graphs_wait_in_kafka_when_the_memory_budget_is_spent(streams, serve, faulty, tmp_path):
    heavy = ring(id="GATE", padding="x" * (4 << 20))
    streams.send([heavy] * 30, partition=0)
    service = serve(streams, "--memory-bytes", 512 << 20, env=faulty).ready()
    service.wait_for_metric("paused_partitions", 1)
    streams.send([ring(id="small")], partition=1)
    until(lambda: ids(streams) == ["small"])
    assert service.metric("held_bytes") < 40 << 20 and service.metric("paused_partitions") == 1
    (tmp_path / "open").touch()
    assert not streams.audit().refused
