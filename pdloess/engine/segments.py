"""Many series laid end to end in one array."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]

#: Up to this length, sorting a series is as quick as partitioning it.
_SORTED_ROWS = 64


class Points:
    """The x of a batch of series: series ``s`` is ``x[offsets[s]:offsets[s + 1]]``, ascending.

    The reductions need every series to have a point.
    """

    #: With several predictors, a row for each. x is then only the position.
    predictors: Array = np.zeros((0, 0))

    def __init__(self, x: Array, offsets: Array) -> None:
        self.x = x
        self.offsets = offsets
        self.starts = offsets[:-1]
        self.counts = offsets[1:] - self.starts

    @classmethod
    def from_counts(cls, x: Array, counts: Array) -> Points:
        return cls(x, offsets_of(counts))

    def first(self, count: int) -> Points:
        """The first few series alone."""
        return Points(self.x[: self.offsets[count]], self.offsets[: count + 1])

    def one_each(self, x: Array | float) -> Points:
        """One point for each series."""
        return Points(np.full(len(self.counts), x), np.arange(len(self.offsets)))

    def ends(self) -> tuple[Array, Array]:
        """The first and last x of each series."""
        return self.x[self.starts], self.x[self.offsets[1:] - 1]

    def series(self) -> Array:
        """The number of each point's series."""
        return np.repeat(np.arange(len(self.counts)), self.counts)

    def each(self, per_series: Array) -> Array:
        """One value for each series as one for each point; a lone value is left to broadcast."""
        return per_series if len(per_series) == 1 else np.repeat(per_series, self.counts)

    def subset(self, index: Array) -> Points:
        """The points at the ascending positions `index`."""
        return Points(self.x.take(index), np.searchsorted(index, self.offsets))

    def steps(self) -> Array:
        """The distance to the next point, infinite at the end of a series."""
        steps = np.empty_like(self.x)
        np.subtract(self.x[1:], self.x[:-1], out=steps[:-1])
        steps[self.offsets[1:] - 1] = np.inf
        return steps

    def count(self, mask: Array) -> Array:
        """How many points of each series `mask` marks. A series may have none."""
        if len(self.counts) == 1:
            return np.array([np.count_nonzero(mask)])
        if 2 * np.count_nonzero(mask) > len(mask):
            return self.counts - self.count(~mask)
        return np.diff(np.flatnonzero(mask).searchsorted(self.offsets))

    def sum(self, values: Array) -> Array:
        return np.add.reduceat(values, self.starts, dtype=np.float64)

    def min(self, values: Array) -> Array:
        return np.minimum.reduceat(values, self.starts)

    def max(self, values: Array) -> Array:
        return np.maximum.reduceat(values, self.starts)

    def median(self, values: Array, skip: Array | int = 0, overwrite: bool = False) -> Array:
        """The median of each series, leaving out its `skip` smallest values."""
        low, high = (self.counts + skip - 1) // 2, (self.counts + skip) // 2
        if high.min() == high.max() and self.counts.min() == self.counts.max() > _SORTED_ROWS:
            parted = (values if overwrite else values.copy()).reshape(len(high), -1)
            parted.partition(high[0], axis=1)
            below = np.where(low < high, parted[:, : high[0]].max(axis=1), parted[:, high[0]])
            return (below + parted[:, high[0]]) / 2
        medians = np.empty(len(self.counts))
        for members in size_classes(self.counts):
            counts = self.counts[members]
            table = np.full((len(members), counts.max()), np.inf)
            own = values if len(members) == len(medians) else values[self.rows_of(members)]
            table[np.arange(table.shape[1]) < counts[:, None]] = own
            table.sort(axis=1)
            rows = np.arange(len(members))
            medians[members] = (table[rows, low[members]] + table[rows, high[members]]) / 2
        return medians

    def only(self, members: Array) -> tuple[Points, Array | slice]:
        """The series `members`, in ascending order, and where their points are."""
        if len(members) == len(self.counts):
            return self, slice(None)
        rows = self.rows_of(members)
        return Points.from_counts(self.x[rows], self.counts[members]), rows

    def rows_of(self, members: Array) -> Array:
        """The positions of all points of the series `members`."""
        return ranges(self.starts[members], self.counts[members])


def offsets_of(counts: Array) -> Array:
    offsets = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=offsets[1:])
    return offsets


def ranges(starts: Array, counts: Array) -> Array:
    """``arange(start, start + count)`` for each pair, concatenated."""
    offsets = offsets_of(counts)
    positions = np.arange(offsets[-1])
    positions += np.repeat(starts - offsets[:-1], counts)
    return positions


def repeats(values: Array, times: int) -> bool:
    """Whether `values` is one run, repeated."""
    if len(values) % times:
        return False
    table = values.reshape(times, len(values) // times)
    return bool((table[-1] == table[0]).all() and (table == table[0]).all())


def size_classes(sizes: Array) -> Iterator[Array]:
    """Sets of positions whose sizes are within a factor of two, so that padding them is cheap."""
    classes = np.frexp(sizes)[1]
    for size_class in np.flatnonzero(np.bincount(classes)):
        yield np.flatnonzero(classes == size_class)


def runs(sizes: Array, budget: int) -> list[slice]:
    """Runs of consecutive items, each adding up to at most `budget` unless it is one item."""
    offsets = offsets_of(sizes)
    found, start = [], 0
    while start < len(sizes):
        stop = max(start + 1, int(np.searchsorted(offsets, offsets[start] + budget, "right")) - 1)
        found.append(slice(start, stop))
        start = stop
    return found


def even_slices(count: int, most: int, step: int = 1) -> list[slice]:
    """One slice, or an even number of about one size, so that threads finish together."""
    size = count if count <= most else -(-count // (2 * -(-count // (2 * most))))
    return slices(count, max(1, size + -size % step * (size > 2 * step)))


def slices(count: int, size: int) -> list[slice]:
    return [slice(start, min(start + size, count)) for start in range(0, count, size)]
