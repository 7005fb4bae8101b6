"""Curves of several predictors."""

import copy
from math import comb

import numpy as np

from ..engine.line.windows import Nearest
from ..engine.segments import Array, Points
from ..engine.terms import Wanted
from .curves import Curves, Placed
from .notes import Notes


class Surfaces(Curves):
    def place(
        self, targets: Points, own: bool, notes: Notes | None = None, lenient: bool = False
    ) -> Placed:
        rows, options, none = self.rows, self.options, np.zeros(0, np.int64)
        assert options.metric is not None
        blank = none
        if targets is not rows and not options.metric.sphere:
            given, targets = targets.predictors, copy.copy(targets)
            box = ([targets.each(end(x)) for x in rows.predictors] for end in (rows.min, rows.max))
            targets.predictors = np.clip(given, *map(np.array, box))
            if options.extrapolate is None:
                blank = np.flatnonzero((targets.predictors != given).any(axis=0))
        if notes is not None and own:
            self.note_fit(notes)
        elif notes is not None:
            notes.asked, notes.inside = True, notes.inside or len(blank) < len(targets.x)
        windows = self.regression.windows if targets is rows else self.smoother.windows(targets)
        return Placed(windows, blank, none, none, np.zeros(0), none)

    def note_fit(self, notes: Notes) -> None:
        """Note robust fits that reject too much, and windows that only repeat the data."""
        self._note_rejections(notes)
        if isinstance(self.window, Nearest):
            degree = self.options.degree
            terms = comb(degree + len(self.rows.predictors), degree)
            notes.repeating.update(self.batch.groups_of(self.window.k <= terms + 1))

    def evaluate(
        self, placed: Placed, deriv: int = 0, variance: Array | bool = False
    ) -> list[Array]:
        wanted = Wanted(deriv and self.options.along + 1, variance=variance is not False)
        local = self.regression.fit(
            placed.windows, wanted, None if isinstance(variance, bool) else variance
        )
        results = [local.value, np.sqrt(local.variance)] if wanted.variance else [local.value]
        for result in results:
            result[..., placed.blank] = np.nan
        return results
