"""The tasks that need an error model: intervals, changes and summaries."""

from __future__ import annotations

import numpy as np

from ..engine.line.windows import Radius
from ..engine.segments import Array, Points
from ..fitting.curves import Curves
from ..fitting.layout import Layout, Slots
from ..fitting.problem import Batch, Notes, Problem
from ..spec.axis import Ticks
from ..spec.options import Share
from .errors import Noise

INTERVAL_FIELDS = ("estimate", "stderr", "lower", "upper")
SUMMARY_FIELDS = ("n", "span", "enp", "df", "sigma", "r2", "aicc", "gcv", "lag1", "errors")
ERRORS_DTYPE = np.dtypes.StringDType()


def _band(estimate: Array, stderr: Array, quantile: Array) -> list[Array]:
    margin = quantile * stderr
    return [estimate, stderr, estimate - margin, np.add(estimate, margin, out=margin)]


def interval(
    problem: Problem,
    at: Layout | None,
    notes: Notes,
    level: float,
    prediction: bool = False,
    deriv: int = 0,
    per: float = 1.0,
) -> list[Array]:
    outs = [problem.new(at) for _ in INTERVAL_FIELDS]

    def bands(batch: Batch) -> None:
        targets = batch.targets(at)
        points, fields = targets.points, [np.empty(0)] * len(outs)
        if len(points.x):
            noise = Noise(Curves(batch), notes)
            value, stderr = noise.evaluate(points, at is None, deriv, None if at is None else notes)
            if prediction:
                stderr = np.hypot(stderr, _new_weights(batch, targets, at) ** -0.5)
            stderr *= points.each(noise.estimates.sigma * per**deriv)
            value *= per**deriv
            fields = _band(value, stderr, points.each(noise.quantile(level)))
            fields = [batch.restore(field, points) for field in fields]
        for out, values in zip(outs, fields):
            targets.put(out, values)

    problem.for_each(bands, extra=at)
    return outs


def band(batch: Batch, points: Points) -> list[Array]:
    """The 95% interval of a batch's one series."""
    if not len(points.x):
        return [points.x] * len(INTERVAL_FIELDS)
    noise = Noise(Curves(batch), Notes())
    value, stderr = noise.evaluate(points, False, 0)
    fields = _band(value, stderr * noise.estimates.sigma, noise.quantile(0.95))
    return [batch.restore(field, points) for field in fields]


def _new_weights(batch: Batch, targets: Slots, at: Layout | None) -> Array:
    """The prior weight of an observation at each target, or else the median row's."""
    if batch.slot_weights is None or batch.prior is None:
        return np.ones(1)
    typical = targets.points.each(batch.rows.median(batch.prior))
    if at is not None and at.weights is None:
        return typical
    weights = (
        targets.pick(batch.slot_weights)
        if at is None or at.weights is None
        else targets.take(at.weights)
    )
    if batch.prior_exponent is not None:
        weights = np.ldexp(weights, targets.points.each(-batch.prior_exponent))
    return np.where((weights > 0) & (weights < np.inf), weights, typical)


def change(
    problem: Problem,
    at: Layout | None,
    notes: Notes,
    start: Ticks,
    end: Ticks,
    level: float,
    factor: float,
    refusal: str,
) -> list[Array]:
    from scipy.special import stdtr

    notes.refusal = refusal
    outs = [problem.new_per_series(dtype=problem.y.dtype) for _ in INTERVAL_FIELDS]
    outs.append(problem.new_per_series())

    def compare(batch: Batch) -> None:
        if not batch.live.any():
            return
        curves = Curves(batch)
        noise = Noise(curves, notes)
        ends = [curves.place(batch.place(x), own=False) for x in (start, end)]
        before, after = (curves.evaluate(placed)[0] for placed in ends)
        estimate, ones = (after - before) * factor, np.ones(len(after))
        notes.asked = True
        first, last = batch.rows.ends()
        reached = [(first <= p.x) & (p.x <= last) for p in map(batch.place, (start, end))]
        if (reached[0] & reached[1]).any() or batch.options.extrapolate or batch.options.period:
            notes.inside = True
        shares = curves.shares(ends[1], ones) - curves.shares(ends[0], ones)
        variance = batch.rows.sum(shares * shares * noise.row_variance)
        stderr = noise.estimates.sigma * np.sqrt(variance) * abs(factor)
        stderr[np.isnan(estimate)] = np.nan
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit
            pvalue = 2 * stdtr(noise.estimates.df, -np.abs(estimate / stderr))
        band = _band(estimate, stderr, noise.quantile(level))
        for out, values in zip(outs, [*map(batch.restore, band), pvalue]):
            batch.put_per_series(out, values)

    problem.for_each(compare)
    return outs


def summary(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    counts, errors = problem.new_per_series(0, np.int64), problem.new_per_series("", ERRORS_DTYPE)
    outs = [problem.new_per_series() for _ in SUMMARY_FIELDS[1:-1]]

    def describe(batch: Batch) -> None:
        batch.chunk.put(counts, batch.counts)
        if not batch.live.any():
            return
        curves = Curves(batch)
        noise = Noise(curves, notes).estimates
        n, options = batch.rows.counts, batch.options
        span = options.window.span if isinstance(options.window, Share) else curves.window[0] / n
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit
            mean_square = np.where(np.isnan(noise.df), np.nan, noise.squares / n)
            spare = np.where(n - noise.enp > 2, n - noise.enp - 2, np.nan)
            r2 = 1 - noise.squares / _total_squares(batch)
            aicc = np.log(mean_square) + 1 + 2 * (noise.enp + 1) / spare
            gcv = mean_square / (1 - noise.enp / n) ** 2
        span = np.nan if isinstance(curves.window, Radius) else span
        # The power of two that sigma is short of the data's units by.
        shift = np.zeros(len(n), int) if batch.y_exponent is None else batch.y_exponent
        shift = shift if batch.prior_exponent is None else shift + batch.prior_exponent // 2
        sigma, gcv, aicc = (
            np.ldexp(noise.sigma, shift),
            np.ldexp(gcv, 2 * shift),
            aicc + np.log(4) * shift,
        )
        fields = span, noise.enp, noise.df, sigma, r2, aicc, gcv, noise.lag1
        for out, values in zip(outs, fields):
            batch.put_per_series(out, np.asarray(values))
        batch.put_per_series(errors, np.where(noise.ar1, "ar1", "independent"), fill="")

    problem.for_each(describe)
    return [counts, *outs, errors]


def _total_squares(batch: Batch) -> Array:
    rows, prior = batch.rows, np.ones_like(batch.y) if batch.prior is None else batch.prior
    y = batch.y - rows.each(batch.y[rows.starts])
    y -= rows.each(rows.sum(prior * y) / rows.sum(prior))
    return rows.sum(prior * y * y)
