"""Properties on generated data. `--hypothesis-profile=campaign` runs them at length."""

import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import pdloess

from . import reference
from .helpers import BATCH_ROUTES, ROUTES, SPACINGS, close, forced

pytestmark = pytest.mark.filterwarnings("ignore::pdloess.LoessWarning")

# Each kernel is compiled separately, so the quick run keeps to a few.
KERNELS = list(reference.KERNELS) if os.getenv("NUMBA_BOUNDSCHECK") else ["tricube", "gaussian"]
routes, stl_routes = st.sampled_from(ROUTES), st.sampled_from([*ROUTES, "comb"])
rngs = st.integers(0, 2**32).map(np.random.default_rng)


@st.composite
def series(draw, spacings=tuple(SPACINGS), least=1, most=50):
    rng, n = draw(rngs), draw(st.integers(least, most))
    return SPACINGS[draw(st.sampled_from(spacings))](rng, n), rng.normal(size=n)


@st.composite
def awkward_series(draw, most=40):
    x, y = draw(series(most=most))
    rng, n = draw(rngs), len(x)
    x = x * draw(st.sampled_from([1, 1e-9, 1e9])) if draw(st.booleans()) else x + 1e6
    y = draw(st.sampled_from([y, y + 1e6, y * (rng.random(n) < 0.1), np.cumsum(y), 0 * y + 0.1]))
    if draw(st.booleans()):
        y[rng.integers(n)] = 1e20
    return (
        x,
        y,
        draw(st.sampled_from([None, rng.random(n) + 0.01, *rng.lognormal(0, [[5], [12]], (2, n))])),
    )


windows = st.one_of(
    st.fixed_dictionaries({"span": st.floats(0.01, 1)}),
    st.fixed_dictionaries({"neighbors": st.integers(1, 60)}),
)
models = st.fixed_dictionaries({"degree": st.integers(0, 3), "kernel": st.sampled_from(KERNELS)})
options = st.builds(lambda window, model: window | model, windows, models)
well_spread = series(spacings=("even", "uniform", "tied"))


@given(awkward_series(), models, windows, st.data())
def test_every_route_follows_the_rules(data, model, window, more):
    x, y, weights = data
    extent = np.ptp(x) or 1.0
    if more.draw(st.booleans()):
        window = {"bandwidth": extent * more.draw(st.sampled_from([0.013, 0.21, 0.77, 3.0]))}
    if "span" not in window and more.draw(st.booleans()):
        window = window | {"center": False}
    at = np.r_[x, np.linspace(x.min(), x.max(), 8)]
    deriv = more.draw(st.integers(0, model["degree"]))
    settings = {"weights": weights, **model, **window}
    expected = reference.loess(x, y, at=at, deriv=deriv, **settings)
    for route in ROUTES:
        with forced(route):
            expected.check(pdloess.fit(y, x=x, **settings).predict(at, deriv=deriv))


@given(awkward_series(most=900), options, rngs)
def test_long_series_and_stacks_of_them_follow_the_rules(data, settings, rng):
    x, y, weights = data
    picked = np.r_[x.argmin(), x.argmax(), rng.integers(len(x), size=2)]
    expected = reference.loess(x, y, at=x[picked], weights=weights, **settings)
    for route, stack in [*((one, 1) for one in ROUTES[1:]), *zip(BATCH_ROUTES, (9, 33, 2))]:
        with forced(route):
            result = pdloess.smooth(np.tile(y, (stack, 1)), x=x, weights=weights, **settings)
        expected.check(result[-1, picked])


@given(series(), options, st.integers(0, 2), st.sampled_from([None, 7.0]), rngs)
def test_routes_agree_on_intervals(data, settings, rounds, cyclic, rng):
    x, y = data
    settings = {**settings, "span": None, "neighbors": max(25, settings.get("neighbors", 0))}
    rounds *= len(np.unique(x.round(2))) > 20
    weights, results = rng.random(len(x)) + 0.1, []
    for route in ROUTES:
        with forced(route):
            fit = pdloess.fit(y, x=x, weights=weights, robust=rounds, cyclic=cyclic, **settings)
            results.append(fit.interval().stderr)
            spare = fit.summary().enp < len(x) - 0.5
    for result in results[1:] if spare else []:
        np.testing.assert_allclose(result, results[0], rtol=1e-6)


