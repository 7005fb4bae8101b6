import os
import pickle
import threading

import dask
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from distributed import Client, LocalCluster, as_completed

import pdloess

from ..helpers import close


def refuse(*args, **kwargs):
    raise AssertionError("computed early")


@pytest.fixture
def da(rng):
    values = rng.normal(size=(96, 8, 10))
    values[:, 0, :3] = values[20:30, 5, 5] = np.nan
    time = pd.date_range("2000", periods=96, freq="MS")
    coords = {
        "time": time,
        "half": ("time", np.where(time.month < 7, "early", "late")),
        "depth": (("lat", "time"), rng.random((8, 96))),
        "ticks": ("time", 17 * 10**17 + np.arange(96) ** 2),
        "valid": (("time", "lat"), time.to_numpy()[:, None] + np.arange(8).astype("m8[D]")),
        "w": (("time", "lon"), rng.random((96, 10))),
    }
    return xr.DataArray(values, coords, ("time", "lat", "lon"), "y", {"units": "K"})


CALLS = {
    "smooth": lambda d: d.loess.smooth("time", bandwidth="3 years"),
    "float32": lambda d: d.astype("f4").loess.detrend("time", robust=True),
    "dataset": lambda d: d.to_dataset().assign(z=d[:, 1]).loess.detrend("time", by="time.quarter"),
    "lazy by": lambda d: d.loess.smooth("time", by="half"),
    "lazy x and weights": lambda d: d.loess.smooth("time", x="depth", weights="w"),
    "lazy integer x": lambda d: d.loess.fit("time", x="ticks").predict([17 * 10**17 + 50]),
    "lazy dates": lambda d: d.loess.fit("time", x="valid").interval(["2003", "2004"]),
    "auto": lambda d: d.loess.smooth("time", span="auto"),
    "trailing": lambda d: d.loess.smooth("time", neighbors=30, center=False),
    "cyclic": lambda d: d.loess.smooth("time", cyclic="1 year"),
    "weights": lambda d: d.loess.fit("time", robust=1).robustness_weights,
    "interval": lambda d: d.loess.fit("time").interval(deriv=1, per="1 year"),
    "at": lambda d: d.loess.fit("time", by="time.quarter").predict(["2003", "2004", "2005"]),
    "other": lambda d: d.loess.fit("time", by="time.quarter").predict(d[20:40]),
    "other x": lambda d: d.loess.fit("time", x="depth").predict(d[20:40]),
    "change": lambda d: d.loess.fit("time").change("2001", "2006", per="10 years"),
    "anomalies": lambda d: d.loess.fit("time").change(slice("2001", "2003"), d[50:]),
    "season": lambda d: d.loess.fit("time", season="1 year", robust=1).seasonal,
    "season on lazy x": lambda d: d.loess.detrend("time", x="valid", season="1 year"),
    "replicates": lambda d: d.loess.smooth("time", replicates="lon", weights="w"),
    "replicates at": lambda d: d.loess.fit("time", replicates=["lon"]).interval(["2003"]),
    "other order": lambda d: d.loess.fit("time", x="depth").interval(kind="simultaneous"),
    "summary": lambda d: d.loess.fit("time", by="time.quarter").summary(),
    "pickled": lambda d: pickle.loads(pickle.dumps(d.loess.fit("time"))).residuals,
    "decompose": lambda d: d.loess.decompose("time").seasonal,
    "lazy decompose": lambda d: d[:, :1, 4:].loess.decompose("time", period=[4, 12]).by_period[4],
}


@pytest.mark.parametrize("chunks", [{"time": 12}, {"lat": 3, "lon": 4}, {"time": 50, "lon": 7}])
@pytest.mark.parametrize("call", CALLS)
def test_lazy_equals_eager(da, call, chunks):
    with dask.config.set(scheduler=refuse):
        lazy = CALLS[call](da.chunk(chunks))
    eager, computed = CALLS[call](da), lazy.compute(scheduler="threads")
    for name in eager if isinstance(eager, xr.Dataset) else [...]:
        assert dask.is_dask_collection(lazy[name].data)
        assert lazy[name].dtype == computed[name].dtype == eager[name].dtype
        assert lazy[name].attrs == eager[name].attrs
    xr.testing.assert_allclose(
        computed, eager, atol=1e-6 if call == "float32" else 1e-10, rtol=1e-9
    )


def test_blocks_stay_bounded():
    steps = dask.array.zeros((20_000, 400, 500), chunks=(10, -1, -1))
    with dask.config.set(scheduler=refuse):
        result = xr.DataArray(steps, dims=("time", "lat", "lon")).loess.smooth("time")
    assert result.chunks[0] == (20_000,)
    assert np.prod(result.data.chunksize) * 8 <= 32 * 2**20


def test_new_chunks_nest_in_the_old():
    steps = dask.array.zeros((20_000, 100, 50), chunks=(500, 18, -1))
    result = xr.DataArray(steps, dims=("time", "lat", "lon")).loess.smooth("time")
    assert result.chunks[1:] == ((3,) * 33 + (1,), (50,))


