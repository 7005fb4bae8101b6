"""Loading Numba on first need, and doing without it if it is switched off or broken."""

from __future__ import annotations

import hashlib
import importlib
import os
import sys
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
    """Import the kernels, unless they cannot be used. They do not run as plain Python."""
    config = getattr(sys.modules.get("numba"), "config", None)
    if failures or int(getattr(config, "DISABLE_JIT", os.environ.get("NUMBA_DISABLE_JIT", 0))):
        return False
    _import_kernels()
    return True


def helps_with(values: int) -> bool:
    """Whether to compile a step that NumPy does in linear time too: only if fits are compiled."""
    loaded = not failures and _import_kernels.cache_info().currsize > 0
    return values >= MANY_VALUES and loaded and allowed.get()


@cache
def fingerprint(folder: Path = Path(__file__).parent) -> str:
    """Numba's cache watches only a kernel's own file, but kernels draw on the whole engine."""
    sources = sorted(folder.rglob("*.py"))
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources))
    # Nor does it notice that bounds checks were switched on, or vectors resized.
    digest.update(
        repr([os.getenv(name) for name in ("NUMBA_BOUNDSCHECK", "PDLOESS_LANES")]).encode()
    )
    return digest.hexdigest()[:10]


@cache
def is_on_disk(code: int) -> bool:
    """Whether an earlier process has left a kernel of this variant in the usual folder."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).parent)
    return any(folder.rglob(f"*_{code}_{fingerprint()}*.nbi"))


@cache
def _import_kernels() -> None:
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)
    with _locks[0]:
        try:
            _locks.append(importlib.import_module("numba.core.compiler_lock").global_compiler_lock)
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


def _acquire() -> None:
    for lock in _locks:
        lock.acquire()


def _release() -> None:
    for lock in _locks:
        lock.release()
