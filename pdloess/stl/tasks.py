"""The decomposition task: each batch's rows onto its grids, through STL, and back."""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np

from ..engine import plan, threads
from ..engine.method import Method
from ..engine.plan import Strategy
from ..engine.segments import Array, slices
from ..fitting.description import Work
from ..fitting.layout import Layout, Slots
from ..fitting.notes import Notes
from ..fitting.problem import CHUNK, Batch, Problem
from ..spec.options import Count, Options
from .filters import Frame
from .grid import Grid
from .passes import CYCLES, Decomposer, Settings
from .passes import decompose as stl
from .sampling import Sampling

#: Each pass smooths the rows four times: by phase, twice for the low pass, and for the trend.
_FITS_PER_PASS = 4
#: Cells with a grid of one length get batches of their own if there are this many.
_LEAST_ALIKE = 48


def options_for(settings: Settings, workers: int | None) -> Options:
    """Return the options that a decomposition is planned by: those of its widest smoother."""
    window = Count(settings.seasons[-1].trend)
    return Options(window, degree=1, rounds=settings.rounds, workers=workers)


def work_of(settings: Settings) -> Work:
    periods = len(settings.seasons)
    runs = periods * CYCLES if periods > 1 else 1
    return Work(stl_fits=_FITS_PER_PASS * settings.passes * (1 + settings.rounds) * runs)


