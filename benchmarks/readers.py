"""Each reader against networkx's or RDKit's on the same file: `python -m benchmarks.readers [files|large|messages]`."""

import csv
import json
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np
from rdkit import Chem, rdBase
from scipy import io as scipy_io
from scipy import sparse

from benchmarks.common import DATA, print_table, side_by_side
from streamer import read_graphs
from streamer.formats.files import read_records
from streamer.formats.messages import decode_messages, encode_message
from streamer.formats.objects import as_batch

HEADER = ("input", "peer", "peer, s", "streamer, s", "spread", "times as fast")


def read(path: Path) -> None:
    deque(read_records(path), maxlen=0)


def compare(
    name: str, peer_name: str, peer: Callable[[], object], ours: Callable[[], object], repeats: int = 3
) -> tuple:
    ours()  # loads the kernels
    theirs, own = side_by_side(peer, ours, repeats=repeats)
    spread = f"{max(theirs.spread, own.spread):.0%}" if repeats > 1 else "one run"
    return name, peer_name, f"{theirs.median:.3f}", f"{own.median:.3f}", spread, f"{theirs.median / own.median:.1f}"


def _read_metis(path: Path) -> nx.Graph:
    rows = path.read_text().splitlines()[1:]
    return nx.from_dict_of_lists({node: list(map(int, row.split())) for node, row in enumerate(rows, 1)})


def _read_table(path: Path) -> None:
    with path.open() as table:
        deque((Chem.MolFromSmiles(row["smiles"]) for row in csv.DictReader(table)), maxlen=0)


def files(folder: Path) -> Iterator[tuple]:
    graph = nx.gnm_random_graph(5_000, 25_000, seed=0)
    nx.set_edge_attributes(
        graph, dict(zip(graph.edges, np.random.default_rng(0).random(25_000).tolist(), strict=True)), "weight"
    )
    matrix = nx.to_scipy_sparse_array(graph)
    networks: list[tuple[str, Callable[[Path], Any], str, Callable[[Path], Any]]] = [
        (".edgelist", partial(nx.write_edgelist, graph), "read_edgelist", nx.read_edgelist),
        (".txt", partial(nx.write_weighted_edgelist, graph), "read_weighted_edgelist", nx.read_weighted_edgelist),
        (
            ".csv",
            partial(nx.write_weighted_edgelist, graph, delimiter=","),
            "read_weighted_edgelist",
            partial(nx.read_weighted_edgelist, delimiter=","),
        ),
        (
            ".json",
            lambda path: path.write_text(json.dumps(nx.node_link_data(graph, edges="edges"))),
            "node_link_graph",
            lambda path: nx.node_link_graph(json.loads(path.read_text()), edges="edges"),
        ),
        (".graphml", partial(nx.write_graphml, graph), "read_graphml", nx.read_graphml),
        (".gexf", partial(nx.write_gexf, graph), "read_gexf", nx.read_gexf),
        (".gml", partial(nx.write_gml, graph), "read_gml", nx.read_gml),
        (".s6", partial(nx.write_sparse6, graph), "read_sparse6", nx.read_sparse6),
        (
            ".mtx",
            lambda path: scipy_io.mmwrite(path, matrix),
            "mmread, from_scipy_sparse_array",
            lambda path: nx.from_scipy_sparse_array(scipy_io.mmread(path)),
        ),
        (
            ".npz",
            lambda path: sparse.save_npz(path, matrix),
            "load_npz, from_scipy_sparse_array",
            lambda path: nx.from_scipy_sparse_array(sparse.load_npz(path)),
        ),
    ]
    for extension, write, peer_name, peer in networks:
        write(path := folder / f"graph{extension}")
        yield compare(f"25,000 edges, {extension}", peer_name, partial(peer, path), partial(read, path))

    with (DATA / "molecules" / "BBBP.csv").open() as table:
        (folder / "BBBP.smi").write_text("".join(f"{row['smiles']} {row['num']}\n" for row in csv.DictReader(table)))
    public: list[tuple[Path, str, Callable[[Path], Any]]] = [
        (DATA / "formats" / "graph8c.g6", "read_graph6", nx.read_graph6),
        (DATA / "large" / "4elt.graph", "from_dict_of_lists", _read_metis),
        (DATA / "molecules" / "BBBP.csv", "csv, MolFromSmiles", _read_table),
        (
            folder / "BBBP.smi",
            "SmilesMolSupplier",
            lambda path: deque(Chem.SmilesMolSupplier(path, titleLine=False), 0),
        ),
        (DATA / "molecules" / "solubility.train.sdf", "SDMolSupplier", lambda path: deque(Chem.SDMolSupplier(path), 0)),
    ]
    for path, peer_name, peer in public:
        yield compare(path.name, peer_name, partial(peer, path), partial(read, path))

    small = [nx.gnm_random_graph(30, 32, seed=seed) for seed in range(2_000)]
    for name, graphs in (("2,000 networkx graphs of 30 nodes", small), ("a networkx graph of 25,000 edges", [graph])):
        yield compare(
            name, "to_scipy_sparse_array", partial(_each, nx.to_scipy_sparse_array, graphs), partial(as_batch, graphs)
        )


