"""Compiled code on disk: each process must load the code that it asked for, or compile it."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pdloess
from pdloess.engine.simd import jit

from ..helpers import close, posix, run

#: Calls that between them use every compiled subroutine, for each degree on the command line.
SUBROUTINES = """
    import os, numpy as np, pdloess
    rng = np.random.default_rng(0)
    cube = rng.normal(size=(400, 200))
    clusters = np.arange(40_000) // 250 + rng.normal(0, 1e-5, 40_000)
    calls = [
        (cube, {"span": 0.5, "robust": True}),
        (cube[:9], {"span": 0.5}),
        (cube.ravel()[:40_000], {"neighbors": 400, "x": clusters}),
    ]
    for degree in map(int, os.environ["DEGREES"].split()):
        for y, options in calls:
            with pdloess.set_options(engine="numba"):
                compiled = pdloess.smooth(y, degree=degree, **options)
            some = slice(3 if y.ndim == 2 else None)
            with pdloess.set_options(engine="numpy"):
                expected = pdloess.smooth(y[some], degree=degree, **options)
            print(np.nanmax(np.abs(compiled[some] - expected)))
"""
COMPILED_PARTS = """
    import gc
    from pdloess.engine.simd.jit import Part
    parts = [part.compiled for part in gc.get_objects() if type(part) is Part]
    print(*{part.py_func.__name__ for part in parts if part.signatures})
"""


def test_variants_from_separate_processes_run_together(tmp_path):
    # Two processes that do the same from an empty cache count their functions alike.
    together = tmp_path / "together"
    for degree in "12":
        folder = tmp_path / degree
        words = run(SUBROUTINES + COMPILED_PARTS, DEGREES=degree, NUMBA_CACHE_DIR=str(folder))
        assert set(words[3:]) == {"cover", "summarise", "sweep_strip"}
        shutil.copytree(folder, together, dirs_exist_ok=True)

    files = set(together.rglob("*.nbc"))
    for degrees in ("1 2", "2 1"):
        errors = run(SUBROUTINES, DEGREES=degrees, NUMBA_CACHE_DIR=str(together))
        close(errors, np.zeros(6), atol=1e-7)
    assert set(together.rglob("*.nbc")) == files  # nothing was compiled anew


def test_no_subroutine_is_missing_from_the_calls():
    sources = Path(pdloess.__file__).parent.rglob("*.py")
    assert sum(source.read_text("utf-8").count(" Part(") for source in sources) == 3


TINY_MODULE = """
from pdloess.engine.simd.jit import entry

def first(values):
    if values[0] < 0:
        raise ValueError("negative")
    values[1] += 1
    return values[0]

