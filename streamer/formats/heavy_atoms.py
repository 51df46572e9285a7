"""A batch of RDKit binaries to graphs of heavy atoms."""

from collections.abc import Sequence

import numpy as np

from streamer.formats.perception import SCRATCH_ROWS, perceive
from streamer.formats.rdkit_binary import (
    AROMATIC,
    ATOM_COLUMNS,
    CHARGE,
    ELEMENT,
    IMPLIED,
    ORDER,
    SMALLEST_ITEM,
    WRITTEN,
    unpack,
)
from streamer.jit import kernel, signed
from streamer.labels import AROMATIC_SHIFT, CHARGE_OFFSET, CHARGE_SHIFT, HYDROGEN_MASK, HYDROGEN_SHIFT


def heavy_graphs(binaries: Sequence[bytes], sanitised: np.ndarray) -> tuple[np.ndarray, ...]:
    """Node and edge pointers, ends, packed atoms and bond types; and which binaries need more work from RDKit."""
    lengths = np.fromiter(map(len, binaries), np.int64, len(binaries))
    return _heavy_graphs(np.frombuffer(bytearray().join(binaries), np.uint8), lengths, sanitised)


@kernel
def _heavy_graphs(data: np.ndarray, lengths: np.ndarray, sanitised: np.ndarray) -> tuple[np.ndarray, ...]:
    most, longest = len(data) // SMALLEST_ITEM, 0
    for length in lengths:
        longest = max(longest, length // SMALLEST_ITEM)
    node_ptr, edge_ptr = np.zeros(len(lengths) + 1, np.int64), np.zeros(len(lengths) + 1, np.int64)
    ends, labels, orders = np.empty((most, 2), np.int32), np.empty(most, np.int64), np.empty(most, np.int64)
    atoms, bonds = np.empty((longest, ATOM_COLUMNS), np.int32), np.empty((longest, 3), np.int32)
    node_of, scratch = np.empty(longest, np.int32), np.empty((SCRATCH_ROWS, longest), np.int32)
    unsettled = np.empty(len(lengths), np.int64)
    start = n_unsettled = n_nodes = n_edges = signed(0)
    for molecule in range(len(lengths)):
        n_atoms, n_bonds = unpack(data, start, atoms, bonds)
        start += lengths[molecule]
        if n_atoms < 0 or not (sanitised[molecule] or perceive(atoms[:n_atoms], bonds[:n_bonds], scratch)):
            unsettled[n_unsettled] = molecule
            n_unsettled, n_atoms, n_bonds = n_unsettled + 1, 0, 0
        heavy = 0
        for atom in range(n_atoms):
            node_of[atom] = heavy if atoms[atom, ELEMENT] != 1 else -1
            heavy += atoms[atom, ELEMENT] != 1
        for bond in range(n_bonds):
            one, other = bonds[bond, 0], bonds[bond, 1]
            if node_of[one] < 0 or node_of[other] < 0:
                atoms[one, WRITTEN] += 1
                atoms[other, WRITTEN] += 1
            else:
                ends[n_edges, 0], ends[n_edges, 1], orders[n_edges] = node_of[one], node_of[other], bonds[bond, ORDER]
                n_edges += 1
        for atom in range(n_atoms):
            if node_of[atom] >= 0:
                labels[n_nodes] = (
                    atoms[atom, ELEMENT]
                    | atoms[atom, AROMATIC] << AROMATIC_SHIFT
                    | min(atoms[atom, WRITTEN] + atoms[atom, IMPLIED], HYDROGEN_MASK) << HYDROGEN_SHIFT
                    | min(max(atoms[atom, CHARGE] + CHARGE_OFFSET, 0), 2 * CHARGE_OFFSET - 1) << CHARGE_SHIFT
                )
                n_nodes += 1
        node_ptr[molecule + 1], edge_ptr[molecule + 1] = n_nodes, n_edges
    return node_ptr, edge_ptr, ends[:n_edges], labels[:n_nodes].copy(), orders[:n_edges], unsettled[:n_unsettled]
