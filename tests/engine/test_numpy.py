"""The NumPy engine: its accuracy on long series, and that its work grows linearly."""

import tracemalloc

import numpy as np
import pytest

import pdloess
from pdloess.engine.line import direct, matrix, numpy_sweep
from pdloess.engine.line.numpy_panels import Tree
from pdloess.engine.line.numpy_sweep import _sums_before
from pdloess.engine.plan import Strategy

from .. import reference
from ..helpers import SPACINGS, close, forced, planned, sample


@pytest.fixture(autouse=True)
def _in_numpy():
    with pdloess.set_options(engine="numpy"):
        yield


@pytest.mark.parametrize(
    "options",
    [{}, {"degree": 3, "span": 0.1}, {"neighbors": 80}, {"robust": 1}, {"cyclic": 1}, {"by": 50}],
    ids=str,
)
def test_the_sweep_answers_ordinary_data_itself(options, monkeypatch):
    marks, original = [], numpy_sweep.sweep
    monkeypatch.setattr(numpy_sweep, "sweep", lambda *a: marks.append(original(*a)) or marks[-1])
    x, y = sample(20_000)
    options = options | ({"by": np.arange(len(x)) % 50} if "by" in options else {})
    pdloess.smooth(y, x=x, **options)
    assert marks and np.concatenate(marks).mean() > 0.999


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("family", [None, "binomial"])
def test_the_points_that_are_read_do_not_grow_with_the_window(spacing, family, monkeypatch):
    points, gather, weigh = [], direct.gather, Tree._weigh

    def counted(function, size):
        def call(*arguments):
            result = function(*arguments)
            points.append(size(result))
            return result

        return call

    monkeypatch.setattr(direct, "gather", counted(gather, np.size))
    monkeypatch.setattr(Tree, "_weigh", counted(weigh, lambda found: found.x.size))
    each = []
    for size in (3000, 12_000):
        x, y = sample(size, spacing)
        points.clear()
        pdloess.smooth(y > 0 if family else y, x=x, span=0.5, degree=1, family=family)
        each.append(sum(points) / size)
    assert each[1] < 2 * each[0] + 100  # reading whole windows would take four times as many


@pytest.mark.parametrize("route", ["numpy sweep", "numpy refit"])
@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("deriv", [0, 2])
def test_slopes_and_variances_of_long_series(route, spacing, deriv, rng):
    x, y = sample(900, spacing)
    weights, at = rng.lognormal(0, 1, 900), x[[0, 3, 450, 899]]
    expected = reference.loess(x, y, at=at, span=0.6, weights=weights, deriv=deriv)
    with forced(route):
        fit = pdloess.fit(y, x=x, span=0.6, weights=weights, errors="independent")
        band, sigma = fit.interval(at, deriv=deriv), fit.summary().sigma
    expected.check(band.estimate)
    stderr = sigma * np.sqrt(expected.operator**2 @ (1 / weights))
    np.testing.assert_allclose(band.stderr, stderr, rtol=1e-6)


@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma"])
def test_likelihoods_from_panels_equal_those_from_rows(family, rng):
    x, y = sample(700)
    y = {"binomial": y > 0.3, "poisson": rng.poisson(np.exp(2 * y)), "gamma": np.exp(y)}[family]
    results = []
    for route in ("direct", "numpy refit"):
        with forced(route):
            fit = pdloess.fit(y, x=x, family=family, span=0.5)
            results.append([fit.fitted, fit.held_out])
    np.testing.assert_allclose(*results, rtol=1e-6, atol=1e-9)


def test_runs_of_pieces_are_summed_apart(rng):
    runs = [rng.normal(size=(2, length)) for length in (1, 2, 37, 1, 64, 65)]
    runs[1][:] = np.inf
    rank = np.concatenate([np.arange(run.shape[1]) for run in runs])
    expected = [np.cumsum(np.c_[np.zeros(2), run[:, :-1]], axis=1) for run in runs]
    close(_sums_before(np.hstack(runs), rank), np.hstack(expected), 1e-13)


@pytest.mark.parametrize("kept", [0, 2**23])
def test_a_matrix_keeps_the_digits_of_a_large_level(kept, rng, monkeypatch):
    monkeypatch.setattr(matrix, "_MOST_KEPT", kept)
    x, y = sample(150, "clustered")
    cube = np.array([1e9 + y, y, 0 * y + 0.1, np.where(np.arange(150) == 7, 1e20, y)])
    with forced("numpy shared"):
        results = pdloess.smooth(cube, x=x, span=0.45)
    for values, result in zip(cube, results):
        reference.loess(x, values, at=x[::10], span=0.45).check(result[::10])


def test_a_matrix_ignores_a_huge_value_that_has_no_weight():
    y = np.full((4, 60), 5.0)
    y[:, 20] = 1e20
    result = pdloess.smooth(y, bandwidth=10, kernel=lambda u: np.maximum(1 - 2 * u, 0))
    close(result[:, 25:], 5.0)


def test_a_matrix_that_would_take_too_long_is_refused():
    with pytest.raises(ValueError, match=r"limit is 2e\+10"):
        pdloess.smooth(np.zeros((4, 200_000)), bandwidth=1e5, kernel=np.cos)


def test_a_matrix_for_scattered_targets_holds_only_their_windows(rng):
    y = rng.normal(size=(4, 100_000))
    fit = pdloess.fit(y, neighbors=20)
    tracemalloc.start()
    with planned() as strategies:
        result = fit.predict(np.arange(0, 100_000, 2000))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    close(result, fit.fitted[:, ::2000])
    assert strategies == [Strategy.SHARED] and peak < 6 * y.nbytes
