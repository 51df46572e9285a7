"""Features of many graphs, with a different number for each."""

import hashlib
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from streamer.graph import gather_ranges, offsets


class Rows(NamedTuple):
    """Graph g has keys[pointers[g]:pointers[g + 1]], and a value for each key."""

    pointers: np.ndarray
    keys: np.ndarray
    values: np.ndarray

    @property
    def n_graphs(self) -> int:
        return len(self.pointers) - 1

    def take(self, positions: np.ndarray) -> "Rows":
        pointers, items = gather_ranges(self.pointers, positions)
        return Rows(pointers, self.keys[items], self.values[items])

    def block_alone(self, number: int, block_of: np.ndarray) -> "Rows":
        """The features of one histogram, keyed as if it were the only one. `block_of` has a number for each key."""
        own = np.flatnonzero(block_of == number)
        return Rows(np.searchsorted(own, self.pointers), self.keys[own] - number, self.values[own])

    def first_equals(self) -> np.ndarray:
        """For each graph, the position of the first that has the same features, in any order."""
        firsts: dict[bytes, int] = {}
        positions = np.empty(self.n_graphs, np.int64)
        for graph, (start, end) in enumerate(pairwise(self.pointers.tolist())):
            keys, values = self.keys[start:end], self.values[start:end]
            order = np.argsort(keys) if keys.ndim == 1 else np.lexsort(keys.T)
            digest = hashlib.sha256(keys[order].tobytes() + values[order].tobytes()).digest()
            positions[graph] = firsts.setdefault(digest, graph)
        return positions


def stack(parts: Sequence[Rows]) -> Rows:
    if len(parts) == 1:
        return parts[0]
    return Rows(
        offsets(np.concatenate([np.diff(part.pointers) for part in parts])),
        np.concatenate([part.keys for part in parts]),
        np.concatenate([part.values for part in parts]),
    )
