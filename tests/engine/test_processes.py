"""Threads, forks, interrupts and imports."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import pdloess
from pdloess.engine import threads

from ..helpers import posix, run


def test_many_threads_at_once(rng):
    data = [rng.normal(size=shape) for shape in [70_000, (40, 500), 5000] * 4]
    # Under "auto", the last digits depend on which thread is first to load compiled code.
    with pdloess.set_options(engine="numba"):
        with ThreadPoolExecutor(8) as pool:
            results = list(pool.map(pdloess.smooth, data))
        for y, result in zip(data, results):
            np.testing.assert_array_equal(result, pdloess.smooth(y))


@posix
def test_after_fork():
    script = """
        import os, numpy as np, pdloess
        y = np.sin(np.arange(500_000))
        expected = pdloess.smooth(y, workers=2)
        if not (child := os.fork()):
            os._exit(int((pdloess.smooth(y, workers=2) != expected).any()))
        print(os.waitpid(child, 0)[1])
    """
    # Python warns of any thread at a fork, so those of OpenBLAS and PyArrow are switched off.
    no_threads = {"OPENBLAS_NUM_THREADS": "1", "JE_ARROW_MALLOC_CONF": "background_thread:false"}
    assert run(script, **no_threads) == ["0"]


@posix
def test_ctrl_c_abandons_the_work():
    script = """
        import itertools, os, signal, threading, numpy as np, pdloess
        signal.signal(signal.SIGINT, signal.default_int_handler)
        calls = itertools.count()
        def kernel(u):
            if next(calls) == 20:
                os.kill(os.getpid(), signal.SIGINT)
            return 2 - u
        try:
            pdloess.smooth(np.ones((40, 20_000)), robust=1, kernel=kernel, workers=2)
        except KeyboardInterrupt:
            for thread in threading.enumerate()[1:]:
                thread.join()
            print(next(calls))
    """
    # The whole job calls the kernel 400,000 times.
    assert int(run(script)[0]) < 4000


def test_a_failing_job_stops_the_rest():
    with pytest.raises(ZeroDivisionError):
        threads.run(lambda job: 1 / job, [2, 1, 0, 3], 2)


@pytest.mark.parametrize(("features", "width"), [("+avx2,+avx512f", "8"), ("+avx2,-avx512f", "4")])
def test_the_width_follows_numbas_target(features, width):
    script = "from pdloess.engine.simd.target import WIDTH; print(WIDTH)"
    assert run(script, NUMBA_CPU_FEATURES=features, PDLOESS_LANES="") == [width]


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib.pyplot", None)
    with pytest.raises(ImportError, match=r"pip install matplotlib.*'plot' extra"):
        pdloess.fit(np.arange(30)).plot()


def test_with_numba_switched_off():
    script = "import pdloess; print(pdloess.smooth(range(500))[7].round(6))"
    assert run(script, NUMBA_DISABLE_JIT="1") == ["7.0"]


def test_on_a_processor_without_wide_vectors(tmp_path):
    script = """
        import numpy as np, pdloess
        pdloess.set_options(engine="numba")
        x = np.arange(900.0)
        for y in (x, np.tile(x, (40, 1))):
            print(np.abs(pdloess.smooth(y, degree=1) - y).max() < 1e-9)
    """
    assert run(script, NUMBA_CPU_NAME="generic", NUMBA_CACHE_DIR=str(tmp_path)) == ["True"] * 2


def test_with_numba_switched_off_in_code():
    script = """
        import numba, numpy as np, pdloess
        numba.config.DISABLE_JIT = True
        print(pdloess.smooth(np.arange(500_000.0), degree=1, neighbors=99)[7].round(6))
    """
    assert run(script) == ["7.0"]


def test_an_empty_switch_leaves_numba_on():
    script = """
        import sys, warnings, pdloess
        warnings.filterwarnings("ignore", "Environment variable")  # Numba's own remark
        pdloess.set_options(engine="numba")
        print(pdloess.smooth(range(500))[7].round(6), "pdloess.engine.line.sweep" in sys.modules)
    """
    assert run(script, NUMBA_DISABLE_JIT="") == ["7.0", "True"]


@pytest.mark.parametrize(
    "damage", ["del numba.extending.intrinsic", "del numba.core.cgutils.for_range_slice"]
)
def test_a_numba_whose_internals_moved(damage, tmp_path):
    script = f"""
        import warnings, numba.extending, numpy as np, pdloess
        numba.njit(lambda: 0)()
        {damage}
        pdloess.set_options(engine="numba")
        with warnings.catch_warnings(record=True, action="always") as caught:
            print(*(pdloess.smooth(np.arange(900.0))[7].round(6) for _ in range(2)))
        print(*(str(warning.message)[:12] for warning in caught))
    """
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path)) == ["7.0", "7.0", "Numba", "failed"]


@posix
@pytest.mark.parametrize("module", ["numba", "pdloess.engine.line.strips"])
def test_a_fork_while_another_thread_imports_or_compiles(module, tmp_path):
    script = f"""
        import os, signal, sys, threading, time, warnings, numpy as np, pdloess
        warnings.filterwarnings("ignore", ".*fork", DeprecationWarning)
        y = np.arange(500_000.0)
        (thread := threading.Thread(target=pdloess.smooth, args=[y])).start()
        while {module!r} not in sys.modules:
            time.sleep(0.001)
        time.sleep({0.4 * (module != "numba")})
        if not (child := os.fork()):
            signal.alarm(100)
            os._exit(int(abs(pdloess.smooth(y)[7] - 7) > 1e-6))
        print(os.waitpid(child, 0)[1])
    """
    assert run(script, NUMBA_CACHE_DIR=str(tmp_path), OPENBLAS_NUM_THREADS="1") == ["0"]


def test_one_thread_inside_a_dask_task_and_the_quota_outside(monkeypatch):
    import dask

    for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr("joblib.cpu_count", lambda: 7)
    monkeypatch.setattr(threads, "_cores", threads._cores.__wrapped__)
    assert threads.usable_cores() == 7
    assert dask.delayed(threads.usable_cores)().compute(scheduler="threads") == 1


def test_endless_work_is_refused():
    with pytest.raises(ValueError, match=r"limit is 2e\+10.*at most neighbors=20000"):
        pdloess.smooth(np.zeros(10**6), kernel=np.cos)
