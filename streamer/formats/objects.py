"""Graphs as Python programs hold them: networkx, SciPy, NumPy, RDKit and SMILES."""

import sys
from collections.abc import Iterable
from itertools import chain, compress
from typing import Any

import numpy as np

from streamer.errors import Refusal, StreamerError
from streamer.formats.assembly import pack
from streamer.formats.attributes import attributed_draft
from streamer.formats.entries import Draft, Structure
from streamer.formats.options import DEFAULTS, NO_WEIGHT, ReadOptions
from streamer.graph import Batch, Graph, check_size


def as_batch(graphs: Iterable[Any], options: ReadOptions | None = None) -> Batch:
    """Raises a Refusal, which names its position, for the first graph that is not valid."""
    if isinstance(graphs, str | Graph) or _is(graphs, "networkx", "Graph") or not isinstance(graphs, Iterable):
        raise StreamerError(f"expected a list of graphs, not one {type(graphs).__name__}")
    contents = []
    for graph in graphs:
        try:
            contents.append(as_content(graph, options or DEFAULTS))
        except Refusal as refusal:
            contents.append(refusal)
    batch, refusals = pack(contents)
    if refusals:
        first = min(refusals)
        raise Refusal(refusals[first].code, f"graph {first}: {refusals[first].message}")
    return batch


def as_graph(graph: Any, options: ReadOptions | None = None) -> Graph:
    if isinstance(graph, Graph):
        return graph
    batch, refusals = pack([as_content(graph, options or DEFAULTS)])
    if refusals:
        raise refusals[0]
    return Graph(batch, graph if isinstance(graph, str) else None)


def as_content(graph: Any, options: ReadOptions) -> Any:
    """What `pack` takes: a Graph, a Draft, a Structure or an RDKit molecule."""
    if isinstance(graph, Graph) or _is(graph, "rdkit.Chem", "Mol"):
        return graph
    if isinstance(graph, str):
        return Structure(str(graph), "M  END" in graph)
    if _is(graph, "networkx", "Graph"):
        return _networkx_draft(graph, options)
    if isinstance(graph, np.ndarray) or _is(graph, "scipy.sparse", "sparray") or _is(graph, "scipy.sparse", "spmatrix"):
        return matrix_draft(graph, options)
    raise Refusal(
        "invalid_graph",
        "a graph is a streamer.Graph, a networkx graph, a SciPy or NumPy adjacency matrix, an RDKit molecule "
        f"or a SMILES string, not {type(graph).__name__}",
    )


def _is(value: object, module: str, name: str) -> bool:
    """Imports nothing: an object of a library's class can exist only once that library is imported."""
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def _networkx_draft(graph: Any, options: ReadOptions) -> Draft:
    numbers = dict(zip(graph, range(len(graph)), strict=True))
    if graph.is_multigraph():
        listed = list(graph.edges(data=True))
        ends = np.array([(numbers[u], numbers[v]) for u, v, _ in listed], np.int32).reshape(-1, 2)
        edges = [attributes for _, _, attributes in listed]
    else:  # the adjacency dictionaries are read with no Python loop over the edges
        rows = list(map(dict(graph.adjacency()).__getitem__, numbers))
        edges = list(chain.from_iterable([row.values() for row in rows]))
        ends = np.empty((len(edges), 2), np.int32)
        ends[:, 0] = np.arange(len(numbers)).repeat(list(map(len, rows)))
        ends[:, 1] = np.fromiter(map(numbers.__getitem__, chain.from_iterable(rows)), np.int32, len(edges))
        if not graph.is_directed():
            once = ends[:, 0] <= ends[:, 1]
            ends, edges = ends.compress(once, axis=0), list(compress(edges, once.tobytes()))
    if options.node_label is None and options.edge_label is None and options.weight is None and not any(edges):
        return Draft(len(numbers), ends)
    return attributed_draft([attributes for _, attributes in graph.nodes(data=True)], ends, edges, options)


def matrix_draft(matrix: Any, options: ReadOptions) -> Draft:
    """A matrix of zeros and ones is an unweighted graph."""
    check_square(matrix.shape)
    if matrix.dtype.kind not in "biuf":
        raise Refusal("invalid_weight", f"an adjacency matrix holds real numbers, not {matrix.dtype}")
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix)
        values = np.asarray(matrix)[rows, columns]
    else:
        cells = matrix.tocsr(copy=True)
        cells.sum_duplicates()  # in SciPy, repeated entries add up
        rows, columns, values = np.arange(cells.shape[0]).repeat(np.diff(cells.indptr)), cells.indices, cells.data
    return cells_draft(matrix.shape[0], np.column_stack((rows, columns)), values, options)


def cells_draft(n_nodes: int, ends: np.ndarray, values: np.ndarray, options: ReadOptions) -> Draft:
    if options.weight == NO_WEIGHT or ((values == 1) | (values == 0)).all():
        return Draft(n_nodes, ends if values.all() else ends[values != 0])
    return Draft(n_nodes, ends, values)


def check_square(shape: tuple[int, ...]) -> None:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise Refusal("invalid_graph", f"an adjacency matrix is square, not {' x '.join(map(str, shape[:4]))}")
    check_size(shape[0], 0)
