"""The client, and the commands other than `serve`."""

import asyncio
import json
import re
import subprocess
import sys
from pathlib import Path

import networkx as nx
import pytest

from ops.kafka.broker import java
from streamer import Client, Refusal, StreamerError
from streamer.cli.demo import BURST
from streamer.model.demo import demo_model_path, held_out_molecules
from streamer.service.demo import TOPICS
from tests.service.harness import PATIENCE, STREAMER, Streams, ring, streamer, until


def lines(done):
    return [json.loads(line) for line in done.stdout.splitlines()]


def client_of(streams, **options):
    return Client(streams.address, input_topic=streams.input, output_topic=streams.output, **options)


async def test_the_client_gets_each_graph_its_own_result(streams, serve):
    serve(streams).ready()
    async with client_of(streams) as one, client_of(streams) as another:
        asked = [
            client.classify(shape(n), id=n)
            for n in range(5, 25)
            for client, shape in ((one, nx.cycle_graph), (another, nx.star_graph))
        ]
        results = await asyncio.gather(*asked)
        assert [(r["id"], r["label"]) for r in results] == [
            (n, label) for n in range(5, 25) for label in ("ring", "star")
        ]
        with pytest.raises(Refusal, match="no nodes"):
            await one.classify(nx.Graph())


async def test_the_client_ignores_repeats_and_strangers_and_times_out(streams):
    async with client_of(streams) as client:
        with pytest.raises(TimeoutError, match="is `streamer serve` reading"):
            await client.classify(nx.path_graph(3), timeout=0.5)
        first, second = [await client.send(ring(), key=key) for key in (b"first", b"second")]
        sent = await asyncio.to_thread(until, lambda: len(found := streams.read(streams.input)) >= 3 and found)
        headers = {message.key(): message.headers() for message in sent}
        replies = [
            (b"late", headers[None]),
            (b"stranger", []),
            (b"1", headers[b"first"]),
            (b"1 again", headers[b"first"]),
            (b"2", headers[b"second"]),
        ]
        for value, echoed in replies:
            streams.producer.produce(streams.output, value, headers=echoed, partition=0)
        streams.producer.flush()
        assert await asyncio.wait_for(asyncio.gather(first, second), PATIENCE) == [b"1", b"2"]


async def test_the_client_names_an_unreachable_broker():
    with pytest.raises(StreamerError, match=r"127\.0\.0\.1:1 .*--bootstrap-servers"):
        async with Client("127.0.0.1:1"):
            pass


def test_submit_prints_results_in_input_order_and_refuses_what_the_topic_cannot_take(kafka, serve, tmp_path):
    streams = Streams(kafka.address, configs={"input": {"max.message.bytes": "300000"}})
    serve(streams)
    rows = [ring(id=number) for number in range(2000)]
    rows[5], rows[9] = b"{broken", ring(60_000, id=9)
    (tmp_path / "graphs.jsonl").write_bytes(b"\n".join(rows))
    done = streamer("submit", tmp_path / "graphs.jsonl", "--wait", "--timeout", 800, *streams.topic_options)

    results = lines(done)
    assert done.returncode == 1 and [result["id"] for result in results] == [n if n != 5 else None for n in range(2000)]
    assert [n for n, result in enumerate(results) if result.get("label") != "ring"] == [5, 9]
    assert "max.message.bytes" in results[9]["error"]["message"] and "graphs.jsonl:10" in done.stderr


def test_submit_needs_no_service_unless_it_waits(streams):
    sent = streamer("submit", "-", *streams.topic_options, input=ring(id="g").decode())
    assert (sent.returncode, sent.stdout) == (0, "")
    assert [message.key() for message in streams.read(streams.input)] == [b"g"]
    waited = streamer("submit", "-", "--wait", "--timeout", 1, *streams.topic_options, input=ring().decode())
    assert waited.returncode == 2 and "streamer serve" in waited.stderr


