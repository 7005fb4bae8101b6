"""Plots of fits and decompositions, with matplotlib."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from ..containers.base import Container
from ..engine.segments import Array, Points
from ..fitting.layout import Chunk
from ..fitting.problem import Batch, Notes, Problem, State
from ..inference.bands import band
from ..spec.axis import Axis
from ..spec.checks import import_extra
from ..spec.durations import DAY
from ..spec.options import Length, Options
from ..spec.values import Stamps, real_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_SERIES = 12
#: A smooth curve looks the same with this many vertices as with a million.
_CURVE_POINTS = 1000
#: A season with more cycles than can be told apart shows its last few.
_MOST_CYCLES, _LAST_CYCLES = 60, 10


class _Series(NamedTuple):
    label: str
    colour: Any
    batch: Batch
    #: The rows' x, in order and in the form to draw.
    x: Any


def plot_fit(data: Container, options: Options, states: Sequence[State | None], ax: Any) -> Any:
    check_count(data.series_count(), data.selection_hint())
    pyplot = _pyplot(data)
    if ax is None:
        _, ax = pyplot.subplots(layout="constrained")
    lines, by_pandas = {}, _is_pandas_axis(data.axis, ax)
    for label, colour, batch, drawn in _series(data, options, states, pyplot):
        x, count = batch.slots.points.x, len(drawn)
        drawn, x, y = (values[np.isfinite(x)] for values in (drawn, x, batch.slot_y))
        style: dict[str, object] = {
            "markersize": 5 if count < 300 else 2,
            "rasterized": count > 4000,
        }
        style |= {"color": colour, "alpha": 0.4, "markeredgewidth": 0}
        if by_pandas and len(x):
            pd.Series(y, drawn).plot(ax=ax, style=".", legend=False, **style)
            drawn = ax.lines[-1].get_xydata()[:, 0]
        else:
            drawn = drawn / np.timedelta64(1, "D") if drawn.dtype.kind == "m" else drawn
            ax.plot(drawn, y, ".", **style)
        ends = (0, period * (1 - 1e-9)) if (period := data.axis.period) else (*x[:1], *x[-1:])
        at = np.linspace(ends[0], ends[1], _CURVE_POINTS) if batch.live.any() else x[:0]
        at = np.union1d(at, x) if 0 < len(at) > count else at  # bridges have corners at rows
        targets = Points(at, np.array([0, len(at)]))
        estimate, _, lower, upper = (
            band(batch, targets, False, Notes(), 0.95) if len(at) else [at] * 4
        )
        at = at * (1 / DAY if data.axis.is_time else 1) if period else _between(at, x, drawn)
        ax.fill_between(at, lower, upper, color=colour, alpha=0.25, linewidth=0, zorder=2.5)
        lines[ax.plot(at, estimate, color=colour, linewidth=2, zorder=3)[0]] = label
    x_label, y_label = _axis_labels(data)
    ax.set_xlabel(x_label, parse_math=False)
    ax.set_ylabel(y_label, parse_math=False)
    _legend(data, ax, lines)
    return ax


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


def plot_parts(
    data: Container[Any, Any], arrays: list[list[Array]], cycles: dict[Length, float], factors: bool
) -> Figure:
    """`arrays` hold each variable's parts in the order of `Decomposition.to_frame`."""
    check_count(data.series_count(), data.selection_hint())
    pyplot, several = _pyplot(data), len(cycles) > 1
    figure, axes = pyplot.subplots(
        3 + len(cycles), figsize=(8, 6 + 2 * len(cycles)), layout="constrained"
    )
    lines, zoomed = {}, {}
    computed: dict[Problem, int] = {}
    for label, colour, batch, drawn in _series(data, Options(), (), pyplot):
        number = computed.setdefault(batch.problem, len(computed))
        trend, seasonal, residuals, adjusted, _, *seasons = (
            batch.slots.take(np.asarray(a)) for a in arrays[number]
        )
        drawn, x = (
            drawn / np.timedelta64(1, "D") if drawn.dtype.kind == "m" else drawn,
            batch.slots.points.x,
        )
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
        lines[line] = label

    x_label, y_label = _axis_labels(data)
    seasonal_labels = [f"seasonal {period}" if several else "seasonal" for period in cycles]
    for ax, label in zip(axes, [y_label or "data", "trend", *seasonal_labels, "residuals"]):
        ax.set_ylabel(label + f"\n(last {_LAST_CYCLES} cycles)" * (ax in zoomed), parse_math=False)
        if ax not in zoomed and ax is not axes[-1]:
            ax.sharex(axes[-1])
            ax.tick_params(labelbottom=bool(zoomed))
        _tidy_dates(ax)
    axes[-1].axhline(float(factors), color="0.5", linewidth=0.8)
    axes[-1].set_xlabel(x_label, parse_math=False)
    _legend(data, axes[0], lines)
    return figure