def test_lazy_data_warn_and_refuse_from_x_alone(da):
    with dask.config.set(scheduler=refuse):
        with pytest.warns(pdloess.LoessWarning, match="repeats the data"):
            da[:48].chunk().loess.smooth("time", by="time.month")
        with pytest.warns(pdloess.LoessWarning, match="lies outside"):
            da.chunk().loess.fit("time").change("1900", "2003")
        negative = da.loess.smooth("time", weights=-da["w"].chunk())
    with pytest.raises(ValueError, match="negative"):
        negative.compute()


def test_many_files(da, tmp_path):
    da = da.reset_coords(drop=True)
    for year, part in da.groupby("time.year"):
        part.to_netcdf(tmp_path / f"{year}.nc")
    with xr.open_mfdataset(sorted(tmp_path.iterdir())) as ds:
        close(ds.loess.detrend("time")["y"], da.loess.detrend("time"))


def test_grouped_dataframe_recipe(rng):
    table = pd.DataFrame({"g": rng.integers(20, size=2000), "x": rng.random(2000)})
    table["y"] = rng.normal(size=2000)

    def add_trend(part):
        return part.assign(trend=part.loess.smooth("y", x="x", by="g"))

    lazy = dd.from_pandas(table, npartitions=5).shuffle("g")
    result = lazy.map_partitions(add_trend, meta={**lazy.dtypes, "trend": float})
    close(result.compute().sort_index()["trend"], add_trend(table)["trend"])


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore:Port 8787")
def test_a_cluster_with_a_cold_cache_and_a_lost_worker(tmp_path, rng):
    da = xr.DataArray(rng.normal(size=(600, 48, 40)), dims=("time", "lat", "lon"))
    with pdloess.set_options(engine="numba"):
        lazy = da.chunk(time=100, lat=1).loess.detrend("time", robust=2)
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        LocalCluster(n_workers=2, env={"NUMBA_CACHE_DIR": str(tmp_path)}, **settings) as cluster,
        Client(cluster) as client,
    ):
        before = set(client.run(os.getpid).values())
        persisted = lazy.persist()
        futures = client.futures_of(persisted.data)
        next(as_completed(futures))
        assert not all(future.done() for future in futures)
        os.kill(min(before), 9)
        result = persisted.compute()
        client.wait_for_workers(2)
        assert set(client.run(os.getpid).values()) != before
    assert list(tmp_path.rglob("*.nbi"))
    close(result, da.loess.detrend("time", robust=2))
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("pdloess")]


@pytest.mark.parametrize("lazy", [("y",), ("x",), ("x", "y"), ("w",)])
@pytest.mark.parametrize("dims", [("lat", "time"), ("time", "lon"), ("lon", "time", "lat")])
@pytest.mark.parametrize("kind", ["f8", "i8", "M8[s]"])
def test_x_that_varies_from_cell_to_cell(da, lazy, dims, kind, rng):
    da = da.reset_coords(drop=True)
    x = rng.integers(10**6, size=[da.sizes[d] for d in dims]).astype(kind)
    eager = {"y": da, "x": xr.DataArray(x, dims=dims), "w": xr.ones_like(da[:, 0])}
    chunked = {name: a.chunk(3 + len(a.dims)) if name in lazy else a for name, a in eager.items()}
    at = np.array([200_000, 700_000]).astype(kind)

    def members(y, x, w):
        fit = y.loess.fit("time", x=x, weights=w, by="time.quarter")
        return fit.fitted, fit.interval(at), fit.change(*at), fit.summary().drop_vars("errors")

    for result, expected in zip(members(**chunked), members(**eager)):
        xr.testing.assert_allclose(result.compute(), expected)


@pytest.mark.parametrize("chunks", [{"time": (50, 0, 46)}, {"lat": (3, 0, 5)}, {"lon": (0, 10)}])
@pytest.mark.parametrize("call", ["smooth", "lazy integer x", "lazy dates", "lazy by", "decompose"])
def test_an_empty_chunk(da, chunks, call):
    xr.testing.assert_allclose(CALLS[call](da.chunk(chunks)).compute(), CALLS[call](da))


def test_sparse_values(da):
    import sparse

    dense = da.reset_coords(drop=True).where(da > 0, 0).reset_coords(drop=True)
    stored = dense.copy(data=sparse.COO.from_numpy(dense.values))
    for data in (stored, stored.chunk(lat=3, time=40)):
        xr.testing.assert_allclose(data.loess.smooth("time").compute(), dense.loess.smooth("time"))


def test_what_only_the_values_can_tell_is_said_when_they_are_computed(da):
    lazy = da[:, 1:2].chunk().loess.detrend("time", kind="multiplicative")
    with pytest.warns(pdloess.LoessWarning, match="not safely positive"):
        lazy.compute()
