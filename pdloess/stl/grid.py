"""The regular grid that a decomposition places rows on."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..engine.segments import Array, Points
from ..fitting.layout import Chunk, Layout, Slots
from ..spec.axis import Axis
from ..spec.checks import is_number, whole_number
from ..spec.durations import DAY
from ..spec.values import Stamps

#: The most grid steps for each row.
MAX_SPARSITY = 10
#: How far a row may be off its place, in steps. Numbers are often rounded, as decimal years are.
_NUMBER_SLACK, _TIME_SLACK = 1e-2, 1e-6
#: How far a duration may be from a whole number of steps: a year is about 52 weeks or 365 days.
_PERIOD_SLACK = 0.01
_RESAMPLE = "Put the rows on a regular grid first, for example with .resample(...).mean()."


class Grid(NamedTuple):
    #: Each position's count of steps from the first row of its group.
    steps: Array
    #: The length of a step on the float axis; NaN if no series has two rows.
    step: float
    #: If steps are calendar months, how many.
    months: int | None = None
    #: Steps are days, but two days of the week never occur.
    skips_weekends: bool = False

    def infer_period(self) -> int:
        if self.months is not None and self.months < 12 and 12 % self.months == 0:
            return 12 // self.months
        raise ValueError(
            "period is needed, since x is not monthly or quarterly. Pass the number of steps in a "
            'cycle, such as period=7, or for time x a duration, such as period="1 year".'
        )

    def steps_in(self, period: Any, axis: Axis) -> int:
        """The steps in a period."""
        if is_number(period) and self.skips_weekends and period not in (7, 365):
            raise ValueError(
                f"period={period!r} is ambiguous: x skips weekends, and steps would count them. "
                'Pass a duration such as "7D", or to count rows, pass row numbers as x.'
            )
        if is_number(period) or not axis.is_time:
            return whole_number("period", period, 2, hint=" It counts steps of x.")
        steps = axis.length("period", period) / self.step
        if np.isnan(steps):
            return 2
        if round(steps) < 2 or abs(steps - round(steps)) > _PERIOD_SLACK * steps:
            raise ValueError(
                f"period={period!r} is {steps:.4g} steps of x, but must be a whole number of at "
                "least 2. Pass the count that you mean, or resample."
            )
        return round(steps)


def find_grid(stamps: Stamps, axis: Axis, layout: Layout) -> Grid:
    order, offsets, _ = layout.sorted
    order = np.arange(layout.length) if order is None else order
    slots = Slots(layout, Chunk(np.zeros(1, int), slice(0, layout.groups), ()))
    rows = Points(slots.points.x, np.unique(offsets))
    steps = np.zeros(layout.length)
    if len(rows.x) == len(rows.counts):
        return Grid(steps, np.nan)

    def describe(row: Any) -> str:
        return str((stamps.wall_clock() if stamps.dates is None else stamps.dates)[order[row]])

    gaps = rows.steps()
    if gaps.min() == 0:
        raise ValueError(
            f"x holds {describe(gaps.argmin())} more than once in a series, and decompose needs "
            f"one value for each step. If these are several series, pass by. {_RESAMPLE}"
        )
    months = None
    if axis.kind.startswith("dates") and gaps.min() >= 25 * DAY:
        months = _month_numbers(stamps, order, rows)
    if months is not None:
        rows = months
    elif stamps.zone is not None:
        # Days of 23 and 25 hours still count as one day each.
        clock = Points(_since_first(axis.ticks(Stamps(stamps.wall_clock()[order]))), rows.offsets)
        if not ((clock.x - clock.each(clock.ends()[0])) % DAY).any():
            rows = clock

    step = _usual_step(rows)
    places = (rows.x - rows.each(rows.ends()[0])) / step
    steps[order] = whole = np.rint(places)
    slack = _TIME_SLACK if axis.is_time else _NUMBER_SLACK
    if np.abs(places - whole).max() > slack or Points(whole, rows.offsets).steps().min() == 0:
        multiples = np.nan_to_num(rows.steps() / step, posinf=0)
        stray = np.abs(multiples - np.rint(multiples)).argmax()
        raise ValueError(f"x is not evenly spaced after {describe(stray)}. {_RESAMPLE}")
    size = int((rows.max(whole) + 1).sum())
    if size > MAX_SPARSITY * len(whole) + 100:
        widest = np.nan_to_num(gaps, posinf=0).argmax()
        raise ValueError(
            f"x spans {size:,} steps but has only {len(whole):,} rows; the widest gap runs from "
            f"{describe(widest)} to {describe(widest + 1)}. Drop stray rows, or resample to a "
            "longer step."
        )
    if months is None:
        daily = axis.kind == "dates" and step == DAY and size >= 14
        weekdays = np.unique(stamps.calendar_field("day_of_week", order)) if daily else ()
        return Grid(steps, step, skips_weekends=len(weekdays) == 5)
    return Grid(steps, axis.length("period", f"{step:.0f} months"), round(step))


def _since_first(ticks: Any) -> Array:
    return ticks.since(ticks.whole[:1])


def _month_numbers(stamps: Stamps, order: Array, rows: Points) -> Points | None:
    """Months since year 0, if each series keeps to about one place in the month."""
    names = "year", "month", "day", "days_in_month"
    year, month, day, days = (stamps.calendar_field(name, order) for name in names)
    drift = np.minimum(*(rows.max(place) - rows.min(place) for place in (day, days - day)))
    months = Points(year * 12.0 + month, rows.offsets)
    return months if drift.max() <= 3 and months.steps().min() > 0 else None


def _usual_step(rows: Points) -> float:
    """The commonest distance between neighbours. The least would let a stray row halve the step."""
    gaps = rows.steps()
    gaps = gaps[np.isfinite(gaps)]
    lengths, counts = np.unique(gaps, return_counts=True)
    total = np.concatenate([[0], np.cumsum(counts)])
    ends = lengths.searchsorted(lengths * (1 + 4 * _NUMBER_SLACK), "right")
    best = (total[ends] - total[:-1]).argmax()
    near = slice(best, ends[best])
    rough = np.average(lengths[near], weights=counts[near])
    # The whole extent evens out rounding in x, unless some gap is no multiple of the step.
    multiples = np.rint(gaps / rough)
    fits = np.abs(gaps / rough - multiples) <= 4 * _NUMBER_SLACK
    return float(gaps[fits].sum() / multiples[fits].sum())
