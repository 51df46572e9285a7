"""A molecule's parent: its largest organic fragment, neutralised. Counter-ions would otherwise sway the label."""

import numpy as np

from streamer.colours import refine
from streamer.graph import NO_WEIGHTS, Batch
from streamer.jit import kernel
from streamer.labels import CHARGE_OFFSET, CHARGE_SHIFT, ELEMENT_MASK, HYDROGEN_MASK, HYDROGEN_SHIFT, mix

_CARBON = 6
_SALT_METALS = (3, 11, 12, 19, 20, 37, 38, 55, 56)  # groups 1 and 2, whose salts are often drawn with a bond
_ACID_ATOMS = (7, 8, 9, 15, 16, 17, 34, 35, 53)
_A_PROTON = (1 << CHARGE_SHIFT) + (1 << HYDROGEN_SHIFT)


def parents(batch: Batch) -> tuple[Batch, np.ndarray]:
    """The parents, and a mask of the atoms that they keep."""
    node_ptr, indptr, indices, atoms, bonds, kept = _parents(
        batch.node_ptr, batch.indptr, batch.indices, batch.node_labels, batch.edge_labels
    )
    return Batch(node_ptr, indptr, indices, NO_WEIGHTS, atoms, bonds, batch.flags), kept


@kernel(inline="always")
def _charge(atom: int) -> int:
    return (atom >> CHARGE_SHIFT) - CHARGE_OFFSET


@kernel
def _is_ionic(atom: int, other: int) -> bool:
    """Whether `other` is a metal that `atom` holds as a salt."""
    return other & ELEMENT_MASK in _SALT_METALS and atom & ELEMENT_MASK in _ACID_ATOMS


@kernel
def _neutral(indptr: np.ndarray, indices: np.ndarray, atoms: np.ndarray, node: int) -> int:
    """Adds or takes protons, but not where a neighbour's opposite charge is part of the group, as in nitro."""
    atom, charge, balanced = atoms[node], _charge(atoms[node]), False
    for entry in range(indptr[node], indptr[node + 1]):
        other = atoms[indices[entry]]
        if _is_ionic(atom, other):
            atom += 1 << HYDROGEN_SHIFT
        else:
            balanced |= charge * _charge(other) < 0
    if balanced or not (atom & ELEMENT_MASK in _ACID_ATOMS or (atom & ELEMENT_MASK == _CARBON and charge < 0)):
        return atom
    return atom - _A_PROTON * min(charge, atom >> HYDROGEN_SHIFT & HYDROGEN_MASK)


@kernel
def _label_fragments(
    indptr: np.ndarray, indices: np.ndarray, atoms: np.ndarray, fragments: np.ndarray, stack: np.ndarray
) -> int:
    count = 0
    for seed in range(len(indptr) - 1):
        if fragments[seed] >= 0:
            continue
        fragments[seed], stack[0], height = count, seed, 1
        while height:
            height -= 1
            node = stack[height]
            for entry in range(indptr[node], indptr[node + 1]):
                other = indices[entry]
                if fragments[other] < 0 and not (
                    _is_ionic(atoms[node], atoms[other]) or _is_ionic(atoms[other], atoms[node])
                ):
                    fragments[other], stack[height] = count, other
                    height += 1
        count += 1
    return count


@kernel
def _best_fragment(
    indptr: np.ndarray, indices: np.ndarray, bonds: np.ndarray, atoms: np.ndarray, fragments: np.ndarray, count: int
) -> int:
    """Organic before inorganic, then most atoms, most carbons, and a hash that ignores the order of writing."""
    n = len(indptr) - 1
    colours, spare, ranks = np.empty(n, np.int64), np.empty(n, np.int64), np.zeros((count, 3), np.int64)
    for node in range(n):
        colours[node] = mix(atoms[node])
    for _ in range(4):
        refine(indptr, indices, bonds, colours, spare)
        colours, spare = spare, colours
    for node in range(n):
        ranks[fragments[node], 0] += 1
        ranks[fragments[node], 1] += atoms[node] & ELEMENT_MASK == _CARBON
        ranks[fragments[node], 2] += colours[node]
    best, best_rank = 0, (0, 0, 0, 0)
    for fragment in range(count):
        rank = (min(ranks[fragment, 1], 1), ranks[fragment, 0], ranks[fragment, 1], ranks[fragment, 2])
        if rank > best_rank:
            best, best_rank = fragment, rank
    return best


@kernel
def _parents(
    node_ptr: np.ndarray, indptr: np.ndarray, indices: np.ndarray, atoms: np.ndarray, bonds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    new_node_ptr, new_indptr, new_indices = np.zeros_like(node_ptr), np.zeros_like(indptr), np.empty_like(indices)
    new_atoms, new_bonds, kept = np.empty_like(atoms), np.empty_like(bonds), np.empty(len(atoms), np.bool_)
    all_fragments, numbers, neutral = np.full(len(atoms), -1), np.empty_like(atoms), np.empty_like(atoms)
    n_nodes = n_entries = 0
    for graph in range(len(node_ptr) - 1):
        first, n = node_ptr[graph], node_ptr[graph + 1] - node_ptr[graph]
        rows, own, fragments = indptr[first : first + n + 1], atoms[first:], all_fragments[first:]
        count, best = _label_fragments(rows, indices, own, fragments, numbers), 0
        for node in range(n):
            neutral[node] = own[node] if count == 1 and not _charge(own[node]) else _neutral(rows, indices, own, node)
        if count > 1:
            best = _best_fragment(rows, indices, bonds, neutral, fragments, count)
        size = 0
        for node in range(n):
            kept[first + node], numbers[node] = fragments[node] == best, size
            size += fragments[node] == best
        for node in range(n):
            if fragments[node] != best:
                continue
            for entry in range(rows[node], rows[node + 1]):
                if fragments[indices[entry]] == best:
                    new_indices[n_entries], new_bonds[n_entries] = numbers[indices[entry]], bonds[entry]
                    n_entries += 1
            new_atoms[n_nodes], new_indptr[n_nodes + 1] = neutral[node], n_entries
            n_nodes += 1
        new_node_ptr[graph + 1] = n_nodes
    return (
        new_node_ptr,
        new_indptr[: n_nodes + 1],
        new_indices[:n_entries],
        new_atoms[:n_nodes],
        new_bonds[:n_entries],
        kept,
    )
