"""Every kind of x, duration and dtype."""

import datetime as dt
from decimal import Decimal

import cftime
import numpy as np
import pandas as pd
import polars
import pyarrow as pa
import pytest
import xarray as xr

import pdloess

from ..helpers import close, sample

DAYS = np.cumsum(np.random.default_rng(0).integers(1, 6, 90))
Y = sample(90)[1]
EXPECTED = pdloess.smooth(Y, x=DAYS, bandwidth=28)
DATES = pd.DatetimeIndex(np.datetime64("2020-01-01", "s") + DAYS.astype("m8[D]"))

TIMES = {
    **{unit: DATES.as_unit(unit) for unit in ("s", "ms", "us", "ns")},
    "days": DATES.to_numpy().astype("M8[D]"),
    "big-endian": DATES.to_numpy().astype(">M8[s]"),
    "zone": DATES.tz_localize("UTC").tz_convert("Europe/Berlin"),
    "period": DATES.to_period("D"),
    "date": DATES.date,
    "datetime": DATES.to_pydatetime(),
    "aware datetime": DATES.tz_localize("UTC").tz_convert("Europe/Berlin").to_pydatetime(),
    "timedelta": DATES - DATES[0],
    "categorical": pd.Categorical(DATES),
    "date32": pd.array(DATES.date, pd.ArrowDtype(pa.date32())),
    "arrow": pd.array(DATES, pd.ArrowDtype(pa.timestamp("us"))),
    "arrow zone": pd.array(
        DATES.tz_localize("UTC"), pd.ArrowDtype(pa.timestamp("ms", "Asia/Tokyo"))
    ),
    "arrow duration": pd.array(DATES - DATES[0], pd.ArrowDtype(pa.duration("s"))),
    "1500": np.datetime64("1500-01-01", "s") + DAYS.astype("m8[D]"),
    "2500": np.datetime64("2500-01-01", "us") + DAYS.astype("m8[D]"),
    "period 1500": pd.PeriodIndex([pd.Period("1500-01-01", "D") + int(d) for d in DAYS]),
    "date 2500": np.array([dt.date(2500, 1, 1) + dt.timedelta(int(d)) for d in DAYS]),
}


@pytest.mark.parametrize("kind", TIMES)
def test_kinds_of_time(kind):
    x = TIMES[kind]
    close(pdloess.smooth(Y, x=x, bandwidth="28D"), EXPECTED)
    if kind not in ("days", "big-endian"):
        close(pd.Series(Y, x).loess.smooth(bandwidth="28D"), EXPECTED)
        frame = pd.DataFrame({"t": x, "y": Y})
        fit = frame.loess.fit("y", x="t", bandwidth="28D")
        close(fit.predict(frame["t"]), EXPECTED)
        frame.loc[5, "t"] = None
        result = frame.loess.smooth("y", x="t")
        close(result.drop(5), pdloess.smooth(np.delete(Y, 5), x=np.delete(DAYS, 5)))
        assert np.isnan(result[5])


@pytest.mark.parametrize("kind", ["s", "ns", "zone", "period", "date", "timedelta"])
def test_kinds_of_time_in_xarray(kind):
    close(xr.DataArray(Y, {"t": TIMES[kind]}, "t").loess.smooth(bandwidth="28D"), EXPECTED)


def test_nanoseconds_keep_their_digits_and_their_range():
    start = np.datetime64("2024-05-05T01:02:03.123456789")
    close(pdloess.smooth(Y, x=start + DAYS.astype("m8[ns]"), bandwidth="28ns"), EXPECTED)
    wide = (np.datetime64("1680-01-01") + (DAYS * 700).astype("m8[D]")).astype("M8[ns]")
    close(pdloess.smooth(Y, x=wide, bandwidth="19600D"), EXPECTED)


def test_a_clock_change_counts_as_elapsed_time():
    hours = pd.date_range("2021-03-26", periods=90, freq="h", tz="Europe/Berlin")
    fit = pd.Series(Y, hours).loess.fit(bandwidth="12h")
    close(fit.fitted, pdloess.smooth(Y, bandwidth=12))
    close(fit.predict(["2021-03-28 03:00"]), fit.fitted.loc[["2021-03-28 03:00"]])


@pytest.mark.parametrize(
    ("calendar", "year"),
    [
        *{"360_day": 360, "noleap": 365, "365_day": 365, "all_leap": 366, "366_day": 366}.items(),
        *{"julian": 365.25, "standard": 365.2425, "proleptic_gregorian": 365.2425}.items(),
    ],
)
def test_calendars(calendar, year):
    dates = xr.date_range("1899-12-01", periods=400, calendar=calendar, use_cftime=True)[DAYS]
    da = xr.DataArray(Y, {"time": dates}, "time")
    close(da.loess.smooth(bandwidth="28D"), EXPECTED)
    close(da.loess.smooth(bandwidth="2 months"), pdloess.smooth(Y, x=DAYS, bandwidth=year / 6))
    close(da.to_series().loess.smooth(bandwidth="28D"), EXPECTED)
    fit = da.loess.fit(bandwidth="28D")
    close(fit.predict([dates[40].isoformat()]), EXPECTED[[40]])


