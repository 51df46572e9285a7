"""From a few small JSON graphs to their predictions in one compiled call, with no batch made in Python between."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamer.formats.json_messages import FAULTS, PlainMessage, decode_plain, reads_plainly
from streamer.formats.json_scanner import joined_lists, scan
from streamer.formats.names import SALT
from streamer.formats.options import ReadOptions
from streamer.graph import MOLECULE, WEIGHTED, Batch
from streamer.jit import kernel
from streamer.model.model import Model
from streamer.model.predictions import Predictions, note_sizes
from streamer.model.shortcut import predict_small

_MOST_RECORDS = 16
_MOST_BYTES = 1 << 16


class MessageShortcut:
    def __init__(self, model: Model, options: ReadOptions) -> None:
        self._flags, self._blank = model.expects.flags, model.blank_predictions
        self._stages = model.shortcut if reads_plainly(options) and not self._flags & (MOLECULE | WEIGHTED) else None

    def predict(self, values: Sequence[Any]) -> tuple[list[PlainMessage], Predictions] | None:
        """None unless all are sound and just what the model expects, so that there is nothing to refuse or prepare."""
        count = len(values)
        try:
            if self._stages is None or count > _MOST_RECORDS or sum(map(len, values)) > _MOST_BYTES:
                return None
            messages = [*map(decode_plain, values)]
        except (*FAULTS, TypeError):  # a value may be None
            return None
        found = self._blank(count)
        if _predict(self._stages.box, self._flags, joined_lists(messages), SALT, found.verdicts, found.probabilities):
            return messages, found
        return None


@kernel
def _predict(
    box: Any, flags: int, lists: bytearray, salt: int, verdicts: np.ndarray, probabilities: np.ndarray
) -> bool:
    arrays, faults = scan(lists, len(verdicts), salt, np.empty(0, np.int64), np.empty(0))
    batch = Batch(*arrays)
    for sent in batch.flags:
        if sent != flags:
            return False
    if faults is not None:
        return False
    note_sizes(batch.node_ptr, batch.indptr, verdicts)
    return predict_small(box, arrays, verdicts, probabilities)
