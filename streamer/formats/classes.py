"""Which column or property of training data holds the class."""

import re
from collections.abc import Sequence
from itertools import chain

from streamer.errors import Refusal, StreamerError
from streamer.formats.attributes import find_key
from streamer.formats.entries import Entry, listed, shown
from streamer.formats.rows import ID_NAMES, simplified

MOST_CLASSES = 50  # for a column to be taken for the class unasked
_MISSING = {"na", "n/a", "#n/a", "nan", "null", "none", "?", "-"}
_is_number = re.compile(r"[-+]?(\d++[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?").fullmatch
_is_fraction = re.compile(r"[-+]?\d*[.,]0*[1-9]\d*([eE][-+]?\d+)?").fullmatch
_sounds_like_class = re.compile(r"class|label|target|activ|categor|outcome|^y$", re.IGNORECASE).search


class NoClassColumn(StreamerError):
    """None is plausible."""


def assign_labels(entries: Sequence[Entry], wanted: str | None) -> None:
    """Sets each entry's label, unless folders have done so."""
    rows = [entry.fields or {} for entry in entries]
    if wanted is None and any(entry.label is not None for entry in entries):
        return
    if all(isinstance(entry.content, Refusal) for entry in entries):
        return
    names = list(dict.fromkeys(chain.from_iterable(rows)))
    name = (
        _plausible([n for n in names if simplified(n) not in ID_NAMES], rows)
        if wanted is None
        else find_key(names, wanted.strip())
    )
    if name is None:
        raise StreamerError(f"--label-column {shown(wanted)} is not among the columns: {listed(names)}")
    values = [row.get(name, "").strip() for row in rows]
    classes = _classes(set(values))
    _check_spellings(classes)
    for entry, value in zip(entries, values, strict=True):
        entry.label = value if value in classes else None


def _classes(values: set[str]) -> set[str]:
    """Among numbers, NA is a missing value; among words it may be North America."""
    present = {value for value in values if value and value.casefold() not in _MISSING}
    return present if present and all(map(_is_number, present)) else values - {""}


def _check_spellings(classes: set[str]) -> None:
    """1 and 1.0, or Active and active, are a slip far more often than they are two classes."""
    seen: dict[str, str] = {}
    for name in sorted(classes) if len(classes) <= MOST_CLASSES else ():
        plain = re.sub(r"(?<=\d)[.,]0+$", "", name).casefold() if len(name) > 1 else name
        if seen.setdefault(plain, name) != name:
            raise StreamerError(f"are the classes {shown(seen[plain])} and {shown(name)} one? Spell it one way")


def _plausible(names: list[str], rows: list[dict[str, str]]) -> str:
    found, numeric = [], []
    for name in names:
        values = _classes({row.get(name, "").strip() for row in rows})
        most = MOST_CLASSES if _sounds_like_class(name) else min(MOST_CLASSES, max(2, len(rows) // 2))
        if 2 <= len(values) <= most and not any(map(_is_fraction, values)):
            found.append(name)
        elif values and all(map(_is_number, values)) and any(map(_is_fraction, values)):
            numeric.append(name)
    if len(found) > 1:
        found.sort(key=lambda name: not _sounds_like_class(name))
        raise StreamerError(f"several columns could hold the class: {listed(found)}; choose one with --label-column")
    # With one class, or with measurements alone, training says what is wrong with the column.
    found = found or [name for name in names if _sounds_like_class(name)] or numeric
    if len(found) == 1:
        return found[0]
    if not names:
        raise NoClassColumn('no record has a class: give a column or a "label" key, or use a folder for each class')
    raise NoClassColumn(f"none of the columns {listed(names)} looks like a class; choose one with --label-column")
