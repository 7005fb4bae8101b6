"""Any x as a count of ticks along one axis. Lengths along it are in x's unit, or in nanoseconds."""

import re
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..engine.segments import Array
from . import units
from .checks import is_number
from .durations import Duration, read_duration, tick_length, year_length
from .values import Stamps, as_array, read_stamps


class Ticks(NamedTuple):
    """x as ``(whole + rest) * length``.

    Dates and large integers have more digits than a float. They stay integers until each series
    has subtracted an origin of its own, so that a far-off value in one costs no other its digits.
    """

    #: Integers, or floats with NaN for what is missing, which need no origin.
    whole: Array
    #: What the integers leave over, if anything; NaN where x is missing.
    rest: Array | None = None
    length: float = 1.0

    @property
    def present(self) -> Array:
        return np.isfinite(self.whole if self.rest is None else self.rest)

    def map(self, select: Any) -> Ticks:
        return Ticks(
            select(self.whole), None if self.rest is None else select(self.rest), self.length
        )

    def since(self, origin: Array) -> Array:
        """The distance from `origin`, as floats."""
        whole = self.whole
        if whole.dtype.kind == "f" or not whole.size:
            return whole.astype(np.float64, copy=False)
        ends = [int(end) for values in (whole, origin) for end in (values.min(), values.max())]
        if max(ends) - min(ends) < 2**63:
            x = np.subtract(
                whole.view(np.int64),
                origin.view(np.int64),
                out=np.empty(np.broadcast_shapes(whole.shape, origin.shape)),
                dtype=np.int64,
                casting="unsafe",
            )
        else:  # the signed difference would overflow, but its size fits
            size = (np.maximum(whole, origin) - np.minimum(whole, origin)).view(np.uint64)
            x = np.where(whole < origin, -1.0, 1.0) * size
        if self.rest is not None:
            x += self.rest
        return x if self.length == 1 else np.multiply(x, self.length, out=x)


