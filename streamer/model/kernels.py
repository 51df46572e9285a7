"""The three presets' SVM kernels: each makes its features, their Gram matrix, and a scorer over support vectors."""

from collections.abc import Callable

import msgspec
import numpy as np

from streamer.depth.matching import MOST_ROOTS, match, normalised
from streamer.depth.representations import Representations, represent
from streamer.graph import Batch
from streamer.model import tanimoto
from streamer.model.blocks import MOST_BLOCKS, Block
from streamer.model.histograms import Described, block_table, count_from, count_histograms, distances_of
from streamer.model.rows import Rows
from streamer.spectral.distances import PairDistances
from streamer.spectral.histograms import count_pairs, histograms
from streamer.spectral.pairs import pair_distances

# Features to a row a graph: Σ coefficient x kernel value for each output, and last the largest similarity.
Scorer = Callable[[Rows], np.ndarray]


def expand(values: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    """What a Scorer gives, from the kernel values."""
    return np.column_stack((values @ coefficients.T, values.max(axis=1))).astype(np.float32)


class _Kernel(msgspec.Struct, dict=True, tag_field="preset"):
    def describe(self, batch: Batch, similarities: np.ndarray, method: str = "auto") -> Described:
        raise NotImplementedError

    def against(self, support: Rows) -> Callable[[Rows], np.ndarray]:
        """A function that gives kernel values, graphs x support."""
        raise NotImplementedError

    def without(self, single: Batch, similarities: np.ndarray, nodes: np.ndarray) -> list[Rows]:
        """One graph's features, once for each of `nodes`, with that node's own part left out."""
        raise NotImplementedError

    def holds(self, rows: Rows) -> bool:
        """Whether stored features have the form that this kernel's unchecked loops rely on."""
        raise NotImplementedError

    def gram(self, rows: Rows) -> np.ndarray:
        return self.against(rows)(rows)

    def scorer(self, support: Rows, coefficients: np.ndarray) -> Scorer:
        compare = self.against(support)
        return lambda rows: expand(compare(rows), coefficients)


class HistogramKernel(_Kernel, tag="auto"):
    blocks: list[Block]
    weights: list[float]

    def __post_init__(self) -> None:
        if not 0 < len(self.blocks) == len(self.weights) <= MOST_BLOCKS:
            raise ValueError("a weight a block is needed")
        self.table = block_table(self.blocks)

    def describe(self, batch: Batch, similarities: np.ndarray, method: str = "auto") -> Described:
        return count_histograms(batch, similarities, self.table, method)

    def against(self, support: Rows) -> Callable[[Rows], np.ndarray]:
        index = tanimoto.build_index(support, np.array(self.weights))
        return lambda rows: tanimoto.similarities(rows, index, support.n_graphs)

    def scorer(self, support: Rows, coefficients: np.ndarray) -> Scorer:
        return self.expansion(support, coefficients).score

    def expansion(self, support: Rows, coefficients: np.ndarray) -> tanimoto.Expansion:
        index = tanimoto.build_index(support, np.array(self.weights))
        padded = np.zeros((len(coefficients), index.totals.shape[1]), np.float32)
        padded[:, : support.n_graphs] = coefficients
        return tanimoto.Expansion(index, padded)

    def without(self, single: Batch, similarities: np.ndarray, nodes: np.ndarray) -> list[Rows]:
        pairs = distances_of(single)
        return [
            count_from(single, _pairs_without(pairs, node), similarities[0], self.table, node)
            for node in nodes.tolist()
        ]

    def holds(self, rows: Rows) -> bool:
        forms = (rows.keys.ndim, rows.keys.dtype, rows.values.dtype) == (1, np.int64, np.uint8)
        return forms and bool((rows.keys & (MOST_BLOCKS - 1) < len(self.blocks)).all())

    def settings(self) -> list[str]:
        return [f"{weight:.2f} x {block}" for block, weight in zip(self.blocks, self.weights, strict=True)]


class SpectrumKernel(_Kernel, tag="fgsd"):
    """Verma and Zhang's method: a Gaussian kernel on plain histograms of the harmonic distance."""

    bin_width: float
    gamma: float

    def describe(self, batch: Batch, similarities: np.ndarray, method: str = "auto") -> Described:
        found = histograms(batch, bin_width=self.bin_width, method=method)
        return Described(Rows(found.pointers, found.bins, found.counts), found.methods, found.refusals)

    def against(self, support: Rows) -> Callable[[Rows], np.ndarray]:
        from streamer.model.euclidean import squared_distances_to

        distances = squared_distances_to(support)
        return lambda rows: np.exp(-self.gamma * distances(rows))

    def without(self, single: Batch, similarities: np.ndarray, nodes: np.ndarray) -> list[Rows]:
        pairs, n = pair_distances(single, bin_width=self.bin_width), len(single.node_labels)
        counted = (count_pairs(_pairs_without(pairs, node), n - 1, self.bin_width) for node in nodes)
        return [Rows(np.array([0, len(bins)]), bins, counts) for bins, counts in counted]

    def holds(self, rows: Rows) -> bool:
        return (rows.keys.ndim, rows.keys.dtype, rows.values.dtype) == (1, np.int64, np.int64)

    def settings(self) -> list[str]:
        return [f"harmonic distances in bins of {self.bin_width:g}, Gaussian kernel with gamma {self.gamma:.3g}"]


class MatchingKernel(_Kernel, tag="depth"):
    """Bai and Hancock's method. It is not positive definite, and the SVM takes it as it is."""

    layers: int
    normalize: bool
    unit: float = 1.0  # raw values are divided by the mean training size, so that C means the same either way

    def describe(self, batch: Batch, similarities: np.ndarray, method: str = "auto") -> Described:
        return Described(Rows(*represent(batch, self.layers, MOST_ROOTS)), np.zeros(batch.n_graphs, np.uint8), {})

    def against(self, support: Rows) -> Callable[[Rows], np.ndarray]:
        theirs = Representations(*support)

        def compare(rows: Rows) -> np.ndarray:
            ours = theirs if rows is support else Representations(*rows)
            return self.scaled(match(ours, theirs), ours.sizes, theirs.sizes)

        return compare

    def scaled(self, matched: np.ndarray, sizes: np.ndarray, their_sizes: np.ndarray) -> np.ndarray:
        return normalised(matched, sizes, their_sizes) if self.normalize else matched / self.unit

    def without(self, single: Batch, similarities: np.ndarray, nodes: np.ndarray) -> list[Rows]:
        from streamer.depth.api import grouped_representation

        whole, groups = grouped_representation(single, self.layers, "shannon")
        left = (whole.counts - np.array([node in group for group in groups]) for node in nodes)
        return [Rows(np.array([0, np.count_nonzero(n)]), whole.vectors[n > 0], n[n > 0]) for n in left]

    def holds(self, rows: Rows) -> bool:
        return holds_representations(rows, self.layers, np.float64, MOST_ROOTS)

    def settings(self) -> list[str]:
        return [f"depth-based matching kernel, {self.layers} layers, {'normalised' if self.normalize else 'raw'}"]


def _pairs_without(pairs: PairDistances, node: int) -> PairDistances:
    kept = pairs.nodes != node
    return msgspec.structs.replace(pairs, nodes=pairs.nodes[kept], distances=pairs.distances[np.ix_(kept, kept)])


def holds_representations(rows: Rows, layers: int, dtype: type, most_roots: int) -> bool:
    lengths = np.diff(rows.pointers)
    forms = (rows.keys.shape[1:], rows.keys.dtype, rows.values.dtype) == ((layers,), dtype, np.int32)
    return forms and bool(((lengths > 0) & (lengths <= most_roots)).all() and (rows.values > 0).all())


Kernel = HistogramKernel | SpectrumKernel | MatchingKernel
