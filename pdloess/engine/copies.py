"""Moving values into and out of batches.

NumPy does each of these in one call, but for a large array that can take as long as fitting it.
So once Numba is loaded for the fits, it does these too. The results are the same.
"""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from . import scratch
from .compiler import CompilerError, helps_with
from .segments import Array


def stable_order(codes: Array, offsets: Array) -> Array:
    """The order of `codes`, given where each one's run will start."""
    if helps_with(codes.size):
        from .line import moves

        with suppress(CompilerError):  # the fit that follows will report it
            return moves.counting_sort(codes, offsets.copy())
    return codes.argsort(kind="stable")


def compress(values: Array, mask: Array) -> Array:
    """``values[mask]``"""
    if not (helps_with(values.size) and values.dtype == np.float64):
        return values[mask]
    from .line import moves

    return moves.compress(values, mask)


def expand(values: Array, mask: Array) -> Array:
    """The reverse of `compress`, with NaN where `mask` is not set."""
    out = scratch.empty(len(mask))
    if helps_with(mask.size) and len(values) and values.dtype == np.float64:
        from .line import moves

        moves.expand(values, mask, out)
    else:
        out.fill(np.nan)
        out[mask] = values
    return out


def in_strips(array: Array, cells: Array, along: Array | slice) -> bool:
    """Whether `moves.gather` and `scatter` beat indexing, which goes a series at a time."""
    strided = not isinstance(along, slice) or array.strides[-1] != array.itemsize
    usual = array.dtype in (np.float32, np.float64) and array.flags.aligned
    return strided and usual and len(cells) >= 16 and helps_with(array.size)
