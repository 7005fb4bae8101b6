"""Cyclic x, as an ordinary series that continues for up to half a period on both sides."""

import numpy as np

from ..kernels import EDGE
from ..segments import Array, Points, ranges
from .windows import Nearest, Window, Windows, locate


def unroll(rows: Points, period: float, window: Window) -> tuple[Points, Array]:
    """The series continued as far as windows reach, and which of `rows` each row is."""
    if isinstance(window, Nearest):
        before = period - rows.x[rows.offsets[1:] - window.k]
        after = rows.x[rows.starts + window.k - 1]
    else:
        before = after = np.array(window.h)
    before, after = (np.minimum(reach, period / 2) + EDGE * period for reach in (before, after))
    upper, lower = (
        locate(rows, ends, ends.x) for ends in map(rows.one_each, (period - before, after))
    )
    # One row at least, so that the gap across the seam has both its ends.
    upper, lower = np.minimum(upper, rows.offsets[1:] - 1), np.maximum(lower, rows.starts + 1)
    starts = np.column_stack([upper, rows.starts, rows.starts])
    counts = np.column_stack([rows.offsets[1:] - upper, rows.counts, lower - rows.starts])
    source = ranges(starts.ravel(), counts.ravel())
    x = rows.x[source]
    x += np.repeat(np.tile([-period, 0.0, period], len(counts)), counts.ravel())
    return Points.from_counts(x, counts.sum(axis=1)), source


def count_once(
    windows: Windows, targets: Points, rows: Points, unrolled: Points, period: float
) -> None:
    """Trim windows that reach around the cycle. A row exactly opposite stays on the left."""
    if windows.h.max(initial=0) > period / 2 * (1 - 2 * EDGE):
        end = locate(unrolled, targets, targets.x + period / 2 * (1 - EDGE))
        np.minimum(windows.hi, end, out=windows.hi, casting="same_kind")
        np.maximum(windows.lo, end - targets.each(rows.counts), out=windows.lo, casting="same_kind")
