"""CF attributes, encodings and pint units stay true, and results share no memory."""

import cf_units
import numpy as np
import pandas as pd
import pint
import pint_pandas
import pint_xarray
import pytest
import xarray as xr
import zarr

import pdloess

from ..helpers import close, sample

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")

LINKS = "bounds", "cell_measures", "ancillary_variables", "grid_mapping", "formula_terms"
Y = sample(60)[1]
TIME = pd.date_range("2000", periods=60, freq="MS")


@pytest.fixture
def ds():
    def along_time(**attrs):
        return "time", Y + 5, attrs

    links = {"cell_measures": "volume: vol", "ancillary_variables": "count", "grid_mapping": "crs"}
    variables = {
        "tas": along_time(units="degC", long_name="Warmth", **links),
        "quality": (
            "time",
            np.arange(60) % 3,
            {"flag_values": [0, 1, 2], "flag_meanings": "a b c"},
        ),
        **{name: along_time() for name in ("ps", "vol", "count")},
        "ptop": ((), 10.0),
        "crs": ((), 0),
        "time_bnds": (("time", "nv"), np.c_[TIME, TIME + pd.offsets.MonthBegin()]),
    }
    coords = {
        "time": ("time", TIME, {"bounds": "time_bnds"}),
        "lev": ((), 0.5, {"formula_terms": "sigma: lev ps: ps ptop: ptop"}),
        "depth": ("time", np.arange(60.0)),
    }
    return xr.Dataset(variables, coords)


def test_variables_that_describe_others_pass_through(ds):
    for result in (ds.loess.smooth("time"), ds.loess.decompose("time").trend):
        xr.testing.assert_identical(result.drop_vars("tas"), ds.drop_vars("tas"))
        assert not result["tas"].equals(ds["tas"])


def test_no_attribute_names_a_lost_variable(ds):
    whole, single = ds.loess.fit("time"), ds["tas"].loess.fit()
    results = [
        whole.predict(ds.isel(time=slice(9))),
        whole.predict(ds["tas"]),
        whole.predict(["2002"]),
    ]
    for fit in (whole, single):
        results += [fit.interval(), fit.interval(ds), fit.change("2001", "2003"), fit.summary()]
    for result in [*results, single.predict(ds).to_dataset().drop_attrs(deep=False)[["time"]]]:
        for variable in result.variables.values():
            words = " ".join(variable.attrs.get(key, "") for key in LINKS).split()
            assert {word for word in words if not word.endswith(":")} <= set(result.variables)
    assert results[0]["time_bnds"].equals(ds["time_bnds"][:9]) and "vol" in whole.interval()
    assert whole.summary()["sigma"].attrs["grid_mapping"] == "crs"


def test_differences_of_temperature(ds):
    fit, parts = ds["tas"].loess.fit(), ds["tas"].loess.decompose()
    differences = {
        "residual of Warmth": fit.residuals,
        "slope of Warmth": fit.predict(deriv=1, per="1 year"),
        "standard error of the trend of Warmth": fit.interval()["stderr"],
        "change of Warmth": fit.change("2001", "2003")["estimate"],
        "upper limit of the change of Warmth": fit.change("2001", "2003")["upper"],
        "standard deviation of the noise of Warmth": fit.summary()["sigma"],
        "seasonal part of Warmth": parts.seasonal,
    }
    for long_name, result in differences.items():
        assert (result.long_name, result.units_metadata) == (long_name, "temperature: difference")
    assert "units_metadata" not in fit.fitted.attrs | fit.interval()["lower"].attrs
    assert "units_metadata" not in ds["tas"].assign_attrs(units="m").loess.detrend().attrs


@pytest.mark.parametrize("deriv", [1, 2])
@pytest.mark.parametrize("y_units", ["K", "degC", "kg / m^2", "m s-1", "%", "1", ""])
@pytest.mark.parametrize(
    ("x_units", "per", "expected"),
    [
        (None, "10 years", "10 year"),
        (None, "1 month", "month"),
        (None, "1ms", "0.001 s"),
        (None, "1 week", "7 day"),
        (None, "90min", "5400 s"),
        ("m2", None, "m2"),
        ("m / s", None, "m s-1"),
        ("m / s", 10, "10 m s-1"),
        ("days since 2000-01-01", None, "day"),
    ],
)
def test_slope_units_parse(y_units, x_units, per, expected, deriv):
    x = ("x", np.arange(60.0), {"units": x_units}) if x_units else TIME
    fit = xr.DataArray(Y, {"x": x}, "x", attrs={"units": y_units}).loess.fit()
    text = fit.predict(deriv=deriv, per=per).units
    wanted = (
        cf_units.Unit({"degC": "K", "": "1"}.get(y_units, y_units))
        / cf_units.Unit(expected) ** deriv
    )
    np.testing.assert_allclose(cf_units.Unit(text).convert(1.0, wanted), 1)
    if per in (None, "1 month", "1ms", "1 week") and "m2" not in text and "s-1" not in text:
        pint.Unit(text)


