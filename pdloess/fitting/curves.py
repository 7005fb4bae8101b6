"""The fitted curves of a batch, at any x: on the rows, in gaps and beyond the ends."""

import copy
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine import threads
from ..engine.kernels import EDGE
from ..engine.line.windows import Nearest, Radius, Windows, locate
from ..engine.robustness import MOST_REJECTED
from ..engine.segments import Array, Points
from ..engine.terms import Wanted
from ..spec.options import DEFAULT_ROUNDS, Auto
from .gaps import Bridges, find_bridges, in_long_gaps
from .layout import Slots
from .notes import Notes
from .problem import CHUNK, Batch
from .robust import Regression, smoother_for
from .season import Season
from .span import choose_neighbors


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
    #: The series of the targets that are blank for lying outside.
    unreached: Array

    def moved(self, places: Array) -> Placed:
        """Return the same for results in which target i lies at ``places[i]``."""
        return self._replace(blank=places[self.blank], outside=places[self.outside])


class Curves:
    """Needs a batch with at least one live series."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.rows, self.options = batch, batch.rows, batch.options
        options, state = batch.options, batch.problem.state
        rows, y, season = self.rows, batch.y, None
        #: How many parameters the periodic term of each series has.
        self.parameters: Array | float = 0.0
        if state is not None and state.seasonal is not None and state.parameters is not None:
            y = y - batch.rescale(batch.fitted.take(state.seasonal), rows)
            self.parameters = batch.chunk.get(state.parameters)[batch.live]
        elif options.seasons:
            auto = isinstance(options.window, Auto)
            season = Season(
                batch, Nearest(rows.counts // 10) if auto else options.window_for(rows.counts)
            )
            y, self.parameters = season.solve(), season.parameters
        self.season = season

        if not isinstance(options.window, Auto):
            self.window = options.window_for(rows.counts)
        elif state is None or state.neighbors is None:
            self.window = Nearest(choose_neighbors(batch, y))
        else:
            self.window = Nearest(batch.chunk.get(state.neighbors)[batch.live])
        if season is not None and np.array_equal(season.window[0], self.window[0]):
            regression = copy.copy(season.regression)  # it has found the windows
            regression.y = y
        else:
            regression = Regression(smoother_for(batch, self.window), y, batch.prior)
        self.regression, self.smoother = regression, regression.smoother
        if state is not None and state.z is not None:
            regression.z = batch.fitted.take(state.z)
        elif options.rounds:
            # The first rounds alternate with the season, so that outliers bend neither.
            shared = 0 if season is None else min(options.rounds, DEFAULT_ROUNDS)
            for done in range(shared):
                regression.reweight(1)
                regression.y = (
                    season.solve(regression.z, gentle=done < DEFAULT_ROUNDS - 1) if season else y
                )
            regression.reweight(max(options.rounds - shared, 1))

    def seasonal(self, targets: Slots) -> Array:
        """The periodic term at some of the data's own positions, in the data's unit."""
        state, batch = self.batch.problem.state, self.batch
        if self.season is None:
            assert state is not None and state.seasonal is not None
            return targets.take(state.seasonal)
        slots = self.season.slots
        return targets.pick(slots.pad(batch.restore(self.season.values, slots.points)))

    def known(self) -> Array | None:
        """The fit at the rows, if an earlier one has kept all of it in full precision."""
        state, batch = self.batch.problem.state, self.batch
        if state is None or state.fitted.dtype != np.float64 or not self.options.center:
            return None
        if batch.y_exponent is not None:  # it may have overflowed or underflowed
            return None
        return batch.fitted.take(state.fitted)

    def held_out(self) -> Array:
        return self.regression.held_out()

    def applied_to(self, values: Array) -> Curves:
        """The same smoother, with the same weights, on other values."""
        other = copy.copy(self)
        other.regression = copy.copy(self.regression)
        other.regression.y = values
        return other

    def place(
        self, targets: Points, own: bool, notes: Notes | None = None, lenient: bool = False
    ) -> Placed:
        """`own` says that the targets are the data's own x.

        If `lenient`, the curve goes on for a step or a quarter of h beyond its ends.
        """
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
                    np.clip(x, first, np.inf if causal else last),
                    targets.offsets,
                )
        windows = self.regression.windows if targets is rows else self.smoother.windows(targets)
        if notes is not None and own:
            self._note(windows, targets, outside, notes)
        elif notes is not None:
            notes.asked = True
            notes.inside |= len(outside) < len(x) or options.extrapolate is not None

        distance, unreached = x[outside] - targets.x[outside], blank
        if options.extrapolate is None or causal:
            near = np.zeros(len(outside), bool)
            if lenient and len(outside):
                margin = np.maximum(
                    self.step[series], windows.h[outside] * ~windows.flat[outside] / 4
                )
                near = np.abs(distance) <= margin * (1 + EDGE)
            blank, unreached = outside[~near], series[~near]
            outside, series, distance = outside[near], series[near], distance[near]
        if not options.center and options.min_count > 1:
            seen = locate(rows, targets, x, after=True) - targets.each(rows.starts)
            blank = np.append(blank, np.flatnonzero(seen < options.min_count))
        if isinstance(self.window, Radius) and targets is not rows:
            blank = np.append(blank, np.flatnonzero(windows.lo >= windows.hi))
        if options.max_gap:
            blank = np.append(blank, in_long_gaps(self.regression, windows, options.max_gap))
        return Placed(windows, blank, outside, series, distance, unreached)

    @cached_property
    def step(self) -> Array:
        """The usual distance between distinct x, and a little more, since months differ."""
        steps = self.rows.steps()
        steps[self.rows.offsets[1:] - 1] = 0.0
        ties = self.rows.count(steps == 0)
        return 1.04 * self.rows.median(steps, skip=np.minimum(ties, self.rows.counts - 1))

    def _note_rejections(self, notes: Notes) -> None:
        if self.regression.z is not None and notes.fitting:
            notes.rejected.update(self.batch.groups_of(self._rejects_too_much(self.regression.z)))

    def _note(self, windows: Windows, targets: Points, outside: Array, notes: Notes) -> None:
        self._note_rejections(notes)
        if self.options.seasons:
            first, last = self.rows.ends()
            brief = (last - first) * (1 + 1 / self.rows.counts) < 1.9 * max(self.options.seasons)
            notes.brief.update(self.batch.groups_of(brief))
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
        results = self._fit(placed.windows, deriv, variance)
        self.complete(results, placed, self.bridges(placed.windows, deriv), deriv, variance)
        return results

    def bridges(self, windows: Windows, deriv: int) -> list[Bridges]:
        """Return the bridges over the gaps that hold targets, in a few sets."""
        found = []

        def find(part: slice) -> None:
            bridges = find_bridges(self.regression, windows.take(part), reuse=deriv == 0)
            if bridges is not None:
                found.append(bridges.moved(np.arange(part.start, part.stop)))

        if not windows.on_row.all():
            threads.run(find, _parts(windows), self.options.workers)
        return found

    def complete(
        self,
        results: list[Array],
        placed: Placed,
        bridges: list[Bridges],
        deriv: int,
        variance: Array | bool = False,
    ) -> None:
        """Turn local fits into the curve, in place: bridge gaps, extrapolate, and blank.

        The results are the values and any standard errors, with the targets on their last axis.
        """

        def bridge(some: Bridges) -> None:
            ends = some.ends
            at_ends = results if ends is None else self._fit(ends, some.order(deriv), variance)
            some.fill(results, at_ends, deriv)

        if bridges:
            threads.run(bridge, bridges, self.options.workers)
        if len(placed.outside):
            self._extrapolate(placed, deriv, variance, results)
        if len(placed.blank):
            for result in results:
                result[..., placed.blank] = np.nan

    @cached_property
    def end_windows(self) -> list[Windows]:
        """The windows at each series' first row, and those at its last."""
        return [self.smoother.windows(self.rows.one_each(end)) for end in self.rows.ends()]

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
        return self.options.extrapolate != "constant" and self.options.degree > 0

    def _extrapolate(
        self, placed: Placed, deriv: int, variance: Array | bool, results: list[Array]
    ) -> None:
        """Turn the results at the ends into those of a level, or of a line, beyond them."""
        if deriv > self._continues_slope:
            for result in results:
                result[..., placed.outside] = 0.0
        if deriv or not self._continues_slope:
            return
        for windows, side in zip(self.end_windows, (placed.distance < 0, placed.distance > 0)):
            targets, series = placed.outside[side], placed.series[side]
            # A dropped slope counts as level. In units of h, no square can overflow.
            slope, *stderr = (np.nan_to_num(a) * windows.h for a in self._fit(windows, 1, variance))
            reach = placed.distance[side] / windows.h[series]
            results[0][..., targets] += reach * slope[..., series]
            if stderr:
                level, tilt = (self.local_shares(windows, d, windows.h**d) for d in (0, 1))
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
        return sum((self.local_shares(*term) for term in extra), self.local_shares(windows, 0, own))

    def local_shares(self, windows: Windows, deriv: int, factors: Array) -> Array:
        """Like `shares`, for the local fits themselves."""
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
