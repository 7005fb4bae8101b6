"""The window search in linear time: as the target moves right, so does every edge."""

from __future__ import annotations

import numpy as np

from .. import threads
from ..kernels import EDGE
from ..routes import Method
from ..segments import Array, Points, slices
from ..simd.jit import entry, frozen, step
from ..simd.lanes import WIDTH, Index, Lanes, Memory, traced
from .windows import Nearest, Window, Windows

_SLICE = 2**16
_TINY = float(np.finfo(float).tiny)


def search(rows: Points, targets: Points, window: Window, method: Method) -> Windows:
    windows = Windows.empty(targets.x)
    # One kernel serves both kinds of window: a radius has no k.
    k, h = (window.k, 0.0) if isinstance(window, Nearest) else (np.zeros(0, np.int64), window.h)
    reach = frozen(k), h, method.trailing, method.kernel.closed
    inputs = [*map(frozen, (rows.x, rows.offsets, targets.x, targets.offsets)), reach]

    def search_slice(part: slice) -> None:
        series = int(targets.offsets.searchsorted(part.start, "right")) - 1
        _search(*inputs, series, part.start, part.stop, *windows[1:-2])

    threads.run(search_slice, slices(len(targets.x), _SLICE), method.workers)
    return windows


@step
def _at(x: Array, row: int) -> float:
    # An unsigned index spares the test for counting from the end.
    return x[np.uint64(row)]


@traced
def _count_below(x: Memory, row: Index, x0: Lanes, limit: Lanes) -> Index:
    return (x.load(row) - x0 < limit).count()


@traced
def _count_giving_way(x: Memory, first: Index, k: Index, x0: Lanes) -> Index:
    return (x0 - x.load(first) > x.load(first + k) - x0).count()


@step
def _seek(x: Array, row: int, end: int, x0: float, limit: float) -> int:
    """The first row from `row` on with ``x - x0 >= limit``."""
    if row + WIDTH <= end:
        # How far an edge moves is unpredictable, so count instead of branching.
        moves = _count_below(x, row, x0, limit)
        row += moves
        if moves < WIDTH:
            return row
    stride = 1
    while row < end and _at(x, row) - x0 < limit:
        if row + stride < end and _at(x, row + stride) - x0 < limit:
            row += stride
            stride *= 2
        else:
            row += 1
            stride = 1
    return row


@step
def _seek_either_way(x: Array, row: int, begin: int, end: int, x0: float, limit: float) -> int:
    """`_seek` for a closed edge, whose margin grows and shrinks with h and so can move it left."""
    while row > begin and _at(x, row - 1) - x0 >= limit:
        row -= 1
    return _seek(x, row, end, x0, limit)


@step
def _gives_way(x: Array, first: int, k: int, x0: float) -> bool:
    """Whether the row after the run of k from `first` is nearer than `first` itself."""
    return x0 - _at(x, first) > _at(x, first + k) - x0


@step
def _nearest_run(x: Array, first: int, last: int, k: int, x0: float) -> int:
    """The start, from `first` to `last`, of the k rows nearest to x0."""
    if first + WIDTH <= last:
        moves = _count_giving_way(x, first, k, x0)
        first += moves
        if moves < WIDTH:
            return first
    stride = 1
    while first < last and _gives_way(x, first, k, x0):
        leap = first + stride < last and _gives_way(x, first + stride, k, x0)
        first += stride if leap else 1
        stride = 2 * stride if leap else 1
    return first


@entry
def _search(
    x: Array,
    offsets: Array,
    targets: Array,
    target_offsets: Array,
    reach: tuple[Array, float, bool, bool],
    series: int,
    start: int,
    stop: int,
    h: Array,
    lo: Array,
    mid: Array,
    hi: Array,
    on_row: Array,
    flat: Array,
) -> None:
    neighbors, half_width, trailing, closed = reach
    margin = 1 + EDGE if closed else 1 - EDGE
    while start < stop:
        begin, end = offsets[series], offsets[series + 1]
        k = neighbors[series] if len(neighbors) else 0
        run = left = middle = right = flat_left = flat_right = begin
        last = min(stop, target_offsets[series + 1])
        for i in range(np.uint64(start), np.uint64(last)):
            x0 = targets[i]
            if middle + 1 < end and _at(x, middle) < x0 == _at(x, middle + 1):
                middle += 1
            else:
                middle = _seek(x, middle, end, x0, 0.0)
            settled = False
            if trailing:
                right = _seek(x, right, end, x0, _TINY)
                if k:
                    run = max(begin, right - k)
                    half_width = max(x0 - _at(x, run), 0.0)
            elif k:
                run = _nearest_run(x, run, end - k, k, x0)
                before, after = x0 - _at(x, run), _at(x, run + k - 1) - x0
                half_width = max(before, after)
                if k > 2 and not closed:
                    # Without ties at its ends, the window is the run less the rows at distance h.
                    radius = half_width * margin
                    first, stop_row = run + (before > radius), run + k - (after >= radius)
                    inner = max(x0 - _at(x, run + 1), _at(x, run + k - 2) - x0)
                    settled = inner < radius and first >= left and stop_row >= right
                    if settled:
                        left, right = first, stop_row
            if not settled:
                radius = half_width * margin
                left = _seek_either_way(x, left, begin if closed else left, end, x0, -radius)
                if not trailing:
                    least = begin if closed else right
                    right = _seek_either_way(x, right, least, end, x0, max(radius, _TINY))

            h[i], lo[i], mid[i], hi[i] = half_width, left, middle, right
            on_row[i] = middle < end and _at(x, middle) == x0
            flat[i] = all_at_edge = k > 0 and (half_width == 0 or left >= right)
            if all_at_edge:
                radius = half_width * (1 + EDGE)
                flat_left = _seek_either_way(x, flat_left, begin, end, x0, -radius)
                limit = max(0.0 if trailing else radius, _TINY)
                flat_right = _seek_either_way(x, flat_right, begin, end, x0, limit)
                h[i], lo[i], hi[i] = half_width or 1.0, flat_left, flat_right
        start = last
        series += 1
