"""The decomposition task: rows onto each series' grid, through STL, and back."""

from __future__ import annotations

import numpy as np

from ..engine.kernels import KERNELS
from ..engine.routes import Method, worth_compiling
from ..engine.segments import Array, Points
from ..fitting.layout import Layout, Slots
from ..fitting.problem import CHUNK, Batch, Notes, Problem
from . import passes as stl


def decompose(
    problem: Problem, at: Layout | None, notes: Notes, steps: Array, settings: stl.Settings
) -> list[Array]:
    """Trend, seasonal, residuals, robustness weights and, if there are several, each season.

    `steps` is each position's place on the regular grid.
    """
    seasons = settings.seasons
    outs = [problem.new() for _ in range(4 + (len(seasons) if len(seasons) > 1 else 0))]
    compiled = worth_compiling(problem.options.engine, problem.y.size * seasons[-1].trend, "stl")
    task = _Task(steps, settings, compiled, notes, outs)

    cells = None
    # Stacking pays if a batch holds several whole cells.
    method = Method(KERNELS["tricube"], 1, compiled, problem.options.workers)
    short = problem.layout.length <= CHUNK // 8
    if short and not settings.rounds and problem.may_share(method, problem.cell_count):
        complete = np.isfinite(problem.y).all(axis=-1).ravel()
        template = _Grids(problem.template(), task)
        if problem.may_share(method, int(complete.sum())) and template.is_full:
            decomposers = template.decomposers()
            if all(decomposer.can_share(int(complete.sum())) for decomposer in decomposers):
                problem.for_each(lambda b: task.stacked(b, decomposers), np.flatnonzero(complete))
                cells = np.flatnonzero(~complete)
    problem.for_each(task.ragged, cells)
    return outs


class _Task:
    def __init__(
        self, steps: Array, settings: stl.Settings, compiled: bool, notes: Notes, outs: list[Array]
    ) -> None:
        self.steps, self.settings, self.compiled = steps, settings, compiled
        self.notes, self.outs = notes, outs

    def stacked(self, batch: Batch, decomposers: list[stl.Decomposer]) -> None:
        y = np.asfortranarray(batch.y.reshape(len(batch.chunk.cells), -1))
        trend, seasonals, _ = stl.decompose(y, decomposers, self.settings)
        flat = [seasonal.ravel() for seasonal in seasonals]
        self._put(batch, batch.fitted, slice(None), trend.ravel(), flat, None)

    def ragged(self, batch: Batch) -> None:
        grids = _Grids(batch, self)
        self.notes.short.update(batch.groups_of(~grids.long))
        wanted = grids.wanted
        if not len(wanted.points.x):
            for out in self.outs:
                wanted.put(out, np.empty(0))
            return
        trend, seasonals, weights = stl.decompose(grids.y, grids.decomposers(), self.settings)

        # Before a series' first value and after its last, the trend holds and the seasons repeat.
        step, last = grids.places(wanted), wanted.points.each(grids.grid.counts - 1)
        start = wanted.points.each(grids.grid.starts)
        nearest = np.clip(step, 0, last)
        for j, season in enumerate(self.settings.seasons):
            beyond = step - nearest
            cycles = np.sign(beyond) * -(-np.abs(beyond) // season.period)
            seasonals[j] = seasonals[j][start + step - cycles * season.period]
        weights = None if weights is None else weights[start + nearest]
        self._put(batch, wanted, grids.long, trend[start + nearest], seasonals, weights)

    def _put(
        self,
        batch: Batch,
        rows: Slots,
        series: Array | slice,
        trend: Array,
        seasonals: list[Array],
        weights: Array | None,
    ) -> None:
        y = rows.pick(batch.slot_y)
        if batch.y_exponent is not None:
            exponent = rows.points.each(batch.y_exponent[series])
            trend, *seasonals = (np.ldexp(part, exponent) for part in (trend, *seasonals))
        with np.errstate(invalid="ignore"):  # parts that overflowed
            seasonal, has_y = sum(seasonals[1:], seasonals[0]), np.isfinite(y)
            residuals = np.where(has_y, y - trend - seasonal, np.nan)
        weights = np.where(has_y, 1.0 if weights is None else weights, np.nan)
        for out, values in zip(self.outs, [trend, seasonal, residuals, weights, *seasonals]):
            rows.put(out, values)


class _Grids:
    """The grids of a batch's series that are long enough, each from first to last value."""

    def __init__(self, batch: Batch, task: _Task) -> None:
        self.batch, self.task = batch, task
        self.slot_steps = batch.slots.take(task.steps)
        rows = Points(batch.fitted.pick(self.slot_steps), batch.rows.offsets)
        first, last = rows.ends()
        period = max(season.period for season in task.settings.seasons)
        self.long = (last - first + 1 >= 2 * period) & (rows.counts > period)
        live = batch.live.copy()
        live[batch.live] = self.long
        self.first = first[self.long]
        lengths = (last[self.long] - self.first + 1).astype(np.int64)
        self.grid = Points.from_counts(np.empty(0), lengths)
        self.wanted, seen = (batch.slots.where(live, mask) for mask in (None, batch.has_y))
        self.y = np.full(lengths.sum(), np.nan)
        self.y[seen.points.each(self.grid.starts) + self.places(seen)] = (
            batch.y if self.long.all() else batch.y[np.repeat(self.long, rows.counts)]
        )
        self.is_full = len(self.y) == len(batch.y) > 0 and live.all()

    def places(self, rows: Slots) -> Array:
        """The steps of `rows` from the start of their series' grid."""
        return (rows.pick(self.slot_steps) - rows.points.each(self.first)).astype(np.int64)

    def decomposers(self) -> list[stl.Decomposer]:
        observed, workers = ~np.isnan(self.y), self.batch.options.workers
        return [
            stl.Decomposer(season, self.grid.counts, observed, self.task.compiled, workers)
            for season in self.task.settings.seasons
        ]
