"""What users would pick instead. `make bench` installs these; the product does not depend on them."""

import warnings
from collections.abc import Sequence
from typing import Any, Self

import networkx as nx
import numpy as np
from rdkit import RDLogger
from rdkit.Chem import MolFromMolBlock, MolFromSmiles, rdFingerprintGenerator
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from streamer import Graph
from streamer.graph import NODE_LABELLED

RDLogger.DisableLog("rdApp.*")

MORGAN = rdFingerprintGenerator.GetMorganGenerator(radius=2)
INNER_FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
PENALTIES = [0.1, 1, 10, 100]
WL_STEPS = (1, 2, 3, 4, 5)


def edge_list(graph: Graph) -> np.ndarray:
    sources = np.repeat(np.arange(graph.n_nodes), np.diff(graph.batch.indptr))
    return np.column_stack((sources, graph.batch.indices))[sources < graph.batch.indices]


def as_networkx(graph: Graph) -> nx.Graph:
    network = nx.empty_graph(graph.n_nodes)
    network.add_edges_from(edge_list(graph).tolist())
    return network


def as_grakel(graph: Graph) -> Any:
    """In the form that its Weisfeiler-Lehman kernel works on. Without node labels, degrees serve."""
    import grakel

    batch = graph.batch
    labels = batch.node_labels if batch.flags[0] & NODE_LABELLED else np.diff(batch.indptr)
    rows = np.split(batch.indices, batch.indptr[1:-1])
    neighbours = {node: dict.fromkeys(row.tolist(), 1.0) for node, row in enumerate(rows)}
    return grakel.Graph(neighbours, node_labels=dict(enumerate(labels.tolist())), graph_format="dictionary")


def tuned_svm(gram: np.ndarray, labels: np.ndarray, folds: StratifiedKFold = INNER_FOLDS) -> GridSearchCV:
    return GridSearchCV(SVC(kernel="precomputed"), {"C": PENALTIES}, cv=folds).fit(gram, labels)


class WeisfeilerLehman:
    """GraKeL's subtree kernel and an SVC, with the steps and C that validate best."""

    name = "GraKeL WL + SVC"
    prepare = staticmethod(as_grakel)

    def fit(self, graphs: Sequence[Any], labels: np.ndarray) -> Self:
        import grakel

        best = 0.0
        for steps in WL_STEPS:
            kernel = grakel.WeisfeilerLehman(n_iter=steps, normalize=True)
            search = tuned_svm(kernel.fit_transform(graphs), labels)
            if search.best_score_ > best:
                best, self.kernel, self.svm = search.best_score_, kernel, search.best_estimator_
                self.settings = f"h = {steps}"
        return self

    def predict(self, graphs: Sequence[Any]) -> np.ndarray:
        return self.svm.predict(self.kernel.transform(graphs))


class KarateClub:
    """karateclub's FGSD, a 200-bin histogram on the normalised Laplacian, and an SVC."""

    name = "karateclub FGSD + SVC"
    settings = ""
    prepare = staticmethod(as_networkx)

    def __init__(self) -> None:
        with warnings.catch_warnings(action="ignore"):
            from karateclub import FGSD
        self.embed = FGSD().infer

    def fit(self, graphs: Sequence[Any], labels: np.ndarray) -> Self:
        features = np.log1p(self.embed(graphs))
        self.scaler = StandardScaler().fit(features)
        search = GridSearchCV(SVC(), {"C": PENALTIES[1:4]}, cv=INNER_FOLDS)
        self.svm = search.fit(self.scaler.transform(features), labels).best_estimator_
        return self

    def predict(self, graphs: Sequence[Any]) -> np.ndarray:
        return self.svm.predict((np.log1p(self.embed(graphs)) - self.scaler.mean_) / self.scaler.scale_)


class MorganForest:
    """RDKit's Morgan counts (radius 2, 2,048 bits) and a random forest, from SMILES or molfiles."""

    name = "Morgan counts + forest"

    def __init__(self, trees: int = 200, n_jobs: int = 1) -> None:
        self.forest = RandomForestClassifier(trees, random_state=0, n_jobs=n_jobs)
        self.settings = f"{trees} trees"

    @staticmethod
    def prepare(graph: Graph) -> str | None:
        return graph.structure

    def features(self, structures: Sequence[str]) -> np.ndarray:
        molecules = (MolFromMolBlock(text) if "\n" in text else MolFromSmiles(text) for text in structures)
        return np.array([MORGAN.GetCountFingerprintAsNumPy(molecule) for molecule in molecules], np.float32)

    def fit(self, structures: Sequence[str], labels: np.ndarray) -> Self:
        self.forest.fit(self.features(structures), labels)
        return self

    def predict(self, structures: Sequence[str]) -> np.ndarray:
        return self.forest.predict(self.features(structures))
