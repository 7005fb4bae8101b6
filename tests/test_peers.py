"""Agreement with R 4.2, whose results are stored in data/, and with statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.nonparametric.smoothers_lowess import lowess

import pdloess

from .helpers import close, sample

INPUTS, FITS, STATISTICS = (
    pd.read_csv(Path(__file__).parent / "data" / f"r_{name}.csv", skipinitialspace=True)
    for name in ("inputs", "fits", "statistics")
)


@pytest.mark.parametrize("r", list(STATISTICS.itertuples()), ids=lambda r: f"{r.degree}-{r.span}")
def test_r(r, route):
    options = {"x": "x", "span": r.span, "degree": r.degree, "rounding": "floor"}
    expected = FITS.filter(like=f"_{r.degree}_{r.span}").rename(columns=lambda c: c.split("_")[0])
    close(INPUTS.loess.smooth("y", **options), expected["plain"], 1e-12)
    close(INPUTS.loess.smooth("y", weights="w", **options), expected["weighted"], 1e-12)
    # R rounds robustness weights to 0 and 1 within 0.001 of the ends.
    close(INPUTS.loess.smooth("y", robust=True, **options), expected["robust"], 1e-6)

    fit = INPUTS.loess.fit("y", errors="independent", **options)
    interval = fit.interval(INPUTS["at"])
    close(interval["estimate"], expected["new"], 1e-12)
    close(interval["stderr"], expected["stderr"], 1e-10)
    close(fit.summary()[["sigma", "df", "enp"]].iloc[0], [r.sigma, r.df, r.trace], 1e-8)


@pytest.mark.parametrize("rounds", [0, 3])
@pytest.mark.parametrize("span", [0.13, 0.5, 1.0])
def test_statsmodels(rounds, span, route):
    x, y = sample(301)
    y[::37] += 3
    expected = lowess(y, x, frac=span, it=rounds, delta=0, return_sorted=False)
    result = pdloess.smooth(y, x=x, span=span, degree=1, robust=rounds, rounding="floor")
    close(result, expected, 1e-11)
    assert np.abs(result - y).max() > 1
