"""Data and options together, and their division into batches of series."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..engine import threads
from ..engine.families import Family
from ..engine.line.windows import MAX_ROWS
from ..engine.method import Method
from ..engine.plan import Description
from ..engine.segments import Array, Points, even_slices, runs
from ..spec.axis import Ticks
from ..spec.options import Options
from . import scaling
from .description import Call, Work, describe
from .layout import Chunk, Layout, Slots
from .notes import Notes

#: Values in one batch: enough to hide Python's overhead, few enough to stay in the cache.
CHUNK = 2**18
#: How far a share may lie outside 0 to 1: a few rounding errors of float32.
SHARE_ROUNDING = 1e-6


class State(NamedTuple):
    """What a fit found, so that it need not be found again."""

    #: The curve at each position, and in a robust fit the scaled residual there.
    fitted: Array
    z: Array | None
    #: The window of each series, if it was chosen.
    neighbors: Array | None
    #: With a season, the periodic term at each position, and its parameters in each series.
    seasonal: Array | None
    parameters: Array | None


class Problem:
    """y of shape (cells..., positions), and all else that a task needs."""

    def __init__(
        self, y: Array, layout: Layout, options: Options, state: State | None = None
    ) -> None:
        self.y, self.layout, self.options, self.state = y, layout, options, state
        #: What is fitted can be a running mean of this.
        self.observed = y
        self.weights = weights = layout.weights
        self.cells = y.shape[:-1]
        self.cell_count = math.prod(self.cells)
        self.sizes = layout.sorted.offsets[1:] - layout.sorted.offsets[:-1]
        longest = self.sizes.max(initial=0)
        if longest > MAX_ROWS:
            raise ValueError(
                f"A series has {longest:,} rows, and the limit is {MAX_ROWS:,}. Split it with by, "
                "or resample it."
            )
        if weights is not None and (negative := (weights < 0) & (weights > -np.inf)).any():
            raise ValueError(
                f"weights holds a negative value, {weights[negative].min():g}. Weights must be 0 "
                "or more; use 0 or NaN to leave a row out."
            )

        if options.family:
            self.y = self.observed = _within_range(y, options.family)

    @property
    def method(self) -> Method:
        """What is fitted in each window. It is compiled once the engine is settled as "numba"."""
        options = self.options
        compiled, trailing = options.engine == "numba", not options.center
        return Method(
            options.kernel, options.degree, compiled, options.workers, trailing, options.period
        )

    def describe(self, at: Layout | None, work: Work) -> Description:
        return describe(Call(self.y, self.layout, at), self.options, work)

    def new(self, layout: Layout | None = None) -> Array:
        """An array for one result at each row, or at each position of `layout`."""
        return (layout or self.layout).new(self.cells, self.y.dtype, like=self.y)

    def new_per_series(self, fill: object = np.nan, dtype: DTypeLike = np.float64) -> Array:
        return np.full((*self.cells, self.layout.groups), fill, dtype)

    @cached_property
    def template(self) -> Batch:
        """All groups of one cell with no missing y. It serves to find windows, so is not robust."""
        options = replace(self.options, rounds=0)
        single = Problem(np.zeros(self.layout.length), self.layout, options)
        return Batch(single, Chunk(np.zeros(1, np.int64), slice(0, self.layout.groups), ()))

    def for_each(
        self,
        task: Callable[[Batch], object],
        cells: Array | None = None,
        extra: Layout | None = None,
    ) -> None:
        """Call `task` on batches that cover `cells`, or all. Many `extra` targets shrink them."""
        cells = np.arange(self.cell_count) if cells is None else cells
        excess = 0 if extra is None else extra.length // max(1, 4 * self.layout.length)
        sizes = self.sizes << excess.bit_length()
        total = int(sizes.sum())
        # Cells share their windows, so a batch rather takes a few groups of many cells.
        size, stacks = CHUNK, self.layout.shared and len(cells) >= 8
        abreast = max(1, min(len(cells), size // int(sizes.max(initial=1)))) if stacks else 1
        groups, widest = [slice(0, len(sizes))], total
        if total > (room := size // abreast):
            share = room if stacks else even_slices(total, room)[0].stop
            groups = runs(sizes, min(share + share // 64, room))
            widest = int(np.add.reduceat(sizes, [run.start for run in groups]).max())
        per_chunk = max(1, size // max(1, widest))
        chunks = [
            Chunk(cells[part], run, self.cells)
            for part in even_slices(len(cells), per_chunk, step=32)  # whole strips of series
            for run in groups
        ]
        # A series that is a large share of the work gets all threads to itself.
        large = max(size, total * len(cells) // 8)
        alone = [len(c.cells) == 1 and sizes[c.groups].sum() > large for c in chunks]
        # Next to a fill value such as 1e308, infinity is the right result.
        with np.errstate(over="ignore"):
            for workers, wanted in ((1, True), (self.options.workers, False)):
                jobs = [chunk for chunk, flag in zip(chunks, alone) if flag == wanted]
                threads.run(lambda chunk: task(Batch(self, chunk)), jobs, workers)


def _within_range(y: Array, family: Family) -> Array:
    """Return y with shares that rounding has put outside 0 to 1 moved back. Refuse other values."""
    outside = ((y <= 0) if family is Family.GAMMA else (y < 0) | (y > family.most)) & np.isfinite(y)
    if not outside.any():
        return y
    wrong = y[outside]
    if family is Family.BINOMIAL:
        wrong = wrong[(wrong < -SHARE_ROUNDING) | (wrong > 1 + SHARE_ROUNDING)]
    if not len(wrong):
        return np.where(outside, np.clip(y, 0, 1), y)
    remedy = {
        Family.BINOMIAL: (
            "from 0 to 1. Divide percentages by 100. For counts, pass successes over trials, and "
            "the trials as weights"
        ),
        Family.POISSON: "of 0 or more. Set codes for missing values to NaN, or drop family",
        Family.GAMMA: 'above 0. For amounts with zeros, such as rain, pass family="poisson"',
    }
    raise ValueError(
        f'y holds {wrong[0]}, but family="{family.name.lower()}" needs values {remedy[family]}.'
    )


#: Computes one array for each of some quantities, at a layout's positions or else the data's.
type Task = Callable[[Problem, Layout | None, Notes], list[Array]]


class Batch:
    """The fitted rows of a chunk's series. Series with too few are not `live` and drop out."""

    def __init__(self, problem: Problem, chunk: Chunk) -> None:
        self.problem, self.chunk, self.options = problem, chunk, problem.options
        self.slots = slots = Slots(problem.layout, chunk)
        self.slot_y = slots.take(problem.y)
        self.has_y = usable = np.isfinite(self.slot_y)
        self.slot_weights = None if problem.weights is None else slots.take(problem.weights)
        if self.slot_weights is not None:
            usable = usable & (self.slot_weights > 0) & (self.slot_weights < np.inf)
        if slots.has_x is not None:
            usable = usable & slots.has_x
        self.usable, self.counts = usable, slots.points.count(usable)
        self.live = self.counts >= self.options.min_count
        self.fitted = slots.where(self.live, usable, self.counts)
        self.rows, self.y = self.fitted.points, self.fitted.pick(self.slot_y)
        prior = None if self.slot_weights is None else self.fitted.pick(self.slot_weights)
        #: The powers of two that each series' `y` and `prior` have been divided by, if any.
        self.y, self.y_exponent = scaling.moderate_values(self.rows, self.y)
        self.prior, self.prior_exponent = scaling.moderate_weights(self.rows, prior)

    def restore(self, values: Array, points: Points | None = None) -> Array:
        """Results in the unit of `y`, at `points` or for each series, in the data's unit."""
        if self.y_exponent is None:
            return values
        return np.ldexp(values, self.y_exponent if points is None else points.each(self.y_exponent))

    def rescale(self, values: Array, points: Points) -> Array:
        """The reverse of `restore`."""
        return (
            values if self.y_exponent is None else np.ldexp(values, points.each(-self.y_exponent))
        )

    def time(self) -> Array | None:
        """What correlation runs along, for each fitted row, unless that is in the order of x."""
        if self.problem.layout.time is None:
            return None
        time, rows = np.nan_to_num(self.fitted.take(self.problem.layout.time)), self.rows
        steps = Points(time, rows.offsets).steps()
        return None if (np.sign(steps) == np.sign(rows.steps())).all() else time

    def replicates(self) -> Array | None:
        """Each fitted row's replicate, numbered on from series to series."""
        if self.problem.layout.replicates is None:
            return None
        codes = self.fitted.take(self.problem.layout.replicates, np.int64) + 1
        return np.unique(self.rows.series() * (codes.max() + 1) + codes, return_inverse=True)[1]

    def place(self, ticks: Ticks) -> Points:
        """One value of x in each live series."""
        origin = np.tile(self.slots.origin, len(self.live) // len(self.slots.origin))[self.live]
        return self.rows.one_each(ticks.since(origin))

    def targets(self, at: Layout | None) -> Slots:
        """Where results are wanted: at the positions of `at`, or else at the data's own."""
        if at is not None:
            return Slots(at, self.chunk, self.slots.origin).where(self.live)
        if not self.options.fill and self.slot_weights is None:
            return self.fitted
        wanted = self.slots.where(self.live, None if self.options.fill else self.has_y)
        return self.fitted if len(wanted.points.x) == len(self.y) else wanted

    def end_positions(self) -> tuple[Array, Array]:
        """Return where each live series' first and last fitted row lie along the last axis."""
        positions = self.fitted.positions()
        return positions[self.rows.starts], positions[self.rows.offsets[1:] - 1]

    def groups_of(self, marked: Array) -> list[int]:
        """The group numbers of the live series that `marked` marks."""
        groups = self.chunk.groups
        series = np.flatnonzero(self.live)[marked]
        return np.unique(groups.start + series % (groups.stop - groups.start)).tolist()

    def put_per_series(self, out: Array, values: Array, fill: object = np.nan) -> None:
        padded = np.full(len(self.live), fill, out.dtype)
        padded[self.live] = values
        self.chunk.put(out, padded)
