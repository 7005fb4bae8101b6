"""Differences of a curve between two x, between its means over two periods, or from a baseline."""

from typing import NamedTuple

import numpy as np

from ..engine.line.windows import locate
from ..engine.segments import Array, Points, ranges
from ..fitting.beyond import curves_of
from ..fitting.curves import Curves, Placed
from ..fitting.layout import Layout
from ..fitting.notes import Notes
from ..fitting.problem import Batch, Problem
from ..spec.axis import Ticks
from .bands import FIELDS
from .errors import Errors, t_quantile
from .links import errors_of

#: The shares of a period's mean come from this many nodes in each half-width.
_NODES = 4


class When(NamedTuple):
    """One x, or a period from `first` to `last`. None stands for a series' own end."""

    first: Ticks | None
    last: Ticks | None
    #: 0 for a series' first x and 1 for its last, if this is no period.
    side: int | None = None
    #: On a cyclic axis, how many cycles wrapping has taken off each of the two.
    turns: tuple[float, float] = (0.0, 0.0)


class _Mean:
    """The mean of each curve over a `When`, which for one x is its value there."""

    def __init__(self, curves: Curves, when: When) -> None:
        self.curves, rows, period = curves, curves.rows, curves.options.period
        ends = rows.ends()
        if when.side is not None:
            low = high = ends[when.side] if when.first is None else curves.batch.place(when.first).x
            count = np.ones(len(low), int)
        else:
            low, high = (
                end if x is None else curves.batch.place(x).x for x, end in zip(when[:2], ends)
            )
        if period is not None:
            high = high + round(when.turns[1] - when.turns[0]) * period
            count = np.full(len(low), 1 if when.side is not None else 256)
        elif when.side is None:
            low, high, count = self._snap(low, high)
        self.low, self.high, self.count, self.centre = low, high, count, low / 2 + high / 2
        #: The middle, unwrapped.
        self.middle = self.centre + when.turns[0] * (period or 0.0)
        self.nodes, self.placed = self._place(count)
        self.value = self.nodes.sum(curves.evaluate(self.placed)[0]) / count
        self.value[high < low] = np.nan

    def _snap(self, low: Array, high: Array) -> tuple[Array, Array, Array]:
        """Move each bound to the row that it admits, so that even rows get their plain mean."""
        rows, step = self.curves.rows, self.curves.step
        first = locate(rows, rows.one_each(low), low)
        last = locate(rows, rows.one_each(high), high, after=True) - 1
        inner = [rows.x.take(row, mode="clip") for row in (first, last)]
        low, high = (
            np.where((first <= last) & (np.abs(x - bound) <= step), x, bound)
            for x, bound in zip(inner, (low, high))
        )
        steps = np.maximum(high - low, 0) / np.where(step > 0, step / 1.04, np.inf)
        plain = np.abs(steps - (last - first)) <= 0.03 * steps
        count = np.where(
            plain, last - first + 1, np.clip(np.rint(steps) + 1, 8, 4 * rows.counts + 8)
        )
        return low, high, np.maximum(count, 1).astype(np.int64)

    def _place(self, count: Array) -> tuple[Points, Placed]:
        """The middles of `count` equal parts of the cells around the period's own nodes."""
        period, nodes = self.curves.options.period, Points.from_counts(np.empty(0), count)
        length = np.maximum(self.high - self.low, 0) * self.count / np.maximum(self.count - 1, 1)
        place = (ranges(0 * count, count) + 0.5) / nodes.each(count) - 0.5
        x = nodes.each(self.centre) + nodes.each(length) * place
        nodes.x = np.clip(x, nodes.each(self.low), nodes.each(np.maximum(self.low, self.high)))
        if period is not None:
            nodes.x = (nodes.x % period)[np.lexsort((nodes.x % period, nodes.series()))]
        return nodes, self.curves.place(nodes, own=False, lenient=True)

    def shares(self, errors: Errors) -> Array:
        h = self.nodes.min(self.placed.windows.h)
        enough = np.minimum(_NODES * (self.high - self.low) / h + _NODES, self.count)
        count = np.maximum(np.ceil(enough), 1).astype(np.int64)
        nodes, placed = (
            (self.nodes, self.placed) if (count == self.count).all() else self._place(count)
        )
        factors = np.repeat(1 / count, nodes.counts) * errors.gain(nodes, placed)
        return errors.curves.shares(placed, factors)


