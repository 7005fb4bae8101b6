"""Importing Numba on first need, and knowing what compiled code is at hand without importing it."""

import hashlib
import importlib
import os
import threading
from enum import Enum
from functools import cache
from pathlib import Path

_ENGINE = Path(__file__).parent
#: The modules that import Numba, less those that they import themselves.
_COMPILED_MODULES = (
    ".line.search",
    ".line.masked",
    ".line.refit",
    ".line.shared",
    ".line.comb",
    ".line.scores",
    ".line.simplex",
    ".line.harmonic_sums",
    ".surface.sums",
)
#: Held across a fork: a child made amid an import or a compilation would wait for it for ever.
_locks = [threading.RLock()]
#: The name and variant of each function that this process has compiled or loaded.
loaded: set[tuple[str, int]] = set()


class CompilerError(Exception):
    """Numba could not be imported, or could not compile a function."""


class Availability(Enum):
    LOADED, ON_DISK, ABSENT = range(3)


def availability(name: str, variant: int) -> Availability:
    """Return how near to hand one variant of a compiled function is."""
    if (name, variant) in loaded:
        return Availability.LOADED
    return Availability.ON_DISK if _is_on_disk(name, variant) else Availability.ABSENT


@cache
def _is_on_disk(name: str, variant: int) -> bool:
    """Return whether an earlier process has left the function in the usual folder."""
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or _ENGINE)
    return any(folder.rglob(f"*.{file_prefix(name, variant)}*.nbi"))


def file_prefix(name: str, variant: int) -> str:
    """Return how the names of a function's cache files start, in this version of the engine."""
    return f"{name}_{variant}_{_SOURCES_AT_IMPORT[:8]}_"


def _hash_sources() -> str:
    sources = sorted(_ENGINE.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


_SOURCES_AT_IMPORT = _hash_sources()


@cache
def fingerprint() -> str:
    """Return a hash of the engine's source. Numba's cache watches only a function's own file.

    Half of the engine is imported with the package, and half on first need. An upgrade in between
    gives a mixture, whose code must not pass for either version's, so both moments count.
    """
    return _SOURCES_AT_IMPORT + _hash_sources()


def is_imported() -> bool:
    return load.cache_info().currsize > 0


@cache
def load() -> bool:
    """Import the compiled modules and return True, unless Numba's own settings switch it off."""
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(before=_acquire, after_in_parent=_release, after_in_child=_release)
    with _locks[0]:
        try:
            _locks.append(importlib.import_module("numba.core.compiler_lock").global_compiler_lock)
            if importlib.import_module("numba").config.DISABLE_JIT:
                return False
            for module in _COMPILED_MODULES:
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
