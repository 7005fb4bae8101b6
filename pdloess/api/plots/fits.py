"""The plot of a fit: points, curve and band, on one Axes or in panels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ...containers.base import Container
from ...engine.segments import Array, Points
from ...fitting.beyond import curves_of
from ...fitting.problem import Batch, Notes, State
from ...inference.bands import band
from ...spec.axis import Axis
from ...spec.durations import DAY
from ...spec.options import Options
from .common import (
    MAX_PANELS,
    MAX_POINTS,
    Series,
    axis_labels,
    check_count,
    colours,
    each_series,
    group_title,
    in_days,
    joined,
    legend,
    panels,
    pyplot_for,
    tidy_x,
)

#: A smooth curve looks the same with this many vertices as with a million.
_CURVE_POINTS = 1000
_CURVE = "pdloess-curve"


class Style(NamedTuple):
    colour: Any
    label: str | None
    level: float | None
    points: bool


def plot_fit(
    data: Container, options: Options, states: Sequence[State | None], style: Style, ax: Any
) -> Any:
    count = data.series_count()
    check_count(count, f"{data.selection_hint()}, or pass facet=True")
    pyplot = pyplot_for(data)
    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    palette = colours(ax, count, pyplot) if style.colour is None else [style.colour] * count
    by_pandas, grey = _is_pandas_axis(data.axis, ax), count == 1 and style[:2] == (None, None)
    notes = Notes(fitting=False)
    for series, colour in zip(each_series(data, options, states), palette):
        curve = _draw(ax, data, series, style._replace(colour=colour), grey, 1.0, by_pandas, notes)
        if label := joined(style.label, series.label if count > 1 else None):
            curve.set(label=label, gid=_CURVE)
    for axis, label in zip((ax.xaxis, ax.yaxis), axis_labels(data)):
        axis.set_label_text(label or axis.get_label_text(), parse_math=False)
    tidy_x(ax, data.axis)
    if ours := {line: line.get_label() for line in ax.lines if line.get_gid() == _CURVE}:
        legend(ax, ours | dict(zip(*ax.get_legend_handles_labels())), group_title(data))
    notes.report(options, lambda: data.groups)
    return ax


def plot_facets(
    data: Container,
    options: Options,
    states: Sequence[State | None],
    style: Style,
    wrap: int | None,
) -> Array:
    grouped = data.groups is not None
    count = data.series_count() if data.groups is None else len(data.groups)
    each = data.series_count() // max(count, 1)
    check_count(count, data.selection_hint(), MAX_PANELS, "panels")
    check_count(each, data.selection_hint(), what="series in a panel")
    pyplot = pyplot_for(data)
    # Columns have units of their own.
    figure, axes, width = panels(pyplot, count, wrap, grouped or len(data.names) < 2, each > 1)
    lines, notes = {}, Notes(fitting=False)
    palette = colours(axes[0], each, pyplot) if style.colour is None else [style.colour] * each
    for series in each_series(data, options, states):
        ax, j = (axes[series.group], series.cell) if grouped else (axes[series.cell], 0)
        own = style._replace(colour=palette[j])
        curve = _draw(ax, data, series, own, each == 1, width / 5, False, notes)
        ax.set_title(series.key if grouped else series.name, size="small", pad=3, parse_math=False)
        lines[j] = curve, joined(style.label, series.name if each > 1 else None)
    for ax in axes:
        tidy_x(ax, data.axis)
    for write, label in zip((figure.supxlabel, figure.supylabel), axis_labels(data)):
        write(label, size="medium", parse_math=False)
    if each > 1 or style.label:
        legend(figure, dict(lines.values()), "", loc="outside right upper")
    notes.report(options, lambda: data.groups)
    return axes


def _draw(
    ax: Any,
    data: Container,
    series: Series,
    style: Style,
    grey: bool,
    size: float,
    by_pandas: bool,
    notes: Notes,
) -> Any:
    """Draw a series in a panel of about `size` times the usual width, and return its curve."""
    from matplotlib.patheffects import withStroke

    batch, axis = series.batch, data.axis
    y = batch.slots.take(batch.problem.observed)
    total = max(batch.problem.layout.length * batch.problem.cell_count, 1)
    shown = _sample(batch, y, MAX_POINTS * len(y) // total)
    x, y, drawn = batch.slots.points.x[shown], y[shown], series.drawn_x(axis, shown)
    # The ink stays about the same from a few hundred points on.
    crowd = max(len(x) * (data.series_count() if size == 1 else 1 / size**2) / 300, 1)
    dots: dict[str, Any] = {
        "color": "0.15" if grey else style.colour,
        "markersize": max(7 * size**0.5 * crowd**-0.22, 2),
        "alpha": max(0.6 * crowd**-0.28, 0.12),
        "markeredgewidth": 0,
        "rasterized": len(x) > 4000,
        "label": "_points",
    }
    if by_pandas and len(x):
        pd.Series(y, drawn).plot(ax=ax, style=".", legend=False, **dots)
        drawn = ax.lines[-1].get_xydata()[:, 0]
        if not style.points:
            ax.lines[-1].remove()
            ax.relim()
    else:
        drawn = in_days(drawn)
        if style.points:
            ax.plot(drawn, y, ".", **dots)

    at, estimate, *limits = _curve(batch, axis.period, style.level, notes)
    at = at / (DAY if axis.is_time else 1) if axis.period else _between(at, x, drawn)
    if limits:
        ax.fill_between(at, *limits, color=style.colour, alpha=0.25, linewidth=0, zorder=2.5)
    halo = [withStroke(linewidth=3.5, foreground=ax.get_facecolor())] * (style.points and crowd > 5)
    width = 2 * size**0.3
    return ax.plot(at, estimate, color=style.colour, linewidth=width, zorder=3, path_effects=halo)[
        0
    ]


def _sample(batch: Batch, y: Array, most: int) -> Array:
    """The slots to draw. A sample keeps the ends and the extremes, so that the limits are true."""
    rows = np.flatnonzero(np.isfinite(batch.slots.points.x))
    if len(rows) <= max(most, 1000):
        return rows
    chosen = np.random.default_rng(0).choice(len(rows), max(most, 1000), replace=False)
    known = np.flatnonzero(batch.usable)
    extremes = known[[y[known].argmin(), y[known].argmax()]] if len(known) else known
    return np.union1d(rows[np.r_[0, chosen, -1]], extremes)


def _curve(batch: Batch, period: float | None, level: float | None, notes: Notes) -> list[Array]:
    """Where to draw the curve, its values or those of each quantile, and any limits."""
    if not batch.live.any():
        return [np.zeros(0)] * (2 if level is None else 4)
    x = batch.slots.points.x
    ends = (0, period * (1 - 1e-9)) if period else (x[0], np.nanmax(x))
    at = np.linspace(ends[0], ends[1], _CURVE_POINTS)
    at = np.union1d(at, batch.rows.x) if len(x) < len(at) else at  # bridges have corners at rows
    targets = Points(at, np.array([0, len(at)]))
    if level is None or batch.options.quantile:
        lines = []
        for options in batch.options.each():
            batch.options = options
            curves = curves_of(batch)
            lines.append(batch.restore(curves.evaluate(curves.place(targets, False))[0], targets))
        return [at, np.sort(lines, axis=0).T]
    estimate, _, lower, upper = band(batch, targets, False, notes, level)
    return [at, estimate, lower, upper]


def _is_pandas_axis(axis: Axis, ax: Any) -> bool:
    """Whether pandas has put times on `ax` in units of its own: periods, ticks or row numbers."""
    formatter = type(ax.xaxis.get_major_formatter()).__name__
    own = formatter.startswith(("TimeSeries", "Pandas")) or (
        axis.kind == "durations" and formatter == "FuncFormatter"
    )
    return own and axis.period is None and axis.calendar is None


def _between(at: Array, x: Array, drawn: Any) -> Any:
    """`at` in the form to draw, given that of the rows' x."""
    if not len(at) or drawn.dtype.kind in "iuf":
        return np.interp(at, x, drawn) if len(at) else drawn[:0]
    offsets = (at - x[0]).astype("m8[ns]" if at[-1] - x[0] < 1e15 else "f8")
    offsets = offsets if offsets.dtype.kind == "m" else (offsets / 1e3).astype("m8[us]")
    return drawn[0] + (
        offsets.astype("m8[us]").astype(object)
        if drawn.dtype == object
        else pd.to_timedelta(offsets)
    )
