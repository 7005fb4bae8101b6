"""Simulated noise of many kinds, and how well default inference holds on it."""

from typing import NamedTuple

import numpy as np
import pandas as pd
import xarray as xr
from scipy.linalg import toeplitz

import pdloess


class Case(NamedTuple):
    x: np.ndarray
    covariance: np.ndarray
    #: What the default 95% band must cover, in percent, and its most width over an oracle's.
    cover: float = 0
    width: float = np.inf
    options: dict | None = None
    #: A fixed cycle, which is no part of the truth.
    cycle: np.ndarray | float = 0.0
    #: Judge the worst x, not the average.
    worst: bool = False


def ar(n, rho):
    return toeplitz(rho ** np.arange(n))


def arma(n, phi, theta):
    rho = (1 + phi * theta) * (phi + theta) / (1 + 2 * phi * theta + theta**2)
    return toeplitz(np.r_[1, rho * phi ** np.arange(n - 1)])


def from_spectrum(n, density):
    covariances = np.fft.irfft(density(np.linspace(1e-4, np.pi, 16 * n)))[:n]
    return toeplitz(covariances / covariances[0])


def even(n):
    return np.arange(n, dtype=float)


def dates(rho):
    return np.repeat(even(60), 10), np.kron(ar(60, rho), np.ones((10, 10))) + np.eye(600)


def uneven():
    rng = np.random.default_rng(0)
    x = np.sort(np.r_[rng.uniform(0, 100, 300), rng.uniform(100, 400, 100)])
    return x, 0.6 ** np.abs(x - x[:, None])


MONTHS, DAYS = pd.date_range("2000", periods=240, freq="MS"), pd.date_range("2001", periods=1825)
ANNUAL = 3 * np.sin(2 * np.pi * even(240) / 12 + 1)
SUBJECTS = np.kron(np.eye(25), np.ones((12, 12))) + 0.25 * np.eye(300)

TABLE = {
    "Independent, 30": Case(even(30), np.eye(30), 94, 1.2),
    "Independent, 150": Case(even(150), np.eye(150), 94, 1.05),
    "AR(0.4), 30": Case(even(30), ar(30, 0.4), 88),
    "AR(0.6), 150": Case(even(150), ar(150, 0.6), 94, 1.3),
    "AR(-0.5), 150": Case(even(150), ar(150, -0.5), 93, 1.15),
    "ARMA(0.85, -0.45), 600": Case(even(600), arma(600, 0.85, -0.45), 93, 1.25),
    "AR(0.9) plus white, 600": Case(even(600), ar(600, 0.9) + np.eye(600), 93, 1.35),
    "AR(0.6), one x repeated, 300": Case(np.r_[even(150), even(150) + 149], ar(300, 0.6), 93, 1.2),
    "60 dates of 10 rows, with a date effect": Case(*dates(0), 93, 1.2),
    "The same, the effect AR(0.6)": Case(*dates(0.6), 91, 1.4),
    "Annual cycle plus AR(0.3), 240 months": Case(MONTHS, ar(240, 0.3), 93, 1.25, cycle=ANNUAL),
    "The same on numeric x": Case(even(240), ar(240, 0.3), 92, 2, cycle=ANNUAL),
    "The same with `season`": Case(MONTHS, ar(240, 0.3), 93, 1.25, {"season": "1 year"}, ANNUAL),
    "AR(0.7), 1,825 days, cyclic, span 0.25": Case(
        DAYS, ar(1825, 0.7), 93, 1.2, {"cyclic": "1 year", "span": 0.25}
    ),
    "sd from 1 to 5, 200": Case(
        even(200), np.diag(np.linspace(1, 5, 200) ** 2), 91, 1.2, worst=True
    ),
    "Poisson, mean from 1 to 50, 200": Case(
        even(200), np.diag(np.linspace(1, 50, 200)), 91, 1.2, worst=True
    ),
    "25 subjects at 12 visits": Case(
        np.tile(even(12), 25), SUBJECTS, 93, 1.2, {"replicates": np.repeat(even(25), 12)}
    ),
    "10 members of AR(0.6), 100 each": Case(
        np.tile(even(100), 10),
        np.kron(np.eye(10), ar(100, 0.6)),
        93,
        1.25,
        {"replicates": np.repeat(even(10), 100)},
    ),
    "AR(0.6), nine times denser in a quarter": Case(*uneven(), 92, 1.4, worst=True),
}

