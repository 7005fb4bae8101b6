"""Cycles that the curve has left in its residuals, such as a season.

A cycle is no noise: it all but cancels in a wide window, yet it would pass for strong correlation.
So peaks of the periodogram are regressed out, one by one, for as long as one stands out from the
frequencies on either side. No period has to be known, and rows may be missing.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..engine.segments import Array, Points

#: The most peaks, and the fewest rows for each: it takes four parameters.
MOST_PEAKS, ROWS_PER_PEAK = 12, 10
#: The chance of a false peak in white noise.
FALSE_ALARM = 0.01
#: A peak is compared with this many frequencies on each side, beyond those that it spills into.
_SIDE, _SPILL = 8, 1.5
#: Correlated noise peaks just above what the curve follows. So a peak needs this many repeats in
#: the record, and must stand out twice as far if it has only `_FEW_REPEATS`.
_LEAST_REPEATS, _FEW_REPEATS = 2.5, 5.0


def find_cycles(
    points: Points,
    values: Array,
    weight: Array,
    counts_as_cycle: Callable[[Array, Array], Array] | None = None,
) -> tuple[Array | None, Array]:
    """The sum of the cycles in `values`, or None; and how many each series has.

    `counts_as_cycle` takes numbers of repeats and of series, and tells which pairs may be peaks.
    """
    first, last = points.ends()
    extent, found = last - first, np.zeros(len(first), int)
    active, rest = np.flatnonzero((points.counts >= 2 * ROWS_PER_PEAK) & (extent < np.inf)), values
    for peaks in range(1, MOST_PEAKS + 1):
        if not len(active):
            break
        some, rows = points.only(active)
        t = (some.x - some.each(first[active])) / some.each(extent[active])
        repeats = _highest_peaks(
            Points(t, some.offsets), rest[rows] * weight[rows], active, counts_as_cycle
        )
        if (chosen := np.flatnonzero(repeats)).size:
            some, within = Points(t, some.offsets).only(chosen)
            rows, rest = np.arange(len(values))[rows][within], rest.copy()
            rest[rows] -= _sinusoid(some, rest[rows], weight[rows], repeats[chosen])
        active = active[chosen]
        found[active] += 1
        active = active[points.counts[active] >= ROWS_PER_PEAK * (peaks + 1)]
    return None if rest is values else values - rest, found


def _highest_peaks(
    points: Points,
    values: Array,
    numbers: Array,
    counts_as_cycle: Callable[[Array, Array], Array] | None,
) -> Array:
    """How often each series' clearest cycle repeats over x from 0 to 1, or 0 if it has none."""
    from scipy import fft

    # Rows are rounded onto a grid of at least twice as many steps, padded to twice its length. Its
    # size is a power of two or three halves of one, so that like series share a transform.
    octaves = np.ceil(2 * np.log2(2.0 * points.counts)).astype(int)
    repeats = np.zeros(len(octaves))
    for octave in np.unique(octaves):
        members = np.flatnonzero(octaves == octave)
        some, rows = points.only(members)
        size = (3 if octave % 2 else 2) << (octave // 2)
        used = size // 2 + 1
        cells = np.rint(some.x * (used - 1)).astype(np.int64)
        cells += some.each(np.arange(len(members)) * used)
        grid = np.bincount(cells, values[rows], len(members) * used).reshape(-1, used)
        spectrum = fft.rfft(grid.astype(np.float32), size)
        power = spectrum.real**2 + spectrum.imag**2
        # Two ordinates make one repeat. Beyond half the rows, peaks are mostly aliases.
        cycles, counts = np.arange(power.shape[1]) / 2, some.counts[:, None]
        handicap = (cycles >= _LEAST_REPEATS) / (1 + (_FEW_REPEATS / np.maximum(cycles, 1)) ** 2)
        ratio = power / _background(power) * handicap.astype(np.float32)
        counts = counts[:1] if (counts == counts[0]).all() else counts
        ratio *= cycles <= counts / 2 + 1
        if counts_as_cycle is not None:
            ratio *= counts_as_cycle(cycles, numbers[members])
        # The ratio of an ordinate to the mean of m others exceeds r with chance (1 + r / m) ** -m.
        limit = 2 * _SIDE * ((counts / FALSE_ALARM) ** (0.5 / _SIDE) - 1)
        # The strongest goes first: rounding gives it faint echoes, which vanish with it.
        clear = (power * (ratio > limit.astype(np.float32)))[:, :-1]
        series, peak = np.arange(len(members)), clear.argmax(axis=1)
        stands_out = clear[series, peak] > 0
        before, at, after = (np.sqrt(power[series, peak + j], dtype=float) for j in (-1, 0, 1))
        bend = np.maximum(2 * at - before - after, 1e-300)
        shift = np.clip((after - before) / (2 * bend), -1, 1)
        repeats[members] = np.where(stands_out, (peak + shift) / 2, 0.0)
    return repeats


def _background(power: Array) -> Array:
    """The higher of the mean powers to the left and to the right of each ordinate."""
    near, far = int(2 * _SPILL) + 1, int(2 * (_SPILL + _SIDE)) + 1
    means, count = np.pad(power * np.float32(0.5 / _SIDE), ((0, 0), (far, far))), power.shape[1]
    # Sums by doubling subtract nothing, so single precision will do.
    for doubled in range((far - near).bit_length() - 1):
        means = means[:, 1 << doubled :] + means[:, : -(1 << doubled)]
    return np.maximum(np.maximum(means[:, 1 : count + 1], means[:, far + near :][:, :count]), 1e-30)


def _sinusoid(points: Points, values: Array, weight: Array, repeats: Array) -> Array:
    """The best sinusoid whose amplitude and phase drift linearly, which forgives its frequency."""
    angle, drift = points.x * points.each(2 * np.pi * repeats), 2 * points.x - 1
    columns = [np.cos(angle), np.sin(angle)]
    columns += [column * drift for column in columns]
    gram, moments = np.empty((len(repeats), 4, 4)), np.empty((len(repeats), 4, 1))
    for i, column in enumerate(columns):
        weighted = column * weight
        moments[:, i, 0] = points.sum(weighted * values)
        for j in range(i + 1):
            gram[:, i, j] = gram[:, j, i] = points.sum(weighted * columns[j])
    # At two rows to a cycle, one of the sine and cosine all but vanishes.
    gram += 1e-6 * (gram[:, :1, :1] + gram[:, 1:2, 1:2]) * np.eye(4)
    coefficients = np.linalg.solve(gram, moments)[..., 0].T
    return sum((points.each(c) * column for c, column in zip(coefficients, columns)), 0 * drift)
