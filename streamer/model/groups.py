"""Which graphs belong together in validation, and folds that keep them so."""

import numpy as np

from streamer.colours import refine
from streamer.graph import Batch
from streamer.jit import kernel
from streamer.labels import HYDROGEN_SHIFT, mix
from streamer.model.blocks import IDENTITY_BLOCKS
from streamer.model.histograms import block_table, count_histograms

_GRAPHS_AT_ONCE = 4096


def identity_groups(prepared: Batch) -> np.ndarray:
    """The same number for graphs that neither colour refinement nor harmonic distances can tell apart."""
    table, digests = block_table(IDENTITY_BLOCKS), np.zeros(prepared.n_graphs, np.int64)
    for start in range(0, prepared.n_graphs, _GRAPHS_AT_ONCE):
        some = prepared.span(start, min(start + _GRAPHS_AT_ONCE, prepared.n_graphs))
        rows = count_histograms(some, np.empty((some.n_graphs, 0), np.float32), table).rows
        totals = np.append(0, np.cumsum(rows.keys * (2 * rows.values.astype(np.int64) + 1)))
        digests[start : start + some.n_graphs] = np.diff(totals[rows.pointers]) + some.node_counts
    return np.unique(digests, return_inverse=True)[1]


def scaffold_groups(molecules: Batch, identities: np.ndarray) -> np.ndarray:
    """The same number for molecules with the same rings and linkers. One with no ring goes with its duplicates."""
    digests = _scaffold_digests(
        molecules.node_ptr, molecules.indptr, molecules.indices, molecules.node_labels, molecules.edge_labels
    )
    return np.unique(np.where(digests == 0, identities, digests), return_inverse=True)[1]


def can_be_split(groups: np.ndarray, n_folds: int) -> bool:
    """Whether folds of whole groups leave enough to train and to test on."""
    sizes = np.bincount(groups)
    return bool(np.count_nonzero(sizes) >= 2 * n_folds and 3 * sizes.max() <= len(groups))


def grouped_folds(classes: np.ndarray, groups: np.ndarray, n_folds: int) -> np.ndarray:
    """A fold for each graph. Whole groups go, the largest first, to the fold that most lacks their classes.

    scikit-learn's StratifiedGroupKFold does the same, but takes minutes on tens of thousands of groups.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    members = np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])
    shuffled = np.random.default_rng(0).permutation(len(members))
    shares = 1 / np.bincount(classes).clip(1)
    filled, sizes, folds = np.zeros((len(shares), n_folds)), np.zeros(n_folds), np.empty(len(classes), np.int64)
    for group in shuffled[np.argsort(-np.bincount(groups)[shuffled], kind="stable")]:
        own = classes[members[group]]
        fold = folds[members[group]] = np.argmin(shares[own] @ filled[own] + 1e-12 * sizes)
        np.add.at(filled[:, fold], own, shares[own])
        sizes[fold] += len(own)
    return folds


def even_sample(classes: np.ndarray, size: int) -> np.ndarray:
    """At most `size` positions, in order, with the classes as equal in number as their sizes allow."""
    shuffled = np.random.default_rng(0).permutation(len(classes))
    by_class = shuffled[np.argsort(classes[shuffled], kind="stable")]
    turns = np.arange(len(classes)) - np.searchsorted(classes[by_class], classes[by_class])
    return np.sort(by_class[np.argsort(turns, kind="stable")[:size]])


@kernel
def _scaffold_digests(
    node_ptr: np.ndarray, indptr: np.ndarray, indices: np.ndarray, atoms: np.ndarray, bonds: np.ndarray
) -> np.ndarray:
    """Strips chains an end atom at a time, and hashes what is left by colour refinement (Bemis and Murcko)."""
    digests = np.zeros(len(node_ptr) - 1, np.int64)
    for graph in range(len(digests)):
        first, n = node_ptr[graph], node_ptr[graph + 1] - node_ptr[graph]
        rows, degrees = indptr[first : first + n + 1], np.empty(n, np.int64)
        for node in range(n):
            degrees[node] = rows[node + 1] - rows[node]
        for start in range(n):
            node = start
            while degrees[node] == 1:
                degrees[node], entry = 0, rows[node]
                while not degrees[indices[entry]]:
                    entry += 1
                node = indices[entry]
                degrees[node] -= 1

        core_rows, core_indices = np.zeros(n + 1, np.int64), np.empty(rows[n] - rows[0], np.int32)
        core_bonds, colours, spare = np.empty(len(core_indices), np.int64), np.empty(n, np.int64), np.empty(n, np.int64)
        for node in range(n):
            colours[node], end = mix(atoms[first + node] & ((1 << HYDROGEN_SHIFT) - 1)), core_rows[node]
            for entry in range(rows[node], rows[node + 1]):
                if degrees[node] and degrees[indices[entry]]:
                    core_indices[end], core_bonds[end] = indices[entry], bonds[entry] if len(bonds) else 0
                    end += 1
            core_rows[node + 1] = end
        for _ in range(8):
            refine(core_rows, core_indices, core_bonds, colours, spare)
            colours, spare = spare, colours
        for node in range(n):
            digests[graph] += colours[node] if degrees[node] else 0
    return digests
