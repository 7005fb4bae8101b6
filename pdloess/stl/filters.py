"""STL's smoothers, for series on a grid with holes.

Arrays hold the series end to end on their last axis. Complete series with the same grid may also be
stacked on a first axis, and then share their smoothers.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..engine.kernels import KERNELS
from ..engine.line.smoother import Operator, Smoother
from ..engine.line.windows import Nearest, Radius
from ..engine.method import Method
from ..engine.plan import Solver
from ..engine.segments import Array, Points, ranges
from ..engine.terms import Wanted
from ..fitting.gaps import Bridges, find_bridges
from ..fitting.robust import Regression

if TYPE_CHECKING:
    from ..engine.line.comb import Comb


@dataclass(frozen=True)
class Season:
    """The settings for one period. Windows are counts of slots; `seasonal` is None if periodic."""

    period: int
    seasonal: int | None
    trend: int
    low_pass: int
    seasonal_degree: int
    trend_degree: int
    low_pass_degree: int


def steps(counts: Array, first: int = 0) -> Points:
    """first, first + 1, ... in each series."""
    return Points.from_counts(ranges(np.full(len(counts), first), counts).astype(float), counts)


class Filter:
    """A smoother that reads positions `source` of one array and writes `places` of another.

    Either may be None for all positions in order. On the `grids`, which are the series in those
    two arrays, a step of x is `stride` positions.
    """

    def __init__(
        self,
        smoother: Smoother,
        targets: Points,
        grids: tuple[Points, Points],
        source: Array | None = None,
        places: Array | None = None,
        stride: int = 1,
    ) -> None:
        self.smoother, self.windows = smoother, smoother.windows(targets)
        self.grids, self.source, self.places, self.stride = grids, source, places, stride
        self.held: tuple[Array, Array] | None = None
        self.bridges: Bridges | None = None
        self.shared: Operator | None = None

    @classmethod
    def loess(
        cls,
        rows: Points,
        targets: Points,
        method: Method,
        window: int,
        *moves: Any,
    ) -> Filter:
        """With the window rules of the original STL. The targets are whole runs of steps."""
        self = cls(
            Smoother(rows, method, Nearest(np.minimum(window, rows.counts))), targets, *moves
        )
        windows, (first, last) = self.windows, rows.ends()
        if (last - first + 1 + 2 * (targets.x[0] < 0) < targets.counts).any() or (
            last - first >= rows.counts
        ).any():
            self._allow_for_gaps(targets)
        # A window longer than its series widens by half the excess.
        excess = np.maximum(window - rows.counts, 0) // 2
        if excess.any():
            widened = np.broadcast_to(targets.each(excess > 0), windows.h.shape)
            farthest = np.maximum(targets.x - targets.each(first), targets.each(last) - targets.x)
            np.copyto(windows.h, farthest + targets.each(excess), where=widened)
            np.copyto(windows.lo, targets.each(rows.starts), where=widened)
            np.copyto(windows.hi, targets.each(rows.offsets[1:]), where=widened)
            windows.flat[widened] = False
        self.windows = windows._replace(least_sd=targets.each(0.001 * (last - first)))
        return self

    def _allow_for_gaps(self, targets: Points) -> None:
        """Bridge gaps, and hold the fits at the first and last value rather than extrapolate them.

        A single step beyond is part of the method, if it is the last.
        """
        rows, inside = self.smoother.rows, self.windows.on_row.copy()
        inside[1:-1] |= inside[:-2] & inside[2:]  # one missing step cannot swing
        (first, last), (low, high) = rows.ends(), targets.ends()
        before, after = (np.asarray(gap, np.int64) for gap in (first - low, high - last))
        inside[ranges(targets.starts, before)] = inside[
            ranges(targets.offsets[1:] - after, after)
        ] = True
        before, after = before * (before > 1), after * (after > 1)
        held = np.r_[ranges(targets.starts, before), ranges(targets.offsets[1:] - after, after)]
        ends = np.r_[targets.starts + before, targets.offsets[1:] - after - 1]
        self.held = self._placed(held), self._placed(np.repeat(ends, np.r_[before, after]))
        regression = Regression(self.smoother, rows.x, None)
        bridges = find_bridges(regression, self.windows._replace(on_row=inside), reuse=True)
        if bridges is not None:
            self.bridges = bridges if self.places is None else bridges.moved(self.places)

    def _placed(self, targets: Array) -> Array:
        return targets if self.places is None else self.places[targets]

    def share(self, series: int) -> bool:
        """Prepare for stacks of so many series, if that pays."""
        self.shared = self.smoother.share(self.windows, None, series)
        return self.shared is not None

    @cached_property
    def _comb(self) -> Comb | None:
        windows, (source, results) = self.windows, self.grids
        if self.smoother.solver_on_grid(windows) is not Solver.COMB:
            return None
        from ..engine.line.comb import Comb

        h = np.where(windows.flat, -windows.h, windows.h) if windows.flat.any() else windows.h
        least_sd = self._spread(np.broadcast_to(windows.least_sd, h.shape), 0.0)
        lead = int(source.x[0] - results.x[0])
        return Comb(
            source.offsets, results.offsets, lead, self.stride, self._spread(h, 0.0), least_sd
        )

    def _spread(self, values: Array, fill: float = np.nan) -> Array:
        """Values for the targets, at their places."""
        if self.places is None:
            return values
        out = np.empty(len(self.grids[1].x))
        if len(out) > len(values):
            out.fill(fill)
        out[self.places] = values
        return out

    def __call__(self, y: Array, less: Array | float = 0.0, weights: Array | None = None) -> Array:
        """Smooths ``y - less``. Without `weights`, each position in `source` has weight 1."""
        count, size, source = len(self.windows.x0), len(self.grids[1].x), self.source
        if y.ndim == 1 and self._comb is not None:
            from ..engine.line import comb

            weights = self.present if weights is None else weights
            weighted = np.subtract(y, less)
            weighted *= weights  # a hole's y is finite, and its weight is 0
            variant, workers = self.smoother.variant(Wanted()), self.smoother.method.workers
            return self._mended(comb.fit(self._comb, weighted, weights, variant, workers))
        y = np.subtract(y, less) if np.ndim(less) else y
        if y.ndim > 1:
            assert self.shared is not None
            out = np.empty_like(y, shape=(len(y), size))
            rows = np.arange(y.shape[1]) if source is None else source
            self.shared.apply(y, rows, out, self._placed(np.arange(count)))
        else:
            if source is not None:
                y, weights = y.take(source), None if weights is None else weights[source]
            out = self._spread(self.smoother.fit(self.windows, y, weights, Wanted()).value)
        return self._mended(out)

    @cached_property
    def present(self) -> Array:
        """1 at the positions in `source`, and else 0. Whoever passes a `source` sets this too."""
        return np.ones(len(self.grids[0].x))

    def _mended(self, out: Array) -> Array:
        if self.held is not None:
            out[..., self.held[0]] = out[..., self.held[1]]
        if self.bridges is not None:
            self.bridges.fill([out], [out], 0)
        return out


class Frame:
    """All that one period needs on grids of some `lengths`, whichever values are missing."""

    def __init__(self, season: Season, lengths: Array, method: Method) -> None:
        self.season, self.method, period = season, method, season.period
        self.grid = grid = steps(lengths)
        # The seasonal smoother reaches one period beyond each end.
        self.padded = steps(lengths + 2 * period, -period)
        self.inner = ranges(self.padded.starts + period, lengths)

        # The values at each phase form a series across the cycles.
        phases = np.arange(period)
        cycles = ((grid.counts[:, None] - phases + period - 1) // period).ravel()
        self.by_phase, self.around_phase = steps(cycles), steps(cycles + 2, -1)
        self.phase_source = np.repeat((grid.starts[:, None] + phases).ravel(), cycles)
        self.phase_source += self.by_phase.x.astype(np.int64) * period
        self.phase_places = np.repeat((self.padded.starts[:, None] + phases).ravel(), cycles + 2)
        self.phase_places += (self.around_phase.x.astype(np.int64) + 1) * period

        # Series of one length share their low-pass filter, whatever their gaps.
        self.rows = 1
        if len(lengths) > 1 and lengths.min() == lengths.max():
            self._make_low_pass(lengths[:1])
            if self.share(len(lengths)):
                self.rows = len(lengths)
                return
        self._make_low_pass(lengths)

    def _make_low_pass(self, lengths: Array) -> None:
        """Means of `period`, `period` and 3 steps, of which two make a triangle; then loess."""
        season, grid, around = self.season, steps(lengths), steps(lengths + 2, -1)
        padded = steps(lengths + 2 * season.period, -season.period)
        triangle = replace(self.method, kernel=KERNELS["triangular"], degree=0)
        self.average = Filter(
            Smoother(padded, triangle, Radius(float(season.period))), around, (padded, around)
        )
        # Averaging each value with its neighbours leaves one end unused, and two between series.
        self.centres = slice(None) if len(lengths) == 1 else ranges(around.starts, lengths)
        method = replace(self.method, degree=season.low_pass_degree)
        self.low_pass = Filter.loess(grid, grid, method, season.low_pass, (grid, grid))

    def share(self, series: int) -> bool:
        """Prepare for stacks of so many series, if that pays."""
        return self.average.share(series) and self.low_pass.share(series)

    def without_low_pass(self, cycle: Array) -> Array:
        """The smoothed cycles, on the grid, less what is slow in them."""
        table, period = cycle.reshape(self.rows, -1) if self.rows > 1 else cycle, self.season.period
        average = self.average(table)
        three = average[..., :-2] + average[..., 1:-1]
        three += average[..., 2:]
        slow = self.low_pass(three[..., self.centres])
        slow *= -1 / 3
        slow += table[
            ..., slice(period, -period) if isinstance(self.centres, slice) else self.inner
        ]
        return slow.ravel() if self.rows > 1 else slow

    def cycle_filter(self, observed: Array) -> Filter:
        """Smooths the values at each phase across the cycles."""
        season, seen = self.season, np.flatnonzero(observed[self.phase_source])
        rows, targets, places = self.by_phase.subset(seen), self.around_phase, self.phase_places
        if not rows.counts.all():
            targets, kept = targets.only(np.flatnonzero(rows.counts))
            rows, places = Points.from_counts(rows.x, rows.counts[rows.counts > 0]), places[kept]
        moves = (self.grid, self.padded), self.phase_source[seen], places, season.period
        if season.seasonal is None:
            mean = replace(self.method, kernel=KERNELS["uniform"], degree=0)
            return Filter(Smoother(rows, mean, Nearest(rows.counts)), targets, *moves)
        method = replace(self.method, degree=season.seasonal_degree)
        return Filter.loess(rows, targets, method, season.seasonal, *moves)

    def trend_filter(self, observed: Array) -> Filter:
        seen = None if observed.all() else np.flatnonzero(observed)
        rows = self.grid if seen is None else self.grid.subset(seen)
        method = replace(self.method, degree=self.season.trend_degree)
        return Filter.loess(rows, self.grid, method, self.season.trend, (self.grid,) * 2, seen)
