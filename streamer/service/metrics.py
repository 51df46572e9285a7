"""Every metric of the service. They are plain numbers, updated a batch at a time and read by the HTTP thread."""

import collections
import re
import time
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import accumulate
from pathlib import Path

import psutil
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from streamer.pipeline.worker_protocol import ModelInfo, Outcome
from streamer.service.ledger import Chunk

Labels = tuple[str, ...]

SECONDS = (0.0005, 0.001, 0.002, 0.003, 0.005, 0.01, 0.015, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 120, 600)
RECORDS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048)
NODES = (10, 20, 30, 50, 100, 300, 1000, 3000, 10_000, 100_000, 1_000_000)
SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99, 1)


class Gauge:
    _family: type[GaugeMetricFamily | CounterMetricFamily] = GaugeMetricFamily

    def __init__(self, name: str, meaning: str, labels: Labels = (), known: Iterable[str] = ()) -> None:
        """The `known` values of a single label are there from the start, so that the first event shows as a rise."""
        self._header = (f"streamer_{name}", meaning)
        self._labels = labels
        self.values: dict[Labels, float] = {(value,): 0 for value in known} if labels else {(): 0}

    def set(self, value: float) -> None:
        self.values[()] = value

    def collect(self) -> Metric:
        family = self._family(*self._header, labels=self._labels)
        for labels, value in self.values.copy().items():
            family.add_metric(labels, value)
        return family


class Counter(Gauge):
    _family = CounterMetricFamily

    def add(self, *labels: str, amount: int = 1) -> None:
        self.values[labels] = self.values.get(labels, 0) + amount


class Histogram:
    """Unlike prometheus_client's, it takes many observations in one call."""

    def __init__(self, name: str, meaning: str, bounds: Sequence[float], labels: Labels = ()) -> None:
        self._header = (f"streamer_{name}", meaning)
        self._bounds, self._labels = bounds, labels
        self._series: dict[Labels, list[float]] = {}  # a count for each bucket and for +Inf, then the sum
        if not labels:
            self._cells(())

    def _cells(self, labels: Labels) -> list[float]:
        return self._series.get(labels) or self._series.setdefault(labels, [0] * (len(self._bounds) + 2))

    def observe(self, value: float, times: int = 1, *labels: str) -> None:
        cells = self._cells(labels)
        cells[bisect_left(self._bounds, value)] += times
        cells[-1] += value * times

    def observe_all(self, values: Sequence[float]) -> None:
        cells, ordered, start = self._cells(()), sorted(values), 0
        while start < len(ordered):
            bucket = bisect_left(self._bounds, ordered[start])
            stop = bisect_right(ordered, self._bounds[bucket]) if bucket < len(self._bounds) else len(ordered)
            cells[bucket] += stop - start
            start = stop
        cells[-1] += sum(ordered)

    def collect(self) -> Metric:
        family = HistogramMetricFamily(*self._header, labels=self._labels)
        bounds = [*map(floatToGoString, self._bounds), "+Inf"]
        for labels, cells in self._series.copy().items():
            *counts, total = cells
            family.add_metric(labels, list(zip(bounds, accumulate(counts), strict=True)), total)
        return family


