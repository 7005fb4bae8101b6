"""Power sums of rows about a block's centre, and the local fits that follow from them.

With t = (x - centre) * scale, a *record* holds ``sum(a * t ** m)`` for m = 0, 1, ... and for each
channel a: the weight, the weight times ``y - level`` and, for variances, the noise. Each channel
fills whole vectors.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from ..kernels import PolynomialKernel
from ..polynomials import Polynomial, combine, dot, next_orthogonal, powers, product, shifted
from .jit import Variant
from .lanes import (
    WIDTH,
    Index,
    Lanes,
    Memory,
    Sum,
    lane_powers,
    loop,
    maximum,
    totals,
    traced,
    transpose,
)
from .results import Estimate, Targets, all_of

#: The estimated error, relative to the range of y, above which a target is refitted.
TOLERANCE = 2e-9
#: The relative error in a pivot beyond which that estimate means nothing.
PIVOT_TOLERANCE = 1e-4


class Frame(NamedTuple):
    """What the targets of a block share."""

    centre: Any
    scale: Any
    #: A y that is in every window, and a lower bound on the range of y there.
    level: Any
    y_range: Any
    #: The relative rounding error of a power sum.
    rounding: Any
    #: The largest ``abs(t)`` of any row.
    extent: Any


def channel_sizes(variant: Variant) -> list[int]:
    kernel, degree, variance = variant
    sizes = [kernel.degree + 2 * degree + 1, kernel.degree + degree + 1]
    return sizes + [2 * kernel.degree + 2 * degree + 1] * variance


def record_size(variant: Variant) -> int:
    return sum(_vectors(size) for size in channel_sizes(variant)) * WIDTH


def _vectors(size: int) -> int:
    return -(-size // WIDTH)


@traced
def add_rows(
    code: int, rows: Any, frame: Frame, start: Index, stop: Index, memory: Memory, record: Index
) -> None:
    """Add rows to the record at `record`. Lanes are rows."""
    for channel, size in enumerate(channel_sizes(Variant.decode(code))):
        sums = [Sum() for _ in range(size)]
        with loop(start, stop, WIDTH) as row:
            count = stop - row
            term = (rows.noise if channel == 2 else rows.weight).load_or_only(row, count)
            if channel == 1:
                term = term * (rows.y.load(row, count) - frame.level)
            t = (rows.x.load(row, count) - frame.centre) * frame.scale
            low = powers(t, 5)
            for m, total in enumerate(sums):
                if m and m % 4 == 0:
                    term = term * low[4]
                total.add(term * low[m % 4])
        for vector in totals([total.value for total in sums]):
            memory.store(record, memory.load(record) + vector)
            record = record + WIDTH


@traced
def tabulate(
    code: int,
    rows: Any,
    frame: Frame,
    start: Index,
    count: Index,
    direction: Index,
    memory: Memory,
    record: Index,
    table: Index,
) -> None:
    """Add `count` rows to a record one by one, keeping each state in a table. Lanes are powers."""
    variant = Variant.decode(code)
    size = record_size(variant)
    places = range(0, size, WIDTH)
    before = [memory.load(record + place) for place in places]
    for place, vector in zip(places, before):
        memory.store(table + place, vector)
    # Summing from zero keeps the rounding errors of a long window from piling up.
    sums = [Sum() for _ in places]
    with loop(0, count) as done:
        row = start + done * direction
        weight = rows.weight.item_or_only(row)
        channels = weight, weight * (rows.y[row] - frame.level), rows.noise.item_or_only(row)
        low, stride = lane_powers((rows.x[row] - frame.centre) * frame.scale)
        terms = [
            channel * (low * high)
            for channel, length in zip(channels, channel_sizes(variant))
            for high in powers(stride, _vectors(length))
        ]
        for place, vector, total, term in zip(places, before, sums, terms):
            total.add(term)
            memory.store(table + (done + 1) * size + place, vector + total.value)
    for place, vector, total in zip(places, before, sums):
        memory.store(record + place, vector + total.value)


@traced
def solve(
    code: int,
    windows: Any,
    frame: Frame,
    first: Index,
    count: Index,
    memory: Memory,
    tables: Any,
    deriv: Index,
    out: Any,
    trusted: Memory,
) -> None:
    """Fit up to eight targets from the tabulated records. Lanes are targets."""
    variant = kernel, degree, variance = Variant.decode(code)
    targets = Targets(windows, first, count)
    sums = _window_sums(variant, targets, memory, tables)
    t0 = (targets.load("x0") - frame.centre) * frame.scale
    slope = 1.0 / (targets.load("h") * frame.scale)

    def kernel_sums(kernel: PolynomialKernel, channel: int, count: int) -> list[Lanes]:
        """``sum(K * a * t ** j)`` for j below `count`."""
        even, odd = kernel.expand(slope, -(t0 * slope))
        both, difference = sums[channel]
        return [dot(even, both[j:]) + dot(odd, difference[j:]) for j in range(count)]

    basis, norms, inverses = _orthogonalise(kernel_sums(kernel, 0, 2 * degree + 1), degree)
    y_sums = kernel_sums(kernel, 1, degree + 1)
    projections = [dot(q, y_sums) for q in basis]
    at_target = [shifted(q, t0) for q in basis]
    estimate = Estimate(targets, at_target, norms, inverses, frame.scale, deriv)
    operator = combine(estimate.gains, basis)

    # Expanding the kernel errs in each row's weight by up to `error`. To first order that moves
    # the estimate by sum(error * weight * operator(t) * residual), bounded here by Cauchy-Schwarz.
    magnitude = kernel.magnitude((frame.extent + abs(t0)) * slope)
    error = frame.rounding * magnitude

    def squared_size(p: Polynomial, channel: int = 0) -> Lanes:
        return dot((c * c for c in p), sums[channel][0][::2])

    coefficients = [p * inverse for p, inverse in zip(projections, estimate.kept_inverses)]
    explained = dot(coefficients, projections) * inverses[0]
    range_squared = maximum(explained, frame.y_range * frame.y_range)
    residuals = squared_size(combine(coefficients, basis)) + sums[0][0][0] * range_squared
    least_operator = dot((g * g for g in estimate.gains), norms) * norms[0]
    allowed = TOLERANCE**2 * range_squared * maximum(estimate.pick([0.0, least_operator]), 1.0)
    checks = [error * error * squared_size(operator) * residuals <= allowed]
    checks += [error * squared_size(q) < PIVOT_TOLERANCE * norm for q, norm in zip(basis, norms)]
    checks += [error * squared_size(operator) * norms[0] <= 5 * TOLERANCE * least_operator]

    spread = None
    if variance:
        spread = dot(product(operator, operator), kernel_sums(kernel.squared(), 2, 2 * degree + 1))
        checks += [error * magnitude * squared_size(operator, 2) <= 5 * TOLERANCE * spread]
    estimate.store(out, projections, frame.level, spread)
    trusted.store(first, all_of(checks), count)


def _window_sums(
    variant: Variant, targets: Targets, memory: Memory, tables: Any
) -> list[tuple[list[Lanes], list[Lanes]]]:
    """For each channel, the power sums of right plus left, and of right minus left.

    The tables count outwards from an anchor row, so no row outside a window enters its sums.
    """
    windows, first, count = targets
    size = record_size(variant)
    records = []
    for lane in range(WIDTH):
        i = first + (count - 1).at_most(lane)
        edges = windows.lo.index(i) * -size, windows.mid.index(i) * size, windows.hi.index(i) * size
        records.append([table + edge for table, edge in zip(tables, edges)])

    sums, place = [], 0
    for length in channel_sizes(variant):
        both, difference = [], []
        for _ in range(_vectors(length)):
            loaded = [[memory.load(start + place) for start in starts] for starts in records]
            both += transpose([hi + lo for lo, _, hi in loaded])
            difference += transpose([hi - lo - 2.0 * mid for lo, mid, hi in loaded])
            place += WIDTH
        sums.append((both, difference))
    return sums


def _orthogonalise(
    moments: list[Lanes], degree: int
) -> tuple[list[Polynomial], list[Lanes], list[Lanes]]:
    """The monic orthogonal polynomials of `moments`, their squared norms, and 1 / those."""
    basis: list[Polynomial] = [[1.0]]
    norms, inverses = [moments[0]], [1.0 / moments[0]]
    for j in range(degree):
        centre = dot(basis[j], moments[j + 1 :]) * inverses[j] + (basis[j][j - 1] if j else 0.0)
        basis.append(next_orthogonal(basis, centre, norms[j] * inverses[j - 1]))
        norms.append(dot(basis[-1], moments[j + 1 :]))
        inverses.append(1.0 / norms[-1])
    return basis, norms, inverses
