"""Formulas over the rows of a batch, written once for NumPy and for compiled code.

NumPy passes over memory once for each operation. Compiled, a formula makes one pass in all.

A formula's annotations say what it takes and gives. It may use arithmetic, comparisons, ``abs``,
and NumPy's ``where``, ``maximum``, ``minimum``, ``sqrt`` and ``floor``.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Annotated, Any, NamedTuple, TypeAlias, get_args

import numpy as np

from .compiler import helps_with
from .segments import Array, Points

#: A value for each row. An argument may also be one number for all, or None for 1.
Row: TypeAlias = Annotated[Any, "row"]
#: An argument with a value for each series.
Each: TypeAlias = Annotated[Any, "each"]
#: An argument that is called with a whole number k, or an `Each` of them, and gives the value k
#: rows on. Beyond the series' ends, it gives the value there.
Near: TypeAlias = Annotated[Any, "near"]
#: Not passed: how many rows of its series come before a row, and how many after.
Before: TypeAlias = Annotated[Any, "before"]
After: TypeAlias = Annotated[Any, "after"]
#: Results that are added up, or maximised, over each series.
Total: TypeAlias = Annotated[Any, "total"]
Most: TypeAlias = Annotated[Any, "most"]


class Formula(NamedTuple):
    """It always gives a tuple."""

    function: Callable[..., tuple[Any, ...]]
    takes: tuple[str, ...]
    gives: tuple[str, ...]


def rowwise(function: Callable[..., Any], times: int = 0) -> Callable[..., Any]:
    """Makes a formula a function of `Points`, of which every series has some, and of arrays.

    ``*arguments`` and ``tuple[Total, ...]`` stand for so many `times` their kind.
    """
    signature = inspect.signature(function, eval_str=True)
    takes = tuple(
        p.annotation.__metadata__[0]
        for p in signature.parameters.values()
        for _ in range(times if p.kind is p.VAR_POSITIONAL else 1)
    )
    single = hasattr(returns := signature.return_annotation, "__metadata__")
    kinds = (returns,) if single else get_args(returns)
    gives = tuple(kind.__metadata__[0] for kind in (kinds[:1] * times if ... in kinds else kinds))
    several = wraps(function)(lambda *values: (function(*values),)) if single else function
    formula = Formula(several, takes, gives)

    @wraps(function)
    def apply(points: Points, *arguments: Array | float | None) -> Any:
        values = [1.0 if a is None else a for a in arguments]
        if helps_with(len(points.x)):
            from .simd.formulas import evaluate

            results = evaluate(formula, points, values)
        else:
            results = _evaluate(formula, points, values)
        return results[0] if single else results

    return apply


def _evaluate(formula: Formula, points: Points, arguments: list[Any]) -> list[Array]:
    given = iter(arguments)
    values: list[Any] = []

    def near(array: Array, k: Any) -> Array:
        if isinstance(k, int) and k == 0:
            return array
        first, last = points.each(points.starts), points.each(points.offsets[1:] - 1)
        return array[np.minimum(np.maximum(np.arange(len(array)) + k, first), last)]

    for kind in formula.takes:
        if kind == "before":
            values.append(np.arange(0.0, len(points.x)) - points.each(points.starts))
        elif kind == "after":
            values.append(points.each(points.offsets[1:] - 1) - np.arange(0.0, len(points.x)))
        elif kind == "near":
            values.append(partial(near, next(given)))
        else:
            values.append(next(given) if kind == "row" else points.each(np.atleast_1d(next(given))))
    finish: dict[str, Any] = {"row": np.asarray, "total": points.sum, "most": points.max}
    with np.errstate(divide="ignore", invalid="ignore"):  # in a branch that `where` drops
        results = formula.function(*values)
    return [
        finish[kind](a if np.shape(a) == points.x.shape else np.full(len(points.x), a))
        for kind, a in zip(formula.gives, results)
    ]
