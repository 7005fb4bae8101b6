"""Users' columns of any dtype as plain NumPy arrays."""

from collections.abc import Callable, Sequence
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..engine.segments import Array
from . import units

_NUMBERS = {"integer", "floating", "mixed-integer-float", "integer-na", "decimal", "empty"}


def as_array(values: Any) -> Any:
    """`values` with a dtype of NumPy's or pandas'."""
    known = isinstance(getattr(values, "dtype", None), np.dtype | pd.api.extensions.ExtensionDtype)
    return values if known else np.asarray(values)


def unmasked(values: Any) -> Any:
    """A masked array as one with a missing value of its own kind."""
    if not isinstance(values, np.ma.MaskedArray):
        return values
    if values.dtype.kind in "Mm":
        return values.filled(np.array(["NaT"], values.dtype)[0])
    if values.dtype.kind in "iu" and values.ndim == 1:
        return pd.arrays.IntegerArray(values.data, np.ma.getmaskarray(values))
    return np.where(np.ma.getmaskarray(values), np.array(None), values.data.astype(object))


def holds_numbers(values: Any) -> bool:
    """Whether an object array holds nothing but real numbers and missing values."""
    flat = np.asarray(values).ravel()
    return pd.api.types.infer_dtype(flat[~pd.isna(flat)]) in _NUMBERS


def kind_of(dtype: Any) -> str:
    """NumPy's letter for a kind of dtype. Arrow decimals count as floats."""
    is_decimal = isinstance(dtype, pd.ArrowDtype) and dtype.name.startswith("decimal")
    return "f" if is_decimal or hasattr(dtype, "units") else dtype.kind


def float_dtype(dtype: Any) -> np.dtype[Any]:
    """The float type of results from `dtype`."""
    single = dtype.kind == "f" and getattr(dtype, "itemsize", 8) == 4
    return np.dtype(np.float32 if single else np.float64)


def check_real(dtype: Any, name: str) -> None:
    if dtype.kind == "c":
        raise TypeError(f"{name} is complex ({dtype}). Pass its real and imaginary parts in turn.")
    if kind_of(dtype) not in "biuf":
        raise TypeError(
            f"{name} has dtype {dtype}, not real numbers. Convert it first; pd.to_numeric does "
            "that for numbers stored as text."
        )


def real_values(values: Any, name: str) -> Array:
    """float32 or float64, with NaN for what is missing. It may be a view of `values`."""
    values = as_array(units.split(values)[0])
    if values.dtype == object and holds_numbers(values):
        values = np.asarray(values)
        return np.where(pd.isna(values), np.nan, values).astype(np.float64)
    check_real(values.dtype, name)
    dtype = float_dtype(values.dtype)
    if isinstance(values, np.ma.MaskedArray):
        return np.ma.filled(values.astype(dtype), np.nan)
    if isinstance(values.dtype, np.dtype):
        return np.asarray(values).astype(dtype, copy=False)
    return values.to_numpy(dtype=dtype, na_value=np.nan)


class Stamps(NamedTuple):
    """Values of x in one of three forms: numbers, datetime64 in UTC, or timedelta64."""

    #: Integers are masked where missing. cftime dates are the time since their day zero.
    values: Array
    zone: Any = None
    calendar: str | None = None
    #: The cftime dates themselves.
    dates: Array | None = None
    #: The pint unit of numbers.
    unit: Any = None
    #: The ordered categories whose codes the numbers are.
    categories: pd.Index | None = None

    @property
    def kind(self) -> str:
        if self.calendar:
            return f"dates in the {self.calendar} calendar"
        return {"M": "dates", "m": "durations"}.get(self.values.dtype.kind, "numbers")

    def map(self, select: Callable[[Array], Array]) -> Stamps:
        dates = None if self.dates is None else select(self.dates)
        return self._replace(values=select(self.values), dates=dates)

    def copy(self) -> Stamps:
        return self.map(methodcaller("copy"))

    def labels(self) -> Any:
        """The values in the form that users know. Only 1-D ones can keep a zone."""
        if self.zone is not None and self.values.ndim == 1:
            return pd.DatetimeIndex(self.values, tz="UTC").tz_convert(self.zone)
        return np.ma.getdata(self.values) if self.dates is None else self.dates

    def wall_clock(self) -> Array:
        """The values as a clock in their own zone shows them."""
        if self.zone is None:
            return self.values
        local = pd.DatetimeIndex(self.values.ravel(), tz="UTC").tz_convert(self.zone)
        return local.tz_localize(None).to_numpy().reshape(self.values.shape)

    def calendar_fields(self, names: Sequence[str], positions: Array) -> list[Array]:
        """Attributes, such as "year", of the dates at `positions`."""
        if self.dates is not None:
            return [_integers(attrgetter(n.replace("_", "")), self.dates[positions]) for n in names]
        codes, distinct = pd.factorize(self.wall_clock()[positions])  # groups repeat their dates
        return [np.asarray(getattr(pd.DatetimeIndex(distinct), name))[codes] for name in names]

    def text(self, position: int) -> str:
        x = (self.wall_clock() if self.dates is None else self.dates)[position]
        return str(np.datetime_as_string(x, "auto") if isinstance(x, np.datetime64) else x)


