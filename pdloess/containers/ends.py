"""Results that are values of x, such as where each series starts, in the form that x was given."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ..engine.segments import Array
from ..fitting.layout import is_lazy
from .base import Container


def as_given(values: Any, data: Container, is_end: bool) -> Any:
    """Return `values`, of type `Axis.tick_dtype`, as categories or cftime dates if x holds those.

    cftime has nothing like NaT, and xarray cannot write dates that are mixed with NaN. So a
    missing date becomes the last of all x if `is_end`, and else the first.
    """
    axis = data.axis
    if axis.categories is not None:
        convert = partial(_categories, categories=axis.categories)
    elif axis.calendar is not None and axis.period is None:
        stamps = data.stamps()
        assert stamps.dates is not None
        present = ~np.isnat(stamps.values)
        times, dates = stamps.values[present], stamps.dates[present]
        row = times.argmax() if is_end else times.argmin()
        convert = partial(_dates, default_time=times[row], default_date=dates[row])
    else:
        return values
    if is_lazy(values):
        return values.map_blocks(convert, meta=np.empty((0,) * values.ndim, object))
    return convert(values)


def _categories(codes: Array, categories: pd.Index) -> Array:
    labels = np.append(categories.to_numpy(object), np.nan)
    return labels[np.nan_to_num(codes, nan=-1).astype(np.int64)]


def _dates(times: Array, default_time: np.timedelta64, default_date: Any) -> Array:
    # Adding to a cftime date is slow, and most series share their ends.
    times = np.where(np.isnat(times), default_time, times)
    distinct, which = np.unique(times, return_inverse=True)
    return (default_date + (distinct - default_time).astype(object))[which]
