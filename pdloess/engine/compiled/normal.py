"""Local fits from the normal equations, with an estimate of what rounding has done to them."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..polynomials import Polynomial, combine, dot, next_orthogonal, powers, product, shifted
from .jit import Variant
from .lanes import Index, Lanes, Memory, maximum, where
from .results import Estimate, Targets, all_of

#: The estimated error, relative to the range of y, above which a target is refitted.
TOLERANCE = 2e-9
#: The relative error in a pivot beyond which that estimate means nothing.
PIVOT_TOLERANCE = 1e-4


class Frame(NamedTuple):
    """What the targets of a block share."""

    centre: Any
    scale: Any
    #: A y that is in every window, and a lower bound on the range of y there.
    level: Any
    y_range: Any
    #: The relative rounding error of a power sum.
    rounding: Any
    #: The largest ``abs(t)`` of any row.
    extent: Any


class WindowSums(NamedTuple):
    """Sums over windows, for j = 0, 1, ..., with the kernel K."""

    #: ``K * weight * t ** j``
    weight: list[Lanes]
    #: ``K * weight * (y - level) * t ** j``
    y: list[Lanes]
    #: ``K ** 2 * noise * t ** j``
    noise: list[Lanes]
    #: ``weight * t ** (2 * j)`` and ``noise * t ** (2 * j)``, which rounding errors scale with.
    mass: list[Lanes]
    noise_mass: list[Lanes]


def position_in(frame: Frame, targets: Targets) -> tuple[Lanes, Lanes]:
    """The targets' t, and the slope of their (x - x0) / h in t."""
    t0 = (targets.load("x0") - frame.centre) * frame.scale
    return t0, 1.0 / (targets.load("h") * frame.scale)


def conclude(
    variant: Variant,
    targets: Targets,
    frame: Frame,
    sums: WindowSums,
    deriv: Index,
    out: Any,
    trusted: Memory,
) -> None:
    """Solve the normal equations, store the results, and mark those that are accurate."""
    kernel, degree, variance = variant
    t0, slope = position_in(frame, targets)
    basis, norms, inverses = _orthogonalise(sums.weight, degree)
    projections = [dot(q, sums.y) for q in basis]
    at_target = [shifted(q, t0) for q in basis]
    estimate = Estimate(targets, at_target, norms, inverses, frame.scale, deriv)
    operator = combine(estimate.gains, basis)

    # Expanding the kernel errs in each row's weight by up to `error`. To first order that moves
    # the estimate by sum(error * weight * operator(t) * residual), bounded here by Cauchy-Schwarz.
    magnitude = kernel.magnitude((frame.extent + abs(t0)) * slope)
    error = frame.rounding * magnitude

    def squared_size(p: Polynomial, mass: list[Lanes] = sums.mass) -> Lanes:
        return dot((c * c for c in p), mass)

    coefficients = [p * inverse for p, inverse in zip(projections, estimate.kept_inverses)]
    explained = dot(coefficients, projections) * inverses[0]
    range_squared = maximum(explained, frame.y_range * frame.y_range)
    residuals = squared_size(combine(coefficients, basis)) + sums.mass[0] * range_squared
    # A polynomial will be applied to other y, so it must be accurate for the worst of them.
    worst = norms[0] * dot(map(squared_size, basis), inverses) * range_squared
    residuals = where(Lanes.of(out.polynomial.size) > 0.0, maximum(worst, residuals), residuals)
    # A functional that picks out t ** r gives the Chebyshev polynomial its leading coefficient, so
    # the sizes of its shares add up to at least that.
    steepness = powers(2.0 / frame.extent, degree + 1)
    least_shares = estimate.pick([1.0, *(0.5 * s for s in steepness[1:])])
    allowed = TOLERANCE**2 * range_squared * least_shares * least_shares
    operator_norm = dot((g * g for g in estimate.gains), norms)
    checks = [error * error * squared_size(operator) * residuals <= allowed]
    checks += [error * squared_size(q) < PIVOT_TOLERANCE * norm for q, norm in zip(basis, norms)]
    checks += [error * squared_size(operator) < 5 * TOLERANCE * operator_norm]
    checks += [operator_norm < np.inf]

    spread = None
    if variance:
        spread = dot(product(operator, operator), sums.noise)
        checks += [spread < np.inf]
        checks += [
            error * magnitude * squared_size(operator, sums.noise_mass) <= 5 * TOLERANCE * spread
        ]
    estimate.store(out, projections, frame.level, spread)
    targets.store(trusted, all_of(checks))


def _orthogonalise(
    moments: list[Lanes], degree: int
) -> tuple[list[Polynomial], list[Lanes], list[Lanes]]:
    """The monic orthogonal polynomials of `moments`, their squared norms, and 1 / those."""
    basis: list[Polynomial] = [[1.0]]
    norms, inverses = [moments[0]], [1.0 / moments[0]]
    for j in range(degree):
        centre = dot(basis[j], moments[j + 1 :]) * inverses[j] + (basis[j][j - 1] if j else 0.0)
        basis.append(next_orthogonal(basis, centre, norms[j] * inverses[j - 1]))
        norms.append(dot(basis[-1], moments[j + 1 :]))
        inverses.append(1.0 / norms[-1])
    return basis, norms, inverses