@given(well_spread, options, routes, rngs)
def test_row_order_does_not_matter(data, settings, route, rng):
    x, y = data
    order = rng.permutation(len(x))
    with forced(route):
        expected = pdloess.smooth(y, x=x, **settings)[order]
        close(pdloess.smooth(y[order], x=x[order], **settings), expected, 1e-8)


@given(well_spread, options, routes, st.integers(-30, 30), st.floats(-100, 100))
def test_shift_and_scale(data, settings, route, exponent, shift):
    x, y = data
    x = np.round(x * 1024)  # so that the shift is exact
    with forced(route):
        expected = pdloess.smooth(y, x=x, **settings)
        result = pdloess.smooth(shift - 3 * y, x=(x + 10**6) * -(2.0**exponent), **settings)
    close(result, shift - 3 * expected, 1e-7)


@given(st.lists(well_spread, min_size=1, max_size=5), options, routes, rngs)
def test_a_group_equals_that_group_alone(groups, settings, route, rng):
    frames = [pd.DataFrame({"x": x, "y": y, "g": j}) for j, (x, y) in enumerate(groups)]
    table = pd.concat(frames).sample(frac=1, random_state=rng)
    with forced(route):
        together = table.loess.smooth("y", x="x", by="g", **settings)
        for j in range(len(groups)):
            rows = table["g"] == j
            close(together[rows], table[rows].loess.smooth("y", x="x", **settings), 1e-8)


@given(well_spread, options, routes, rngs, st.sampled_from(["x", "y", "weights"]))
def test_masking_equals_dropping(data, settings, route, rng, masked):
    columns = {"x": data[0], "y": data[1], "weights": np.ones(len(data[0]))}
    keep = rng.random(len(data[0])) < 0.7
    holes = {masked: np.where(keep, columns[masked], rng.choice([np.nan, np.inf, -np.inf]))}
    with forced(route):
        expected = pdloess.smooth(**{k: v[keep] for k, v in columns.items()}, **settings)
        close(pdloess.smooth(**columns | holes, **settings)[keep], expected, 1e-8)


@given(well_spread, models, routes, rngs, st.integers(1, 30), st.booleans(), st.integers(1, 4))
def test_later_rows_never_change_a_trailing_value(data, model, route, rng, size, width, least):
    x, y = np.sort(data[0]), np.where(rng.random(len(data[1])) < 0.2, np.nan, data[1])
    window = {"bandwidth": size / 7} if width else {"neighbors": size}
    settings = {"center": False, "fill": True, "min_count": least, **window, **model}
    earlier = x <= rng.choice(x)
    with forced(route):
        before = pdloess.smooth(y[earlier], x=x[earlier], extrapolate="linear", **settings)
        close(pdloess.smooth(y, x=x, extrapolate="linear", **settings)[earlier], before, 1e-8)


@given(awkward_series(), models, windows, st.sampled_from([0.37, 1.0, 2.5]))
def test_cycles_follow_the_rules(data, model, window, share):
    x, y, weights = data
    # On a grid of whole numbers, wrapping is exact.
    x = np.round((x - x.min()) / (np.ptp(x) or 1) * 4000)
    settings = {"weights": weights, "cyclic": 4000 * share, **model, **window}
    at = np.r_[x, -123.5, 2000.25]
    expected = reference.loess(x, y, at=at, **settings)
    for route in ROUTES:
        with forced(route):
            expected.check(pdloess.fit(y, x=x, **settings).predict(at))


extras = st.fixed_dictionaries(
    {},
    optional={
        "robust": st.just(1),
        "fill": st.just(True),
        "extrapolate": st.sampled_from(["constant", "linear"]),
        "cyclic": st.just(64.0),
        "min_count": st.just(30),
        "errors": st.sampled_from(["ar1", "independent"]),
    },
)


