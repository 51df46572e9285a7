"""`streamer train`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamer.cli.learning import data_argument, learning_options, report
from streamer.cli.outputs import output_path

if TYPE_CHECKING:
    from streamer.formats.options import ReadOptions
    from streamer.model.training import Recipe


@click.command()
@data_argument
@click.option("--out", required=True, metavar="MODEL", callback=output_path, help="The file to write.")
@learning_options
def train(data: tuple[str, ...], out: Path, recipe: Recipe, options: ReadOptions) -> None:
    """Train a model on labelled graphs, and store it."""
    from streamer.model import training
    from streamer.model.card import card_text
    from streamer.model.dataset import read_dataset
    from streamer.model.storage import save_model

    model = training.train(read_dataset(data, options, report), recipe, report)
    model.settings.card.attributes = options.node_label, options.edge_label
    save_model(model, out)
    click.echo(card_text(model))
