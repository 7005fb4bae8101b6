"""The sweep: every local fit from running power sums, in time linear in rows plus targets.

On each side of a target x0 the kernel is a polynomial in t, ``even(t) + odd(t)`` to the right and
``even(t) - odd(t)`` to the left. So every sum that the normal equations need is a combination of
the power sums ``sum(w t ** m)`` and ``sum(w y t ** m)`` over the two halves of the window. As x0
moves, rows only enter and leave those halves. Updating such sums is the idea of Seifert,
Brockmann, Engel and Gasser (1994). Its known fault is rounding, which three things prevent here.

1. A *block* of nearby targets has its own origin for t and y, so powers stay near 1 (`blocks`).
2. Sums run outwards from an *anchor* row that is in all of the block's windows: L to the left
   edge, M to the target and R to the right edge. The left half is L + M and the right R - M, so
   their sum is R + L and their difference R - L - 2 M. No row outside a window is ever in its sums.
3. Each target's error is estimated (`normal`), and a doubtful one is refitted (`refit`).

A block is worked off in *tiles*, small enough that their tables of L, M and R fit in the cache.
"""

from collections.abc import Callable
from functools import cache
from itertools import accumulate
from typing import Any

import numpy as np

from .. import threads
from ..segments import Array, even_slices
from ..simd.jit import aligned_empty, entry, frozen, step
from ..simd.target import WIDTH
from ..terms import Local, Rows, Variant
from .blocks import block_end, frame_of
from .moments import BATCH, add_rows, record_size, solve, tabulate
from .normal import Frame, WindowSums, block_width
from .windows import Windows

#: Three tables of this many records fill about the first-level cache.
_TILE_ROWS = 88
_TABLE_RECORDS = _TILE_ROWS + WIDTH
#: Long runs are summed in pieces, which keeps rounding errors from piling up.
_SUM_ROWS = 1024
#: After so many tiles that are not trusted, only one in so many is tried.
_PATIENCE = 16
#: The fewest targets that are worth a job for a thread.
_SLICE = 2**15


