"""The calls that people try first."""

import pickle
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal, assert_series_equal
from xarray.groupers import BinGrouper, TimeResampler, UniqueGrouper

import pdloess

from ..helpers import ROUTES, close, forced


@pytest.fixture
def df():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"t": rng.uniform(1, 9, 240), "city": rng.choice(list("cab"), 240)})
    table["t"] += 3.0 * (table["city"] == "b")
    table["y"], table["z"] = np.sin(table["t"]) + rng.normal(0, 0.2, 240), rng.random(240)
    return table.set_axis(rng.permutation(240) + 500)


@pytest.fixture
def cube():
    time = pd.date_range("2000", periods=240, freq="MS")
    values = np.random.default_rng(1).normal(size=(240, 3, 2)).cumsum(axis=0)
    coords = {"time": time, "lat": [10, 20, 30], "lon": [0, 1]}
    return xr.DataArray(values, coords, name="tas")


@pytest.mark.parametrize("how", [{}, {"sort": False}, {"as_index": False}, {"observed": False}])
@pytest.mark.parametrize("verb", ["smooth", "detrend"])
def test_groupby_equals_by(df, verb, how):
    df["city"] = pd.Categorical(df["city"].mask(df["z"] < 0.05), list("xabc"))
    grouped, expected = (
        df.groupby("city", **({"observed": True} | how)),
        getattr(df.loess, verb)(x="t", by="city"),
    )
    assert_frame_equal(getattr(grouped.loess, verb)(x="t"), expected)
    assert_frame_equal(getattr(grouped[["z"]].loess, verb)(x="t"), expected[["z"]])
    assert_series_equal(getattr(grouped["y"].loess, verb)(x=df["t"]), expected["y"])
    assert_series_equal(
        grouped.loess.fit("y", x="t").predict(df), df.loess.smooth("y", x="t", by="city")
    )


def test_groupby_on_levels_bins_and_missing_keys(df, cube):
    s = df.set_index(["city", "t"])["y"]
    assert_series_equal(s.groupby(level="city").loess.smooth(), s.loess.smooth(by="city"))
    monthly = cube.isel(lat=0, lon=0).to_series().drop(cube["time"].values[24:60])
    years = pd.Grouper(freq="YS")
    assert_frame_equal(
        monthly.groupby(years).loess.fit().summary(), monthly.loess.fit(by=years).summary()
    )
    halves = monthly.groupby(monthly.index.year > 2009).loess.decompose(period=12)
    assert_series_equal(
        halves.trend, monthly.loess.decompose(period=12, by=monthly.index.year > 2009).trend
    )
    df["city"] = df["city"].mask(df["city"] == "a")
    kept = df.groupby("city", dropna=False).loess.fit("y", x="t")
    assert kept.fitted.notna().all()
    assert_allclose(kept.predict(df), kept.fitted)
    with pytest.raises(TypeError, match="drop by"):
        df.groupby("city").loess.smooth(x="t", by="z")
    with pytest.raises(KeyError, match=r"Pass x=df\['t'\]"):
        df.groupby("city")["y"].loess.smooth(x="t")


def test_functions_are_evaluated_on_the_data_and_on_targets(df):
    new, plain = (
        df.iloc[:9].drop(columns=["y", "z"]),
        df.assign(log=np.log(df["t"]), w=df["z"] ** 2),
    )
    expected = plain.loess.fit("y", x="log", weights="w")
    specs = [
        (lambda d: np.log(d["t"]), lambda d: d["z"] ** 2),
        (np.log(pd.col("t")), pd.col("z") ** 2),
    ]
    for x, weights in specs:
        fit = df.loess.fit("y", x=x, weights=weights)
        assert_series_equal(fit.predict(new), expected.fitted[:9])
        assert_frame_equal(
            fit.interval(df, kind="prediction"), expected.interval(kind="prediction")
        )
        assert fit.interval(new, kind="prediction").notna().all(axis=None)
    assert_frame_equal(df.loess.smooth(x=lambda d: d["t"]), df.loess.smooth(x="t"))


def test_a_function_in_xarray(cube):
    def x(data):
        return data["time"].dt.year + data["time"].dt.month / 12

    fit = cube.loess.fit("time", x=x)
    xr.testing.assert_allclose(fit.predict(cube[:5]), cube.loess.smooth("time", x=x(cube))[:5])


