"""The last step of both compiled solvers: from orthogonal polynomials to stored results."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..polynomials import Polynomial, Value, combine, dot, powers
from ..terms import select_terms
from .lanes import Index, Lanes, Mask, when, where


class Targets(NamedTuple):
    """Up to eight consecutive targets, one to a lane."""

    windows: Any
    first: Index
    number: Index

    def load(self, field: str) -> Lanes:
        return getattr(self.windows, field).load(self.first, self.number)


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
        self.targets, self.basis, self.scale, self.deriv = targets, basis, scale, Lanes.of(deriv)
        spread = targets.windows.spread.load_or_only(targets.first, targets.number) * scale
        on_row = targets.load("on_row") > 0.0
        kept, self.leverage = select_terms(basis, norms, inverses, on_row, spread)
        self.weight = norms[0]
        self.kept_inverses = [where(keep, inverse, 0.0) for keep, inverse in zip(kept, inverses)]
        #: The share of each orthogonal polynomial in the estimate.
        self.gains = [
            self.pick([*q, 0.0]) * inverse for q, inverse in zip(basis, self.kept_inverses)
        ]
        self.per_x = self.pick(
            [where(keep, power, np.nan) for keep, power in zip(kept, powers(scale, len(kept)))]
        )

    def pick(self, options: list[Value]) -> Value:
        """The option at position `deriv`, or else the last."""
        picked = options[0]
        for position, option in enumerate(options[1:]):
            picked = where(self.deriv > position, option, picked)
        return picked

    def store(self, out: Any, projections: list[Lanes], level: Lanes, variance: Any) -> None:
        """Store what is wanted, given the projections of ``y - level`` on the basis."""
        _, first, number = self.targets
        value = dot(self.gains, projections) * self.per_x + self.pick([level, 0.0])
        out.value.store(first, value, number)
        with when(out.weight.size):
            out.weight.store(first, self.weight, number)
        with when(out.leverage.size):
            out.leverage.store(first, self.leverage, number)
        if variance is not None:
            out.variance.store(first, variance * self.per_x * self.per_x, number)
        with when(out.polynomial.size):
            stretch = powers(self.targets.load("h") * self.scale, len(self.basis))
            for j, c in enumerate(combine(self.gains, self.basis)):
                position = first + j * out.polynomial.row_length
                out.polynomial.store(position, c * stretch[j] * self.per_x, number)


def all_of(conditions: list[Mask]) -> Mask:
    return conditions[0] & all_of(conditions[1:]) if conditions[1:] else conditions[0]
