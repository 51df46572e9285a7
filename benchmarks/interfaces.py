"""Commands and estimators as users call them: `python -m benchmarks.interfaces [commands] [peers]`."""

import statistics
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import cycle, islice
from pathlib import Path

import grakel
import joblib
import networkx as nx
import numpy as np
from rdkit import Chem
from rdkit.Chem.Draw import SimilarityMaps
from sklearn.decomposition import KernelPCA
from sklearn.model_selection import cross_val_score
from threadpoolctl import threadpool_limits

from benchmarks.common import Usage, measured, print_table, side_by_side
from benchmarks.datasets import held_out, load, message, path_of
from benchmarks.peers import KarateClub, MorganForest, WeisfeilerLehman, as_grakel, as_networkx, tuned_svm
from streamer import DepthKernel, GraphClassifier
from streamer.formats.objects import as_graph
from streamer.formats.options import ReadOptions
from streamer.model import parallel
from streamer.model.dataset import read_dataset
from streamer.model.demo import demo_model_path, held_out_molecules
from streamer.model.embedding import embed
from streamer.model.evaluation import cross_validate
from streamer.model.explanation import explain
from streamer.model.training import Recipe
from tests.depth import naive

AMINO_ACIDS = "ACDEFGHIKLMNPQRSTVWY"

Rows = Iterator[Sequence[object]]
Contests = Iterator[tuple[str, str, Callable[[], object], Callable[[], object]]]


def typical(runs: Sequence[Usage]) -> Usage:
    return Usage(*map(statistics.median, zip(*runs, strict=True)))


def commands(folder: Path) -> Rows:
    yield "command", "seconds", "peak MB", "note"
    molecule = folder / "one.smi"
    molecule.write_text(held_out_molecules()[0][1])
    demo = ("--model", demo_model_path())
    calls = {
        "`--help`": ("--help",),
        "`classify`, one molecule": ("classify", *demo, molecule),
        "`inspect`": ("inspect", demo_model_path()),
        "`explain`, one molecule": ("explain", *demo, molecule, "--out", folder / "picture.svg"),
        "`embed`, NCI109": ("embed", path_of("NCI109")),
    }
    for title, arguments in calls.items():
        usage = typical([measured(*arguments)[1] for _ in range(3)])
        yield title, f"{usage.seconds:.2f}", f"{usage.megabytes:.0f}", ""
    yield from classify_files(folder)


def classify_files(folder: Path) -> Rows:
    """The sizes and the numbers of workers take turns, so that a slow spell of the machine falls on them all."""
    training, test = held_out("NCI1")
    model = folder / "nci1.model"
    GraphClassifier().fit(training.graphs, training.labels).save(model)
    lines = [message(graph, number) + b"\n" for number, graph in enumerate(test.graphs)]
    runs: dict[tuple[int, int], list[Usage]] = {(1, 1): [], (20_000, 1): [], (200_000, 1): [], (200_000, 2): []}
    for count in {count for count, _ in runs}:
        (folder / f"{count}.jsonl").write_bytes(b"".join(islice(cycle(lines), count)))
    for _ in range(7):
        for (count, workers), usages in runs.items():
            usages.append(measured("classify", "--model", model, "--workers", workers, folder / f"{count}.jsonl")[1])

    start = typical(runs[1, 1]).seconds
    for (count, workers), usages in runs.items():
        usage = typical(usages)
        note = f"{(usage.seconds - start) / count * 1e6:.1f} µs a record after the start" if count > 1 else ""
        if workers > 1:
            turns = zip(runs[count, 1], usages, strict=True)
            leads = [(one.seconds - start) / (several.seconds - start) for one, several in turns]
            note += f"; {statistics.median(leads):.2f}x one worker ({min(leads):.2f} to {max(leads):.2f})"
        title = f"`classify --workers {workers}`, {count:,} of NCI1"
        yield title, f"{usage.seconds:.2f}", f"{usage.megabytes:.0f}", note


