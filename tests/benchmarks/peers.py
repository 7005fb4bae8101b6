"""pdloess, through its accessors, beside the fastest peers. Errors are against exact fits."""

import subprocess
import tempfile

import numpy as np
import pandas as pd
import statsmodels.api as sm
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
        h = np.partition(distance, k - 1)[k - 1]
        u = distance / h
        root = np.sqrt(np.maximum(0, 1 - u**3) ** 3 * robustness)
        design = np.vander((x - x0) / h, degree + 1) * root[:, None]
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


def even():
    from scipy.signal import savgol_filter

    s = series(10**6).set_axis(pd.date_range("2000", periods=10**6, freq="min"))
    y = s.to_numpy().copy()
    ours, a = timed(lambda: s.loess.smooth(neighbors=61))
    peer, _ = timed(lambda: savgol_filter(y, 61, 2))
    return ours, peer, *errors(pd.Series(y, np.arange(1e6)), [a], 61, 2), None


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
    """The peer's work on ready arrays, and how to put its results back."""
    x = (da["time"] - da["time"][0]).to_numpy() / np.timedelta64(1, "D")
    table = da.transpose(..., "time")
    seen = table.notnull().to_numpy()
    cells = [
        (x[s], y[s].astype(float))
        for y, s in zip(*(a.reshape(-1, len(x)) for a in (table.values, seen)))
        if s.any()
    ]

    def labelled(fits):
        out = np.full(table.shape, np.nan)
        out[seen] = np.concatenate(fits)
        return table.copy(data=out)

    return lambda: [fastlowess(x, y, 360.5 / len(x), rounds) for x, y in cells], labelled


def with_xsdba(da, rounds):
    from xsdba.loess import loess_smoothing

    return lambda: loess_smoothing(da, f=360 / 1980, d=1, niter=rounds + 1), lambda fit: fit


def grid(rounds=0, gaps=0.0, last=False, dtype=float, peer=by_cell, bandwidth=None, **shape):
    da = cube(gaps=gaps, **shape).astype(dtype)
    if last:
        da = da.transpose(..., "time")
        da = da.copy(data=np.ascontiguousarray(da))
    window = {"bandwidth": bandwidth} if bandwidth else {"neighbors": 360}
    ours, a = timed(lambda: da.loess.smooth("time", degree=1, robust=rounds, **window))
    work, labelled = peer(da, rounds)
    theirs, b = timed(work, 0)
    if bandwidth:  # the peer has no such window, so the results differ by design
        return ours, theirs, None, None
    cell = {"lat": 0, "lon": 0}
    seen = da[cell].notnull().to_numpy()
    days = (da["time"] - da["time"][0]).to_numpy() / np.timedelta64(1, "D")
    s = pd.Series(da[cell].to_numpy().astype(float), days)[seen]
    results = [r[cell].to_numpy()[seen] for r in (a, labelled(b))]
    return ours, theirs, *errors(s, results, 360, 1, robust=rounds)


def day_of_year(rain):
    """Each side's error is its root mean square distance from the true trend."""
    from xsdba import Grouper
    from xsdba.detrending import LoessDetrend

    rng = np.random.default_rng(1)
    time = xr.date_range("1950", "2099-12-31", calendar="noleap", use_cftime=True)
    rise = xr.DataArray(np.linspace(0, 1, len(time)) ** 2, {"time": time})
    cycle = np.sin(rise["time"].dt.dayofyear * 2 * np.pi / 365)
    truth = ((3 + cycle) * (1 + rise / 3) if rain else 280 + 8 * cycle + 4 * rise).expand_dims(
        cell=40
    )
    da = truth * rng.gamma(0.4, 2.5, truth.shape) if rain else truth + rng.normal(0, 3, truth.shape)
    da.attrs["units"], degree = "mm/d" if rain else "K", int(not rain)
    options = {"by": "time.dayofyear", "group_window": 31, "span": 0.2, "degree": degree}
    theirs = LoessDetrend(Grouper("time.dayofyear", window=31), f=0.2, d=degree, niter=1)
    ours, a = timed(lambda: da.loess.smooth("time", **options))
    peer, b = timed(lambda: theirs.fit(da).ds["trend"], 0)
    return ours, peer, *(float(((trend - truth) ** 2).mean() ** 0.5) for trend in (a, b))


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
    da = cube(600, 20, 50, masked=False)
    ours, a = timed(lambda: da.loess.decompose("time"))
    peer, b = timed(lambda: np.apply_along_axis(lambda y: STL(y, 12).fit().trend, 0, da.values), 0)
    return ours, peer, float(np.abs(a.trend - xr.DataArray(b, dims=da.dims)).max()), 0.0


