"""What the commands that learn from data share."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from streamer.cli.reading import read_options

data_argument = click.argument("data", nargs=-1, required=True, is_eager=True)
_OPTIONS = (
    click.option(
        "--preset",
        type=click.Choice(["auto", "fgsd", "depth"]),
        default="auto",
        help="auto chooses among all features; the others are the two papers' own methods.",
    ),
    click.option(
        "--weights",
        type=click.Choice(["strength", "length", "ignore"]),
        default="strength",
        help="What edge weights mean.",
    ),
    click.option("--keep-fragments", is_flag=True, help="Classify molecules as sent, not their neutral parents."),
    click.option(
        "--optimize",
        type=click.Choice(["auto", "accuracy", "balanced"]),
        default="auto",
        help="What the label is best for; auto is balanced if a class is under 10% of the data.",
    ),
    click.option("--workers", type=click.IntRange(1), help="Cores to use.  [default: all]"),
    click.option("--dask", metavar="ADDRESS", help="Spread the work over this Dask cluster."),
)


def report(line: str) -> None:
    click.echo(line, err=True)


def learning_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The command gets `recipe` and `options`, and runs with the cores or the cluster set up."""

    @wraps(command)
    def with_recipe(
        preset: str,
        weights: Any,
        keep_fragments: bool,
        optimize: str,
        workers: int | None,
        dask: str | None,
        **rest: Any,
    ) -> Any:
        from streamer.model import parallel
        from streamer.model.training import Recipe

        with parallel.workers(workers or -1, dask):
            return command(recipe=Recipe(preset, weights, keep_fragments, optimize), **rest)

    decorated = read_options(with_recipe)
    for option in reversed(_OPTIONS):
        decorated = option(decorated)
    return decorated
