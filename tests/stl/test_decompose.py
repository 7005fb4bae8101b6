import numpy as np
import pandas as pd
import pytest
import xarray as xr
from statsmodels.tsa.seasonal import MSTL, STL

import pdloess

from ..helpers import close, forced


def signal(n, *periods, seed=0):
    t = np.arange(n)
    noise = np.random.default_rng(seed).standard_t(4, n) * 0.2
    return 50 + np.sin(t / n * 5) * 3 + sum(np.sin(2 * np.pi * t / p) for p in periods) + noise


def agree(ours, theirs):
    pairs = zip((ours.trend, ours.seasonal, ours.residuals), theirs)
    for mine, expected in pairs:
        close(mine, expected, 1e-6 * np.ptp(expected))


@pytest.mark.parametrize(
    ("n", "period", "options"),
    [
        (150, 12, {}),
        (40, 12, {}),
        (151, 7, {"robust": True}),
        (200, 2, {"robust": False}),
        (200, 4, {"robust": True}),
        (150, 12, {"seasonal": 35, "trend": 201, "low_pass": 15}),
        (150, 12, {"seasonal_degree": 0, "trend_degree": 0, "low_pass_degree": 0}),
        (9000, 6, {}),
    ],
)
def test_agrees_with_statsmodels(n, period, options, stl_route):
    y = signal(n, period)
    theirs = STL(y, period, **{k.replace("degree", "deg"): v for k, v in options.items()}).fit()
    ours = pdloess.decompose(y, period=period, **options)
    agree(ours, (theirs.trend, theirs.seasonal, theirs.resid))
    close(ours.robustness_weights, theirs.weights, 1e-5)


@pytest.mark.parametrize(("n", "period"), [(200, 2), (37, 12), (22, 7)])
def test_rounding_does_not_decide_robust_weights(n, period, rng):
    # Here the median residual collapses, and statsmodels' own result turns on its rounding errors.
    y = signal(n, period)
    trends = [
        pdloess.decompose(y + rng.normal(0, 1e-14, n), period=period, robust=True).trend
        for _ in range(3)
    ]
    close(np.ptp(trends, axis=0), 0, 1e-5)


def test_passes_and_rounds():
    y = signal(150, 12)
    theirs = STL(y, 12, robust=True).fit(inner_iter=1, outer_iter=3)
    ours = pdloess.decompose(y, period=12, passes=1, robust=3)
    agree(ours, (theirs.trend, theirs.seasonal, theirs.resid))


@pytest.mark.parametrize("robust", [False, True])
def test_several_periods(robust):
    y = signal(1500, 24, 168)
    theirs = MSTL(y, periods=(24, 168), stl_kwargs={"robust": robust}).fit()
    hourly = pd.Series(y, pd.date_range("2020", periods=len(y), freq="h"))
    ours = hourly.loess.decompose(period=["7D", 24], robust=robust)
    agree(ours, (theirs.trend, theirs.seasonal.sum(axis=1), theirs.resid))
    close(np.array([ours.by_period[24], ours.by_period["7D"]]).T, theirs.seasonal, 1e-6)


def test_periodic():
    y = signal(130, 12)
    seasonal = pdloess.decompose(y, period=12, seasonal="periodic").seasonal
    close(seasonal[12:], seasonal[:-12], 1e-12)
    close(seasonal, np.sin(2 * np.pi * np.arange(130) / 12), 0.3)


MONTHS = pd.date_range("1990", periods=120, freq="MS")


@pytest.mark.parametrize(
    ("x", "period"),
    [
        (MONTHS, None),
        (MONTHS + pd.offsets.MonthEnd(), None),
        (MONTHS + pd.to_timedelta(MONTHS.days_in_month / 2, "D"), "1 year"),
        (MONTHS.to_period(), None),
        (MONTHS.tz_localize("Europe/Berlin"), None),
        (xr.date_range("1990-01-16", periods=120, freq="30D", calendar="360_day"), None),
        (xr.date_range("1990", periods=120, freq="ME", calendar="noleap"), "12 months"),
        (pd.date_range("1800", periods=120, freq="YS"), "12 years"),
        (pd.date_range("2021-02-01", periods=120, tz="Europe/Berlin"), "12D"),
        (pd.date_range("2021-03-26", periods=120, freq="h", tz="Europe/Berlin"), 12),
        (pd.date_range("2021", periods=120, freq="28D"), 12),
        (pd.Index(np.round(1990 + np.arange(120) / 12, 3)), 12),
    ],
)
def test_absent_rows_are_missing_values_on_any_grid(x, period, rng):
    y = signal(120, 12)
    y[[0, 1, 30, 31, 32, 33, 77, 119]] = np.nan
    expected = pdloess.decompose(y, period=12)
    assert list(np.flatnonzero(np.isnan(expected.trend + expected.seasonal))) == [0, 1, 119]
    assert (np.isnan(expected.residuals) == np.isnan(y)).all()
    rows = rng.permutation(np.flatnonzero(np.isfinite(y)))
    for data in (pd.Series(y, x).iloc[rows], xr.DataArray(y, {"t": x}, "t")[rows]):
        parts = data.loess.decompose(period=period)
        close(parts.trend, expected.trend[rows])
        close(parts.seasonal, expected.seasonal[rows])


