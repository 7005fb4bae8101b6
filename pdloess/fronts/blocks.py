"""Running a task on the blocks of dask arrays."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import xarray as xr

from ..axis import Axis, origin_of
from ..engine.segments import Array
from ..options import Options
from ..statistics.layout import Layout
from ..statistics.model import Model, Notes
from ..values import read_stamps, real_values
from .base import Task, factorize

#: The name of the dimension that results have in place of the smoothed one.
RESULT = "__pdloess_result__"
_TARGET = "__pdloess_target__"


@dataclass(frozen=True)
class Positions:
    """x as floats and the group numbers along `dim`, either of which may be lazy."""

    dim: Hashable
    x: xr.Variable
    codes: xr.Variable | None = None

    @property
    def is_lazy(self) -> bool:
        return any(v is not None and v.chunks is not None for v in (self.x, self.codes))


def aligned_values(variable: xr.Variable, cells: Sequence[Hashable], dim: Hashable) -> Any:
    """The data as 1-D along `dim`, or else with an axis for each of `cells` before it."""
    if variable.dims == (dim,):
        return variable.data
    return variable.set_dims([*cells, dim]).data


def lazy_floats(values: xr.Variable, axis: Axis, least: xr.Variable | None) -> xr.Variable:
    """`axis.floats` in the graph. If x is lazy so is its origin, which comes from `least`."""
    operands = [values] if least is None else [values, least]
    return xr.apply_ufunc(
        _floats, *operands, kwargs={"axis": axis}, dask="parallelized", output_dtypes=[float]
    )


def _floats(values: Array, least: Array | None = None, *, axis: Axis) -> Array:
    if least is not None:
        axis = replace(axis, origin=origin_of(read_stamps(np.ravel(least), "x").values))
    return axis.floats(read_stamps(values, "x"))


def lazy_codes(keys: xr.Variable) -> xr.Variable:
    return keys.copy(data=keys.chunk(-1).data.map_blocks(_codes, meta=np.empty(0, np.int64)))


def _codes(keys: Array) -> Array:
    return factorize(keys)[0]


@dataclass(frozen=True)
class _BlockTask:
    """A task with all that does not vary from block to block."""

    task: Task
    options: Options
    #: The roles of the arrays that follow y.
    operands: tuple[str, ...]
    #: The layouts of the data and the targets, where they could be made beforehand.
    layout: Layout | None
    at: Layout | None
    groups: int | None

    def __call__(self, y: Array, *arrays: Array) -> Any:
        y = real_values(y, "y")
        given = {
            role: a if a.ndim == 1 else a[(None,) * (y.ndim - a.ndim)]
            for role, a in zip(self.operands, arrays)
        }
        groups = self.groups if self.groups is not None else given["codes"].max(initial=-1) + 1
        layout = self.layout or Layout(given["x"], given.get("codes"), groups)
        at = Layout(given["at"], given.get("at_codes"), groups) if "at" in given else self.at
        weights = real_values(given["weights"], "weights") if "weights" in given else None
        # dask already runs a task on each core.
        options = replace(self.options, workers=self.options.workers or 1)
        results = self.task(Model(y, layout, weights, options), at, Notes())
        return tuple(results) if len(results) > 1 else results[0]


def apply(
    task: Task,
    options: Options,
    y: xr.Variable,
    weights: xr.Variable | None,
    data: tuple[Positions, Layout | None],
    at: tuple[Positions | None, Layout | None],
    groups: int | None,
    length: int,
    dtypes: list[Any],
) -> list[xr.Variable]:
    """Lazy results with `RESULT`, of `length`, as their last dimension."""
    dim = data[0].dim
    operands = {"weights": (weights, dim)}
    for (positions, layout), roles in ((data, ("x", "codes")), (at, ("at", "at_codes"))):
        if positions is not None and layout is None:
            core = dim if roles[0] == "x" else _TARGET
            for role, variable in zip(roles, (positions.x, positions.codes)):
                if variable is not None:
                    dims = [core if d == positions.dim else d for d in variable.dims]
                    operands[role] = xr.Variable(dims, variable.data), core
    present = {role: (v, core) for role, (v, core) in operands.items() if v is not None}

    chunks = _whole_series_chunks(y, dim, max(length * len(dtypes), y.sizes[dim]))
    arrays = [
        v.chunk({d: chunks.get(d, -1) for d in v.dims}) for v, _ in [(y, dim), *present.values()]
    ]
    results = xr.apply_ufunc(
        _BlockTask(task, options, tuple(present), data[1], at[1], groups),
        *arrays,
        input_core_dims=[[dim], *([core] for _, core in present.values())],
        output_core_dims=[[RESULT]] * len(dtypes),
        dask="parallelized",
        output_dtypes=dtypes,
        dask_gufunc_kwargs={"output_sizes": {RESULT: length}},
        keep_attrs=False,
    )
    return list(results) if len(dtypes) > 1 else [results]


def _whole_series_chunks(y: xr.Variable, dim: Hashable, length: int) -> dict[Hashable, Any]:
    """Chunks of the other dimensions, such that `length` values for each cell stay bounded."""
    from dask import config
    from dask.array.core import normalize_chunks
    from dask.utils import parse_bytes

    cells = [d for d in y.dims if d != dim]
    current = y.chunksizes or {d: (size,) for d, size in y.sizes.items()}
    width = int(np.prod([max(current[d]) for d in cells]))
    # A block may grow to a fraction of dask's limit: workers hold several, and their results.
    limit = parse_bytes(config.get("array.chunk-size")) // 4
    budget = max(limit // 8, width * max(current[dim]))
    if width * length <= budget:
        return {d: current[d] for d in cells}
    # Ignoring the old chunks keeps the new ones regular, as Zarr needs.
    shape = tuple(y.sizes[d] for d in cells)
    sizes = normalize_chunks("auto", shape, limit=max(1, budget // length), dtype=np.uint8)
    return dict(zip(cells, sizes))
