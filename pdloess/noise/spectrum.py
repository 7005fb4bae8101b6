"""Correlation, from the spectrum of the residuals.

The variance of a smooth estimate is the errors' spectrum at the lowest frequencies, and those are
just the ones that the smoother has taken out of the residuals. So they must be extrapolated.

1. The cosine transform turns correlated residuals into nearly independent ordinates. Each is
   divided by the share of it that the smoother leaves, and they are summed in bins.
2. The candidates are white noise, AR(1), and AR(1) plus white noise, each on a grid. Their spectra
   are ``1 - a + a * AR(g)``, where g = (1 + rho) / (1 - rho) is the AR(1) spectrum at zero.
3. None is tested or chosen. They are averaged by their prior weights and Whittle's (1953)
   likelihood, with the scale integrated out, so the result never jumps between them.
4. The average gives the logarithm of the variance a mean and a variance. The chi-squared
   distribution with the same two gives the estimate and its degrees of freedom.
"""

from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..engine.line.smoother import Smoother
from ..engine.line.windows import Radius
from ..engine.method import Method
from ..engine.segments import Array, Points
from ..engine.threads import matmul

#: Bins are a quarter of an octave of tan(frequency / 2), in which AR(1) spectra are simplest.
_EDGES = 2.0 ** (np.arange(-120, 17) / 4)
_TANGENTS = np.r_[_EDGES[0], _EDGES * 2**0.125]
#: Prior weights: white noise; then, of the rest, negative AR(1), positive AR(1), and with white.
_WHITE, _NEGATIVE, _POSITIVE, _MIXED = 0.78, 0.1, 0.6, 0.3
_PURE_G = 2.0 ** (np.r_[-13:0, 1:113] / 4)
_MIXED_G, _MIXED_A = np.meshgrid(
    2.0 ** (np.arange(2, 43) / 1.5), [0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8]
)
_G = np.r_[1.0, _PURE_G, _MIXED_G.ravel()]
_A = np.r_[0.0, np.ones(len(_PURE_G)), _MIXED_A.ravel()]
#: The most that g is believed to be, over the g whose spectrum falls off at the smoother's cutoff.
_PURE_REACH, _MIXED_REACH = 6.3, 1.5
#: Beyond about this many ordinates, and this many times the cutoff, bins count for less and less.
#: Else what the candidates cannot match at high frequencies would decide the low ones.
_TRUSTED, _TRUSTED_CUTOFFS = 150, 12


class Binned(NamedTuple):
    """For each series and bin: the mean ordinate, and how many ordinates that counts for.

    Like series may share one row of `weight` and of `places`.
    """

    power: Array
    weight: Array
    tangents: Array
    #: The mean number of its ordinates, counted from 1.
    places: Array


class Posterior(NamedTuple):
    """For each series."""

    #: The variance of a smooth estimate over the sum of its squared shares.
    variance: Array
    df: Array
    #: That over the variance of one value, and the share of the latter that is correlated.
    factor: Array
    correlated: Array
    #: The chances that values are correlated at all, and that the rows in a pool are too.
    is_correlated: Array
    is_pooled: Array
    #: g over that at the smoother's cutoff. Near 1, the noise lasts as long as a window.
    persistence: Array
    #: The logarithm of the likelihood, averaged over the candidates.
    evidence: Array


@lru_cache(maxsize=32)
def response(method: Method, deriv: int = 0) -> tuple[Array, Array]:
    """Frequencies, and how the smoother responds to each amid evenly spaced rows.

    They are in units of the cutoff: the width of the band that residuals lack.
    """
    rows, size = Points(np.arange(-64.0, 65), np.array([0, 129])), 4096
    smoother = Smoother(rows, method, Radius(64.5))
    windows = smoother.windows(rows.one_each(0.0))
    shares = np.zeros((2, size))
    for row, order in zip(shares, (0, deriv)):
        row[smoother.members(windows) - 64] = smoother.shares(windows, None, order)
    level, wanted = np.fft.rfft(shares)
    removed = 1 - np.abs(1 - level) ** 2
    if removed.sum() < 1:  # a kernel with a hollow middle adds more to residuals than it takes
        removed = np.maximum(removed, 0)
    return np.arange(len(level)) / (removed.sum() - 0.5), wanted


