"""Records in, result messages out: the one path that `serve` and `classify` share."""

import time
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import repeat
from typing import Any

import msgspec
import numpy as np

from streamer.errors import Refusal
from streamer.formats.messages import decode_messages
from streamer.formats.options import ReadOptions
from streamer.formats.records import Records
from streamer.jit import kernel
from streamer.model.model import Model, Predictions, merge_refusals
from streamer.pipeline.results import Answer, Latency, Neighbour, encode, refused
from streamer.spectral.methods import METHODS
from streamer.spectral.pairs import warm as warm_large_graph_kernels

_WARMING_MESSAGES = (
    b'{"smiles": "CC(=O)[O-].[Na+]"}',
    b'{"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}',
    b'{"edges": [["a", "b"]], "nodes": ["a", "b"], "weights": [0.5], "edge_labels": [1]}',
)


@dataclass(slots=True)
class Answers:
    """A result a record. `predictions` and `nodes` have an entry for each record that is not in `refusals`."""

    results: list[bytes]
    refusals: dict[int, Refusal]
    predictions: Predictions
    nodes: list[int]
    stage_seconds: dict[str, float]  # for the whole batch


class Answerer:
    def __init__(self, model: Model, options: ReadOptions | None = None) -> None:
        self.model = model
        self.options = model.reading(options or ReadOptions())
        self._stamp = msgspec.Raw(encode({"name": model.name, "version": model.version}))
        self._neighbour = lru_cache(2**16)(self._encode_neighbour)

    def answer_messages(
        self,
        values: Sequence[bytes | None],
        content_types: Sequence[str | None] | None,
        sources: Sequence[Any],
        arrivals: Sequence[float] | None = None,
    ) -> Answers:
        """`sources` go into the results as they are. Latency counts from `arrivals`, in Unix seconds."""
        started = time.time()
        return self.answer(decode_messages(values, content_types, self.options), sources, started, arrivals)

    def answer(
        self, records: Records, sources: Sequence[Any], started: float, arrivals: Sequence[float] | None = None
    ) -> Answers:
        """Answers records whose decoding began at the Unix time `started`."""
        decoded = time.time()
        predictions = self.model.predict(records.batch)
        predicted = time.time()
        count = len(records)
        refusals = merge_refusals(count, records.refusals, predictions.refusals)
        nodes, edges = _sizes(records.batch.node_ptr, records.batch.indptr).tolist()
        ids = records.ids
        if refusals:
            errors = {place: refused(ids[place], refusal, sources[place]) for place, refusal in refusals.items()}
            nodes, edges = _without(nodes, predictions.refusals), _without(edges, predictions.refusals)
            ids, sources = _without(ids, refusals), _without(sources, refusals)
            arrivals = None if arrivals is None else _without(arrivals, refusals)

        names, stamp = self.model.classes, self._stamp
        latencies = _latencies(arrivals, started, predicted, count)
        nearest = list(
            map(self._neighbour, predictions.nearest.ravel().tolist(), predictions.similarities.ravel().tolist())
        )
        each = predictions.nearest.shape[1]
        answers = map(
            Answer,
            ids,
            map(names.__getitem__, predictions.classes.tolist()),
            predictions.confidences.tolist(),
            map(dict, map(zip, repeat(names), predictions.probabilities.tolist())),
            predictions.in_domain.tolist(),
            zip(*[iter(nearest)] * each, strict=True),
            nodes,
            edges,
            map(METHODS.__getitem__, predictions.methods.tolist()),
            repeat(stamp),
            sources,
            latencies,
        )
        results = list(map(encode, answers))
        if refusals:
            sound = iter(results)
            results = [errors[place] if place in errors else next(sound) for place in range(count)]
        stages = {"decode": decoded - started, "predict": predicted - decoded, "encode": time.time() - predicted}
        return Answers(results, refusals, predictions, nodes, stages)

    def check(self) -> None:
        """Classifies graphs that the model was trained on, and raises if that fails."""
        references = self.model.reference_graphs
        smallest = int(references.node_counts.argmin())
        records = Records(references.span(smallest, smallest + 1), {}, [None], [None], [None], [0])
        for refusal in self.answer(records, [None], time.time()).refusals.values():
            raise RuntimeError(f"the model refuses its own reference graph: {refusal}")

    def warm(self) -> None:
        """Compiles or loads the kernels that records reach."""
        self.answer_messages(_WARMING_MESSAGES, None, [None] * len(_WARMING_MESSAGES))
        warm_large_graph_kernels()
        self.check()

    def _encode_neighbour(self, reference: int, similarity: float) -> msgspec.Raw:
        settings = self.model.settings
        label = settings.classes[settings.reference_classes[reference]]
        return msgspec.Raw(encode(Neighbour(settings.reference_ids[reference], label, similarity)))


def _without(items: Sequence[Any], positions: Container[int]) -> list[Any]:
    return [item for position, item in enumerate(items) if position not in positions]


def _latencies(arrivals: Sequence[float] | None, started: float, finished: float, count: int) -> Iterable[Latency]:
    """To the microsecond. The clock may be set back, so a wait is kept from being negative."""
    busy = round((finished - started) * 1e6)
    share = round(busy / max(count, 1)) / 1e3
    if arrivals is None:
        return repeat(Latency(0.0, share, busy / 1e3))
    waits = np.rint(np.maximum(started - np.asarray(arrivals), 0) * 1e6)
    return map(Latency, (waits / 1e3).tolist(), repeat(share), ((waits + busy) / 1e3).tolist())


@kernel
def _sizes(node_ptr: np.ndarray, indptr: np.ndarray) -> np.ndarray:
    sizes = np.empty((2, len(node_ptr) - 1), np.int64)
    for graph in range(len(node_ptr) - 1):
        sizes[0, graph] = node_ptr[graph + 1] - node_ptr[graph]
        sizes[1, graph] = (indptr[node_ptr[graph + 1]] - indptr[node_ptr[graph]]) // 2
    return sizes
