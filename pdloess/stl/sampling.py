"""Moving values between a batch's rows and the slots of one period's grid.

Arrays hold the series end to end on their last axis, and may stack like batches on a first.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..engine.segments import Array, Points
from ..fitting.layout import Slots
from .grid import Grid

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Sampling:
    """Each series' slots run from that of its first value to that of its last."""

    def __init__(self, grid: Grid, rows: Slots) -> None:
        self.grid, slots = grid, rows.take(grid.slots)
        self.first = rows.points.min(slots)
        lengths = (rows.points.max(slots) - self.first + 1).astype(np.int64)
        self.slots = Points.from_counts(np.empty(0), lengths)
        self.rows = self.reader(rows, slots)
        index, size = self.rows.index, int(self.slots.offsets[-1])
        counts = np.bincount(index, minlength=size)
        self.observed = counts > 0
        self._mean = self._shift = None
        if counts.max() > 1 or self.rows.offset is not None:
            self._mean = _matrix(
                1 / counts[index], index, np.arange(len(index)), (size, len(index))
            )
        if self.rows.offset is not None:
            share = self.rows.offset / counts[index]
            columns = np.r_[self.rows.neighbour, index]
            self._shift = _matrix(np.r_[share, -share], np.r_[index, index], columns, (size, size))

    def reader(self, rows: Slots, slots: Array | None = None) -> Reader:
        return Reader(self, rows, rows.take(self.grid.slots) if slots is None else slots)

    def to_slots(self, values: Array) -> Array:
        """The mean of each slot's rows, and anything for a slot without."""
        if self._mean is not None:
            return (self._mean @ values.T).T
        if self.rows.is_identity:
            return values
        out = np.zeros((*values.shape[:-1], len(self.observed)), order="F")
        out[..., self.rows.index] = values
        return out

    def centred(self, y: Array, *parts: Array) -> Array:
        """Slot means as if their rows lay on the slots, given parts that add up to about y."""
        return y if self._shift is None else y - (self._shift @ sum(parts).T).T  # type: ignore[union-attr]


class Reader:
    """Reads values on the slots at some rows, between two slots if a row is off its own."""

    def __init__(self, sampling: Sampling, rows: Slots, slots: Array) -> None:
        grid, each, self.period = sampling.grid, rows.points.each, sampling.grid.period
        own = sampling.slots
        # Each row goes to the nearest of its series' own slots, and may lie beyond that.
        beyond = slots - each(sampling.first)
        nearest = np.clip(beyond, 0, each(own.counts - 1))
        beyond -= nearest
        self.index = nearest.astype(np.int64)
        self.index += each(own.starts)
        #: The rows that lie beyond their series' slots, and the nearest slots of their phase.
        self.outside = np.flatnonzero(beyond != 0)
        steps = beyond[self.outside].astype(np.int64)
        self.repeated = self.index[self.outside] - np.sign(steps) * (-np.abs(steps) % self.period)
        self.offset = None
        if grid.offsets is not None:
            offset = rows.take(grid.offsets)
            # At an end, the line from the inner neighbour goes on.
            side = np.where(
                (nearest == 0) | ((offset > 0) & (nearest < each(own.counts - 1))), 1, -1
            )
            self.neighbour, self.offset = self.index + side, offset * side * (beyond == 0)
        complete = len(self.index) == own.offsets[-1] and self.offset is None
        self.is_identity = complete and bool((self.index[1:] > self.index[:-1]).all())

    def __call__(self, values: Array, repeat: bool = False) -> Array:
        """Beyond a series' ends its values hold or, with `repeat`, their nearest cycle repeats."""
        if self.is_identity:
            return values
        found = values.take(self.index) if values.ndim == 1 else values[:, self.index]
        if self.offset is not None:
            found += self.offset * (values[..., self.neighbour] - found)
        if repeat:
            found[..., self.outside] = values[..., self.repeated]
        return found


def _matrix(values: Array, rows: Array, columns: Array, shape: tuple[int, int]) -> csr_array:
    from scipy.sparse import csr_array

    return csr_array((values, (rows, columns)), shape)
