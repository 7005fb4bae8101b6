"""The tasks that need no error model: fits, residuals, predictions and robustness weights."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.robustness import bisquare
from ..engine.segments import Array
from ..spec.options import Auto
from .beyond import curves_of
from .curves import Curves
from .evaluation import evaluate
from .layout import Layout
from .problem import CHUNK, Batch, Notes, Problem, State
from .request import Request


def predict(
    problem: Problem, at: Layout | None, notes: Notes, deriv: int = 0, per: float = 1.0
) -> list[Array]:
    """The curve or a derivative, at the data's own x if `at` is None."""
    if at is None and deriv == 0 and problem.state is not None:
        return [problem.state.fitted.copy(order="K")]
    return [evaluate(Request(problem, at, notes, problem.new(at), deriv, per**deriv))]


def solve(problem: Problem, at: Layout | None, notes: Notes) -> State:
    """Fit now, so that a `Fit` warns when it is made and its members need not."""
    z = problem.layout.new(problem.cells, np.float64, problem.y) if problem.options.rounds else None
    neighbors = (
        problem.new_per_series(0, np.int64) if isinstance(problem.options.window, Auto) else None
    )

    seasonal = (
        problem.layout.new(problem.cells, np.float64, problem.y)
        if problem.options.seasons
        else None
    )
    parameters = None if seasonal is None else problem.new_per_series()

    if seasonal is not None:
        seasonal.fill(np.nan)

    def keep(curves: Curves) -> None:
        found, batch = curves.regression.z, curves.batch
        if z is not None:
            batch.fitted.put(z, np.zeros(len(batch.y)) if found is None else found)
        if seasonal is not None and parameters is not None:
            batch.slots.put(seasonal, curves.seasonal(batch.slots))
            batch.put_per_series(parameters, np.asarray(curves.parameters))
        if neighbors is not None:
            batch.put_per_series(neighbors, np.asarray(curves.window[0]), fill=0)

    fitted = evaluate(Request(problem, None, notes, problem.new(), z=z), keep)
    return State(fitted, z, neighbors, seasonal, parameters)


def anomalies(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    """y less the curve."""
    return [evaluate(Request(problem, None, notes, problem.new(), minuend=problem.observed))]


def _observed(problem: Problem) -> Array:
    return np.where(np.isfinite(problem.observed), problem.observed, np.nan)


def residuals(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    """y less the curve and the periodic term."""
    if not problem.options.seasons:
        return anomalies(problem, at, notes)
    state = problem.state or solve(problem, at, notes)
    rest = _observed(problem) - state.fitted - state.seasonal
    return [rest.astype(problem.y.dtype)]


def seasonal(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    state = problem.state or solve(problem, at, notes)
    term = 0.0 if state.seasonal is None else state.seasonal
    return [np.where(np.isnan(state.fitted), np.nan, term).astype(problem.y.dtype)]


def ratios(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    """y over the fit or, in a series where that is not safely positive, over the mean of |y|."""
    y, out = problem.y, evaluate(Request(problem, None, notes, problem.new()))
    # Only a fit far below its own row can be unsafe, so most data need no second fit.
    doubtful = np.empty_like(out, bool)
    for values, fit, low in _pieces(y, out, doubtful):
        low[...] = (fit <= np.abs(values) / 4) & np.isfinite(values)
    if doubtful.any() and not problem.options.family:
        options = replace(problem.options, degree=0, rounds=0, quantile=None)
        sizes = Problem(np.abs(y), problem.layout, options)
        mean = evaluate(Request(sizes, None, Notes(), sizes.new()))
        for values, fit, least, low in _pieces(y, out, mean, doubtful):
            low &= (fit != least) & ((fit < least / 2) | ((fit <= 0) & (values != 0)))
        codes = np.zeros(y.shape[-1], int) if problem.layout.codes is None else problem.layout.codes
        unsafe = np.zeros((*problem.cells, problem.layout.groups + 1), bool)
        *cells, positions = np.nonzero(doubtful)
        unsafe[(*cells, codes[positions])] = True
        notes.flattened.update(np.unique(codes[positions]).tolist())
        np.copyto(out, mean, where=unsafe[..., codes])
    for values, fit in _pieces(problem.observed, out):
        # Where every neighbour is 0, a row is its own trend.
        trend = np.where(fit <= 0, np.abs(values) + (values == 0), fit)
        np.divide(np.where(np.isfinite(values), values, np.nan), trend, out=fit)
    return [out]


def _pieces(*arrays: Array) -> Iterator[tuple[Array, ...]]:
    """Matching pieces of like arrays, so that temporaries stay small. The last can be written."""
    modes: Any = [["readonly"]] * (len(arrays) - 1) + [["readwrite"]]
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    with np.nditer(arrays, flags, modes, buffersize=CHUNK) as pieces:
        yield from pieces


def held_out(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    (fitted,) = predict(problem, at, notes)
    out = np.full_like(fitted, np.nan)
    has_row = np.zeros_like(fitted)

    def leave_out(batch: Batch) -> None:
        if batch.live.any():
            batch.fitted.put(out, batch.restore(curves_of(batch).held_out(), batch.rows))
            batch.fitted.put(has_row, np.ones(len(batch.y)))

    problem.for_each(leave_out)
    return [np.where((has_row == 1) & ~np.isnan(fitted), out, fitted)]


def extents(problem: Problem) -> Array:
    """The positions of each series' first and last fitted row, or -1, on a last axis."""
    outs = [problem.new_per_series(-1, np.int64) for _ in range(2)]

    def find(batch: Batch) -> None:
        for out, positions in zip(outs, batch.end_positions()):
            batch.put_per_series(out, positions, -1)

    problem.for_each(find)
    return np.stack(outs, axis=-1)


def robustness_weights(problem: Problem, at: Layout | None, notes: Notes) -> list[Array]:
    out = problem.new()

    def weigh(batch: Batch) -> None:
        z = curves_of(batch).regression.z if batch.live.any() else None
        batch.fitted.put(out, np.ones(len(batch.y)) if z is None else bisquare(z))

    problem.for_each(weigh)
    return [out]
