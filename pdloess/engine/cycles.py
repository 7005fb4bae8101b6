"""Cyclic x, as an ordinary series that continues for half a period on both sides."""

from __future__ import annotations

import numpy as np

from .kernels import EDGE
from .segments import Array, Points, ranges
from .windows import Windows, locate


def unroll(rows: Points, period: float) -> tuple[Points, Array]:
    """The continued series, and which of `rows` each of their rows is."""
    halves = (rows.one_each(period * share) for share in (0.5 - EDGE, 0.5 + EDGE))
    upper, lower = (locate(rows, half, half.x) for half in halves)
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
