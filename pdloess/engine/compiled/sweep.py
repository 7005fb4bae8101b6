"""The sweep: every local fit from running power sums, in time linear in rows plus targets.

Targets that lie within about h of each other form a *block*, with one centre for the powers and
one anchor row inside all of their windows. A block is worked off in *tiles*, small enough that the
running sums at each window's left edge, target and right edge fit in the cache.
"""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

from .. import threads
from ..segments import Array, slices
from ..terms import Local, Rows
from ..windows import Windows
from .jit import Variant, aligned, frozen, kernel, step
from .lanes import WIDTH
from .moments import Frame, add_rows, record_size, solve, tabulate

#: The widest block, in units of h. The squared kernel of a variance cancels more.
BLOCK_WIDTH, VARIANCE_BLOCK_WIDTH = 1.0, 0.4
_TILE_ROWS = 56
_SUM_ROWS = 1024
_SLICE = 2**15
_EPSILON = float(np.finfo(float).eps)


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
    size = max(_SLICE, int((windows.hi[sample] - windows.lo[sample]).max()) // 5)
    pairs = -(-count // (2 * size))
    parts = slices(count, size if count <= size else -(-count // (2 * pairs)))
    threads.run(lambda p: compiled(*inputs, p.start, p.stop, deriv, out, trusted), parts, workers)
    return trusted


def find_blocks(windows: Windows) -> Array:
    """Where each block starts, and where the last one ends."""
    starts = np.zeros(len(windows.x0) + 1, np.int64)
    return starts[: _mark_blocks(frozen(windows), starts) + 1]


@kernel
def _mark_blocks(windows: Windows, starts: Array) -> int:
    count, stop = 0, len(windows.x0)
    while starts[count] < stop:
        starts[count + 1] = _block_end(windows, starts[count], stop, BLOCK_WIDTH)
        count += 1
    return count


@step
def _block_end(windows: Windows, first: int, stop: int, width: float) -> int:
    x0, h, lo, mid, hi, _, flat, _ = windows
    shared = min(mid[first], hi[first] - 1)
    narrowest = h[first]
    for i in range(np.uint64(first + 1), np.uint64(stop)):
        before = i - np.uint64(1)
        narrowest = min(narrowest, h[i])
        if (
            (lo[i] > shared)
            | (x0[i] - x0[first] > width * narrowest)
            | (flat[i] != flat[first])
            | (lo[i] < lo[before])
            | (mid[i] < mid[before])
            | (hi[i] < hi[before])
        ):
            return np.int64(i)  # type: ignore[return-value]
    return stop


@step
def _tile_end(windows: Windows, first: int, stop: int) -> int:
    lo, mid, hi = windows.lo, windows.mid, windows.hi
    end = first
    stride = WIDTH
    while end < stop:
        i = min(end + stride, stop) - 1
        if max(lo[i] - lo[first], mid[i] - mid[first], hi[i] - hi[first]) <= _TILE_ROWS:
            end = i + 1
        elif end == first:
            stride = 1
        else:
            break
    return end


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
    start, stop = windows.lo[first], windows.hi[last]
    centre = windows.x0[first] / 2 + windows.x0[last] / 2
    scale = 1 / windows.h[first]
    extent = max(centre - x[start], x[stop - 1] - centre) * scale
    rounding = _EPSILON * (1 + np.sqrt(stop - start) / 64)
    return Frame(centre, scale, level, highest - lowest, rounding, extent)


@step
def _copy(memory: Array, source: int, target: int, size: int) -> None:
    for j in range(size):
        memory[np.uint64(target + j)] = memory[np.uint64(source + j)]


@cache
def _sweep_for(variant: Variant) -> Any:
    code, size = variant.code, record_size(variant)
    width = VARIANCE_BLOCK_WIDTH if variant.variance else BLOCK_WIDTH
    # Places in the scratch memory: three tables, an empty record, the running records for targets
    # and right edges, and each tile's record for its last left edge.
    left_table, mid_table, right_table, zero = (j * (_TILE_ROWS + 1) * size for j in range(4))
    mid_record, right_record, left_records = zero + size, zero + 2 * size, zero + 3 * size

    def sweep(
        rows: Rows, windows: Windows, start: int, stop: int, deriv: int, out: Local, trusted: Array
    ) -> None:
        lo, mid, hi = windows.lo, windows.mid, windows.hi
        tiles = np.empty(stop - start + 1, np.int32)
        memory = aligned(left_records + 64 * size)

        def add(frame: Frame, start: int, stop: int, record: int) -> None:
            for row in range(start, stop, _SUM_ROWS):
                add_rows(code, rows, frame, row, min(row + _SUM_ROWS, stop), memory, record)

        end = start
        while end < stop:
            first, end = end, _block_end(windows, end, stop, width)
            if windows.flat[first] or lo[first] == hi[first]:
                continue
            frame = _frame(rows, windows, first, end - 1)
            count, tiles[0] = 0, first
            while tiles[count] < end:
                tiles[count + 1] = _tile_end(windows, np.int64(tiles[count]), end)
                count += 1
            if left_records + count * size > len(memory):
                memory = aligned(left_records + 2 * count * size)
            for j in range(3 * size):
                memory[zero + j] = 0.0

            # Rows leave on the left, so those sums run backwards and nothing is ever subtracted.
            anchor = left = middle = right = np.int64(mid[first])
            source = zero
            for tile in range(count - 1, -1, -1):
                record, edge = left_records + tile * size, lo[tiles[tile + 1] - 1]
                _copy(memory, source, record, size)
                add(frame, edge, left, record)
                source, left = record, edge

            for tile in range(count):
                a, b = tiles[tile], tiles[tile + 1] - 1
                record = left_records + tile * size
                tabulate(
                    code, rows, frame, lo[b] - 1, lo[b] - lo[a], -1, memory, record, left_table
                )
                add(frame, middle, mid[a], mid_record)
                tabulate(
                    code, rows, frame, mid[a], mid[b] - mid[a], 1, memory, mid_record, mid_table
                )
                middle = mid[b]
                if right == anchor and middle <= hi[a]:
                    _copy(memory, mid_record, right_record, size)
                    right = middle
                add(frame, right, hi[a], right_record)
                tabulate(
                    code, rows, frame, hi[a], hi[b] - hi[a], 1, memory, right_record, right_table
                )
                right = hi[b]
                tables = (
                    left_table + lo[b] * size,
                    mid_table - mid[a] * size,
                    right_table - hi[a] * size,
                )
                for i in range(a, b + 1, WIDTH):
                    solve(code, windows, frame, i, b + 1 - i, memory, tables, deriv, out, trusted)

    return kernel(sweep, code)
