"""Runs of rows that are treated as one: ties always, and in a long series neighbours too."""

from functools import cached_property

import numpy as np

from ..engine.segments import Array, Points, ranges


class Pools:
    """Pools of about `block` rows in each series, or of a whole tie if that is more."""

    def __init__(self, rows: Points, block: Array) -> None:
        self.rows = rows
        self._new = new = np.ones(len(rows.x), bool)
        np.not_equal(rows.x[1:], rows.x[:-1], out=new[1:])
        new[rows.starts] = True
        #: The first row of each pool, or None if each row is one.
        self.starts = None if new.all() else np.flatnonzero(new)
        if block.max() > 1:
            counts = -(-rows.counts // block)
            cuts = ranges(0 * counts, counts) * np.repeat(block, counts)
            cuts += np.repeat(rows.starts, counts)
            if self.starts is not None:
                cuts = np.unique(self.starts[self.starts.searchsorted(cuts, "right") - 1])
            self.starts = cuts
        self.points = rows if self.starts is None else rows.subset(self.starts)
        self.sizes = None if self.starts is None else np.diff(self.starts, append=len(rows.x))

    @cached_property
    def merged(self) -> Array:
        """For each series, whether rows of different x share a pool."""
        return self.points.counts < self.rows.count(self._new)

    def sum(self, values: Array) -> Array:
        return values if self.starts is None else np.add.reduceat(values, self.starts)

    def weight(self, prior: Array | None) -> Array:
        if prior is not None:
            return self.sum(prior)
        return np.broadcast_to(1.0, len(self.rows.x)) if self.sizes is None else self.sizes * 1.0

    def each(self, values: Array) -> Array:
        """One value for each pool as one for each row."""
        return values if self.sizes is None else np.repeat(values, self.sizes)


def lag_products(points: Points, values: Array) -> tuple[Array, Array]:
    """Return each series' sum of squares, and its sum of the products of neighbours."""
    products = np.empty(len(values))
    np.multiply(values[:-1], values[1:], out=products[:-1])
    products[points.offsets[1:] - 1] = 0.0
    return points.sum(values * values), points.sum(products)


def largest(points: Points, values: Array) -> Array:
    """Return the largest size of each series' values."""
    return np.maximum(points.max(values), -points.min(values))


def relative(points: Points, weight: Array) -> Array:
    """Over each series' greatest."""
    if not weight.strides[0]:
        return np.broadcast_to(1.0, len(weight))
    return weight / points.each(points.max(weight))


def step_range(points: Points) -> tuple[Array, Array]:
    """Return each series' shortest and longest step. Of one point they are infinite and 0."""
    steps = points.steps()
    shortest = points.min(steps)
    steps[points.offsets[1:] - 1] = 0.0
    return shortest, points.max(steps)
