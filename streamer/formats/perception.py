"""Hydrogens and aromaticity of ordinary organic molecules, as RDKit's sanitising finds them in many times the time.

This decides only where RDKit's answer is certain: usual valences, and aromatic rings of five to seven atoms that every
smallest set of rings contains. Every other molecule, and so every invalid one, is left to RDKit.
"""

import numpy as np

from streamer.formats.rdkit_binary import AROMATIC, BRACKETED, CHARGE, ELEMENT, IMPLIED, ORDER, RADICALS, WRITTEN
from streamer.jit import kernel, signed
from streamer.labels import AROMATIC_BOND, DOUBLE_BOND, OTHER_BOND, SINGLE_BOND, TRIPLE_BOND

_H, _B, _C, _N, _O, _F, _SI, _P, _S, _CL, _SE, _BR, _I = 1, 5, 6, 7, 8, 9, 14, 15, 16, 17, 34, 35, 53
_USUAL = {
    **{(element, 0): (1,) for element in (_H, _F, _CL, _BR, _I)},
    **{(_B, 0): (3,), (_C, 0): (4,), (_SI, 0): (4,), (_SE, 0): (2,), (_P, 0): (3, 5), (_P, 1): (4,)},
    **{(_N, 0): (3,), (_N, 1): (4,), (_N, -1): (2,), (_O, 0): (2,), (_O, 1): (3,), (_O, -1): (1,)},
    **{(_S, 0): (2, 4, 6), (_S, 1): (3,), (_S, -1): (1,)},
}
_MOST_BONDS = 6
# By element, charge + 1 and valence so far: the valence that hydrogens fill the atom up to, or 0 if there is none.
_FULL_VALENCE = np.zeros((_I + 1, 3, _MOST_BONDS + 1), np.int8)
for (_element, _charge), _valences in _USUAL.items():
    for _valence in reversed(_valences):
        _FULL_VALENCE[_element, _charge + 1, : _valence + 1] = _valence

# Rows of the scratch table, each with an entry an atom or a bond.
_DEGREE, _USED, _MULTIPLE, _WANTS_DOUBLE, _UNPAIRED, _ELECTRONS, _PARENT, _DEPTH, _QUEUE, _PATHS = range(10)
_IN_RING, _ATOM_RINGS, _BOND_RINGS, _NOW_AROMATIC, _RING_ELECTRONS, _ADJACENT = range(10, 16)
SCRATCH_ROWS = _ADJACENT + _MOST_BONDS
_NO_ORBITAL, _UNSURE = -1, 100
_SMALLEST_RING, _LARGEST_RING, _MOST_RINGS, _MOST_FUSED = 5, 7, 30, 6


@kernel(_nrt=False)
def perceive(atoms: np.ndarray, bonds: np.ndarray, scratch: np.ndarray) -> bool:
    """Sets IMPLIED, AROMATIC and ORDER as sanitising would. False, with the tables spoilt, if RDKit has to."""
    for row in range(_ADJACENT):
        for item in range(max(len(atoms), len(bonds))):
            scratch[row, item] = 0
    if not (_connect(atoms, bonds, scratch) and _fill_valences(atoms, scratch)):
        return False
    _mark_ring_bonds(len(atoms), bonds, scratch)
    if not _has_kekule_form(atoms, bonds, scratch):
        return False
    for atom in range(len(atoms)):
        scratch[_ELECTRONS, atom] = _pi_electrons(atom, atoms, bonds, scratch)
    n_rings = _find_conjugated_rings(len(atoms), bonds, scratch)
    if n_rings < 0 or not _apply_hueckel(n_rings, len(atoms), bonds, scratch):
        return False

    for atom in range(len(atoms)):
        atoms[atom, AROMATIC] = 0
    for bond in range(len(bonds)):
        one, other = bonds[bond, 0], bonds[bond, 1]
        if scratch[_NOW_AROMATIC, bond]:
            bonds[bond, ORDER], atoms[one, AROMATIC], atoms[other, AROMATIC] = AROMATIC_BOND, 1, 1
        elif bonds[bond, ORDER] == AROMATIC_BOND:
            if scratch[_IN_RING, bond] and scratch[_WANTS_DOUBLE, one] and scratch[_WANTS_DOUBLE, other]:
                return False  # single or double, by the Kekulé form that RDKit happens to find
            bonds[bond, ORDER] = SINGLE_BOND
    return True


