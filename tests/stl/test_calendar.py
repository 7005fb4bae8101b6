"""STL on the time stamps that people have."""

import re

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from ..helpers import close, forced
from .test_decompose import signal


def year_phase(time):
    return ((time.day_of_year - 1) / (365 + time.is_leap_year)).to_numpy()


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


@pytest.mark.parametrize("options", [{"seasonal": "periodic"}, {}, {"robust": True}])
def test_weeks_do_not_drift(options, stl_route):
    weeks = pd.date_range("1980", "2020", freq="W")
    wave = 10 * np.sin(2 * np.pi * year_phase(weeks))
    parts = pd.Series(wave + 50, weeks).loess.decompose(period="1 year", **options)
    assert rms(parts.residuals) < 0.06 and rms(parts.seasonal - wave) < 0.06


@pytest.mark.parametrize("seasonal", ["periodic", None])
@pytest.mark.parametrize(
    "calendar", ["standard", "without leap days", "julian", "noleap", "360_day"]
)
def test_christmas_keeps_its_day(seasonal, calendar):
    time = xr.date_range("2000", "2020", calendar=calendar.replace("without leap days", "standard"))
    da = xr.DataArray(np.zeros(len(time)), {"t": time}, "t")
    month, day = da.t.dt.month, da.t.dt.day
    da = (da - 60 * ((month == 12) & (day == 25))).where(
        (month != 2) | (day != 29) | (" " not in calendar), drop=True
    )
    parts = da.loess.decompose(period="1 year", seasonal=seasonal)
    close(parts.seasonal[da < 0], -60, 0.3)
    close(parts.residuals, 0, 0.05)


@pytest.mark.parametrize("freq", ["h", "20min"])
def test_a_peak_keeps_its_hour_through_summer_time(freq):
    hours = pd.date_range("2021", "2022", freq=freq, tz="Europe/Berlin")
    parts = pd.Series(10.0 * (hours.hour == 8), hours).loess.decompose(period="1D")
    close(parts.residuals, 0, 1e-6)


def test_several_periods_keep_their_own_calendars():
    days = pd.date_range("2000", "2015-12-31")
    weekly, yearly = 5.0 * (days.day_of_week == 6), -30.0 * ((days.month == 12) & (days.day == 25))
    parts = pd.Series(weekly + yearly, days).loess.decompose(
        period=["1 year", "7D"], seasonal="periodic"
    )
    close(parts.by_period["7D"], weekly - 5 / 7, 0.05)
    close(parts.by_period["1 year"], yearly + 30 / 365, 0.1)
    assert list(parts.to_frame())[-2:] == ["seasonal_7D", "seasonal_1 year"]


@pytest.mark.parametrize("weeks", [(10, 11), (0, 1), (3, 30), (38, 39)])
def test_a_rare_phase_stays_near_the_data(weeks, stl_route):
    y = np.where(np.arange(280) % 7 == 3, np.nan, 80.0)
    y[7 * np.array(weeks) + 3] = 85, 75
    parts = pdloess.decompose(y, period=7)
    close(parts.trend + parts.seasonal, 80, 5.5)


YEARS = pd.date_range("2001", "2012-12-31")
STAMPS = {
    "8 days": (YEARS[(YEARS.day_of_year - 1) % 8 == 0], 46),
    "16 days": (YEARS[(YEARS.day_of_year - 1) % 16 == 0], 23),
    "dekads": (YEARS[YEARS.day.isin([1, 11, 21])], 36),
    "pentads": (
        YEARS[(YEARS.day_of_year - 1 - (YEARS.is_leap_year & (YEARS.month > 2))) % 5 == 0],
        73,
    ),
    "half months": (pd.date_range("2001", "2012-12-31", freq="SMS"), 24),
    "half months, to their ends": (pd.date_range("2001", "2012-12-31", freq="SME"), 24),
}


@pytest.mark.parametrize("kind", STAMPS)
def test_composites_get_ordinary_stl(kind):
    time, count = STAMPS[kind]
    y = signal(len(time), count)
    assert len(time) == 12 * count
    for period in ("1 year", count):
        close(
            pd.Series(y, time).loess.decompose(period=period).trend,
            pdloess.decompose(y, period=count).trend,
        )


