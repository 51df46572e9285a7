"""Seeded fuzzing of the readers: `python -m tests.formats.fuzz [--seconds 600] [--seed 0] [READER...]`.

An input must be read, or refused with a message, quickly and in little memory. One that is not stays on disk.
"""

import argparse
import faulthandler
import json
import os
import random
import re
import resource
import shutil
import tempfile
import time
import zipfile
from io import BytesIO
from pathlib import Path

if __name__ == "__main__":  # numba reads these once, at import; checked kernels must not enter the usual cache
    os.environ["NUMBA_BOUNDSCHECK"] = "1"
    os.environ.setdefault("NUMBA_CACHE_DIR", str(Path(tempfile.gettempdir(), f"streamer-fuzz-{os.getuid()}")))

import msgspec
import networkx as nx

from streamer.errors import StreamerError
from streamer.formats.files import read_records
from streamer.formats.messages import decode_messages
from streamer.formats.options import ReadOptions
from tests.formats.chemistry import odd_smiles
from tests.formats.reference import plain_or_none, sanitised_graph
from tests.formats.writers import WRITERS, sd_file, tu_files, zipped
from tests.graphs import SHAPES, random_graph

MOST_SECONDS, MOST_GROWTH_MB = 20, 400  # an input's CPU time, which may include compiling; the process's memory
_PIECES = (
    *(bytes([byte]) for byte in b"\n\r\t \"'\\,;|#%[]{}<>&:.-+01~?\0\x7f\x80\xff"),
    *(b"-1", b"0.5", b"0,5", b"1e999", b"NaN", b"null", b"true", b"99999", b"1000000000", b"4294967296", b"9" * 30),
    *(b"\\u00e9", b"\\ud83d", b"\\ud83d\\ude00", b"\xef\xbb\xbf", b"\xc2\xa0", "é₃".encode(), b"$$$$\n", b"M  END\n"),
    *(b"[" * 3000, b"a [ " * 200, b"<a>" * 200, b'""', b"\n\n", b"smiles", b"Source,Target\n", b"[]", b"{}", b"weight"),
)
_OPTIONS = (
    *[{}] * 8,
    *({"weight": "none"}, {"weight": "3"}, {"node_label": "kind"}, {"edge_label": "weight"}, {"id_column": "name"}),
    *({"header": True}, {"header": False}, {"delimiter": "semicolon"}, {"decimal": ","}, {"smiles_column": "2"}),
    *({"source_column": "2", "target_column": "1"}, {"label_column": "class"}),
)
_ROWS = [("CCO", "ethanol", {"class": "a"}), ("c1ccccc1[O-].[Na+]", "", {"class": "b"}), ("C1CC1", "x, é", {"ID": 3})]
_MESSAGES = (
    {"id": "é", "edges": [["a", "é\n"], ["😀", 7], [-1, "a"]], "edge_labels": ["x", 2, "long label"], "label": 1},
    {"id": 1, "edges": [[0, 1], [1, 2]], "node_labels": ["C", 6, "O"], "weights": [1, 0.5], "other": {"a": [1]}},
    {"id": "m", "smiles": "CCO", "label": "b"},
)
_NEIGHBOUR = b'{"edges": [[0, 1], [1, 2]], "node_labels": [1, 2, 3], "edge_labels": [4, 5], "weights": [2, 3]}'


def _networks(*names):
    graphs = [random_graph(shape, seed, 8, weighted=seed % 2) for seed, shape in enumerate(SHAPES)]
    graphs = [nx.convert_node_labels_to_integers(graph) for graph in graphs]
    for graph in graphs[::3]:
        nx.set_node_attributes(graph, "é", "kind")
    return [(name, WRITERS[name](graph)) for name in names for graph in graphs]


SEEDS = {
    "json": lambda: [
        *_networks("message.json", "links.json"),
        *[
            ("g.jsonl", json.dumps(message, ensure_ascii=escaped).encode())
            for message in _MESSAGES
            for escaped in (0, 1)
        ]
        * 4,
    ],
    "edges": lambda: [*_networks("g.edgelist", "g.txt", "g.csv"), ("g.csv", b'T\nfrom;to;weight\n"a;""b";c;0,5\nd\n')],
    "tables": lambda: [
        ("m.csv", b'Title,,\nname,SMILES,class\n"a, ""b""",CCO,1\n"two\nlines",c1ccccc1,0\n,,\nc,C1CC1,1\n'),
        ("m.tsv", b"smiles\tclass\nCCO\ta\nCC(=O)O\tb\n"),
        ("m.smi", b"CCO ethyl alcohol\nC[C@H](N)O |&1:1| x\n# note\nc1ccccc1\n"),
        ("m.txt", b"SMILES name class\nCCO a 1\nCCCN b 0\n"),
    ],
    "sdf": lambda: [("m.sdf", sd_file(_ROWS)), ("m.mol", sd_file(_ROWS[1:2]))],
    "matrices": lambda: _networks("g.mtx", "general.mtx", "dense.mtx", "g.graph", "g.graph"),
    "tu": lambda: [("set.zip", zipped(tu_files([nx.path_graph(3), nx.empty_graph(1), nx.cycle_graph(4)], "aba")))],
    "gml": lambda: _networks("g.gml"),
    "xml": lambda: _networks("g.graphml", "g.gexf"),
    "graph6": lambda: [*_networks("g.g6", "g.s6"), ("g.g6", b"&DI?AO?\n" + nx.to_sparse6_bytes(nx.path_graph(70)))],
    "binary": lambda: _networks("g.pb", "g.npz", "coo.npz"),
}
READERS = (*SEEDS, "molecules")


