"""The weight functions of u = distance / h."""

from __future__ import annotations

from collections.abc import Callable
from math import comb
from typing import NamedTuple, TypeAlias

import numpy as np

from .polynomials import Polynomial, Value, powers
from .segments import Array

#: A u this close to 1 counts as 1, so rounding in x cannot move a row across a window's edge.
EDGE = 1e-9


class PolynomialKernel(NamedTuple):
    """``(1 - u ** power) ** exponent``: the family that the sweep can run."""

    power: int
    exponent: int

    @property
    def degree(self) -> int:
        return self.power * self.exponent

    @property
    def closed(self) -> bool:
        """Whether rows at u = 1 may carry weight."""
        return self.exponent == 0

    def squared(self) -> PolynomialKernel:
        return PolynomialKernel(self.power, 2 * self.exponent)

    def __call__(self, u: Value) -> Value:
        if self.closed:
            return u * 0.0 + 1.0
        return powers(1.0 - powers(u, self.power + 1)[-1], self.exponent + 1)[-1]

    def magnitude(self, u: Value) -> Value:
        """The sum of the sizes of the terms at u, which is what rounding errors scale with."""
        return powers(1.0 + powers(u, self.power + 1)[-1], self.exponent + 1)[-1]

    def expand(self, slope: Value, intercept: Value) -> tuple[Polynomial, Polynomial]:
        """The even and odd parts of the kernel in v = slope * t + intercept, as polynomials in t.

        The weight is ``even + odd`` right of the target, where u = v, and else ``even - odd``.
        """
        slopes, intercepts = powers(slope, self.degree + 1), powers(intercept, self.degree + 1)
        parts: tuple[Polynomial, Polynomial] = ([0.0], [0.0])
        for i in range(self.exponent + 1):
            p = i * self.power
            part = parts[p % 2]
            part += [0.0] * (p + 1 - len(part))
            for m in range(p + 1):
                part[m] += (-1.0) ** i * comb(self.exponent, i) * comb(p, m) * intercepts[p - m]
        even, odd = ([c * s for c, s in zip(part, slopes)] for part in parts)
        return even, odd


class CallableKernel(NamedTuple):
    """Any other vectorised function on [0, 1]. Only the direct route can run it."""

    function: Callable[[Array], Array]
    closed: bool = True

    def __call__(self, u: Array) -> Array:
        inside = np.where(u >= 1 - EDGE, 1.0, u)
        weights = np.array(self.function(inside.ravel()), dtype=np.float64)
        if weights.size != u.size or not 0 <= weights.min() <= weights.max() < np.inf:
            raise ValueError(
                f"kernel={self.function!r} must map an array of u in [0, 1] to as many finite "
                "weights, none negative. Vectorise it, and clip it at 0."
            )
        return weights.reshape(u.shape)


def _gaussian(u: Array) -> Array:
    return np.exp(-(2.5**2 / 2) * u * u)


Kernel: TypeAlias = PolynomialKernel | CallableKernel

KERNELS: dict[str, Kernel] = {
    "tricube": PolynomialKernel(3, 3),
    "biweight": PolynomialKernel(2, 2),
    "epanechnikov": PolynomialKernel(2, 1),
    "triangular": PolynomialKernel(1, 1),
    "uniform": PolynomialKernel(1, 0),
    "gaussian": CallableKernel(_gaussian),
}