def in_r(package, setup, call, **columns):
    """The time of an R call on some columns, and its result."""
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(columns).to_csv(f"{folder}/in.csv", index=False)
        program = (
            f"library({package}); attach(read.csv('in.csv')); {setup}; "
            f"time <- system.time(fit <- {call})[[3]]; cat(format(c(time, fit), digits = 17))"
        )
        output = subprocess.run(
            ["Rscript", "-e", program], cwd=folder, capture_output=True, check=True
        )
    time, *fit = map(float, output.stdout.split())
    return time, np.array(fit)


def binomial(n, exactly):
    s = series(n)
    s[:] = 1.0 * np.random.default_rng(1).binomial(1, 1 / (1 + np.exp(-np.sin(8 * s.index))))
    x, y = s.index.to_numpy(), s.to_numpy()
    model = "locfit(y ~ lp(x, nn = 0.3), family = 'binomial'" + ", ev = dat()" * exactly + ")"
    peer, b = in_r(
        "locfit", "invisible()", f"fitted({model})" if exactly else f"predict({model}, x)", x=x, y=y
    )
    ours, a = timed(lambda: s.loess.smooth(span=0.3, family="binomial"))
    picked, truth = np.linspace(0, n - 1, 5).astype(int), []
    for x0 in x[picked]:
        t = (x - x0) / np.sort(np.abs(x - x0))[int(0.3 * n) - 1]
        near = np.abs(t) < 1
        weights = (1 - np.abs(t[near]) ** 3) ** 3
        model = sm.GLM(y[near], np.vander(t[near], 3), sm.families.Binomial(), var_weights=weights)
        truth.append(model.fit(tol=1e-12).predict([0, 0, 1])[0])
    return ours, peer, *(np.abs(np.asarray(fit)[picked] - truth).max() for fit in (a, b))


def quantile():
    """The peer fits every 100th target, on ready windows, and its time is scaled up."""
    s = series(20_000)
    setup = (
        "windows <- lapply(x[seq(1, 20000, 100)], function(x0) {"
        "t <- (x - x0) / sort(abs(x - x0))[6000]; near <- abs(t) < 1; t <- t[near];"
        "list(cbind(1, t), y[near], 0.9, (1 - abs(t)^3)^3, 'fn')})"
    )
    call = "sapply(windows, function(w) do.call(rq.wfit, w)$coefficients[1])"
    peer, b = in_r("quantreg", setup, call, x=s.index, y=s.to_numpy())
    ours, a = timed(lambda: s.loess.smooth(span=0.3, degree=1, quantile=0.9))
    return ours, 100 * peer, np.abs(a.to_numpy()[::100] - b).max(), None


def threshold():
    time = pd.date_range("1991", "2020-12-31")
    da = cube(len(time), 20, 25, masked=False, start="1991", step="D")
    apart = np.abs((time.day_of_year.to_numpy() - np.arange(1, 367)[:, None] + 183) % 366 - 183)
    options = {"cyclic": "1 year", "bandwidth": "15D", "degree": 0, "quantile": 0.9}
    ours, _ = timed(lambda: da.loess.smooth("time", **options))
    peer, _ = timed(lambda: [np.quantile(da.values[days], 0.9, axis=0) for days in apart <= 15], 0)
    return ours, peer, None, None


def scattered(n):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.random((n, 2)), columns=["a", "b"])
    return table.assign(z=np.sin(6 * table["a"]) * table["b"] + rng.normal(0, 0.3, n))


