import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from ..helpers import close, sample

X, Y = sample(120, "even")
HAT = pdloess.smooth(np.eye(120), span=0.4).T
FIT = pdloess.fit(Y, span=0.4, errors="independent")
SIGMA = FIT.summary().sigma


def test_the_whole_record_of_each_series():
    y = np.array([Y, np.where((X < 10) | (X > 99), np.nan, Y)])
    fit = pdloess.fit(y)
    close(
        fit.change().estimate, [*np.diff(fit.fitted[0, [0, -1]]), *np.diff(fit.fitted[1, [10, 99]])]
    )
    close(fit.change(per=10).stderr, fit.change().stderr * 10 / [119, 89])
    close(fit.change(50).estimate[1], fit.fitted[1, 99] - fit.fitted[1, 50])


def test_between_periods():
    shares = HAT[90:].mean(axis=0) - HAT[5:41].mean(axis=0)
    change = FIT.change(slice(5, 40), slice(90, None))
    close(change.estimate, shares @ Y)
    np.testing.assert_allclose(change.stderr, SIGMA * np.linalg.norm(shares), rtol=0.01)
    close(FIT.change(slice(5, 40), slice(90, 119), per=1).estimate, shares @ Y / (104.5 - 22.5))


def test_a_period_of_uneven_rows_is_a_mean_over_x():
    x = np.sort(np.random.default_rng(0).random(300) ** 3)
    close(pdloess.fit(x, x=x).change(0.01, slice(0.1, 0.9)).estimate, 0.49, 0.005)


@pytest.mark.parametrize("calendar", [None, "360_day"])
@pytest.mark.parametrize("period", [("2001", "2003"), ("2001-03", "2002-06"), (None, "2002-06-01")])
def test_slices_read_dates_as_pandas_does(calendar, period):
    time = xr.date_range("2000", periods=120, freq="MS", calendar=calendar or "standard")
    fit = xr.DataArray(Y, {"time": time}, "time").loess.fit()
    expected = fit.fitted[100] - fit.fitted.sel(time=slice(*period)).mean()
    close(fit.change(slice(*period), time[100])["estimate"], expected, 1e-3)


def test_anomalies_from_a_baseline():
    at, shares = np.array([100, 3, 20]), HAT - HAT[10:14].mean(axis=0)
    change = FIT.change(slice(10, 13), at)
    close(change.estimate, shares[at] @ Y)
    close(change.stderr, SIGMA * np.linalg.norm(shares[at], axis=1))
    frame = pd.DataFrame({"x": X, "y": Y, "g": np.arange(120) % 2}).sample(frac=1, random_state=0)
    fit = frame.loess.fit("y", x="x", by="g")
    several = fit.change(11, [50, 70], per=10)
    assert several.index.names == ["g", "x"] and fit.change(slice(2, 30), frame).index.equals(
        frame.index
    )
    close(several.xs(70, level="x"), fit.change(11, 70, per=10), 1e-8)


def test_every_month_has_a_change(rng):
    time = pd.date_range("1980", "2020-12", freq="MS")
    da = xr.DataArray(np.arange(492) / 120 + rng.normal(0, 0.01, 492), {"time": time}, "time")
    close(da.loess.fit(by="time.month").change("1980", "2020")["estimate"], 4, 0.05)
    close(da.loess.fit(by="time.month", neighbors=9).change("1980", "2021")["estimate"], 4.1, 0.1)


def test_further_out_is_nan_with_one_warning():
    y = np.array([Y, *[np.where(X < 40, np.nan, Y)] * 2])
    with pytest.warns(pdloess.LoessWarning, match=r"outside 2 series.*from 40 to 119") as caught:
        change = pdloess.fit(y, span=0.4, errors="independent").change(5, 100)
    assert len(caught) == 1 and list(np.isnan(change.stderr)) == [False, True, True]
    line = pdloess.fit(Y, span=0.4, extrapolate="linear", errors="independent")
    close(list(FIT.change(-10, 60).values()), list(line.change(-10, 60).values()))
    with pytest.warns(pdloess.LoessWarning, match="outside 1 series"):
        assert np.isnan(FIT.change(slice(-30, 20), 60).estimate)


def test_periods_around_a_cycle():
    degrees = np.arange(360)
    fit = pdloess.fit(
        np.cos(np.radians(degrees)), x=degrees, cyclic=360, span=0.05, errors="independent"
    )
    close(fit.change(90, slice(300, 420)).estimate, np.sin(np.pi / 3) / (np.pi / 3), 2e-3)
