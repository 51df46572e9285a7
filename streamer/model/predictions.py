"""From scores to what a result says."""

from typing import NamedTuple

import msgspec
import numpy as np

from streamer.errors import Refusal
from streamer.jit import kernel, signed

_CLASS, _IN_DOMAIN, _METHOD, _NODES, _EDGES, NEIGHBOURS = range(6)
_SIMILARITY_STEPS = 10_000


class Rules(NamedTuple):
    """As in a model's settings."""

    intercepts: np.ndarray
    biases: np.ndarray
    thresholds: np.ndarray
    slope: float
    least_similarity: float
    most_strangeness: float


class Predictions(msgspec.Struct):
    """The arrays have a row for each graph that is not in `refusals`."""

    verdicts: np.ndarray  # the class, 1 if in the domain, the method, nodes, edges, and a number for each neighbour
    probabilities: np.ndarray
    refusals: dict[int, Refusal]

    @property
    def classes(self) -> np.ndarray:
        return self.verdicts[:, _CLASS]

    @property
    def confidences(self) -> np.ndarray:
        return self.probabilities[np.arange(len(self.verdicts)), self.classes]

    @property
    def in_domain(self) -> np.ndarray:
        return self.verdicts[:, _IN_DOMAIN] > 0

    @property
    def methods(self) -> np.ndarray:
        return self.verdicts[:, _METHOD]

    @property
    def nodes(self) -> np.ndarray:
        return self.verdicts[:, _NODES]

    def nearest(self, graph: int) -> tuple[int, float]:
        return neighbour_of(int(self.verdicts[graph, NEIGHBOURS]))


def neighbour_of(number: int) -> tuple[int, float]:
    """A position among the references, and the similarity to it."""
    reference, steps = divmod(number, _SIMILARITY_STEPS + 1)
    return reference, steps / _SIMILARITY_STEPS


@kernel(_nrt=False)
def note_sizes(node_ptr: np.ndarray, indptr: np.ndarray, verdicts: np.ndarray) -> None:
    for graph in range(len(verdicts)):
        verdicts[graph, _NODES] = node_ptr[graph + 1] - node_ptr[graph]
        verdicts[graph, _EDGES] = (indptr[node_ptr[graph + 1]] - indptr[node_ptr[graph]]) // 2


@kernel(_nrt=False)
def conclude(
    rules: Rules,
    sums: np.ndarray,
    methods: np.ndarray,
    similarities: np.ndarray,
    nearest: np.ndarray,
    strangeness: np.ndarray,
    verdicts: np.ndarray,
    probabilities: np.ndarray,
) -> None:
    """Fills all but the sizes."""
    n_classes, thresholds = len(rules.biases), rules.thresholds
    for graph in range(len(sums)):
        row, largest, total, chosen = probabilities[graph], -np.inf, 0.0, 0
        for option in range(n_classes):
            if n_classes == 2:
                decision = (sums[graph, 0] + rules.intercepts[0]) * (2 * option - 1)
            else:
                decision = sums[graph, option] + rules.intercepts[option]
            row[option] = rules.slope * decision + rules.biases[option]
            largest = max(largest, row[option])
        for option in range(n_classes):
            row[option] = np.exp(row[option] - largest)
            total += row[option]
        for option in range(n_classes):
            row[option] /= total
            if row[option] / thresholds[option] > row[chosen] / thresholds[chosen]:
                chosen = option
        in_domain = sums[graph, -1] >= rules.least_similarity and strangeness[graph] <= rules.most_strangeness
        verdicts[graph, _CLASS], verdicts[graph, _IN_DOMAIN] = chosen, in_domain
        verdicts[graph, _METHOD] = methods[graph]
        for place in range(nearest.shape[1]):
            reference = nearest[graph, place]
            steps = signed(np.rint(np.float64(similarities[graph, reference]) * _SIMILARITY_STEPS))
            verdicts[graph, NEIGHBOURS + place] = reference * (_SIMILARITY_STEPS + 1) + steps
