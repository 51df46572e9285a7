"""The default model against its peers on one core: `python -m benchmarks.speed [--plot FILE] [DATA SET...]`.

Peers get their input ready-made in memory. streamer is timed from JSON bytes to result bytes.
"""

import argparse
import gc
import json
import statistics
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import matplotlib
import numpy as np
from matplotlib.figure import Figure
from threadpoolctl import threadpool_limits

from benchmarks.common import Timing, print_table, side_by_side
from benchmarks.datasets import Labelled, held_out, message
from benchmarks.peers import KarateClub, MorganForest, WeisfeilerLehman
from streamer import FGSD, GraphClassifier
from streamer.formats.messages import decode_messages
from streamer.pipeline.answers import Answerer

SETS = ("NCI1", "PROTEINS", "DD", "IMDB-BINARY", "COLLAB", "REDDIT-BINARY", "BBBP.csv")
IN_THE_MEAN = SETS[1:6]
REPEATS = 5
FITTED_PEERS = Path(__file__).parents[1] / ".benchmark_cache"
# karateclub's cost is the cube of a graph's size, and these sets would take it hours. It is timed on the features of
# their smaller graphs alone, as if the rest were free: a lower bound on its time.
TOO_LARGE_FOR_KARATECLUB, KARATECLUB_NODES = ("DD", "REDDIT-BINARY"), 1000


class Contender(NamedTuple):
    title: str
    inputs: list[Any]
    run: Callable[[list[Any]], Any]
    accuracy: float | None  # None if it does only part of the work


class Result(NamedTuple):
    data: str
    count: int
    contender: Contender
    batch: Timing
    alone: Timing


def microseconds(timing: Timing, count: int) -> str:
    each = timing.median / count * 1e6
    return f"{each:,.{1 if each < 100 else 0}f} ± {timing.spread:.0%}"


def fitted(peer: Any, name: str, training: Labelled) -> Any:
    """Kept between runs, since tuning a peer takes far longer than timing it."""
    path = FITTED_PEERS / f"{name}-{type(peer).__name__}.joblib"
    if not path.exists():
        FITTED_PEERS.mkdir(exist_ok=True)
        joblib.dump(peer.fit(list(map(peer.prepare, training.graphs)), training.labels), path)
    return joblib.load(path)


def contenders(name: str, answerer: Answerer, training: Labelled, test: Labelled) -> Iterator[Contender]:
    values = [message(graph, number) for number, graph in enumerate(test.graphs)]
    sources = [{"topic": "graphs", "partition": 0, "offset": offset} for offset in range(len(values))]

    def answer(some: list[bytes]) -> list[bytes]:
        return answerer.answer_messages(some, None, sources).results

    answer(values[:1])
    labels = [json.loads(result)["label"] for result in answer(values)]
    yield Contender("streamer", values, answer, np.mean(test.labels == labels))
    for peer in [MorganForest()] if training.graphs[0].structure else [WeisfeilerLehman(), KarateClub()]:
        if isinstance(peer, KarateClub) and name in TOO_LARGE_FOR_KARATECLUB:
            small = [peer.prepare(graph) for graph in test.graphs if graph.n_nodes <= KARATECLUB_NODES]
            yield Contender("karateclub FGSD, at least", small, peer.embed, None)
            continue
        peer, inputs = fitted(peer, name, training), list(map(peer.prepare, test.graphs))
        title = f"{peer.name}{', ' * bool(peer.settings)}{peer.settings}"
        yield Contender(title, inputs, peer.predict, np.mean(test.labels == peer.predict(inputs)))


def race(name: str, count: int, field: Sequence[Contender]) -> list[Result]:
    def one_at_a_time(contender: Contender) -> None:
        run = contender.run
        for item in contender.inputs:
            run([item])

    gc.collect()
    gc.freeze()
    batch = side_by_side(*(lambda each=each: each.run(each.inputs) for each in field), repeats=REPEATS)
    alone = side_by_side(*(lambda each=each: one_at_a_time(each) for each in field), repeats=REPEATS)
    gc.unfreeze()
    return [Result(name.removesuffix(".csv"), count, *parts) for parts in zip(field, batch, alone, strict=True)]


