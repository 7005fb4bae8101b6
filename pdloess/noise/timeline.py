"""Residuals in order of time, and the effect that rows of one time share."""

from typing import NamedTuple

import numpy as np

from ..engine.segments import Array, Points
from .pools import Pools

#: A series is pooled down to about this many values, as long as a window still holds 16 or so.
POOLS = 2**13


class Timeline:
    """The rows in order of time, in pools."""

    def __init__(self, rows: Points, time: Array | None, prior: Array | None, block: Array) -> None:
        self.order = None
        if time is not None:
            self.order = np.lexsort((time, rows.series()))
            rows, block = Points(time[self.order], rows.offsets), np.ones(1, int)
        self.prior = None if prior is None else self.sort(prior)
        self.pools = Pools(rows, block)
        self.points, self.weight = self.pools.points, self.pools.weight(self.prior)

    def sort(self, values: Array) -> Array:
        return values if self.order is None else values[self.order]

    def each(self, values: Array) -> Array:
        """One value for each pool as one for each row, in order of x."""
        values = self.pools.each(values)
        if self.order is None:
            return values
        unsorted = np.empty_like(values)
        unsorted[self.order] = values
        return unsorted

    def means(self, values: Array) -> Array:
        if self.pools.starts is None:
            return self.sort(values)
        values = self.sort(values)
        return self.pools.sum(values if self.prior is None else values * self.prior) / self.weight

    def within(self, total: Array, means: Array) -> Array:
        """The part of the weighted sum of squares `total` that lies within pools."""
        if self.pools.starts is None:
            return np.zeros(len(total))
        between = weighted_squares(self.points, means, self.weight)
        return np.maximum(total - between, 0.0) * (self.points.counts < self.pools.rows.counts)


def weighted_squares(points: Points, values: Array, weight: Array | None) -> Array:
    """Return each series' sum of the weights times the squared values."""
    return points.sum((values if weight is None else weight * values) * values)


class Effects(NamedTuple):
    """The pools' means, and how their variance depends on their weight."""

    #: The means over the square root of `variance`.
    values: Array
    variance: Array
    #: The sum of squares within pools, and its degrees of freedom.
    within: tuple[Array, Array]


def find_effects(line: Timeline, errors: Array, squares: Array, removed: Array) -> Effects:
    """A one-way analysis of variance: a pool's mean varies by its effect, plus noise / weight."""
    points, weight, means = line.points, line.weight, line.means(errors)
    within, spare = line.within(squares, means), line.pools.rows.counts - points.counts
    freedom = within, spare * ~line.pools.merged
    if line.prior is None and line.pools.starts is None:
        return Effects(means, weight, freedom)
    own = within / np.maximum(spare, 1)
    between = (squares - within) / np.maximum(points.counts - removed, 1)
    # The effect's share in the variance of a pool of mean weight. A few ties say little.
    effect = np.where(spare > 0, 1 - np.minimum(own / np.maximum(between, 1e-300), 1), 0)
    effect *= (points.counts - 1) / (points.counts + 9)
    usual = points.sum(weight) / points.counts
    variance = points.each(1 - effect) / weight + points.each(effect / usual)
    return Effects(means / np.sqrt(variance), variance, freedom)
