"""Each route is chosen where it should be, runs when it is chosen, and decides nothing."""

import dask
import numpy as np
import pytest
import xarray as xr

import pdloess
from pdloess.engine.line import direct, masked, refit, stack, strips, sweep

from ..helpers import BATCH_ROUTES, ROUTES, close, forced, sample

SOLVERS = {
    "direct": (direct, "fit"),
    "refit": (refit, "refit"),
    "sweep": (sweep, "sweep"),
    "stack": (stack, "sweep_stack"),
    "masked": (masked, "smooth"),
    "shared": (strips, "smooth"),
}


@pytest.fixture
def ran(monkeypatch):
    """The solvers that have been called."""
    names = set()
    for name, (module, function) in SOLVERS.items():

        def spy(*args, name=name, solver=getattr(module, function)):  # noqa: B008
            names.add(name)
            return solver(*args)

        monkeypatch.setattr(module, function, spy)
    return names


@pytest.mark.parametrize("route", ROUTES + BATCH_ROUTES)
def test_a_forced_route_runs(route, ran, rng):
    y = rng.normal(size=(9, 200))
    with forced(route):
        pdloess.smooth(y)
    assert route in ran and (len(ran) == 1 or route == "shared")  # its plan takes one solve


@pytest.mark.parametrize(
    ("shape", "options", "route"),
    [
        ((3000,), {}, "sweep"),
        ((3, 3000), {}, "sweep"),
        ((3000,), {"neighbors": 12}, "refit"),
        ((8, 3000), {}, "stack"),
        ((40, 3000), {"robust": True}, "stack"),
        ((64, 3000), {"robust": True}, "masked"),
        ((200, 3000), {}, "shared"),
        ((64, 300), {"kernel": np.cos}, "shared"),
        ((300,), {"kernel": np.cos}, "direct"),
    ],
)
def test_the_choice(shape, options, route, ran, rng):
    with pdloess.set_options(engine="numba"):
        pdloess.smooth(rng.normal(size=shape), **options)
    assert ran == {route}


def test_complete_cells_share_their_decomposition(ran, rng):
    with pdloess.set_options(engine="numba"):
        pdloess.decompose(rng.normal(size=(200, 120)), period=12)
    assert "shared" in ran and "stack" not in ran


@pytest.mark.parametrize(
    "options",
    [
        {"x": np.arange(6000) % 3},
        {"x": np.arange(6000) % 4 + np.arange(6000) * 1e-9},
        {"bandwidth": 1e9},
    ],
)
def test_a_solve_is_not_shared_at_a_quadratic_cost(options, ran, rng):
    pdloess.smooth(rng.normal(size=(64, 6000)), **options)
    assert "shared" not in ran


def test_the_engine_can_be_pinned(ran):
    y = sample(2000)[1]
    with pdloess.set_options(engine="numpy"):
        fit, lazy = pdloess.fit(y), xr.DataArray(y).chunk().loess.smooth()
    with dask.config.set(scheduler="threads"):
        lazy.compute()
    assert ran == {"direct"}
    try:
        pdloess.set_options(engine="numba")
        close(fit.predict([7.0]), fit.fitted[[7]])
        assert ran == {"direct", "sweep"}
    finally:
        pdloess.set_options(engine="auto")
    with pytest.raises(ValueError, match=r"engine='c'.*'numba'"):
        pdloess.set_options(engine="c")


@pytest.mark.filterwarnings("ignore::pdloess.LoessWarning")
@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("signal", ["line", "parabola", "step", "tied", "noisy"])
def test_the_route_does_not_choose_the_span(signal, robust):
    x, y = sample(40, "tied" if signal == "tied" else "uniform")
    y = {"line": 1e3 + 0.1 * x, "parabola": x * x, "step": 1.0 * (x > 0.5)}.get(signal, y)
    spans = []
    for route in ROUTES:
        with forced(route):
            spans.append(pdloess.fit(y, x=x, span="auto", robust=robust).summary().span)
    assert len(set(spans)) == 1