def _mutated(data, rng):
    if data.startswith(b"PK\3\4") and rng.random() < 0.9:  # past the checksums
        with zipfile.ZipFile(BytesIO(data)) as archive:
            files = {name: archive.read(name) for name in archive.namelist()}
        name = rng.choice(list(files))
        return zipped(files | {name: _mutated(files[name], rng)})
    for _ in range(rng.choice((1, 1, 1, 2, 3, 8))):
        spans = [token.span() for token in re.finditer(rng.choice((rb"(?s).", rb"\w+", rb"\d+", rb".*\n")), data)]
        (start, end), other = rng.choice(spans or [(0, 0)]), slice(*rng.choice(spans or [(0, 0)]))
        piece = rng.choice((b"", rng.choice(_PIECES), rng.choice(_PIECES), data[other], rng.randbytes(1)))
        data = data[:start] + piece + data[rng.choices((end, start, len(data)), (12, 7, 1))[0] :]
    return data


def _read(path, rng):
    """Whether anything in the file was a graph."""
    options = ReadOptions(**rng.choice(_OPTIONS))
    if path.suffix in (".json", ".jsonl"):
        beside = decode_messages([_NEIGHBOUR, path.read_bytes(), _NEIGHBOUR], None, ReadOptions())
        first, _, last = plain_or_none(beside.batch, beside.refusals)
        assert first == last is not None
    try:
        chunks = list(read_records(path, options, labelled=rng.random() < 0.2))
    except StreamerError as error:
        assert str(error).encode()
        return False
    for records in chunks:
        batch = records.batch
        assert batch.n_graphs + len(records.refusals) == len(records) == len(records.lines)
        assert (batch.node_counts > 0).all() and (batch.weights > 0).all()
        assert (batch.indices.view("u4") < batch.node_counts.repeat(2 * batch.edge_counts)).all()
        msgspec.json.encode([records.ids, records.labels, [refusal.message for refusal in records.refusals.values()]])
    return any(records.batch.n_graphs for records in chunks)


def _agrees_with_rdkit(path):
    smiles = path.read_text()
    records = decode_messages([json.dumps({"smiles": smiles}).encode()], None)
    (graph,) = plain_or_none(records.batch, records.refusals)
    # RDKit drops a hydrogen that has a multiple bond before it checks valences; here that is refused.
    assert graph == sanitised_graph(smiles) or (graph is None and "[H]" in smiles), smiles
    return graph is not None


def fuzz(reader, folder, seed):
    """Tries one input a step, and yields whether it held a graph."""
    rng = random.Random(f"{reader} {seed}")
    seeds = SEEDS[reader]() if reader in SEEDS else [("odd.smi", b"")]
    while True:
        name, data = rng.choice(seeds)
        path = folder / name
        path.write_bytes(_mutated(data, rng) if reader in SEEDS else odd_smiles(rng).encode())
        yield _read(path, rng) if reader in SEEDS else _agrees_with_rdkit(path)
        path.unlink()


def _peak_mb():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", metavar="READER", help=", ".join(READERS))
    parser.add_argument("--seconds", type=float, default=600, help="of CPU time, for each reader")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    faulthandler.enable()
    for reader in arguments.readers or READERS:
        folder = Path(tempfile.mkdtemp(prefix=f"fuzz-{reader}-"))
        print(f"{reader}: a failing input stays in {folder}", flush=True)
        memory, tried, read = _peak_mb(), 0, 0
        started = last = time.process_time()
        for tried, was_read in enumerate(fuzz(reader, folder, arguments.seed), 1):
            if tried % 100 == 1:  # ends a hang, even inside a library
                faulthandler.dump_traceback_later(30 * MOST_SECONDS, exit=True)
            read, now = read + was_read, time.process_time()
            assert now - last < MOST_SECONDS, f"an input took {now - last:.0f} s"
            assert _peak_mb() - memory < MOST_GROWTH_MB, f"memory grew to {_peak_mb()} MB"
            last = now
            if now - started > arguments.seconds:
                break
        shutil.rmtree(folder)
        print(
            f"{reader}: {tried:,} inputs, {read:,} with a graph, {last - started:.0f} s of CPU, {_peak_mb()} MB",
            flush=True,
        )


if __name__ == "__main__":
    main()
