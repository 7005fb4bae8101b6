"""Default errors and spans on varied series, as stored in ``tests/data/pinned.csv``.

The simulations show that the error model is about right. These values show that it has not moved.
After a change that is meant to move them, write them anew with
``python -m tests.inference.test_pinned``, and say so in the changelog.
"""

import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import pdloess

STORED = Path(__file__).parents[1] / "data" / "pinned.csv"


def examples():
    """Return y and the options of each series."""
    random = np.random.RandomState(0)  # unlike a Generator, its stream never changes

    def noise(n, rho=0.0):
        values = random.normal(size=n)
        for i in range(1, n):
            values[i] = rho * values[i - 1] + np.sqrt(1 - rho**2) * values[i]
        return values

    def wave(n, cycles=1.5):
        return np.sin(np.linspace(0, 2 * np.pi * cycles, n))

    months = pd.date_range("1990", periods=240, freq="MS")
    annual = 3 * np.sin(np.arange(240) * np.pi / 6)
    dates, subjects = np.divmod(np.arange(480), 8)
    weights = random.lognormal(size=300)
    uneven = np.sort(random.lognormal(size=400))
    spikes = 15 * (random.random_sample(250) < 0.04)
    angles = random.uniform(0, 360, 300)
    gappy = np.where(np.arange(500) % 170 < 130, wave(500) + noise(500, 0.4) / 2, np.nan)
    doubtful = np.random.RandomState(1).normal(size=100)
    return {
        "independent": (wave(150) + noise(150) / 2, {}),
        "short": (wave(16, 0.5) + noise(16) / 4, {"degree": 1}),
        "correlated": (wave(600) + noise(600, 0.7), {}),
        "clear waves": (wave(300, 5) + noise(300, 0.8) / 2, {}),
        "random walk": (np.cumsum(noise(400)), {}),
        "weighted and correlated": (noise(300, 0.7) / np.sqrt(weights), {"weights": weights}),
        "unequal variance": (wave(300) + noise(300) * np.linspace(0.2, 2, 300), {}),
        "uneven x": (np.log(uneven) + noise(400, 0.5) / 2, {"x": uneven}),
        "gaps": (gappy, {}),
        "ties": (wave(60)[dates] + noise(60)[dates] / 2 + noise(480), {"x": dates}),
        "replicates": (
            wave(60)[dates] + noise(8)[subjects] + noise(480) / 2,
            {"x": dates, "replicates": subjects},
        ),
        "annual cycle": (annual + wave(240) + noise(240, 0.3), {"x": months}),
        "season": (annual + wave(240) + noise(240, 0.3), {"x": months, "season": "1 year"}),
        "robust": (wave(250) + noise(250) / 3 + spikes, {"robust": True}),
        "cyclic": (np.sin(np.radians(angles)) + noise(300), {"x": angles, "cyclic": 360}),
        "counts": (random.poisson(5 * np.exp(wave(200))), {"family": "poisson"}),
        "long": (wave(20_000, 3) + noise(20_000, 0.6), {}),
        # Waves that could also pass for persistent noise.
        "brief waves": (wave(50, 4) + 0.5 * doubtful[:50], {}),
        "faint waves": (wave(100, 4) + 0.8 * doubtful, {}),
    }


def measure(y, options):
    """Return what the default error model and the automatic span make of one series."""
    with warnings.catch_warnings(action="ignore", category=pdloess.LoessWarning):
        fit = pdloess.fit(y, **options)
        summary, stderr = fit.summary(), fit.interval(grid=5).stderr
        values = {name: float(summary[name]) for name in ("df", "sigma")}
        values |= {"first": stderr[0], "middle": stderr[2], "change": float(fit.change().stderr)}
        values["span"] = float(pdloess.fit(y, span="auto", **options).summary().span)
    return values | {"errors": str(summary.errors)}


@pytest.mark.parametrize("engine", ["numpy", "numba"])
@pytest.mark.parametrize("name", examples())
def test_default_errors_and_spans_have_not_moved(name, engine):
    stored = pd.read_csv(STORED, index_col=0).loc[name].to_dict()
    with pdloess.set_options(engine=engine):
        found = measure(*examples()[name])
    assert found.pop("errors") == stored.pop("errors")
    assert found == pytest.approx(stored, rel=1e-6)


if __name__ == "__main__":
    table = {name: measure(*example) for name, example in examples().items()}
    pd.DataFrame.from_dict(table, orient="index").to_csv(STORED, float_format="%.10g")
