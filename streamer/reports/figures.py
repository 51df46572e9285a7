"""Plots. Users' text is drawn as it is, never read as mathematics."""

import base64
import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from streamer.model.scores import confusion, reliability

matplotlib.rcParams.update(
    {"text.parse_math": False, "svg.fonttype": "none", "svg.hashsalt": "streamer", "font.size": 9}
)
_MOST_NAMED = 20  # classes in a legend or on an axis
_MOST_VECTOR_POINTS = 1000


def new_figure(panels: int = 1, width: float = 4.6, height: float = 4.0) -> tuple[Figure, list[Axes]]:
    figure = Figure((width * panels, height), layout="constrained")
    return figure, list(figure.subplots(1, panels, squeeze=False)[0])


def shortened(text: object, most: int = 28) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in str(text))
    return printable if len(printable) <= most else f"{printable[: most - 1]}…"


def save_figure(figure: Figure, target: Path | io.BytesIO, image_format: str | None = None) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # an SVG's text is set by its viewer's fonts
        figure.savefig(target, format=image_format, dpi=130)


def data_uri(figure: Figure) -> str:
    """For an <img>, in which an SVG can run nothing."""
    save_figure(figure, buffer := io.BytesIO(), "svg")
    return f"data:image/svg+xml;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def _legend(axes: Axes, handles: Sequence, names: Sequence[str], place: str) -> None:
    if 1 < len(names) <= _MOST_NAMED:
        legend = axes.legend(handles, ["class"] * len(names), loc=place, framealpha=0.8)  # type: ignore[call-overload]
        for text, name in zip(legend.get_texts(), names, strict=True):
            text.set_text(shortened(name))  # given to legend(), a name that starts with _ would be hidden


def draw_points(axes: Axes, points: np.ndarray, groups: np.ndarray, names: Sequence[str], title: str) -> None:
    colours = matplotlib.colormaps["tab10" if len(names) <= 10 else "tab20"]
    order = np.random.default_rng(0).permutation(len(points))  # so that no group hides the others
    many = len(points) > _MOST_VECTOR_POINTS
    tints = colours(groups[order] % colours.N)
    axes.scatter(
        points[order, 0], points[order, 1], s=7 if many else 18, c=tints, alpha=0.75, linewidths=0, rasterized=many
    )
    handles = [axes.scatter([], [], s=24, color=colours(group % colours.N)) for group in range(len(names))]
    _legend(axes, handles, names, "upper right")
    axes.set(title=title, xlabel="first kernel-PCA axis", ylabel="second kernel-PCA axis")


def draw_confusion(axes: Axes, truth: np.ndarray, predicted: np.ndarray, names: Sequence[str]) -> None:
    counts = confusion(truth, predicted, len(names))
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if len(names) <= _MOST_NAMED:
        short = [shortened(name, 16) for name in names]
        axes.set_xticks(range(len(names)), short, rotation=30 if max(map(len, short)) > 4 else 0)
        axes.set_yticks(range(len(names)), short)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.55 else "black"
            axes.text(column, row, f"{count:,}", ha="center", va="center", color=colour)
    axes.set(title="Confusion matrix", xlabel="predicted", ylabel="true")


def draw_roc(axes: Axes, truth: np.ndarray, probabilities: np.ndarray, names: Sequence[str]) -> None:
    options = [option for option in range(len(names)) if 0 < np.sum(truth == option) < len(truth)]
    options = options[-1:] if len(names) == 2 else options
    lines = [axes.plot(*roc_curve(truth == option, probabilities[:, option])[:2])[0] for option in options]
    _legend(axes, lines, [names[option] for option in options], "lower right")
    axes.plot([0, 1], [0, 1], ":", color="grey")
    against = f"class {shortened(names[-1])}" if len(names) == 2 else "each class against the rest"
    axes.set(title=f"ROC curve, {against}", xlabel="false positive rate", ylabel="true positive rate")


def draw_calibration(axes: Axes, truth: np.ndarray, probabilities: np.ndarray) -> None:
    claimed, observed, counts = reliability(truth, probabilities)
    axes.plot([0, 1], [0, 1], ":", color="grey")
    axes.plot(claimed, observed)
    axes.scatter(claimed, observed, s=10 + 300 * counts / counts.sum())
    axes.set(
        title="Calibration (area: graphs)", xlabel="probability of the likeliest class", ylabel="share that is right"
    )
