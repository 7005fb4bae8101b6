"""Lengths along a time axis."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .errors import is_number

SECOND = 10**9
DAY = 86_400 * SECOND

_YEAR_DAYS = {"360_day": 360.0, "noleap": 365.0, "all_leap": 366.0, "julian": 365.25}
_CALENDAR_UNITS = re.compile(r"\s*(\d+\.?\d*|\.\d+)?\s*(year|month)s?\s*", re.IGNORECASE)
# A bare number, which pandas reads as nanoseconds, and "6m", which it reads as minutes.
_AMBIGUOUS = re.compile(r"\s*[-+]?[\d.]+\s*[mM]?\s*")
_UNITS = {"day": DAY, "hour": 3600 * SECOND, "minute": 60 * SECOND, "second": SECOND}


class Duration(NamedTuple):
    nanoseconds: float
    #: Set if the duration was given in months or years.
    months: float | None = None

    def __str__(self) -> str:
        """The duration as UDUNITS spells it."""
        if self.months is not None:
            whole_years = self.months % 12 == 0
            count, unit = (self.months / 12, "year") if whole_years else (self.months, "month")
        else:
            unit = next((u for u, size in _UNITS.items() if self.nanoseconds % size == 0), "second")
            count = self.nanoseconds / _UNITS[unit]
        return unit if count == 1 else f"{count:.12g} {unit}s"


def year_length(calendar: str | None) -> float:
    """The calendar's mean year in nanoseconds."""
    return _YEAR_DAYS.get(calendar or "", 365.2425) * DAY


def tick_length(dtype: np.dtype[Any]) -> int:
    """The nanoseconds in one unit of a datetime64 or timedelta64 type."""
    return {"s": SECOND, "ms": 10**6, "us": 10**3, "ns": 1}[np.datetime_data(dtype)[0]]


def read_duration(name: str, value: Any, calendar: str | None) -> Duration:
    remedy = 'Pass a positive duration such as "90D", "6min", "6 months" or "15 years".'
    if is_number(value) or isinstance(value, bool):
        raise TypeError(f"{name}={value!r} has no unit, and x is time. {remedy}")
    if isinstance(value, str) and _AMBIGUOUS.fullmatch(value):
        raise ValueError(f"{name}={value!r} is ambiguous: spell out its unit. {remedy}")
    if isinstance(value, str) and (match := _CALENDAR_UNITS.fullmatch(value)):
        months = float(match[1] or 1) * (12 if match[2].lower() == "year" else 1)
        duration = Duration(months * year_length(calendar) / 12, months)
    else:
        try:
            duration = Duration(_fixed_length(value))
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{name}={value!r} is not a fixed duration. {remedy}") from error
    if not duration.nanoseconds > 0:
        raise ValueError(f"{name}={value!r} is not positive. {remedy}")
    return duration


def _fixed_length(value: Any) -> float:
    if isinstance(value, pd.offsets.Week):
        return 7.0 * DAY * value.n
    if isinstance(value, pd.offsets.BaseOffset):
        return float(value.nanos)
    ticks = pd.Timedelta(value).to_numpy()
    return float(ticks.astype(np.int64)) * tick_length(ticks.dtype)