@given(models, extras, rngs, st.integers(25, 130), st.sampled_from([2, 9, 35]), st.data())
def test_every_member_of_a_grid_equals_its_cells(model, extra, rng, n, cells, more):
    x, y = np.cumsum(rng.integers(1, 4, n)) + rng.random(n) / 4, rng.normal(size=(cells, n))
    y[rng.random(y.shape) < more.draw(st.sampled_from([0, 0.002, 0.1]))] = np.nan
    y[rng.random(cells) < 0.1] = np.nan
    shape = more.draw(st.sampled_from([None, (n,), y.shape]))
    weights = shape and (rng.random(shape) + 0.2) * (
        rng.random(shape) > more.draw(st.sampled_from([0, 0.1]))
    )
    settings = {"x": x, "neighbors": int(rng.integers(20, n)), **model, **extra}
    at, cell = np.linspace(-5, x[-1] + 5, 9), rng.integers(cells)

    def members(fit):
        slope = fit.predict(at, deriv=min(1, model["degree"]))
        return fit.fitted, fit.residuals, slope, fit.interval().upper, fit.interval(at).lower

    with forced(more.draw(st.sampled_from(["sweep", *BATCH_ROUTES]))):
        together = members(pdloess.fit(y, weights=weights, **settings))
    with forced("direct"):
        own = shape and np.broadcast_to(weights, y.shape)[cell]
        alone = members(pdloess.fit(y[cell], weights=own, **settings))
    for result, expected in zip(together, alone):
        np.testing.assert_allclose(result[cell], expected, rtol=1e-5, atol=1e-7)


@given(
    rngs, st.integers(2, 12), st.integers(1, 150), st.floats(0, 0.7), st.integers(0, 2), stl_routes
)
def test_a_decomposition_is_complete_or_absent(rng, period, n, missing, rounds, route):
    y = np.where(rng.random((3, n)) < missing, np.nan, rng.normal(size=(3, n)))
    seasonal = [3, 7, "periodic"][rng.integers(3)]
    with forced(route):
        parts = pdloess.decompose(
            y, period=period, robust=rounds, seasonal=seasonal, extrapolate="constant"
        )
    for values, trend, season, rest in zip(y, parts.trend, parts.seasonal, parts.residuals):
        seen = np.flatnonzero(np.isfinite(values))
        long = len(seen) > period and np.ptp(seen) + 1 >= 2 * period
        assert (np.isfinite(trend + season) == long).all()
        close(trend + season + rest, values if long else np.nan)


@given(series(most=700), options, st.sampled_from(["binomial", "poisson", "gamma"]), rngs)
def test_likelihoods_stay_in_range_and_routes_agree(data, settings, family, rng):
    x, y = data
    y = {"binomial": y > 1, "poisson": np.floor(np.exp(y - 1)), "gamma": np.exp(y)}[family]
    weights, results = rng.integers(1, 4, len(x)), []
    for route in ("direct", "sweep"):
        with forced(route):
            fit = pdloess.fit(y, x=x, weights=weights, family=family, **settings)
            results.append(fit.fitted)
    band = fit.interval(grid=9)
    most = 1 if family == "binomial" else np.inf
    for values in (*results, band.estimate, np.nan_to_num(band.lower), np.nan_to_num(band.upper)):
        assert ((values >= 0) & (values <= most) & np.isfinite(values)).all()
    # On the verge of having no maximum, either degree may be taken.
    assert np.isclose(*results, rtol=1e-5, atol=1e-7).mean() >= 0.9


@given(well_spread, options, st.floats(0.02, 0.98), st.booleans())
def test_the_simplex_matches_a_linear_programme(data, settings, tau, whole):
    x, y = data
    y, settings = np.rint(y) if whole else y, settings | {"degree": settings["degree"] % 3}
    results = []
    for route in ("direct", "sweep"):
        with forced(route):
            results.append(pdloess.smooth(y, x=x, quantile=tau, **settings))
    assert np.isfinite(results[1]).all()
    # Even steps, ties and flat kernels can leave several minimisers.
    if not whole and len(np.unique(np.diff(x))) == len(x) - 1 and settings["kernel"] != "uniform":
        close(*results, 1e-5)


@given(rngs, st.integers(12, 300), st.integers(2, 3), st.sampled_from(list(SPACINGS)), windows)
def test_a_surface_reproduces_planes_in_any_row_order(rng, n, count, spacing, window):
    x = np.array([rng.permutation(SPACINGS[spacing](rng, n)) for _ in range(count)])
    y, order = rng.normal(size=n), rng.permutation(n)
    plane = rng.normal(size=count) @ (x / np.abs(x).max())
    with forced("sweep"):
        close(pdloess.smooth(plane, x=list(x), degree=1, **window), plane, 1e-4)
        shuffled = pdloess.smooth(y[order], x=list(x[:, order]), degree=1, **window)
        close(shuffled, pdloess.smooth(y, x=list(x), degree=1, **window)[order], 1e-4)
