"""`streamer classify`."""

from __future__ import annotations

import gc
import sys
from typing import TYPE_CHECKING

import click

from streamer.cli.reading import read_options
from streamer.errors import StreamerError

if TYPE_CHECKING:
    from streamer.formats.options import ReadOptions


@click.command()
@click.argument("files", nargs=-1, required=True)
@click.option("--model", required=True, metavar="MODEL", help="The stored model.")
@click.option("--output-format", type=click.Choice(["json", "csv"]), default="json", help="JSON lines, or a table.")
@click.option("--workers", type=click.IntRange(1), default=1, help="Processes to use on each file.")
@read_options
def classify(files: tuple[str, ...], model: str, output_format: str, workers: int, options: ReadOptions) -> None:
    """Print a result for each graph in FILES, in order. `-` is standard input.

    Exits with 1 if a record was refused, and with 2 if a file could not be read; the rest are still answered.
    """
    from threadpoolctl import threadpool_limits

    from streamer.model.storage import load_model
    from streamer.pipeline.answers import Answerer
    from streamer.pipeline.files import answer_file
    from streamer.reports.tables import ResultTable

    answerer, out = Answerer(load_model(model), options), sys.stdout.buffer
    render = _json_lines
    if output_format == "csv":
        table = ResultTable(answerer.model.classes)
        render = table.rows
        out.write(table.header())
        out.flush()
    if workers > 1:
        threadpool_limits(1)
    gc.freeze()  # or every collection walks numba's objects
    status = 0
    for path in files:
        try:
            for text, refused in answer_file(answerer, path, render, workers):
                out.write(text)
                out.flush()
                status = max(status, min(refused, 1))
        except StreamerError as error:
            click.echo(f"Error: {error}", err=True)
            status = 2
    sys.exit(status)


def _json_lines(results: list[bytes]) -> bytes:
    return b"\n".join([*results, b""])
