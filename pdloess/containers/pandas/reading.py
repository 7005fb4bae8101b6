"""Reading a Series or DataFrame, and the targets of its fit."""

import copy
from contextlib import suppress
from operator import methodcaller
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...engine.segments import Array
from ...fitting.layout import Layout
from ...spec.axis import Axis
from ...spec.options import Column
from ...spec.space import Space
from ...spec.values import Stamps, read_stamps, real_values
from ..base import Container, Per, Roles, Site, Variable, predictors_in, unnamed
from ..grids import Grid
from ..xarray.variables import aligned, predictor_on
from . import columns as find
from .columns import Table
from .grouping import Grouping
from .labelling import Columns, PandasSite, PassedThrough, beside, product
from .mesh import MeshSite

#: What a function or expression raises for a column that is not there.
_ABSENT = KeyError, AttributeError, ValueError


class PandasContainer[Like](Container[Like, pd.DataFrame]):
    labels_each_cell = False

    def __init__(self, table: Table, columns: Any, roles: Roles, own: bool = False) -> None:
        x, *others = specs = predictors_in(roles.x, lambda x: find.has_label(table, x), len(table))
        weights = roles.weights
        self.grouping = grouping = None if roles.by is None else Grouping(table, roles.by)
        sets = None if roles.replicates is None else Grouping(table, roles.replicates, "replicates")
        by_labels = [label for keys in (grouping, sets) if keys for label in keys.labels]

        self.x_is_index = x is None or x is table.index
        if x is None:
            x_values = find.default_x(table, by_labels, bool(by_labels))
        else:
            x_values = find.look_up(table, x, "x")
        columns_x = [x_values, *(find.look_up(table, spec, "x") for spec in others)]
        w_values = None if weights is None else find.look_up(table, weights, "weights")
        self.x_name = (
            None if isinstance(x_values, pd.DataFrame) else getattr(x_values, "name", None)
        )
        #: What to look up on other data. Derived values keep a name too, so that is not enough.
        self.x_key = self.x_name if self.x_is_index else _key(table, x)
        self.other_keys = [_key(table, spec) for spec in others]
        self.weights_key = _key(table, weights)

        chosen, passed = table, None
        is_whole_frame = isinstance(table, pd.DataFrame) and columns is None
        if is_whole_frame:
            pairs = zip([*specs, weights], [*columns_x, w_values])
            roles_of = [label for pair in pairs for label in find.serving(table, *pair)]
            reserved = [label for label in (*roles_of, *by_labels) if label is not None]
            positions = find.smoothable(table, reserved)
            if len(positions) < table.shape[1]:
                chosen, passed = table.iloc[:, positions], PassedThrough.of(table, positions, own)
        elif columns is not None:
            chosen = find.select(table, columns)

        x_values = find.for_columns(x_values, chosen, "x")
        stamps = read_stamps(x_values, "The index, which is x," if x is None else "x")
        self._stamps = stamps.copy() if own else stamps
        self.axis = Axis.of(stamps, None if others else roles.cyclic)
        codes = None if grouping is None else grouping.codes
        prior = _weights(find.for_columns(w_values, chosen, "weights"))
        if others:
            each = [read_stamps(find.for_columns(values, chosen, "x"), "x") for values in columns_x]
            self.axis = Space.spanned_by([getattr(x, "name", None) for x in columns_x], each)
            layout = self.spanned(each, codes, self._count, prior)
        else:
            layout = Layout(self.axis.ticks(self._stamps), codes, self._count, prior)
            time = (
                find.time_index(table) if roles.x is not None or table.index.nlevels > 1 else None
            )
            layout = self.completed(layout, roles, lambda axis: axis.ticks(self._stamps), time)
        layout = layout if sets is None else layout.replace({"replicates": sets.codes})

        self.index = table.index.copy(deep=True) if own else table.index
        attrs = copy.deepcopy(table.attrs) if table.attrs else {}
        if isinstance(chosen, pd.Series):
            y = real_values(chosen, "y" if chosen.name is None else f"Column {chosen.name!r}")
            names, families = [chosen.name], [(find.result_dtype(chosen.dtype), np.zeros(1, int))]
        else:
            names, (y, families) = chosen.columns.copy(), find.block_values(chosen)
        self.columns = Columns(names, families, attrs, self.axis, is_whole_frame, passed)
        self.variables = [Variable(y, layout).owned(own)]

    @property
    def groups(self) -> pd.Index | None:
        return None if self.grouping is None else self.grouping.keys

    @property
    def names(self) -> pd.Index:
        return pd.Index(self.columns.names, tupleize_cols=False)

    def only(self, name: int | None, group: int | None) -> PandasContainer[Any]:
        one, columns, (y, layout) = copy.copy(self), self.columns, self.variables[0]
        if group is not None:
            variable, rows = self.variables[0].group(group)
            one.variables, one.grouping, one.index = [variable], None, self.index[rows]
            one._stamps = self._stamps.map(lambda values: values[..., rows])
            if (passed := columns.passed) is not None:
                one.columns = columns._replace(passed=passed._replace(kept=passed.kept.iloc[rows]))
        elif not columns.is_series:
            own = {field: array[name] for field, array in layout.fields().items() if array.ndim > 1}
            one.variables = [Variable(y[name], layout.replace(own))]
            one._stamps = self._stamps.map(
                lambda values: values[name] if "whole" in own else values
            )
            family = [(dtype, np.zeros(1, int)) for dtype, js in columns.families if name in js]
            one.columns = Columns([self.names[name]], family, columns.attrs, self.axis, False, None)
        return one

    @property
    def _count(self) -> int:
        return 1 if self.groups is None else len(self.groups)

    def site(self, at: Any = None, weights: bool = False) -> Site:
        if at is None:
            return PandasSite(self.columns, None, self.index, own=True)
        if at is Per.SERIES:
            return PandasSite(
                self.columns, None, self.columns.series_index(self.groups), per_series=True
            )
        if isinstance(self.axis, Space) and isinstance(at, xr.Dataset | xr.DataArray):
            return self._mesh_site(self.axis, at)
        if isinstance(at, Grid):
            index = pd.Index(at.stamps.map(np.ravel).labels(), name=self.x_name)
            if self.groups is not None:
                index = beside(self.groups.repeat(at.stamps.values.shape[-1]), index)
            return PandasSite(self.columns, at.layout(self), index)
        # Numbers cannot be values of a time axis, so such a Series is other data.
        is_data = isinstance(at, pd.Series) and self.axis.is_time and at.dtype.kind in "iuf"
        if is_data or isinstance(at, pd.DataFrame):
            return PandasSite(self.columns, self._other_layout(at, weights), at.index, other=at)
        layout, labels = self.layout_at(at)
        if self.groups is None and isinstance(at, pd.Series):
            return PandasSite(self.columns, layout, at.index)
        index = pd.Index(labels, copy=not isinstance(labels, pd.Index)).rename(self.x_name)
        index = index if self.groups is None else product(self.groups, index)
        return PandasSite(self.columns, layout, index)

    def _mesh_site(self, space: Space, at: xr.Dataset | xr.DataArray) -> Site:
        mesh = [predictor_on(at, name) for name in space.names]
        sizes = {d: n for d, n in at.sizes.items() if any(d in x.dims for x in mesh)}
        coords = {name: c for name, c in at.coords.items() if set(c.dims) <= set(sizes)}
        groups, like = (
            self.groups,
            xr.DataArray(np.empty(tuple(sizes.values())), coords, list(sizes)),
        )
        count = self._count
        stamps = [
            axis.read(aligned(x.variable.compute(), (), x.sizes), "at")[0].map(
                methodcaller("take", aligned(_numbered(x), (), {"": count} | sizes))
            )
            for axis, x in zip(space.axes, mesh)
        ]
        codes = None if groups is None else np.repeat(np.arange(count), like.size)
        layout = self.spanned(stamps, codes, count)
        return MeshSite(self.columns, layout, like, groups)

    def _other_layout(self, other: Table, weights: bool) -> Layout:
        def has(key: Any) -> bool:
            return callable(key) or (key is not None and find.has_label(other, key))

        if self.x_is_index and other.index.nlevels == 1 and not has(self.x_key):
            x = other.index
        elif self.x_key is not None:
            x = find.look_up(other, self.x_key, "x")
        else:
            raise unnamed("x", "Fit with x=<column>")
        found = None
        if weights and has(self.weights_key):
            with suppress(*_ABSENT if callable(self.weights_key) else ()):
                found = find.look_up(other, self.weights_key, "weights")
        codes = None if self.grouping is None else self.grouping.codes_of(other)
        if not isinstance(self.axis, Space):
            return Layout(
                self.axis.ticks(self.axis.read(x, "at")[0]), codes, self._count, _weights(found)
            )
        if any(key is None for key in self.other_keys):
            raise unnamed("x", "Fit with x=[<column>, ...]")
        each = self.axis.read_each([x, *(find.look_up(other, key, "x") for key in self.other_keys)])
        return self.spanned(each, codes, self._count, _weights(found))

    def stamps(self, variable: int = 0) -> Stamps:
        return self._stamps

    def cell_names(self) -> list[str]:
        return [str(name) for name in self.columns.names] if len(self.columns.names) > 1 else [""]

    def axis_labels(self) -> tuple[str, str]:
        y_name = self.columns.names[0] if len(self.columns.names) == 1 else None
        x_label, y_label = ("" if name is None else str(name) for name in (self.x_name, y_name))
        return x_label, y_label

    def selection_hint(self) -> str:
        return "Select fewer columns or groups, as in df[df[key].isin([...])], and fit again"


def _weights(values: Any) -> Array | None:
    return None if values is None else real_values(values, "weights")


def _key(table: Table, spec: Column) -> Any:
    return spec if callable(spec) else find.label_of(table, spec)


def _numbered(x: xr.DataArray) -> xr.Variable:
    return xr.Variable(x.dims, np.arange(x.size).reshape(x.shape))
