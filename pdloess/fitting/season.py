"""A periodic term, fitted jointly with the curve.

The term is a sum of harmonics X b. Backfitting (Buja, Hastie and Tibshirani, 1989) solves

    X'W (I - L)(y - X b) = 0

by smoothing y less the term, and regressing the residuals on X, in turns. Each turn shrinks the
error by the share of a harmonic that L lets through. So the window is widened, for this step
alone, until it holds a few cycles. Then two or three turns are enough.
"""

import numpy as np

from ..engine.line.smoother import Smoother
from ..engine.line.windows import Radius, Window
from ..engine.robustness import bisquare, cauchy
from ..engine.segments import Array
from ..engine.terms import Wanted
from .harmonics import HARMONICS, Harmonics
from .problem import Batch
from .robust import Regression

#: The least half-width of the window, in cycles.
LEAST_CYCLES = 2.0
_MOST_TURNS, _SETTLED = 100, 1e-8


class Season:
    """The periodic term of each live series, at its `slots`: fitted or not, all that have an x."""

    def __init__(self, batch: Batch, window: Window) -> None:
        self.batch, self.slots = batch, batch.slots.where(batch.live)
        complete = len(self.slots.points.x) == len(batch.y)
        self.fitted = slice(None) if complete else np.flatnonzero(self.slots.pick(batch.usable))
        points, periods = self.slots.points, batch.options.seasons
        phases = zip(batch.problem.layout.phases, periods)
        angles = [self.slots.take(phase) * (2 * np.pi / period) for phase, period in phases]
        # A short series keeps at least half of its degrees of freedom.
        most = np.minimum(batch.rows.counts // (4 * len(periods)), HARMONICS)
        self.harmonics = Harmonics(points, angles, most, batch.problem.method.compiled)
        self.values = np.zeros(len(points.x))
        #: How many parameters each series' term has.
        self.parameters = np.zeros(len(batch.rows.counts))

        rows, least = batch.rows, LEAST_CYCLES * max(batch.options.seasons)
        first, last = rows.ends()
        if isinstance(window, Radius):
            window = Radius(max(window.h, least))
        else:
            k = rows.counts * (2 * least / np.maximum(last - first, 2 * least))
            window = window._replace(k=np.maximum(window.k, np.ceil(k - 1e-7).astype(np.int64)))
        self.window = window
        self.regression = Regression(
            Smoother(rows, batch.problem.method, window), batch.y, batch.prior
        )

    def solve(self, z: Array | None = None, gentle: bool = False) -> Array:
        """Fit the term, under the robustness weights of `z`, and return y without it.

        An outlier can bend the term so far that all rows of its phase look like outliers. `gentle`
        weights never reach zero, and so let those rows bend it back.
        """
        batch, regression, rows = self.batch, self.regression, self.batch.rows
        weight, regression.z = batch.prior, z
        if z is not None:
            weight = (cauchy(3 * z) if gentle else bisquare(z)) * (
                1.0 if weight is None else weight
            )
        complete = weight is None and isinstance(self.fitted, slice)
        at_slots = None if complete else self._at_slots(1.0 if weight is None else weight)
        self.parameters = 1.0 * self.harmonics.prepare(at_slots)

        allowed = _SETTLED * (rows.max(batch.y) - rows.min(batch.y))
        active, moved = np.ones(len(allowed), bool), np.zeros(len(allowed))
        rest = self._without_term()
        for turn in range(0 if z is None else 1, _MOST_TURNS):
            regression.y = rest
            if turn:
                curve = regression.fit(regression.windows, Wanted()).value
            else:  # a constant is curve enough to start from
                curve = rows.each(batch.y[rows.starts])
            residuals = rest - curve
            if weight is not None:
                residuals *= weight
            # A callable kernel can leave a window without weight, and so without a curve.
            np.copyto(residuals, 0.0, where=~np.isfinite(curve))
            coefficients = self.harmonics.regress(self._at_slots(residuals)) * active[:, None]
            self.harmonics.add(coefficients, self.values)
            rest, before, moved = self._without_term(), moved, np.abs(coefficients).sum(axis=1)
            # Steps shrink by a steady ratio, so the next one can be foretold.
            ratio = np.minimum(moved / np.maximum(before, 1e-300), 1) if turn > 1 else 1.0
            active &= (moved * ratio > allowed) | (turn == 0)
            if not active.any():
                break
        return rest

    def _without_term(self) -> Array:
        return self.batch.y - self.values[self.fitted]

    def _at_slots(self, values: Array | float) -> Array:
        if isinstance(self.fitted, slice):
            return np.asarray(values)
        padded = np.zeros(len(self.values))
        padded[self.fitted] = values
        return padded
