"""Cycles that the curve has left in its residuals, such as a season.

A cycle is no noise: it all but cancels in a wide window, yet it would pass for strong correlation.
So peaks of the periodogram are regressed out, one by one, for as long as one stands out from the
frequencies on either side. No period has to be known, and rows may be missing.
"""

from collections.abc import Callable

import numpy as np

from ..engine.segments import Array, Points

#: The most peaks, and the fewest rows for each: it takes four parameters.
MOST_PEAKS, ROWS_PER_PEAK = 12, 10
#: The chance of a false peak in white noise.
FALSE_ALARM = 0.01
#: A peak is compared with this many frequencies on each side, beyond those that it spills into.
_SIDE, _SPILL = 8, 1.5
#: The same in ordinates, of which there are about two to a frequency.
_NEAR, _FAR = int(2 * _SPILL) + 1, int(2 * (_SPILL + _SIDE)) + 1
#: Correlated noise peaks just above what the curve follows. So a peak needs this many repeats in
#: the record, and must stand out twice as far if it has only `_FEW_REPEATS`.
_LEAST_REPEATS, _FEW_REPEATS = 2.5, 5.0
#: Sizes in one octave whose transforms are quick.
_SIZES = np.array([16, 18, 20, 21, 24, 25, 27, 30, 32])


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
    active = np.flatnonzero((points.counts >= 2 * ROWS_PER_PEAK) & (extent < np.inf))
    cycles = None
    for peaks in range(1, MOST_PEAKS + 1):
        if not len(active):
            break
        some, rows = points.only(active)
        rest = values[rows] if cycles is None else values[rows] - cycles[rows]
        repeats = _highest_peaks(some, rest, weight[rows], active, counts_as_cycle)
        chosen = np.flatnonzero(repeats)
        if len(active := active[chosen]):
            some, within = some.only(chosen)
            t = (some.x - some.each(first[active])) / some.each(extent[active])
            rows = points.only(active)[1]
            cycles = np.zeros(len(values)) if cycles is None else cycles
            cycles[rows] += _sinusoid(
                Points(t, some.offsets), rest[within], weight[rows], repeats[chosen]
            )
        found[active] += 1
        active = active[points.counts[active] >= ROWS_PER_PEAK * (peaks + 1)]
    return cycles, found


def _highest_peaks(
    points: Points,
    values: Array,
    weight: Array,
    numbers: Array,
    counts_as_cycle: Callable[[Array, Array], Array] | None,
) -> Array:
    """How often each series' clearest cycle repeats in its record, or 0 if it has none."""
    steps = _grid_steps(points)
    # The grid is padded to about twice its length, from a few sizes, so that like series share one.
    octaves, share = np.divmod(np.log2(2 * steps), 1)
    sizes = np.ceil(_SIZES[_SIZES.searchsorted(16 * 2**share - 1e-9)] * 2 ** (octaves - 5)) * 2
    repeats = np.zeros(len(steps))
    for size in np.unique(sizes).astype(int):
        members = np.flatnonzero(sizes == size)
        some, rows = points.only(members)
        counts, ordinate = some.counts[:, None], steps[members, None] / size
        if (counts == counts[0]).all() and (ordinate == ordinate[0]).all():
            counts, ordinate = counts[:1], ordinate[:1]
        # Beyond half the rows, peaks are mostly aliases.
        most = np.minimum(counts / 2 + 1, ordinate * size / 2)
        count = int((most / ordinate).max()) + 1 + _FAR
        power = _power(some, values[rows], weight[rows], steps[members], size, count)
        cycles = np.arange(count, dtype=np.float32) * ordinate.astype(np.float32)
        eligible = (cycles >= _LEAST_REPEATS - 1e-3) & (cycles <= most.astype(np.float32) + 1e-3)
        if counts_as_cycle is not None:
            eligible = eligible & counts_as_cycle(cycles, numbers[members])
        # The ratio of an ordinate to the mean of m others exceeds r with chance (1 + r / m) ** -m.
        limit = 2 * _SIDE * ((counts / FALSE_ALARM) ** (0.5 / _SIDE) - 1)
        handicap = 1 + (_FEW_REPEATS / np.maximum(cycles, 1)) ** 2
        threshold = _background(power)
        threshold *= limit.astype(np.float32) * handicap
        clear = (power > threshold) & eligible
        series = np.flatnonzero(clear.any(axis=1))
        # The strongest goes first: rounding gives it faint echoes, which vanish with it.
        peak = (power[series] * clear[series]).argmax(axis=1)
        before, at, after = (np.sqrt(power[series, peak + j], dtype=float) for j in (-1, 0, 1))
        bend = np.maximum(2 * at - before - after, 1e-300)
        shift = np.clip((after - before) / (2 * bend), -1, 1)
        repeats[members[series]] = (peak + shift) * steps[members[series]] / size
    return repeats


def _grid_steps(points: Points) -> Array:
    """The steps of each series' own grid if it has one, or else of one with twice the rows."""
    first, last = points.ends()
    steps = points.steps()
    least = points.min(steps)
    steps[points.offsets[1:] - 1] = 0.0
    own = points.sum(np.floor(steps / points.each(least) + 0.5))
    place = (points.x - points.each(first)) * points.each(own / (last - first))
    close = points.max(np.abs(place - np.floor(place + 0.5))) <= 0.2
    octaves = np.ceil(2 * np.log2(2.0 * points.counts))
    return np.where(
        close & (own <= 2 * points.counts), own, (2 + octaves % 2) * 2 ** (octaves // 2 - 1)
    )


def _power(
    points: Points, values: Array, weight: Array, steps: Array, size: int, count: int
) -> Array:
    """`count` ordinates of each series' periodogram, with its rows rounded onto a grid."""
    from scipy import fft

    (first, last), series = points.ends(), np.arange(len(steps))
    grid = np.zeros((len(steps), size), np.float32)
    if (points.counts == steps[0] + 1).all() and (steps == steps[0]).all():
        terms = values * weight if weight.strides[0] else values
        grid[:, : points.counts[0]] = terms.reshape(len(steps), -1)
    else:
        place = (points.x - points.each(first)) * points.each(steps / (last - first))
        cells = np.floor(place + 0.5).astype(np.int64) + points.each(series * size)
        np.add.at(grid.ravel(), cells, (values * weight).astype(np.float32))
    power = np.abs(fft.rfft(grid)[:, :count])
    power *= power
    if count > power.shape[1]:  # beyond two steps to a cycle, it is its own mirror image
        power = np.pad(power, ((0, 0), (0, count - power.shape[1])), "reflect")
    return power


def _background(power: Array) -> Array:
    """The higher of the mean powers to the left and to the right of each ordinate."""
    count = power.shape[1]
    # With zeros between them, the series can be summed as one. Doubling subtracts nothing, so
    # single precision will do.
    padded = np.zeros((len(power) + 2, count + _FAR), np.float32)
    np.multiply(power, np.float32(0.5 / _SIDE), out=padded[:-2, _FAR:])
    means = padded.ravel()
    for doubled in range((_FAR - _NEAR).bit_length() - 1):
        means = means[1 << doubled :] + means[: -(1 << doubled)]
    size = padded[:-2].size
    higher = np.maximum(means[1 : size + 1], means[_FAR + _NEAR :][:size])
    return np.maximum(higher, 1e-30, out=higher).reshape(len(power), -1)[:, :count]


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
