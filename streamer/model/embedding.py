"""Graphs as points: a model's features, and kernel PCA."""

from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import eigsh
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score, rand_score

from streamer.graph import Batch
from streamer.model.blocks import plain_blocks
from streamer.model.dataset import Dataset
from streamer.model.groups import even_sample
from streamer.model.kernels import HistogramKernel, Kernel, MatchingKernel
from streamer.model.model import Model
from streamer.model.published import spectrum_kernels
from streamer.model.rows import Rows
from streamer.model.training import Recipe, raise_first

MOST_LANDMARKS = 2000  # axes are found among so many graphs, and the rest are projected on them
_GRAPHS_AT_ONCE = 1024
_PLAIN_WIDTH, _PLAIN_LAYERS = 1e-3, 10


@dataclass(frozen=True)
class Embedding:
    kernel: Kernel
    rows: Rows

    def coordinates(self, dimensions: int) -> np.ndarray:
        """Kernel PCA. Only positive eigenvalues give axes, as the depth kernel has negative ones too."""
        landmarks = self._landmarks()
        compare = self.kernel.against(landmarks)
        gram = np.asarray(compare(landmarks), np.float64)
        means, size = gram.mean(axis=0), len(gram)
        centred = gram - means - means[:, None] + means.mean()
        if 10 * dimensions < size and centred.any():
            values, vectors = eigsh(centred, dimensions, which="LA", v0=np.random.default_rng(0).random(size))
        else:
            values, vectors = linalg.eigh(centred)
        order = np.argsort(-values)[:dimensions]
        order = order[values[order] > 1e-6]
        axes = np.zeros((size, dimensions))
        axes[:, : len(order)] = vectors[:, order] / np.sqrt(values[order])
        axes *= np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(dimensions)])
        return ((gram if size == self.rows.n_graphs else self._compared(landmarks)) - means) @ axes

    def features(self) -> sparse.csr_array:
        """A row a graph: histogram cells, or for the depth kernel its values with the landmarks."""
        if isinstance(self.kernel, MatchingKernel):
            return sparse.csr_array(self._compared(self._landmarks()))
        keys, columns = np.unique(self.rows.keys, return_inverse=True)
        shape = (self.rows.n_graphs, len(keys))
        return sparse.csr_array(
            (self.rows.values.astype(np.float64), columns, self.rows.pointers), shape
        ).sorted_indices()

    def _landmarks(self) -> Rows:
        return self.rows.take(even_sample(np.zeros(self.rows.n_graphs, np.int64), MOST_LANDMARKS))

    def _compared(self, landmarks: Rows) -> np.ndarray:
        compare, count = self.kernel.against(landmarks), self.rows.n_graphs
        chunks = np.array_split(np.arange(count), -(-count // _GRAPHS_AT_ONCE))
        return np.vstack([compare(self.rows.take(chunk)) for chunk in chunks])


def embed(data: Dataset, recipe: Recipe, model: Model | None = None) -> Embedding:
    """With a model, its own kernel. Without, plain settings of the preset: the classes play no part."""
    if model is None:
        preparation, prepared = recipe.prepare(data)
        similarities = np.empty((len(data), 0), np.float32)
        kernel = _plain_kernel(recipe.preset, preparation.expects.node_labels, prepared)
    else:
        prepared, refusals = model.settings.preparation.apply(data.batch)
        raise_first(data, refusals)
        kernel, similarities = model.settings.kernel, model.neighbourhood.locate(prepared).similarities
    rows, _, refusals = kernel.describe(prepared, similarities)
    raise_first(data, refusals)
    return Embedding(kernel, rows)


def _plain_kernel(preset: str, node_labelled: bool, prepared: Batch) -> Kernel:
    if preset == "depth":
        return MatchingKernel(_PLAIN_LAYERS, normalize=True)
    if preset == "fgsd":
        sample = prepared.take(even_sample(np.zeros(prepared.n_graphs, np.int64), 256))
        return next(spectrum_kernels(sample, _PLAIN_WIDTH, factors=(1.0,)))[0]
    return HistogramKernel(list(plain_blocks(node_labelled)), [0.5, 0.5])


def cluster(points: np.ndarray, classes: np.ndarray, n_clusters: int) -> tuple[np.ndarray, float, float]:
    """k-means clusters, and their Rand index and adjusted Rand index against the classes."""
    n_clusters = min(n_clusters, len(np.unique(points, axis=0)))
    clusters = KMeans(n_clusters, n_init=10, random_state=0).fit_predict(points)
    return clusters, float(rand_score(classes, clusters)), float(adjusted_rand_score(classes, clusters))
