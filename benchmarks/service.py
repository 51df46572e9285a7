"""The daemon on Apache Kafka: python -m benchmarks.service [cpu] [latency] [large] [start] [submit] [backlog] [soak]

With no part named it runs the first five. The model is trained on folds 1 to 9 of NCI1 unless --model gives such a one,
and the records are fold 0, repeated: the service keeps nothing from one record for the next.
"""

import argparse
import gc
import json
import resource
import statistics
import subprocess
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import psutil
import uvloop
from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from click.testing import CliRunner

from benchmarks.common import DATA, print_table, side_by_side
from benchmarks.service_load import SteadyLoad
from ops.kafka.broker import FULL_SPEED, Cluster
from streamer import GraphClassifier, read_graphs
from streamer.cli import main as streamer
from streamer.formats.files import read_messages
from streamer.formats.messages import decode_messages
from streamer.formats.options import ReadOptions
from streamer.service.internals import read_leniently
from streamer.service.metrics import memory_of_tree
from tests.service.harness import STREAMER, Service, Streams, random_network, until

CPU_RECORDS = 150_000
BACKLOG_RECORDS = 2_000_000
WARM_UP_SECONDS, STEADY_SECONDS = 30, 30  # the broker's JVM compiles for the first 20 s of a load
REPEATS = 3
MIB = 1 << 20


@dataclass(frozen=True)
class Bench:
    address: str
    model: Path
    messages: list[bytes]
    folder: Path
    soak_minutes: int
    soak_rate: int

    def records(self, count: int) -> Iterator[bytes]:
        return islice(cycle(self.messages), count)

    @contextmanager
    def service(self, partitions: int = 6, workers: int = 1) -> Iterator[tuple[Streams, Service]]:
        streams = Streams(self.address, partitions)
        with Service(streams, self.model, "--workers", workers) as service:
            yield streams, service.consuming()


def answered(streams: Streams) -> int:
    return sum(streams.ends(streams.output).values())


