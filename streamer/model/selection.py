"""Which histograms a data set needs.

A kernel is judged by the variance of the classes that kernel ridge regression explains when each group of graphs is
left out in turn. One matrix inverse gives that exactly, and it is far less noisy than an SVM's accuracy.
"""

from collections.abc import Callable, Sequence

import numpy as np

from streamer.graph import Batch
from streamer.model.blocks import DEPTH_BLOCK, MOST_BLOCKS, Block, Scope
from streamer.model.cholesky import inverse_root
from streamer.model.kernels import HistogramKernel
from streamer.model.parallel import each
from streamer.model.rows import Rows, stack
from streamer.spectral.pairs import SAMPLE

_RIDGES = (0.1, 0.3, 1.0)
_SHORTLIST = 8
_MOST_PICKS = 4
_DEPTH_WEIGHTS = (0.1, 0.25)
# Doubling the time that a graph takes must explain this much more variance. Less than that is a tie.
_PRICE_OF_DOUBLING = 0.004
_MOST_FEATURES = 4000  # a graph, on average: more are too rarely shared to teach anything
_MOST_NANOSECONDS = 500_000  # for the biharmonic distance, which takes n³ steps
_TRIAL_GRAPHS = 64


class Judge:
    def __init__(self, classes: np.ndarray, groups: np.ndarray) -> None:
        targets = (classes[:, None] == np.unique(classes)).astype(np.float32)
        self._targets = targets - targets.mean(axis=0)
        sizes = np.bincount(groups)[groups]
        order = np.lexsort((groups, sizes))
        self._groups_by_size = [order[sizes[order] == size].reshape(-1, size) for size in np.unique(sizes)]

    def __call__(self, gram: np.ndarray, ridge: float) -> float:
        """The residuals of a group I left out are inverse[I, I]⁻¹ (inverse @ targets)[I]."""
        root = inverse_root(gram, ridge)
        if root is None:
            return -np.inf
        weights, error = root @ (root.T @ self._targets), 0.0
        for members in self._groups_by_size:
            rows = root[members]
            inverse = rows @ rows.transpose(0, 2, 1)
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
    measured = _measure([*candidates, DEPTH_BLOCK], sample, similarities, step)
    depth = measured.pop(DEPTH_BLOCK)[0]
    unavoidable = 15_000 + float(np.mean(_sizes(sample) ** 2)) + 40 * float(sample.edge_counts.mean())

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
    shares = (0.0, *_DEPTH_WEIGHTS)
    explained = np.array(each(lambda share: judge((1 - share) * histograms + share * depth, ridge), shares))
    depth_share = shares[int(np.argmax(explained - 1e-3 * np.sign(shares)))]
    weights = {block: picks.count(block) / len(picks) * (1 - depth_share) for block in picks}
    if depth_share:
        weights[DEPTH_BLOCK] = depth_share
    return HistogramKernel(list(weights), list(weights.values()))


def _sizes(sample: Batch) -> np.ndarray:
    return sample.node_counts.clip(max=2 * SAMPLE).astype(float)


def _counting_nanoseconds(block: Block, sample: Batch) -> float:
    """An estimate from sizes. A timing would make the choice depend on the machine."""
    sizes = _sizes(sample)
    visits = {
        Scope.NODES: 10 * sizes,
        Scope.EDGES: 5 * sample.edge_counts,
        Scope.BIHARMONIC_PAIRS: sizes**3 / 16 + sizes**2,
    }
    return float(np.mean(visits.get(Scope(block.scope), sizes**2 * (1 if block.left == block.right else 2))))


def _measure(
    blocks: list[Block], sample: Batch, similarities: np.ndarray, step: Callable[[], object]
) -> dict[Block, tuple[np.ndarray, float]]:
    """The Gram matrix of each block that is worth trying, and roughly the nanoseconds that it adds to a graph."""

    def features(positions: np.ndarray) -> Rows:
        step()
        together = HistogramKernel(blocks, [1.0] * len(blocks))
        return together.describe(sample.take(positions), similarities[positions]).rows

    def gram_and_cost(number: int) -> tuple[np.ndarray, float]:
        step()
        alone = rows.block_alone(number, block_of)
        cost = 1000 + _counting_nanoseconds(blocks[number], sample) + 50 * len(alone.keys) / sample.n_graphs
        return HistogramKernel([blocks[number]], [1.0]).gram(alone), cost

    blocks = [
        block
        for block in blocks
        if block.scope != Scope.BIHARMONIC_PAIRS or _counting_nanoseconds(block, sample) <= _MOST_NANOSECONDS
    ]
    parts = np.array_split(np.random.default_rng(0).permutation(sample.n_graphs), -(-sample.n_graphs // _TRIAL_GRAPHS))
    counts = np.bincount(features(parts[0]).keys % MOST_BLOCKS, minlength=len(blocks)) / len(parts[0])
    blocks = [block for block, count in zip(blocks, counts, strict=True) if count <= _MOST_FEATURES]
    rows = stack(each(features, np.array_split(np.arange(sample.n_graphs), len(parts))))
    block_of = (rows.keys % MOST_BLOCKS).astype(np.uint8)
    return dict(zip(blocks, each(gram_and_cost, range(len(blocks))), strict=True))
