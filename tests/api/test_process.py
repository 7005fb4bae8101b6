"""What a call does to the process around it: settings, bars, threads, memory and dask's keys."""

import gc
import io
import sys
import threading
import tomllib
import weakref
from pathlib import Path

import numpy as np
import pytest
from packaging.requirements import Requirement

import pdloess
from pdloess.engine import progress, threads
from pdloess.spec import settings
from pdloess.spec.settings import get_option

from ..helpers import run


def test_blocks_in_two_threads_each_undo_their_own():
    before, seen = get_option("engine"), []
    inside, first_has_left = threading.Event(), threading.Event()

    def second():
        with pdloess.set_options(engine="numba"):
            inside.set()
            first_has_left.wait()
            seen.append(get_option("engine"))

    thread = threading.Thread(target=second)
    with pdloess.set_options(engine="numpy"):
        thread.start()
        inside.wait()
        seen.append(get_option("engine"))
    first_has_left.set()
    thread.join()
    assert seen == ["numpy", "numba"]
    assert get_option("engine") == before


def test_a_block_reaches_the_threads_that_it_starts():
    seen = []
    with pdloess.set_options(progress=False):
        thread = threading.Thread(target=lambda: seen.append(get_option("progress")))
        thread.start()
        thread.join()
    assert seen == [False]


def test_plain_calls_last_and_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(settings, "_changes", settings._changes.copy())
    pdloess.set_options(progress=False)
    for engine in ["numba", "numpy"] * 50:
        pdloess.set_options(engine=engine)
    with pdloess.set_options(engine="auto", progress=True), pdloess.set_options(engine="numba"):
        assert (get_option("engine"), get_option("progress")) == ("numba", True)
    assert (get_option("engine"), get_option("progress")) == ("numpy", False)
    assert len(settings._changes) < 10


@pytest.fixture
def long_call(monkeypatch, rng):
    monkeypatch.setattr(progress, "DELAY", 0.0)
    return lambda: pdloess.smooth(rng.random(2000), kernel=np.cos)


@pytest.mark.parametrize("setting", ["auto", True])
def test_a_long_call_without_a_console(long_call, setting, monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    with pdloess.set_options(progress=setting):
        assert np.isfinite(long_call()).all()


def test_a_notebook_gets_a_text_bar(long_call, monkeypatch):
    stream = type("OutStream", (io.StringIO,), {"__module__": "ipykernel.iostream"})()
    monkeypatch.setattr(sys, "stderr", stream)
    long_call()
    assert "loess" in stream.getvalue()


def test_a_decomposition_is_freed_without_a_collection(rng):
    gc.disable()
    try:
        parts = pdloess.decompose(rng.normal(size=(3, 200)), period=12)
        trend = weakref.ref(parts.trend.base)
        del parts
        assert trend() is None
    finally:
        gc.enable()


@pytest.mark.parametrize(
    ("omp", "numba", "cores"),
    [("", "", 7), ("1", "", 1), ("", "1", 1), ("4,2", "", 4), ("3", "2", 2), ("0", "99", 7)],
)
def test_the_environment_limits_the_threads(omp, numba, cores, monkeypatch):
    monkeypatch.setattr(threads, "_cores", lambda process: 7)
    monkeypatch.setenv("OMP_NUM_THREADS", omp)
    monkeypatch.setenv("NUMBA_NUM_THREADS", numba)
    assert threads.usable_cores() == cores


@pytest.mark.parametrize(("workers", "in_pool"), [(None, False), (2, True)])
def test_workers_overrides_the_environment(workers, in_pool, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    used = set()

    def kernel(u):
        used.add(threading.get_ident())
        return 2 - u

    pdloess.smooth(np.ones(2000), kernel=kernel, workers=workers)
    assert (len(used) > 1) == in_pool


def test_lazy_calls_have_readable_keys_that_other_processes_share():
    script = """
        import numpy as np, xarray as xr, pdloess
        data = xr.DataArray(np.sin(np.arange(120.0)).reshape(2, 60), dims=["cell", "t"]).chunk(1)
        results = [
            data.loess.smooth("t"),
            data.loess.smooth("t", span=0.5),
            data.loess.smooth("t", x=np.arange(60) ** 2),
            data.loess.fit("t").predict(deriv=1),
            data.loess.smooth("t", kernel=lambda u: 2 - u),
            data.loess.fit("t", by=np.arange(60) % 2, weights=data + 2).change()["stderr"],
            data.loess.decompose("t", period=4).trend,
        ]
        for result in results:
            print(min(name for name in result.data.dask.layers if name.startswith("loess_")))
    """
    keys = run(script, PYTHONHASHSEED="1")
    assert keys == run(script, PYTHONHASHSEED="2") and len(set(keys)) == 7
    names = [key.split("-")[0].removeprefix("loess_") for key in keys]
    assert names == ["predict"] * 5 + ["change", "decompose"]


@pytest.mark.parametrize(
    ("system", "machine", "newest"),
    [
        ("darwin", "x86_64", []),
        ("darwin", "arm64", ["0.68"]),
        ("linux", "x86_64", ["0.68"]),
    ],
)
def test_each_platform_asks_for_a_numba_that_has_wheels(system, machine, newest):
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text("utf-8"))
    platform = {"sys_platform": system, "platform_machine": machine}
    needs = map(Requirement, project["project"]["dependencies"])
    numba = [need for need in needs if need.name == "numba" and need.marker.evaluate(platform)]
    assert [max(need.specifier.filter(["0.62.1", "0.68"])) for need in numba] == newest
