"""Data and tools that the tests share."""

import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

import pdloess
from pdloess.engine import plan
from pdloess.engine.plan import Model, Solver, Strategy
from pdloess.fitting import evaluation

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

#: The ways to fit one series. Each is an engine and a solver, or for "direct" NumPy's definition.
ROUTES = ("direct", "sweep", "refit", "numpy sweep", "numpy refit")
#: These need several series with the same x. Other calls take the sweep.
BATCH_ROUTES = ("stack", "shared", "numpy shared")

SPACINGS = {
    "even": lambda rng, n: np.arange(n, dtype=float),
    "uniform": lambda rng, n: rng.random(n),
    "lognormal": lambda rng, n: rng.lognormal(0, 2, n),
    "clustered": lambda rng, n: rng.integers(5, size=n) + rng.normal(0, 1e-5, n),
    "tied": lambda rng, n: rng.integers(9, size=n).astype(float),
    "gappy": lambda rng, n: rng.random(n) + 10 * (rng.random(n) < 0.4),
}


@contextmanager
def forced(route):
    """Send every call down one route, whatever its size."""
    engine = "numpy" if route == "direct" or route.startswith("numpy") else "numba"
    way = route.removeprefix("numpy ")

    def choose_solver(solve):
        if way == "direct" or not solve.polynomial:
            return Solver.DIRECT
        if way == "comb" and solve.steps < np.inf:
            return Solver.COMB
        if way in ("refit", "comb") or not solve.may_sweep:
            return Solver.REFIT
        return Solver.STACK if way == "stack" and solve.alike > 1 else Solver.SWEEP

    def choose_strategy(call, compiled):
        if call.model is Model.SURFACE or way == "shared":
            return usual_strategy(call, compiled)
        return Strategy.BATCHES

    usual_strategy = plan.choose_strategy
    choices = {"choose_solver": choose_solver, "choose_strategy": choose_strategy}
    choices["sharing_pays"] = lambda sharing: way == "shared" and sharing.series > 1
    with mock.patch.multiple(plan, **choices), pdloess.set_options(engine=engine):
        yield


@contextmanager
def planned():
    """Give a list that collects the strategy of each evaluation."""
    strategies, strategy_for = [], evaluation.strategy_for

    def record(request):
        strategies.append(strategy_for(request))
        return strategies[-1]

    with mock.patch.object(evaluation, "strategy_for", record):
        yield strategies


def sample(n=80, spacing="uniform", seed=0):
    """Sorted x, and a noisy wave along it."""
    rng = np.random.default_rng(seed)
    x = np.sort(SPACINGS[spacing](rng, n))
    return x, np.sin(np.linspace(0, 6, n)) + rng.normal(0, 0.3, n)


def ar1(rng, shape, rho):
    """Stationary noise of unit variance along the last axis."""
    noise = rng.normal(size=shape)
    for i in range(1, shape[-1]):
        noise[..., i] = rho * noise[..., i - 1] + np.sqrt(1 - rho**2) * noise[..., i]
    return noise


def close(actual, expected, atol=1e-10):
    actual, expected = np.asarray(actual, float), np.asarray(expected, float)
    assert expected.ndim == 0 or actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=0, atol=atol)


def run(script, cwd=None, **environment):
    """Run a script in a new process, and return the words that it prints."""
    command = [sys.executable, "-W", "error", "-c", textwrap.dedent(script)]
    done = subprocess.run(
        command, env=os.environ | environment, cwd=cwd, capture_output=True, text=True, timeout=1800
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()
