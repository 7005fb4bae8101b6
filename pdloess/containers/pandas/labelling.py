"""Building pandas results from plain arrays."""

import copy
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...engine.segments import Array, ranges
from ...fitting.layout import Layout
from ...spec.axis import Axis
from ...spec.values import Stamps, float_dtype
from ..base import Quantity, Site
from .columns import Table


def product(outer: pd.Index, inner: pd.Index) -> pd.MultiIndex:
    """Every pair of labels. Either side may have several levels."""
    slow = pd.MultiIndex.from_arrays(_levels(outer)).repeat(len(inner))
    fast = pd.MultiIndex.from_arrays(_levels(inner)).take(
        np.tile(np.arange(len(inner)), len(outer))
    )
    return pd.MultiIndex(
        levels=[*slow.levels, *fast.levels],
        codes=[*slow.codes, *fast.codes],
        names=[*outer.names, *inner.names],
        verify_integrity=False,
    )


def beside(left: pd.Index, right: pd.Index) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([*_levels(left), right])


def _levels(index: pd.Index) -> list[pd.Index]:
    return [index.get_level_values(level) for level in range(index.nlevels)]


class PassedThrough(NamedTuple):
    """The columns of a frame that are not smoothed, and how to put the smoothed ones back."""

    kept: pd.DataFrame
    #: Takes the kept columns, followed by the smoothed ones, to their places in `columns`.
    order: Array
    columns: pd.Index

    @classmethod
    def of(cls, frame: pd.DataFrame, smoothed: Array, own: bool) -> PassedThrough:
        kept = np.setdiff1d(np.arange(frame.shape[1]), smoothed, assume_unique=True)
        order, others = np.argsort(np.concatenate([kept, smoothed])), frame.iloc[:, kept]
        return cls(others.copy() if own else others, order, frame.columns.copy())

    def around(self, new: pd.DataFrame) -> pd.DataFrame:
        joined = pd.concat([self.kept.set_axis(new.index), new], axis=1)
        return joined.iloc[:, self.order].set_axis(self.columns.copy(), axis=1)


class Columns(NamedTuple):
    """What results keep of the columns that were read."""

    #: A list of one if the result is a Series.
    names: pd.Index | list[Hashable]
    #: Each dtype of results, with the columns that have it.
    families: list[tuple[Any, Array]]
    attrs: dict[Hashable, Any]
    axis: Axis
    is_whole_frame: bool
    passed: PassedThrough | None

    def series_index(self, groups: pd.Index | None) -> pd.Index:
        """A label for each group of each column."""
        names = pd.Index(self.names, tupleize_cols=False) if self.is_series else self.names
        if groups is None:
            return pd.RangeIndex(1) if self.is_series and names[0] is None else names
        return groups if len(names) == 1 else product(groups, names)

    @property
    def is_series(self) -> bool:
        return isinstance(self.names, list)


