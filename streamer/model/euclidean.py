"""Distances between sparse histograms."""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from streamer.model.rows import Rows

_DENSE_SHARE = 1 / 16  # a bin that this share of the graphs use is multiplied faster by BLAS
_GRAPHS_AT_ONCE = 512


def squared_distances_to(support: Rows) -> Callable[[Rows], np.ndarray]:
    bins, holders = np.unique(support.keys, return_counts=True)
    common = np.append(holders > _DENSE_SHARE * support.n_graphs, False)

    def split(rows: Rows) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
        columns = np.searchsorted(bins, rows.keys)
        known = bins[np.minimum(columns, len(bins) - 1)] == rows.keys
        shape, counts = (rows.n_graphs, len(bins) + 1), rows.values.astype(np.float64)
        matrix = sparse.csr_array((counts * known, columns, rows.pointers), shape)
        squares = sparse.csr_array((counts**2, columns, rows.pointers), shape) @ np.ones(shape[1])
        return matrix[:, common].toarray(), matrix[:, ~common], squares

    their_dense, their_sparse, their_squares = split(support)
    their_sparse = their_sparse.T.tocsr()

    def distances(rows: Rows) -> np.ndarray:
        out = np.empty((rows.n_graphs, support.n_graphs))
        for start in range(0, rows.n_graphs, _GRAPHS_AT_ONCE):
            some = np.arange(start, min(start + _GRAPHS_AT_ONCE, rows.n_graphs))
            dense, rest, squares = split(rows.take(some))
            products = dense @ their_dense.T + (rest @ their_sparse).toarray()
            out[some] = np.maximum(squares[:, None] + their_squares - 2 * products, 0)
        return out

    return distances
