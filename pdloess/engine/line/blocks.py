"""Blocks: runs of targets within about h of each other.

A block has one centre for its power sums, and one anchor row that lies in all of its windows.
"""

import numpy as np

from ..segments import Array
from ..simd.jit import entry, frozen, step
from ..simd.lanes import LOOKAHEAD, Count, Index, Lanes, Mask, Memory, Sum, minimum, repeat, traced
from ..simd.target import WIDTH
from .normal import BLOCK_WIDTH, Frame, rounding_error
from .windows import Windows

_rounding_error = step(rounding_error)


def find_blocks(windows: Windows) -> Array:
    """Where each block starts, and where the last one ends."""
    starts = np.zeros(len(windows.x0) + 1, np.int64)
    return starts[: _mark_blocks(frozen(windows), starts) + 1]


@entry
def _mark_blocks(windows: Windows, starts: Array) -> int:
    count, stop = 0, len(windows.x0)
    while starts[count] < stop:
        starts[count + 1] = block_end(windows, starts[count], stop, BLOCK_WIDTH)
        count += 1
    return count


@traced
def block_end(windows: Windows[Memory], first: Index, stop: Index, width: Lanes) -> Index:
    x0, h, lo, mid, hi, _, flat, _, _ = windows
    shared = Lanes.of(mid.index(first).at_most(hi.index(first) - 1))
    end, narrowest = Count(first + 1), Sum(h[first])
    with repeat() as go_on_if:
        i, count = end.value, stop - end.value
        for field in (x0, h, lo, mid, hi, flat):
            field.prefetch(i + LOOKAHEAD)
        # Each lane knows only of the h that it has seen, which will do.
        narrowest.set(minimum(narrowest.value, h.load(i, count)))
        joins = Mask.first(count) & (lo.load(i, count) <= shared)
        joins &= x0.load(i, count) - x0[first] <= width * narrowest.value
        joins &= flat.load(i, count).equals(flat[first])
        for edge in (lo, mid, hi):
            joins &= edge.load(i - 1, count) <= edge.load(i, count)
        go_on_if(joins.count() - (WIDTH - 1))
        end.add(WIDTH)
    return end.value + joins.leading()


@step
def frame_of(
    x: Array, windows: Windows, first: int, last: int, level: float, y_range: float
) -> Frame:
    start, stop = windows.lo[first], windows.hi[last]
    centre = windows.x0[first] / 2 + windows.x0[last] / 2
    scale = 1 / windows.h[first]
    extent = max(centre - x[start], x[stop - 1] - centre) * scale
    return Frame(centre, scale, level, y_range, _rounding_error(stop - start), extent)
