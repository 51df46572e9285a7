"""The distribution of the harmonic distances of all n² pairs, from SciPy and LAPACK alone, to judge samples by."""

import numpy as np
import scipy.linalg
import scipy.sparse as sparse
from scipy.sparse.csgraph import connected_components, laplacian


def exact_counts(adjacency: sparse.csr_array, bin_width: float) -> np.ndarray:
    """The number of ordered pairs in each bin."""
    n = adjacency.shape[0]
    _, component = connected_components(adjacency)
    sizes = np.bincount(component)[component]
    grounded = sparse.csr_array(laplacian(adjacency)) + sparse.diags_array(_one_in_each(component))
    local, lift, core = _sparse_inverse(sparse.csr_array(grounded))

    def rows(part: slice) -> np.ndarray:
        return (lift[part.start :] @ (lift[part] @ core).T).T + (local[part] @ local[part.start :].T).toarray()

    parts = [slice(start, start + 256) for start in range(0, n, 256)]
    diagonal = local.multiply(local).sum(axis=1)
    for part in parts:
        diagonal[part] += lift[part].multiply(lift[part] @ core).sum(axis=1)
    means = (lift @ (core @ lift.sum(axis=0)) + local @ local.sum(axis=0)) / sizes
    to_centroid = diagonal - 2 * means + np.bincount(component, means)[component] / sizes

    counts = np.zeros(int(4 * to_centroid.max() / bin_width) + 2, np.int64)
    for part in parts:
        rest = slice(part.start, None)
        distances = np.where(
            component[part, None] == component[rest],
            diagonal[part, None] + diagonal[rest] - 2 * rows(part),
            to_centroid[part, None] + to_centroid[rest],
        )
        bins = (distances / bin_width + 1e-4).astype(np.int64)
        counts += 2 * np.bincount(bins.ravel(), minlength=len(counts))
        counts -= np.bincount(bins[:, : len(bins)].ravel(), minlength=len(counts))
    return counts


def _one_in_each(component: np.ndarray) -> np.ndarray:
    marks = np.zeros(len(component))
    marks[np.unique(component, return_index=True)[1]] = 1
    return marks


def _sparse_inverse(matrix: sparse.csr_array) -> tuple[sparse.csr_array, sparse.csr_array, np.ndarray]:
    """The inverse as local localᵀ + lift core liftᵀ, by Schur complements of independent sets of low degree."""
    rng = np.random.default_rng(0)
    lift, local = sparse.eye_array(matrix.shape[0], format="csr"), []
    while True:
        ranks = np.diff(matrix.indptr) + rng.random(matrix.shape[0])
        going = (np.minimum.reduceat(ranks[matrix.indices], matrix.indptr[:-1]) == ranks) & (ranks < 40)
        pivots = matrix.diagonal()[going]
        shares = sparse.diags_array(-1 / pivots) @ matrix[going][:, ~going]
        local.append(lift[:, going] @ sparse.diags_array(pivots**-0.5))
        lift = sparse.csr_array(lift[:, ~going] + lift[:, going] @ shares)
        matrix = sparse.csr_array(matrix[~going][:, ~going] + matrix[~going][:, going] @ shares)
        if matrix.shape[0] < 4000 or going.mean() < 0.01:
            core = scipy.linalg.inv(matrix.toarray(), overwrite_a=True, assume_a="pos")
            return sparse.hstack(local, format="csr"), lift, np.ascontiguousarray(core)
