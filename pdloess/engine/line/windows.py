"""The neighbourhood of every target, and the NumPy search for it."""

from typing import Any, NamedTuple

import numpy as np

from ..kernels import EDGE
from ..method import Method
from ..segments import Array, Points

#: Windows hold row numbers as 32-bit integers, and a cyclic series is laid out twice.
MAX_ROWS = 2**30 - 1


class Nearest(NamedTuple):
    """The k nearest rows, with a k for each series."""

    k: Array
    #: If k is all rows, h may be this many times the distance to the furthest.
    stretch: float = 1.0


class Radius(NamedTuple):
    """The rows within h."""

    h: float


type Window = Nearest | Radius


class Windows[Field = Array](NamedTuple):
    """For each target `x0`: rows ``[lo, mid)`` lie to its left, and ``[mid, hi)`` do not."""

    x0: Field
    h: Field
    lo: Field
    mid: Field
    hi: Field
    #: The target is a row's x.
    on_row: Field
    #: The kernel would leave no row any weight, so the rows at distance h get kernel weight 1.
    flat: Field
    #: The standard deviation of x needed for a slope: one for each target, or one for all.
    least_sd: Field
    #: The windows are this many copies of those of the first series, or first few.
    alike: int = 1

    @classmethod
    def empty(cls, x0: Array) -> Windows:
        """Return windows to be filled in.

        The fields are cut from one block of memory. Allocators keep freed memory in proportion to
        the largest block that they have seen, so the next call need not get its pages anew.
        """
        count = len(x0)
        memory = np.empty((8 + 3 * 4 + 2) * count, np.uint8)
        h, edges, flags = memory[: 8 * count], memory[8 * count : 20 * count], memory[20 * count :]
        lo, mid, hi = edges.view(np.int32).reshape(3, count)
        on_row, flat = flags.view(bool).reshape(2, count)
        return Windows(x0, h.view(np.float64), lo, mid, hi, on_row, flat, np.zeros(1))

    def take(self: Windows[Any], index: Array | slice) -> Windows:
        least_sd = self.least_sd if len(self.least_sd) == 1 else self.least_sd[index]
        return Windows._make([*(field[index] for field in self[:-2]), least_sd, 1])

    def first(self: Windows[Any]) -> Windows:
        """The first of the copies."""
        return self.take(slice(len(self.x0) // self.alike))

    def repeated(self: Windows[Any], x0: Array, starts: Array) -> Windows:
        """The same windows in like series, whose rows begin at `starts`."""
        edges = np.empty((3, len(starts), len(self.lo)), np.int32)
        for edge, table in zip((self.lo, self.mid, self.hi), edges):
            np.add(edge, starts.astype(np.int32)[:, None], out=table)
        lo, mid, hi = edges.reshape(3, -1)
        h, on_row, flat = (np.tile(f, len(starts)) for f in (self.h, self.on_row, self.flat))
        return Windows(x0, h, lo, mid, hi, on_row, flat, self.least_sd, len(starts))

    def distinct(self: Windows[Any]) -> Array:
        """Marks each window that is not a repeat of the one before."""
        new = np.ones(len(self.x0), bool)
        new[1:] = (self.x0[1:] != self.x0[:-1]) | (self.lo[1:] != self.lo[:-1])
        new[1:] |= self.hi[1:] != self.hi[:-1]
        return new


def locate(rows: Points, targets: Points, values: Array, after: bool = False) -> Array:
    """``searchsorted`` of each target's value among the rows of its own series."""
    haystack = rows.x
    if len(rows.counts) > 1:
        # Complex numbers sort by real part, then imaginary: here by series, then x.
        haystack, needles = rows.series().astype(complex), targets.series().astype(complex)
        haystack.imag, needles.imag = rows.x, values
        values = needles
    return haystack.searchsorted(values, "right" if after else "left")


def search(rows: Points, targets: Points, window: Window, method: Method) -> Windows:
    """All windows, by bisection."""
    x0 = targets.x
    mid, past = locate(rows, targets, x0), locate(rows, targets, x0, after=True)
    if isinstance(window, Radius):
        h = np.full(len(x0), window.h)
    elif method.trailing:
        first = np.maximum(past - targets.each(window.k), targets.each(rows.starts))
        h = np.maximum(x0 - rows.x[first], 0.0)
    else:
        h = _distance_to_kth(rows, targets, window.k)

    def first_beyond(limit: Array) -> Array:
        """The first row with ``x - x0 >= limit``, however ``x0 + limit`` rounds."""
        bound = x0 + limit
        return locate(
            rows, targets, np.nextafter(bound, np.inf, out=bound, where=bound - x0 < limit)
        )

    def within(closed: bool) -> tuple[Array, Array]:
        radius = h * (1 + EDGE if closed else 1 - EDGE)
        hi = past if method.trailing else np.maximum(first_beyond(radius), past)
        return first_beyond(-radius), hi

    lo, hi = within(method.kernel.closed)
    flat = ((h == 0) | (lo == hi)) & isinstance(window, Nearest)
    if flat.any():
        lo, hi = np.where(flat, within(True), (lo, hi))
        h[h == 0] = 1.0
    lo, mid, hi = np.array((lo, mid, hi), np.int32)
    return Windows(x0, h, lo, mid, hi, past > mid, flat, np.zeros(1))


def _distance_to_kth(rows: Points, targets: Points, neighbors: Array) -> Array:
    """A run of k rows gives way to the next once x0 passes the midpoint of the two they trade."""
    x, x0, k = rows.x, targets.x, targets.each(neighbors)
    entering = np.arange(len(x)) + rows.each(neighbors)
    midpoints = x / 2 + x.take(entering, mode="clip") / 2
    midpoints[entering >= rows.each(rows.offsets[1:])] = np.inf
    switches = Points(midpoints, rows.offsets)
    # A midpoint that rounds to x0 hides which run is nearer, so try both.
    first = np.array([locate(switches, targets, x0, after) for after in (False, True)])
    return np.maximum(x0 - x[first], x[first + (k - 1)] - x0).min(axis=0)