def read_stamps(values: Any, name: str) -> Stamps:
    values, unit = units.split(values)
    if unit is not None:
        return read_stamps(values, name)._replace(unit=unit)
    values = as_array(values)
    dtype = values.dtype
    if isinstance(dtype, pd.CategoricalDtype):
        coded = pd.Categorical(values)
        if dtype.ordered:
            codes = np.where(coded.codes < 0, np.nan, coded.codes)
            return Stamps(codes, categories=coded.categories)
        return read_stamps(coded.categories.array.take(coded.codes, allow_fill=True), name)
    if isinstance(dtype, pd.PeriodDtype):
        periods = pd.PeriodIndex(values)
        if periods.freqstr.endswith(("ms", "us", "ns")):
            return Stamps(periods.to_timestamp().to_numpy())
        # Seconds reach years that nanoseconds do not.
        return Stamps(periods.asfreq("s", "start").asi8.view("M8[s]"))
    if isinstance(dtype, np.dtype):
        if dtype.kind == "O":
            return _read_objects(np.asarray(unmasked(values)), name)
        if dtype.kind in "iuf":
            return Stamps(values if isinstance(values, np.ma.MaskedArray) else np.asarray(values))
        if dtype.kind in "Mm":
            unit = np.datetime_data(dtype)[0]
            unit = unit if unit.endswith("s") else "s"
            times = np.asarray(unmasked(values))
            return Stamps(times.astype(f"{dtype.kind}8[{unit}]", copy=False))
    elif dtype.kind == "M":
        if dtype.name.startswith(("date32", "date64")):
            values = values.astype("timestamp[ms][pyarrow]")
        times = pd.DatetimeIndex(values)
        return Stamps((times if times.tz is None else times.tz_convert(None)).to_numpy(), times.tz)
    elif dtype.kind == "m":
        return Stamps(pd.TimedeltaIndex(values).to_numpy())
    elif dtype.kind in "iu":
        integers = values.to_numpy(dtype=f"{dtype.kind}8", na_value=0)
        return Stamps(np.ma.masked_array(integers, np.asarray(pd.isna(values))))
    elif kind_of(dtype) == "f":
        return Stamps(real_values(values, name))
    raise _not_an_axis(name, f"dtype {dtype}")


def _read_objects(values: Array, name: str) -> Stamps:
    missing = pd.isna(values)
    present = values[~missing]
    kind = pd.api.types.infer_dtype(present)
    if kind in _NUMBERS:
        whole = kind == "integer"
        return read_stamps(
            pd.array(values, "Int64") if whole and values.ndim == 1 else real_values(values, name),
            name,
        )
    if type(present[0]).__module__.startswith("cftime"):
        return _read_cftime(values, missing, name)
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


def _read_cftime(dates: Array, missing: Array, name: str) -> Stamps:
    present = dates[~missing]
    calendars = {getattr(date, "calendar", "another") for date in present}
    if len(calendars) > 1:
        raise TypeError(f"{name} mixes the calendars {sorted(calendars)}. Convert it to one.")
    # Several times quicker than cftime.date2num.
    ticks = _integers(methodcaller("toordinal"), present)
    for field, size in (("hour", 24), ("minute", 60), ("second", 60), ("microsecond", 10**6)):
        ticks = ticks * size + _integers(attrgetter(field), present)
    elapsed = np.full(dates.shape, np.timedelta64("NaT", "us"))
    elapsed[~missing] = ticks.view("m8[us]")
    return Stamps(elapsed, calendar=calendars.pop(), dates=dates)


def _integers(read: Callable[[Any], int], dates: Array) -> Array:
    return np.fromiter(map(read, dates), np.int64, len(dates))


def _not_an_axis(name: str, found: str) -> TypeError:
    return TypeError(
        f"{name} has {found}, but must hold real numbers, dates or durations. Convert text with "
        "pd.to_datetime, pd.to_numeric or pd.Categorical(..., ordered=True), or pass another x."
    )
