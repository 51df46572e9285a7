"""The depth-based kernel, written as the slides define it."""

import networkx as nx
import numpy as np
from scipy.optimize import linear_sum_assignment


def shannon(graph):
    degrees = np.array([degree for _, degree in graph.degree if degree])
    shares = degrees / degrees.sum() if len(degrees) else degrees
    return -(shares * np.log(shares)).sum()


def density_spectrum(graph):
    return np.linalg.eigvalsh(nx.normalized_laplacian_matrix(graph, weight=None).toarray()) / len(graph)


def von_neumann(graph):
    return -sum(value * np.log(value) for value in density_spectrum(graph) if value > 1e-13)


def von_neumann_quadratic(graph):
    return sum(value * (1 - value) for value in density_spectrum(graph))


def representations(graph, layers, entropy=shannon):
    return np.array([[entropy(nx.ego_graph(graph, node, k + 1)) for k in range(layers)] for node in graph])


def marks(ours, theirs):
    ours, theirs = np.round(ours * 2**20), np.round(theirs * 2**20)
    distances = ((ours[:, None] - theirs[None]) ** 2).sum(axis=2)
    return (distances == distances.min(axis=0)) & (distances == distances.min(axis=1, keepdims=True))


def kernel(ours, theirs):
    marked = marks(ours, theirs)
    return marked[linear_sum_assignment(marked, maximize=True)].sum()


def path_length_spread(graph, node):
    lengths = np.array(list(nx.shortest_path_length(graph, node).values()))
    return ((lengths - lengths.mean()) ** 2).sum()
