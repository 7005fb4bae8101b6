"""Awkward numbers, through both accessors and on every route."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from ..helpers import close, sample

pytestmark = pytest.mark.usefixtures("route")


@pytest.fixture(params=["pandas", "xarray"])
def wrap(request):
    if request.param == "pandas":
        return lambda x, y: pd.Series(y, pd.Index(x, name="x"))
    return lambda x, y: xr.DataArray(y, {"x": x}, "x")


@pytest.mark.parametrize("span", [0.2, 0.5])
def test_three_distinct_x_give_the_mean_of_each_tie(wrap, span, rng):
    x, y = rng.permutation(np.arange(100) % 3), rng.normal(size=100)
    close(wrap(x, y).loess.smooth(span=span), pd.Series(y).groupby(x).transform("mean"), 1e-12)


@pytest.mark.parametrize("distinct", [1, 50])
def test_masses_of_ties(distinct, rng):
    x, y = rng.integers(distinct, size=400_000), rng.normal(size=400_000)
    means = pd.Series(y).groupby(x).transform("mean")
    close(pdloess.smooth(y, x=x, span=0.01), means, 1e-11)


@pytest.mark.parametrize("span", [0.1, 0.3, 0.5, 0.9])
def test_prediction_between_ties(wrap, span, rng):
    x = np.repeat([0.0, 1.0, 2.0, 3.0], 25)
    fit = wrap(x, 280 + rng.normal(0, 0.1, 100)).loess.fit(span=span)
    close(fit.predict(np.linspace(0, 3, 61)), 280, 0.5)


def test_robust_fit_of_an_exact_line(wrap):
    x = np.arange(20.0)
    fit = wrap(x, 3 - 0.1 * x).loess.fit(robust=True)
    close(fit.fitted, 3 - 0.1 * x, 1e-12)
    close(fit.predict([4.5]), [2.55], 1e-12)
    close(fit.robustness_weights, 1)


@pytest.mark.parametrize("degree", [0, 1, 2])
@pytest.mark.parametrize("span", [0.3, 0.75])
def test_robust_step_is_symmetric(wrap, degree, span):
    step = wrap(np.arange(20), np.repeat([0.0, 1.0], 10))
    result = np.asarray(step.loess.smooth(robust=2, span=span, degree=degree))
    close(result + result[::-1], 1, 1e-9)


def test_a_spike_on_a_constant_vanishes(wrap):
    y = np.where(np.arange(100) == 40, 50.0, 2.0)
    close(wrap(np.arange(100), y).loess.smooth(span=0.3, robust=True), 2, 1e-12)


@pytest.mark.parametrize("seed", range(5))
def test_no_spike_at_a_sharp_bend(wrap, seed):
    rng = np.random.default_rng(seed)
    x = rng.random(200)
    truth = np.tanh(30 * (x - 0.5))
    close(wrap(x, truth + rng.normal(0, 1e-4, 200)).loess.smooth(span=0.1, robust=True), truth, 0.5)


@pytest.mark.parametrize("degree", [1, 2, 3])
def test_filling_a_long_gap(wrap, degree, rng):
    y = 280 + rng.normal(size=365)
    y[150:210] = np.nan
    data = wrap(pd.date_range("2001", periods=365), y)
    result = np.asarray(data.loess.smooth(bandwidth="30D", fill=True, degree=degree))
    assert list(np.flatnonzero(np.isnan(result))) == [179, 180]
    assert np.nanmax(np.abs(result - 280)) < 20 and np.nanmean(np.abs(result - 280)) < 1


def test_rainfall(wrap, rng):
    x, rain = np.arange(200), rng.exponential(5, 200) * (rng.random(200) < 0.05)
    with pytest.warns(pdloess.LoessWarning, match="Robust rounds"):
        assert np.isfinite(wrap(x, rain).loess.smooth(span=0.2, robust=True)).all()
    ratios = np.asarray(wrap(x, rain).loess.detrend(span=0.5, degree=0, kind="multiplicative"))
    assert np.isfinite(ratios).all() and ((ratios == 0) == (rain == 0)).all()
    close(wrap(x, 0.0 * x).loess.detrend(kind="multiplicative", robust=True), 0, 0)


def test_a_ratio_to_a_negative_fit_is_to_the_mean_size(wrap):
    x = np.arange(-10.0, 10) + 0.5
    with pytest.warns(pdloess.LoessWarning, match="not safely positive"):
        ratios = wrap(x, x).loess.detrend(kind="multiplicative")
    close(ratios, x / pdloess.smooth(np.abs(x), degree=0))


@pytest.mark.parametrize("robust", [False, True])
def test_no_wet_day_is_lost(wrap, robust, rng):
    days = pd.date_range("1981", "2020-12-31")
    days = days[days.day_of_year <= 60]
    rain = rng.gamma(0.7, 8, len(days)) * (rng.random(len(days)) < 0.3)
    options = {"by": days.day_of_year, "neighbors": 30, "robust": robust}
    with pytest.warns(pdloess.LoessWarning, match="not safely positive.*groups.*degree 0"):
        ratios = np.asarray(wrap(days, rain).loess.detrend(kind="multiplicative", **options))
    assert ((ratios > 0) == (rain > 0)).all() and ratios.min() == 0 and ratios.max() < 40


def test_steep_growth_keeps_its_own_fit(wrap):
    data = wrap(np.arange(300), np.exp(np.arange(300) / 20))
    close(data.loess.detrend(kind="multiplicative", span=0.1), data / data.loess.smooth(span=0.1))


@pytest.mark.parametrize(("wet", "amounts"), [(0.1, False), (0.3, True), (0.03, True)])
def test_robust_rounds_say_when_they_reject_the_signal(wrap, wet, amounts, rng):
    y = (rng.random(400) < wet) * (rng.gamma(0.7, 8, 400) if amounts else 1.0)
    with pytest.warns(pdloess.LoessWarning, match="Robust rounds rejected") as caught:
        wrap(np.arange(400), y).loess.fit(robust=True).interval()
    assert len(caught) == 1
    wrap(np.arange(400), rng.standard_cauchy(400)).loess.smooth(robust=True)


def test_rounds_and_passes_stop_once_settled():
    y = sample(120)[1]
    close(pdloess.smooth(y, robust=10**9), pdloess.smooth(y, robust=150), 1e-9)
    endless, many = (pdloess.decompose(y, period=6, passes=p).trend for p in (10**9, 900))
    close(endless, many, 1e-11)
    assert np.isfinite(pdloess.decompose(y, period=6, robust=10**9).trend).all()


def test_scales_and_offsets(wrap):
    x, y = sample()
    x = np.round(x * 1e6)
    expected = wrap(x, y).loess.smooth(span=0.3)
    for other in (
        x * 1e-9,
        x * 1e9,
        x.astype(int) + 17 * 10**17,
        x.astype("u8") + np.uint64(2**63),
    ):
        close(wrap(other, y).loess.smooth(span=0.3), expected, 1e-11)
    close(wrap(x, y + 1e6).loess.smooth(span=0.3) - 1e6, expected, 1e-9)


def test_an_unmasked_fill_value_stays_local(wrap):
    x, y = sample(400, "even")
    spoiled = np.where(x == 100, 1e20, y)
    far = np.abs(x - 100) >= 20
    clean = np.asarray(wrap(x, y).loess.smooth(neighbors=40))
    close(np.asarray(wrap(x, spoiled).loess.smooth(neighbors=40))[far], clean[far], 1e-11)
    spoiled[300] = 30
    fit = wrap(x, spoiled).loess.fit(neighbors=40, robust=True)
    assert np.asarray(fit.robustness_weights)[[100, 300]].max() == 0
    close(np.asarray(fit.fitted)[250:], clean[250:], 0.15)


def test_even_dates_are_uneven_once_masked(wrap):
    _, y = sample(100)
    dates, keep = pd.date_range("2001", periods=100), np.r_[:30, 45:100]
    y[30:45] = np.nan
    masked = np.asarray(wrap(dates, y).loess.smooth(span=0.3))
    close(masked[keep], pdloess.smooth(y[keep], x=keep, span=0.3))
    assert np.isnan(masked[30:45]).all()


def test_next_to_no_data(wrap):
    assert wrap(np.empty(0), np.empty(0)).loess.smooth().shape == (0,)
    assert np.isnan(wrap([1, 2, 3], np.full(3, np.nan)).loess.smooth(fill=True)).all()
    for y in ([4.0], [4.0, 7.0]):
        with pytest.warns(pdloess.LoessWarning, match="repeats the data"):
            close(wrap(range(len(y)), y).loess.smooth(robust=True), y)


def test_outside_the_data(wrap):
    x = np.arange(20.0)
    data = wrap(x, np.where((x < 3) | (x > 15), np.nan, 2 * x))
    close(data.loess.smooth(fill=True), data)
    close(data.loess.smooth(fill=True, extrapolate="constant"), np.clip(2 * x, 6, 30))
    close(data.loess.smooth(fill=True, extrapolate="linear"), 2 * x)
    close(data.loess.detrend(fill=True, extrapolate="linear"), 0 * data)


def test_a_row_without_weight_gets_the_fit(wrap):
    x = np.arange(20.0)
    weights = np.where(x == 5, 0, np.where(x == 9, np.nan, 1))
    close(wrap(x, np.where(weights > 0, x, 99)).loess.smooth(weights=weights), x)


def test_min_count(wrap):
    data = wrap(*sample(20))
    assert np.isnan(data.loess.smooth(min_count=21)).all()
    assert np.isfinite(data.loess.smooth(min_count=20)).all()
    trailing = np.asarray(data.loess.smooth(neighbors=9, center=False, min_count=4))
    assert list(np.flatnonzero(np.isnan(trailing))) == [0, 1, 2]
