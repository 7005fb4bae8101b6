"""Cutting arrays of shape (cells..., positions) into views of a few cells each."""

import math
from collections.abc import Sequence

import numpy as np

from ..engine.segments import Array, even_slices

#: Compiled code takes this many series at a time.
_STRIP = 32


def slabs(arrays: Sequence[Array], most_cells: int) -> list[list[Array]]:
    """Return matching views of the arrays, with about `most_cells` cells each, that cover them.

    The cells of a view lie close together in the first array's memory. Views keep the last axis.
    """
    first = arrays[0]
    axes = np.argsort([-abs(stride) for stride in first.strides[:-1]], kind="stable")
    views = _merged([array.transpose(*axes, -1) for array in arrays])
    shape = views[0].shape[:-1]
    # Cut the slowest axis on which one index selects no more than `most_cells`.
    axis = next(j for j in range(len(shape)) if math.prod(shape[j + 1 :]) <= most_cells)
    inner = math.prod(shape[axis + 1 :])
    parts = even_slices(shape[axis], most_cells // inner, step=_STRIP if inner == 1 else 1)
    outer = np.ndindex(shape[:axis])
    return [[view[(*index, part)] for view in views] for index in outer for part in parts]


def _merged(arrays: list[Array]) -> list[Array]:
    """Return views in which neighbouring axes of cells are one, wherever all strides allow it."""
    for axis in reversed(range(arrays[0].ndim - 2)):
        shape = arrays[0].shape
        if all(a.strides[axis] == a.strides[axis + 1] * shape[axis + 1] for a in arrays):
            cells = (*shape[:axis], shape[axis] * shape[axis + 1], *shape[axis + 2 : -1])
            arrays = [array.reshape(*cells, array.shape[-1]) for array in arrays]
    return arrays
