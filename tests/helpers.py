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
from pdloess.engine import routes
from pdloess.engine.routes import Route

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

ROUTES = ("direct", "sweep", "refit")
#: These need several series with the same x. Other calls take the sweep.
BATCH_ROUTES = ("stack", "shared")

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

    def choose(shape):
        if route == "shared" and shape.same_weights and shape.alike > 1:
            return Route.SHARED
        if route == "direct" or not shape.polynomial:
            return Route.DIRECT
        if route == "comb" and shape.steps < np.inf:
            return Route.COMB
        if route == "stack" and shape.alike > 1:
            return Route.STACK
        return Route.REFIT if route in ("refit", "comb") else Route.SWEEP

    engine = "numpy" if route == "direct" else "numba"
    with mock.patch.object(routes, "choose_route", choose), pdloess.set_options(engine=engine):
        yield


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