@pytest.mark.parametrize("period", [None, 12, 1, 1.0])
def test_decimal_years(period):
    months = pd.date_range("1958-03", periods=700, freq="MS") + pd.Timedelta("14D")
    y = np.where((np.arange(700) // 90 == 3), np.nan, signal(700, 12))
    s = pd.Series(y, np.round(months.year + year_phase(months), 4)).dropna()
    close(
        s.loess.decompose(period=period).seasonal,
        pdloess.decompose(y, period=12).seasonal[np.isfinite(y)],
    )


def test_late_and_jittered_stamps(rng):
    y, hours, days = (
        signal(500, 24),
        *(pd.date_range("2021-03-20 08:00", periods=500, freq=f) for f in "hD"),
    )
    local = pd.date_range("2021-03-20", periods=500, freq="3h").tz_localize("Europe/Berlin")
    cases = [
        (hours + pd.to_timedelta(1 * (np.arange(500) == 77), "s"), "1D", 24),
        (days + pd.to_timedelta(rng.uniform(-20, 20, 500), "min"), "7D", 7),
        (local, "1D", 8),
    ]
    for x, duration, count in cases:
        for period in (duration, count):
            close(
                pd.Series(y, x).loess.decompose(period=period).trend,
                pdloess.decompose(y, period=count).trend,
            )


def test_rows_that_share_a_slot_are_averaged():
    y, hours = signal(300, 24), pd.date_range("2021-10-25", periods=300, freq="h")
    twice = pd.Series(np.r_[y[:150], y[149] + 2, y[150:]], hours.insert(150, hours[149]))
    parts, mean = (
        twice.loess.decompose(period="1D"),
        twice.groupby(level=0).mean().loess.decompose(period=24),
    )
    close(parts.trend, mean.trend[twice.index])
    close(parts.trend + parts.seasonal + parts.residuals, twice)


def test_steps_that_never_occur_are_not_counted():
    y = signal(350, 5)
    weekdays = pd.Series(y, pd.bdate_range("2021-01-06", periods=350))
    hours = pd.date_range("2021-01-04", periods=1200, freq="h")
    office = pd.Series(y, hours[(hours.hour >= 9) & (hours.hour < 16)])
    for data, periods, count in (
        (weekdays, (5, "7D", 7), 5),
        (weekdays, (10,), 10),
        (office, (7, "1D"), 7),
    ):
        for period in periods:
            parts = data.loess.decompose(period=period)
            close(
                parts.seasonal,
                pdloess.decompose(y, period=count).seasonal,
                0.5 if period == 7 != count else 1e-10,
            )


def test_uneven_stamps_and_periods_between_steps(rng):
    for hours in (np.sort(rng.uniform(0, 2000, 2000)), np.arange(2000.0)):
        wave = np.sin(2 * np.pi * hours / 12.42)
        s = pd.Series(wave + hours / 1000, pd.Timestamp("2020") + pd.to_timedelta(hours, "h"))
        assert rms(s.loess.decompose(period="12.42h").seasonal - wave) < 0.06


def test_groups_start_when_they_like():
    frames = [
        pd.DataFrame(
            {"g": g, "t": pd.date_range(start, periods=n, freq=freq), "y": signal(n, 52, seed=n)}
        )
        for g, (start, n, freq) in enumerate(
            [("2001-01-03 08:00", 400, "7D"), ("1995-06-10 20:30", 300, "7D")]
        )
    ]
    stray = frames[1].assign(g=2, t=frames[1]["t"].mask(np.arange(300) == 0, pd.Timestamp("1700")))
    with pytest.warns(pdloess.LoessWarning, match="too sparse.*in group 2"):
        parts = pd.concat([*frames, stray]).loess.decompose("y", x="t", by="g", period="1 year")
    alone = [frame.loess.decompose("y", x="t", period="1 year").seasonal for frame in frames]
    close(parts.seasonal, np.r_[*alone, np.full(300, np.nan)])


@pytest.mark.parametrize("freq", ["W", "D"])
@pytest.mark.parametrize("route", ["shared", "refit", "comb"])
def test_a_cube_on_the_calendar_equals_its_cells(freq, route, rng):
    time = pd.date_range("2003", "2007", freq=freq).delete([40, 41])
    da = xr.DataArray(rng.normal(size=(len(time), 130)), {"t": time}, ("t", "cell"))
    da = da.where((np.arange(130) < 60) | (rng.random(da.shape) > 0.05))
    with forced(route):
        parts, lazy = (d.loess.decompose("t", period="1 year") for d in (da, da.chunk(t=50)))
    close(lazy.adjusted, parts.adjusted)
    with forced("direct"):
        for cell in (0, 61, 129):
            close(parts.trend[:, cell], da[:, cell].loess.decompose(period="1 year").trend)


def test_no_history_is_invented():
    y = np.r_[np.full(14, np.nan), signal(100, 12), np.full(5, np.nan)]
    parts, held = (pdloess.decompose(y, period=12, extrapolate=e) for e in (None, "constant"))
    close(parts.trend + parts.seasonal, held.trend + held.seasonal + 0 * y)
    close(held.trend[:14], held.trend[14])
    close(held.seasonal[[0, 13, 114, 118]], held.seasonal[[24, 25, 102, 106]])


def test_factors_tables_and_windows():
    s = pd.Series(
        signal(120, 12), pd.date_range("2000", periods=120, freq="MS", name="t"), name="y"
    )
    parts, logs = s.loess.decompose(kind="multiplicative"), np.log(s).loess.decompose()
    close(parts.to_frame().iloc[:, :4], np.exp(logs.to_frame().iloc[:, :4]))
    close(parts.adjusted * parts.seasonal, s)
    close(logs.adjusted + logs.seasonal, np.log(s))
    names = ["trend", "seasonal", "residuals", "adjusted", "robustness_weights"]
    for other in (s, s.to_xarray(), s.to_xarray().chunk()):
        found = other.loess.decompose(kind="multiplicative")
        pd.testing.assert_frame_equal(found.to_frame(), parts.to_frame(), check_freq=False)
        assert list(found.to_dataset()) == names and found.to_dataset()["trend"].dims == ("t",)
    assert pdloess.decompose([s, s], period=12).to_frame().shape == (240, 5)
    assert "b_trend" in pd.DataFrame({"a": s, "b": s}).loess.decompose().to_dataset()
    windows = s.loess.decompose(trend="3 years", low_pass="14 months", seasonal="9 years")
    close(windows.trend, s.loess.decompose(trend=37, low_pass=15, seasonal=9).trend)


def refusal(s, **options):
    with pytest.raises(ValueError) as caught:
        s.loess.decompose(**options)
    return str(caught.value)


def test_each_remedy_works_as_written(rng):
    def weekly(time):
        return pd.Series(
            np.sin(2 * np.pi * ((time - pd.Timestamp("2020")) / pd.Timedelta("7D"))), time
        )

    def is_good(s, period, **options):
        parts = s.loess.decompose(period=period, **options)
        return rms(parts.residuals) < 0.15 * s.std() and parts.seasonal.std() > 0.8 * s.std()

    days = pd.date_range("2020", periods=400)
    uneven = days[0] + pd.to_timedelta(np.sort(rng.uniform(0, 400, 2000)), "D")
    for s, options in [
        (weekly(days), {}),
        (weekly(uneven), {"period": 35}),
        (weekly(days[days.day_of_week < 5]), {"period": 6}),
    ]:
        assert is_good(s, re.search(r'period="(.*)"', refusal(s, **options))[1])
    assert weekly(days).loess.decompose(
        period=re.search(r'period="(.*)"', refusal(weekly(days), period="36h"))[1]
    )

    stray = weekly(days.insert(0, pd.Timestamp("1970")))
    first, last = re.search(r"rows from (\S+) to (\S+)\.", refusal(stray, period="7D")).groups()
    assert is_good(stray[first:last], "7D") and len(stray[first:last]) == 400

    bursts = weekly(
        pd.DatetimeIndex((days.to_numpy()[:, None] + np.arange(5).astype("m8[s]")).ravel())
    )
    rule = re.search(r'resample\("(.*)"\).mean', refusal(bursts, period="7D"))[1]
    assert is_good(bursts.resample(rule).mean(), "7D")

    y = np.exp(weekly(days)).mask(days == days[50], 0)
    assert ".where(y > 0)" in refusal(y, period=7, kind="multiplicative")
    close(
        y.where(y > 0).loess.decompose(period=7, kind="multiplicative").residuals.dropna(), 1, 1e-3
    )
