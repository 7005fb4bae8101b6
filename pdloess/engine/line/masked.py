"""The stacked sweep, in place, for series whose windows do not depend on what they are missing.

That holds for a radius, and for complete series. A missing value is then just a row of weight 0.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import threads
from ..scratch import empty
from ..segments import Array, Points, slices
from ..simd.jit import entry, frozen
from ..simd.lanes import Index, Lanes, Memory, Sum, loop, traced, where
from ..simd.target import WIDTH, WIDTH_BITS
from ..terms import Local, Variant, Wanted
from . import views
from .rounds import Rounds, count_if, doubts_in, reweigh
from .stack import Found, Scratch, new_scratch, strip_sweeper
from .views import STRIP, View, consecutive, count_finite, place, read, write
from .windows import Windows

_JOB_STEPS = 2**14


class Plan(NamedTuple):
    rounds: int
    #: Series with fewer values are left.
    least: int
    #: 1 for y less the curve.
    subtract: float


def smooth(
    y: Array,
    out: Array,
    z: Array | None,
    rows: Array,
    points: Points,
    windows: Windows,
    variant: Variant,
    plan: Plan,
    workers: int | None,
) -> Array:
    """Fit ``y[..., rows]`` at its own x, `points`, and mark the series that are left to do."""
    y = y if y.flags.aligned else y.copy(order="K")
    axes, n = views.memory_order(y), len(rows)
    cells = views.all_cells(y, axes)
    source, sink = frozen(views.view_of(y, cells, rows)), views.view_of(out, cells, rows)
    z_sink = View(np.empty(0), *sink[1:]) if z is None else views.view_of(z, cells, rows)
    compiled, left = _kernel_for(variant, plan.rounds > 0), np.empty(len(source.series))
    inputs = source, sink, z_sink, frozen(points.x), frozen(points.offsets), frozen(windows), plan

    def smooth_slice(part: slice) -> float:
        found = Found.like(Local.empty(n, variant.degree, Wanted(weight=plan.rounds > 0)), 1)
        sizes = (found.local.weight.size,) * 2 + (n * STRIP * (z is not None),)
        rounds = Rounds._make(empty(size, aligned=True) for size in sizes)
        memory = empty(n * STRIP, aligned=True), found, rounds, new_scratch(n, n, variant)
        compiled(*inputs, left, part.start, part.stop, *memory, np.empty(WIDTH))
        # Fitting a series here saves about as much as fitting one in vain costs.
        return float(np.count_nonzero(left[part] == 0) - np.count_nonzero(left[part] > 0))

    # Each job expands the kernel anew, so jobs are large unless that leaves too few for threads.
    strips = np.clip(len(left) // (8 * STRIP), _JOB_STEPS // (8 * n), _JOB_STEPS // n)
    jobs = slices(len(left), STRIP * max(1, int(strips)))
    for part in threads.try_out(smooth_slice, jobs, workers):
        left[part] = 1
    return views.per_series(left, y, axes) > 0


@traced
def _mask(strip: Memory, part: Index, n: Index, stack: Memory) -> None:
    with loop(0, n) as row:
        y = strip.load(place(strip, row, part))
        stack.store(row * 3 * WIDTH, where(abs(y) < np.inf, y, 0.0))
        stack.store((row * 3 + 1) * WIDTH, where(abs(y) < np.inf, 1.0, 0.0))


@traced
def _collect(
    found: Found, least: Memory, subtract: Lanes, strip: Memory, part: Index, doubts: Memory
) -> None:
    """Put the results in place of y."""
    doubt = Sum(doubts.load(0))
    with loop(0, found.trusted.size.halved(WIDTH_BITS)) as row:
        y, value = strip.load(place(strip, row, part)), found.local.value.load(row * WIDTH)
        value = where(subtract > 0.0, y - value, value)
        strip.store(place(strip, row, part), where(abs(y) < np.inf, value, np.nan))
        count_if(doubt, (abs(y) < np.inf) & doubts_in(found, least, row))
    doubts.store(0, doubt.value)


@cache
def _kernel_for(variant: Variant, robust: bool) -> Callable[..., Any]:
    sweep_strip = strip_sweeper(variant)

    def sweep_masked(
        source: View,
        sink: View,
        z_sink: View,
        x: Array,
        groups: Array,
        windows: Windows,
        plan: Plan,
        left: Array,
        start: int,
        stop: int,
        strip: Array,
        found: Found,
        rounds: Rounds,
        scratch: Scratch,
        doubts: Array,
    ) -> None:
        n, expand = len(x), start >= 0
        source_runs = consecutive(source.positions, 0, n)
        sink_runs = consecutive(sink.positions, 0, n)
        for first in range(start, stop, STRIP):
            adjacent = consecutive(source.series, first, first + STRIP) // STRIP
            read(source, first, adjacent, source_runs, strip)
            count_finite(strip, n, left, first)
            for part in range(0, STRIP, WIDTH):
                counts = left[first + part : first + part + WIDTH]
                for lane in range(WIDTH):
                    doubts[lane] = 0 < counts[lane] < plan.least
                for done in range(plan.rounds + 1):
                    hopeful = False
                    for lane in range(WIDTH):
                        hopeful |= counts[lane] > 0 and doubts[lane] == 0
                    if not hopeful:
                        break
                    if done == 0:
                        _mask(strip, part, n, scratch.strip)
                    sweep_strip(x, windows, expand, np.int64(0), found, scratch)
                    expand = False
                    if robust and done < plan.rounds:
                        reweigh(strip, part, groups, done, found, rounds, scratch.strip, doubts)
                _collect(found, rounds.least, plan.subtract, strip, part, doubts)
                for lane in range(WIDTH):
                    for row in range(n if len(rounds.z) and not counts[lane] else 0):
                        rounds.z[part * n + row * WIDTH + lane] = np.nan
                    counts[lane] = doubts[lane] if counts[lane] else -1
            adjacent = consecutive(sink.series, first, first + STRIP) // STRIP
            write(sink, first, adjacent, sink_runs, strip)
            if robust and len(rounds.z):
                adjacent = consecutive(z_sink.series, first, first + STRIP) // STRIP
                write(z_sink, first, adjacent, consecutive(z_sink.positions, 0, n), rounds.z)

    return entry(sweep_masked)
