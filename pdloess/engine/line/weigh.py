"""Writing out each row's share in an estimate, given its operator g: at t, it is K(t) w g(t)."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

from .. import threads
from ..polynomials import dot, powers
from ..segments import Array, slices
from ..simd.jit import entry, frozen
from ..simd.lanes import Constant, Index, Memory, loop, traced, where
from ..simd.target import WIDTH
from ..terms import Rows, Variant
from .windows import Windows

_SHARES = 2**16


def weigh(
    rows: Rows,
    windows: Windows,
    g: Array,
    variant: Variant,
    offsets: Array,
    out: Array,
    workers: int | None,
) -> None:
    """Write each window's shares from its offset on."""
    compiled, inputs = _weigh_for(variant), list(map(frozen, (rows, windows, g, offsets)))
    parts = slices(len(windows.x0), max(8, _SHARES * len(windows.x0) // max(len(out), 1)))
    threads.run(lambda part: compiled(*inputs, part.start, part.stop, out), parts, workers)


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
    """Lanes are rows."""
    kernel, degree, _ = Variant.decode(code)
    start, stop = windows.lo.index(target), windows.hi.index(target)
    scale, sloped = 1.0 / windows.h[target], where(windows.flat[target] > 0.0, 0.0, 1.0)
    coefficients = [g[target + j * g.row_length] for j in range(degree + 1)]
    with loop(start, stop, WIDTH) as row:
        t = (rows.x.load(row, stop - row) - windows.x0[target]) * scale
        shares = kernel(abs(t) * sloped) * dot(coefficients, powers(t, degree + 1))
        out.store(
            place + row - start, shares * rows.weight.load_or_only(row, stop - row), stop - row
        )


@cache
def _weigh_for(variant: Variant) -> Callable[..., Any]:
    code = variant.code

    def weigh(
        rows: Rows, windows: Windows, g: Array, offsets: Array, start: int, stop: int, out: Array
    ) -> None:
        for target in range(start, stop):
            _write_shares(code, rows, windows, g, target, offsets[target], out)

    return entry(weigh)