def test_quarters_are_inferred():
    s = pd.Series(signal(40, 4), pd.date_range("2000", periods=40, freq="QS"))
    assert list(s.loess.decompose().by_period) == [4]


@pytest.mark.parametrize("options", [{}, {"robust": True}, {"seasonal": "periodic"}])
def test_gaps_are_filled_and_an_unseen_phase_spoils_nothing(options, stl_route, rng):
    t = np.arange(240)
    truth = t / 50 + np.sin(2 * np.pi * t / 12)
    y = truth + rng.normal(0, 0.05, 240)
    y[(t % 12 == 6) | (rng.random(240) < 0.1) | ((t > 100) & (t < 110))] = np.nan
    parts = pdloess.decompose(y, period=12, **options)
    close((parts.trend + parts.seasonal)[3:-3], truth[3:-3], 0.25)
    close(parts.trend[3:-3], t[3:-3] / 50, 0.1)


@pytest.mark.parametrize("options", [{}, {"robust": 2}, {"period": [4, 12]}])
def test_a_grid_equals_its_cells(options):
    y = np.array([signal(90, 12, seed=seed) for seed in range(50)])
    y[3] = y[4, :20] = y[5, 40:44] = np.nan
    options = {"period": 12, **options}
    with forced("shared"):
        parts = xr.DataArray(y.T, dims=("t", "cell")).loess.decompose("t", **options)
    for cell in (0, 3, 4, 5, 49):
        with forced("direct"):
            alone = pdloess.decompose(y[cell], **options)
        for name in ("trend", "seasonal", "residuals", "robustness_weights"):
            close(getattr(parts, name)[:, cell], getattr(alone, name), 1e-8)


def test_groups_and_short_series():
    frames = [
        pd.DataFrame({"g": g, "t": MONTHS[start:stop], "y": signal(stop - start, 12) * scale})
        for g, start, stop, scale in [("a", 0, 120, 1e20), ("b", 7, 70, 1), ("c", 3, 26, 1)]
    ]
    table = pd.concat(frames).sample(frac=1, random_state=0)
    with pytest.warns(
        pdloess.LoessWarning, match="under two periods of data in group 'c'"
    ) as caught:
        parts = table.loess.decompose(x="t", by="g")
    assert len(caught) == 1 and parts.trend["t"].equals(table["t"])
    assert parts.trend["y"][table["g"] == "c"].isna().all()
    alone = frames[1].loess.decompose("y", x="t")
    close(parts.seasonal["y"][table["g"] == "b"].sort_index(), alone.seasonal)


DAYS = pd.date_range("2020", periods=400)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (DAYS, {}, "period is needed"),
        (DAYS, {"period": "36h"}, "1.5 steps"),
        (DAYS, {"period": 7, "trend": "3D"}, "too short"),
        (DAYS, {"period": 7, "kind": "log"}, "kind='log'"),
        (DAYS, {"period": 7, "extrapolate": "linear"}, "extrapolate='linear'"),
        (DAYS, {"period": 1}, "period=1"),
        (DAYS, {"period": [7, "7D"]}, "repeats"),
        (DAYS, {"period": 7, "seasonal": 8}, "seasonal=8 is even"),
        (DAYS, {"period": 7, "seasonal": [7, 9]}, "does not match"),
        (DAYS, {"period": 7, "trend": 5}, "trend=5.*exceed the period"),
        (DAYS, {"period": 7, "trend_degree": 2}, "trend_degree=2"),
    ],
)
def test_refusals(x, options, message):
    with pytest.raises(ValueError, match=message):
        pd.Series(1.0, x).loess.decompose(**options)
