import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from ..helpers import BATCH_ROUTES, close, forced

pytestmark = pytest.mark.filterwarnings("ignore:Consolidated metadata")


@pytest.fixture
def da(rng):
    """A grid with a land mask and one gappy cell."""
    values = 280 + rng.normal(size=(120, 7, 11))
    values[:, 2:4, 3:9] = values[10:25, 0, 1] = np.nan
    coords = {"time": pd.date_range("2000", periods=120, freq="MS"), "lat": np.arange(7.0)}
    attrs = {"units": "K", "standard_name": "air_temperature", "valid_range": [200, 400]}
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "tas", attrs)


def by_cell(da, verb=pdloess.smooth, **options):
    options = {"x": da["time"].values, **options}
    with forced("direct"):
        return np.apply_along_axis(lambda y: verb(y, **options), da.get_axis_num("time"), da.values)


@pytest.mark.parametrize("order", [(0, 1, 2), (1, 0, 2), (2, 1, 0)])
@pytest.mark.parametrize("layout", ["view", "copy", "reversed", "strided", "float32"])
def test_any_axis_and_memory_layout(da, order, layout):
    da = da.transpose(*(da.dims[j] for j in order))
    da = {
        "view": da,
        "copy": da.copy(data=np.ascontiguousarray(da)),
        "reversed": da[::-1, ::-1],
        "strided": da.isel(time=slice(None, None, 2), lon=slice(1, None)),
        "float32": da.astype("f4"),
    }[layout]
    original = da.copy(deep=True)
    result = da.loess.detrend("time")
    assert result.dims == da.dims and result.dtype == da.dtype and result.name == "tas"
    close(result, by_cell(da, pdloess.detrend), 1e-6 if layout == "float32" else 1e-10)
    xr.testing.assert_identical(da, original)


