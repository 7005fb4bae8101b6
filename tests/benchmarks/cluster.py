"""Detrend a 30 GB cube, generated lazily, on two workers with 2 GB each."""

import resource
import time

import dask.array
import pandas as pd
import xarray as xr
from distributed import Client, LocalCluster

from .tools import header, row

SHAPE = (1980, 1000, 1900)
CHUNKS = {"whole series": (-1, 10, 190), "chunked along time": (12, 250, -1)}


def peak_resident_bytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def main(wanted):
    header("Input", "Size", "Time", "Throughput", "Peak memory of a worker", "Workers restarted")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": "2GB"}
    for name, chunks in CHUNKS.items():
        if not wanted(name):
            continue
        values = dask.array.random.default_rng(0).random(SHAPE, chunks=chunks)
        months = pd.date_range("1850", periods=SHAPE[0], freq="MS")
        da = xr.DataArray(values, {"time": months}, ("time", "lat", "lon"))
        with LocalCluster(n_workers=2, threads_per_worker=1, **settings) as c, Client(c) as client:
            workers, start = set(client.nthreads()), time.perf_counter()
            da.loess.detrend("time", bandwidth="15 years").var(skipna=False).compute()
            seconds, peaks = time.perf_counter() - start, client.run(peak_resident_bytes)
        size, peak = da.nbytes / 1e9, max(peaks.values()) / 1e9
        figures = (
            f"{size:.0f} GB",
            f"{seconds:.0f} s",
            f"{size / seconds:.2f} GB/s",
            f"{peak:.2f} GB",
        )
        row(name, *figures, len(workers - set(peaks)))
