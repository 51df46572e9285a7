"""Drives the real daemon from outside. Topics are written and read with librdkafka, not with the daemon's client."""

import json
import os
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
import urllib.error
import urllib.request
import uuid
from collections import Counter, defaultdict
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, OffsetSpec
from prometheus_client.parser import text_string_to_metric_families

PATIENCE = 120  # seconds; generous, as a loaded machine is slow and a passing test does not wait it out
COMPILING = 900
STREAMER = (sys.executable, "-m", "streamer")
_DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def until(condition, seconds=PATIENCE, step=0.05):
    """The condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"still not true after {seconds} s"
        time.sleep(step)
    return value


def get(url):
    try:
        with _DIRECT.open(url, timeout=30) as response:
            return response.status, response.read().decode()
    except urllib.error.HTTPError as error:
        return error.code, error.read().decode()


def streamer(*arguments, env=None, **options):
    command = [*STREAMER, *map(str, arguments)]
    return subprocess.run(
        command, capture_output=True, text=True, timeout=COMPILING, env=os.environ | (env or {}), **options
    )


def ring(nodes=6, **fields):
    return json.dumps({**fields, "edges": [[node, (node + 1) % nodes] for node in range(nodes)]}).encode()


def random_network(nodes, seed=0, **fields):
    """Connected, with three edges a node."""
    rng = random.Random(seed)
    edges = [[node, rng.randrange(node)] for node in range(1, nodes) for _ in range(3)]
    return json.dumps({**fields, "edges": edges}, separators=(",", ":")).encode()


class Streams:
    """An input, an output and a dead-letter topic, and a consumer group, that nothing else uses."""

    def __init__(self, address, partitions=3, *, output_partitions=None, configs=None, create=True):
        self.address = address
        self.group = f"t{uuid.uuid4().hex[:10]}"
        self.input, self.output, self.dead = (f"{self.group}-{role}" for role in ("in", "out", "dlq"))
        self.client = {"bootstrap.servers": address, "log_level": 0, "reconnect.backoff.max.ms": 500}
        self.admin = AdminClient(self.client)
        self.producer = self.new_producer()
        self._sizes = {"input": partitions, "output": output_partitions or partitions, "dead": partitions}
        if create:
            self.create(configs or {})

    def create(self, configs):
        topics = [NewTopic(getattr(self, role), n, config=configs.get(role, {})) for role, n in self._sizes.items()]
        for created in self.admin.create_topics(topics).values():
            created.result()
        for topic in topics:
            until(lambda name=topic.topic: self._has_leaders(name))

    def _has_leaders(self, topic):
        with suppress(KafkaException):
            return len(self.ends(topic)) > 0

    @property
    def topic_options(self):
        return ["--bootstrap-servers", self.address, "--input-topic", self.input, "--output-topic", self.output]

    @property
    def options(self):
        return [*self.topic_options, "--dead-letter-topic", self.dead, "--group", self.group]

    def new_producer(self, **settings):
        usual = {"enable.idempotence": True, "message.max.bytes": 90 << 20, "linger.ms": 2}
        return Producer(self.client | usual | {name.replace("_", "."): value for name, value in settings.items()})

    def send(self, values, producer=None, **options):
        producer, errors = self.producer if producer is None else producer, []
        for value in values:
            while len(producer) > 50_000:
                producer.poll(0.01)
            producer.produce(self.input, value, on_delivery=lambda error, _: error and errors.append(error), **options)
        assert producer.flush(PATIENCE) == 0 and not errors, errors

    @contextmanager
    def feeding(self, per_second=200, message=ring()):  # noqa: B008
        """Keeps records of twenty keys, and some with none, coming for as long as the block lasts."""
        stop = threading.Event()

        def feed():
            number = 0
            while not stop.wait(0.02):
                for _ in range(max(per_second // 50, 1)):
                    number += 1
                    self.producer.produce(self.input, message, key=None if number % 7 == 0 else b"k%d" % (number % 20))
                self.producer.poll(0)

        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            yield
        finally:
            stop.set()
            feeder.join()
        assert self.producer.flush(PATIENCE) == 0

    def configure(self, topic, name, value):
        entry = ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
        resource = ConfigResource("topic", topic, incremental_configs=[entry])
        self.admin.incremental_alter_configs([resource])[resource].result()
        plain = ConfigResource("topic", topic)
        until(lambda: self.admin.describe_configs([plain])[plain].result()[name].value == str(value))

    def partitions(self, topic):
        return self.admin.list_topics(timeout=PATIENCE).topics.get(topic).partitions

    @contextmanager
    def consumer(self, group="checker"):
        settings = {"group.id": group, "enable.auto.commit": False, "enable.partition.eof": True}
        consumer = Consumer(self.client | settings | {"isolation.level": "read_committed", "fetch.wait.max.ms": 10})
        try:
            yield consumer
        finally:
            consumer.close()

    def ends(self, topic):
        known = self.admin.list_topics(timeout=PATIENCE).topics.get(topic)
        asked = {TopicPartition(topic, number): OffsetSpec.latest() for number in (known.partitions if known else ())}
        answers = self.admin.list_offsets(asked) if asked else {}
        return {partition.partition: answer.result().offset for partition, answer in answers.items()}

    def read(self, topic):
        """Every committed message that is in the topic now."""
        unfinished, found = set(self.partitions(topic)), []
        with self.consumer() as consumer:
            consumer.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for number in unfinished])
            deadline = time.monotonic() + PATIENCE
            while unfinished:
                assert time.monotonic() < deadline, f"cannot read {topic}"
                for message in consumer.consume(10_000, 0.02):
                    if not message.error():
                        found.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
        return found

    def committed(self):
        with self.consumer(self.group) as consumer:
            asked = [TopicPartition(self.input, number) for number in self.partitions(self.input)]
            return {found.partition: max(found.offset, 0) for found in consumer.committed(asked, PATIENCE)}

    def results(self):
        return [json.loads(message.value()) for message in self.read(self.output)]

    def audit(self):
        """Waits until every record has a result, then checks what must always hold."""
        records = {(message.partition(), message.offset()): message for message in self.read(self.input)}

        def complete():
            found = Audit(records, self.read(self.output), self.read(self.dead))
            return found if records.keys() <= found.results.keys() and found.refused <= found.letters.keys() else None

        audit = until(complete, step=0.2)
        audit.check()
        return audit


@dataclass
class Audit:
    """Both sides of the service. Its dictionaries are keyed by a record's partition and offset."""

    records: dict
    output: list
    dead: list

    def __post_init__(self):
        self.results, self.messages, self.times = {}, {}, Counter()
        for message in self.output:
            result = json.loads(message.value())
            source = result["source"]["partition"], result["source"]["offset"]
            self.results.setdefault(source, result)
            self.messages.setdefault(source, message)
            self.times[source] += 1
        self.refused = {source for source, result in self.results.items() if "error" in result}
        self.letters = {}
        for letter in self.dead:
            headers = dict(letter.headers())
            self.letters[int(headers["streamer-partition"]), int(headers["streamer-offset"])] = letter

    @property
    def repeats(self):
        return self.times.total() - len(self.times)

    def codes(self):
        return [self.results[source].get("error", {}).get("code") for source in sorted(self.results)]

    def check(self):
        assert self.records, "nothing was sent"
        assert self.results.keys() == self.records.keys(), "a result for something that is no record"
        assert self.letters.keys() == self.refused, "a dead letter for a record that was not refused"
        by_key = defaultdict(list)
        for source, message in self.messages.items():
            if source not in self.refused:
                assert message.key() == self.records[source].key()
            if message.key() is not None:
                by_key[message.key(), source[0]].append((message.partition(), source[1]))
        for firsts in by_key.values():
            assert firsts == sorted(firsts) and firsts[0][0] == firsts[-1][0], "a key's results are out of order"


