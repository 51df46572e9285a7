"""Where a molecule's atoms and bonds go in a picture. It is built from the graph, so it shows what the model saw."""

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor

from streamer import labels

_BOND_TYPES = {
    labels.DOUBLE_BOND: Chem.BondType.DOUBLE,
    labels.TRIPLE_BOND: Chem.BondType.TRIPLE,
    labels.AROMATIC_BOND: Chem.BondType.AROMATIC,
}
_CARBON = 6
_LINE_GAP = 0.17  # of a bond's length


def molecule_layout(atoms: list[int], ends: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    molecule = Chem.RWMol()
    for atom in atoms:
        molecule.AddAtom(Chem.Atom(atom & labels.ELEMENT_MASK))
    for (first, second), bond in zip(ends.tolist(), bonds.tolist(), strict=True):
        molecule.AddBond(first, second, _BOND_TYPES.get(bond, Chem.BondType.SINGLE))
    molecule.UpdatePropertyCache(strict=False)
    Chem.SanitizeMol(molecule, Chem.SANITIZE_SYMMRINGS | Chem.SANITIZE_SETHYBRIDIZATION)
    rdDepictor.Compute2DCoords(molecule)
    return molecule.GetConformer().GetPositions()[:, :2]


def atom_text(atom: int) -> str:
    element, hydrogens = atom & labels.ELEMENT_MASK, atom >> labels.HYDROGEN_SHIFT & labels.HYDROGEN_MASK
    charge = (atom >> labels.CHARGE_SHIFT) - labels.CHARGE_OFFSET
    if element == _CARBON and not charge and hydrogens < 4:
        return ""
    symbol = Chem.GetPeriodicTable().GetElementSymbol(element)
    return symbol + (f"H{hydrogens}" if hydrogens > 1 else "H" * hydrogens) + "+" * charge + "-" * -charge


def bond_lines(points: np.ndarray, ends: np.ndarray, bonds: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Solid and dashed segments. An aromatic bond's dashed line lies towards the aromatic atoms next to it."""
    solid, dashed = [], []
    aromatic = ends[bonds == labels.AROMATIC_BOND]
    for pair, bond in zip(ends, bonds, strict=True):
        line = points[pair]
        across = (line[1] - line[0])[::-1] * (-_LINE_GAP, _LINE_GAP)
        shifts = {labels.DOUBLE_BOND: (-0.4, 0.4), labels.TRIPLE_BOND: (-0.7, 0, 0.7)}.get(bond, (0,))
        solid += [line + shift * across for shift in shifts]
        if bond == labels.AROMATIC_BOND:
            inwards = points[aromatic[np.isin(aromatic, pair).any(axis=1)]].mean(axis=(0, 1)) - line.mean(axis=0)
            dashed.append(0.8 * line + 0.2 * line.mean(axis=0) + across * (1 if inwards @ across >= 0 else -1))
    return solid, dashed
