"""A TU data set: text files that give all its graphs' edges, and each node's graph, with nodes numbered from 1."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from functools import partial

import numpy as np

from streamer.errors import Refusal, StreamerError
from streamer.formats.cells import Cells, split
from streamer.formats.entries import Draft, Entry, attempt
from streamer.formats.options import ReadOptions
from streamer.formats.source import Source, decode
from streamer.graph import offsets

Parts = Callable[[str], Callable[[], AbstractContextManager[Source]] | None]
_WHOLE_LINES = "\n"
_CHUNK = 1024


def read(parts: Parts, options: ReadOptions) -> Iterator[list[Entry]]:
    """A graph's id and line are its number, which is its line in _graph_labels.txt."""
    graph_of = _column(parts, "graph_indicator", _WHOLE_LINES, _graph_numbers)
    if graph_of is None or not len(graph_of):
        raise StreamerError("its _graph_indicator.txt is empty")
    ends = _column(parts, "A", ",", partial(_ends, n_nodes=len(graph_of)))
    if ends is None:
        raise StreamerError("the TU data set lacks its _A.txt")
    ends = ends.reshape(-1, 2)
    node_labels = _column(parts, "node_labels", _WHOLE_LINES, _label_codes, len(graph_of))
    edge_labels = _column(parts, "edge_labels", _WHOLE_LINES, _label_codes, len(ends))
    classes = _column(parts, "graph_labels", _WHOLE_LINES, _texts)
    n_graphs = int(graph_of.max()) + 1
    if n_graphs > (len(graph_of) if classes is None else len(classes)):
        raise StreamerError(f"its _graph_indicator.txt names graph {n_graphs:,}, more than it has labels or nodes for")
    n_graphs = n_graphs if classes is None else len(classes)

    node_ptr = offsets(np.bincount(graph_of, minlength=n_graphs))
    if (order := _grouping(graph_of)) is not None:
        graph_of, ends = graph_of[order], np.argsort(order).astype(np.int32)[ends]
        node_labels = None if node_labels is None else node_labels[order]
    edge_graphs = graph_of[ends[:, 0]]
    if (order := _grouping(edge_graphs)) is not None:
        edge_graphs, ends = edge_graphs[order], ends[order]
        edge_labels = None if edge_labels is None else edge_labels[order]
    edge_ptr = edge_graphs.searchsorted(np.arange(n_graphs + 1, dtype=np.int32))
    del edge_graphs

    def entry(graph: int) -> Entry:
        nodes, edges = slice(*node_ptr[graph : graph + 2].tolist()), slice(*edge_ptr[graph : graph + 2].tolist())
        own = ends[edges]
        own -= nodes.start
        labels = (
            None if node_labels is None else node_labels[nodes],
            None if edge_labels is None else edge_labels[edges],
        )
        content = attempt(Draft, nodes.stop - nodes.start, own, None, *labels)
        return Entry(content, graph + 1, graph + 1, None if classes is None else {"label": classes[graph]})

    for first in range(0, n_graphs, _CHUNK):
        yield [entry(graph) for graph in range(first, min(first + _CHUNK, n_graphs))]


def _column(
    parts: Parts, part: str, delimiter: str, convert: Callable[[Cells], np.ndarray], length: int | None = None
) -> np.ndarray | None:
    opener = parts(part)
    if opener is None:
        return None
    try:
        with opener() as source:
            pieces = [convert(split(block, delimiter)) for block in source.blocks(one_record=True)]
    except Refusal as refusal:
        raise StreamerError(f"its _{part}.txt: {refusal}") from None
    values = np.concatenate(pieces) if pieces else np.empty(0, np.int32)
    if length is not None and len(values) != length:
        raise StreamerError(f"its _{part}.txt has {len(values):,} lines where {length:,} are needed")
    return values


def _graph_numbers(cells: Cells) -> np.ndarray:
    return cells.integers(cells.firsts, 1, 2**31 - 1, "a graph's number").astype(np.int32) - 1


def _ends(cells: Cells, n_nodes: int) -> np.ndarray:
    cells.require(cells.widths == 2, "an edge is two node numbers with a comma between them")
    return cells.integers(np.arange(len(cells.starts), dtype=np.int32), 1, n_nodes, "a node").astype(np.int32) - 1


def _label_codes(cells: Cells) -> np.ndarray:
    return cells.label_codes(cells.firsts)


def _texts(cells: Cells) -> np.ndarray:
    return np.array(decode(cells.joined(cells.firsts)).split("\n")[:-1], object)


def _grouping(graphs: np.ndarray) -> np.ndarray | None:
    """The order that puts each graph's items together, or None if they are so, as they usually are."""
    return None if (graphs[1:] >= graphs[:-1]).all() else np.argsort(graphs, kind="stable")