@pytest.mark.parametrize(
    "duration",
    [
        *("672h", "28 days", "P28D", pd.Timedelta(days=28), dt.timedelta(weeks=4)),
        *(np.timedelta64(4, "W"), pd.offsets.Day(28), pd.offsets.Week(4), pd.offsets.Hour(672)),
        f"{28 / 365.2425!r} years",
    ],
)
def test_durations(duration):
    close(pdloess.smooth(Y, x=DATES, bandwidth=duration), EXPECTED)


@pytest.mark.parametrize("dtype", ["int16", "uint64", "float32", "Int64", "int32[pyarrow]", object])
def test_kinds_of_number(dtype):
    close(pd.Series(Y).loess.smooth(x=pd.Series(DAYS, dtype=dtype), bandwidth=28), EXPECTED)


def test_huge_nullable_integers_keep_their_digits():
    x = pd.array([None, *(DAYS[1:] + 17 * 10**17)], "Int64")
    close(pd.Series(Y).loess.smooth(x=x)[1:], pdloess.smooth(Y[1:], x=DAYS[1:]))


@pytest.mark.parametrize(
    ("dtype", "result"),
    [
        *{"Int64": "Float64", "Float64": "Float64", "Float32": "Float32"}.items(),
        *{"double[pyarrow]": "double[pyarrow]", "int8[pyarrow]": "double[pyarrow]"}.items(),
        *{"float[pyarrow]": "float[pyarrow]", "float32": "float32", "object": "float64"}.items(),
    ],
)
def test_dtypes_of_y(dtype, result):
    y = pd.Series([None if i == 7 else i * i % 11 for i in range(40)], dtype=dtype)
    plain = np.array([np.nan if i == 7 else i * i % 11 for i in range(40)])
    frame = pd.DataFrame({"y": y, "other": plain})
    for smoothed in (y.loess.smooth(), frame.loess.smooth()["y"], frame.loess.smooth(["y"])["y"]):
        assert smoothed.dtype == result and list(smoothed.index[smoothed.isna()]) == [7]
        close(smoothed.to_numpy(float, na_value=np.nan), pdloess.smooth(plain), 1e-6)


def test_arrow_decimals():
    y = pd.Series(
        [Decimal(i * i % 11) / 4 for i in range(40)], dtype=pd.ArrowDtype(pa.decimal128(5, 2))
    )
    result = y.to_frame("y").loess.smooth()["y"]
    assert result.dtype == "double[pyarrow]"
    close(result, pdloess.smooth(np.arange(40) ** 2 % 11 / 4))


def test_layouts_of_y(route):
    y = np.arange(40.0) ** 2 % 11
    frozen = y.copy()
    frozen.flags.writeable = False
    for other in (y.astype(">f8"), frozen, np.repeat(y, 3)[::3], y.astype("f2"), y.astype("u1")):
        result = pdloess.smooth(other, x=frozen + np.arange(40) * 11)
        assert result.dtype == np.float64
        close(result, pdloess.smooth(y, x=y + np.arange(40) * 11))
    close(pdloess.smooth([Decimal(int(v)) for v in y]), pdloess.smooth(y))
    close(pdloess.smooth(y > 4), pdloess.smooth(1.0 * (y > 4)))


def test_masked_arrays():
    masked = np.ma.masked_array(np.where(DAYS % 7, Y, 1e20), DAYS % 7 == 0)
    expected = pdloess.smooth(masked.filled(np.nan), x=DAYS)
    close(pdloess.smooth(masked, x=DAYS), expected)
    for x in (DAYS, DAYS * 1.0):
        close(pdloess.smooth(Y, x=np.ma.masked_array(x, masked.mask)), expected)


def test_float32_is_summed_in_float64(route):
    y = np.tile((280 + Y).astype("f4"), (40, 1))
    result = pdloess.detrend(y)
    assert result.dtype == np.float32
    close(result, pdloess.detrend(y.astype(float)), 1e-7)


@pytest.mark.parametrize("calendar", [None, "noleap", "360_day", "julian"])
def test_a_yearly_cycle_follows_the_calendar(calendar, rng):
    if calendar:
        time = xr.date_range("2003", "2006", calendar=calendar, use_cftime=True)
    else:
        time = pd.date_range("2003", "2006")
    da = xr.DataArray(rng.normal(size=len(time)), {"time": time}, "time")
    share = (da.time.dt.dayofyear - 1) / da.time.dt.days_in_year
    fit = da.loess.fit(cyclic="1 year", span=0.2)
    close(fit.fitted, pdloess.smooth(da, x=share.values, cyclic=1, span=0.2))
    seam = fit.predict(["1990-01-01", "2050-01-01", "2050-01-01T00:00:01"])
    close(seam, float(fit.fitted[0]), 1e-6)


