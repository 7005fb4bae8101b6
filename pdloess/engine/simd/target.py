"""What the kernels need to know of the processor that Numba compiles for."""

import os
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import numba
import numpy as np
from numba.core.registry import cpu_target

from ..segments import slices


def _has_avx512() -> bool:
    config: Any = numba.config
    if config.CPU_FEATURES is not None:
        return "+avx512f" in config.CPU_FEATURES
    try:
        return bool(config.ENABLE_AVX and llvm.get_host_cpu_features().get("avx512f"))
    except RuntimeError:  # LLVM cannot tell on every system
        return False


#: The doubles in a vector. The variable lets one machine test the code for both kinds.
WIDTH = int(os.environ.get("PDLOESS_LANES") or (8 if _has_avx512() else 4))
WIDTH_BITS = WIDTH.bit_length() - 1
#: The doubles in a cache line.
LINE = 8
#: How many running sums a loop can keep in registers: of 32 with AVX-512, and else of 16.
REGISTERS = 26 if WIDTH == 8 else 14
#: Without AVX-512, moving part of a vector can cost as much as several whole ones.
MASKS_ARE_FREE = WIDTH == 8


def describe_target() -> tuple[object, ...]:
    """Return all that machine code depends on beside its source: the processor and the compiler."""
    config: Any = numba.config
    processor = cpu_target.target_context.codegen().magic_tuple()
    versions = numba.__version__, llvmlite.__version__, np.__version__
    return processor, WIDTH, versions, config.BOUNDSCHECK


def passes(sums: int, each: int = 1) -> list[slice]:
    """Running sums, of `each` vectors, in as few and as even groups as the registers hold."""
    count = -(-sums // (REGISTERS // each))
    return slices(sums, -(-sums // count))
