"""The plot of a decomposition."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from ...containers.base import Container
from ...engine.segments import Array
from ...fitting.problem import Problem
from ...spec.options import Length, Options
from .common import (
    axis_labels,
    check_count,
    colours,
    each_series,
    group_title,
    in_days,
    legend,
    pyplot_for,
    tidy_x,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: A season with more cycles than can be told apart shows its last few.
_MOST_CYCLES, _LAST_CYCLES = 60, 10


def plot_parts(
    data: Container[Any, Any], arrays: list[list[Array]], cycles: dict[Length, float], factors: bool
) -> Figure:
    """`arrays` hold each variable's parts in the order of `Decomposition.to_frame`."""
    check_count(data.series_count(), data.selection_hint())
    pyplot, several = pyplot_for(data), len(cycles) > 1
    figure, axes = pyplot.subplots(
        3 + len(cycles), figsize=(8, 6 + 2 * len(cycles)), layout="constrained"
    )
    lines, zoomed = {}, {}
    computed: dict[Problem, int] = {}
    palette = colours(axes[0], data.series_count(), pyplot)
    for series, colour in zip(each_series(data, Options(engine="numpy"), ()), palette):
        batch = series.batch
        number = computed.setdefault(batch.problem, len(computed))
        trend, seasonal, residuals, adjusted, _, *seasons = (
            batch.slots.take(np.asarray(a)) for a in arrays[number]
        )
        drawn, x = (in_days(series.drawn_x(data.axis)), batch.slots.points.x)
        y = adjusted * seasonal if factors else adjusted + seasonal
        for ax, values in zip(axes[:2], (y, trend)):
            (line,) = ax.plot(drawn, values, color=colour, linewidth=1)
        for ax, values, cycle in zip(axes[2:], seasons or [seasonal], cycles.values()):
            known = x[np.isfinite(values)]
            shown: Array | slice = slice(None)
            if len(known) and known[-1] - known[0] > _MOST_CYCLES * cycle:
                shown = zoomed[ax] = (x > known[-1] - _LAST_CYCLES * cycle) & (x <= known[-1])
            ax.plot(drawn[shown], values[shown], color=colour, linewidth=1)
        axes[-1].plot(drawn, residuals, ".", color=colour, markersize=2, rasterized=len(x) > 4000)
        lines[line] = series.label

    x_label, y_label = axis_labels(data)
    seasonal_labels = [f"seasonal {period}" if several else "seasonal" for period in cycles]
    for ax, label in zip(axes, [y_label or "data", "trend", *seasonal_labels, "residuals"]):
        ax.set_ylabel(label + f"\n(last {_LAST_CYCLES} cycles)" * (ax in zoomed), parse_math=False)
        if ax not in zoomed and ax is not axes[-1]:
            ax.sharex(axes[-1])
            ax.tick_params(labelbottom=bool(zoomed))
        tidy_x(ax, data.axis)
    axes[-1].axhline(float(factors), color="0.5", linewidth=0.8)
    axes[-1].set_xlabel(x_label, parse_math=False)
    if len(lines) > 1:
        legend(axes[0], lines, group_title(data))
    return figure