@dataclass(frozen=True)
class Axis:
    kind: str
    #: The type of the fitted x, whose ticks other values are counted in.
    dtype: np.dtype[Any]
    zone: Any = None
    calendar: str | None = None
    #: The unit of numbers: pint's, or a name.
    unit: Any = None
    period: float | None = None
    #: The period is the calendar year, whose length varies.
    yearly: bool = False
    #: Cycles follow the local clock.
    local: bool = False
    categories: pd.Index | None = field(default=None, compare=False)

    @classmethod
    def of(cls, stamps: Stamps, cyclic: Any = None, unit: Any = None) -> Axis:
        unit = unit if stamps.unit is None else stamps.unit
        axis = cls(stamps.kind, stamps.values.dtype, stamps.zone, stamps.calendar, unit)
        if stamps.categories is not None:
            axis = replace(axis, categories=stamps.categories)
        if cyclic is None or cyclic is False:
            return axis
        if cyclic is True:
            raise ValueError(
                "cyclic=True does not say how long the cycle is. Pass its period, such as "
                'cyclic=360 or cyclic="1 year".'
            )
        return axis.wrapped("cyclic", cyclic)

    def wrapped(self, name: str, period: Any) -> Axis:
        yearly = self.kind.startswith("dates") and self.duration(name, period).months == 12
        return replace(self, period=self.length(name, period), yearly=yearly)

    def straight(self) -> Axis:
        return replace(self, period=None, yearly=False)

    def seasons(self, season: Any) -> list[Axis]:
        """The axis wrapped around each period of `season`."""
        periods = season if isinstance(season, list | tuple | np.ndarray) else [season]
        if season is not None and self.period is not None:
            raise ValueError(
                "season separates a cycle from a trend, but a cyclic x has no trend. Drop one."
            )
        return [
            replace(self.wrapped("season", p), local=True) for p in periods if season is not None
        ]

    @property
    def is_time(self) -> bool:
        return self.kind != "numbers"

    def duration(self, name: str, value: Any) -> Duration:
        return read_duration(name, value, self.calendar)

    def length(self, name: str, value: Any) -> float:
        """A distance along the axis."""
        if self.is_time:
            return self.duration(name, value).nanoseconds
        number, unit = units.split(value)
        if unit is not None:
            number = units.convert(name, number, unit, self.unit, difference=True)
        if not is_number(number):
            raise TypeError(
                f"{name}={value!r} is not a number, but x is numeric. Pass a number in the units "
                "of x, or pass dates as x."
            )
        if not 0 < number < np.inf:
            raise ValueError(f"{name}={value!r} is not valid. Pass a positive, finite number.")
        return float(number)

    def ticks(self, stamps: Stamps) -> Ticks:
        """Where `stamps` lie, or on a cyclic axis their place in the cycle."""
        if self.yearly:
            share = _share_of_year(stamps._replace(zone=self.zone))
            return Ticks(share * year_length(self.calendar))
        if self.local and self.zone is not None:
            stamps = Stamps(stamps._replace(zone=self.zone).wall_clock())
        ticks = self.unwrapped(stamps)
        return ticks if self.period is None else Ticks(self.wrap(ticks))

    def labels_of(self, x: Array) -> Any:
        """Places on a straight axis, counted from 0, as values of x."""
        if not self.is_time:
            return x
        elapsed = np.rint(x / 1e3).astype("m8[us]")
        if self.calendar:
            start = _model_date("2000", self.calendar)
            return start + (elapsed - read_stamps([start], "x").values).astype(object)
        times = elapsed if self.kind == "durations" else np.datetime64(0, "us") + elapsed
        return Stamps(times, self.zone).labels()

    @property
    def tick_dtype(self) -> np.dtype[Any]:
        """The type in which whole ticks are values of x, or for cyclic times time in the cycle."""
        if not self.is_time:
            return np.dtype(float)
        return self.dtype if self.period is None else np.dtype("m8[ns]")

    def wrap(self, ticks: Ticks) -> Array:
        assert self.period is not None
        return _wrap(ticks, self.period)

    def turns(self, stamps: Stamps) -> float:
        """How many cycles wrapping takes off one value. Years differ, so it need not be whole."""
        if self.period is None:
            return 0.0
        ticks = self.unwrapped(stamps)
        elapsed = ticks.since(0 * ticks.whole) - self.ticks(stamps).whole
        return float(elapsed[0] / self.period)

    def unwrapped(self, stamps: Stamps) -> Ticks:
        values = stamps.values
        if self.is_time:
            return _time_ticks(values, tick_length(self.dtype))
        if self.dtype.kind == "f" or self.dtype.itemsize < 8:
            return Ticks(np.ma.filled(values.astype(np.float64, copy=False), np.nan))
        return _integer_ticks(values, np.dtype(f"{self.dtype.kind}8"))

    def read(self, values: Any, name: str) -> tuple[Stamps, Any]:
        """Values that are meant to lie on this axis, and the same values as labels."""
        values, unit = units.split(values)
        if unit is not None:
            values = units.convert(name, values, unit, self.unit)
        labels = as_array(values) if np.ndim(values) else np.atleast_1d(values)
        if self.categories is not None:
            return Stamps(_codes(self.categories, labels, name)), labels
        if isinstance(labels.dtype, pd.CategoricalDtype):
            labels = pd.Categorical(labels).as_unordered()
        if self.is_time and pd.api.types.infer_dtype(labels) == "string":
            labels = self._parse(labels, name)
        stamps = self._in_calendar(read_stamps(labels, name))
        if stamps.kind == self.kind == "dates" and stamps.zone is None and self.zone is not None:
            labels = pd.DatetimeIndex(stamps.values).tz_localize(self.zone)
            stamps = read_stamps(labels, name)
        if not stamps.values.size:
            return Stamps(np.empty(0, self.dtype)), labels
        if stamps.kind != self.kind:
            example = ', or strings such as "1980" or "1980-06-01"' * self.kind.startswith("dates")
            raise TypeError(
                f"{name} holds {stamps.kind}, but x holds {self.kind}. Pass {self.kind}{example}."
            )
        if stamps.zone is not None and self.zone is None:
            raise TypeError(f"{name} has a time zone, but x has none. Use .tz_localize(None).")
        return stamps, labels

    def bounds_of(self, period: slice) -> tuple[Any, Any]:
        """Return the first and last x of a slice. A date string at its end stands for all of it.

        A day that the calendar lacks, such as 31 December in one of 360 days, counts as lying
        between its month and the next.
        """
        first, last = period.start, period.stop
        if month := self._month_that_lacks(first):
            first = self._end_of(month) + timedelta(microseconds=1)
        return first, self._end_of(self._month_that_lacks(last) or last)

    def _month_that_lacks(self, value: Any) -> str | None:
        """Return "YYYY-MM" if `value` names a day beyond the end of that month, and else None."""
        if not isinstance(value, str) or not self.kind.startswith("dates"):
            return None
        late_day = re.fullmatch(r"(\d{4}-\d\d?)-(29|30|31)([ T].*)?", value)
        if late_day is None:
            return None
        return late_day[1] if int(late_day[2]) > self._end_of(late_day[1]).day else None

    def _end_of(self, value: Any) -> Any:
        """The last instant that a date string names, as pandas slices read it. Else `value`."""
        if not isinstance(value, str) or not self.kind.startswith("dates"):
            return value
        start = self.read(value, "end")[1][0]
        if self.calendar is None:
            aware = pd.Timestamp(value).tz is not None
            return start if aware else pd.Period(value).end_time.floor("us")
        steps = ["YS", "MS", "D", "h", "min", "s"][min(len(re.findall(r"\d+", value)), 6) - 1]
        return xr.date_range(start, periods=2, freq=steps, use_cftime=True)[1] - timedelta(
            microseconds=1
        )

    def _in_calendar(self, stamps: Stamps) -> Stamps:
        """Real-world dates are the same instants whichever type holds them."""
        if stamps.kind == self.kind or not {stamps.kind, self.kind} <= _REAL_WORLD:
            return stamps
        since_epoch = stamps.values - (_EPOCH if stamps.calendar else np.datetime64(0, "us"))
        if self.calendar is None:
            return Stamps(np.datetime64(0, "us") + since_epoch)
        import cftime

        ticks = np.ma.masked_array(since_epoch.astype("m8[us]").view("i8"), np.isnat(since_epoch))
        return read_stamps(
            cftime.num2date(ticks, "microseconds since 1970-01-01", self.calendar), ""
        )

    def _parse(self, texts: Any, name: str) -> Any:
        try:
            if self.calendar:
                return np.array([_model_date(str(text), self.calendar) for text in texts])
            if self.kind == "durations":
                return pd.to_timedelta(texts)
            return pd.to_datetime(texts, format="mixed")
        except ValueError as error:
            raise ValueError(
                f"{name} cannot be read as {self.kind}: {error}. Write dates as YYYY-MM-DD."
            ) from error


