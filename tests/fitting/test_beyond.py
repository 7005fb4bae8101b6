"""Families, quantiles, held-out fits and outliers."""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import xarray as xr
from numpy.testing import assert_allclose
from scipy.optimize import linprog

import pdloess

from ..helpers import SPACINGS, ar1, close, forced

pytestmark = pytest.mark.filterwarnings("ignore::pdloess.LoessWarning")
FAMILIES = {
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
    "gamma": sm.families.Gamma(sm.families.links.Log()),
}


def draw(rng, family, eta, weights=1):
    if family == "binomial":
        return rng.binomial(weights, 1 / (1 + np.exp(-eta))) / weights
    if family == "poisson":
        return rng.poisson(weights * np.exp(eta)) / weights
    return rng.gamma(2 * weights, np.exp(eta) / 2 / weights)


def window(x, x0, k, degree):
    h = np.sort(np.abs(x - x0))[k - 1]
    t = (x - x0) / h
    return np.vander(t, degree + 1, increasing=True), np.maximum(1 - np.abs(t) ** 3, 0) ** 3, h


def glm(design, y, weights, family):
    kept = weights > 0
    start = np.zeros(design.shape[1])
    start[0] = FAMILIES[family].link(np.average(y, weights=weights))
    with warnings.catch_warnings(action="ignore"):
        model = sm.GLM(y[kept], design[kept], FAMILIES[family], var_weights=weights[kept])
        start = model.fit(start, method="bfgs", maxiter=500, max_start_irls=0).params
        return model.fit(start, method="newton", tol=1e-12, maxiter=300, max_start_irls=0)


