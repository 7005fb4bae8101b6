"""The sweep for a stack of series with the same x but weights of their own. Lanes are series.

Sharing the windows and the kernel's expansion makes it several times quicker than one by one.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import accumulate, chain
from typing import Any, NamedTuple

import numpy as np

from ..polynomials import combine, dot, times_powers
from ..segments import Array
from ..simd.jit import Part, aligned_empty, entry, frozen
from ..simd.lanes import (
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
from ..simd.target import LINE, REGISTERS, WIDTH, WIDTH_BITS
from ..terms import Local, Rows, Variant
from .blocks import block_end, frame_of
from .normal import Frame, WindowSums, block_width, channel_sizes, conclude, position_in, split
from .outwards import SIGNS, sum_outwards
from .targets import VectorOfTargets
from .windows import Windows

#: How many rows or targets ahead to prefetch.
_AHEAD = 12


def sweep_stack(
    rows: Rows, windows: Windows, height: int, variant: Variant, deriv: int, out: Local
) -> Array:
    """Fill `out` for `height` series, given the first one's windows, and mark trusted results."""
    length, targets = len(rows.x) // height, len(windows.x0)
    trusted, scratch = np.empty(height * targets, bool), new_scratch(length, targets, variant)
    first_only, found = rows._replace(x=rows.x[:length]), Found.like(out, height)
    fields = [tuple(field.ravel() for field in local) for local in (found.local, out)]
    inputs = frozen(first_only), frozen(windows), height, deriv
    _sweep_for(variant)(*inputs, found, *fields, trusted, scratch)
    return trusted


