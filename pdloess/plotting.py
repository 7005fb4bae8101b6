"""Plots of fits and decompositions, with matplotlib."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from .durations import DAY
from .engine.segments import Array
from .errors import import_extra
from .fronts.base import Front, Task
from .statistics import inference
from .statistics.layout import Chunk, Slots
from .statistics.model import Model, Notes
from .values import Stamps

MAX_SERIES = 12
#: A smooth curve looks the same with this many vertices as with a million.
_CURVE_POINTS = 4000


class _Series(NamedTuple):
    """One series in order of x."""

    label: str
    colour: Any
    x: Any
    y: Array
    results: list[Array]


def plot_fit(front: Front, ax: Any) -> Any:
    pyplot = _pyplot(front)
    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    lines = {}
    for series in _series(front, partial(inference.interval, level=0.95), pyplot):
        colour, count = series.colour, len(series.y)
        style = {"markersize": 5 if count < 300 else 2, "rasterized": count > _CURVE_POINTS}
        ax.plot(series.x, series.y, ".", color=colour, alpha=0.4, markeredgewidth=0, **style)
        shown = np.linspace(0, count - 1, min(count, _CURVE_POINTS)).round().astype(int)
        x, (estimate, _, lower, upper) = series.x[shown], (r[shown] for r in series.results)
        ax.fill_between(x, lower, upper, color=colour, alpha=0.25, linewidth=0, zorder=2.5)
        lines[ax.plot(x, estimate, color=colour, linewidth=2, zorder=3)[0]] = series.label
    x_label, y_label = _axis_labels(front)
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    _legend(front, ax, lines)
    return ax


def plot_parts(front: Front, task: Task) -> Any:
    pyplot = _pyplot(front)
    figure, axes = pyplot.subplots(4, sharex=True, figsize=(8, 8), layout="constrained")
    lines = {}
    for series in _series(front, task, pyplot):
        for ax, values in zip(axes[:3], [series.y, *series.results]):
            (line,) = ax.plot(series.x, values, color=series.colour, linewidth=1)
        axes[3].plot(series.x, series.results[2], ".", color=series.colour, markersize=2)
        lines[line] = series.label
    x_label, y_label = _axis_labels(front)
    for ax, label in zip(axes, [y_label or "data", "trend", "seasonal", "residuals"]):
        ax.set_ylabel(label, parse_math=False)
    axes[3].axhline(0, color="0.5", linewidth=0.8)
    axes[3].set_xlabel(x_label, parse_math=False)
    _legend(front, axes[0], lines)
    return figure


def _pyplot(front: Front) -> Any:
    if (count := front.series_count()) > MAX_SERIES:
        raise ValueError(
            f"There are {count:,} series, and a plot shows at most {MAX_SERIES}. "
            f"{front.selection_hint()}."
        )
    pyplot = import_extra("matplotlib.pyplot", "plot", "Plotting")
    if front.axis.calendar:
        import_extra("nc_time_axis", "plot", "Plotting cftime dates")
    return pyplot


def _series(front: Front, task: Task, pyplot: Any) -> Iterator[_Series]:
    colours = pyplot.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if len(colours) < front.series_count():
        pairs = pyplot.colormaps["tab20"].colors
        colours = pairs[::2] + pairs[1::2]
    colours = iter(colours)
    keys = [""] if front.groups is None else [_text(key) for key in front.groups]
    for model, cells, stamps in front.drawables():
        # The curve runs on through missing values.
        filled = Model(model.y, model.layout, model.weights, replace(model.options, fill=True))
        results = task(filled, None, Notes())
        for cell, name in enumerate(cells):
            for group, key in enumerate(keys):
                chunk = Chunk(np.array([cell]), slice(group, group + 1), model.cells)
                slots = Slots(model.layout, chunk)
                x = _drawn_x(front, stamps, slots)
                label = ", ".join(part for part in (name, key) if part)
                parts = [slots.take(result) for result in results]
                yield _Series(label, next(colours), x, slots.take(model.y), parts)


def _drawn_x(front: Front, stamps: Stamps, slots: Slots) -> Any:
    axis = front.axis
    if axis.period is not None:
        return slots.points.x / DAY if axis.is_time else slots.points.x
    values = stamps.values if stamps.dates is None else stamps.dates
    values = values.ravel()[slots.take(np.arange(values.size).reshape(values.shape)).astype(int)]
    if stamps.zone is not None:
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(stamps.zone)
    return values / np.timedelta64(1, "D") if axis.kind == "durations" else values


def _axis_labels(front: Front) -> tuple[str, str]:
    x_label, y_label = front.axis_labels()
    if front.axis.is_time and front.axis.period is not None:
        x_label += " [days into the cycle]"
    elif front.axis.kind == "durations":
        x_label += " [days]"
    return x_label, y_label


def _text(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _legend(front: Front, ax: Any, lines: dict[Any, str]) -> None:
    if len(lines) < 2:
        return
    names = [] if front.groups is None else [n for n in front.groups.names if n is not None]
    # Labels are set afterwards, because matplotlib hides those that start with an underscore.
    legend = ax.legend(
        lines,
        [" "] * len(lines),
        title=_text(tuple(names)),
        loc="upper left",
        bbox_to_anchor=(1, 1),
    )
    legend.get_title().set_parse_math(False)
    for text, label in zip(legend.get_texts(), lines.values()):
        text.set(text=label, parse_math=False)
