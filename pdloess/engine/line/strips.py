"""The kernel of the shared smoother. Lanes are series, taken a strip at a time."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import threads
from ..polynomials import dot, times_powers
from ..segments import Array, slices
from ..simd.jit import aligned_empty, entry, frozen
from ..simd.lanes import Constant, Index, Lanes, Memory, Sum, loop, traced, when, where
from ..simd.target import WIDTH
from ..terms import Variant
from .outwards import sum_outwards
from .views import PARTS, STRIP, View, consecutive, count_finite, place, read, write

_JOB_STEPS = 2**15


class Sweep[Field = Array](NamedTuple):
    """Estimates as dot products with the power sums to the left edge, target and right edge."""

    x: Field
    weight: Field
    blocks: Field
    centre: Field
    scale: Field
    lo: Field
    mid: Field
    hi: Field
    #: By edge, target and power.
    coefficients: Field

    @classmethod
    def empty(cls) -> Sweep:
        none, (lo, mid, hi) = np.empty(0), np.empty((3, 0), np.int32)
        return Sweep(
            none, none, np.zeros(1, np.int64), none, none, lo, mid, hi, np.empty((3, 0, 1))
        )


class Dense[Field = Array](NamedTuple):
    """Estimates as weighted sums of the rows from `lo` on."""

    lo: Field
    offsets: Field
    shares: Field


def smooth(
    source: View,
    sink: View,
    sweep: Sweep,
    dense: Dense,
    variant: Variant,
    keep_level: bool,
    workers: int | None,
) -> Array:
    """Write the estimates from `source` to `sink`, and count each series' finite values."""
    compiled, finite = _kernel_for(variant), np.empty(len(source.series))
    inputs = frozen(source), sink, frozen(sweep), dense, float(keep_level)

    def smooth_slice(part: slice) -> None:
        scratch = (aligned_empty(len(view.positions) * STRIP) for view in (source, sink))
        compiled(*inputs, part.start, part.stop, finite, *scratch)

    work = len(source.positions) + len(sink.positions) + len(dense.shares) // 32
    threads.run(smooth_slice, slices(len(finite), STRIP * max(1, _JOB_STEPS // work)), workers)
    return finite


@traced
def _sweep_block(
    terms: Constant,
    sweep: Sweep[Memory],
    block: Index,
    keep: Lanes,
    strip: Memory,
    part: Index,
    out: Memory,
) -> None:
    """One block's estimates for a vector of series."""
    first, stop = sweep.blocks.index(block), sweep.blocks.index(block + 1)
    level = strip.load(place(strip, sweep.lo.index(stop - 1), part))
    centre, scale = sweep.centre[block], sweep.scale[block]

    def row_terms(row: Index) -> Iterator[Lanes]:
        t = (sweep.x[row] - centre) * scale
        term = sweep.weight[row] * (strip.load(place(strip, row, part)) - level)
        return times_powers(term, t, terms)

    def gather(side: int, target: Index, sums: list[Lanes]) -> None:
        entry, at = (sweep.lo.size * side + target) * terms, place(out, target, part)
        coefficients = [sweep.coefficients[entry + m] for m in range(terms)]
        # Three short chains of additions overlap.
        share = sum(dot(coefficients[j::3], sums[j::3]) for j in range(min(3, terms)))
        out.store(at, share + (out.load(at) if side else level * keep))

    sum_outwards((sweep.lo, sweep.mid, sweep.hi), first, stop, terms, row_terms, gather)


@traced
def _weigh(dense: Dense[Memory], keep: Lanes, strip: Memory, out: Memory, first: Index) -> None:
    with loop(0, dense.lo.size) as target:
        start, stop = dense.offsets.index(target), dense.offsets.index(target + 1)
        lo = dense.lo.index(target)
        with when(stop - start):
            levels = [strip.load(place(strip, lo, part)) for part in PARTS]
            sums = [Sum() for _ in PARTS]
            with loop(start, stop) as entry:
                row = lo + entry - start
                for part, total, level in zip(PARTS, sums, levels):
                    total.add(dense.shares[entry] * (strip.load(place(strip, row, part)) - level))
            for part, total, level in zip(PARTS, sums, levels):
                out.store(place(out, first + target, part), total.value + level * keep)


@traced
def _blank_incomplete(finite: Memory, first: Index, rows: Index, out: Memory) -> None:
    with loop(0, STRIP, WIDTH) as part:
        blank = where(incomplete := finite.load(first + part) < rows, np.nan, 0.0)
        ends = place(out, part * 0, part), place(out, part * 0, part + WIDTH)
        with when(incomplete.count()), loop(*ends, WIDTH) as at:
            out.store(at, out.load(at) + blank)


@cache
def _kernel_for(variant: Variant) -> Callable[..., Any]:
    terms = variant.kernel.degree + variant.degree + 1

    def smooth_strips(
        source: View,
        sink: View,
        sweep: Sweep,
        dense: Dense,
        keep_level: float,
        start: int,
        stop: int,
        finite: Array,
        strip: Array,
        out: Array,
    ) -> None:
        rows = len(source.positions)
        source_runs = consecutive(source.positions, 0, rows)
        sink_runs = consecutive(sink.positions, 0, len(sink.positions))
        for first in range(start, stop, STRIP):
            adjacent = consecutive(source.series, first, first + STRIP) // STRIP
            read(source, first, adjacent, source_runs, strip)
            count_finite(strip, rows, finite, first)
            complete = 0
            for lane in range(STRIP):
                complete |= (finite[first + lane] == rows) << (lane // WIDTH)
            for block in range(len(sweep.centre)):
                for part in range(STRIP // WIDTH):
                    if complete >> part & 1:
                        _sweep_block(terms, sweep, block, keep_level, strip, part * WIDTH, out)
            if complete:
                _weigh(dense, keep_level, strip, out, sweep.blocks[-1])
            _blank_incomplete(finite, first, rows, out)
            adjacent = consecutive(sink.series, first, first + STRIP) // STRIP
            write(sink, first, adjacent, sink_runs, out)

    return entry(smooth_strips, variant.code)