def test_the_manuals_message_from_kafkas_console_producer_is_answered(streams, serve):
    manual = (Path(__file__).parents[2] / "docs" / "producers.md").read_text()
    message = re.search(r"echo '(.*)' \|", manual)[1]
    tool = re.search(r"org\.apache\.kafka\.tools\.ConsoleProducer", manual)[0]
    serve(streams, model=demo_model_path())
    command = java(tool, "--bootstrap-server", streams.address, "--topic", streams.input)
    subprocess.run(command, input=message + "\n", text=True, check=True, capture_output=True)
    until(streams.results, 900)
    (result,) = streams.audit().results.values()
    assert result["id"] == json.loads(message)["id"] and result["label"] in result["probabilities"]


def test_dead_letters_are_listed_and_replayed_once(streams, serve):
    streams.send([ring(200, id="long"), b"{"], key=b"\xff", headers=[("correlation-id", b"c")], partition=1)
    strict = serve(streams, "--max-message-bytes", 1000).ready()
    streams.audit()
    strict.terminate()
    listed = lines(streamer("dlq", *streams.options))
    assert [(letter["error"]["code"], letter["source"]["offset"]) for letter in listed] == [
        ("too_large", 0),
        ("invalid_json", 1),
    ]
    assert "--max-message-bytes" in listed[0]["error"]["message"]

    for expected in ("Replayed 1 ", "Replayed 0 "):
        assert expected in streamer("dlq", "replay", "--code", "too_large", *streams.options).stderr
    serve(streams).ready()
    audit = streams.audit()
    original, replayed = audit.records[1, 0], audit.records[1, 2]
    assert (replayed.key(), replayed.value(), replayed.headers()) == (b"\xff", original.value(), original.headers())
    assert audit.codes() == ["too_large", "invalid_json", None]
    assert "Replayed 2 " in streamer("dlq", "replay", "--again", *streams.options).stderr


def test_check_reports_topics_replication_and_size_limits(kafka):
    streams = Streams(kafka.address, configs={"dead": {"max.message.bytes": "100000"}})
    fine = streamer("check", *streams.options, "--exactly-once")
    assert fine.returncode == 0, fine.stdout + fine.stderr
    assert "3 partition(s), replication factor 1" in fine.stdout and "becomes a stub" in fine.stdout
    missing = streamer("check", *streams.options, "--output-topic", f"{streams.group}-absent")
    assert missing.returncode == 0 and "creates it on first use" in missing.stdout
    assert f"{streams.group}-absent" not in streams.admin.list_topics().topics


def test_the_demo_shows_labels_accuracy_rate_and_latency():
    done = streamer("demo")
    assert done.returncode == 0, done.stderr
    assert float(re.search(r"accuracy +([\d.]+)%", done.stdout)[1]) > 65
    assert re.search(r"p99 [\d.]+ ms", done.stdout) and re.search(r"[\d,]+ molecules/s", done.stdout)
    assert len(re.findall(r" \d+% ", done.stdout)) >= 12


def test_a_feeder_on_a_cluster_goes_on_until_sigterm(streams, serve):
    topics = [word for topic, option in TOPICS.options().items() for word in (option, topic)]
    service = serve(streams, *topics, model=demo_model_path()).ready()
    command = [*STREAMER, "demo", "--forever", "--feed-only", "--bootstrap-servers", streams.address]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as feeder:
        try:
            service.wait_for_metric("graphs_total", BURST + len(held_out_molecules()) + 10)
            feeder.terminate()
            assert feeder.wait(PATIENCE) == 0
        finally:
            feeder.kill()


def test_without_its_extra_the_demo_names_the_install_command():
    hidden = "import sys; sys.modules['confluent_kafka'] = None; from streamer.cli import main; main(['demo'])"
    done = subprocess.run([sys.executable, "-c", hidden], capture_output=True, text=True)
    assert done.returncode == 2 and 'pip install ".[demo]"' in done.stderr


def test_the_daemons_own_process_needs_no_numba():
    imports = "import sys, streamer.cli.serve, streamer.service.daemon; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", imports]).returncode == 0
