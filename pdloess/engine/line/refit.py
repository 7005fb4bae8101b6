"""Fits by orthogonalisation, for short windows and for those the sweep does not trust."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import threads
from ..kernels import kernel_weights
from ..polynomials import Polynomial, Value, dot, next_orthogonal
from ..segments import Array, slices
from ..simd.jit import aligned_empty, entry, frozen
from ..simd.lanes import (
    LOOKAHEAD,
    Constant,
    Index,
    Lanes,
    Mask,
    Memory,
    Sum,
    loop,
    traced,
    transpose,
    when,
    where,
)
from ..simd.target import WIDTH
from ..terms import Local, Rows, Variant, reciprocal
from . import merging
from . import panels as tree
from .panels import Panels
from .results import Estimate
from .targets import VectorOfTargets
from .windows import Windows

_SLICE = 2**15
#: Windows of up to this many rows are copied once, each into its own lane, for all passes to read.
_SHORT = 48


def refit(
    rows: Rows, windows: Windows, variant: Variant, deriv: int, out: Local, workers: int | None
) -> None:
    jobs = list(enumerate(slices(len(windows.x0), _SLICE)))
    panels = tree.build_for(rows, windows, variant, workers, merging.PANELS * len(jobs))
    # Merging takes a second longer to compile.
    merges = len(panels.table) > 0 and len(windows.x0) > _SLICE
    compiled, inputs = _refit_for(variant, merges), (frozen(rows), panels, frozen(windows))

    def refit_slice(job: tuple[int, slice]) -> None:
        number, part = job
        ranges, chosen = np.empty((2, 2 * len(panels.table) + 2), np.int64)
        points = aligned_empty(_SHORT * len(rows) * WIDTH)
        source = tree.new_source(len(panels.levels), variant)
        room = merging.Room(ranges, chosen, source, panels.levels[-1] + number * merging.PANELS)
        compiled(*inputs, part.start, part.stop, deriv, out, room, points)

    threads.run(refit_slice, jobs, workers)


class _Point(NamedTuple):
    """A row or a panel's node, as each lane's target sees it."""

    t: Lanes
    #: With the kernel's weight K in it.
    weight: Lanes
    level: Lanes
    #: ``weight * (y - level)``
    deviation: Value
    #: With ``K ** 2`` in it.
    noise: Value

    @classmethod
    def weighed(cls, t: Lanes, k: Lanes, *fields: Value) -> _Point:
        weight, level, deviation, noise = fields
        return cls(t, k * weight, level, k * deviation, k * noise * k)


def _by_lane(values: Memory, starts: list[Index]) -> list[Lanes]:
    """`WIDTH` rows from each of the `starts`, which become lanes; or the one value for all."""
    found = [Sum(values[0]) for _ in range(WIDTH)]
    with when(values.size - 1):
        for row, lanes in zip(found, transpose([values.load(i, values.size - i) for i in starts])):
            row.set(lanes)
    return [row.value for row in found]


@traced
def _orthogonalise(
    code: Constant,
    rows: Rows[Memory],
    table: Memory,
    cover: tuple[Memory, Index, Memory, Index, Memory, Index],
    windows: Windows[Memory],
    first: Index,
    count: Index,
    deriv: Index,
    out: Local[Memory],
) -> None:
    """Fit a vector of targets, with one pass over `cover` for each term. Lanes are targets."""
    variant = Variant.decode(code)
    targets = VectorOfTargets(windows, first, count)
    for field in (*windows[:5], out.value):
        field.prefetch(first + LOOKAHEAD // 4)
    x0, lo, hi = (targets.load(name) for name in ("x0", "lo", "hi"))
    scale = 1.0 / targets.load("h")
    flat = targets.load("flat")
    ranges, range_count, panels, panel_count, points, point_count = cover

    def row_point(inside: Mask, x: Lanes, y: Lanes, weight: Lanes, noise: Lanes) -> _Point:
        t = where(inside, (x - x0) * scale, 0.0)
        k = where(inside, kernel_weights(variant.kernel, t, flat), 0.0)
        return _Point.weighed(t, k, weight, y, 0.0, noise)

    def place(j: Index, field: int) -> Index:
        return (j * len(rows) + field) * WIDTH

    starts = [windows.lo.index(first + (count - 1).at_most(lane)) for lane in range(WIDTH)]
    with loop(0, point_count, WIDTH) as number:
        own = [(start + number).at_most(rows.x.size - 1) for start in starts]
        squares = [_by_lane(values, own) for values in rows[: 3 + variant.variance]]
        for j, fields in enumerate(zip(*squares, *[[0.0] * WIDTH] * (not variant.variance))):
            t, weight, level, _, noise = row_point(hi - lo - number > j, *fields)
            for part, value in enumerate((t, weight, level, noise)[: 3 + variant.variance]):
                points.store(place(number + j, part), value)

    def total(terms: Callable[[_Point], list[Lanes]], number: int) -> list[Lanes]:
        sums, others = ([Sum() for _ in range(number)] for _ in range(2))

        def add(point: _Point, to: list[Sum] = sums) -> None:
            for running, term in zip(to, terms(point)):
                running.add(term)

        with loop(0, point_count, 2) as j:  # two chains of additions overlap
            for row, to in ((j, sums), (j + 1, others)):
                t, weight, level, noise = (
                    points.load(place(row, field)) for field in range(len(rows))
                )
                add(_Point(t, weight, level, 0.0, noise), to)
        with loop(0, range_count) as j:
            start, stop = ranges.index(2 * j), ranges.index(2 * j + 1)
            start -= (start - starts[0]).at_most(0)  # a cover may serve more targets than these
            counter = Sum(start)  # converting each row's number would be slower
            with loop(start, stop.at_most(windows.hi.index(first + count - 1))) as row:
                inside = (lo <= counter.value) & (hi > counter.value)
                weights = (values.item_or_only(row) for values in rows[2:])
                add(row_point(inside, rows.x[row], rows.y[row], *weights))
                counter.add(1.0)
        with loop(0, panel_count) as j:
            panel = panels.index(j) * table.row_length
            centre, level = table[panel + tree.CENTRE] - x0, table[panel + tree.LEVEL]
            with loop(panel, panel + tree.node_count(variant)) as node:
                fields = range(tree.NOISE + variant.variance)
                offset, weight, deviation, *noises = (
                    table[node + tree.field(variant, f)] for f in fields
                )
                t = (centre + offset) * scale
                k = Lanes.of(kernel_weights(variant.kernel, t, flat))
                add(_Point.weighed(t, k, weight, level, deviation, sum(noises)))
        return [one.value + other.value for one, other in zip(sums, others)]

    centres: list[Lanes] = []
    ratios: list[Lanes] = []
    coefficients: list[Lanes] = []

    def basis_at(t: Lanes) -> list[Value]:
        values = [0.0, 1.0]
        for centre, ratio in zip(centres, ratios):
            values.append((t - centre) * values[-1] - ratio * values[-2])
        return values[1:]

    def newest_term(point: _Point) -> list[Lanes]:
        values = basis_at(point.t)
        q = values[-1]
        norm = point.weight * q * q
        # Projecting what the lower terms leave, not y itself, keeps a short column accurate.
        rest = point.level
        for coefficient, value in zip(coefficients, values):
            rest = rest - coefficient * value
        y = point.weight * rest + point.deviation
        return [norm, norm * point.t, y * q, y]

    basis: list[Polynomial] = [[1.0]]
    norms, inverses, projections = [], [], []
    for j in range(variant.degree + 1):
        norm, moment, projection, remainder = total(newest_term, 4)
        norms.append(norm)
        inverses.append(reciprocal(norm))
        projections.append(projection)
        coefficients.append(projection * inverses[j])
        if j == 1:
            projections[0] = remainder  # what rounding left in the mean
        if j < variant.degree:
            centres.append(moment * inverses[j])
            ratios.append(norm * inverses[j - 1])
            basis.append(next_orthogonal(basis, centres[j], ratios[j]))
    if variant.degree == 0:
        projections[0] = total(newest_term, 4)[-1]
    estimate = Estimate(targets, basis, norms, inverses, scale, deriv)

    def squared_share(point: _Point) -> list[Lanes]:
        share = dot(estimate.gains, basis_at(point.t))
        return [share * point.noise * share]

    variance = total(squared_share, 1)[0] if variant.variance else None
    estimate.store(out, projections, coefficients[0], variance)


@cache
def _refit_for(variant: Variant, merges: bool) -> Callable[..., Any]:
    code, merged_cover = variant.code, merging.coverer(variant)

    def refit(
        rows: Rows,
        panels: Panels,
        windows: Windows,
        start: int,
        stop: int,
        deriv: int,
        out: Local,
        room: merging.Room,
        points: Array,
    ) -> None:
        ranges, chosen = room[:2]
        covered = retry = range_count = panel_count = widest = 0
        while start < stop:
            if start >= covered:
                covered, widest, range_count, panel_count = min(start + WIDTH, stop), 0, 0, 0
                for i in range(start, covered):
                    widest = max(widest, windows.hi[i] - windows.lo[i])
            if widest > _SHORT:
                widest = 0
                covered = tree.group_end(windows, start, stop, merging.TARGETS)
                range_count = -1
                if merges and covered - start >= merging.TARGETS // 2 and start >= retry:
                    range_count, panel_count = merged_cover(
                        rows, panels, windows, start, covered - 1, room
                    )
                    retry = start if range_count >= 0 else start + 8 * merging.TARGETS
                if range_count < 0:
                    covered = min(covered, start + WIDTH)
                    range_count, panel_count = tree.cover(
                        panels, windows, start, covered - 1, np.inf, ranges, chosen
                    )
            end = min(start + WIDTH, covered)
            cover = ranges, range_count, chosen, panel_count, points, widest
            _orthogonalise(code, rows, panels.table, cover, windows, start, end - start, deriv, out)
            start = end

    return entry(refit, variant.code)
