"""Reading a DataArray or Dataset. A DataArray is a Dataset of one."""

import copy
import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...fitting.layout import Layout, is_lazy
from ...spec import units
from ...spec.axis import Axis, Ticks
from ...spec.checks import flag
from ...spec.space import Space
from ...spec.values import Stamps, check_real, read_stamps, real_values
from ..base import Container, Roles, Site, Variable, predictors_in
from . import metadata
from . import variables as find
from .grouping import Grouping
from .labelling import ONLY, Source, detached
from .positions import ticks_of, weights_of
from .targets import Targets
from .variables import Labelled


class XarrayContainer[Like](Container[Like, xr.Dataset]):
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
            predictors = [found[role] for role in self.xs]
            self.axis = Space.spanned_by(
                [array.name for array in predictors], samples, [array.attrs for array in predictors]
            )
        codes, count = (None, None) if self.grouping is None else self.grouping.codes()
        time, sets = find.increasing(data, dim) if roles.x is not None else None, None
        if pooled:
            members = math.prod(data.sizes[d] for d in pooled)
            time, sets = None, np.arange(math.prod(self.along.values())) % max(members, 1)

        def ticks(cells: Sequence[Hashable], axis: Axis) -> Ticks:
            if x.ndim == 1 and x.chunks is None:
                return axis.ticks(sample)
            return ticks_of(axis, find.aligned(x, cells, self.along))

        def layout(cells: Sequence[Hashable]) -> Layout:
            weights = weights_of(self.found, cells, self.along)
            if surface:
                stamps = self.predictors(self.found, cells, self.along)
                return replace(self.spanned(stamps, codes, count, weights), replicates=sets)
            plain = Layout(ticks(cells, self.axis), codes, count, weights, replicates=sets)
            return self.completed(plain, roles, partial(ticks, cells), time)

        layouts = self.for_each_variable(layout, self.found)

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

    def predictors(
        self,
        found: dict[str, xr.Variable],
        cells: Sequence[Hashable],
        along: Mapping[Hashable, int],
    ) -> list[Stamps]:
        assert isinstance(self.axis, Space)
        values = [self._values(found[role], cells, along) for role in self.xs]
        return self.axis.read_each(values)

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

    def for_each_variable(
        self, layout: Callable[[Sequence[Hashable]], Layout], found: dict[str, xr.Variable]
    ) -> list[Layout]:
        if not any(self.is_cell(d) for variable in found.values() for d in variable.dims):
            return [layout(())] * len(self.cells)
        return [layout(cells) for cells in self.cells]

    def is_cell(self, dim: Hashable) -> bool:
        return any(dim in cells for cells in self.cells)

    def site(self, at: Any = None, weights: bool = False) -> Site:
        return Targets(self).site(at, weights)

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
