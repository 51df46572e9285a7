"""The default model against its peers on one core: `python -m benchmarks.speed [DATA SET...]`.

Peers get their input ready-made in memory. streamer is timed from JSON bytes to result bytes.
"""

import gc
import json
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from joblib import Memory
from threadpoolctl import threadpool_limits

from benchmarks.common import Timing, print_table, side_by_side
from benchmarks.datasets import Labelled, held_out, message
from benchmarks.peers import KarateClub, MorganForest, WeisfeilerLehman
from streamer import FGSD, GraphClassifier
from streamer.formats.messages import decode_messages
from streamer.pipeline.answers import Answerer

SETS = ("NCI1", "PROTEINS", "DD", "IMDB-BINARY", "COLLAB", "REDDIT-BINARY", "BBBP.csv")
REPEATS = 3
ALONE = 40  # graphs that are timed one at a time


def microseconds(timing: Timing, count: int) -> str:
    each = timing.median / count * 1e6
    return f"{each:,.{1 if each < 100 else 0}f} ± {timing.spread:.0%}"


@Memory(Path(__file__).parents[1] / ".benchmark_cache", verbose=0).cache(ignore=["training"])
def fitted_peers(name: str, training: Labelled) -> list[Any]:
    """Kept between runs, since tuning the peers takes far longer than timing them."""
    peers: list[Any] = [MorganForest()] if training.graphs[0].structure else [WeisfeilerLehman(), KarateClub()]
    return [peer.fit(list(map(peer.prepare, training.graphs)), training.labels) for peer in peers]


def race(name: str, answerer: Answerer, training: Labelled, test: Labelled) -> Iterator[Sequence[object]]:
    values = [message(graph, number) for number, graph in enumerate(test.graphs)]
    sources = [{"topic": "graphs", "partition": 0, "offset": offset} for offset in range(len(values))]
    peers = fitted_peers(name, training)
    inputs = [list(map(peer.prepare, test.graphs)) for peer in peers]
    ours = [json.loads(result)["label"] for result in answerer.answer_messages(values, None, sources).results]
    labels = [ours, *(peer.predict(graphs) for peer, graphs in zip(peers, inputs, strict=True))]
    some = np.linspace(0, len(values) - 1, min(ALONE, len(values))).astype(int).tolist()
    gc.collect()
    gc.freeze()
    batch = side_by_side(
        lambda: answerer.answer_messages(values, None, sources),
        *(lambda peer=peer, graphs=graphs: peer.predict(graphs) for peer, graphs in zip(peers, inputs, strict=True)),
        repeats=REPEATS,
    )
    alone = side_by_side(
        lambda: [answerer.answer_messages([values[i]], None, [sources[i]]) for i in some],
        *(
            lambda peer=peer, graphs=graphs: [peer.predict([graphs[i]]) for i in some]
            for peer, graphs in zip(peers, inputs, strict=True)
        ),
        repeats=REPEATS,
    )
    titles = ["streamer", *(f"{peer.name}{', ' * bool(peer.settings)}{peer.settings}" for peer in peers)]
    for title, predicted, many, one in zip(titles, labels, batch, alone, strict=True):
        is_ours = title == "streamer"
        yield (
            f"{name.removesuffix('.csv')} ({len(values)})" if is_ours else "",
            title,
            f"{np.mean(test.labels == predicted):.1%}",
            microseconds(many, len(values)),
            "" if is_ours else f"{many.median / batch[0].median:.1f}x",
            microseconds(one, len(some)),
            "" if is_ours else f"{one.median / alone[0].median:.1f}x",
        )
    gc.unfreeze()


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


def main(names: Sequence[str]) -> None:
    profiles, tests = [], {}

    def rows() -> Iterator[Sequence[object]]:
        for name in names:
            training, tests[name] = held_out(name)
            answerer = Answerer(GraphClassifier().fit(training.graphs, training.labels).model_)
            yield from race(name, answerer, training, tests[name])
            profiles.append(stages(name, answerer, tests[name]))

    with threadpool_limits(1):
        header = ["data (graphs)", "classifier", "accuracy", "µs in a batch", "streamer's lead", "µs alone", "lead"]
        print_table(header, rows())
        print_table(["µs a graph", "decoding", "depth", "histograms", "scoring", "the rest", "in all"], profiles)
        if "NCI1" in tests:
            print_table(["FGSD alone on NCI1", "µs a graph", "lead"], fgsd_alone(tests["NCI1"]))


if __name__ == "__main__":
    main(sys.argv[1:] or SETS)
