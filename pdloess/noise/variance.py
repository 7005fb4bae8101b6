"""Noise whose size changes along x.

The squared residuals are smoothed along the ranks of x, and the result is shrunk towards a
constant unless the evidence is clear. The evidence is an analysis of variance of the absolute
residuals, whose tails are lighter, between runs of rows: Levene's test.
"""

from dataclasses import replace

import numpy as np

from ..engine.kernels import KERNELS
from ..engine.line.smoother import Smoother
from ..engine.line.windows import Radius
from ..engine.method import Method
from ..engine.segments import Array, Points, offsets_of
from ..engine.terms import Wanted
from .pools import Pools, lag_products

#: How many of its standard deviations the F statistic must exceed 1 by.
_EVIDENCE = 2.3
#: No row's variance is believed to be under this share of its series' mean.
_LEAST = 1e-3


def local_variance(
    pools: Pools, errors: Array, prior: Array | None, kept: Array, method: Method
) -> tuple[Array | None, Array, Array]:
    """Each pool's variance over its series' mean, or None; the belief; what it adds to 1 / df."""
    rows, points, size = pools.rows, pools.points, pools.weight(None)
    # The rows in a run, and on each side of a window.
    reach = np.maximum(10.0, 1.25 * np.sqrt(rows.counts * np.maximum(rows.counts / 4096, 1)))
    weighted = np.abs(errors) if prior is None else np.abs(errors) * np.sqrt(prior)
    squares, sizes = pools.sum(weighted * weighted), pools.sum(weighted)
    # Put back what the smoother has taken out of each pool.
    kept = np.maximum(pools.sum(kept), 0.05 * size)
    sizes = sizes / np.sqrt(kept * size)
    total = points.sum(squares * size / kept)
    first_rows = np.arange(len(rows.x)) if pools.starts is None else pools.starts
    run = np.floor((first_rows - points.each(rows.starts) + size / 2) / points.each(reach))
    belief = _belief(Points(run, points.offsets), size, sizes, rows.counts, total)
    if not len(members := np.flatnonzero(belief)):
        return None, belief, belief

    some, where = points.only(members)
    ends = np.cumsum(size[where])
    ranks = ends - size[where] / 2 - some.each(offsets_of(rows.counts[members])[:-1])
    some = Points(ranks / some.each(reach[members]), some.offsets)
    method = replace(method, kernel=KERNELS["tricube"], degree=0, trailing=False, period=None)
    smoother, weight = Smoother(some, method, Radius(1.0)), kept[where]
    smooth = smoother.fit(smoother.windows(some), squares[where] / weight, weight, Wanted()).value
    smooth /= some.each(some.sum(smooth * weight) / some.sum(weight))
    smooth = np.maximum(smooth, _LEAST) ** some.each(belief[members])
    local = np.ones(len(size))
    local[where] = smooth / some.each(some.sum(smooth * weight) / some.sum(weight))
    return local, belief, belief**2 / (1.2 * reach)


def _belief(ranks: Points, size: Array, values: Array, n: Array, total: Array) -> Array:
    """From 0 to 1. `values` are means of `size` rows, whose squares add up to `total`."""
    runs, single = Pools(ranks, np.ones(1, int)), not size.strides[0]
    run_size, count = runs.weight(None if single else size), runs.points.counts
    means = runs.sum(values if single else values * size) / run_size
    explained = runs.points.sum(run_size * means**2)
    between = explained - runs.points.sum(run_size * means) ** 2 / n
    within = np.maximum(total - explained, 1e-9 * total) / np.maximum(n - count, 1)

    # Ties that share an effect, and correlated neighbours, make runs differ more by chance.
    squares, products = lag_products(ranks, (values - runs.each(means)) * np.sqrt(size))
    squares += 1e-300
    r = np.clip(products / squares + count / ranks.counts, 0, 0.9)
    long_run = squares / np.maximum(ranks.counts - count, 1) * (1 + r) / (1 - r)
    spare = np.maximum(count - 1, 1)
    chance = np.maximum(within, long_run * (ranks.counts > 2 * count)) * spare
    limit = chance * (1 + _EVIDENCE * np.sqrt(2 / spare))
    return np.where(
        between > limit, 1 - np.minimum(limit / np.maximum(between, 1e-300), 1) ** 3, 0.0
    )