def least_loss(design, y, weights, tau):
    """The primal programme: coefficients, and positive and negative residuals."""
    n, p = design.shape
    cost = np.r_[np.zeros(p), tau * weights, (1 - tau) * weights]
    bounds = [(None, None)] * p + [(0, None)] * (2 * n)
    return linprog(cost, A_eq=np.c_[design, np.eye(n), -np.eye(n)], b_eq=y, bounds=bounds).fun


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize(
    ("route", "n", "degree"), [("direct", 300, 3), ("sweep", 300, 1), ("sweep", 30_000, 2)]
)
def test_each_target_is_a_weighted_glm(family, route, n, degree):
    rng = np.random.default_rng(0)
    x, w = rng.lognormal(0, 0.7, n), rng.integers(1, 6, n)
    y = draw(rng, family, 2 * np.sin(2 * np.log(x)), w)
    with forced(route):
        fit = pdloess.fit(y, x=x, weights=w, family=family, neighbors=n // 2, degree=degree)
        fitted, held_out, slope = fit.fitted, fit.held_out, fit.predict(deriv=1)
    for i in np.argsort(x)[np.linspace(0, n - 1, 7).astype(int)]:
        design, kernel, h = window(x, x[i], n // 2, degree)
        beta, link = glm(design, y, kernel * w, family).params, FAMILIES[family].link
        assert_allclose(fitted[i], link.inverse(beta[0]), rtol=1e-6)
        assert_allclose(slope[i], link.inverse_deriv(beta[0]) * beta[1] / h, rtol=1e-5, atol=1e-7)
        beta = glm(design, y, kernel * w * (np.arange(n) != i), family).params
        assert_allclose(held_out[i], link.inverse(beta[0]), rtol=1e-6)


@pytest.mark.parametrize("route", ["direct", "sweep"])
@pytest.mark.parametrize("degree", [1, 2])
def test_against_locfit_and_quantreg(route, degree):
    table = pd.read_csv(Path(__file__).parents[1] / "data" / "r_beyond.csv")
    options = {"x": "x", "neighbors": 80, "degree": degree}
    with forced(route):
        for family in FAMILIES:
            ours = table.loess.smooth(family, family=family, **options)
            assert_allclose(ours, table[f"{family}_{degree}"], rtol=1e-5)
        close(
            table.loess.smooth("gamma", quantile=0.8, **options), table[f"quantile_{degree}"], 1e-8
        )


@pytest.mark.parametrize("family", ["binomial", "poisson"])
@pytest.mark.parametrize("seed", range(4))
def test_sparse_events_give_the_same_answers_in_range_on_both_routes(family, seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(600)) if seed % 2 else rng.integers(90, size=600) / 90
    y = ((rng.random(600) < 0.03) & (x > 0.3)) | (x > 0.8)
    results = []
    for route in ("direct", "sweep"):
        with forced(route):
            results.append(pdloess.fit(y, x=x, family=family, span=0.2).interval())
    close(results[0].estimate, results[1].estimate, 1e-6)
    lower, estimate, upper = (results[1][name] for name in ("lower", "estimate", "upper"))
    assert ((lower >= 0) & (lower <= estimate) & (estimate <= upper) & (lower < upper)).all()
    assert upper.max() <= (1 if family == "binomial" else 1e3)
    assert (estimate[x < 0.1] == 0).all()


def test_a_separated_window_takes_the_mean():
    y = np.arange(100) >= 50
    close(pdloess.smooth(y, family="binomial", span=0.3), pdloess.smooth(y, degree=0, span=0.3))


def test_ties_without_events_do_not_widen_a_band():
    rng = np.random.default_rng(9)
    x = np.maximum(rng.normal(8, 5, 10_000), 0)
    y = draw(rng, "binomial", 0.55 * x - 10.6)
    auto, plain = (
        pdloess.fit(y, x=x, family="binomial", errors=errors).interval([19.0]).stderr
        for errors in ("auto", "independent")
    )
    assert auto < 1.5 * plain


def counts(rng, case, shape):
    x = np.linspace(0, 1, shape[1])
    if case == "rare":
        mean = 0.01 + 0.02 * x
        return "binomial", mean, rng.random(shape) < mean
    mean = np.exp(1 + 1.5 * x)
    if case == "gamma":
        return "gamma", mean, rng.gamma(1, mean, shape)
    factor = {
        "plain": 1,
        "overdispersed": rng.gamma(2, 0.5, shape),
        "correlated": np.exp(0.4 * ar1(rng, shape, 0.7) - 0.08),
    }[case]
    return "poisson", mean, rng.poisson(mean * factor, shape)


@pytest.mark.parametrize("case", ["rare", "plain", "overdispersed", "correlated", "gamma"])
def test_bands_and_changes_cover(case):
    family, mean, y = counts(np.random.default_rng(1), case, (300, 400))
    fit = pdloess.fit(y, family=family)
    band, change, both = fit.interval(), fit.change(80, 320), fit.change(80, [200, 320])
    assert 0.92 < ((band.lower <= mean) & (mean <= band.upper)).mean() < 0.995
    assert (
        np.abs(change.estimate - mean[320] + mean[80]) < change.upper - change.estimate
    ).mean() > 0.9
    assert_allclose(np.median(both.stderr[:, 1] / change.stderr), 1, atol=0.15)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("spacing", ["uniform", "tied", "lognormal"])
@pytest.mark.parametrize("values", ["normal", "whole", "dry"])
def test_quantiles_minimise_the_check_loss(degree, spacing, values):
    rng = np.random.default_rng(2)
    x, y, w = SPACINGS[spacing](rng, 400), rng.normal(size=400), rng.integers(1, 3, 400)
    y = {"normal": 1e3 + y, "whole": np.rint(y), "dry": np.maximum(y - 0.6, 0)}[values]
    with forced("sweep"):
        fit = pdloess.fit(y, x=x, weights=w, quantile=0.7, neighbors=200, degree=degree)
        terms = [np.nan_to_num(fit.predict(deriv=j)) / max(j, 1) for j in range(degree + 1)]
    for i in range(0, 400, 50):
        design, kernel, h = window(x, x[i], 200, degree)
        r = y - design @ [term[i] * h**j for j, term in enumerate(terms)]
        loss = (kernel * w) @ (r * (0.7 - (r < 0)))
        assert_allclose(loss, least_loss(design, y, kernel * w, 0.7), rtol=1e-7)


def test_a_threshold_follows_the_seasons():
    rng, time = np.random.default_rng(3), pd.date_range("1991", "2020-12-31")
    angle = 2 * np.pi * time.day_of_year / 365.25
    s = pd.Series(10 * np.sin(angle) + (3 + 2 * np.cos(angle)) * rng.normal(size=len(time)), time)
    threshold = s.loess.smooth(cyclic="1 year", bandwidth="15D", degree=1, quantile=0.9)
    assert_allclose((s > threshold).groupby(time.quarter).mean(), 0.1, atol=0.012)


def test_several_quantiles_are_labelled_and_never_cross():
    rng, taus = np.random.default_rng(4), [0.52, 0.48, 0.5]
    da = xr.DataArray(rng.normal(size=(60, 2)), {"t": np.arange(60), "c": ["a", "b"]}, name="y")
    expected = np.sort([pdloess.smooth(da.values, axis=0, quantile=q) for q in taus], axis=0)[
        [2, 0, 1]
    ]
    close(pdloess.smooth(da.values, axis=0, quantile=taus), expected)
    ds = xr.Dataset({"y": da.chunk(c=1), "note": 1}).loess.smooth("t", quantile=taus)
    assert ds["y"].chunks and ds["y"].dims == ("quantile", "t", "c") and ds["note"].ndim == 0
    close(ds["y"], expected)
    close(da.loess.detrend("t", quantile=taus), da.values - expected)
    df = da.to_pandas().reset_index()
    table = df.loess.smooth(x="t", quantile=taus)
    assert list(table) == [("t", ""), *((name, q) for name in "ab" for q in taus)]
    fit = df.loess.fit("b", x="t", quantile=taus)
    close(fit.predict([3, 7])[0.48], expected[1, [3, 7], 1])
    close(table["b"], fit.fitted)
    assert len(fit.plot().lines) == 4


@pytest.mark.parametrize(
    "options",
    [
        {"neighbors": 4},
        {"bandwidth": 3.0, "degree": 1, "center": False},
        {"bandwidth": 9.0, "cyclic": 30},
        {"bandwidth": 9.0, "cyclic": 30, "quantile": 0.4, "degree": 1},
        {"bandwidth": 12.0, "center": False, "family": "gamma", "degree": 0},
    ],
)
@pytest.mark.parametrize("route", ["direct", "sweep"])
def test_held_out_is_the_fit_without_the_row(options, route):
    rng = np.random.default_rng(5)
    x, y, w = rng.uniform(0, 50, 70), rng.gamma(2, size=70), rng.uniform(1, 2, 70)
    y[3], w[4] = np.nan, 0
    with forced(route):
        held_out = pdloess.fit(y, x=x, weights=w, **options).held_out
    assert np.isnan(held_out[3])
    for i in range(4, 70, 3):
        # A weight that is next to nothing keeps the window as it is.
        faint = np.where(np.arange(70) == i, 1e-40 * w, w)
        if not np.isnan(held_out[i]):
            close(held_out[i], pdloess.smooth(y, x=x, weights=faint, **options)[i], 1e-6)
    assert np.isnan(held_out).sum() < 6


@pytest.mark.parametrize("options", [{}, {"neighbors": 40, "center": False}, {"robust": True}])
def test_outliers_are_flagged_at_the_stated_rate(options):
    rng = np.random.default_rng(6)
    noise = np.linspace(1, 3, 2000) * rng.normal(size=(40, 2000))
    for level in (0.99, 0.999):
        assert 0.6 < pdloess.fit(noise, **options).outliers(level).mean() / (1 - level) < 1.5
    noise[:, 1000] += 20
    assert pdloess.fit(noise, **options).outliers()[:, 1000].mean() > 0.95


def test_a_trailing_flag_needs_no_later_rows():
    s = pd.Series(np.random.default_rng(7).normal(size=300), dtype="Float64")
    s[[60, 299]], s[20] = 12.0, None
    flags = s.loess.fit(neighbors=50, degree=1, center=False).outliers()
    assert flags.dtype == bool and flags[[60, 299]].all() and flags.sum() < 5
    assert flags[:61].equals(s[:61].loess.fit(neighbors=50, degree=1, center=False).outliers())
    counts = xr.DataArray(np.random.default_rng(8).poisson(2, 500), dims="t")
    counts[200] = 15
    flags = counts.chunk().loess.fit(family="poisson").outliers()
    assert np.flatnonzero(flags).tolist() == [200]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"family": "binomial"}, "y holds 2.0"),
        ({"family": "gamma"}, "y holds 0.0"),
        ({"family": "normal"}, "'normal' is not valid"),
        ({"quantile": [0.5, 1.5]}, "quantile=1.5"),
        ({"quantile": 0.5, "family": "gamma"}, "only one"),
        ({"quantile": 0.5, "degree": 3}, "degrees 0 to 2"),
        ({"family": "poisson", "robust": True}, "Drop robust"),
        ({"quantile": 0.5}, "no error model"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        pdloess.fit(np.arange(20.0), **options).interval()


def test_shares_may_be_out_by_rounding_but_not_percentages(rng):
    shares = rng.integers(0, 5, 60).astype(np.float32) / 4
    rounded = np.select([shares == 1, shares == 0], [np.float32(1.0000001), -1e-7], shares)
    assert rounded.max() > 1
    fits = [pdloess.fit(y, family="binomial") for y in (rounded.astype(np.float32), shares)]
    close(fits[0].interval().upper, fits[1].interval().upper, 0)
    with pytest.raises(ValueError, match="Divide percentages by 100"):
        pdloess.smooth(100 * shares, family="binomial")
