"""The simplex method for local quantiles, from each target to the next.

A vertex is the polynomial through degree + 1 *pins*. An edge frees one pin, so the fit moves along
that pin's Lagrange polynomial, and the loss along it is least at a weighted quantile of the places
where it crosses rows (Barrodale and Roberts, 1973). A pin that is no row of the window has weight
0, so any polynomial will do for a start, and the last target's is nearly right.

Rows further than a band from that start keep their sign if the fit moves less than the band. Then
they enter by one gradient, and only the few near rows are searched (Portnoy and Koenker, 1997).
"""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..kernels import kernel_weights
from ..polynomials import dot, powers
from ..segments import Array
from ..simd.jit import entry, step
from ..simd.lanes import Constant, Index, Lanes, Mask, Memory, Sum, loop, totals, traced, where
from ..simd.target import WIDTH
from ..terms import Rows, Variant
from .windows import Windows

#: The rows of the tables of near rows and of pins.
T, Y, WEIGHT, ROW, PLACE, RISE, WHICH = range(7)
X = 4
#: Rows of the table of polynomials. The Lagrange polynomials come first.
FIT, START, FAR = range(3, 6)
_MOST_PIVOTS = 500


def workspace(width: int) -> tuple[Array, ...]:
    return np.empty((7, width + WIDTH)), np.empty((2, width + WIDTH)), *np.zeros((3, 8, WIDTH))


@traced
def _split(
    code: Constant,
    rows: Rows[Memory],
    window: tuple[Index, Index, Index, Lanes, Lanes, Lanes],
    tau: Lanes,
    band: Lanes,
    polynomials: Memory,
    found: Memory,
) -> None:
    """Sum the far rows' gradient, and then all weights. Note the near rows' weights, else 0."""
    (kernel, degree, _), (lo, hi, left_out, x0, scale, flat) = Variant.decode(code), window
    start, sums = (
        [polynomials[START * WIDTH + j] for j in range(degree + 1)],
        [Sum() for _ in range(4)],
    )
    with loop(lo, hi, WIDTH) as row:
        t = (rows.x.load(row, hi - row) - x0) * scale
        weight = kernel_weights(kernel, t, flat) * rows.weight.load_or_only(row, hi - row)
        counts = abs(Lanes.of(left_out - row) - np.arange(WIDTH, dtype=float)) > 0.0
        weight, t = (where(Mask.first(hi - row) & counts, value, 0.0) for value in (weight, t))
        residual = rows.y.load(row, hi - row) - dot(start, powers(t, degree + 1))
        is_near = abs(residual) <= band
        found.store(row - lo, where(is_near, weight, 0.0))
        pull = where(is_near, 0.0, weight * where(residual > 0.0, tau, tau - 1.0))
        for running, power in zip(sums, powers(t, degree + 1)):
            running.add(pull * power)
        sums[3].add(weight)
    polynomials.store(FAR * WIDTH, totals([running.value for running in sums])[0])


@traced
def _any_near(found: Memory, place: Index) -> Index:
    return (found.load(place) > 0.0).count()


@step
def _interpolate(pins: Array, terms: int, polynomials: Array) -> None:
    for m in range(3):
        polynomials[FIT, m] = 0.0
    for j in range(terms):
        a, b, c = 1.0, 0.0, 0.0
        for other in range(terms):
            if other != j:
                t, scale = pins[T, other], 1 / (pins[T, j] - pins[T, other])
                a, b, c = -t * a * scale, (a - t * b) * scale, (b - t * c) * scale
        polynomials[j, 0], polynomials[j, 1], polynomials[j, 2] = a, b, c
        for m in range(3):
            polynomials[FIT, m] += (pins[Y, j] - pins[Y, 0]) * polynomials[j, m]
    polynomials[FIT, 0] += pins[Y, 0]


@step
def _crossing(near: Array, count: int, deficit: float) -> int:
    """The row by whose place the rises add up to `deficit`, or -1: a weighted quickselect."""
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        place, rise, which = near[PLACE, middle], near[RISE, middle], near[WHICH, middle]
        for field in range(PLACE, WHICH + 1):
            near[field, middle] = near[field, high - 1]
        split, before = low, 0.0
        for i in range(low, high - 1):
            earlier = near[PLACE, i] < place
            before += near[RISE, i] * earlier
            for field in range(PLACE, WHICH + 1):
                near[field, i], near[field, split] = near[field, split], near[field, i]
            split += earlier
        if before >= deficit:
            high = split
        elif before + rise >= deficit:
            return int(which)
        else:
            low, high, deficit = split, high - 1, deficit - before - rise
    return -1


