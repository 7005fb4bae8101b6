"""``errors="auto"``: one model, of which independent errors and AR(1) are special cases.

    error = cycles + size(x) * (effect of its time + noise of its own)

The effects of successive times are correlated. Each step below takes one part out of the
residuals, and leaves them as they are if it finds none.
"""

from __future__ import annotations

from functools import partial

import numpy as np

from ..engine.segments import Array, Points
from . import spectrum
from .ar1 import decaying_sums
from .cycles import find_cycles
from .model import Found, Noise, Residuals
from .pools import Pools, lag_products
from .timeline import POOLS, Effects, Timeline, find_effects
from .variance import local_variance

#: Noise is persistent if its spectrum falls off about at the smoother's cutoff, or below. That is
#: the surer the larger its long-run variance, so the fourth root of that counts too.
PERSISTENT = 1.25
#: The degrees of freedom that uncertainty about correlation can bring an interval down to.
LEAST_DF = 3.0


def block_size(rows: Points, removed: Array) -> Array:
    return np.maximum(np.minimum(rows.counts // POOLS, rows.counts / (8 * removed)), 1).astype(int)


def fit(residuals: Residuals) -> Noise:
    rows, prior, n = residuals.rows, residuals.prior, residuals.rows.counts
    removed = np.clip(n - np.nan_to_num(residuals.delta1), 1.0, n)
    block = block_size(rows, removed)
    line = Timeline(rows, residuals.time, prior, block)
    # In units of their own size, so that no power of them overflows.
    unit = np.maximum(rows.max(residuals.values), -rows.min(residuals.values))
    errors = residuals.values / rows.each(np.where(unit > 1e-300, unit, np.inf))

    weight = line.weight / line.points.each(line.points.max(line.weight))
    cycle, peaks = find_cycles(line.points, line.means(errors), weight)
    if cycle is not None:
        cycle = line.each(cycle)
        errors -= cycle
        errors *= rows.each(np.sqrt(n / (n - 4 * peaks)))
        cycle *= rows.each(unit)

    root = None if prior is None else np.sqrt(prior)
    scaled = errors if root is None else errors * root
    along_x = line.pools if line.order is None else Pools(rows, block)
    local, belief, doubt = local_variance(along_x, scaled, residuals.kept, residuals.method)
    squares = rows.sum(scaled * scaled)
    if local is not None:
        local = along_x.each(local)
        # Quiet stretches are not amplified in full: their residuals are largely the curve's bias.
        floored = np.maximum(local, 0.25)
        errors = errors / np.sqrt(floored * rows.each(rows.sum(local / floored) / n))
        scaled = errors if root is None else errors * root

    points, count = line.points, line.points.counts
    if line.order is not None:  # the smoother has then taken as much from within pools
        removed = np.maximum(removed * count / n, 1.0)
    effects = find_effects(
        line, errors, squares if local is None else rows.sum(scaled * scaled), removed
    )
    binned = spectrum.periodogram(points, effects.values, removed, residuals.method)
    if line.order is not None:  # and not from the lowest frequencies alone, but any that x has
        thinned = np.minimum(1.5 * removed / np.maximum(binned.weight.sum(axis=1), 1), 0.3)
        binned = binned._replace(power=binned.power / (1 - thinned[:, None]))
    found = spectrum.average(binned, residuals.passed / count, effects.within)

    # Correlation counts for less where neighbours differ in weight.
    shares = line.weight * np.sqrt(effects.variance)
    shares /= points.each(points.max(shares))
    smoothness = np.minimum(
        lag_products(points, shares) / points.sum(shares**2) * count / np.maximum(count - 1, 1), 1
    )
    factor = 1 + (found.factor - 1) * (smoothness if line.order is None else 1)
    variance = found.variance * factor / found.factor

    # The curve has absorbed more than its share of correlated noise.
    lost = np.minimum(removed / count, 0.9)
    unseen = (1 - lost) / (1 - np.minimum(lost * found.factor, 0.9))
    between = 1 - line.within(squares, line.means(errors)) / np.maximum(squares, 1e-300)
    sigma2 = squares / residuals.delta1 * (1 + np.clip(between, 0, 1) * (unseen - 1))

    inflation, form = effects.variance * line.weight, None
    if line.order is None:
        long_run = np.where(line.pools.merged, variance / np.maximum(sigma2, 1e-300), factor)
        inflation *= _by_density(points, long_run)
    else:
        form = partial(_quadratic_form, line, effects, found, local)
    plain = np.abs(inflation - 1).max() < 1e-12
    per_row = local if plain else line.each(inflation) * (1.0 if local is None else local)

    hidden = line.pools.merged & (variance > 1.3 * sigma2)  # correlation within pools
    flags = Found.AR1 * ((found.is_correlated > 0.8) | hidden) + Found.CYCLE * (peaks > 0)
    lasting = (found.persistence * found.factor**0.25 > PERSISTENT) & (found.correlated > 0.3)
    flags += Found.PERSISTENT * (lasting & (found.is_correlated > 0.95))
    flags += Found.TIES * ((found.is_pooled > 0.9) & (effects.within[1] > 0))
    flags += Found.UNEQUAL_VARIANCE * (belief > 0.7)
    sigma = np.sqrt(sigma2) * unit
    # With next to no residual degrees of freedom, there is no spectrum to look at.
    blind = binned.weight.sum(axis=1) + effects.within[1] < 2
    df = np.maximum(1 / (1 / found.df + doubt), np.minimum(residuals.delta1, LEAST_DF))
    scale = np.where(blind, sigma, np.sqrt(variance) * unit)
    df = np.where(blind, np.maximum(residuals.delta1, 1), df)
    return Noise(sigma, scale + 0 * sigma, df, flags, per_row, local, cycle, doubt, form)


def _by_density(points: Points, factor: Array) -> Array | float:
    """Where rows lie close, each is correlated with more of them. The spectrum gives about the
    factor for the geometric mean of the densities.
    """
    excess = np.maximum(factor - 1.1, 0) / factor
    if not excess.any():
        return 1.0
    steps = points.steps()
    least = points.min(steps)
    steps[points.offsets[1:] - 1] = 0.0
    if (points.max(steps) <= 1.1 * least).all():
        return 1.0
    x, index = points.x, np.arange(len(points.x))
    reach = points.each(np.clip(points.counts // 4, 1, 8))
    before = np.maximum(index - reach, points.each(points.starts))
    after = np.minimum(index + reach, points.each(points.offsets[1:] - 1))
    # The denser side counts, so that one gap does not thin out the rows beside it.
    with np.errstate(divide="ignore", invalid="ignore"):
        density = np.fmax((index - before) / (x - x[before]), (after - index) / (x[after] - x))
    density = np.log(np.clip(np.nan_to_num(density, nan=1.0), 1e-300, None))
    density = np.exp(np.clip(density - points.each(points.sum(density) / points.counts), -2, 1.5))
    excess *= points.max(density) > 1.1 * points.min(density)
    return 1 + points.each(excess) * (density - 1)


def _quadratic_form(
    line: Timeline, effects: Effects, found: spectrum.Posterior, local: Array | None, shares: Array
) -> Array:
    """l'Cl, for the one AR(1) plus white noise that has the average candidate's variance."""
    points, rows = line.points, line.pools.rows
    a = np.where(found.factor < 1, 1.0, found.correlated)
    g = (found.factor - 1 + a) / a
    decay = np.repeat((g - 1) / (g + 1), points.counts)
    decay[points.offsets[1:] - 1] = 0.0

    shares = line.sort(shares if local is None else shares * np.sqrt(local))
    pooled = line.pools.sum(shares)
    weighted = pooled * np.sqrt(effects.variance)
    form = points.sum(weighted * (weighted + points.each(a) * decaying_sums(decay, weighted)))
    # Shares that differ within a pool also pick up the noise within it.
    uneven = rows.sum(shares**2 if line.prior is None else shares**2 / line.prior)
    uneven -= points.sum(pooled**2 / line.weight)
    squares, spare = effects.within
    own = squares / np.maximum(spare, 1) / np.maximum(found.variance, 1e-300)
    return form / found.factor + own * np.maximum(uneven, 0.0)
