"""Reading and writing strips of series where they lie, in arrays of any layout."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from ..segments import Array
from ..simd.jit import step
from ..simd.lanes import Index, Memory, Sum, loop, traced, transpose, unless, when, where
from ..simd.target import WIDTH

_STRIP_BITS = 5
STRIP = 2**_STRIP_BITS
PARTS = range(0, STRIP, WIDTH)


class View[Field = Array](NamedTuple):
    """Value i of series s is ``memory[series[s] + positions[i]]``."""

    memory: Field
    series: Field
    positions: Field


def memory_order(y: Array) -> Array:
    """The axes of the cells, such that series that are neighbours in memory share a strip."""
    return np.argsort([-abs(stride) for stride in y.strides[:-1]], kind="stable")


def per_series(values: Array, y: Array, axes: Array) -> Array:
    """One value for each series of a view, in the shape of the cells."""
    shape = [y.shape[axis] for axis in axes]
    return values[: math.prod(shape)].reshape(shape).transpose(np.argsort(axes))


def all_cells(y: Array, axes: Array) -> list[Array]:
    """Indices that broadcast to every cell, with the `axes` from slowest to fastest."""
    grids = np.ix_(*(np.arange(y.shape[axis]) for axis in axes))
    return [grids[place] for place in np.argsort(axes)]


def view_of(array: Array, cells: Sequence[Array], positions: Array) -> View:
    """Some cells of an array of any layout as flat memory with offsets, without a copy."""
    steps = np.array(array.strides) // array.itemsize
    reaches = steps * (np.array(array.shape) - 1)
    lowest = array[tuple(slice(None, None, -1 if step < 0 else 1) for step in steps)]
    memory = as_strided(lowest, (1 + np.abs(reaches).sum(),), (array.itemsize,))
    series = np.ravel(sum(map(np.multiply, cells, steps), -reaches[reaches < 0].sum()))
    series = np.concatenate([series, np.full(-len(series) % STRIP, series[-1])])
    return View(memory, series, positions * steps[-1])


def place(strip: Memory, row: Index, part: Index | int) -> Index:
    """Where a row of the series from `part` on lies. Each part's rows are side by side."""
    return strip.size.halved(_STRIP_BITS) * part + row * WIDTH


@traced
def read(source: View[Memory], first: Index, adjacent: Index, runs: Index, strip: Memory) -> None:
    """Copy a strip of series into `strip`, a row at a time.

    Whole vectors move at once if the series are `adjacent` in memory, or for the first `runs`
    positions, which are.
    """
    memory, series, positions = source
    with when(adjacent), loop(0, positions.size) as row:
        start = series.index(first) + positions.index(row)
        for part in PARTS:
            memory.prefetch(start + part + STRIP)
            strip.store(place(strip, row, part), memory.load(start + part))
    with unless(adjacent), loop(0, STRIP, WIDTH) as some:
        starts = [series.index(first + some + lane) for lane in range(WIDTH)]
        with loop(0, runs, WIDTH) as row:
            square = transpose([memory.load(start + positions.index(row)) for start in starts])
            for ahead, values in enumerate(square):
                strip.store(place(strip, row + ahead, some), values)
        with loop(runs, positions.size) as row:
            values = memory.gather([start + positions.index(row) for start in starts])
            strip.store(place(strip, row, some), values)


@traced
def write(sink: View[Memory], first: Index, adjacent: Index, runs: Index, strip: Memory) -> None:
    """The reverse of `read`."""
    memory, series, positions = sink
    with when(adjacent), loop(0, positions.size) as row:
        start = series.index(first) + positions.index(row)
        for part in PARTS:
            memory.prefetch(start + part + STRIP)
            memory.store(start + part, strip.load(place(strip, row, part)))
    with unless(adjacent), loop(0, STRIP, WIDTH) as some:
        starts = [series.index(first + some + lane) for lane in range(WIDTH)]
        with loop(0, runs, WIDTH) as row:
            square = transpose(
                [strip.load(place(strip, row + ahead, some)) for ahead in range(WIDTH)]
            )
            for start, values in zip(starts, square):
                memory.store(start + positions.index(row), values)
        with loop(runs, positions.size) as row:
            places = [start + positions.index(row) for start in starts]
            memory.scatter(places, strip.load(place(strip, row, some)))


@traced
def count_finite(strip: Memory, rows: Index, finite: Memory, first: Index) -> None:
    counts = [Sum() for _ in PARTS]
    with loop(0, rows) as row:
        for part, count in zip(PARTS, counts):
            count.add(where(abs(strip.load(place(strip, row, part))) < np.inf, 1.0, 0.0))
    for part, count in zip(PARTS, counts):
        finite.store(first + part, count.value)


@step
def consecutive(offsets: Array, first: int, stop: int) -> int:
    """How many offsets from `first` on come in whole vectors of neighbours."""
    for j in range(first, stop):
        if offsets[j] != offsets[first] + j - first:
            return (j - first) // WIDTH * WIDTH
    return (stop - first) // WIDTH * WIDTH
