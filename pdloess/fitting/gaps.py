"""Gaps between rows that a local polynomial cannot be trusted to cross.

A polynomial that rests on rows to one side, or on a few close together, can swing far outside the
data. The sign of that is the inflation G: the fit's variance over that of the window's mean. Its
square root bounds the sum of the sizes of the rows' shares in the estimate. A gap where G is high
is *bridged*: it gets the straight line between the fits at its ends.

G depends on x and the weights alone, so the curve stays linear in y.
"""

from typing import NamedTuple

import numpy as np

from ..engine.kernels import EDGE
from ..engine.line.smoother import Smoother
from ..engine.line.windows import Radius, Windows
from ..engine.segments import Array, Points, ranges
from ..engine.terms import Wanted
from .robust import Regression

#: For each degree, G at the end of evenly spaced data. Every curve has to live with that much.
END_INFLATION = (np.inf, 3.5, 7.5, 13.0)
#: How far G must also rise above its value at the gap's ends.
RISE = 1.2
#: The limit in a gap longer than h / 2 whose window has few rows to average their noise away:
#: about 1.5 times G amid evenly spaced data.
LONG_GAP_INFLATION, FEW_ROWS = (np.inf, 1.5, 3.0, 3.0), 20
#: The fraction of a gap by which a probe stops short of a window's edge, to be clear of `EDGE`.
SHORT_OF_EDGE = 1e-6


class Gaps(NamedTuple):
    """The gaps that hold targets. Each holds a run of them."""

    first: Array
    size: Array
    #: The row before the gap, in the smoother's unrolled rows.
    row: Array

    @classmethod
    def of(cls, windows: Windows) -> Gaps:
        """Needs targets that lie after their series' first row."""
        between, mid = ~windows.on_row, windows.mid
        breaks = np.ones(len(mid) + 1, bool)
        np.not_equal(mid[1:], mid[:-1], out=breaks[1:-1])
        breaks[1:-1] |= between[1:] != between[:-1]
        first, last = np.flatnonzero(between & breaks[:-1]), np.flatnonzero(between & breaks[1:])
        return cls(first, last + 1 - first, mid[first] - np.int64(1))

    def take(self, mask: Array) -> Gaps:
        index = np.flatnonzero(mask)
        return Gaps._make(field[index] for field in self)

    def targets(self) -> Array:
        return ranges(self.first, self.size)


class Bridges(NamedTuple):
    """Targets whose results come from the fits at the ends of their gaps."""

    targets: Array
    #: The windows at those ends, or None if the ends are among the targets too.
    ends: Windows | None
    #: For each target: which of those are its own, how far it lies from the left one, and the
    #: gap's length. A trailing fit has no right end, and holds the left one.
    left: Array
    right: Array | None
    distance: Array
    length: Array

    def order(self, deriv: int) -> int:
        """The derivative to fit at the ends."""
        return deriv if self.right is None else 0

    def moved(self, places: Array) -> Bridges:
        """Return the same bridges for results in which target i lies at ``places[i]``."""
        moved = self._replace(targets=places[self.targets])
        if self.ends is not None:
            return moved
        right = None if self.right is None else places[self.right]
        return moved._replace(left=places[self.left], right=right)

    def fill(self, results: list[Array], at_ends: list[Array], deriv: int) -> None:
        """Write the lines into the results: the values, and then any standard errors."""
        for result, line, ends in zip(results, (self.values, self.stderr), at_ends):
            result[..., self.targets] = line(ends, deriv)

    def values(self, at_ends: Array, deriv: int) -> Array:
        """The line or its derivative. The ends are on the last axis."""
        left = at_ends.take(self.left, axis=-1)
        if self.right is None:
            return left
        line = at_ends.take(self.right, axis=-1)
        line -= left
        line *= (deriv < 2) / self.length if deriv else self.distance / self.length
        return line if deriv else np.add(line, left, out=line)

    def onto_ends(self, factors: Array) -> Array:
        """Factors on the targets' values as factors on the ends': the transpose of `values`."""
        if self.right is None:
            return np.bincount(self.left, factors)
        right = factors * self.distance / self.length
        return np.bincount(np.r_[self.left, self.right], np.r_[factors - right, right])

    def stderr(self, at_ends: Array, deriv: int) -> Array:
        """Standard errors, widened to twice the ends' in the middle, where nothing was seen."""
        left = at_ends[self.left]
        if self.right is None:
            return left
        if deriv:  # the most that it can be, however the ends are correlated
            return (left + at_ends[self.right]) / self.length * (deriv < 2)
        share = self.distance / self.length
        return self.values(at_ends, 0) * np.sqrt(1 + 12 * share * (1 - share))


