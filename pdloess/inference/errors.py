"""Standard errors of a batch's curves, under the error model that was asked for."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..engine.accuracy import rounding_floor
from ..engine.line.smoother import Smoother
from ..engine.line.windows import Nearest, locate
from ..engine.robustness import bisquare
from ..engine.segments import Array, Points
from ..engine.terms import Wanted
from ..fitting.curves import Curves, Placed
from ..fitting.notes import Notes
from ..noise import ar1, auto
from ..noise.model import Found, Noise, Residuals, independent
from ..noise.pools import largest
from .freedom import delta2

#: Replicates are left out in at most this many sets, since each takes a pass.
MOST_SETS = 32
#: Where correlation does not run along x, it is worked out exactly at this many targets.
_PROBES = 17


class Errors:
    def __init__(self, curves: Curves, notes: Notes, residuals: Array | None = None) -> None:
        """`residuals` are those of `curves`, unless they are given."""
        self.curves, self.rows, self.batch = curves, curves.rows, curves.batch
        rows, regression, model = self.rows, curves.regression, curves.options.error_model
        prior = regression.prior
        self._independent = None if prior is None else 1 / prior
        # Series with the same L need no fit of their own, if their values are known.
        shared = all(a is None for a in (residuals, prior, regression.z, curves.options.metric))
        known = curves.known() if shared and regression.windows.alike > 1 else None
        wanted = Wanted(variance=True, leverage=True, value=known is None)
        own = regression.fit(regression.windows, wanted, self._independent)
        self._own = own = own if known is None else own._replace(value=known)

        # The diagonals of L L' and of M = (I - L)(I - L)', in the weighted metric.
        passed = own.variance if prior is None else prior * own.variance
        kept = 1 - 2 * own.leverage + passed
        whole, enp, all_passed = map(rows.sum, (kept, own.leverage, passed))
        plain = regression.y - own.value
        #: tr(L), and the residuals as they are.
        self.enp, self.plain = enp + curves.parameters, plain if residuals is None else residuals
        delta1 = whole - curves.parameters
        # A robust fit that goes through all the rows it keeps says nothing about the noise either.
        usable = delta1 if regression.z is None else rows.sum(kept * bisquare(regression.z))
        delta1 = np.where(np.minimum(delta1, usable) > 1e-8 * rows.counts, delta1, np.nan)
        values = self.plain if regression.z is None else self.plain * self._influence(regression.z)
        values = values if curves.smoother.method.polynomial else np.nan_to_num(values)
        method, time = curves.smoother.method, self.batch.time() if model == "auto" else None
        self.residuals = Residuals(rows, values, prior, kept, delta1, all_passed, method, time)

        self.range = rows.max(regression.y) - rows.min(regression.y)
        if model == "auto":
            self.noise = self._auto(whole)
        else:
            spare = np.where(delta1 > 0, whole, np.nan)
            df = spare**2 / delta2(curves, spare, passed)
            self.noise = independent(self.residuals, df * delta1 / whole)
        if model == "ar1":
            self.noise = ar1.fit(self.residuals, self.noise)
            notes.tied.update(self.batch.groups_of(ar1.has_ties(rows)))
        self._sets = self._replicate_sets() if curves.options.errors == "auto" else None
        # Beside a trend that is far larger, it matters little how long the noise lasts.
        lasting = (self.noise.found & Found.PERSISTENT > 0) & (self.noise.sigma > 0.03 * self.range)
        notes.persistent.append((int(lasting.sum()), len(whole)))

    def _influence(self, z: Array) -> Array:
        """Turns a robust fit's residuals into those whose spread is that of the estimate."""
        slope = self.rows.sum(_bisquare_slope(z)) / self.rows.counts
        return bisquare(z) / self.rows.each(np.where(slope > 0, slope, np.inf))

    def _auto(self, whole: Array) -> Noise:
        rows, residuals, y = self.rows, self.residuals, self.curves.regression.y
        # A season's parameters thin the spectrum out evenly enough, and not near the cutoff.
        thinned = residuals.delta1 / whole
        noise = auto.fit(residuals._replace(delta1=residuals.delta1 / thinned))
        if (z := self.curves.regression.z) is not None and noise.local is not None:
            noise = self._where_rows_are_rejected(noise, z)
        # Residuals of the size of rounding errors are no evidence of anything.
        rounding = rounding_floor(self.range, np.abs(y[rows.starts]))
        exact = largest(rows, residuals.values) <= rounding
        sigma, scale = noise.sigma / np.sqrt(thinned), noise.scale / np.sqrt(thinned)
        df = noise.df * np.maximum(thinned, 1 / noise.df)
        return noise._replace(sigma=sigma, scale=scale, df=df, found=noise.found * ~exact)

    def _where_rows_are_rejected(self, noise: Noise, z: Array) -> Noise:
        """Robust rounds have one scale, so they reject more where the noise is large."""
        rows, slopes, smoother = self.rows, _bisquare_slope(z), self.curves.smoother
        means = Smoother(rows, replace(smoother.method, degree=0), Nearest(-(-rows.counts // 4)))
        local = means.fit(means.windows(rows), slopes, None, Wanted()).value
        factor = (
            np.clip(rows.each(rows.sum(slopes) / rows.counts) / np.maximum(local, 0.1), 0.5, 3) ** 2
        )
        factor = np.where(noise.local != 1, factor, 1.0)
        assert noise.inflation is not None and noise.local is not None
        return noise._replace(inflation=noise.inflation * factor, local=noise.local * factor)

    def _replicate_sets(self) -> tuple[Array, Array] | None:
        """Each row's set of replicates, and each set's share of its series' weight."""
        rows, codes = self.rows, self.batch.replicates()
        if codes is None:
            return None
        series, sets = rows.series(), (codes - rows.each(rows.min(codes))) % MOST_SETS
        count = sets.max() + 1
        weight = np.bincount(series * count + sets, self.batch.prior, len(rows.counts) * count)
        weight = weight.reshape(-1, count) / weight.reshape(-1, count).sum(axis=1, keepdims=True)
        several, noise = np.count_nonzero(weight, axis=1) > 1, self.noise
        kept = noise.found & Found.UNEQUAL_VARIANCE | Found.REPLICATES
        df = np.maximum(1 / np.vecdot(weight, weight) - 1, 1)
        self.noise = noise._replace(
            df=np.where(several, df, noise.df), found=np.where(several, kept, noise.found)
        )
        return sets, weight

    @cached_property
    def _row_variance(self) -> Array | bool:
        inflation, variance = self.noise.inflation, self._independent
        if inflation is None or variance is None:
            return True if inflation is variance else variance if inflation is None else inflation  # type: ignore[return-value]
        return inflation * variance

    def evaluate(
        self,
        targets: Points,
        placed: Placed,
        deriv: int = 0,
        less: Array | None = None,
        gain: Array | float = 1.0,
    ) -> tuple[Array, Array]:
        """The curve or a derivative, and its standard error.

        With the rows' shares `less`, it is that of `gain` times the curve less their sum.
        """
        curves, noise, variance = self.curves, self.noise, self._row_variance
        at_hand = noise.inflation is None and targets is self.rows and not len(placed.blank)
        if at_hand and deriv == 0:
            value, stderr = self._own.value.copy(), np.sqrt(np.maximum(self._own.variance, 0.0))
        else:
            value, stderr = curves.evaluate(placed, deriv, variance)
        if less is not None:
            (cross,) = curves.applied_to(less * variance).evaluate(placed)
            squared = gain * (gain * stderr**2 - 2 * cross) + targets.each(
                self.rows.sum(less * less * variance)
            )
            stderr = np.sqrt(np.maximum(squared, 0.0))
        if noise.quadratic_form is not None:
            stderr *= self._exact_ratio(targets, deriv, less)
        stderr *= targets.each(noise.scale)

        def estimate(values: Array) -> Array:
            (found,) = curves.applied_to(values).evaluate(placed, deriv)
            return (
                found if less is None else gain * found - targets.each(self.rows.sum(less * values))
            )

        return value, self._completed(stderr, targets, estimate)

    def gain(self, targets: Points, placed: Placed) -> Array | float:
        """How much the curve moves with the linear estimate whose errors are modelled."""
        return 1.0

    def limits(self, targets: Points, placed: Placed, value: Array, margin: Array) -> list[Array]:
        return [value - margin, value + margin]

    def of_shares(self, shares: Array) -> Array:
        """The standard error of each series' ``shares @ y``."""
        rows, noise = self.rows, self.noise
        if noise.quadratic_form is None:
            variance = rows.sum(shares * shares * self._row_variance)
        else:
            variance = noise.quadratic_form(shares)
        stderr = noise.scale * np.sqrt(np.maximum(variance, 0.0))
        return self._completed(stderr, rows.one_each(0.0), lambda values: rows.sum(shares * values))

    def _completed(
        self, stderr: Array, targets: Points, estimate: Callable[[Array], Array]
    ) -> Array:
        """Allow for cycles or replicates, given the `estimate` as a function of y."""
        if self._sets is not None:
            by_sets = self._jackknife(targets, estimate) + 0 * stderr
            stderr = np.where(targets.each(self.noise.found & Found.REPLICATES), by_sets, stderr)
        if self.noise.cycle is not None:  # what it leaks into the estimate, mostly at the ends
            stderr = np.hypot(stderr, estimate(self.noise.cycle))
        return stderr

    def _jackknife(self, targets: Points, estimate: Callable[[Array], Array]) -> Array:
        """Leaves out each set in turn, to first order: by what its residuals contribute."""
        assert self._sets is not None
        (sets, weight), rows, z = self._sets, self.rows, self.curves.regression.z
        residuals = self.plain
        if z is not None:  # the smoother has the robustness weights already
            residuals = residuals * rows.each(rows.sum(self._influence(z)) / rows.counts)
        common, stderr = estimate(residuals), np.zeros(len(targets.x))
        for number, share in enumerate(weight.T):
            own = estimate(residuals * (sets == number)) - targets.each(share) * common
            stderr = np.hypot(stderr, own / targets.each(np.maximum(1 - share, 1e-9)))
        return stderr * targets.each(np.sqrt(1 - 1 / np.count_nonzero(weight, axis=1)))

    def _exact_ratio(self, targets: Points, deriv: int, less: Array | None) -> Array:
        """The exact standard error over that from the rows' variances, interpolated by rank."""
        rows, form = self.rows, self.noise.quadratic_form
        assert form is not None
        ratios = np.empty((len(rows.counts), _PROBES))
        for j, shares in enumerate(self._probes(deriv)):
            shares = shares if less is None else shares - less
            shares /= rows.each(np.maximum(rows.max(np.abs(shares)), 1e-300))
            rough = rows.sum(shares * shares * self._row_variance)
            ratios[:, j] = np.where(rough > 0, form(shares), 1) / np.where(rough > 0, rough, 1)
        ranks = locate(rows, targets, targets.x) - targets.each(rows.starts)
        place = np.minimum(ranks / targets.each(np.maximum(rows.counts - 1, 1)), 1) * (_PROBES - 1)
        place += targets.each(np.arange(len(rows.counts)) * _PROBES)
        return np.sqrt(np.interp(place, np.arange(ratios.size), np.maximum(ratios.ravel(), 0)))

    def _probes(self, deriv: int) -> Iterator[Array]:
        rows = self.rows
        for j in range(_PROBES):
            x = rows.x[rows.starts + (rows.counts - 1) * j // (_PROBES - 1)]
            windows = self.curves.smoother.windows(rows.one_each(x))
            yield self.curves.local_shares(windows, deriv, np.ones(len(x)))

    def of_new_rows(self, targets: Points, placed: Placed, weights: Array) -> Array:
        """The standard deviation of an observation about the curve."""
        noise, rows = self.noise, self.rows
        size = targets.each(noise.sigma) / np.sqrt(weights)
        if noise.local is not None:
            nearest = np.minimum(placed.windows.mid, placed.windows.hi - 1)
            size = size * np.sqrt(self.curves.smoother.unroll(noise.local)[nearest])
        if noise.cycle is None:
            return size
        return np.hypot(size, targets.each(np.sqrt(rows.sum(noise.cycle**2) / rows.counts)))

    def limited(self, stderr: Array, quantile: Array, level: float, targets: Points) -> Array:
        """Correlation must not make a half-width exceed the range of y."""
        if self.curves.options.errors != "auto" or not (self.noise.found & Found.AR1).any():
            return stderr
        noise = self.noise
        most = targets.each(np.where(noise.found & Found.AR1, self.range / quantile, np.inf))
        if not (stderr > most).any():
            return stderr
        plain = t_quantile(self.residuals.delta1, level) / quantile
        without = plain * np.minimum(noise.sigma / noise.scale.clip(1e-300), 1)
        return np.minimum(stderr, np.maximum(most, stderr * targets.each(without)))


def _bisquare_slope(z: Array) -> Array:
    """The derivative of ``z * bisquare(z)``."""
    u2 = np.minimum(np.abs(z), 1.0) ** 2
    return (1 - u2) * (1 - 5 * u2)


def t_quantile(df: Array, level: float) -> Array:
    from scipy.special import stdtrit

    distinct, which = np.unique(df, return_inverse=True)
    return stdtrit(distinct, (1 + level) / 2)[which]
