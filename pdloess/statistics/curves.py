"""The fitted curves of a batch, evaluated inside the data and beyond it."""

from __future__ import annotations

import math

import numpy as np

from ..engine.robust import Regression
from ..engine.segments import Array, Points
from ..engine.smoother import Smoother
from ..engine.terms import Wanted
from ..engine.windows import Windows, locate
from .model import Batch, Notes
from .selection import choose_neighbors


class Curves:
    """Needs a batch with at least one live series."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.rows, self.options = batch, batch.rows, batch.options
        options = batch.options
        self.size: Array | float
        if options.span == "auto":
            self.size = batch.remembered("neighbors", lambda: choose_neighbors(batch))
        else:
            self.size = options.bandwidth or options.neighbor_counts(self.rows.counts)
        self.smoother = Smoother(self.rows, batch.model.method, self.size)
        self.regression = Regression(self.smoother, batch.y, batch.prior)
        if options.rounds:
            self.regression.z = batch.remembered("z", self._reweight)

    def _reweight(self) -> Array | None:
        self.regression.reweight(self.options.rounds)
        return self.regression.z

    def windows(self, targets: Points) -> Windows:
        return self.regression.windows if targets is self.rows else self.smoother.windows(targets)

    def note(self, windows: Windows, targets: Points, own: bool, notes: Notes) -> None:
        """Record what is worth a warning, given the windows of the targets inside the data."""
        if not own:
            notes.asked = True
            if len(targets.x) or self.options.extrapolate:
                notes.inside = True
            return
        # A window with no more rows than the polynomial has terms is fitted exactly.
        terms = self.options.degree + 1
        if isinstance(self.size, np.ndarray) and self.size.min() > 2 * terms + 2:
            return
        exact = windows.hi - windows.lo <= terms
        if exact.any():
            repeats = np.diff(np.flatnonzero(exact & windows.on_row).searchsorted(targets.offsets))
            notes.repeating.update(self.batch.groups_of(2 * repeats > self.rows.counts))

    def overshoot(self, targets: Points, own: bool) -> Array | None:
        """How far each target lies beyond its series' rows; NaN if it gets no value.

        None stands for all zeros. `own` says that the targets are the data's own x.
        """
        options, x = self.options, targets.x
        if options.period is not None:
            return None
        beyond = None
        if targets is not self.rows:
            first, last = (targets.each(end) for end in self.rows.ends())
            # Whether a row counts as outside must not depend on later rows.
            causal = own and not options.center
            beyond = x - np.clip(x, first, np.inf if causal else last)
            if options.extrapolate is None or causal:
                beyond[beyond != 0] = np.nan
        if not options.center and options.min_count > 1:
            seen = locate(self.rows, targets, x, after=True) - targets.each(self.rows.starts)
            beyond = np.where(seen < options.min_count, np.nan, 0.0 if beyond is None else beyond)
        return beyond if beyond is not None and beyond.any() else None

    def evaluate(
        self,
        targets: Points,
        own: bool,
        deriv: int = 0,
        variance: Array | None = None,
        notes: Notes | None = None,
    ) -> tuple[Array, Array]:
        """The curve or a derivative, and its variance given the rows' `variance`, if any."""
        beyond = self.overshoot(targets, own)
        inside = None if beyond is None else np.flatnonzero(beyond == 0)
        within = targets if inside is None else targets.subset(inside)
        windows = self.windows(within)
        if notes is not None:
            self.note(windows, within, own, notes)

        value, spread = self._fit(windows, deriv, variance)
        if beyond is None:
            return value, spread
        results = np.full((2, len(beyond)), np.nan)
        results[0, inside] = value
        if variance is not None:
            results[1, inside] = spread
        for end, side in zip(self.rows.ends(), (beyond < 0, beyond > 0)):
            if side.any():
                series = targets.series()[side]
                results[:, side] = self._continue(end, series, beyond[side], deriv, variance)
        return results[0], results[1]

    def _fit(self, windows: Windows, deriv: int, variance: Array | None) -> tuple[Array, Array]:
        if variance is None:
            local = self.regression.fit(windows, Wanted(deriv))
        else:
            local = self.regression.fit(windows, Wanted(deriv, variance=True), variance)
        factor = math.factorial(deriv)
        if factor > 1:
            return local.value * factor, local.variance * factor**2
        return local.value, local.variance

    def _continue(
        self, end: Array, series: Array, distance: Array, deriv: int, variance: Array | None
    ) -> Array:
        """Value and variance at `distance` beyond the `end` of each of `series`."""
        windows = self.windows(self.rows.one_each(end))
        # The result is a weighted sum of the end's level (term 0) and slope (term 1).
        factors: dict[int, Array | float] = {0: 1.0} if deriv == 0 else {}
        if self.slopes_on and deriv <= 1:
            factors[1] = distance if deriv == 0 else 1.0
        out = np.zeros((2, len(series)))
        for term, factor in factors.items():
            value = self._fit(windows, term, None)[0][series]
            out[0] += factor * (np.nan_to_num(value) if term > deriv else value)
        if variance is not None:
            shares = {term: self._shares(windows, term) for term in factors}
            for a in factors:
                for b in factors:
                    covariance = self.rows.sum(shares[a] * shares[b] * variance)
                    out[1] += factors[a] * factors[b] * covariance[series]
        return out

    @property
    def slopes_on(self) -> bool:
        return self.options.extrapolate == "linear" and self.options.degree > 0

    def _shares(self, windows: Windows, deriv: int) -> Array:
        """Each row's share in the one estimate of its series. A dropped slope has none."""
        shares = np.zeros(len(self.rows.x))
        found = self.regression.shares(windows, deriv)
        shares[self.smoother.members(windows)] = np.nan_to_num(found)
        return shares

    def shares_at(self, x: float) -> Array:
        """Each row's share in the value of its curve at `x`."""
        nearest = np.full(len(self.rows.counts), x)
        if self.options.period is None:
            nearest = np.clip(nearest, *self.rows.ends())
        windows = self.windows(self.rows.one_each(nearest))
        shares = self._shares(windows, 0)
        if self.slopes_on and (nearest != x).any():
            shares += self.rows.each(x - nearest) * self._shares(windows, 1)
        return shares
