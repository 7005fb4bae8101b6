"""Building pandas results from plain arrays."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...engine.segments import Array
from ...values import float_dtype


def as_dtype(values: Array, dtype: Any) -> Any:
    """Floats in the family `dtype`, with NaN as that family's missing value."""
    if isinstance(dtype, np.dtype):
        return values.astype(dtype, copy=False)
    floats = np.ascontiguousarray(values, float_dtype(dtype))
    nullable = pd.arrays.FloatingArray(floats, np.isnan(floats))
    return pd.array(nullable, dtype=dtype, copy=False)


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


def _levels(index: pd.Index) -> list[pd.Index]:
    return [index.get_level_values(level) for level in range(index.nlevels)]


def to_frame(
    values: Array, families: list[tuple[Any, Array]], index: pd.Index, columns: pd.Index
) -> pd.DataFrame:
    """The rows of `values` as columns, each in its family of floats."""
    if len(families) <= 1 and all(isinstance(dtype, np.dtype) for dtype, _ in families):
        dtype = families[0][0] if families else None
        return pd.DataFrame(values.T, index, columns, dtype=dtype, copy=False)
    arrays = {j: as_dtype(values[j], dtype) for dtype, members in families for j in members}
    frame = pd.DataFrame(dict(sorted(arrays.items())), index)
    frame.columns = columns
    return frame


class PassedThrough(NamedTuple):
    """The columns of a frame that are not smoothed, and how to put the smoothed ones back."""

    kept: pd.DataFrame
    #: Takes the kept columns, followed by the smoothed ones, to their places in `columns`.
    order: Array
    columns: pd.Index

    @classmethod
    def of(cls, frame: pd.DataFrame, smoothed: Array) -> PassedThrough:
        kept = np.setdiff1d(np.arange(frame.shape[1]), smoothed, assume_unique=True)
        return cls(frame.iloc[:, kept], np.argsort(np.concatenate([kept, smoothed])), frame.columns)

    def around(self, new: pd.DataFrame) -> pd.DataFrame:
        joined = pd.concat([self.kept.set_axis(new.index), new], axis=1)
        return joined.iloc[:, self.order].set_axis(self.columns, axis=1)


def merge_columns(other: pd.DataFrame, new: pd.DataFrame) -> pd.DataFrame:
    joined = pd.concat([other.loc[:, ~other.columns.isin(new.columns)], new], axis=1)
    return joined[other.columns.append(new.columns).unique()]