@step
def _descend(near: Array, count: int, pins: Array, terms: int, tau: float, p: Array) -> bool:
    """Pivot among the near rows. False if they do not hold the fit."""
    for _ in range(_MOST_PIVOTS):
        _interpolate(pins, terms, p)
        g0, g1, g2 = p[FAR, 0], p[FAR, 1], p[FAR, 2]
        for i in range(count):
            t = near[T, i]
            residual = near[Y, i] - (p[FIT, 0] + t * (p[FIT, 1] + t * p[FIT, 2]))
            pull = near[WEIGHT, i] * (tau - (residual <= 0))
            g0, g1, g2 = g0 + pull, g1 + pull * t, g2 + pull * t * t

        free, heading, deficit = -1, 0.0, 0.0
        for j in range(terms):
            pull = g0 * p[j, 0] + g1 * p[j, 1] + g2 * p[j, 2]
            up, down = pull - pins[WEIGHT, j] * (1 - tau), -pull - pins[WEIGHT, j] * tau
            rounding = 1e-14 * p[FAR, 3] * (abs(p[j, 0]) + abs(p[j, 1]) + abs(p[j, 2]))
            if max(up, down) - rounding > deficit:
                free, heading, deficit = j, 1.0 if up > down else -1.0, max(up, down) - rounding
        if free < 0:
            return True

        ahead = 0
        for i in range(count):
            t, rate = near[T, i], heading
            for other in range(terms):  # as a product, it is exactly 0 at the other pins' x
                if other != free:
                    rate *= (t - pins[T, other]) / (pins[T, free] - pins[T, other])
            residual = near[Y, i] - (p[FIT, 0] + t * (p[FIT, 1] + t * p[FIT, 2]))
            near[PLACE, ahead], near[WHICH, ahead] = residual / rate, i
            near[RISE, ahead] = near[WEIGHT, i] * abs(rate)
            ahead += ((rate > 0) == (residual > 0)) & (near[RISE, ahead] > 0)
        entering = _crossing(near, ahead, deficit)
        if entering < 0:
            return False
        for field in range(ROW + 1):
            pins[field, free], near[field, entering] = near[field, entering], pins[field, free]
    return False


@cache
def solver(variant: Variant) -> Callable[..., Any]:
    code = variant.code

    def solve_quantiles(
        rows: Rows,
        windows: Windows,
        terms: Array,
        left_out: Array,
        tau: float,
        out: Array,
        near: Array,
        found: Array,
        pins: Array,
        saved: Array,
        p: Array,
    ) -> None:
        """Fill `out` with coefficients, or NaN. `rows.y` has no ties; `rows.noise` is true y."""
        band, warm = np.inf, False
        for i in range(len(terms)):
            lo, hi, x0, scale, size = (
                windows.lo[i],
                windows.hi[i],
                windows.x0[i],
                1 / windows.h[i],
                terms[i],
            )
            warm = warm and size == terms[i - 1] and windows.lo[i - 1] <= lo < windows.hi[i - 1]
            for j in range(size):
                saved[T, j] = (saved[X, j] - x0) * scale
                warm = warm and abs(saved[T, j]) < 2
            for j in range(0 if warm else size):
                saved[T, j], saved[Y, j], saved[ROW, j], band = (
                    0.7 * j - 0.67,
                    rows.y[lo],
                    -1,
                    np.inf,
                )
            _interpolate(saved, size, p)
            for m in range(3):
                p[START, m] = p[FIT, m]

            window = lo, hi, left_out[i], x0, scale, 1.0 if windows.flat[i] else 0.0
            growth, warm = 3.0, False
            while not warm:
                _split(code, rows, window, tau, band, p, found)
                for j in range(size):
                    row = int(saved[ROW, j])
                    pins[T, j], pins[Y, j], pins[WEIGHT, j], pins[ROW, j] = (
                        saved[T, j],
                        saved[Y, j],
                        0,
                        row,
                    )
                    if lo <= row < hi:
                        pins[WEIGHT, j], found[0, row - lo] = found[0, row - lo], 0.0
                count = 0
                for first in range(0, hi - lo, WIDTH):
                    for place in range(first, first + WIDTH * (_any_near(found, first) > 0)):
                        found[1, count] = place
                        count += found[0, place] > 0
                for j in range(count):
                    row = lo + int(found[1, j])
                    near[T, j], near[Y, j] = (rows.x[row] - x0) * scale, rows.y[row]
                    near[WEIGHT, j], near[ROW, j] = found[0, row - lo], row
                held, moved = _descend(near, count, pins, size, tau, p), 0.0
                for m in range(3):
                    moved += abs(p[FIT, m] - p[START, m])
                warm = held and moved <= band
                if not warm and band == np.inf:
                    break
                if not warm:
                    band, growth = band * growth if growth < 1e12 else np.inf, growth * growth

            # The band follows the moves, but stays far above the pins' own rounding errors.
            least = 1e-12 * (abs(p[FIT, 0]) + abs(p[FIT, 1]) + abs(p[FIT, 2])) + 1e-300
            shrunk = moved / 16 if band == np.inf else band * min(1.0, (32 / (count + 1)) ** 0.25)
            band = max(least, shrunk, min(2 * moved, 1.5 * band) if band < np.inf else 0.0)
            for j in range(size):
                row = int(pins[ROW, j])
                saved[X, j] = rows.x[row] if row >= 0 else x0 + pins[T, j] / scale
                saved[Y, j], saved[ROW, j] = pins[Y, j], row
                pins[Y, j] = rows.noise[row] if lo <= row < hi and warm else np.nan
            _interpolate(pins, size, p)
            for m in range(size):
                out[i, m] = p[FIT, m]

    return entry(solve_quantiles, variant.code)
