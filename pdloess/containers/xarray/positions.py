"""x and weights as plain or lazy arrays, for the data and for targets."""

from collections.abc import Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from ...engine.segments import Array
from ...fitting.layout import is_lazy
from ...spec import units
from ...spec.axis import Axis, Ticks
from ...spec.values import real_values
from . import variables as find


def weights_of(
    found: dict[str, xr.Variable], cells: Sequence[Hashable], along: Mapping[Hashable, int]
) -> Array | None:
    if "weights" not in found:
        return None
    weights = units.split(find.aligned(found["weights"], cells, along))[0]
    return weights.astype(float) if is_lazy(weights) else real_values(weights, "weights")


def ticks_of(axis: Axis, values: Any) -> Ticks:
    numbers, unit = units.split(values)
    if not is_lazy(numbers):
        return axis.ticks(axis.read(values, "at")[0])
    if unit is not None:
        numbers = units.convert("at", numbers, unit, axis.unit)
    empty = ticks_of(axis, np.empty(0, numbers.dtype))
    whole, rest = (
        numbers.map_blocks(_block_ticks, axis, part, meta=np.empty((0,) * numbers.ndim, dtype))
        for part, dtype in enumerate([empty.whole.dtype, np.dtype(float)])
    )
    return Ticks(whole, None if whole.dtype.kind == "f" else rest, empty.length)


def _block_ticks(values: Array, axis: Axis, part: int) -> Array:
    found = ticks_of(axis, values)[part]
    return np.reshape(np.zeros(values.shape) if found is None else found, values.shape)
