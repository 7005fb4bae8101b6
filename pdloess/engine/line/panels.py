"""A tree of panels (`chebyshev`) that lets a refit read O(log n) rows instead of a whole window.

Level 0 covers `LEAF` rows with each panel, and each further level twice as many.
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from .. import threads
from ..polynomials import dot
from ..segments import Array, offsets_of, slices
from ..simd.jit import Part, entry, frozen, step
from ..simd.lanes import Constant, Index, Lanes, Memory, Sum, loop, totals, traced, where
from ..simd.target import LINE, WIDTH
from ..terms import Rows, Variant
from .chebyshev import is_sound, node_count, nodes_and_transform, polynomials_at
from .windows import Windows

LEAF_BITS = 6
LEAF = 2**LEAF_BITS
#: A panel's fields: whether it is sound, its centre and radius, a y of its rows and their weight.
SOUND, CENTRE, RADIUS, LEVEL, MASS, HEADER = 0, 1, 2, 3, 4, LINE
#: Then one run for each of: node - centre, weight, weight * (y - level), noise.
OFFSET, WEIGHT, DEVIATION, NOISE = range(4)

_SLICE = 2**11
#: How far the edges of the windows that share a pass may differ, in rows.
_SLACK = 128


class Panels(NamedTuple):
    #: One panel to a row.
    table: Array
    #: Where each level starts in `table`.
    levels: Array


def field(variant: Variant, number: int) -> int:
    """Where a panel's run `number` starts."""
    return HEADER + number * -(-node_count(variant) // WIDTH) * WIDTH


def build_for(
    rows: Rows, windows: Windows, variant: Variant, workers: int | None, spare: int = 0
) -> Panels:
    """The tree, or none if it would not pay: it costs as much as reading every row a few times.

    The table ends with room for `spare` more panels.
    """
    widths = windows.hi - windows.lo
    if widths.max() <= 4 * LEAF or widths.sum(dtype=np.int64) <= 8 * len(rows.x):
        return Panels(np.empty((0, 0)), np.zeros(1, np.int64))
    counts = [len(rows.x) >> bits for bits in range(LEAF_BITS, len(rows.x).bit_length())]
    levels = offsets_of(np.array(counts, np.int64))
    panels = Panels(
        np.empty((levels[-1] + spare, field(variant, NOISE + variant.variance))), levels
    )
    compiled, rows = _build_for(variant), frozen(rows)
    for level, count in enumerate(counts):
        jobs = [(level, part.start, part.stop) for part in slices(count, _SLICE)]
        threads.run(lambda job: compiled(rows, panels, *job, new_source(1, variant)), jobs, workers)
    return panels


@traced
def _compress(
    code: Constant, source: Memory, count: Index, radius: Lanes, table: Memory, panel: Index
) -> None:
    """Move the weights of `count` points onto a panel's nodes. Lanes are points."""
    variant = Variant.decode(code)
    size = node_count(variant)
    nodes, transform = nodes_and_transform(size)
    scale = where(radius > 0.0, 1.0 / radius, 0.0)
    for part in range(0, size, WIDTH):
        offsets = radius * Lanes.of(nodes[part : part + WIDTH])
        table.store(panel + field(variant, OFFSET) + part, offsets)

    for channel in range(WEIGHT, NOISE + variant.variance):
        sums = [Sum() for _ in range(size)]
        with loop(0, count, WIDTH) as point:
            t = source.load(point, count - point) * scale
            term = source.load(point + channel * source.row_length, count - point)
            for total, value in zip(sums, polynomials_at(t, size)):
                total.add(term * value)
        moments = [
            vector.lane(j) for vector in totals([s.value for s in sums]) for j in range(WIDTH)
        ]
        for part in range(0, size, WIDTH):
            columns = (Lanes.of(column) for column in transform[part : part + WIDTH].T)
            table.store(panel + field(variant, channel) + part, dot(columns, moments))
        if channel == WEIGHT:
            table.store(panel + SOUND, where(is_sound(moments, variant.degree), 1.0, 0.0))


@traced
def _copy_rows(
    rows: Rows[Memory],
    start: Index,
    stop: Index,
    centre: Lanes,
    level: Lanes,
    source: Memory,
    at: Index,
) -> None:
    """Lay rows out for `_compress`, from point `at` on."""
    with loop(start, stop, WIDTH) as row:
        x, y, weight, noise = (values.load_or_only(row, stop - row) for values in rows)
        for channel, value in enumerate((x - centre, weight, weight * (y - level), noise)):
            source.store(source.row_length * channel + at + row - start, value)


@traced
def _copy_nodes(
    code: Constant,
    table: Memory,
    number: Index,
    centre: Lanes,
    level: Lanes,
    source: Memory,
    at: Index,
) -> None:
    """The same for the nodes of a panel."""
    variant, panel = Variant.decode(code), number * table.row_length
    for part in range(0, node_count(variant), WIDTH):
        channels = range(NOISE + variant.variance)
        values = [table.load(panel + field(variant, channel) + part) for channel in channels]
        values[OFFSET] += table[panel + CENTRE] - centre
        values[DEVIATION] += values[WEIGHT] * (table[panel + LEVEL] - level)
        for channel, value in enumerate(values):
            source.store(source.row_length * channel + at + part, value)


@cache
def summariser(variant: Variant) -> Part:
    code, nodes = variant.code, node_count(variant)

    def summarise(
        rows: Rows, panels: Panels, start: int, stop: int, below: int, panel: int, source: Array
    ) -> None:
        """Make `panel` stand for some rows, with the help of the tree's levels `below` that one."""
        table, levels = panels
        # A panel that straddles two series is never used, so its contents do not matter.
        low, high = rows.x[start], rows.x[stop - 1]
        centre, count = low / 2 + high / 2, 0
        several = len(rows.weight) > 1
        level, heaviest, mass = rows.y[start], 0.0, (stop - start) * rows.weight[0] * (not several)
        # The level is the y of the heaviest row. Unless any will do, a first pass finds it.
        for copying in range(1 - several, 2):
            row = start
            while row < stop:
                leaf, height = row >> LEAF_BITS, -1
                while height + 1 < below and row & ((LEAF << height + 1) - 1) == 0:
                    if row + (LEAF << height + 1) > stop:
                        break
                    height += 1
                if height < 0:
                    end = min((leaf + 1) << LEAF_BITS, stop)
                    if copying:
                        _copy_rows(rows, row, end, centre, level, source, count)
                        count += end - row
                    for i in range(row, row if copying else end):
                        mass += rows.weight[i]
                        if rows.weight[i] > heaviest:
                            level, heaviest = rows.y[i], rows.weight[i]
                else:
                    part, end = levels[height] + (leaf >> height), row + (LEAF << height)
                    if copying:
                        _copy_nodes(code, table, part, centre, level, source, count)
                        count += nodes
                    else:
                        mass += table[part, MASS]
                        if table[part, MASS] > heaviest:
                            level, heaviest = table[part, LEVEL], table[part, MASS]
                row = end
        radius = max(high - centre, centre - low)
        _compress(code, source, count, radius, table, panel * table.shape[1])
        table[panel, CENTRE], table[panel, LEVEL], table[panel, MASS] = centre, level, mass
        table[panel, RADIUS] = radius
        if low == high or mass == 0:
            table[panel, SOUND] = 1.0

    return Part(summarise)


def new_source(levels: int, variant: Variant) -> Array:
    """Room for the most points that `summarise` lays out."""
    return np.empty((NOISE + 1, 2 * (LEAF + levels * node_count(variant)) + WIDTH))


@cache
def _build_for(variant: Variant) -> Callable[..., Any]:
    summarise = summariser(variant)

    def build(rows: Rows, panels: Panels, level: int, start: int, stop: int, source: Array) -> None:
        for number in range(start, stop):
            row, panel = number * LEAF << level, panels.levels[level] + number
            summarise(rows, panels, row, row + (LEAF << level), level, panel, source)

    return entry(build)


@step
def group_end(windows: Windows, first: int, stop: int, most: int = WIDTH) -> int:
    """The end of a run of up to `most` targets whose windows are much the same."""
    lo, mid, hi = windows.lo, windows.mid, windows.hi
    for i in range(first + 1, min(first + most, stop)):
        moved = lo[i] - lo[first] + mid[i] - mid[first] + hi[i] - hi[first]
        if moved > _SLACK + most or lo[i] < lo[i - 1] or mid[i] < mid[i - 1] or hi[i] < hi[i - 1]:
            return i
    return min(first + most, stop)


@step
def cover(
    panels: Panels,
    windows: Windows,
    first: int,
    last: int,
    radius: float,
    ranges: Array,
    chosen: Array,
) -> tuple[int, int]:
    """Cover some windows with sound panels where they all agree, and with rows elsewhere.

    No panel reaches further than `radius` from its centre, or holds a target's row `mid`.
    """
    table, levels = panels
    range_count = panel_count = 0
    ranges[0] = windows.lo[first]
    for side in range(2 if len(table) else 0):
        start = windows.mid[last] + 1 if side else windows.lo[last]
        stop = windows.hi[first] if side else windows.mid[first]
        leaf, end = (start + LEAF - 1) >> LEAF_BITS, stop >> LEAF_BITS
        while leaf < end:
            level, best = 0, -1
            while leaf & ((1 << level) - 1) == 0 and leaf + (1 << level) <= end:
                if table[levels[level] + (leaf >> level), RADIUS] > radius:
                    break
                if table[levels[level] + (leaf >> level), SOUND]:
                    best = level
                level += 1
            if best < 0:
                leaf += 1
                continue
            if ranges[2 * range_count] < leaf * LEAF:
                ranges[2 * range_count + 1] = leaf * LEAF
                range_count += 1
            chosen[panel_count] = levels[best] + (leaf >> best)
            panel_count += 1
            leaf += 1 << best
            ranges[2 * range_count] = leaf * LEAF
    ranges[2 * range_count + 1] = windows.hi[last]
    return range_count + 1, panel_count
