"""The last step of a solver: from orthogonal polynomials to stored results.

It runs on NumPy arrays with a value for each target, and on compiled lanes.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..polynomials import Polynomial, Value, combine, dot, either, powers
from ..segments import Array
from ..terms import Local, select_terms
from .windows import Windows


class Targets(Protocol):
    """Some targets that are solved together."""

    def load(self, field: str) -> Value:
        """Return one field of their `Windows`."""

    def store(self, out: Any, value: Value, row: int = 0) -> None:
        """Write their values to an array for all targets, or to one row of such a table."""

    def if_wanted(self, out: Any, action: Callable[[], None]) -> None:
        """Run `action` unless `out` is empty, which marks a result that is not wanted."""


class ArrayOfTargets(NamedTuple):
    """The `Targets` with some numbers, in NumPy."""

    windows: Windows
    numbers: Array

    def load(self, field: str) -> Array:
        # Clipping lets one `least_sd` stand for all.
        return getattr(self.windows, field).take(self.numbers, mode="clip")

    def store(self, out: Array, value: Array, row: int = 0) -> None:
        np.atleast_2d(out)[row][self.numbers] = value

    def if_wanted(self, out: Array, action: Callable[[], None]) -> None:
        if out.size:
            action()


class Estimate:
    """The coefficient of ``t ** deriv`` of local fits, in t = (x - x0) * scale."""

    def __init__(
        self,
        targets: Targets,
        basis: list[Polynomial],
        norms: list[Value],
        inverses: list[Value],
        scale: Value,
        deriv: Any,
    ) -> None:
        self.targets, self.basis, self.scale, self.deriv = targets, basis, scale, deriv
        least_sd = targets.load("least_sd") * scale
        kept, self.leverage, self.inflation = select_terms(basis, norms, inverses, least_sd)
        self.weight = norms[0]
        self.kept_inverses = [np.where(keep, inverse, 0.0) for keep, inverse in zip(kept, inverses)]
        #: The share of each orthogonal polynomial in the estimate.
        self.gains = [
            self.pick([*q, 0.0]) * inverse for q, inverse in zip(basis, self.kept_inverses)
        ]
        self.stretch = powers(targets.load("h") * scale, len(kept))
        self.per_x, self.per_h = (
            self.pick([np.where(keep, power, np.nan) for keep, power in zip(kept, factors)])
            for factors in (powers(scale, len(kept)), self.stretch)
        )

    def pick(self, options: list[Value]) -> Value:
        """The option at position `deriv`, or else the last."""
        picked = options[0]
        for position, option in enumerate(options[1:]):
            picked = either(self.deriv - position, option, picked)
        return picked

    def store(
        self, out: Local[Any], projections: list[Value], level: Value, variance: Value | None
    ) -> None:
        """Store what is wanted, given the projections of ``y - level`` on the basis."""
        targets = self.targets
        value = dot(self.gains, projections) * self.per_x + self.pick([level, 0.0])
        targets.store(out.value, value)
        for name in ("weight", "leverage", "inflation"):
            field = getattr(out, name)
            targets.if_wanted(field, partial(targets.store, field, getattr(self, name)))
        if variance is not None:
            targets.store(out.variance, variance * self.per_h * self.per_h)

        def store_polynomial() -> None:
            for j, c in enumerate(combine(self.gains, self.basis)):
                targets.store(out.polynomial, c * self.stretch[j] * self.per_x, row=j)

        targets.if_wanted(out.polynomial, store_polynomial)
