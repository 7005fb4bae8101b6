"""Errors whose correlation decays exponentially along x: AR(1), at any spacing.

Smoothing takes the slowest variations out of the residuals, so they look smaller and less
correlated than the errors are. To correct that, the smoother is modelled as a filter that removes
the lowest `share` of all frequencies, for which the AR(1) spectrum integrates in closed form.
"""

import numpy as np

from ..engine.segments import Array, Points
from .model import Found, Noise, Residuals
from .pools import lag_products

#: The most of the errors' variance that a smoother is believed to have absorbed.
MOST_ABSORBED = 0.9


def lag_one(rows: Points, residuals: Array) -> tuple[Array, Array]:
    """Each series' sum of squares, and the correlation of its neighbouring residuals."""
    squares, products = lag_products(rows, residuals)
    return squares, products / np.where(squares > 0, squares, np.inf)


def has_ties(rows: Points) -> Array:
    return rows.min(rows.steps()) == 0


def absorbed(rho: Array, share: Array) -> Array:
    """The part of the errors' variance that lies in the lowest `share` of frequencies."""
    return np.arctan((1 + rho) / (1 - rho) * np.tan(np.pi / 2 * share)) * (2 / np.pi)


def _expected_lag_one(rho: Array, share: Array, n: Array) -> Array:
    rho = np.where(np.abs(rho) < 1e-4, 1e-4, rho)  # the singularity at 0 is removable
    lost = absorbed(rho, share)
    lost_covariance = ((1 + rho**2) * lost - (1 - rho**2) * share) / (2 * rho)
    # A ratio of sums over n rows falls short of the ratio of their means by about 3 / n.
    return (rho - lost_covariance) / (1 - lost) * (n / (n + 3))


def estimate(observed: Array, share: Array, n: Array) -> Array:
    """The errors' lag-1 correlation, given the residuals'."""
    share = np.clip(share, 1e-12, 0.99)
    ratio = np.tan(np.pi / 2 * MOST_ABSORBED) / np.tan(np.pi / 2 * share)
    low, high = np.full(len(n), -0.99), np.maximum((ratio - 1) / (ratio + 1), 0.0)
    for _ in range(24):
        middle = (low + high) / 2
        too_low = _expected_lag_one(middle, share, n) < observed
        low, high = np.where(too_low, middle, low), np.where(too_low, high, middle)
    return (low + high) / 2


def decay_rate(rows: Points, rho: Array) -> Array:
    """The rate at which ``exp(-rate * step)`` averages `rho` over a series' steps.

    It is infinite where `rho` is 0.
    """
    correlated = rho > 0
    rho = np.where(correlated, rho, 0.5)
    first, last = rows.ends()
    pairs = np.maximum(rows.counts - 1, 1)
    steps = rows.steps()
    steps[rows.offsets[1:] - 1] = 0.0
    rate = -np.log(rho) * pairs / np.where(correlated, last - first, np.inf)
    # Newton's method on a convex function, from below. Even spacing needs no step at all.
    for _ in range(50):
        decay = np.exp(steps * rows.each(-rate))
        mean = np.where(correlated, (rows.sum(decay) - 1) / pairs, rho)
        excess = np.log(mean / rho)
        unsettled = excess > -1e-3 * np.log(rho)
        if not unsettled.any():
            break
        slope = rows.sum(decay * steps) / (pairs * mean)
        rate[unsettled] += excess[unsettled] / slope[unsettled]
    return np.where(correlated, rate, np.inf)


def decaying_sums(decay: Array, values: Array) -> Array:
    """For each value, the sum of all others, each times the product of the `decay` between them."""
    from scipy.linalg.lapack import dtbtrs

    # The sums to each side obey s[i] = value[i] + decay[i - 1] * s[i - 1]: a bidiagonal system.
    band = np.empty((2, len(values)), order="F")
    band[1] = -decay
    left, right = (dtbtrs(band, values, uplo="L", trans=way, diag="U")[0] for way in "NT")
    return left + right - 2 * values


def corrected_lag_one(residuals: Residuals) -> Array:
    """The correlation of neighbouring errors. Tied x has no neighbours, and gets NaN."""
    rows = residuals.rows
    squares, observed = lag_one(rows, residuals.standardised())
    rho = estimate(observed, 1 - np.nan_to_num(residuals.delta1) / rows.counts, rows.counts)
    return np.where(has_ties(rows) | (squares == 0) | np.isnan(residuals.delta1), np.nan, rho)


def fit(residuals: Residuals, white: Noise) -> Noise:
    """The pure AR(1) model, given the independent one."""
    rows, lag1 = residuals.rows, corrected_lag_one(residuals)
    rho, found = np.fmax(lag1, 0), np.isfinite(lag1) * Found.AR1
    if not rho.any():
        return white._replace(found=found)
    removed = np.clip(np.nan_to_num(1 - residuals.delta1 / rows.counts), 1e-12, 0.99)
    sigma = white.sigma * np.sqrt((1 - removed) / (1 - absorbed(rho, removed)))
    # The error in rho dwarfs that in sigma. Fewer degrees of freedom allow for it.
    gain = (1 + rho) / (1 - rho)
    df = np.where(rho > 0, np.maximum(white.df / (1 + 2 * gain), np.minimum(white.df, 3)), white.df)
    # A finite window feels only a part of each row's summed correlations.
    share = np.clip(residuals.passed / rows.counts, 1e-12, 0.99)
    taper = (absorbed(rho, share) / share - 1) / np.where(rho > 0, gain - 1, 1)
    with np.errstate(invalid="ignore"):  # a tie times an infinite rate
        decay = np.exp(np.fmax(rows.steps() * rows.each(-decay_rate(rows, rho)), -700.0))
    inflation = 1 + rows.each(taper) * decaying_sums(decay, np.ones(len(decay)))
    return Noise(sigma, sigma, df, found, inflation)
