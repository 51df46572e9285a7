"""From labelled graphs to a model. Everything is learned from the graphs given, and the result is deterministic."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import get_args

import numpy as np
from threadpoolctl import threadpool_limits

from streamer.errors import Refusal, StreamerError
from streamer.graph import Batch
from streamer.model.blocks import candidate_blocks
from streamer.model.calibration import balanced_thresholds, fit_calibration
from streamer.model.dataset import Dataset, check_classes
from streamer.model.groups import can_be_split, even_sample, grouped_folds, identity_groups, scaffold_groups
from streamer.model.kernels import Kernel
from streamer.model.model import Card, Model, Settings
from streamer.model.neighbourhood import Neighbourhood
from streamer.model.parallel import progress_bar, spread
from streamer.model.preparation import Preparation, WeightMode, learn_preparation
from streamer.model.published import select_published
from streamer.model.references import choose_references
from streamer.model.rows import Rows, stack
from streamer.model.scores import overall_scores
from streamer.model.selection import Judge, select_histograms
from streamer.model.svm import fit_machines, penalties_for

# Settings are chosen on so many graphs. The papers' kernels cost the square of a graph's size for each pair.
_SELECTION_GRAPHS = 2000
_PUBLISHED_SELECTION_GRAPHS, _PUBLISHED_SELECTION_NODES = (100, 1000), 100_000
_INNER_FOLDS = 5
_GRAPHS_A_TASK = 1024
_RARE_SHARE = 0.1
_RECURRING = 10
_OUTSIDE_SHARE = 0.02  # of held-out training graphs fall outside each of the domain's two limits


@dataclass(frozen=True)
class Recipe:
    preset: str = "auto"
    weights: WeightMode = "strength"
    keep_fragments: bool = False
    optimize: str = "auto"

    def __post_init__(self) -> None:
        choices = {
            "preset": ("auto", "fgsd", "depth"),
            "weights": get_args(WeightMode),
            "optimize": ("auto", "accuracy", "balanced"),
        }
        for name, allowed in choices.items():
            if getattr(self, name) not in allowed:
                raise StreamerError(f"{name} must be one of {', '.join(allowed)}, not {getattr(self, name)!r}")

    def prepare(self, data: Dataset) -> tuple[Preparation, Batch]:
        is_auto, weights = self.preset == "auto", "ignore" if self.preset == "depth" else self.weights
        preparation = learn_preparation(
            data.batch, weights, self.keep_fragments, uses_labels=is_auto, scale_free=is_auto
        )
        prepared, refusals = preparation.apply(data.batch)
        raise_first(data, refusals)
        return preparation, prepared


def train(
    data: Dataset, recipe: Recipe, report: Callable[[str], object] | None = None, identities: np.ndarray | None = None
) -> Model:
    """`report` gets warnings, and turns the progress bar on. `identities` saves finding the duplicates again."""
    check_classes(data)
    # BLAS rounds differently with another number of threads, and joblib already uses the cores.
    with threadpool_limits(1), progress_bar("Training", report is not None) as bar:
        preparation, prepared = recipe.prepare(data)
        identities = identity_groups(prepared) if identities is None else identities
        conflicts = _conflicts(data, identities, report or (lambda _: None))
        groups, grouping = _validation_groups(prepared, preparation, identities)
        folds = grouped_folds(data.classes, groups, min(_INNER_FOLDS, len(np.unique(groups))))
        references, neighbourhood, strangeness = choose_references(prepared, data.classes, groups)

        bar.set_description("Choosing settings", refresh=False)
        sample = even_sample(data.classes, _selection_size(recipe, prepared))
        graphs, classes = prepared.take(sample), data.classes[sample]
        if recipe.preset == "auto":
            candidates = candidate_blocks(preparation.expects.node_labels, preparation.expects.molecules)
            similarities = neighbourhood.locate(graphs).similarities
            kernel: Kernel = select_histograms(
                graphs, similarities, Judge(classes, groups[sample]), candidates, bar.update
            )
            penalties = penalties_for(recipe.preset, len(data.names))
        else:
            kernel, *penalties = select_published(recipe.preset, graphs, classes, folds[sample], bar.update)

        bar.set_description("Fitting", refresh=False)
        rows = _features(data, prepared, kernel, neighbourhood, bar.update)
        machine, penalty, held_out = fit_machines(kernel, rows, data.classes, folds, penalties, bar.update)
        decisions, closeness = held_out[:, :-1], held_out[:, -1]

        counts = np.bincount(data.classes)
        calibration = fit_calibration(decisions, data.classes, len(counts))
        probabilities = calibration.probabilities(decisions)
        has_rare_class = counts.min() < _RARE_SHARE * len(data)
        balanced = recipe.optimize == "balanced" or (recipe.optimize == "auto" and has_rare_class)
        thresholds = (
            balanced_thresholds(probabilities, data.classes) if balanced else np.full(len(counts), 1 / len(counts))
        )
        card = Card(
            data=data.sources,
            class_counts=counts.tolist(),
            conflicts=conflicts,
            penalty=penalty.bound,
            ridge=penalty.ridge,
            optimize="balanced" if balanced else "accuracy",
            validation=f"{folds.max() + 1} inner folds, {grouping}",
            scores=overall_scores(data.classes, (probabilities / thresholds).argmax(axis=1), probabilities),
        )
        settings = Settings(
            name="model",
            classes=data.names,
            label_type=data.label_type,
            preparation=preparation,
            kernel=kernel,
            slope=calibration.slope,
            biases=calibration.biases.tolist(),
            thresholds=thresholds.tolist(),
            least_similarity=_lower_limit(closeness),
            most_strangeness=max(-_lower_limit(-strangeness.clip(max=1e30)), 0.5),
            reference_ids=[data.ids[position] for position in references],
            reference_classes=data.classes[references].tolist(),
            card=card,
        )
        support, coefficients = _distinct_support(rows.take(machine.support), machine.coefficients[:, machine.support])
        return Model(settings, support, coefficients, machine.intercepts, neighbourhood, data.batch.take(references))


def _distinct_support(support: Rows, coefficients: np.ndarray) -> tuple[Rows, np.ndarray]:
    """Support vectors with equal features are scored once, with the sum of their coefficients."""
    firsts, equal_to = np.unique(support.first_equals(), return_inverse=True)
    sums = np.array([np.bincount(equal_to, output) for output in coefficients])
    return support.take(firsts), sums


def _selection_size(recipe: Recipe, prepared: Batch) -> int:
    if recipe.preset == "auto":
        return _SELECTION_GRAPHS
    return int(np.clip(_PUBLISHED_SELECTION_NODES / prepared.node_counts.mean(), *_PUBLISHED_SELECTION_GRAPHS))


def raise_first(data: Dataset, refusals: dict[int, Refusal], start: int = 0) -> None:
    for position, refusal in sorted(refusals.items()):
        raise Refusal(refusal.code, f"graph {data.ids[start + position]}: {refusal}")


def _conflicts(data: Dataset, identities: np.ndarray, report: Callable[[str], object]) -> int:
    pairs = np.unique(np.column_stack((identities, data.classes)), axis=0)
    conflicting = np.flatnonzero(np.bincount(pairs[:, 0]) > 1)
    if len(conflicting):
        report(f"{len(conflicting):,} groups of identical graphs have conflicting labels; all are kept. Among them:")
    for group in conflicting[:10]:
        members = np.flatnonzero(identities == group)
        firsts = members[np.unique(data.classes[members], return_index=True)[1]]
        report("  " + ", ".join(f"{data.ids[member]!r} is {data.names[data.classes[member]]!r}" for member in firsts))
    return len(conflicting)


def _validation_groups(prepared: Batch, preparation: Preparation, identities: np.ndarray) -> tuple[np.ndarray, str]:
    if preparation.expects.molecules:
        scaffolds = scaffold_groups(prepared, identities)
        if can_be_split(scaffolds, _INNER_FOLDS):
            return scaffolds, "split by scaffold"
    # A graph that has come many times will come again. Held out whole, a few such would decide every choice.
    recurs = np.bincount(identities)[identities] >= _RECURRING
    groups = np.where(recurs, identities.max() + 1 + np.arange(len(identities)), identities)
    if can_be_split(groups, _INNER_FOLDS):
        return groups, "duplicates kept together" + f" unless there are {_RECURRING} or more" * bool(recurs.any())
    return np.arange(len(identities)), "at random, as there are too few different graphs to keep duplicates together"


def _describe(kernel: Kernel, neighbourhood: Neighbourhood, graphs: Batch) -> tuple[Rows, dict[int, Refusal]]:
    rows, _, refusals = kernel.describe(graphs, neighbourhood.locate(graphs).similarities)
    return Rows(*(part.copy() for part in rows)), refusals


def _features(
    data: Dataset, prepared: Batch, kernel: Kernel, neighbourhood: Neighbourhood, step: Callable[[], object]
) -> Rows:
    starts, parts = range(0, len(data), _GRAPHS_A_TASK), []
    calls = ((kernel, neighbourhood, prepared.span(start, min(start + _GRAPHS_A_TASK, len(data)))) for start in starts)
    for start, (rows, refusals) in zip(starts, spread(_describe, calls), strict=True):
        raise_first(data, refusals, start)
        parts.append(rows)
        step()
    return stack(parts)


def _lower_limit(values: np.ndarray) -> float:
    """A value that a new graph falls under with the chance _OUTSIDE_SHARE, or as near to that as the data can tell."""
    limit = float(np.quantile(values, _OUTSIDE_SHARE, method="weibull"))
    return limit - abs(limit) * (1e-4 + 2 / len(values))
