"""Local fits from the normal equations, with an estimate of what rounding has done to them.

The moments ``sum(K w t ** j)`` of a window give its monic orthogonal polynomials q[j], by
Chebyshev's algorithm. In that basis the normal equations are diagonal, and the estimate is
``sum(K w g(t) y)`` for one polynomial g, the *operator*.

The moments come from power sums, by expanding K = sum(c[m] t ** m). Its terms cancel, so rounding
acts as if each row's K were off by some d, of at most

    error = (relative error of a power sum) * sum(|c[m]| |t| ** m).

Differentiating the normal equations shows that this moves the estimate by ``sum(d w g(t) r)``,
where r is the row's residual from the local polynomial. By Cauchy-Schwarz that is at most

    error * sqrt(sum(w g ** 2)) * sqrt(sum(w r ** 2)).

Both sums are estimated from the even power sums alone, in which nothing cancels. It is an
estimate and not a bound: the property tests hold it to the stated accuracy, against 150 digits.

These formulas run on NumPy arrays with a value for each target, and on compiled lanes.
"""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from ..kernels import GaussianKernel
from ..polynomials import (
    Polynomial,
    Value,
    combine,
    dot,
    either,
    orthogonal_basis,
    powers,
    product,
    shifted,
)
from ..terms import Local, Variant
from .results import Estimate, Targets

#: The estimated error, relative to the range of y, above which a target is refitted. It is a fifth
#: of the stated accuracy, 1e-8, to allow for being an estimate.
TOLERANCE = 2e-9
#: The relative error in a pivot beyond which a first-order estimate means nothing.
PIVOT_TOLERANCE = 1e-4
#: The relative error allowed in a leverage or a variance, which do not depend on y.
RELATIVE_TOLERANCE = 1e-8
#: The widest block, in units of h. Each block sums its rows afresh, but in a wider one the kernel's
#: expansion cancels more. That of a variance is squared, and so cancels sooner.
BLOCK_WIDTH, VARIANCE_BLOCK_WIDTH = 0.75, 0.4
_EPSILON = float(np.finfo(float).eps)


def block_width(variant: Variant) -> float:
    steep = variant.variance or isinstance(variant.kernel, GaussianKernel)
    return VARIANCE_BLOCK_WIDTH if steep else BLOCK_WIDTH


def rounding_error(row_count: Value) -> Value:
    """Return the relative error of a power sum. It grows like a random walk over partial sums."""
    return _EPSILON * (1 + np.sqrt(row_count) / 64)


def channel_sizes(variant: Variant) -> list[int]:
    """Return how many power sums are needed of the weight, of weight times y and of the noise."""
    kernel, degree, variance = variant
    sizes = [kernel.degree + 2 * degree + 1, kernel.degree + degree + 1]
    return sizes + [kernel.squared().degree + 2 * degree + 1] * variance


def split(values: Any, counts: list[int]) -> list[Any]:
    """Return consecutive parts of a list or array, with so many items each."""
    return [values[end - count : end] for count, end in zip(counts, accumulate(counts))]


class Frame(NamedTuple):
    """What the targets of a block share. A row lies at t = (x - centre) * scale."""

    centre: Value
    scale: Value
    #: A y that is in every window, and a lower bound on the range of y there.
    level: Value
    y_range: Value
    #: The relative rounding error of a power sum.
    rounding: Value
    #: The largest ``abs(t)`` of any row.
    extent: Value


class WindowSums(NamedTuple):
    """Sums over windows, for j = 0, 1, ..., with the kernel K."""

    #: ``K * weight * t ** j``
    weight: list[Value]
    #: ``K * weight * (y - level) * t ** j``
    y: list[Value]
    #: ``K ** 2 * noise * t ** j``
    noise: list[Value]
    #: ``weight * t ** (2 * j)`` and ``noise * t ** (2 * j)``, which rounding errors scale with.
    mass: list[Value]
    noise_mass: list[Value]

    @staticmethod
    def counts(variant: Variant) -> list[int]:
        """The length of each field."""
        terms, variance = variant.degree + 1, variant.variance
        return [2 * terms - 1, terms, (2 * terms - 1) * variance, terms, terms * variance]


