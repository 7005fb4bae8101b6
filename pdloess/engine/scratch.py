"""Working arrays that are used again.

Allocators hand large freed blocks back to the system, and the next batch then pays to fault every
page in anew: a fifth of a fit's time. These blocks return to a bounded pool instead, once no array
refers to them.
"""

from __future__ import annotations

import math
import weakref
from collections import defaultdict
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import DTypeLike

if TYPE_CHECKING:
    from .segments import Array

#: Arrays of fewer items are cheap to allocate. Between calls the pool keeps up to 64 MB.
_LEAST, _MOST_IDLE = 2**14, 2**26
_CACHE_LINE, _BATCH = 64, 2**21

#: Blocks by size, and by the array that has them. Single steps are atomic, so threads need no lock.
idle: defaultdict[int, list[memoryview]] = defaultdict(list)
_lent: dict[int, tuple[weakref.ref[Array], memoryview]] = {}


def empty(
    shape: int | tuple[int, ...], dtype: DTypeLike = np.float64, aligned: bool = False
) -> Array:
    """Like ``np.empty``. If `aligned`, the array starts on a cache line."""
    count = int(math.prod(shape) if isinstance(shape, tuple) else shape)
    if count < _LEAST and not aligned:
        return np.empty(shape, dtype)
    # Rounding up lets batches of unequal length share blocks. A long series has no such peers.
    size = count * np.dtype(dtype).itemsize
    size += -size % (1 << max(6, size.bit_length() - (2 if size <= _BATCH else 6)))
    try:
        block = idle[size].pop()
    except IndexError:
        if size > _BATCH:  # a batch's blocks come in few sizes, and will soon be wanted again
            trim()
        memory = np.empty(size + _CACHE_LINE, np.uint8)
        block = memory[-memory.ctypes.data % _CACHE_LINE :][:size].data
    # With a memoryview between them, views of the array keep it alive, and not just the block.
    array = np.frombuffer(block, dtype, count)
    if size <= _MOST_IDLE // 4:
        reference = weakref.ref(array, _give_back)
        _lent[id(reference)] = reference, block
    return array.reshape(shape)


def _give_back(reference: weakref.ref[Array]) -> None:
    block = _lent.pop(id(reference))[1]
    idle[len(block)].append(block)
    if len(block) > _BATCH:  # it may have been a user's result
        trim()


def trim() -> None:
    """Free idle blocks, the largest first, until the pool is within its limit."""
    excess = sum(size * len(blocks) for size, blocks in list(idle.items())) - _MOST_IDLE
    for size in sorted(idle.copy(), reverse=True):
        if excess <= 0 or not size:
            return
        count = min(len(idle[size]), -(-excess // size))
        del idle[size][:count]
        excess -= count * size


def like(array: Array, length: int | None = None) -> Array:
    """With the shape and order of `array`, or another `length` on its last axis."""
    shape = (*array.shape[:-1], array.shape[-1] if length is None else length)
    by_columns = array.ndim == 2 and array.strides[0] < array.strides[1]
    return empty(shape[::-1], array.dtype).T if by_columns else empty(shape, array.dtype)


def tile(values: Array, times: int) -> Array:
    """Like ``np.tile``, along the last axis."""
    table = empty((*values.shape[:-1], times, values.shape[-1]), values.dtype)
    table[...] = values[..., None, :]
    return table.reshape(*values.shape[:-1], times * values.shape[-1])


def take(values: Array, index: Array) -> Array:
    # With any other mode, NumPy would buffer the result.
    return values.take(index, out=empty(index.shape, values.dtype), mode="clip")
