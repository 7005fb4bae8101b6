"""Reading ``at`` for the fit of a DataArray or Dataset."""

from __future__ import annotations

import math
from collections.abc import Hashable, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ...fitting.layout import Layout
from ..base import Per, Site, unnamed
from ..grids import Grid
from . import variables as find
from .labelling import XarraySite
from .positions import ticks_of, weights_of
from .variables import Labelled

if TYPE_CHECKING:
    from .reading import XarrayContainer


_OF_OWN_X = ("bounds", "climatology", "actual_range")


class Targets:
    def __init__(self, data: XarrayContainer[Any]) -> None:
        self.data = data

    def site(self, at: Any = None, weights: bool = False) -> Site:
        source, dim = self.data.source, self.data.dim
        data, nowhere = source.dataset, [None] * len(self.data.cells)
        if at is None:
            return XarraySite(source, nowhere, self.data.along, None)
        cells = data.drop_vars(list(data)).drop_dims(list(self.data.along), errors="ignore")
        if self.data.xs[1:] and isinstance(at, xr.Dataset | xr.DataArray | pd.DataFrame):
            return self._mesh_site(at.to_xarray() if isinstance(at, pd.DataFrame) else at, cells)
        if isinstance(at, xr.Dataset) or (isinstance(at, xr.DataArray) and self._is_data(at)):
            return self._other_site(at, cells, *self._look_up_on(at, weights))
        coords = {} if self.data.grouping is None else self.data.grouping.coords()
        sizes = {name: coord.size for name, coord in coords.items()}
        if isinstance(at, xr.DataArray) and self._keeps_labels(at):
            sizes |= {d: size for d, size in at.sizes.items() if not self.data.is_cell(d)}
            return self._other_site(at, cells.assign_coords(coords), sizes, {"x": at.variable})

        layout = None
        if at is not Per.SERIES:
            name = self.data.x_name
            if name is None or name in source.ys or name in coords:
                name = dim
            if isinstance(at, Grid):
                layout, (dims, labels) = at.layout(self.data), self._grid_labels(at, name, sizes)
            else:
                if isinstance(at, xr.DataArray):
                    at = find.aligned(at.variable.compute(), (), at.sizes)
                (layout, labels), dims = self.data.layout_at(at), [name]
            attrs = {k: v for k, v in self.data.found["x"].attrs.items() if k not in _OF_OWN_X}
            if self.data.axis.unit is not None:
                attrs["units"] = str(self.data.axis.unit)
            coords[name] = xr.Variable(dims, labels.copy(), attrs)
            sizes[dims[-1]] = coords[name].shape[-1]
        return XarraySite(source, [layout] * len(nowhere), sizes, cells.assign_coords(coords))

    def _mesh_site(self, at: Labelled, cells: xr.Dataset) -> Site:
        """A surface on the points or the grid that the predictors span in `at`."""
        found = {
            role: find.predictor_on(at, self.data.keys[role]).variable for role in self.data.xs
        }
        spanned = {d for variable in found.values() for d in variable.dims}
        coords = {} if self.data.grouping is None else self.data.grouping.coords()
        sizes = {name: coord.size for name, coord in coords.items()}
        sizes |= {d: n for d, n in at.sizes.items() if d in spanned and not self.data.is_cell(d)}
        mesh = at.coords.to_dataset().drop_dims(set(at.dims) - spanned, errors="ignore")
        if isinstance(at, xr.Dataset):
            mesh = mesh.assign_coords(
                {k: at[k] for k in map(self.data.keys.get, self.data.xs) if k in list(at)}
            )
        return self._other_site(mesh, cells.assign_coords(coords), sizes, found)

    def _grid_labels(
        self, grid: Grid, name: Hashable, groups: dict[Hashable, int]
    ) -> tuple[list[Hashable], Any]:
        """x itself is the dimension if all series agree on it, and else a coordinate."""
        values = grid.stamps.values
        if values.ndim == 2 and (values == values[0]).all():
            return [name], grid.stamps.map(lambda table: table[0]).labels()
        shape = (*values.shape[:-2], *groups.values(), -1)
        dims = [*self.data.cells[0][: values.ndim - 2], *groups, "grid"]
        return dims, grid.stamps.map(lambda table: table.reshape(shape)).labels()

    def _keeps_labels(self, at: xr.DataArray) -> bool:
        """Values of x label the result if they replace its coordinate, or follow group keys."""
        if at.ndim != 1 or self.data.is_cell(at.dims[0]):
            return at.ndim > 0
        return self.data.grouping is None and self.data.x_name not in at.dims

    def _is_data(self, at: xr.DataArray) -> bool:
        """Whether `at` is other data rather than values of x, as ``da.time + offset`` is."""
        name = self.data.dim if callable(self.data.keys["x"]) else self.data.x_name
        if at.ndim == 0 or (name not in at.coords and name not in at.dims):
            return False
        looks_like_x = at.name == name or at.dtype.kind in "MO"
        return not looks_like_x or (name in at.coords and find.same(at[name], at))

    def _look_up_on(
        self, other: Labelled, weights: bool
    ) -> tuple[dict[Hashable, int], dict[str, xr.Variable]]:
        """The dimension that takes the place of the fit's, and x, groups and weights along it."""
        keys = dict(self.data.keys)
        key = keys.pop("weights", None)
        if weights and key in (other.variables if isinstance(other, xr.Dataset) else other.coords):
            keys["weights"] = key
        elif weights and callable(key):
            with suppress(KeyError, AttributeError):  # a function of what is not there
                keys["weights"] = key(other)
        if keys["x"] is None:
            raise unnamed("x", "Assign it as a coordinate and fit with its name")
        dim, name = self.data.dim, keys["x"]
        if name in other.coords and other[name].ndim == 1:
            dim = other[name].dims[0]
        elif name == dim and dim in self.data.source.dataset.coords:
            raise KeyError(f"at has no coordinate {name!r}. Assign one, or pass values of x as at.")
        own = self.data.source.dataset[self.data.dim]
        times = {own.name: own.variable}
        fitted_x = xr.DataArray(self.data.found["x"], times)
        arrays = {"x": find.look_up_again(other, dim, keys.pop("x"), "x", fitted_x)}
        arrays |= {role: find.look_up(other, dim, key, role) for role, key in keys.items()}
        found = {role: find.decoded(array.variable) for role, array in arrays.items()}
        if self.data.grouping is not None:
            found["by"] = xr.Variable([dim], self.data.grouping.codes_of(other, dim, times))
        return {dim: other.sizes[dim]}, found

    def _other_site(
        self,
        other: Labelled,
        cells: xr.Dataset,
        sizes: dict[Hashable, int],
        found: dict[str, xr.Variable],
    ) -> Site:
        """Without group numbers in `found`, the first of `sizes` are those of the groups."""
        find.check_aligned(cells, other, "at")
        for own in self.data.cells:
            for variable in found.values():
                find.check_within("at", variable.dims, "the fit", [*own, *sizes])
        if found["x"].dtype == object:
            found["x"] = found["x"].compute()
        codes, count = None, 1 if self.data.groups is None else len(self.data.groups)
        if "by" in found:
            codes = found["by"].to_numpy()
        elif self.data.groups is not None:
            codes = np.repeat(np.arange(count), math.prod(sizes.values()) // max(count, 1))

        def layout(own: Sequence[Hashable]) -> Layout:
            if self.data.xs[1:]:
                return self.data.spanned(self.data.predictors(found, own, sizes), codes, count)
            x = ticks_of(self.data.axis, find.aligned(found["x"], own, sizes))
            return Layout(x, codes, count, weights_of(found, own, sizes))

        targets, coords = (
            self.data.for_each_variable(layout, found),
            cells.assign_coords(other.coords),
        )
        return XarraySite(self.data.source, targets, sizes, coords, other)
