"""Users' columns of any dtype as plain NumPy arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .engine.segments import Array
from .errors import import_extra

_NUMBERS = {"integer", "floating", "mixed-integer-float", "integer-na", "decimal", "empty"}


def holds_numbers(values: Any) -> bool:
    """Whether an object array holds nothing but real numbers and missing values."""
    flat = np.asarray(values).ravel()
    return pd.api.types.infer_dtype(flat[~pd.isna(flat)]) in _NUMBERS


def float_dtype(dtype: Any) -> np.dtype[Any]:
    """The float type of results from `dtype`."""
    single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
    return np.dtype(np.float32 if single else np.float64)


def check_real(dtype: Any, name: str) -> None:
    if dtype.kind == "c":
        raise TypeError(f"{name} is complex ({dtype}). Pass its real and imaginary parts in turn.")
    if dtype.kind not in "biuf":
        raise TypeError(
            f"{name} has dtype {dtype}, not real numbers. Convert it first; pd.to_numeric does "
            "that for numbers stored as text."
        )


def real_values(values: Any, name: str) -> Array:
    """float32 or float64, with NaN for what is missing. It may be a view of `values`."""
    if not hasattr(values, "dtype"):
        values = np.asarray(values)
    if values.dtype == object and holds_numbers(values):
        values = np.asarray(values)
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    check_real(values.dtype, name)
    dtype = float_dtype(values.dtype)
    if isinstance(values, np.ma.MaskedArray):
        return values.astype(dtype).filled(np.nan)
    if isinstance(values.dtype, np.dtype):
        return np.asarray(values).astype(dtype, copy=False)
    return values.to_numpy(dtype=dtype, na_value=np.nan)


class Stamps(NamedTuple):
    """Values of x in one of three forms: numbers, datetime64 in UTC, or timedelta64."""

    #: Integers are masked where missing. cftime dates are the time since the year 2000 began.
    values: Array
    zone: Any = None
    calendar: str | None = None
    #: The cftime dates themselves.
    dates: Array | None = None

    @property
    def kind(self) -> str:
        if self.calendar:
            return f"dates in the {self.calendar} calendar"
        return {"M": "dates", "m": "durations"}.get(self.values.dtype.kind, "numbers")

    def copy(self) -> Stamps:
        dates = None if self.dates is None else self.dates.copy()
        return self._replace(values=self.values.copy(), dates=dates)

    def wall_clock(self) -> Array:
        """The values as a clock in their own zone shows them."""
        if self.zone is None:
            return self.values
        local = pd.DatetimeIndex(self.values.ravel(), tz="UTC").tz_convert(self.zone)
        return local.tz_localize(None).to_numpy().reshape(self.values.shape)

    def calendar_field(self, name: str) -> Array:
        """An attribute of each cftime date, such as "year". Missing dates borrow another's."""
        assert self.dates is not None
        missing = np.isnat(self.values)
        dates = np.where(missing, self.dates[~missing][0], self.dates)
        return np.array([getattr(date, name) for date in dates.flat]).reshape(dates.shape)


def read_stamps(values: Any, name: str) -> Stamps:
    if not hasattr(values, "dtype"):
        values = np.asarray(values)
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        coded = pd.Categorical(values)
        return read_stamps(coded.categories.array.take(coded.codes, allow_fill=True), name)
    if isinstance(dtype, pd.PeriodDtype):
        periods = pd.PeriodIndex(values)
        if periods.freqstr.endswith(("ms", "us", "ns")):
            return Stamps(periods.to_timestamp().to_numpy())
        # Seconds reach years that nanoseconds do not.
        return Stamps(periods.asfreq("s", "start").asi8.view("M8[s]"))
    if isinstance(dtype, np.dtype):
        if dtype.kind == "O":
            return _read_objects(np.asarray(values), name)
        if dtype.kind in "iuf":
            return Stamps(values if isinstance(values, np.ma.MaskedArray) else np.asarray(values))
        if dtype.kind in "Mm":
            unit = np.datetime_data(dtype)[0]
            unit = unit if unit in ("ms", "us", "ns") else "s"
            return Stamps(np.asarray(values).astype(f"{dtype.kind}8[{unit}]", copy=False))
    elif dtype.kind == "M":
        if str(dtype).startswith("date32") or str(dtype).startswith("date64"):
            values = values.astype("timestamp[ms][pyarrow]")
        times = pd.DatetimeIndex(values)
        return Stamps((times if times.tz is None else times.tz_convert(None)).to_numpy(), times.tz)
    elif dtype.kind == "m":
        return Stamps(pd.TimedeltaIndex(values).to_numpy())
    elif dtype.kind in "iu":
        integers = values.to_numpy(dtype=f"{dtype.kind}8", na_value=0)
        return Stamps(np.ma.masked_array(integers, np.asarray(pd.isna(values))))
    elif dtype.kind == "f":
        return Stamps(real_values(values, name))
    raise _not_an_axis(name, f"dtype {dtype}")


def _read_objects(values: Array, name: str) -> Stamps:
    if holds_numbers(values):
        return Stamps(real_values(values, name))
    missing = pd.isna(values)
    present = values[~missing]
    if type(present[0]).__module__.startswith("cftime"):
        return _read_cftime(values, missing)
    kind = pd.api.types.infer_dtype(present)
    if kind == "date":
        return Stamps(np.where(missing, None, values).astype("M8[us]"))  # type: ignore[call-overload]
    if kind in ("datetime", "datetime64"):
        zone = getattr(present[0], "tzinfo", None)
        times = pd.to_datetime(values.ravel(), utc=zone is not None)
        times = times if zone is None else times.tz_convert(None)
        return Stamps(times.to_numpy().reshape(values.shape), zone)
    if kind in ("timedelta", "timedelta64", "period"):
        stamps = read_stamps(pd.Index(list(values.flat)), name)
        return Stamps(stamps.values.reshape(values.shape))
    raise _not_an_axis(name, f"values such as {present[0]!r}")


def _read_cftime(dates: Array, missing: Array) -> Stamps:
    cftime = import_extra("cftime", "cftime", "A cftime axis")
    present = dates[~missing]
    elapsed = np.full(dates.shape, np.timedelta64("NaT", "us"))
    elapsed[~missing] = cftime.date2num(present, "microseconds since 2000-01-01").astype("m8[us]")
    return Stamps(elapsed, calendar=present[0].calendar, dates=dates)


def _not_an_axis(name: str, found: str) -> TypeError:
    return TypeError(
        f"{name} has {found}, but must hold real numbers, dates or durations. Convert text with "
        "pd.to_datetime or pd.to_numeric, or pass another x."
    )
