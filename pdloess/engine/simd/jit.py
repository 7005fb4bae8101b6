"""Compiling functions with Numba, and naming them so that its cache cannot mix them up.

Numba knows compiled code by its function's ``__qualname__``, in two places:

- The linker's symbol is that name plus a counter, which starts anew in each process. If code from
  two processes is loaded together and two symbols are equal, all callers get the first.
- A cache file is that name plus a number. Processes that write at the same time can take the same
  number for different processors or argument types, and each then loads the other's code.

So every function is compiled under a name from `unique_name`, which covers all that its machine
code depends on. Functions with equal names then have equal machine code.
"""

import hashlib
import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from types import FunctionType
from typing import Any, cast

import numba
import numpy as np
from numba.core.caching import FunctionCache, NullCache

from ..compiler import CompilerError, file_prefix, fingerprint, loaded
from ..segments import Array
from .target import LINE, describe_target

type Function = Callable[..., Any]

# Kernels allocate nothing, so they can do without reference counts, which threads would fight over.
_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_PART_OPTIONS = _OPTIONS | {"no_cpython_wrapper": True}
_STEP_OPTIONS = _PART_OPTIONS | {"forceinline": True}
#: A name holds 128 bits of the hash. The whole hash would make paths too long for Windows.
_DIGITS = 32

_kernels: dict[str, _Kernel] = {}


def unique_name(function: Function, *details: object, label: int = 0) -> str:
    """Return a name that depends on the function's source, its variant and the processor.

    A variant is made by closing over constants, so it is read from the closure, where none can be
    forgotten. `details` are whatever else the code depends on, such as the compiler's options. The
    `label` only helps `compiler.availability` to find a variant's files without importing Numba.
    """
    constants = inspect.getclosurevars(function).nonlocals
    for name, value in constants.items():
        # The repr of other objects may hold an address, or leave out part of their value.
        if not isinstance(value, int | float | str | np.generic | Part):
            raise TypeError(f"{function.__name__} closes over {name}, which is no plain constant.")
    source = fingerprint(), function.__module__, function.__name__, function.__code__.co_firstlineno
    identity = repr((source, constants, function.__defaults__, describe_target(), details))
    digest = hashlib.sha256(identity.encode()).hexdigest()[:_DIGITS]
    return file_prefix(function.__name__, label) + digest


def _renamed(function: Function, *details: object, label: int = 0) -> Function:
    """Return a copy of `function` under its `unique_name`."""
    copy = FunctionType(function.__code__, function.__globals__, closure=function.__closure__)
    copy.__defaults__ = function.__defaults__
    copy.__qualname__ = unique_name(function, *details, label=label)
    return copy


def _compiled(function: Function, options: dict[str, Any]) -> Any:
    """Return Numba's dispatcher for `function`, which compiles on first use."""
    return numba.njit(**options)(_renamed(function, options))


class _DiskCache(NullCache):
    """Numba's cache, with separate files for each signature. It never raises for a bad disk."""

    def __init__(self, function: Function, label: int) -> None:
        self.function, self.label = function, label

    def _files(self, signature: object) -> FunctionCache:
        return FunctionCache(_renamed(self.function, _OPTIONS, signature, label=self.label))

    def load_overload(self, signature: object, context: object) -> object:
        """Return the cached code, or None if it has to be compiled."""
        try:
            files = self._files(signature)
        except RuntimeError, OSError:  # no folder is writable
            return None
        try:
            return files.load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                files.flush()
            return None

    def save_overload(self, signature: object, code: object) -> None:
        # The folder may be read-only, the disk full, or a damaged index still in place.
        with suppress(Exception):
            self._files(signature).save_overload(signature, code)


class _Kernel:
    """A compiled function that Python calls."""

    def __init__(self, function: Function, label: int) -> None:
        self.compiled = _compiled(function, _OPTIONS)
        self.compiled._cache = _DiskCache(function, label)

    def __call__(self, *arguments: object) -> Any:
        try:
            return self.compiled(*arguments)
        except Exception as error:
            signature = tuple(map(numba.typeof, arguments))
            if signature in self.compiled.signatures:  # the code itself raised the error
                raise
            raise CompilerError(repr(error)) from error


def entry(function: Function, label: int = 0) -> _Kernel:
    """Return the compiled form of a function that Python calls. It is cached on disk.

    The `label` is the code of its `Variant`, if the account asks for this function.
    """
    loaded.add((function.__name__, label))
    return _kernels.setdefault(unique_name(function), _Kernel(function, label))


def step[Same](function: Same) -> Same:
    """Return the compiled form of a function that is inlined into its compiled callers."""
    return _compiled(cast(Function, function), _STEP_OPTIONS)


class Part:
    """A compiled subroutine that other compiled functions can close over, and call.

    Numba pickles a function's closure to look it up in the cache. One of Numba's own dispatchers
    pickles differently in each process, but a `Part` pickles as its name.
    """

    def __init__(self, function: Function) -> None:
        self.compiled = _compiled(function, _PART_OPTIONS)
        self._numba_type_ = numba.typeof(self.compiled)

    def __repr__(self) -> str:
        return str(self.compiled.py_func.__qualname__)

    def __call__(self, *arguments: object) -> Any:
        raise TypeError(f"Only compiled code can call {self!r}.")

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (repr(self),)


def frozen[Same](value: Same) -> Same:
    """Arrays as contiguous and read-only, so that Numba sees one type whatever users pass."""
    if isinstance(value, np.ndarray):
        view = np.ascontiguousarray(value).view()
        view.setflags(write=False)
        return cast(Same, view)
    return value._make(map(frozen, value)) if isinstance(value, tuple) else value  # type: ignore[attr-defined]


def aligned_empty(shape: int | tuple[int, ...]) -> Array:
    """Return an array of doubles that starts on a cache line, so that no vector straddles two."""
    count = math.prod(shape) if isinstance(shape, tuple) else int(shape)
    memory = np.empty(count + LINE)
    start = -memory.ctypes.data // memory.itemsize % LINE
    return memory[start : start + count].reshape(shape)
