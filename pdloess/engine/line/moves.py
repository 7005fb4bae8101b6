"""The compiled side of `copies`."""

from __future__ import annotations

import numpy as np

from ..scratch import empty
from ..segments import Array
from ..simd.jit import entry, frozen
from .views import STRIP, View, consecutive, read, view_of, write

#: A strip of this many rows stays in the first-level cache.
_ROWS = 64


def gather(array: Array, cells: Array, positions: Array) -> Array:
    """A row of doubles for each of the flat indices `cells`."""
    table = empty((len(cells), len(positions)))
    copy(some(array, cells, positions), whole(table))
    return table


def scatter(array: Array, cells: Array, positions: Array, table: Array) -> None:
    """The reverse of `gather`."""
    copy(whole(np.ascontiguousarray(table)), some(array, cells, positions))


def some(array: Array, cells: Array, positions: Array) -> View:
    return view_of(array, np.unravel_index(cells, array.shape[:-1]), positions)


def whole(table: Array) -> View:
    count, length = table.shape
    starts = np.minimum(np.arange(count + -count % STRIP), count - 1) * length
    return View(table.ravel(), starts, np.arange(length))


def copy(source: View, sink: View) -> None:
    _copy(frozen(source), sink, empty(_ROWS * STRIP, aligned=True))


@entry
def _copy(source: View, sink: View, strip: Array) -> None:
    for row in range(0, len(source.positions), _ROWS):
        block = View(source.memory, source.series, source.positions[row : row + _ROWS])
        places = View(sink.memory, sink.series, sink.positions[row : row + _ROWS])
        source_runs = consecutive(block.positions, 0, len(block.positions))
        sink_runs = consecutive(places.positions, 0, len(places.positions))
        for first in range(0, len(source.series), STRIP):
            adjacent = consecutive(source.series, first, first + STRIP) // STRIP
            read(block, first, adjacent, source_runs, strip)
            adjacent = consecutive(sink.series, first, first + STRIP) // STRIP
            write(places, first, adjacent, sink_runs, strip)


def counting_sort(codes: Array, offsets: Array) -> Array:
    order = empty(len(codes), np.int64)
    _place(frozen(codes.astype(np.int64, copy=False)), offsets, order)
    return order


@entry
def _place(codes: Array, offsets: Array, order: Array) -> None:
    for i, code in enumerate(codes):
        order[np.uint64(offsets[np.uint64(code)])] = i
        offsets[np.uint64(code)] += 1


def compress(values: Array, mask: Array) -> Array:
    out = empty(int(np.count_nonzero(mask)) + 1)
    _compress(frozen(values), frozen(mask), out)
    return out[:-1]


@entry
def _compress(values: Array, mask: Array, out: Array) -> None:
    # Every value is stored, and overwritten unless it is kept: a branch would be mispredicted.
    kept = np.uint64(0)
    for i in range(len(values)):
        out[kept] = values[i]
        kept += np.uint64(mask[i])


def expand(values: Array, mask: Array, out: Array) -> None:
    _expand(frozen(values), frozen(mask), np.array([np.nan, 1.0]), out)


@entry
def _expand(values: Array, mask: Array, factors: Array, out: Array) -> None:
    used, last = np.uint64(0), np.uint64(len(values) - 1)
    for i in range(len(out)):
        out[i] = values[min(used, last)] * factors[np.uint8(mask[i])]
        used += np.uint64(mask[i])
