"""Exact distances of every other kind, and the embedding, from dense matrices."""

from functools import cache
from typing import Any

import numpy as np

from streamer.errors import Refusal
from streamer.graph import Batch
from streamer.jit import kernel
from streamer.spectral.exact import harmonic_distances, scratch_for
from streamer.spectral.kinds import Kind
from streamer.spectral.network import search

MOST_DENSE_NODES = 12_000
# How far, as a share of f's largest value, the rounding of an eigenvalue may move f.
_MOST_DOUBT = 1e-4


def dense_seconds(n: int, kind: Kind) -> float:
    return n**3 * (5e-11 * kind.solves or 5e-11 * len(kind.coefficients) or 2.5e-10) + 2e-8 * n * n


def dense_gram(single: Batch, kind: Kind) -> np.ndarray:
    """f(L)."""
    if kind.solves:
        return np.linalg.matrix_power(_pseudo_inverse(single, kind.normalized), kind.solves)
    if kind.coefficients:
        laplacian, _ = _laplacian(single.indptr, single.indices, single.weights, kind.normalized)
        gram = kind.coefficients[-1] * laplacian
        for coefficient in kind.coefficients[-2::-1]:
            gram.flat[:: len(gram) + 1] += coefficient
            gram = gram @ laplacian
        return gram
    points = embedding(single, kind)
    return points @ points.T


def embedding(single: Batch, kind: Kind) -> np.ndarray:
    """Φ f(Λ)^½ over the positive eigenvalues, from the smallest."""
    laplacian, rank, rounding = _lifted_laplacian(single.indptr, single.indices, single.weights, kind.normalized)
    values, vectors, failed = _dsyevd()(laplacian.T, 1, 1, overwrite_a=True)
    if failed:
        raise Refusal("not_converged", "the Laplacian's eigendecomposition does not converge")
    values = values[:rank]
    # Only the smallest eigenvalues lose digits, so a step in f elsewhere is no ground to refuse.
    if in_doubt := rank and values[0] < 1e8 * rounding:
        values = np.maximum(values, rounding)
    heights = kind(values)
    if in_doubt:
        doubt = np.abs(kind(values + rounding) - heights)[values < 1e8 * rounding].max()
        if doubt > _MOST_DOUBT * heights.max() or not heights.any():
            raise Refusal("invalid_weight", "the weights are spread too widely to resolve the smallest eigenvalues")
    _stretch(vectors, heights)
    return vectors[:, :rank]


@cache
def _dsyevd() -> Any:
    """NumPy's wrapper adds a tenth on a molecule. SciPy is slow to import, and the harmonic distance needs none."""
    from scipy.linalg.lapack import dsyevd

    return dsyevd


@kernel(_nrt=False)
def _stretch(vectors: np.ndarray, heights: np.ndarray) -> None:
    for column in range(len(heights)):
        scale = np.sqrt(heights[column])
        for row in range(len(vectors)):
            vectors[row, column] *= scale


def _pseudo_inverse(single: Batch, normalized: bool) -> np.ndarray:
    """-½ P D^½ R D^½ P, where P removes the null space. Unlike an inverse by LAPACK, it holds under any weights."""
    n = len(single.node_labels)
    matrix = np.empty((n, n))
    harmonic_distances(single, 0, matrix.reshape(-1), scratch_for(n))
    _centre(matrix, single.indptr, single.indices, single.weights, normalized)
    return matrix


@kernel
def _degrees(indptr: np.ndarray, weights: np.ndarray) -> np.ndarray:
    degrees = np.zeros(len(indptr) - 1)
    for v in range(len(degrees)):
        for entry in range(indptr[v], indptr[v + 1]):
            degrees[v] += weights[entry] if len(weights) else 1.0
    return degrees


@kernel
def _laplacian(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, normalized: bool
) -> tuple[np.ndarray, np.ndarray]:
    degrees = _degrees(indptr, weights)
    matrix = np.zeros((len(degrees), len(degrees)))
    for v in range(len(degrees)):
        matrix[v, v] = 1.0 if normalized and degrees[v] else degrees[v]
        for entry in range(indptr[v], indptr[v + 1]):
            a, weight = indices[entry], weights[entry] if len(weights) else 1.0
            matrix[v, a] = -weight / (np.sqrt(degrees[v]) * np.sqrt(degrees[a])) if normalized else -weight
    return matrix, degrees


@kernel
def _null_shares(component: np.ndarray, degrees: np.ndarray, normalized: bool) -> np.ndarray:
    """The squares of the null vectors' entries: each node's share of its component's nodes, or of its degrees."""
    shares, totals = np.empty(len(degrees)), np.zeros(len(degrees))
    for v in range(len(degrees)):
        shares[v] = degrees[v] if normalized and degrees[v] else 1.0
        totals[component[v]] += shares[v]
    for v in range(len(degrees)):
        shares[v] /= totals[component[v]]
    return shares


@kernel
def _lifted_laplacian(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, normalized: bool
) -> tuple[np.ndarray, int, float]:
    """The Laplacian's upper triangle, its rank, and the rounding of its eigenvalues.

    Rounding cannot tell a small eigenvalue from 0, so the known null space is moved above the spectrum.
    """
    matrix, degrees = _laplacian(indptr, indices, weights, normalized)
    component, components, bound = search(indptr, indices)[0], 0, 0.0 if len(indices) else 1.0
    shares = _null_shares(component, degrees, normalized)
    for v in range(len(matrix)):
        components, bound, shares[v] = max(components, component[v] + 1), max(bound, 2 * matrix[v, v]), shares[v] ** 0.5
    for i in range(len(matrix)):
        for j in range(i, len(matrix)):
            matrix[i, j] += 1.5 * bound * shares[i] * shares[j] * (component[i] == component[j])
    return matrix, len(matrix) - components, 1e-15 * bound


@kernel(fastmath={"reassoc"})
def _centre(matrix: np.ndarray, indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, normalized: bool) -> None:
    n, component, degrees = len(matrix), search(indptr, indices)[0], _degrees(indptr, weights)
    shares = _null_shares(component, degrees, normalized)
    means, overall, scales = np.empty(n), np.zeros(n), np.empty(n)
    for i in range(n):
        mean = 0.0
        for j in range(n):
            mean += matrix[i, j] * shares[j] * (component[i] == component[j])
        means[i], scales[i] = mean, np.sqrt(degrees[i]) if normalized else 1.0
        overall[component[i]] += mean * shares[i]
    for i in range(n):
        own = means[i] - overall[component[i]]
        for j in range(n):
            matrix[i, j] = (
                0.5 * (own + means[j] - matrix[i, j]) * scales[i] * scales[j] * (component[i] == component[j])
            )


@kernel
def to_distances(gram: np.ndarray) -> None:
    """Turns a Gram matrix into its squared distances, in place. What overflowed becomes NaN."""
    own = np.empty(len(gram))
    for i in range(len(gram)):
        own[i] = gram[i, i]
    for top in range(0, len(gram), 8):  # the mirrored half is written a cache line at a time
        for j in range(min(top + 8, len(gram))):
            for i in range(max(top, j), min(top + 8, len(gram))):
                distance = (own[i] - gram[i, j]) + (own[j] - gram[j, i])
                gram[i, j] = gram[j, i] = max(distance, 0.0) if np.isfinite(distance) else np.nan