first = entry(first)
"""


@pytest.fixture
def tiny(tmp_path):
    """Return a function that runs a statement beside a tiny kernel, with a cache of some name."""
    (tmp_path / "tiny.py").write_text(TINY_MODULE)

    def run_tiny(statement, cache, **environment):
        script = f"import numpy as np\nfrom tiny import first\n{statement}"
        return run(script, tmp_path, NUMBA_CACHE_DIR=str(tmp_path / cache), **environment)

    return run_tiny


@pytest.mark.parametrize(
    ("dtype", "environment"),
    [
        ("int", {}),
        ("float", {"NUMBA_CPU_NAME": "generic", "NUMBA_CPU_FEATURES": ""}),
        ("float", {"NUMBA_BOUNDSCHECK": "1"}),
    ],
    ids=["signature", "processor", "bounds checks"],
)
def test_different_code_never_shares_a_file(tiny, tmp_path, dtype, environment):
    tiny("first(np.ones(2))", "a", NUMBA_BOUNDSCHECK="0")
    tiny(f"first(np.ones(2, {dtype}))", "b", **{"NUMBA_BOUNDSCHECK": "0"} | environment)
    a, b = ({file.name for file in (tmp_path / cache).rglob("*.nb?")} for cache in "ab")
    assert len(a) == len(b) == 2
    assert not a & b


def test_an_error_in_a_kernel_is_raised_and_keeps_the_cache(tiny, tmp_path):
    tiny("first(np.ones(2))", "cache")
    written = {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nb?")}
    failing = "try: first(-np.ones(2))\nexcept ValueError as error: print(error)"
    assert tiny(failing, "cache") == ["negative"]
    assert {file: file.stat().st_mtime_ns for file in tmp_path.rglob("*.nb?")} == written


def test_a_kernel_that_raises_runs_once():
    def count_and_fail(calls):
        calls[0] += 1
        raise ValueError("failed")

    calls = np.zeros(1)
    with pytest.raises(ValueError, match="failed"):
        jit.entry(count_and_fail)(calls)
    assert calls[0] == 1


def test_a_name_follows_the_closure():
    def variant(constant):
        return lambda: constant

    constants = [1, 2, 1.0, True, "1"]
    assert len({jit.unique_name(variant(constant)) for constant in constants}) == len(constants)
    assert jit.unique_name(variant(1)) == jit.unique_name(variant(1))
    with pytest.raises(TypeError, match="no plain constant"):
        jit.unique_name(variant(np.zeros(2000)))


def test_without_a_writable_folder(tmp_path):
    package = tmp_path / "pdloess"
    shutil.copytree(Path(pdloess.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    # Files in the way stop even root from making the cache folders.
    (package / "engine" / "line" / "__pycache__").touch()
    (blocked := tmp_path / "blocked").touch()
    script = """
        import numpy as np, pdloess
        print(pdloess.__file__, pdloess.smooth(np.arange(500_000.0))[7].round(6))
    """
    folders = dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], str(blocked / "cache"))
    assert run(script, tmp_path, **folders) == [str(package / "__init__.py"), "7.0"]
    assert not list(tmp_path.rglob("*.nbi"))


EVERY_KERNEL = """
    import numpy as np, pdloess
    pdloess.set_options(engine="numba")  # "auto" compiles sooner once there is a cache
    rng = np.random.default_rng(0)
    y = rng.normal(size=(1100, 1000))
    gappy = np.where(y < 1.6, y, np.nan)
    clusters = rng.integers(5, size=40_000) + rng.normal(0, 1e-5, 40_000)
    results = [
        pdloess.smooth(y[:, :20], axis=0, degree=1),
        pdloess.smooth(y, axis=0, degree=1),
        pdloess.smooth(y[:, :99], axis=0, degree=1, robust=True),
        pdloess.smooth(gappy, axis=0, degree=1),
        pdloess.decompose(gappy[:, :99], axis=0, period=12).trend,
        pdloess.smooth(y.ravel()[:40_000], x=clusters, span=0.3, degree=1),
    ]
"""


def test_every_kind_of_kernel_is_found_in_the_cache():
    report = """
    from pdloess.engine.simd import jit
    stats = [kernel.compiled.stats for kernel in jit._kernels.values()]
    print(sum(len(s.cache_hits) for s in stats), sum(len(s.cache_misses) for s in stats))
    """
    run(EVERY_KERNEL)
    hits, misses = map(int, run(EVERY_KERNEL + report))
    assert hits > 10 and misses == 0


def test_both_widths_of_vector_agree():
    report = """
    from pdloess.engine.simd.target import WIDTH
    print(WIDTH, *np.concatenate([result.ravel()[::97] for result in results]))
    """
    own = np.array(run(EVERY_KERNEL + report), float)
    other = np.array(run(EVERY_KERNEL + report, PDLOESS_LANES=str(12 - int(own[0]))), float)
    assert {own[0], other[0]} == {4, 8}
    np.testing.assert_allclose(own[1:], other[1:], rtol=0, atol=1e-8)


PRINT_FIRST = "print(first(np.ones(2)))"


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_cache_is_rebuilt(tiny, tmp_path, suffix):
    tiny(PRINT_FIRST, "cache")
    files = list(tmp_path.rglob(f"*.{suffix}"))
    for file in files:
        file.write_bytes(file.read_bytes()[:30])
    assert tiny(PRINT_FIRST, "cache") == ["1.0"]
    assert files and all(file.stat().st_size > 30 for file in files)


@posix
def test_a_cache_that_cannot_be_written(tiny, tmp_path):
    full_disk = (
        "import resource, signal\n"
        "signal.signal(signal.SIGXFSZ, signal.SIG_IGN)\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (200, 200))\n"
    )
    assert tiny(full_disk + PRINT_FIRST, "cache", PYTHONDONTWRITEBYTECODE="1") == ["1.0"]
    assert not list(tmp_path.rglob("*.nbc"))
