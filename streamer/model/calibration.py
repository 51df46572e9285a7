"""From held-out decision values to probabilities, and to thresholds that keep rare classes from being missed."""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

# A weak prior that a decision value of 1 means about 88%. It matters only where there are a handful of graphs.
_USUAL_SLOPE = 1.0
_PRIOR_WEIGHT = 4.0
_LEAST_SLOPE = 1e-3
_THRESHOLD_FACTORS = 2.0 ** np.linspace(-1.5, 1.5, 13)


class Calibration(NamedTuple):
    slope: float
    biases: np.ndarray

    def probabilities(self, decisions: np.ndarray) -> np.ndarray:
        return softmax(self.slope * by_class(decisions) + self.biases, axis=1)


def by_class(decisions: np.ndarray) -> np.ndarray:
    return np.hstack((-decisions, decisions)) if decisions.shape[1] == 1 else decisions


def log_loss(probabilities: np.ndarray, classes: np.ndarray) -> float:
    return float(-np.log(probabilities[np.arange(len(classes)), classes].clip(1e-15)).mean())


def fit_calibration(decisions: np.ndarray, classes: np.ndarray, n_classes: int) -> Calibration:
    """Platt's method, with one slope for all classes and a bias for each, so that many classes cannot overfit it."""
    scores, targets = by_class(decisions), np.eye(n_classes)[classes]
    counts = np.bincount(classes, minlength=n_classes)
    # A class's only graph was unknown to the machine that judged it, which says nothing of the final machine.
    scores, targets = scores[counts[classes] > 1], targets[counts[classes] > 1]
    usual = np.append(_USUAL_SLOPE, np.zeros(n_classes))

    def loss(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(parameters[0] * scores + parameters[1:], axis=1)
        errors, straying = np.exp(logs) - targets, parameters - usual
        gradient = np.append((errors * scores).sum(), errors.sum(axis=0)) + _PRIOR_WEIGHT * straying
        return -(targets * logs).sum() + _PRIOR_WEIGHT / 2 * straying @ straying, gradient

    if not len(scores):
        return Calibration(_USUAL_SLOPE, usual[1:])
    bounds = [(_LEAST_SLOPE, None)] + [(None, None)] * n_classes
    fitted = minimize(loss, usual, jac=True, method="L-BFGS-B", bounds=bounds).x
    return Calibration(float(fitted[0]), fitted[1:])


def balanced_thresholds(probabilities: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Starts from the classes' shares, which are best if the probabilities are right, and tunes one class at a time."""
    counts = np.bincount(classes, minlength=probabilities.shape[1])
    thresholds = counts / len(classes)
    for option in np.argsort(counts)[:-1]:
        multiples = probabilities / thresholds
        own = multiples[:, option].copy()
        multiples[:, option] = 0
        rival, rival_right = multiples.max(axis=1), multiples.argmax(axis=1) == classes
        recalls = [
            (np.where(own / factor > rival, classes == option, rival_right) / counts[classes]).sum()
            for factor in _THRESHOLD_FACTORS
        ]
        # A move must gain more than one graph of the class, or it follows noise.
        smoothed = np.convolve(np.pad(recalls, 1, "edge"), np.ones(3) / 3, "valid")
        thresholds[option] *= _THRESHOLD_FACTORS[
            np.argmax(smoothed - np.abs(np.log2(_THRESHOLD_FACTORS)) / counts[option])
        ]
    return thresholds / thresholds.sum()
