"""Spectral distances from small graphs to a million nodes.

python -m benchmarks.large_graphs [networks] [million] [dd] [kinds]
"""

import json
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import networkx as nx
import numpy as np
import scipy.sparse
from threadpoolctl import threadpool_limits

from benchmarks.common import DATA, Timing, measured, print_table, side_by_side
from benchmarks.exact_distribution import exact_counts
from streamer import FGSD, Graph, GraphClassifier, read_graphs, spectral_distances, spectral_histogram
from streamer.formats.objects import as_batch, as_graph
from streamer.spectral.histograms import histograms
from streamer.spectral.pairs import warm

Rows = Iterator[Sequence[object]]

KINDS: dict[str, tuple[dict[str, Any], Callable[[np.ndarray], np.ndarray]]] = {
    "harmonic": ({}, lambda x: 1 / x),
    "harmonic, normalised": ({"normalized": True}, lambda x: 1 / x),
    "biharmonic": ({"kind": "biharmonic"}, lambda x: x**-2),
    "polyharmonic, power 3": ({"kind": "polyharmonic"}, lambda x: x**-3),
    "polyharmonic, power 1.5": ({"kind": "polyharmonic", "power": 1.5}, lambda x: x**-1.5),
    "heat": ({"kind": "heat"}, lambda x: np.exp(-2 * x)),
    "polynomial": ({"kind": "polynomial"}, np.square),
    "a user's f": ({"kind": np.log1p}, np.log1p),
}


def seconds(timing: Timing) -> str:
    return f"{timing.median:.2f} ± {timing.spread:.0%}"


def adjacency(graph: Graph) -> scipy.sparse.csr_array:
    arrays = np.ones(2 * graph.n_edges), graph.batch.indices, graph.batch.indptr
    return scipy.sparse.csr_array(arrays, shape=(graph.n_nodes, graph.n_nodes))


def timed_histogram(graph: Graph, method: str, exact: np.ndarray, repeats: int) -> tuple[str, Timing, str]:
    """The method used, its time, and the Kolmogorov-Smirnov distance to the exact counts."""
    answers = []
    (timing,) = side_by_side(lambda: answers.append(spectral_histogram(graph, method=method)), repeats=repeats)
    counts = np.bincount(answers[0].bins, answers[0].counts, len(exact))[: len(exact)]
    return answers[0].method, timing, f"{np.abs(np.cumsum(counts - exact)).max() / exact.sum():.4f}"


def networks() -> Rows:
    yield "network", "nodes", "edges", "auto chose", "seconds", "KS", "Chebyshev forced, seconds", "KS"
    warm()
    spectral_histogram(nx.path_graph(3))
    for path in sorted((DATA / "large").iterdir()):
        graph = read_graphs(path, weight="none").graphs[0]
        exact = exact_counts(adjacency(graph), 1e-3)
        chosen, auto, auto_distance = timed_histogram(graph, "auto", exact, 3)
        _, forced, forced_distance = timed_histogram(graph, "chebyshev", exact, 1)
        sizes = f"{graph.n_nodes:,}", f"{graph.n_edges:,}"
        yield path.name, *sizes, chosen, seconds(auto), auto_distance, f"{forced.median:.2f}", forced_distance


def power_law(n: int, seed: int = 0) -> np.ndarray:
    """5n edges between nodes drawn with power-law weights (exponent 2.5), so with hubs, leaves and fragments."""
    rng = np.random.default_rng(seed)
    weights = rng.permutation(np.arange(1, n + 1) ** (-1 / 1.5))
    ends = np.sort(rng.choice(n, (6 * n, 2), p=weights / weights.sum()))
    keys = np.sort(ends[ends[:, 0] < ends[:, 1]] @ [n, 1])
    keys = rng.permutation(keys[np.append(True, keys[1:] != keys[:-1])])[: 5 * n]
    return np.column_stack(np.divmod(keys, n))


def grid(n: int) -> np.ndarray:
    side = round(n**0.5)
    cells = np.arange(side * side).reshape(side, side)
    return np.vstack([np.column_stack([way[:-1].ravel(), way[1:].ravel()]) for way in (cells, cells.T)])


