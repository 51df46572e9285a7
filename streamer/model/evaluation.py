"""Nested cross-validation of all that training does, and the scoring of a stored model."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from streamer.errors import StreamerError
from streamer.model.dataset import Dataset, check_classes
from streamer.model.groups import can_be_split, grouped_folds, identity_groups, scaffold_groups
from streamer.model.model import Model
from streamer.model.parallel import progress_bar, spread
from streamer.model.scores import calibration_error, confusion, overall_scores
from streamer.model.training import Recipe, train

N_FOLDS = 10
_SMALL_GRAPHS, _SMALL_ENTRIES = 1000, 200_000  # up to these, several folds are trained at once


@dataclass
class Evaluation:
    """Held-out predictions, an entry a graph of `data`. Classes are positions in `names`."""

    data: Dataset
    names: list[str]
    split: str
    folds: np.ndarray
    truth: np.ndarray
    predicted: np.ndarray
    probabilities: np.ndarray
    in_domain: np.ndarray
    majority: np.ndarray  # the commonest class in each graph's training data

    def summary(self) -> dict[str, Any]:
        """Scores as means over the folds, with their standard deviations under `spread`."""
        tests = [self.folds == fold for fold in np.unique(self.folds)]
        per_fold = [overall_scores(self.truth[test], self.predicted[test], self.probabilities[test]) for test in tests]
        scores = {
            name: [scores[name] for scores in per_fold if name in scores]
            for name in ("accuracy", "balanced_accuracy", "roc_auc")
            if any(name in scores for scores in per_fold)
        }
        matrices = np.array([confusion(self.truth[test], self.predicted[test], len(self.names)) for test in tests])
        classes = {}
        for option, name in enumerate(self.names):
            right, claimed, had = matrices[:, option, option], matrices[:, :, option].sum(1), matrices[:, option].sum(1)
            rates = {"precision": right[claimed > 0] / claimed[claimed > 0], "recall": right[had > 0] / had[had > 0]}
            classes[name] = {"graphs": int(had.sum()), **_means_and_spreads(rates)}
        return {
            **_means_and_spreads(scores),
            "baseline_accuracy": float(np.mean([(self.truth == self.majority)[test].mean() for test in tests])),
            "calibration_error": calibration_error(self.truth, self.probabilities),
            "in_domain": float(self.in_domain.mean()),
            "classes": classes,
            "graphs": len(self.truth),
            "split": self.split,
            "folds": per_fold,
        }


def _means_and_spreads(samples: dict[str, Any]) -> dict[str, Any]:
    means = {name: float(np.mean(values)) if len(values) else None for name, values in samples.items()}
    return means | {
        "spread": {name: float(np.std(values)) if len(values) else None for name, values in samples.items()}
    }


def read_folds(path: Path, data: Dataset) -> np.ndarray:
    """One fold number a line, and one line a record, whether the record was used or skipped."""
    lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    numbers = []
    for number, line in enumerate(lines, 1):
        if line.strip():
            try:
                numbers.append(int(line))
            except ValueError:
                raise StreamerError(f"{path}:{number}: {line.strip()[:40]!r} is not a fold number") from None
    if len(numbers) != data.n_records:
        raise StreamerError(f"{path} has {len(numbers):,} fold numbers, but the data has {data.n_records:,} records")
    folds = np.unique(np.array(numbers)[data.records], return_inverse=True)[1]
    if not folds.any():
        raise StreamerError(f"{path} names one fold; cross-validation needs two or more")
    return folds


def make_folds(data: Dataset, recipe: Recipe, split: str | None, n_folds: int) -> tuple[np.ndarray, str, np.ndarray]:
    """A fold for each graph, what kind of split that is, and the groups of duplicates."""
    preparation, prepared = recipe.prepare(data)
    groups = identities = identity_groups(prepared)
    kind = "random"
    if preparation.expects.molecules and split != "random":
        scaffolds = scaffold_groups(prepared, identities)
        if split == "scaffold" or can_be_split(scaffolds, n_folds):
            groups, kind = scaffolds, "scaffold"
        else:
            kind = "random (too few scaffolds)"
    elif split == "scaffold":
        raise StreamerError("a scaffold split needs molecules; use --split random")
    if not groups.any():
        raise StreamerError(
            f"all the graphs {'share a scaffold' if kind == 'scaffold' else 'are identical'}: no split exists"
        )
    return grouped_folds(data.classes, groups, min(n_folds, groups.max() + 1)), kind, identities


def cross_validate(
    data: Dataset,
    recipe: Recipe,
    folds: np.ndarray | None = None,
    split: str | None = None,
    n_folds: int = N_FOLDS,
    show_progress: bool = False,
) -> Evaluation:
    check_classes(data)
    made, kind, identities = make_folds(data, recipe, split if folds is None else "random", n_folds)
    folds, kind = (made, kind) if folds is None else (folds, "given")
    result = _blank(data, data.names, kind, folds)
    calls = ((data, recipe, folds == fold, identities) for fold in range(folds.max() + 1))
    large = len(data) > _SMALL_GRAPHS or len(data.batch.indices) > _SMALL_ENTRIES
    # Each fold limits BLAS too, but one that ends would lift the limit under the others.
    with threadpool_limits(1), progress_bar("Folds", show_progress, folds.max() + 1) as bar:
        for fold, part in enumerate(spread(_test_fold, calls, large)):
            for name in ("predicted", "probabilities", "in_domain", "majority"):
                getattr(result, name)[folds == fold] = part[name]
            bar.update()
    return result


def score_model(model: Model, data: Dataset, report: Callable[[str], object]) -> Evaluation:
    """A label that the model does not know counts as a mistake. A graph that it refuses is reported and left out."""
    if not set(model.classes) & set(data.names):
        raise StreamerError(f"the model's classes are {model.classes[:5]}, but the data's are {data.names[:5]}")
    predictions = model.predict(data.batch)
    refused = sorted(predictions.refusals.items())
    if len(refused) == len(data):
        raise refused[0][1]
    for position, refusal in refused:
        report(f"graph {data.ids[position]}: skipped: {refusal}")
    data = data.take(np.delete(np.arange(len(data)), list(predictions.refusals)))
    result = _blank(data, list(dict.fromkeys(model.classes + data.names)), "stored model", np.zeros(len(data), int))
    result.predicted, result.in_domain = predictions.classes, predictions.in_domain
    result.probabilities[:, : len(model.classes)] = predictions.probabilities
    result.majority[:] = np.argmax(model.settings.card.class_counts)
    return result


def _blank(data: Dataset, names: list[str], split: str, folds: np.ndarray) -> Evaluation:
    truth = np.array([names.index(name) for name in data.names])[data.classes]
    predicted, majority = np.zeros((2, len(data)), np.int64)
    probabilities, in_domain = np.zeros((len(data), len(names))), np.zeros(len(data), bool)
    return Evaluation(data, names, split, folds, truth, predicted, probabilities, in_domain, majority)


def _test_fold(data: Dataset, recipe: Recipe, test: np.ndarray, identities: np.ndarray) -> dict[str, Any]:
    training = data.take(np.flatnonzero(~test))
    if len(training.names) < 2:
        raise StreamerError(f"without one of the folds only the class {training.names[0]!r} is left to train on")
    model = train(training, recipe, identities=identities[~test])
    predictions = model.predict(data.batch.take(np.flatnonzero(test)))
    for refusal in predictions.refusals.values():
        raise refusal
    options = np.array([data.names.index(name) for name in model.classes])
    probabilities = np.zeros((test.sum(), len(data.names)))
    probabilities[:, options] = predictions.probabilities
    return {
        "predicted": options[predictions.classes],
        "probabilities": probabilities,
        "in_domain": predictions.in_domain,
        "majority": options[np.bincount(training.classes).argmax()],
    }
