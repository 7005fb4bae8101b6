"""The fitted curves of a batch, evaluated inside the data and beyond it."""

from __future__ import annotations

import math

import numpy as np

from ..engine.gaps import find_bridges, in_long_gaps
from ..engine.robust import Regression
from ..engine.segments import Array, Points
from ..engine.smoother import Smoother
from ..engine.terms import Wanted
from ..engine.windows import Windows, locate
from .model import Batch, Notes
from .selection import choose_neighbors

#: Robust rounds that reject a larger share of the rows than this get a warning. They reject about
#: a tenth of Cauchy noise.
MOST_REJECTED = 0.2


class Curves:
    """Needs a batch with at least one live series."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.rows, self.options = batch, batch.rows, batch.options
        options = batch.options
        self.size: Array | float
        state = batch.model.state
        if options.span != "auto":
            self.size = options.bandwidth or options.neighbor_counts(self.rows.counts)
        elif state is None or state.neighbors is None:
            self.size = choose_neighbors(batch)
        else:
            self.size = batch.chunk.get(state.neighbors)[batch.live]
        self.smoother = Smoother(self.rows, batch.model.method, self.size)
        self.regression = Regression(self.smoother, batch.y, batch.prior)
        if state is not None and state.z is not None:
            self.regression.z = batch.fitted.pick(batch.slots.take(state.z))
        elif options.rounds:
            self.regression.reweight(options.rounds)

    def windows(self, targets: Points) -> Windows:
        return self.regression.windows if targets is self.rows else self.smoother.windows(targets)

    def note(self, windows: Windows, targets: Points, own: bool, notes: Notes) -> None:
        """Record what is worth a warning, given the windows of the targets inside the data."""
        if not own:
            notes.asked = True
            if len(targets.x) or self.options.extrapolate:
                notes.inside = True
            return
        if self.regression.z is not None:
            notes.rejected.update(self.batch.groups_of(self._rejects_too_much(self.regression.z)))
        # A window with no more rows than the polynomial has terms is fitted exactly.
        terms = self.options.degree + 1
        if isinstance(self.size, np.ndarray) and self.size.min() > 2 * terms + 2:
            return
        exact = windows.hi - windows.lo <= terms
        if exact.any():
            repeats = np.diff(np.flatnonzero(exact & windows.on_row).searchsorted(targets.offsets))
            notes.repeating.update(self.batch.groups_of(2 * repeats > self.rows.counts))

    def _rejects_too_much(self, z: Array) -> Array:
        """Whether many of the rows that differ from the usual y have no weight, or all of them."""
        rows, y = self.rows, self.batch.y
        rejected, differing = rows.sum(np.abs(z) >= 1), rows.counts
        if (y[1:] == y[:-1]).any():  # else no value is usual, which spares the medians
            differing = rows.sum(y != rows.each(rows.median(y)))
        many = rejected > np.maximum(MOST_REJECTED * differing, 3)
        return many | (rejected >= np.maximum(differing, 2))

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
        """The curve or a derivative, and its standard error given the rows' `variance`, if any."""
        beyond = self.overshoot(targets, own)
        inside = None if beyond is None else np.flatnonzero(beyond == 0)
        within = targets if inside is None else targets.subset(inside)
        windows = self.windows(within)
        if notes is not None:
            self.note(windows, within, own, notes)

        value, spread = self._fit(windows, deriv, variance)
        if (bridges := find_bridges(self.regression, windows)) is not None:
            at_ends = self._fit(bridges.ends, bridges.order(deriv), variance)
            value[bridges.targets] = bridges.values(at_ends[0], deriv)
            if variance is not None:
                spread[bridges.targets] = bridges.stderr(at_ends[1], deriv)
        for result in (value, spread)[: 1 + (variance is not None)]:
            result[self.unfilled(windows)] = np.nan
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

    def unfilled(self, windows: Windows) -> Array:
        """The targets between rows that stay NaN: their window is empty, or their gap too long."""
        found = np.zeros(0, np.int64)
        if self.options.bandwidth and not windows.on_row.all():
            found = np.flatnonzero(windows.lo >= windows.hi)
        if self.options.max_gap:
            found = np.append(found, in_long_gaps(self.regression, windows, self.options.max_gap))
        return found

    def _fit(self, windows: Windows, deriv: int, variance: Array | None) -> tuple[Array, Array]:
        if variance is None:
            local = self.regression.fit(windows, Wanted(deriv))
        else:
            local = self.regression.fit(windows, Wanted(deriv, variance=True), variance)
        value, stderr = local.value, local.variance
        np.sqrt(np.maximum(stderr, 0.0, out=stderr), out=stderr)
        if deriv and variance is not None:
            stderr *= math.factorial(deriv) * windows.h**-deriv
        return value * math.factorial(deriv) if deriv > 1 else value, stderr

    def _continue(
        self, end: Array, series: Array, distance: Array, deriv: int, variance: Array | None
    ) -> Array:
        """Value and standard error at `distance` beyond the `end` of each of `series`."""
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
            # In units of h, whose squares cannot overflow.
            shares = {t: self._shares(windows, t) * self.rows.each(windows.h**t) for t in factors}
            factors = {t: f * windows.h[series] ** (deriv - t) for t, f in factors.items()}
            for a in factors:
                for b in factors:
                    covariance = self.rows.sum(shares[a] * shares[b] * variance)
                    out[1] += factors[a] * factors[b] * covariance[series]
            out[1] = np.sqrt(np.maximum(out[1], 0.0)) / windows.h[series] ** deriv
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

    def shares_at(self, targets: Points) -> Array:
        """Each row's share in the value of its curve at the series' one target."""
        rows, x = self.rows, targets.x
        nearest = x if self.options.period is not None else np.clip(x, *rows.ends())
        windows = self.windows(rows.one_each(nearest))
        if (bridges := find_bridges(self.regression, windows)) is None:
            shares = self._shares(windows, 0)
        else:
            ends, across = np.tile(nearest, (2, 1)), np.zeros(len(x))
            ends[:, bridges.targets] = bridges.ends.x0[bridges.left]
            if bridges.right is not None:
                ends[1, bridges.targets] = bridges.ends.x0[bridges.right]
                across[bridges.targets] = bridges.distance / bridges.length
            left, right = (self._shares(self.windows(rows.one_each(end)), 0) for end in ends)
            shares = left + rows.each(across) * (right - left)
        if self.slopes_on and (nearest != x).any():
            shares += rows.each(x - nearest) * self._shares(windows, 1)
        return shares