def surface(n, mode):
    from fastloess import Loess

    table, options = scattered(n), {"boundary_policy": "noboundary", "surface_mode": mode}
    x, z = table[["a", "b"]].to_numpy().ravel().copy(), table["z"].to_numpy().copy()
    ours, _ = timed(lambda: table.loess.smooth("z", x=["a", "b"], span=0.3))
    model = Loess(0.3, iterations=0, degree="quadratic", dimensions=2, **options)
    return ours, timed(lambda: model.fit(x, z), 0)[0], None, None


def local_surface():
    from scipy.spatial import cKDTree

    table = scattered(10**6)
    tree = cKDTree(table[["a", "b"]])
    ours, _ = timed(lambda: table.loess.smooth("z", x=["a", "b"], neighbors=100))
    return ours, timed(lambda: tree.query(tree.data, 100, workers=-1), 0)[0], None, None


def maps(masks):
    from scipy.ndimage import convolve

    da = cube(24, 180, 360, masked=False)
    da = da.where(np.random.default_rng(2).random((masks, 180, 360)) > 0.2)
    kernel = np.maximum(1 - (np.hypot(*np.ogrid[-8:9, -8:9]) / 8) ** 3, 0)[None] ** 3
    zeroed, seen = da.fillna(0).to_numpy(), da.notnull().to_numpy() * 1.0
    ours, _ = timed(lambda: da.loess.smooth(["lat", "lon"], bandwidth=8, fill=True))
    return ours, timed(lambda: convolve(zeroed, kernel) / convolve(seen, kernel))[0], None, None


ROWS = {
    "series": ("fastlowess", lambda: one_series(10**6)),
    "robust": ("fastlowess", lambda: one_series(10**6, 3)),
    "default": ("scikit-misc", default),
    "exact": ("fastlowess, exact", lambda: one_series(20_000, delta=0.0)),
    "even": ("SciPy, Savitzky-Golay", even),
    "groups": ("fastlowess", groups),
    "cube": ("fastlowess", grid),
    "cube, float32, time last": ("fastlowess", lambda: grid(dtype="float32", last=True)),
    "cube-robust": ("fastlowess", lambda: grid(rounds=3)),
    "cube-gaps": ("fastlowess", lambda: grid(gaps=0.05)),
    "cube-gaps, bandwidth": ("fastlowess", lambda: grid(gaps=0.05, bandwidth="15 years")),
    "cube of 20 x 40 cells": ("xsdba", lambda: grid(peer=with_xsdba, lat=20, lon=40)),
    "day of year, temperature": ("xsdba", lambda: day_of_year(rain=False)),
    "day of year, rain": ("xsdba", lambda: day_of_year(rain=True)),
    "binomial": ("locfit", lambda: binomial(10**6, exactly=False)),
    "binomial-exact": ("locfit, exact", lambda: binomial(5000, exactly=True)),
    "quantile": ("quantreg", quantile),
    "threshold": ("NumPy", threshold),
    "surface": ("fastloess, exact", lambda: surface(10**4, "direct")),
    "surface-large": ("fastloess", lambda: surface(10**5, "interpolation")),
    "surface-local": ("SciPy, search alone", local_surface),
    "maps, one mask": ("SciPy, mean alone", lambda: maps(1)),
    "maps, a mask each": ("SciPy, mean alone", lambda: maps(24)),
    "bands": ("scikit-misc", bands),
    "stl": ("statsmodels, exact", lambda: stl(jumps=False)),
    "stl-jumps": ("statsmodels, jumps", lambda: stl(jumps=True)),
    "stl-cube": ("statsmodels, exact", stl_cube),
}


def main(wanted):
    header("Case", "Peer", "pdloess", "Peer's time", "Ratio", "Our error", "Peer's error")
    for name, (peer, measure) in ROWS.items():
        if wanted(name):
            try:
                ours, theirs, *both_errors = measure()
            except ModuleNotFoundError, FileNotFoundError, subprocess.CalledProcessError:
                row(name, f"{peer} is not installed")
                continue
            times = duration(ours), duration(theirs), f"{theirs / ours:.{1 + (theirs < ours)}f}x"
            row(name, peer, *times, *map(figure, both_errors))


def figure(error):
    return (
        "" if error is None else f"{error:.3f}" if error > 0.01 else f"{error:.0e}" if error else 0
    )