class Service:
    """`streamer serve` as a process."""

    def __init__(self, streams, model, *options, env=None):
        self._log = tempfile.NamedTemporaryFile(suffix=".log")  # noqa: SIM115
        usual = ["--model", model, *streams.options, "--workers", 1, "--http", "127.0.0.1:0"]
        command = [*STREAMER, "serve", *map(str, [*usual, *options])]
        self.process = subprocess.Popen(command, stderr=self._log, env=os.environ | (env or {}))
        self._port = None

    def __enter__(self):
        return self

    def __exit__(self, fault, *_):
        self.kill()
        if fault:
            print(self.log[-6000:])
        self._log.close()

    @property
    def log(self):
        return Path(self._log.name).read_text()

    def events(self):
        return [json.loads(line) for line in self.log.splitlines(keepends=True) if line[0] + line[-1] == "{\n"]

    def _while_alive(self, condition, seconds=PATIENCE):
        def check():
            assert self.process.poll() is None, f"the daemon exited with {self.process.returncode}:\n{self.log}"
            return condition()

        return until(check, seconds)

    def wait_for_log(self, text, seconds=PATIENCE):
        self._while_alive(lambda: text in self.log, seconds)

    @property
    def port(self):
        if self._port is None:
            self._port = self._while_alive(lambda: [e["http_port"] for e in self.events() if "http_port" in e])[0]
        return self._port

    def get(self, path):
        return get(f"http://127.0.0.1:{self.port}{path}")

    def metric(self, name, **labels):
        """The sum of the samples that have these labels."""
        families = text_string_to_metric_families(self.get("/metrics")[1])
        samples = (sample for family in families for sample in family.samples if sample.name == f"streamer_{name}")
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())

    def wait_for_metric(self, name, at_least, **labels):
        self._while_alive(lambda: self.metric(name, **labels) >= at_least)

    def wait_for_progress(self, records=20):
        self.wait_for_metric("graphs_total", self.metric("graphs_total") + records)

    def ready(self):
        self._while_alive(lambda: self.get("/readyz")[0] == 200, COMPILING)
        return self

    def consuming(self):
        self.ready().wait_for_metric("assigned_partitions", 1)
        return self

    def descendants(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def workers(self):
        return [worker for template in psutil.Process(self.process.pid).children() for worker in template.children()]

    def terminate(self):
        """The exit code, and the seconds that stopping took."""
        started = time.monotonic()
        self.process.send_signal(signal.SIGTERM)
        return self.process.wait(PATIENCE), time.monotonic() - started

    def kill(self):
        self.process.kill()
        self.process.wait()


def all_ended(processes):
    def running(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(running, processes))
