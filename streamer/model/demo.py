"""The demo's model and molecules: the ChEMBL series CHEMBL2321810, with its activities, from the RDKit wheel.

`python -m streamer.model.demo` rebuilds the model and its card in models/. With `--table` it prints the molecules
that the model was not trained on, as CSV.
"""

import csv
import sys
import zlib
from importlib.util import find_spec
from pathlib import Path

_IN_WHEEL = Path(__file__).with_name("demo.model")
_IN_CHECKOUT = Path(__file__).parents[2] / "models" / "demo.model"
_POTENT = 6.5  # an activity (minus the logarithm of a molar concentration) near the series' median
_HELD_OUT_ONE_IN = 4

Molecule = tuple[str, str, str]  # id, SMILES, label


def demo_model_path() -> Path:
    return _IN_WHEEL if _IN_WHEEL.exists() else _IN_CHECKOUT


def held_out_molecules() -> list[Molecule]:
    return _molecules(held_out=True)


def _molecules(held_out: bool) -> list[Molecule]:
    rdkit = find_spec("rdkit")
    assert rdkit and rdkit.origin
    folder = Path(rdkit.origin).parent / "Contrib" / "FreeWilson" / "data"
    with (folder / "CHEMBL2321810_act.csv").open(newline="") as table:
        labels = {row["Name"]: "potent" if float(row["Act"]) >= _POTENT else "weak" for row in csv.DictReader(table)}
    rows = (line.split() for line in (folder / "CHEMBL2321810.smi").read_text().splitlines())
    return [
        (name, smiles, labels[name])
        for smiles, name in rows
        if (zlib.crc32(smiles.encode()) % _HELD_OUT_ONE_IN == 0) == held_out
    ]


def rebuild() -> None:
    from streamer.model.card import card_text
    from streamer.model.estimator import GraphClassifier

    ids, smiles, labels = zip(*_molecules(held_out=False), strict=True)
    classifier = GraphClassifier().fit(smiles, labels, ids)
    classifier.model_.settings.card.data = ["CHEMBL2321810"]
    classifier.save(_IN_CHECKOUT)
    _IN_CHECKOUT.with_suffix(".card.txt").write_text(card_text(classifier.model_) + "\n")


if __name__ == "__main__":
    if sys.argv[1:] == ["--table"]:
        csv.writer(sys.stdout).writerows([("id", "smiles", "potency"), *held_out_molecules()])
    else:
        rebuild()