def own_ends(start: When, end: When | None) -> dict[str, int]:
    """Return the ends that are left to each series, by name: 0 is its first x and 1 its last."""
    own = {}
    if start.first is None:
        own["start"] = 0
    if end is not None and end.last is None:
        own["end"] = 1
    return own


def change(
    problem: Problem,
    at: Layout | None,
    notes: Notes,
    start: When,
    end: When | None,
    level: float,
    per: float | None,
    x_dtype: np.dtype,
) -> list[Array]:
    """Return the `FIELDS`, a p-value, and the x of the `own_ends` as `x_dtype`.

    They are for each series or, if `end` is None, for each position of `at`.
    """
    from scipy.special import stdtr

    # Until the last step, the series' own ends are held as positions along the last axis.
    sides = list(own_ends(start, end).values())
    dtypes = [problem.y.dtype] * len(FIELDS) + [np.dtype(float)] * (1 + len(sides))
    if at is None:
        outs = [problem.new_per_series(dtype=dtype) for dtype in dtypes]
    else:
        outs = [at.new(problem.cells, dtype, problem.y) for dtype in dtypes]

    def compare(batch: Batch) -> None:
        slots = None if at is None else batch.targets(at)
        if not batch.live.any() or (slots is not None and not len(slots.points.x)):
            for out in outs if slots is not None else ():
                slots.put(out, np.empty(0))  # type: ignore[union-attr]
            return
        curves = curves_of(batch)
        errors, before = errors_of(curves, notes), _Mean(curves, start)
        if slots is None:
            assert end is not None
            after = _Mean(curves, end)
            targets, placed, value = batch.rows.one_each(after.middle), after.placed, after.value
            stderr = errors.of_shares(after.shares(errors) - before.shares(errors))
        else:
            targets = slots.points
            placed = curves.place(targets, own=False, lenient=True)
            value, stderr = errors.evaluate(targets, placed, less=before.shares(errors))
        # Of several targets, some may well lie outside, as in `predict`.
        reached = np.bincount(placed.unreached, minlength=len(before.value)) < (
            1 if slots is None else targets.counts
        )
        reached[before.placed.unreached] = False
        _note_unreached(batch, np.flatnonzero(~reached & (targets.counts > 0)), notes)

        estimate, quantile = value - targets.each(before.value), t_quantile(errors.noise.df, level)
        stderr = errors.limited(stderr, quantile, level, targets) + 0 * estimate
        with np.errstate(divide="ignore", invalid="ignore"):  # an exact fit, or no distance
            pvalue = 2 * stdtr(targets.each(errors.noise.df), -np.abs(estimate / stderr))
            if per is not None:
                factor = per / (targets.x - targets.each(before.middle))
                factor[np.isinf(factor)] = np.nan
                estimate, stderr = estimate * factor, stderr * np.abs(factor)
        margin = targets.each(quantile) * stderr
        fields = estimate, stderr, estimate - margin, estimate + margin
        results = [*(batch.restore(field, targets) for field in fields), pvalue]
        for side in sides:
            positions = batch.end_positions()[side].astype(float)
            results.append(np.repeat(positions, targets.counts))
        for out, values in zip(outs, results):
            batch.put_per_series(out, values) if slots is None else slots.put(out, values)

    problem.for_each(compare, extra=at)
    count = len(outs) - len(sides)
    return outs[:count] + [_x_at(problem.layout, out, x_dtype) for out in outs[count:]]


def _x_at(layout: Layout, positions: Array, dtype: np.dtype) -> Array:
    """Return the x at positions of shape (cells..., count). It is missing where they are NaN."""
    known = ~np.isnan(positions)
    x = np.full(positions.shape, None, dtype)
    ticks = np.broadcast_to(layout.x.whole, (*positions.shape[:-1], layout.length))
    cells = np.nonzero(known)[:-1]
    x[known] = ticks[(*cells, positions[known].astype(np.int64))].astype(dtype)
    return x


def _note_unreached(batch: Batch, series: Array, notes: Notes) -> None:
    if len(series):
        first, last = (positions[series[0]] for positions in batch.end_positions())
        notes.unreached.append((len(series), int(first), int(last)))
