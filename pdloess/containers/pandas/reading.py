"""Reading a Series or DataFrame, and the targets of its fit."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
import pandas as pd

from ...engine.segments import Array
from ...fitting.layout import Layout
from ...spec.axis import Axis
from ...spec.options import Column
from ...spec.values import Stamps, read_stamps, real_values
from ..base import Container, Like, Per, Roles, Site, Variable, unnamed
from . import columns as find
from .columns import Table
from .grouping import Grouping
from .labelling import Columns, PandasSite, PassedThrough, product


class PandasContainer(Container[Like, pd.DataFrame]):
    def __init__(self, table: Table, columns: Any, roles: Roles, own: bool = False) -> None:
        x, weights = roles.x, roles.weights
        self.grouping = grouping = None if roles.by is None else Grouping(table, roles.by)
        sets = None if roles.replicates is None else Grouping(table, roles.replicates, "replicates")
        by_labels = [label for keys in (grouping, sets) if keys for label in keys.labels]

        self.x_is_index = x is None or x is table.index
        if x is None:
            x_values = find.default_x(table, by_labels, bool(by_labels))
        else:
            x_values = find.look_up(table, x, "x")
        self.x_name = getattr(x_values, "name", None)
        #: What to look up on other data. Derived values keep a name too, so that is not enough.
        self.x_label = self.x_name if self.x_is_index else find.label_of(table, x)
        self.weights_label = find.label_of(table, weights)
        stamps = read_stamps(x_values, "The index, which is x," if x is None else "x")
        self._stamps = stamps.copy() if own else stamps
        self.axis = Axis.of(stamps, roles.cyclic)
        layout = self._layout(
            self._stamps, None if grouping is None else grouping.codes, table, weights
        )

        time = find.time_index(table) if roles.x is not None or table.index.nlevels > 1 else None
        layout = self.completed(layout, roles, lambda axis: axis.ticks(self._stamps), time)
        layout = layout if sets is None else layout.replace({"replicates": sets.codes})

        self.index = table.index.copy(deep=True) if own else table.index
        attrs = copy.deepcopy(table.attrs) if table.attrs else {}
        is_whole_frame, passed = isinstance(table, pd.DataFrame) and columns is None, None
        if is_whole_frame:
            reserved = [find.label_of(table, x), self.weights_label, *by_labels]
            positions = find.smoothable(table, [label for label in reserved if label is not None])
            if len(positions) < table.shape[1]:
                passed = PassedThrough.of(table, positions, own)
                table = table.iloc[:, positions]
        elif columns is not None:
            table = find.select(table, columns)

        if isinstance(table, pd.Series):
            y = real_values(table, "y" if table.name is None else f"Column {table.name!r}")
            names, families = [table.name], [(find.result_dtype(table.dtype), np.zeros(1, int))]
        else:
            names, (y, families) = table.columns.copy(), find.block_values(table)
        self.columns = Columns(names, families, attrs, self.axis, is_whole_frame, passed)
        self.variables = [Variable(y, layout).owned(own)]

    @property
    def groups(self) -> pd.Index | None:
        return None if self.grouping is None else self.grouping.keys

    def _layout(self, stamps: Stamps, codes: Array | None, table: Table, weights: Column) -> Layout:
        if weights is not None:
            weights = real_values(find.look_up(table, weights, "weights"), "weights")
        count = 1 if self.groups is None else len(self.groups)
        return Layout(self.axis.ticks(stamps), codes, count, weights)

    def site(self, at: Any = None, weights: bool = False) -> Site:
        if at is None:
            return PandasSite(self.columns, None, self.index, own=True)
        if at is Per.SERIES:
            return PandasSite(
                self.columns, None, self.columns.series_index(self.groups), per_series=True
            )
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

    def _other_layout(self, other: Table, weights: bool) -> Layout:
        named = self.x_label is not None and find.has_label(other, self.x_label)
        if self.x_is_index and other.index.nlevels == 1 and not named:
            x = other.index
        elif self.x_label is not None:
            x = find.look_up(other, self.x_label, "x")
        else:
            raise unnamed("x", "Fit with x=<column>")
        label = self.weights_label
        label = label if weights and label is not None and find.has_label(other, label) else None
        codes = None if self.grouping is None else self.grouping.codes_of(other)
        return self._layout(self.axis.read(x, "at")[0], codes, other, label)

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