def million() -> Rows:
    yield (
        "`streamer classify` of",
        "nodes",
        "edges",
        "method",
        "seconds",
        "CPU seconds",
        "peak MB",
        "growth of the three",
    )
    shapes = {"power law": power_law, "grid": grid}
    with tempfile.TemporaryDirectory() as folder:
        model, path = Path(folder, "shapes.model"), Path(folder, "graph.json")
        examples = [(nx.Graph(make(n).tolist()), name) for name, make in shapes.items() for n in range(100, 400, 10)]
        GraphClassifier().fit(*map(list, zip(*examples, strict=True))).save(model)

        def classify(ends: np.ndarray) -> tuple[dict[str, Any], np.ndarray]:
            path.write_bytes(msgspec.json.encode({"nodes": list(range(ends.max() + 1)), "edges": ends.tolist()}))
            result, usage = measured("classify", "--model", model, path)
            return json.loads(result), np.array(usage)

        for make in shapes.values():  # compiles the kernels
            classify(make(20_000))
        _, idle = classify(grid(4))
        yield "start-up, left out of growth", 4, 4, "exact", *idle.round(1), ""
        for name, make in shapes.items():
            before = None
            for n in (100_000, 1_000_000):
                result, usage = classify(make(n))
                growth = [] if before is None else [f"{times:.1f}x" for times in (usage - idle) / (before - idle)]
                sizes = f"{result['nodes']:,}", f"{result['edges']:,}"
                yield name, *sizes, result["method"], *usage.round(1), ", ".join(growth)
                before = usage


def dd() -> Rows:
    yield "exact harmonic histograms of all D&D, bin width", "seconds", "bins in use"
    batch = as_batch(read_graphs(DATA / "tu" / "DD.zip").graphs)
    for bin_width in (1e-3, 1e-4, 1e-5):
        run = partial(histograms, batch, bin_width=bin_width, method="exact")
        used = len(run().bins)
        yield f"{bin_width:g}", seconds(side_by_side(run)[0]), f"{used:,}"


def eigh_distances(matrix: np.ndarray, f: Callable[[np.ndarray], np.ndarray], normalized: bool = False) -> np.ndarray:
    degrees = matrix.sum(axis=1)
    laplacian = np.diag(degrees) - matrix
    if normalized:
        scales = np.maximum(degrees, 1) ** -0.5
        laplacian *= np.outer(scales, scales)
    values, vectors = np.linalg.eigh(laplacian)
    points = vectors[:, values > 1e-9] * np.sqrt(f(values[values > 1e-9]))
    gram = points @ points.T
    return gram.diagonal()[:, None] + gram.diagonal() - 2 * gram


def kinds() -> Rows:
    yield "graphs", "kind", "distances, µs", "NumPy `eigh`, µs", "ratio", "`FGSD`, µs", "`eigh` + `unique`, µs", "ratio"
    proteins = [graph for graph in read_graphs(DATA / "tu" / "DD.zip").graphs if 400 <= graph.n_nodes <= 600]
    sets = {
        "NCI1": read_graphs(DATA / "tu" / "NCI1.zip").graphs[::10],
        "D&D, 400 to 600 nodes": proteins[:3],
        "dense, 500 nodes": [as_graph(nx.gnp_random_graph(500, 0.3, seed=0))],
    }
    for name, graphs in sets.items():
        matrices = [adjacency(graph).toarray() for graph in graphs]
        for kind, (options, f) in KINDS.items():
            ours, peer = partial(spectral_distances, **options), partial(eigh_distances, f=f)
            peer = partial(peer, normalized=options.get("normalized", False))
            contenders = (
                lambda ours=ours, graphs=graphs: list(map(ours, graphs)),
                lambda peer=peer, matrices=matrices: list(map(peer, matrices)),
                partial(FGSD(**options).fit_transform, graphs),
                lambda peer=peer, matrices=matrices: [
                    np.unique((peer(matrix) / 1e-3).astype(np.int64), return_counts=True) for matrix in matrices
                ],
            )
            with threadpool_limits(1):
                side_by_side(*contenders, repeats=1)
                a, b, c, d = (timing.median / len(graphs) * 1e6 for timing in side_by_side(*contenders, repeats=5))
            yield name, kind, f"{a:,.0f}", f"{b:,.0f}", f"{b / a:.1f}x", f"{c:,.0f}", f"{d:,.0f}", f"{d / c:.1f}x"


def main() -> None:
    parts = {part.__name__: part for part in (networks, million, dd, kinds)}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"the parts are {', '.join(parts)}; not {', '.join(unknown)}")
    for name in sys.argv[1:] or parts:
        rows = parts[name]()
        print_table(list(map(str, next(rows))), rows)


if __name__ == "__main__":
    main()
