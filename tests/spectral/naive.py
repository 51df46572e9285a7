"""Slow, obvious spectral distances."""

from fractions import Fraction

import networkx as nx
import numpy as np


def distances(graph, f=np.reciprocal, normalized=False):
    weights = nx.to_numpy_array(graph)
    degrees = weights.sum(axis=1)
    laplacian = np.diag(degrees) - weights
    if normalized:
        scales = np.where(degrees > 0, degrees, 1) ** -0.5
        laplacian = scales[:, None] * laplacian * scales
    values, vectors = np.linalg.eigh(laplacian)
    zeros = nx.number_connected_components(graph)
    points = vectors[:, zeros:] * np.sqrt(f(values[zeros:]))
    return np.array([((points - point) ** 2).sum(axis=1) for point in points])


def rational_harmonic(graph):
    """From L⁺ = (L + N)⁻¹ - N, where N projects on the null space, in exact arithmetic."""
    n = len(graph)
    null = np.full((n, n), Fraction(0))
    for component in map(list, nx.connected_components(graph)):
        null[np.ix_(component, component)] = Fraction(1, len(component))
    weights = np.vectorize(Fraction)(nx.to_numpy_array(graph))
    rows = np.hstack([np.diag(weights.sum(axis=1)) - weights + null, np.eye(n, dtype=int).astype(object)])
    for pivot in range(n):
        scaled = rows[pivot] / rows[pivot, pivot]
        rows = rows - np.outer(rows[:, pivot], scaled)
        rows[pivot] = scaled
    inverse = rows[:, n:] - null
    return (inverse.diagonal()[:, None] + inverse.diagonal() - 2 * inverse).astype(float)


def histogram(distances, bin_width):
    return np.unique(np.floor(distances / bin_width + 1e-6).astype(np.int64), return_counts=True)


def kolmogorov_smirnov(first, second):
    """Between two histograms, each given as bins and counts."""
    bins = np.concatenate([first[0], second[0]])
    shares = np.concatenate([first[1] / first[1].sum(), -second[1] / second[1].sum()])
    return np.abs(np.cumsum(np.bincount(np.unique(bins, return_inverse=True)[1], shares))).max()
