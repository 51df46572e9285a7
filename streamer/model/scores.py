"""How good some predictions are."""

import numpy as np
from sklearn.metrics import roc_auc_score

_CALIBRATION_BINS = 10


def confusion(truth: np.ndarray, predicted: np.ndarray, n_classes: int) -> np.ndarray:
    """Counts, true class x predicted class."""
    return np.bincount(truth * n_classes + predicted, minlength=n_classes**2).reshape(n_classes, n_classes)


def overall_scores(truth: np.ndarray, predicted: np.ndarray, probabilities: np.ndarray) -> dict[str, float]:
    """ROC-AUC is the mean over the classes present, each against the rest, and is left out if only one is."""
    present = np.unique(truth)
    scores = {
        "accuracy": float((truth == predicted).mean()),
        "balanced_accuracy": float(np.mean([(predicted[truth == option] == option).mean() for option in present])),
    }
    if len(present) > 1:
        scores["roc_auc"] = float(np.mean([roc_auc_score(truth == c, probabilities[:, c]) for c in present]))
    return scores


def reliability(truth: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each used tenth of the largest probability: its mean, how often that class was right, and the count."""
    claimed, right = probabilities.max(axis=1), probabilities.argmax(axis=1) == truth
    bins = np.minimum((claimed * _CALIBRATION_BINS).astype(int), _CALIBRATION_BINS - 1)
    counts = np.bincount(bins)
    used = counts > 0
    return np.bincount(bins, claimed)[used] / counts[used], np.bincount(bins, right)[used] / counts[used], counts[used]


def calibration_error(truth: np.ndarray, probabilities: np.ndarray) -> float:
    claimed, observed, counts = reliability(truth, probabilities)
    return float(np.average(np.abs(claimed - observed), weights=counts))
