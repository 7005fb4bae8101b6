"""x and the groups along a dimension, either of which may be lazy."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...axis import Axis, origin_of
from ...engine.segments import Array
from ...statistics.layout import Layout
from ...values import Stamps, read_stamps
from ..base import factorize
from .reading import aligned_values, values_of

_BLOCK = "__pdloess_block__"


@dataclass(frozen=True)
class Positions:
    """x as floats and the group numbers along `dim`: a `Layout` that is yet to be made."""

    dim: Hashable
    x: xr.Variable
    codes: xr.Variable | None = None
    #: None if only the lazy codes can tell.
    groups: int | None = 1

    @property
    def is_lazy(self) -> bool:
        return any(v is not None and v.chunks is not None for v in (self.x, self.codes))

    @cached_property
    def ready(self) -> Layout | None:
        """The layout, if it is the same for all cells and needs no computing."""
        return self._lay_out(()) if self.x.ndim == 1 and not self.is_lazy else None

    def layout(self, cells: Sequence[Hashable] = ()) -> Layout:
        return self.ready or self._lay_out(cells)

    def _lay_out(self, cells: Sequence[Hashable]) -> Layout:
        codes = None if self.codes is None else self.codes.to_numpy()
        return Layout(np.asarray(aligned_values(self.x, cells, self.dim)), codes, self.groups)


class Along:
    """The fitted data's x and `by`."""

    def __init__(
        self, dim: Hashable, x: xr.DataArray, by: xr.DataArray | None, cyclic: Any
    ) -> None:
        if x.chunks is not None and x.dtype == object:
            x = x.compute()  # only its values can tell the calendar
        self.dim, self.x, self.by = dim, x, by
        #: If x is lazy, so is the origin of the axis: the least of these values.
        self._least = None
        if x.chunks is None:
            stamps = self.stamps()
            self.axis = Axis.of(stamps, cyclic)
            floats = self.floats(stamps, x.dims)
        else:
            self.axis = Axis.of(read_stamps(np.empty(0, x.dtype), "x"), cyclic)
            self._least = None if x.dtype.kind == "f" else _block_minima(x.data)
            floats = self.lazy_floats(x.variable)

        self.positions = Positions(dim, floats)
        if by is not None and by.chunks is not None:
            codes = by.chunk(-1).data.map_blocks(_codes, meta=np.empty(0, np.int64))
            self.positions = Positions(dim, floats, xr.Variable([dim], codes), None)
        elif by is not None:
            codes, keys = self._factorized
            self.positions = Positions(dim, floats, xr.Variable([dim], codes), len(keys))

    @cached_property
    def _factorized(self) -> tuple[Array, pd.Index]:
        assert self.by is not None
        return factorize(values_of(self.by), self.by.name)

    @property
    def groups(self) -> pd.Index | None:
        """The groups' keys. Lazy ones are computed, so ask only to label results with them."""
        return None if self.by is None else self._factorized[1]

    def stamps(self, cells: Sequence[Hashable] | None = None) -> Stamps:
        """x as it stands or, if it varies over `cells`, with their axes in that order."""
        x = self.x
        if cells is not None and x.ndim > 1:
            x = xr.DataArray(x.variable.set_dims([*cells, self.dim]))
        return read_stamps(values_of(x), "x")

    def floats(self, stamps: Stamps, dims: Sequence[Hashable]) -> xr.Variable:
        if self._least is None:
            return xr.Variable(dims, self.axis.floats(stamps))
        return self.lazy_floats(xr.Variable(dims, stamps.values))

    def lazy_floats(self, values: xr.Variable) -> xr.Variable:
        operands = [values] if self._least is None else [values, self._least]
        return xr.apply_ufunc(
            _floats,
            *operands,
            input_core_dims=[[], [_BLOCK]][: len(operands)],
            kwargs={"axis": self.axis},
            dask="parallelized",
            output_dtypes=[float],
        )

    def settled_axis(self) -> Axis:
        return _with_origin(self.axis, None if self._least is None else self._least.to_numpy())

    def detach(self) -> None:
        self.x = self.x.copy(deep=True)
        self.by = None if self.by is None else self.by.copy(deep=True)
        self.positions = replace(self.positions, x=self.positions.x.copy(deep=True))


def _block_minima(x: Any) -> xr.Variable:
    meta = np.empty((0,) * x.ndim, x.dtype)
    minima = x.map_blocks(_minimum, chunks=(1,) * x.ndim, meta=meta)
    return xr.Variable([_BLOCK], minima.rechunk(-1).ravel())


def _minimum(block: Array) -> Array:
    return np.fmin.reduce(block, axis=None, keepdims=True)


def _with_origin(axis: Axis, least: Array | None) -> Axis:
    if least is None:
        return axis
    return replace(axis, origin=origin_of(read_stamps(np.ravel(least), "x").values))


def _floats(values: Array, least: Array | None = None, *, axis: Axis) -> Array:
    return _with_origin(axis, least).floats(read_stamps(values, "x"))


def _codes(keys: Array) -> Array:
    return factorize(keys)[0]