def test_each_column_may_have_its_own_x_and_weights(df):
    ys = df[["y", "z"]]
    xs, ws = pd.DataFrame({"z": df["t"] ** 2, "y": -df["t"]})[::-1], ys.abs()
    fit = ys.loess.fit(x=xs, weights=ws)
    for name in ys:
        alone = ys[name].loess.smooth(x=xs[name], weights=ws[name])
        assert_series_equal(fit.fitted[name], alone)
        assert_series_equal(fit[name].fitted, alone)
        assert_series_equal(ys.loess.smooth(name, x=xs, weights=ws), alone)
    with pytest.raises(ValueError, match="one column for each"):
        ys.loess.smooth(x=xs.add_suffix("_x"))


def test_ordered_categories_count_by_codes(df):
    names = ["low", "mid", "high", "top", "peak"]
    df["grade"] = pd.cut(df["t"], 5, labels=names)
    fit, coded = (df.loess.fit("y", x=x, degree=1) for x in ("grade", df["grade"].cat.codes))
    assert_series_equal(fit.fitted, coded.fitted)
    assert_series_equal(fit.predict(df), fit.fitted)
    assert fit.predict(["top", "low"]).to_dict() == dict(zip(["top", "low"], coded.predict([3, 0])))
    assert_allclose(fit.change("low", "top")["estimate"], coded.change(0, 3)["estimate"])
    assert [text.get_text() for text in fit.plot().get_xticklabels()] == names
    with pytest.raises(ValueError, match="not a category"):
        fit.predict(["sky"])


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("span", [1.01, 2.0, 1e6])
def test_a_span_above_one_stretches_the_window(df, span, route):
    x, y = df["t"].to_numpy(), df["y"].to_numpy()
    u = np.abs(x[:, None] - x) / np.abs(x[:, None] - x).max(axis=1, keepdims=True) / span**0.5
    expected = [np.polyfit(x - x0, y, 2, w=(1 - row**3) ** 1.5)[-1] for x0, row in zip(x, u)]
    with forced(route):
        assert_allclose(pdloess.smooth(y, x=x, span=span), expected, atol=1e-9)
    with pytest.raises(ValueError, match="neighbors"):
        pdloess.smooth(y, span=2)


def test_a_grid_spans_each_group(df):
    df.loc[df["t"] < 2, "y"] = np.nan
    fit = df.loess.fit("y", x="t", by="city")
    table = fit.interval(grid=7)
    assert table.index.names == ["city", "t"]
    for city, rows in df.dropna().groupby("city"):
        at = np.linspace(rows["t"].min(), rows["t"].max(), 7)
        assert_frame_equal(table.loc[city], fit.interval(at).loc[city])
        assert_frame_equal(table.loc[city], fit[city].interval(grid=7))
    assert_allclose(
        pdloess.fit(df["y"], x=df["t"], by=df["city"]).predict(grid=7).ravel(), table["estimate"]
    )
    with pytest.raises(ValueError, match="only one"):
        fit.predict([3], grid=4)


@pytest.mark.parametrize(
    "x",
    [
        pd.date_range("2001", periods=50, freq="D", unit="s"),
        pd.date_range("2001", periods=50, freq="D", unit="ns", tz="Europe/Oslo"),
        xr.date_range("0001", periods=50, freq="D", calendar="noleap", use_cftime=True),
        pd.to_timedelta(np.arange(50), "h"),
        2**60 + 6 * np.arange(50),
    ],
)
def test_a_grid_has_the_type_of_x(x):
    line = pd.Series(np.arange(50.0), x).loess.fit(degree=1).predict(grid=4)
    assert (line.index[0], line.index[-1]) == (x[0], x[-1])
    assert_allclose(line, np.linspace(0, 49, 4), atol=1e-6)


def test_a_grid_in_xarray(cube):
    cube[:, 0, 0] = np.nan
    whole = cube.loess.fit("time").predict(grid=5)
    assert whole.dims == cube.dims
    lazy = cube.chunk(lat=1).loess.fit("time").predict(grid=5)
    assert lazy.chunks
    xr.testing.assert_allclose(lazy, whole)
    cube[:100, 1, 1] = np.nan
    own = cube.loess.fit("time", by="time.season").predict(grid=5)
    assert own.dims == ("season", "grid", "lat", "lon")
    alone = cube[:, 1, 1].loess.fit(by="time.season")["JJA"].predict(grid=5)
    assert_allclose(own.sel(season="JJA")[:, 1, 1], alone)
    assert (own.sel(season="JJA")[:, 1, 1]["time"].values == alone["time"].values).all()


