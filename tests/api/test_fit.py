"""The members of `Fit`: their labels, and their values against explicit matrices."""

import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy import stats

import pdloess
from pdloess.inference import freedom

from .. import reference
from ..helpers import ar1, close, forced, sample

FIELDS = ["estimate", "stderr", "lower", "upper"]


@pytest.mark.parametrize("robust", [0, 2])
@pytest.mark.parametrize("options", [{"span": 0.5}, {"neighbors": 9, "degree": 1, "cyclic": 1}])
def test_against_the_smoother_matrix(robust, options, route, rng):
    x, y = sample(60)
    y[20:24] += [6, -6, 6, -6]
    p, at = rng.random(60) + 0.2, np.linspace(x[0], x[-1], 7)
    options = {"weights": p, "robust": robust, **options}
    own = reference.loess(x, y, **options)
    residual = (np.eye(60) - own.operator) * np.sqrt(p[:, None] / p)
    m = residual @ residual.T
    e, u = y - own.value, np.minimum(1, np.abs(own.z))
    scaled = e * (1 - u**2) ** 2 / np.mean((1 - u**2) * (1 - 5 * u**2))
    sigma, df = np.sqrt(p @ scaled**2 / np.trace(m)), np.trace(m) ** 2 / np.sum(m * m)
    enp, t = np.trace(own.operator), stats.t.ppf(0.95, df)

    fit = pdloess.fit(y, x=x, errors="independent", **options)
    summary = fit.summary()
    close([summary.n, summary.sigma, summary.df, summary.enp], [60, sigma, df, enp], 1e-8)
    close(summary.gcv, 60 * p @ e**2 / (60 - enp) ** 2)
    close(summary.aicc, np.log(p @ e**2 / 60) + 1 + 2 * (enp + 1) / (58 - enp))
    close(summary.r2, 1 - p @ e**2 / (p @ (y - np.average(y, weights=p)) ** 2))
    close(fit.robustness_weights, (1 - u**2) ** 2, 1e-9)
    close(fit.residuals, e)
    for deriv in (1, 0):
        new = reference.loess(x, y, at=at, deriv=deriv, **options)
        stderr = sigma * np.sqrt(new.operator**2 @ (1 / p))
        expected = [new.value, stderr, new.value - t * stderr, new.value + t * stderr]
        close(list(fit.interval(at, level=0.9, deriv=deriv).values()), expected, 1e-7)
    close(fit.interval(at, kind="prediction").stderr, np.hypot(stderr, sigma / np.median(p) ** 0.5))
    wide = sigma * np.sqrt(own.operator**2 @ (1 / p) + 1 / p)
    close(fit.interval(kind="prediction").stderr, wide)

    change = fit.change(at[2], at[3])
    stderr = sigma * np.sqrt((new.operator[3] - new.operator[2]) ** 2 @ (1 / p))
    close([change.estimate, change.stderr], [new.value[3] - new.value[2], stderr])
    close(change.pvalue, 2 * stats.t.sf(abs(change.estimate) / stderr, df))


def test_a_uniform_kernel_gives_linear_regression(route):
    x, y = sample()
    line = stats.linregress(x, y)
    options = {"span": 1, "degree": 1, "kernel": "uniform", "errors": "independent"}
    fit = pdloess.fit(y, x=x, extrapolate="linear", **options)
    at = np.array([-3, 0.5, 4])
    level = line.stderr * np.sqrt(x.var() + (at - x.mean()) ** 2)
    close(fit.interval(at).estimate, line.intercept + line.slope * at)
    close(fit.interval(at).stderr, level)
    close(fit.interval(at, deriv=1).stderr, line.stderr)
    close(fit.predict(at, deriv=1, per=10), 10 * line.slope)
    rate = fit.change(-2, 0.7, per=1)
    close([rate.estimate, rate.stderr, rate.pvalue], [line.slope, line.stderr, line.pvalue])
    close(fit.summary().df, 78, 1e-8)
    held = pdloess.fit(y, x=x, extrapolate="constant", **options)
    close(held.interval([4]).stderr, fit.interval([x[-1]]).stderr)
    close(held.predict([4], deriv=1), 0)


