"""Real molecules from the RDKit wheel, and seeded odd ones made from them."""

import re
from functools import cache
from pathlib import Path

from rdkit import Chem, RDConfig, rdBase

_RING_SYSTEMS = (
    *("c1ccc2cccc2cc1", "O=c1cccccc1", "O=c1[nH]c(=O)c2nc[nH]c2[nH]1", "c1cc2ccc3cccc4ccc(c1)c2c34", "c1ccn2cccc2c1"),
    *("C1=CC2=CC=CC2=C1", "c1ccc2c(c1)c1ccccc21", "O=C1C=CC(=O)c2ccccc12", "c1cc2cccc3C=Cc(c1)c23", "C=C1C=CC=C1"),
    *("c1cc2ccc1CCc1ccc(CC2)cc1", "O=c1nc2n(C)c3ccccc3nc2c(=O)[nH]1", "c1ccc2nc3ccccc3sc2c1", "C1=CC2=CC=C1C2"),
    *("C1=CC=CC=CC=C1", "C1=CN2C=CC=C3C=CC(=C1)N23", "O=C1C=C2C=CC(=O)N2C=C1", "c1cc[o+]cc1", "[O-][n+]1ccccc1"),
)
_ATOMS = (
    *"CCCNNOSPBFIccnnos",
    *("[nH]", "[n+]", "[N+]", "[n-]", "[N-]", "[O-]", "[O+]", "[o+]", "[s+]", "[S+]", "[S-]", "[nH+]", "[NH+]", "[P+]"),
    *(
        "[C]",
        "[CH]",
        "[cH]",
        "[c]",
        "[C-]",
        "[cH-]",
        "[CH+]",
        "[Se]",
        "[se]",
        "[Si]",
        "[H]",
        "[Fe]",
        "[Na+]",
        "[SH]",
        "*",
    ),
    *(
        "c(=O)",
        "C(=O)",
        "C(=S)",
        "c(=N)",
        "C(=C)",
        "c(=C)",
        "n(C)",
        "N(C)",
        "S(=O)",
        "s(=O)",
        "n(=O)",
        "P(=O)",
        "n([H])",
    ),
)
_tokens = re.compile(r"\[[^]]*\]|Cl|Br|%\d\d|.").findall


@cache
def real_smiles():
    lines = Path(RDConfig.RDDataDir, "NCI", "first_5K.smi").read_text().splitlines()
    return [line.split()[0] for line in lines]


def odd_smiles(rng):
    """Valid or not: a real molecule or a hard ring system, spelled some way, with a few atoms and bonds changed."""
    smiles = rng.choice(_RING_SYSTEMS if rng.random() < 0.6 else real_smiles())
    with rdBase.BlockLogs():
        molecule = Chem.MolFromSmiles(smiles)
    if molecule and rng.random() < 0.7:
        root = rng.randrange(molecule.GetNumAtoms())
        smiles = Chem.MolToSmiles(molecule, kekuleSmiles=rng.random() < 0.5, rootedAtAtom=root)
    tokens = _tokens(smiles)
    for _ in range(rng.randrange(4)):
        atoms = [position for position, token in enumerate(tokens) if token[:1].isalpha() or token[:1] == "["]
        first, second, kind = rng.choice(atoms), rng.choice(atoms), rng.random()
        if kind < 0.6:
            tokens[first] = rng.choice(_ATOMS)
        elif kind < 0.7:
            tokens[first] += rng.choice(_ATOMS)
        elif kind < 0.8:
            tokens[first] += rng.choice("=-:#.")
        else:  # another ring
            digit = rng.choice("6789")
            tokens[first] += rng.choice((digit, f"(C{digit})", f"(C=C{digit})", f"(cc{digit})", f"(ccc{digit})"))
            tokens[second] += digit
    return "".join(tokens)