def test_a_slope_along_x_without_units_has_none():
    da = xr.DataArray(Y, {"depth": np.arange(60)}, "depth", attrs={"units": "K"})
    assert "units" not in da.loess.fit().predict(deriv=1).attrs


@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.filterwarnings("ignore:.*dask array with dtype=object")
def test_compression_is_kept(ds, chunks, tmp_path):
    ds, codec = ds[["tas"]].drop_attrs(), zarr.codecs.ZstdCodec(level=9)
    ds.to_zarr(tmp_path / "in", encoding={"tas": {"compressors": [codec]}})
    ds.to_netcdf(tmp_path / "in.nc", encoding={"tas": {"compression": "zstd", "complevel": 3}})
    with xr.open_dataset(tmp_path / "in", engine="zarr", chunks=chunks) as source:
        source.loess.smooth().to_zarr(tmp_path / "out")
        source.loess.fit().summary().to_zarr(tmp_path / "summary")
    assert xr.open_zarr(tmp_path / "out")["tas"].encoding["compressors"] == (codec,)
    with xr.open_dataset(tmp_path / "in.nc", chunks=chunks) as source:
        source.loess.smooth().to_netcdf(tmp_path / "out.nc")
        source.loess.fit().summary().to_netcdf(tmp_path / "summary.nc")
    assert xr.load_dataset(tmp_path / "out.nc")["tas"].encoding["zstd"]


@pytest.mark.parametrize("name", ["_FillValue", "missing_value"])
@pytest.mark.parametrize("lazy", [False, True])
def test_undecoded_fill_values_are_missing(name, lazy):
    y, x = (np.where(np.arange(60) == j, -999.0, v) for j, v in ((7, Y), (30, np.arange(60))))
    da = xr.DataArray(y, {"x": ("i", x, {name: -999})}, "i", attrs={name: -999.0})
    result = (da.chunk() if lazy else da).loess.smooth(x="x")
    close(result, pdloess.smooth(np.ma.masked_equal(y, -999), x=np.ma.masked_equal(x, -999)))
    assert name not in result.attrs


def test_undecoded_packing_is_undone():
    packed = xr.DataArray(np.arange(60) % 7, attrs={"scale_factor": 0.5, "add_offset": 100.0})
    expected = pdloess.detrend(packed.values * 0.5 + 100, kind="multiplicative")
    close(packed.loess.detrend(kind="multiplicative"), expected)


def test_editing_a_result_changes_nothing_else(ds):
    before, fit = ds.copy(deep=True), ds.loess.fit("time")
    for result in (fit.fitted, ds.loess.smooth("time"), fit.interval(), fit.predict(ds)):
        result["depth"].values[:] = result["vol"].values[:] = -1
        result["time"].attrs["edited"] = result.attrs["edited"] = True
    xr.testing.assert_identical(ds, before)
    xr.testing.assert_identical(fit.fitted.drop_vars("tas"), before.drop_vars("tas"))

    frame = pd.DataFrame({"g": np.arange(60) % 2, "a": Y, "b": Y, "text": "t"}, TIME)
    fit = frame.loess.fit(by="g")
    for result in (
        fit.fitted,
        frame.loess.smooth(),
        frame[["a"]].loess.smooth(),
        fit.predict(frame),
        fit.summary(),
        fit.interval(frame),
    ):
        result.columns.names = ["edited"] * result.columns.nlevels
        result.index.names = ["edited"] * result.index.nlevels
    names = [*frame.axes, *fit.fitted.axes, *fit.summary().axes]
    assert not any("edited" in axis.names for axis in names)


def test_editing_the_inputs_of_a_lazy_call_changes_nothing():
    x, weights, at = np.arange(60.0), np.ones(60), np.array([5.0, 9.0])
    lazy = xr.DataArray(np.c_[Y, Y], dims=("t", "cell")).chunk(cell=1)
    wide = xr.DataArray(np.c_[x, x], dims=("t", "cell"))
    results = [lazy.loess.smooth("t", x=v, weights=weights) for v in (x, wide)]
    points = lazy.loess.fit("t").predict(at)
    x[:], weights[:30], at[:], wide.values[:] = x**2, 0, 20, 1
    for result in results:
        close(result[:, 0], pdloess.smooth(Y))
    close(points[:, 0], pdloess.smooth(Y)[[5, 9]])
    close(points["t"], [5, 9])


