"""Loading Numba on first need, and doing without it if it is switched off or broken."""

from __future__ import annotations

import hashlib
import importlib
import os
import threading
from contextvars import ContextVar
from functools import cache
from pathlib import Path

#: For fewer values, what compiling a simple step saves is a fraction of a millisecond.
MANY_VALUES = 2**16
#: False during a call that is pinned to NumPy.
allowed = ContextVar("allowed", default=True)
#: Why Numba is not used, once it has failed.
failures: list[str] = []
#: Held across a fork: a child made amid an import or a compilation would wait for it for ever.
_locks = [threading.RLock()]


class CompilerError(Exception):
    """Numba could not be imported, or could not compile a kernel."""


def load() -> bool:
    """Import the kernels, and return whether they can be used. They do not run as plain Python."""
    return not failures and _import_kernels()


def helps_with(values: int) -> bool:
    """Whether to compile a step that NumPy does in linear time too: only if fits are compiled."""
    loaded = _import_kernels.cache_info().currsize > 0 and load()
    return values >= MANY_VALUES and loaded and allowed.get()


def hash_sources(folder: Path) -> str:
    """Return a hash of all Python files below `folder`."""
    sources = sorted(folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


_ENGINE = Path(__file__).parent
_SOURCES_AT_IMPORT = hash_sources(_ENGINE)


@cache
def fingerprint() -> str:
    """Return a hash of the engine's source. Numba's cache watches only a kernel's own file.

    Half of the engine is imported with the package, and half on first need. An upgrade in between
    gives a mixture, whose code must not pass for either version's, so both moments count.
    """
    return _SOURCES_AT_IMPORT + hash_sources(_ENGINE)


@cache
def is_on_disk(code: int) -> bool:
    """Whether an earlier process has left a kernel of this variant in the usual folder."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or _ENGINE)
    return any(folder.rglob(f"*_{code}_{_SOURCES_AT_IMPORT[:8]}_*.nbi"))


@cache
def _import_kernels() -> bool:
    """Import the kernels and return True, unless Numba's own settings switch it off."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)
    with _locks[0]:
        try:
            _locks.append(importlib.import_module("numba.core.compiler_lock").global_compiler_lock)
            if importlib.import_module("numba").config.DISABLE_JIT:
                return False
            for module in (
                "search",
                "moves",
                "masked",
                "gappy",
                "refit",
                "shared",
                "weigh",
                "comb",
                "scores",
                "simplex",
            ):
                importlib.import_module(f".line.{module}", __package__)
            for module in (".surface.sums", ".simd.formulas"):
                importlib.import_module(module, __package__)
        except Exception as error:
            raise CompilerError(repr(error)) from error
    return True


def _acquire() -> None:
    for lock in _locks:
        lock.acquire()


def _release() -> None:
    for lock in _locks:
        lock.release()
