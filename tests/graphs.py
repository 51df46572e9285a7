"""Seeded random graphs of every awkward shape."""

import networkx as nx
import numpy as np

SHAPES = ("sparse", "dense", "tree", "star", "path", "cycle", "disconnected", "edgeless", "single")


def random_graph(shape, seed, most_nodes=24, weighted=False):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, most_nodes + 1))
    graph = {
        "sparse": lambda: nx.gnm_random_graph(n, int(1.5 * n), seed=seed),
        "dense": lambda: nx.gnp_random_graph(n, 0.7, seed=seed),
        "tree": lambda: nx.random_labeled_tree(n, seed=seed),
        "star": lambda: nx.star_graph(n - 1),
        "path": lambda: nx.path_graph(n),
        "cycle": lambda: nx.cycle_graph(n),
        "disconnected": lambda: nx.disjoint_union_all(
            [nx.gnp_random_graph(n // 2, 0.5, seed=seed), nx.path_graph(n // 2), nx.empty_graph(1)]
        ),
        "edgeless": lambda: nx.empty_graph(n),
        "single": lambda: nx.empty_graph(1),
    }[shape]()
    if weighted:
        nx.set_edge_attributes(graph, {edge: 10 ** rng.uniform(-3, 3) for edge in graph.edges}, "weight")
    return graph


def renumbered(graph, seed):
    """The same graph, with its attributes, with nodes and edges listed in another order."""
    rng = np.random.default_rng(seed)
    nodes, edges = list(graph.nodes(data=True)), list(graph.edges(data=True))
    shuffled = nx.Graph()
    shuffled.add_nodes_from(nodes[i] for i in rng.permutation(len(nodes)))
    shuffled.add_edges_from(edges[i] for i in rng.permutation(len(edges)))
    return nx.convert_node_labels_to_integers(shuffled)
