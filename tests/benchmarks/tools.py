"""Inputs and instruments for the benchmarks."""

import time
import tracemalloc

import numpy as np
import pandas as pd
import xarray as xr

from ..helpers import SPACINGS


def timed(call, budget=0.7):
    """The best time of several warm calls, and the result."""
    start = time.perf_counter()
    result = call()
    times, deadline = [time.perf_counter() - start], time.perf_counter() + budget
    while len(times) < 3 or time.perf_counter() < deadline:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times[1:]), result


def peak_bytes(call):
    call()
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def series(n, spacing="uniform", seed=1):
    rng = np.random.default_rng(seed)
    x = np.sort(SPACINGS[spacing](rng, n) if isinstance(spacing, str) else spacing(rng, n))
    y = np.sin(np.linspace(0, 8, n)) + rng.normal(0, 0.3, n)
    return pd.Series(y, pd.Index(x, name="x"), name="y")


def cube(steps=1980, lat=90, lon=180, masked=True, gaps=0.0, seed=1, start="1850", step="MS"):
    """Monthly temperatures; a third of the cells are masked, in patches like continents."""
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(steps, lat, lon))
    values += 280 + np.linspace(0, 1.5, steps)[:, None, None] ** 2
    if masked:
        relief = np.sin(np.arange(lat) / 7)[:, None] + np.sin(np.arange(lon) / 11)
        values[:, relief > np.quantile(relief, 2 / 3)] = np.nan
    if gaps:
        values[rng.random(values.shape) < gaps] = np.nan
    months = pd.date_range(start, periods=steps, freq=step)
    return xr.DataArray(values, {"time": months}, ("time", "lat", "lon"), name="tas")


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    row(*cells)
    row(*["---"] * len(cells))


def duration(seconds):
    return f"{seconds:.3g} s" if seconds >= 1 else f"{seconds * 1e3:.3g} ms"
