"""The sweep for a stack of series with the same x but weights of their own. Lanes are series.

Sharing the windows and the kernel's expansion makes it several times quicker than one by one.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, Generic, NamedTuple

import numpy as np

from ..polynomials import combine, dot, powers
from ..scratch import empty
from ..segments import Array, Field
from ..simd.jit import entry, frozen, step
from ..simd.lanes import (
    WIDTH,
    Constant,
    Index,
    Lanes,
    Mask,
    Memory,
    loop,
    maximum,
    traced,
    transpose,
    unless,
    when,
    where,
)
from ..terms import Local, Rows, Variant
from .blocks import block_end, block_width, frame_of
from .moments import channel_sizes, split
from .normal import Frame, WindowSums, conclude, position_in
from .outwards import SIGNS, sum_outwards
from .results import Targets
from .windows import Windows


def sweep_stack(
    rows: Rows, windows: Windows, height: int, variant: Variant, deriv: int, out: Local
) -> Array:
    """Fill `out` for `height` series, given the first one's windows, and mark trusted results."""
    length, targets = len(rows.x) // height, len(windows.x0)
    trusted = np.zeros(height * targets, bool)
    scratch = new_scratch(length, targets, variant)
    first_only = rows._replace(x=rows.x[:length])
    _sweep_for(variant)(frozen(first_only), frozen(windows), height, deriv, out, trusted, scratch)
    return trusted


class Scratch(NamedTuple, Generic[Field]):
    #: y, weight and noise of eight series, row by row.
    strip: Field
    #: The `WindowSums` of a block's targets, as far as they have been gathered.
    sums: Field
    #: For each target and edge, the coefficients of the kernel and of its square.
    terms: Field


def new_scratch(length: int, targets: int, variant: Variant) -> Scratch:
    return Scratch(
        empty(3 * length * WIDTH, aligned=True),
        empty(targets * sum(WindowSums.counts(variant)) * WIDTH, aligned=True),
        empty((targets, 3 * _terms_size(variant))),
    )


def _terms_size(variant: Variant) -> int:
    return variant.kernel.degree + 1 + (variant.kernel.squared().degree + 1) * variant.variance


class _OneTarget(Targets):
    """One target in up to eight series. `number` is where each series' results start."""

    def load(self, field: str) -> Lanes:
        return getattr(self.windows, field).item_or_only(self.first)

    def store(self, memory: Memory, value: Lanes | Mask, offset: Index | int = 0) -> None:
        memory.scatter([start + self.first + offset for start in self.number], value)


def _starts(series: Index, height: Index, length: Index) -> list[Index]:
    return [(series + lane).at_most(height - 1) * length for lane in range(WIDTH)]


@traced
def _read(rows: Rows[Memory], series: Index, height: Index, strip: Memory) -> None:
    length = rows.x.size
    for channel, values in enumerate(rows[1:]):
        several = (values.size - 1).at_most(1)
        starts = _starts(series, height, length)
        whole = length.round_down(WIDTH)
        with when(several), loop(0, whole, WIDTH) as row:
            for ahead, lanes in enumerate(transpose([values.load(s + row) for s in starts])):
                strip.store(((row + ahead) * 3 + channel) * WIDTH, lanes)
        with when(several), loop(whole, length) as row:
            strip.store((row * 3 + channel) * WIDTH, values.gather([s + row for s in starts]))
        with unless(several), unless(series), loop(0, length) as row:
            strip.store((row * 3 + channel) * WIDTH, values[0])  # the same for later strips


@traced
def _expand(
    code: Constant, windows: Windows[Memory], frame: Frame, first: Index, stop: Index, terms: Memory
) -> None:
    """Tabulate the kernel's coefficients for a block. Here lanes are targets."""
    variant = Variant.decode(code)
    with loop(first, stop, WIDTH) as target:
        targets = Targets(windows, target, stop - target)
        t0, slope = position_in(frame, targets)
        kernels = [variant.kernel, variant.kernel.squared()][: 1 + variant.variance]
        parts = [k.expand(slope, -(t0 * slope)) for k in kernels]
        coefficients = (c for signs in SIGNS for part in parts for c in combine(signs, part))
        # Spare lanes land on the last target, whose own lane overwrites them.
        places = [(target + lane).at_most(stop - 1) * terms.row_length for lane in range(WIDTH)]
        for j, coefficient in enumerate(coefficients):
            terms.scatter([place + j for place in places], Lanes.of(coefficient))


