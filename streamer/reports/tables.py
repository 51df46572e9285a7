"""Scores and results as tables."""

import csv
import io
from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

Table = list[list[str]]  # the first row is the header

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def spreadsheet_cell(text: str) -> str:
    """Puts an apostrophe before text that a spreadsheet would run as a formula. A plain negative number is none."""
    is_number = text[:1] == "-" and text[1:].replace(".", "", 1).isdecimal()
    return (
        f"'{text}"
        if not is_number and (text.startswith(_FORMULA_STARTS) or text.lstrip().startswith(_FORMULA_STARTS))
        else text
    )


def csv_bytes(rows: Iterable[Iterable[object]]) -> bytes:
    """Text is quoted, so that a spreadsheet that splits at semicolons does not find a formula inside a cell."""
    text = io.StringIO()
    cells = ([spreadsheet_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n").writerows(cells)
    return text.getvalue().encode()


class ResultTable:
    """Result messages as CSV rows."""

    _FIELDS = ("id", "label", "confidence", "in_domain", "nodes", "edges", "method")

    def __init__(self, classes: Sequence[str]) -> None:
        self._classes = classes

    def header(self) -> bytes:
        probabilities = (f"probability_{name}" for name in self._classes)
        return csv_bytes([[*self._FIELDS, *probabilities, "nearest", "error_code", "error", "file", "line"]])

    def rows(self, results: list[bytes]) -> bytes:
        return csv_bytes(self._row(msgspec.json.decode(result)) for result in results)

    def _row(self, result: dict[str, Any]) -> list[object]:
        error, probabilities = result.get("error", {}), result.get("probabilities", {})
        return [
            *map(result.get, self._FIELDS),
            *map(probabilities.get, self._classes),
            result.get("nearest", [{}])[0].get("id"),
            error.get("code"),
            error.get("message"),
            *result["source"].values(),
        ]


def summary_title(summary: dict[str, Any]) -> str:
    if summary["split"] == "stored model":
        return f"{summary['graphs']:,} graphs, scored by a stored model"
    return (
        f"{summary['graphs']:,} graphs, {len(summary['folds'])} folds, {summary['split']} split; "
        "mean ± standard deviation over the folds"
    )


def summary_tables(summary: dict[str, Any]) -> list[Table]:
    def figure(scores: dict[str, Any], name: str) -> str:
        if scores.get(name) is None:
            return "none"
        return f"{scores[name]:.3f}" + (f" ± {scores['spread'][name]:.3f}" if len(summary["folds"]) > 1 else "")

    present = sum(scores["graphs"] > 0 for scores in summary["classes"].values())
    overall = [
        ["", "model", "majority class"],
        ["accuracy", figure(summary, "accuracy"), f"{summary['baseline_accuracy']:.3f}"],
        ["balanced accuracy", figure(summary, "balanced_accuracy"), f"{1 / present:.3f}"],
        ["ROC-AUC", figure(summary, "roc_auc"), "0.500"],
        ["calibration error", f"{summary['calibration_error']:.3f}", ""],
        ["in domain", f"{summary['in_domain']:.3f}", ""],
    ]
    classes = [
        [name, f"{scores['graphs']:,}", figure(scores, "precision"), figure(scores, "recall")]
        for name, scores in summary["classes"].items()
    ]
    return [overall, [["class", "graphs", "precision", "recall"], *classes]]


def summary_text(summary: dict[str, Any]) -> str:
    parts = [summary_title(summary)]
    for table in summary_tables(summary):
        widths = [max(map(len, column)) for column in zip(*table, strict=True)]
        parts.append("\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in table))
    return "\n\n".join(parts)
