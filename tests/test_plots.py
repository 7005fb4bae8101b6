import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from .helpers import close, sample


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
    close(curve.get_ydata(), fit.fitted.sort_index()[:40])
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
    close(np.unique(s.loess.fit(cyclic="1D").plot().lines[1].get_xdata()), np.arange(24) / 24)


def test_four_panels():
    y = sample(60)[1]
    parts = pdloess.decompose(y, period=6)
    for ax, part in zip(
        parts.plot().axes, (y, parts.trend, parts.seasonal, parts.residuals), strict=True
    ):
        close(ax.lines[0].get_ydata(), part)
