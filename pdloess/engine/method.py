"""What a call fits, and whether it is worth compiling for."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass

from .kernels import CallableKernel, Kernel, PolynomialKernel

#: Up to this many values times window rows, a call does not wait for the compiler...
DIRECT_WORK = 2**16
#: ...unless the process has made this many such calls, and so is likely to make more.
DIRECT_CALLS = 30

_calls: Counter[Hashable] = Counter()


def worth_compiling(work: int, variant: Hashable) -> bool:
    """Whether a call should take the compiled route. Once true for a variant, it stays true."""
    if os.environ.get("NUMBA_DISABLE_JIT", "0") != "0":  # the kernels cannot run as plain Python
        return False
    _calls[variant] += DIRECT_CALLS + 1 if work > DIRECT_WORK else 1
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
