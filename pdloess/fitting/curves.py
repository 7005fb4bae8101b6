"""The fitted curves of a batch, at any x: on the rows, in gaps and beyond the ends."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..engine import scratch, threads
from ..engine.line.smoother import Smoother
from ..engine.line.windows import Nearest, Radius, Windows, locate
from ..engine.segments import Array, Points
from ..engine.terms import Wanted
from ..spec.options import Auto
from .gaps import find_bridges, in_long_gaps
from .notes import Notes
from .problem import CHUNK, Batch
from .robust import Regression
from .span import choose_neighbors

#: Robust rounds that reject a larger share of the rows than this get a warning. They reject about
#: a tenth of Cauchy noise.
MOST_REJECTED = 0.2


class Placed(NamedTuple):
    """Targets, as the windows that their results come from."""

    #: At each target or, if that is outside the rows, at the nearest end.
    windows: Windows
    #: The targets that get no result.
    blank: Array
    #: The targets that are extrapolated, their series, and their distance from its end.
    outside: Array
    series: Array
    distance: Array


class Curves:
    """Needs a batch with at least one live series."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.rows, self.options = batch, batch.rows, batch.options
        options, state = batch.options, batch.problem.state
        if not isinstance(options.window, Auto):
            self.window = options.window_for(self.rows.counts)
        elif state is None or state.neighbors is None:
            self.window = Nearest(choose_neighbors(batch))
        else:
            self.window = Nearest(batch.chunk.get(state.neighbors)[batch.live])
        self.smoother = Smoother(self.rows, batch.problem.method, self.window)
        self.regression = Regression(self.smoother, batch.y, batch.prior)
        if state is not None and state.z is not None:
            self.regression.z = batch.fitted.take(state.z)
        elif options.rounds:
            self.regression.reweight(options.rounds)

    def place(self, targets: Points, own: bool, notes: Notes | None = None) -> Placed:
        """`own` says that the targets are the data's own x."""
        options, rows, x = self.options, self.rows, targets.x
        outside = blank = series = np.zeros(0, np.int64)
        # Whether a row counts as outside must not depend on later rows.
        causal = own and not options.center
        if targets is not rows and options.period is None:
            first, last = (targets.each(end) for end in rows.ends())
            outside = np.flatnonzero((x < first) if causal else (x < first) | (x > last))
            if len(outside):
                series = targets.offsets.searchsorted(outside, "right") - 1
                targets = Points(
                    np.clip(x, first, np.inf if causal else last, out=scratch.like(x)),
                    targets.offsets,
                )
        windows = self.regression.windows if targets is rows else self.smoother.windows(targets)
        if notes is not None and own:
            self._note(windows, targets, outside, notes)
        elif notes is not None:
            notes.asked = True
            notes.inside |= len(outside) < len(x) or options.extrapolate is not None

        if options.extrapolate is None or causal:
            blank, outside, series = outside, blank, blank
        if not options.center and options.min_count > 1:
            seen = locate(rows, targets, x, after=True) - targets.each(rows.starts)
            blank = np.append(blank, np.flatnonzero(seen < options.min_count))
        if isinstance(self.window, Radius) and targets is not rows:
            blank = np.append(blank, np.flatnonzero(windows.lo >= windows.hi))
        if options.max_gap:
            blank = np.append(blank, in_long_gaps(self.regression, windows, options.max_gap))
        return Placed(windows, blank, outside, series, x[outside] - targets.x[outside])

    def _note(self, windows: Windows, targets: Points, outside: Array, notes: Notes) -> None:
        if self.regression.z is not None and notes.fitting:
            notes.rejected.update(self.batch.groups_of(self._rejects_too_much(self.regression.z)))
        # A window with no more rows than the polynomial has terms is fitted exactly.
        terms = self.options.degree + 1
        if isinstance(self.window, Nearest) and self.window.k.min() > 2 * terms + 2:
            return
        exact = (windows.hi - windows.lo <= terms) & windows.on_row
        exact[outside] = False
        repeats = np.diff(np.flatnonzero(exact).searchsorted(targets.offsets))
        notes.repeating.update(self.batch.groups_of(2 * repeats > self.rows.counts))

    def _rejects_too_much(self, z: Array) -> Array:
        """Whether many of the rows that differ from the usual y have no weight, or all of them."""
        rows, y = self.rows, self.batch.y
        rejected, differing = rows.count((z >= 1) | (z <= -1)), rows.counts
        if (y[1:] == y[:-1]).any():  # else no value is usual, which spares the medians
            differing = rows.count(y != rows.each(rows.median(y)))
        many = rejected > np.maximum(MOST_REJECTED * differing, 3)
        return many | (rejected >= np.maximum(differing, 2))

    def evaluate(
        self, placed: Placed, deriv: int = 0, variance: Array | bool = False
    ) -> list[Array]:
        """The curve or a derivative. With the rows' `variance`, or True for 1, also its stderr."""
        windows = placed.windows
        results = self._fit(windows, deriv, variance)

        def bridge(part: slice) -> None:
            own = [result[part] for result in results]
            bridges = find_bridges(self.regression, windows.take(part), reuse=deriv == 0)
            if bridges is not None:
                ends = bridges.ends
                at_ends = own if ends is None else self._fit(ends, bridges.order(deriv), variance)
                for result, line, values in zip(own, (bridges.values, bridges.stderr), at_ends):
                    result[bridges.targets] = line(values, deriv)

        if not windows.on_row.all():
            threads.run(bridge, _parts(windows), self.options.workers)
        if len(placed.outside):
            self._extrapolate(placed, deriv, variance, results)
        for result in results if len(placed.blank) else ():
            result[placed.blank] = np.nan
        return results

    def _fit(self, windows: Windows, deriv: int, variance: Array | bool) -> list[Array]:
        wanted = Wanted(deriv, variance=variance is not False)
        local = self.regression.fit(
            windows, wanted, None if isinstance(variance, bool) else variance
        )
        value, stderr = local.value, local.variance
        value = value * math.factorial(deriv) if deriv > 1 else value
        if not wanted.variance:
            return [value]
        np.sqrt(np.maximum(stderr, 0.0, out=stderr), out=stderr)
        return [value, stderr * math.factorial(deriv) * windows.h**-deriv if deriv else stderr]

    @property
    def _continues_slope(self) -> bool:
        return self.options.extrapolate == "linear" and self.options.degree > 0

    def _extrapolate(
        self, placed: Placed, deriv: int, variance: Array | bool, results: list[Array]
    ) -> None:
        """Turn the results at the ends into those of a level, or of a line, beyond them."""
        if deriv > self._continues_slope:
            for result in results:
                result[placed.outside] = 0.0
        if deriv or not self._continues_slope:
            return
        for end, side in zip(self.rows.ends(), (placed.distance < 0, placed.distance > 0)):
            targets, series = placed.outside[side], placed.series[side]
            windows = self.smoother.windows(self.rows.one_each(end))
            # A dropped slope counts as level. In units of h, no square can overflow.
            slope, *stderr = (np.nan_to_num(a) * windows.h for a in self._fit(windows, 1, variance))
            reach = placed.distance[side] / windows.h[series]
            results[0][targets] += reach * slope[series]
            if stderr:
                level, tilt = (self._shares(windows, d, windows.h**d) for d in (0, 1))
                cross = self.rows.sum(level * tilt * variance)[series]
                squared = results[1][targets] ** 2 + reach * (
                    2 * cross + reach * stderr[0][series] ** 2
                )
                results[1][targets] = np.sqrt(np.maximum(squared, 0.0))

    def shares(self, placed: Placed, factors: Array) -> Array:
        """Each row's share in its series' sum of `factors` times the curve at the targets."""
        windows, own, extra = placed.windows, factors.copy(), []
        if (bridges := find_bridges(self.regression, windows)) is not None:
            assert bridges.ends is not None
            own[bridges.targets] = 0.0
            extra.append((bridges.ends, 0, bridges.onto_ends(factors[bridges.targets])))
        if self._continues_slope and len(placed.outside):
            extra.append(
                (windows.take(placed.outside), 1, factors[placed.outside] * placed.distance)
            )
        return sum((self._shares(*term) for term in extra), self._shares(windows, 0, own))

    def _shares(self, windows: Windows, deriv: int, factors: Array) -> Array:
        shares = np.nan_to_num(self.regression.shares(windows, deriv), copy=False)
        shares *= np.repeat(factors, windows.hi - windows.lo)
        return np.bincount(self.smoother.members(windows), shares, len(self.rows.x))


def _parts(windows: Windows) -> list[slice]:
    """A few runs of targets for threads. Neighbours share a target on a row, so no gap is cut."""
    count, cuts = len(windows.x0), [0]
    for start in range(max(CHUNK // 2, count // 8), count, max(CHUNK // 2, count // 8)):
        if windows.on_row[start : start + 4096].any():
            cuts.append(start + int(windows.on_row[start : start + 4096].argmax()))
    return [slice(start, stop + 1) for start, stop in zip(cuts, [*cuts[1:], count])]
