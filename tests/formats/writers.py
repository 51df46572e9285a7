"""A networkx graph on the nodes 0 to n-1 in every format, written by other programs' code wherever there is some."""

import io
import json
import zipfile

import networkx as nx
import numpy as np
from rdkit import Chem
from scipy import io as scipy_io
from scipy import sparse

from streamer.formats.protobuf import GraphMessage


def _written(write, *arguments, **options):
    stream = io.BytesIO()
    write(*(stream if argument is ... else argument for argument in arguments), **options)
    return stream.getvalue()


def _weights(graph):
    return [weight for _, _, weight in graph.edges(data="weight")] if nx.is_weighted(graph) else None


def _matrix(graph):
    return nx.to_scipy_sparse_array(graph, nodelist=range(len(graph)), dtype=float)


def _rows(graph, delimiter):
    rows = [[u, v, *values.values()] for u, v, values in graph.edges(data=True)] + [[v] for v in nx.isolates(graph)]
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows).encode()


def _metis(graph):
    weighted = nx.is_weighted(graph)
    rows = [
        " ".join(f"{v + 1} {values['weight']}" if weighted else str(v + 1) for v, values in graph[u].items())
        for u in range(len(graph))
    ]
    return "\n".join(["% made for a test", f"{len(graph)} {graph.size()} {int(weighted)}", *rows, ""]).encode()


def _protobuf(graph):
    sources, targets = [u for u, _ in graph.edges], [v for _, v in graph.edges]
    message = GraphMessage(node_count=len(graph), sources=sources, targets=targets, weights=_weights(graph))
    return message.SerializeToString()


def zipped(files):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return stream.getvalue()


def tu_files(graphs, classes):
    first = np.cumsum([1, *map(len, graphs)])
    arcs = [(u + at, v + at) for graph, at in zip(graphs, first, strict=False) for u, v in graph.to_directed().edges]
    columns = {
        "A": [f"{u}, {v}" for u, v in arcs],
        "graph_indicator": [number for number, graph in enumerate(graphs, 1) for _ in graph],
        "graph_labels": classes,
        "node_labels": [degree for graph in graphs for _, degree in graph.degree],
        "edge_labels": [(u + v) % 3 for u, v in arcs],
    }
    return {
        f"SET/SET_{part}.txt": "".join(f"{value}\n" for value in column).encode() for part, column in columns.items()
    }


def sd_file(rows):
    """Each row is a SMILES, a title and a dictionary of properties."""
    records = []
    for number, (smiles, title, properties) in enumerate(rows):
        molecule = Chem.MolFromSmiles(smiles)
        molecule.SetProp("_Name", title)
        data = "".join(f">  <{name}>\n{value}\n\n" for name, value in properties.items())
        records.append(f"{Chem.MolToMolBlock(molecule, forceV3000=number % 3 == 2)}{data}$$$$\n")
    return "".join(records).encode()


WRITERS = {
    "message.json": lambda g: json.dumps({"nodes": list(g), "edges": list(g.edges), "weights": _weights(g)}).encode(),
    "links.json": lambda g: json.dumps(nx.node_link_data(g, edges="links")).encode(),
    "edges.json": lambda g: json.dumps(nx.node_link_data(g, edges="edges"), indent=1).encode(),
    "g.pb": _protobuf,
    "g.edgelist": lambda g: _written(nx.write_edgelist, g, ...) + "".join(f"{v}\n" for v in nx.isolates(g)).encode(),
    "g.txt": lambda g: b"# made for a test\n" + _rows(g, "\t"),
    "g.csv": lambda g: b"Source,Target" + b",Weight" * nx.is_weighted(g) + b"\n" + _rows(g, ","),
    "g.graphml": lambda g: _written(nx.write_graphml_xml, g, ...),
    "g.gexf": lambda g: _written(nx.write_gexf, g, ...),
    "g.gml": lambda g: _written(nx.write_gml, g, ...),
    "g.mtx": lambda g: _written(scipy_io.mmwrite, ..., _matrix(g), precision=17),
    "general.mtx": lambda g: _written(scipy_io.mmwrite, ..., _matrix(g), precision=17, symmetry="general"),
    "dense.mtx": lambda g: _written(scipy_io.mmwrite, ..., _matrix(g).toarray(), precision=17),
    "g.graph": _metis,
    "g.npz": lambda g: _written(sparse.save_npz, ..., _matrix(g)),
    "coo.npz": lambda g: _written(sparse.save_npz, ..., _matrix(g).tocoo(), compressed=False),
    "g.g6": nx.to_graph6_bytes,
    "g.s6": nx.to_sparse6_bytes,
}
WITHOUT_WEIGHTS = ("g.g6", "g.s6")
