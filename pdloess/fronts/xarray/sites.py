"""Where results are wanted, and so what takes the place of the smoothed dimension."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..base import Per, read_at
from . import reading
from .positions import Along, Positions
from .reading import Labelled


class Site(NamedTuple):
    sizes: dict[Hashable, int]
    #: Holds the coordinates of results.
    coords: xr.Dataset
    targets: Positions | None = None
    #: Other data, whose dimensions the results follow.
    like: Labelled | None = None

    def shape(self, array: Any, source: xr.Variable, dim: Hashable, name: Hashable) -> xr.Variable:
        """A task's result for the variable `source`, with its dimensions named and in order."""
        cells = [d for d in source.dims if d != dim]
        shape = (*array.shape[:-1], *self.sizes.values())
        variable = xr.Variable([*cells, *self.sizes], array.reshape(shape))
        order = [new for d in source.dims for new in (self.sizes if d == dim else [d])]
        like = self.like.get(name) if isinstance(self.like, xr.Dataset) else self.like
        if like is not None:
            order = [*(d for d in order if d not in like.dims), *like.dims]
            variable = variable.set_dims({**like.sizes, **variable.sizes})
        return variable.transpose(*order)


def site_of(at: Any, data: xr.Dataset, along: Along, keys: dict[str, Any]) -> Site:
    """`keys` are the names under which other data hold x and `by`, or None if there is none."""
    if at is None:
        return Site({along.dim: data.sizes[along.dim]}, data)
    cells = data.drop_vars(list(data)).drop_dims([along.dim], errors="ignore")
    if isinstance(at, xr.Dataset) or (isinstance(at, xr.DataArray) and _is_data(at, along)):
        reading.check_aligned(cells, at, "at")
        return _other_site(at, cells, along, keys)

    x, groups, targets = along.x, along.groups, None
    coords: dict[Hashable, xr.Variable] = {}
    if groups is not None:
        name = "group" if groups.name in (None, along.dim) else groups.name
        coords[name] = xr.Variable([name], groups.to_numpy())
    if at is not Per.SERIES:
        values = reading.values_of(at) if isinstance(at, xr.DataArray) else at
        stamps, labels = read_at(along.axis, values)
        name = along.dim if x.name in (None, *data, *coords) else x.name
        attrs = {k: v for k, v in x.attrs.items() if k not in ("bounds", "actual_range")}
        coords[name] = xr.Variable([name], labels, attrs)
        count = 1 if groups is None else len(groups)
        codes, which = np.indices((count, len(labels))).reshape(2, -1)
        floats = along.floats(stamps, [along.dim])[which]
        targets = Positions(along.dim, floats, xr.Variable([along.dim], codes), count)
    sizes = {name: coord.size for name, coord in coords.items()}
    return Site(sizes, cells.assign_coords(coords), targets)


def _is_data(at: xr.DataArray, along: Along) -> bool:
    """Whether `at` is other data rather than values of x, as ``da.time + offset`` is."""
    name = along.x.name
    if at.ndim == 0 or (name not in at.coords and name not in at.dims):
        return False
    looks_like_x = at.name == name or at.dtype.kind in "MO"
    return not looks_like_x or (name in at.coords and reading.same(at[name], at))


def _other_site(other: Labelled, cells: xr.Dataset, along: Along, keys: dict[str, Any]) -> Site:
    for role, key in keys.items():
        if key is None:
            raise ValueError(
                f"{role} was passed as values, so it cannot be looked up on other data. Assign it "
                "as a coordinate and fit with its name, or pass values of x as at."
            )
    dim, name = along.dim, keys["x"]
    if name in other.coords and other[name].ndim == 1:
        dim = other[name].dims[0]
    elif name == dim and dim in along.x.coords:
        raise KeyError(f"at has no coordinate {name!r}. Assign one, or pass values of x as at.")
    x = reading.look_up(other, dim, name, "x")
    if x.chunks is None or x.dtype == object:
        floats = along.floats(along.axis.read(reading.values_of(x), "at")[0], x.dims)
    else:
        floats = along.lazy_floats(x.variable)
    targets = Positions(dim, floats)
    if (groups := along.groups) is not None:
        codes = groups.get_indexer(reading.values_of(reading.look_up(other, dim, keys["by"], "by")))
        targets = Positions(dim, floats, xr.Variable([dim], codes), len(groups))
    return Site({dim: other.sizes[dim]}, cells.assign_coords(other.coords), targets, other)
