"""The error model of each series in a batch: its size, correlation and degrees of freedom."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.caching import cached
from ..engine.segments import Array, Points
from ..engine.terms import Local, Wanted
from ..fitting.curves import Curves
from ..fitting.problem import Notes
from ..fitting.robust import bisquare
from ..noise import correlation
from .freedom import delta2


class Estimates(NamedTuple):
    """One value for each series."""

    sigma: Array
    df: Array
    #: tr(L)
    enp: Array
    #: The weighted sum of squared residuals.
    squares: Array
    lag1: Array
    #: The correlation that intervals allow for, and its rate of decay along x.
    rho: Array
    rate: Array
    #: The part of each row's summed correlations that the curve's finite windows feel.
    taper: Array
    ar1: Array
    #: "ar1" was asked for, but x has ties.
    refused: Array


class Noise:
    def __init__(self, curves: Curves, notes: Notes) -> None:
        self.curves, self.rows = curves, curves.rows
        prior = curves.batch.prior
        self._independent = None if prior is None else 1 / prior
        self.estimates: Estimates = self._estimate()
        notes.tied.update(curves.batch.groups_of(self.estimates.refused))

    @cached
    def _own(self) -> Local:
        regression, wanted = self.curves.regression, Wanted(variance=True, leverage=True)
        return regression.fit(regression.windows, wanted, self._independent)

    def _estimate(self) -> Estimates:
        rows, own, batch = self.rows, self._own, self.curves.batch
        n, prior, errors = rows.counts, batch.prior, batch.options.errors
        enp = rows.sum(own.leverage)
        row_passed = own.variance if prior is None else prior * own.variance
        passed = rows.sum(row_passed)
        delta1 = n - 2 * enp + passed
        delta1 = np.where(delta1 > 1e-8 * n, delta1, np.nan)
        df = delta1**2 / delta2(self.curves, delta1, row_passed)

        residuals = batch.y - own.value
        if prior is not None:
            residuals *= np.sqrt(prior)
        squares, observed = correlation.lag_one(rows, residuals)
        effective_squares = squares
        if (z := self.curves.regression.z) is not None:
            effective_squares, observed = correlation.lag_one(rows, residuals * _influence(rows, z))

        removed = np.clip(np.nan_to_num(1 - delta1 / n, nan=1.0), 1e-12, 0.99)
        lag1, significant = correlation.estimate(observed, removed, n)
        ordered = ~correlation.has_ties(rows)
        defined = ordered & (effective_squares > 0) & np.isfinite(delta1)
        ar1 = defined & correlation.applies(errors, significant, rows)
        rho = np.where(ar1, np.maximum(lag1, 0), 0.0)
        rate, taper = np.full(len(n), np.inf), np.zeros(len(n))
        if rho.any():
            gain = (1 + rho) / (1 - rho)
            delta1 = delta1 * (1 - correlation.absorbed(rho, removed)) / (1 - removed)
            # The error in rho dwarfs that in sigma. Fewer degrees of freedom allow for it.
            df = np.where(rho > 0, np.maximum(df / (1 + 2 * gain), np.minimum(df, 3)), df)
            rate = correlation.decay_rate(rows, rho)
            share = np.clip(passed / n, 1e-12, 0.99)
            taper = (correlation.absorbed(rho, share) / share - 1) / np.where(rho > 0, gain - 1, 1)
        sigma = np.sqrt(effective_squares / delta1)
        lag1 = np.where(defined, lag1, np.nan)
        refused = ~ordered & (errors == "ar1")
        return Estimates(sigma, df, enp, squares, lag1, rho, rate, taper, ar1, refused)

    @cached
    def row_variance(self) -> Array | bool:
        """What a row's squared share in an estimate is multiplied by, in units of sigma squared.

        Shares change slowly from row to row, so l'Cl is close to sum(l ** 2 * C.sum(axis=1)).
        """
        if not self.estimates.rho.any():
            return True if self._independent is None else self._independent
        sums = correlation.correlation_sums(self.rows, self.estimates.rate)
        factor = 1 + self.rows.each(self.estimates.taper) * sums
        return factor if self._independent is None else factor * self._independent

    def evaluate(
        self, targets: Points, own: bool, deriv: int, notes: Notes | None = None
    ) -> tuple[Array, Array]:
        """The curve or a derivative, and its standard error in units of sigma."""
        at_hand = not self.estimates.rho.any()
        if at_hand and deriv == 0 and targets is self.rows and self.curves.options.center:
            return self._own.value, np.sqrt(np.maximum(self._own.variance, 0.0))
        value, stderr = self.curves.evaluate(
            self.curves.place(targets, own, notes), deriv, self.row_variance
        )
        return value, stderr

    def quantile(self, level: float) -> Array:
        from scipy.special import stdtrit

        distinct, which = np.unique(self.estimates.df, return_inverse=True)
        return stdtrit(distinct, (1 + level) / 2)[which]


def _influence(rows: Points, z: Array) -> Array:
    """Turns a robust fit's residuals into those whose spread is that of the estimate."""
    u2 = np.minimum(np.abs(z), 1.0) ** 2
    slope = rows.sum((1 - u2) * (1 - 5 * u2)) / rows.counts
    return bisquare(z) / rows.each(np.where(slope > 0, slope, np.nan))
