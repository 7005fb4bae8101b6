"""A periodic term, fitted jointly with the curve.

The term is a sum of harmonics X b. Backfitting (Buja, Hastie and Tibshirani, 1989) solves

    X'W (I - L)(y - X b) = 0

by smoothing y less the term, and regressing the residuals on X, in turns. Each turn shrinks the
error by the share of a harmonic that L lets through. So the window is widened, for this step
alone, until it holds a few cycles. Then two or three turns are enough.
"""

from __future__ import annotations

import numpy as np

from ..engine import scratch, threads
from ..engine.line.smoother import Smoother
from ..engine.line.windows import Radius, Window
from ..engine.robustness import bisquare, cauchy
from ..engine.segments import Array, Points, size_classes, slices
from ..engine.terms import Wanted
from .problem import Batch
from .robust import Regression

HARMONICS = 6
#: The least half-width of the window, in cycles.
LEAST_CYCLES = 2.0
#: A combination of harmonics is fitted if the rows show this share of what even phases would.
_LEAST_SEEN = 0.02
_BLOCK = 512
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
        self.tables = [
            _Table(points, members, angles, most[members], batch.options.workers)
            for members in size_classes(points.counts)
        ]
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
        at_slots = self._at_slots(np.ones(len(batch.y)) if weight is None else weight)
        for table in self.tables:
            self.parameters[table.members] = table.prepare(at_slots, batch.options.workers)

        allowed = _SETTLED * (rows.max(batch.y) - rows.min(batch.y))
        active, moved = np.ones(len(allowed), bool), np.zeros(len(allowed))
        for turn in range(0 if z is None else 1, _MOST_TURNS):
            regression.y = np.subtract(batch.y, self.values[self.fitted], out=scratch.like(batch.y))
            # A constant is curve enough to start from.
            curve = (
                regression.fit(regression.windows, Wanted()).value
                if turn
                else rows.each(batch.y[rows.starts])
            )
            residuals = np.subtract(regression.y, curve, out=scratch.like(batch.y))
            if not regression.smoother.method.polynomial:
                np.nan_to_num(residuals, copy=False)
            residuals, before = (
                self._at_slots(residuals if weight is None else residuals * weight),
                moved.copy(),
            )
            for table in self.tables:
                moved[table.members] = table.add_regression(residuals, active, self.values)
            # Steps shrink by a steady ratio, so the next one can be foretold.
            ratio = np.minimum(moved / np.maximum(before, 1e-300), 1) if turn > 1 else 1.0
            active &= (moved * ratio > allowed) | (turn == 0)
            if not active.any():
                break
        return np.subtract(batch.y, self.values[self.fitted], out=scratch.like(batch.y))

    def _at_slots(self, values: Array) -> Array:
        if isinstance(self.fitted, slice):
            return values
        padded = np.zeros(len(self.values))
        padded[self.fitted] = values
        return padded


class _Table:
    """The harmonics X of series of like length, as (series, block, column, row), padded.

    Products of small blocks keep BLAS from starting threads, which would hold up ours.
    """

    def __init__(
        self, points: Points, members: Array, angles: list[Array], most: Array, workers: int | None
    ) -> None:
        some, self.rows = points.only(members)
        longest = int(some.counts.max())
        blocks = -(-longest // _BLOCK)
        self.members, self.shape = members, (len(members), blocks, -(-longest // blocks))
        self.filled = np.arange(blocks * self.shape[2]) < some.counts[:, None]
        self.length = longest if some.counts.min() == longest else None
        tables = [self._pad(angle) for angle in angles]
        same = most.min() == most.max() and all((table == table[0]).all() for table in tables)
        height = 1 if same else len(members)
        columns = np.empty((height, blocks, HARMONICS, len(angles), 2, self.shape[2]))

        def fill(part: slice) -> None:
            waves = np.moveaxis(columns[:, part], 2, 0)
            for j, table in enumerate(tables):
                np.cos(table[:height, part], out=waves[0, :, :, j, 0])
                np.sin(table[:height, part], out=waves[0, :, :, j, 1])
            twice = 2 * waves[0, ..., :1, :]
            for h in range(1, HARMONICS):  # Chebyshev's recurrence
                np.multiply(twice, waves[h - 1], out=waves[h])
                waves[h] -= waves[h - 2] if h > 1 else np.array([[1.0], [0.0]])
            waves[np.arange(HARMONICS)[:, None] >= most[:height]] = 0.0

        threads.run(fill, slices(blocks, 64), workers)
        self.columns = columns.reshape(height, blocks, -1, self.shape[2])

    def _pad(self, values: Array) -> Array:
        table = scratch.empty(self.filled.shape)
        if self.length is None:
            table.fill(0.0)
            table[self.filled] = values[self.rows]
        else:
            table[:, : self.length], table[:, self.length :] = (
                values[self.rows].reshape(-1, self.length),
                0.0,
            )
        return table.reshape(self.shape)

    def prepare(self, weights: Array, workers: int | None) -> Array:
        """Invert X'WX, and return its ranks. A constant belongs to the curve, so X is centred."""
        weight = self._pad(weights)
        weight = weight[:1] if len(self.columns) == 1 and (weight == weight[0]).all() else weight
        total, size = weight.sum(axis=(1, 2))[:, None, None] + 1e-300, self.columns.shape[2]
        parts = slices(self.shape[1], 32)
        gram = np.empty((len(parts), len(weight), size, size))

        def multiply(number: int) -> None:
            x = self.columns[:, parts[number]]
            gram[number] = ((x * weight[:, parts[number], None]) @ x.mT).sum(axis=1)

        threads.run(multiply, range(len(parts)), workers)
        self.means = (self.columns @ weight[..., None]).sum(axis=1) / total
        seen, directions = np.linalg.eigh(gram.sum(axis=0) / total - self.means * self.means.mT)
        kept = 2 * seen > _LEAST_SEEN
        self.inverse = (
            (directions * (kept / np.where(kept, seen, 1))[:, None]) @ directions.mT / total
        )
        return kept.sum(axis=1)

    def add_regression(self, weighted: Array, active: Array, out: Array) -> Array:
        """Add the regression of some weighted values to `out`, and return its size."""
        table = self._pad(weighted)
        sums = (self.columns @ table[..., None]).sum(axis=1)
        coefficients = self.inverse @ (sums - self.means * table.sum(axis=(1, 2), keepdims=True))
        coefficients *= active[self.members, None, None]
        step = np.matmul(coefficients.mT[:, None], self.columns, out=table[:, :, None]).reshape(
            len(table), -1
        )
        out[self.rows] += (
            step[self.filled] if self.length is None else step[:, : self.length].ravel()
        )
        return np.abs(coefficients).sum(axis=(1, 2))
