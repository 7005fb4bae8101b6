"""What a call fits, and whether it is worth compiling for."""

from __future__ import annotations

import importlib
import os
import sys
import threading
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cache
from typing import Any

from .kernels import CallableKernel, Kernel, PolynomialKernel

#: Up to this many values times window rows, a call does not wait for the compiler...
DIRECT_WORK = 2**16
#: ...unless the process has made this many such calls, and so is likely to make more.
DIRECT_CALLS = 30

_calls: Counter[Hashable] = Counter()


class CompilerError(Exception):
    """Numba could not be imported, or could not compile a kernel."""


#: Why Numba is not used, once it has failed.
failures: list[str] = []
_loading = threading.RLock()


@cache
def _load_compiler() -> None:
    if hasattr(os, "register_at_fork"):
        _hold_during_fork(_loading)
    with _loading:
        try:
            from numba.core.compiler_lock import global_compiler_lock

            for module in ("search", "sweep", "stack", "refit", "strips"):
                importlib.import_module(f".compiled.{module}", __package__)
        except Exception as error:
            raise CompilerError(repr(error)) from error
        if hasattr(os, "register_at_fork"):
            _compiler_locks.append(global_compiler_lock)


_compiler_locks: list[Any] = []


def _hold_during_fork(first: Any) -> None:
    """A child forked in the middle of an import or a compilation would wait for it for ever."""

    def acquire() -> None:
        first.acquire()
        for lock in _compiler_locks:
            lock.acquire()

    def release() -> None:
        for lock in (*_compiler_locks, first):
            lock.release()

    os.register_at_fork(before=acquire, after_in_parent=release, after_in_child=release)


def worth_compiling(work: int, variant: Hashable) -> bool:
    """Whether a call should take the compiled route. Once true for a variant, it stays true."""
    # The kernels cannot run as plain Python.
    config = getattr(sys.modules.get("numba"), "config", None)
    if failures or int(getattr(config, "DISABLE_JIT", os.environ.get("NUMBA_DISABLE_JIT", 0))):
        return False
    _calls[variant] += DIRECT_CALLS + 1 if work > DIRECT_WORK else 1
    if _calls[variant] > DIRECT_CALLS:
        _load_compiler()
    return _calls[variant] > DIRECT_CALLS


@dataclass(frozen=True)
class Method:
    kernel: Kernel
    degree: int
    #: The call is worth compiling for.
    large: bool
    workers: int | None
    trailing: bool = False
    #: If x is cyclic, its period. Then x lies in [0, period).
    period: float | None = None

    @property
    def compiled(self) -> bool:
        return self.large and isinstance(self.kernel, PolynomialKernel)

    @property
    def may_be_empty(self) -> bool:
        """Whether even a row's own window can lack weight."""
        return isinstance(self.kernel, CallableKernel)
