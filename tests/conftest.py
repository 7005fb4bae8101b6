import matplotlib
import numpy as np
import pytest
from hypothesis import HealthCheck, settings

from pdloess.engine import compiler
from pdloess.engine.account import account

from .helpers import ROUTES, forced

matplotlib.use("Agg")

settings.register_profile(
    "quick",
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile(
    "campaign", settings.get_profile("quick"), max_examples=4000, derandomize=False
)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _same_start(monkeypatch):
    """Keep the routes that a test takes from depending on earlier tests, or on Numba's cache."""
    monkeypatch.setattr(account, "spent", {})
    monkeypatch.setattr(compiler, "is_imported", lambda: False)
    monkeypatch.setattr(compiler, "availability", lambda *function: compiler.Availability.ABSENT)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=ROUTES)
def route(request):
    with forced(request.param):
        yield request.param


@pytest.fixture(params=[*ROUTES, "comb"])
def stl_route(request):
    with forced(request.param):
        yield request.param
