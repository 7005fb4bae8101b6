"""Curves other than least squares: local likelihood and local quantiles.

They replace the fit in each window. Windows, gaps and ends stay those of `Curves`.
"""

import math
from dataclasses import replace

import numpy as np

from ..engine.line import quantiles
from ..engine.line.likelihood import LocalLikelihood
from ..engine.line.smoother import Smoother
from ..engine.line.windows import Windows
from ..engine.segments import Array
from ..engine.terms import Wanted
from .curves import Curves, Placed
from .problem import Batch
from .robust import Regression
from .surfaces import Surfaces


def curves_of(batch: Batch) -> Curves:
    options = batch.options
    if options.metric:
        return Surfaces(batch)
    kind = Likelihood if options.family else Curves if options.quantile is None else Quantiles
    return kind(batch)


class _Polynomials(Curves):
    def coefficients(self, windows: Windows, left_out: Array | None = None) -> Array:
        """Of each power of (x - x0) / h, or NaN for a term that was dropped."""
        raise NotImplementedError

    def least_squares(self) -> Curves:
        """The same windows, with the plain fit in them."""
        plain = Curves.__new__(Curves)
        vars(plain).update(vars(self))
        return plain

    def derivative(self, beta: Array, deriv: int) -> Array:
        return beta[deriv] * math.factorial(deriv)

    def _fit(self, windows: Windows, deriv: int, variance: Array | bool) -> list[Array]:
        first = np.flatnonzero(windows.distinct())  # tied targets are fitted once
        once = windows if len(first) == len(windows.x0) else windows.take(first)
        value = self.derivative(self.coefficients(once), deriv) / once.h**deriv
        return [np.repeat(value, np.diff(first, append=len(windows.x0)))]

    def held_out(self) -> Array:
        beta = self.coefficients(self.regression.windows, self.smoother.own_rows())
        return self.derivative(beta, 0)


class Likelihood(_Polynomials):
    def __init__(self, batch: Batch) -> None:
        super().__init__(batch)
        assert batch.options.family is not None
        self.family = family = batch.options.family
        self.y = np.clip(batch.y, 0, family.most)  # a running mean may be out by rounding
        level = Smoother(self.rows, replace(self.smoother.method, degree=0), self.window)
        self.means = Regression(level, self.y, batch.prior)

    def coefficients(self, windows: Windows, left_out: Array | None = None) -> Array:
        means = self.means
        mean = means.fit(windows, Wanted()).value if left_out is None else means.held_out()
        solver = LocalLikelihood(self.smoother, self.y, self.batch.prior, self.family)
        return solver.fit(windows, mean, left_out)

    def derivative(self, beta: Array, deriv: int) -> Array:
        """Of the mean, by the chain rule."""
        mean = self.family.mean(beta[0])
        if not deriv:
            return mean
        (a, b, c), (u, v, w) = self.family.slopes(mean), [*beta[1:], 0.0, 0.0][:3]
        value = (a * u, b * u**2 + 2 * a * v, c * u**3 + 6 * b * u * v + 6 * a * w)[deriv - 1]
        return np.where(a == 0, 0.0, value)

    def evaluate(
        self, placed: Placed, deriv: int = 0, variance: Array | bool = False
    ) -> list[Array]:
        (value,) = super().evaluate(placed, deriv)
        return [value if deriv else np.clip(value, 0, self.family.most, out=value)]


class Quantiles(_Polynomials):
    def coefficients(self, windows: Windows, left_out: Array | None = None) -> Array:
        # A window supports the terms that least squares would keep.
        smoother, tau = self.smoother, self.options.quantile
        terms = (windows.hi - windows.lo > (left_out is not None)).astype(np.int64)
        for order in range(1, self.options.degree + 1):
            terms += np.isfinite(self.regression.fit(windows, Wanted(order)).value)
        if left_out is not None:
            x = smoother.unrolled.x
            distinct = np.cumsum(np.r_[0, x[1:] != x[:-1]])
            tied = (left_out > windows.mid) | (x.take(left_out + 1, mode="clip") == windows.x0) & (
                left_out + 1 < windows.hi
            )
            terms = np.minimum(terms, distinct[windows.hi - 1] - distinct[windows.lo] + tied)
        assert tau is not None
        return quantiles.fit(
            smoother, windows, self.batch.y, self.batch.prior, tau, terms, left_out
        )