@pytest.mark.parametrize(
    "extra",
    [
        {},
        {"kernel": "uniform"},
        {"kernel": "gaussian"},
        {"center": False},
        {"center": False, "degree": 0},
        {"robust": True},
        {"weights": np.random.default_rng(0).lognormal(0, 2, 520)},
    ],
)
@pytest.mark.parametrize("neighbors", [5, 9, 14, 25, 40, 300])
@pytest.mark.filterwarnings("ignore:Robust rounds rejected")
def test_approximate_degrees_of_freedom(neighbors, extra, monkeypatch):
    x, y = sample(520)
    options = {"x": x, "neighbors": neighbors, "errors": "independent", **extra}
    with forced("direct"):
        quick = pdloess.fit(y, **options).interval(level=0.999)
        monkeypatch.setattr(freedom, "EXACT_ROWS", 520)
        exact = pdloess.fit(y, **options).interval(level=0.999)
    np.testing.assert_allclose(quick.upper - quick.lower, exact.upper - exact.lower, rtol=1e-3)


# NumPy's tiles take about 20 MB whatever the size, so its series is longer.
@pytest.mark.parametrize(("engine", "size"), [("numba", 50_000), ("numpy", 200_000)])
def test_standard_errors_need_linear_memory(engine, size):
    x, y = sample(size)
    y -= np.sin(np.linspace(0, 6, len(y)))
    with pdloess.set_options(engine=engine):
        pdloess.fit(y, x=x).interval()  # so that the compiler's memory is not counted
        tracemalloc.start()
        stderr = pdloess.fit(y, x=x).interval().stderr * np.sqrt(size / 50_000)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 50 * y.nbytes and stderr.min() > 0.002 and stderr.max() < 0.02


def test_no_residual_degrees_of_freedom():
    with pytest.warns(pdloess.LoessWarning):
        fit = pd.Series([1.0, 4.0, 2.0]).loess.fit()
    assert fit.interval()[FIELDS[1:]].isna().all(axis=None)
    close(fit.interval()["estimate"], [1, 4, 2])
    assert fit.summary()[["sigma", "df", "gcv"]].isna().all(axis=None)


def test_a_constant_has_no_error():
    fit = pd.Series(np.full(50, 0.1)).loess.fit(span="auto", robust=True)
    close(fit.interval(), np.tile([0.1, 0, 0.1, 0.1], (50, 1)), 0)
    assert fit.summary()["span"].item() == 1 and fit.change(3, 30)["estimate"].item() == 0


@pytest.fixture
def table(rng):
    frame = pd.DataFrame({"g": np.repeat(["b", "a"], 80), "u": ar1(rng, (160,), 0.7)})
    frame["t"], frame["v"] = np.tile(pd.date_range("2020", periods=80), 2), rng.normal(size=160)
    return frame.sample(frac=1, random_state=0)


@pytest.mark.filterwarnings("ignore:The residuals.* persist")
def test_pandas_labels(table):
    fit = table.loess.fit(["u", "v"], x="t", by="g")
    alone = table[table["g"] == "b"].sort_values("t").loess.fit("u", x="t")
    at, span = ["2020-02-01", "2020-01-15"], ("2020-01-10", "2020-03-01")
    assert fit.predict(at).index.names == ["g", "t"] and list(fit.predict(at)) == ["u", "v"]
    pd.testing.assert_series_equal(fit.predict(at).loc["b", "u"], alone.predict(at))
    pd.testing.assert_frame_equal(fit.interval(at).loc["b", "u"], alone.interval(at))
    assert list(alone.interval()) == FIELDS and fit.interval().index.equals(table.index)
    assert list(fit.summary().index) == [("a", "u"), ("a", "v"), ("b", "u"), ("b", "v")]
    assert list(fit.summary()["errors"].str.split(",").str[0]) == ["ar1", "independent"] * 2
    close(fit.summary().loc[("b", "u")][:-1], alone.summary().loc["u"][:-1], 1e-8)
    close(fit.change(*span).loc[("b", "u")], alone.change(*span).loc["u"])
    assert repr(fit).startswith("<pdloess.Fit of 4 series: span=0.75, degree=2")


