"""Choosing the settings of the two papers' own methods by an SVM's cross-validated log loss."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from streamer.depth.matching import match
from streamer.depth.representations import Representations
from streamer.graph import Batch
from streamer.model.euclidean import squared_distances_to
from streamer.model.kernels import Kernel, MatchingKernel, SpectrumKernel
from streamer.model.parallel import each
from streamer.model.svm import Penalty, best_trial, penalties_for

SETTINGS = {"fgsd": (1e-3, 1e-4, 1e-5), "depth": (2, 4, 7, 10)}  # bin widths, and layers
_GAMMA_FACTORS = (0.03, 0.3, 3.0, 30.0)  # over the median squared distance
_NO_SIMILARITIES = np.empty((0, 0), np.float32)


def select_published(
    preset: str, sample: Batch, classes: np.ndarray, folds: np.ndarray, step: Callable[[], object]
) -> tuple[Kernel, Penalty]:
    """Wider bins and fewer layers are tried first, and so win a tie."""
    n_classes = classes.max() + 1
    penalties = penalties_for(preset, n_classes)

    def best_with(setting: float) -> tuple[float, Kernel, Penalty]:
        tried = []
        for kernel, gram in KERNELS[preset](sample, setting):
            trial = best_trial(gram, classes, n_classes, folds, folds.max() + 1, penalties)
            tried.append((trial.merit, kernel, trial.penalty))
            step()
        return max(tried, key=lambda option: option[0])

    return max(each(best_with, SETTINGS[preset]), key=lambda option: option[0])[1:]


def spectrum_kernels(
    sample: Batch, bin_width: float, factors: Sequence[float] = _GAMMA_FACTORS
) -> Iterator[tuple[Kernel, np.ndarray]]:
    rows = SpectrumKernel(bin_width, 1.0).describe(sample, _NO_SIMILARITIES).rows
    distances = squared_distances_to(rows)(rows)
    typical = float(np.median(distances[distances > 0])) if distances.any() else 1.0
    for factor in factors:
        yield SpectrumKernel(bin_width, factor / typical), np.exp(-factor / typical * distances)


def _matching_kernels(sample: Batch, layers: float) -> Iterator[tuple[Kernel, np.ndarray]]:
    graphs = Representations(*MatchingKernel(int(layers), True).describe(sample, _NO_SIMILARITIES).rows)
    matched = match(graphs, graphs)
    for kernel in (MatchingKernel(int(layers), True), MatchingKernel(int(layers), False, float(graphs.sizes.mean()))):
        yield kernel, kernel.scaled(matched, graphs.sizes, graphs.sizes)


KERNELS: dict[str, Callable[[Batch, float], Iterator[tuple[Kernel, np.ndarray]]]] = {
    "fgsd": spectrum_kernels,
    "depth": _matching_kernels,
}
