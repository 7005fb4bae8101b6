"""Every route against the slow reference and against closed forms."""

import numpy as np
import pytest
from scipy.signal import savgol_filter

import pdloess
from pdloess.engine.kernels import KERNELS
from pdloess.engine.line import panels, refit, sweep
from pdloess.engine.line.smoother import Smoother
from pdloess.engine.line.windows import Nearest
from pdloess.engine.method import Method
from pdloess.engine.segments import Points
from pdloess.engine.terms import Wanted

from .. import reference
from ..helpers import BATCH_ROUTES, ROUTES, SPACINGS, close, forced, sample

pytestmark = pytest.mark.filterwarnings("ignore::pdloess.LoessWarning")


def check_routes(x, y, at=None, deriv=0, **options):
    expected = reference.loess(x, y, at=at, deriv=deriv, **options)
    assert np.isfinite(expected.value + expected.tolerance).any()
    for route in ROUTES:
        with forced(route):
            expected.check(pdloess.fit(y, x=x, **options).predict(at, deriv=deriv))


@pytest.mark.parametrize("degree", range(4))
@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("window", [{"span": 0.3}, {"neighbors": 5}, {"bandwidth": 2.5}])
def test_windows_and_degrees(window, spacing, degree):
    x, y = sample(70, spacing)
    check_routes(x, y, degree=degree, **window)
    check_routes(x, y, at=np.linspace(x[0], x[-1], 31), degree=degree, **window)


@pytest.mark.parametrize("kernel", [*reference.KERNELS, np.cos, lambda u: 1.0 * (u < 0.2)])
@pytest.mark.parametrize("spacing", ["even", "lognormal", "tied"])
def test_kernels(kernel, spacing):
    x, y = sample(50, spacing)
    at = np.r_[x, np.linspace(x[0], x[-1], 20)]
    check_routes(x, y, at=at, kernel=kernel, degree=1, span=0.4)


@pytest.mark.parametrize("spacing", SPACINGS)
def test_weights_and_robust_rounds(spacing, rng):
    x, y = sample(60, spacing)
    y[::11] += 5
    weights = rng.lognormal(0, 1, 60)
    check_routes(x, y, weights=weights, span=0.5)
    check_routes(x, y, weights=weights, robust=3, span=0.5, degree=1)
    check_routes(x, y, at=np.linspace(x[0], x[-1], 25), robust=2, span=0.5)


def test_a_window_of_outliers_falls_back_to_gentler_weights():
    x, y = sample(80, "even")
    y[40:46] += [9, -9, 9, -9, 9, -9]
    assert (np.abs(reference.loess(x, y, neighbors=7, degree=1, robust=1).z[40:46]) > 1).all()
    check_routes(x, y, neighbors=7, degree=1, robust=2)


@pytest.mark.parametrize("degree", [1, 2, 3])
@pytest.mark.parametrize("light", [1e-7, 1e-10, 1e-12])
def test_a_term_that_rests_on_one_light_row(degree, light):
    x, y = sample(degree + 1, seed=3)
    options = {"weights": [*[1.0] * degree, light], "bandwidth": 1.5, "degree": degree}
    check_routes(x, y, **options)
    with forced("shared"):
        reference.loess(x, y, **options).check(pdloess.smooth([y] * 40, x=x, **options)[0])


def test_a_derivative_under_wild_weights():
    x, y = np.arange(5.0), np.array([0, 0, 0, 1.0, 0])
    for weights in 10 ** np.random.default_rng(0).uniform(-3, 8, (40, 5)):
        check_routes(x, y, weights=weights, bandwidth=15, degree=3, deriv=3)


@pytest.mark.parametrize("kernel", ["tricube", "uniform"])
def test_rows_that_are_tied_but_for_rounding(kernel):
    x, y = np.array([0, 0.3, 0.1 + 0.2, 1, 1 + 1e-13, 2]), np.arange(6.0) ** 2
    check_routes(x, y, at=np.r_[x, 0.2, 0.4, 0.9, 1.1], neighbors=1, degree=0, kernel=kernel)


def test_a_closed_edge_inside_a_cluster_far_from_zero():
    x, y = 1e6 + np.array([0, 2, 2 + 1.95e-9, 2 + 2.06e-9, 2 + 2.2e-9]), np.arange(5.0) ** 2
    for bandwidth in 2 + np.linspace(0, 2e-10, 9):
        check_routes(x, y, at=x[:1], bandwidth=bandwidth, degree=0, kernel="uniform")


@pytest.mark.parametrize("seed", range(20))
def test_many_series_on_clusters_with_wild_weights(seed):
    x, y = sample(250, "clustered", seed)
    options = {"x": x, "degree": 3, "span": 0.5, "kernel": "uniform"}
    options["weights"] = np.random.default_rng(seed).lognormal(0, 12, 250)
    with forced("direct"):
        expected = pdloess.smooth(y, **options)
    for route in BATCH_ROUTES:
        with forced(route):
            close(pdloess.smooth([y] * 33, **options)[0], expected, 2e-8)


@pytest.mark.parametrize("deriv", [1, 2, 3])
@pytest.mark.parametrize("spacing", ["uniform", "clustered", "tied"])
def test_derivatives(deriv, spacing):
    check_routes(*sample(60, spacing), degree=3, span=0.8, deriv=deriv)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("window", [{"neighbors": 20}, {"bandwidth": 1.5}])
def test_trailing(spacing, window):
    check_routes(*sample(60, spacing), center=False, **window)


