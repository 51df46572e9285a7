import numpy as np
import pytest
from rdkit import Chem

from streamer import GraphClassifier
from streamer.formats.objects import as_batch, as_graph
from streamer.graph import concatenate
from streamer.model.card import card_text
from streamer.model.demo import demo_model_path, held_out_molecules
from streamer.model.explanation import explain
from streamer.model.groups import identity_groups
from streamer.model.parent import parents

IDS, SMILES, LABELS = zip(*held_out_molecules(), strict=True)


@pytest.fixture(scope="module")
def demo():
    return GraphClassifier.load(demo_model_path())


@pytest.mark.parametrize(
    ("sent", "parent"),
    [
        ("CC(=O)[O-].[Na+]", "CC(=O)O"),
        ("CC(=O)O[Na]", "CC(=O)O"),
        ("CC(=O)O[Ca]OC(C)=O", "CC(=O)O"),
        ("[Cl-].CC[NH3+].O", "CCN"),
        ("CN.OS(=O)(=O)O", "CN"),
        ("[NH3+]CC([O-])=O", "NCC(O)=O"),
        ("c1cc[nH+]cc1.[Br-]", "c1ccncc1"),
        ("Cc1nnn[n-]1.[K+]", "Cc1nnn[nH]1"),
        ("C[N+](C)(C)C.[I-]", "C[N+](C)(C)C"),
        ("C[N+](=O)[O-]", "C[N+](=O)[O-]"),
        ("[Na+].[Na+]", "[Na+]"),
        ("O", "O"),
    ],
)
def test_the_parent_is_the_largest_organic_fragment_neutralised(sent, parent):
    groups = identity_groups(concatenate([parents(as_batch(["C.CCCC", sent]))[0], as_batch([parent])]))
    assert groups[0] != groups[1] == groups[2]


def test_the_order_of_equal_sized_fragments_does_not_matter():
    assert len(set(identity_groups(parents(as_batch(["CCO.CCN", "NCC.OCC"]))[0]))) == 1


def test_the_demo_model_is_good_on_molecules_that_it_never_saw(demo):
    assert not set(IDS) & set(demo.model_.settings.reference_ids)
    assert demo.score(SMILES, LABELS) > 0.8
    assert demo.in_domain(SMILES).mean() > 0.9
    assert not demo.in_domain(["CCO", "CC(=O)Oc1ccccc1C(=O)O"]).any()
    assert demo_model_path().with_suffix(".card.txt").read_text() == card_text(demo.model_) + "\n"


def test_salts_and_spellings_get_the_same_result(demo):
    molecules = [Chem.MolFromSmiles(smiles) for smiles in SMILES[:40]]
    spellings = (
        [f"Cc1ccc(cc1)S(=O)(=O)[O-].{smiles}" for smiles in SMILES[:40]],
        [Chem.MolToSmiles(molecule, kekuleSmiles=True, doRandom=True) for molecule in molecules],
        [Chem.AddHs(molecule) for molecule in molecules],
        [Chem.MolToMolBlock(molecule) for molecule in molecules],
    )
    for spelled in spellings:
        np.testing.assert_allclose(demo.predict_proba(spelled), demo.predict_proba(SMILES[:40]), atol=1e-6)


def test_keep_fragments_lets_the_counter_ion_count():
    smiles = [f"{'C' * (1 + index // 2)}N.{'Cl' if index % 2 else 'Br'}" for index in range(30)]
    model = GraphClassifier(keep_fragments=True).fit(smiles, np.arange(30) % 2)
    assert model.predict(["CC(C)CN.Br", "CC(C)CN.Cl"]).tolist() == [0, 1]


def test_the_atom_that_decides_the_class_has_the_largest_effect():
    frames = [f"{'C' * a}C({{}}){'C' * b}{end}" for a in (1, 2, 3) for b in (1, 3, 5) for end in ("O", "N", "")]
    smiles = [frame.format(atom) for frame in frames for atom in ("Br", "C")]
    model = GraphClassifier().fit(smiles, ["bromide", "plain"] * len(frames)).model_
    found = explain(model, as_graph("[Na+].CCC(Br)CCCC[O-]"))
    assert model.classes[found.predictions.classes[0]] == "bromide"
    assert np.isnan(found.effects[0]) and np.nanargmax(found.effects) == 4
    assert len(found.matches) / np.sqrt(9 * found.reference.n_nodes) == pytest.approx(
        found.predictions.nearest(0)[1], abs=1e-4
    )
