"""Entries of any kinds to one batch in input order. Each kind is packed together, so Python is paid once a kind."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamer.errors import Refusal
from streamer.formats.entries import Draft, Entry, JsonMessage, Packed, Structure, pack_drafts
from streamer.formats.json_scanner import pack_messages
from streamer.formats.records import Records
from streamer.graph import Graph, concatenate


def assemble(entries: Iterable[Entry]) -> Records:
    contents, ids, labels, structures, lines = [], [], [], [], []
    for entry in entries:
        contents.append(content := entry.content)
        ids.append(entry.id)
        labels.append(entry.label)
        structures.append(content.text if type(content) is Structure else None)
        lines.append(entry.line)
    batch, refusals = pack(contents)
    return Records(batch, refusals, ids, labels, structures, lines)


def pack(contents: Sequence[Any]) -> Packed:
    kinds = set(map(type, contents))
    if len(kinds) == 1:
        return _pack_kind(contents)
    batches, order, refusals = [], [], {}
    for kind in kinds:
        positions = [position for position, content in enumerate(contents) if type(content) is kind]
        batch, refused = _pack_kind([contents[position] for position in positions])
        refusals.update({positions[index]: refusal for index, refusal in refused.items()})
        if batch.n_graphs:
            batches.append(batch)
            order += [position for position in positions if position not in refusals]
    batch = concatenate(batches)
    return batch.take(np.argsort(order)) if len(batches) > 1 else batch, dict(sorted(refusals.items()))


def _pack_kind(contents: Sequence[Any]) -> Packed:
    first = contents[0]
    if isinstance(first, JsonMessage):
        return pack_messages(contents)
    if isinstance(first, Draft):
        return pack_drafts(contents)
    if isinstance(first, Refusal):
        return concatenate([]), dict(enumerate(contents))
    if isinstance(first, Graph):
        return concatenate([graph.batch for graph in contents]), {}
    from streamer.formats.molecules import pack_molecules  # RDKit is slow to import

    return pack_molecules(contents)
