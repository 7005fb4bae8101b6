"""Data and tools that the tests share."""

from contextlib import contextmanager
from unittest import mock

import numpy as np

from pdloess.engine import smoother
from pdloess.statistics import model, seasons

ROUTES = ("direct", "sweep", "refit")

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
    compiled = mock.Mock(return_value=route != "direct")
    with (
        mock.patch.object(model, "worth_compiling", compiled),
        mock.patch.object(seasons, "worth_compiling", compiled),
        mock.patch.object(smoother, "SHORT_WINDOW", np.inf if route == "refit" else -1),
    ):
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
