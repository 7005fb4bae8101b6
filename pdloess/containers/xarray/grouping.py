"""``by`` as group numbers, for the fitted data and again for other data."""

import copy
import math
from collections.abc import Hashable, Mapping
from dataclasses import is_dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from xarray.groupers import BinGrouper, Grouper, Resampler

from ...engine.segments import Array
from ..base import factorize, unnamed
from . import variables as find
from .labelling import detached
from .variables import Labelled


class Grouping:
    """Several keys make a group of every combination, so that results have a dimension for each."""

    def __init__(self, data: Labelled, along: Mapping[Hashable, int], by: Any, own: bool) -> None:
        self.dim, self.along = next(iter(along)), along
        specs = _specs(data, self.dim, by)
        #: The names under which other data hold the keys, or None where there is none.
        self.names = [find.key_of(data, spec) for spec, _ in specs]
        self.groupers = [_fresh(grouper) for _, grouper in specs]
        self._unused = copy.deepcopy(self.groupers)
        self.arrays = [_look_up(data, self.dim, spec, own) for spec, _ in specs]

    @cached_property
    def _numbered(self) -> list[tuple[Array, pd.Index]]:
        return list(map(_number, self.arrays, self.groupers))

    @cached_property
    def keys(self) -> pd.Index:
        """Lazy keys are computed, so ask only to label results with them."""
        levels = [labels for _, labels in self._numbered]
        return levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)

    def codes(self) -> tuple[Array, int | None]:
        """Each position's group, and the number of groups unless that would take computing."""
        first, *others = self.arrays
        if first.chunks is not None and not others and self.groupers[0] is None:
            keys = find.aligned(first.variable, (), self.along).rechunk(-1)
            return keys.map_blocks(_block_codes, meta=np.empty(0, np.int64)), None
        codes = self._combined([codes for codes, _ in self._numbered])
        return np.repeat(codes, math.prod(list(self.along.values())[1:])), len(self.keys)

    def codes_of(self, other: Labelled, dim: Hashable, times: Mapping[Hashable, Any]) -> Array:
        """Return the group of each position of `other`. `times` has the fit's own coordinate."""
        if any(name is None for name in self.names):
            raise unnamed("by", "Assign it as a coordinate and fit with its name")
        found = []
        for j, (_, labels) in enumerate(self._numbered):
            fitted = self.arrays[j].assign_coords(times)
            key = find.look_up_again(other, dim, self.names[j], "by", fitted)
            array = _look_up(other, dim, key)
            grouper, first = self.groupers[j], self.arrays[j][:1]
            # Where bins of time start depends on the first time.
            if isinstance(grouper, Resampler) and (first.values < array.values[:1]).any():
                array = xr.concat([first, array], dim)
            # A count of bins has become their edges, which must stay.
            grouper = grouper if isinstance(grouper, BinGrouper) else self._unused[j]
            codes, theirs = _number(array, _fresh(grouper))
            found.append(
                np.append(labels.get_indexer(theirs), -1)[codes[len(codes) - other.sizes[dim] :]]
            )
        return self._combined(found)

    def _combined(self, codes: list[Array]) -> Array:
        total = codes[0]
        for more, (_, labels) in zip(codes[1:], self._numbered[1:]):
            total = np.where((total < 0) | (more < 0), -1, total * len(labels) + more)
        return total

    def coords(self) -> dict[Hashable, xr.Variable]:
        coords: dict[Hashable, xr.Variable] = {}
        for j, (_, labels) in enumerate(self._numbered):
            name = labels.name
            if name in (None, self.dim, *coords):
                name = f"group_{j}" if j else "group"
            coords[name] = xr.Variable([name], labels.to_numpy())
        return coords


def _specs(data: Labelled, dim: Hashable, by: Any) -> list[tuple[Any, Grouper | None]]:
    if isinstance(by, Mapping):
        return list(by.items())
    keys = by if isinstance(by, list) and by else [by]
    # A list can also hold one key's value for each position.
    known = data.variables if isinstance(data, xr.Dataset) else data.coords
    if len(keys) == data.sizes[dim] and np.isscalar(keys[0]) and keys[0] not in known:
        keys = keys if str(keys[0]).startswith(f"{dim}.") else [by]
    return [(dim, key) if isinstance(key, Grouper) else (key, None) for key in keys]


def _fresh(grouper: Any) -> Any:
    """A Grouper remembers the data that it has seen."""
    return replace(grouper) if is_dataclass(grouper) else copy.deepcopy(grouper)  # type: ignore[type-var]


def _look_up(data: Labelled, dim: Hashable, spec: Any, own: bool = False) -> xr.DataArray:
    array = find.look_up(data, dim, spec, "by")
    variable = find.decoded(array.variable)
    variable = detached(variable) if own else variable
    return xr.DataArray(variable, {dim: variable} if array.name == dim else None, name=array.name)


def _number(array: xr.DataArray, grouper: Grouper | None) -> tuple[Array, pd.Index]:
    if grouper is None:
        return factorize(find.aligned(array.variable.compute(), (), array.sizes), array.name)
    found = grouper.factorize(array.compute())
    codes = found.codes
    if codes.ndim > 1:
        raise ValueError("by puts some values in several groups. Pass seasons that do not overlap.")
    if codes.size < array.size:  # incomplete seasons are dropped
        codes = codes.reindex_like(array, fill_value=-1)
    name = getattr(found.unique_coord, "name", "__")
    name = array.name if str(name).startswith("__") else name
    return codes.to_numpy().astype(np.int64), pd.Index(found.full_index, name=name)


def _block_codes(keys: Array) -> Array:
    return factorize(keys)[0]
