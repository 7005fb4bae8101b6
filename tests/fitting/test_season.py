import numpy as np
import pandas as pd
import pytest

import pdloess
from pdloess.engine.segments import Points
from pdloess.fitting.harmonics import Harmonics

from ..helpers import close
from ..inference.test_errors import CO2


def wave(phase):
    return 3 * np.sin(2 * np.pi * phase + 1) + np.cos(6 * np.pi * phase)


@pytest.mark.parametrize("window", [{}, {"bandwidth": 5}, {"neighbors": 40}, {"span": "auto"}])
def test_a_line_and_a_wave_are_recovered_on_any_spacing(window, route, rng):
    x = rng.uniform(0, 77, 400)
    y = np.where(np.arange(400) % 9 == 4, np.nan, 5 + x / 10 + wave(x / 10))
    inside = (x >= x[np.isfinite(y)].min()) & (x <= x[np.isfinite(y)].max())
    fit = pdloess.fit(y, x=x, season=10, fill=True, **window)
    close(fit.fitted[inside], 5 + x[inside] / 10, 1e-6)
    close(fit.seasonal[inside], wave(x / 10)[inside], 1e-6)
    close(fit.residuals, 0 * y, 1e-6)
    close(pdloess.detrend(y, x=x, season=10, **window), 0 * y + wave(x / 10), 1e-6)


def test_it_solves_the_backfitting_equations(rng):
    x, weights = np.sort(rng.uniform(0, 60, 200)), rng.random(200) + 0.2
    y = np.sin(x / 9) + wave(x / 7) + rng.normal(size=200)
    options = {"x": x, "weights": weights, "bandwidth": 20}
    rest = np.eye(200) - pdloess.smooth(np.eye(200), **options).T
    waves = np.transpose([f(2 * np.pi * h * x / 7) for h in range(1, 7) for f in (np.sin, np.cos)])
    centred = (waves - np.average(waves, 0, weights)).T * weights
    term = waves @ np.linalg.solve(centred @ rest @ waves, centred @ rest @ y)
    fit = pdloess.fit(y, season=7, errors="independent", **options)
    close(fit.seasonal, term, 1e-6)
    close(fit.fitted, pdloess.smooth(y - term, **options), 1e-6)
    close(fit.summary().enp, 212 - np.trace(rest))


def test_the_last_slope_of_carbon_dioxide():
    fits = (CO2.loess.fit(bandwidth="5 years", season=season) for season in (None, "1 year"))
    bent, true = (fit.predict(CO2.index[-1:], deriv=1, per="1 year").item() for fit in fits)
    assert bent < 0.5 and 1.2 < true < 1.9


def test_cycles_follow_the_calendar_and_the_clock():
    hours = pd.date_range("2019", "2023", freq="5h", tz="Europe/Berlin")
    local = hours.tz_localize(None)
    year = (local.day_of_year - 1 + local.hour / 24) / (365 + local.is_leap_year)
    s = pd.Series(7 + wave(year.to_numpy()) + wave(local.hour.to_numpy() / 24), hours)
    close(s.loess.smooth(season=["1 year", "1D"]), 7, 1e-6)


def test_outliers_bend_neither_part(rng):
    t = np.arange(240)
    y = t / 50 + wave(t / 12) + rng.normal(0, 0.1, 240)
    y[[30, 42, 150, 239]] += 30
    fit = pdloess.fit(y, season=12, robust=True)
    close(fit.fitted, t / 50, 0.1)
    close(fit.seasonal, wave(t / 12), 0.1)


def test_each_group_and_cell_has_its_own(rng):
    t = np.arange(150)
    y = wave(t / 12) * np.arange(9)[:, None] + rng.normal(size=(9, 150))
    y[2, :110] = y[3] = y[4, t % 12 < 5] = np.nan
    together = pdloess.fit(y, season=12, by=t // 100 * 0)
    for cell in (0, 2, 3, 4, 8):
        alone = pdloess.fit(y[cell], season=12)
        close(together.seasonal[cell], alone.seasonal, 1e-6)
        close(together.interval().upper[cell], alone.interval().upper, 1e-5)
    assert np.nanmax(np.abs(together.fitted[4])) < 12


def test_a_brief_record_warns():
    with pytest.warns(pdloess.LoessWarning, match="under two cycles"):
        assert np.isfinite(pdloess.smooth(wave(np.arange(15) / 12), season=12)).all()
    close(pdloess.fit(np.arange(30.0) % 7).seasonal, 0)


@pytest.mark.parametrize("compiled", [False, True])
def test_harmonics_equal_an_explicit_regression(compiled, rng):
    counts, most = np.array([200, 31]), np.array([6, 2])
    angles = [rng.uniform(0, 2 * np.pi, 231) for _ in range(2)]
    angles[0][0] = np.pi
    y, weight = rng.normal(size=231), rng.uniform(0.5, 1, 231)
    harmonics = Harmonics(Points.from_counts(y, counts), angles, most, compiled)
    assert harmonics.prepare(weight).tolist() == [24, 8]
    found = np.zeros(231)
    harmonics.add(harmonics.regress(y * weight), found)
    for own, count in zip((slice(200), slice(200, None)), most):
        waves = [
            f(j * a[own]) for a in angles for j in range(1, count + 1) for f in (np.cos, np.sin)
        ]
        design, root = np.column_stack([*waves, np.ones(len(y[own]))]), np.sqrt(weight[own])
        b = np.linalg.lstsq(design * root[:, None], y[own] * root)[0]
        close(found[own], design[:, :-1] @ b[:-1], 1e-11)