def find_bridges(regression: Regression, windows: Windows, reuse: bool = False) -> Bridges | None:
    """The bridges for targets that lie within their series' rows, or after them if trailing.

    With `reuse`, the targets next to the gaps stand for their ends if they all can.
    """
    smoother = regression.smoother
    x, trailing = smoother.unrolled.x, smoother.method.trailing
    if windows.on_row.all() or (not trailing and _all_short(x, windows)):
        return None
    gaps = Gaps.of(windows)
    if not trailing:
        gaps = gaps.take(_may_swing(x, windows, gaps))
    if not trailing and len(gaps.row):
        gaps = gaps.take(_swings(regression, gaps))
    if not len(gaps.row):
        return None

    targets = gaps.targets()
    ends, which = None, np.array([gaps.first - 1, gaps.first + gaps.size])[: 1 if trailing else 2]
    inside = which.min() >= 0 and which.max() < len(windows.x0) and smoother.source is None
    if not (
        reuse and inside and all(_are_rows(windows, at, gaps.row + j) for j, at in enumerate(which))
    ):
        ends, which = _ends(regression, gaps.row, len(which))
    left, start = np.repeat(which[0], gaps.size), x[gaps.row]
    distance = windows.x0[targets] - np.repeat(start, gaps.size)
    if trailing:
        return Bridges(targets, ends, left, None, distance, distance)
    length = np.repeat(x[gaps.row + 1] - start, gaps.size)
    return Bridges(targets, ends, left, np.repeat(which[1], gaps.size), distance, length)


def in_long_gaps(regression: Regression, windows: Windows, limit: float) -> Array:
    """The targets in gaps longer than `limit`. A trailing fit knows only the length so far."""
    x, between = regression.smoother.unrolled.x, np.flatnonzero(~windows.on_row)
    mid = windows.mid[between]
    end = windows.x0[between] if regression.smoother.method.trailing else x[mid]
    return between[end - x[mid - 1] > limit * (1 + EDGE)]


def _are_rows(windows: Windows, targets: Array, rows: Array) -> bool:
    return bool((windows.on_row[targets] & (windows.mid[targets] == rows)).all())


def _all_short(x: Array, windows: Windows) -> bool:
    """A quick way to tell that no gap `_may_swing`: a fifth of a window holds a whole stride."""
    stride = int((windows.hi - windows.lo).min()) // 10
    if stride < 8:
        return False
    spacing = np.diff(x[windows.lo.min() : windows.hi.max() : stride]).min()
    return bool(
        4 * np.diff(x[max(windows.mid.min() - 1, 0) : windows.mid.max() + 1]).max() <= spacing
    )


def _may_swing(x: Array, windows: Windows, gaps: Gaps) -> Array:
    """False for a gap that is short beside four well-spread rows, which pin down any cubic."""
    lo = windows.lo[gaps.first]
    fifth = (windows.hi[gaps.first] - lo) // 5
    if 5 * fifth.max() < FEW_ROWS:  # no saving worth the test
        return np.ones(len(lo), bool)
    a, b, c, d = (x.take(lo + j * fifth, mode="clip") for j in range(1, 5))
    spacing = np.minimum(np.minimum(b - a, c - b), d - c)
    return (4 * (x[gaps.row + 1] - x[gaps.row]) > spacing) | (5 * fifth < FEW_ROWS)


def _swings(regression: Regression, gaps: Gaps) -> Array:
    """Return whether the curve may swing in each gap, judging by G at up to five points.

    They lie at 1/4, 1/2 and 3/4 of its length, and at the `_blind_spots`. The middle comes first,
    since it decides most long gaps by itself.
    """
    x, degree = regression.smoother.unrolled.x, regression.smoother.method.degree
    length = x[gaps.row + 1] - x[gaps.row]
    peak, h, rows = _probe(regression, gaps.row, length / 2)
    is_long = (length > h * (0.5 + EDGE)) & (rows < FEW_ROWS)
    limit = np.where(is_long, LONG_GAP_INFLATION[degree], np.inf)
    undecided = np.flatnonzero((peak <= limit) & (peak < np.inf))
    distances = np.outer(length[undecided], (0.25, 0.75)).ravel()
    inflation = _probe(regression, np.repeat(gaps.row[undecided], 2), distances)[0]
    peak[undecided] = np.maximum(peak[undecided], np.maximum(inflation[::2], inflation[1::2]))
    swings = np.isinf(peak) | (peak > limit)

    # The quarter points of these gaps see both ends, so any blind spots lie further out, in order.
    rest = np.flatnonzero(~swings)
    distances = np.column_stack(_blind_spots(regression.smoother, gaps.row[rest]))
    inside = (distances > 0) & (distances < length[rest, None])
    owners = rest[np.nonzero(inside)[0]]
    if len(owners):
        inflation = _probe(regression, gaps.row[owners], distances[inside], allow_one_side=True)[0]
        np.maximum.at(peak, owners, inflation)
    swings |= np.isinf(peak)

    doubtful = np.flatnonzero(~swings & (peak > END_INFLATION[degree]))
    if len(doubtful):
        ends, which = _ends(regression, gaps.row[doubtful], 2)
        at_ends = np.nan_to_num(regression.fit(ends, Wanted(inflation=True)).inflation, posinf=0)
        swings[doubtful] = peak[doubtful] > RISE * at_ends[which].max(axis=0)
    return swings


