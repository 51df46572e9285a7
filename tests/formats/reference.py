"""Graphs in a plain form that can be compared, and the slow obvious way to get a molecule's."""

import numpy as np
from rdkit import Chem, rdBase

_ORDERS = {"SINGLE": 1, "DOUBLE": 2, "TRIPLE": 3, "AROMATIC": 4}


def plain(batch):
    """One graph as (node labels, {(u, v): (weight, edge label)})."""
    rows = np.arange(len(batch.node_labels)).repeat(np.diff(batch.indptr)).tolist()
    weights = batch.weights.tolist() or [1.0] * len(rows)
    labels = batch.edge_labels.tolist() or [0] * len(rows)
    entries = zip(rows, batch.indices.tolist(), weights, labels, strict=True)
    return batch.node_labels.tolist(), {(u, v): (weight, label) for u, v, weight, label in entries if u < v}


def plain_or_none(batch, refusals):
    graphs = batch.singles()
    return [None if i in refusals else plain(next(graphs)) for i in range(batch.n_graphs + len(refusals))]


def sanitised_graph(text):
    """What `plain` should give for a SMILES or a molfile, from a fully sanitised molecule; None if there is none."""
    with rdBase.BlockLogs():
        try:
            molecule = Chem.MolFromMolBlock(text) if "M  END" in text else Chem.MolFromSmiles(text)
        except RuntimeError:
            molecule = None
    heavy = [atom for atom in molecule.GetAtoms() if atom.GetAtomicNum() != 1] if molecule else []
    if not heavy:
        return None
    number = {atom.GetIdx(): position for position, atom in enumerate(heavy)}
    atoms = [
        atom.GetAtomicNum()
        | atom.GetIsAromatic() << 8
        | atom.GetTotalNumHs(True) << 9
        | atom.GetFormalCharge() + 16 << 13
        for atom in heavy
    ]
    bonds = {
        tuple(sorted((number[b.GetBeginAtomIdx()], number[b.GetEndAtomIdx()]))): (
            1.0,
            _ORDERS.get(b.GetBondType().name, 5),
        )
        for b in molecule.GetBonds()
        if b.GetBeginAtomIdx() in number and b.GetEndAtomIdx() in number
    }
    return atoms, bonds