def sweep(
    rows: Rows, windows: Windows, variant: Variant, deriv: int, out: Local, workers: int | None
) -> Array:
    """Fill `out`, and mark the targets whose results can be trusted."""
    count = len(windows.x0)
    trusted = np.zeros(count, bool)
    compiled, inputs = _sweep_for(variant), (frozen(rows), frozen(windows))
    # Each slice sums a whole window afresh, so slices grow with the windows. They depend on the
    # data alone: the number of threads changes no bit.
    sample = slice(None, None, 1024)
    widest = int((windows.hi[sample] - windows.lo[sample]).max())
    size = max(_SLICE, min(widest // 3, count // 8))

    def sweep_slice(part: slice) -> None:
        start, room = part.start, usual_tiles(part.stop - part.start)
        while start < part.stop:
            memory = new_memory(variant, room)
            start, room = compiled(*inputs, start, part.stop, deriv, out, trusted, *memory)

    threads.run(sweep_slice, even_slices(count, size), workers)
    return trusted


def usual_tiles(targets: int) -> int:
    return 16 + 3 * targets // (2 * _TILE_ROWS)


def new_memory(variant: Variant, tiles: int) -> tuple[Array, Array]:
    """Scratch for blocks of up to so many tiles."""
    size = _places(variant)[-1] + tiles * record_size(variant)
    return np.empty(tiles + 1, np.int32), aligned_empty(size)


def _places(variant: Variant) -> list[int]:
    """Where the parts of the scratch memory start.

    They are three tables, the halves of each lane's window, a batch of targets' sums, an empty
    record, the running records for targets and right edges, and each tile's for its last left edge.
    """
    size, sums = record_size(variant), BATCH * sum(WindowSums.counts(variant))
    return list(
        accumulate([0, *[_TABLE_RECORDS * size] * 3, 2 * WIDTH * size, sums, size, size, size])
    )


@step
def _tile_end(windows: Windows, first: int, stop: int) -> int:
    lo, mid, hi = windows.lo, windows.mid, windows.hi
    end = first
    stride = WIDTH
    while end < stop:
        i = min(end + stride, stop) - 1
        if max(lo[i] - lo[first], mid[i] - mid[first], hi[i] - hi[first]) < _TILE_ROWS:
            end = i + 1
        elif end == first:
            stride = 1
        else:
            break
    return end


@step
def _find_tiles(windows: Windows, first: int, stop: int, tiles: Array) -> int:
    """Count a block's tiles, and note their boundaries as far as there is room."""
    count, tiles[0] = 0, first
    while first < stop:
        first = _tile_end(windows, first, stop)
        count += 1
        tiles[min(count, len(tiles) - 1)] = first
    return count


@step
def _frame(rows: Rows, windows: Windows, first: int, last: int) -> Frame:
    """The frame of a block. Its level is NaN if its windows share no row that has weight."""
    x, y, weight, _ = rows
    several = len(weight) > 1
    start, stop = windows.lo[last], windows.hi[first]
    level, heaviest, lowest, highest = np.nan, 0.0, np.inf, -np.inf
    for probe in range(max(4, stop - start)):
        if probe >= 4 and heaviest > 0:
            break
        row = start + ((stop - start) * probe // 4 if probe < 4 else probe)
        if weight[row * several] > 0:
            lowest, highest = min(lowest, y[row]), max(highest, y[row])
            if weight[row * several] > heaviest:
                level, heaviest = y[row], weight[row * several]
    return frame_of(x, windows, first, last, level, highest - lowest)


@step
def _copy(memory: Array, source: int, target: int, size: int) -> None:
    for j in range(size):
        memory[np.uint64(target + j)] = memory[np.uint64(source + j)]


@cache
def _sweep_for(variant: Variant) -> Callable[..., Any]:
    code, size = variant.code, record_size(variant)
    width = block_width(variant)
    left_table, mid_table, right_table, halves, sums, zero, *records = _places(variant)
    mid_record, right_record, left_records = records

    def sweep(
        rows: Rows,
        windows: Windows,
        start: int,
        stop: int,
        deriv: int,
        out: Local,
        trusted: Array,
        tiles: Array,
        memory: Array,
    ) -> tuple[int, int]:
        """Returns how far it got and, if it stopped short, the tiles that it needs room for."""
        lo, mid, hi = windows.lo, windows.mid, windows.hi

        def add(frame: Frame, start: int, stop: int, record: int) -> None:
            for row in range(start, stop, _SUM_ROWS):
                add_rows(code, 1, rows, frame, row, min(row + _SUM_ROWS, stop), memory, record)

        end = start
        while end < stop:
            first, end = end, block_end(windows, end, stop, width)
            if windows.flat[first] or lo[first] == hi[first]:
                continue
            count = _find_tiles(windows, first, end, tiles)
            if count >= len(tiles):
                return first, count + count // 4
            frame = _frame(rows, windows, first, end - 1)
            for j in range(3 * size):
                memory[zero + j] = 0.0

            # Rows leave on the left, so those sums run backwards and nothing is ever subtracted.
            anchor = left = middle = right = int(mid[first])
            source = zero
            for tile in range(count - 1, -1, -1):
                record, edge = left_records + tile * size, lo[tiles[tile + 1] - 1]
                _copy(memory, source, record, size)
                if left - edge > _SUM_ROWS:
                    add(frame, edge, left, record)
                else:
                    add_rows(code, -1, rows, frame, edge, left, memory, record)
                source, left = record, edge

            # Each tile tabulates L, M and R for its targets' edges, and solves them.
            failures = 0
            for tile in range(count):
                a, b = tiles[tile], tiles[tile + 1] - 1
                if failures > _PATIENCE and tile % _PATIENCE:
                    continue
                record = left_records + tile * size
                tabulate(code, -1, rows, frame, lo[a], lo[b], memory, record, left_table)
                add(frame, middle, mid[a], mid_record)
                # Tabulating on to the next tile's first edges is cheaper than adding those rows.
                after = min(b + 1, end - 1)
                middle = min(mid[after], mid[a] + _TILE_ROWS)
                tabulate(code, 1, rows, frame, mid[a], middle, memory, mid_record, mid_table)
                if right == anchor and middle <= hi[a]:
                    _copy(memory, mid_record, right_record, size)
                    right = middle
                add(frame, right, hi[a], right_record)
                right = min(hi[after], hi[a] + _TILE_ROWS)
                tabulate(code, 1, rows, frame, hi[a], right, memory, right_record, right_table)
                tables = (
                    left_table - lo[a] * size,
                    mid_table - mid[a] * size,
                    right_table - hi[a] * size,
                    halves,
                    sums,
                )
                for i in range(a, b + 1, BATCH):
                    number = min(b + 1 - i, BATCH)
                    solve(code, windows, frame, i, number, memory, tables, deriv, out, trusted)
                failures = 0 if trusted[a] or trusted[(a + b) // 2] or trusted[b] else failures + 1
        return stop, 0

    return entry(sweep, variant.code)