@pytest.mark.parametrize("kernel", ["tricube", "uniform"])
@pytest.mark.parametrize(
    "window", [{"span": 0.3}, {"span": 1}, {"bandwidth": 3}, {"bandwidth": 40}]
)
@pytest.mark.parametrize("spacing", ["even", "tied", "gappy"])
def test_cyclic(kernel, window, spacing):
    x, y = sample(48, spacing)
    at = np.r_[x, -7.25, 100.5]
    check_routes(x, y, at=at, cyclic=12, kernel=kernel, degree=1, **window)


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize("degree", [1, 2, 3])
def test_long_series_keep_the_stated_accuracy(spacing, degree, rng):
    x, y = sample(1500, spacing)
    y[700] = 1e12
    picked = np.r_[0, 1499, 1498, 1490, rng.integers(1500, size=5)]
    options = {"span": 0.3, "degree": degree, "weights": rng.random(1500) + 0.1}
    expected = reference.loess(x, y, at=x[picked], **options)
    for route in ROUTES:
        with forced(route):
            expected.check(pdloess.smooth(y, x=x, **options)[picked])


@pytest.mark.parametrize("spacing", SPACINGS)
def test_very_long_series_match_the_direct_route(spacing, rng):
    x, y = sample(150_000, spacing)
    picked = np.sort(np.r_[0, 149_999, 149_990, 149_800, rng.integers(150_000, size=20)])
    rows = Points(x, np.array([0, len(x)]))
    direct = Smoother(rows, Method(KERNELS["tricube"], 2, False, 1), Nearest(np.array([45_000])))
    expected = direct.fit(direct.windows(rows.subset(picked)), y, None, Wanted()).value
    close(pdloess.smooth(y, x=x, span=0.3)[picked], expected, 1e-8)


@pytest.mark.parametrize("options", [{}, {"degree": 3}, {"robust": 1}, {"cyclic": 1}])
def test_the_sweep_answers_ordinary_data_itself(options, monkeypatch):
    marks, original = [], sweep.sweep
    monkeypatch.setattr(sweep, "sweep", lambda *a: marks.append(original(*a)) or marks[-1])
    x, y = sample(20_000)
    with pdloess.set_options(engine="numba"):
        pdloess.smooth(y, x=x, span=0.2, **options)
    assert marks and all(trusted.all() for trusted in marks)


def test_refits_of_long_windows_use_panels(monkeypatch):
    built, original = [], panels.build_for
    monkeypatch.setattr(panels, "build_for", lambda *a: built.append(original(*a)) or built[-1])
    x, y = sample(20_000, "clustered")
    with pdloess.set_options(engine="numba"):
        pdloess.smooth(y, x=x, span=0.3)
    assert built[0].table[: built[0].levels[-1], panels.SOUND].mean() > 0.8


@pytest.mark.parametrize("degree", range(4))
def test_polynomials_are_reproduced(degree, route):
    x, _ = sample(100)
    y = np.polyval([2, -3, 1, 5][-degree - 1 :], x)
    close(pdloess.smooth(y, x=x, span=0.3, degree=degree), y, 1e-11)


def test_degree_zero_is_the_weighted_mean(route, rng):
    x, y = sample()
    prior = rng.random(len(x))
    weights = np.maximum(0, 1 - (np.abs(x - x[:, None]) / 0.2) ** 3) ** 3 * prior
    result = pdloess.smooth(y, x=x, weights=prior, bandwidth=0.2, degree=0)
    close(result, weights @ y / weights.sum(axis=1), 1e-12)


def test_uniform_kernel_is_least_squares_and_savitzky_golay(route):
    x, y = sample()
    design = np.vander(x, 3)
    expected = design @ np.linalg.solve(design.T @ design, design.T @ y)
    close(pdloess.smooth(y, x=x, span=1, kernel="uniform"), expected, 1e-12)
    close(pdloess.smooth(y, neighbors=21, kernel="uniform"), savgol_filter(y, 21, 2), 1e-12)


def test_rank_deficient_windows_agree_with_the_pseudo_inverse(route, rng):
    x, y = np.repeat([0.0, 1.0, 5.0, 6.0], 5), rng.normal(size=20)
    expected = []
    for x0 in x:
        root = np.maximum(0, 1 - (np.abs(x - x0) / 2) ** 3) ** 1.5
        expected.append((np.linalg.pinv(np.vander(x - x0, 4) * root[:, None]) @ (root * y))[-1])
    close(pdloess.smooth(y, x=x, bandwidth=2, degree=3), expected, 1e-12)


@pytest.mark.parametrize("shape", [(200_000,), (300, 900)])
@pytest.mark.parametrize("robust", [False, True])
def test_the_thread_count_changes_no_bit(shape, robust, rng):
    x, y = rng.lognormal(0, 2, shape[-1]), rng.normal(size=shape)
    one, *others = (pdloess.smooth(y, x=x, robust=robust, workers=w) for w in (1, 2, 5))
    for other in others:
        np.testing.assert_array_equal(other, one)


@pytest.mark.parametrize(("degree", "weighted"), [(1, False), (2, True)])
def test_merged_panels_are_as_exact_as_rows(degree, weighted, rng, monkeypatch):
    x, y = sample(40_000, "clustered")
    weights = rng.lognormal(0, 2, len(x)) if weighted else None
    options = {"x": x, "span": 0.3, "degree": degree, "weights": weights}
    kinds, kernel_for = [], refit._refit_for
    monkeypatch.setattr(refit, "_refit_for", lambda *a: kinds.append(a[1]) or kernel_for(*a))
    with forced("refit"):
        fit = pdloess.fit(y, **options)
    assert kinds == [True]
    picked = rng.choice(len(x), 60)
    with forced("direct"):
        close(fit.fitted[picked], fit.predict(x[picked]), 1e-9)