_REAL_WORLD = {
    "dates",
    "dates in the standard calendar",
    "dates in the proleptic_gregorian calendar",
}
#: 1970 as a Julian day number, which is how cftime counts in those calendars.
_EPOCH = np.timedelta64(2_440_588, "D")


def _codes(categories: pd.Index, labels: Any, name: str) -> Array:
    values = np.asarray(labels)
    if values.dtype.kind in "iuf" and categories.dtype.kind not in "iuf":
        return values.astype(float)  # places between the categories
    codes = categories.get_indexer(values.ravel()).reshape(values.shape)
    if (unknown := (codes < 0) & ~pd.isna(values)).any():
        raise ValueError(
            f"{name} holds {values[unknown][0]!r}, which is not a category of x. Pass some of "
            f"{categories[:20].tolist()}."
        )
    return np.where(codes < 0, np.nan, codes)


def _model_date(text: str, calendar: str) -> Any:
    import cftime

    # xarray does not know the tai calendar, whose dates are Gregorian.
    known = "proleptic_gregorian" if calendar == "tai" else calendar
    date = xr.date_range(text, periods=1, calendar=known, use_cftime=True)[0]
    if known == calendar:
        return date
    fields = *date.timetuple()[:6], date.microsecond
    return cftime.datetime(*fields, calendar=calendar)  # type: ignore[misc]