@kernel(_nrt=False)
def _across(bonds: np.ndarray, bond: int, atom: int) -> int:
    return bonds[bond, 0] + bonds[bond, 1] - atom


@kernel(_nrt=False)
def _connect(atoms: np.ndarray, bonds: np.ndarray, scratch: np.ndarray) -> bool:
    """Lists each atom's bonds, and adds up their orders with an aromatic one as single."""
    for bond in range(len(bonds)):
        order = bonds[bond, ORDER]
        for side in range(2):
            atom = bonds[bond, side]
            degree = scratch[_DEGREE, atom]
            if order == OTHER_BOND or degree == _MOST_BONDS or (order == AROMATIC_BOND and not atoms[atom, AROMATIC]):
                return False
            scratch[_ADJACENT + degree, atom], scratch[_DEGREE, atom] = bond, degree + 1
            scratch[_USED, atom] += 1 if order == AROMATIC_BOND else order
            scratch[_MULTIPLE, atom] += DOUBLE_BOND <= order <= TRIPLE_BOND
    return True


@kernel(_nrt=False)
def _fill_valences(atoms: np.ndarray, scratch: np.ndarray) -> bool:
    for atom in range(len(atoms)):
        element, charge = atoms[atom, ELEMENT], atoms[atom, CHARGE]
        used = scratch[_USED, atom] + atoms[atom, WRITTEN]
        atoms[atom, IMPLIED] = 0
        if atoms[atom, RADICALS] or not -1 <= charge <= 1:
            return False
        if used == 0 and atoms[atom, BRACKETED] and not atoms[atom, AROMATIC]:
            continue  # a lone ion
        if element > _I or used > _MOST_BONDS or (element == _P and scratch[_MULTIPLE, atom] > 1):
            return False
        full = _FULL_VALENCE[element, charge + 1, used]
        free = full - used
        if atoms[atom, AROMATIC]:
            if not (_C <= element <= _O or (element == _S and full < 4)) or (free and scratch[_MULTIPLE, atom]):
                return False
            scratch[_WANTS_DOUBLE, atom] = free > 0
            free -= free > 0
        if full == 0 or (free and atoms[atom, BRACKETED]):
            return False
        atoms[atom, IMPLIED] = free
    return True


@kernel(_nrt=False)
def _mark_ring_bonds(n_atoms: int, bonds: np.ndarray, scratch: np.ndarray) -> None:
    """Each bond outside a spanning forest closes a ring with the forest's path between its ends."""
    parent, depth, queue = scratch[_PARENT], scratch[_DEPTH], scratch[_QUEUE]
    head = tail = 0
    for root in range(n_atoms):
        if depth[root] == 0:
            depth[root], parent[root], queue[tail] = 1, -1, root
            tail += 1
        while head < tail:
            atom = queue[head]
            head += 1
            for slot in range(scratch[_DEGREE, atom]):
                bond = scratch[_ADJACENT + slot, atom]
                other = _across(bonds, bond, atom)
                if depth[other] == 0:
                    depth[other], parent[other], queue[tail] = depth[atom] + 1, bond, other
                    tail += 1
    for bond in range(len(bonds)):
        deeper, other = signed(bonds[bond, 0]), signed(bonds[bond, 1])
        if parent[deeper] != bond and parent[other] != bond:
            scratch[_IN_RING, bond] = 1
            while deeper != other:
                if depth[deeper] < depth[other]:
                    deeper, other = other, deeper
                scratch[_IN_RING, parent[deeper]] = 1
                deeper = _across(bonds, parent[deeper], deeper)


