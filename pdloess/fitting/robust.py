"""Local fits under prior and robustness weights, and the rounds that find the latter."""

from functools import cached_property
from typing import cast

import numpy as np

from ..engine.line.smoother import Smoother
from ..engine.line.windows import Window, Windows
from ..engine.robustness import FEW_ROUNDS, LEAST_KEPT, TINY, bisquare, cauchy, scaled
from ..engine.segments import Array, Points, offsets_of, ranges, slices
from ..engine.surface.smoother import SurfaceSmoother
from ..engine.terms import Local, Wanted
from .problem import Batch

#: Rounds stop once no weight moves by more than this, or after `MAX_ROUNDS` if they never settle.
SETTLED, MAX_ROUNDS = 1e-10, 200
#: A formula of several steps is applied to this many rows at a time, which stay in the cache.
_CACHED_ROWS = 2**14


class Regression:
    """A smoother with its y, its prior weights and, if robust, the scaled residuals `z`."""

    def __init__(
        self, smoother: Smoother, y: Array, prior: Array | None, z: Array | None = None
    ) -> None:
        self.smoother, self.y, self.prior, self.z = smoother, y, prior, z
        self._least_weight: Array | None = None

    @cached_property
    def windows(self) -> Windows:
        """The windows of the rows themselves."""
        return self.smoother.windows(self.smoother.rows)

    def reweight(self, rounds: int) -> None:
        """Find `z` by `rounds` of fitting and scaling the residuals."""
        rows = self.smoother.rows
        scale = _ResidualScale(rows, self.y)
        for done in range(min(rounds, MAX_ROUNDS)):
            fitted = self._own_fit()
            if not self.smoother.method.polynomial:  # even a row's own window may have no weight
                np.copyto(fitted, self.y, where=np.isnan(fitted))
            residuals = np.subtract(self.y, fitted, out=fitted)
            s = scale(np.abs(residuals))
            settled = np.isinf(s)
            if settled.all():
                break
            z = np.multiply(residuals, rows.each(scaled(1.0, s)), out=residuals)
            del fitted, residuals
            if settled.any() and self.z is not None:
                np.copyto(z, self.z, where=rows.each(settled))
            previous, self.z = self.z if done >= FEW_ROUNDS else None, z
            if previous is not None and np.abs(cauchy(z) - cauchy(previous)).max() < SETTLED:
                break

    def _own_fit(self) -> Array:
        local = self.fit(self.windows, Wanted(weight=self.z is None))
        if self.z is None:
            self._least_weight = np.multiply(local.weight, LEAST_KEPT, out=local.weight)
        return local.value

    def fit(self, windows: Windows, wanted: Wanted, variance: Array | None = None) -> Local:
        """Fit every window. Leverage is for the rows' own windows, and is the diagonal of L."""

        def under(weight: Array | None, index: Array | slice, wanted: Wanted) -> Local:
            some = windows if isinstance(index, slice) else windows.take(index)
            local = self.smoother.fit(some, self.y, weight, wanted, variance)
            if wanted.leverage:
                peak = self.smoother.method.kernel(np.zeros(1))
                if weight is not None:
                    local.leverage[:] *= weight[index]
                if peak != 1:
                    local.leverage[~windows.flat[index]] *= peak
            return local

        if self.z is None:
            return under(self.prior, slice(None), wanted)
        local = under(
            self._robust_weights(self.z),
            slice(None),
            wanted._replace(weight=True),
        )
        thin = self._thin(windows, local.weight)
        if len(thin):
            local.put(thin, under(self._times_prior(cauchy(self.z)), thin, wanted))
        return local

    def held_out(self) -> Array:
        """Each row's fit without that row, in the same window."""
        smoother, windows = self.smoother, self.windows
        value, *_, leverage, _, _ = self.fit(windows, Wanted(leverage=True))
        # Where a row all but decides its own fit, a term may drop out with it.
        alone = np.flatnonzero(leverage > 1 - 1e-5)
        leverage[alone] = 0.0
        value -= (self.y - value) * leverage / (1 - leverage)
        weight = self.prior if self.z is None else self._times_prior(cauchy(self.z))
        value[alone] = smoother.without(windows.take(alone), self.y, weight, alone)
        return value

    def shares(self, windows: Windows, deriv: int = 0) -> Array:
        """The share of each of a window's rows in its estimate, for all windows end to end."""
        if self.z is None:
            return self.smoother.shares(windows, self.prior, deriv)
        weight = self._robust_weights(self.z)
        shares = self.smoother.shares(windows, weight, deriv)
        thin = self._thin(windows, self._total(windows, weight))
        widths = windows.hi - windows.lo
        shares[ranges(offsets_of(widths)[thin], widths[thin])] = self.smoother.shares(
            windows.take(thin), self._times_prior(cauchy(self.z)), deriv
        )
        return shares

    def _robust_weights(self, z: Array) -> Array:
        """Return the robustness weights times the prior ones."""
        weights = np.empty(len(z))
        for part in slices(len(z), _CACHED_ROWS):
            weights[part] = bisquare(z[part])
        return self._times_prior(weights)

    def _times_prior(self, weights: Array) -> Array:
        if self.prior is not None:
            weights *= self.prior
        return weights

    def _total(self, windows: Windows, weight: Array | None) -> Array:
        return self.smoother.fit(windows, self.y, weight, Wanted(weight=True)).weight

    def _thin(self, windows: Windows, kept: Array) -> Array:
        least = self._least_weight
        if least is None or windows is not self.windows:
            least = self._total(windows, self.prior) * LEAST_KEPT
        return np.flatnonzero(kept < least)


def smoother_for(batch: Batch, window: Window) -> Smoother:
    rows, method, metric = batch.rows, batch.problem.method, batch.options.metric
    if metric is None:
        return Smoother(rows, method, window)
    return cast(Smoother, SurfaceSmoother(rows, method, window, metric))


class _ResidualScale:
    """The typical size of each series' residuals; infinite where reweighting should stop."""

    def __init__(self, rows: Points, y: Array) -> None:
        self.rows, self.y = rows, y
        self.range = rows.max(y) - rows.min(y)

    @cached_property
    def tiny(self) -> Array:
        rows, constant = self.rows, self.range == 0
        deviations = np.abs(self.y - rows.each(rows.median(self.y)))
        zeros = np.where(constant, 0, rows.sum(deviations == 0).astype(np.int64))
        return np.where(constant, np.inf, TINY * rows.median(deviations, skip=zeros))

    def __call__(self, sizes: Array) -> Array:
        """Reorders the residuals' `sizes`."""
        s = self.rows.median(sizes, overwrite=True)
        # The range bounds `tiny`, which takes two more medians to find.
        if ((s > TINY * self.range) & (self.range > 0)).all():
            return s
        s = np.where(s <= self.tiny, self.rows.sum(sizes) / self.rows.counts, s)
        return np.where(s <= self.tiny, np.inf, s)