def _tidy_dates(ax: Axes, most: int = 8) -> None:
    """Few and short labels, so that dates do not collide."""
    from matplotlib import dates

    if type(locator := ax.xaxis.get_major_locator()) is dates.AutoDateLocator:
        locator = dates.AutoDateLocator(locator.tz, minticks=min(3, most - 1), maxticks=most)
        ax.xaxis.set(
            major_locator=locator, major_formatter=dates.ConciseDateFormatter(locator, locator.tz)
        )


def check_count(count: int, hint: str) -> None:
    if count > MAX_SERIES:
        raise ValueError(
            f"There are {count:,} series, and a plot shows at most {MAX_SERIES}. {hint}."
        )


def _pyplot(data: Container) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot", "Plotting")
    if data.axis.calendar:
        import_extra("nc_time_axis", "plot", "Plotting cftime dates")
    return pyplot


def _series(
    data: Container, options: Options, states: Sequence[State | None], pyplot: Any
) -> Iterator[_Series]:
    colours = pyplot.rcParams["axes.prop_cycle"].by_key().get("color", [])
    if len(colours) < data.series_count():
        pairs = pyplot.colormaps["tab20"].colors
        colours = pairs[::2] + pairs[1::2]
    colours = iter(colours)
    keys = [""] if data.groups is None else [_text(key) for key in data.groups]
    names = iter(data.cell_names())
    for j, (y, layout) in enumerate(data.variables):
        y, stamps = real_values(np.asarray(y), "y"), data.stamps(j)
        problem = Problem(y, layout.computed(), options, states[j] if states else None)
        for cell, name in zip(range(problem.cell_count), names):
            for group, key in enumerate(keys):
                batch = Batch(
                    problem, Chunk(np.array([cell]), slice(group, group + 1), problem.cells)
                )
                label = ", ".join(part for part in (name, key) if part)
                yield _Series(label, next(colours), batch, _drawn_x(data.axis, stamps, batch))


def _drawn_x(axis: Axis, stamps: Stamps, batch: Batch) -> Any:
    slots = batch.slots
    if axis.period is not None:
        return slots.points.x / DAY if axis.is_time else slots.points.x
    values = stamps.values if stamps.dates is None else stamps.dates
    values = values.ravel()[slots.take(np.arange(values.size).reshape(values.shape), int)]
    if stamps.zone is not None:
        return pd.DatetimeIndex(values, tz="UTC").tz_convert(stamps.zone)
    return np.ma.getdata(values)


def _axis_labels(data: Container) -> tuple[str, str]:
    x_label, y_label = data.axis_labels()
    if data.axis.is_time and data.axis.period is not None:
        x_label += " [days into the cycle]"
    elif data.axis.kind == "durations":
        x_label += " [days]"
    return x_label, y_label


def _text(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def _legend(data: Container, ax: Any, lines: dict[Any, str]) -> None:
    if len(lines) < 2:
        return
    names = [] if data.groups is None else [n for n in data.groups.names if n is not None]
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