def test_a_daily_cycle(rng):
    hours, y = pd.date_range("2020-01-01 05:00", periods=200, freq="h"), rng.normal(size=200)
    expected = pdloess.smooth(y, x=hours.hour, cyclic=24, bandwidth=5)
    close(pd.Series(y, hours).loess.smooth(cyclic="1D", bandwidth="5h"), expected)


@pytest.mark.parametrize(
    ("text", "same"),
    [
        *((text, "6 months") for text in ("6MS", "6ME", "P6M", "2QS", "2 quarters")),
        *{
            "P1Y": "1 year",
            "YS": "1 year",
            "2 weeks": "14D",
            "PT6M": "6min",
            "6ms": "6000us",
        }.items(),
    ],
)
def test_spellings_of_durations(text, same):
    fit = pdloess.fit(Y, x=DATES)
    close(fit.predict(deriv=1, per=text) / fit.predict(deriv=1, per=same), 1)


@pytest.mark.parametrize("text", ["6M", "P1Y6M", "P6M2D", "1D 6M", "6MS 1D"])
def test_months_are_never_read_as_minutes(text):
    with pytest.raises(ValueError, match="is ambiguous"):
        pdloess.smooth(Y, x=DATES, bandwidth=text)


@pytest.mark.parametrize("unit", ["m8[ps]", "M8[fs]", "m8[as]", "m8[10ms]"])
def test_fine_units(unit):
    x = DAYS.astype(unit)
    fit = pdloess.fit(Y, x=x, bandwidth=np.array(28).astype(unit.lower()))
    close(fit.fitted, EXPECTED)
    close(fit.predict(x[5:9]), EXPECTED[5:9])


def test_targets_in_another_unit():
    seconds, nanoseconds = (pdloess.fit(Y, x=DATES.as_unit(unit)) for unit in ("s", "ns"))
    at = DATES[3:9].as_unit("ns") + pd.Timedelta(123_456_789)
    close(seconds.predict(at), nanoseconds.predict(at), 1e-13)
    far = np.array(["2020-03-01", "3000-01-01", "NaT"], "M8[s]")
    lines = [pdloess.fit(DAYS, x=DATES.as_unit(u), extrapolate="linear") for u in ("s", "ns")]
    for line in lines:
        close(line.predict(far), (far - np.datetime64("2020-01-01")) / np.timedelta64(1, "D"), 1e-5)


def test_masked_dates_and_keys():
    hidden = DAYS % 7 == 0
    expected = pdloess.smooth(np.where(hidden, np.nan, Y), x=DAYS)
    for values in (DATES.to_numpy(), DATES.date, DATES.to_numpy() - DATES.to_numpy()[0]):
        x = np.ma.masked_array(values, hidden)
        close(pdloess.smooth(Y, x=x), expected)
        close(pd.Series(Y).loess.smooth(x=x), expected)
        close(xr.DataArray(Y).loess.smooth(x=x), expected)
    for key in (np.datetime64("2020-01-01"), 1, 1.5, "a", True):
        by = np.ma.masked_array(np.full(90, key), hidden)
        close(pdloess.smooth(Y, x=DAYS, by=by), expected)
        close(pd.Series(Y).loess.smooth(x=DAYS, by=by), expected)
        close(xr.DataArray(Y).loess.smooth(x=DAYS, by=by), expected)


def test_atomic_time_and_real_world_dates_of_the_other_type():
    def dates(calendar):
        return cftime.num2date(DAYS, "days since 2020-01-01", calendar)

    tai = xr.DataArray(Y, {"t": dates("tai")}, "t")
    close(tai.loess.fit(bandwidth="28D").predict([str(DATES[40].date())]), EXPECTED[[40]])
    close(tai.loess.smooth(cyclic="1 year"), pdloess.smooth(Y, x=DATES, cyclic="1 year"))
    for calendar in ("standard", "proleptic_gregorian"):
        close(pdloess.fit(Y, x=DATES, bandwidth="28D").predict(dates(calendar)), EXPECTED)
        close(pdloess.fit(Y, x=dates(calendar), bandwidth="28D").predict(DATES), EXPECTED)


def test_other_libraries_arrays_and_zero_dimensional_options():
    for wrap in (polars.Series, pa.array):
        y, x, by = map(wrap, (Y, DATES.to_numpy().astype("M8[us]"), ["a"] * 90))
        fit = pdloess.fit(y, x=x, by=by, weights=wrap(np.ones(90)), bandwidth="28D")
        close(fit.predict(x)[0], EXPECTED)
        close(pd.Series(Y).loess.smooth(x=x, bandwidth="28D"), EXPECTED)
    close(pdloess.smooth(Y, x=DAYS, bandwidth=np.array(28), degree=np.array(2)), EXPECTED)
    close(pdloess.decompose(Y, period=np.array(12)).trend, pdloess.decompose(Y, period=12).trend)
    close(
        pdloess.fit(Y).interval(level=np.array(0.95), deriv=np.array(1)).upper,
        pdloess.fit(Y).interval(deriv=1).upper,
    )