def shape_of(method: Method) -> Method:
    return replace(method, compiled=False, workers=1, period=None)


def periodogram(points: Points, values: Array) -> Binned:
    from scipy import fft

    n = points.counts
    first = int(_EDGES.searchsorted(np.tan(np.pi / 2 / max(n.max(), 2))))
    lengths, which = np.unique(n, return_inverse=True)
    power = np.zeros((len(n), len(_TANGENTS) - first))
    counts, places = np.zeros((2, len(lengths), power.shape[1]))
    for j in np.flatnonzero(lengths > 1):
        length, members = int(lengths[j]), np.flatnonzero(which == j)
        bins, starts, count = _bins(length)
        own = (
            values.reshape(-1, length)
            if len(lengths) == 1
            else sliding_window_view(values, length)[points.starts[members]]
        )
        table = fft.dct(own, norm="ortho")
        power[members[:, None], bins - first] = np.add.reduceat(
            np.square(table, out=table), starts, axis=1
        )
        counts[j, bins - first], places[j, bins - first] = count, starts + (count - 1) / 2
    if len(lengths) > 1:
        counts, places = counts[which], places[which]
    return Binned(power / np.maximum(counts, 1), counts, _TANGENTS[first:], places)


@lru_cache(maxsize=256)
def _bins(length: int) -> tuple[Array, Array, Array]:
    """The bins that hold ordinates, the first ordinate of each, and how many."""
    tangents = np.tan(np.pi / 2 * np.arange(1, length) / length)
    bins, starts, count = np.unique(
        _EDGES.searchsorted(tangents), return_index=True, return_counts=True
    )
    return bins, starts + 1, count


def unsmoothed(binned: Binned, n: Array, removed: Array, method: Method) -> Binned:
    """Undoes a smoother that has `removed` so many of `n` degrees of freedom."""
    power, counts, tangents, places = binned
    if (n == n[0]).all() and (removed == removed[0]).all():
        counts, places, n, removed = counts[:1], places[:1], n[:1], removed[:1]
    frequencies, passed = response(shape_of(method))
    cutoff = np.maximum(removed - 0.5, 0.5)[:, None]
    # The frequencies are evenly spaced, so `np.interp` need not search among them.
    left = np.abs(1 - passed) ** 2
    share, step = np.modf(np.minimum(places / (cutoff * frequencies[1]), len(left) - 1))
    step = step.astype(np.int64)
    gain = left[step] + share * np.diff(left, append=0)[step]
    # Windows of a few rows are far from that ideal, but the gains must still add up.
    gain *= (np.maximum(n - removed, 0) / (np.vecdot(gain, counts) + 1e-300))[:, None]
    # Where the smoother leaves under half, its gain is too uncertain to divide by.
    weight = counts * np.clip((gain - 0.35) / 0.3, 0, 1)
    weight /= 1 + (places / np.maximum(_TRUSTED, _TRUSTED_CUTOFFS * cutoff)) ** 2
    return Binned(power / np.maximum(gain, 0.1), weight, tangents, places)


