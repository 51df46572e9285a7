"""A record between its reader and its batch."""

from collections.abc import Callable, Iterator, Sequence
from itertools import starmap
from typing import Any

import msgspec
import numpy as np

from streamer.errors import Refusal
from streamer.graph import (
    EDGE_LABELLED,
    NO_LABELS,
    NO_WEIGHTS,
    NODE_LABELLED,
    WEIGHTED,
    Batch,
    build_batch,
    check_size,
    offsets,
)

Packed = tuple[Batch, dict[int, Refusal]]
NULL = msgspec.Raw(b"null")


class Draft(msgspec.Struct, gc=False):
    """A graph as it was sent, with its nodes numbered: loops, repeats and bad weights are still in it."""

    n_nodes: int
    ends: np.ndarray  # edges x 2
    weights: np.ndarray | None = None
    node_labels: np.ndarray | None = None  # codes
    edge_labels: np.ndarray | None = None

    def __post_init__(self) -> None:
        check_size(self.n_nodes, len(self.ends))
        if self.ends.dtype != np.int32:  # an end out of range must stay so when it is narrowed
            self.ends = self.ends.clip(-1, self.n_nodes).astype(np.int32)
        for values, count, name, owners in (
            (self.weights, len(self.ends), "weights", "edges"),
            (self.edge_labels, len(self.ends), "edge labels", "edges"),
            (self.node_labels, self.n_nodes, "node labels", "nodes"),
        ):
            if values is not None and len(values) != count:
                raise Refusal("invalid_graph", f"there are {len(values):,} {name} for {count:,} {owners}")


class Structure(msgspec.Struct, gc=False):
    """A SMILES or a molfile that is not parsed yet."""

    text: str
    is_molfile: bool = False


class JsonMessage(msgspec.Struct, gc=False):
    """Valid JSON, with its long lists left as text for the scanner."""

    id: str | int | None = None
    smiles: str | None = None
    molfile: Any = None  # ignored beside "smiles" or "edges", whatever it holds
    nodes: msgspec.Raw = NULL
    node_labels: msgspec.Raw = NULL
    edges: msgspec.Raw = NULL
    edge_labels: msgspec.Raw = NULL
    links: msgspec.Raw = NULL
    weights: list[float] | None = None


class Entry(msgspec.Struct):
    content: Draft | Structure | JsonMessage | Refusal
    id: str | int | None = None
    line: int = 1
    fields: dict[str, str] | None = None  # in training data: the columns or properties that may hold the class
    label: str | None = None


class Unread:
    """Numbered lines that become entries as they are iterated, so that those left to another process cost nothing."""

    def __init__(self, lines: list[tuple[int, bytes]], read: Callable[[int, bytes], Entry]) -> None:
        self._lines, self._read = lines, read

    def __len__(self) -> int:
        return len(self._lines)

    def __getitem__(self, part: slice) -> "Unread":
        return Unread(self._lines[part], self._read)

    def __iter__(self) -> Iterator[Entry]:
        return starmap(self._read, self._lines)


Chunk = list[Entry] | Unread


class LineRefusal(Refusal):
    """The fault of a graph that fills a file lies on this line."""

    def __init__(self, code: str, message: str, line: int) -> None:
        super().__init__(code, f"line {line}: {message}")
        self.line = line

    def __reduce__(self) -> tuple[Any, ...]:  # it crosses between processes as a plain Refusal
        return Refusal, (self.code, self.message)


def attempt(read: Callable[..., Draft], *arguments: Any) -> Draft | Refusal:
    """The graph or why it is refused, so that the records after it are still read."""
    try:
        return read(*arguments)
    except Refusal as refusal:
        return refusal.with_traceback(None)


def shown(text: object, most: int = 40) -> str:
    """Users' text in a message: quoted, escaped and short."""
    text = text.decode(errors="replace") if isinstance(text, bytes | bytearray) else str(text)
    return repr(text if len(text) <= most else text[:most] + "...")


def listed(names: Sequence[object], most: int = 8) -> str:
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(map(shown, names[:most])) + more if names else "none"


def pack_drafts(drafts: Sequence[Draft]) -> Packed:
    node_counts = [draft.n_nodes for draft in drafts]
    edge_counts = [len(draft.ends) for draft in drafts]
    weights, edge_labels = [draft.weights for draft in drafts], [draft.edge_labels for draft in drafts]
    flags = [
        WEIGHTED * (draft.weights is not None)
        | NODE_LABELLED * (draft.node_labels is not None)
        | EDGE_LABELLED * (draft.edge_labels is not None)
        for draft in drafts
    ]
    node_ptr = offsets(node_counts)
    node_labels = join_optional([draft.node_labels for draft in drafts], node_counts, 0, NO_LABELS)
    return build_batch(
        node_ptr,
        offsets(edge_counts),
        np.ascontiguousarray(np.concatenate([draft.ends for draft in drafts])),
        join_optional(weights, edge_counts, 1, NO_WEIGHTS),
        node_labels if len(node_labels) else np.zeros(node_ptr[-1], np.int64),
        join_optional(edge_labels, edge_counts, 0, NO_LABELS),
        np.array(flags, np.uint8),
    )


def join_optional(parts: Sequence[Any], counts: Sequence[int], absent: int, nothing: np.ndarray) -> np.ndarray:
    """The parts end to end, with `absent` for those that are None; `nothing` if all are."""
    if all(part is None for part in parts):
        return nothing
    filled = [np.full(count, absent) if part is None else part for part, count in zip(parts, counts, strict=True)]
    return np.concatenate(filled, dtype=nothing.dtype, casting="unsafe")


def with_earlier(packed: Packed, earlier: dict[int, Refusal]) -> Packed:
    """Adds the refusals of records that were left out before packing, and renumbers the later ones to match."""
    batch, later = packed
    if not earlier:
        return packed
    positions = np.delete(np.arange(batch.n_graphs + len(later) + len(earlier)), list(earlier))
    return batch, earlier | {int(positions[position]): refusal for position, refusal in later.items()}
