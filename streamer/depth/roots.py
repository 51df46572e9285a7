"""Which vertices stand for a graph that is too large to describe round every vertex."""

import numpy as np

from streamer.colours import refine
from streamer.jit import kernel
from streamer.labels import mix

_ROUNDS = 3
_STEPS_A_ROOT = 250_000  # past this many edge ends, a graph gets fewer roots, so that its cost stops growing
_FEWEST_ROOTS = 4


@kernel
def choose_roots(indptr: np.ndarray, indices: np.ndarray, most: int) -> np.ndarray:
    """At most `most` vertices.

    Vertices are taken a refined colour at a time, the rarest first, so the choice ignores numbering. A colour is
    split only if half the roots would else go unused, and so many vertices of one colour are nearly always symmetric.
    """
    n = len(indptr) - 1
    most = min(most, max(_FEWEST_ROOTS, most * _STEPS_A_ROOT // (indptr[n] - indptr[0] + 1)))
    if n <= most:
        return np.arange(n)
    colours, spare = np.empty(n, np.int64), np.empty(n, np.int64)
    for node in range(n):
        colours[node] = mix(indptr[node + 1] - indptr[node])
    for _ in range(_ROUNDS):
        refine(indptr, indices, spare[:0], colours, spare)
        colours, spare = spare, colours

    # Counting colours by bucket also counts collisions, which are as blind to numbering as the colours are.
    mask = 15
    while mask < 2 * n:
        mask = 2 * mask + 1
    sharing = np.zeros(mask + 1, np.int32)
    for colour in colours:
        sharing[colour & mask] += 1
    roots, ranks = np.empty(most + 1, np.int64), np.full(most + 1, np.iinfo(np.int64).max)
    for node in range(n):
        rank = np.int64(sharing[colours[node] & mask]) << 36 | (colours[node] >> 28) & (2**36 - 1)
        if rank < ranks[-1]:
            place = most
            while place and ranks[place - 1] > rank:
                ranks[place], roots[place] = ranks[place - 1], roots[place - 1]
                place -= 1
            ranks[place], roots[place] = rank, node
    whole = most
    while whole and ranks[whole - 1] == ranks[most]:
        whole -= 1
    return roots[: whole if 2 * whole >= most else most]
