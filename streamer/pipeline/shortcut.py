"""From a few small JSON graphs to their predictions in one compiled call, with no batch made in Python between."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from streamer.formats.entries import Entry, JsonMessage
from streamer.formats.json_scanner import scan, scanner_input
from streamer.graph import MOLECULE, WEIGHTED, Batch
from streamer.jit import kernel
from streamer.model.model import Model
from streamer.model.predictions import Predictions, note_sizes
from streamer.model.shortcut import predict_small

_MOST_RECORDS = 16
_MOST_BYTES = 1 << 16


def predict_entries(model: Model, entries: Sequence[Entry]) -> Predictions | None:
    """None unless all are sound, and just what the model expects, so that there is nothing to refuse or prepare."""
    flags, messages = model.settings.preparation.expects.flags, []
    if model.shortcut is None or flags & (MOLECULE | WEIGHTED) or len(entries) > _MOST_RECORDS:
        return None
    for entry in entries:
        if type(entry.content) is not JsonMessage:
            return None
        messages.append(entry.content)
    found = model.blank_predictions(len(messages))
    done = _predict(model.shortcut.box, flags, found.verdicts, found.probabilities, *scanner_input(messages))
    return found if done else None


@kernel
def _predict(
    box: Any,
    flags: int,
    verdicts: np.ndarray,
    probabilities: np.ndarray,
    lists: bytearray,
    count: int,
    weight_counts: np.ndarray,
    weights: np.ndarray,
    salt: int,
) -> bool:
    if len(lists) > _MOST_BYTES:
        return False
    arrays, faults = scan(lists, count, weight_counts, weights, salt)
    batch = Batch(*arrays)
    for sent in batch.flags:
        if sent != flags:
            return False
    if faults is not None:
        return False
    note_sizes(batch.node_ptr, batch.indptr, verdicts)
    return predict_small(box, arrays, verdicts, probabilities)
