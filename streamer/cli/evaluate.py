"""`streamer evaluate`."""

from __future__ import annotations

import json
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
@click.option("--model", metavar="MODEL", is_eager=True, help="Score this stored model instead of cross-validating.")
@click.option(
    "--split",
    type=click.Choice(["random", "scaffold"]),
    help="How folds are made.  [default: scaffold for molecules, else random]",
)
@click.option("--n-folds", type=click.IntRange(2), default=10, help="How many are made.")
@click.option(
    "--folds",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    help="Given folds: one number a line, one line a record.",
)
@click.option("--json", "as_json", is_flag=True, help="Print the scores as a JSON object.")
@click.option("--report", "page", metavar="FILE.html", callback=output_path, help="Also write a page with plots.")
@learning_options
def evaluate(
    data: tuple[str, ...],
    model: str | None,
    split: str | None,
    n_folds: int,
    folds: Path | None,
    as_json: bool,
    page: Path | None,
    recipe: Recipe,
    options: ReadOptions,
) -> None:
    """Measure by nested cross-validation how good `train` is on this data."""
    from streamer.model.dataset import read_dataset
    from streamer.model.evaluation import cross_validate, read_folds, score_model
    from streamer.model.storage import load_model
    from streamer.reports.tables import summary_text

    if sum(choice is not None for choice in (model, split, folds)) > 1:
        raise click.UsageError("give at most one of --model, --split and --folds")
    stored = load_model(model) if model else None
    dataset = read_dataset(data, stored.reading(options) if stored else options, report)
    if stored:
        evaluation = score_model(stored, dataset, report)
    else:
        given = read_folds(folds, dataset) if folds else None
        evaluation = cross_validate(dataset, recipe, given, split, n_folds, show_progress=True)
    summary = evaluation.summary()
    click.echo(json.dumps(summary, indent=2) if as_json else summary_text(summary))
    if page:
        from streamer.reports.evaluation_page import evaluation_page

        page.write_text(evaluation_page(evaluation, recipe, stored), encoding="utf-8")
