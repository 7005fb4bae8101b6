"""Building xarray results from plain arrays."""

import copy
import math
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ...engine.segments import Array
from ...fitting.layout import Layout
from ...spec import units
from ...spec.axis import Axis
from ..base import Quantity, Site
from . import metadata
from .variables import Labelled

#: The name of a DataArray while it is a Dataset.
ONLY = "__pdloess_values__"


def detached[Data: (xr.Variable, xr.Dataset)](data: Data, keep: Sequence[Hashable] = ()) -> Data:
    """A copy that no array or file can change, other than through dask or the variables `keep`."""
    if isinstance(data, xr.Variable):
        return (data if data.chunks else data.compute()).copy(deep=True)
    names = [name for name in data.variables if name not in keep and name not in data.xindexes]
    result = data.copy()
    for name in names:
        variable = result.variables[name]
        variable.data, variable.attrs = detached(variable).data, copy.deepcopy(variable.attrs)
    return result


class Source(NamedTuple):
    """What results keep of the object that was read."""

    dataset: xr.Dataset
    #: The variables that were smoothed, and their pint units.
    ys: dict[Hashable, xr.Variable]
    units: list[Any]
    #: The dimension that was smoothed, and then those that were pooled with it.
    dims: list[Hashable]
    axis: Axis
    #: The name of a DataArray.
    name: Hashable | None
    keep_attrs: bool


class XarraySite(Site):
    """Results with the dimensions `sizes` in place of the smoothed one.

    They have the source's coordinates or else `coords`, and follow the dimensions of `other` data.
    """

    def __init__(
        self,
        source: Source,
        targets: Sequence[Layout | None],
        sizes: dict[Hashable, int],
        coords: xr.Dataset | None,
        other: Labelled | None = None,
    ) -> None:
        self.source, self.targets, self.sizes = source, targets, sizes
        self.coords, self.other, self.length = coords, other, math.prod(sizes.values())

    @property
    def _coords(self) -> xr.Coordinates:
        return (self.source.dataset if self.coords is None else self.coords).coords

    def label(self, arrays: Sequence[Array], quantity: Quantity) -> Labelled:
        source = self.source
        variables = {n: self._variable(j, arrays[j], quantity) for j, n in enumerate(source.ys)}
        if self.coords is None:
            result = detached(source.dataset.assign(variables), list(variables))
            result.attrs = copy.deepcopy(result.attrs) if source.keep_attrs else {}
        else:
            result = self._dataset(variables, is_array=ONLY in variables)
        return result[ONLY].rename(source.name) if ONLY in variables else result

    def table(self, arrays: Sequence[Sequence[Array]], quantities: Sequence[Quantity]) -> Any:
        names = list(self.source.ys)
        variables: dict[Hashable, xr.Variable] = {
            q.name if len(names) == 1 else f"{name}_{q.name}": self._variable(j, array, q)
            for j, name in enumerate(names)
            for q, array in zip(quantities, arrays[j])
        }
        if clashes := [name for name in variables if name in self._coords]:
            raise ValueError(f"The coordinate {clashes[0]!r} has the name of a field. Rename it.")
        return self._dataset(variables)

    def stack(self, results: Sequence[Any], keys: pd.Index) -> Any:
        names: Any = "all" if ONLY in self.source.ys else list(self.source.ys)
        return xr.concat(
            results, keys, data_vars=names, coords="minimal", compat="override", join="exact"
        )

    def _variable(self, number: int, array: Array, quantity: Quantity) -> xr.Variable:
        source, dims = self.source, self.source.dims
        name, y = list(source.ys.items())[number]
        name = source.name if name == ONLY else name
        shape = (*array.shape[:-1], *self.sizes.values())
        # dask cannot reshape nothing.
        array = array.reshape(shape) if array.size else np.empty(shape, array.dtype)
        array = units.attach(*quantity.with_unit(array, source.units[number], source.axis))
        variable = xr.Variable([*(d for d in y.dims if d not in dims), *self.sizes], array)
        order = list(y.dims)
        if self.coords is not None:
            order = [
                new
                for d in order
                if d not in dims[1:]
                for new in (self.sizes if d == dims[0] else [d])
            ]
        like = self.other.get(name) if isinstance(self.other, xr.Dataset) else self.other
        if like is not None:
            order = [*(d for d in order if d not in like.dims), *like.dims]
            variable = variable.set_dims({**like.sizes, **variable.sizes})
        variable = variable.transpose(*order)
        if source.keep_attrs:
            variable.attrs = metadata.attrs_for(y.attrs, name, quantity, source.axis.unit)
        variable.encoding = (
            {}
            if quantity.role in ("x", "other") and array.dtype.kind in "Ob"
            else metadata.encoding_for(y.encoding)
        )
        return variable

    def _dataset(
        self, variables: dict[Hashable, xr.Variable], is_array: bool = False
    ) -> xr.Dataset:
        """The results with the variables that they name, and no names of those left behind."""
        data, other = self.source.dataset, self.other
        attrs = copy.deepcopy(data.attrs) if self.source.keep_attrs else None
        result = xr.Dataset(variables, self._coords, attrs)
        # What runs along the smoothed dimension is true only of the data's own positions.
        spare = {
            name: variable
            for name, variable in data.variables.items()
            if self.coords is None or not set(self.source.dims) & set(variable.dims)
        }
        if isinstance(other, xr.Dataset):
            spare |= {n: v for n, v in other.variables.items() if n not in self.source.ys}
        while not is_array and (named := _missing(result) & spare.keys()):
            result = result.assign({name: spare[name] for name in spare if name in named})

        result = detached(result, list(variables))
        lost = _missing(result) - set(str(data.attrs.get("external_variables", "")).split())
        if is_array:  # it never held most of what it names
            lost &= {*data.variables, *getattr(other, "variables", ())}
        for variable in result.variables.values():
            metadata.drop_references(variable, lost)
        return result


def _missing(data: xr.Dataset) -> set[Hashable]:
    """The names in attributes that are those of no variable."""
    named = [names for v in data.variables.values() for names in metadata.named_by(v).values()]
    return {name for names in named for name in names if name not in data.variables}
