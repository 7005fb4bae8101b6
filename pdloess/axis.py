"""Any x as float64: numbers as themselves, times as nanoseconds, both from a nearby origin."""

from __future__ import annotations

from dataclasses import dataclass, replace
from fractions import Fraction
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from .durations import SECOND, Duration, read_duration, tick_length, year_length
from .engine.segments import Array
from .errors import is_number
from .values import Stamps, read_stamps


@dataclass(frozen=True)
class Axis:
    kind: str
    zone: Any
    calendar: str | None
    #: Subtracted in integers, which keeps the digits that a float could not hold.
    origin: int
    period: float | None = None
    #: The period is the calendar year, whose length varies.
    yearly: bool = False

    @classmethod
    def of(cls, stamps: Stamps, cyclic: Any = None) -> Axis:
        axis = cls(stamps.kind, stamps.zone, stamps.calendar, origin_of(stamps.values))
        if cyclic is None or cyclic is False:
            return axis
        if cyclic is True:
            raise ValueError(
                "cyclic=True does not say how long the cycle is. Pass its period, such as "
                'cyclic=360 or cyclic="1 year".'
            )
        yearly = axis.kind.startswith("dates") and axis.duration("cyclic", cyclic).months == 12
        period = axis.length("cyclic", cyclic)
        # Cycles start at zero, or at the epoch.
        origin = int(axis.origin // Fraction(period) * Fraction(period))
        return replace(axis, origin=origin, period=period, yearly=yearly)

    @property
    def is_time(self) -> bool:
        return self.kind != "numbers"

    def duration(self, name: str, value: Any) -> Duration:
        return read_duration(name, value, self.calendar)

    def length(self, name: str, value: Any) -> float:
        """A distance along the axis."""
        if self.is_time:
            return self.duration(name, value).nanoseconds
        if not is_number(value):
            raise TypeError(
                f"{name}={value!r} is not a number, but x is numeric. Pass a number in the units "
                "of x, or pass dates as x."
            )
        if not 0 < value < np.inf:
            raise ValueError(f"{name}={value!r} is not valid. Pass a positive, finite number.")
        return float(value)

    def floats(self, stamps: Stamps) -> Array:
        if self.yearly:
            return _share_of_year(stamps._replace(zone=self.zone)) * year_length(self.calendar)
        subtract = _elapsed if self.is_time else _difference
        x = subtract(stamps.values, self.origin)
        if self.period is not None and x.size and not 0 <= x.min() <= x.max() < self.period:
            with np.errstate(invalid="ignore"):
                x = x - np.floor(x / self.period) * self.period
            x[(x < 0) | (x >= self.period)] = 0.0  # rounding, at the seam
        return x

    def read(self, values: Any, name: str) -> tuple[Stamps, Any]:
        """Values that are meant to lie on this axis, and the same values as labels."""
        labels = values if hasattr(values, "dtype") and np.ndim(values) else np.atleast_1d(values)
        if self.is_time and pd.api.types.infer_dtype(labels) == "string":
            labels = self._parse(labels, name)
        stamps = read_stamps(labels, name)
        if stamps.kind == self.kind == "dates" and stamps.zone is None and self.zone is not None:
            labels = pd.DatetimeIndex(stamps.values).tz_localize(self.zone)
            stamps = read_stamps(labels, name)
        if not stamps.values.size:
            return Stamps(np.empty(0, "m8[s]" if self.is_time else float)), labels
        if stamps.kind != self.kind:
            example = ', or strings such as "1980" or "1980-06-01"' * self.kind.startswith("dates")
            raise TypeError(
                f"{name} holds {stamps.kind}, but x holds {self.kind}. Pass {self.kind}{example}."
            )
        if stamps.zone is not None and self.zone is None:
            raise TypeError(f"{name} has a time zone, but x has none. Use .tz_localize(None).")
        return stamps, labels

    def _parse(self, texts: Any, name: str) -> Any:
        try:
            if self.calendar:
                options: Any = {"periods": 1, "calendar": self.calendar, "use_cftime": True}
                return np.array([xr.date_range(str(text), **options)[0] for text in texts])
            if self.kind == "durations":
                return pd.to_timedelta(texts)
            return pd.to_datetime(texts, format="mixed")
        except ValueError as error:
            raise ValueError(
                f"{name} cannot be read as {self.kind}: {error}. Write dates as YYYY-MM-DD."
            ) from error


def origin_of(values: Array) -> int:
    """The least of some integers or times, the latter in nanoseconds. Floats need no origin."""
    if values.dtype.kind in "iu":
        return int(values.min()) if np.ma.count(values) else 0
    if values.dtype.kind in "Mm" and values.size:
        least = values.view(np.int64).min()
        if least == np.iinfo(np.int64).min:  # NaT
            least = np.fmin.reduce(values, axis=None).astype(np.int64)
        return int(least) * tick_length(values.dtype)
    return 0


def _difference(values: Array, origin: int) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        filled = values.filled(values.min() if values.count() else 0)
        return np.where(values.mask, np.nan, _difference(filled, origin))
    if values.dtype.kind == "f" or not values.size:
        floats = values.astype(np.float64, copy=False)
        # An origin can have more digits than a float, so it comes off in two parts.
        return floats - float(origin) - (origin - int(float(origin))) if origin else floats
    least = int(values.min())
    # Unsigned arithmetic wraps, so this is exact for any pair of integers.
    above = np.subtract(values, np.uint64(least % 2**64), dtype=np.uint64, casting="unsafe")
    floats = above.astype(np.float64)
    return floats + float(least - origin) if least != origin else floats


def _elapsed(values: Array, origin: int) -> Array:
    """Nanoseconds since `origin`. An instant gives the same float whatever its unit."""
    tick, ticks = tick_length(values.dtype), values.view(np.int64)
    whole, rest = divmod(origin, SECOND)
    seconds = ticks // (SECOND // tick)
    fraction = seconds * -(SECOND // tick)
    fraction += ticks
    seconds -= whole
    elapsed = seconds * float(SECOND)
    if rest or fraction.any():
        elapsed += fraction * tick - rest
    elapsed[np.isnat(values)] = np.nan
    return elapsed


def _share_of_year(stamps: Stamps) -> Array:
    times = stamps.wall_clock()
    present = ~np.isnat(times)
    if not present.any():
        return np.full(times.shape, np.nan)
    known = times if present.all() else times[present]
    ends = [int(known.view(np.int64).argmin()), int(known.view(np.int64).argmax())]
    if stamps.dates is None:
        first, last = known.flat[ends].astype("M8[Y]")
        new_years = np.arange(first, last + np.timedelta64(2, "Y")).astype("M8[s]")
    else:
        first, last = stamps.dates[present][ends]
        start = first.replace(month=1, day=1, hour=0, minute=0, second=0, microsecond=0)
        options: Any = {"freq": "YS", "calendar": stamps.calendar, "use_cftime": True}
        dates = xr.date_range(start, periods=last.year - first.year + 2, **options)
        new_years = read_stamps(dates, "x").values
    origin = origin_of(new_years)
    x, edges = _elapsed(times, origin), _elapsed(new_years, origin)
    year = edges[1:-1].searchsorted(x, "right")
    x -= edges[year]
    x /= np.diff(edges)[year]
    return x
