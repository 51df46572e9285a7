"""FGSD histograms as a scikit-learn transformer."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import scipy.sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamer.errors import Refusal, StreamerError
from streamer.formats.objects import as_batch
from streamer.spectral.histograms import Histograms, histograms
from streamer.spectral.kinds import Function, as_kind
from streamer.spectral.pairs import SAMPLE


class FGSD(TransformerMixin, BaseEstimator):
    """Turns graphs into a sparse matrix of their `spectral_histogram` counts, a row a graph.

    There is a column for each bin that a training graph uses; `bins_` lists them, ascending. Pairs that fall in any
    other bin are left out by `transform`, as a vectoriser leaves out unseen words.
    """

    def __init__(
        self,
        kind: str | Function = "harmonic",
        bin_width: float = 1e-3,
        method: str = "auto",
        *,
        power: float | None = None,
        time: float | None = None,
        coefficients: Sequence[float] | None = None,
        normalized: bool = False,
        sample: int = SAMPLE,
    ) -> None:
        self.kind = kind
        self.bin_width = bin_width
        self.method = method
        self.power = power
        self.time = time
        self.coefficients = coefficients
        self.normalized = normalized
        self.sample = sample

    def fit(self, X: Iterable[Any], y: object = None) -> "FGSD":
        self._learn_bins(self._histograms(X))
        return self

    def transform(self, X: Iterable[Any]) -> scipy.sparse.csr_matrix:
        check_is_fitted(self)
        return self._matrix(self._histograms(X))

    def fit_transform(self, X: Iterable[Any], y: object = None) -> scipy.sparse.csr_matrix:
        found = self._histograms(X)
        self._learn_bins(found)
        return self._matrix(found)

    def get_feature_names_out(self, input_features: object = None) -> np.ndarray:
        check_is_fitted(self)
        return np.array([f"bin{number}" for number in self.bins_.tolist()], object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.two_d_array = False
        return tags

    def _histograms(self, graphs: Iterable[Any]) -> Histograms:
        kind = as_kind(self.kind, self.power, self.time, self.coefficients, self.normalized)
        found = histograms(as_batch(graphs), kind, self.bin_width, self.method, sample=self.sample)
        if found.refusals:
            first = min(found.refusals)
            raise Refusal(found.refusals[first].code, f"graph {first}: {found.refusals[first]}")
        return found

    def _learn_bins(self, found: Histograms) -> None:
        if not len(found.bins):
            raise StreamerError("FGSD needs at least one graph to fit")
        self.bins_ = (
            np.flatnonzero(np.bincount(found.bins)) if _is_compact(found.bins, found) else _distinct(found.bins)
        )

    def _matrix(self, found: Histograms) -> scipy.sparse.csr_matrix:
        if _is_compact(self.bins_, found):
            table = np.full(self.bins_[-1] + 2, -1, np.int32)
            table[self.bins_] = np.arange(len(self.bins_))
            columns = table.take(found.bins, mode="clip")
        else:
            columns = np.searchsorted(self.bins_, found.bins)
            columns[self.bins_.take(columns, mode="clip") != found.bins] = -1
        counts, pointers, unseen = found.counts.astype(np.float64), found.pointers, np.flatnonzero(columns < 0)
        if len(unseen):
            counts, columns = np.delete(counts, unseen), np.delete(columns, unseen)
            pointers = pointers - np.searchsorted(unseen, pointers)
        return scipy.sparse.csr_matrix((counts, columns, pointers), shape=(len(pointers) - 1, len(self.bins_)))


def _is_compact(bins: np.ndarray, found: Histograms) -> bool:
    """Whether a table with a cell for every bin costs less than sorting and searching."""
    return bins.max() < 8 * len(found.bins)


def _distinct(bins: np.ndarray) -> np.ndarray:
    ordered = np.sort(bins)
    return ordered[np.append(True, ordered[1:] != ordered[:-1])]
