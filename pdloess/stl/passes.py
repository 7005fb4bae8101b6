"""The passes and rounds of STL (Cleveland, Cleveland, McRae and Terpenning, 1990), and MSTL."""

from dataclasses import dataclass

import numpy as np

from ..engine.robustness import TINY, bisquare
from ..engine.segments import Array, Points, ranges
from ..fitting.robust import MAX_ROUNDS, SETTLED
from .filters import Frame, Season
from .sampling import Sampling

#: How often MSTL cycles through its periods.
CYCLES = 2
#: Passes beyond the usual few stop once the trend has settled, or else after this many.
MAX_PASSES = 1000


@dataclass(frozen=True)
class Settings:
    seasons: tuple[Season, ...]
    passes: int
    rounds: int
    multiplicative: bool
    extrapolate: bool


class Decomposer:
    """STL for one period."""

    def __init__(self, frame: Frame, sampling: Sampling) -> None:
        self.frame, self.sampling, observed = frame, sampling, sampling.observed
        self.cycle, self.trend = frame.cycle_filter(observed), frame.trend_filter(observed)
        self.cycle.present = self.trend.present = observed.astype(float)
        #: Whether every phase has been seen.
        self.whole = len(self.cycle.windows.x0) == len(frame.padded.x)

    def share(self, series: int) -> bool:
        """Prepare for stacks of so many series, if that pays."""
        return self.whole and all(
            part.share(series) for part in (self.frame, self.cycle, self.trend)
        )

    def __call__(self, rows: Array, settings: Settings) -> tuple[Array, Array, Array | None]:
        """Trend, seasonal part and robustness weights on the slots, given values at the rows."""
        y = means = self.sampling.to_slots(rows)
        trend, weights, rounds = (
            np.broadcast_to(0.0, y.shape),
            None,
            min(settings.rounds, MAX_ROUNDS),
        )
        for done in range(rounds + 1):
            for passed in range(min(settings.passes, MAX_PASSES)):
                seasonal = self._seasonal(y, trend, weights)
                trend, previous = self._trend(y, seasonal, weights), trend
                y = self.sampling.centred(means, trend, seasonal)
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
        starts = self.frame.grid.starts
        moved, size = (np.fmax.reduceat(np.abs(a), starts, axis=-1) for a in (change, y))
        return bool((moved <= 1e-14 * size).all())

    def _seasonal(self, y: Array, trend: Array, weights: Array | None) -> Array:
        cycle = self.cycle(y, trend, weights)
        if not self.whole or (weights is not None and np.isnan(cycle).any()):
            self._mend_cycle(cycle, np.where(self.sampling.observed, y - trend, np.nan))
        return self.frame.without_low_pass(cycle)

    def _mend_cycle(self, cycle: Array, detrended: Array) -> None:
        """Fill in for windows that kept no weight, and for phases that were never observed."""
        padded, inner, period = self.frame.padded, self.frame.inner, self.frame.season.period
        cycle[inner] = np.where(np.isnan(cycle[inner]), detrended, cycle[inner])
        periods = np.full(len(padded.counts), period)
        for starts, inwards in ((padded.starts, period), (padded.offsets[1:] - period, -period)):
            ends = ranges(starts, periods)
            ends = ends[np.isnan(cycle[ends])]
            cycle[ends] = cycle[ends + inwards]
        _interpolate(cycle, padded)

    def _trend(self, y: Array, seasonal: Array, weights: Array | None) -> Array:
        trend = self.trend(y, seasonal, weights)
        if weights is not None and (weightless := np.isnan(trend)).any():
            np.copyto(trend, y - seasonal, where=weightless & self.sampling.observed)
            _interpolate(trend, self.frame.grid)
        return trend

    def _weights(self, y: Array, residuals: Array) -> Array:
        rows, seen = self.trend.smoother.rows, self.trend.source
        y, sizes = (np.abs(a if seen is None else a[seen]) for a in (y, residuals))
        scale = 6 * rows.median(sizes)
        # Short series can come to fit most values exactly. Rounding must not then set the weights.
        if (scale < TINY * rows.max(y)).any():
            scale = np.maximum(scale, TINY * rows.median(y))
        z = sizes / rows.each(np.where(scale > 0, scale, np.inf))
        weights = np.zeros(len(residuals))
        weights[self.sampling.observed] = np.where(
            z <= 0.001, 1.0, np.where(z > 0.999, 0.0, bisquare(z))
        )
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
    """Each period's seasonal part on its own slots, and the trend and weights on the last's."""
    several = len(decomposers) > 1
    seasonals = [np.empty(0)] * len(decomposers)
    for turn in range(CYCLES if several else 1):
        for j, decomposer in enumerate(decomposers):
            y = y + decomposer.sampling.rows(seasonals[j]) if turn else y
            trend, seasonals[j], weights = decomposer(y, settings)
            y = y - decomposer.sampling.rows(seasonals[j]) if several else y
    return trend, seasonals, weights
