"""Small learnable data sets."""

import networkx as nx
import numpy as np

MAKERS = {
    "tree": lambda n, seed: nx.random_labeled_tree(n, seed=seed),
    "ring": lambda n, seed: nx.connected_watts_strogatz_graph(n, 4, 0.1, seed=seed),
    "hub": lambda n, seed: nx.barabasi_albert_graph(n, 3, seed=seed),
}


def labelled_graphs(count, seed=0, classes=tuple(MAKERS)):
    rng = np.random.default_rng(seed)
    labels = [classes[index % len(classes)] for index in range(count)]
    return [MAKERS[label](int(rng.integers(12, 30)), int(rng.integers(2**31))) for label in labels], labels


def labelled_messages(count, seed=0):
    graphs, labels = labelled_graphs(count, seed)
    return [
        {"id": f"g{index}", "edges": list(graph.edges), "label": label}
        for index, (graph, label) in enumerate(zip(graphs, labels, strict=True))
    ]


def with_node_labels(graph, seed, alphabet="ABC"):
    rng = np.random.default_rng(seed)
    nx.set_node_attributes(graph, {node: str(rng.choice(list(alphabet))) for node in graph}, "kind")
    return graph
