"""The HTML report of an evaluation: one file, which loads nothing and runs nothing."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np

from streamer.graph import Graph
from streamer.model.embedding import MOST_LANDMARKS, embed
from streamer.model.evaluation import Evaluation
from streamer.model.groups import even_sample
from streamer.model.model import Model
from streamer.model.training import Recipe
from streamer.reports.drawing import draw_graph
from streamer.reports.figures import data_uri, draw_calibration, draw_confusion, draw_points, draw_roc, new_figure
from streamer.reports.tables import summary_tables, summary_title

_WORST = 12


def evaluation_page(evaluation: Evaluation, recipe: Recipe, model: Model | None) -> str:
    data, names, truth, probabilities = evaluation.data, evaluation.names, evaluation.truth, evaluation.probabilities
    mapped = even_sample(truth, MOST_LANDMARKS)
    points = embed(data.take(mapped), recipe, model).coordinates(2)
    plots = {
        "Confusion matrix": _image(draw_confusion, truth, evaluation.predicted, names),
        "ROC curves": _image(draw_roc, truth, probabilities, names),
        "Calibration curve": _image(draw_calibration, truth, probabilities),
        "Kernel-PCA map": _image(
            draw_points, points, truth[mapped], names, f"Kernel-PCA map of {len(mapped):,} graphs"
        ),
    }
    wrong = np.flatnonzero(truth != evaluation.predicted)
    mistakes = [
        {
            "id": data.ids[position],
            "truth": names[truth[position]],
            "predicted": names[evaluation.predicted[position]],
            "confidence": probabilities[position, evaluation.predicted[position]],
            "picture": _image(draw_graph, Graph(data.batch.span(position, position + 1)), width=3.0, height=2.4),
        }
        for position in wrong[np.argsort(probabilities[wrong, truth[wrong]], kind="stable")[:_WORST]]
    ]
    summary = evaluation.summary()
    template = files("streamer.reports").joinpath("evaluation.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True, undefined=jinja2.StrictUndefined).render(
        sources=", ".join(data.sources),
        title=summary_title(summary),
        tables=summary_tables(summary),
        plots=plots,
        mistakes=mistakes,
        n_wrong=len(wrong),
    )


def _image(draw: Callable[..., None], *arguments: Any, **size: float) -> str:
    figure, (axes,) = new_figure(1, **size)
    draw(axes, *arguments)
    return data_uri(figure)