@kernel(_nrt=False)
def _has_kekule_form(atoms: np.ndarray, bonds: np.ndarray, scratch: np.ndarray) -> bool:
    """Pairs off the atoms written as aromatic that lack a double bond, those with the fewest choices first."""
    unpaired, left = scratch[_UNPAIRED], 0
    for atom in range(len(atoms)):
        in_rings = 0
        for slot in range(scratch[_DEGREE, atom] if atoms[atom, AROMATIC] else 0):
            bond = scratch[_ADJACENT + slot, atom]
            in_rings += scratch[_IN_RING, bond] and bonds[bond, ORDER] == AROMATIC_BOND
        if atoms[atom, AROMATIC] and in_rings < 2:
            return False
        unpaired[atom] = scratch[_WANTS_DOUBLE, atom]
        left += unpaired[atom]
    may_choose = True
    while left:
        before = left
        for atom in range(len(atoms)):
            choices = partner = 0
            for slot in range(scratch[_DEGREE, atom] if unpaired[atom] else 0):
                bond = scratch[_ADJACENT + slot, atom]
                other = _across(bonds, bond, atom)
                if unpaired[other] and scratch[_IN_RING, bond] and bonds[bond, ORDER] == AROMATIC_BOND:
                    choices, partner = choices + 1, other
            if unpaired[atom] and choices == 0:
                return False
            if choices == 1 or (choices and may_choose):
                unpaired[atom] = unpaired[partner] = 0
                left, may_choose = left - 2, may_choose and choices == 1
        may_choose = left == before
    return True


@kernel(_nrt=False)
def _pi_electrons(atom: int, atoms: np.ndarray, bonds: np.ndarray, scratch: np.ndarray) -> int:
    """What the atom would give to an aromatic ring."""
    element, charge, multiple = atoms[atom, ELEMENT], atoms[atom, CHARGE], scratch[_MULTIPLE, atom]
    if scratch[_DEGREE, atom] + atoms[atom, WRITTEN] + atoms[atom, IMPLIED] > 3:
        return _NO_ORBITAL
    if not (_C <= element <= _O or element == _S) or multiple > 1 or (element == _S and multiple and charge == 0):
        return _UNSURE
    if scratch[_WANTS_DOUBLE, atom]:
        return 1
    if multiple == 0:
        return 2 if charge <= 0 else _UNSURE
    for slot in range(scratch[_DEGREE, atom]):
        bond = scratch[_ADJACENT + slot, atom]
        if bonds[bond, ORDER] == DOUBLE_BOND:
            partner = atoms[_across(bonds, bond, atom), ELEMENT]
            if scratch[_IN_RING, bond] or (element == _C and partner == _C):
                return 1
            if element == _C and (_N <= partner <= _O or partner == _S):
                return 0  # the more electronegative atom outside the ring takes it
    return _UNSURE


@kernel(_nrt=False)
def _find_conjugated_rings(n_atoms: int, bonds: np.ndarray, scratch: np.ndarray) -> int:
    """Gives a bit in _ATOM_RINGS and _BOND_RINGS to each ring in which all atoms have a p orbital.

    Returns their count, or -1 unless they make up all cycles of such atoms.
    """
    electrons, group, n_rings, n_cycles = scratch[_ELECTRONS], scratch[_UNPAIRED], 0, 0
    for atom in range(n_atoms):
        group[atom], scratch[_DEPTH, atom] = atom, 0
    for bond in range(len(bonds)):
        one, other = bonds[bond, 0], bonds[bond, 1]
        if not scratch[_IN_RING, bond] or electrons[one] == _NO_ORBITAL or electrons[other] == _NO_ORBITAL:
            continue
        if not scratch[_BOND_RINGS, bond] and n_rings < _MOST_RINGS:
            n_rings += _add_shortest_ring(bond, signed(n_rings), bonds, scratch)
        while group[one] != one:
            one = group[one]
        while group[other] != other:
            other = group[other]
        n_cycles += one == other
        group[max(one, other)] = min(one, other)
    return n_rings if n_rings == n_cycles else -1