def decompose(
    problem: Problem,
    at: Layout | None,
    notes: Notes,
    grids: list[Grid],
    sparse: Array,
    settings: Settings,
) -> list[Array]:
    """Trend, seasonal part, residuals, adjusted y, weights and, if there are several, each season.

    The groups `sparse` are left out.
    """
    y = problem.y
    if settings.multiplicative:
        problem = Problem(_logarithm(y), problem.layout, problem.options)
    notes.sparse.update(sparse.tolist())
    task = _Task(problem, grids, sparse, settings, notes)
    task.run()

    trend, *seasonals = task.outs[: 1 + len(grids)]
    seasonal = seasonals.pop() if len(grids) == 1 else problem.new()
    residuals, adjusted = problem.new(), problem.new()
    weights = task.outs[-1] if settings.rounds else problem.new()
    axis = int(np.argmax(np.abs(trend.strides)))

    def complete(part: slice) -> None:
        own = (slice(None),) * axis + (part,)
        if seasonals:
            seasonal[own] = sum(one[own] for one in seasonals)
        values = np.where(np.isinf(problem.y[own]), np.nan, problem.y[own])
        np.subtract(values, seasonal[own], out=adjusted[own])
        np.subtract(adjusted[own], trend[own], out=residuals[own])
        np.add(0 * residuals[own], weights[own] if settings.rounds else 1, out=weights[own])
        for one in (trend, seasonal, residuals, adjusted, *seasonals) * settings.multiplicative:
            np.exp(one[own], out=one[own])

    size = max(1, CHUNK // 2 * trend.shape[axis] // max(trend.size, 1))
    with np.errstate(over="ignore", invalid="ignore"):  # parts that overflowed
        threads.run(complete, slices(trend.shape[axis], size), problem.options.workers)
    return [trend, seasonal, residuals, adjusted, weights, *seasonals]


def _logarithm(y: Array) -> Array:
    if (bad := (y <= 0) & (y > -np.inf)).any():
        raise ValueError(
            f'kind="multiplicative" takes the logarithm of y, which holds {y[bad].min():g}. Make '
            'such values missing with .where(y > 0), or pass kind="additive".'
        )
    with np.errstate(invalid="ignore"):
        return np.log(y)


def _frame(settings: Settings, method: Method, number: int, lengths: bytes) -> Frame:
    return Frame(settings.seasons[number], np.frombuffer(lengths, np.int64), method)


class _Task:
    def __init__(
        self, problem: Problem, grids: list[Grid], sparse: Array, settings: Settings, notes: Notes
    ) -> None:
        self.problem, self.grids, self.settings, self.notes = problem, grids, settings, notes
        self.dense = ~np.isin(np.arange(problem.layout.groups), sparse)
        self.method = problem.method
        self.outs = [problem.new() for _ in range(1 + len(grids) + bool(settings.rounds))]
        # Like batches follow each other, and share all that does not depend on their gaps.
        # The cache must not refer to `self`: that cycle would keep the results alive.
        self.frame = lru_cache(4 * len(grids))(partial(_frame, settings, self.method))

    def run(self) -> None:
        problem = self.problem
        call = problem.describe(None, work_of(self.settings))
        if call.cells < plan.LEAST_CELLS or call.rows > plan.MOST_STL_ROWS:
            return problem.for_each(self.ragged)
        seen = np.isfinite(problem.y)
        if (order := problem.layout.sorted.order) is not None:
            seen = seen[..., order]
        # Cells that start and end together have grids of one length.
        kinds = (seen.argmax(axis=-1) * seen.shape[-1] + seen[..., ::-1].argmax(axis=-1)).ravel()
        complete, empty = seen.all(axis=-1).ravel(), ~seen.any(axis=-1).ravel()
        kinds[empty] = -1
        if plan.choose_strategy(call, self.method.compiled) is Strategy.SHARED and complete.any():
            template = problem.template
            _, rows, decomposers = self._prepare(template, self.frame.__wrapped__)
            whole = len(rows.points.x) == len(template.y) > 0
            if whole and all(one.share(int(complete.sum())) for one in decomposers):
                problem.for_each(partial(self.stacked, decomposers), np.flatnonzero(complete))
                kinds[complete] = -2
        _, which, counts = np.unique(kinds, return_inverse=True, return_counts=True)
        kinds = np.where((counts[which] < _LEAST_ALIKE) & (kinds != -2), -1, kinds)
        for kind in np.unique(kinds[kinds != -2]):
            problem.for_each(self.ragged, np.flatnonzero(kinds == kind))
        return None

    def _prepare(
        self, batch: Batch, frame: Callable[[int, bytes], Frame]
    ) -> tuple[Array, Slots, list[Decomposer]]:
        """Which series are long enough, their rows, and a decomposer for each period."""
        live = batch.live & np.resize(self.dense[batch.chunk.groups], len(batch.live))
        long, rows = live[batch.live], batch.rows
        for grid in self.grids if live.any() else ():
            slots = batch.fitted.take(grid.slots)
            long &= (rows.max(slots) - rows.min(slots) + 1 >= 2 * grid.period) & (
                rows.counts > grid.period
            )
        self.notes.short.update(batch.groups_of(live[batch.live] & ~long))
        live[batch.live] = long
        kept = batch.fitted if long.all() else batch.slots.where(live, batch.usable)
        samplings = [Sampling(grid, kept) for grid in self.grids] if long.any() else []
        frames = (frame(j, one.slots.counts.tobytes()) for j, one in enumerate(samplings))
        return live, kept, list(map(Decomposer, frames, samplings))

    def stacked(self, decomposers: list[Decomposer], batch: Batch) -> None:
        y = np.asfortranarray(batch.y.reshape(len(batch.chunk.cells), -1))
        trend, seasonals, _ = stl(y, decomposers, self.settings)
        for out, values, one in zip(
            self.outs, [trend, *seasonals], [decomposers[-1], *decomposers]
        ):
            batch.fitted.put(out, batch.restore(one.sampling.rows(values).ravel(), batch.rows))

    def ragged(self, batch: Batch) -> None:
        live, rows, decomposers = self._prepare(batch, self.frame)
        wanted = batch.slots.where(live)
        if not decomposers:
            for out in self.outs:
                wanted.put(out, np.empty(0))
            return
        long = live[batch.live]
        y = batch.y if long.all() else batch.y[np.repeat(long, batch.rows.counts)]
        trend, seasonals, weights = stl(y, decomposers, self.settings)

        same = len(wanted.points.x) == len(y)
        readers = [
            one.sampling.rows if same else one.sampling.reader(wanted) for one in decomposers
        ]
        parts = [readers[-1](trend), *(read(s, repeat=True) for read, s in zip(readers, seasonals))]
        if not (same or self.settings.extrapolate):
            (first, last), (low, high) = rows.points.ends(), wanted.points.ends()
            beyond = np.flatnonzero((low < first) | (high > last))
            places, sizes = wanted.points.rows_of(beyond), wanted.points.counts[beyond]
            x, first, last = (
                wanted.points.x[places],
                *(np.repeat(end[beyond], sizes) for end in (first, last)),
            )
            outside = places[(x < first) | (x > last)]
            for part in parts:
                part[outside] = np.nan
        if batch.y_exponent is not None:
            parts = [np.ldexp(part, wanted.points.each(batch.y_exponent[long])) for part in parts]
        for out, values in zip(
            self.outs, parts if weights is None else [*parts, weights[readers[-1].index]]
        ):
            wanted.put(out, values)