def test_a_key_picks_one_fit(df, cube):
    fit = df.loess.fit(x="t", by="city", weights=df["z"] + 1, robust=True)
    rows = df[df["city"] == "b"]
    alone = rows.loess.fit("y", x="t", weights=rows["z"] + 1, robust=True)
    for one in (fit["b"]["y"], pickle.loads(pickle.dumps(fit["y"]["b"]))):
        assert_frame_equal(one.interval(), alone.interval())
    assert list(fit["b"].fitted) == list(df)
    with pytest.raises(KeyError, match="not one column or group"):
        fit["nowhere"]
    ds = xr.Dataset({"a": cube, "b": 2 * cube[:, 0]})
    picked = ds.loess.fit("time", by="time.month", replicates="lon")[7]["b"]
    expected = ds["b"][6::12].loess.fit("time", replicates="lon")
    xr.testing.assert_allclose(picked.interval(), expected.interval())


def test_several_keys_and_groupers(cube):
    cube = cube.assign_coords(late=cube["time"].dt.year > 2009, level=("time", np.arange(240) % 40))
    fit = cube.loess.fit("time", by=["late", "time.month"], degree=1)
    change = fit.change()["estimate"]
    assert change.dims == ("late", "month", "lat", "lon")
    assert_allclose(
        change.sel(late=True, month=3),
        cube[122::12].loess.fit("time", degree=1).change()["estimate"],
    )
    xr.testing.assert_allclose(fit.predict(cube[100:130]), fit.fitted[100:130])
    for by, same in [
        (TimeResampler("5YS"), cube["time"].dt.year // 5),
        ({"level": BinGrouper([-1, 19, 40])}, cube["level"] // 20),
        ({"level": BinGrouper(2)}, cube["level"] // 20),
        ({"late": UniqueGrouper()}, "late"),
    ]:
        fit = cube.chunk(lat=1).loess.fit("time", by=by)
        xr.testing.assert_allclose(fit.fitted, cube.loess.smooth("time", by=same))
        xr.testing.assert_allclose(fit.predict(cube[30:45]), fit.fitted[30:45])
        assert fit.summary()["n"].sum() == cube.size


def test_targets_are_pointwise_along_shared_dimensions(cube):
    fit, when = cube.loess.fit("time"), cube.idxmax("time")
    xr.testing.assert_allclose(fit.predict(when), fit.fitted.sel(time=when).drop_vars("time"))
    times = xr.DataArray(cube["time"].values[20:44].reshape(3, 2, 4), dims=["lat", "a", "b"])
    expected = fit.fitted.sel(time=times).drop_vars("time")
    for data in (cube, cube.chunk(lon=1)):
        xr.testing.assert_allclose(
            data.loess.fit("time").predict(times), expected, check_dim_order=False
        )
    grouped = cube.loess.fit("time", by="time.season")
    assert_allclose(
        grouped.predict(times).sel(season="SON").transpose(*expected.dims),
        grouped["SON"].predict(times).transpose(*expected.dims),
    )


def test_a_tree_maps_over_its_nodes(cube):
    nodes = {"/": xr.Dataset({"note": 1}), "a": cube.to_dataset(), "b/c": cube[::2].to_dataset()}
    tree = xr.DataTree.from_dict(nodes)
    result, fit = tree.loess.detrend("time"), tree.loess.fit("time", errors="independent")
    assert result["note"] == 1
    for path in ("a", "b/c"):
        xr.testing.assert_identical(result[path].to_dataset(), nodes[path].loess.detrend("time"))
        xr.testing.assert_identical(fit.change()[path].to_dataset(), fit[path].change())
    trend = tree.loess.decompose("time", period="1 year").trend["a"]
    xr.testing.assert_identical(trend.to_dataset(), nodes["a"].loess.decompose("time").trend)
    with pytest.raises(ValueError, match="No node"):
        tree.loess.smooth("depth")


@pytest.mark.parametrize("lazy", [False, True])
def test_group_window_fits_the_running_mean(cube, lazy):
    rng = np.random.default_rng(2)
    cube = np.exp(cube / 20).where(rng.random(cube.shape) > 0.1)
    means = cube.rolling(time=5, center=True, min_periods=1).mean().where(cube.notnull())
    options = {"by": "time.month", "degree": 0}
    trend = means.loess.smooth("time", **options)
    shuffled = cube[rng.permutation(240)].chunk(lat=1) if lazy else cube
    options["group_window"] = 5
    for result, expected in [
        (shuffled.loess.smooth("time", **options), trend),
        (shuffled.loess.fit("time", **options).residuals, cube - trend),
        (shuffled.loess.detrend("time", kind="multiplicative", **options), cube / trend),
    ]:
        xr.testing.assert_allclose(result.sortby("time"), expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": None}, "Pass by"),
        ({"group_window": 4}, "odd"),
        ({"x": np.arange(40) // 2}, "ties"),
        ({"center": False, "neighbors": 5}, "centred"),
    ],
)
def test_group_window_refuses_what_it_cannot_do(options, message):
    with pytest.raises(ValueError, match=message):
        pdloess.smooth(np.ones(40), **({"by": np.arange(40) % 2, "group_window": 3} | options))


def test_results_describe_themselves_safely(df, cube):
    df["city"] = "<b>" + df["city"]
    fit = df.rename(columns={"y": "<script>"}).loess.fit("<script>", x="t", by="city")
    parts = cube.rename("<script>").loess.decompose("time")
    assert "city (<b>a, <b>b, <b>c)" in repr(fit)
    for result in (fit, parts):
        assert "<script>" in repr(result)
        assert "&lt;script&gt;" in result._repr_html_()
        assert "<script>" not in result._repr_html_() and "<b>" not in result._repr_html_()


@pytest.mark.filterwarnings("ignore:The residuals.*persist")
def test_fits_share_an_axes(df):
    ax = df.loess.fit("y", x="t").plot(label="_wide $1$")
    df.loess.fit("y", x="t", span=0.3).plot(ax, label="narrow", points=False, level=None)
    df.loess.fit("z", x="t").plot(ax, color="k", points=False, level=0.5)
    assert [line.get_color() for line in ax.lines][-1] == "k"
    assert len({line.get_color() for line in ax.lines}) == len(ax.lines) - 1 == 3
    assert len(ax.collections) == 2
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["_wide $1$", "narrow"]


@pytest.mark.filterwarnings("ignore:The residuals.*persist")
def test_facets_have_a_panel_for_each_group_and_ticks_that_do_not_collide(cube):
    long = pd.concat(
        {f"city {j}": cube[:, 0, 0].to_series() + j for j in range(14)}, names=["city"]
    )
    fit = long.loess.fit(by="city")
    axes = fit.plot(facet=True, col_wrap=6)
    assert [ax.get_title() for ax in axes] == sorted(long.index.levels[0])
    axes[0].figure.canvas.draw()
    boxes = [text.get_window_extent() for text in axes[-1].get_xticklabels()]
    assert len(boxes) > 1 and all(a.x1 < b.x0 for a, b in pairwise(boxes))
    with pytest.raises(ValueError, match="at most 64"):
        pdloess.fit(np.ones((65, 30))).plot(facet=True)


def test_many_points_are_sampled_but_the_extremes_show():
    y = np.random.default_rng(3).normal(size=400_000)
    drawn = pdloess.fit(y).plot().lines[0].get_ydata()
    assert 50_000 < len(drawn) < 101_000
    assert (drawn.min(), drawn.max()) == (y.min(), y.max())


@pytest.mark.parametrize(
    ("freq", "window", "steps"), [("D", 31, 31), ("D", "31D", 31), ("MS", 3, 3)]
)
def test_group_window_counts_absent_rows_as_missing(freq, window, steps, rng):
    time = pd.date_range("1981", "2020-12-31", freq=freq)
    cycle = pd.Series(15 * np.sin(2 * np.pi * time.day_of_year / 365), time)
    spring = time.month.isin([3, 4, 5]) & (rng.random(len(time)) < 0.8)
    key = time.day_of_year if freq == "D" else time.month
    options = {"neighbors": 30, "degree": 0}
    means = cycle.where(spring).rolling(steps, center=True, min_periods=1).mean()
    expected = means[spring].loess.smooth(by=key[spring], **options)
    close(cycle[spring].loess.smooth(by=key[spring], group_window=window, **options), expected)