@kernel(_nrt=False)
def _add_shortest_ring(closing: int, ring: int, bonds: np.ndarray, scratch: np.ndarray) -> bool:
    """A cycle that is the one shortest through a bond is in every smallest set of rings."""
    parent, depth, queue, paths = scratch[_PARENT], scratch[_DEPTH], scratch[_QUEUE], scratch[_PATHS]
    start, goal = signed(bonds[closing, 0]), signed(bonds[closing, 1])
    queue[0], depth[start], paths[start], parent[start] = start, 1, 1, closing
    head, tail = 0, 1
    while head < tail and depth[queue[head]] < (depth[goal] or _LARGEST_RING):
        atom = queue[head]
        head += 1
        for slot in range(scratch[_DEGREE, atom]):
            bond = scratch[_ADJACENT + slot, atom]
            other = _across(bonds, bond, atom)
            if bond == closing or not scratch[_IN_RING, bond]:
                continue
            if depth[other] == 0:
                depth[other], parent[other], paths[other], queue[tail] = depth[atom] + 1, bond, 0, other
                tail += 1
            if depth[other] == depth[atom] + 1:
                paths[other] += paths[atom]
    size = depth[goal] if depth[goal] >= _SMALLEST_RING and paths[goal] == 1 else 0
    for visited in range(tail):
        depth[queue[visited]] = 0
    total, member = 0, goal
    for _ in range(size):
        if not 0 <= scratch[_ELECTRONS, member] <= 2:
            return False
        total += scratch[_ELECTRONS, member]
        member = _across(bonds, parent[member], member)
    for _ in range(size):
        scratch[_ATOM_RINGS, member] |= 1 << ring
        scratch[_BOND_RINGS, parent[member]] |= 1 << ring
        member = _across(bonds, parent[member], member)
    scratch[_RING_ELECTRONS, ring] = total
    return size > 0


@kernel
def _bits(mask: int) -> int:
    count = 0
    while mask:
        count, mask = count + 1, mask & (mask - 1)
    return count


@kernel(_nrt=False)
def _apply_hueckel(n_rings: int, n_atoms: int, bonds: np.ndarray, scratch: np.ndarray) -> bool:
    """The outline of a ring, or of rings fused together, is aromatic if it has 4n + 2 electrons."""
    rings_of, aromatic, fused = scratch[_BOND_RINGS], 0, 0
    for ring in range(n_rings):
        aromatic |= (scratch[_RING_ELECTRONS, ring] % 4 == 2) << ring
    for bond in range(len(bonds)):
        scratch[_NOW_AROMATIC, bond] = rings_of[bond] & aromatic != 0
        if rings_of[bond] & (rings_of[bond] - 1):
            fused |= rings_of[bond]
    if fused & ~aromatic == 0:
        return True

    # Only rings that are fused as a tree, each pair along one bond, have a plain outline.
    if _bits(fused) > _MOST_FUSED:
        return False
    for atom in range(n_atoms):
        shared_bonds = 0
        for slot in range(scratch[_DEGREE, atom]):
            shared_bonds += _bits(signed(rings_of[scratch[_ADJACENT + slot, atom]])) > 1
        if shared_bonds > 1:
            return False
    chosen = fused
    while chosen:
        total = inner_bonds = 0
        for atom in range(n_atoms):
            total += scratch[_ELECTRONS, atom] if scratch[_ATOM_RINGS, atom] & chosen else 0
        for bond in range(len(bonds)):
            inner_bonds += _bits(rings_of[bond] & chosen) == 2
        if inner_bonds >= _bits(chosen):
            return False
        if total % 4 == 2 and inner_bonds == _bits(chosen) - 1:
            for bond in range(len(bonds)):
                scratch[_NOW_AROMATIC, bond] |= _bits(rings_of[bond] & chosen) == 1
        chosen = (chosen - 1) & fused
    return True
