"""A trained model, and the one way from graphs to predictions."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

import msgspec
import numpy as np

from streamer.errors import Refusal
from streamer.formats.options import ReadOptions
from streamer.graph import Batch
from streamer.model.kernels import HistogramKernel, Kernel, Scorer
from streamer.model.neighbourhood import N_NEAREST, Neighbourhood
from streamer.model.predictions import NEIGHBOURS, Predictions, Rules, conclude, note_sizes
from streamer.model.preparation import Expectation, Preparation
from streamer.model.rows import Rows
from streamer.model.shortcut import Shortcut

LabelType = Literal["str", "int", "float", "bool"]


class Card(msgspec.Struct):
    """What training was given, and what it found."""

    data: list[str]
    class_counts: list[int]
    conflicts: int  # groups of identical graphs whose labels differ
    penalty: float  # the SVM's C
    ridge: float
    optimize: str
    validation: str
    scores: dict[str, float]
    attributes: tuple[str | None, str | None] = (None, None)  # of nodes and of edges, that held the labels


class Settings(msgspec.Struct):
    """All of a model but its large arrays."""

    name: str
    classes: list[str]
    label_type: LabelType  # what the Python estimator turns the classes back into
    preparation: Preparation
    kernel: Kernel
    slope: float  # probabilities are softmax(slope x decision values + biases)
    biases: list[float]
    thresholds: list[float]  # the label is the class whose probability is the largest multiple of its threshold
    least_similarity: float  # in the domain, a graph is this similar to some support vector,
    most_strangeness: float  # and its shape is this close to a training graph's
    reference_ids: list[str | int]
    reference_classes: list[int]
    card: Card


@dataclass(eq=False, repr=False)
class Model:
    settings: Settings
    support: Rows
    coefficients: np.ndarray  # outputs x support vectors: one output for two classes, else one a class
    intercepts: np.ndarray
    neighbourhood: Neighbourhood
    reference_graphs: Batch
    version: str = ""
    shortcut: Shortcut | None = field(init=False, default=None)
    _score: Scorer = field(init=False)

    def __post_init__(self) -> None:
        settings = self.settings
        self._rules = Rules(
            self.intercepts,
            np.array(settings.biases),
            np.array(settings.thresholds),
            settings.slope,
            settings.least_similarity,
            settings.most_strangeness,
        )
        self._columns = NEIGHBOURS + min(N_NEAREST, len(self.neighbourhood.references.sizes))
        self._n_classes = len(settings.classes)
        if isinstance(settings.kernel, HistogramKernel):
            expansion = settings.kernel.expansion(self.support, self.coefficients)
            self._score = expansion.score
            self.shortcut = Shortcut(self.neighbourhood.layout, settings.kernel.table, expansion, self._rules)
        else:
            self._score = settings.kernel.scorer(self.support, self.coefficients)

    def __reduce__(self) -> tuple[Any, ...]:
        parts = (self.support, self.coefficients, self.intercepts, self.neighbourhood, self.reference_graphs)
        return Model, (self.settings, *parts, self.version)

    @property
    def name(self) -> str:
        return self.settings.name

    @property
    def classes(self) -> list[str]:
        return self.settings.classes

    @property
    def expects(self) -> Expectation:
        return self.settings.preparation.expects

    def reading(self, options: ReadOptions) -> ReadOptions:
        """Labels are read from the attributes that held them in training, unless others are named."""
        node_label, edge_label = self.settings.card.attributes
        return replace(
            options, node_label=options.node_label or node_label, edge_label=options.edge_label or edge_label
        )

    def decision_values(self, rows: Rows) -> np.ndarray:
        return self._score(rows)[:, :-1] + self.intercepts

    def predict(self, batch: Batch, method: str = "auto") -> Predictions:
        """`method` forces a way of computing distances."""
        prepared, refusals = self.settings.preparation.apply(batch)
        sent = batch.take(np.delete(np.arange(batch.n_graphs), list(refusals))) if refusals else batch
        found = self.blank_predictions(len(prepared.flags))
        found.refusals, arrays = refusals, (found.verdicts, found.probabilities)
        note_sizes(sent.node_ptr, sent.indptr, found.verdicts)
        if self.shortcut and method == "auto" and self.shortcut.predict(prepared, found):
            return found
        similarities, nearest, _, strangeness = self.neighbourhood.locate(prepared)
        rows, methods, failures = self.settings.kernel.describe(prepared, similarities, method)
        conclude(self._rules, self._score(rows), methods, similarities, nearest, strangeness, *arrays)
        if failures:
            found.verdicts, found.probabilities = (np.delete(array, list(failures), axis=0) for array in arrays)
            found.refusals = merge_refusals(batch.n_graphs, refusals, failures)
        return found

    def blank_predictions(self, count: int) -> Predictions:
        return Predictions(np.empty((count, self._columns), np.int64), np.empty((count, self._n_classes)), {})


def merge_refusals(count: int, first: dict[int, Refusal], later: dict[int, Refusal]) -> dict[int, Refusal]:
    """`later` counts positions among what `first` left of `count` records."""
    if not later:
        return first
    left = np.delete(np.arange(count), list(first))
    return first | {int(left[position]): refusal for position, refusal in later.items()}
