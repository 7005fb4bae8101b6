"""Weighing each row of a window, given its operator g: a row at t has the share K(t) w g(t).

This costs O(k) for each target, but so little for each row that it is the quickest way to apply a
short window many times, or to write its shares out. Lanes are rows.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from .. import threads
from ..polynomials import dot, powers
from ..segments import Array, slices
from ..simd.jit import entry, frozen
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
    where,
)
from ..terms import Rows, Variant
from .windows import Windows

_SLICE = 2**16


def weigh(
    rows: Rows,
    windows: Windows,
    g: Array,
    variant: Variant,
    offsets: Array,
    out: Array,
    workers: int | None,
) -> None:
    """Write each window's shares from its offset on or, if there are no `offsets`, its estimate.

    Estimates take no account of `rows.weight`.
    """
    compiled, inputs = (
        _weigh_for(variant),
        (frozen(rows), frozen(windows), frozen(g), frozen(offsets)),
    )
    size = max(8, _SLICE * len(windows.x0) // max(len(out), 1)) if len(offsets) else _SLICE
    threads.run(
        lambda part: compiled(*inputs, part.start, part.stop, out),
        slices(len(windows.x0), size),
        workers,
    )


@contextmanager
def _shares(
    variant: Variant, x: Memory, windows: Windows[Memory], g: Memory, target: Index, scale: Lanes
) -> Iterator[tuple[Index, Index, Lanes]]:
    """Loops over a window: the first of up to eight rows, their number, and K(t) g(t)."""
    x0, stop = windows.x0[target], windows.hi.index(target)
    sloped = where(windows.flat[target] > 0.0, 0.0, 1.0)
    coefficients = [g[target + j * g.row_length] for j in range(variant.degree + 1)]
    with loop(windows.lo.index(target), stop, WIDTH) as row:
        t = (x.load(row, stop - row) - x0) * scale
        shares = variant.kernel(abs(t) * sloped) * dot(coefficients, powers(t, len(coefficients)))
        yield row, stop - row, where(Mask.first(stop - row), shares, 0.0)


@traced
def _write_shares(
    code: Constant,
    rows: Rows[Memory],
    windows: Windows[Memory],
    g: Memory,
    target: Index,
    place: Index,
    out: Memory,
) -> None:
    scale = 1.0 / windows.h[target]
    with _shares(Variant.decode(code), rows.x, windows, g, target, scale) as (row, count, shares):
        shares *= rows.weight.load_or_only(row, count)
        out.store(place + row - windows.lo.index(target), shares, count)


@traced
def _write_estimates(
    code: Constant,
    rows: Rows[Memory],
    windows: Windows[Memory],
    g: Memory,
    first: Index,
    count: Index,
    out: Memory,
) -> None:
    targets = [first + (count - 1).at_most(lane) for lane in range(WIDTH)]
    starts, sums = [windows.lo.index(target) for target in targets], [Sum() for _ in targets]
    scales = 1.0 / windows.h.load(first, count)
    for lane, (target, start, total) in enumerate(zip(targets, starts, sums)):
        with _shares(Variant.decode(code), rows.x, windows, g, target, scales.lane(lane)) as found:
            row, number, shares = found
            total.add(shares * (rows.y.load(row, number) - rows.y[start]))
    out.store(first, totals([total.value for total in sums])[0] + rows.y.gather(starts), count)


@cache
def _weigh_for(variant: Variant) -> Callable[..., Any]:
    code = variant.code

    def weigh(
        rows: Rows, windows: Windows, g: Array, offsets: Array, start: int, stop: int, out: Array
    ) -> None:
        if len(offsets):
            for target in range(start, stop):
                _write_shares(code, rows, windows, g, target, offsets[target], out)
        else:
            for first in range(start, stop, WIDTH):
                _write_estimates(code, rows, windows, g, first, stop - first, out)

    return entry(weigh, code)
