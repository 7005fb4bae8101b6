"""Fits by orthogonalisation, for short windows and for those the sweep does not trust."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import scratch, threads
from ..polynomials import Polynomial, Value, dot, next_orthogonal
from ..segments import Array, slices
from ..simd.jit import entry, frozen
from ..simd.lanes import WIDTH, Constant, Index, Lanes, Mask, Memory, Sum, loop, traced, where
from ..terms import Local, Rows, Variant, reciprocal
from . import panels as tree
from .panels import Panels
from .results import Estimate, Targets
from .windows import Windows

_SLICE = 2**14
#: Windows of up to this many rows are copied once, each into its own lane, for all passes to read.
_SHORT = 48


def refit(
    rows: Rows, windows: Windows, variant: Variant, deriv: int, out: Local, workers: int | None
) -> None:
    widths = windows.hi - windows.lo
    panels = tree.build_for(rows, windows, variant, workers)
    compiled, inputs = _refit_for(variant), (frozen(rows), panels, frozen(windows))

    def refit_slice(part: slice) -> None:
        ranges, chosen = np.empty((2, 2 * len(panels.table) + 2), np.int64)
        points = scratch.empty(_SHORT * len(_Point._fields) * WIDTH, aligned=True)
        compiled(*inputs, part.start, part.stop, deriv, out, ranges, chosen, points)

    threads.run(refit_slice, slices(len(widths), _SLICE), workers)


class _Point(NamedTuple):
    """A row or a panel's node, as each of eight targets sees it."""

    t: Lanes
    kernel_weight: Lanes
    weight: Lanes
    level: Lanes
    #: ``weight * (y - level)``
    deviation: Value
    noise: Value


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
    """Fit up to eight targets, with one pass over `cover` for each term. Lanes are targets."""
    variant = Variant.decode(code)
    targets = Targets(windows, first, count)
    x0, lo, hi = (targets.load(name) for name in ("x0", "lo", "hi"))
    scale = 1.0 / targets.load("h")
    sloped = where(targets.load("flat") > 0.0, 0.0, 1.0)
    ranges, range_count, panels, panel_count, points, point_count = cover

    def row_point(inside: Mask, x: Lanes, y: Lanes, weight: Lanes, noise: Lanes) -> _Point:
        t = where(inside, (x - x0) * scale, 0.0)
        return _Point(t, where(inside, variant.kernel(abs(t) * sloped), 0.0), weight, y, 0.0, noise)

    def place(j: Index, field: int) -> Index:
        return (j * len(_Point._fields) + field) * WIDTH

    starts = [windows.lo.index(first + (count - 1).at_most(lane)) for lane in range(WIDTH)]
    with loop(0, point_count) as number:
        own = [(start + number).at_most(rows.x.size - 1) for start in starts]
        point = row_point(lo + number < hi, *(values.gather_or_only(own) for values in rows))
        for field, value in enumerate(point):
            points.store(place(number, field), value)

    def total(terms: Callable[[_Point], list[Lanes]], number: int) -> list[Lanes]:
        sums = [Sum() for _ in range(number)]

        def add(point: _Point) -> None:
            for running, term in zip(sums, terms(point)):
                running.add(term)

        with loop(0, point_count) as j:
            point = _Point._make(
                points.load(place(j, field)) for field in range(len(_Point._fields))
            )
            add(point._replace(deviation=0.0))
        with loop(0, range_count) as j, loop(ranges.index(2 * j), ranges.index(2 * j + 1)) as row:
            add(row_point((lo <= row) & (hi > row), *(values.item_or_only(row) for values in rows)))
        with loop(0, panel_count) as j:
            panel = panels.index(j) * table.row_length
            centre, level = table[panel + tree.CENTRE] - x0, table[panel + tree.LEVEL]
            with loop(panel, panel + tree.node_count(variant)) as node:
                fields = range(tree.NOISE + variant.variance)
                offset, weight, deviation, *noises = (
                    table[node + tree.field(variant, f)] for f in fields
                )
                t = (centre + offset) * scale
                k = Lanes.of(variant.kernel(abs(t) * sloped))
                add(_Point(t, k, weight, level, deviation, sum(noises)))
        return [running.value for running in sums]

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
        norm = point.kernel_weight * q * point.weight * q
        # Projecting what the lower terms leave, not y itself, keeps a short column accurate.
        rest = point.level
        for coefficient, value in zip(coefficients, values):
            rest = rest - coefficient * value
        y = point.kernel_weight * (point.weight * rest + point.deviation)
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
        share = point.kernel_weight * dot(estimate.gains, basis_at(point.t))
        return [share * point.noise * share]

    variance = total(squared_share, 1)[0] if variant.variance else None
    estimate.store(out, projections, coefficients[0], variance)


@cache
def _refit_for(variant: Variant) -> Callable[..., Any]:
    code = variant.code

    def refit(
        rows: Rows,
        panels: Panels,
        windows: Windows,
        start: int,
        stop: int,
        deriv: int,
        out: Local,
        ranges: Array,
        chosen: Array,
        points: Array,
    ) -> None:
        while start < stop:
            end, widest, range_count, panel_count = min(start + WIDTH, stop), 0, 0, 0
            for i in range(start, end):
                widest = max(widest, windows.hi[i] - windows.lo[i])
            if widest > _SHORT:
                end, widest = tree.group_end(windows, start, stop), 0
                range_count, panel_count = tree.cover(
                    panels, windows, start, end - 1, np.inf, ranges, chosen
                )
            cover = ranges, range_count, chosen, panel_count, points, widest
            _orthogonalise(code, rows, panels.table, cover, windows, start, end - start, deriv, out)
            start = end

    return entry(refit, code)