class Metrics(Collector):
    """No label holds anything from a record: error codes are a fixed few, and classes come from the model."""

    def __init__(self) -> None:
        self.graphs = Counter("graphs", "Records whose result is acknowledged.", ("outcome",), ("ok", "error"))
        self.errors = Counter("errors", "Refused records, by cause.", ("code",))
        self.latency = Histogram("latency_seconds", "From fetching a record to its result's acknowledgement.", SECONDS)
        self.stages = Histogram("stage_seconds", "Time that a record's batch spent in a stage.", SECONDS, ("stage",))
        self.batch_size = Histogram("batch_size", "Records in a batch that a worker answered.", RECORDS)
        self.nodes = Histogram("graph_nodes", "Nodes in a classified graph.", NODES)
        self.methods = Counter("method", "Classified graphs, by how their distances were computed.", ("method",))
        self.predictions = Counter("predictions", "Classified graphs, by predicted class.", ("label",))
        self.confidence = Histogram("confidence", "Probability of the predicted class.", SHARES)
        self.out_of_domain = Counter("out_of_domain", "Classified graphs that are unlike the training data.")
        self.model = Gauge("model_info", "The model in service; always 1.", ("name", "version"))
        self.model_rejected = Gauge("model_rejected", "1 while the model file holds a model that was refused.")
        self.model_reloads = Counter("model_reloads", "Attempts to swap the model.", ("outcome",), ("ok", "error"))
        self.lag = Gauge("consumer_lag", "Records from the first unanswered one to the end.", ("topic", "partition"))
        self.expired = Counter("records_expired", "Offsets that retention deleted before they were read.")
        self.assigned = Gauge("assigned_partitions", "Input partitions that this instance owns.")
        self.paused = Gauge("paused_partitions", "Owned partitions that are paused to bound memory.")
        self.slow_lane = Gauge("slow_lane_records", "Large graphs that are being computed or waiting to be.")
        self.held_bytes = Gauge("held_bytes", "Memory of the records between fetch and acknowledgement.")
        self.memory = Gauge("memory_bytes", "Memory of the daemon and its workers, shared pages counted once.")
        self.memory_limit = Gauge("memory_limit_bytes", "The container's limit, or --memory-bytes.")
        self.worker_failures = Counter("worker_failures", "Lost workers.", ("cause",), ("crash", "hang", "start"))
        self.write_failures = Counter("write_failures", "Writes of results or dead letters that were refused.")
        self.commit_failures = Counter("commit_failures", "Offset commits that failed.")
        self.output_blocked = Gauge("output_blocked", "1 while results are refused or go unacknowledged.")
        self.rebalances = Counter("rebalances", "Assignments received from the consumer group.")
        self.ready = Gauge("ready", "1 while /readyz succeeds.")
        self._registry = CollectorRegistry()
        self._registry.register(self)
        ProcessCollector(namespace="streamer", registry=self._registry)

    def collect(self) -> Iterator[Metric]:
        return (metric.collect() for metric in vars(self).values() if isinstance(metric, Gauge | Histogram))

    def render(self) -> bytes:
        self.memory.set(memory_of_tree(psutil.Process()))
        return generate_latest(self._registry)

    def serving(self, model: ModelInfo) -> None:
        self.model.values = {(model.name, model.version): 1}
        for label in model.classes:
            self.predictions.add(label, amount=0)
        for method in model.methods:
            self.methods.add(method, amount=0)

    def computed(self, model: ModelInfo, chunks: list[Chunk], started: float, outcome: Outcome) -> None:
        records = len(outcome.results)
        self.batch_size.observe(records)
        for chunk in chunks:
            in_topic = chunk.arrived - chunk.records[0].timestamp / 1000  # by the producer's clock
            self.stages.observe(max(in_topic, 0), len(chunk.records), "topic")
            self.stages.observe(max(started - chunk.arrived, 0), len(chunk.records), "queue")
        for stage, seconds in outcome.stage_seconds.items():
            self.stages.observe(max(seconds, 0), records, stage)
        for position, times in collections.Counter(outcome.classes).items():
            self.predictions.add(model.classes[position], amount=times)
        for position, method in enumerate(model.methods):
            self.methods.add(method, amount=outcome.methods.count(position))
        self.out_of_domain.add(amount=len(outcome.in_domain) - sum(outcome.in_domain))
        self.confidence.observe_all(outcome.confidences)
        self.nodes.observe_all(outcome.nodes)

    def delivered(self, chunks: list[Chunk], started: float) -> None:
        now = time.time()
        records = errors = 0
        for chunk in chunks:
            records += len(chunk.records)
            errors += len(chunk.refusals)
            self.latency.observe(max(now - chunk.arrived, 0), len(chunk.records))
            for refusal in chunk.refusals.values():
                self.errors.add(refusal.code)
        self.stages.observe(max(now - started, 0), records, "publish")
        self.graphs.add("ok", amount=records - errors)
        self.graphs.add("error", amount=errors)


def memory_of_tree(root: psutil.Process) -> int:
    """On Linux, what the kernel cannot reclaim, with shared pages counted once. Elsewhere, resident sizes."""
    total = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.Error, OSError):
            rollup = Path(f"/proc/{process.pid}/smaps_rollup")
            found = re.search(r"Pss_Anon: +(\d+) kB", rollup.read_text()) if rollup.exists() else None
            total += int(found[1]) << 10 if found else process.memory_info().rss
    return total
