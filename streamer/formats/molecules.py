"""Molecules as graphs of their heavy atoms. RDKit parses them, and does no more than the graph needs."""

import re
import unicodedata
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from rdkit import Chem, rdBase

from streamer.errors import Refusal
from streamer.formats.entries import Packed, Structure, with_earlier
from streamer.formats.heavy_atoms import heavy_graphs
from streamer.formats.limits import MAX_ATOMS, MAX_MOLFILE_BYTES, MAX_RINGS, MAX_SMILES_CHARACTERS
from streamer.formats.rdkit_binary import AROMATIC, ATOM_COLUMNS, CHARGE, ELEMENT, IMPLIED, WRITTEN, unpack
from streamer.graph import EDGE_LABELLED, MOLECULE, NO_WEIGHTS, NODE_LABELLED, build_batch

_STEPS = Chem.SanitizeFlags
_NEEDED_STEPS = _STEPS.SANITIZE_ALL ^ (
    _STEPS.SANITIZE_SETCONJUGATION
    | _STEPS.SANITIZE_SETHYBRIDIZATION
    | _STEPS.SANITIZE_CLEANUPCHIRALITY
    | _STEPS.SANITIZE_CLEANUPATROPISOMERS
)
_AS_WRITTEN = Chem.SmilesParserParams()
_AS_WRITTEN.sanitize = _AS_WRITTEN.removeHs = _AS_WRITTEN.allowCXSMILES = _AS_WRITTEN.parseName = False
_NO_PROPERTIES = int(Chem.PropertyPickleOptions.NoConformers)
_SHORT_SMILES = 2 * MAX_RINGS  # too short to break a limit
_PARSER_FAULTS = (ValueError, RuntimeError, IndexError, OverflowError, OSError)
_foreign_character = re.compile(r"[^!-~]").search
_v3000_counts = re.compile(r"M  V30\s+COUNTS\s+(\S+)\s+(\S+)", re.IGNORECASE).finditer
_v3000_empty_list = re.compile(r"^M  V30 [^\n=]*\[[\s,]*+\]", re.MULTILINE).search


def pack_molecules(molecules: Sequence[Any]) -> Packed:
    """Each is a Structure or an RDKit molecule."""
    _check_binary_layout()
    binaries: dict[int, bytes] = {}
    refusals: dict[int, Refusal] = {}
    sanitised = np.zeros(len(molecules), np.bool_)
    unsettled: Sequence[int] = range(len(molecules))
    with rdBase.BlockLogs():
        # Each way is slower than the one before, and takes the few molecules that it left.
        for prepare in (_as_written, _sanitised, _plain_copy):
            for position in unsettled:
                try:
                    binaries[position] = prepare(molecules[position]).ToBinary(_NO_PROPERTIES)
                except Refusal as refusal:
                    refusals[position] = refusal.with_traceback(None)
                    binaries.pop(position, None)
            positions = np.fromiter(binaries, np.int64, len(binaries))
            *arrays, left = heavy_graphs(list(binaries.values()), sanitised[positions])
            if not len(left):
                break
            unsettled = positions[left].tolist()
            sanitised[unsettled] = True
    node_ptr, edge_ptr, ends, atoms, orders = arrays
    flags = np.full(len(binaries), MOLECULE | NODE_LABELLED | EDGE_LABELLED, np.uint8)
    return with_earlier(build_batch(node_ptr, edge_ptr, ends, NO_WEIGHTS, atoms, orders, flags), refusals)


def smiles_of(molecule: Any) -> str:
    with rdBase.BlockLogs():
        return Chem.MolToSmiles(_sanitised(molecule), canonical=False)


def _as_written(molecule: Any) -> Any:
    if type(molecule) is not Structure:
        return _within_limits(molecule)
    return _parse_molfile(molecule.text) if molecule.is_molfile else _parse_smiles(molecule.text)


def _sanitised(molecule: Any) -> Any:
    is_text = type(molecule) is Structure
    parsed = _as_written(molecule if is_text else Chem.Mol(molecule, True))
    try:
        Chem.SanitizeMol(parsed, _NEEDED_STEPS)
    except (ValueError, RuntimeError) as error:
        code = "invalid_smiles" if is_text and not molecule.is_molfile else "invalid_molecule"
        raise Refusal(code, " ".join(str(error).split())[:200]) from None
    return parsed


def _parse_smiles(text: str) -> Any:
    smiles = text.strip()
    if len(smiles) > MAX_SMILES_CHARACTERS:
        raise Refusal("too_large", f"the SMILES has {len(smiles):,} characters; the limit is {MAX_SMILES_CHARACTERS:,}")
    if not smiles:
        raise Refusal("invalid_smiles", "the SMILES is empty")
    if foreign := _foreign_character(smiles):  # RDKit would stop there, and return the part before it
        character = f"U+{ord(foreign[0]):04X} {unicodedata.name(foreign[0], '').lower()}".strip()
        raise Refusal("invalid_smiles", f"character {foreign.end()} ({character}) cannot be part of a SMILES")
    molecule = Chem.MolFromSmiles(smiles, _AS_WRITTEN)
    if molecule is None:
        with rdBase.CaptureErrorLog() as log:
            Chem.MolFromSmiles(smiles, _AS_WRITTEN)
        logged = _logged(log)
        reason = re.search(r"Parse Error: (.*?)(?: while parsing| for input|$)", logged, re.MULTILINE)
        place = re.search(r"around position \d+", logged)
        raise Refusal(
            "invalid_smiles", f"{reason[1][:200] if reason else 'syntax error'} {place[0] if place else ''}".strip()
        )
    return molecule if len(smiles) < _SHORT_SMILES else _within_limits(molecule)


