"""Graphs with their classes, from files or from Python."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamer.errors import StreamerError
from streamer.formats.files import read_records
from streamer.formats.options import ReadOptions
from streamer.graph import Batch, concatenate
from streamer.model.model import LabelType

MOST_CLASSES = 1000


@dataclass(frozen=True)
class Dataset:
    batch: Batch
    classes: np.ndarray  # positions in `names`
    names: list[str]
    ids: list[str | int]
    records: np.ndarray  # each graph's place among all the records read, from 0
    n_records: int
    sources: list[str]
    label_type: LabelType = "str"

    def __len__(self) -> int:
        return len(self.classes)

    def take(self, positions: np.ndarray) -> "Dataset":
        """These graphs, with only the classes that they have."""
        present, classes = np.unique(self.classes[positions], return_inverse=True)
        return Dataset(
            self.batch.take(positions),
            classes,
            [self.names[option] for option in present],
            [self.ids[position] for position in positions],
            self.records[positions],
            self.n_records,
            self.sources,
            self.label_type,
        )


def read_dataset(
    paths: Sequence[str], options: ReadOptions, report: Callable[[str], object], needs_labels: bool = True
) -> Dataset:
    """Reports each refused record by file and line, and counts those with no label. A missing id becomes the line."""
    batches, labels, ids, places = [], [], [], []
    n_records = unlabelled = refused = 0
    for path in paths:
        prefix = f"{Path(path).name}:" if len(paths) > 1 else ""
        for records in read_records(path, options, labelled=True, needs_labels=needs_labels):
            for position, refusal in sorted(records.refusals.items()):
                report(f"{path}:{records.lines[position]}: skipped: {refusal}")
            sound = [position for position in range(len(records)) if position not in records.refusals]
            used = [
                place
                for place, position in enumerate(sound)
                if not needs_labels or records.labels[position] is not None
            ]
            batches.append(records.batch if len(used) == len(sound) else records.batch.take(used))
            for position in (sound[place] for place in used):
                own, line = records.ids[position], records.lines[position]
                ids.append(own if own is not None else f"{prefix}{line}" if prefix else line)
                labels.append(records.labels[position] or "")
                places.append(n_records + position)
            n_records, refused = n_records + len(records), refused + len(records.refusals)
            unlabelled += len(sound) - len(used)
    if refused or unlabelled:
        report(f"Skipped {refused:,} unreadable and {unlabelled:,} with no label, of {n_records:,} records.")
    if not labels:
        raise StreamerError(f"{', '.join(paths)}: no record has both a sound graph and a label")
    names = sorted(set(labels))
    numbers = {name: number for number, name in enumerate(names)}
    classes, sources = np.array([numbers[label] for label in labels]), [Path(path).resolve().name for path in paths]
    return Dataset(concatenate(batches), classes, names, ids, np.array(places), n_records, sources)


def check_classes(data: Dataset) -> None:
    """Refuses labels that are measurements or names rather than classes."""
    count, examples = len(data.names), ", ".join(map(repr, data.names[:3]))
    if count < 2:
        raise StreamerError(f"training needs two classes or more, and every graph has the label {examples}")
    numbers = [_number(name) for name in data.names]
    measured = [number for number in numbers if number is not None]
    fractional = len(measured) >= 0.9 * count and not all(number.is_integer() for number in measured)
    if fractional and count > min(12, max(2, len(data) / 2)):
        raise StreamerError(
            f"the label is continuous ({count:,} different numbers, such as {examples}); streamer predicts classes, "
            "so cut it into some, or choose another with --label-column"
        )
    if count > min(MOST_CLASSES, max(20, len(data) / 2)):
        raise StreamerError(
            f"the label has {count:,} different values in {len(data):,} graphs (such as {examples}), so it is a name "
            "or a continuous measure, not a class; choose another with --label-column "
            f"(at most {MOST_CLASSES:,} classes)"
        )


def _number(text: str) -> float | None:
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
