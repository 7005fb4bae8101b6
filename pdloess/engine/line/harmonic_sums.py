"""The compiled side of `harmonics`, which passes over the rows once. Lanes are rows."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from ..harmonics import columns_at
from ..polynomials import dot
from ..segments import Array, Points
from ..simd.jit import entry, frozen
from ..simd.lanes import Constant, Memory, Sum, loop, totals, traced
from ..simd.target import WIDTH


def sums(points: Points, tangent: Array, values: Array, count: int) -> Array:
    # Whole vectors are stored, so the table's rows are padded.
    out = np.empty((len(points.counts), count + -count % WIDTH))
    _sums_for(count)(frozen(points.offsets), frozen(tangent), frozen(values), out)
    return out[:, :count]


def combination(points: Points, tangent: Array, coefficients: Array) -> Array:
    out = np.empty(len(tangent))
    inputs = map(frozen, (points.offsets, tangent, coefficients))
    _combination_for(coefficients.shape[1])(*inputs, out)
    return out


@traced
def _add_up(count: Constant, offsets: Memory, tangent: Memory, values: Memory, out: Memory) -> None:
    with loop(0, offsets.size - 1) as series:
        stop, running = offsets.index(series + 1), [Sum() for _ in range(count)]
        with loop(offsets.index(series), stop, WIDTH) as row:
            value = values.load_or_only(row, stop - row)
            for total, column in zip(running, columns_at(tangent.load(row, stop - row), count)):
                total.add(column * value)
        for j, vector in enumerate(totals([total.value for total in running])):
            out.store(series * out.row_length + j * WIDTH, vector)


@traced
def _combine(count: Constant, offsets: Memory, tangent: Memory, table: Memory, out: Memory) -> None:
    with loop(0, offsets.size - 1) as series:
        stop = offsets.index(series + 1)
        coefficients = [table[series * count + j] for j in range(count)]
        with loop(offsets.index(series), stop, WIDTH) as row:
            columns = columns_at(tangent.load(row, stop - row), count)
            out.store(row, dot(coefficients, columns), stop - row)


@cache
def _sums_for(count: int) -> Callable[..., Any]:
    def sum_harmonics(offsets: Array, tangent: Array, values: Array, out: Array) -> None:
        _add_up(count, offsets, tangent, values, out)

    return entry(sum_harmonics)


@cache
def _combination_for(count: int) -> Callable[..., Any]:
    def combine_harmonics(offsets: Array, tangent: Array, coefficients: Array, out: Array) -> None:
        _combine(count, offsets, tangent, coefficients, out)

    return entry(combine_harmonics)