def _parse_molfile(text: str) -> Any:
    if len(text) > MAX_MOLFILE_BYTES:
        raise Refusal("too_large", f"the molfile has {len(text):,} bytes; the limit is {MAX_MOLFILE_BYTES:,}")
    if "M  V30" in text:
        _check_v3000(re.sub(r"-\r?\nM  V30 ", "", text), len(text))
    text = text.encode("ascii", "replace").decode()
    try:
        molecule = Chem.MolFromMolBlock(text, sanitize=False, removeHs=False)
    except _PARSER_FAULTS:
        molecule = None
    if molecule is None:
        raise Refusal("invalid_molecule", _molfile_fault(text))
    return _within_limits(molecule)


def _check_v3000(lines: str, size: int) -> None:
    """RDKit allocates for whatever the header claims, and crashes on an atom list that names no element."""
    for counts in _v3000_counts(lines):
        if not all(count.isdecimal() and len(count) < 9 and int(count) < size for count in counts.groups()):
            raise Refusal("invalid_molecule", "the COUNTS line claims more atoms or bonds than the molfile holds")
    if _v3000_empty_list(lines):
        raise Refusal("invalid_molecule", "an atom's list of elements is empty")


def _molfile_fault(text: str) -> str:
    """Only the SD reader gives its reason to the log that can be captured."""
    supplier = Chem.SDMolSupplier()
    with rdBase.CaptureErrorLog() as log, suppress(*_PARSER_FAULTS):
        supplier.SetData(text + "\n$$$$\n", sanitize=False, removeHs=False)
        next(supplier, None)
    reason = re.search(r"ERROR: (.+)|Violation\n(.+)", _logged(log))
    return "the molfile cannot be read" + (f": {(reason[1] or reason[2])[:200]}" if reason else "")


def _logged(log: Any) -> str:
    try:
        return log.messages
    except UnicodeDecodeError:  # about a line that is too short, RDKit may quote the memory after it
        return ""


def _within_limits(molecule: Any) -> Any:
    atoms = molecule.GetNumAtoms()
    for count, limit, what in ((atoms, MAX_ATOMS, "atoms"), (molecule.GetNumBonds() - atoms + 1, MAX_RINGS, "rings")):
        if count > limit:
            raise Refusal("too_large", f"the molecule has {count:,} {what}; the limit is {limit:,}")
    return molecule


def _plain_copy(molecule: Any) -> Any:
    """The same atoms and bonds, without the queries, R-group names and residue records that make a binary irregular."""
    molecule, plain = _sanitised(molecule), Chem.RWMol()
    for atom in molecule.GetAtoms():
        copy = Chem.Atom(atom.GetAtomicNum())
        copy.SetFormalCharge(atom.GetFormalCharge())
        copy.SetIsAromatic(atom.GetIsAromatic())
        copy.SetNumExplicitHs(atom.GetTotalNumHs())
        copy.SetNoImplicit(True)
        plain.AddAtom(copy)
    for bond in molecule.GetBonds():
        plain.AddBond(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx(), bond.GetBondType())
    for atom, copy in zip(molecule.GetAtoms(), plain.GetAtoms(), strict=True):
        copy.SetIsAromatic(atom.GetIsAromatic())  # an aromatic bond marks its atoms
    return plain


@cache
def _check_binary_layout() -> None:
    """An RDKit that lays its binary out another way must stop the program, not misread molecules."""
    probe = Chem.MolFromSmiles("[13CH3:300]/C=C/[C@H]([O-])c1ccc[nH]1.[CH2:5]C#N")
    atoms, bonds = np.zeros((64, ATOM_COLUMNS), np.int32), np.zeros((64, 3), np.int32)
    data = np.frombuffer(bytearray(probe.ToBinary(_NO_PROPERTIES) + bytes(4096)), np.uint8)
    expected = [
        [a.GetAtomicNum(), a.GetIsAromatic(), a.GetFormalCharge(), a.GetNumExplicitHs(), a.GetNumImplicitHs()]
        for a in probe.GetAtoms()
    ]
    pairs = [[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()] for bond in probe.GetBonds()]
    if (
        data[20:28].view("<i4").tolist() != [len(expected), len(pairs)]
        or unpack(data, 0, atoms, bonds) != (len(expected), len(pairs))
        or atoms[: len(expected), [ELEMENT, AROMATIC, CHARGE, WRITTEN, IMPLIED]].tolist() != expected
        or bonds[: len(pairs), :2].tolist() != pairs
    ):
        raise RuntimeError(f"RDKit {rdBase.rdkitVersion} stores molecules in a layout that this version cannot read")
