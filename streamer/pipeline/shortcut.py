"""From a few small JSON graphs to their predictions in one compiled call, with no batch made in Python between."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamer.formats.json_messages import FAULTS, decode_plain, reads_plainly
from streamer.formats.json_scanner import joined_lists, scan
from streamer.formats.names import SALT
from streamer.formats.options import ReadOptions
from streamer.graph import MOLECULE, WEIGHTED, simplify
from streamer.jit import entry_point, kernel
from streamer.model.model import Model
from streamer.model.predictions import Predictions, note_sizes
from streamer.model.shortcut import predict_small
from streamer.pipeline.results import Id

_MOST_RECORDS = 16
_MOST_BYTES = 1 << 16


class MessageShortcut:
    def __init__(self, model: Model, options: ReadOptions) -> None:
        self._flags, self._blank = model.expects.flags, model.blank_predictions
        self._stages = model.shortcut if reads_plainly(options) and not self._flags & (MOLECULE | WEIGHTED) else None
        self._kernel: Callable[..., bool] | None = None

    def predict(self, values: Sequence[Any]) -> tuple[list[Id], Predictions] | None:
        """None unless all are sound and just what the model expects, so that there is nothing to refuse or prepare."""
        if self._stages is None or len(values) > _MOST_RECORDS:
            return None
        messages, ids, room = [], [], _MOST_BYTES
        try:
            for value in values:
                room -= len(value)
                if room < 0:
                    return None
                message = decode_plain(value)
                messages.append(message)
                ids.append(message.id)  # here, as a second loop would start with a cold cache
        except (*FAULTS, TypeError):  # a value may be None
            return None
        found = self._blank(len(ids))
        arguments = self._stages.box, self._flags, joined_lists(messages), SALT, found.verdicts, found.probabilities
        if self._kernel is None:
            self._kernel = entry_point(_predict, *arguments)
        return (ids, found) if self._kernel(*arguments) else None


@kernel
def _predict(
    box: Any, flags: int, lists: bytearray, salt: int, verdicts: np.ndarray, probabilities: np.ndarray
) -> bool:
    node_ptr, edge_ptr, ends, node_labels, edge_labels, sent_flags, unread = scan(
        lists, len(verdicts), salt, np.empty(0, np.int64)
    )
    indptr, indices, weights, edge_labels, unsound = simplify(node_ptr, edge_ptr, ends, np.empty(0), edge_labels)
    if len(unread) or len(unsound):
        return False
    for sent in sent_flags:
        if sent != flags:
            return False
    note_sizes(node_ptr, indptr, verdicts)
    arrays = node_ptr, indptr, indices, weights, node_labels, edge_labels, sent_flags
    return predict_small(box, arrays, verdicts, probabilities)
