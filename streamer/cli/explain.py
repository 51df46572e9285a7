"""`streamer explain`."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamer.cli.outputs import picture_path
from streamer.cli.reading import read_options

if TYPE_CHECKING:
    from streamer.formats.options import ReadOptions
    from streamer.graph import Graph


@click.command()
@click.argument("file", required=False, is_eager=True)
@click.option("--model", required=True, metavar="MODEL", is_eager=True, help="The stored model.")
@click.option("--smiles", help="Explain this molecule instead of one from FILE.")
@click.option("--id", "wanted", help="The id of the record in FILE, or its line if it has none.  [default: the first]")
@click.option("--out", default="explanation.svg", callback=picture_path, help="The picture: .svg, .png or .pdf.")
@read_options
def explain(
    file: str | None, model: str, smiles: str | None, wanted: str | None, out: Path, options: ReadOptions
) -> None:
    """Draw a graph with the nodes that moved its label, beside its nearest reference. Print the same as JSON."""
    from streamer.formats.objects import as_graph
    from streamer.model import explanation
    from streamer.model.storage import load_model
    from streamer.reports.drawing import explanation_figure
    from streamer.reports.figures import save_figure

    if (file is None) == (smiles is None):
        raise click.UsageError("give either FILE or --smiles")
    stored = load_model(model)
    name, graph = (smiles, as_graph(smiles)) if file is None else _find(file, wanted, stored.reading(options))
    found = explanation.explain(stored, graph)
    save_figure(explanation_figure(stored, graph, name, found), out)
    facts = {
        "id": name,
        "label": stored.classes[found.predictions.classes[0]],
        "confidence": found.predictions.confidences[0],
        "effects": [None if effect != effect else round(effect, 4) for effect in found.effects.tolist()],
        "nearest": stored.settings.reference_ids[found.predictions.nearest(0)[0]],
        "matched_vertices": found.matches.tolist(),
        "picture": str(out),
    }
    click.echo(json.dumps(facts))


def _find(path: str, wanted: str | None, options: ReadOptions) -> tuple[object, Graph]:
    from streamer.errors import StreamerError
    from streamer.formats.files import read_records
    from streamer.graph import Graph

    for records in read_records(path, options):
        for position, (own, line) in enumerate(zip(records.ids, records.lines, strict=True)):
            name = line if own is None else own
            if wanted is None or wanted == str(name):
                if position in records.refusals:
                    raise StreamerError(f"{path}:{line}: {records.refusals[position]}")
                place = position - sum(earlier < position for earlier in records.refusals)
                return name, Graph(records.batch.span(place, place + 1))
    raise StreamerError(f"{path} has no record with the id {wanted!r}")