def _integer_ticks(values: Array, dtype: np.dtype[Any]) -> Ticks:
    if values.dtype == dtype and not np.ma.is_masked(values):
        return Ticks(np.asarray(values))
    missing = np.ma.getmaskarray(values) | ~np.isfinite(np.ma.getdata(values))
    values, limits = np.where(missing, 0, np.ma.getdata(values)), np.iinfo(dtype)
    if values.dtype.kind == "f":
        values = values.astype(np.float64)
        whole = np.clip(np.floor(values), limits.min, np.nextafter(limits.max, 0))
        rest = values - whole
    else:
        own = np.iinfo(values.dtype)
        whole = np.clip(values, max(limits.min, own.min), min(limits.max, own.max))
        rest = (values - whole).astype(np.float64)
    return Ticks(whole.astype(dtype), np.where(missing, np.nan, rest))


def _time_ticks(values: Array, length: float) -> Ticks:
    whole, ratio = values.view(np.int64), tick_length(values.dtype) / length
    if ratio == 1:
        if whole.min(initial=0) > np.iinfo(np.int64).min:  # no NaT
            return Ticks(whole, None, length)
        rest = np.zeros(whole.shape)
    elif ratio < 1:
        whole, rest = np.divmod(whole, round(1 / ratio))
        rest = rest * ratio
    else:
        most = np.iinfo(np.int64).max // round(ratio)
        clipped = np.clip(whole, -most, most)
        whole, rest = clipped * round(ratio), (whole - clipped) * ratio
    return Ticks(whole, np.where(np.isnat(values), np.nan, rest), length)


def _wrap(ticks: Ticks, period: float) -> Array:
    """The place in a cycle that starts at zero, or at the epoch."""
    whole, cycle = ticks.whole, period / ticks.length
    if whole.dtype.kind == "f":
        x = whole
    elif cycle.is_integer() and cycle < 2**63:
        x = ticks._replace(whole=whole - whole // int(cycle) * int(cycle)).since(
            np.zeros(1, whole.dtype)
        )
    else:  # floats hold each half of an integer exactly, and so does fmod
        high, low = (whole >> 32) * 2.0**32, whole & (2**32 - 1)
        x = (np.fmod(high, cycle) + low + (0 if ticks.rest is None else ticks.rest)) * ticks.length
    if x.size and not 0 <= x.min() <= x.max() < period:
        with np.errstate(invalid="ignore"):
            x = x - np.floor(x / period) * period
        x[(x < 0) | (x >= period)] = 0.0  # rounding, at the seam
    return x


def _share_of_year(stamps: Stamps) -> Array:
    times = stamps.wall_clock()
    present = ~np.isnat(times)
    if not present.any():
        return np.full(times.shape, np.nan)
    known = times if present.all() else times[present]
    ends = [int(known.view(np.int64).argmin()), int(known.view(np.int64).argmax())]
    if stamps.dates is None:
        first, last = known.flat[ends].astype("M8[Y]")
        one = np.timedelta64(1, "Y")
        if (last - first).astype(int) < known.size:
            years = np.arange(first, last + 2 * one, one)
        else:  # a sentinel can be billions of years away
            years = np.union1d(known.astype("M8[Y]"), known.astype("M8[Y]") + one)
        new_years = years.astype("M8[s]")
    else:
        import cftime

        first, last = stamps.dates[present][ends]
        options = {"calendar": first.calendar, "has_year_zero": first.has_year_zero}
        numbers = [y for y in range(first.year, last.year + 3) if y or first.has_year_zero]
        new_years = read_stamps([cftime.datetime(y, 1, 1, **options) for y in numbers], "x").values
    ticks = times.view(np.int64)
    edges = _time_ticks(new_years, tick_length(times.dtype))
    rest = np.zeros(len(new_years)) if edges.rest is None else np.nan_to_num(edges.rest)
    year = edges.whole[1:-1].searchsorted(ticks, "right")
    x = ticks - edges.whole[year] - rest[year] if rest.any() else ticks - edges.whole[year]
    share = x / (np.diff(edges.whole) + np.diff(rest))[year]
    return share if present.all() else np.where(present, share, np.nan)
