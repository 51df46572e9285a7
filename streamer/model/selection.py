"""Which histograms a data set needs.

A kernel is judged by the variance of the classes that kernel ridge regression explains when each group of graphs is
left out in turn. One matrix inverse gives that exactly, and it is far less noisy than an SVM's accuracy.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.linalg import lapack

from streamer.graph import Batch
from streamer.model.blocks import DEPTH_BLOCK, Block, Scope
from streamer.model.kernels import HistogramKernel
from streamer.model.parallel import each
from streamer.model.rows import Rows

_RIDGES = (0.1, 0.3, 1.0)
_SHORTLIST = 8
_MOST_PICKS = 4
_DEPTH_WEIGHTS = (0.1, 0.25)
# Doubling the time that a graph takes must explain this much more variance. Less than that is a tie.
_PRICE_OF_DOUBLING = 0.004
_MOST_FEATURES = 4000  # a graph, on average: more are too rarely shared to teach anything
_MOST_NANOSECONDS = 20e6
_TRIAL_GRAPHS = 32


class Judge:
    def __init__(self, classes: np.ndarray, groups: np.ndarray) -> None:
        targets = (classes[:, None] == np.unique(classes)).astype(np.float32)
        self._targets = targets - targets.mean(axis=0)
        sizes = np.bincount(groups)[groups]
        order = np.lexsort((groups, sizes))
        self._groups_by_size = [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]

    def __call__(self, gram: np.ndarray, ridge: float) -> float:
        """The residuals of a group I left out are inverse[I, I]⁻¹ (inverse @ targets)[I]."""
        matrix = np.array(gram, np.float32, order="C").T
        matrix.flat[:: len(matrix) + 1] += ridge
        factor, failed = lapack.spotrf(matrix, lower=True, overwrite_a=True)
        if failed:
            return -np.inf
        lower = lapack.spotri(factor, lower=True, overwrite_c=True)[0]
        weights = lower @ self._targets + lower.T @ self._targets - lower.diagonal()[:, None] * self._targets
        error = 0.0
        for members in self._groups_by_size:
            rows, columns = members[:, :, None], members[:, None, :]
            inverse = lower[np.maximum(rows, columns), np.minimum(rows, columns)]
            error += float((np.linalg.solve(inverse, weights[members]) ** 2).sum())
        return 1 - error / float((self._targets**2).sum())


def select_histograms(
    sample: Batch,
    similarities: np.ndarray,
    judge: Judge,
    candidates: Sequence[Block],
    step: Callable[[], object],
) -> HistogramKernel:
    """Adds the best block, again and again, while it earns its cost. A block picked twice weighs double."""
    sizes = sample.node_counts.clip(max=1024).astype(float)
    edges = float(sample.edge_counts.mean())

    def features(block: Block, positions: np.ndarray) -> Rows:
        return HistogramKernel([block], [1.0]).describe(sample.take(positions), similarities[positions]).rows

    def measure(block: Block) -> tuple[np.ndarray, float] | None:
        """The block's Gram matrix, and roughly the nanoseconds that it adds to a graph."""
        step()
        visits = {Scope.NODES: 10 * sizes, Scope.EDGES: 5 * edges, Scope.BIHARMONIC_PAIRS: sizes**3 / 16 + sizes**2}
        work = float(np.mean(visits.get(Scope(block.scope), sizes**2 * (1 if block.left == block.right else 2))))
        trial = np.arange(0, sample.n_graphs, max(1, sample.n_graphs // _TRIAL_GRAPHS))
        if work > _MOST_NANOSECONDS or len(features(block, trial).keys) > _MOST_FEATURES * len(trial):
            return None
        rows = features(block, np.arange(sample.n_graphs))
        return HistogramKernel([block], [1.0]).gram(rows), 1000 + work + 50 * len(rows.keys) / sample.n_graphs

    measured = {block: found for block, found in zip(candidates, each(measure, candidates), strict=True) if found}
    unavoidable = 15_000 + float(np.mean(sizes**2)) + 40 * edges

    def blend(picks: Sequence[Block]) -> np.ndarray:
        return sum(measured[block][0] for block in picks) / np.float32(len(picks))  # type: ignore[return-value]

    def merit(picks: Sequence[Block]) -> float:
        step()
        cost = unavoidable + sum(measured[block][1] for block in set(picks))
        return judge(blend(picks), ridge) - _PRICE_OF_DOUBLING * float(np.log2(cost))

    everything = blend(list(measured))
    ridge = _RIDGES[int(np.argmax(each(lambda value: judge(everything, value), _RIDGES)))]
    picks: list[Block] = []
    options, best = list(measured), -np.inf
    while len(picks) < _MOST_PICKS:
        merits = np.array(each(lambda block: merit([*picks, block]), options))
        ranking = np.argsort(-merits, kind="stable")
        if picks and merits[ranking[0]] <= best + 1e-4:
            break
        best = merits[ranking[0]]
        picks.append(options[ranking[0]])
        if len(picks) > 1:  # a block that is weak alone may still be the best second
            options = list(dict.fromkeys([*picks, *(options[place] for place in ranking[:_SHORTLIST])]))[:_SHORTLIST]

    histograms = blend(picks)
    depth = HistogramKernel([DEPTH_BLOCK], [1.0]).gram(features(DEPTH_BLOCK, np.arange(sample.n_graphs)))
    shares = (0.0, *_DEPTH_WEIGHTS)
    explained = np.array(each(lambda share: judge((1 - share) * histograms + share * depth, ridge), shares))
    depth_share = shares[int(np.argmax(explained - 1e-3 * np.sign(shares)))]
    weights = {block: picks.count(block) / len(picks) * (1 - depth_share) for block in picks}
    if depth_share:
        weights[DEPTH_BLOCK] = depth_share
    return HistogramKernel(list(weights), list(weights.values()))
