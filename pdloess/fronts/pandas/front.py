"""The front for pandas objects."""

from __future__ import annotations

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ...axis import Axis
from ...engine.segments import Array
from ...statistics.layout import Layout
from ...values import read_stamps, real_values
from ..base import Drawable, Per, Quantity, Task
from ..single import SingleModelFront
from . import labelling, reading
from .reading import Table


class PandasFront(SingleModelFront):
    def __init__(self, table: Table, columns: Any, given: dict[str, Any]) -> None:
        x, weights, by = given["x"], given.get("weights"), given["by"]
        keys = reading.keys_of(table, by)
        by_labels = [reading.label_of(table, key) for key in keys]
        codes, self.groups = (None, None) if by is None else reading.group(table, by)
        #: `by` in a form that other data can answer to, if there is one.
        self.by = [
            label if isinstance(key, pd.Series) else key for key, label in zip(keys, by_labels)
        ]
        if not all(callable(key) or (key is not None and reading.is_label(key)) for key in self.by):
            self.by = []

        self.x_is_index = x is None or x is table.index
        x_values = (
            reading.default_x(table, by_labels, by is not None)
            if x is None
            else reading.look_up(table, x, "x")
        )
        self.x_name = getattr(x_values, "name", None)
        #: What to look up on other data. Derived values keep a name too, so that is not enough.
        self.x_label = self.x_name if self.x_is_index else reading.label_of(table, x)
        self.stamps = read_stamps(x_values, "The index, which is x," if x is None else "x")
        self.axis = Axis.of(self.stamps, given.get("cyclic"))
        self.layout = self.layout_of(self.stamps, codes)
        self.weights = None
        if weights is not None:
            self.weights = real_values(reading.look_up(table, weights, "weights"), "weights")

        self.index, self.attrs = table.index, table.attrs
        self.is_whole_frame = isinstance(table, pd.DataFrame) and columns is None
        self.passed: labelling.PassedThrough | None = None
        if self.is_whole_frame:
            reserved = [reading.label_of(table, spec) for spec in (x, weights)] + by_labels
            positions = reading.smoothable(
                table, [label for label in reserved if label is not None]
            )
            if len(positions) < table.shape[1]:
                self.passed = labelling.PassedThrough.of(table, positions)
                table = table.iloc[:, positions]
        elif columns is not None:
            table = reading.select(table, columns)
        self._read_y(table)

    def _read_y(self, table: Table) -> None:
        self.is_series = isinstance(table, pd.Series)
        self.families: list[tuple[Any, Array]]
        if self.is_series:
            self.names: Any = [table.name]
            self.y = real_values(table, "y" if table.name is None else f"Column {table.name!r}")
            self.families = [(reading.result_dtype(table.dtype), np.zeros(1, int))]
        else:
            self.names = table.columns
            self.y, self.families = reading.block_values(table)

    def _detach(self) -> None:
        super()._detach()
        self.index, self.attrs = self.index.copy(deep=True), copy.deepcopy(self.attrs)
        self.names = self.names.copy()
        if self.passed is not None:
            kept, order, columns = self.passed
            self.passed = labelling.PassedThrough(
                kept.set_axis(self.index).copy(), order, columns.copy()
            )

    def each(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> list[Any]:
        layout, index = self._targets(at)
        labelled = [self._label(values, index) for values in self.run(task, layout)]
        if self.passed is not None and at is None:
            labelled = [self.passed.around(frame) for frame in labelled]
        elif self.is_whole_frame and isinstance(at, pd.DataFrame):
            labelled = [labelling.merge_columns(at, frame) for frame in labelled]
        if self.attrs:
            for result in labelled:
                result.attrs = copy.deepcopy(self.attrs)
        return labelled

    def table(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> pd.DataFrame:
        fields = [quantity.name for quantity in quantities]
        if at is Per.SERIES:
            columns = [values.T.ravel() for values in self.run(task, None)]
            return pd.DataFrame(dict(zip(fields, columns)), self._series_index(), copy=False)
        layout, index = self._targets(at)
        results = self.run(task, layout)
        if len(self.names) == 1:
            dtype = self.families[0][0]
            columns = [labelling.as_dtype(values.ravel(), dtype) for values in results]
            return pd.DataFrame(dict(zip(fields, columns)), index, copy=False)
        stacked = np.stack(results, axis=1).reshape(len(self.names) * len(fields), len(index))
        families = [
            (dtype, (members[:, None] * len(fields) + np.arange(len(fields))).ravel())
            for dtype, members in self.families
        ]
        return labelling.to_frame(
            stacked, families, index, labelling.product(self.names, pd.Index(fields))
        )

    def _series_index(self) -> pd.Index:
        names = pd.Index(self.names, tupleize_cols=False) if self.is_series else self.names
        if self.groups is None:
            return pd.RangeIndex(1) if self.is_series and names[0] is None else names.copy()
        return self.groups.copy() if len(names) == 1 else labelling.product(self.groups, names)

    def _label(self, values: Array, index: pd.Index) -> Table:
        if self.is_series:
            column = labelling.as_dtype(values, self.families[0][0])
            return pd.Series(column, index, name=self.names[0], copy=False)
        return labelling.to_frame(values, self.families, index, self.names.copy())

    def _targets(self, at: Any) -> tuple[Layout | None, pd.Index]:
        if at is None:
            return None, self.index.view()
        # Numbers cannot be values of a time axis, so such a Series is other data.
        is_data = isinstance(at, pd.Series) and self.axis.is_time and at.dtype.kind in "iuf"
        if is_data or isinstance(at, pd.DataFrame):
            return self._other_layout(at), at.index
        layout, labels = self.layout_at(at)
        index = pd.Index(labels).rename(self.x_name)
        return layout, index if self.groups is None else labelling.product(self.groups, index)

    def _other_layout(self, other: Table) -> Layout:
        named = self.x_label is not None and reading.has_label(other, self.x_label)
        if self.x_is_index and other.index.nlevels == 1 and not named:
            x = other.index
        elif self.x_label is not None:
            x = reading.look_up(other, self.x_label, "x")
        else:
            raise ValueError(
                "x was passed as values, so it cannot be looked up on other data. Fit with "
                "x=<column>, or pass values of x as at."
            )
        codes = None
        if self.groups is not None:
            if not self.by:
                raise ValueError(
                    "by was passed as values, so it cannot be looked up on other data. Fit with "
                    "by=<column>, or pass values of x as at."
                )
            theirs, keys = reading.group(other, self.by if len(self.by) > 1 else self.by[0])
            codes = np.append(self.groups.get_indexer(keys), -1)[theirs]
        return self.layout_of(self.axis.read(x, "at")[0], codes)

    def drawables(self) -> Iterator[Drawable]:
        names = [str(name) for name in self.names] if len(self.names) > 1 else [""]
        yield Drawable(self.model, names, self.stamps)

    def axis_labels(self) -> tuple[str, str]:
        y_name = self.names[0] if len(self.names) == 1 else None
        x_label, y_label = ("" if name is None else str(name) for name in (self.x_name, y_name))
        return x_label, y_label

    def selection_hint(self) -> str:
        return "Select fewer columns or groups, as in df[df[key].isin([...])], and fit again"
