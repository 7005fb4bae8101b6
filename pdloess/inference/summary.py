"""The size, quality and errors of each series' fit."""

import numpy as np

from ..engine.line.windows import Radius
from ..engine.segments import Array
from ..fitting.beyond import curves_of
from ..fitting.layout import Layout
from ..fitting.notes import Notes
from ..fitting.problem import Batch, Problem
from ..noise.ar1 import corrected_lag_one
from ..noise.model import Found
from ..spec.options import Share
from .links import LinkErrors, errors_of

FIELDS = ("n", "span", "enp", "df", "sigma", "r2", "aicc", "gcv", "lag1", "errors")
#: The one kind of string that every supported xarray writes to both NetCDF and Zarr.
TEXT = np.dtype(object)


def summary(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    counts, found = problem.new_per_series(0, np.int64), problem.new_per_series(-1, np.int64)
    outs = [problem.new_per_series() for _ in FIELDS[1:-1]]

    def describe(batch: Batch) -> None:
        batch.chunk.put(counts, batch.counts)
        if not batch.live.any():
            return
        curves, rows, n = curves_of(batch), batch.rows, batch.rows.counts
        errors, window = errors_of(curves, notes), batch.options.window
        noise, enp, residuals = errors.noise, errors.enp, errors.residuals
        prior = np.ones_like(batch.y) if batch.prior is None else batch.prior
        y = batch.y - rows.each(batch.y[rows.starts])
        y -= rows.each(rows.sum(prior * y) / rows.sum(prior))
        misfit = errors.plain_on_y if isinstance(errors, LinkErrors) else errors.plain
        squares = rows.sum(prior * misfit**2)
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit
            mean_square = np.where(np.isnan(noise.df), np.nan, squares / n)
            r2 = 1 - squares / rows.sum(prior * y * y)
            aicc = (
                np.log(mean_square)
                + 1
                + 2 * (enp + 1) / np.where(n - enp > 2 + 1e-6, n - enp - 2, np.nan)
            )
            gcv = mean_square / (1 - enp / n) ** 2
        span = window.span if isinstance(window, Share) else curves.window[0] / n
        span = np.nan if isinstance(window, Radius) else span
        if noise.cycle is not None:
            residuals = residuals._replace(values=residuals.values - noise.cycle)

        # The power of two that sigma is short of the data's units by.
        shift = 0 * n if batch.y_exponent is None else batch.y_exponent
        shift = shift if batch.prior_exponent is None else shift + batch.prior_exponent // 2
        scaled = (
            np.ldexp(noise.sigma, shift),
            r2,
            aicc + np.log(4) * shift,
            np.ldexp(gcv, 2 * shift),
        )
        lag = np.nan if batch.options.metric else corrected_lag_one(residuals)
        for out, values in zip(outs, [span, enp, noise.df, *scaled, lag]):
            batch.put_per_series(out, np.asarray(values))
        batch.put_per_series(found, noise.found, fill=-1)

    problem.for_each(describe)
    notes.persistent.clear()  # the summary itself says so
    texts = np.array([*(Found(flags).describe() for flags in range(2 * max(Found))), ""], TEXT)
    return [counts, *outs, texts[found]]