def _blind_spots(smoother: Smoother, before: Array) -> tuple[Array, Array]:
    """Return where a window only just misses the far end of each gap, coming from either end.

    Up to there the polynomial is extrapolated from one side, so G has a sharp peak there. Each
    result is a distance after the row `before`. It lies outside the gap, or is NaN, if the window
    holds the far end all along.
    """
    rows, window = smoother.unrolled, smoother.window
    left, right = rows.x[before], rows.x[before + 1]
    length = right - left
    if isinstance(window, Radius):
        from_left, from_right = length - window.h, np.full(len(before), window.h)
    else:
        series = rows.offsets.searchsorted(before, "right") - 1
        # The far end is in the window once fewer than k rows are nearer. If the kernel is 0 at the
        # window's edge, the far end gets weight only once its ties and one more row are in too.
        left_ties, right_ties = (0, 0) if smoother.method.kernel.closed else _ties(rows, before)
        first = before + 1 - np.maximum(window.k[series] - right_ties, 1)
        last = before + np.maximum(window.k[series] - left_ties, 1)
        # The two rows trade places midway between them.
        from_left = (rows.x.take(first, mode="clip") - left + length) / 2
        from_right = (rows.x.take(last, mode="clip") - left) / 2
        from_left[first < rows.starts[series]] = np.nan
        from_right[last >= rows.offsets[series + 1]] = np.nan
    return from_left - SHORT_OF_EDGE * length, from_right + SHORT_OF_EDGE * length


def _ties(rows: Points, before: Array) -> tuple[Array, Array]:
    """Return how many rows share the x at the left end of each gap, and at the right end."""
    x = rows.x
    has_left_tie = (before > 0) & (x[before - 1] == x[before])
    has_right_tie = (before + 2 < len(x)) & (x.take(before + 2, mode="clip") == x[before + 1])
    if not (has_left_tie | has_right_tie).any():  # the usual case needs no pass over all rows
        return np.ones(len(before), int), np.ones(len(before), int)
    last_of_runs = np.flatnonzero(rows.steps())
    sizes = np.diff(last_of_runs, prepend=-1)
    run = last_of_runs.searchsorted(before)
    return sizes[run], sizes[run + 1]


def _probe(
    regression: Regression, before: Array, distance: Array, allow_one_side: bool = False
) -> tuple[Array, ...]:
    """Return G, h and the window's rows at `distance` after the rows `before`.

    G is infinite for a window with rows on one side only, unless `allow_one_side`.
    """
    rows, period = regression.smoother.unrolled, regression.smoother.method.period
    probes = Points(rows.x[before] + distance, before.searchsorted(rows.offsets))
    back: Array | slice = slice(None)
    if period is not None:
        order = np.lexsort((probes.x % period, probes.series()))
        probes, back = Points(probes.x[order] % period, probes.offsets), np.argsort(order)
    windows = regression.smoother.windows(probes)
    inflation = regression.fit(windows, Wanted(inflation=True)).inflation
    if not allow_one_side:
        np.putmask(inflation, (windows.lo >= windows.mid) | (windows.hi <= windows.mid), np.inf)
    return inflation[back], windows.h[back], (windows.hi - windows.lo)[back]


def _ends(regression: Regression, before: Array, sides: int) -> tuple[Windows, Array]:
    """The windows at the rows `before` and, with two sides, the next; and which each gap has."""
    smoother = regression.smoother
    rows = (before[:, None] + np.arange(sides)).ravel()
    which = np.arange(len(rows))
    if smoother.source is not None:
        rows, which = np.unique(smoother.source[rows], return_inverse=True)
    return smoother.windows(smoother.rows.subset(rows)), which.reshape(-1, sides).T
