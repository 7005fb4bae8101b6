"""Whatever one series holds, the others' results stay as they are. Scaling scales the results."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pdloess

from ..helpers import BATCH_ROUTES, ROUTES, close, forced, sample

pytestmark = pytest.mark.filterwarnings("ignore::pdloess.LoessWarning")

BIG, N = np.finfo(float).max, 90
rngs = st.integers(0, 2**32).map(np.random.default_rng)
fills = st.sampled_from([-BIG, BIG, 1e300, 1e155, 1e-165, 5e-324, 9.969e36, 0.0, np.nan, np.inf])
hostile_weights = st.sampled_from([1.0, 0.0, 5e-324, 1e-310, 1e-300, 1e160, BIG])
shares = st.sampled_from([0.02, 0.5, 1.0])
options = st.fixed_dictionaries(
    {"span": st.sampled_from([0.1, 0.6, "auto"]), "degree": st.integers(0, 2)},
    optional={"robust": st.just(2), "fill": st.just(True), "kernel": st.just("gaussian")},
)


def members(fit, at):
    tables = fit.interval(), fit.interval(at, kind="prediction"), fit.change(*at), fit.summary()
    fields = [values for table in tables for name, values in table.items() if name != "errors"]
    return [fit.fitted, fit.residuals, *fields]


@given(
    rngs,
    fills,
    shares,
    hostile_weights,
    shares,
    options,
    st.sampled_from(ROUTES + BATCH_ROUTES),
    st.data(),
)
def test_a_hostile_cell(rng, fill, filled, weight, weighted, settings, route, more):
    cells, x = more.draw(st.sampled_from([2, 9, 35])), np.sort(rng.random(N))
    y, weights = rng.normal(size=(cells, N)), rng.random((cells, N)) + 0.1
    weights = more.draw(st.sampled_from([None, weights]))
    bad, at = int(rng.integers(cells)), x[[10, 70]] + 1e-4
    with forced(route):
        expected = members(pdloess.fit(y, x=x, weights=weights, **settings), at)
        y[bad, rng.random(N) < filled] = fill
        if weights is not None:
            weights[bad, rng.random(N) < weighted] = weight
        results = members(pdloess.fit(y, x=x, weights=weights, **settings), at)
    for result, clean in zip(results, expected):
        np.testing.assert_allclose(np.delete(result, bad, 0), np.delete(clean, bad, 0), 1e-6, 1e-8)


@given(
    rngs,
    fills,
    shares,
    st.sampled_from([2, 40]),
    st.integers(0, 2),
    st.sampled_from(ROUTES + BATCH_ROUTES),
)
def test_a_hostile_cell_in_a_decomposition(rng, fill, filled, cells, rounds, route):
    y, bad = rng.normal(size=(cells, N)), int(rng.integers(cells))
    with forced(route):
        clean = pdloess.decompose(y, period=6, robust=rounds)
        y[bad, rng.random(N) < filled] = fill
        parts = pdloess.decompose(y, period=6, robust=rounds)
    for name in ("trend", "seasonal", "robustness_weights"):
        close(*(np.delete(getattr(p, name), bad, 0) for p in (parts, clean)), 1e-8)


STEPS = np.arange(N) ** 2 // 7 + np.arange(N)
SENTINELS = {
    "integers": (17 * 10**17 + STEPS, -(2**63), {}),
    "small integers": (STEPS, -(2**63), {}),
    "integers in a cycle": (STEPS, -(2**63), {"cyclic": 100.5}),
    "floats": (STEPS * 1.0, -BIG, {}),
    "dates": (np.datetime64("2024", "us") + STEPS, np.datetime64("0001-01-01", "us"), {}),
    "days in a year": (
        np.datetime64("2024", "s") + STEPS * 86_400,
        np.datetime64(-(2**62), "s"),
        {"cyclic": "1 year"},
    ),
}


@pytest.mark.parametrize("count", [1, N])
@pytest.mark.parametrize("kind", SENTINELS)
def test_a_sentinel_x(kind, count, route):
    (x, sentinel, extra), y = SENTINELS[kind], sample(N)[1]
    spoiled = np.where(np.arange(N) < count, sentinel, x)
    alone = pdloess.fit(y, x=x, span=0.3, **extra)
    groups = pdloess.fit(
        np.r_[y, y], x=np.r_[spoiled, x], by=np.repeat([0, 1], N), span=0.3, **extra
    )
    cells = pdloess.fit([y, y], x=np.array([spoiled, x]), span=0.3, **extra)
    close(groups.fitted[N:], alone.fitted)
    close(cells.fitted[1], alone.fitted)
    for fit in (groups, cells):
        at = (x[3:9].view(np.int64) + 1).view(x.dtype) if x.dtype.kind == "M" else x[3:9] + 1
        close(fit.interval(at).upper[1], alone.interval(at).upper, 1e-8)
    if count == 1 and not extra:  # nor does it cost its own series any digits
        close(cells.fitted[0, 40:], alone.fitted[40:])


def test_decaying_weights(route):
    y, weights = sample(8000)[1], 0.9 ** np.arange(8000.0)[::-1]
    options = {"neighbors": 100, "errors": "independent"}
    fit = pdloess.fit([y, y], weights=[weights, np.ones(8000)], **options)
    stderr = fit.interval().stderr
    assert (stderr[0, weights > 0] > 0).all()
    close(stderr[1], pdloess.fit(y, **options).interval().stderr)
    light = slice(1150, 1450)  # their weights are about 1e-307
    part = pdloess.smooth(y[light], weights=weights[light] * 1e300, **options)
    close(fit.fitted[0, light][60:-60], part[60:-60], 1e-8)


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("exponent", [-1000, -548, 515, 1000])
@pytest.mark.parametrize("scaled", ["x", "y", "weights"])
def test_scaling(scaled, exponent, robust, route, rng):
    x, y = sample(N)
    data, factor = {"x": x, "y": y, "weights": rng.random(N) + 0.5}, 2.0**exponent * 1.3
    factors = dict.fromkeys(data, 1.0) | {scaled: factor}

    def results(factors):
        settings = {name: values * factors[name] for name, values in data.items()}
        fit = pdloess.fit(**settings, span="auto", robust=robust, extrapolate="linear")
        at, unit = np.array([0.2, 0.7, 1.5]) * factors["x"], factors["y"]
        change, summary = fit.change(*at[:2]), fit.summary()
        return [
            *fit.interval(kind="prediction").upper / unit,
            *fit.interval(at).lower / unit,
            *fit.interval(at, deriv=1, per=factors["x"]).upper / unit,
            change.stderr / unit,
            change.pvalue,
            summary.span,
            summary.r2,
            summary.sigma / unit / factors["weights"] ** 0.5,
        ]

    close(results(factors), results(dict.fromkeys(data, 1.0)), 1e-7)
    if scaled == "y":
        parts, plain = (pdloess.decompose(v, period=6, robust=robust) for v in (y * factor, y))
        close(parts.trend / factor, plain.trend, 1e-7)


def test_a_fill_value_in_one_group_of_a_frame():
    x, y = sample(N)
    table = pd.DataFrame({"g": np.repeat([0, 1], N), "x": np.r_[x, x], "y": np.r_[y * 0 - BIG, y]})
    result = table.loess.smooth("y", x="x", by="g", robust=True)
    close(result, np.r_[y * 0 - BIG, pdloess.smooth(y, x=x, robust=True)])


@pytest.mark.parametrize("fill", [BIG, 5e-324])
def test_errors_do_not_rest_on_fitted_values_that_were_lost(rng, fill):
    x, y = np.sort(rng.random(N)), (rng.random((35, N)) < 0.5) * fill
    with forced("refit"):
        together, alone = (pdloess.fit(values, x=x, bandwidth=0.07) for values in (y, y[0]))
        np.testing.assert_allclose(together.summary().sigma[0], alone.summary().sigma)
        np.testing.assert_allclose(together.interval().stderr[0], alone.interval().stderr)
