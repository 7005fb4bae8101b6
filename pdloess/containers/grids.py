"""``grid=``: even steps over each series' own range, as values of x."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from ..engine import progress
from ..engine.segments import Array
from ..fitting.layout import Layout, is_lazy
from ..fitting.problem import Problem
from ..fitting.smoothing import extents
from ..spec.axis import Axis
from ..spec.durations import tick_length
from ..spec.options import Options
from ..spec.space import Space
from ..spec.values import Stamps
from .base import Container

_NO_DATA = "There are no data for grid to span. Pass values of x as at."


class Grid(NamedTuple):
    """In place of `at`."""

    #: Of shape (cells..., groups, steps), without the cells if they agree.
    stamps: Stamps

    @classmethod
    def of(cls, data: Container, count: int) -> Grid:
        progress.begin(False)
        found = [_ends(data, j) for j in range(len(data.variables))]
        ends, groups = found[0], found[0].values.shape[-2]
        # Cells that share their labels, as columns do, need one grid: over all their ranges.
        values = np.ma.concatenate([_by_group(one.values) for one in found], axis=1)
        first, last = values[..., 0], values[..., 1]
        agree = all(
            np.ma.filled(side.min(axis=1) == side.max(axis=1), True).all() for side in (first, last)
        )
        if agree or len(found) > 1 or not data.labels_each_cell:
            cells = np.c_[first.argmin(axis=1), last.argmax(axis=1)]
            index = np.arange(groups)[:, None], cells, np.arange(2)
            dates = None
            if ends.dates is not None:
                dates = np.concatenate([_by_group(one.dates) for one in found], axis=1)[index]
            ends = ends._replace(values=values[index], dates=dates)
        return cls(_steps(ends, data.stamps().values.dtype, count, data.axis))

    def layout(self, data: Container) -> Layout:
        groups, count = self.stamps.values.shape[-2:]
        x = data.axis.ticks(self.stamps.map(lambda a: a.reshape(*a.shape[:-2], -1)))
        codes = None if data.groups is None else np.repeat(np.arange(groups), count)
        return Layout(x, codes, groups)


def _by_group(ends: Array | None) -> Array:
    assert ends is not None
    return ends.reshape(-1, *ends.shape[-2:]).swapaxes(0, 1)


def _ends(data: Container, variable: int) -> Stamps:
    """Each series' first and last x, masked if it has none, with times as integers."""
    (y, layout), stamps = data.variables[variable], data.stamps(variable)
    x = data.axis.straight().ticks(stamps)
    layout = replace(layout, x=x, group_count=1 if data.groups is None else len(data.groups))
    if is_lazy(y, *layout.arrays()):  # only x can be looked at
        y, layout = np.zeros(x.whole.shape), replace(layout, weights=None)
    positions = extents(Problem(y, layout.computed(), Options()))

    def take(values: Array) -> Array:
        table = np.broadcast_to(values, (*positions.shape[:-2], values.shape[-1]))[..., None, :]
        return np.take_along_axis(table, positions, axis=-1)

    if not layout.length or not positions.size:
        raise ValueError(_NO_DATA)
    ends = stamps.map(take)
    values = ends.values.view(np.int64) if data.axis.is_time else ends.values
    return ends._replace(values=np.ma.masked_array(values, positions < 0))


def _steps(ends: Stamps, dtype: np.dtype, count: int, axis: Axis) -> Stamps:
    missing, known = np.ma.getmaskarray(ends.values)[..., :1], np.ma.filled(ends.values, 0)
    first, last, share = known[..., :1], known[..., 1:], np.linspace(0, 1, count)
    if not axis.is_time and axis.period is not None:
        return ends._replace(values=axis.period * share + 0 * first)
    if not axis.is_time and (dtype.kind == "f" or np.abs(known).max() < 2**53):
        steps = np.linspace(first[..., 0], last[..., 0], count, axis=-1, dtype=float)
        return ends._replace(values=np.where(missing, np.nan, steps))
    if axis.is_time and tick_length(dtype) > 1e3 and np.abs(known).max() < 2**62 // 10**6:
        finer = round(tick_length(dtype) / 1e3)  # whole seconds would make the steps uneven
        first, last, dtype = first * finer, last * finer, np.dtype(f"{dtype.kind}8[us]")
    if axis.period is not None:
        last = first + round(axis.period / tick_length(dtype))
    offsets = np.where(
        share < 1, np.round((last - first) * share).astype(first.dtype), last - first
    )
    if not axis.is_time:
        return ends._replace(values=first + offsets)
    dates = ends.dates
    if dates is not None:
        start = np.where(missing, dates[..., :1][~missing][:1], dates[..., :1])
        dates = start + offsets.astype("m8[us]").astype(object)
    times = np.where(missing, np.iinfo(np.int64).min, first + offsets)
    return ends._replace(values=times.view(dtype), dates=dates)


def mesh(data: Container, count: int) -> Any:
    """The same for several predictors, over the box that holds all rows."""
    space, layout = data.axis, data.variables[0].layout
    assert isinstance(space, Space)
    if count ** len(space.axes) > 10**8:
        raise ValueError(f"grid={count} for each predictor is over 10^8 points. Pass fewer.")
    if not layout.x.present.any():
        raise ValueError(_NO_DATA)
    steps = [np.linspace(np.nanmin(x), np.nanmax(x), count) for x in layout.predictors]
    labels = [axis.labels_of(x) for axis, x in zip(space.axes, steps)]
    if not data.is_labelled:
        return list(np.meshgrid(*labels, indexing="ij"))
    return xr.Dataset(coords=dict(zip(space.names, labels)))
