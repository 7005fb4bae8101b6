"""Short cuts give what the plain route gives."""

from unittest import mock

import numpy as np
import pandas as pd
import pytest

import pdloess
from pdloess.engine.line import masked
from pdloess.fitting import sharing

from ..helpers import close, forced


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
def test_an_even_series_is_folded(options):
    y = np.random.default_rng(0).normal(size=(70_001, 2)).cumsum(axis=0)
    df = pd.DataFrame(y, pd.date_range("2000", periods=len(y), freq="min"))

    def results():
        fit = df.loess.fit(**options)
        slope = fit.predict(deriv=1, per="1min") if options.get("degree") else fit.fitted
        return fit.fitted, df[0].loess.detrend(**options), slope

    def fold(*arguments):
        outcomes.append(real_fold(*arguments))
        return outcomes[-1]

    outcomes, real_fold = [], sharing.fold
    with mock.patch.object(sharing, "fold", fold):
        folded = results()
    assert sum(outcome is not None for outcome in outcomes) >= 2
    with forced("sweep"):
        for actual, expected in zip(folded, results()):
            close(actual, expected, 1e-8)


def test_one_uneven_step_or_gap_is_noticed():
    rng = np.random.default_rng(1)
    x, y = np.arange(70_000.0), rng.normal(size=70_000)
    for data in ((y, x + 0.5 * (x > 2**15)), (np.where(x == 50_000, np.nan, y), x)):
        actual = pdloess.smooth(data[0], x=data[1], neighbors=21)
        with forced("sweep"):
            close(actual, pdloess.smooth(data[0], x=data[1], neighbors=21))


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
    with (
        pdloess.set_options(engine="numba"),
        mock.patch.object(masked, "smooth", wraps=masked.smooth) as spy,
    ):
        actual = verb(y, **options)
    assert spy.called
    with forced("direct"):
        expected = verb(y, **options)
    scale = np.nan_to_num(np.abs(y), posinf=0).max(axis=0) + 1
    close(actual / scale, expected / scale, 1e-8)
