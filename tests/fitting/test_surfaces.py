"""Several predictors, against R and against least squares at each target."""

from itertools import combinations_with_replacement
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import pdloess
from pdloess.engine import progress

from ..helpers import SPACINGS, close

XY = ["a", "b"]


@pytest.fixture(params=["numpy", "numba"])
def engine(request):
    with pdloess.set_options(engine=request.param):
        yield


@pytest.fixture
def table():
    return pd.read_csv(Path(__file__).parents[1] / "data" / "r_surfaces.csv")


def least_squares(t, y, weights, degree):
    """The coefficients in t, which has a row for each predictor."""
    terms = [c for d in range(degree + 1) for c in combinations_with_replacement(t, d)]
    design = np.array([np.prod([np.ones(len(y)), *term], axis=0) for term in terms]).T
    return np.linalg.lstsq(design * weights[:, None] ** 0.5, y * weights**0.5)[0]


def tricube(u):
    return np.maximum(1 - u**3, 0) ** 3


def test_against_r(table, engine):
    for degree in (1, 2):
        fit = table.loess.fit("z", x=XY, span=0.4, degree=degree)
        close(fit.predict(table), table[f"plain{degree}"])
        close(fit.interval()["stderr"], table[f"stderr{degree}"])
        assert_allclose(fit.summary()["df"], table[f"df{degree}"][0], rtol=1e-8)
    for name, options in {
        "three": {"x": [*XY, "c"], "span": 0.6},
        "robust": {"span": 0.6, "robust": True},
        "parametric": {"span": 0.4, "distance": [1, np.inf]},
        "wide": {"span": 2.0},
        "weighted": {"span": 0.4, "weights": "w"},
    }.items():
        close(table.loess.smooth("z", **({"x": XY} | options)), table[name], 1e-8)


@given(st.integers(0, 10**6), st.sampled_from(list(SPACINGS)), st.integers(1, 400), st.booleans())
def test_the_tree_finds_the_windows_of_the_definition(seed, spacing, k, is_radius):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(3, 900))
    x, y = [rng.permutation(SPACINGS[spacing](rng, n)) for _ in range(2)], rng.normal(size=n)
    options = {"bandwidth": k / 97} if is_radius else {"neighbors": k + 2}
    at = [rng.uniform(one.min(), one.max(), 21) for one in x]
    results = []
    for engine in ("numpy", "numba"):
        with pdloess.set_options(engine=engine):
            fit = pdloess.fit(y, x=x, degree=0, **options)
            results.append(np.r_[pdloess.smooth(y, x=x, degree=0, **options), fit.predict(at)])
    close(*results, 1e-7)


def test_slopes_held_out_fits_and_outliers(table, engine):
    fit = table.loess.fit("z", x=XY, bandwidth=[0.6, 90], weights="w")
    slopes, held_out = [fit.predict(deriv=name) for name in XY], fit.held_out
    for i in (0, 70):
        t = ((table[XY] - table[XY].iloc[i]) / [0.6, 90]).to_numpy().T
        weights, y = tricube(np.hypot(*t)) * table["w"].to_numpy(), table["z"].to_numpy()
        close([slope[i] for slope in slopes], least_squares(t, y, weights, 2)[1:3] / [0.6, 90])
        close(held_out[i], least_squares(t, y, weights * (table.index != i), 2)[0])
    assert fit.outliers()[8] and fit.outliers().sum() < 4
    close(fit.interval(deriv="b")["estimate"], slopes[1])


def test_the_sphere_has_no_seam(engine):
    rng = np.random.default_rng(0)
    lon, lat = rng.uniform(-180, 180, 900), np.degrees(np.arcsin(rng.uniform(-1, 1, 900)))
    y = np.sin(np.radians(lat)) + np.cos(np.radians(lat)) * np.sin(np.radians(lon))
    stations = xr.DataArray(y, {"lon": ("station", lon), "lat": ("station", lat)}, "station")
    fit = stations.loess.fit("station", x=["lon", "lat"], distance="sphere", bandwidth=3000)
    grid = fit.predict(xr.Dataset(coords={"lat": [-90, 0, 40, 90], "lon": [-180, 30, 180]}))
    assert grid.dims == ("lat", "lon")
    close(grid.sel(lon=-180), grid.sel(lon=180))
    close(grid.sel(lat=90) - grid.sel(lat=90, lon=30), 0)
    close(grid.sel(lat=[-90, 90], lon=30), [-1, 1], 0.01)

    phi, phi0, apart = np.radians(lat), np.radians(40), np.radians(lon - 30)
    north = np.cos(phi0) * np.sin(phi) - np.sin(phi0) * np.cos(phi) * np.cos(apart)
    bearing = np.arctan2(np.sin(apart) * np.cos(phi), north)
    angle = np.arccos(np.sin(phi0) * np.sin(phi) + np.cos(phi0) * np.cos(phi) * np.cos(apart))
    u = angle * 6371.0088 / 3000
    expected = least_squares([u * np.sin(bearing), u * np.cos(bearing)], y, tricube(u), 2)
    close(grid.sel(lat=40, lon=30), expected[0])
    swapped = stations.loess.fit("station", x=["lat", "lon"], distance="sphere", bandwidth=3000)
    close(swapped.predict(grid, deriv="lat").sel(lat=40, lon=30), expected[2] / 3000)