def _levels(strip: Memory, start: Index, stop: Index) -> tuple[Lanes, Lanes]:
    """Each series' level and least range of y, from a few of the rows that a block shares."""
    level, lowest, highest, heaviest = (Lanes.of(v) for v in (np.nan, np.inf, -np.inf, 0.0))
    for probe in range(4):
        row = start + ((stop - start) * probe).halved(2)
        y, weight = (strip.load((row * 3 + channel) * WIDTH) for channel in range(2))
        lowest = where((weight > 0.0) & (y < lowest), y, lowest)
        highest = where((weight > 0.0) & (y > highest), y, highest)
        level, heaviest = where(weight > heaviest, y, level), maximum(weight, heaviest)
    return level, highest - lowest


@traced
def _fit_block(
    code: Constant,
    x: Memory,
    windows: Windows[Memory],
    frame: Frame,
    block: Sequence[Index],
    deriv: Index,
    out: Local[Memory],
    trusted: Memory,
    scratch: Scratch[Memory],
) -> None:
    variant, (first, stop, series, height) = Variant.decode(code), block
    sizes, counts, (strip, partial, terms) = (
        channel_sizes(variant),
        WindowSums.counts(variant),
        scratch,
    )
    level, y_range = _levels(strip, windows.lo.index(stop - 1), windows.hi.index(first))
    frame = frame._replace(level=level, y_range=y_range)

    def row_terms(row: Index) -> Iterator[Lanes]:
        y, weight, noise = (strip.load((row * 3 + channel) * WIDTH) for channel in range(3))
        t = powers((x[row] - frame.centre) * frame.scale, max(sizes))
        for channel, size in zip((weight, weight * (y - level), noise), sizes):
            yield from (channel * power for power in t[:size])

    def gather(side: int, target: Index, sums: list[Lanes]) -> None:
        size, single = _terms_size(variant), variant.kernel.degree + 1
        c = [terms[target * (3 * size) + side * size + m] for m in range(size)]
        weight, y, noise = split(sums, [*sizes, 0][:3])
        shares = [
            dot(coefficients, channel[j:])
            for coefficients, channel, count in zip(
                (c[:single], c[:single], c[single:]), (weight, y, noise), counts
            )
            for j in range(count)
        ]
        if side != 1:
            shares += weight[::2][: counts[3]] + noise[::2][: counts[4]]
        for j, share in enumerate(shares):
            place = ((target - first) * sum(counts) + j) * WIDTH
            partial.store(place, share + partial.load(place) if side else share)

    sum_outwards((windows.lo, windows.mid, windows.hi), first, stop, sum(sizes), row_terms, gather)
    starts = _starts(series, height, windows.x0.size)
    with loop(first, stop) as target:
        place = (target - first) * sum(counts) * WIDTH
        sums = [partial.load(place + j * WIDTH) for j in range(sum(counts))]
        targets = _OneTarget(windows, target, starts)
        conclude(variant, targets, frame, WindowSums(*split(sums, counts)), deriv, out, trusted)


@cache
def strip_sweeper(variant: Variant) -> Callable[..., Any]:
    """The step that fits the eight series in the strip. The first call must have `expand`."""
    code, width = variant.code, block_width(variant)

    @step
    def sweep_strip(
        x: Array,
        windows: Windows,
        series: int,
        height: int,
        expand: bool,
        deriv: int,
        out: Local,
        trusted: Array,
        scratch: Scratch,
    ) -> None:
        end, stop = 0, len(windows.x0)
        while end < stop:
            first, end = end, block_end(windows, end, stop, width)
            if windows.flat[first] or windows.lo[first] == windows.hi[first]:
                continue
            frame = frame_of(x, windows, first, end - 1, 0.0, 0.0)
            if expand:
                _expand(code, windows, frame, first, end, scratch.terms)
            block = first, end, series, height
            _fit_block(code, x, windows, frame, block, deriv, out, trusted, scratch)

    return sweep_strip


@cache
def _sweep_for(variant: Variant) -> Callable[..., Any]:
    sweep_strip = strip_sweeper(variant)

    def sweep_stack(
        rows: Rows,
        windows: Windows,
        height: int,
        deriv: int,
        out: Local,
        trusted: Array,
        scratch: Scratch,
    ) -> None:
        for series in range(0, height, WIDTH):
            _read(rows, series, height, scratch.strip)
            sweep_strip(rows.x, windows, series, height, series == 0, deriv, out, trusted, scratch)

    return entry(sweep_stack, variant.code)