class Found(NamedTuple):
    """The results of a vector of series, target by target."""

    local: Any
    trusted: Any

    @classmethod
    def like(cls, out: Local, height: int) -> Found:
        """With the fields that `out` has for `height` series."""
        shapes = ((*field.shape[:-1], field.shape[-1] // height * WIDTH) for field in out)
        local = Local._make(aligned_empty(shape) for shape in shapes)
        return cls(local, np.zeros(len(local.value), bool))


class Scratch[Field = Array](NamedTuple):
    #: y, weight and noise of a vector of series, row by row.
    strip: Field
    #: The `WindowSums` of a block's targets, as far as they have been gathered.
    sums: Field
    #: For each edge and target, the coefficients of the kernel and of its square.
    terms: Field


def new_scratch(length: int, targets: int, variant: Variant) -> Scratch:
    return Scratch(
        aligned_empty(3 * length * WIDTH),
        aligned_empty(targets * sum(WindowSums.counts(variant)) * WIDTH),
        np.empty((3 * targets, _terms_size(variant))),
    )


def _terms_size(variant: Variant) -> int:
    return variant.kernel.degree + 1 + (variant.kernel.squared().degree + 1) * variant.variance


class _OneTarget(VectorOfTargets):
    """One target in a vector of series."""

    def load(self, field: str) -> Lanes:
        return getattr(self.windows, field).item_or_only(self.first)

    def store(self, out: Memory, value: Lanes | Mask, row: int = 0) -> None:
        out.store(self.first * WIDTH + row * out.row_length, value)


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
            for start in starts:
                values.prefetch(start + row + 4 * WIDTH)
            for ahead, lanes in enumerate(transpose([values.load(s + row) for s in starts])):
                strip.store(((row + ahead) * 3 + channel) * WIDTH, lanes)
        with when(several), loop(whole, length) as row:
            strip.store((row * 3 + channel) * WIDTH, values.gather([s + row for s in starts]))
        with unless(several), unless(series), loop(0, length) as row:
            strip.store((row * 3 + channel) * WIDTH, values[0])  # the same for later strips


@traced
def _write(found: Memory, series: Index, height: Index, length: Index, out: Memory) -> None:
    """The reverse of `_read`, for each row of one field."""
    whole = length.round_down(WIDTH)
    with loop(0, found.size, length * WIDTH) as first:
        starts = [
            start + first.halved(WIDTH_BITS) * height for start in _starts(series, height, length)
        ]
        with loop(0, whole, WIDTH) as row:
            square = [found.load(first + (row + ahead) * WIDTH) for ahead in range(WIDTH)]
            for start, values in zip(starts, transpose(square)):
                out.prefetch(start + row + 4 * WIDTH)
                out.store(start + row, values)
        with loop(whole, length) as row:
            out.scatter([start + row for start in starts], found.load(first + row * WIDTH))


@traced
def _expand(
    code: Constant, windows: Windows[Memory], frame: Frame, first: Index, stop: Index, terms: Memory
) -> None:
    """Tabulate the kernel's coefficients for a block. Here lanes are targets."""
    variant = Variant.decode(code)
    with loop(first, stop, WIDTH) as target:
        targets = VectorOfTargets(windows, target, stop - target)
        t0, slope = position_in(frame, targets)
        kernels = [variant.kernel, variant.kernel.squared()][: 1 + variant.variance]
        parts = [k.expand(slope, -(t0 * slope)) for k in kernels]
        # Spare lanes land on the last target, whose own lane overwrites them.
        places = [(target + lane).at_most(stop - 1) for lane in range(WIDTH)]
        for side, signs in enumerate(SIGNS):
            starts = [(windows.x0.size * side + place) * terms.row_length for place in places]
            for j, coefficient in enumerate(c for part in parts for c in combine(signs, part)):
                terms.scatter([start + j for start in starts], Lanes.of(coefficient))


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
    found: Found,
    scratch: Scratch[Memory],
) -> None:
    variant, (first, stop) = Variant.decode(code), block
    sizes, counts, (strip, gathered, terms) = (
        channel_sizes(variant),
        WindowSums.counts(variant),
        scratch,
    )
    level, y_range = _levels(strip, windows.lo.index(stop - 1), windows.hi.index(first))
    frame = frame._replace(level=level, y_range=y_range)
    starts, single = [0, *accumulate(counts)], variant.kernel.degree + 1

    def row_terms(channels: range, row: Index) -> Iterator[Lanes]:
        y, weight, noise = (strip.load((row * 3 + channel) * WIDTH) for channel in range(3))
        for channel in range(len(sizes)):
            strip.prefetch(((row + _AHEAD) * 3 + channel) * WIDTH)
        t, factors = (x[row] - frame.centre) * frame.scale, (weight, weight * (y - level), noise)
        return chain(*(times_powers(factors[c], t, sizes[c]) for c in channels))

    def gather(channels: range, side: int, target: Index, sums: list[Lanes]) -> None:
        size = _terms_size(variant)
        place = (windows.x0.size * side + target) * size
        for line in range(0, size, LINE):
            terms.prefetch(place + line + (_AHEAD if side else -_AHEAD) * size)
        for channel, own in zip(channels, split(sums, [sizes[c] for c in channels])):
            c = [terms[place + m] for m in (range(single, size) if channel == 2 else range(single))]
            shares = {starts[channel] + j: dot(c, own[j:]) for j in range(counts[channel])}
            if side != 1 and channel != 1:  # the masses of the weight and the noise
                mass = 3 + channel // 2
                shares |= dict(zip(range(starts[mass], starts[mass + 1]), own[::2]))
            for j, share in shares.items():
                at = ((target - first) * sum(counts) + j) * WIDTH
                gathered.store(at, share + gathered.load(at) if side else share)

    # If the registers cannot hold all sums, each channel gets passes of its own.
    edges, together = (windows.lo, windows.mid, windows.hi), sum(sizes) <= REGISTERS
    for some in [range(len(sizes))] if together else [range(c, c + 1) for c in range(len(sizes))]:
        steps = partial(row_terms, some), partial(gather, some)
        sum_outwards(edges, first, stop, sum(sizes[c] for c in some), *steps)
    with loop(first, stop) as target:
        place = (target - first) * sum(counts) * WIDTH
        sums = [gathered.load(place + j * WIDTH) for j in range(sum(counts))]
        targets = _OneTarget(windows, target, WIDTH)
        conclude(variant, targets, frame, WindowSums(*split(sums, counts)), deriv, *found)


@cache
def strip_sweeper(variant: Variant) -> Part:
    code, width = variant.code, block_width(variant)

    def sweep_strip(
        x: Array, windows: Windows, expand: bool, deriv: int, found: Found, scratch: Scratch
    ) -> None:
        """Fit the series in the strip. The first call must have `expand`."""
        end, stop = 0, len(windows.x0)
        while end < stop:
            first, end = end, block_end(windows, end, stop, width)
            if windows.flat[first] or windows.lo[first] == windows.hi[first]:
                continue
            frame = frame_of(x, windows, first, end - 1, 0.0, 0.0)
            if expand:
                _expand(code, windows, frame, first, end, scratch.terms)
            _fit_block(code, x, windows, frame, (first, end), deriv, found, scratch)

    return Part(sweep_strip)


@cache
def _sweep_for(variant: Variant) -> Callable[..., Any]:
    sweep_strip = strip_sweeper(variant)

    def sweep_stack(
        rows: Rows,
        windows: Windows,
        height: int,
        deriv: int,
        found: Found,
        found_fields: tuple[Array, ...],
        fields: tuple[Array, ...],
        trusted: Array,
        scratch: Scratch,
    ) -> None:
        for series in range(0, height, WIDTH):
            _read(rows, series, height, scratch.strip)
            sweep_strip(rows.x, windows, series == 0, deriv, found, scratch)
            for j in range(len(fields)):
                _write(found_fields[j], series, height, len(windows.x0), fields[j])
            _write(found.trusted, series, height, len(windows.x0), trusted)

    return entry(sweep_stack, variant.code)
