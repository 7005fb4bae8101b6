"""``errors="auto"``: one model, of which independent errors and AR(1) are special cases.

    error = cycles + size(x) * (effect of its time + noise of its own)

The effects of successive times are correlated. Each step below takes one part out of the
residuals, and leaves them as they are if it finds none.
"""

import math
from functools import partial

import numpy as np

from ..engine.segments import Array, Points
from . import spectrum
from .ar1 import decaying_sums
from .cycles import find_cycles
from .model import Found, Noise, Residuals
from .pools import Pools, lag_products, largest, relative, step_range
from .timeline import POOLS, Effects, Timeline, find_effects, weighted_squares
from .variance import local_variance

#: Noise is persistent if its spectrum falls off about at the smoother's cutoff, or below. That is
#: the surer the larger its long-run variance, so the fourth root of that counts too.
PERSISTENT = 1.25
#: The degrees of freedom that uncertainty about correlation can bring an interval down to.
LEAST_DF = 3.0
#: Quieter stretches are not amplified in full: their residuals are largely the curve's bias.
_QUIET = 0.25
#: How far below and above the usual density of rows its effect on correlation is followed.
_DENSITIES = math.exp(-2), math.exp(1.5)


def block_size(rows: Points, removed: Array) -> Array:
    return np.maximum(np.minimum(rows.counts // POOLS, rows.counts / (8 * removed)), 1).astype(int)


def fit(residuals: Residuals) -> Noise:
    rows, prior, n = residuals.rows, residuals.prior, residuals.rows.counts
    removed = np.clip(n - np.nan_to_num(residuals.delta1), 1.0, n)
    block = block_size(rows, removed)
    line = Timeline(rows, residuals.time, prior, block)
    # In units of their own size, so that no power of them overflows.
    unit = largest(rows, residuals.values)
    errors = residuals.values / rows.each(np.where(unit > 1e-300, unit, np.inf))

    cycle, peaks = find_cycles(line.points, line.means(errors), relative(line.points, line.weight))
    if cycle is not None:
        cycle = line.each(cycle)
        errors = (errors - cycle) * rows.each(np.sqrt(n / (n - 4 * peaks)))
        cycle = cycle * rows.each(unit)

    along_x = line.pools if line.order is None else Pools(rows, block)
    local, belief, doubt = local_variance(along_x, errors, prior, residuals.kept, residuals.method)
    squares = evened = weighted_squares(rows, errors, prior)
    if local is not None:
        local = along_x.each(local)
        limited = np.maximum(local, _QUIET)
        errors = errors / np.sqrt(limited * rows.each(rows.sum(local / limited) / n))
        evened = weighted_squares(rows, errors, prior)

    points, count = line.points, line.points.counts
    if line.order is not None:  # the smoother has then taken as much from within pools
        removed = np.maximum(removed * count / n, 1.0)
    effects = find_effects(line, errors, evened, removed)
    binned = spectrum.periodogram(points, effects.values)
    binned = spectrum.unsmoothed(binned, count, removed, residuals.method)
    if line.order is not None:  # and not from the lowest frequencies alone, but any that x has
        thinned = np.minimum(1.5 * removed / np.maximum(binned.weight.sum(axis=1), 1), 0.3)
        binned = binned._replace(power=binned.power / (1 - thinned[:, None]))
    found = spectrum.average(binned, residuals.passed / count, effects.within)

    # Correlation counts for less where neighbours differ in weight.
    smoothness: Array | bool = line.order is not None or count > 1
    if line.order is None and line.weight.strides[0]:
        total, products = lag_products(
            points, relative(points, line.weight * np.sqrt(effects.variance))
        )
        smoothness = np.minimum(products / total * count / np.maximum(count - 1, 1), 1)
    factor = 1 + (found.factor - 1) * smoothness
    variance = found.variance * factor / found.factor

    # The curve has absorbed more than its share of correlated noise.
    lost = np.minimum(removed / count, 0.9)
    unseen = (1 - lost) / (1 - np.minimum(lost * found.factor, 0.9))
    between = 1 - line.within(squares, line.means(errors)) / np.maximum(squares, 1e-300)
    sigma2 = squares / residuals.delta1 * (1 + np.clip(between, 0, 1) * (unseen - 1))

    density: Array | float = 1.0
    form = None
    if line.order is None:
        long_run = np.where(line.pools.merged, variance / np.maximum(sigma2, 1e-300), factor)
        density = _by_density(points, long_run)
    else:
        form = partial(_quadratic_form, line, effects, found, local)
    inflation = effects.variance * line.weight * density
    per_row = local
    if np.abs(inflation - 1).max() >= 1e-12:
        per_row = line.each(inflation) if local is None else line.each(inflation) * local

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
    shortest, longest = step_range(points)
    if not (excess * (longest > 1.1 * shortest)).any():
        return 1.0
    density = _density(points, np.clip(points.counts // 4, 1, 8))
    usual = np.exp(points.sum(np.log(density)) / points.counts)
    density = np.clip(density / points.each(usual), *_DENSITIES)
    is_uneven = points.max(density) > 1.1 * points.min(density)
    return 1 + points.each(excess * is_uneven) * (density - 1)


def _density(points: Points, reach: Array) -> Array:
    """Return the points in a unit of x around each, from up to `reach` neighbours on one side.

    The denser side counts, so that one gap does not thin out the rows beside it.
    """
    x, own, reach = points.x, np.arange(len(points.x)), points.each(reach)
    before = np.maximum(own - reach, points.each(points.starts))
    after = np.minimum(own + reach, points.each(points.offsets[1:] - 1))
    with np.errstate(invalid="ignore"):  # an end has no neighbours on one side
        left, right = ((other - own) / (x[other] - x) for other in (before, after))
    return np.minimum(np.fmax(np.fmax(left, right), 1e-300), 1e300)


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
