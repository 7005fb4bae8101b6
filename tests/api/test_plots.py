import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from ..helpers import close, sample


@pytest.fixture(autouse=True)
def _draw_and_close():
    yield
    for number in plt.get_fignums():
        plt.figure(number).canvas.draw()
    plt.close("all")


def test_groups_get_colours_and_plain_labels(rng):
    keys, x = ["$\\bad{$", "_hidden"], pd.date_range("2020", periods=40, tz="Asia/Tokyo")
    table = pd.DataFrame({"$g$": np.repeat(keys, 40), "t": x.append(x), "$\\y$": rng.random(80)})
    fit = table[::-1].loess.fit("$\\y$", x="t", by="$g$")
    ax = fit.plot()
    points, curve, _, other = ax.lines
    close(points.get_ydata(), table["$\\y$"][:40])
    close(curve.get_ydata(), fit.predict(curve.get_xdata()).loc[keys[0]], 1e-8)
    assert curve.get_xdata()[0] == x[0] and curve.get_color() != other.get_color()
    assert [text.get_text() for text in ax.get_legend().get_texts()] == keys
    assert (ax.get_xlabel(), ax.get_ylabel(), len(ax.collections)) == ("t", "$\\y$", 2)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:nc_time_axis")
def test_cftime_units_and_lazy_cells(rng):
    time = xr.date_range("2000", periods=60, freq="MS", calendar="360_day", use_cftime=True)
    attrs = {"long_name": "Warmth", "units": "K"}
    da = xr.DataArray(rng.random((60, 12)), {"time": time}, ("time", "cell"), attrs=attrs)
    _, own = plt.subplots()
    assert da.chunk().loess.fit("time").plot(own) is own
    assert own.get_ylabel() == "Warmth [K]" and own.lines[0].get_xdata()[0] == time[0]
    assert len({line.get_color() for line in own.lines}) == 12
    assert own.get_legend().get_texts()[3].get_text() == "cell=3"


def test_too_many_series(rng):
    da = xr.DataArray(rng.random((40, 13)), dims=("t", "lat"))
    for result in (da.loess.fit("t"), da.loess.decompose("t", period=4)):
        with pytest.raises(ValueError, match=r"13 series.*Select along \['lat'\]"):
            result.plot()


def test_a_cycle_is_drawn_once():
    s = pd.Series(sample(96)[1], pd.date_range("2020-01-01 06:00", periods=96, freq="h"))
    points, curve = s.loess.fit(cyclic="1D").plot().lines
    close(np.unique(points.get_xdata()), np.arange(24) / 24)
    close(curve.get_xdata()[[0, -1]], [0, 1], 1e-6)


def test_four_panels():
    y = sample(60)[1]
    parts = pdloess.decompose(y, period=6)
    for ax, part in zip(
        parts.plot().axes, (y, parts.trend, parts.seasonal, parts.residuals), strict=True
    ):
        close(ax.lines[0].get_ydata(), part)


def test_the_curve_between_rows_is_what_predict_gives():
    fit = pdloess.fit([0, 1.2, 3.9, 9.3, 15.8, 100], x=[0, 1, 2, 3, 4, 10], span=1)
    x, y = fit.plot().lines[1].get_data()
    assert ((x > 4) & (x < 10)).sum() > 100
    close(y, fit.predict(x))


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2000", periods=40, freq="MS"),
        pd.date_range("2000", periods=40, freq="h", tz="Asia/Tokyo"),
        pd.date_range("2000", periods=60)[np.arange(60) % 3 > 0],
        pd.period_range("2000", periods=40, freq="Q"),
        pd.timedelta_range("1D", periods=40, freq="h"),
        pd.timedelta_range("1D", periods=60, freq="h")[np.arange(60) % 3 > 0],
    ],
    ids=lambda index: f"{index.dtype}-{index.freq}",
)
def test_a_fit_overlays_the_plot_of_its_series(index):
    s = pd.Series(sample(40)[1], index)
    ax = s.loess.fit().plot(s.plot())
    theirs, points, curve = (line.get_xydata()[[0, -1], 0] for line in ax.lines)
    np.testing.assert_allclose([points, curve], [theirs] * 2, rtol=1e-9)


def test_lazy_integer_x_in_a_cycle():
    da = xr.DataArray(sample(96)[1], {"hour": ("t", 1000 + np.arange(96))}, "t")
    eager, lazy = (d.loess.fit(x="hour", cyclic=24).plot() for d in (da, da.chunk(t=10)))
    for line, expected in zip(lazy.lines, eager.lines):
        close(line.get_xydata(), expected.get_xydata())


def test_each_season_has_a_panel_that_shows_its_cycle():
    hours = pd.date_range("2020", periods=24 * 140, freq="h")
    parts = pd.Series(np.sin(hours.hour) + hours.day_of_week, hours).loess.decompose(
        period=["1D", "7D"]
    )
    _, _, daily, weekly, _ = parts.plot().axes
    close(daily.lines[0].get_ydata(), parts.by_period["1D"][-240:])
    close(weekly.lines[0].get_ydata(), parts.by_period["7D"])
    assert daily.get_ylabel() == "seasonal 1D\n(last 10 cycles)" and np.ptp(daily.get_xlim()) < 12


@pytest.mark.parametrize("facet", [False, True])
def test_a_plot_warns_as_its_interval_does(facet):
    walk = np.cumsum(np.random.default_rng(3).normal(size=600))
    fit = pdloess.fit(walk)
    with pytest.warns(pdloess.LoessWarning, match="persist") as expected:
        fit.interval()
    with pytest.warns(pdloess.LoessWarning) as caught:
        fit.plot(facet=facet)
    assert [str(warning.message) for warning in caught] == [str(expected[0].message)]
    assert caught[0].filename == __file__
    fit.plot(level=None)


def test_the_plot_of_a_surface_warns_of_thin_windows(rng):
    fit = pdloess.fit(rng.normal(size=40), x=list(rng.random((2, 40))), neighbors=6)
    with pytest.warns(pdloess.LoessWarning, match="repeats the data"):
        fit.plot()
