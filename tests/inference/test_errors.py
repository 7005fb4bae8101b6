"""What the default error model finds, and what it says."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess

from ..helpers import ar1, close

CO2 = pd.read_csv(
    Path(__file__).parents[2] / "examples/co2.csv",
    comment="#",
    parse_dates=["date"],
    index_col="date",
)["co2"]
T = np.arange(600)


def test_carbon_dioxide_rose():
    fit = CO2.loess.fit(bandwidth="5 years")
    band = fit.interval()["1961":"1998"]
    assert (band["upper"] - band["estimate"]).max() < 1
    assert fit.change("1980", "1990")["pvalue"].item() < 1e-10
    assert 0.3 < fit.summary()["sigma"].item() < 0.7


def test_the_summary_names_what_was_found(rng):
    white = rng.normal(size=600)
    cases = {
        "independent": (white, T),
        "ar1": (ar1(rng, (600,), 0.6), T),
        "cycle": (white + 3 * np.sin(T * 0.7), T),
        "unequal variance": (white * (0.4 + T / 550), T),
        "ties": ((white + np.repeat(rng.normal(size=60), 10)) / np.sqrt(2), T // 10),
    }
    for name, (y, x) in cases.items():
        summary = pdloess.fit(y, x=x).summary()
        assert summary.errors == name and 0.85 < summary.sigma < 1.15


def test_one_repeated_stamp_is_no_cliff(rng):
    y = ar1(rng, (20, 600), 0.6)
    plain, tied = (pdloess.fit(y, x=x).interval().stderr for x in (T, np.where(T == 300, 299, T)))
    np.testing.assert_allclose(tied, plain, rtol=0.05)


def test_a_random_walk_gets_a_warning_and_bounded_bands(rng):
    walks = rng.normal(size=(200, 300)).cumsum(axis=1)
    fit = pdloess.fit(walks)
    with pytest.warns(
        pdloess.LoessWarning, match="of 200 series persist.*cannot be told from trend"
    ):
        band = fit.interval(level=0.9999)
    assert np.mean(["persistent" in found for found in fit.summary().errors]) > 0.75
    assert (band.upper - band.estimate <= np.ptp(walks, axis=1, keepdims=True) * 1.001).all()


def test_time_is_the_index_or_the_coordinate(rng):
    x, y = ar1(rng, (2, 200), 0.7)
    days, order = pd.date_range("2020", periods=200), rng.permutation(200)
    frame = pd.DataFrame({"x": x, "y": y}, days.rename("t"))
    stderr = frame.loess.fit("y", x="x").interval()["stderr"]
    assert (stderr / pdloess.fit(y, x=x).interval().stderr).median() > 1.4
    close(frame.iloc[order].loess.fit("y", x="x").interval()["stderr"], stderr.iloc[order])
    close(frame.to_xarray().loess.fit(x="x").interval()["stderr"], stderr)
    close(
        frame.assign(g=1).set_index("g", append=True).loess.fit("y", x="x").interval()["stderr"],
        stderr,
    )


@pytest.fixture
def ensemble(rng):
    values = ar1(rng, (3, 6, 50), 0.6).transpose(1, 2, 0) + rng.normal(size=(6, 1, 1))
    coords = {"member": list("abcdef"), "year": 1950 + np.arange(50)}
    return xr.DataArray(values, coords, ("member", "year", "site"), "y")


def test_members_are_pooled(ensemble):
    fit = ensemble.loess.fit("year", replicates="member")
    long = ensemble.to_dataframe().reset_index()
    table = long.loess.fit("y", x="year", by="site", replicates="member")
    close(fit.fitted, table.fitted.to_numpy().reshape(ensemble.shape))
    close(table.fitted, long.loess.smooth("y", x="year", by="site"))
    xr.testing.assert_allclose(
        ensemble.loess.detrend("year", replicates="member"), ensemble - fit.fitted
    )
    band = fit.interval([1960, 1990])
    assert band["upper"].dims == ("year", "site") and "member" not in band.coords
    close(band["upper"].T.values.ravel(), table.interval([1960, 1990])["upper"])
    assert fit.change()["pvalue"].dims == ("site",) and (fit.summary()["df"].round(9) == 5).all()
    assert fit.predict(ensemble[:2]).shape == (2, 50, 3)
    split = ensemble.coarsen(member=2).construct(member=("model", "run")).drop_vars("member")
    close(
        split.loess.fit("year", replicates=["run", "model"]).interval([1960, 1990])["upper"],
        band["upper"],
    )
    assert long.loess.smooth(x="year", by="member", replicates="site")["site"].equals(long["site"])


def test_replicates_give_the_jackknife(ensemble):
    da, options = ensemble[..., 0], {"bandwidth": 20, "replicates": "member"}
    fit = da.loess.fit("year", **options)
    without = [da.drop_isel(member=j).loess.fit("year", **options) for j in range(6)]
    for member in (lambda f: f.interval([1950, 1977.5]), lambda f: f.change(1955, 1990)):
        estimates = np.array([member(other)["estimate"] for other in without])
        close(member(fit)["stderr"], estimates.std(axis=0) * np.sqrt(5))


@pytest.mark.filterwarnings("ignore:The residuals.* persist")
def test_one_replicate_is_none(ensemble):
    alone = ensemble[:1].loess.fit("year", replicates="member").interval()["stderr"]
    close(alone[0], ensemble[0].loess.fit("year").interval()["stderr"])


@pytest.mark.filterwarnings("ignore::pdloess.LoessWarning")
def test_a_robust_fit_through_all_kept_rows_has_no_band(rng):
    x, y = rng.random((2, 300, 5))
    sigma = pdloess.fit(y, x=x, axis=1, degree=1, robust=True).summary()["sigma"]
    assert 0.05 < np.isnan(sigma).mean() < 0.4 and np.nanmin(sigma) > 1e-9
