"""Reading a DataArray or Dataset, and the targets of its fit. A DataArray is a Dataset of one."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...engine.segments import Array
from ...fitting.layout import Layout, is_lazy
from ...spec import units
from ...spec.axis import Axis, Ticks
from ...spec.checks import flag
from ...spec.space import Space
from ...spec.values import Stamps, check_real, read_stamps, real_values
from ..base import Container, Like, Per, Roles, Site, Variable, predictors_in, unnamed
from ..grids import Grid
from . import metadata
from . import variables as find
from .grouping import Grouping
from .labelling import ONLY, Source, XarraySite, detached
from .variables import Labelled


class XarrayContainer(Container[Like, xr.Dataset]):
    def __init__(
        self,
        data: Labelled,
        dim: Any,
        roles: Roles,
        keep_attrs: bool | None,
        own: bool = False,
    ) -> None:
        dim, *across = (find.choose_dim(data, d) for d in (dim if isinstance(dim, list) else [dim]))
        self.dim = dim
        xs = predictors_in(roles.x, lambda x: isinstance(x, str), data.sizes[dim])
        xs = [dim, *across] if roles.x is None else xs
        if keep_attrs is None:
            keep_attrs = xr.get_options()["keep_attrs"] is not False
        listed = (
            roles.replicates if isinstance(roles.replicates, list | tuple) else [roles.replicates]
        )
        pooled = [] if roles.replicates is None else list(listed)
        if dim in pooled or not set(pooled) <= set(data.dims):
            others = [d for d in data.dims if d != dim]
            raise ValueError(
                f"replicates={roles.replicates!r} names no other dimension. Pass some of {others}."
            )
        #: The dimensions that together make the last axis.
        self.along = {d: data.sizes[d] for d in (dim, *across, *pooled)}
        self.grouping = None if roles.by is None else Grouping(data, self.along, roles.by, own)
        surface = len(xs) > 1
        if across and not surface:
            raise ValueError(
                "Several dimensions need several predictors. Pass a list as x, or no x."
            )
        #: The roles of the predictors.
        self.xs = ["x", *(f"x{j}" for j in range(1, len(xs)))]
        given = dict(zip(self.xs, xs)) | {"weights": roles.weights}
        specs = {role: spec for role, spec in given.items() if spec is not None}
        found = {role: self._find(data, dim, spec, role) for role, spec in specs.items()}
        #: The name under which other data hold each of these, or None if there is none.
        self.keys = {role: find.key_of(data, spec) for role, spec in specs.items()}
        self.x_name = found["x"].name
        self.found = {role: find.decoded(array.variable) for role, array in found.items()}
        if own:
            self.found = {role: detached(variable) for role, variable in self.found.items()}
        if self.found["x"].dtype == object:
            self.found["x"] = self.found["x"].compute()  # only its values can tell the calendar

        is_array = isinstance(data, xr.DataArray)
        dataset = data.to_dataset(name=ONLY) if isinstance(data, xr.DataArray) else data
        reserved = [find.key_of(data, found[r]) if callable(k) else k for r, k in self.keys.items()]
        reserved += self.grouping.names if self.grouping else []
        names = [ONLY] if is_array else find.smoothable(dataset, dim, reserved)
        names = [name for name in names if set(across) <= set(dataset[name].dims)]
        find.check_some(names, dataset, dim)
        ys = {name: find.decoded(dataset.variables[name]) for name in names}
        if own:
            dataset = detached(dataset.assign(ys))
            ys = {name: dataset.variables[name] for name in names}
        self.cells = [[d for d in y.dims if d not in self.along] for y in ys.values()]
        for name, y in ys.items():
            owner = "y" if is_array else f"Variable {name!r}"
            if y.dtype != object:
                check_real(y.dtype, owner)
            find.check_within("replicates", pooled, owner, y.dims)
            for role, variable in self.found.items():
                find.check_within(role, variable.dims, owner, y.dims)

        x = self.found["x"]
        numbers, unit = units.split(find.aligned(x, self.cells[0], self.along))
        sample = read_stamps(np.empty(0, x.dtype) if is_lazy(numbers) else numbers, "x")
        self.axis = Axis.of(
            sample._replace(unit=unit), None if surface else roles.cyclic, x.attrs.get("units")
        )
        if surface:
            samples = [
                read_stamps(self._values(self.found[r], self.cells[0], self.along), "x")
                for r in self.xs
            ]
            self.axis = Space.spanned_by([found[role].name for role in self.xs], samples)
        codes, count = (None, None) if self.grouping is None else self.grouping.codes()
        time, sets = find.increasing(data, dim) if roles.x is not None else None, None
        if pooled:
            members = math.prod(data.sizes[d] for d in pooled)
            time, sets = None, np.arange(math.prod(self.along.values())) % max(members, 1)

        def ticks(cells: Sequence[Hashable], axis: Axis) -> Ticks:
            if x.ndim == 1 and x.chunks is None:
                return axis.ticks(sample)
            return _ticks(axis, find.aligned(x, cells, self.along))

        def layout(cells: Sequence[Hashable]) -> Layout:
            weights = _weights(self.found, cells, self.along)
            if surface:
                plain = Layout(Ticks(np.zeros(0)), codes, count, weights, replicates=sets)
                return self._spanned(plain, self.found, cells, self.along)
            plain = Layout(ticks(cells, self.axis), codes, count, weights, replicates=sets)
            return self.completed(plain, roles, partial(ticks, cells), time)

        layouts = self._for_each_variable(layout, self.found)

        self.variables, y_units = [], []
        for y, cells, own_layout in zip(ys.values(), self.cells, layouts):
            values, unit = units.split(find.aligned(y, cells, self.along))
            y_units.append(unit)
            values = values if is_lazy(values) else real_values(values, "y")
            self.variables.append(Variable(values, own_layout))
        name = data.name if isinstance(data, xr.DataArray) else None
        keep_attrs = flag("keep_attrs", keep_attrs)
        self.source = Source(dataset, ys, y_units, list(self.along), self.axis, name, keep_attrs)

    def _find(self, data: Labelled, dim: Hashable, spec: Any, role: str) -> xr.DataArray:
        if self.xs[1:] and role in self.xs:
            return find.predictor_on(data, spec)
        return find.look_up(data, dim, spec, role)

    @staticmethod
    def _values(x: xr.Variable, cells: Sequence[Hashable], along: Mapping[Hashable, int]) -> Any:
        return find.aligned(x.compute(), cells, along)

    def _spanned(
        self,
        layout: Layout,
        found: dict[str, xr.Variable],
        cells: Sequence[Hashable],
        along: Mapping[Hashable, int],
    ) -> Layout:
        assert isinstance(self.axis, Space)
        values = [self._values(found[role], cells, along) for role in self.xs]
        return self.spanned(layout, self.axis.read_each(values))

    @property
    def groups(self) -> pd.Index | None:
        return None if self.grouping is None else self.grouping.keys

    @property
    def names(self) -> pd.Index:
        return pd.Index([name for name in self.source.ys if name != ONLY], tupleize_cols=False)

    def only(self, name: int | None, group: int | None) -> XarrayContainer[Any]:
        one, source = copy.copy(self), self.source
        if name is not None:
            label = self.names[name]
            one.variables, one.cells = [self.variables[name]], [self.cells[name]]
            one.source = source._replace(
                dataset=source.dataset[label].to_dataset(name=ONLY),
                ys={ONLY: source.ys[label]},
                units=[source.units[name]],
                name=label,
            )
        elif group is not None:
            one.variables, positions = zip(*(variable.group(group) for variable in self.variables))
            members = math.prod(self.along.values()) // self.along[self.dim]
            rows = {self.dim: positions[0][::members] // members}
            one.grouping, one.along = None, self.along | {self.dim: len(rows[self.dim])}
            one.found = {role: variable.isel(rows) for role, variable in self.found.items()}
            one.source = source._replace(dataset=source.dataset.isel(rows))
        return one

    def _for_each_variable(
        self, layout: Callable[[Sequence[Hashable]], Layout], found: dict[str, xr.Variable]
    ) -> list[Layout]:
        if not any(self._is_cell(d) for variable in found.values() for d in variable.dims):
            return [layout(())] * len(self.cells)
        return [layout(cells) for cells in self.cells]

    def site(self, at: Any = None, weights: bool = False) -> Site:
        source, dim = self.source, self.dim
        data, nowhere = source.dataset, [None] * len(self.cells)
        if at is None:
            return XarraySite(source, nowhere, self.along, None)
        cells = data.drop_vars(list(data)).drop_dims(list(self.along), errors="ignore")
        if self.xs[1:] and isinstance(at, xr.Dataset | xr.DataArray | pd.DataFrame):
            return self._mesh_site(at.to_xarray() if isinstance(at, pd.DataFrame) else at, cells)
        if isinstance(at, xr.Dataset) or (isinstance(at, xr.DataArray) and self._is_data(at)):
            return self._other_site(at, cells, *self._look_up_on(at, weights))
        coords = {} if self.grouping is None else self.grouping.coords()
        sizes = {name: coord.size for name, coord in coords.items()}
        if isinstance(at, xr.DataArray) and self._keeps_labels(at):
            sizes |= {d: size for d, size in at.sizes.items() if not self._is_cell(d)}
            return self._other_site(at, cells.assign_coords(coords), sizes, {"x": at.variable})

        layout = None
        if at is not Per.SERIES:
            name = dim if self.x_name in (None, *data, *coords) else self.x_name
            if isinstance(at, Grid):
                layout, (dims, labels) = at.layout(self), self._grid_labels(at, name, sizes)
            else:
                if isinstance(at, xr.DataArray):
                    at = find.aligned(at.variable.compute(), (), at.sizes)
                (layout, labels), dims = self.layout_at(at), [name]
            attrs = {k: v for k, v in self.found["x"].attrs.items() if k not in _OF_OWN_X}
            if self.axis.unit is not None:
                attrs["units"] = str(self.axis.unit)
            coords[name] = xr.Variable(dims, labels, attrs)
            sizes[dims[-1]] = coords[name].shape[-1]
        return XarraySite(source, [layout] * len(nowhere), sizes, cells.assign_coords(coords))

    def _mesh_site(self, at: Labelled, cells: xr.Dataset) -> Site:
        """A surface on the points or the grid that the predictors span in `at`."""
        found = {role: find.predictor_on(at, self.keys[role]).variable for role in self.xs}
        spanned = {d for variable in found.values() for d in variable.dims}
        coords = {} if self.grouping is None else self.grouping.coords()
        sizes = {name: coord.size for name, coord in coords.items()}
        sizes |= {d: n for d, n in at.sizes.items() if d in spanned and not self._is_cell(d)}
        mesh = at.coords.to_dataset().drop_dims(set(at.dims) - spanned, errors="ignore")
        if isinstance(at, xr.Dataset):
            mesh = mesh.assign_coords(
                {k: at[k] for k in map(self.keys.get, self.xs) if k in list(at)}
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
        dims = [*self.cells[0][: values.ndim - 2], *groups, "grid"]
        return dims, grid.stamps.map(lambda table: table.reshape(shape)).labels()

    def _is_cell(self, dim: Hashable) -> bool:
        return any(dim in cells for cells in self.cells)

    def _keeps_labels(self, at: xr.DataArray) -> bool:
        """Values of x label the result if they replace its coordinate, or follow group keys."""
        if at.ndim != 1 or self._is_cell(at.dims[0]):
            return at.ndim > 0
        return self.grouping is None and self.x_name not in at.dims

    def _is_data(self, at: xr.DataArray) -> bool:
        """Whether `at` is other data rather than values of x, as ``da.time + offset`` is."""
        name = self.dim if callable(self.keys["x"]) else self.x_name
        if at.ndim == 0 or (name not in at.coords and name not in at.dims):
            return False
        looks_like_x = at.name == name or at.dtype.kind in "MO"
        return not looks_like_x or (name in at.coords and find.same(at[name], at))

    def _look_up_on(
        self, other: Labelled, weights: bool
    ) -> tuple[dict[Hashable, int], dict[str, xr.Variable]]:
        """The dimension that takes the place of the fit's, and x, groups and weights along it."""
        keys = dict(self.keys)
        key = keys.pop("weights", None)
        if weights and key in (other.variables if isinstance(other, xr.Dataset) else other.coords):
            keys["weights"] = key
        elif weights and callable(key):
            with suppress(KeyError, AttributeError):  # a function of what is not there
                keys["weights"] = key(other)
        if keys["x"] is None:
            raise unnamed("x", "Assign it as a coordinate and fit with its name")
        dim, name = self.dim, keys["x"]
        if name in other.coords and other[name].ndim == 1:
            dim = other[name].dims[0]
        elif name == dim and dim in self.source.dataset.coords:
            raise KeyError(f"at has no coordinate {name!r}. Assign one, or pass values of x as at.")
        arrays = {role: find.look_up(other, dim, key, role) for role, key in keys.items()}
        found = {role: find.decoded(array.variable) for role, array in arrays.items()}
        if self.grouping is not None:
            found["by"] = xr.Variable([dim], self.grouping.codes_of(other, dim))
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
        for own in self.cells:
            for variable in found.values():
                find.check_within("at", variable.dims, "the fit", [*own, *sizes])
        if found["x"].dtype == object:
            found["x"] = found["x"].compute()
        codes, count = None, 1 if self.groups is None else len(self.groups)
        if "by" in found:
            codes = found["by"].to_numpy()
        elif self.groups is not None:
            codes = np.repeat(np.arange(count), math.prod(sizes.values()) // max(count, 1))

        def layout(own: Sequence[Hashable]) -> Layout:
            if self.xs[1:]:
                return self._spanned(Layout(Ticks(np.zeros(0)), codes, count), found, own, sizes)
            x = _ticks(self.axis, find.aligned(found["x"], own, sizes))
            return Layout(x, codes, count, _weights(found, own, sizes))

        targets, coords = self._for_each_variable(layout, found), cells.assign_coords(other.coords)
        return XarraySite(self.source, targets, sizes, coords, other)

    def stamps(self, variable: int = 0) -> Stamps:
        x = self.found["x"].compute()
        return read_stamps(find.aligned(x, self.cells[variable], self.along), "x")

    def cell_names(self) -> list[str]:
        names, data = [], self.source.dataset
        for name, cells in zip(self.source.ys, self.cells):
            parts = [[f"{d}={value}" for value in data[d].to_numpy()] for d in cells]
            variable = [[str(name)]] if len(self.cells) > 1 else []
            names += [", ".join(part) for part in product(*variable, *parts)]
        return names

    def axis_labels(self) -> tuple[str, str]:
        name, y = next(iter(self.source.ys.items()))
        y_label = metadata.axis_label(self.source.name if name == ONLY else name, y.attrs)
        x_label = metadata.axis_label(self.x_name, self.found["x"].attrs)
        return x_label, y_label if len(self.cells) == 1 else ""

    def selection_hint(self) -> str:
        cells = list({d: 0 for dims in self.cells for d in dims})
        return f"Select {f'along {cells} with .sel' if cells else 'fewer'}, and fit again"


_OF_OWN_X = ("bounds", "climatology", "actual_range")


def _weights(
    found: dict[str, xr.Variable], cells: Sequence[Hashable], along: Mapping[Hashable, int]
) -> Array | None:
    if "weights" not in found:
        return None
    weights = units.split(find.aligned(found["weights"], cells, along))[0]
    return weights.astype(float) if is_lazy(weights) else real_values(weights, "weights")


def _ticks(axis: Axis, values: Any) -> Ticks:
    numbers, unit = units.split(values)
    if not is_lazy(numbers):
        return axis.ticks(axis.read(values, "at")[0])
    if unit is not None:
        numbers = units.convert("at", numbers, unit, axis.unit)
    empty = _ticks(axis, np.empty(0, numbers.dtype))
    whole, rest = (
        numbers.map_blocks(_block_ticks, axis, part, meta=np.empty((0,) * numbers.ndim, dtype))
        for part, dtype in enumerate([empty.whole.dtype, np.dtype(float)])
    )
    return Ticks(whole, None if whole.dtype.kind == "f" else rest, empty.length)


def _block_ticks(values: Array, axis: Axis, part: int) -> Array:
    found = _ticks(axis, values)[part]
    return np.reshape(np.zeros(values.shape) if found is None else found, values.shape)
