"""Fitting scikit-learn's SVM, one class against the rest, in memory that does not grow as the square of the data."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.svm import SVC

from streamer.model.calibration import fit_calibration, log_loss
from streamer.model.kernels import Kernel, expand
from streamer.model.parallel import each
from streamer.model.rows import Rows

MOST_GRAPHS_A_MACHINE = 8000  # its Gram matrix takes 256 MB, and twice that for each fit under way
_MOST_ITERATIONS = 2_000_000  # with a kernel that is not positive definite, libsvm may otherwise never stop
_FITS_AT_ONCE = 4
_GRAPHS_AT_ONCE = 1024
_BOUNDS = {"auto": (1.0, 3.0, 10.0), "fgsd": (1.0, 10.0, 100.0), "depth": (0.1, 1.0, 10.0)}


class Penalty(NamedTuple):
    bound: float  # the SVM's C
    ridge: float  # added to the Gram matrix's diagonal


def penalties_for(preset: str, n_classes: int) -> list[Penalty]:
    """A ridge squares the hinge loss, and with this bound it is the modified Huber loss.

    Its decision values follow the classes' probabilities, where the plain hinge's are ±1, and are all -1 if no class
    has a majority. The papers' presets keep the plain C-SVM for two classes.
    """
    if preset != "auto" and n_classes == 2:
        return [Penalty(bound, 0.0) for bound in _BOUNDS[preset]]
    return [Penalty(2 * bound, 1 / bound) for bound in _BOUNDS[preset]]


class Machine(NamedTuple):
    coefficients: np.ndarray  # outputs x all the training graphs
    intercepts: np.ndarray

    @property
    def support(self) -> np.ndarray:
        return np.flatnonzero(self.coefficients.any(axis=0)) if self.coefficients.any() else np.arange(1)

    def judged(self, sums: np.ndarray) -> np.ndarray:
        return sums + np.append(self.intercepts, 0)


def fit_machine(gram: np.ndarray, classes: np.ndarray, n_classes: int, chosen: np.ndarray, penalty: Penalty) -> Machine:
    """Fits the graphs at the positions `chosen`. Two classes need one output, which is positive for the second."""
    positives = [1] if n_classes == 2 else range(n_classes)
    machine = Machine(np.zeros((len(positives), len(classes))), np.zeros(len(positives)))
    own = np.empty((len(chosen), len(chosen)))
    for row, position in enumerate(chosen):
        own[row] = gram[position].take(chosen)
    own.flat[:: len(own) + 1] += penalty.ridge
    for output, positive in enumerate(positives):
        targets = classes[chosen] == positive
        if targets.all() or not targets.any():
            machine.intercepts[output] = 1 if targets.any() else -1
            continue
        with config_context(assume_finite=True, skip_parameter_validation=True):
            svm = SVC(C=penalty.bound, kernel="precomputed", max_iter=_MOST_ITERATIONS).fit(own, targets)
        machine.coefficients[output, chosen[svm.support_]] = svm.dual_coef_[0]
        machine.intercepts[output] = svm.intercept_[0]
    return machine


class Trial(NamedTuple):
    merit: float  # minus the log loss of the held-out probabilities
    penalty: Penalty
    machines: list[Machine]  # one without each fold
    held_out: np.ndarray  # a row a graph, by the machine that never saw it: decision values, then the closest support


def best_trial(
    gram: np.ndarray, classes: np.ndarray, n_classes: int, folds: np.ndarray, n_folds: int, penalties: Sequence[Penalty]
) -> Trial:
    def trial(penalty: Penalty) -> Trial:
        machines = each(
            lambda fold: fit_machine(gram, classes, n_classes, np.flatnonzero(folds != fold), penalty),
            range(n_folds),
            _FITS_AT_ONCE,
        )
        held_out = np.empty((len(classes), len(machines[0].intercepts) + 1))
        for fold, machine in enumerate(machines):
            values = gram[folds == fold][:, machine.support]
            held_out[folds == fold] = machine.judged(expand(values, machine.coefficients[:, machine.support]))
        decisions = held_out[:, :-1]
        probabilities = fit_calibration(decisions, classes, n_classes).probabilities(decisions)
        return Trial(-log_loss(probabilities, classes), penalty, machines, held_out)

    return max(map(trial, penalties), key=lambda tried: tried.merit)


def shards(classes: np.ndarray) -> list[np.ndarray]:
    """Positions for each of the machines that are averaged. Small classes go to them all; large ones are dealt out."""
    if len(classes) <= MOST_GRAPHS_A_MACHINE:
        return [np.arange(len(classes))]
    counts = np.bincount(classes)
    is_shared = (counts <= MOST_GRAPHS_A_MACHINE / (2 * len(counts)))[classes]
    dealt = np.random.default_rng(0).permutation(np.flatnonzero(~is_shared))
    dealt = dealt[np.argsort(classes[dealt], kind="stable")]
    count = -(-len(dealt) // (MOST_GRAPHS_A_MACHINE - is_shared.sum()))
    return [np.union1d(np.flatnonzero(is_shared), dealt[shard::count]) for shard in range(count)]


def fit_machines(
    kernel: Kernel,
    rows: Rows,
    classes: np.ndarray,
    folds: np.ndarray,
    penalties: Sequence[Penalty],
    step: Callable[[], object],
) -> tuple[Machine, Penalty, np.ndarray]:
    """The machine on all the graphs, its penalty, and what `Trial.held_out` holds."""
    n_classes, n_folds, parts = int(classes.max()) + 1, int(folds.max()) + 1, shards(classes)
    outputs = 1 if n_classes == 2 else n_classes
    totals = [Machine(np.zeros((outputs, len(classes))), np.zeros(outputs)) for _ in range(n_folds + 1)]
    for part in parts:
        gram = kernel.gram(rows.take(part))
        _, penalty, machines, held_out = best_trial(gram, classes[part], n_classes, folds[part], n_folds, penalties)
        machines.append(fit_machine(gram, classes[part], n_classes, np.arange(len(part)), penalty))
        penalties = [penalty]  # the first shard chooses for all
        for total, machine in zip(totals, machines, strict=True):
            total.coefficients[:, part] += machine.coefficients / len(parts)
            total.intercepts[:] += machine.intercepts / len(parts)
        del gram
        step()
    return totals[-1], penalty, held_out if len(parts) == 1 else _judge_across_shards(kernel, rows, folds, totals[:-1])


def _judge_across_shards(kernel: Kernel, rows: Rows, folds: np.ndarray, machines: list[Machine]) -> np.ndarray:
    held_out = np.empty((rows.n_graphs, len(machines[0].intercepts) + 1))

    def judge(fold: int) -> None:
        machine, held = machines[fold], np.flatnonzero(folds == fold)
        score = kernel.scorer(rows.take(machine.support), machine.coefficients[:, machine.support])
        for start in range(0, len(held), _GRAPHS_AT_ONCE):
            some = held[start : start + _GRAPHS_AT_ONCE]
            held_out[some] = machine.judged(score(rows.take(some)))

    each(judge, range(len(machines)))
    return held_out
