"""The stacked sweep, in place, for series whose windows do not depend on what they are missing.

That holds for a radius. A missing value is then just a row of weight 0.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from .. import threads
from ..scratch import empty
from ..segments import Array, slices
from ..simd.jit import entry, frozen
from ..simd.lanes import WIDTH, Index, Lanes, Memory, Sum, loop, traced, where
from ..terms import Local, Variant, Wanted
from . import views
from .blocks import block_width
from .stack import Found, Scratch, new_scratch, sweep_strip
from .views import STRIP, View, consecutive, count_finite, read, write
from .windows import Windows

_JOB_STEPS = 2**15


def smooth(
    y: Array,
    out: Array,
    rows: Array,
    x: Array,
    windows: Windows,
    variant: Variant,
    subtract: bool,
    workers: int | None,
) -> Array:
    """Fit ``y[..., rows]`` at its own `x`, and mark the series that are left to do otherwise."""
    y = y if y.flags.aligned else y.copy(order="K")
    axes, n = views.memory_order(y), len(rows)
    cells = views.all_cells(y, axes)
    source, sink = frozen(views.view_of(y, cells, rows)), views.view_of(out, cells, rows)
    compiled, left = _kernel_for(variant), np.empty(len(source.series))
    inputs = source, sink, frozen(x), frozen(windows), float(subtract), left

    def smooth_slice(part: slice) -> None:
        found = Found.like(Local.empty(n, variant.degree, Wanted()), 1)
        memory = empty(n * STRIP, aligned=True), found, new_scratch(n, n, variant)
        compiled(*inputs, part.start, part.stop, *memory)

    threads.run(smooth_slice, slices(len(left), STRIP * max(1, _JOB_STEPS // n)), workers)
    return views.per_series(left, y, axes) > 0


@traced
def _mask(strip: Memory, part: Index, n: Index, stack: Memory) -> None:
    with loop(0, n) as row:
        y = strip.load(row * STRIP + part)
        stack.store(row * 3 * WIDTH, where(abs(y) < np.inf, y, 0.0))
        stack.store((row * 3 + 1) * WIDTH, where(abs(y) < np.inf, 1.0, 0.0))


@traced
def _collect(
    found: Found,
    subtract: Lanes,
    strip: Memory,
    part: Index,
    n: Index,
    left: Memory,
    first: Index,
) -> None:
    """Put the results in place of y. `left` holds counts of values, and gets those of doubts."""
    doubts, count = Sum(), left.load(first + part)
    with loop(0, n) as row:
        value, trusted = found.local.value.load(row * WIDTH), found.trusted.load(row * WIDTH)
        y = strip.load(row * STRIP + part)
        value = where(subtract > 0.0, y - value, value)
        strip.store(row * STRIP + part, where(abs(y) < np.inf, value, np.nan))
        doubts.add(where(abs(y) < np.inf, 1.0 - trusted, 0.0))
    # Sparse series may need a warning, which takes their own windows.
    left.store(first + part, where(count * 2.0 < n, count, doubts.value))


@cache
def _kernel_for(variant: Variant) -> Callable[..., Any]:
    code, width = variant.code, block_width(variant)

    def sweep_masked(
        source: View,
        sink: View,
        x: Array,
        windows: Windows,
        subtract: float,
        left: Array,
        start: int,
        stop: int,
        strip: Array,
        found: Found,
        scratch: Scratch,
    ) -> None:
        n, expand = len(x), True
        source_runs, sink_runs = (
            consecutive(source.positions, 0, n),
            consecutive(sink.positions, 0, n),
        )
        for first in range(start, stop, STRIP):
            adjacent = consecutive(source.series, first, first + STRIP) // STRIP
            read(source, first, adjacent, source_runs, strip)
            count_finite(strip, n, left, first)
            for part in range(0, STRIP, WIDTH):
                most = 0.0
                for lane in range(WIDTH):
                    most = max(most, left[first + part + lane])
                if 2 * most >= n:
                    _mask(strip, part, n, scratch.strip)
                    sweep_strip(code, width, x, windows, expand, 0, found, scratch)
                    expand = False
                _collect(found, subtract, strip, part, n, left, first)
            adjacent = consecutive(sink.series, first, first + STRIP) // STRIP
            write(sink, first, adjacent, sink_runs, strip)

    return entry(sweep_masked, code)
