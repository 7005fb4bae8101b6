"""The last step of both compiled solvers: from orthogonal polynomials to stored results."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..polynomials import Polynomial, Value, combine, dot, powers
from ..simd.lanes import Index, Lanes, Mask, Memory, either, when, where
from ..terms import Local, select_terms
from .windows import Windows


class Targets(NamedTuple):
    """Up to `WIDTH` consecutive targets, one to a lane."""

    windows: Windows[Memory]
    first: Index
    #: How many there are.
    number: Any

    def load(self, field: str) -> Lanes:
        values = getattr(self.windows, field)
        return (values.load_or_only if field == "least_sd" else values.load)(
            self.first, self.number
        )

    def store(self, memory: Memory, value: Lanes | Mask, offset: Index | int = 0) -> None:
        memory.store(self.first + offset, value, self.number)


class Estimate:
    """The coefficient of ``t ** deriv`` of local fits, in t = (x - x0) * scale."""

    def __init__(
        self,
        targets: Targets,
        basis: list[Polynomial],
        norms: list[Lanes],
        inverses: list[Lanes],
        scale: Lanes,
        deriv: Index,
    ) -> None:
        self.targets, self.basis, self.scale, self.deriv = targets, basis, scale, deriv
        least_sd = targets.load("least_sd") * scale
        kept, self.leverage, self.inflation = select_terms(basis, norms, inverses, least_sd)
        self.weight = norms[0]
        self.kept_inverses = [where(keep, inverse, 0.0) for keep, inverse in zip(kept, inverses)]
        #: The share of each orthogonal polynomial in the estimate.
        self.gains = [
            self.pick([*q, 0.0]) * inverse for q, inverse in zip(basis, self.kept_inverses)
        ]
        self.stretch = powers(targets.load("h") * scale, len(kept))
        self.per_x, self.per_h = (
            self.pick([where(keep, power, np.nan) for keep, power in zip(kept, factors)])
            for factors in (powers(scale, len(kept)), self.stretch)
        )

    def pick(self, options: list[Value]) -> Value:
        """The option at position `deriv`, or else the last."""
        picked = options[0]
        for position, option in enumerate(options[1:]):
            picked = either(self.deriv - position, option, picked)
        return picked

    def store(
        self, out: Local[Memory], projections: list[Lanes], level: Lanes, variance: Lanes | None
    ) -> None:
        """Store what is wanted, given the projections of ``y - level`` on the basis."""
        store = self.targets.store
        store(out.value, dot(self.gains, projections) * self.per_x + self.pick([level, 0.0]))
        with when(out.weight.size):
            store(out.weight, self.weight)
        with when(out.leverage.size):
            store(out.leverage, self.leverage)
        with when(out.inflation.size):
            store(out.inflation, self.inflation)
        if variance is not None:
            store(out.variance, variance * self.per_h * self.per_h)
        with when(out.polynomial.size):
            for j, c in enumerate(combine(self.gains, self.basis)):
                store(
                    out.polynomial, c * self.stretch[j] * self.per_x, j * out.polynomial.row_length
                )
