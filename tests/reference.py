"""The estimator's rules, one target at a time, in 150-digit arithmetic. Shares no pdloess code."""

import math
from decimal import Decimal, localcontext
from functools import cache
from typing import NamedTuple

import numpy as np

KERNELS = {
    "tricube": lambda u: (1 - u**3) ** 3,
    "biweight": lambda u: (1 - u**2) ** 2,
    "epanechnikov": lambda u: 1 - u**2,
    "triangular": lambda u: 1 - u,
    "uniform": lambda u: Decimal(1),
    "gaussian": lambda u: (-((Decimal("2.5") * u) ** 2) / 2).exp(),
}
EDGE = Decimal("1e-9")


class Reference(NamedTuple):
    value: np.ndarray
    #: The promised accuracy. It is infinite next to a threshold, where either branch is right.
    tolerance: np.ndarray
    #: One row l(x0) for each target.
    operator: np.ndarray
    z: np.ndarray

    def check(self, result):
        result, decided = np.asarray(result, float), np.isfinite(self.tolerance)
        np.testing.assert_array_equal(np.isnan(result[decided]), np.isnan(self.value[decided]))
        excess = np.nan_to_num(np.abs(result - self.value)) - self.tolerance
        assert (excess <= 0).all(), f"target {excess.argmax()} is off by {excess.max():.3g}"


class _Local(NamedTuple):
    shares: list | None
    weighted: np.ndarray
    close: bool
    inflation: float
    h: float
    #: The offsets of the window's rows, in order.
    reached: list


def _offsets(x, x0, cyclic):
    offsets = [Decimal(xi) - Decimal(x0) for xi in x]
    if cyclic is None:
        return offsets
    period = Decimal(cyclic)
    return [d - period * math.floor(d / period + Decimal("0.5") + EDGE / 2) for d in offsets]


def _kernel_weights(offsets, k, bandwidth, kernel, center):
    distances = [abs(d) if center or d <= 0 else None for d in offsets]
    ordered = sorted(d for d in distances if d is not None)
    h = Decimal(bandwidth) if bandwidth else ordered[min(k, len(ordered)) - 1]
    weights, at_edge = [], []
    for d in distances:
        u = Decimal(2) if d is None else d / h if h else Decimal(2 if d else 1)
        u = Decimal(1) if abs(u - 1) <= EDGE else u
        at_edge.append(Decimal(u == 1))
        weights.append(Decimal(kernel(u)) if u <= 1 else Decimal(0))
    return (at_edge if not bandwidth and not (h and any(weights)) else weights), h


def _operator(offsets, weights, degree, deriv):
    """l(x0) by Gram-Schmidt, or None; whether a threshold was close; and G."""

    def inner(a, b):
        return sum(w * p * q for w, p, q in zip(weights, a, b) if w)

    total, close, leverage = sum(weights), False, 0
    kept = []
    for j in range(degree + 1 if total else 0):
        raw = [d**j if j else Decimal(1) for d in offsets]
        column, coefficients = raw, [Decimal(i == j) for i in range(degree + 1)]
        for other, other_coefficients, norm in kept:
            share = inner(raw, other) / norm
            column = [c - share * o for c, o in zip(column, other)]
            coefficients = [c - share * o for c, o in zip(coefficients, other_coefficients)]
        norm, length = inner(column, column), inner(raw, raw)
        close |= length > 0 and 0.9e-14 < norm / length < 1.1e-14
        if norm <= Decimal("1e-14") * length:
            break
        leverage += coefficients[0] ** 2 / norm
        kept.append((column, coefficients, norm))
    inflation = float(total * leverage) if len(kept) > degree else math.inf
    if deriv >= len(kept):
        return None, close, inflation
    return (
        [
            math.factorial(deriv) * w * sum(c[deriv] * q[i] / norm for q, c, norm in kept)
            for i, w in enumerate(weights)
        ],
        close,
        inflation,
    )


