"""The stacked sweep, in place, for series whose windows do not depend on what they are missing.

That holds for a radius, and for complete series. A missing value is then just a row of weight 0.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..segments import Array, Points
from ..simd.jit import aligned_empty, entry, frozen
from ..simd.lanes import Index, Memory, Sum, loop, traced, where
from ..simd.target import WIDTH, WIDTH_BITS
from ..terms import Local, Outcome, Variant, Wanted
from . import views
from .rounds import Rounds, count_if, doubts_in, reweigh
from .stack import Found, Scratch, new_scratch, strip_sweeper
from .views import STRIP, View, consecutive, count_finite, place, read, write
from .windows import Windows

_JOB_STEPS = 2**14
#: A series' count of finite values turns into its outcome, which for none is `Outcome.EMPTY`.
_DONE, _LEFT = int(Outcome.DONE), int(Outcome.LEFT)


class MaskedSmoother:
    """Fits ``y[..., positions]`` at its own x, which is `rows`.

    It leaves series that have under `least` values.
    """

    def __init__(
        self,
        positions: Array,
        rows: Points,
        windows: Windows,
        variant: Variant,
        iterations: int,
        least: int,
    ) -> None:
        self.positions, self.variant, self.is_robust = positions, variant, iterations > 0
        self.inputs = frozen(rows.x), frozen(rows.offsets), frozen(windows), iterations, least

    def series_per_job(self, series: int) -> int:
        """Return the size of a job. Each expands the kernel anew, so they are few and large."""
        most = _JOB_STEPS // len(self.positions)
        return STRIP * max(1, int(np.clip(series // (8 * STRIP), most // 8, most)))

    def apply(self, y: Array, out: Array, z: Array | None) -> Array:
        """Fill `out` and any `z` at the positions, and return each series' `Outcome`."""
        y = y if y.flags.aligned else y.copy(order="K")
        axes, n = views.memory_order(y), len(self.positions)
        cells = views.all_cells(y, axes)
        source, sink = (views.view_of(array, cells, self.positions) for array in (y, out))
        z_sink = View(np.empty(0), *sink[1:])
        if z is not None:
            z_sink = views.view_of(z, cells, self.positions)

        found = Found.like(Local.empty(n, self.variant.degree, Wanted(weight=self.is_robust)), 1)
        sizes = (found.local.weight.size,) * 2 + (n * STRIP * (z is not None),)
        rounds = Rounds._make(map(aligned_empty, sizes))
        memory = aligned_empty(n * STRIP), found, rounds, new_scratch(n, n, self.variant)
        outcome, doubts = np.empty(len(source.series)), np.empty(WIDTH)
        compiled = _kernel_for(self.variant, self.is_robust)
        compiled(frozen(source), sink, z_sink, *self.inputs, outcome, *memory, doubts)
        return views.per_series(outcome, y, axes)


@traced
def _mask(strip: Memory, part: Index, n: Index, stack: Memory) -> None:
    with loop(0, n) as row:
        y = strip.load(place(strip, row, part))
        stack.store(row * 3 * WIDTH, where(abs(y) < np.inf, y, 0.0))
        stack.store((row * 3 + 1) * WIDTH, where(abs(y) < np.inf, 1.0, 0.0))


@traced
def _collect(found: Found, least: Memory, strip: Memory, part: Index, doubts: Memory) -> None:
    """Put the results in place of y."""
    doubt = Sum(doubts.load(0))
    with loop(0, found.trusted.size.halved(WIDTH_BITS)) as row:
        y, value = strip.load(place(strip, row, part)), found.local.value.load(row * WIDTH)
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
        iterations: int,
        least: int,
        outcome: Array,
        strip: Array,
        found: Found,
        rounds: Rounds,
        scratch: Scratch,
        doubts: Array,
    ) -> None:
        n, expand = len(x), iterations >= 0
        source_runs = consecutive(source.positions, 0, n)
        sink_runs = consecutive(sink.positions, 0, n)
        for first in range(0, len(outcome), STRIP):
            adjacent = consecutive(source.series, first, first + STRIP) // STRIP
            read(source, first, adjacent, source_runs, strip)
            count_finite(strip, n, outcome, first)
            for part in range(0, STRIP, WIDTH):
                counts = outcome[first + part : first + part + WIDTH]
                for lane in range(WIDTH):
                    doubts[lane] = 0 < counts[lane] < least
                for done in range(iterations + 1):
                    hopeful = False
                    for lane in range(WIDTH):
                        hopeful |= counts[lane] > 0 and doubts[lane] == 0
                    if not hopeful:
                        break
                    if done == 0:
                        _mask(strip, part, n, scratch.strip)
                    sweep_strip(x, windows, expand, np.int64(0), found, scratch)
                    expand = False
                    if robust and done < iterations:
                        reweigh(strip, part, groups, done, found, rounds, scratch.strip, doubts)
                _collect(found, rounds.least, strip, part, doubts)
                for lane in range(WIDTH):
                    for row in range(n if len(rounds.z) and not counts[lane] else 0):
                        rounds.z[part * n + row * WIDTH + lane] = np.nan
                    if counts[lane]:
                        counts[lane] = _LEFT if doubts[lane] else _DONE
            adjacent = consecutive(sink.series, first, first + STRIP) // STRIP
            write(sink, first, adjacent, sink_runs, strip)
            if robust and len(rounds.z):
                adjacent = consecutive(z_sink.series, first, first + STRIP) // STRIP
                write(z_sink, first, adjacent, consecutive(z_sink.positions, 0, n), rounds.z)

    return entry(sweep_masked, variant.code)
