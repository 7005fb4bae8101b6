"""An xarray fit, evaluated at other x and on other data."""

import numpy as np
import pytest
import xarray as xr

from ..helpers import close


def days(rng, first, last, calendar="standard", freq="D"):
    time = xr.date_range(first, last, freq=freq, calendar=calendar)
    return xr.DataArray(rng.normal(size=len(time)), {"time": time}, name="tas")


def test_a_data_variable_as_x_labels_the_result(rng):
    data = days(rng, "2000", "2000-03").to_dataset()
    data["gmst"] = ("time", np.linspace(1, 3, data.sizes["time"]), {"units": "K"})
    fit = data.loess.fit("time", x="gmst")
    results = fit.predict([1.5, 2]), fit.interval([1.5, 2]), fit.change(1.2, [1.5, 2])
    for result in (*results, fit.predict(grid=2)):
        assert dict(result.sizes) == {"gmst": 2} and result["gmst"].units == "K"
    assert results[0]["gmst"].values.tolist() == [1.5, 2]


@pytest.mark.parametrize("calendar", ["standard", "noleap"])
@pytest.mark.parametrize(
    "key",
    [
        lambda data: data.time.dt.month,
        lambda data: data.time.dt.season,
        lambda data: data.time.dt.dayofyear.clip(max=365),
        lambda data: data.time.dt.month % 12 // 3,
    ],
)
def test_groups_made_from_time_are_made_again(rng, calendar, key):
    data, other = (days(rng, *ends, calendar) for ends in (("2000", "2013"), ("2004", "2006")))
    expected = data.loess.fit(by=key, degree=1).predict(other)
    assert expected.notnull().all()
    xr.testing.assert_identical(data.loess.fit(by=key(data), degree=1).predict(other), expected)


def test_an_x_made_from_time_is_made_again(rng):
    data = days(rng, "1980", "2020", freq="YS")
    fit = data.loess.fit(x=data.time.dt.year - 2000)
    close(fit.predict(data[5:9].to_dataset()), fit.fitted[5:9])


def test_groups_that_cannot_be_made_again_name_the_remedy(rng):
    data = days(rng, "2001", "2004")
    month = data.time.dt.month
    for by in (month.where(data > 0, 0), (data > 0).rename("wet"), month.chunk()):
        with pytest.raises(KeyError, match="fit with a function of the data"):
            data.loess.fit(by=by).predict(data[:50])
    # The fit has never seen what becomes of day 366.
    fit = data.loess.fit(by=data.time.dt.dayofyear.clip(max=365), span=1, degree=0)
    with pytest.raises(KeyError, match="fit with a function of the data"):
        fit.predict(days(rng, "2000", "2001"))


@pytest.fixture
def tree(rng):
    calendars = "standard", "noleap", "360_day"
    nodes = {name: days(rng, "1880", "1930", name, "MS").to_dataset() for name in calendars}
    return xr.DataTree.from_dict(nodes)


def test_a_tree_as_an_argument_stands_for_each_node(tree):
    fit, baseline = tree.loess.fit("time"), slice("1880", "1900-12-31")
    anomalies, curves = fit.change(baseline, tree), fit.predict(at=tree)
    for name, node in tree.children.items():
        expected = fit[name].change(slice("1880", "1900"), node.to_dataset())
        xr.testing.assert_identical(anomalies[name].to_dataset(), expected)
        close(curves[name]["tas"], fit[name].fitted["tas"])
    with pytest.raises(KeyError, match="has no node 'noleap'"):
        fit.predict(tree.drop_nodes("noleap"))


@pytest.mark.parametrize(
    ("calendar", "given", "meant"),
    [
        ("360_day", ("2001-01-31", "2001-12-31"), ("2001-02", "2001-12")),
        ("noleap", ("2000-02-29", "2004-02-29"), ("2000-03", "2004-02")),
        ("standard", ("2001-02-30", "2003-02-30 12:00"), ("2001-03", "2003-02")),
    ],
)
def test_a_slice_may_end_on_a_day_that_the_calendar_lacks(rng, calendar, given, meant):
    fit = days(rng, "2000", "2006", calendar).loess.fit()
    xr.testing.assert_identical(
        fit.change(slice(*given), "2005"), fit.change(slice(*meant), "2005")
    )
