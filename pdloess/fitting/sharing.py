"""Short cuts for linear fits, in which many series, or pieces of one, share their windows."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..engine.line.windows import Radius, Windows
from ..engine.segments import Array, slices
from ..spec.axis import Ticks
from ..spec.options import Count
from .curves import Curves
from .gaps import find_bridges
from .layout import Layout
from .problem import Notes, Problem

if TYPE_CHECKING:
    from ..engine.line.shared import SharedSmoother

#: Folding pays from this many rows on, in this many segments of at least four margins.
FOLD_ROWS, _SEGMENTS = 2**16, 64


class Wish(NamedTuple):
    """A derivative times a factor, or y less the curve."""

    deriv: int
    factor: float
    subtract: bool


def share(
    problem: Problem,
    at: Layout | None,
    notes: Notes,
    wish: Wish,
    out: Array,
) -> Array | None:
    """Fill `out` for the complete and the empty cells at once, and return the other cells."""
    options, own, (deriv, factor, subtract) = problem.options, at is None, wish
    if not (
        options.is_linear
        and (at is None or at.shared)
        and problem.may_share(problem.method, problem.cell_count)
    ):
        return None
    if np.mean(problem.present == 1) <= 0.1 and np.mean(problem.present == 0) <= 0.6:
        return None
    template = problem.template
    rows = template.fitted.positions()
    targets = template.targets(at)
    if not len(targets.points.x):
        return None
    curves, seen = Curves(template), Notes()
    placed = curves.place(targets.points, own, seen)
    if len(placed.outside) and (deriv or options.extrapolate == "linear"):
        return None

    def plan(windows: Windows, order: int) -> SharedSmoother | None:
        scale = factor * math.factorial(order)
        return curves.smoother.share(windows, template.prior, problem.cell_count, order, scale)

    bridges = find_bridges(curves.regression, placed.windows)
    shared = plan(placed.windows, deriv)
    ends = plan(bridges.ends, bridges.order(deriv)) if bridges and bridges.ends else None
    if shared is None or (bridges and ends is None):
        return None
    places = targets.positions()
    finite = shared.apply(problem.y, rows, out, places, subtract).ravel()
    if bridges and ends:
        at_ends = np.empty((*problem.cells, len(ends.widths)))
        ends.apply(problem.y, rows, at_ends, np.arange(len(ends.widths)))
        line, bridged = bridges.values(at_ends, deriv), places[bridges.targets]
        out[..., bridged] = problem.y[..., bridged] - line if subtract else line

    out[..., places[placed.blank]] = np.nan
    out[..., np.setdiff1d(np.arange(out.shape[-1]), places, assume_unique=True)] = np.nan
    if own and (subtract or not options.fill):
        weightless = np.setdiff1d(places, rows, assume_unique=True)
        has_y = np.isfinite(problem.y[..., weightless])
        out[..., weightless] = np.where(has_y, out[..., weightless], np.nan)
    if (finite == 1).any():
        notes.repeating |= seen.repeating
        notes.asked, notes.inside = notes.asked or seen.asked, notes.inside or seen.inside
    return np.flatnonzero((finite > 0) & (finite < 1))


def fold(problem: Problem, wish: Wish, evaluate: Callable[[Problem], Array]) -> Array | None:
    """The result, if the series are long, complete and evenly spaced.

    Away from the ends all windows are then alike, so overlapping segments can share one solve as
    the cells of a cube do. `evaluate` does the ends.
    """
    y, layout, options, n = problem.y, problem.layout, problem.options, problem.layout.length
    if n < FOLD_ROWS or not (options.is_linear and layout.shared and problem.method.compiled):
        return None
    if layout.codes is not None or problem.weights is not None or options.period or options.metric:
        return None
    x, window = layout.x, options.window_for(np.array([n]))
    step = (x.whole[1:2] - x.whole[:1]).item() * x.length
    if x.rest is not None or not 0 < step < np.inf or options.min_count > 1:
        return None
    if isinstance(window, Radius):
        margin = int(min(window.h / step, n)) + 2
    else:
        margin = int(window.k[0]) // (1 + options.center) + 2
        options = replace(options, window=Count(int(window.k[0])))
    size = min(max(16 * margin, 1024), (n - 2 * margin) // _SEGMENTS)
    if size < 4 * margin or not _is_even(x.whole) or not np.isfinite(y).all():
        return None

    def piece(values: Array, length: int) -> Problem:
        part = Problem(values, Layout(x.map(lambda whole: whole[:length])), options)
        part.method = problem.method
        return part

    out = problem.new()
    segments = sliding_window_view(y, size + 2 * margin, axis=-1)[..., ::size, :]
    stop = margin + segments.shape[-2] * size
    middles = sliding_window_view(out[..., margin:stop], size, axis=-1, writeable=True)
    at = Layout(Ticks(x.whole[margin : margin + size], None, x.length))
    inner = wish._replace(subtract=False)
    if (
        share(piece(segments, size + 2 * margin), at, Notes(), inner, middles[..., ::size, :])
        is None
    ):
        return None
    if wish.subtract:
        np.subtract(y[..., margin:stop], out[..., margin:stop], out=out[..., margin:stop])
    out[..., :margin] = evaluate(piece(y[..., : 3 * margin], 3 * margin))[..., :margin]
    last = y[..., stop - 2 * margin :]
    out[..., stop:] = evaluate(piece(last, last.shape[-1]))[..., 2 * margin :]
    return out


def _is_even(x: Array) -> bool:
    """Floats may be off by a rounding error that is far below the stated accuracy."""
    step = x[1] - x[0]
    slack = 2e-10 * step if x.dtype.kind == "f" else 0
    steps = (np.diff(x[part.start : part.stop + 1]) for part in slices(len(x) - 1, 2**15))
    return bool(x[-1] > x[0]) and all(
        step - slack <= d.min() and d.max() <= step + slack for d in steps
    )