def _each(function: Callable[[Any], object], items: list) -> None:
    deque(map(function, items), maxlen=0)


def _large_edges() -> np.ndarray:
    return np.random.default_rng(0).integers(0, 1_000_000, (5_000_000, 2))


def large(folder: Path) -> Iterator[tuple]:
    path = folder / "large.edgelist"
    path.write_text("%d %d\n" * 5_000_000 % tuple(_large_edges().ravel().tolist()))
    peer = partial(nx.read_edgelist, path, nodetype=int, data=False)
    yield compare("5,000,000 edges, .edgelist", "read_edgelist", peer, partial(read, path), repeats=1)


def messages() -> Iterator[tuple]:
    """From the bytes of messages to a batch."""
    labelled = [nx.gnm_random_graph(30, 32, seed=seed) for seed in range(1_000)]
    dense = [nx.gnm_random_graph(90, 2_500, seed=seed) for seed in range(50)]
    smiles = [graph.structure for graph in read_graphs(DATA / "molecules" / "bace.csv", label_column="Class").graphs]
    edges = _large_edges()
    matrix = sparse.coo_array((np.ones(len(edges)), edges.T), (1_000_000, 1_000_000)).astype(bool)
    cases = [
        (
            "JSON, 30 labelled nodes",
            [json.dumps({"edges": list(g.edges), "node_labels": [v % 7 for v in g]}).encode() for g in labelled],
            None,
        ),
        ("JSON, 2,500 edges", [json.dumps({"edges": list(g.edges)}).encode() for g in dense], None),
        ("Protobuf, 2,500 edges", [encode_message(g)[0] for g in dense], "application/x-protobuf"),
        ("JSON, a SMILES from BACE", [encode_message(text)[0] for text in smiles], None),
        (
            "JSON, 5,000,000 edges",
            [('{"edges": [' + ", ".join(["[%d, %d]"] * len(edges)) % tuple(edges.ravel().tolist()) + "]}").encode()],
            None,
        ),
        ("Protobuf, 5,000,000 edges", [encode_message(matrix)[0]], "application/x-protobuf"),
    ]
    for name, values, content_type in cases:
        together = partial(decode_messages, values, [content_type] * len(values))
        assert not together().refusals
        alone = partial(_each, partial(decode_messages, content_types=[content_type]), [[value] for value in values])
        timings = side_by_side(together, alone)
        yield (
            name,
            f"{sum(map(len, values)) // len(values):,}",
            *(f"{t.median / len(values) * 1e6:,.1f}" for t in timings),
        )


def main(parts: list[str]) -> None:
    with tempfile.TemporaryDirectory() as folder, rdBase.BlockLogs():
        if "files" in parts:
            print_table(HEADER, files(Path(folder)))
        if "large" in parts:
            print_table(HEADER, large(Path(folder)))
        if "messages" in parts:
            print_table(("message", "bytes", "µs in a batch", "µs alone"), messages())


if __name__ == "__main__":
    main(sys.argv[1:] or ["files", "large", "messages"])
