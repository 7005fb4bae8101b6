"""The masked strategy gives what each cell gives alone."""

import warnings

import numpy as np
import pytest

import pdloess
from pdloess.fitting import sharing

from ..helpers import close, forced

STEPS, CELLS = 240, 70


@pytest.fixture
def left(monkeypatch):
    """The cells that the masked strategy has left, once for each time that it has run."""
    marks, run = [], sharing.run

    def spy(request, masked):
        cells = run(request, masked)
        marks.extend([cells] * masked)
        return cells

    monkeypatch.setattr(sharing, "run", spy)
    with pdloess.set_options(engine="numba"), warnings.catch_warnings():
        warnings.simplefilter("ignore", pdloess.LoessWarning)
        yield marks


def cube(rng, gaps):
    """Ordinary cells, and one of each kind that is not."""
    x = rng.permutation(STEPS) + rng.uniform(0, 0.5, STEPS)
    y = 280 + np.sin(x / 30)[:, None] + rng.standard_t(4, (STEPS, CELLS))
    y[:, 1] = 3.0
    y[:, 2] = (rng.random(STEPS) < 0.2) * rng.exponential(size=STEPS)
    y[(x > 100) & (x < 135), 3] += rng.choice([-90, 90], 35)
    y[:, 4] = 2 * x
    y[rng.random(y.shape) < gaps] = np.nan
    y[:, 5] = y[:, 40:48] = y[x > 9, 6] = y[(x > 30) & (x < 200), 7] = np.nan
    y[7, 8] = np.inf
    return x, y


def both(call):
    with forced("direct"):
        expected = call()
    return call(), expected


@pytest.mark.parametrize(
    "options",
    [
        {"neighbors": 60, "degree": 1},
        {"span": 0.4},
        {"span": 0.6, "by": np.arange(STEPS) % 2},
        {"neighbors": 61, "degree": 1, "kernel": "uniform"},
    ],
    ids=["neighbors", "span", "groups", "closed"],
)
@pytest.mark.parametrize("verb", [pdloess.smooth, pdloess.detrend])
def test_cells_with_gaps(verb, options, left, rng):
    x, y = cube(rng, 0.1)
    close(*both(lambda: verb(y, x=x, axis=0, **options)), 1e-8)
    assert not left  # their windows differ


@pytest.mark.parametrize(
    ("gaps", "options"),
    [
        (0, {"neighbors": 40, "degree": 1}),
        (0, {"span": 0.5, "by": np.arange(STEPS) % 7 == 0, "degree": 1, "robust": 4}),
        (0, {"robust": 1}),
        (0.1, {"bandwidth": 30, "degree": 1}),
    ],
    ids=["neighbors", "groups", "once", "gaps"],
)
def test_robust_cells(gaps, options, left, rng):
    x, y = cube(rng, gaps)
    options = {"x": x, "axis": 0, "robust": True} | options
    close(*both(lambda: pdloess.detrend(y, **options)), 1e-7)
    assert 4 < len(left[0]) < 30
    close(*both(lambda: pdloess.fit(y, **options).robustness_weights), 1e-7)


@pytest.mark.parametrize("gaps", [0, 0.1])
def test_single_precision_with_time_last(gaps, left, rng):
    x, y = cube(rng, gaps)
    y = np.ascontiguousarray(y.T, "f4").reshape(7, 10, STEPS)
    found, expected = both(lambda: pdloess.smooth(y, x=x, axis=-1, degree=1, robust=not gaps))
    assert found.dtype == "f4" and bool(left) == (not gaps)
    close(found, expected, 1e-4)


@pytest.mark.parametrize("size", [1e-200, 1e200])
@pytest.mark.parametrize("gaps", [0, 0.1])
def test_extreme_sizes(gaps, size, left, rng):
    x, y = cube(rng, gaps)
    options = {"x": x, "axis": 0, "span": 0.3, "degree": 1, "robust": not gaps}
    close(pdloess.smooth(y * size, **options) / size, pdloess.smooth(y, **options), 1e-7)
    assert bool(left) == (not gaps)


def test_a_cell_that_rejects_many_rows_still_warns(left, rng):
    y = rng.normal(size=(STEPS, CELLS))
    y[::3, 9] += rng.choice([-50, 50], STEPS // 3)
    with pytest.warns(pdloess.LoessWarning, match="robust"):
        pdloess.smooth(y, axis=0, degree=1, robust=True)
    assert left[0].tolist() == [9]


def test_cells_of_several_groups_share_their_windows(left, rng):
    x, by = np.sort(rng.random(STEPS)), np.arange(STEPS) % 3
    y = rng.normal(size=(STEPS, 9))
    close(*both(lambda: pdloess.fit(y, x=x, by=by, axis=0).interval()["upper"]), 1e-8)


def test_a_cube_of_odd_cells_is_left_to_the_batches(left, rng):
    y = rng.exponential(size=(60, 640)) * (rng.random((60, 640)) < 0.2)
    y[:, 0] = rng.normal(size=60)
    close(*both(lambda: pdloess.smooth(y, axis=0, degree=1, span=0.4, robust=True)), 1e-8)
    assert len(left[0]) > 500 and 0 not in left[0]
