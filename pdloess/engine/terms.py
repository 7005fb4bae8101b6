"""Which terms of a local polynomial a window supports, and what the fit then is.

Every solver reduces a window to its monic orthogonal polynomials ``q[j]`` in t = (x - x0) / h and
their weighted squared lengths. The rules below take it from there, on arrays or on compiled lanes.
"""

from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from .kernels import GaussianKernel, PolynomialKernel
from .polynomials import Polynomial, Value, dot
from .segments import Array

#: The share of its length that a column must keep once the lower terms are projected out.
RANK_TOLERANCE = 1e-7


class Outcome(IntEnum):
    """What became of a series that was read in place."""

    #: It has no values, so its results are NaN.
    EMPTY = 0
    DONE = 1
    #: It is out of the ordinary, and its results are still to be found.
    LEFT = 2


class Rows[Field = Array](NamedTuple):
    """The rows to fit. `weight` and `noise` may hold one value for all.

    `Field` is the type of each member, here and in the other tuples that go into compiled code.
    It is an array in Python, and a `lanes.Memory` inside a ``@traced`` function.
    """

    x: Field
    y: Field
    weight: Field
    #: ``weight ** 2`` times the row's variance.
    noise: Field


class Wanted(NamedTuple):
    """What to compute beside the estimate."""

    deriv: int = 0
    weight: bool = False
    variance: bool = False
    leverage: bool = False
    inflation: bool = False
    polynomial: bool = False
    #: If not, the estimate may be left empty.
    value: bool = True


class Variant(NamedTuple):
    """What compiled code is specialised for. It travels through Numba as one constant, `code`."""

    kernel: PolynomialKernel
    degree: int
    variance: bool

    @property
    def code(self) -> int:
        return int(f"1{self.kernel.power}{self.kernel.exponent}{self.degree}{self.variance:d}")

    @classmethod
    def decode(cls, code: int) -> Variant:
        power, exponent, degree, variance = map(int, str(code)[1:])
        kind = PolynomialKernel if power else GaussianKernel
        return cls(kind(power, exponent), degree, bool(variance))


class Local[Field = Array](NamedTuple):
    """Results for each target. What was not wanted is empty."""

    #: The coefficient of ``(x - x0) ** deriv``.
    value: Field
    #: The window's total weight.
    weight: Field
    #: Of the coefficient of ``((x - x0) / h) ** deriv``, which no unit of x can overflow.
    variance: Field
    #: ``inv(X'WX)[0, 0]``: times a row's weight at its own x, that row's leverage.
    leverage: Field
    #: G = ``weight * leverage``: the fit's variance over the window mean's. It is infinite if a
    #: term is dropped.
    inflation: Field
    #: g, with one row per power: a row at t enters `value` with ``weight * g(t)``.
    #: Only from compiled solvers.
    polynomial: Field

    @classmethod
    def empty(cls, count: int, degree: int, wanted: Wanted) -> Local:
        flags = (1, wanted.weight, wanted.variance, wanted.leverage, wanted.inflation)
        polynomial = np.empty((degree + 1, count * wanted.polynomial))
        return Local._make(
            [*(np.empty(count) if flag else np.empty(0) for flag in flags), polynomial]
        )

    def put(self: Local[Any], index: Array, other: Local) -> None:
        for mine, theirs in zip(self, other):
            if mine.size and theirs.size:
                mine[..., index] = theirs


def reciprocal(norm: Value) -> Value:
    """1 / norm, or next to nothing for a vanished column, which keeps later steps finite."""
    return 1.0 / np.where(norm > 1e-300, norm, 1e300)


def select_terms(
    basis: list[Polynomial], norms: list[Value], inverses: list[Value], least_sd: Value
) -> tuple[list[Value], Value, Value]:
    """Whether each term is kept, ``inv(X'WX)[0, 0]`` over those that are, and the inflation.

    `least_sd` is the standard deviation of t that a window must exceed to get a slope.
    """
    kept = [norms[0] > 0.0]
    leverage = inverses[0]
    monomials: list[Polynomial] = [[1.0]]  # t ** j in terms of the basis
    for j in range(1, len(basis)):
        lower = [-dot(basis[j][i:j], (m[i] for m in monomials[i:])) for i in range(j)]
        monomials.append([*lower, 1.0])
        removed = dot((c * c for c in lower), norms)
        widened = leverage + basis[j][0] * basis[j][0] * inverses[j]
        keep = kept[-1] & (norms[j] > RANK_TOLERANCE**2 * (removed + norms[j]))
        if j == 1:
            keep = keep & (norms[1] > least_sd * least_sd * norms[0])
        kept.append(keep)
        leverage = np.where(keep, widened, leverage)
    return kept, leverage, np.where(kept[-1], norms[0] * leverage, np.inf)
