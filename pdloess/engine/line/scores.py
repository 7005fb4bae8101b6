"""The score and information of local likelihoods, summed over rows and the nodes of panels.

Both are weights times a smooth function of x, which a panel's nodes integrate as long as eta
changes little across it. So a pass costs O(log n) for each target.
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..families import Family
from ..kernels import kernel_weights
from ..polynomials import dot, powers
from ..segments import Array
from ..simd.jit import entry, frozen
from ..simd.lanes import Constant, Index, Lanes, Mask, Memory, Sum, exp, loop, traced, where
from ..terms import Rows, Variant
from . import panels as tree
from .chebyshev import LIKELIHOOD_VARIANT, likelihood_radii
from .panels import Panels
from .targets import VectorOfTargets
from .windows import Windows


def sums(
    rows: Rows,
    panels: Panels,
    windows: Windows,
    beta: Array,
    variant: Variant,
    family: Family,
    skip: bool,
) -> Array:
    """For each target, ``sum(K score t ** j)`` and then ``sum(K information t ** j)``.

    With `skip`, each window's row `mid` does not count.
    """
    out = np.empty((3 * variant.degree + 2, len(windows.x0)))
    radii = likelihood_radii(windows.h, beta)
    ranges, chosen = np.empty((2, 2 * len(panels.table) + 2), np.int64)
    kernel = _kernel_for(variant, family)
    kernel(
        frozen(rows), panels, frozen(windows), frozen(beta), float(skip), radii, out, ranges, chosen
    )
    return out


@traced
def _add_up(
    code: Constant,
    rows: Rows[Memory],
    table: Memory,
    cover: tuple[Memory, Index, Memory, Index],
    windows: Windows[Memory],
    first: Index,
    count: Index,
    beta: Memory,
    skip: Lanes,
    out: Memory,
) -> None:
    """Lanes are targets."""
    (kernel, degree, _), family = Variant.decode(code // 10), Family(code % 10)
    targets, (ranges, range_count, panels, panel_count) = (
        VectorOfTargets(windows, first, count),
        cover,
    )
    x0, lo, hi = (targets.load(name) for name in ("x0", "lo", "hi"))
    skipped = where(skip > 0.0, targets.load("mid"), -1.0)
    scale = 1.0 / targets.load("h")
    flat = targets.load("flat")
    coefficients = [beta.load(first + j * beta.row_length, count) for j in range(degree + 1)]
    scores, information = ([Sum() for _ in range(n)] for n in (degree + 1, 2 * degree + 1))

    def add(t: Lanes, weight: Lanes, total: Lanes, inside: Mask | None = None) -> None:
        t = t if inside is None else where(inside, t, 0.0)
        k, t_powers = kernel_weights(kernel, t, flat), powers(t, len(information))
        k = k if inside is None else where(inside, k, 0.0)
        terms = family.score(dot(coefficients, t_powers), weight * k, total * k, exp)
        for term, running in zip(terms, (scores, information)):
            for power, one in zip(t_powers, running):
                one.add(term * power)

    with loop(0, range_count) as j, loop(ranges.index(2 * j), ranges.index(2 * j + 1)) as row:
        weight = rows.weight.item_or_only(row)
        inside = (lo <= row) & (hi > row) & (abs(skipped - row) > 0.0)
        add((rows.x[row] - x0) * scale, weight, weight * rows.y[row], inside)
    with loop(0, panel_count) as j:
        panel = panels.index(j) * table.row_length
        centre, level = table[panel + tree.CENTRE] - x0, table[panel + tree.LEVEL]
        with loop(panel, panel + tree.node_count(LIKELIHOOD_VARIANT)) as node:
            offset, weight, deviation = (
                table[node + tree.field(LIKELIHOOD_VARIANT, f)] for f in range(3)
            )
            add((centre + offset) * scale, weight, weight * level + deviation)
    for number, one in enumerate(scores + information):
        targets.store(out, one.value, row=number)


@cache
def _kernel_for(variant: Variant, family: Family) -> Callable[..., Any]:
    code = 10 * variant.code + family

    def add_scores(
        rows: Rows,
        panels: Panels,
        windows: Windows,
        beta: Array,
        skip: float,
        radii: Array,
        out: Array,
        ranges: Array,
        chosen: Array,
    ) -> None:
        start, stop = 0, len(radii)
        while start < stop:
            end, radius = tree.group_end(windows, start, stop), np.inf
            for i in range(start, end):
                radius = min(radius, radii[i])
            counts = tree.cover(panels, windows, start, end - 1, radius, ranges, chosen)
            cover = ranges, counts[0], chosen, counts[1]
            _add_up(code, rows, panels.table, cover, windows, start, end - start, beta, skip, out)
            start = end

    return entry(add_scores, variant.code)
