"""Compiling and caching kernels."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np

from ..compiler import CompilerError, fingerprint

# Kernels allocate nothing, so they can do without reference counts, which threads would fight over.
_OPTIONS: Any = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
Same = TypeVar("Same")
_kernels: dict[str, _Kernel] = {}


class _Kernel:
    """A compiled function, cached on disk as far as the disk allows."""

    def __init__(self, function: Callable[..., object]) -> None:
        self.function = function
        self.compiled = numba.njit(**_OPTIONS)(function)
        with suppress(RuntimeError, OSError):  # no folder is writable: compile in each process
            self.compiled.enable_caching()

    def __call__(self, *arguments: object) -> Any:
        try:
            return self.compiled(*arguments)
        except Exception:
            self._recompile(tuple(map(numba.typeof, arguments)))
        return self.compiled(*arguments)

    def _recompile(self, signature: tuple[object, ...]) -> None:
        """Try again without the kernel's files, which may be damaged, and then without a cache."""
        with suppress(Exception):
            for file in Path(self.compiled.stats.cache_path).glob(
                f"*{self.function.__qualname__}*"
            ):
                file.unlink()
            self.compiled.compile(signature)
            return
        try:
            uncached = numba.njit(**_OPTIONS)(self.function)
            uncached.compile(signature)
        except Exception as error:
            raise CompilerError(repr(error)) from error
        self.compiled = uncached


def entry(function: Callable[..., object], code: int = 0) -> _Kernel:
    """A function that Python calls: its one compiled form for the variant `code`."""
    name = f"{function.__name__}_{code}_{fingerprint()}"
    if name not in _kernels:
        function.__qualname__ = name  # names the cache file
        _kernels.setdefault(name, _Kernel(function))
    return _kernels[name]


def step(function: Same) -> Same:
    """A scalar step of a kernel."""
    return numba.njit(**_OPTIONS | {"no_cpython_wrapper": True, "forceinline": True})(function)


class Part:
    """A variant of a function for kernels to call, as they would a `step`.

    Numba pickles what a kernel closes over, to look it up in the cache. A compiled function pickles
    differently in each process, and this as its name.
    """

    def __init__(self, function: Callable[..., object], code: int = 0) -> None:
        self.name = f"{function.__name__}_{code}"
        self.compiled = numba.njit(**_OPTIONS | {"no_cpython_wrapper": True})(function)
        self._numba_type_ = numba.typeof(self.compiled)

    def __call__(self, *arguments: object) -> Any:
        raise TypeError(f"Only a kernel can call {self.name}.")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (self.name,)


def frozen(value: Same) -> Same:
    """Arrays as contiguous and read-only, so that Numba sees one type whatever users pass."""
    if isinstance(value, np.ndarray):
        view = np.ascontiguousarray(value).view()
        view.setflags(write=False)
        return cast(Same, view)
    return value._make(map(frozen, value)) if isinstance(value, tuple) else value  # type: ignore[attr-defined]
