"""Intervals for the curve, its derivatives and new observations."""

from typing import Literal

import numpy as np

from ..engine.segments import Array, Points
from ..fitting.beyond import curves_of
from ..fitting.layout import Layout, Slots
from ..fitting.notes import Notes
from ..fitting.problem import Batch, Problem
from ..noise.spectrum import response, shape_of
from .errors import Errors, t_quantile
from .links import errors_of

type Kind = Literal["confidence", "prediction", "simultaneous"]
FIELDS = ("estimate", "stderr", "lower", "upper")


def interval(
    problem: Problem,
    at: Layout | None,
    notes: Notes,
    level: float,
    kind: Kind = "confidence",
    deriv: int = 0,
    per: float = 1.0,
) -> list[Array]:
    outs = [problem.new(at) for _ in FIELDS]

    def fill(batch: Batch) -> None:
        targets = batch.targets(at)
        fields = [np.empty(0)] * len(outs)
        if len(targets.points.x):
            weights = _new_weights(batch, targets, at) if kind == "prediction" else None
            fields = band(
                batch, targets.points, at is None, notes, level, kind, deriv, per, weights
            )
        for out, values in zip(outs, fields):
            targets.put(out, values)

    problem.for_each(fill, extra=at)
    return outs


def band(
    batch: Batch,
    targets: Points,
    own: bool,
    notes: Notes,
    level: float,
    kind: Kind = "confidence",
    deriv: int = 0,
    per: float = 1.0,
    weights: Array | None = None,
) -> list[Array]:
    """The `FIELDS` at some targets. With `weights`, they are for observations of those weights."""
    curves = curves_of(batch)
    errors, placed = errors_of(curves, notes), curves.place(targets, own, notes)
    value, stderr = errors.evaluate(targets, placed, deriv)
    df = errors.noise.df
    if kind == "simultaneous":
        quantile = _tube_quantile(errors, level, deriv)
    else:
        quantile = t_quantile(df, level)
    if deriv:
        value, stderr = value * per**deriv, stderr * per**deriv
    else:
        stderr = errors.limited(stderr, quantile, level, targets)
    margin = targets.each(quantile) * stderr
    if weights is not None:
        new = errors.of_new_rows(targets, placed, weights)
        # The size of one error is known better than the variance that correlation gives the curve.
        sure = (
            errors.residuals.delta1
            / np.maximum(errors.noise.scale / errors.noise.sigma.clip(1e-300), 1) ** 2
        )
        sure = (
            df
            if batch.options.error_model != "auto"
            else np.maximum(df, 1 / (1 / sure + errors.noise.doubt))
        )
        stderr, margin = (
            np.hypot(stderr, new),
            np.hypot(margin, targets.each(t_quantile(sure, level)) * new),
        )
    limits = (
        [value - margin, value + margin] if deriv else errors.limits(targets, placed, value, margin)
    )
    return [batch.restore(field, targets) for field in (value, stderr, *limits)]


def _tube_quantile(errors: Errors, level: float, deriv: int) -> Array:
    """The c that the whole curve stays within, by the tube formula (Sun and Loader, 1994).

    The standardised error starts outside +-c with chance 2 P(t > c), and is expected to cross
    those limits ``length / pi * (1 + c ** 2 / df) ** (-df / 2)`` times. By Rice's formula the
    length is pi times the root mean square frequency that is passed, in half-cycles a record.
    """
    from scipy.special import stdtr

    rows, df = errors.rows, errors.noise.df
    frequencies, passed = response(shape_of(errors.residuals.method), deriv)
    power = np.abs(passed) ** 2
    removed = np.maximum(rows.counts - errors.residuals.delta1 - errors.curves.parameters, 1)
    crossings = removed * np.sqrt(power @ frequencies**2 / power.sum())
    low, high = t_quantile(df, level), t_quantile(df, 1 - (1 - level) / 2**20)
    for _ in range(50):
        c = np.sqrt(low * high)
        chance = 2 * stdtr(df, -c) + crossings * (1 + c * c / df) ** (-df / 2)
        low, high = np.where(chance > 1 - level, c, low), np.where(chance > 1 - level, high, c)
    return high


def _new_weights(batch: Batch, targets: Slots, at: Layout | None) -> Array:
    """The prior weight of an observation at each target, or else the median row's."""
    if batch.slot_weights is None or batch.prior is None:
        return np.ones(1)
    typical = targets.points.each(batch.rows.median(batch.prior))
    if at is None:
        weights = targets.pick(batch.slot_weights)
    elif at.weights is None:
        return typical
    else:
        weights = targets.take(at.weights)
    if batch.prior_exponent is not None:
        weights = np.ldexp(weights, targets.points.each(-batch.prior_exponent))
    return np.where((weights > 0) & (weights < np.inf), weights, typical)
