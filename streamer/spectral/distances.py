"""What every method returns, and the limits that they share."""

from math import isfinite

import msgspec
import numpy as np

from streamer.errors import Refusal

# A graph whose quickest method is estimated to take longer is refused.
MOST_SECONDS = 600.0
# Past this estimate, a smaller sample is worth its larger error.
_PATIENCE = 40.0
# The error of an exact distance, as a share of the graph's largest.
ROUNDING = 1e-13


class PairDistances(msgspec.Struct, frozen=True):
    """Distances between all n nodes, or between k that stand for n / k each."""

    nodes: np.ndarray
    distances: np.ndarray
    method: str
    error: float  # Chebyshev's bound on any distance's error, or an allowance for rounding
    share: float = 0.0  # if not 0, each distance is also within this share of its own value


def finished(
    nodes: np.ndarray, distances: np.ndarray, method: str, tolerance: float = ROUNDING, relative: bool = False
) -> PairDistances:
    """`tolerance` is a share of the largest distance or, if `relative`, of each."""
    largest = float(distances.max())
    if not isfinite(largest):
        raise overflow()
    return PairDistances(nodes, distances, method, tolerance * largest, tolerance * relative)


def overflow() -> Refusal:
    return Refusal("too_large", "the distances overflow; scale the weights or lower the power")


def too_much_work(method: str) -> Refusal:
    causes = {
        "auto": "no exact method fits, and a Chebyshev series would converge too slowly for these bins",
        "sampled": "exact distances among a sample do not fit; use method 'auto' or 'chebyshev'",
        "chebyshev": "a Chebyshev series would converge too slowly; use method 'auto'",
    }
    return Refusal("too_large", f"the graph's spectral distances would take too much time or memory: {causes[method]}")


def thinning(seconds: float, sample: int, forced: bool, condition: float = np.inf) -> int:
    """Chebyshev's work grows with its columns, so where that tells it takes every 2nd or 4th node of a sample.

    The shorter the spectrum, the more a node's own neighbourhood decides its distances, and the fewer nodes suffice.
    """
    step = 1
    for patience, least in ((_PATIENCE if forced else 0.5, 512), (3.0 if condition < 20 else _PATIENCE, 256)):
        while seconds / step > patience and sample // (2 * step) >= least:
            step *= 2
    return step
