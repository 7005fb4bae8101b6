"""``by`` as group numbers, for the fitted data and again for other data."""

import copy
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ...engine.segments import Array
from ...spec.values import unmasked
from ..base import unnamed
from .columns import Table, has_label, is_label, label_of, look_up, unknown_label
from .groupbys import GroupBy, check_matches_by_label, in_original_order, original_order


class Grouping:
    def __init__(self, table: Table, by: Any, name: str = "by") -> None:
        keys = _keys(table, by)
        #: The column or level that each key stands for, if any.
        self.labels: list[Hashable | None] = [label_of(table, key) for key in keys]
        # As in pandas, a Grouper's own dropna counts if it is the only key and makes no bins.
        lone = keys[0] if len(keys) == 1 and isinstance(keys[0], pd.Grouper) else None
        dropna = lone is None or lone.freq is not None or lone.dropna
        keys = [_Bins(table, key) if isinstance(key, pd.Grouper) else key for key in keys]
        if isinstance(by, GroupBy):
            self.codes, self.keys = _aligned_groups(table, by, name)
        else:
            self.codes, self.keys = _number(_group(table, keys, name, dropna))
        named = [label if isinstance(k, pd.Series) else k for k, label in zip(keys, self.labels)]
        usable = all(callable(key) or (key is not None and is_label(key)) for key in named)
        #: The keys in a form that other data can answer to, if there is one.
        self._by = named if usable else None

    def codes_of(self, other: Table) -> Array:
        if self._by is None:
            raise unnamed("by", "Fit with by=<column>")
        # Missing keys are kept here, and then find a group only if the fit has one for them.
        theirs, keys = _number(_group(other, self._by, "by", dropna=False))
        numbers = _comparable(self.keys).get_indexer(_comparable(keys))
        return np.append(numbers, -1)[theirs]


def _comparable(keys: pd.Index) -> pd.Index:
    """Return the keys with missing values in one form. A MultiIndex has two, which never match."""
    levels = [keys.get_level_values(level) for level in range(keys.nlevels)]
    return pd.MultiIndex.from_arrays(levels)


def _keys(table: Table, by: Any) -> list[Any]:
    if isinstance(by, GroupBy):
        if by.level is not None:
            levels = by.level if isinstance(by.level, list | tuple) else [by.level]
            # A mapping of a level's values cannot be repeated on other data.
            return [pd.Grouper(level=level) if by.keys is None else None for level in levels]
        # A column that was selected has left the others behind.
        return [
            None
            if isinstance(key, pd.Grouper) and key.key and not has_label(table, key.key)
            else key
            for key in _keys(table, by.keys)
        ]
    keys = by if isinstance(by, list) else [by]
    # A list can also hold one key's value for each row.
    if len(keys) == len(table) > 0 and np.isscalar(keys[0]) and not has_label(table, keys[0]):
        return [np.asarray(by, object)] if isinstance(by, list) else keys
    return keys


def _group(table: Table, by: list[Any], name: str, dropna: bool) -> Any:
    by = [key.of(table) if isinstance(key, _Bins) else unmasked(key) for key in by]
    try:
        return table.groupby(by if len(by) != 1 else by[0], sort=True, observed=True, dropna=dropna)
    except KeyError as error:
        raise unknown_label(table, error.args[0], name) from None


def _number(grouped: Any) -> tuple[Array, pd.Index]:
    """Each row's group number, -1 if its key is missing, and the groups' keys in order."""
    codes, sizes = grouped.ngroup().to_numpy(np.int64, na_value=-1), grouped.size()
    if isinstance(sizes, pd.DataFrame):  # as_index=False
        sizes = sizes.set_index(list(sizes.columns[:-1])).iloc[:, 0]
    if not sizes.all():  # empty bins or categories
        codes = np.append(np.cumsum(np.bincount(codes[codes >= 0]) > 0) - 1, -1)[codes]
        sizes = sizes[sizes > 0]
    return codes, sizes.index


def _aligned_groups(table: Table, grouped: Any, name: str) -> tuple[Array, pd.Index]:
    """Return `_number` of a groupby for the rows of `table`, which are matched by label."""
    codes, keys = _number(grouped)
    if table is grouped.obj:
        return codes, keys
    numbers = in_original_order(grouped, pd.Series(codes, grouped.obj.index))
    if original_order(grouped) is None:
        check_matches_by_label(name, numbers)
    same_labels = numbers.index.equals(table.index)
    if not (same_labels or (numbers.index.is_unique and table.index.isin(numbers.index).all())):
        raise ValueError(
            f"{name} is the groupby of data with another index. Pass its keys as {name} instead."
        )
    if same_labels:
        return numbers.to_numpy(), keys
    codes = numbers.reindex(table.index).to_numpy()
    # Groups without a row in `table` are dropped, and the rest renumbered. -1 stays as it is.
    used = np.bincount(codes[codes >= 0], minlength=len(keys)) > 0
    return np.append(np.cumsum(used) - 1, -1)[codes], keys[used]


class _Bins:
    """A Grouper as a value for each row. Left to itself, it would reorder the rows."""

    def __init__(self, table: Table, grouper: pd.Grouper) -> None:
        self.key, self.level, self.grouper = grouper.key, grouper.level, copy.copy(grouper)
        self.grouper.key = self.grouper.level = None
        if grouper.freq is not None:
            # Where bins start depends on the first or last time.
            self.anchors = self._values(table).dropna().sort_values()
            self.anchors = self.anchors[[0, -1]] if len(self.anchors) else self.anchors

    def _values(self, table: Table) -> pd.Index:
        if self.key is not None:
            return pd.Index(look_up(table, self.key, "by"))
        return table.index if self.level is None else table.index.get_level_values(self.level)

    def of(self, table: Table) -> pd.Index:
        values = self._values(table)
        if self.grouper.freq is None or not len(self.anchors):
            return values
        # Times beyond the anchors may move the bins. Then their labels match no fitted group's.
        first, last = self.anchors
        sides = (values >= first) & (values <= last), values < first, values > last
        rows = [np.flatnonzero(side) for side in sides]
        labels = [self._labels(self.anchors.append(values[part]))[2:] for part in rows]
        order = np.full(len(values), -1)
        order[np.concatenate(rows)] = np.arange(sum(map(len, rows)))
        return labels[0].append(labels[1:]).take(order, fill_value=pd.NaT).rename(values.name)

    def _labels(self, times: pd.Index) -> pd.Index:
        order = times.argsort()
        sizes = pd.Series(0, times[order]).groupby(copy.copy(self.grouper)).size()
        return sizes.index.repeat(sizes.to_numpy())[np.argsort(order)]