#: Noise that the model was not built for.
OTHERS = {
    "Independent, 12": Case(even(12), np.eye(12)),
    "Independent, 8 x of 15 rows": Case(np.repeat(even(8), 15), np.eye(120)),
    "Running mean of 3, 300": Case(even(300), toeplitz(np.r_[3, 2, 1, np.zeros(297)] / 3)),
    "Running mean of 12, 600": Case(even(600), toeplitz(np.maximum(1 - even(600) / 12, 0))),
    "AR(2) with a quasi-cycle of 11, 300": Case(
        even(300),
        from_spectrum(300, lambda w: np.abs(np.polyval([0.7, -1.4, 1], np.exp(1j * w))) ** -2),
    ),
    "Long memory, d = 0.2, 600": Case(even(600), from_spectrum(600, lambda w: w**-0.4)),
    "AR(0.95), 150": Case(even(150), ar(150, 0.95)),
    "AR(0.6), sd from 1 to 5, 300": Case(
        even(300), ar(300, 0.6) * np.outer(*[np.linspace(1, 5, 300)] * 2), worst=True
    ),
    "Annual cycle plus white, 48 months": Case(MONTHS[:48], np.eye(48), cycle=ANNUAL[:48]),
}


def draw(name, case, rng, runs):
    """The true curve, and series around it."""
    x = np.asarray(case.x).astype(float)
    if name.startswith("Poisson"):
        return np.diag(case.covariance), rng.poisson(np.diag(case.covariance), (runs, len(x)))
    truth = 2 + (x - x.min()) / np.ptp(x) * ("cyclic" not in (case.options or {}))
    root = np.linalg.cholesky(case.covariance + 1e-9 * np.eye(len(x)))
    return truth, truth + case.cycle + rng.normal(size=(runs, len(x))) @ root.T


def measure(name, case, runs, seed=0, **more):
    """In percent: how often each kind of interval covers, and how often a change is false."""
    rng, options = np.random.default_rng(seed), {"x": case.x, **(case.options or {}), **more}
    truth, y = draw(name, case, rng, runs)
    fit, judged = pdloess.fit(y, **options), np.min if case.worst else np.mean

    def inside(band, values):
        return (band.lower <= values) & (values <= band.upper)

    plain = {k: v for k, v in options.items() if k not in ("robust", "season")}
    hat = pdloess.smooth(np.eye(len(truth)), **plain).T
    oracle = 1.96 * np.sqrt(np.einsum("ij,ij->i", hat @ case.covariance, hat))
    band, x = fit.interval(), np.asarray(case.x)
    a, b = len(x) // 10, -len(x) // 10 - 1
    change = fit.change(x[a], x[b])
    per = "1D" if x.dtype.kind == "M" else 1
    slope = (truth[b] - truth[a]) / ((x[b] - x[a]) / (np.timedelta64(1, "D") if per != 1 else 1))
    fresh = draw(name, case, rng, runs)[1] - (case.cycle if "season" in options else 0)
    return {
        "cover": 100 * judged(inside(band, truth).mean(axis=0)),
        "width": np.mean((band.upper - band.lower) / 2 / oracle),
        "slope": 100 * judged(inside(fit.interval(deriv=1, per=per), slope).mean(axis=0)),
        "prediction": 100 * judged(inside(fit.interval(kind="prediction"), fresh).mean(axis=0)),
        "whole": 100 * inside(fit.interval(kind="simultaneous"), truth).all(axis=1).mean(),
        "false": 100 * (~inside(change, truth[b] - truth[a])).mean(),
    }


def false_changes_against_another_variable(runs, seed=0):
    """In percent, when y and x are unrelated AR(0.6) series along time."""
    rng, root = np.random.default_rng(seed), np.linalg.cholesky(ar(100, 0.6))
    x, y = (
        xr.DataArray(rng.normal(size=(runs, 100)) @ root.T, {"t": even(100)}, ("run", "t"))
        for _ in "xy"
    )
    fit = y.loess.fit("t", x=x, extrapolate="linear")
    return 100 * float((fit.change(-1, 1)["pvalue"] < 0.05).mean())


SIGNALS = {
    "wave": lambda t: 2 * np.sin(2 * np.pi * t),
    "waves": lambda t: 3 * np.sin(6 * np.pi * t),
    "bump": lambda t: 4 * np.exp(-(((t - 0.6) / 0.1) ** 2)),
}


def span_loss(name, case, runs, signal, seed=0, **more):
    """The squared error of span="auto" over that of the best fixed span."""
    options = {"x": case.x, **(case.options or {}), **more}
    options.pop("span", None)
    truth, y = draw(name, case, np.random.default_rng(seed), runs)
    x = np.asarray(case.x).astype(float)
    t = case.x.day_of_year.to_numpy() / 365 if "cyclic" in options else (x - x.min()) / np.ptp(x)
    curve = SIGNALS[signal](t)

    def loss(span):
        return np.mean((pdloess.smooth(y + curve, span=span, **options) - truth - curve) ** 2)

    return loss("auto") / min(map(loss, np.geomspace(0.05, 1, 14)))