def cpu_seconds(processes: Sequence[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes)


def classify_seconds(bench: Bench, count: int) -> float:
    path = bench.folder / "records.jsonl"
    path.write_bytes(b"\n".join(bench.records(count)))
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([*STREAMER, "classify", "--model", bench.model, path], stdout=subprocess.DEVNULL, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def daemon_seconds(bench: Bench, streams: Streams, service: Service) -> tuple[float, float, float]:
    """CPU time of the event loop and of the workers, and wall time, for a backlog that appears at once."""
    producer = streams.new_producer(transactional_id="benchmark", linger_ms=50)
    producer.init_transactions()
    producer.begin_transaction()
    streams.send(bench.records(CPU_RECORDS), producer)
    goal = answered(streams) + CPU_RECORDS
    loop, workers = [psutil.Process(service.process.pid)], service.descendants()
    before = cpu_seconds(loop), cpu_seconds(workers), time.perf_counter()
    producer.commit_transaction()
    until(lambda: answered(streams) >= goal, 600, step=0.1)
    return cpu_seconds(loop) - before[0], cpu_seconds(workers) - before[1], time.perf_counter() - before[2]


async def floor_seconds(streams: Streams, result: bytes) -> tuple[float, float]:
    """CPU time to fetch the records and write a ready-made result for each; and to decode them."""
    read_leniently()
    servers = {"bootstrap_servers": streams.address}
    consumer = AIOKafkaConsumer(streams.input, **servers, auto_offset_reset="earliest")
    async with consumer, AIOKafkaProducer(**servers, enable_idempotence=True, max_batch_size=2 * MIB) as producer:
        count, decoding, started = 0, 0.0, time.process_time()
        while count < CPU_RECORDS:
            for partition, records in (await consumer.getmany(timeout_ms=1000, max_records=1024)).items():
                values, before = [record.value for record in records], time.process_time()
                decode_messages(values, None, ReadOptions())
                decoding += time.process_time() - before
                batch = producer.create_batch()
                for record in records:
                    batch.append(timestamp=0, key=record.key, value=result)
                await (await producer.send_batch(batch, streams.dead, partition=partition.partition))
                count += len(records)
        share = CPU_RECORDS / count
        return (time.process_time() - started - decoding) * share, decoding * share


def cpu(bench: Bench) -> None:
    decode_messages(bench.messages, None, ReadOptions())
    rounds = []
    with bench.service() as (streams, service):
        streams.send(bench.messages[:1])
        (result,) = (message.value() for message in until(lambda: streams.read(streams.output)))
        for _ in range(REPEATS):
            offline = classify_seconds(bench, CPU_RECORDS + 1) - classify_seconds(bench, 1)
            loop, workers, wall = daemon_seconds(bench, streams, service)
            rounds.append((offline, loop + workers, loop, workers, *uvloop.run(floor_seconds(streams, result)), wall))
    names = [
        "`streamer classify`, less its start",
        "the daemon",
        "of that, the event loop",
        "of that, the worker",
        "floor: Kafka I/O alone",
        "floor: decoding alone",
        "the daemon's wall time, one worker",
    ]
    columns = [[1e6 * seconds / CPU_RECORDS for seconds in column] for column in zip(*rounds, strict=True)]
    print_table(
        ["NCI1", "CPU µs a record", "range", "over `classify`"],
        (
            [
                name,
                f"{(typical := statistics.median(column)):.1f}",
                f"{min(column):.1f} to {max(column):.1f}",
                f"{typical / statistics.median(columns[0]):.2f}x",
            ]
            for name, column in zip(names, columns, strict=True)
        ),
    )


def latency_row(name: str, milliseconds: Sequence[float]) -> list[str]:
    percentiles = statistics.quantiles(milliseconds, n=100, method="inclusive")
    return [
        name,
        f"{len(milliseconds):,}",
        *(f"{ms:.1f}" for ms in (percentiles[49], percentiles[98], max(milliseconds))),
    ]


LATENCY_HEADER = ["records", "p50 ms", "p99 ms", "most ms"]


def latency(bench: Bench) -> None:
    def row(name: str, streams: Streams, topic: str, processes: Sequence[psutil.Process]) -> list[str]:
        with SteadyLoad(streams, topic, bench.messages, 1000) as load:
            time.sleep(WARM_UP_SECONDS)
            started, used = time.perf_counter(), cpu_seconds(processes)
            time.sleep(STEADY_SECONDS)
            stopped, used = time.perf_counter(), cpu_seconds(processes) - used
        return [*latency_row(name, load.milliseconds(started, stopped)), f"{used / (stopped - started):.2f}"]

    with bench.service(workers=2) as (streams, service):
        processes = [psutil.Process(service.process.pid), *service.descendants()]
        rows = [row("producer to result", streams, streams.output, processes)]
    rows.append(row("floor: producer to consumer, no service", streams, streams.input, []))
    print_table(["1,000 records/s, open loop, acks=all", *LATENCY_HEADER, "the service's cores"], rows)


def large(bench: Bench) -> None:
    nodes = 100_000
    huge = random_network(nodes, node_labels=["1", "2", "3", "3"] * (nodes // 4))
    with bench.service(partitions=1) as (streams, service):
        with SteadyLoad(streams, streams.output, bench.messages, 200) as load:
            time.sleep(10)
            quiet, busy = (load.started + 5, time.perf_counter()), []
            for count in range(1, REPEATS + 1):
                sent = time.perf_counter()
                streams.send([huge], key=b"huge")
                until(lambda count=count: len(load.strangers) == count, 900, step=0.01)
                busy.append((sent, time.perf_counter()))
        assert service.metric("graphs_total", outcome="error") == 0
    each = statistics.median(stop - start for start, stop in busy)
    during = [ms for span in busy for ms in load.milliseconds(*span)]
    rows = [
        latency_row("alone", load.milliseconds(*quiet)),
        latency_row(f"while {nodes:,} nodes ({len(huge) / MIB:.1f} MiB) are answered, in {each:.1f} s", during),
    ]
    print_table(["small graphs at 200/s on one partition, --workers 1", *LATENCY_HEADER], rows)


def start(bench: Bench) -> None:
    streams, seconds = Streams(bench.address), []
    for _ in range(REPEATS + 1):
        started = time.perf_counter()
        with Service(streams, bench.model, "--workers", 2) as service:
            service.ready()
            seconds.append(time.perf_counter() - started)
    warm = seconds[1:]
    print_table(
        ["to /readyz", "median s", "most s"], [["warm cache", f"{statistics.median(warm):.2f}", f"{max(warm):.2f}"]]
    )


def submit(bench: Bench) -> None:
    streams, path = Streams(bench.address, 6), bench.folder / "sent.jsonl"

    async def plain_script() -> None:
        async with AIOKafkaProducer(bootstrap_servers=bench.address, enable_idempotence=True, linger_ms=5) as producer:
            with path.open("rb") as lines:
                for line in lines:
                    await producer.send(streams.input, line, key=str(json.loads(line)["id"]).encode())

    def ours() -> None:
        arguments = ["submit", "--bootstrap-servers", bench.address, "--input-topic", streams.input, str(path)]
        usual, result = gc.get_threshold(), CliRunner().invoke(streamer, arguments)
        gc.set_threshold(*usual)
        assert result.exit_code == 0, result.output

    def rows() -> Iterator[list[str]]:
        for count, repeats in ((1000, 25), (100_000, REPEATS)):  # a few turns of 40 ms would be mostly noise
            path.write_bytes(b"\n".join(bench.records(count)))
            timings = side_by_side(ours, lambda: uvloop.run(plain_script()), repeats=repeats)
            one, other = (timing.median for timing in timings)
            yield [f"{count:,}", f"{one:.3f}", f"{other:.3f}", f"{other / one:.1f}x"]

    print_table(["records, less the start", "`submit`, s", "aiokafka's `send` in a loop, s", "lead"], rows())


def memory_mib(service: Service) -> float:
    return memory_of_tree(psutil.Process(service.process.pid)) / MIB


def backlog(bench: Bench) -> None:
    streams = Streams(bench.address, 6)
    streams.send(bench.records(BACKLOG_RECORDS), streams.new_producer(linger_ms=50, compression_type="lz4"))

    def fifths(service: Service) -> Iterator[list[str]]:
        for goal in range(BACKLOG_RECORDS // 5, BACKLOG_RECORDS + 1, BACKLOG_RECORDS // 5):
            samples = [memory_mib(service)]
            while answered(streams) < goal:
                time.sleep(0.5)
                samples.append(memory_mib(service))
            yield [f"{goal:,}", f"{statistics.median(samples):.0f}", f"{max(samples):.0f}"]

    with Service(streams, bench.model, "--workers", 2) as service:
        print_table([f"answered, of {BACKLOG_RECORDS:,}", "median MiB", "most MiB"], fifths(service.consuming()))


def soak(bench: Bench) -> None:
    """One record in a hundred is refused, and one in 20,000 takes the slow lane."""
    mixed = [b"{" if place % 100 == 0 else message for place, message in enumerate(bench.records(20_000))]
    mixed[1] = random_network(10_000, node_labels=["1", "2"] * 5000)

    def minutes(streams: Streams, service: Service, load: SteadyLoad) -> Iterator[list[object]]:
        reference = None
        for minute in range(5, bench.soak_minutes + 1, 5):
            time.sleep(max(load.started + 60 * minute - 20 - time.perf_counter(), 0))
            memory = statistics.median(time.sleep(1) or memory_mib(service) for _ in range(20))
            reference = reference or memory
            yield [minute, f"{answered(streams):,}", f"{memory:.1f}", f"{memory / reference - 1:+.1%}"]

    with bench.service(workers=2) as (streams, service), SteadyLoad(streams, None, mixed, bench.soak_rate) as load:
        print_table(
            [f"minute, at {bench.soak_rate}/s", "answered", "MiB", "over minute 5"], minutes(streams, service, load)
        )


def main() -> None:
    parts = {part.__name__: part for part in (cpu, latency, large, start, submit, backlog, soak)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("parts", nargs="*", default=list(parts)[:5])
    parser.add_argument("--model", type=Path, help="used if it exists, else trained and stored there")
    parser.add_argument("--soak-minutes", type=int, default=30)
    parser.add_argument("--soak-rate", type=int, default=1000)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no such part: {', '.join(unknown)}")

    source = DATA / "tu" / "NCI1.zip"
    folds = (DATA / "folds" / "NCI1.txt").read_text().split()
    messages = [message.value for message, fold in zip(read_messages(source), folds, strict=True) if fold == "0"]
    with tempfile.TemporaryDirectory() as folder:
        model = arguments.model or Path(folder, "nci1.model")
        if not model.exists():
            data = read_graphs(source)
            training = [place for place, fold in enumerate(folds) if fold != "0"]
            GraphClassifier().fit([data.graphs[at] for at in training], [data.labels[at] for at in training]).save(
                model
            )
        with Cluster(flags=FULL_SPEED) as cluster:
            bench = Bench(cluster.address, model, messages, Path(folder), arguments.soak_minutes, arguments.soak_rate)
            for name in arguments.parts:
                parts[name](bench)


if __name__ == "__main__":
    main()
