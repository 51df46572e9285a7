"""Which nodes moved a decision."""

from dataclasses import dataclass

import numpy as np

from streamer.depth.api import matched_vertices
from streamer.depth.roots import choose_roots
from streamer.graph import Batch, Graph
from streamer.model.calibration import by_class
from streamer.model.model import Model
from streamer.model.neighbourhood import LAYERS, ROOTS
from streamer.model.parent import parents
from streamer.model.predictions import Predictions
from streamer.model.rows import stack

MOST_WEIGHED_NODES = 300


@dataclass(frozen=True)
class Explanation:
    """Nodes are numbered as in the graphs that were sent, fragments included."""

    predictions: Predictions
    effects: np.ndarray  # how much each node raises the log odds of the label; NaN where it was not weighed
    reference: Graph
    matches: np.ndarray  # a row a pair: our node, and the nearest reference's


def explain(model: Model, graph: Graph) -> Explanation:
    """A node's effect is what the label loses when the node's own counts are left out and all distances stay."""
    settings, predictions = model.settings, model.predict(graph.batch)
    for refusal in predictions.refusals.values():
        raise refusal
    label, nearest = int(predictions.classes[0]), predictions.nearest(0)[0]
    reference = Graph(model.reference_graphs.span(nearest, nearest + 1))
    (ours, our_nodes), (theirs, their_nodes) = _prepared(model, graph), _prepared(model, reference)

    weighed = choose_roots(ours.indptr, ours.indices, MOST_WEIGHED_NODES)
    similarities = model.neighbourhood.locate(ours).similarities
    whole = settings.kernel.describe(ours, similarities).rows
    without = settings.kernel.without(ours, similarities, weighed) if len(our_nodes) > 1 else [whole]
    logits = settings.slope * by_class(model.decision_values(stack([whole, *without]))) + settings.biases
    odds = logits[:, label] - np.logaddexp.reduce(np.delete(logits, label, axis=1), axis=1)
    effects = np.full(graph.n_nodes, np.nan)
    effects[our_nodes[weighed]] = odds[0] - odds[1:]

    pairs = matched_vertices(Graph(ours), Graph(theirs), LAYERS, most_roots=ROOTS)
    matches = np.column_stack((our_nodes[pairs[:, 0]], their_nodes[pairs[:, 1]]))
    return Explanation(predictions, effects, reference, matches)


def _prepared(model: Model, graph: Graph) -> tuple[Batch, np.ndarray]:
    """The graph that the model looks at, and which of the nodes sent it has."""
    preparation = model.settings.preparation
    reduced = model.expects.molecules and not preparation.keep_fragments
    return preparation.apply(graph.batch)[0], np.flatnonzero(parents(graph.batch)[1]) if reduced else np.arange(
        graph.n_nodes
    )