def set_contests(name: str, folder: Path) -> Contests:
    data = load(name)
    theirs, networks = list(map(as_grakel, data.graphs)), list(map(as_networkx, data.graphs[:300]))
    wl, ours = WeisfeilerLehman(), GraphClassifier()
    yield (
        f"train, {name}",
        f"{wl.name}, tuned",
        lambda: ours.fit(data.graphs, data.labels),
        lambda: wl.fit(theirs, data.labels),
    )
    ours.save(folder / "ours")
    joblib.dump(wl, folder / "theirs")
    yield (
        f"load a model, {name}",
        "joblib, the GraKeL model",
        lambda: GraphClassifier.load(folder / "ours"),
        lambda: joblib.load(folder / "theirs"),
    )
    dataset = read_dataset([str(path_of(name))], ReadOptions(), print)

    def their_map() -> object:
        gram = grakel.WeisfeilerLehman(n_iter=3, normalize=True).fit_transform(theirs)
        return KernelPCA(2, kernel="precomputed").fit_transform(gram)

    yield f"embed, {name}", "GraKeL WL + `KernelPCA`", lambda: embed(dataset, Recipe()).coordinates(2), their_map
    labels = np.arange(len(networks)) % 2
    plain, club = GraphClassifier().fit(networks, labels), KarateClub().fit(networks, labels)
    yield f"predict from networkx, {name}", club.name, lambda: plain.predict(networks), lambda: club.predict(networks)

    def their_validation() -> object:
        grams = (grakel.WeisfeilerLehman(n_iter=h, normalize=True).fit_transform(theirs) for h in range(1, 6))
        return [cross_val_score(tuned_svm(gram, data.labels), gram, data.labels, cv=10) for gram in grams]

    yield f"evaluate, {name}", "GraKeL WL, nested", lambda: cross_validate(dataset, Recipe()), their_validation


def depth_contest(count: int, nodes: int) -> Contests:
    graphs = [nx.barabasi_albert_graph(nodes, 2, seed) for seed in range(count)]

    def plain_depth() -> object:
        layers = [naive.representations(graph, 4) for graph in graphs]
        return [[naive.kernel(left, right) for right in layers] for left in layers]

    title = f"`DepthKernel`, {count} networkx graphs of {nodes} nodes"
    yield title, "networkx + SciPy", lambda: DepthKernel(4).fit_transform(graphs), plain_depth


def explain_contests() -> Contests:
    _, smiles, classes = zip(*held_out_molecules(), strict=True)
    model, forest = GraphClassifier().fit(smiles, classes).model_, MorganForest().fit(smiles, np.array(classes))

    def ours(molecule: str) -> object:
        return explain(model, as_graph(molecule))

    def theirs(molecule: str) -> object:
        return SimilarityMaps.GetAtomicWeightsForModel(
            Chem.MolFromSmiles(molecule),
            SimilarityMaps.GetMorganFingerprint,
            lambda bits: forest.forest.predict_proba([bits])[0, 0],
        )

    peptide = Chem.MolToSmiles(Chem.MolFromSequence(AMINO_ACIDS * 3))
    for title, molecule in (("a small molecule", smiles[0]), ("a peptide of 502 atoms", peptide)):
        yield f"explain, {title}", "RDKit `SimilarityMaps` + forest", partial(ours, molecule), partial(theirs, molecule)


def contests(folder: Path) -> Contests:
    """On data that the speed benchmark does not use: a small input, and a large one."""
    yield from set_contests("PTC_MR", folder)
    yield from set_contests("NCI109", folder)
    yield from depth_contest(12, 30)
    yield from depth_contest(6, 500)
    yield from explain_contests()


def peers(folder: Path) -> Rows:
    yield "work", "peer", "streamer, s", "peer, s", "lead"
    for title, peer, *contenders in contests(folder):
        with threadpool_limits(1), parallel.workers(-1):  # BLAS threads slow the peers; streamer trains on all cores
            timings = side_by_side(*contenders, repeats=1)
            if sum(timing.median for timing in timings) < 10:
                timings = side_by_side(*contenders)
        ours, theirs = (timing.median for timing in timings)
        yield title, peer, f"{ours:.3g}", f"{theirs:.3g}", f"{theirs / ours:.1f}x"


if __name__ == "__main__":
    parts = {part.__name__: part for part in (commands, peers)}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or parts:
            rows = parts[part](Path(scratch))
            print_table(list(map(str, next(rows))), rows)
