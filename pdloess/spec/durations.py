"""Lengths along a time axis."""

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from . import units
from .checks import is_number

SECOND = 10**9
DAY = 86_400 * SECOND

_YEAR_DAYS = {"360_day": 360.0, "noleap": 365.0, "all_leap": 366.0, "julian": 365.25}
_COUNT = r"\s*(\d+\.?\d*|\.\d+)?\s*"
#: Units that `pd.Timedelta` lacks or misreads, with their months. Capitals are pandas' frequencies.
_MONTHS = {
    re.compile(_COUNT + r"(?:(?i:months?)|M[SE])\s*"): 1,
    re.compile(_COUNT + r"(?:(?i:quarters?)|Q[SE])\s*"): 3,
    re.compile(_COUNT + r"(?:(?i:years?)|Y[SE])\s*"): 12,
    re.compile(r"P(\d+)M"): 1,
    re.compile(r"P(\d+)Y"): 12,
}
_WEEKS = re.compile(_COUNT + r"(?i:weeks?)\s*")
# pandas reads a bare number as nanoseconds, and "6m" or any M for months as minutes.
_AMBIGUOUS = re.compile(r"\s*[-+]?[\d.]+\s*m?\s*|[^T]*\d\s*M(?!(?i:i)).*")
_UNITS = {"day": DAY, "hour": 3600 * SECOND, "minute": 60 * SECOND, "second": SECOND}
_UNITS |= {"millisecond": 10**6, "microsecond": 10**3, "nanosecond": 1}
_TICKS = {"s": 1e9, "ms": 1e6, "us": 1e3, "ns": 1.0, "ps": 1e-3, "fs": 1e-6, "as": 1e-9}


class Duration(NamedTuple):
    nanoseconds: float
    #: Set if the duration was given in months or years.
    months: float | None = None

    def in_units(self) -> tuple[float, str]:
        """A count, and a unit that both UDUNITS and pint know."""
        if self.months is not None:
            return (self.months / 12, "year") if self.months % 12 == 0 else (self.months, "month")
        unit = next((u for u, size in _UNITS.items() if self.nanoseconds % size == 0), "nanosecond")
        return (
            (1, "week") if self.nanoseconds == 7 * DAY else (self.nanoseconds / _UNITS[unit], unit)
        )


def year_length(calendar: str | None) -> float:
    """The calendar's mean year in nanoseconds."""
    return _YEAR_DAYS.get(calendar or "", 365.2425) * DAY


def tick_length(dtype: np.dtype[Any]) -> float:
    """The nanoseconds in one unit of a datetime64 or timedelta64 type."""
    return _TICKS[np.datetime_data(dtype)[0]]


def read_duration(name: str, value: Any, calendar: str | None) -> Duration:
    remedy = 'Pass a positive duration such as "90D", "6min", "6 months" or "15 years".'
    if is_number(value) or isinstance(value, bool):
        raise TypeError(f"{name}={value!r} has no unit, and x is time. {remedy}")
    text = value if isinstance(value, str) else ""
    counts = [float(m[1] or 1) * size for p, size in _MONTHS.items() if (m := p.fullmatch(text))]
    if counts:
        duration = Duration(counts[0] * year_length(calendar) / 12, counts[0])
    elif _AMBIGUOUS.fullmatch(text):
        raise ValueError(f"{name}={value!r} is ambiguous: spell out its unit. {remedy}")
    else:
        try:
            duration = Duration(_fixed_length(value))
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{name}={value!r} is not a fixed duration. {remedy}") from error
    if not duration.nanoseconds > 0:
        raise ValueError(f"{name}={value!r} is not positive. {remedy}")
    return duration


def _fixed_length(value: Any) -> float:
    number, unit = units.split(value)
    if unit is not None:
        return float(units.attach(number, unit).m_as("ns"))
    if isinstance(value, str) and (weeks := _WEEKS.fullmatch(value)):
        return 7 * DAY * float(weeks[1] or 1)
    if isinstance(value, np.timedelta64) and (tick := np.datetime_data(value.dtype))[0] in _TICKS:
        return float(value.astype(np.int64)) * tick[1] * _TICKS[tick[0]]
    if isinstance(value, pd.offsets.Week):
        return 7.0 * DAY * value.n
    if isinstance(value, pd.offsets.BaseOffset):
        return float(value.nanos)
    ticks = pd.Timedelta(value).to_numpy()
    return float(ticks.astype(np.int64)) * tick_length(ticks.dtype)
