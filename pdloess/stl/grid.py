"""Placing rows on the regular grid that STL needs, by the calendar and the local clock.

There is one rule. Every cycle has the same evenly spaced slots, about one for each usual step of x,
and each row goes to the nearest. `sampling` then averages rows that share a slot, and allows for
their offsets from it.
"""

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine.segments import Array, Points
from ..fitting.layout import Chunk, Layout, Slots
from ..fitting.steps import REGULAR, usual_step
from ..spec.axis import Axis, Ticks
from ..spec.checks import is_whole, whole_number
from ..spec.durations import DAY, year_length
from ..spec.options import Length
from ..spec.values import Stamps

#: The most slots for each row. Beyond that, a stray time stamp is the usual cause.
MAX_SPARSITY = 10
#: Rows that keep their place in the cycle to this many steps, as months and composites do, count as
#: lying on their slots.
_STEADY = 0.1
_MONTH_STARTS = np.cumsum([0, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30])


class Grid(NamedTuple):
    """The slots for one period."""

    #: The slots in a cycle, and the cycle's length on the axis.
    period: int
    cycle: float
    #: Each position's slot, as a float, and its offset from that in slots, if any has one.
    slots: Array
    offsets: Array | None


class Placer:
    """Makes grids for one x. The usual step is the same for all groups."""

    def __init__(self, stamps: Stamps, axis: Axis, layout: Layout) -> None:
        self.stamps, self.axis, self.length = stamps, axis, layout.length
        order, offsets, ticks = layout.sorted
        self.order = np.arange(layout.length) if order is None else order
        slots = Slots(layout, Chunk(np.zeros(1, int), slice(0, layout.groups), ()))
        #: The groups that have rows, and the x that theirs count from.
        self.groups = np.flatnonzero(np.diff(offsets))
        self.origin = Ticks(slots.origin[self.groups], None, ticks.length)
        self.rows = Points(slots.points.x, np.unique(offsets))
        self.step, self.regularity = usual_step(self.rows)
        #: The groups that are too sparse to decompose.
        self.sparse = self.groups[:0] if np.isnan(self.step) else self._find_sparse()

    @cached_property
    def clock(self) -> Array:
        """x by the local clock."""
        stamps = self.stamps
        if stamps.zone is None:
            return self.rows.x
        return self.rows.x + (stamps.wall_clock() - stamps.values)[self.order] / np.timedelta64(
            1, "ns"
        )

    def usual_period(self) -> tuple[int, Length]:
        """The year, as a count and as a length, if steps are months or quarters."""
        year = year_length(self.axis.calendar) if self.axis.is_time else 1.0
        for count in (2, 3, 4, 6, 12) if self.axis.is_time else (4, 12):
            if abs(year / self.step - count) < 0.02 * count and self.axis.kind != "durations":
                return count, "1 year" if self.axis.is_time else 1.0
        example = "the steps in a cycle, such as period=7"
        if self.axis.is_time:
            cycles = {'"1D"': DAY, '"7D"': 7 * DAY, '"1 year"': year, '"10 years"': 10 * year}
            fitting = [name for name, length in cycles.items() if length >= 4 * self.step]
            example = f"the length of a cycle, such as period={(fitting or list(cycles)[-1:])[0]}"
        raise ValueError(f"period is needed, since x is not monthly or quarterly. Pass {example}.")

    def grid(self, period: Length) -> Grid:
        """An integer counts steps, except that 1 is a length, as decimal years have."""
        if is_whole(period) and (self.axis.is_time or period != 1):
            return self._counted(whole_number("period", period, 2, hint=" It counts steps of x."))
        cycle = self.axis.length("period", period)
        if cycle < 1.9 * self.step:
            raise ValueError(
                f"period={period!r} is only {cycle / self.step:.3g} steps of x, so the rows "
                f"cannot show it. Pass a longer one, such as period={self._spell(4 * self.step)}."
            )
        months = (
            self.axis.duration("period", period).months
            if self.axis.kind.startswith("dates")
            else None
        )
        return self._without_unused(self._nearest(self._cycles(cycle, months), cycle))

    def _counted(self, count: int) -> Grid:
        if self.regularity < REGULAR:
            raise ValueError(
                f"period={count} counts steps, but x has no usual step. Pass the length of a "
                f"cycle, such as period={self._spell(count * self.step)}."
            )
        # Where rows never fall, as on weekends or at night, there is no step to count.
        for cycle in (7 * DAY, DAY) if self.axis.kind.startswith("dates") else ():
            if (
                cycle > 2.5 * self.step
                and round(count * self.step) % cycle
                and self._may_skip(cycle)
            ):
                grid = self._without_unused(self._nearest(self._cycles(cycle, None), cycle))
                if grid.period < round(cycle / self.step) and count % grid.period == 0:
                    return grid._replace(period=count, cycle=cycle * (count // grid.period))
                if grid.period == 5 and round(cycle / self.step) == 7 and count != 365:
                    raise ValueError(
                        f"period={count} is ambiguous: x skips weekends, and it is no whole number "
                        f'of weeks. Pass a duration, such as period="{_business(count)}".'
                    )
        x = self.rows.x
        if self.stamps.zone is not None and self.step > 1.5 * 3600e9:  # such steps follow the clock
            x = min(x, self.clock, key=lambda x: np.abs(_off_whole(np.diff(x) / self.step)).sum())
        step = usual_step(Points(x, self.rows.offsets))[0] if x is not self.rows.x else self.step
        return self._nearest(x / (count * step), count * step, count)

    def _may_skip(self, cycle: float) -> bool:
        first, last = self.rows.ends()
        return (
            bool(len(first))
            and (last - first).sum() > 1.05 * self.step * len(self.rows.x)
            and (last - first).max() > 2 * cycle
        )

    def _cycles(self, cycle: float, months: float | None) -> Array:
        """x in cycles. On the calendar, a date is at the same place in each."""
        leaps = self.axis.calendar not in ("360_day", "noleap", "all_leap")
        if months is None or months % 1 or (months % 12 == 0 and not leaps):
            start = replace(self.axis, period=cycle).wrap(self.origin) if self.axis.is_time else 0.0
            return (self.clock + self.rows.each(np.atleast_1d(start))) / cycle
        names = "year", "month", "day", "days_in_month"
        year, month, day, days = self.stamps.calendar_fields(names, self.order)
        time = replace(self.axis, period=DAY, local=True).ticks(self.stamps).whole[self.order]
        day = day - 1 + time / DAY
        if months % 12:
            return (year * 12 + month - 1 + day / days) / months
        # 28 and 29 February share the place of one day.
        day -= np.maximum(day - 27, 0) / 2 * (days == 29)
        return (year + (_MONTH_STARTS[month - 1] + day) / 365) / (months / 12)

    def _nearest(self, cycles: Array, cycle: float, period: int | None = None) -> Grid:
        rows, slots, offsets = self.rows, np.zeros(self.length), None
        if np.isnan(self.step):  # no series has two x
            return Grid(period or 2, cycle, slots, None)
        period = period or max(2, round(cycle / self.step))
        places = cycles * period
        places -= rows.each(_off_whole(places[rows.starts]))
        if np.abs(_off_whole(places)).max() > 1e-6:
            # Each group's slots lie where its rows tend to, if they tend anywhere.
            places = cycles * period
            pull = np.add.reduceat(np.exp(2j * np.pi * _off_whole(places)), rows.starts)
            places -= rows.each(np.angle(pull) / (2 * np.pi) * (np.abs(pull) > 0.3 * rows.counts))
        slots[self.order] = whole = np.floor(places + 0.499999)
        away = places - whole
        if (rows.sum(away * away) > _STEADY**2 * rows.counts).any():
            phases = np.unique(rows.series() * period + whole % period, return_inverse=True)[1]
            drift = away - (np.bincount(phases, away) / np.bincount(phases))[phases]
            if (drifting := rows.sum(drift * drift) > _STEADY**2 * rows.counts).any():
                offsets = np.zeros(self.length)
                offsets[self.order] = away * rows.each(drifting)
        return Grid(period, cycle, slots, offsets)

    def _without_unused(self, grid: Grid) -> Grid:
        """Leave out the slots that no cycle has a row in, if that is plainly no accident."""
        if len(self.order) < 2 * grid.period or grid.offsets is not None:
            return grid
        turns, phases = np.divmod(grid.slots, grid.period)
        counts = np.bincount(phases[self.order].astype(np.int64), minlength=grid.period)
        used = counts > 0
        if not 2 <= used.sum() <= 0.9 * grid.period or np.median(counts[used]) < 3:
            return grid
        slots = turns * used.sum() + (np.cumsum(used) - 1)[phases.astype(np.int64)]
        return grid._replace(period=int(used.sum()), slots=slots)

    def _find_sparse(self) -> Array:
        rows, (first, last) = self.rows, self.rows.ends()
        sparse = last - first > self.step * (MAX_SPARSITY * rows.counts + 100)
        if not sparse.all():
            return self.groups[sparse]
        x = rows.x[: rows.offsets[1]]
        # The longest stretch of the first series without a gap that would be too much by itself.
        cuts = np.r_[0, np.flatnonzero(np.diff(x) > self.step * (len(x) + 10)) + 1, len(x)]
        best = np.diff(cuts).argmax()
        if cuts[best + 1] - cuts[best] > 0.75 * len(x) and len(cuts) > 2:
            ends = (self.stamps.text(self.order[row]) for row in (cuts[best], cuts[best + 1] - 1))
            remedy = "Keep only the rows from {} to {}.".format(*ends)
        else:
            gaps = np.sort(np.diff(x))
            # Half of the record lies in gaps no longer than this.
            step = self._spell(gaps[np.cumsum(gaps).searchsorted(gaps.sum() / 2)])
            remedy = f"Average over longer steps first, as with .resample({step}).mean()."
            if not self.axis.is_time:
                remedy = f"Average over longer steps first, as by grouping on x // {step} * {step}."
        raise ValueError(
            f"x spans {(last - first).sum() / self.step:,.0f} of its usual steps, but has only "
            f"{len(rows.x):,} rows. {remedy}"
        )

    def _spell(self, length: float) -> str:
        """A length as users write it, rounded to a large unit."""
        if not self.axis.is_time:
            return repr(float(f"{length:.3g}"))
        sizes = {"D": DAY, "h": 3600e9, "min": 60e9, "s": 1e9, "ms": 1e6, "us": 1e3, "ns": 0.5}
        unit = next((unit for unit, size in sizes.items() if length >= 0.95 * size), "ns")
        return f'"{max(1, round(length / max(sizes[unit], 1)))}{unit}"'


def _business(count: int) -> str:
    """The duration that so many weekdays come nearest to."""
    return (
        "1 year"
        if count > 200
        else f"{round(count / 21.7)} months"
        if count > 19
        else f"{7 * max(1, round(count / 5))}D"
    )


def _off_whole(values: Array) -> Array:
    return values - np.rint(values)
