"""The stages of the `auto` preset in one compiled call. For a few small graphs, calls cost more than the work."""

import threading
from functools import cached_property
from typing import Any

import numpy as np
from numba import types
from numba.experimental import structref

from streamer.graph import Batch
from streamer.jit import kernel, signed
from streamer.model.histograms import count_whole, small_graph_memory
from streamer.model.neighbourhood import Layout, locate_graphs
from streamer.model.predictions import Predictions, Rules, conclude
from streamer.model.rows import Rows
from streamer.model.tanimoto import Expansion, expansions
from streamer.spectral.exact import SMALL_NODES

_MOST_NODES = SMALL_NODES  # in the whole batch
_MOST_FEATURES = 32 * _MOST_NODES


@structref.register
class _BoxType(types.StructRef):
    pass


class _Box(structref.StructRefProxy):
    """Crosses into a kernel as one pointer, where each array of a tuple would be checked and unpacked."""


structref.define_proxy(_Box, _BoxType, ["contents"])


class Shortcut(threading.local):
    """Each thread has its own memory to work in."""

    def __init__(self, layout: Layout, blocks: np.ndarray, expansion: Expansion, rules: Rules) -> None:
        self._model = (layout, blocks, expansion, rules)

    @cached_property
    def box(self) -> Any:
        room = np.empty(_MOST_FEATURES, np.int64), np.empty(_MOST_FEATURES, np.uint8)
        return _boxed((*self._model, small_graph_memory(), *room))

    def predict(self, batch: Batch, out: Predictions) -> bool:
        return predict_small(self.box, tuple(batch), out.verdicts, out.probabilities)


@kernel
def _boxed(contents: Any) -> Any:
    return _Box(contents)


@kernel
def predict_small(box: Any, arrays: tuple[np.ndarray, ...], verdicts: np.ndarray, probabilities: np.ndarray) -> bool:
    """Concludes on the batch with these arrays, unless it has too many nodes or features."""
    layout, blocks, expansion, rules, memory, keys, values = box.contents
    batch, count = Batch(*arrays), len(verdicts)
    if len(batch.node_labels) > _MOST_NODES:
        return False
    similarities, nearest, _, strangeness = locate_graphs(batch.node_ptr, batch.indptr, batch.indices, layout)
    pointers, methods = np.zeros(count + 1, np.int64), np.zeros(count, np.uint8)
    _, full = count_whole(
        batch, signed(0), signed(_MOST_NODES), signed(-1), similarities, blocks, memory, pointers, keys, values
    )
    if not full:
        sums = expansions(Rows(pointers, keys, values), expansion)
        conclude(rules, sums, methods, similarities, nearest, strangeness, verdicts, probabilities)
    return not full
