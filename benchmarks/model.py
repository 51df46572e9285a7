"""Domain, approximations and cost of models: `python -m benchmarks.model [domain] [methods] [training] [gram]`."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from benchmarks.common import measured, print_table, side_by_side
from benchmarks.datasets import Labelled, arguments_for, folds_path, load
from streamer import DepthKernel, Graph, GraphClassifier
from streamer.formats.objects import as_batch
from streamer.spectral.pairs import SAMPLE

Rows = Iterator[Sequence[object]]
SOCIAL = ("IMDB-BINARY", "COLLAB", "REDDIT-BINARY")


def halves(name: str) -> tuple[Labelled, Labelled]:
    data, folds = load(name), np.loadtxt(folds_path(name))
    return data.take(np.flatnonzero(folds < 5)), data.take(np.flatnonzero(folds >= 5))


def unlabelled(graphs: Sequence[Graph]) -> list[Graph]:
    return [Graph(graph.batch._replace(flags=np.zeros(1, np.uint8))) for graph in graphs]


def domain() -> Rows:
    sets = {name: halves(name) for name in ("PROTEINS", *SOCIAL)}
    yield "in domain, for a model of", *sets
    for name, (training, _) in sets.items():
        model = GraphClassifier().fit(unlabelled(training.graphs), training.labels)
        yield name, *(f"{model.in_domain(unlabelled(test.graphs)).mean():.1%}" for _, test in sets.values())


def methods() -> Rows:
    yield "same label as the exact path", "test graphs", "sampling forced", "Chebyshev forced"
    for name in ("DD", "REDDIT-BINARY"):
        training, test = halves(name)
        model = GraphClassifier().fit(training.graphs, training.labels).model_
        large = as_batch([graph for graph in test.graphs if graph.n_nodes > 512])
        exact, *forced = (model.predict(large, method) for method in ("exact", "sampled", "chebyshev"))
        assert not any(predictions.refusals for predictions in (exact, *forced))
        for least in (512, SAMPLE):
            counted = large.node_counts > least
            agreements = (np.mean((other.classes == exact.classes)[counted]) for other in forced)
            yield f"{name}, over {least:,} nodes", counted.sum(), *(f"{share:.1%}" for share in agreements)


def training() -> Rows:
    yield "`streamer train`", "seconds", "CPU seconds", "peak MB", "model MB"
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "m.model")
        for name in ("MUTAG", "MUTAG", "NCI1", "HIV.csv"):  # the first compiles what is not yet compiled
            usage = measured("train", *arguments_for(name), "--out", model)[1]
            if name != "MUTAG":
                yield (
                    name.removesuffix(".csv"),
                    *(f"{number:,.0f}" for number in (*usage, model.stat().st_size / 2**20)),
                )


def gram() -> Rows:
    yield "depth kernel, 10 layers", "graphs", "seconds"
    graphs = load("DD").graphs
    DepthKernel().fit_transform(graphs[:3])
    (timing,) = side_by_side(lambda: DepthKernel().fit_transform(graphs), repeats=1)
    yield "Gram matrix of D&D", f"{len(graphs):,}", f"{timing.median:.1f}"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (domain, methods, training, gram)}
    for part in sys.argv[1:] or parts:
        rows = parts[part]()
        print_table(list(map(str, next(rows))), rows)
