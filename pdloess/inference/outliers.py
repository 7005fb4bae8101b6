"""Rows that lie outside the prediction interval of the fit without them."""

from typing import Any

import numpy as np
import pandas as pd

from ..engine.accuracy import rounding_floor
from ..engine.segments import Array, Points
from ..engine.terms import Wanted
from ..fitting.beyond import Likelihood, curves_of
from ..fitting.curves import Curves
from ..fitting.layout import Layout
from ..fitting.notes import Notes
from ..fitting.problem import Batch, Problem
from ..noise.pools import Pools
from .errors import t_quantile
from .links import Working

#: The scale is the median size of about this many errors around a row, or before it if trailing.
SCALE_ROWS = 150
#: That median in normal noise, and its efficiency: the degrees of freedom that each row adds.
_MEDIAN, _EFFICIENCY = 0.6745, 0.3675


def outliers(problem: Problem, at: Layout | None, notes: Notes, level: float) -> list[Array]:
    out = np.zeros_like(problem.y)

    def mark(batch: Batch) -> None:
        if not batch.live.any():
            return
        curves, rows = curves_of(batch), batch.rows
        sizes, least = _standardised(curves)
        sizes[curves.place(rows, own=True).blank] = np.nan
        if batch.options.metric:  # rows have no order
            known = rows.count(np.isfinite(sizes))
            median = rows.median(
                np.nan_to_num(sizes), np.minimum(rows.counts - known, rows.counts - 1)
            )
            median, count = rows.each(median), rows.each(known)
        else:
            median, count = _running_median(rows, sizes, not batch.options.center)
        limit = np.maximum(median / _MEDIAN, least) * t_quantile(_EFFICIENCY * count + 1e-3, level)
        batch.fitted.put(out, sizes > limit)

    problem.for_each(mark)
    return [out == 1]


def _standardised(curves: Curves) -> tuple[Array, Array]:
    """The size of each held-out error in units of the noise, and the least that noise can be."""
    rows, regression, expected = curves.rows, curves.regression, curves.held_out()
    y, prior = regression.y, 1.0 if regression.prior is None else regression.prior
    if isinstance(curves, Likelihood):
        working = Working(curves)
        expected = working.inside(rows, curves.place(rows, own=False), expected)
        squares, regression = curves.family.deviance(curves.y, expected), working.linear.regression
        least = np.maximum(rows.each(working.is_count), 1e-7)
    else:
        # Rounding errors are no noise.
        spread = rows.sum(np.abs(y - rows.each(y[rows.starts]))) / rows.counts
        squares = (y - expected) ** 2
        # A held-out fit divides by 1 - leverage, which magnifies the rounding of y.
        least = rounding_floor(rows.each(spread), 10 * np.abs(y)) * prior**0.5
    weight = np.ones(1) if regression.prior is None else regression.prior
    wanted = Wanted(variance=True, leverage=True)
    own = regression.fit(
        regression.windows, wanted, None if regression.prior is None else 1 / weight
    )
    # The variance of the fit without the row, over that of the row.
    spare = np.where(own.leverage < 1 - 1e-5, 1 - own.leverage, np.nan)
    doubt = np.maximum(weight * own.variance - own.leverage**2, 0) / spare**2
    return np.sqrt(prior * squares / (1 + doubt)), least


class _Bounds(pd.api.indexers.BaseIndexer):
    def get_window_bounds(
        self,
        num_values: int = 0,
        min_periods: Any = None,
        center: Any = None,
        closed: Any = None,
        step: Any = None,
    ) -> tuple[Array, Array]:
        return self.index_array[0], self.index_array[1]


def _running_median(rows: Points, sizes: Array, trailing: bool) -> tuple[Array, Array]:
    """Tied rows count together, so that their order does not matter."""
    first, stop = rows.each(rows.starts), rows.each(rows.offsets[1:])
    ties = Pools(rows, np.ones(1, int))
    tie_start = np.arange(len(sizes)) if ties.starts is None else ties.each(ties.starts)
    tie_stop = tie_start + (1 if ties.sizes is None else ties.each(ties.sizes))
    if trailing:
        high, low = tie_start, tie_start - SCALE_ROWS
    else:
        middle = (tie_start + tie_stop) // 2
        high = np.minimum(np.maximum(middle + SCALE_ROWS // 2, first + SCALE_ROWS), stop)
        high, low = tie_stop[high - 1], high - SCALE_ROWS
    bounds = np.array([tie_start[np.maximum(low, first)], high], np.int64)
    running = pd.Series(sizes).rolling(_Bounds(bounds), min_periods=1)
    known = np.r_[0, np.cumsum(np.isfinite(sizes))]
    return running.median().to_numpy(), known[bounds[1]] - known[bounds[0]]
