"""One pair of graphs: the vertices that correspond, and a largest one-to-one assignment among them."""

import numpy as np

from streamer.jit import kernel


@kernel
def mutual_minima(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The pairs (i, j) whose distance is the smallest both in row i and in column j. Keeps no distance matrix."""
    row_least, column_least = np.full(len(left), np.inf), np.full(len(right), np.inf)
    pairs, found = np.empty((len(left) + len(right), 2), np.int64), 0
    for marking in (False, True):
        for i in range(len(left)):
            for j in range(len(right)):
                distance = left[i, 0] - left[i, 0]  # a zero of the vectors' own precision
                for layer in range(left.shape[1]):
                    gap = left[i, layer] - right[j, layer]
                    distance += gap * gap
                if not marking:
                    row_least[i], column_least[j] = min(row_least[i], distance), min(column_least[j], distance)
                elif distance == row_least[i] and distance == column_least[j]:
                    if found == len(pairs):
                        pairs = np.concatenate((pairs, pairs))
                    pairs[found, 0], pairs[found, 1] = i, j
                    found += 1
    return pairs[:found]


@kernel
def assign(pairs: np.ndarray, left_counts: np.ndarray, right_counts: np.ndarray) -> np.ndarray:
    """How many vertices each pair matches in a maximum matching, where a row stands for `counts` equal vertices.

    A maximum flow by augmenting paths. Nodes are the left rows, then the right rows.
    """
    n_left = len(left_counts)
    free = np.concatenate((left_counts, right_counts))
    flow = np.zeros(len(pairs), np.int64)
    for pair in range(len(pairs)):
        flow[pair] = min(free[pairs[pair, 0]], free[n_left + pairs[pair, 1]])
        free[pairs[pair, 0]] -= flow[pair]
        free[n_left + pairs[pair, 1]] -= flow[pair]
    unreached, source = -1, -2
    via = np.empty(len(free), np.int64)
    while True:
        for node in range(len(free)):
            via[node] = source if node < n_left and free[node] else unreached
        end, growing = -1, True
        while growing and end < 0:
            growing = False
            for pair in range(len(pairs)):
                i, j = pairs[pair, 0], n_left + pairs[pair, 1]
                if via[i] != unreached and via[j] == unreached:
                    via[j], growing = pair, True
                    end = j if free[j] else end
                elif via[j] != unreached and via[i] == unreached and flow[pair]:
                    via[i], growing = pair, True
        if end < 0:
            return flow
        free[end] -= 1
        while via[end] != source:
            pair = via[end]
            flow[pair] += 1 if end >= n_left else -1
            end = pairs[pair, 0] if end >= n_left else n_left + pairs[pair, 1]
        free[end] -= 1