def average(binned: Binned, share: Array, within: tuple[Array, Array]) -> Posterior:
    """`share` is the part of all frequencies that an estimate passes.

    `within` holds the sums of squares within pools and their degrees of freedom, which give one
    more candidate: that all rows are independent.
    """
    from scipy.special import betaln, digamma

    share = np.clip(share, 1e-9, 0.9)[:, None]
    slope = np.tan(np.pi / 2 * (share[:1] if (share == share[0]).all() else share))
    g, a, prior = _candidates(slope)
    t2 = binned.tangents[:, None] ** 2
    spectra = 1 - a + a * g * (1 + t2) / (1 + g * g * t2)
    # The mean of each spectrum over the band that an estimate passes.
    factors = np.log(1 - a + a * np.arctan(g * slope) / np.arctan(slope))

    count = binned.weight.sum(axis=1)
    n = np.maximum(count, 1.05)
    log_q = matmul(binned.power * binned.weight, 1 / spectra)
    np.log(np.add(log_q, 1e-300, out=log_q), out=log_q)
    # The logarithm of likelihood times prior weight, and then the chance of each candidate.
    chances = log_q * (-0.5 * count[:, None])
    with np.errstate(divide="ignore"):
        chances += np.log(prior) - 0.5 * matmul(binned.weight, np.log(spectra))
    best = chances.max(axis=1)
    chances -= best[:, None]
    total = np.exp(np.maximum(chances, -700.0, out=chances), out=chances).sum(axis=1)
    chances *= (1 / total)[:, None]
    logs = log_q + factors
    mean = np.vecdot(chances, logs)
    logs -= mean[:, None]
    spread = np.vecdot(chances, np.square(logs, out=logs)) + 2 / (n - 1)
    mean -= np.log(2) + digamma(n / 2)

    # Independent rows make the ratio of the two mean squares F-distributed. If pools have an effect
    # instead, its logarithm is taken to be anywhere up to log(100).
    (squares, spare), white = within, np.exp(log_q[:, 0])
    d = np.maximum(spare, 1)
    log_ratio = np.maximum(np.log(white / n) - np.log(squares / d + 1e-300), 0) + np.log(n / d)
    density = n / 2 * log_ratio - (n + d) / 2 * np.logaddexp(0, log_ratio) - betaln(n / 2, d / 2)
    odds = np.exp(density) * np.log(100) * chances[:, 0] * (spare > 0)
    # A few pools cannot tell their effect from the curve.
    odds *= 1 + (4 / np.maximum(count, 1e-3)) ** 4
    alone = np.where((count < 1.5) & (spare > 0), 1.0, odds / (1 + odds))
    apart = np.log((white + squares) / 2) - digamma((count + d) / 2) - mean
    mean += alone * apart
    spread = (1 - alone) * (spread + alone * apart**2) + alone * 2 / np.maximum(count + d - 1, 0.05)

    df = 1 + 2 / spread  # the trigamma function is about 2 / (df - 1) at df / 2
    pooled = 1 - alone
    return Posterior(
        np.exp(mean + digamma(df / 2)) * 2 / df,
        df,
        np.exp(np.vecdot(chances, factors) * pooled),
        np.maximum(np.vecdot(chances, a) / np.maximum(1 - chances[:, 0], 1e-9), 0.02),
        (1 - chances[:, 0]) * pooled,
        pooled,
        np.exp(np.vecdot(chances, np.log(g)) * pooled) * slope[:, 0],
        best + np.log(total),
    )


def _candidates(slope: Array) -> tuple[Array, Array, Array]:
    """g and a of the candidates that any series believes in, and each series' prior weights."""
    reach = np.where(_A == 1, _PURE_REACH, _MIXED_REACH)
    used = np.maximum(reach / slope.min(), 3) > _G
    g, a = _G[used], _A[used]
    # Weights fade in as the limit passes them, so that they are continuous in the window.
    prior = np.clip(4 * (1 - g / np.maximum(reach[used] / slope, 3)), 0, 1)
    prior /= 1 + (g * slope) ** 2
    for family, weight in (
        (g < 1, _NEGATIVE),
        ((g > 1) & (a == 1), _POSITIVE),
        (a % 1 > 0, _MIXED),
    ):
        prior[:, family] *= weight * (1 - _WHITE) / prior[:, family].sum(axis=1, keepdims=True)
    prior[:, 0] = _WHITE
    return g, a, prior
