"""Which window explains the data best as a curve plus noise, and how large that noise then is."""

import numpy as np

from ..engine.method import Method
from ..engine.segments import Array, Points
from . import spectrum
from .cycles import find_cycles
from .pools import relative
from .timeline import POOLS, Timeline, find_effects


class Judge:
    #: What a parameter of the curve costs, in units of -2 log likelihood.
    COST = 5.0
    #: A cycle is noise to the span if it repeats this often, and is the calendar's or has few rows.
    REPEATS, FEW_ROWS = 8, 30
    #: With fewer pools than about this, their rows count as independent.
    FEW_POOLS = 24
    #: A clear wave is also a fair likeness of very persistent noise. This weight on the logarithm
    #: of the residual variance says that large, smooth swings are more likely to be signal.
    SIZE_COST = 22.0

    def __init__(
        self, rows: Points, time: Array | None, prior: Array | None, method: Method
    ) -> None:
        self.method = method
        self.line = Timeline(rows, time, prior, np.maximum(rows.counts // POOLS, 1))

    def seasons(self, residuals: Array, calendar: tuple[float, ...]) -> Array | float:
        """The cycles that a trend should not follow."""
        line, rows = self.line, self.line.pools.rows
        if line.order is not None:  # a cycle in time may be just what x explains
            return 0.0
        first, last = line.points.ends()

        def is_season(repeats: Array, series: Array) -> Array:
            found = repeats * self.FEW_ROWS >= rows.counts[series, None]
            for period in calendar:
                cycles = ((last - first) / period)[series, None]
                harmonic = np.clip(np.rint(repeats / cycles), 1, 6)
                found |= (np.abs(repeats - harmonic * cycles) < 1) & (cycles >= self.REPEATS - 1)
            return found & (repeats >= self.REPEATS - 1)

        means = line.means(residuals)
        unit = line.points.each(line.points.max(np.abs(means)) + 1e-300)
        weight = relative(line.points, line.weight)
        cycle = find_cycles(line.points, means / unit, weight, is_season)[0]
        return 0.0 if cycle is None else line.each(cycle * unit)

    def __call__(self, residuals: Array, squares: Array, enp: Array) -> tuple[Array, Array]:
        """A fit's penalised -2 log likelihood, and how many times its noise counts a parameter."""
        line, n, count = self.line, self.line.pools.rows.counts, self.line.points.counts
        unit = np.sqrt(squares / n) + 1e-300
        removed = enp * (1.0 if line.order is None else count / n)
        scaled = residuals / line.pools.rows.each(unit)
        effects = find_effects(line, scaled, n * 1.0, removed)
        plain = spectrum.periodogram(line.points, effects.values)
        found = spectrum.average(plain, removed / count, effects.within)
        within, spare = effects.within[0], n - count
        misfit = -2 * found.evidence + spare * np.log(within + 1e-300) + 2 * (n - 1) * np.log(unit)
        misfit += 2 * self.SIZE_COST * np.log(unit)
        if effects.variance.strides[0]:
            misfit += line.points.sum(np.log(effects.variance))
        room = np.where(line.order is None, count, n) - enp - 2
        misfit += np.where(
            room > 0, self.COST * enp * (room + enp + 2) / np.maximum(room, 1e-9), np.inf
        )
        binned = spectrum.unsmoothed(plain, count, np.maximum(1.2 * removed, 1), self.method)
        found = spectrum.average(binned, removed / count, effects.within)
        # A few pools cannot tell their effect from the curve.
        belief = np.where(count < n, 1 / (1 + (self.FEW_POOLS / count) ** 4), 1.0)
        return misfit, np.maximum(found.variance, 0.3) ** belief * (n / np.maximum(n - enp, 1)) ** (
            1 - belief
        )
