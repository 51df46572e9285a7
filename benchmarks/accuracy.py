"""Accuracy under nested cross-validation: `python -m benchmarks.accuracy PART [DATA SET...]`.

Parts: `table` (the default model), `kernels` (GraKeL on the same folds), `molecules`, `fgsd` and `depth` (the presets),
and `hindsight` (the presets, with settings chosen on the test folds).
"""

import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from benchmarks.common import measured, print_table
from benchmarks.datasets import LABEL_COLUMNS, arguments_for, evaluate, folds_path, load, path_of
from benchmarks.peers import MorganForest, as_grakel, tuned_svm
from streamer.formats.objects import as_batch
from streamer.formats.options import ReadOptions
from streamer.model.dataset import read_dataset
from streamer.model.evaluation import make_folds
from streamer.model.published import KERNELS, SETTINGS
from streamer.model.training import Recipe

TABLE = ("PROTEINS", "NCI1", "DD", "COLLAB", "IMDB-BINARY", "IMDB-MULTI", "REDDIT-BINARY")
# As printed in Verma and Zhang's tables 2 and 3, and Bai and Hancock's table II.
PAPERS = {
    "fgsd": {
        "MUTAG": 92.12, "PTC_MR": 62.80, "MAO": 95.58, "PROTEINS": 73.42, "IMDB-BINARY": 73.62, "IMDB-MULTI": 52.41,
        "NCI1": 79.80, "NCI109": 78.84, "DD": 77.10, "REDDIT-BINARY": 86.50, "COLLAB": 80.02,
    },
    "depth": {"MUTAG": 86.11, "PTC_MR": 57.64, "DD": 78.29},
}  # fmt: skip
FAR_FROM_PAPER = (
    "fgsd:MUTAG",
    "fgsd:PTC_MR",
    "fgsd:MAO",
    "depth:PTC_MR",
    "fgsd:IMDB-BINARY",
    "fgsd:REDDIT-BINARY",
    "fgsd:NCI1",
)
WL_STEPS = (1, 3, 5)
Row = Sequence[object]


def percent(scores: Sequence[float]) -> str:
    return f"{100 * np.mean(scores):.1f} ± {100 * np.std(scores):.1f}"


def on_folds(name: str, *options: str) -> tuple[list[float], dict]:
    summary = evaluate(path_of(name), *(["--folds", folds_path(name)] if folds_path(name).exists() else []), *options)
    return [fold["accuracy"] for fold in summary["folds"]], summary


def table(names: Sequence[str]) -> Iterator[Row]:
    means = []
    for name in names or TABLE:
        scores, summary = on_folds(name)
        means.append(np.mean(scores))
        yield name, percent(scores), f"{summary['calibration_error']:.3f}", f"{summary['in_domain']:.1%}"
    yield "mean", f"{100 * np.mean(means):.1f}", "", ""


def preset_rows(preset: str, names: Sequence[str]) -> Iterator[Row]:
    for name in names or PAPERS[preset]:
        yield name, PAPERS[preset].get(name, ""), percent(on_folds(name, "--preset", preset)[0])


def hindsight(names: Sequence[str]) -> Iterator[Row]:
    """What choosing settings, and then the shuffle, by the test folds' own accuracy would report."""
    for preset, name in (pair.split(":") for pair in names or FAR_FROM_PAPER):
        data = load(name)
        batch = as_batch(data.graphs)
        grams = [gram for setting in SETTINGS[preset] for _, gram in KERNELS[preset](batch, setting)]
        shuffles = [
            StratifiedKFold(10, shuffle=True, random_state=seed) for seed in range(5 if len(data.graphs) <= 1000 else 1)
        ]
        best = [max(tuned_svm(gram, data.labels, folds).best_score_ for gram in grams) for folds in shuffles]
        yield f"`{preset}`", name, PAPERS[preset][name], f"{100 * min(best):.1f} to {100 * max(best):.1f}"


def optimal_assignment(graphs: Sequence, steps: int) -> np.ndarray:
    """The histogram intersection that GraKeL's WeisfeilerLehmanOptimalAssignment computes, as one sparse product."""
    numbers: dict[object, int] = {}
    cells: dict[tuple[int, int], int] = {}
    columns, pointers = [], [0]
    for graph in graphs:
        edges, labels, seen = graph.get_edge_dictionary(), graph.get_labels(purpose="dictionary"), {}
        for step in range(steps + 1):
            names = {v: (step, labels[v], *sorted(labels[w] for w in edges.get(v, ()) if step)) for v in labels}
            labels = {v: numbers.setdefault(name, len(numbers)) for v, name in names.items()}
            for label in labels.values():
                seen[label] = seen.get(label, 0) + 1
                columns.append(cells.setdefault((label, seen[label]), len(cells)))
        pointers.append(len(columns))
    unary = sparse.csr_array((np.ones(len(columns)), columns, pointers))
    gram = (unary @ unary.T).toarray()
    return gram / np.sqrt(np.outer(gram.diagonal(), gram.diagonal()))


