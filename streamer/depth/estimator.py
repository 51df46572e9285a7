"""The depth-based matching kernel as a scikit-learn transformer."""

from typing import Any, Self

import numpy as np
from joblib import effective_n_jobs
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from streamer.depth.api import represent_with
from streamer.depth.matching import match, normalised
from streamer.depth.representations import Representations
from streamer.errors import StreamerError
from streamer.formats.objects import as_batch


class DepthKernel(TransformerMixin, BaseEstimator):
    """Counts the vertices that each graph matches in each reference graph (Bai and Hancock).

    `entropy` is "shannon", "von_neumann" or "von_neumann_quadratic". `normalize` divides by the geometric mean of the
    two graphs' values with themselves. The kernel is symmetric, but not positive definite.
    """

    def __init__(
        self, layers: int = 10, normalize: bool = False, entropy: str = "shannon", n_jobs: int | None = -1
    ) -> None:
        self.layers = layers
        self.normalize = normalize
        self.entropy = entropy
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        batch = as_batch(X)
        if not batch.n_graphs:
            raise StreamerError("the reference set is empty")
        self.references_ = represent_with(batch, self.layers, self.entropy)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Kernel values, graphs x references."""
        check_is_fitted(self)
        return self._values(represent_with(as_batch(X), self.references_.vectors.shape[1], self.entropy))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        """The Gram matrix."""
        return self.fit(X)._values(self.references_)

    def _values(self, graphs: Representations) -> np.ndarray:
        worth_threads = len(graphs.counts) * len(self.references_.counts) > 10**8
        matched = match(graphs, self.references_, effective_n_jobs(self.n_jobs) if worth_threads else 1)
        return normalised(matched, graphs.sizes, self.references_.sizes) if self.normalize else matched.astype(float)
