"""The tasks that need no error model: fits, residuals, predictions and robustness weights."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from ..engine.gaps import find_bridges
from ..engine.robust import bisquare
from ..engine.segments import Array
from .curves import Curves
from .layout import Layout, Selection
from .model import CHUNK, Batch, Model, Notes, State


def predict(
    model: Model, at: Layout | None, notes: Notes, deriv: int = 0, per: float = 1.0
) -> list[Array]:
    """The curve or a derivative, at the data's own x if `at` is None."""
    if at is None and deriv == 0 and model.state is not None:
        return [model.state.fitted.copy(order="K")]
    return [_evaluate(model, at, notes, deriv, per**deriv)]


def solve(model: Model, at: Layout | None, notes: Notes) -> State:
    """Fit now, so that a `Fit` warns when it is made and its members need not."""
    z = model.layout.new(model.cells, np.float64, model.y) if model.options.rounds else None
    neighbors = model.new_per_series(0, np.int64) if model.options.span == "auto" else None

    def keep(curves: Curves) -> None:
        found, batch = curves.regression.z, curves.batch
        if z is not None:
            batch.fitted.put(z, np.zeros(len(batch.y)) if found is None else found)
        if neighbors is not None:
            batch.put_per_series(neighbors, np.asarray(curves.size), fill=0)

    return State(_evaluate(model, None, notes, keep=keep), z, neighbors)


def residuals(model: Model, at: None, notes: Notes) -> list[Array]:
    return [_evaluate(model, at, notes, subtract=True)]


def ratios(model: Model, at: None, notes: Notes) -> list[Array]:
    """y over the fit or, in a series where that is not safely positive, over the mean of |y|."""
    y, out = model.y, _evaluate(model, at, notes)
    # Only a fit far below its own row can be unsafe, so most data need no second fit.
    doubtful = np.empty_like(out, bool)
    for values, fit, low in _pieces(y, out, doubtful):
        low[...] = (fit <= np.abs(values) / 4) & np.isfinite(values)
    if doubtful.any():
        options = replace(model.options, degree=0, rounds=0)
        mean = _evaluate(Model(np.abs(y), model.layout, options), at, Notes())
        for values, fit, least, low in _pieces(y, out, mean, doubtful):
            low &= (fit != least) & ((fit < least / 2) | ((fit <= 0) & (values != 0)))
        codes = np.zeros(y.shape[-1], int) if model.layout.codes is None else model.layout.codes
        unsafe = np.zeros((*model.cells, model.layout.groups + 1), bool)
        *cells, positions = np.nonzero(doubtful)
        unsafe[(*cells, codes[positions])] = True
        notes.flattened.update(np.unique(codes[positions]).tolist())
        np.copyto(out, mean, where=unsafe[..., codes])
    for values, fit in _pieces(y, out):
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


def robustness_weights(model: Model, at: None, notes: Notes) -> list[Array]:
    out = model.new()

    def weigh(batch: Batch) -> None:
        z = Curves(batch).regression.z if batch.live.any() else None
        batch.fitted.put(out, np.ones(len(batch.y)) if z is None else bisquare(z))

    model.for_each(weigh)
    return [out]


def _evaluate(
    model: Model,
    at: Layout | None,
    notes: Notes,
    deriv: int = 0,
    factor: float = 1.0,
    subtract: bool = False,
    keep: Callable[[Curves], None] | None = None,
) -> Array:
    out = model.new(at)

    def evaluate(batch: Batch) -> None:
        targets, values = batch.targets(at), np.empty(0)
        if len(targets.points.x):
            curves = Curves(batch)
            values, _ = curves.evaluate(targets.points, at is None, deriv, notes=notes)
            if keep is not None:
                keep(curves)
            values = batch.restore(values, targets.points)
        if factor != 1:
            values *= factor
        if subtract:
            np.subtract(targets.pick(batch.slot_y), values, out=values)
            if model.options.fill:
                values[~targets.pick(batch.has_y)] = np.nan
        targets.put(out, values)

    model.for_each(evaluate, _share(model, at, notes, deriv, factor, subtract, out), at)
    return out


def _share(
    model: Model,
    at: Layout | None,
    notes: Notes,
    deriv: int,
    factor: float,
    subtract: bool,
    out: Array,
) -> Array | None:
    """Fill `out` for the complete and the empty cells at once, and return the other cells."""
    options, own = model.options, at is None
    linear = not options.rounds and options.span != "auto"
    alike = model.has_many_alike and (at is None or at.shared)
    if not (linear and alike and model.method.large):
        return None
    template = model.template()
    targets = template.targets(at)
    if not len(targets.points.x):
        return None
    curves = Curves(template)
    beyond = curves.overshoot(targets.points, own)
    if beyond is not None and (np.isnan(beyond).all() or (np.abs(beyond) > 0).any()):
        return None

    from ..engine.shared import SharedSmoother

    def positions(selection: Selection, length: int) -> Array:
        return selection.pick(selection.slots.take(np.arange(length))).astype(np.int64)

    rows, places = (
        positions(template.fitted, model.layout.length),
        positions(targets, out.shape[-1]),
    )
    points = targets.points
    if beyond is not None:
        points, places = points.subset(np.flatnonzero(beyond == 0)), places[beyond == 0]
    windows = curves.windows(points)
    shared = SharedSmoother(
        curves.smoother, windows, template.prior, deriv, factor * math.factorial(deriv)
    )
    if not shared.pays(model.cell_count):
        return None
    finite = shared.apply(model.y, rows, out, places, subtract).ravel()
    if (bridges := find_bridges(curves.regression, windows)) is not None:
        order, count = bridges.order(deriv), len(bridges.ends.x0)
        scale, at_ends = factor * math.factorial(order), np.empty((*model.cells, count))
        ends = SharedSmoother(curves.smoother, bridges.ends, template.prior, order, scale)
        ends.apply(model.y, rows, at_ends, np.arange(count))
        line, bridged = bridges.values(at_ends, deriv), places[bridges.targets]
        out[..., bridged] = model.y[..., bridged] - line if subtract else line
    out[..., places[curves.unfilled(windows)]] = np.nan

    out[..., np.setdiff1d(np.arange(out.shape[-1]), places, assume_unique=True)] = np.nan
    if own and (subtract or not options.fill):
        weightless = np.setdiff1d(places, rows, assume_unique=True)
        has_y = np.isfinite(model.y[..., weightless])
        out[..., weightless] = np.where(has_y, out[..., weightless], np.nan)
    if (finite == 1).any():
        curves.note(windows, points, own, notes)
    return np.flatnonzero((finite > 0) & (finite < 1))
