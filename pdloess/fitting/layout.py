"""Between arrays of shape (cells..., positions) and the engine's sorted, flat batches."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from ..engine.segments import Array, Points, offsets_of
from ..spec.axis import Ticks


class Chunk(NamedTuple):
    """Some groups of some cells. Each pair is a series."""

    cells: Array
    groups: slice
    #: The shape that `cells` are flat indices into.
    shape: tuple[int, ...]

    def selector(self, along: Array | slice) -> tuple[Any, ...]:
        """Selects the cells, and `along` on the last axis."""
        if not self.shape:
            return (along,)
        if len(self.cells) == 1:
            return (*np.unravel_index(self.cells[0], self.shape), along)
        cells = self.cells if isinstance(along, slice) else self.cells[:, None]
        return (*np.unravel_index(cells, self.shape), along)

    def take(self, array: Array, along: Array | slice) -> Array:
        return array[self.selector(along)]

    def get(self, per_series: Array) -> Array:
        return per_series[self.selector(self.groups)].ravel()

    def put(self, out: Array, values: Array, along: Array | slice | None = None) -> None:
        """Store one value for each series, or for each of the positions `along`."""
        table = values if len(self.cells) == 1 else values.reshape(len(self.cells), -1)
        out[self.selector(self.groups if along is None else along)] = table


def is_lazy(*arrays: object) -> bool:
    return any(hasattr(array, "dask") for array in arrays)


class Sorted(NamedTuple):
    """Positions by group and then, if all cells share it, by x. Those without either drop out."""

    #: None if that is all positions as they stand.
    order: Array | None
    offsets: Array
    #: In order if it is shared, and else as it stands.
    x: Ticks


@dataclass(frozen=True, eq=False)
class Layout:
    """What is known of each position along the last axis, other than y.

    All but `codes` may also have an axis for each of the cells'. Until a task runs on them, the
    arrays may be dask's.
    """

    x: Ticks
    #: Each position's group, or -1.
    codes: Array | None = None
    #: None if only the lazy codes can tell.
    group_count: int | None = 1
    weights: Array | None = None
    #: What errors are correlated along, if that is not x, and the replicate that each belongs to.
    time: Array | None = None
    replicates: Array | None = None
    #: The place in each season's cycle.
    phases: tuple[Array, ...] = ()
    #: If there are several, x is only the position, or NaN where one of them is missing.
    predictors: tuple[Array, ...] = ()

    @classmethod
    def spanning(
        cls,
        predictors: tuple[Array, ...],
        codes: Array | None,
        count: int | None,
        weights: Array | None,
    ) -> Layout:
        present = np.all(np.isfinite(np.broadcast_arrays(*predictors)), axis=0)
        x = Ticks(np.where(present, np.arange(present.shape[-1]), np.nan))
        return cls(x, codes, count, weights, predictors=predictors)

    @property
    def length(self) -> int:
        return int(self.x.whole.shape[-1])

    @property
    def shared(self) -> bool:
        return self.x.whole.ndim == 1

    @property
    def groups(self) -> int:
        return len(self.sorted.offsets) - 1

    def fields(self) -> dict[str, Array]:
        """Every array, by a name that `replace` knows."""
        names = "codes", "weights", "time", "replicates"
        named = {"whole": self.x.whole, "rest": self.x.rest} | {n: getattr(self, n) for n in names}
        named |= {str(j): phase for j, phase in enumerate(self.phases)}
        named |= {f"x{j}": values for j, values in enumerate(self.predictors)}
        return {name: array for name, array in named.items() if array is not None}

    def arrays(self) -> list[Array]:
        return list(self.fields().values())

    def replace(self, fields: Mapping[str, Any]) -> Layout:
        """The layout with other arrays. It stays sorted if those have no part in the order."""
        ticks = {name: a for name, a in fields.items() if name in Ticks._fields}
        others = {name: a for name, a in fields.items() if name not in ticks and name.isalpha()}
        phases = tuple(fields.get(str(j), phase) for j, phase in enumerate(self.phases))
        others["predictors"] = tuple(fields.get(f"x{j}", x) for j, x in enumerate(self.predictors))
        layout = replace(self, x=self.x._replace(**ticks), phases=phases, **others)
        if not ticks and "codes" not in fields and "sorted" in vars(self):
            vars(layout)["sorted"] = self.sorted
        return layout

    def copy(self) -> Layout:
        """The same layout, sharing no memory with what it was made from."""
        return self.replace({name: array.copy() for name, array in self.fields().items()})

    def computed(self) -> Layout:
        return self.replace({n: np.asarray(a) for n, a in self.fields().items() if is_lazy(a)})

    def for_one_cell(self) -> Layout | None:
        """The part that all cells share and is in memory, if that includes x and the groups."""
        varying = [name for name, a in self.fields().items() if a.ndim > 1 or is_lazy(a)]
        return None if {"whole", "codes"} & {*varying} else self.replace(dict.fromkeys(varying))

    @cached_property
    def sorted(self) -> Sorted:
        x, codes = self.x, self.codes
        complete = not self.shared or (x.rest is None and x.whole.dtype.kind != "f")
        keep = np.ones(self.length, bool) if complete else x.present
        if codes is not None:
            keep &= codes >= 0
        kept = None if keep.all() else np.flatnonzero(keep)
        if kept is not None:
            x = x.map(lambda values: values[kept]) if self.shared else x
            codes = None if codes is None else codes[kept]
        if codes is None:
            offsets = np.array([0, self.length if kept is None else len(kept)])
        else:
            offsets = offsets_of(np.bincount(codes, minlength=self.group_count or 0))
        if not self.shared:
            order = None if codes is None else _sort_codes(codes, offsets)
        elif x.rest is not None and x.rest.any():
            order = np.lexsort((x.rest, x.whole, *([] if codes is None else [codes])))
            x = x.map(lambda values: values[order])
        else:
            order, whole = _sort(x.whole, codes, offsets)
            x = Ticks(whole, None, x.length)
        return Sorted(kept if order is None else order if kept is None else kept[order], offsets, x)

    def new(self, cells: tuple[int, ...], dtype: DTypeLike, like: Array | None = None) -> Array:
        """An array for results, in the memory order of `like`. Chunks fill all but the NaN."""
        shape = (*cells, self.length)
        out = np.empty(shape, dtype) if like is None else np.empty_like(like, dtype, shape=shape)
        if self.sorted.offsets[-1] < self.length:
            out.fill(np.nan)
        return out


class Slots:
    """Every position of a chunk's series, flat and in order.

    x counts from each series' `origin`, which is its middle x unless it is given. `where` narrows
    the slots down. They move values between arrays shaped like y and the engine's flat ones.
    """

    def __init__(self, layout: Layout, chunk: Chunk, origin: Array | None = None) -> None:
        self.chunk, self._predictors, self._length = chunk, layout.predictors, layout.length
        order, offsets, x_sorted = layout.sorted
        offsets = offsets[chunk.groups.start : chunk.groups.stop + 1]
        run, sizes = slice(offsets[0], offsets[-1]), offsets[1:] - offsets[:-1]
        self._along = run if order is None else order[run]
        self._count = int(sizes.sum()) * len(chunk.cells)
        self._within: Array | None = None
        self.has_x: Array | None = None
        #: The slots that `where` has kept.
        self._kept: Array | None = None
        if layout.shared and (origin is None or len(origin) == len(sizes)):
            ticks = x_sorted.map(lambda values: values[run])
            groups = Points(ticks.whole, offsets - offsets[0])
            self.origin = _middle(groups, sizes) if origin is None else origin
            x = self._tile(_floats(ticks, groups, self.origin))
            self.points = Points.from_counts(x, self._tile(sizes))
            return
        if layout.shared:
            ticks = x_sorted.map(lambda values: self._tile(values[run]))
        else:
            ticks = layout.x.map(lambda values: self.take(values, values.dtype))
        self.points = points = Points.from_counts(ticks.whole, self._tile(sizes))
        if origin is None:
            origin = (
                _middle(points, points.counts)
                if points.x.dtype.kind == "f"
                else self._median(ticks)
            )
        self.origin = origin
        x = _floats(ticks, points, np.resize(origin, len(points.counts)))
        self._within, points.x = _sort(x, points.series(), points.offsets)
        self.has_x = np.isfinite(points.x)

    def _median(self, ticks: Ticks) -> Array:
        points, present = self.points, ticks.present
        last = np.where(present, ticks.whole, np.iinfo(ticks.whole.dtype).max)
        ordered = _sort(last, points.series(), points.offsets)[1]
        return _middle(Points(ordered, points.offsets), points.count(present))

    def _tile(self, values: Array) -> Array:
        cells = len(self.chunk.cells)
        return values if cells == 1 else np.tile(values, cells)

    def take(self, array: Array, dtype: DTypeLike = np.float64) -> Array:
        if array.ndim == 1:
            flat = self._tile(array[self._along])
        else:
            array = np.broadcast_to(array, (*self.chunk.shape, array.shape[-1]))
            flat = self.chunk.take(array, self._along)
        flat = np.ascontiguousarray(flat, dtype).ravel()
        return self.pick(flat if self._within is None else flat[self._within])

    def positions(self) -> Array:
        """Where each slot lies along the last axis."""
        return self.take(np.arange(self._length), np.int64)

    def where(self, live: Array, mask: Array | None = None, counts: Array | None = None) -> Slots:
        """The slots with an x that `mask` marks, in the series that `live` marks.

        If those `counts` are known for each series, they need not be found again.
        """
        narrow, points = copy.copy(self), self.points
        for other in (self.has_x, None if live.all() else np.repeat(live, points.counts)):
            if other is not None:
                mask = other if mask is None else mask & other
        if mask is not None and not mask.all():
            # Positions are quicker than a mask, whose branches the processor cannot foresee.
            narrow._kept = np.flatnonzero(mask)
            counts = points.count(mask) if counts is None else counts * live
            points = Points.from_counts(points.x.take(narrow._kept), counts)
        narrow.points = points if live.all() else Points.from_counts(points.x, points.counts[live])
        if self._predictors:
            narrow.points = copy.copy(narrow.points)
            narrow.points.predictors = np.array([narrow.take(x) for x in self._predictors])
        return narrow

    def pick(self, per_slot: Array) -> Array:
        """Values for all slots as values for those that are kept."""
        return per_slot if self._kept is None else per_slot.take(self._kept)

    def pad(self, values: Array) -> Array:
        """The reverse of `pick`, with NaN in the slots that were not kept."""
        if self._kept is None:
            return values
        padded = np.full(self._count, np.nan)
        padded[self._kept] = values
        return padded

    def put(self, out: Array, values: Array) -> None:
        values = self.pad(values)
        if self._within is not None:
            unsorted = np.empty_like(values)
            unsorted[self._within] = values
            values = unsorted
        self.chunk.put(out, values, self._along)


def _middle(points: Points, counts: Array) -> Array:
    if not len(points.x):
        return np.zeros(len(counts), points.x.dtype)
    return points.x.take(points.starts + counts // 2, mode="clip")


def _floats(ticks: Ticks, points: Points, origin: Array) -> Array:
    return ticks.since(origin if ticks.whole.dtype.kind == "f" else points.each(origin))


def _sort_codes(codes: Array, offsets: Array) -> Array | None:
    """The stable order of `codes`, or None if they are in order."""
    if (codes[1:] >= codes[:-1]).all():
        return None
    # NumPy sorts integers of up to 16 bits by radix, which is several times quicker.
    return codes.astype(np.min_scalar_type(len(offsets))).argsort(kind="stable")


def _sort(x: Array, codes: Array | None, offsets: Array) -> tuple[Array | None, Array]:
    """The order by code and then x, or None if there is no need, and x in that order."""
    order = None if codes is None else _sort_codes(codes, offsets)
    grouped = x if order is None else x.take(order)
    ascending = np.empty(len(x) + 1, bool)
    np.greater_equal(grouped[1:], grouped[:-1], out=ascending[1:-1])
    ascending[offsets] = True
    if ascending.all():
        return order, grouped
    order = np.argsort(x)
    if codes is not None and (regroup := _sort_codes(codes[order], offsets)) is not None:
        order = order[regroup]
    return order, x[order]
