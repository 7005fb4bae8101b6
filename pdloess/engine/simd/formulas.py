"""The compiled side of `rowwise`. Lanes are rows."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial, reduce
from pathlib import Path
from typing import Any

import numpy as np

from .. import scratch
from ..compiler import hash_sources
from ..rowwise import Formula
from ..segments import Array, Points
from .jit import entry, frozen
from .lanes import LOOKAHEAD, Constant, Lanes, Mask, Memory, Operand, Sum, loop, traced, where
from .target import WIDTH

_formulas: dict[str, Formula] = {}
# Formulas lie all over the package, so a change anywhere in it must renew their cache files.
_PACKAGE_SOURCES = hash_sources(Path(__file__).parents[2])
_REDUCTIONS: dict[str, tuple[Any, float]] = {"total": (np.add, 0.0), "most": (np.maximum, -np.inf)}


def evaluate(formula: Formula, points: Points, arguments: Sequence[Array | float]) -> list[Array]:
    arrays = (np.atleast_1d(a) for a in arguments)
    inputs = tuple(frozen(np.asarray(a if a.strides[0] else a[:1], float)) for a in arrays)
    sizes = (len(points.x if kind == "row" else points.counts) for kind in formula.gives)
    outputs = tuple(map(scratch.empty, sizes))
    _kernel_for(formula)(frozen(points.offsets), inputs, outputs)
    return list(outputs)


@cache
def _kernel_for(formula: Formula) -> Callable[..., Any]:
    key = f"{formula.function.__module__}.{formula.function.__qualname__} {_PACKAGE_SOURCES}"
    _formulas[key] = formula

    def rowwise(offsets: Array, inputs: tuple[Array, ...], outputs: tuple[Array, ...]) -> None:
        _apply(key, offsets, inputs, outputs)

    return entry(rowwise)


@traced
def _apply(
    key: Constant, offsets: Memory, inputs: Sequence[Memory], outputs: Sequence[Memory]
) -> None:
    function, takes, gives = _formulas[str(key)]
    with loop(0, offsets.size - 1) as series:
        start, stop = offsets.index(series), offsets.index(series + 1)
        running = [Sum(_REDUCTIONS.get(kind, (None, 0.0))[1]) for kind in gives]
        with loop(start, stop, WIDTH) as row:
            count, given = stop - row, iter(inputs)
            values: list[Any] = []
            before = Lanes.of(np.arange(0.0, WIDTH)) + (row - start)
            after = Lanes.of(stop - start - 1) - before

            def near(array: Memory, k: Operand) -> Lanes:
                early, late = before + k < 0.0, after < k
                within = Mask.first(count) & (-before <= k) & (Lanes.of(k) <= after)
                loaded = array.load(row + Lanes.of(k).index(0), only=within)
                return where(early, array[start], where(late, array[stop - 1], loaded))

            for kind in takes:
                if kind in ("before", "after"):
                    values.append(before if kind == "before" else after)
                elif kind == "each":
                    values.append(next(given).item_or_only(series))
                else:
                    (array := next(given)).prefetch((row + LOOKAHEAD).at_most(array.size))
                    values.append(
                        partial(near, array) if kind == "near" else array.load_or_only(row, count)
                    )
            for kind, out, total, value in zip(gives, outputs, running, function(*values)):
                if kind == "row":
                    out.prefetch(row + LOOKAHEAD)
                    out.store(row, value, count)
                else:
                    merged = _REDUCTIONS[kind][0](total.value, value)
                    total.set(where(Mask.first(count), merged, total.value))
        for kind, out, total in zip(gives, outputs, running):
            if kind != "row":
                lanes = (total.value.lane(j) for j in range(WIDTH))
                out.scatter([series], reduce(_REDUCTIONS[kind][0], lanes))