class PandasSite(Site):
    """Results along `index`: the data's `own`, that of `other` data, or one of their own."""

    def __init__(
        self,
        columns: Columns,
        at: Layout | None,
        index: pd.Index,
        own: bool = False,
        other: Table | None = None,
        per_series: bool = False,
    ) -> None:
        self.columns, self.targets, self.index = columns, [at], index
        self.own, self.other, self.per_series = own, other, per_series

    def label(self, arrays: Sequence[Array], quantity: Quantity) -> Table:
        columns, values = self.columns, arrays[0]
        if columns.is_series:
            column = self._column(values, columns.families[0][0], quantity)
            result = pd.Series(column, self.index.view(), name=columns.names[0], copy=False)
        else:
            result = self._frame(values, [quantity], columns.names.copy())
        if self.own and columns.passed is not None:
            result = columns.passed.around(result)
        elif columns.is_whole_frame and isinstance(other := self.other, pd.DataFrame):
            joined = pd.concat([other.loc[:, ~other.columns.isin(result.columns)], result], axis=1)
            result = joined[other.columns.append(result.columns).unique()]
        if columns.attrs:
            result.attrs = copy.deepcopy(columns.attrs)
        return result

    def table(self, arrays: Sequence[Sequence[Array]], quantities: Sequence[Quantity]) -> Table:
        names, families = self.columns.names, self.columns.families
        if len(names) > 1 and not self.per_series:
            labels = product(names, pd.Index([quantity.name for quantity in quantities]))
            if any(quantity.role == "x" for quantity in quantities):
                rows = [field[j] for j in range(len(names)) for field in arrays[0]]
                return self._mixed_frame(rows, quantities, labels)
            stacked = np.stack(arrays[0], axis=1).reshape(len(labels), len(self.index))
            return self._frame(stacked, quantities, labels)
        dtype = families[0][0] if len(families) == 1 else None
        if self.per_series and not hasattr(dtype, "units"):
            dtype = None
        table = {q.name: self._column(a.T.ravel(), dtype, q) for a, q in zip(arrays[0], quantities)}
        return pd.DataFrame(table, self.index.view(), copy=False)

    def stack(self, results: Sequence[Any], keys: pd.Index) -> Table:
        if self.columns.is_series:
            return pd.concat(results, axis=1, keys=keys)
        # Columns that passed through stand once, with an empty label for the new level.
        names, width = results[0].columns, results[0].shape[1]
        smoothed = names.isin(self.columns.names)
        repeats = np.where(smoothed, len(keys), 1)
        column, key = np.repeat(np.arange(width), repeats), ranges(0 * repeats, repeats)
        level = keys[key].where(smoothed[column], "")
        # A subclass may not allow a column twice, as a GeoDataFrame does not its geometry.
        table = pd.concat(map(pd.DataFrame, results), axis=1).iloc[:, key * width + column]
        table.attrs = results[0].attrs
        return table.set_axis(beside(names[column], level), axis=1)

    def _column(self, values: Array, dtype: Any, quantity: Quantity) -> Any:
        """Floats in the family `dtype`, with NaN as that family's missing value."""
        if quantity.role == "x":
            zone = self.columns.axis.zone if values.dtype.kind == "M" else None
            return Stamps(values, zone).labels()
        dtype = None if values.dtype == bool else dtype
        if dtype is None or hasattr(dtype, "units"):
            unit = getattr(dtype, "units", None)
            values, unit = quantity.with_unit(values, unit, self.columns.axis)
            return values if unit is None else pd.array(values, type(dtype)(unit))
        if isinstance(dtype, np.dtype):
            return values.astype(dtype, copy=False)
        floats = np.ascontiguousarray(values, float_dtype(dtype))
        return pd.array(pd.arrays.FloatingArray(floats, np.isnan(floats)), dtype, copy=False)

    def _frame(self, values: Array, fields: Sequence[Quantity], names: pd.Index) -> pd.DataFrame:
        """The rows of `values` as columns: the `fields` of one variable, then of the next."""
        families, index = self.columns.families, self.index.view()
        if len(families) <= 1 and all(isinstance(dtype, np.dtype) for dtype, _ in families):
            dtype = families[0][0] if families and values.dtype != bool else None
            return pd.DataFrame(values.T, index, names, dtype=dtype, copy=False)
        return self._mixed_frame(values, fields, names)

    def _mixed_frame(
        self, values: Array | list[Array], fields: Sequence[Quantity], names: pd.Index
    ) -> pd.DataFrame:
        """Like `_frame`, for columns of several dtypes."""
        families, index = self.columns.families, self.index.view()
        arrays = {
            j: self._column(values[j], dtype, field)
            for dtype, members in families
            for k, field in enumerate(fields)
            for j in members * len(fields) + k
        }
        return pd.DataFrame(dict(sorted(arrays.items())), index).set_axis(names, axis=1)
