"""Every strategy ends alike: gaps, extrapolation, blanks, subtraction and warnings."""

import numpy as np
import pandas as pd
import pytest

import pdloess
from pdloess.engine.plan import Strategy
from pdloess.fitting.slabs import slabs

from .. import reference
from ..helpers import close, forced, planned


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize(
    "options",
    [
        {"neighbors": 61},
        {"neighbors": 8, "degree": 1},
        {"span": 0.002, "kernel": "uniform", "degree": 0},
        {"neighbors": 30, "center": False},
        {"bandwidth": "50min", "degree": 1},
    ],
)
def test_an_even_series_is_folded(options, engine):
    y = np.random.default_rng(0).normal(size=(70_001, 2)).cumsum(axis=0)
    df = pd.DataFrame(y, pd.date_range("2000", periods=len(y), freq="min"))

    def results():
        fit = df.loess.fit(**options)
        slope = fit.predict(deriv=1, per="1min") if options.get("degree") else fit.fitted
        return fit.fitted, df[0].loess.detrend(**options), slope

    with pdloess.set_options(engine=engine), planned() as strategies:
        folded = results()
    assert strategies.count(Strategy.FOLDED) >= 2 and Strategy.SHARED in strategies
    with forced("sweep"):
        for actual, expected in zip(folded, results()):
            close(actual, expected, 1e-8)


def test_one_uneven_step_or_gap_is_noticed(rng):
    x, y = np.arange(70_000.0), rng.normal(size=70_000)
    for values, steps in ((y, x + 0.5 * (x > 2**15)), (np.where(x == 50_000, np.nan, y), x)):
        with planned() as strategies:
            pdloess.smooth(values, x=steps, neighbors=21)
        assert strategies == [Strategy.BATCHES]


@pytest.mark.parametrize("engine", ["numpy", "numba"])
def test_a_fold_follows_the_rules(engine, rng):
    y, rows = rng.normal(size=66_000), np.array([0, 5, 12, 13, 1035, 1036, 65_987, 65_999])
    with pdloess.set_options(engine=engine), planned() as strategies:
        result = pdloess.smooth(y, neighbors=21)
    assert strategies[0] is Strategy.FOLDED
    for row in rows:
        near = np.arange(max(row - 30, 0), min(row + 30, len(y)))
        reference.loess(near, y[near], at=[row], neighbors=21).check(result[[row]])


@pytest.mark.parametrize(
    ("gaps", "options"), [(0, {"span": 0.4, "robust": 2}), (0.1, {"bandwidth": 15.0})]
)
def test_masked_cells_follow_the_rules(gaps, options, rng):
    x, y = rng.uniform(0, 60, 60), rng.normal(size=(64, 60))
    y[rng.random(y.shape) < gaps] = np.nan
    with pdloess.set_options(engine="numba"), planned() as strategies:
        results = pdloess.smooth(y, x=x, degree=1, **options)
    assert strategies == [Strategy.MASKED]
    for values, result in zip(y[::21], results[::21]):
        seen = np.isfinite(values)
        reference.loess(x[seen], values[seen], degree=1, **options).check(result[seen])


@pytest.mark.parametrize("route", ["shared", "numpy shared"])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"extrapolate": "linear", "fill": True},
        {"extrapolate": "constant", "max_gap": 20},
        {"center": False, "min_count": 5},
    ],
    ids=str,
)
def test_shared_cells_end_as_batches_do(route, options, rng):
    x = np.r_[rng.uniform(0, 30, 40), rng.uniform(70, 100, 40), np.nan]
    y, weights = rng.normal(size=(81, 3, 4)), 1.0 * (np.arange(81) % 9 > 0)
    y[9, 0, 0], y[18, 0, 1], y[4, 1, 1], y[:, 2, 2] = np.nan, np.inf, np.nan, np.nan
    options = {"x": x, "axis": 0, "weights": weights, "neighbors": 15, **options}
    at = np.linspace(-20, 120, 29)

    def results():
        fit = pdloess.fit(y, **options)
        slopes = fit.predict(at, deriv=1, per=10)
        return fit.fitted, pdloess.detrend(y, **options), fit.predict(at), slopes

    with forced(route), planned() as strategies:
        shared = results()
    assert set(strategies) == {Strategy.SHARED}
    with forced("direct"):
        for actual, expected in zip(shared, results()):
            close(actual, expected, 1e-8)


@pytest.mark.parametrize("route", ["shared", "numpy shared"])
def test_shared_cells_warn_as_batches_do(route, rng):
    y = rng.normal(size=(5, 30))
    with forced(route):
        with pytest.warns(pdloess.LoessWarning, match="repeats the data"):
            pdloess.smooth(y, neighbors=4)
        with pytest.warns(pdloess.LoessWarning, match="Every target lies outside"):
            pdloess.fit(y).predict([99.0])


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize(
    ("shape", "options"),
    [((70, 200), {}), ((70, 200), {"robust": True}), ((66_000,), {"neighbors": 21})],
)
def test_single_precision_is_subtracted_before_it_is_rounded(shape, options, engine, rng):
    y = (1000 + rng.normal(size=shape)).astype(np.float32)
    with pdloess.set_options(engine=engine):
        close(pdloess.detrend(y, **options), pdloess.detrend(y.astype(float), **options), 5e-7)


@pytest.mark.parametrize("axes", [(0, 1, 2, 3), (3, 0, 1, 2), (1, 3, 0, 2)])
@pytest.mark.parametrize("most", [1, 7, 100, 10**6])
def test_slabs_are_views_that_cover_each_cell_once(axes, most):
    y = np.arange(6 * 10 * 9 * 5.0).reshape(6, 10, 9, 5).transpose(axes)[:, ::-1]
    out = np.zeros_like(y)
    for source, sink in slabs([y, out], most):
        assert source[..., 0].size <= most + 32
        sink += source
    close(out, y, 0)


@pytest.mark.parametrize("verb", [pdloess.smooth, pdloess.detrend])
@pytest.mark.parametrize("options", [{}, {"by": np.arange(300) % 2}, {"center": False}])
@pytest.mark.parametrize("layout", ["C", "F"])
def test_missing_values_are_masked_in_place(verb, options, layout):
    rng = np.random.default_rng(2)
    y, x = np.asarray(rng.normal(size=(300, 9, 19)), order=layout), rng.uniform(0, 300, 300)
    y[rng.random(y.shape) < 0.1], y[:, 0], y[:200, 1, :3], y[7, 2, 2] = (
        np.nan,
        np.nan,
        np.nan,
        np.inf,
    )
    y[:, 3, 3] *= 1e306
    y[(x > 100) & (x < 200), 4, 4], x[5] = np.nan, np.nan
    options |= {"axis": 0, "x": x, "bandwidth": 40, "degree": 1}
    with pdloess.set_options(engine="numba"), planned() as strategies:
        actual = verb(y, **options)
    assert strategies == [Strategy.MASKED]
    with forced("direct"):
        expected = verb(y, **options)
    scale = np.nan_to_num(np.abs(y), posinf=0).max(axis=0) + 1
    close(actual / scale, expected / scale, 1e-8)
