"""The same task on each block of dask arrays."""

import math
from dataclasses import dataclass, replace
from typing import Any

import dask.array
import numpy as np
from dask.utils import funcname, parse_bytes
from numpy.typing import DTypeLike

from ..engine import progress
from ..engine.segments import Array
from ..fitting.description import Call, Work, with_engine
from ..fitting.layout import Layout, is_lazy
from ..fitting.problem import Notes, Task
from ..fitting.tasks import attempt
from ..spec.options import Options
from ..spec.values import real_values


@dataclass(frozen=True)
class _BlockTask:
    """A task, and the layouts of its data and targets less the arrays that come block by block."""

    task: Task
    options: Options
    work: Work
    layouts: list[Layout]
    #: For each array after y: which layout it completes, and as which field.
    places: list[tuple[int, str]]

    @property
    def __name__(self) -> str:
        """The start of the dask keys, which would otherwise be this object's repr."""
        return f"loess_{funcname(self.task)}"

    def __call__(self, y: Array, *arrays: Array) -> Array | tuple[Array, ...]:
        data, *targets = (
            layout.replace({f: a for (owner, f), a in zip(self.places, arrays) if owner == j})
            for j, layout in enumerate(self.layouts)
        )
        progress.begin(False)
        # dask already runs a task on each core.
        options, notes = replace(self.options, workers=self.options.workers or 1), Notes()
        call = Call(real_values(_dense(y), "y"), data, *targets)
        results = attempt(self.task, call, with_engine(options, [call], self.work), notes)
        # What x implies was said when the call was made. What y does is known only now.
        notes.from_values().report(options, lambda: None)
        return tuple(results) if len(results) > 1 else results[0]


def _dense(block: Any) -> Array:
    return block.todense() if hasattr(block, "todense") else block


def _lazy(array: Any) -> Any:
    """dask need not copy what it wraps, and the user may change that before computing."""
    return array if is_lazy(array) else dask.array.asarray(array.copy(), chunks=-1)


def apply(
    task: Task,
    call: Call,
    options: Options,
    work: Work,
    length: int,
    dtypes: list[DTypeLike],
) -> list[Array]:
    """Lazy arrays with y's cells, and then an axis of `length`."""
    y, at = _lazy(call.y), call.at
    chunks = _whole_series_chunks(y.chunks, max(length * len(dtypes), y.shape[-1]))

    def chunked(array: Any) -> Any:
        cells = [-1 if size == 1 else sizes for size, sizes in zip(array.shape[:-1], chunks)]
        return _lazy(array).rechunk((*cells, -1))

    layouts, places, operands = [], [], [chunked(y)]
    for j, layout in enumerate([call.layout, at] if at else [call.layout]):
        varying = {f: a for f, a in layout.fields().items() if a.ndim > 1 or is_lazy(a)}
        layouts.append(layout.replace(dict.fromkeys(varying)).copy())
        if layout.for_one_cell():
            _ = layouts[-1].sorted  # once, not for each block
        places += [(j, field) for field in varying]
        operands += map(chunked, varying.values())
    cores = ["(i)", *("(j)" if owner else "(i)" for owner, _ in places)]
    metas = tuple(np.empty((0,) * y.ndim, dtype) for dtype in dtypes)
    # dask's keys are a hash of the task, and the description can hold a function's address.
    options = replace(options, description="")
    results = dask.array.apply_gufunc(
        _BlockTask(task, options, work, layouts, places),
        f"{','.join(cores)}->{','.join(['(k)'] * len(dtypes))}",
        *operands,
        output_sizes={"k": length},
        meta=metas if len(metas) > 1 else metas[0],
    )
    return list(results) if len(dtypes) > 1 else [results]


def _whole_series_chunks(old_chunks: tuple[tuple[int, ...], ...], length: int) -> list[Any]:
    """Chunks of the cells, such that `length` values for each stay bounded."""
    *cells, steps = (tuple(filter(None, sizes)) or (0,) for sizes in old_chunks)
    chunks: list[Any] = list(cells)
    width = math.prod(max(sizes) for sizes in cells)
    # A block may grow to a fraction of dask's limit: workers hold several, and their results.
    budget = max(parse_bytes(dask.config.get("array.chunk-size")) // 4 // 8, width * max(steps))
    for axis, sizes in enumerate(cells):
        if width * length <= budget:
            break
        old = max(sizes)
        new = max(1, budget // (width // old * length))
        # Splitting old chunks evenly keeps blocks regular, as Zarr needs, and keeps each new block
        # from needing more than one column of old ones.
        while len(sizes) > 1 and old % new:
            new -= 1
        chunks[axis], width = new, width // old * new
    return chunks
