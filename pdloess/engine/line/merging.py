"""A cover of a few panels, made to measure, for many targets with much the same window.

The tree covers a window with dozens of panels, and with loose rows beside each edge. Merging those
costs about as much as fitting a vector of targets to them, so it pays where more share them.
"""

from functools import cache
from typing import NamedTuple

from ..segments import Array
from ..simd.jit import Part, step
from ..simd.target import WIDTH
from ..terms import Rows, Variant
from .panels import LEAF, SOUND, Panels, summariser
from .windows import Windows

#: The most targets that share a cover, and the most panels that it may try.
TARGETS, PANELS = 64 if WIDTH == 8 else 40, 12


class Room(NamedTuple):
    """What a job's covers are written to."""

    ranges: Array
    chosen: Array
    #: For `summarise`, and the number of the first panel that it may overwrite.
    source: Array
    spare: int


@step
def _middle(x: Array, start: int, stop: int) -> int:
    """The first row beyond the middle of their extent, which is not the first of all."""
    low, high, centre = start, stop - 1, x[start] / 2 + x[stop - 1] / 2
    while high - low > 1:
        row = (low + high) // 2
        low, high = (row, high) if x[row] <= centre else (low, row)
    return high


@cache
def coverer(variant: Variant) -> Part:
    summarise = summariser(variant)

    def cover(
        rows: Rows, panels: Panels, windows: Windows, first: int, last: int, room: Room
    ) -> tuple[int, int]:
        """Like `panels.cover`, with new panels. It gives -1 if it fails."""
        ranges, chosen, source, spare = room
        x, range_count, panel_count, tried = rows.x, 0, 0, 0
        ranges[0] = windows.lo[first]
        for side in range(2):
            start = windows.mid[last] + 1 if side else windows.lo[last]
            stop = end = windows.hi[first] if side else windows.mid[first]
            while stop - start > LEAF // 2 and tried < PANELS:
                if end - start > LEAF // 2:
                    panel, tried = spare + panel_count, tried + 1
                    # Rows that bunch up at one end would not make a sound panel.
                    low, median, high = x[start], x[(start + end) // 2], x[end - 1]
                    whole = min(median - low, high - median) >= 0.01 * (high - low)
                    if whole:
                        summarise(rows, panels, start, end, len(panels.levels) - 1, panel, source)
                    if not (whole and panels.table[panel, SOUND]):
                        end = _middle(x, start, end)  # which parts two clusters
                        continue
                    if ranges[2 * range_count] < start:
                        ranges[2 * range_count + 1] = start
                        range_count += 1
                    ranges[2 * range_count], chosen[panel_count] = end, panel
                    panel_count += 1
                start, end = end, stop
        ranges[2 * range_count + 1] = windows.hi[last]
        return range_count + 1 if tried < PANELS else -1, panel_count

    return Part(cover)
