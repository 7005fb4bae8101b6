"""pdloess, through its accessors, beside the fastest peers. Errors are against exact fits."""

import numpy as np
import pandas as pd
import xarray as xr
from fastlowess import Lowess
from skmisc.loess import loess
from statsmodels.tsa.seasonal import STL

from .tools import cube, duration, header, row, series, timed


def fastlowess(x, y, span, rounds=0, **options):
    options |= {"boundary_policy": "noboundary", "scaling_method": "mar"}
    return np.asarray(Lowess(span, iterations=rounds, **options).fit(x, y).y)


def exact(x, y, k, degree, picked, robustness=1.0):
    """Weighted least squares, target by target."""
    fits = []
    for x0 in x[picked]:
        distance = np.abs(x - x0)
        u = distance / np.partition(distance, k - 1)[k - 1]
        root = np.sqrt(np.maximum(0, 1 - u**3) ** 3 * robustness)
        design = np.vander((x - x0) / distance.max(), degree + 1) * root[:, None]
        fits.append(np.linalg.lstsq(design, y * root)[0][-1])
    return np.array(fits)


def errors(s, results, k, degree, **options):
    """The largest error of each result on a sample of rows.

    A robust fit is checked for the weights that pdloess found.
    """
    picked = np.linspace(0, len(s) - 1, 14).astype(int)
    robustness = s.loess.fit(neighbors=k, degree=degree, **options).robustness_weights.to_numpy()
    truth = exact(s.index.to_numpy(), s.to_numpy(), k, degree, picked, robustness)
    return [np.abs(np.asarray(result)[picked] - truth).max() for result in results]


def one_series(n, rounds=0, **peer_options):
    s = series(n)
    x, y = s.index.to_numpy().copy(), s.to_numpy().copy()
    ours, a = timed(lambda: s.loess.smooth(span=0.3, degree=1, robust=rounds))
    peer, b = timed(lambda: fastlowess(x, y, 0.3, rounds, **peer_options))
    return ours, peer, *errors(s, (a, b), int(0.3 * n), 1, robust=rounds)


def scikit_misc(s, bands=False):
    model = loess(s.index.to_numpy().copy(), s.to_numpy().copy(), span=0.75, degree=2)
    model.fit()
    if bands:
        model.predict(s.index.to_numpy().copy(), stderror=True).confidence()
    return model.outputs.fitted_values.copy()


def default():
    s = series(10**6)
    (ours, a), (peer, b) = timed(s.loess.smooth), timed(lambda: scikit_misc(s))
    return ours, peer, *errors(s, (a, b), 750_000, 2)


def bands():
    s = series(5000)
    (ours, a), (peer, b) = (
        timed(lambda: s.loess.fit().interval()),
        timed(lambda: scikit_misc(s, True)),
    )
    return ours, peer, *errors(s, (a["estimate"], b), 3750, 2)


def groups():
    table = series(10**6).reset_index().assign(g=np.tile(np.arange(10_000), 100))
    x, y = table["x"].to_numpy(), table["y"].to_numpy()

    def by_hand():
        out = np.empty(len(table))
        for rows in table.groupby("g").indices.values():
            out[rows] = fastlowess(x[rows], y[rows], 0.3, parallel=False)
        return out

    ours, a = timed(lambda: table.loess.smooth("y", x="x", by="g", span=0.3, degree=1))
    peer, b = timed(by_hand)
    first = table[table["g"] == 0].set_index("x")["y"]
    return ours, peer, *errors(first, (a.to_numpy()[::10_000], b[::10_000]), 30, 1)


def by_cell(da, rounds):
    x = (da["time"] - da["time"][0]).to_numpy() / np.timedelta64(1, "D")

    def smooth(y):
        out, seen = np.full(len(y), np.nan), ~np.isnan(y)
        if seen.any():
            out[seen] = fastlowess(x[seen], y[seen].astype(float), 360.5 / seen.sum(), rounds)
        return out

    return np.apply_along_axis(smooth, da.get_axis_num("time"), da.to_numpy())


