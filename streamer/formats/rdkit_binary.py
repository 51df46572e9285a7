"""Atoms and bonds out of RDKit's binary form of a molecule: one call, where walking them takes several an atom.

The layout is that of RDKit's MolPickler. molecules.py checks it against RDKit's own accessors before first use.
"""

import numpy as np

from streamer.jit import kernel
from streamer.labels import AROMATIC_BOND, DOUBLE_BOND, OTHER_BOND, SINGLE_BOND, TRIPLE_BOND

# Columns of the atom table. WRITTEN and IMPLIED count hydrogens that are no atoms; a BRACKETED atom implies none.
ATOM_COLUMNS = 7
ELEMENT, AROMATIC, BRACKETED, CHARGE, WRITTEN, IMPLIED, RADICALS = range(ATOM_COLUMNS)
ORDER = 2  # column of the bond table, after the two atoms
SMALLEST_ITEM = 3  # bytes

_COUNTS_AT, _ATOMS_AT = 20, 30
_BONDS_TAG = 11
_ORDERS = np.full(256, OTHER_BOND, np.int32)
_ORDERS[[1, 2, 3, 12]] = SINGLE_BOND, DOUBLE_BOND, TRIPLE_BOND, AROMATIC_BOND


@kernel(_nrt=False)
def _integer(data: np.ndarray, at: int) -> int:
    return data[at] | data[at + 1] << 8 | data[at + 2] << 16 | data[at + 3] << 24


@kernel(_nrt=False)
def unpack(data: np.ndarray, start: int, atoms: np.ndarray, bonds: np.ndarray) -> tuple[int, int]:
    """Fills the two tables and returns their lengths, or -1 twice if anything carries a query or an annotation."""
    n_atoms, n_bonds = _integer(data, start + _COUNTS_AT), _integer(data, start + _COUNTS_AT + 4)
    at = start + _ATOMS_AT
    for atom in range(n_atoms):
        flags, present = data[at + 1], _integer(data, at + 2)
        if flags & 0b10010111 or present >> 9:
            return -1, -1
        atoms[atom, ELEMENT], atoms[atom, AROMATIC], atoms[atom, BRACKETED] = data[at], flags >> 6 & 1, flags >> 5 & 1
        at += 6
        # A byte each, if present: charge, chirality, hybridisation, written hydrogens, valence, implied hydrogens,
        # radicals. Then four for an isotope.
        atoms[atom, CHARGE] = np.int8(data[at]) if present & 2 else 0
        at += (present >> 1 & 1) + (present >> 2 & 1) + (present >> 3 & 1)
        atoms[atom, WRITTEN] = data[at] if present & 16 else 0
        at += (present >> 4 & 1) + (present >> 5 & 1)
        atoms[atom, IMPLIED] = data[at] if present & 64 else 0
        at += present >> 6 & 1
        atoms[atom, RADICALS] = data[at] if present & 128 else 0
        at += present >> 7 & 1
        at += 4 * (present >> 8)
        if flags & 8:  # a map number
            at += 6 if data[at + 1] == 255 else 2
    if data[at] != _BONDS_TAG:
        return -1, -1
    at += 1
    width = 4 if n_atoms > 255 else 1
    for bond in range(n_bonds):
        for side in range(2):
            bonds[bond, side] = _integer(data, at) if width == 4 else data[at]
            at += width
        flags = data[at]
        if flags & 0b10010001:
            return -1, -1
        bonds[bond, ORDER] = _ORDERS[data[at + 1]] if flags & 8 else SINGLE_BOND
        at += 1 + (flags >> 3 & 1) + (flags >> 2 & 1)  # type, direction
        if flags & 2:  # stereo, and the atoms that define it
            at += 2 + width * data[at + 1]
    return n_atoms, n_bonds
