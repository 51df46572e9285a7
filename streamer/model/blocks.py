"""The histograms that the `auto` preset chooses among. Stored models name them by these numbers."""

from enum import IntEnum

import msgspec


class Scope(IntEnum):
    """What a histogram counts."""

    PAIRS = 0  # pairs of nodes, by harmonic distance
    NEAR_PAIRS = 1  # those that are at most about three edges apart
    BIHARMONIC_PAIRS = 2
    EDGES = 3  # joined pairs, by harmonic distance, which tells the size of the rings that an edge is in
    CENTRALITY = 4  # nodes, by their mean distance to the others
    NODES = 5  # the pairs at distance zero, at every step of refinement up to the block's colouring
    DEPTH = 6  # no histogram: a similarity to each reference graph


class Colouring(IntEnum):
    """What tells nodes apart. REFINED + k is the label, or else the degree, after k steps of colour refinement."""

    NONE = 0
    DEGREE_OCTAVE = 1
    DEGREE_THIRD_OCTAVE = 2
    DEGREE = 3
    ELEMENT = 4
    LABEL_AND_DEGREE = 5
    REFINED = 6


MOST_REFINEMENTS = 5
N_COLOURINGS = Colouring.REFINED + MOST_REFINEMENTS + 1
FINEST_BINS = 32  # to a doubling of the distance
MOST_BLOCKS = 32  # a feature's key holds its block in five bits


class Block(msgspec.Struct, frozen=True):
    scope: int
    left: int = Colouring.NONE.value
    right: int = Colouring.NONE.value
    bins: int = 1  # to a doubling of the distance: a power of two up to FINEST_BINS

    def __post_init__(self) -> None:
        known = (
            self.scope in list(Scope) and 0 <= min(self.left, self.right) <= max(self.left, self.right) < N_COLOURINGS
        )
        if not known or self.bins < 1 or FINEST_BINS % self.bins:
            raise ValueError("unknown histogram")

    def __str__(self) -> str:
        if self.scope == Scope.DEPTH:
            return "depth-based similarities to the references"
        if self.scope == Scope.NODES:
            return f"nodes by label, refined 0 to {self.left - Colouring.REFINED} times"
        what = {
            Scope.PAIRS: "harmonic distances",
            Scope.NEAR_PAIRS: "short harmonic distances",
            Scope.BIHARMONIC_PAIRS: "biharmonic distances",
            Scope.EDGES: "harmonic distances across edges",
            Scope.CENTRALITY: "mean harmonic distances of nodes",
        }[Scope(self.scope)]
        names = [_colouring_name(side) for side in dict.fromkeys((self.left, self.right)) if side != Colouring.NONE]
        one_end = " of one end" if self.right == Colouring.NONE != self.left and self.scope == Scope.PAIRS else ""
        return f"{what}{' by ' if names else ''}{' and '.join(names)}{one_end}, {self.bins} bins an octave"


def _colouring_name(colouring: int) -> str:
    if colouring >= Colouring.REFINED:
        return "label" if colouring == Colouring.REFINED else "refined label"
    return ("", "degree in octaves", "degree in thirds of an octave", "degree", "element", "label and degree")[
        colouring
    ]


def _both(scope: int, colouring: int, bins: int) -> Block:
    return Block(int(scope), int(colouring), int(colouring), bins)


LABEL, REFINED_ONCE = int(Colouring.REFINED), Colouring.REFINED + 1
DEPTH_BLOCK = _both(Scope.DEPTH, Colouring.NONE, 1)
# Graphs that agree in these are taken to be identical.
IDENTITY_BLOCKS = (
    _both(Scope.NODES, LABEL + MOST_REFINEMENTS, 1),
    _both(Scope.CENTRALITY, LABEL, FINEST_BINS),
    _both(Scope.PAIRS, Colouring.NONE, FINEST_BINS),
)


def candidate_blocks(node_labelled: bool, molecules: bool) -> list[Block]:
    blocks = [
        _both(Scope.PAIRS, Colouring.NONE, 4),
        _both(Scope.PAIRS, Colouring.NONE, 32),
        _both(Scope.BIHARMONIC_PAIRS, Colouring.NONE, 8),
        _both(Scope.PAIRS, Colouring.DEGREE_OCTAVE, 2),
        _both(Scope.PAIRS, Colouring.DEGREE_THIRD_OCTAVE, 4),
        _both(Scope.EDGES, Colouring.DEGREE_THIRD_OCTAVE, 8),
        _both(Scope.CENTRALITY, Colouring.DEGREE_THIRD_OCTAVE, 4),
        _both(Scope.NODES, LABEL + 1, 1),
        _both(Scope.NODES, LABEL + 3, 1),
        _both(Scope.NEAR_PAIRS, REFINED_ONCE, 8),
    ]
    if not node_labelled:
        return [*blocks, _both(Scope.PAIRS, Colouring.DEGREE, 2), _both(Scope.EDGES, Colouring.DEGREE, 2)]
    return [
        *blocks,
        _both(Scope.NODES, LABEL + MOST_REFINEMENTS, 1),
        _both(Scope.PAIRS, LABEL, 1),
        _both(Scope.PAIRS, LABEL, 8),
        Block(Scope.PAIRS.value, LABEL, Colouring.NONE.value, 2),
        _both(Scope.PAIRS, Colouring.ELEMENT if molecules else Colouring.LABEL_AND_DEGREE, 4),
        _both(Scope.PAIRS, REFINED_ONCE, 4),
        Block(Scope.PAIRS.value, REFINED_ONCE, LABEL, 4),
    ]


def plain_blocks(node_labelled: bool) -> tuple[Block, Block]:
    """For where there are no classes to choose by."""
    colouring = LABEL if node_labelled else Colouring.DEGREE_THIRD_OCTAVE
    return _both(Scope.PAIRS, colouring, 4), _both(Scope.NODES, REFINED_ONCE, 1)