def table_rows(results: Sequence[Result]) -> Iterator[Sequence[object]]:
    ours = results[0]
    for result in results:
        accuracy = result.contender.accuracy
        yield (
            f"{result.data} ({result.count})" if result is ours else "",
            result.contender.title,
            "" if accuracy is None else f"{accuracy:.1%}",
            microseconds(result.batch, result.count),
            "" if result is ours else f"{result.batch.median / ours.batch.median:.1f}x",
            microseconds(result.alone, result.count),
            "" if result is ours else f"{result.alone.median / ours.alone.median:.1f}x",
        )


def leads(results: Sequence[Result]) -> tuple[float, float]:
    """Over the faster peer: in a batch, and alone."""
    ours, *peers = results
    return (
        min(peer.batch.median for peer in peers) / ours.batch.median,
        min(peer.alone.median for peer in peers) / ours.alone.median,
    )


def plot(races: Sequence[Sequence[Result]], path: Path) -> None:
    figure = Figure((7, 3), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(races))
    for offset, label, values in zip(
        (-0.2, 0.2), ("in a batch", "alone"), np.transpose(list(map(leads, races))), strict=True
    ):
        axes.bar_label(axes.bar(places + offset, values, 0.4, label=label), fmt="%.1f", size=8)
    axes.set_xticks(places, [results[0].data for results in races], size=8)
    axes.set_ylabel("times as fast as the faster peer")
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False, ncols=2)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})


def stages(name: str, answerer: Answerer, test: Labelled) -> Sequence[object]:
    model, values = answerer.model, [message(graph, number) for number, graph in enumerate(test.graphs)]
    batch = model.settings.preparation.apply(decode_messages(values, None).batch)[0]
    similarities = model.neighbourhood.locate(batch).similarities
    rows = model.settings.kernel.describe(batch, similarities).rows
    timings = side_by_side(
        lambda: decode_messages(values, None),
        lambda: model.neighbourhood.locate(batch),
        lambda: model.settings.kernel.describe(batch, similarities),
        lambda: model.decision_values(rows),
        lambda: answerer.answer_messages(values, None, [None] * len(values)),
        repeats=9,
    )
    *parts, whole = (timing.median / len(values) * 1e6 for timing in timings)
    return name.removesuffix(".csv"), *(f"{part:,.1f}" for part in (*parts, whole - sum(parts), whole))


def fgsd_alone(test: Labelled) -> Iterator[Sequence[object]]:
    peer, ours = KarateClub(), FGSD().fit(test.graphs)
    networks = list(map(peer.prepare, test.graphs))
    contenders = {
        "karateclub, from networkx": lambda: peer.embed(networks),
        "`streamer.FGSD`, from `Graph`": lambda: ours.transform(test.graphs),
        "`streamer.FGSD`, from networkx": lambda: ours.transform(networks),
    }
    timings = side_by_side(*contenders.values(), repeats=REPEATS)
    for title, timing in zip(contenders, timings, strict=True):
        yield title, microseconds(timing, len(networks)), f"{timings[0].median / timing.median:.0f}x"


def main(names: Sequence[str], picture: Path | None) -> None:
    profiles, tests, races = [], {}, {}

    def rows() -> Iterator[Sequence[object]]:
        for name in names:
            training, test = held_out(name)
            tests[name] = test
            answerer = Answerer(GraphClassifier().fit(training.graphs, training.labels).model_)
            races[name] = race(name, len(test.graphs), list(contenders(name, answerer, training, test)))
            yield from table_rows(races[name])
            profiles.append(stages(name, answerer, test))

    with threadpool_limits(1):
        header = ["data (graphs)", "classifier", "accuracy", "µs in a batch", "streamer's lead", "µs alone", "lead"]
        print_table(header, rows())
        if set(IN_THE_MEAN) <= set(races):
            mean = statistics.geometric_mean(leads(races[name])[0] for name in IN_THE_MEAN)
            print(f"The geometric mean of the lead in a batch on {', '.join(IN_THE_MEAN)}: {mean:.1f}x\n")
        print_table(["µs a graph", "decoding", "depth", "histograms", "scoring", "the rest", "in all"], profiles)
        if "NCI1" in tests:
            print_table(["FGSD alone on NCI1", "µs a graph", "lead"], fgsd_alone(tests["NCI1"]))
    if picture:
        plot(list(races.values()), picture)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", default=SETS)
    parser.add_argument("--plot", type=Path, help="an SVG file to draw the leads in")
    arguments = parser.parse_args()
    main(arguments.sets, arguments.plot)
