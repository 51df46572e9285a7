"""`streamer embed`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from streamer.cli.learning import data_argument, learning_options, report
from streamer.cli.outputs import output_path, picture_path

if TYPE_CHECKING:
    from streamer.formats.options import ReadOptions
    from streamer.model.training import Recipe


@click.command()
@data_argument
@click.option("--model", metavar="MODEL", is_eager=True, help="Use this model's kernel instead of the preset's.")
@click.option("--out", metavar="FILE.csv", callback=output_path, help="Coordinates.  [default: standard output]")
@click.option("--features", metavar="FILE.npz", callback=output_path, help="Also write features, as a SciPy matrix.")
@click.option("--plot", metavar="PICTURE", callback=picture_path, help="Also draw classes and clusters in the plane.")
@click.option("--dimensions", type=click.IntRange(2, 1000), default=2, help="Kernel-PCA axes to write.")
@click.option("--clusters", type=click.IntRange(1), help="For k-means.  [default: as many as classes, or 2]")
@learning_options
def embed(
    data: tuple[str, ...],
    model: str | None,
    out: Path | None,
    features: Path | None,
    plot: Path | None,
    dimensions: int,
    clusters: int | None,
    recipe: Recipe,
    options: ReadOptions,
) -> None:
    """Write the graphs' kernel-PCA coordinates and their k-means clusters in the first two."""
    from scipy import sparse

    from streamer.model import embedding
    from streamer.model.dataset import read_dataset
    from streamer.model.storage import load_model
    from streamer.reports.tables import csv_bytes

    stored = load_model(model) if model else None
    dataset = read_dataset(data, stored.reading(options) if stored else options, report, needs_labels=False)
    embedded = embedding.embed(dataset, recipe, stored)
    points = embedded.coordinates(dimensions)
    groups, rand, adjusted = embedding.cluster(points[:, :2], dataset.classes, clusters or max(len(dataset.names), 2))
    agreement = f"Rand index {rand:.3f}, adjusted {adjusted:.3f}" if len(dataset.names) > 1 else "no classes to compare"
    report(f"k-means in the plane: {agreement}")

    header = ["id", "label", "cluster", *(f"axis_{axis + 1}" for axis in range(dimensions))]
    rows = zip(
        dataset.ids, map(dataset.names.__getitem__, dataset.classes), groups.tolist(), *points.T.tolist(), strict=True
    )
    with click.open_file(out or "-", "wb") as table:
        table.write(csv_bytes([header, *rows]))
    if features:
        with features.open("wb") as file:
            sparse.save_npz(file, embedded.features())
    if plot:
        from streamer.reports.figures import draw_points, new_figure, save_figure

        figure, (left, right) = new_figure(2)
        draw_points(left, points, dataset.classes, dataset.names, "Classes")
        draw_points(right, points, groups, list(map(str, range(groups.max() + 1))), f"k-means: {agreement}")
        save_figure(figure, plot)