def nested_scores(grams: Sequence[np.ndarray], labels: np.ndarray, folds: np.ndarray) -> list[float]:
    scores = []
    for test in (folds == fold for fold in np.unique(folds)):
        searches = [(tuned_svm(gram[~test][:, ~test], labels[~test]), gram) for gram in grams]
        search, gram = max(searches, key=lambda pair: pair[0].best_score_)
        scores.append(search.score(gram[test][:, ~test], labels[test]))
    return scores


def kernels(names: Sequence[str]) -> Iterator[Row]:
    import grakel

    for name in names or TABLE:
        data, folds = load(name), np.loadtxt(folds_path(name))
        graphs = list(map(as_grakel, data.graphs))
        theirs = grakel.WeisfeilerLehmanOptimalAssignment(n_iter=3, normalize=True).fit_transform(graphs[:30])
        np.testing.assert_allclose(optimal_assignment(graphs[:30], 3), theirs, atol=1e-9)
        subtree = [grakel.WeisfeilerLehman(n_iter=h, normalize=True).fit_transform(graphs) for h in WL_STEPS]
        assignment = [optimal_assignment(graphs, h) for h in WL_STEPS]
        yield name, *(percent(nested_scores(grams, data.labels, folds)) for grams in (subtree, assignment))


def molecules(names: Sequence[str]) -> Iterator[Row]:
    for name in names or ("BBBP.csv", "bace.csv", "solubility", "HIV.csv"):
        yield solubility() if name == "solubility" else by_scaffold(name, 3 if name == "HIV.csv" else 10)


def by_scaffold(name: str, n_folds: int) -> Row:
    summary = evaluate(*arguments_for(name), "--n-folds", n_folds)
    data = read_dataset([str(path_of(name))], ReadOptions(label_column=LABEL_COLUMNS[name]), lambda _: None)
    folds, peer = make_folds(data, Recipe(), "scaffold", n_folds)[0], MorganForest(500, n_jobs=-1)
    features = sparse.csr_array(peer.features([graph.structure for graph in load(name).graphs]))
    theirs = []
    for test in (folds == fold for fold in range(n_folds)):
        forest = peer.forest.fit(features[~test], data.classes[~test])
        theirs.append(roc_auc_score(data.classes[test], forest.predict_proba(features[test])[:, 1]))
    ours = [fold["roc_auc"] for fold in summary["folds"]]
    recalls = " and ".join(f"{scores['recall']:.0%}" for scores in summary["classes"].values())
    measure = f"ROC-AUC, {n_folds} {summary['split']} folds"
    return (
        name.removesuffix(".csv"),
        measure,
        percent(ours),
        percent(theirs),
        f"{summary['calibration_error']:.3f}",
        recalls,
    )


def solubility() -> Row:
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "solubility.model")
        measured("train", *arguments_for("solubility.train.sdf"), "--out", model)
        summary = evaluate(*arguments_for("solubility.test.sdf"), "--model", model)
    training, test = load("solubility.train.sdf"), load("solubility.test.sdf")
    peer = MorganForest(500, n_jobs=-1).fit([graph.structure for graph in training.graphs], training.labels)
    theirs = np.mean(peer.predict([graph.structure for graph in test.graphs]) == test.labels)
    scores = (f"{100 * score:.1f}" for score in (summary["accuracy"], theirs))
    return "solubility", "accuracy, test file", *scores, f"{summary['calibration_error']:.3f}", ""


PARTS: dict[str, tuple[list[str], Callable[[Sequence[str]], Iterator[Row]]]] = {
    "table": (["data", "accuracy", "calibration error", "in domain"], table),
    "kernels": (["data", "WL subtree", "WL optimal assignment"], kernels),
    "molecules": (["data", "measure", "streamer", "Morgan + forest", "calibration error", "recalls"], molecules),
    "fgsd": (["data", "paper", "`--preset fgsd`"], lambda names: preset_rows("fgsd", names)),
    "hindsight": (["preset", "data", "paper", "best setting, over the shuffles"], hindsight),
    "depth": (["data", "paper", "`--preset depth`"], lambda names: preset_rows("depth", names)),
}

if __name__ == "__main__":
    for part in sys.argv[1:2] or PARTS:
        header, rows = PARTS[part]
        print_table(header, rows(sys.argv[2:]))
