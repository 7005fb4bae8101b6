"""The front for xarray objects. A DataArray is a Dataset of one variable here."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...axis import Axis
from ...engine.segments import Array
from ...errors import flag
from ...statistics.layout import Layout
from ...statistics.model import Model, Notes
from ...values import Stamps, check_real, float_dtype, real_values
from ..base import Drawable, Front, Quantity, Task
from . import blocks, metadata, reading
from .positions import Along
from .reading import Labelled
from .sites import Site, site_of

_ONLY = "__pdloess_values__"


class XarrayFront(Front):
    def __init__(self, data: Labelled, dim: Any, given: dict[str, Any]) -> None:
        self.dim = dim = reading.choose_dim(data, dim)
        keep_attrs = given["keep_attrs"]
        if keep_attrs is None:
            keep_attrs = xr.get_options()["keep_attrs"] is not False
        self.keep_attrs = flag("keep_attrs", keep_attrs)
        specs = {"x": dim} | {
            r: given[r] for r in ("x", "weights", "by") if given.get(r) is not None
        }
        found = {role: reading.look_up(data, dim, spec, role) for role, spec in specs.items()}
        keys = {role: reading.key_of(data, spec) for role, spec in specs.items()}

        self.is_array = isinstance(data, xr.DataArray)
        self.names: list[Hashable]
        if isinstance(data, xr.DataArray):
            self.name, self.data, self.names = data.name, data.to_dataset(name=_ONLY), [_ONLY]
        else:
            self.data, self.names = data, reading.smoothable(data, dim, keys.values())
        for name in self.names:
            variable = self.data.variables[name]
            owner = "y" if self.is_array else f"Variable {name!r}"
            if variable.dtype != object:
                check_real(variable.dtype, owner)
            for role, array in found.items():
                reading.check_within(role, array.dims, owner, variable.dims)

        self.keys = {role: key for role, key in keys.items() if role != "weights"}
        self.weights = found["weights"].variable if "weights" in found else None
        self.along = Along(dim, found["x"], found.get("by"), given.get("cyclic"))
        self.axis = self.along.axis
        self._models: dict[Hashable, Model] = {}

    @property
    def groups(self) -> pd.Index | None:
        return self.along.groups

    def settled_axis(self) -> Axis:
        return self.along.settled_axis()

    def _detach(self) -> None:
        self.data = self.data.copy(deep=True)
        self.weights = None if self.weights is None else self.weights.copy(deep=True)
        self.along.detach()

    def _cells(self, name: Hashable) -> list[Hashable]:
        return [d for d in self.data.variables[name].dims if d != self.dim]

    def _weights(self, cells: Sequence[Hashable]) -> Array | None:
        if self.weights is None:
            return None
        return real_values(
            np.asarray(reading.aligned_values(self.weights, cells, self.dim)), "weights"
        )

    def _model(self, name: Hashable) -> Model:
        if name in self._models:
            return self._models[name]
        cells = self._cells(name)
        y = real_values(self.data.variables[name].transpose(*cells, self.dim).to_numpy(), "y")
        layout = self.along.positions.layout(cells)
        model = Model(y, layout, self._weights(cells), self.options, self.remember)
        if self.remember:
            self._models[name] = model
        return model

    def _lazy_names(self) -> list[Hashable]:
        everything = self.along.positions.is_lazy or getattr(self.weights, "chunks", None)
        return [name for name in self.names if everything or self.data.variables[name].chunks]

    def _probe(self, task: Task, at: Layout | None, notes: Notes) -> None:
        """Lazy data cannot be looked at, so note what x alone implies for a complete series."""
        if (layout := self.along.positions.ready) is not None:
            plain = self.weights is not None and self.weights.ndim == 1 and not self.weights.chunks
            weights = self._weights(()) if plain else None
            task(Model(np.zeros(layout.length), layout, weights, self.options), at, notes)

    def run_ahead(self, task: Task) -> Notes:
        notes, lazy = Notes(), self._lazy_names()
        if lazy:
            self._probe(task, None, notes)
        for name in self.names:
            if name not in lazy:
                task(self._model(name), None, notes)
        return notes

    def _run(
        self, task: Task, quantities: Sequence[Quantity], site: Site
    ) -> dict[Hashable, list[xr.Variable]]:
        notes, targets = Notes(), site.targets
        lazy = self.names if targets and targets.is_lazy else self._lazy_names()
        if lazy and (targets is None or targets.ready):
            self._probe(task, targets.ready if targets else None, notes)
        results: dict[Hashable, list[xr.Variable]] = {}
        for name in self.names:
            y, cells = self.data.variables[name], self._cells(name)
            if targets is not None:
                reading.check_within("at", targets.x.dims, "the fit", [*cells, targets.dim])
            if name in lazy:
                dtypes = [quantity.dtype or float_dtype(y.dtype) for quantity in quantities]
                length, positions = math.prod(site.sizes.values()), self.along.positions
                arrays = blocks.apply(
                    task, self.options, y, self.weights, positions, targets, length, dtypes
                )
            else:
                arrays = task(self._model(name), targets.layout(cells) if targets else None, notes)
            results[name] = [self._label(a, q, name, site) for a, q in zip(arrays, quantities)]
        self.report(notes)
        return results

    def _label(self, array: Any, quantity: Quantity, name: Hashable, site: Site) -> xr.Variable:
        source = self.data.variables[name]
        variable = site.shape(array, source, self.dim, self.name if self.is_array else name)
        if self.keep_attrs:
            variable.attrs = metadata.attrs_for(source.attrs, quantity, self.along.x, self.axis)
        variable.encoding = metadata.encoding_for(source.encoding)
        return variable

    def _dataset(self, variables: dict[Any, xr.Variable], site: Site) -> xr.Dataset:
        """The results, with the bounds and grid mappings that they refer to."""
        attrs = self.data.attrs if self.keep_attrs else None
        result = xr.Dataset(variables, site.coords.coords, attrs)
        # The bounds of other data are not ours to give.
        referred = reading.referred_to(result, bounds=site.like is None)
        return result.assign({n: self.data.variables[n] for n in self.data if n in referred})

    def each(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> list[Any]:
        site = site_of(at, self.data, self.along, self.keys)
        results, labelled = self._run(task, quantities, site), []
        for j in range(len(quantities)):
            variables = {name: results[name][j] for name in self.names}
            result = self.data.assign(variables) if at is None else self._dataset(variables, site)
            result.attrs = dict(result.attrs) if self.keep_attrs else {}
            labelled.append(result[_ONLY].rename(self.name) if self.is_array else result)
        return labelled

    def table(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> xr.Dataset:
        site = site_of(at, self.data, self.along, self.keys)
        variables = {
            quantity.name if len(self.names) == 1 else f"{name}_{quantity.name}": variable
            for name, fields in self._run(task, quantities, site).items()
            for quantity, variable in zip(quantities, fields)
        }
        if clashes := [name for name in variables if name in site.coords.coords]:
            raise ValueError(f"The coordinate {clashes[0]!r} has the name of a field. Rename it.")
        return self._dataset(variables, site)

    def shared_x(self) -> tuple[Stamps, Layout] | None:
        along = self.along
        return None if along.x.ndim > 1 else (along.stamps(), along.positions.layout())

    def series_count(self) -> int:
        cells = sum(math.prod(self.data.sizes[d] for d in self._cells(n)) for n in self.names)
        return cells * (1 if self.groups is None else len(self.groups))

    def drawables(self) -> Iterator[Drawable]:
        for name in self.names:
            cells = self._cells(name)
            parts = [[f"{d}={value}" for value in self.data[d].to_numpy()] for d in cells]
            if len(self.names) > 1:
                parts.insert(0, [str(name)])
            names = [", ".join(part) for part in product(*parts)]
            yield Drawable(self._model(name), names, self.along.stamps(cells))

    def axis_labels(self) -> tuple[str, str]:
        x, name = self.along.x, self.name if self.is_array else self.names[0]
        y_label = metadata.axis_label(name, self.data[self.names[0]].attrs)
        return metadata.axis_label(x.name, x.attrs), y_label if len(self.names) == 1 else ""

    def selection_hint(self) -> str:
        cells = list({d: 0 for name in self.names for d in self._cells(name)})
        return f"Select {f'along {cells} with .sel' if cells else 'fewer'}, and fit again"
