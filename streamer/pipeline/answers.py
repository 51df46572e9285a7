"""Records in, result messages out: the one path that `serve` and `classify` share."""

import time
from collections.abc import Callable, Container, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from streamer.errors import Refusal
from streamer.formats.messages import decode_messages
from streamer.formats.options import ReadOptions
from streamer.formats.records import Records
from streamer.formats.writing import JSON
from streamer.graph import Batch
from streamer.model.model import Model, merge_refusals
from streamer.model.predictions import NEIGHBOURS, Predictions, neighbour_of
from streamer.pipeline.results import Answer, Id, Latency, Neighbour, encode, refused
from streamer.pipeline.shortcut import MessageShortcut
from streamer.spectral.methods import METHODS
from streamer.spectral.pairs import warm as warm_large_graph_kernels

_WARMING_MESSAGES = (
    b'{"smiles": "CC(=O)[O-].[Na+]"}',
    b'{"edges": [[0, 1], [1, 2]], "node_labels": ["C", "C", "O"]}',
    b'{"edges": [["a", "b"]], "nodes": ["a", "b"], "weights": [0.5], "edge_labels": [1]}',
)
_JSON = frozenset((None, JSON))


class Answers(msgspec.Struct):
    """A result a record. `predictions` has an entry for each record that is not in `refusals`."""

    results: list[bytes]
    refusals: dict[int, Refusal]
    predictions: Predictions
    stage_seconds: dict[str, float]  # for the whole batch


class Answerer:
    def __init__(self, model: Model, options: ReadOptions | None = None) -> None:
        self.model = model
        self.options = model.reading(options or ReadOptions())
        self._shortcut = MessageShortcut(model, self.options)
        self._classes = model.classes
        self._stamp = msgspec.Raw(encode({"name": model.name, "version": model.version}))
        self._neighbour = lru_cache(2**16)(self._encode_neighbour)

    def answer_messages(
        self,
        values: Sequence[bytes | None],
        content_types: Sequence[str | None] | None,
        sources: Sequence[Any],
        arrivals: Sequence[float] | None = None,
        admit: Callable[[Records], None] | None = None,
    ) -> Answers:
        """`sources` go into the results as they are. Latency counts from `arrivals`, in Unix seconds.

        `admit` sees any batch that may hold a large graph, and can raise to keep it from being answered.
        """
        started = time.time()
        if (not content_types or _JSON.issuperset(content_types)) and (found := self._shortcut.predict(values)):
            return self._answers(found[0], {}, found[1], sources, arrivals, started, started)
        records = decode_messages(values, content_types, self.options)
        if admit:
            admit(records)
        return self.answer(records, sources, started, arrivals)

    def answer(
        self, records: Records, sources: Sequence[Any], started: float, arrivals: Sequence[float] | None = None
    ) -> Answers:
        """Answers records whose decoding began at the Unix time `started`."""
        decoded = time.time()
        predictions = self.model.predict(records.batch)
        refusals = merge_refusals(len(records), records.refusals, predictions.refusals)
        return self._answers(records.ids, refusals, predictions, sources, arrivals, started, decoded)

    def check(self) -> None:
        """Classifies graphs that the model was trained on, and raises if that fails."""
        records = Records(self._smallest_reference(), {}, [None], [None], [None], [0])
        for refusal in self.answer(records, [None], time.time()).refusals.values():
            raise RuntimeError(f"the model refuses its own reference graph: {refusal}")

    def warm(self) -> None:
        """Compiles or loads the kernels that records reach."""
        for values in (_WARMING_MESSAGES, _WARMING_MESSAGES[1:2]):  # the second tries the shortcut
            self.answer_messages(values, None, [None] * len(values))
        self.model.predict(self._smallest_reference(), "exact")  # a forced method takes the stages one by one
        warm_large_graph_kernels()
        self.check()

    def _smallest_reference(self) -> Batch:
        references = self.model.reference_graphs
        smallest = int(references.node_counts.argmin())
        return references.span(smallest, smallest + 1)

    def _answers(
        self,
        ids: Sequence[Id],
        refusals: dict[int, Refusal],
        predictions: Predictions,
        sources: Sequence[Any],
        arrivals: Sequence[float] | None,
        started: float,
        decoded: float,
    ) -> Answers:
        predicted, count = time.time(), len(ids)
        if refusals:
            errors = {place: refused(ids[place], refusal, sources[place]) for place, refusal in refusals.items()}
            ids, sources = _without(ids, refusals), _without(sources, refusals)
            arrivals = None if arrivals is None else _without(arrivals, refusals)
        verdicts, probabilities = predictions.verdicts.tolist(), predictions.probabilities.tolist()
        latencies = _latencies(arrivals, started, predicted, count)
        results = []
        for row in range(len(ids)):
            results.append(self._encode(ids[row], verdicts[row], probabilities[row], sources[row], latencies[row]))
        if refusals:
            sound = iter(results)
            results = [errors[place] if place in errors else next(sound) for place in range(count)]
        stages = {"decode": decoded - started, "predict": predicted - decoded, "encode": time.time() - predicted}
        return Answers(results, refusals, predictions, stages)

    def _encode(self, record_id: Id, verdict: list[int], shares: list[float], source: Any, latency: Latency) -> bytes:
        """Plain loops: after the kernels, the code of `map`, `zip` and `dict` is no longer in the cache."""
        label, in_domain, method, nodes, edges = verdict[:NEIGHBOURS]
        by_class: dict[str, float] = {}
        for name in self._classes:
            by_class[name] = shares[len(by_class)]
        neighbours = []
        for number in verdict[NEIGHBOURS:]:
            neighbours.append(self._neighbour(number))
        return encode(
            Answer(
                record_id,
                self._classes[label],
                shares[label],
                by_class,
                in_domain > 0,
                neighbours,
                nodes,
                edges,
                METHODS[method],
                self._stamp,
                source,
                latency,
            )
        )

    def _encode_neighbour(self, number: int) -> msgspec.Raw:
        settings, (reference, similarity) = self.model.settings, neighbour_of(number)
        label = settings.classes[settings.reference_classes[reference]]
        return msgspec.Raw(encode(Neighbour(settings.reference_ids[reference], label, similarity)))


def _without(items: Sequence[Any], positions: Container[int]) -> list[Any]:
    return [item for position, item in enumerate(items) if position not in positions]


def _latencies(arrivals: Sequence[float] | None, started: float, finished: float, count: int) -> list[Latency]:
    """To the microsecond. The clock may be set back, so a wait is kept from being negative."""
    busy = ((finished - started) * 1e6 + 0.5) // 1
    share = (busy / (count or 1) + 0.5) // 1 / 1e3
    if arrivals is None:
        return [Latency(0.0, share, busy / 1e3)] * count
    waits = [((started - arrival) * 1e6 + 0.5) // 1 if arrival < started else 0.0 for arrival in arrivals]
    return [Latency(wait / 1e3, share, (wait + busy) / 1e3) for wait in waits]
