"""What input a model expects, and what it does to a graph before it looks at it."""

from functools import cached_property
from typing import Literal

import msgspec
import numpy as np

from streamer.errors import Refusal, StreamerError
from streamer.graph import EDGE_LABELLED, MOLECULE, NO_LABELS, NO_WEIGHTS, NODE_LABELLED, WEIGHTED, Batch
from streamer.model.parent import parents
from streamer.spectral.exact import weight_refusals

WeightMode = Literal["strength", "length", "ignore"]
_PARTS = {NODE_LABELLED: "node labels", EDGE_LABELLED: "edge labels", WEIGHTED: "weights"}


class Expectation(msgspec.Struct, frozen=True, dict=True):
    molecules: bool
    node_labels: bool = False
    edge_labels: bool = False
    weights: WeightMode = "ignore"

    @cached_property
    def flags(self) -> int:
        weighted = self.weights != "ignore"
        return (
            MOLECULE * self.molecules
            | NODE_LABELLED * self.node_labels
            | EDGE_LABELLED * self.edge_labels
            | WEIGHTED * weighted
        )

    def __str__(self) -> str:
        if self.molecules:
            return "molecules (SMILES or molfiles)"
        parts = [name for flag, name in _PARTS.items() if self.flags & flag]
        meaning = f" as {self.weights}s" if self.flags & WEIGHTED else ""
        return f"networks with {' and '.join(parts)}{meaning}" if parts else "networks (labels and weights are ignored)"


class Preparation(msgspec.Struct, frozen=True):
    expects: Expectation
    keep_fragments: bool = False
    weight_unit: float = 1.0  # the strength that counts as 1, so that the data's unit does not matter

    def apply(self, batch: Batch) -> tuple[Batch, dict[int, Refusal]]:
        """The graphs that can be classified, prepared, and why each other position cannot."""
        expects, wanted, refusals = self.expects, self.expects.flags, {}
        sent = {*batch.flags.tobytes()}
        as_wanted = sent == {wanted}
        if not as_wanted and any(flags & (wanted | MOLECULE) != wanted for flags in sent):
            refusals = self._mismatches(batch)
        if not wanted & WEIGHTED:
            weights = NO_WEIGHTS
        else:
            with np.errstate(over="ignore"):
                weights = (1 / batch.weights if expects.weights == "length" else batch.weights) / self.weight_unit
            refusals = weight_refusals(batch._replace(weights=weights)) | refusals
        if refusals:
            return self.apply(batch.take(np.delete(np.arange(batch.n_graphs), list(refusals))))[0], refusals
        if expects.molecules and not self.keep_fragments:
            batch = parents(batch)[0]
        if as_wanted and not wanted & WEIGHTED:
            return batch, refusals
        return batch._replace(
            weights=weights,
            node_labels=batch.node_labels if expects.node_labels else np.zeros_like(batch.node_labels),
            edge_labels=batch.edge_labels if expects.edge_labels else NO_LABELS,
            flags=np.full_like(batch.flags, wanted),
        ), refusals

    def _mismatches(self, batch: Batch) -> dict[int, Refusal]:
        refusals = {}
        for position, flags in enumerate(_flags_had(batch).tolist()):
            missing = [name for flag, name in _PARTS.items() if self.expects.flags & flag & ~flags]
            if bool(flags & MOLECULE) != self.expects.molecules:
                cause = "this is a molecule" if flags & MOLECULE else "this is a plain graph"
            elif missing:
                cause = f"this graph has no {' and no '.join(missing)}"
            else:
                continue
            refusals[position] = Refusal("wrong_input_kind", f"the model was trained on {self.expects}; {cause}")
        return refusals


def _flags_had(batch: Batch) -> np.ndarray:
    """A graph with no edges lacks nothing that belongs to edges."""
    return batch.flags | np.where(batch.edge_counts == 0, WEIGHTED | EDGE_LABELLED, 0)


def learn_preparation(
    batch: Batch, weights: WeightMode, keep_fragments: bool, uses_labels: bool, scale_free: bool
) -> Preparation:
    """Whatever all the training graphs have is used. What only some have is an error, not a guess."""
    used = MOLECULE | (NODE_LABELLED | EDGE_LABELLED) * uses_labels | WEIGHTED * (weights != "ignore")
    flags, had = int(np.bitwise_or.reduce(batch.flags)) & used, _flags_had(batch)
    for flag, name in ({MOLECULE: "molecules"} | _PARTS).items():
        lacking = np.flatnonzero(had & flag == 0)
        if flags & flag and len(lacking):
            mend = "; give them to all, or train with --weights ignore" if flag == WEIGHTED else ""
            raise StreamerError(
                f"some training graphs {'are' if flag == MOLECULE else 'have'} {name} and {len(lacking):,} "
                f"{'are' if flag == MOLECULE else 'do'} not (the first is graph {lacking[0] + 1}){mend}"
            )
    weighted = bool(flags & WEIGHTED) and len(batch.weights) > 0
    expects = Expectation(
        bool(flags & MOLECULE),
        bool(flags & NODE_LABELLED),
        bool(flags & EDGE_LABELLED),
        weights if weighted else "ignore",
    )
    typical = float(np.quantile(batch.weights, 0.5, method="lower")) if weighted and scale_free else 1.0
    return Preparation(expects, keep_fragments, 1 / typical if expects.weights == "length" else typical)
