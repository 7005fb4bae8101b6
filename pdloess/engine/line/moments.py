"""Power sums of rows about a block's centre, tabulated for the sweep.

With t = (x - centre) * scale, a *record* holds ``sum(a * t ** m)`` for m = 0, 1, ... and for each
channel a: the weight, the weight times ``y - level`` and, for variances, the noise. Its vectors
come in *runs*, in which each is the one before times a power of t. So only the first of a run has
to be turned from lanes of rows into lanes of sums.
"""

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import chain, islice

from ..polynomials import Polynomial, combine, powers, times_powers
from ..simd.lanes import (
    LOOKAHEAD,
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
from ..simd.target import WIDTH, passes
from ..terms import Local, Rows, Variant
from .normal import Frame, WindowSums, channel_sizes, conclude, position_in, split
from .targets import VectorOfTargets
from .windows import Windows

#: The most targets that are solved in one go.
BATCH = 64


def _runs(variant: Variant) -> list[list[list[tuple[int, int]]]]:
    """The channel and power of each entry of a record, by run and vector."""
    sizes, runs = channel_sizes(variant), []
    for channels in [(0, 1), (2,)][: 1 + variant.variance]:
        stride = WIDTH // len(channels)
        starts = range(0, sizes[channels[0]], stride)
        runs.append([[(c, m + j) for c in channels for j in range(stride)] for m in starts])
    return runs


def _vectors(variant: Variant) -> list[list[tuple[int, int]]]:
    return [vector for run in _runs(variant) for vector in run]


@cache
def record_size(variant: Variant) -> int:
    return len(_vectors(variant)) * WIDTH


def _load(
    rows: Rows[Memory], frame: Frame, row: Index, count: Index, heading: int
) -> tuple[Lanes, list[Lanes]]:
    """The t and the channels of up to `WIDTH` rows. Lanes are rows."""
    # The sweep reads in short runs from several places, which the processor does not foresee.
    for values in rows[:2]:
        values.prefetch(row + heading * LOOKAHEAD)
    weight = rows.weight.load_or_only(row, count)
    deviation = weight * (rows.y.load(row, count) - frame.level)
    t = where(Mask.first(count), (rows.x.load(row, count) - frame.centre) * frame.scale, 0.0)
    return t, [weight, deviation, rows.noise.load_or_only(row, count)]


def _terms_of(variant: Variant, t: Lanes, channels: Sequence[Lanes]) -> Iterator[Lanes]:
    """Each channel in turn, times each power of t."""
    for term, size in zip(channels, channel_sizes(variant)):
        yield from times_powers(term, t, size)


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
    for part in passes(len(sums)):
        with loop(start, stop, WIDTH) as row:
            terms = _terms_of(variant, *_load(rows, frame, row, stop - row, heading))
            for total, term in list(zip(sums, terms))[part]:
                total.add(term)
    found = split([total.value for total in sums], channel_sizes(variant))
    entries = [found[c][m] if m < len(found[c]) else 0.0 for v in _vectors(variant) for c, m in v]
    for j, vector in enumerate(totals(entries)):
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
        t, channels = _load(rows, frame, start + first, stop - start - first, 1)
        low, states = powers(t, WIDTH + 1), iter(zip(places, before, sums))
        for run in _runs(variant):
            by_row = transpose([channels[c] * low[m] for c, m in run[0]])
            own, stride = list(islice(states, len(run))), low[run[0][-1][1] + 1]
            for lane in range(WIDTH)[::direction]:
                entry, term = table + first * size + (lane + forwards) * size, by_row[lane]
                for place, vector, total in own:
                    total.add(term)
                    memory.store(entry + place, vector + total.value)
                    term = term * stride.lane(lane)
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
    """Fit up to `BATCH` targets from the tabulated records. Lanes are targets.

    Each step has a loop of its own: short loops overlap their iterations, and spill less.
    """
    variant, (*edges, halves, kept) = Variant.decode(code), tables
    counts = WindowSums.counts(variant)
    with loop(0, count, WIDTH) as done:
        targets = VectorOfTargets(windows, first + done, count - done)
        for field in (windows.x0, windows.h, windows.lo, windows.mid, windows.hi, out.value):
            field.prefetch(first + done + LOOKAHEAD // 2)
        _find_halves(variant, targets, memory, edges, halves)
        for j, value in enumerate(chain(*_window_sums(variant, targets, frame, memory, halves))):
            memory.store(kept + done * sum(counts) + j * WIDTH, value)
    with loop(0, count, WIDTH) as done:
        sums = [memory.load(kept + done * sum(counts) + j * WIDTH) for j in range(sum(counts))]
        targets = VectorOfTargets(windows, first + done, count - done)
        conclude(variant, targets, frame, WindowSums(*split(sums, counts)), deriv, out, trusted)


def _find_halves(
    variant: Variant,
    targets: VectorOfTargets,
    memory: Memory,
    tables: Sequence[Index],
    halves: Index,
) -> None:
    """For each target, the records of the sum and of the difference of its window's halves.

    The tables count outwards from an anchor row, so no row outside a window enters its sums.
    """
    (windows, first, count), size = targets, record_size(variant)
    with loop(0, count.at_most(WIDTH)) as lane:
        edges = [edge.index(first + lane) for edge in (windows.lo, windows.mid, windows.hi)]
        for place in range(0, size, WIDTH):
            lo, mid, hi = (memory.load(t + edge * size + place) for t, edge in zip(tables, edges))
            memory.store(halves + 2 * size * lane + place, hi + lo)
            memory.store(halves + 2 * size * lane + size + place, hi - lo - 2.0 * mid)


def _window_sums(
    variant: Variant, targets: VectorOfTargets, frame: Frame, memory: Memory, halves: Index
) -> WindowSums:
    """The kernel's even part weighs the sum of the halves, and its odd part their difference."""
    size = record_size(variant)
    t0, slope = position_in(frame, targets)
    kernels = variant.kernel, variant.kernel.squared()
    single, squared = (kernel.expand(slope, -(t0 * slope)) for kernel in kernels)

    counts = WindowSums.counts(variant)
    parts: list[list[Polynomial]] = [[[0.0] * count for count in counts] for _ in range(2)]
    for number, vector in enumerate(_vectors(variant)):
        for part, sums in enumerate(parts):
            starts = [(2 * lane + part) * size + number * WIDTH for lane in range(WIDTH)]
            by_target = [memory.load(halves + start) for start in starts]
            for (channel, m), value in zip(vector, transpose(by_target)):
                coefficients = (squared if channel == 2 else single)[part]
                for j in range(len(sums[channel])):
                    if 0 <= m - j < len(coefficients):
                        sums[channel][j] += coefficients[m - j] * value
                mass = (sums[3], [], sums[4])[channel]
                if part == m % 2 == 0 and m // 2 < len(mass):
                    mass[m // 2] = value
    return WindowSums._make(combine((1.0, 1.0), pair) for pair in zip(*parts))
