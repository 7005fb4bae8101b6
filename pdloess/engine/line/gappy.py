"""The search and the sweep in one go, for many series on one x that each lack some of its rows.

Each has windows of its own, so nothing can be shared. But taken one at a time, a series stays in
the cache from start to finish, and needs no Python.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import threads
from ..scratch import empty
from ..segments import Array, Points, slices
from ..simd.jit import Part, entry, frozen
from ..terms import Local, Rows, Variant, Wanted
from . import moves
from .search import find_windows
from .sweep import new_memory, sweeper, usual_tiles
from .views import STRIP
from .windows import Windows

_JOB_VALUES = 2**17


class _Series(NamedTuple):
    """The rows that one cell has, in each of its groups."""

    rows: Rows
    offsets: Array
    k: Array
    windows: Windows
    local: Local
    trusted: Array


def smooth(
    y: Array,
    out: Array,
    cells: Array,
    rows: Array,
    points: Points,
    neighbors: Array,
    variant: Variant,
    subtract: bool,
    workers: int | None,
) -> Array:
    """Fit ``y[..., rows]`` at its own x, `points`, and mark the `cells` that are left to do.

    `neighbors` has k for each number of rows, or 0 if that is a case to leave.
    """
    y = y if y.flags.aligned else y.copy(order="K")
    views, n = [moves.some(array, cells, rows) for array in (y, out)], len(rows)
    compiled, left = _kernel_for(variant), np.zeros(len(cells), bool)
    inputs = frozen(points.x), frozen(points.offsets), frozen(neighbors), subtract

    def smooth_slice(part: slice) -> float:
        strips = slice(part.start, part.stop + -part.stop % STRIP)
        source, sink = (view._replace(series=view.series[strips]) for view in views)
        table, x, ones = empty((part.stop - part.start, n)), np.empty(n + 1), np.ones(1)
        offsets, k = np.zeros((2, len(points.offsets)), np.int64)
        found = Windows.empty(x), Local.empty(n, variant.degree, Wanted()), np.empty(n, bool)
        series = _Series(Rows(x, np.empty(n + 1), ones, ones), offsets, k, *found)
        moves.copy(source, moves.whole(table))
        gain = compiled(
            *inputs, table, left[part], series, *new_memory(variant, 4 * usual_tiles(n))
        )
        moves.copy(moves.whole(table), sink)
        return gain

    size = STRIP * max(1, _JOB_VALUES // (STRIP * n))
    for part in threads.try_out(smooth_slice, slices(len(cells), size), workers):
        left[part] = True
    return left


@cache
def _kernel_for(variant: Variant) -> Callable[..., Any]:
    search, sweep = Part(find_windows), Part(sweeper(variant))
    closed = variant.kernel.closed

    def sweep_gappy(
        x: Array,
        groups: Array,
        neighbors: Array,
        subtract: bool,
        table: Array,
        left: Array,
        series: _Series,
        tiles: Array,
        memory: Array,
    ) -> np.int64:
        """Returns the values that it has fitted, less those that it has fitted in vain."""
        gain = np.int64(0)
        rows, offsets, k, windows, local, trusted = series
        for cell in range(len(table)):
            y, count = table[cell], np.uint64(0)
            for group in range(len(groups) - 1):
                # Every row is stored, and overwritten unless it is kept: no branch to mispredict.
                for i in range(np.uint64(groups[group]), np.uint64(groups[group + 1])):
                    rows.x[count], rows.y[count] = x[i], y[i]
                    count += np.uint64(abs(y[i]) < np.inf)
                offsets[group + 1] = count
                size = offsets[group + 1] - offsets[group]
                k[group] = neighbors[size]
                left[cell] |= size > 0 and k[group] == 0
            stop, trusts = np.int64(count), 0
            if left[cell]:
                continue
            for i in range(stop):
                trusted[i] = False
            zero = np.int64(0)
            reach = k, 0.0, stop < 0, closed
            search(rows.x, offsets, rows.x, offsets, reach, zero, zero, stop, windows[1:-2])
            sweep(rows, windows, zero, stop, zero, local, trusted, tiles, memory)
            for i in range(stop):
                trusts += trusted[i]
            left[cell] = trusts < stop
            gain += -stop if left[cell] else stop

            count, last = np.uint64(0), np.uint64(stop - (stop > 0))
            for i in range(len(y)):
                value, seen = local.value[min(count, last)], abs(y[i]) < np.inf
                y[i] = (y[i] - value if subtract else value) + 0.0 * y[i]  # NaN unless seen
                count += np.uint64(seen)
        return gain

    return entry(sweep_gappy)
