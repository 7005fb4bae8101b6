"""When a call compiles."""

import numpy as np
import pytest
import xarray as xr

from pdloess.engine import compiler, plan
from pdloess.engine.account import MANY_VALUES, account
from pdloess.engine.compiler import Availability
from pdloess.engine.kernels import KERNELS
from pdloess.engine.plan import Description, Model

from ..helpers import run

SERIES = Description(Model.LEAST_SQUARES, KERNELS["tricube"], 2, 1, 50_000, 50_000, 20_000)


def engine_for(call):
    return account.choose_engine("auto", call.cells * call.rows, [call])


@pytest.mark.parametrize(
    ("availability", "is_imported", "wait"),
    [(Availability.ABSENT, False, 3.45), (Availability.ON_DISK, False, 0.5)],
)
def test_a_loop_compiles_once_it_has_spent_the_wait(availability, is_imported, wait, monkeypatch):
    monkeypatch.setattr(compiler, "availability", lambda *function: availability)
    monkeypatch.setattr(compiler, "is_imported", lambda: is_imported)
    engines = [engine_for(SERIES) for _ in range(200)]
    calls_in_numpy = engines.index("numba")
    assert calls_in_numpy == int(wait / plan.numpy_seconds(SERIES)) > 0
    assert set(engines[calls_in_numpy:]) == {"numba"}


def test_code_that_is_loaded_is_used_at_once_but_no_other(monkeypatch):
    def availability(name, variant):
        return Availability.LOADED if (name, variant) == ("sweep", 13320) else Availability.ABSENT

    monkeypatch.setattr(compiler, "availability", availability)
    monkeypatch.setattr(compiler, "is_imported", lambda: True)
    small = SERIES._replace(rows=200, targets=200, window=150)
    assert engine_for(small) == "numba"
    for other in ({"degree": 1}, {"has_errors": True}, {"window": 9}, {"model": Model.FAMILY}):
        assert engine_for(small._replace(**other)) == "numpy"


@pytest.mark.parametrize(
    "change",
    [
        {"rows": MANY_VALUES},
        {"model": Model.QUANTILE, "rows": 50, "targets": 50, "window": 30},
        {"model": Model.SURFACE},
        {"fits": 200},
    ],
    ids=str,
)
def test_large_or_slow_calls_compile_at_once(change):
    assert engine_for(SERIES._replace(**change)) == "numba"


def test_a_call_reads_the_account_once(monkeypatch, rng):
    reads, choose = [], account.choose_engine
    monkeypatch.setattr(account, "choose_engine", lambda *a: reads.append(1) or choose(*a))
    data = xr.Dataset({name: ("t", rng.random(90) + 1) for name in "abc"})
    options = {"by": np.arange(90) % 2, "group_window": 3, "robust": True, "span": "auto"}
    data.loess.detrend(kind="multiplicative", **options)
    assert len(reads) == 1


EVERYDAY = """
    import sys, warnings, numpy as np, pandas as pd, xarray as xr, pdloess
    warnings.simplefilter("ignore", pdloess.LoessWarning)
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(60_000), "y": rng.normal(size=60_000)})
    for options in ({}, {"robust": True}, {"by": table.index % 20}, {"span": "auto"}):
        table.loess.smooth("y", x="x", **options)
    table.loess.fit("y", x="x").interval(grid=100)
    hours = pd.Series(rng.normal(size=40_000), pd.date_range("2020", periods=40_000, freq="h"))
    hours.loess.smooth(bandwidth="2D", season="1D")
    hours.loess.decompose(period="1D")
    assert "numba" not in sys.modules  # xarray may import it for reasons of its own
    xr.DataArray(rng.normal(size=(480, 600))).loess.fit("dim_0").change()
    print(pdloess.engine.compiler.is_imported(), "matplotlib" in sys.modules)
"""


def test_everyday_calls_load_no_compiler(tmp_path):
    assert run(EVERYDAY, NUMBA_CACHE_DIR=str(tmp_path)) == ["False", "False"]


def test_a_later_process_finds_the_functions_that_the_account_asks_for():
    script = """
        import warnings, numpy as np, pdloess
        from pdloess.engine import compiler
        from pdloess.engine.account import account
        warnings.simplefilter("ignore", pdloess.LoessWarning)
        y = np.random.default_rng(0).normal(size=(200, 300))
        calls = [
            lambda: pdloess.smooth(y[0], degree=1),
            lambda: pdloess.smooth(y[0], degree=1, neighbors=9),
            lambda: pdloess.smooth(y[:9], degree=1),
            lambda: pdloess.smooth(y, degree=1),
            lambda: pdloess.smooth(y, degree=1, robust=True),
            lambda: pdloess.fit(y[0], degree=1).interval(),
            lambda: pdloess.smooth(y[0] > 0, degree=1, family="binomial"),
            lambda: pdloess.smooth(y[0], degree=1, quantile=0.5),
            lambda: pdloess.smooth(y[0], x=[y[1], y[2]], degree=1),
            lambda: pdloess.decompose(y[0], period=12),
        ]
        for call in calls:
            call()
            with pdloess.set_options(engine="numba"):
                call()
        functions = frozenset().union(*account.spent)
        compiler._is_on_disk.cache_clear()
        print(len(functions), functions <= compiler.loaded)
        print(all(compiler._is_on_disk(*function) for function in functions))
    """
    assert run(script) == ["10", "True", "True"]
