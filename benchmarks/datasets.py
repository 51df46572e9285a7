"""The public data sets, their folds, and their graphs as messages."""

import json
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.common import DATA, measured
from benchmarks.peers import edge_list
from streamer import Graph, read_graphs
from streamer.graph import NODE_LABELLED, concatenate
from streamer.labels import label_text
from streamer.model.groups import identity_groups

LABEL_COLUMNS = {
    "BBBP.csv": "p_np",
    "bace.csv": "Class",
    "HIV.csv": "HIV_active",
    "solubility.train.sdf": "SOL_classification",
    "solubility.test.sdf": "SOL_classification",
}


def path_of(name: str) -> Path:
    return DATA / "molecules" / name if name in LABEL_COLUMNS else DATA / "tu" / f"{name}.zip"


def arguments_for(name: str) -> list[Any]:
    return [path_of(name), *(["--label-column", LABEL_COLUMNS[name]] if name in LABEL_COLUMNS else [])]


def folds_path(name: str) -> Path:
    return DATA / "folds" / f"{name}.txt"


def evaluate(*arguments: Any) -> dict[str, Any]:
    return json.loads(measured("evaluate", "--json", *arguments)[0])


@dataclass
class Labelled:
    graphs: list[Graph]
    labels: np.ndarray

    def take(self, positions: np.ndarray) -> "Labelled":
        return Labelled([self.graphs[position] for position in positions], self.labels[positions])


def load(name: str) -> Labelled:
    with warnings.catch_warnings(action="ignore"):
        found = read_graphs(path_of(name), label_column=LABEL_COLUMNS.get(name))
    return Labelled(found.graphs, np.array(found.labels))


def held_out(name: str) -> tuple[Labelled, Labelled]:
    """Folds 1 to 9, and the graphs of fold 0 that are distinct and have no twin in the others."""
    data = load(name)
    count = len(data.graphs)
    folds = np.loadtxt(folds_path(name)) if folds_path(name).exists() else np.arange(count) % 10
    groups = identity_groups(concatenate([graph.batch for graph in data.graphs]))
    unseen = np.flatnonzero(~np.isin(groups, groups[folds != 0]))
    firsts = np.sort(unseen[np.unique(groups[unseen], return_index=True)[1]])
    return data.take(np.flatnonzero(folds != 0)), data.take(firsts)


def message(graph: Graph, record_id: object, **extra: object) -> bytes:
    """As a producer's json.dumps writes it."""
    if graph.structure:
        body: dict[str, Any] = {"smiles": graph.structure}
    elif graph.batch.flags[0] & NODE_LABELLED:
        body = {
            "edges": edge_list(graph).tolist(),
            "node_labels": list(map(label_text, graph.batch.node_labels.tolist())),
        }
    else:
        body = {"edges": edge_list(graph).tolist(), "nodes": list(range(graph.n_nodes))}
    return json.dumps({"id": f"g{record_id}", **body, **extra}).encode()