@pytest.mark.parametrize(
    "options",
    [
        {"neighbors": 15},
        {"neighbors": 60, "degree": 3},
        {"bandwidth": "3 years", "fill": True, "degree": 1},
        {"kernel": "gaussian"},
        {"robust": True, "span": 0.4},
        {"span": "auto", "degree": 1},
        {"center": False, "neighbors": 50, "min_count": 5},
        {"cyclic": "1 year", "span": 0.6},
        {"weights": np.arange(120) % 7},
        {"weights": np.arange(120) % 7, "extrapolate": "linear"},
        {"by": np.arange(120) % 2},
        {"x": np.where(np.arange(120) == 5, np.nan, np.arange(120) * 37 % 50)},
        {"x": np.arange(120) // 30 + np.arange(120) * 1e-7, "span": 0.4},
        {"min_count": 110},
    ],
    ids=lambda options: "-".join(options),
)
@pytest.mark.parametrize("verb", ["smooth", "detrend"])
def test_a_grid_equals_its_cells(da, options, verb):
    da[7, 5, 5] = np.nan
    expected = by_cell(da, getattr(pdloess, verb), **options)
    for route in BATCH_ROUTES:
        with forced(route):
            close(getattr(da.loess, verb)("time", **options), expected, 1e-8)


def test_groups_by_a_part_of_the_date(da):
    expected = by_cell(da, by=da["time.month"].values, degree=1)
    close(da.loess.smooth("time", by="time.month", degree=1), expected)
    close(da.loess.smooth("time", by=da.time.dt.month, degree=1), expected)


def test_short_groups_warn_once(da):
    ds = xr.Dataset({"a": da[:48], "b": da[:48, 0]})
    with pytest.warns(pdloess.LoessWarning, match="groups 1, 2, 3, 4, 5 and 7 more") as caught:
        ds.loess.smooth("time", by="time.month")
    assert len(caught) == 1


def test_x_and_weights_vary_over_other_dimensions(da, rng):
    x = xr.DataArray(rng.random((7, 120)), dims=("lat", "time"), name="pressure")
    x[0, 5] = np.nan
    weights = xr.DataArray(rng.random((120, 11)), dims=("time", "lon"))
    keys = np.arange(120) % 2
    result = da.loess.smooth("time", x=x, weights=weights, by=keys, fill=True)
    for lat, lon in [(0, 1), (5, 9), (2, 4)]:
        options = {"x": x[lat].values, "weights": weights[:, lon].values, "by": keys, "fill": True}
        close(result[:, lat, lon], pdloess.smooth(da[:, lat, lon].values, **options))


def test_without_a_coordinate_x_is_the_position(da):
    close(da[0].loess.smooth("lon", degree=1)[0], pdloess.smooth(da[0, 0].values, degree=1))


@pytest.mark.parametrize("role", ["x", "weights", "by"])
def test_misaligned_arguments_are_refused(da, role):
    other = da.time.dt.month
    for wrong in (other[1:], other[::-1], other.drop_vars("time")[1:]):
        with pytest.raises(ValueError, match=f"{role} does not line up"):
            da.loess.smooth("time", **{role: wrong})
    with pytest.raises(ValueError, match=role):
        da.loess.smooth("time", **{role: other.expand_dims(member=2)})


def test_attrs(da):
    assert da.loess.smooth("time").attrs == {"units": "K", "standard_name": "air_temperature"}
    assert da.loess.detrend("time").attrs == {
        "units": "K",
        "units_metadata": "temperature: difference",
        "long_name": "residual of air temperature",
    }
    ratio = {"units": "1", "long_name": "ratio to the trend of air temperature"}
    assert da.loess.detrend("time", kind="multiplicative").attrs == ratio
    assert da.loess.smooth("time", keep_attrs=False).attrs == {}
    with xr.set_options(keep_attrs=False):
        assert da.loess.smooth("time").attrs == {}
    fit = da.loess.fit("time")
    assert fit.predict(deriv=1, per="10 years").units == "K / (10 years)"
    assert fit.predict(deriv=2, per="24h").units == "K / day^2"
    da["lat"].attrs["units"], da.attrs["units"] = "degree", "m s-1"
    assert da[0, :, 0].loess.fit(span=1).predict(deriv=1).units == "(m s-1) / degree"


@pytest.fixture
def model_output(da):
    time = xr.date_range("2000", periods=121, freq="MS", calendar="360_day", use_cftime=True)
    ds = xr.Dataset(
        {
            "tas": da.assign_coords(time=time[:-1]).assign_attrs(grid_mapping="crs"),
            "zonal": (("lat", "time"), da.values[:, :, 0].T),
            "time_bnds": (("time", "nv"), np.stack([time[:-1], time[1:]], 1)),
            "level_bnds": (("time", "nv"), da.values[:, 0, 2:4]),
            "area": ("lat", np.arange(7.0)),
            "valid": ("time", np.arange(120) % 2 == 0),
            "crs": ((), 0, {"grid_mapping_name": "latitude_longitude"}),
        },
        {"level": ("time", np.arange(120.0), {"bounds": "level_bnds"})},
        {"title": "test"},
    )
    ds["time"].attrs["bounds"] = "time_bnds"
    for name in ("time", "time_bnds"):
        ds[name].encoding = {"units": "days since 1990-01-01", "dtype": "f8"}
    ds["tas"].encoding = {
        "dtype": "i2",
        "scale_factor": 0.01,
        "add_offset": 280,
        "_FillValue": -999,
    }
    return ds


def test_a_dataset_passes_other_variables_through(model_output):
    result = model_output.loess.detrend("time")
    assert list(result.variables) == list(model_output.variables)
    smoothed = ["tas", "zonal"]
    xr.testing.assert_identical(result.drop_vars(smoothed), model_output.drop_vars(smoothed))
    for name in smoothed:
        xr.testing.assert_identical(result[name], model_output[name].loess.detrend("time"))
    weighted = model_output.assign(w=model_output["level"] + 1).loess.smooth("time", weights="w")
    close(weighted["w"], np.arange(1, 121), 0)


@pytest.mark.parametrize("decode_coords", [True, "all"])
@pytest.mark.parametrize("chunks", [None, {}])
@pytest.mark.parametrize("engine", ["netcdf4", "zarr"])
def test_round_trip_from_a_packed_file(model_output, engine, chunks, decode_coords, tmp_path):
    def write(ds, name):
        ds.to_zarr(tmp_path / name) if engine == "zarr" else ds.to_netcdf(tmp_path / name)
        return xr.open_dataset(
            tmp_path / name, engine=engine, chunks=chunks, decode_coords=decode_coords
        )

    with write(model_output.chunk(time=50), "in") as source:
        result = source.loess.detrend("time", bandwidth="4 years")
        with write(result, "out") as back:
            xr.testing.assert_identical(back.compute(), result.compute())
            assert back["time"].encoding["units"] == "days since 1990-01-01"
            assert back["time"].encoding["calendar"] == "360_day"
            assert (back["tas"].attrs | back["tas"].encoding)["grid_mapping"] == "crs"
            assert (back["time"].attrs | back["time"].encoding)["bounds"] == "time_bnds"
            assert back["tas"].encoding["dtype"].kind == "f"


def test_empty(da):
    for empty in (da[:0], da[:, :0]):
        assert empty.loess.smooth("time").shape == empty.shape
        assert empty.loess.fit("time").summary()["n"].shape == empty.shape[1:]


def test_tables_keep_bounds_and_grid_mappings_true(model_output, tmp_path):
    fit = model_output.drop_vars("zonal").loess.fit("time")
    assert {"crs", "time_bnds"} <= set(fit.interval())
    for j, result in enumerate([fit.change("2001", "2008"), fit.interval(["2003"]), fit.summary()]):
        assert "crs" in result and not any("bounds" in v.attrs for v in result.variables.values())
        result.to_netcdf(tmp_path / f"{j}.nc")
        xr.testing.assert_identical(xr.load_dataset(tmp_path / f"{j}.nc"), result)


def test_an_unnamed_array_stays_unnamed():
    assert xr.DataArray(np.arange(20.0)).loess.smooth().name is None
