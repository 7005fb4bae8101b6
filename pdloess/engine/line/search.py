"""The window search in linear time: as the target moves right, so does every edge."""

from collections.abc import Callable, Sequence

import numpy as np

from .. import threads
from ..kernels import EDGE
from ..method import Method
from ..segments import Array, Points, slices
from ..simd.jit import entry, frozen, step
from ..simd.lanes import (
    LOOKAHEAD,
    Count,
    Index,
    Lanes,
    Mask,
    Memory,
    Sum,
    maximum,
    repeat,
    traced,
    when,
    where,
)
from ..simd.target import WIDTH
from .windows import Nearest, Window, Windows

_SLICE = 2**16
_TINY = float(np.finfo(float).tiny)
#: How far the edges of a vector of targets may move for `_scan`.
_REACH = 2 * WIDTH


def search(rows: Points, targets: Points, window: Window, method: Method) -> Windows:
    windows = Windows.empty(targets.x)
    # One kernel serves both kinds of window: a radius has no k.
    k, h = (window.k, 0.0) if isinstance(window, Nearest) else (np.zeros(0, np.int64), window.h)
    reach = frozen(k), h, method.trailing, method.kernel.closed
    inputs = [*map(frozen, (rows.x, rows.offsets, targets.x, targets.offsets)), reach]

    def search_slice(part: slice) -> None:
        series = int(targets.offsets.searchsorted(part.start, "right")) - 1
        _search(*inputs, series, part.start, part.stop, windows[1:-2])

    threads.run(search_slice, slices(len(targets.x), _SLICE), method.workers)
    return windows


@step
def _at(x: Array, row: int) -> float:
    # An unsigned index spares the test for counting from the end.
    return x[np.uint64(row)]


@traced
def _count_below(x: Memory, row: Index, x0: Lanes, limit: Lanes) -> Index:
    return (x.load(row) - x0 < limit).count()


def _give_way(x: Memory, first: Index, k: Index, x0: Lanes) -> Mask:
    return x0 - x.load(first) > x.load(first + k) - x0


@traced
def _count_giving_way(x: Memory, first: Index, k: Index, x0: Lanes) -> Index:
    return _give_way(x, first, k, x0).count()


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


@traced
def _scan(
    x: Memory,
    end: Index,
    k: Index,
    run: Index,
    middle: Index,
    targets: Memory,
    start: Index,
    stop: Index,
    out: Sequence[Memory],
) -> Index:
    """The usual case, a vector at a time. Returns the first target that it cannot settle.

    All lanes count from the same rows, so none waits for the one before. Without ties at its
    ends, a window is then the run of k less the rows at distance h.
    """
    i, last_run, last_middle = Count(start), Count(run), Count(middle)

    def seek(hint: Index, last: Index, passes: Callable[[Index, Lanes], Mask]) -> list[Index]:
        first = hint.at_most(last - _REACH)
        x.prefetch(first + LOOKAHEAD)
        steps = range(0, _REACH, WIDTH)
        rows = [first + sum(passes(first + j, one).count() for j in steps) for one in singly]
        found = Lanes.from_indices(rows)
        known.set(where((found < first + _REACH) | found.equals(last), known.value, 0.0))
        return rows

    with repeat() as go_on_if:
        count = stop - i.value
        go_on_if(count)
        x0, known = targets.load(i.value, count), Sum(where(Mask.first(count), 1.0, 0.0))
        singly = [targets[i.value + (count - 1).at_most(lane)] for lane in range(WIDTH)]
        runs = seek(last_run.value, end - k, lambda row, x0: _give_way(x, row, k, x0))
        x.prefetch(runs[0] + k + LOOKAHEAD)
        before, second = (x0 - x.gather([row + j for row in runs]) for j in (0, 1))
        after, last_but_one = (x.gather([row + k - j for row in runs]) - x0 for j in (1, 2))
        h, first = maximum(before, after), Lanes.from_indices(runs)
        radius = h * (1 - EDGE)
        lo = where(before > radius, first + 1.0, first)
        hi = where(after < radius, first, first - 1.0) + k

        own, room = last_middle.value + 1, end - last_middle.value - 1
        mid, on_row = Sum(Lanes.of(np.arange(0.0, WIDTH)) + own), Sum(1.0)
        following = (x.load(own - 1, room) < x0) & x.load(own, room).equals(x0) & Mask.first(room)
        with when(count.at_most(WIDTH) - following.leading()):
            middles = seek(last_middle.value, end, lambda row, x0: x.load(row) < x0)
            mid.set(Lanes.from_indices(middles))
            at_mid = x.gather([row.at_most(end - 1) for row in middles])
            on_row.set(where(at_mid.equals(x0), 1.0, 0.0))

        for field, value in zip(out, (h, lo, mid.value, hi, on_row.value, Lanes.of(0.0))):
            field.store(i.value, value, count)
        for field in (targets, *out):
            field.prefetch(i.value + LOOKAHEAD)
        done = ((known.value > 0.0) & (maximum(second, last_but_one) < radius)).leading()
        i.add(done)
        go_on_if(done - (WIDTH - 1))
        last_run.set(runs[-1])
        last_middle.set(mid.value.index(WIDTH - 1))
    return i.value


def find_windows(
    x: Array,
    offsets: Array,
    targets: Array,
    target_offsets: Array,
    reach: tuple[Array, float, bool, bool],
    series: int,
    start: int,
    stop: int,
    out: tuple[Array, ...],
) -> None:
    neighbors, half_width, trailing, closed = reach
    margin = 1 + EDGE if closed else 1 - EDGE
    h, lo, mid, hi, on_row, flat = out
    while start < stop:
        begin, end = offsets[series], offsets[series + 1]
        k = neighbors[series] if len(neighbors) else 0
        run = left = middle = right = flat_left = flat_right = begin
        last = min(stop, target_offsets[series + 1])
        i, patience = start, 1
        usual = k > 2 and end - begin >= k + _REACH and not (trailing or closed)
        scan_from = i + 1 if usual else last
        while i < last:
            if i >= scan_from:
                found = _scan(x, end, k, run, middle, targets, i, last, out)
                # Where it fails, as among ties or sparse targets, it is tried ever more rarely.
                patience = 1 if found - i >= WIDTH // 2 else min(2 * patience, 256)
                scan_from = found + patience
                if found > i:
                    i, left, middle, right = found, lo[found - 1], mid[found - 1], hi[found - 1]
                    run = max(run, left - 1)
                    continue
            x0 = targets[i]
            if middle + 1 < end and _at(x, middle) < x0 == _at(x, middle + 1):
                middle += 1
            else:
                middle = _seek(x, middle, end, x0, 0.0)
            if trailing:
                right = _seek(x, right, end, x0, _TINY)
                if k:
                    run = max(begin, right - k)
                    half_width = max(x0 - _at(x, run), 0.0)
            elif k:
                run = _nearest_run(x, run, end - k, k, x0)
                before, after = x0 - _at(x, run), _at(x, run + k - 1) - x0
                half_width = max(before, after)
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
            i += 1
        start = last
        series += 1


_search = entry(find_windows)