@pytest.mark.parametrize("by", ["g", ["g"], "series", pd.Grouper(key="g")])
def test_prediction_on_another_frame(table, by):
    fit = table.loess.fit("u", x="t", by=table["g"] if by == "series" else by)
    other = table.iloc[:50].assign(g=lambda f: f["g"].where(np.arange(50) > 0, "new"))
    result = fit.predict(other)
    assert np.isnan(result.iloc[0])
    pd.testing.assert_series_equal(result.iloc[1:], fit.fitted.iloc[1:50])
    whole = table.loess.fit(x="t", by="g")
    pd.testing.assert_frame_equal(whole.predict(table), whole.fitted)


def test_prediction_on_data_indexed_by_x(table):
    frame = table[table["g"] == "a"].set_index("t")[["u", "v"]]
    fit = frame.loess.fit()
    close(frame[:9] - fit.predict(frame[:9]), fit.residuals[:9])
    close(frame["u"].loess.fit().predict(frame["v"][:9]), fit.fitted["u"][:9])
    with pytest.raises(ValueError, match="by was passed as values"):
        frame.loess.fit(by=np.arange(80) % 2).predict(frame)


@pytest.fixture
def da(rng):
    coords = {"time": pd.date_range("2000", periods=160, freq="MS"), "lat": np.arange(6)}
    values = ar1(rng, (6, 7, 160), 0.4).transpose(0, 2, 1)
    values[0, :, 0] = values[1, :40, 1] = np.nan
    return xr.DataArray(values, coords, ("lat", "time", "lon"), "tas", {"units": "K"})


@pytest.mark.filterwarnings("ignore:start or end lies outside")
def test_xarray_labels(da):
    fit, at = da.loess.fit("time", by="time.quarter"), ["2004", "2008", "2006"]
    cell = da[3, :, 2].sel(time=da["time.quarter"] == 2).to_series().loess.fit()
    pick = {"lat": 3, "lon": 2, "quarter": 1}
    assert (
        fit.predict(at).dims == ("lat", "quarter", "time", "lon") and fit.predict(at).name == "tas"
    )
    close(fit.predict(at, deriv=2, per="1 year")[pick], cell.predict(at, deriv=2, per="1 year"))
    close(fit.interval(at)[pick].to_dataarray().T, cell.interval(at))
    change = fit.change("2001", "2010", per="10 years")
    close(change[pick].to_dataarray(), cell.change("2001", "2010", per="10 years").iloc[0])
    assert change["lower"].units == "K / (10 years)" and not change["pvalue"].attrs
    assert int(change["estimate"].isnull().sum()) == 8
    summary = fit.summary()
    close(summary[pick].drop_vars("errors").to_dataarray(), cell.summary().iloc[0, :-1], 1e-8)
    assert (summary["n"][0, :, 0] == 0).all() and list(summary["lat"]) == list(range(6))


def test_a_dataset_names_its_fields(da):
    fit = xr.Dataset({"a": da, "b": da.mean("lat")}).loess.fit("time")
    assert list(fit.interval()) == [f"{name}_{field}" for name in "ab" for field in FIELDS]
    assert fit.summary()["b_n"].dims == ("lon",) and list(fit.predict(["2003"])) == ["a", "b"]


def test_removing_and_restoring_a_reference_trend(da):
    fit = da.loess.fit("time", by="time.quarter", extrapolate="linear")
    other = da.shift(time=3)[:, 60:].expand_dims(member=2).transpose("time", "member", ...)
    trend = fit.predict(other)
    assert trend.dims == other.dims and trend.indexes["time"].equals(other.indexes["time"])
    close(trend.isel(member=1).transpose(*da.dims), fit.fitted[:, 60:])
    anomaly = other - trend
    close(anomaly + fit.predict(anomaly), other)
    close(fit.predict(da.to_dataset()[["tas"]].isel(time=slice(60, None))), fit.fitted[:, 60:])
    with pytest.raises(ValueError, match="at does not line up"):
        fit.predict(da[::-1])


def test_array_shapes(da):
    fit = pdloess.fit(da.values, axis=1, by=np.arange(160) % 2)
    assert fit.fitted.shape == fit.interval()["lower"].shape == (6, 160, 7)
    assert fit.predict([10, 20, 30]).shape == (6, 2, 3, 7) and fit.summary().n.shape == (6, 2, 7)
    alone = pdloess.fit(da.values[4, 1::2, 5], x=np.arange(1, 160, 2))
    close(fit.predict([10, 20, 30])[4, 1, :, 5], alone.predict([10, 20, 30]))


