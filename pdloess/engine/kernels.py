"""The weight functions of u = distance / h."""

from collections.abc import Callable
from functools import reduce
from math import comb
from typing import NamedTuple

import numpy as np
from numpy.polynomial import Chebyshev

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

    def terms(self) -> dict[int, float]:
        """The coefficient of each power of u."""
        count = self.exponent
        return {i * self.power: (-1.0) ** i * comb(count, i) for i in range(count + 1)}

    def expand(self, slope: Value, intercept: Value) -> tuple[Polynomial, Polynomial]:
        """The even and odd parts of the kernel in v = slope * t + intercept, as polynomials in t.

        The weight is ``even + odd`` right of the target, where u = v, and else ``even - odd``.
        """
        slopes, intercepts = powers(slope, self.degree + 1), powers(intercept, self.degree + 1)
        parts: tuple[Polynomial, Polynomial] = ([0.0], [0.0])
        for p, factor in self.terms().items():
            part = parts[p % 2]
            part += [0.0] * (p + 1 - len(part))
            for m in range(p + 1):
                part[m] += factor * comb(p, m) * intercepts[p - m]
        even, odd = ([c * s for c, s in zip(part, slopes)] for part in parts)
        return even, odd


class GaussianKernel(PolynomialKernel):
    """``exp(-(2.5 u) ** 2 / 2) ** exponent``, with `power` 0.

    Fast solvers use its Chebyshev interpolant in ``u ** 2``, which is within 10 ** -11 of it on
    [0, 1], and within 2 * 10 ** -10 for the square that variances need.
    """

    @property
    def degree(self) -> int:
        return 20 + 4 * self.exponent

    @property
    def closed(self) -> bool:
        return True

    def squared(self) -> GaussianKernel:
        return GaussianKernel(0, 2)

    def __call__(self, u: Value) -> Value:
        if isinstance(u, np.ndarray):
            return np.exp(-3.125 * self.exponent * u * u)
        return _even_polynomial(list(self.terms().values()), u)

    def magnitude(self, u: Value) -> Value:
        return _even_polynomial([abs(c) for c in self.terms().values()], u)

    def terms(self) -> dict[int, float]:
        series = Chebyshev.interpolate(lambda s: self(np.sqrt(s)), self.degree // 2, (0, 1))
        coefficients = series.convert(kind=np.polynomial.Polynomial).coef
        return {2 * j: float(c) for j, c in enumerate(coefficients)}


def _even_polynomial(coefficients: list[float], u: Value) -> Value:
    return reduce(lambda total, c: total * (u * u) + c, coefficients[::-1])


class CallableKernel(NamedTuple):
    """Any other vectorised function on [0, 1]. Only the direct solver can run it."""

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


type Kernel = PolynomialKernel | CallableKernel


def kernel_weights(kernel: PolynomialKernel, t: Value, flat: Value) -> Value:
    """Return the kernel's weight at t = (x - x0) / h, on arrays or on compiled lanes.

    In a `flat` window the kernel would leave no row any weight, so every row gets K(0) = 1.
    """
    return kernel(abs(t) * np.where(flat > 0.0, 0.0, 1.0))


KERNELS: dict[str, Kernel] = {
    "tricube": PolynomialKernel(3, 3),
    "biweight": PolynomialKernel(2, 2),
    "epanechnikov": PolynomialKernel(2, 1),
    "triangular": PolynomialKernel(1, 1),
    "uniform": PolynomialKernel(1, 0),
    "gaussian": GaussianKernel(0, 1),
}
