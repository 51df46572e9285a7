"""What the counting kernels share: their memory, and how a count becomes a feature.

A feature is a hashed key (the colours of a pair and the bin of its distance) and a byte that grows with its count.
Stored models hold both: changing either needs a new model format.
"""

from typing import Any, NamedTuple

import numpy as np

from streamer.colours import number_distinct
from streamer.jit import kernel, signed
from streamer.jit import unsigned as u
from streamer.model.binning import LAST_BIN
from streamer.model.blocks import N_COLOURINGS

FULL = -1
CLASS, COLOUR, END, SORTED, SORTED_CLASS, SORTED_MEMBERS = range(6)


def _damped(counts: Any) -> Any:
    """A fourth root, so that the many common pairs do not drown the few rare ones: 1, 2, 10, 100 become 1, 2, 6, 17."""
    return np.minimum(8 * (np.sqrt(np.sqrt(1 + counts)) - 1) + 0.2, 255)


_TABLED_COUNTS = 1024
_DAMPED = _damped(np.arange(_TABLED_COUNTS)).astype(np.uint8)
_damp = kernel(_damped)


class Workspace(NamedTuple):
    colours: np.ndarray  # colourings x nodes, and last the joint colouring
    place_of: np.ndarray  # a node's place in the distances' order
    bins: np.ndarray  # a square, laid out as the distances are
    cells: np.ndarray  # counters, all zero between uses
    joint: np.ndarray
    touched: np.ndarray
    table: np.ndarray  # for hashing
    tallies: np.ndarray  # keys, how often each is meant, and room to count in
    classes: np.ndarray  # for each side of a pair and for the joint colouring: CLASS to SORTED_MEMBERS
    means: np.ndarray


def make_workspace(n_nodes: int, n_entries: int, size: int) -> Workspace:
    """For graphs up to so many nodes and CSR entries, with distances among `size` nodes."""
    most_items = max(n_nodes, min(n_entries, size * size) // 2)
    return Workspace(
        np.empty((N_COLOURINGS + 1, n_nodes), np.int64),
        np.empty(n_nodes, np.int32),
        np.empty(size * size, np.uint16),
        np.zeros((LAST_BIN + 1) * 2 * size, np.uint32),
        np.empty(size * size // 2, np.uint32),
        np.empty((LAST_BIN + 1) * size + 1, np.uint32),
        np.empty(8 * most_items + 64, np.int32),
        np.empty((3, most_items + 1), np.int64),
        np.empty((3, 6, size + 1), np.int64),
        np.empty(size),
    )


@kernel(inline="always")
def salt(number: int) -> int:
    return signed(number) * 0x5851F42D4C957F2D


@kernel(inline="always")
def value_of(count: int, scale: float) -> int:
    return _DAMPED[u(count)] if scale == 1.0 and count < _TABLED_COUNTS else signed(_damp(count * scale))


@kernel(_nrt=False)
def tally(listed: int, scale: float, work: Workspace, keys: np.ndarray, values: np.ndarray) -> int:
    """Turns the keys listed in `tallies` into features."""
    items, times, counts = work.tallies[0, :listed], work.tallies[1], work.tallies[2]
    found = number_distinct(items, work.table, items, keys)
    for number in range(found):
        counts[u(number)] = 0
    for item in range(len(items)):
        counts[u(items[item])] += times[item]
    for number in range(found):
        values[u(number)] = value_of(counts[u(number)], scale)
    return found
