"""Seeded simulations: do bands cover, do tests keep their size, does "auto" choose well?"""

import numpy as np
import pytest

import pdloess

from .. import noises
from ..helpers import ar1, close

pytestmark = pytest.mark.filterwarnings("ignore:The residuals.* persist")

N, RUNS = 400, 1200
X = np.arange(N, dtype=float)
TRUTH = 2 + X / 100


@pytest.fixture(autouse=True)
def _compiled():
    """These make thousands of fits. `test_pinned` shows that NumPy gives the same errors."""
    with pdloess.set_options(engine="numba"):
        yield


def coverage(noise, truth=TRUTH, interval=(), **options):
    band = pdloess.fit(TRUTH + noise, **options).interval(**dict(interval))
    return ((band.lower <= truth) & (truth <= band.upper))[np.isfinite(noise)].mean()


@pytest.mark.parametrize("span", [0.2, 0.75])
def test_independent_noise(span, rng):
    noise = rng.normal(size=(RUNS, N))
    assert 0.935 < coverage(noise, span=span) < 0.975
    assert 0.935 < coverage(noise, 0.01, {"deriv": 1}, span=span) < 0.975
    fresh = TRUTH + rng.normal(size=noise.shape)
    assert 0.935 < coverage(noise, fresh, {"kind": "prediction"}, span=span) < 0.975
    assert (pdloess.fit(noise, span=span).summary().errors == "ar1").mean() < 0.025


def test_weighted_noise(rng):
    weights = rng.lognormal(0, 1, N)
    assert 0.935 < coverage(rng.normal(size=(RUNS, N)) / np.sqrt(weights), weights=weights) < 0.975


def test_gross_outliers(rng):
    clean = rng.normal(size=(400, N))
    noise = clean + (rng.random(clean.shape) < 0.05) * rng.choice([-20, 20], clean.shape)
    assert 0.935 < coverage(noise, robust=True) < 0.975
    robust, plain = pdloess.fit(noise[:50], robust=True), pdloess.fit(clean[:50])
    assert 0.9 < robust.interval().stderr.mean() / plain.interval().stderr.mean() < 1.25


@pytest.mark.parametrize("span", [0.1, 0.3, 0.75])
@pytest.mark.parametrize("errors", ["auto", "ar1"])
def test_correlated_noise(span, errors, rng):
    noise = ar1(rng, (RUNS, N), 0.6)
    assert 0.92 < coverage(noise, span=span, errors=errors) < 0.975
    assert coverage(noise, span=span, errors="independent") < 0.7
    summary = pdloess.fit(noise, span=span, errors=errors).summary()
    close([summary.lag1.mean(), summary.sigma.mean()], [0.6, 1], 0.03)


def test_correlated_noise_with_gaps(rng):
    noise = ar1(rng, (300, N), 0.6)
    noise[rng.random(noise.shape) < 0.3] = noise[:, 150:200] = np.nan
    assert 0.92 < coverage(noise) < 0.975


def test_correlated_noise_at_uneven_spacing(rng):
    x = np.sort(np.r_[rng.uniform(0, 100, 300), rng.uniform(100, 400, 100)])
    root = np.linalg.cholesky(0.6 ** np.abs(x - x[:, None]))
    band = pdloess.fit(rng.normal(size=(RUNS, N)) @ root.T, x=x).interval()
    covered = (band.lower < 0) & (band.upper > 0)
    assert 0.91 < covered[:, :300].mean() < 0.98 and 0.91 < covered[:, 300:].mean() < 0.98


@pytest.mark.parametrize("rho", [0, 0.6])
def test_change_keeps_its_size(rho, rng):
    pvalue = pdloess.fit(ar1(rng, (2000, N), rho)).change(40, 360).pvalue
    assert 0.035 < (pvalue < 0.05).mean() < 0.07


def test_ties_leave_pure_ar1_no_order_to_correlate_along(rng):
    y, x = ar1(rng, (N,), 0.8), X // 2
    assert pdloess.fit(y, x=x).summary().errors == "ar1, ties"
    with pytest.warns(pdloess.LoessWarning, match="x has ties"):
        assert pdloess.fit(y, x=x, errors="ar1").summary().errors == "independent"


