"""Each strategy and solver is chosen where it should be, runs, and decides nothing."""

import dask
import numpy as np
import pytest
import xarray as xr

import pdloess
from pdloess.engine.line import direct, numpy_panels, numpy_sweep, refit, stack, strips, sweep
from pdloess.engine.line.masked import MaskedSmoother
from pdloess.engine.line.matrix import MatrixSmoother
from pdloess.engine.plan import Strategy

from ..helpers import BATCH_ROUTES, ROUTES, close, forced, planned, sample

SOLVERS = {
    "direct": (direct, "fit"),
    "refit": (refit, "refit"),
    "sweep": (sweep, "sweep"),
    "stack": (stack, "sweep_stack"),
    "masked": (MaskedSmoother, "apply"),
    "shared": (strips, "smooth"),
    "numpy sweep": (numpy_sweep, "sweep"),
    "numpy refit": (numpy_panels, "refit"),
    "numpy shared": (MatrixSmoother, "apply"),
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
    assert ran == {route}


@pytest.mark.parametrize(
    ("shape", "options", "engine", "strategy", "solver"),
    [
        ((3000,), {}, "numba", "batches", "sweep"),
        ((3, 3000), {}, "numba", "batches", "sweep"),
        ((3000,), {"neighbors": 12}, "numba", "batches", "refit"),
        ((8, 3000), {}, "numba", "batches", "stack"),
        ((40, 3000), {"robust": True}, "numba", "batches", "stack"),
        ((64, 3000), {"robust": True}, "numba", "masked", "masked"),
        ((200, 3000), {}, "numba", "shared", "shared"),
        ((200, 300), {"weights": np.ones((200, 300))}, "numba", "batches", "stack"),
        ((64, 300), {"kernel": np.cos}, "numba", "shared", "numpy shared"),
        ((300,), {"kernel": np.cos}, "numba", "batches", "direct"),
        ((200,), {}, "numpy", "batches", "direct"),
        ((3000,), {}, "numpy", "batches", "numpy sweep"),
        ((3000,), {"neighbors": 12}, "numpy", "batches", "direct"),
        ((8, 3000), {}, "numpy", "batches", "numpy sweep"),
        ((8, 3000), {"neighbors": 50}, "numpy", "shared", "numpy shared"),
        ((200, 500), {}, "numpy", "shared", "numpy shared"),
        ((64, 300), {"robust": True}, "numpy", "batches", "numpy sweep"),
    ],
)
def test_the_plan(shape, options, engine, strategy, solver, ran, rng):
    with pdloess.set_options(engine=engine), planned() as strategies:
        pdloess.smooth(rng.normal(size=shape), **options)
    assert strategies == [Strategy(strategy)]
    assert ran == {solver}


@pytest.mark.parametrize(
    ("masks", "options", "engine", "strategy"),
    [
        (1, {"bandwidth": 4}, "numba", "shared maps"),
        (8, {"bandwidth": 4}, "numba", "masked maps"),
        (8, {"bandwidth": 4}, "numpy", "shared maps"),
        (8, {"neighbors": 40}, "numba", "shared maps"),
        (1, {"bandwidth": 4, "robust": True}, "numba", "batches"),
    ],
)
def test_the_plan_for_maps(masks, options, engine, strategy, rng):
    maps = xr.DataArray(rng.normal(size=(8, 12, 12)), dims=["t", "a", "b"])
    maps = maps.where(rng.random((masks, 12, 12)) > 0.1)
    with pdloess.set_options(engine=engine), planned() as strategies:
        result = maps.loess.detrend(["a", "b"], degree=1, **options)
    assert strategies == [Strategy(strategy)]
    close(result[5], maps[5].loess.detrend(["a", "b"], degree=1, **options), 1e-8)


@pytest.mark.parametrize(("engine", "solver"), [("numba", "shared"), ("numpy", "numpy shared")])
def test_complete_cells_share_their_decomposition(engine, solver, ran, rng):
    with pdloess.set_options(engine=engine):
        pdloess.decompose(rng.normal(size=(200, 120)), period=12)
    assert ran == {solver}


@pytest.mark.parametrize(
    "options",
    [
        {"x": np.arange(6000) % 3},
        {"x": np.arange(6000) % 4 + np.arange(6000) * 1e-9},
        {"bandwidth": 1e9},
    ],
)
def test_a_solve_is_not_shared_at_a_quadratic_cost(options, ran, rng):
    with pdloess.set_options(engine="numba"):
        pdloess.smooth(rng.normal(size=(64, 6000)), **options)
    assert "shared" not in ran


def test_the_engine_can_be_pinned(ran):
    y = sample(2000)[1]
    with pdloess.set_options(engine="numpy"):
        fit, lazy = pdloess.fit(y), xr.DataArray(y).chunk().loess.smooth()
    with dask.config.set(scheduler="threads"):
        lazy.compute()
    assert ran == {"numpy sweep"}
    try:
        pdloess.set_options(engine="numba")
        close(fit.predict([7.0]), fit.fitted[[7]])
        assert ran == {"numpy sweep", "sweep"}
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