@pytest.mark.parametrize("options", [{"bandwidth": 4.5}, {"neighbors": 40, "degree": 1}])
@pytest.mark.parametrize("verb", ["smooth", "detrend"])
def test_each_map_of_a_cube(options, verb, engine):
    rng = np.random.default_rng(1)
    coords = {"lat": np.arange(14.0), "time": np.arange(14), "lon": np.arange(17.0)}
    cube = xr.DataArray(rng.normal(size=(14, 14, 17)), coords, name="sst")
    cube = cube.where(rng.random((14, 1, 17)) > 0.2)
    cube[:, :3] = cube[:, :3].where(rng.random((14, 3, 17)) > 0.2)
    cube = xr.concat([cube, cube[:, 4:9].where(rng.random((14, 5, 17)) > 0.4)], "time")
    cube["time"] = np.arange(19)
    cube[:, 3], cube[0, 2] = np.nan, np.nan
    options = options | {"fill": True}
    result = getattr(cube.loess, verb)(["lat", "lon"], **options)
    assert result.dims == cube.dims
    for time in (0, 2, 3, 13, 18):
        rows = cube.sel(time=time).to_dataframe()
        close(
            result.sel(time=time).values.ravel(),
            getattr(rows.loess, verb)("sst", x=["lat", "lon"], **options),
        )
    lazy = getattr(cube.chunk(time=5, lon=9).loess, verb)(["lat", "lon"], **options)
    assert lazy.chunks
    close(lazy, result)
    curved = cube.assign_coords(u=cube["lat"] + 0 * cube["lon"], v=-cube["lon"] + 0 * cube["lat"])
    close(getattr(curved.loess, verb)(["lon", "lat"], x=["u", "v"], **options), result)


def test_groups_grids_and_containers_agree(table):
    table = table.assign(g=table["c"] > 0.5, a=table["a"].mask(table.index == 3))
    fit = table.groupby("g").loess.fit("z", x=XY, degree=1, span="auto")
    rows = table[table["g"]]
    alone = rows.loess.fit("z", x=XY, degree=1, span="auto")
    close(fit.fitted[rows.index], alone.fitted)
    grid = fit.interval(grid=6)
    assert grid["lower"].dims == ("g", "a", "b") and np.isnan(fit.fitted[3])
    mesh = grid.drop_vars("g")["lower"][0]
    close(grid["estimate"][1], alone.predict(mesh))
    close(fit[True].predict(mesh), alone.predict(mesh))
    ds = rows.to_xarray().loess.fit("index", x=XY, degree=1, span="auto")["z"]
    close(ds.predict(mesh), alone.predict(mesh))
    close(ds.predict(rows[XY]), alone.fitted)
    close(
        pdloess.fit(rows["z"], x=rows[XY], degree=1, span="auto").predict(grid=4),
        alone.predict(grid=4),
    )
    assert len(fit.plot(facet=True)) == 2 and alone.plot().get_ylabel() == "b"


def test_time_can_be_a_predictor(table):
    table["t"] = pd.Timestamp("2020", tz="UTC") + pd.to_timedelta(table["b"], "D")
    dated, plain = (
        table.loess.fit("z", x=["a", x], bandwidth=[0.5, h]) for x, h in (("t", "80D"), ("b", 80))
    )
    close(dated.predict(deriv="t", per="2D"), 2 * plain.predict(deriv="b"), 1e-8)
    close(dated.predict(grid=5)[:, 1:4], plain.predict(grid=5)[:, 1:4], 1e-8)


