"""The default model's histograms and kernel, written for clarity. Keys are tuples, where the product hashes."""

import math
from collections import Counter
from itertools import combinations_with_replacement, product

import networkx as nx
import numpy as np


def distances(graph, power=1):
    inverse = np.linalg.matrix_power(np.linalg.pinv(nx.laplacian_matrix(graph).toarray(), 1e-12, True), power)
    return np.add.outer(inverse.diagonal(), inverse.diagonal()) - 2 * inverse


def bin_of(distance, bins):
    """Each octave of distance x π/3 is cut in equal parts."""
    if distance < 1e-12:
        return "zero"
    fraction, octave = math.frexp(distance * math.pi / 3)
    return octave, int((2 * fraction - 1) * bins)


def colours(graph, name):
    if isinstance(name, int):
        current = {node: graph.nodes[node]["kind"] for node in graph}
        for _ in range(name):
            current = {node: repr((current[node], sorted(current[other] for other in graph[node]))) for node in graph}
        return current
    rule = {
        "NONE": lambda node, degree: 0,
        "DEGREE": lambda node, degree: degree,
        "DEGREE_OCTAVE": lambda node, degree: degree and 1 + math.floor(math.log2(1.35 * degree)),
        "DEGREE_THIRD_OCTAVE": lambda node, degree: degree and 1 + math.floor(math.log2(1.35 * degree**3)),
        "LABEL_AND_DEGREE": lambda node, degree: (graph.nodes[node]["kind"], degree),
    }[name]
    return {node: rule(node, degree) for node, degree in graph.degree}


def histogram(graph, scope, left, right, bins):
    if scope == "NODES":
        return Counter((step, colour) for step in range(left + 1) for colour in colours(graph, step).values())
    matrix = distances(graph, 2 if scope == "BIHARMONIC_PAIRS" else 1)
    ours, theirs = colours(graph, left), colours(graph, right)
    if scope == "CENTRALITY":
        return Counter((ours[node], bin_of(matrix[node].mean(), bins)) for node in graph)
    pairs = combinations_with_replacement(graph, 2) if left == right else product(graph, graph)
    join = frozenset if left == right else tuple
    return Counter(
        (join((ours[a], theirs[b])), "self" if a == b else bin_of(matrix[a, b], bins))
        for a, b in (graph.edges if scope == "EDGES" else pairs)
        if scope != "NEAR_PAIRS" or matrix[a, b] * math.pi / 3 < 3.25
    )


def tanimoto(ours, theirs):
    ours, theirs = (
        {key: int(8 * ((1 + n) ** 0.25 - 1) + 0.2) for key, n in counts.items()} for counts in (ours, theirs)
    )
    return (1 + (Counter(ours) & Counter(theirs)).total()) / (1 + (Counter(ours) | Counter(theirs)).total())
