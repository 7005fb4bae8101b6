"""STL (Cleveland, Cleveland, McRae and Terpenning, 1990) for series on a grid with holes.

Arrays hold several series end to end on their last axis. Complete series with the same grid may
also be stacked on a first axis, and then share their smoothers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..engine.kernels import KERNELS
from ..engine.line.smoother import Smoother
from ..engine.line.windows import Nearest, Radius, Windows
from ..engine.routes import Method
from ..engine.segments import Array, Points, ranges
from ..engine.terms import Wanted
from ..fitting.gaps import Bridges, find_bridges
from ..fitting.robust import MAX_ROUNDS, SETTLED, TINY, Regression, bisquare

#: How often MSTL cycles through its periods.
CYCLES = 2
#: Passes beyond the usual few stop once the trend has settled, or else after this many.
MAX_PASSES = 1000


@dataclass(frozen=True)
class Season:
    """The settings for one period. Windows are counts of steps; `seasonal` is None if periodic."""

    period: int
    seasonal: int | None
    trend: int
    low_pass: int
    seasonal_degree: int
    trend_degree: int
    low_pass_degree: int


@dataclass(frozen=True)
class Settings:
    seasons: tuple[Season, ...]
    passes: int
    rounds: int


def _steps(counts: Array, first: int = 0) -> Points:
    """first, first + 1, ... in each series."""
    return Points.from_counts(ranges(np.full(len(counts), first), counts).astype(float), counts)


class _Mends:
    """What a smoother does where values are missing. Its targets are whole runs of steps.

    It bridges gaps, and holds the fit from one step beyond the first and last value.
    """

    def __init__(self, smoother: Smoother, targets: Points, windows: Windows) -> None:
        x, (first, last) = targets.x, (targets.each(end) for end in smoother.rows.ends())
        shift = (np.clip(x, first - 1, last + 1) - x).astype(np.int64)
        self.held = np.flatnonzero(shift)
        self.source = self.held + shift[self.held]
        inside = windows._replace(on_row=windows.on_row | (x < first) | (x > last))
        regression = Regression(smoother, smoother.rows.x, None)
        self.bridges: Bridges | None = find_bridges(regression, inside, reuse=True)

    def __call__(self, values: Array) -> None:
        values[self.held] = values[self.source]
        if self.bridges is not None:
            values[self.bridges.targets] = self.bridges.values(values, 0)


class _Filter:
    """A smoother that reads positions `rows` of one array and writes `places` of another."""

    def __init__(
        self,
        smoother: Smoother,
        windows: Windows,
        mends: _Mends | None,
        rows: Array,
        places: Array,
        length: int,
    ) -> None:
        self.mends = mends
        self.smoother, self.windows = smoother, windows
        self.rows, self.places, self.length = rows, places, length

    def share(self, series: int) -> bool:
        """Prepare for stacks of complete series, if that pays."""
        self.shared = self.smoother.share(self.windows, None, series)
        return self.shared is not None

    def __call__(self, y: Array, weights: Array | None = None) -> Array:
        if y.ndim > 1:
            assert self.shared is not None
            stack = np.empty((len(y), self.length), order="F")
            self.shared.apply(y, self.rows, stack, self.places)
            return stack
        if not _is_identity(self.rows, len(y)):
            y, weights = y[self.rows], None if weights is None else weights[self.rows]
        values = self.smoother.fit(self.windows, y, weights, Wanted()).value
        if self.mends is not None:
            self.mends(values)
        if _is_identity(self.places, self.length):
            return values
        out = np.full(self.length, np.nan)
        out[self.places] = values
        return out


def _is_identity(positions: Array, length: int) -> bool:
    return len(positions) == length and bool((positions[1:] > positions[:-1]).all())


class Decomposer:
    """Every smoother that one period needs, on grids of `lengths` steps with `observed` values."""

    def __init__(
        self, season: Season, lengths: Array, observed: Array, compiled: bool, workers: int | None
    ) -> None:
        self.season, self.compiled, self.workers = season, compiled, workers
        period, self.grid = season.period, _steps(lengths)
        grid, everywhere = self.grid, np.arange(len(observed))
        self.seen = np.flatnonzero(observed)
        # The seasonal smoother reaches one period beyond each end.
        self.padded = _steps(lengths + 2 * period, -period)
        self.inner = ranges(self.padded.starts + period, lengths)
        self.cycle = self._cycle_filter(observed)

        # Moving averages of `period`, `period` and 3 steps. The first two make a triangle.
        around = _steps(lengths + 2, -1)
        triangle = Smoother(self.padded, self._method("triangular", 0), Radius(float(period)))
        self.average = _Filter(
            triangle,
            triangle.windows(around),
            None,
            np.arange(len(self.padded.x)),
            np.arange(len(around.x)),
            len(around.x),
        )
        # Averaging each value with its neighbours leaves one end unused, and two between series.
        self.centres = slice(None) if len(lengths) == 1 else ranges(around.starts, lengths)

        low_pass = self._loess(grid, grid, season.low_pass, season.low_pass_degree)
        self.low_pass = _Filter(*low_pass, everywhere, everywhere, len(observed))
        trend = self._loess(grid.subset(self.seen), grid, season.trend, season.trend_degree)
        self.trend = _Filter(*trend, self.seen, everywhere, len(observed))

    def _method(self, kernel: str, degree: int) -> Method:
        return Method(KERNELS[kernel], degree, self.compiled, self.workers)

    def _loess(
        self, rows: Points, targets: Points, window: int, degree: int
    ) -> tuple[Smoother, Windows, _Mends | None]:
        """A smoother with the window rules of the original STL."""
        smoother = Smoother(
            rows, self._method("tricube", degree), Nearest(np.minimum(window, rows.counts))
        )
        windows = smoother.windows(targets)
        first, last = rows.ends()
        # A window longer than its series widens by half the excess.
        excess = np.maximum(window - rows.counts, 0) // 2
        if excess.any():
            widened = np.broadcast_to(targets.each(excess > 0), windows.h.shape)
            farthest = np.maximum(targets.x - targets.each(first), targets.each(last) - targets.x)
            np.copyto(windows.h, farthest + targets.each(excess), where=widened)
            np.copyto(windows.lo, targets.each(rows.starts), where=widened)
            np.copyto(windows.hi, targets.each(rows.offsets[1:]), where=widened)
            windows.flat[widened] = False
        complete = len(targets.x) <= len(rows.x) + 2 * len(rows.counts) * (targets.x[0] < 0)
        mends = None if complete else _Mends(smoother, targets, windows)
        return smoother, windows._replace(least_sd=targets.each(0.001 * (last - first))), mends

    def _cycle_filter(self, observed: Array) -> _Filter:
        """Smooths the values at each phase of the period across the cycles."""
        season, grid, period = self.season, self.grid, self.season.period
        phases = np.arange(period)
        cycles = ((grid.counts[:, None] - phases + period - 1) // period).ravel()
        by_phase = _steps(cycles)
        rows = np.repeat((grid.starts[:, None] + phases).ravel(), cycles)
        rows += by_phase.x.astype(np.int64) * period
        seen = np.flatnonzero(observed[rows])
        by_phase = by_phase.subset(seen)
        live = by_phase.counts > 0
        by_phase = Points.from_counts(by_phase.x, by_phase.counts[live])

        targets = _steps(cycles[live] + 2, -1)
        places = np.repeat((self.padded.starts[:, None] + phases).ravel()[live], targets.counts)
        places += (targets.x.astype(np.int64) + 1) * period
        if season.seasonal is None:
            smoother = Smoother(by_phase, self._method("uniform", 0), Nearest(by_phase.counts))
            windows, mends = smoother.windows(targets), None
        else:
            smoother, windows, mends = self._loess(
                by_phase, targets, season.seasonal, season.seasonal_degree
            )
        return _Filter(smoother, windows, mends, rows[seen], places, len(self.padded.x))

    def can_share(self, series: int) -> bool:
        filters = self.cycle, self.average, self.low_pass, self.trend
        return all(one.share(series) for one in filters)

    def __call__(self, y: Array, settings: Settings) -> tuple[Array, Array, Array | None]:
        """Trend, seasonal part and robustness weights."""
        trend, weights, rounds = np.zeros_like(y), None, min(settings.rounds, MAX_ROUNDS)
        for done in range(rounds + 1):
            for passed in range(min(settings.passes, MAX_PASSES)):
                seasonal = self._seasonal(y - trend, weights)
                trend, previous = self._trend(y - seasonal, weights), trend
                if passed > 5 and self._has_settled(y, trend - previous):
                    break
            if done == rounds:
                break
            following = self._weights(y, y - trend - seasonal)
            if done > 15 and np.abs(following - weights).max() < SETTLED:
                break
            weights = following
        return trend, seasonal, weights

    def _has_settled(self, y: Array, change: Array) -> bool:
        moved, size = (np.fmax.reduceat(np.abs(a), self.grid.starts, axis=-1) for a in (change, y))
        return bool((moved <= 1e-14 * size).all())

    def _seasonal(self, detrended: Array, weights: Array | None) -> Array:
        cycle = self.cycle(detrended, weights)
        if cycle.ndim == 1 and np.isnan(cycle).any():
            self._mend_cycle(cycle, detrended)
        average = self.average(cycle)
        average = (average[..., :-2] + average[..., 1:-1] + average[..., 2:]) / 3
        period = self.season.period
        inner = slice(period, -period) if len(self.grid.counts) == 1 else self.inner
        return cycle[..., inner] - self.low_pass(average[..., self.centres])

    def _mend_cycle(self, cycle: Array, detrended: Array) -> None:
        """Fill in for windows that kept no weight, and for phases that were never observed."""
        padded, period = self.padded, self.season.period
        cycle[self.inner] = np.where(np.isnan(cycle[self.inner]), detrended, cycle[self.inner])
        periods = np.full(len(padded.counts), period)
        for starts, inwards in ((padded.starts, period), (padded.offsets[1:] - period, -period)):
            ends = ranges(starts, periods)
            ends = ends[np.isnan(cycle[ends])]
            cycle[ends] = cycle[ends + inwards]
        _interpolate(cycle, padded)

    def _trend(self, adjusted: Array, weights: Array | None) -> Array:
        trend = self.trend(adjusted, weights)
        if weights is not None and (weightless := np.isnan(trend)).any():
            trend[weightless] = adjusted[weightless]
            _interpolate(trend, self.grid)
        return trend

    def _weights(self, y: Array, residuals: Array) -> Array:
        rows, sizes = self.grid.subset(self.seen), np.abs(residuals[self.seen])
        scale = 6 * rows.median(sizes)
        # Short series can come to fit most values exactly. Rounding must not then set the weights.
        if (scale < TINY * rows.max(np.abs(y[self.seen]))).any():
            scale = np.maximum(scale, TINY * rows.median(np.abs(y[self.seen])))
        z = sizes / rows.each(np.where(scale > 0, scale, np.inf))
        weights = np.zeros(len(residuals))
        weights[self.seen] = np.where(z <= 0.001, 1.0, np.where(z > 0.999, 0.0, bisquare(z)))
        return weights


def _interpolate(values: Array, grid: Points) -> None:
    """Fill NaN linearly between a series' other values, and level beyond them."""
    missing = np.isnan(values)
    if missing.any():
        holes, known = np.flatnonzero(missing), np.flatnonzero(~missing)
        series = grid.offsets.searchsorted(holes, "right") - 1
        offsets = known.searchsorted(grid.offsets)
        within = np.clip(holes, known[offsets[series]], known[offsets[series + 1] - 1])
        values[holes] = np.interp(within, known, values[known])


def decompose(
    y: Array, decomposers: list[Decomposer], settings: Settings
) -> tuple[Array, list[Array], Array | None]:
    """Trend, a seasonal part for each period, and robustness weights. Several periods are MSTL."""
    seasonals = [np.zeros_like(y) for _ in decomposers]
    for _ in range(CYCLES if len(decomposers) > 1 else 1):
        for j, decomposer in enumerate(decomposers):
            y = y + seasonals[j]
            trend, seasonals[j], weights = decomposer(y, settings)
            y -= seasonals[j]
    return trend, seasonals, weights