def test_degenerate_points_give_least_squares(engine):
    rng = np.random.default_rng(2)
    x, y = rng.random(300), rng.normal(size=300)
    close(pdloess.smooth(y, x=[x, 3 - 2 * x], span=0.3), pdloess.smooth(y, x=x, span=0.3), 1e-8)
    close(pdloess.smooth(y, x=[0 * x, x], span=0.3), pdloess.smooth(y, x=x, span=0.3), 1e-8)
    a, b = rng.integers(2, size=(2, 300))
    means = pd.Series(y).groupby([a, b]).transform("mean")
    for window in ({"neighbors": 20}, {}):
        close(pdloess.smooth(y, x=[a, b], **window), means, 1e-8)


def test_values_between_stations_do_not_swing(engine):
    rng = np.random.default_rng(3)
    x = rng.random((2, 12, 1)) + rng.normal(0, 0.01, (2, 12, 8))
    y = rng.normal(size=96)
    fit = pdloess.fit(y, x=list(x.reshape(2, -1)), neighbors=20)
    grid = fit.predict(grid=60)
    assert np.abs(grid - (y.min() + y.max()) / 2).max() <= 0.5201 * np.ptp(y)
    assert np.isnan(fit.predict([[0.5, 2.0], [0.5, 0.5]])).tolist() == [False, True]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"center": False, "neighbors": 9}, "needs one predictor"),
        ({"degree": 3}, "needs one predictor"),
        ({"x": "a", "distance": "sphere"}, "several predictors"),
        ({"distance": [1, 2, 3]}, "one for each"),
        ({"x": ["a", "big"], "distance": "sphere"}, "latitude is"),
        ({"x": list("abcwz")}, "at most four"),
    ],
)
def test_refusals(table, options, message):
    with pytest.raises(ValueError, match=message):
        table.assign(big=100 + table["a"]).loess.smooth("z", **({"x": XY} | options))


def test_a_grid_needs_no_fit_at_the_rows():
    a, b = np.random.default_rng(4).random((2, 10**6))
    fit = pdloess.fit(a + 2 * b, x=[a, b])
    close(fit.predict([[0.5], [0.25]]), [1.0])
    with pytest.raises(ValueError, match="at most neighbors=200000"):
        _ = fit.fitted


@pytest.mark.parametrize(("setting", "is_shown"), [(True, True), ("auto", False), (False, False)])
def test_a_long_call_shows_a_bar(setting, is_shown, monkeypatch, capsys):
    a, b = np.random.default_rng(5).random((2, 5000))
    monkeypatch.setattr(progress, "DELAY", 0.0)
    with pdloess.set_options(progress=setting):
        pdloess.smooth(a, x=[a, b])
    assert ("loess" in capsys.readouterr().err) == is_shown


@pytest.mark.parametrize(
    ("latitude", "longitude"),
    [
        (("b", {"units": "degrees_north"}), ("a", {"units": "degrees_east"})),
        (("lon", {"units": "degree_N"}), ("lat", {"units": "degreesE"})),
        (("y", {"standard_name": "grid_latitude"}), ("x", {})),
        (("y", {}), ("x", {"standard_name": "longitude"})),
        *(((a, {}), (b, {})) for a, b in [("TLAT", "TLONG"), ("lat_rho", "lon_rho"), ("y", "lng")]),
        (("gridLat", {}), ("lonE", {})),
        (("decimalLatitude", {}), ("decimalLongitude", {})),
    ],
)
def test_latitude_is_recognised_in_either_place(latitude, longitude, rng):
    lat, lon, y = rng.uniform(50, 85, 80), rng.uniform(-80, 80, 80), rng.normal(size=80)
    coords = {latitude[0]: ("p", lat, latitude[1]), longitude[0]: ("p", lon, longitude[1])}
    data = xr.DataArray(y, coords, "p")
    expected = pdloess.smooth(y, x=[lon, lat], distance="sphere")
    for names in (list(coords), list(coords)[::-1]):
        fit = data.loess.fit("p", x=names, distance="sphere")
        close(fit.fitted, expected, 1e-8)
        assert fit.plot().get_ylabel() == latitude[0]
        plt.close()


@pytest.mark.parametrize(
    ("units", "message"), [("radians", "np.degrees"), ("degrees_north", "both latitudes")]
)
def test_the_sphere_refuses_what_is_not_a_place_in_degrees(units, message, rng):
    coords = {name: ("p", rng.random(30), {"units": units}) for name in "ab"}
    with pytest.raises(ValueError, match=message):
        xr.DataArray(rng.random(30), coords, "p").loess.smooth(x=["a", "b"], distance="sphere")
