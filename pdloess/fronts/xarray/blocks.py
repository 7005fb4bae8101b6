"""Running a task on the blocks of dask arrays."""

from __future__ import annotations

import math
from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Any

import xarray as xr

from ...engine.segments import Array
from ...options import Options
from ...statistics.layout import Layout
from ...statistics.model import Model, Notes
from ...values import real_values
from ..base import Task
from .positions import Positions

_RESULT, _TARGET = "__pdloess_result__", "__pdloess_target__"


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
        given = {
            role: a if a.ndim == 1 else a[(None,) * (y.ndim - a.ndim)]
            for role, a in zip(self.operands, arrays)
        }
        layout = self.layout or Layout(given["x"], given.get("codes"), self.groups)
        at = Layout(given["at"], given.get("at_codes"), layout.groups) if "at" in given else self.at
        weights = real_values(given["weights"], "weights") if "weights" in given else None
        # dask already runs a task on each core.
        options = replace(self.options, workers=self.options.workers or 1)
        results = self.task(Model(real_values(y, "y"), layout, weights, options), at, Notes())
        return tuple(results) if len(results) > 1 else results[0]


def apply(
    task: Task,
    options: Options,
    y: xr.Variable,
    weights: xr.Variable | None,
    data: Positions,
    targets: Positions | None,
    length: int,
    dtypes: list[Any],
) -> list[Any]:
    """Lazy arrays with y's other dimensions, and then one of `length`."""
    dim = data.dim
    operands = {} if weights is None else {"weights": (weights, dim)}
    for positions, core, roles in (
        (data, dim, ("x", "codes")),
        (targets, _TARGET, ("at", "at_codes")),
    ):
        if positions is None or positions.ready is not None:
            continue
        for role, variable in zip(roles, (positions.x, positions.codes)):
            if variable is not None:
                dims = [core if d == positions.dim else d for d in variable.dims]
                operands[role] = xr.Variable(dims, variable.data), core

    chunks = _whole_series_chunks(y, dim, max(length * len(dtypes), y.sizes[dim]))
    variables, cores = zip((y, dim), *operands.values())
    at = None if targets is None else targets.ready
    results = xr.apply_ufunc(
        _BlockTask(task, options, tuple(operands), data.ready, at, data.groups),
        *(variable.chunk({d: chunks.get(d, -1) for d in variable.dims}) for variable in variables),
        input_core_dims=[[core] for core in cores],
        output_core_dims=[[_RESULT]] * len(dtypes),
        dask="parallelized",
        output_dtypes=dtypes,
        dask_gufunc_kwargs={"output_sizes": {_RESULT: length}},
        keep_attrs=False,
    )
    return [r.transpose(*chunks, _RESULT).data for r in (results if len(dtypes) > 1 else [results])]


def _whole_series_chunks(y: xr.Variable, dim: Hashable, length: int) -> dict[Hashable, Any]:
    """Chunks of the other dimensions, such that `length` values for each cell stay bounded."""
    from dask import config
    from dask.utils import parse_bytes

    chunks: dict[Hashable, Any] = dict(y.chunksizes or {d: (n,) for d, n in y.sizes.items()})
    steps = max(chunks.pop(dim))
    width = math.prod(max(sizes) for sizes in chunks.values())
    # A block may grow to a fraction of dask's limit: workers hold several, and their results.
    budget = max(parse_bytes(config.get("array.chunk-size")) // 4 // 8, width * steps)
    for d, sizes in chunks.items():
        if width * length <= budget:
            break
        old = max(sizes)
        new = max(1, budget // (width // old * length))
        # Splitting old chunks evenly keeps blocks regular, as Zarr needs, and keeps each new block
        # from needing more than one column of old ones.
        while len(sizes) > 1 and old % new:
            new -= 1
        chunks[d], width = new, width // old * new
    return chunks