def with_xsdba(da, rounds):
    from xsdba.loess import loess_smoothing

    return loess_smoothing(da, f=360 / 1980, d=1, niter=rounds + 1).transpose(*da.dims).to_numpy()


def grid(rounds=0, gaps=0.0, last=False, dtype=float, peer=by_cell, **shape):
    da = cube(gaps=gaps, **shape).astype(dtype)
    if last:
        da = da.transpose(..., "time")
        da = da.copy(data=np.ascontiguousarray(da))
    ours, a = timed(lambda: da.loess.smooth("time", neighbors=360, degree=1, robust=rounds))
    theirs, b = timed(lambda: peer(da, rounds), 0)
    cell = {"lat": 0, "lon": 0}
    seen = da[cell].notnull().to_numpy()
    days = (da["time"] - da["time"][0]).to_numpy() / np.timedelta64(1, "D")
    s = pd.Series(da[cell].to_numpy().astype(float), days)[seen]
    results = [r[cell].to_numpy()[seen] for r in (a, da.copy(data=b))]
    return ours, theirs, *errors(s, results, 360, 1, robust=rounds)


def stl(jumps):
    rng, t = np.random.default_rng(1), np.arange(36_500)
    y = np.sin(t * 2 * np.pi / 365) + t / 20_000 + rng.normal(0, 0.3, len(t))
    s = pd.Series(y, pd.date_range("1920", periods=len(t)))
    options = {"seasonal_jump": 1, "trend_jump": 70, "low_pass_jump": 37} if jumps else {}
    ours, a = timed(lambda: s.loess.decompose(period=365, passes=2))
    peer, b = timed(lambda: STL(y, 365, **options).fit(inner_iter=2))
    truth = STL(y, 365).fit(inner_iter=2).trend
    return ours, peer, np.abs(a.trend - truth).max(), np.abs(b.trend - truth).max()


def stl_cube():
    da = cube(600, 100, 100, masked=False)
    ours, a = timed(lambda: da.loess.decompose("time"))
    peer, b = timed(lambda: np.apply_along_axis(lambda y: STL(y, 12).fit().trend, 0, da.values), 0)
    return ours, peer, float(np.abs(a.trend - xr.DataArray(b, dims=da.dims)).max()), 0.0


ROWS = {
    "series": ("fastlowess", lambda: one_series(10**6)),
    "robust": ("fastlowess", lambda: one_series(10**6, 3)),
    "default": ("scikit-misc", default),
    "exact": ("fastlowess, exact", lambda: one_series(20_000, delta=0.0)),
    "groups": ("fastlowess", groups),
    "cube": ("fastlowess", grid),
    "cube, time last": ("fastlowess", lambda: grid(last=True)),
    "cube, float32": ("fastlowess", lambda: grid(dtype="float32")),
    "cube, float32, time last": ("fastlowess", lambda: grid(dtype="float32", last=True)),
    "cube-robust": ("fastlowess", lambda: grid(rounds=3)),
    "cube-robust, float32, time last": ("fastlowess", lambda: grid(3, dtype="float32", last=True)),
    "cube-gaps": ("fastlowess", lambda: grid(gaps=0.05)),
    "cube-gaps, float32, time last": ("fastlowess", lambda: grid(0, 0.05, True, "float32")),
    "cube of 20 x 40 cells": ("xsdba", lambda: grid(peer=with_xsdba, lat=20, lon=40)),
    "bands": ("scikit-misc", bands),
    "stl": ("statsmodels, exact", lambda: stl(jumps=False)),
    "stl-jumps": ("statsmodels, jumps", lambda: stl(jumps=True)),
    "stl-cube": ("statsmodels, exact", stl_cube),
}


def main(wanted):
    header("Case", "Peer", "pdloess", "Peer's time", "Ratio", "Our error", "Peer's error")
    for name, (peer, measure) in ROWS.items():
        if wanted(name):
            ours, theirs, *both_errors = measure()
            times = duration(ours), duration(theirs), f"{theirs / ours:.1f}x"
            row(name, peer, *times, *(f"{error:.0e}" if error else 0 for error in both_errors))
