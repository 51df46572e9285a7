"""What every reader returns."""

import msgspec

from streamer.errors import Refusal
from streamer.graph import Batch


class Records(msgspec.Struct):
    """Some records in input order. Each list has an entry a record; `batch` holds those not in `refusals`."""

    batch: Batch
    refusals: dict[int, Refusal]
    ids: list[str | int | None]
    labels: list[str | None]  # the class, in training data
    structures: list[str | None]  # a molecule's SMILES or molfile
    lines: list[int]  # where the record starts in its file, from 1

    def __len__(self) -> int:
        return len(self.ids)