def loess(
    x,
    y,
    *,
    at=None,
    span=0.75,
    neighbors=None,
    bandwidth=None,
    degree=2,
    kernel="tricube",
    weights=None,
    robust=0,
    rounding="ceil",
    center=True,
    cyclic=None,
    deriv=0,
):
    """The fit of complete data at `at`, by default its own x."""
    x, y = np.asarray(x, float), np.asarray(y, float)
    n = len(x)
    k = math.ceil(span * n - 1e-7) if rounding == "ceil" else math.floor(span * n + 1e-7)
    k = min(max(neighbors or k, 1), n)
    prior = [Decimal(float(w)) for w in (np.ones(n) if weights is None else weights)]
    function = KERNELS.get(kernel) or (lambda u: float(kernel(np.array([float(u)]))[0]))

    @cache
    def local(x0, z, deriv):
        offsets = _offsets(x, x0, cyclic)
        base, h = _kernel_weights(offsets, k, bandwidth, function, center)
        reached = [d for d, b in zip(offsets, base) if b or (abs(d) <= h and callable(kernel))]
        base = [b * p for b, p in zip(base, prior)]
        w = [b * Decimal(max(0, 1 - zi**2) ** 2) for b, zi in zip(base, z)]
        close = abs(4 * sum(w) - sum(base)) < Decimal("1e-7") * sum(base)
        if 4 * sum(w) < sum(base):
            w = [b / (1 + Decimal(zi) ** 2) for b, zi in zip(base, z)]
        shares, near, inflation = _operator(offsets, w, degree, deriv)
        return _Local(shares, np.array(w) > 0, close or near, inflation, float(h), sorted(reached))

    def blind_spots(a, b):
        """The points, found by bisection, up to which a window has rows on one side only."""

        def reaches(x0, side):
            offsets = _offsets(x, x0, cyclic)
            base, h = _kernel_weights(offsets, k, bandwidth, function, center)
            inside = (d for d, w in zip(offsets, base) if w or (abs(d) <= h and callable(kernel)))
            return any(side * d > 0 for d in inside)

        margin = 1e-6 * (b - a)
        for near, side in ((a + margin, 1), (b - margin, -1)):
            blind, seeing = near, (a + b) / 2
            if reaches(blind, side):
                continue
            for _ in range(28):
                middle = (blind + seeing) / 2
                blind, seeing = (blind, middle) if reaches(middle, side) else (middle, seeing)
            yield blind - side * margin

    @cache
    def is_bridged(a, b, z):
        """Whether the gap from a to b is, and whether a threshold was close."""
        probes = [local(a + (b - a) * quarter, z, 0) for quarter in (0.25, 0.5, 0.75)]
        ends = [local(end, z, 0) for end in (a, b)]
        two_sided = all(p.reached and p.reached[0] < 0 <= p.reached[-1] for p in probes)
        peak = max(p.inflation for p in probes) if two_sided else math.inf
        at_ends = max([0, *(end.inflation for end in ends if end.inflation < math.inf)])
        limit = max([math.inf, 3.5, 7.5, 13][degree], 1.2 * at_ends)
        tests = [(peak, limit)]
        if b - a > probes[1].h * (0.5 + 1e-9) and len(probes[1].reached) < 20:
            tests.append((peak, [math.inf, 1.5, 3, 3][degree]))
        blind = [local(x0, z, 0) for x0 in blind_spots(a, b)] if peak < math.inf else []
        tests += [(fit.inflation, limit) for fit in blind]
        close = any(fit.close for fit in probes + blind + ends)
        close |= any(abs(g - most) < 1e-6 * most for g, most in tests)
        bridged = any(g == math.inf or g > most for g, most in tests)
        # Quarter points of a gap of a few ulps round to its ends.
        return bridged, close or b - a < 16 * np.spacing(abs(a))

    def is_short(gap, reached):
        fifth = len(reached) // 5
        return fifth >= 4 and 4 * gap <= np.diff(reached[fifth::fifth][:4]).min()

    def terms(x0, z, deriv):
        """The estimate as factors on local fits, and whether a threshold was close."""
        own, offsets = local(x0, z, deriv), _offsets(x, x0, cyclic)
        if 0 in offsets or not own.reached:
            return [(1, own)], False
        around = (
            [d % Decimal(cyclic) + Decimal(cyclic) * (d < 0) for d in offsets]
            if cyclic
            else offsets
        )
        before = [d - Decimal(cyclic) for d in around] if cyclic else offsets
        left = max((d, row) for d, row in zip(before, x) if d < 0)
        if not center:
            return [(1, local(left[1], z, deriv))], False
        right = min((d, row) for d, row in zip(around, x) if d > 0)
        gap, a = right[0] - left[0], float(Decimal(x0) + left[0])
        bridged, close = is_bridged(a, float(Decimal(x0) + right[0]), z)
        if not bridged or is_short(gap, own.reached):
            return [(1, own)], close or bridged
        factors = [[right[0] / gap, -left[0] / gap], [-1 / gap, 1 / gap], [0, 0], [0, 0]][deriv]
        return list(zip(factors, (local(row, z, 0) for _, row in (left, right)))), close

    def fit(targets, z, deriv):
        value, tolerance = np.full(len(targets), np.nan), np.zeros(len(targets))
        operator = np.full((len(targets), n), np.nan)
        for i, x0 in enumerate(targets):
            if cyclic is None and not x.min() <= x0 <= x.max():
                continue
            parts, close = terms(x0, tuple(z), deriv)
            if all(part.shares is not None for _, part in parts):
                shares = [sum(f * part.shares[j] for f, part in parts) for j in range(n)]
                operator[i] = shares
                value[i] = sum(share * Decimal(yi) for share, yi in zip(shares, y))
                inside = y[np.any([part.weighted for _, part in parts], axis=0)]
                size = float(sum(abs(f) * sum(map(abs, part.shares)) for f, part in parts))
                floor = 1e-12 * np.abs(inside).max() * (size if deriv else 1)
                tolerance[i] = 1e-8 * np.ptp(inside) * size + floor + 1e-300
            if close or any(part.close for _, part in parts):
                tolerance[i] = np.inf
        return Reference(value, tolerance, operator, z)

    with localcontext(prec=150):
        z = np.zeros(n)
        deviations = np.abs(y - np.median(y))
        for _ in range(robust if deviations.any() else 0):
            tiny = 1e-9 * np.median(deviations[deviations > 0])
            e = y - fit(x, z, 0).value
            s = np.median(np.abs(e))
            s = np.abs(e).mean() if s <= tiny else s
            if s <= tiny:
                break
            z = e / (6 * s)
        return fit(x if at is None else np.asarray(at, float), z, deriv)