def test_row_order_does_not_matter(rng):
    y, order = ar1(rng, (N,), 0.6), rng.permutation(N)
    expected = pdloess.fit(y, span="auto").interval().upper[order]
    close(pdloess.fit(y[order], x=X[order], span="auto").interval().upper, expected)


SIGNALS = {
    "wave": np.sin(X / N * 2 * np.pi) * 2,
    "waves": np.sin(X / N * 6 * np.pi) * 3,
    "bump": 4 * np.exp(-(((X - 250) / 40) ** 2)),
}


@pytest.mark.parametrize("signal", SIGNALS)
@pytest.mark.parametrize("degree", [1, 2])
@pytest.mark.parametrize(("rho", "limit"), [(0, 1.3), (0.6, 1.6)])
def test_automatic_span(signal, degree, rho, limit, rng):
    y = SIGNALS[signal] + ar1(rng, (200, N), rho)

    def error(span):
        return np.mean((pdloess.smooth(y, span=span, degree=degree) - SIGNALS[signal]) ** 2)

    assert error("auto") < limit * min(map(error, np.geomspace(0.04, 1, 25)))


def test_automatic_span_is_chosen_for_each_series_and_resists_outliers(rng):
    y = np.array([TRUTH, SIGNALS["waves"]]) + rng.normal(0, 0.3, (2, N))
    fit = pdloess.fit(y, span="auto")
    spans = fit.summary().span
    assert spans[0] > 2 * spans[1]
    close(fit.fitted[1], pdloess.smooth(y[1], span=spans[1]))
    y[1, ::25] += 40
    close(pdloess.smooth(y[1], span="auto", robust=True), SIGNALS["waves"], 0.5)


@pytest.mark.parametrize(
    "name", [name for name, case in noises.TABLE.items() if len(case.x) < 1500]
)
def test_the_coverage_table(name):
    case = noises.TABLE[name]
    found = noises.measure(name, case, 2000 if len(case.x) <= 300 else 800)
    assert found["cover"] >= case.cover and round(found["width"], 2) <= case.width
    assert min(found["slope"], found["prediction"] + 1) >= case.cover - 1
    assert found["whole"] >= case.cover - 1 and found["false"] <= 101 - case.cover


def test_correlation_runs_along_time_when_x_is_something_else():
    assert noises.false_changes_against_another_variable(1000) < 9
    name = "AR(0.7), 1,825 days, cyclic, span 0.25"
    assert noises.measure(name, noises.TABLE[name], 500)["cover"] >= 93


@pytest.mark.parametrize(
    "name", [n for n in noises.TABLE if "repeated" in n or "date effect" in n or "months" in n]
)
def test_the_automatic_span_on_real_noise(name):
    assert noises.span_loss(name, noises.TABLE[name], 100, "wave") < 1.5


def test_robust_bands_follow_the_size_of_the_noise():
    name = "sd from 1 to 5, 200"
    assert noises.measure(name, noises.TABLE[name], 1000, robust=True)["cover"] >= 91


def test_long_series_are_pooled_and_still_cover(rng):
    noise = ar1(rng, (120, 40_000), 0.7) + rng.normal(size=(120, 40_000))
    fit = pdloess.fit(noise + 3 * np.sin(np.arange(40_000) / 50), span=0.3)
    band, summary = fit.interval(np.linspace(0, 39_999, 30)), fit.summary()
    assert 0.93 < ((band.lower < 0) & (band.upper > 0)).mean() < 0.98
    close(summary.sigma, np.sqrt(2), 0.05)
    assert all("ar1" in found and "cycle" in found for found in summary.errors)


@pytest.mark.parametrize("degree", [0, 1, 2])
def test_bands_of_a_kernel_with_a_hollow_middle(rng, degree):
    y = rng.normal(size=(300, 400))
    band = pdloess.fit(y, kernel=lambda u: u * (1 - u), degree=degree, span=0.3).interval()
    assert 0.93 < np.mean((band.lower < 0) & (band.upper > 0)) < 0.97
