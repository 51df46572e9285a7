"""A trained model, and the one way from graphs to predictions."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple

import msgspec
import numpy as np

from streamer.errors import Refusal
from streamer.formats.options import ReadOptions
from streamer.graph import Batch
from streamer.jit import kernel
from streamer.model.kernels import Kernel, Scorer
from streamer.model.neighbourhood import Neighbourhood
from streamer.model.preparation import Expectation, Preparation
from streamer.model.rows import Rows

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


class Predictions(NamedTuple):
    """The arrays have an entry for each graph that is not in `refusals`."""

    classes: np.ndarray
    confidences: np.ndarray
    probabilities: np.ndarray
    in_domain: np.ndarray
    nearest: np.ndarray  # positions among the references
    similarities: np.ndarray  # to those
    methods: np.ndarray
    refusals: dict[int, Refusal]


@dataclass(eq=False, repr=False)
class Model:
    settings: Settings
    support: Rows
    coefficients: np.ndarray  # outputs x support vectors: one output for two classes, else one a class
    intercepts: np.ndarray
    neighbourhood: Neighbourhood
    reference_graphs: Batch
    version: str = ""
    _score: Scorer = field(init=False)

    def __post_init__(self) -> None:
        settings = self.settings
        self._score = settings.kernel.scorer(self.support, self.coefficients)
        limits = np.array([settings.slope, settings.least_similarity, settings.most_strangeness])
        self._rules = (self.intercepts, np.array(settings.biases), np.array(settings.thresholds), limits)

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
        located = self.neighbourhood.locate(prepared)
        rows, methods, failures = self.settings.kernel.describe(prepared, located.similarities, method)
        classes, confidences, probabilities, in_domain, similarities = _conclude(
            self._score(rows), *self._rules, located.strangeness, located.similarities, located.nearest
        )
        arrays = [classes, confidences, probabilities, in_domain, located.nearest, similarities, methods]
        if failures:
            arrays = [np.delete(array, list(failures), axis=0) for array in arrays]
        return Predictions._make([*arrays, merge_refusals(batch.n_graphs, refusals, failures)])


def merge_refusals(count: int, first: dict[int, Refusal], later: dict[int, Refusal]) -> dict[int, Refusal]:
    """`later` counts positions among what `first` left of `count` records."""
    if not later:
        return first
    left = np.delete(np.arange(count), list(first))
    return first | {int(left[position]): refusal for position, refusal in later.items()}


@kernel
def _conclude(
    sums: np.ndarray,
    intercepts: np.ndarray,
    biases: np.ndarray,
    thresholds: np.ndarray,
    limits: np.ndarray,
    strangeness: np.ndarray,
    similarities: np.ndarray,
    nearest: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    slope, least_similarity, most_strangeness = limits[0], limits[1], limits[2]
    n_graphs, n_classes = len(sums), len(biases)
    classes, confidences = np.zeros(n_graphs, np.int64), np.empty(n_graphs)
    probabilities, in_domain = np.empty((n_graphs, n_classes)), np.empty(n_graphs, np.bool_)
    nearest_similarities = np.empty(nearest.shape)
    for graph in range(n_graphs):
        row, largest, total = probabilities[graph], -np.inf, 0.0
        for option in range(n_classes):
            if n_classes == 2:
                decision = (sums[graph, 0] + intercepts[0]) * (2 * option - 1)
            else:
                decision = sums[graph, option] + intercepts[option]
            row[option] = slope * decision + biases[option]
            largest = max(largest, row[option])
        for option in range(n_classes):
            row[option] = np.exp(row[option] - largest)
            total += row[option]
        for option in range(n_classes):
            row[option] /= total
            if row[option] / thresholds[option] > row[classes[graph]] / thresholds[classes[graph]]:
                classes[graph] = option
        confidences[graph] = row[classes[graph]]
        in_domain[graph] = sums[graph, -1] >= least_similarity and strangeness[graph] <= most_strangeness
        for place in range(nearest.shape[1]):
            nearest_similarities[graph, place] = np.rint(similarities[graph, nearest[graph, place]] * 1e4) / 1e4
    return classes, confidences, probabilities, in_domain, nearest_similarities
