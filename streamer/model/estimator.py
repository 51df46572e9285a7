"""The model as a scikit-learn classifier."""

import os
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from streamer.errors import Refusal, StreamerError
from streamer.formats.objects import as_batch
from streamer.formats.options import ReadOptions
from streamer.model.dataset import Dataset
from streamer.model.model import LabelType, Model
from streamer.model.parallel import workers
from streamer.model.predictions import Predictions
from streamer.model.preparation import WeightMode
from streamer.model.storage import load_model, save_model
from streamer.model.training import Recipe, train

_LABEL_TYPES: dict[str, LabelType] = {"i": "int", "u": "int", "f": "float", "b": "bool"}
_PARSERS: dict[str, Callable[[str], object]] = {"str": str, "int": int, "float": float, "bool": "True".__eq__}


class GraphClassifier(ClassifierMixin, BaseEstimator):
    """What `streamer train` does, and its options. `node_label` and `edge_label` name attributes of networkx graphs."""

    def __init__(
        self,
        preset: str = "auto",
        weights: WeightMode = "strength",
        keep_fragments: bool = False,
        optimize: str = "auto",
        node_label: str | None = None,
        edge_label: str | None = None,
        n_jobs: int | None = -1,
    ) -> None:
        self.preset = preset
        self.weights = weights
        self.keep_fragments = keep_fragments
        self.optimize = optimize
        self.node_label = node_label
        self.edge_label = edge_label
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, ids: Any = None) -> Self:
        """`ids` name the graphs in a result's `nearest`; without them, positions do."""
        recipe = Recipe(self.preset, self.weights, self.keep_fragments, self.optimize)
        batch, labels = as_batch(X, self._read_options()), np.array(list(y))
        if labels.shape != (batch.n_graphs,) or not batch.n_graphs:
            raise StreamerError(
                f"each graph needs one label: there are {batch.n_graphs} graphs and {labels.size} labels"
            )
        for position, label in enumerate(y):
            if label is None or label != label:
                raise StreamerError(f"graph {position} has no label")
        names, classes = np.unique(labels, return_inverse=True)
        given = [None] * len(labels) if ids is None else ids
        data = Dataset(
            batch,
            classes,
            [str(name) for name in names.tolist()],
            [
                place if own is None else own if isinstance(own, int) else str(own)
                for place, own in zip(range(len(labels)), given, strict=True)
            ],
            np.arange(len(labels)),
            len(labels),
            [],
            _LABEL_TYPES.get(names.dtype.kind, "str"),
        )
        with workers(self.n_jobs):
            return self._adopt(train(data, recipe))

    def predict(self, X: Any) -> np.ndarray:
        chosen = self._predictions(X).classes
        return self.classes_[chosen]

    def predict_proba(self, X: Any) -> np.ndarray:
        return self._predictions(X).probabilities

    def in_domain(self, X: Any) -> np.ndarray:
        """False for each graph that is unlike the training data."""
        return self._predictions(X).in_domain

    def save(self, path: str | os.PathLike[str]) -> None:
        check_is_fitted(self)
        self.model_.settings.card.attributes = self.node_label, self.edge_label
        save_model(self.model_, path)

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        model = load_model(path)
        preparation, card = model.settings.preparation, model.settings.card
        preset = str(model.settings.kernel.__struct_config__.tag)
        return cls(preset, model.expects.weights, preparation.keep_fragments, card.optimize, *card.attributes)._adopt(
            model
        )

    def _adopt(self, model: Model) -> Self:
        self.model_ = model
        self.classes_ = np.array([_PARSERS[model.settings.label_type](name) for name in model.classes])
        return self

    def _read_options(self) -> ReadOptions:
        return ReadOptions(node_label=self.node_label, edge_label=self.edge_label)

    def _predictions(self, X: Any) -> Predictions:
        if "model_" not in vars(self):
            check_is_fitted(self)
        predictions = self.model_.predict(as_batch(X, self._read_options()))
        for position, refusal in sorted(predictions.refusals.items()):
            raise Refusal(refusal.code, f"graph {position}: {refusal}")
        return predictions
