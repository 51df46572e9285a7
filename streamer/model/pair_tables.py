"""With few colours, pairs are counted in a table with a cell for every left colour, right colour and bin.

A large graph's pairs are read only once, into a joint table by all its histograms' colours. Theirs are sums over that.
"""

from typing import NamedTuple

import numpy as np

from streamer.colours import number_distinct
from streamer.jit import boolean, kernel, signed
from streamer.jit import unsigned as u
from streamer.labels import mix
from streamer.model.binning import Distances, shift_to
from streamer.model.blocks import FINEST_BINS, N_COLOURINGS, Scope
from streamer.model.tallies import CLASS, COLOUR, END, SORTED, Workspace

_FEWEST_JOINT_NODES = 64


class Shape(NamedTuple):
    lefts: int
    rights: int
    places: int  # place 0 is for each node's pair with itself, and place p for the bin `below` + p
    below: int
    shift: int  # from the finest bins to the table's


@kernel(inline="always")
def shape_of(lefts: int, rights: int, bin_range: tuple[int, int], shift: int) -> Shape:
    below = (bin_range[0] >> shift) - 1
    return Shape(signed(lefts), signed(rights), (bin_range[1] >> shift) - below + 1, below, signed(shift))


@kernel(inline="always")
def cells_of(shape: Shape) -> int:
    return shape.lefts * shape.rights * shape.places


@kernel(inline="always")
def no_table() -> Shape:
    return shape_of(0, 0, (0, 0), 0)


@kernel(inline="always")
def twin_pairs(members: int, symmetric: bool) -> int:
    return members * (members - 1) >> symmetric


@kernel(_nrt=False)
def classify(distances: Distances, colours: np.ndarray, table: np.ndarray, side: np.ndarray) -> int:
    class_of = side[CLASS, : distances.size]
    for i in range(distances.size):
        class_of[i] = colours[u(distances.order[i])]
    return number_distinct(class_of, table, class_of, side[COLOUR])


@kernel(_nrt=False)
def fill_table(
    distances: Distances,
    bins: np.ndarray,
    symmetric: bool,
    shape: Shape,
    left: np.ndarray,
    right: np.ndarray,
    cells: np.ndarray,
) -> None:
    """If symmetric, a pair is in only one of its two cells."""
    members, shift, lefts, rights = distances.members, shape.shift, left[END], right[SORTED]
    for i in range(distances.size):
        lefts[i] = left[CLASS, i] * shape.rights * shape.places - shape.below
        rights[i] = right[CLASS, i] * shape.places
        row, ours, our_left, our_right = bins[i * distances.size :], members[i], lefts[i], rights[i]
        for j in range(u(i)):
            cells[u(our_left + rights[j] + (signed(row[j]) >> shift))] += ours * members[j]
        for j in range(u(0 if symmetric else i)):
            cells[u(lefts[j] + our_right + (signed(row[j]) >> shift))] += ours * members[j]
        cells[our_left + our_right + shape.below] += ours
        if ours > 1:
            cells[our_left + our_right + (signed(row[i]) >> shift)] += twin_pairs(ours, symmetric)


@kernel(_nrt=False)
def fill_joint_table(distances: Distances, blocks: np.ndarray, bin_range: tuple[int, int], work: Workspace) -> Shape:
    """Fills `work.joint` from `work.bins`, unless that would save nothing."""
    if distances.size < _FEWEST_JOINT_NODES:
        return no_table()
    colours, side, readings, shift = work.colours[N_COLOURINGS], work.classes[2], 0, FINEST_BINS
    for node in distances.order[: distances.size]:
        colours[node] = 0
    for block in range(len(blocks)):
        if blocks[block, 0] == Scope.PAIRS:
            left, right = work.colours[blocks[block, 1]], work.colours[blocks[block, 2]]
            readings += 1 + (blocks[block, 1] != blocks[block, 2])
            shift = min(shift, shift_to(blocks[block, 3]))
            for node in distances.order[: distances.size]:
                colours[node] = mix(colours[node] + left[node]) + right[node]
    if readings < 2:
        return no_table()
    n_classes = classify(distances, colours, work.table, side)
    shape = shape_of(n_classes, n_classes, bin_range, shift)
    if not 0 < 2 * cells_of(shape) <= distances.size**2:
        return no_table()
    for cell in range(cells_of(shape)):
        work.joint[u(cell)] = 0
    fill_table(distances, work.bins, boolean(True), shape, side, side, work.joint)
    for i in range(distances.size):
        side[SORTED, side[CLASS, i]] = i  # one node of each class
    return shape


@kernel(_nrt=False)
def sum_joint_table(
    joint: Shape, symmetric: bool, shape: Shape, left: np.ndarray, right: np.ndarray, work: Workspace
) -> None:
    """As `fill_table` into `work.cells`."""
    cells, examples, shift = work.cells, work.classes[2, SORTED], shape.shift - joint.shift
    for a in range(joint.lefts):
        for b in range(a + 1):
            one, other = examples[a], examples[b]
            forth = (left[CLASS, one] * shape.rights + right[CLASS, other]) * shape.places
            back = (left[CLASS, other] * shape.rights + right[CLASS, one]) * shape.places
            ours, theirs = (a * joint.rights + b) * joint.places, (b * joint.rights + a) * joint.places
            cells[u(forth)] += work.joint[u(ours)]
            for place in range(1, joint.places):
                count = work.joint[u(ours + place)] + work.joint[u(theirs + place)] * (a != b)
                coarse = (joint.below + place >> shift) - shape.below
                cells[u(forth + coarse)] += count
                if not symmetric:
                    cells[u(back + coarse)] += count
