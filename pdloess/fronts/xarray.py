"""DataArrays and Datasets, in memory or lazy. A DataArray is a Dataset of one variable here."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import xarray as xr

from ..axis import Axis
from ..errors import flag
from ..statistics.layout import Layout
from ..statistics.model import Model, Notes
from ..values import Stamps, check_real, float_dtype, read_stamps, real_values
from . import blocks, dimensions, metadata
from .base import Drawable, Front, Per, Quantity, Task, factorize
from .blocks import RESULT, Positions, aligned_values
from .dimensions import Labelled

_ONLY = "__pdloess_values__"


class _Site(NamedTuple):
    """Where results are wanted: what takes the place of the smoothed dimension."""

    sizes: dict[Hashable, int]
    coords: dict[Hashable, Any]
    targets: Positions | None = None
    #: Other data, whose dimensions the results follow.
    like: Labelled | None = None


class XarrayFront(Front):
    def __init__(self, data: Labelled, dim: Any, given: dict[str, Any]) -> None:
        self.dim = dim = dimensions.choose_dim(data, dim)
        keep_attrs = given["keep_attrs"]
        if keep_attrs is None:
            keep_attrs = xr.get_options()["keep_attrs"] is not False
        self.keep_attrs = flag("keep_attrs", keep_attrs)
        specs = {role: given.get(role) for role in ("x", "weights", "by")}
        if specs["x"] is None:
            specs["x"] = dim
        found = {r: dimensions.look_up(data, dim, s, r) for r, s in specs.items() if s is not None}
        self.x, self.by = found["x"], found.get("by")
        self.weights = found["weights"].variable if "weights" in found else None
        #: The name under which other data hold the group keys.
        self.by_name = (
            specs["by"] if isinstance(specs["by"], str) else getattr(self.by, "name", None)
        )

        self.is_array = isinstance(data, xr.DataArray)
        if isinstance(data, xr.DataArray):
            self.name, self.data, self.names = data.name, data.to_dataset(name=_ONLY), [_ONLY]
        else:
            own = [a.name for a in found.values() if a.name in data and _same(data[a.name], a)]
            self.data, self.names = data, dimensions.smoothable(data, dim, own)  # type: ignore[assignment]
        for name in self.names:
            variable = self.data.variables[name]
            owner = "y" if self.is_array else f"Variable {name!r}"
            if variable.dtype != object:
                check_real(variable.dtype, owner)
            for role, array in found.items():
                dimensions.check_within(role, array.dims, owner, variable.dims)
        self._read_positions(given.get("cyclic"))
        self._models: dict[Hashable, Model] = {}

    def _read_positions(self, cyclic: Any) -> None:
        x = self.x.variable
        #: If x is lazy, its least value: the origin of the axis.
        self.least = None
        if x.chunks is not None and x.ndim == 1 and x.dtype == object:
            self.x = self.x.compute()  # only its values can tell the calendar
        if self.x.chunks is None:
            stamps = self._stamps(self.x)
            self.axis = Axis.of(stamps, cyclic)
            floats = xr.Variable(x.dims, self.axis.floats(stamps))
        else:
            self.axis = Axis.of(read_stamps(np.empty(0, x.dtype), "x"), cyclic)
            self.least = x.min() if x.dtype.kind != "f" else None
            floats = blocks.lazy_floats(x, self.axis, self.least)
        codes = None
        if self.by is not None and self.by.chunks is not None:
            codes = blocks.lazy_codes(self.by.variable)
        elif self.by is not None:
            numbers, self.groups = factorize(dimensions.values_of(self.by), self.by.name)
            codes = xr.Variable([self.dim], numbers)
        self.positions = Positions(self.dim, floats, codes)

    @cached_property
    def groups(self) -> pd.Index | None:  # type: ignore[override]
        """Lazy keys are computed only for results that are labelled by them."""
        return None if self.by is None else factorize(self.by.to_numpy(), self.by.name)[1]

    def settled_axis(self) -> Axis:
        if self.least is None:
            return self.axis
        return replace(
            self.axis, origin=Axis.of(read_stamps(self.least.to_numpy().ravel(), "x")).origin
        )

    @staticmethod
    def _stamps(x: xr.DataArray) -> Stamps:
        return read_stamps(dimensions.values_of(x), "x")

    def _detach(self) -> None:
        self.data, self.x = self.data.copy(deep=True), self.x.copy(deep=True)
        self.by = None if self.by is None else self.by.copy(deep=True)
        self.weights = None if self.weights is None else self.weights.copy(deep=True)
        self.positions = Positions(self.dim, self.positions.x.copy(), self.positions.codes)

    def _cells(self, name: Hashable) -> list[Hashable]:
        return [d for d in self.data.variables[name].dims if d != self.dim]

    def _layout(self, positions: Positions, cells: Sequence[Hashable] = ()) -> Layout:
        x = np.asarray(aligned_values(positions.x, cells, positions.dim))
        if positions.codes is None or self.groups is None:
            return Layout(x)
        return Layout(x, positions.codes.to_numpy(), len(self.groups))

    def _ready_layout(self, positions: Positions | None) -> Layout | None:
        """The layout, if it is the same for all cells and needs no computing."""
        ready = positions is not None and positions.x.ndim == 1 and not positions.is_lazy
        return self._layout(positions) if positions is not None and ready else None

    @cached_property
    def _shared_layout(self) -> Layout | None:
        return self._ready_layout(self.positions)

    def _model(self, name: Hashable) -> Model:
        if name in self._models:
            return self._models[name]
        cells, weights = self._cells(name), None
        y = real_values(self.data.variables[name].transpose(*cells, self.dim).to_numpy(), "y")
        if self.weights is not None:
            weights = real_values(
                np.asarray(aligned_values(self.weights, cells, self.dim)), "weights"
            )
        layout = self._shared_layout or self._layout(self.positions, cells)
        model = Model(y, layout, weights, self.options, self.remember)
        if self.remember:
            self._models[name] = model
        return model

    def _run(
        self, task: Task, quantities: Sequence[Quantity], site: _Site
    ) -> dict[Hashable, list[xr.Variable]]:
        notes, results = Notes(), {}
        at = self._ready_layout(site.targets)
        lazy = self.names if site.targets and site.targets.is_lazy else self._lazy_names()
        if lazy and (site.targets is None or at is not None):
            self._probe(task, at, notes)
        for name in self.names:
            y, cells = self.data.variables[name], self._cells(name)
            if site.targets is not None:
                allowed = [*cells, site.targets.dim]
                dimensions.check_within("at", site.targets.x.dims, "the fit", allowed)
            if name in lazy:
                arrays = self._run_lazily(task, quantities, site, at, y)
            else:
                targets = at or (site.targets and self._layout(site.targets, cells))
                arrays = task(self._model(name), targets, notes)
            results[name] = [self._label(a, q, name, site) for a, q in zip(arrays, quantities)]
        self.report(notes)
        return results

    def _run_lazily(
        self,
        task: Task,
        quantities: Sequence[Quantity],
        site: _Site,
        at: Layout | None,
        y: xr.Variable,
    ) -> list[Any]:
        known = self.by is None or "groups" in vars(self)
        variables = blocks.apply(
            task,
            self.options,
            y,
            self.weights,
            data=(self.positions, self._shared_layout),
            at=(site.targets, at),
            groups=(1 if self.groups is None else len(self.groups)) if known else None,
            length=int(np.prod(list(site.sizes.values()))),
            dtypes=[quantity.dtype or float_dtype(y.dtype) for quantity in quantities],
        )
        cells = [d for d in y.dims if d != self.dim]
        return [variable.transpose(*cells, RESULT).data for variable in variables]

    def _lazy_names(self) -> list[Hashable]:
        everything = self.positions.is_lazy or getattr(self.weights, "chunks", None)
        return [name for name in self.names if everything or self.data.variables[name].chunks]

    def _probe(self, task: Task, at: Layout | None, notes: Notes) -> None:
        """Lazy data cannot be looked at, so note what x alone implies for a complete series."""
        layout, weights, prior = self._shared_layout, self.weights, None
        if weights is not None and weights.ndim == 1 and weights.chunks is None:
            prior = real_values(weights.to_numpy(), "weights")
        if layout is not None:
            task(Model(np.zeros(layout.length), layout, prior, self.options), at, notes)

    def run_ahead(self, task: Task) -> Notes:
        notes, lazy = Notes(), self._lazy_names()
        if lazy:
            self._probe(task, None, notes)
        for name in self.names:
            if name not in lazy:
                task(self._model(name), None, notes)
        return notes

    def _label(self, array: Any, quantity: Quantity, name: Hashable, site: _Site) -> xr.Variable:
        source, cells = self.data.variables[name], self._cells(name)
        shape = (*array.shape[:-1], *site.sizes.values())
        variable = xr.Variable([*cells, *site.sizes], array.reshape(shape))
        order = [new for d in source.dims for new in (site.sizes if d == self.dim else [d])]
        like = site.like
        if isinstance(like, xr.Dataset):
            like = like.get(self.name if self.is_array else name)
        if like is not None:
            order = [*(d for d in order if d not in like.dims), *like.dims]
            variable = variable.set_dims({**like.sizes, **variable.sizes})
        variable = variable.transpose(*order)
        if self.keep_attrs:
            variable.attrs = metadata.attrs_for(source.attrs, quantity, self._x_units(quantity))
        variable.encoding = metadata.encoding_for(source.encoding)
        return variable

    def _x_units(self, quantity: Quantity) -> str:
        if self.axis.is_time:
            return str(quantity.per)
        unit = self.x.attrs.get("units") or self.x.name or "x"
        return f"{quantity.per} {unit}" if quantity.per else str(unit)

    def _site(self, at: Any) -> _Site:
        if at is None:
            return _Site({self.dim: self.data.sizes[self.dim]}, {})
        if isinstance(at, xr.Dataset) or (isinstance(at, xr.DataArray) and self._finds_x(at)):
            return self._other_site(at)
        coords: dict[Hashable, Any] = {}
        if self.groups is not None:
            name = "group" if self.groups.name in (None, self.dim) else self.groups.name
            coords[name] = xr.Variable([name], self.groups.to_numpy())
        targets = None
        if at is not Per.SERIES:
            stamps, labels = self.read_at(at.to_numpy() if isinstance(at, xr.DataArray) else at)
            name = self.dim if self.x.name in (None, *self.names, *coords) else self.x.name
            attrs = {k: v for k, v in self.x.attrs.items() if k not in ("bounds", "actual_range")}
            coords[name] = xr.Variable([name], labels, attrs)
            count = 1 if self.groups is None else len(self.groups)
            x = self._floats(stamps, [RESULT]).isel(
                {RESULT: np.tile(np.arange(len(labels)), count)}
            )
            codes = xr.Variable([RESULT], np.repeat(np.arange(count), len(labels)))
            targets = Positions(RESULT, x, None if self.groups is None else codes)
        sizes = {name: coord.size for name, coord in coords.items()}
        return _Site(sizes, {**self._cell_coords(), **coords}, targets)

    def _finds_x(self, other: xr.DataArray) -> bool:
        return other.ndim > 0 and (self.x.name in other.coords or self.x.name in other.dims)

    def _floats(self, stamps: Stamps, dims: Sequence[Hashable]) -> xr.Variable:
        if self.least is None:
            return xr.Variable(dims, self.axis.floats(stamps))
        return blocks.lazy_floats(xr.Variable(dims, stamps.values), self.axis, self.least)

    def _other_site(self, other: Labelled) -> _Site:
        if self.x.name is None or (self.by is not None and self.by_name is None):
            raise ValueError(
                "x or by was passed without a name, so it cannot be looked up on other data. Fit "
                "with named coordinates, or pass values of x as at."
            )
        dim = self.dim
        if dim not in other.dims and self.x.name in other.coords and other[self.x.name].ndim == 1:
            dim = other[self.x.name].dims[0]
        x = dimensions.look_up(other, dim, self.x.name, "x")
        dimensions.check_aligned(self.data, other, "at", skip=[dim, self.dim])
        if x.chunks is None or x.dtype == object:
            floats = self._floats(self.axis.read(dimensions.values_of(x), "at")[0], x.dims)
        else:
            floats = blocks.lazy_floats(x.variable, self.axis, self.least)
        codes = None
        if self.groups is not None:
            keys = dimensions.values_of(dimensions.look_up(other, dim, self.by_name, "by"))
            codes = xr.Variable([dim], self.groups.get_indexer(keys))
        coords = {**self._cell_coords(), **other.coords}
        return _Site({dim: other.sizes[dim]}, coords, Positions(dim, floats, codes), other)

    def _cell_coords(self) -> dict[Hashable, Any]:
        return dict(
            self.data.drop_vars(list(self.data)).drop_dims(self.dim, errors="ignore").coords
        )

    def _dataset(self, variables: dict[Any, xr.Variable], at: Any, site: _Site) -> xr.Dataset:
        coords = self.data.coords if at is None else xr.Dataset(coords=site.coords).coords
        # Grid mappings are not coordinates by default, but results still refer to them.
        mappings = {v.attrs.get("grid_mapping") for v in variables.values()}
        extra = {name: self.data.variables[name] for name in self.data if name in mappings}
        return xr.Dataset(
            {**variables, **extra}, coords, self.data.attrs if self.keep_attrs else None
        )

    def each(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> list[Any]:
        site = self._site(at)
        results = self._run(task, quantities, site)
        labelled = []
        for j in range(len(quantities)):
            variables = {name: results[name][j] for name in self.names}
            if at is None:
                result = self.data.assign(variables)
                result.attrs = dict(result.attrs) if self.keep_attrs else {}
            else:
                result = self._dataset(variables, at, site)
            labelled.append(result[_ONLY].rename(self.name) if self.is_array else result)
        return labelled

    def table(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> xr.Dataset:
        site = self._site(at)
        variables = {
            quantity.name if len(self.names) == 1 else f"{name}_{quantity.name}": variable
            for name, fields in self._run(task, quantities, site).items()
            for quantity, variable in zip(quantities, fields)
        }
        if clashes := [name for name in variables if name in (site.coords or self.data.coords)]:
            raise ValueError(f"The coordinate {clashes[0]!r} has the name of a field. Rename it.")
        return self._dataset(variables, at, site)

    def shared_x(self) -> tuple[Stamps, Layout] | None:
        if self.x.ndim > 1:
            return None
        return self._stamps(self.x), self._shared_layout or self._layout(self.positions)

    def series_count(self) -> int:
        cells = sum(np.prod([self.data.sizes[d] for d in self._cells(n)]) for n in self.names)
        return int(cells) * (1 if self.groups is None else len(self.groups))

    def drawables(self) -> Iterator[Drawable]:
        for name in self.names:
            cells = self._cells(name)
            parts = [[f"{d}={value}" for value in self.data[d].to_numpy()] for d in cells]
            names = [", ".join(p) for p in product(*[[str(name)]] * (len(self.names) > 1), *parts)]
            x = self.x
            if x.ndim > 1:
                x = xr.DataArray(x.variable.set_dims([*cells, self.dim]))
            yield Drawable(self._model(name), names, self._stamps(x))

    def axis_labels(self) -> tuple[str, str]:
        name = self.name if self.is_array else self.names[0]
        y = metadata.axis_label(name, self.data[self.names[0]].attrs) * (len(self.names) == 1)
        return metadata.axis_label(self.x.name, self.x.attrs), y

    def selection_hint(self) -> str:
        cells = list({d: 0 for name in self.names for d in self._cells(name)})
        return f"Select {f'along {cells} with .sel' if cells else 'fewer'}, and fit again"


def _same(own: xr.DataArray, passed: xr.DataArray) -> bool:
    """Whether an argument is this variable of the Dataset, without computing either."""
    if own.chunks is not None and passed.chunks is not None:
        return bool(own.data.name == passed.data.name)
    return own.chunks == passed.chunks and own.variable.equals(passed.variable)
