"""The members of the family: S(x, y) = Σ f(λ) (φ(x) - φ(y))² over the Laplacian's eigenpairs, with f(0) = 0."""

from collections.abc import Callable, Sequence
from math import isfinite
from numbers import Real
from typing import Any

import msgspec
import numpy as np

from streamer.errors import StreamerError

Function = Callable[[np.ndarray], np.ndarray]

# The options that each kind takes, besides `normalized`.
KINDS = {
    "harmonic": (),
    "biharmonic": (),
    "polyharmonic": ("power",),
    "heat": ("time",),
    "polynomial": ("power", "coefficients"),
}
_EXPONENTS = {"harmonic": -1.0, "biharmonic": -2.0, "polyharmonic": -3.0, "polynomial": 2.0}
MOST_POWER = 64


class Kind(msgspec.Struct, frozen=True):
    """f is given by exactly one of the first four fields."""

    exponent: float | None = None  # λ^exponent
    time: float | None = None  # exp(-2 time λ)
    coefficients: tuple[float, ...] = ()  # of λ, λ², ...
    function: Function | None = None
    normalized: bool = False

    @property
    def is_resistance(self) -> bool:
        return self.exponent == -1 and not self.normalized

    @property
    def solves(self) -> int:
        """p if f is 1 / λ^p for a whole p, else 0."""
        return int(-self.exponent) if self.exponent and self.exponent < 0 and self.exponent.is_integer() else 0

    def __call__(self, eigenvalues: np.ndarray) -> np.ndarray:
        if self.exponent is not None:
            return eigenvalues**self.exponent
        if self.time is not None:
            return np.exp(-2 * self.time * eigenvalues)
        if self.function is None:
            return np.polyval([*self.coefficients[::-1], 0], eigenvalues)
        try:
            values = np.asarray(self.function(eigenvalues), np.float64)
        except (TypeError, ValueError):  # written for one number, as with math.exp or an `if`
            values = np.array([self.function(value) for value in eigenvalues.tolist()], np.float64)
        if values.shape not in ((), eigenvalues.shape) or np.count_nonzero(values >= 0) < values.size:
            raise StreamerError("f must give one number, 0 or more, for each positive eigenvalue")
        return values if values.ndim else np.full(eigenvalues.shape, values)


HARMONIC = Kind(exponent=-1.0)


def as_kind(
    kind: str | Function | Kind,
    power: float | None = None,
    time: float | None = None,
    coefficients: Sequence[float] | None = None,
    normalized: bool = False,
) -> Kind:
    """Checks a user's choice of distance."""
    if isinstance(kind, Kind):
        return kind
    if not callable(kind) and not (isinstance(kind, str) and kind in KINDS):
        raise StreamerError(f"kind is one of {', '.join(KINDS)}, or a function of the eigenvalues; not {kind!r}")
    for option, value in (("power", power), ("time", time), ("coefficients", coefficients)):
        if value is not None and (callable(kind) or option not in KINDS[kind]):
            takers = " and ".join(name for name, options in KINDS.items() if option in options)
            raise StreamerError(f"{option} applies only to {takers} distances")
    if callable(kind):
        return Kind(function=kind, normalized=normalized)
    if kind == "heat":
        return Kind(time=1.0 if time is None else positive("time", time), normalized=normalized)
    if coefficients is not None:
        if power is not None:
            raise StreamerError("a polynomial takes power or coefficients, not both")
        terms = np.ravel(coefficients).tolist()
        if not (all(_is_number(term) and term >= 0 for term in terms) and any(terms) and len(terms) <= MOST_POWER):
            raise StreamerError(f"coefficients are 1 to {MOST_POWER} numbers, none negative and not all 0")
        return Kind(coefficients=tuple(map(float, terms)), normalized=normalized)
    exponent = _EXPONENTS[kind]
    if power is not None:
        exponent = positive("power", power) * (1 if exponent > 0 else -1)
    if abs(exponent) > MOST_POWER:
        raise StreamerError(f"power is at most {MOST_POWER}, not {power}")
    if exponent > 0 and exponent.is_integer():
        return Kind(coefficients=(0.0,) * (int(exponent) - 1) + (1.0,), normalized=normalized)
    return Kind(exponent=exponent, normalized=normalized)


def positive(name: str, value: Any) -> float:
    if not (_is_number(value) and value > 0):
        raise StreamerError(f"{name} must be a positive number, not {value!r}")
    return float(value)


def _is_number(value: Any) -> bool:
    return isinstance(value, (float, Real)) and isfinite(value)  # float first: the abstract check is slow
