"""The options of every command that reads graphs."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from streamer.formats.options import DELIMITERS, FORMATS, NO_WEIGHT, ReadOptions

_OPTIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "format": ("--format", {"help": f"One of {', '.join(FORMATS)}.  [default: by extension; jsonl for -]"}),
    "label_column": ("--label-column", {"help": "Column, property or key that holds the class."}),
    "smiles_column": ("--smiles-column", {"help": "Column that holds the SMILES: its name, or its number from 1."}),
    "id_column": ("--id-column", {"help": "Column, property or key that holds a record's id."}),
    "source_column": ("--source-column", {"help": "Column of an edge list that holds one end."}),
    "target_column": ("--target-column", {"help": "Column of an edge list that holds the other end."}),
    "weight": ("--weight-column", {"help": f"Column or attribute of weights, or '{NO_WEIGHT}'.  [default: weight]"}),
    "node_label": ("--node-label", {"help": "Attribute to use as node labels."}),
    "edge_label": ("--edge-label", {"help": "Column or attribute to use as edge labels."}),
    "delimiter": ("--delimiter", {"help": f"Between a table's cells: {', '.join(DELIMITERS)}."}),
    "decimal": ("--decimal", {"help": "Decimal mark of an edge list's weights.", "metavar": "[.|,]"}),
    "header": ("--header/--no-header", {"help": "Whether a table starts with column names.", "metavar": None}),
}


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the reading options to a command, which gets them as `options: ReadOptions`."""

    @wraps(command)
    def with_options(*arguments: Any, **named: Any) -> Any:
        options = ReadOptions(**{field: named.pop(field) for field in _OPTIONS})
        return command(*arguments, options=options, **named)

    decorated: Callable[..., Any] = with_options
    for field, (flag, settings) in reversed(_OPTIONS.items()):
        decorated = click.option(flag, field, default=None, **{"metavar": "NAME", **settings})(decorated)
    return decorated
