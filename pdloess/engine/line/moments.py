"""Power sums of rows about a block's centre, tabulated for the sweep.

With t = (x - centre) * scale, a *record* holds ``sum(a * t ** m)`` for m = 0, 1, ... and for each
channel a: the weight, the weight times ``y - level`` and, for variances, the noise.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import accumulate, islice

from ..kernels import PolynomialKernel
from ..polynomials import dot, powers
from ..simd.lanes import (
    WIDTH,
    Constant,
    Index,
    Lanes,
    Mask,
    Memory,
    Sum,
    loop,
    totals,
    traced,
    transpose,
    where,
)
from ..terms import Local, Rows, Variant
from .normal import Frame, WindowSums, conclude, position_in
from .results import Targets
from .windows import Windows

_LOOKAHEAD = 256


def channel_sizes(variant: Variant) -> list[int]:
    kernel, degree, variance = variant
    sizes = [kernel.degree + 2 * degree + 1, kernel.degree + degree + 1]
    return sizes + [kernel.squared().degree + 2 * degree + 1] * variance


def split(values: list[Lanes], counts: list[int]) -> list[list[Lanes]]:
    return [values[end - count : end] for count, end in zip(counts, accumulate(counts))]


def record_size(variant: Variant) -> int:
    return -(-sum(channel_sizes(variant)) // WIDTH) * WIDTH


def _terms(
    variant: Variant, rows: Rows[Memory], frame: Frame, row: Index, count: Index, heading: int
) -> Iterator[Lanes]:
    """What up to eight rows add to each entry of a record. Lanes are rows."""
    # The sweep reads in short runs from several places, which the processor does not foresee.
    for values in rows[:2]:
        values.prefetch(row + heading * _LOOKAHEAD)
    weight = rows.weight.load_or_only(row, count)
    deviation = weight * (rows.y.load(row, count) - frame.level)
    channels = weight, deviation, rows.noise.load_or_only(row, count)
    t = where(Mask.first(count), (rows.x.load(row, count) - frame.centre) * frame.scale, 0.0)
    low = powers(t, 5)
    for term, size in zip(channels, channel_sizes(variant)):
        for m in range(size):
            if m and m % 4 == 0:
                term = term * low[4]
            yield term * low[m % 4]


@traced
def add_rows(
    code: Constant,
    heading: Constant,
    rows: Rows[Memory],
    frame: Frame,
    start: Index,
    stop: Index,
    memory: Memory,
    record: Index,
) -> None:
    """Add rows to the record at `record`. The next call will be to the left or right: `heading`."""
    variant = Variant.decode(code)
    sums = [Sum() for _ in range(sum(channel_sizes(variant)))]
    with loop(start, stop, WIDTH) as row:
        for total, term in zip(sums, _terms(variant, rows, frame, row, stop - row, heading)):
            total.add(term)
    for j, vector in enumerate(totals([total.value for total in sums])):
        memory.store(record + j * WIDTH, memory.load(record + j * WIDTH) + vector)


@traced
def tabulate(
    code: Constant,
    direction: Constant,
    rows: Rows[Memory],
    frame: Frame,
    start: Index,
    stop: Index,
    memory: Memory,
    record: Index,
    table: Index,
) -> None:
    """Add rows to a record one by one, forwards or backwards, and keep each state in a table.

    Entry j of the table is the state at the boundary before row ``start + j``.
    """
    variant = Variant.decode(code)
    size, forwards = record_size(variant), direction > 0
    places = range(0, size, WIDTH)
    before = [memory.load(record + place) for place in places]
    for place, vector in zip(places, before):
        memory.store(table + (0 if forwards else (stop - start) * size) + place, vector)
    # Summing from zero keeps the rounding errors of a long window from piling up.
    sums = [Sum() for _ in places]
    with loop(0, stop - start, WIDTH) as done:
        first = done if forwards else (stop - start - 1).round_down(WIDTH) - done
        terms = _terms(variant, rows, frame, start + first, stop - start - first, 1)
        for place, vector, total in zip(places, before, sums):
            by_row = transpose(list(islice(terms, WIDTH)))
            for lane in range(WIDTH)[::direction]:
                total.add(by_row[lane])
                entry = table + first * size + (lane + forwards) * size
                memory.store(entry + place, vector + total.value)
    for place, vector, total in zip(places, before, sums):
        memory.store(record + place, vector + total.value)


@traced
def solve(
    code: Constant,
    windows: Windows[Memory],
    frame: Frame,
    first: Index,
    count: Index,
    memory: Memory,
    tables: Sequence[Index],
    deriv: Index,
    out: Local[Memory],
    trusted: Memory,
) -> None:
    """Fit up to eight targets from the tabulated records. Lanes are targets."""
    variant = kernel, degree, variance = Variant.decode(code)
    targets = Targets(windows, first, count)
    sums = _power_sums(variant, targets, memory, tables)
    t0, slope = position_in(frame, targets)

    def kernel_sums(kernel: PolynomialKernel, channel: int, count: int) -> list[Lanes]:
        even, odd = kernel.expand(slope, -(t0 * slope))
        both, difference = sums[channel]
        return [dot(even, both[j:]) + dot(odd, difference[j:]) for j in range(count)]

    window_sums = WindowSums(
        kernel_sums(kernel, 0, 2 * degree + 1),
        kernel_sums(kernel, 1, degree + 1),
        kernel_sums(kernel.squared(), 2, 2 * degree + 1) if variance else [],
        sums[0][0][::2],
        sums[2][0][::2] if variance else [],
    )
    conclude(variant, targets, frame, window_sums, deriv, out, trusted)


def _power_sums(
    variant: Variant, targets: Targets, memory: Memory, tables: Sequence[Index]
) -> list[tuple[list[Lanes], list[Lanes]]]:
    """For each channel, the power sums of right plus left, and of right minus left.

    The tables count outwards from an anchor row, so no row outside a window enters its sums.
    """
    windows, first, count = targets
    size = record_size(variant)
    records = []
    for lane in range(WIDTH):
        i = first + (count - 1).at_most(lane)
        edges = windows.lo.index(i), windows.mid.index(i), windows.hi.index(i)
        records.append([table + edge * size for table, edge in zip(tables, edges)])

    both, difference = [], []
    for place in range(0, size, WIDTH):
        loaded = [[memory.load(start + place) for start in starts] for starts in records]
        both += transpose([hi + lo for lo, _, hi in loaded])
        difference += transpose([hi - lo - 2.0 * mid for lo, mid, hi in loaded])
    sizes = channel_sizes(variant)
    return list(zip(split(both, sizes), split(difference, sizes)))