def test_targets_outside_the_data(da):
    for data in (da, da.chunk(), da[2, :, 0]):
        fit = data.loess.fit("time")
        with pytest.warns(pdloess.LoessWarning, match="Every target lies outside") as caught:
            assert fit.predict(["1990", "2050"]).isnull().all()
        assert len(caught) == 1 and fit.predict(["1990", "2005"]).notnull().any()


@pytest.mark.parametrize("container", ["array", "frame", "xarray"])
def test_a_fit_is_immutable_and_picklable(container):
    (x, y), w = sample(), np.ones(80)
    if container == "array":
        fit = pdloess.fit(y, x=x, weights=w, robust=True)
    elif container == "frame":
        frame = pd.DataFrame({"y": y, "w": w}, pd.Index(x, copy=False), copy=False)
        fit = frame.loess.fit(weights="w", robust=True)
    else:
        labelled = xr.DataArray(y, {"x": ("i", x), "w": ("i", w)}, "i")
        fit = labelled.loess.fit(x="x", weights="w", robust=True)
    before = [np.array(member) for member in (fit.fitted, fit.residuals, fit.predict([0.5]))]
    x *= 2
    y[:40], w[:40] = 9.0, 0.0
    result = fit.fitted
    result[:] = 0
    for same in (fit, pickle.loads(pickle.dumps(fit))):
        for member, expected in zip((same.fitted, same.residuals, same.predict([0.5])), before):
            close(member, expected, 0)
    with pytest.raises(AttributeError):
        fit.fitted = y


def test_derived_x_is_not_looked_up_by_its_inherited_name():
    x, y = sample()
    frame = pd.DataFrame({"dose": x + 1, "y": y})
    for data in (frame, frame.set_index("dose").to_xarray()):
        with pytest.raises(ValueError, match="x was passed as values"):
            data.loess.fit(x=np.log(data["dose"])).predict(data)
        close(data.loess.fit(x=data["dose"]).predict(data)["y"], pdloess.smooth(y, x=x))


def test_a_shifted_coordinate_means_its_values(da):
    fit = da.loess.fit("time")
    later = da["time"][:5] + np.timedelta64(9, "D")
    xr.testing.assert_identical(fit.predict(later), fit.predict(later.values))
    with pytest.raises(KeyError, match="no coordinate 'time'"):
        fit.predict(da.drop_vars("time"))


def test_values_of_x_keep_the_labels_that_they_came_with():
    d = pd.DataFrame({"x": np.arange(9, -1, -1), "y": np.arange(9, -1, -1) * 10.0})
    d["p"] = d.loess.fit("y", x="x").predict(d.x)
    close(d["p"], d["y"])
    assert d.loess.fit("y", x="x").interval(d.x[3:]).index.equals(d.index[3:])
    ds = d.to_xarray()
    for data in (ds, ds.set_coords("x"), ds.chunk()):
        close(data.assign(p=data["y"].loess.fit(x=data.x).predict(data.x))["p"], d["y"])


def test_prediction_intervals_look_up_their_weights(rng):
    x, y = sample()
    frame = pd.DataFrame({"x": x, "y": y, "n": rng.integers(500, 2000, 80)})
    for data in (frame, frame.to_xarray(), frame.to_xarray().chunk()):
        fit = data.loess.fit(x="x", weights="n")
        own = fit.interval(kind="prediction")["stderr"]
        close(fit.interval(data, kind="prediction")["stderr"], own)
        unknown = fit.interval(data[["x", "y"]], kind="prediction")["stderr"]
        close(unknown, fit.interval(x, kind="prediction")["stderr"])
        assert 0.9 < np.median(unknown / own) < 1.1


def test_a_cyclic_rate_is_over_the_distance_asked_for():
    degrees = np.arange(360)
    fit = pdloess.fit(np.sin(np.radians(degrees)), x=degrees, cyclic=360, span=0.05)
    close(fit.change(350, 370, per=1).estimate, np.sin(np.radians(10)) / 10, 1e-6)
    days = pd.date_range("2001", "2003-12-31")
    fit = pd.Series(np.sin(days.day_of_year / 365 * 2 * np.pi), days).loess.fit(
        cyclic="1 year", span=0.1
    )
    rise, rate = (fit.change("2001-12", "2002-02", per=p)["estimate"] for p in (None, "1D"))
    assert rise.item() > 0.9
    close(rate, rise / 62)