def position_in(frame: Frame, targets: Targets) -> tuple[Value, Value]:
    """The targets' t, and the slope of their (x - x0) / h in t."""
    t0 = (targets.load("x0") - frame.centre) * frame.scale
    return t0, 1.0 / (targets.load("h") * frame.scale)


def conclude(
    variant: Variant,
    targets: Targets,
    frame: Frame,
    sums: WindowSums,
    deriv: Any,
    out: Local[Any],
    trusted: Any,
) -> None:
    """Solve the normal equations, store the results, and mark those that are accurate."""
    t0, slope = position_in(frame, targets)
    basis, norms, inverses = orthogonal_basis(sums.weight, variant.degree)
    projections = [dot(q, sums.y) for q in basis]
    at_target = [shifted(q, t0) for q in basis]
    estimate = Estimate(targets, at_target, norms, inverses, frame.scale, deriv)
    operator = combine(estimate.gains, basis)

    magnitude = variant.kernel.magnitude((frame.extent + abs(t0)) * slope)
    error, operator_size = frame.rounding * magnitude, _size(operator, sums.mass)

    # The estimate: sum(w r ** 2) is at most about the sizes of the fit and of y's range.
    coefficients = [p * inverse for p, inverse in zip(projections, estimate.kept_inverses)]
    explained = dot(coefficients, projections) * inverses[0]
    range_squared = _larger(explained, frame.y_range * frame.y_range)
    residuals = _size(combine(coefficients, basis), sums.mass) + sums.mass[0] * range_squared
    # An operator that is kept will be applied to other y, so it must do for the worst of them.
    worst = norms[0] * dot((_size(q, sums.mass) for q in basis), inverses) * range_squared
    residuals = either(out.polynomial.size, _larger(worst, residuals), residuals)
    least_shares = _least_shares(estimate, frame, variant.degree)
    allowed = TOLERANCE**2 * range_squared * least_shares * least_shares
    sound = error * error * operator_size * residuals <= allowed

    # The pivots, and the leverage.
    for q, norm in zip(basis, norms):
        sound &= error * _size(q, sums.mass) < PIVOT_TOLERANCE * norm
    sound &= _is_accurate(dot((g * g for g in estimate.gains), norms), error * operator_size)

    variance = None
    if variant.variance:  # K ** 2 cancels twice as much as K
        variance = dot(product(operator, operator), sums.noise)
        sound &= _is_accurate(variance, error * magnitude * _size(operator, sums.noise_mass))
    estimate.store(out, projections, frame.level, variance)
    targets.store(trusted, sound)


def _larger(a: Value, b: Value) -> Value:
    """Like `np.maximum`, which takes more instructions on lanes because it passes NaN on."""
    return np.where(a > b, a, b)


def _size(p: Polynomial, mass: list[Value]) -> Value:
    """About ``sum(w * p(t) ** 2)`` if p's terms did not cancel."""
    return dot((c * c for c in p), mass)


def _least_shares(estimate: Estimate, frame: Frame, degree: int) -> Value:
    """A lower bound on the sum of the sizes of the rows' shares, which the accuracy scales with.

    The estimate of the coefficient of t ** r reproduces that of the Chebyshev polynomial on the
    block's extent. That stays within 1, and its coefficient is (2 / extent) ** r / 2.
    """
    return estimate.pick([1.0, *(0.5 * s for s in powers(2.0 / frame.extent, degree + 1)[1:])])


def _is_accurate(value: Value, error: Value) -> Value:
    """False too if extreme weights have made `value` overflow or underflow."""
    return (error < RELATIVE_TOLERANCE * value) & (value < np.inf)
