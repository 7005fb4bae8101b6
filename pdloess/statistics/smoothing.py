"""The tasks that need no error model: fits, residuals, predictions and robustness weights."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from ..engine.robust import bisquare
from ..engine.segments import Array
from .curves import Curves
from .layout import Layout, Selection
from .model import CHUNK, Batch, Model, Notes


def predict(
    model: Model, at: Layout | None, notes: Notes, deriv: int = 0, per: float = 1.0
) -> list[Array]:
    """The curve or a derivative, at the data's own x if `at` is None."""
    if at is None and deriv == 0 and model.memory is not None:
        remember(model, at, notes)
        return [model.memory["fitted"].copy(order="K")]
    return [_evaluate(model, at, notes, deriv, per**deriv)]


def remember(model: Model, at: None, notes: Notes) -> list[Array]:
    """Fit now, so that a `Fit` warns when it is made and its members need not."""
    memory = {} if model.memory is None else model.memory
    if "fitted" not in memory:
        memory["fitted"] = _evaluate(model, at, notes)
    return []


def residuals(model: Model, at: None, notes: Notes) -> list[Array]:
    return [_evaluate(model, at, notes, subtract=True)]


def ratios(model: Model, at: None, notes: Notes) -> list[Array]:
    out = _evaluate(model, at, notes)
    # In pieces, so that the masks stay small.
    modes: Any = [["readonly"], ["readwrite"]]
    flags: Any = ["external_loop", "buffered", "zerosize_ok"]
    with np.nditer([model.y, out], flags, modes, buffersize=CHUNK) as pieces:
        for y, fit in pieces:
            ratio = y / np.where((fit > 0) & np.isfinite(y), fit, np.nan)
            fit[...] = np.where((y == 0) & ~np.isnan(fit), 0.0, ratio)
    return [out]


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
) -> Array:
    out = model.new(at)

    def evaluate(batch: Batch) -> None:
        targets, values = batch.targets(at), np.empty(0)
        if len(targets.points.x):
            values, _ = Curves(batch).evaluate(targets.points, at is None, deriv, notes=notes)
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
    finite = shared.apply(model.y, rows, out, places, subtract).ravel()

    out[..., np.setdiff1d(np.arange(out.shape[-1]), places, assume_unique=True)] = np.nan
    if own and (subtract or not options.fill):
        weightless = np.setdiff1d(places, rows, assume_unique=True)
        has_y = np.isfinite(model.y[..., weightless])
        out[..., weightless] = np.where(has_y, out[..., weightless], np.nan)
    if (finite == 1).any():
        curves.note(windows, points, own, notes)
    return np.flatnonzero((finite > 0) & (finite < 1))