def test_a_fit_outlives_the_file_behind_it(ds, tmp_path):
    ds = ds.drop_vars("time_bnds").drop_attrs().assign(flag=ds["tas"] > 5)
    ds.to_netcdf(tmp_path / "a.nc")
    with xr.open_dataset(tmp_path / "a.nc") as opened:
        fit, smoothed = opened.loess.fit("time"), opened.loess.smooth("time")
    (tmp_path / "a.nc").unlink()
    for result in (fit.fitted, smoothed):
        xr.testing.assert_allclose(result, ds.loess.smooth("time"))


UNITS = pint_xarray.unit_registry
Q = UNITS.Quantity


def test_pint_arrays():
    x = np.arange(60.0) * 100
    plain = pdloess.fit(Y, x=x, bandwidth=1500)
    fit = pdloess.fit(Q(Y, "degC"), x=Q(x, "m"), bandwidth=Q(1.5, "km"), weights=Q(x * 0 + 1, "kg"))
    close(fit.fitted.m_as("K"), plain.fitted + 273.15)
    close(fit.residuals.m_as("K"), plain.residuals)
    close(fit.predict([Q(2, "km"), Q(300, "m")]).m_as("degC"), plain.predict([2000, 300]))
    close(fit.predict(deriv=1, per=Q(2, "km")).m_as("K / m"), plain.predict(deriv=1))
    close(fit.change(Q(1, "km"), Q(4, "km")).stderr.m_as("K"), plain.change(1000, 4000).stderr)
    close(
        pdloess.decompose(Q(Y, "degC"), period=6).seasonal.m_as("K"),
        pdloess.decompose(Y, period=6).seasonal,
    )
    close(
        pdloess.smooth(Y, x=TIME, bandwidth=Q(400, "day")),
        pdloess.smooth(Y, x=TIME, bandwidth="400D"),
    )
    close(pdloess.smooth(Y, x=Q(x, "degC"), bandwidth=Q(1500, "K")), plain.fitted)
    with pytest.raises(TypeError, match="cannot be converted"):
        fit.predict(Q([1.0], "s"))
    with pytest.raises(TypeError, match="but x has none"):
        plain.predict(Q([1.0], "km"))


@pytest.mark.parametrize("lazy", [False, True])
def test_pint_in_xarray(lazy):
    coords = {"time": TIME, "z": ("time", np.arange(60.0) * 100, {"units": "m"})}
    plain = xr.DataArray(Y, coords, "time", attrs={"units": "degC"})
    da = (plain.chunk() if lazy else plain).pint.quantify()
    assert da.loess.smooth().pint.units == UNITS.degC
    slope = da.loess.fit().predict(deriv=1, per="10 years").pint.to("K / year").pint.magnitude
    close(slope, plain.loess.fit().predict(deriv=1, per="1 year"))
    expected = plain.loess.fit(x="z", bandwidth=1500).interval([2000.0])
    for data in (da, plain):
        result = data.loess.fit(x="z", bandwidth=Q(1.5, "km")).interval(Q([2.0], "km"))
        close(result.pint.dequantify().to_dataarray(), expected.to_dataarray())
        assert result["z"].item() == 2000


def test_pint_in_pandas():
    kinds = {"y": pint_pandas.PintType("degC"), "x": pint_pandas.PintType("m")}
    plain = pd.DataFrame({"y": Y, "x": np.arange(60.0) * 100, "other": Y})
    table, km = plain.astype(kinds), pint_pandas.PintType.ureg.Quantity(1.5, "km")
    fit, expected = (
        table.loess.fit("y", x="x", bandwidth=km),
        plain.loess.fit("y", x="x", bandwidth=1500),
    )
    close(fit.fitted.pint.m_as("degC"), expected.fitted)
    close(fit.interval(table)["stderr"].pint.m_as("K"), expected.interval()["stderr"])
    close(
        fit.predict(table["x"].pint.to("km"), deriv=1).pint.m_as("K / m"), expected.predict(deriv=1)
    )
    close(fit.change(km, 2 * km)["upper"].pint.m_as("K"), expected.change(1500, 3000)["upper"])
    close(table.loess.detrend(x="x")["y"].pint.m_as("K"), plain.loess.detrend(x="x")["y"])
