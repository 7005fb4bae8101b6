"""Between arrays of shape (cells..., positions) and the engine's sorted, flat batches."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from ..engine.segments import Array, Points, offsets_of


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

    def put(self, out: Array, values: Array, along: Array | slice | None = None) -> None:
        """Store one value for each series, or for each of the positions `along`."""
        table = values if len(self.cells) == 1 else values.reshape(len(self.cells), -1)
        out[self.selector(self.groups if along is None else along)] = table


class Layout:
    """Positions along the last axis, by group and then x. Those without a group or x drop out.

    An x that all cells share is sorted here, once. Any other is sorted chunk by chunk.
    """

    def __init__(self, x: Array, codes: Array | None = None, groups: int | None = 1) -> None:
        if groups is None:
            groups = 1 if codes is None else int(codes.max(initial=-1)) + 1
        self.x, self.groups, self.length = x, groups, x.shape[-1]
        self.shared = x.ndim == 1
        keep = np.isfinite(x) if self.shared else np.ones(self.length, bool)
        if codes is not None:
            keep &= codes >= 0
        #: The positions in order, or None if that is all of them as they stand.
        self.order = None if keep.all() else np.flatnonzero(keep)
        if self.order is not None:
            x = x[self.order] if self.shared else x
            codes = None if codes is None else codes[self.order]
        counts = [keep.sum()] if codes is None else np.bincount(codes, minlength=groups)
        self.offsets = offsets_of(np.asarray(counts))
        if self.shared:
            order, self.sorted_x = _sort(x, codes, self.offsets)
        else:
            order = None if codes is None else _sort_codes(codes)
        if order is not None:
            self.order = order if self.order is None else self.order[order]

    def detached(self) -> Layout:
        """The same layout, sharing no memory with the x that it was made from."""
        layout = copy.copy(self)
        layout.x = self.x.copy()
        if self.shared and self.order is None:
            layout.sorted_x = layout.x
        return layout

    def new(self, cells: tuple[int, ...], dtype: Any, like: Array | None = None) -> Array:
        """An array for results, in the memory order of `like`. Chunks fill all but the NaN."""
        shape = (*cells, self.length)
        out = np.empty(shape, dtype) if like is None else np.empty_like(like, dtype, shape=shape)
        if self.offsets[-1] < self.length:
            out.fill(np.nan)
        return out


class Slots:
    """Every position of a chunk's series, flat and in order."""

    def __init__(self, layout: Layout, chunk: Chunk) -> None:
        self.chunk = chunk
        offsets = layout.offsets[chunk.groups.start : chunk.groups.stop + 1]
        run = slice(offsets[0], offsets[-1])
        self._along = run if layout.order is None else layout.order[run]
        self._within: Array | None = None
        counts = self._tile(offsets[1:] - offsets[:-1])
        if layout.shared:
            self.points = Points.from_counts(self._tile(layout.sorted_x[run]), counts)
            self.has_x: Array | None = None
        else:
            self.points = points = Points.from_counts(self.take(layout.x), counts)
            self._within, points.x = _sort(points.x, points.series(), points.offsets)
            self.has_x = np.isfinite(points.x)

    def _tile(self, values: Array) -> Array:
        cells = len(self.chunk.cells)
        return values if cells == 1 else np.tile(values, cells)

    def take(self, array: Array) -> Array:
        if array.ndim == 1:
            flat = self._tile(array[self._along])
        else:
            array = np.broadcast_to(array, (*self.chunk.shape, array.shape[-1]))
            flat = array[self.chunk.selector(self._along)]
        flat = np.ascontiguousarray(flat, np.float64).ravel()
        return flat if self._within is None else flat[self._within]

    def put(self, out: Array, values: Array) -> None:
        if self._within is not None:
            unsorted = np.empty_like(values)
            unsorted[self._within] = values
            values = unsorted
        self.chunk.put(out, values, self._along)

    def count(self, mask: Array) -> Array:
        """How many slots of each series `mask` marks."""
        counts = self.points.counts
        if mask.all():
            return counts
        return counts - np.diff(np.flatnonzero(~mask).searchsorted(self.points.offsets))


class Selection:
    """The slots that `mask` marks, in the series that `live` marks."""

    def __init__(self, slots: Slots, live: Array, mask: Array | None = None) -> None:
        self.slots = slots
        for other in (slots.has_x, None if live.all() else np.repeat(live, slots.points.counts)):
            if other is not None:
                mask = other if mask is None else mask & other
        self.mask = None if mask is None or mask.all() else mask
        counts = slots.points.counts if self.mask is None else slots.count(self.mask)
        self.points = Points.from_counts(self.pick(slots.points.x), counts[live])

    def pick(self, per_slot: Array) -> Array:
        return per_slot if self.mask is None else per_slot[self.mask]

    def put(self, out: Array, values: Array) -> None:
        """Store `values`, and NaN in the chunk's other slots."""
        if self.mask is not None:
            spread = np.full(len(self.mask), np.nan)
            spread[self.mask] = values
            values = spread
        self.slots.put(out, values)


def _sort_codes(codes: Array) -> Array | None:
    """The stable order of `codes`, or None if they are in order."""
    if (codes[1:] >= codes[:-1]).all():
        return None
    # NumPy sorts 16-bit keys by radix, in linear time.
    shifts = range(0, int(codes.max()).bit_length(), 16)
    return np.lexsort([(codes >> shift if shift else codes).astype(np.uint16) for shift in shifts])


def _sort(x: Array, codes: Array | None, offsets: Array) -> tuple[Array | None, Array]:
    """The order by code and then x, or None if there is no need, and x in that order."""
    order = None if codes is None else _sort_codes(codes)
    grouped = x if order is None else x[order]
    ascending = np.empty(len(x) + 1, bool)
    np.greater_equal(grouped[1:], grouped[:-1], out=ascending[1:-1])
    ascending[offsets] = True
    if ascending.all():
        return order, grouped
    order = np.argsort(x)
    if codes is not None and (regroup := _sort_codes(codes[order])) is not None:
        order = order[regroup]
    return order, x[order]
