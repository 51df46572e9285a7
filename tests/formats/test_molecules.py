import csv
import json
import random
from contextlib import suppress

import pytest
from rdkit import Chem, rdBase

from streamer import Refusal
from streamer.formats import molecules
from streamer.formats.entries import Structure
from streamer.formats.messages import decode_messages
from streamer.formats.molecules import pack_molecules
from streamer.formats.objects import as_graph
from tests.formats.chemistry import odd_smiles, real_smiles
from tests.formats.reference import plain, plain_or_none, sanitised_graph
from tests.shared_data import shared


def graphs(texts):
    return plain_or_none(*pack_molecules([Structure(text, "M  END" in text) for text in texts]))


def disagreements(texts):
    return [text for text, graph in zip(texts, graphs(texts), strict=True) if graph != sanitised_graph(text)]


@pytest.mark.parametrize("name", ["BBBP", "HIV"])
def test_public_sets_match_full_sanitising(name):
    with shared(f"molecules/{name}.csv").open() as table:
        assert disagreements([row["smiles"] for row in csv.DictReader(table)]) == []


def test_real_molecules_match_full_sanitising():
    assert disagreements(real_smiles()) == []


def test_odd_molecules_match_full_sanitising_and_the_same_are_refused():
    rng = random.Random(1)
    assert disagreements([smiles for smiles in (odd_smiles(rng) for _ in range(6000)) if "[H]" not in smiles]) == []


def test_odd_molfiles_match_full_sanitising():
    rng, molfiles = random.Random(2), []
    with rdBase.BlockLogs():
        for molecule in filter(None, (Chem.MolFromSmiles(odd_smiles(rng)) for _ in range(1500))):
            molecule = Chem.AddHs(molecule) if rng.random() < 0.3 else molecule
            molecule.AddConformer(Chem.Conformer(molecule.GetNumAtoms()))  # spares laying it out
            style = {"kekulize": rng.random() < 0.5, "forceV3000": rng.random() < 0.3}
            with suppress(Chem.KekulizeException):
                molfiles.append(Chem.MolToMolBlock(molecule, **style))
    assert disagreements(molfiles) == []


def test_every_element_as_an_ion_and_in_a_chain():
    symbols = [Chem.GetPeriodicTable().GetElementSymbol(number) for number in range(1, 119)]
    shapes = ("[{}]", "[{}H]", "C[{}]", "C[{}]C", "C=[{}]", "C[{}](C)C", "C[{}](C)(C)C", "C1=CC=C[{}]1")
    atoms = [shape.replace("]", charge + "]") for shape in shapes for charge in ("", "+", "-", "+2")]
    assert disagreements([atom.format(symbol) for atom in atoms for symbol in symbols[1:]]) == []


def test_ordinary_molecules_need_no_sanitising(monkeypatch):
    monkeypatch.setattr(molecules, "_sanitised", None)
    drugs = ["CN1C=NC2=C1C(=O)N(C)C(=O)N2C", "CC(=O)Oc1ccccc1C(=O)[O-].[Na+]", "c1ccn2cccc2c1", "c1ccccc1c1cc[nH]c1"]
    assert disagreements(drugs) == []


def test_every_spelling_gives_one_graph():
    for smiles in real_smiles()[::25]:
        molecule = Chem.MolFromSmiles(smiles)
        if molecule is None or any(bond.GetBondType().name == "DATIVE" for bond in molecule.GetBonds()):
            continue
        with_hydrogens = Chem.AddHs(molecule)
        molfiles = [Chem.MolToMolBlock(molecule), Chem.MolToV3KMolBlock(molecule), Chem.MolToMolBlock(with_hydrogens)]
        objects = [plain(as_graph(graph).batch) for graph in (molecule, with_hydrogens)]
        assert graphs(molfiles) + objects == graphs([smiles]) * 5, smiles


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("c1cc[nH]c1", "C=1C=CN([H])C=1"),
        ("CC(N)O", "[13CH3][C@@]([2H])(N)[OH:12]"),
        ("FC=CF", "F/C=C\\F"),
        ("C[N+]([O-])=O", "CN(=O)=O"),
        ("CCO", " CCO\n"),
    ],
)
def test_hydrogens_isotopes_and_stereo_change_nothing(one, other):
    (atoms, bonds), (other_atoms, other_bonds) = graphs([one, other])
    assert (sorted(atoms), bonds) == (sorted(other_atoms), other_bonds)


def test_the_rarer_parts_of_the_binary_layout():
    radical = Chem.MolToMolBlock(Chem.MolFromSmiles("C[CH]C"))
    r_group = Chem.MolToMolBlock(Chem.MolFromSmiles("c1ccccc1Cl")).replace(" Cl ", " R# ")
    large = "F/C=C/" + "C" * 300 + "c1ccccc1"
    assert disagreements(["*c1ccccc1", "C~C", "[CH3:1000]C", "N->[Cu]", "C$C", large, radical, r_group]) == []
    peptide = Chem.MolFromSequence("AW")
    assert as_graph(peptide).n_nodes == peptide.GetNumAtoms()


@pytest.mark.parametrize(
    ("smiles", "words"),
    [
        ("CCN CC(=O)O", "character 4 (U+0020 space)"),
        ("CCH\u2083", "U+2083 subscript three"),
        ("CC\u200bO", "U+200B zero width space"),
        ("CC\nO", "U+000A"),
        ("C1CC", "unclosed ring"),
        ("C(C", "parentheses"),
        ("c1cccc1", "kekulize"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("", "empty"),
        ("[H][H]", "no nodes"),
        ("C" * 10_001, "limit is 10,000"),
        ("C1CC1" * 1100, "1,100 rings"),
        ("C" * 100_001, "limit is 100,000"),
    ],
    ids=lambda value: ascii(value[:14]),
)
def test_a_refusal_gives_the_reason_and_logs_nothing(smiles, words, capfd):
    assert words in decode_messages([json.dumps({"smiles": smiles}).encode()], None).refusals[0].message
    assert capfd.readouterr().err == ""


def test_a_broken_molfile_gives_the_reason_and_logs_nothing(capfd):
    with pytest.raises(Refusal, match="Xx"):
        as_graph(Chem.MolToMolBlock(Chem.MolFromSmiles("CCl")).replace("Cl", "Xx"))
    assert capfd.readouterr().err == ""


def test_a_reason_that_is_not_text_still_gives_a_refusal(monkeypatch):
    class GarbledLog(rdBase.CaptureErrorLog):
        messages = property(lambda _: b"ERROR: \xb6".decode())

    monkeypatch.setattr(rdBase, "CaptureErrorLog", GarbledLog)
    with pytest.raises(Refusal, match="the molfile cannot be read"):
        as_graph(Chem.MolToMolBlock(Chem.MolFromSmiles("CCO")).replace("M  END", "3\nM  END"))


@pytest.mark.parametrize("elements", ["[]", "[,]", '"[ ]"', "NOT []", '"NOT []"', "[-\nM  V30 ]"])
def test_an_empty_atom_list_is_refused(elements):
    with pytest.raises(Refusal, match="list of elements is empty"):
        as_graph(Chem.MolToV3KMolBlock(Chem.MolFromSmiles("CCO")).replace(" 3 O ", f" 3 {elements} "))
