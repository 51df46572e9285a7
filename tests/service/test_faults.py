"""Faults in mid-stream. `audit` proves that no record is lost and that each key's results are in order."""

import random
import signal
import time
from contextlib import suppress

import psutil
import pytest

from ops.kafka.broker import Cluster
from tests.service.harness import Streams, all_ended, ring, streamer, until
from tests.service.tools import need_kafka

slow = pytest.mark.slow
QUICK_SESSION = ("--session-timeout", 3)


def check(streams, delivery):
    audit = streams.audit()
    assert not audit.refused
    if "--exactly-once" in delivery:
        until(lambda: all(streams.committed()[partition] > offset for partition, offset in last(audit).items()))
        assert streams.audit().repeats == 0
    return audit


def last(audit):
    return dict(sorted(audit.records))


@pytest.mark.parametrize("kills", [2, pytest.param(20, marks=slow)])
def test_kill_9_of_the_daemon(streams, serve, delivery, kills):
    rng = random.Random(kills)
    with streams.feeding(500):
        for kill in range(kills):
            service = serve(streams, *delivery, *QUICK_SESSION)
            if kill % 4 == 3:  # while it starts or joins
                until(service.descendants)
                time.sleep(rng.uniform(0, 3))
            else:
                service.ready().wait_for_progress()
                time.sleep(rng.uniform(0, 1))
            descendants = service.descendants()
            service.kill()
            assert descendants
            until(lambda processes=descendants: all_ended(processes))
    serve(streams, *delivery).ready()
    check(streams, delivery)


def test_a_busy_worker_does_not_outlive_the_daemon(streams, serve, faulty, tmp_path):
    streams.send([ring(id="GATE", padding="x" * 300_000)])
    service = serve(streams, env=faulty).ready()
    until((tmp_path / "waiting").exists)
    descendants = service.descendants()
    service.kill()
    until(lambda: all_ended(descendants), 10)


def test_kill_9_of_workers_and_of_their_template(streams, serve, delivery):
    streams.send([ring(60)] * 10_000)
    with streams.feeding(500):
        service = serve(streams, "--workers", 2, *delivery).ready()
        for victims in [service.workers] * 8 + [service.descendants]:
            service.wait_for_progress()
            for victim in victims():
                with suppress(psutil.NoSuchProcess):
                    victim.kill()
        service.wait_for_progress()
    assert check(streams, delivery).repeats == 0
    assert service.metric("worker_failures_total") > 0, "no kill met a worker at work"


def test_sigterm_drains_and_repeats_nothing(streams, serve, delivery):
    streams.send([ring(30)] * 10_000)
    with streams.feeding(1000):
        for _ in range(2):
            service = serve(streams, *delivery).ready()
            service.wait_for_progress()
            descendants = service.descendants()
            code, seconds = service.terminate()
            assert code == 0 and seconds < 10 and all_ended(descendants)
            assert sum(streams.committed().values()) == len(streams.results())
    serve(streams, *delivery).ready()
    assert check(streams, delivery).repeats == 0


@slow
def test_instances_join_and_leave(streams, serve, delivery):
    with streams.feeding():
        services = [serve(streams, *delivery).consuming() for _ in range(3)]
        until(lambda: [service.metric("assigned_partitions") for service in services] == [1, 1, 1])
        for service in services:
            service.wait_for_progress()
        for service in services[:2]:
            assert service.terminate()[0] == 0
            services[2].wait_for_progress()
        services[2].wait_for_metric("assigned_partitions", 3)
    assert check(streams, delivery).repeats == 0


def test_an_instance_frozen_past_its_session_commits_nothing_stale(streams, serve, delivery):
    frozen, other = (serve(streams, *delivery, *QUICK_SESSION) for _ in range(2))
    with streams.feeding(1000):
        frozen.consuming(), other.consuming()
        until(lambda: sorted(service.metric("assigned_partitions") for service in (frozen, other)) == [1, 2])
        frozen.wait_for_progress()
        frozen.process.send_signal(signal.SIGSTOP)
        other.wait_for_metric("assigned_partitions", 3)
        other.wait_for_progress(500)
    check(streams, delivery)
    assert other.terminate()[0] == 0  # an empty group would take a commit from anyone
    settled = streams.committed()

    frozen.process.send_signal(signal.SIGCONT)
    until(lambda: streams.committed() != settled or frozen.metric("assigned_partitions") == 3)
    assert streams.committed() == settled
    streams.send([ring()] * 30)
    check(streams, delivery)


@pytest.fixture
def own_broker():
    need_kafka()
    with Cluster(settings={"auto.create.topics.enable": "false"}) as cluster:
        yield cluster


def test_a_broker_that_is_absent_at_start_and_a_missing_topic_are_named_and_waited_for(own_broker, serve):
    node = own_broker.nodes[0]
    node.kill()
    streams = Streams(own_broker.address, create=False)
    service, impatient = serve(streams), serve(streams)
    service.wait_for_log(f"cannot connect to a broker at {own_broker.address}")
    assert "--bootstrap-servers" in service.log
    assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
    impatient.wait_for_log("cannot connect")
    assert impatient.terminate()[0] == 0

    node.start()
    service.wait_for_log(f"topic {streams.input} does not exist: create it, or name another with --input-topic")
    assert service.get("/readyz")[0] == 503
    checked = streamer("check", *streams.options)
    assert checked.returncode == 1 and checked.stdout.count("does not exist: create it") == 3
    streams.create({})
    service.ready()
    with streams.feeding():
        service.wait_for_progress()
    check(streams, ())

    streams.send([ring(60)] * 10_000)
    node.kill()
    until(lambda: service.get("/readyz")[0] == 503)
    code, seconds = service.terminate()
    assert code == 0 and seconds < 10


@slow
@pytest.mark.parametrize("seconds", [5, 60])
def test_the_broker_goes_down(own_broker, serve, delivery, seconds):
    streams = Streams(own_broker.address)
    service = serve(streams, *delivery).ready()
    with streams.feeding():
        service.wait_for_progress(200)
        own_broker.nodes[0].kill()
        back = time.monotonic() + seconds
        until(lambda: service.get("/readyz")[0] == 503)
        while time.monotonic() < back:
            assert (service.get("/readyz")[0], service.get("/healthz")[0]) == (503, 200)
            time.sleep(1)
        own_broker.nodes[0].start()
        service.ready().wait_for_progress(200)
    check(streams, delivery)


@slow
def test_each_leader_in_a_cluster_of_three_is_killed_in_turn(serve, delivery):
    need_kafka()
    with Cluster(3) as cluster:
        streams = Streams(cluster.address)
        service = serve(streams, *delivery).ready()
        with streams.feeding():
            for node in cluster.nodes:  # so the leaders of every topic and both coordinators are among the victims
                service.wait_for_progress(200)
                node.kill()
                service.ready().wait_for_progress(1000)
                assert service.get("/healthz")[0] == 200
                node.start()
                topics = streams.admin.list_topics
                until(
                    lambda t=topics: all(
                        len(p.isrs) == 3 for each in t().topics.values() for p in each.partitions.values()
                    )
                )
        check(streams, delivery)
