"""The plot of a surface: filled contours, and the points in the same colours."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...containers.base import Container
from ...engine.segments import Array, Points
from ...fitting.beyond import curves_of
from ...fitting.problem import Batch, Notes, State
from ...fitting.surfaces import Surfaces
from ...spec.options import Options
from ...spec.space import Space
from .common import MAX_PANELS, check_count, each_series, in_days, panels, pyplot_for, tidy_x
from .fits import Style

_STEPS = 120
#: More points than this would hide the contours.
_MOST_POINTS = 3000


def plot_surface(
    data: Container,
    options: Options,
    states: Sequence[State | None],
    style: Style,
    ax: Any,
    facet: bool,
    wrap: int | None,
) -> Any:
    space, count = data.axis, data.series_count()
    assert isinstance(space, Space) and options.metric is not None
    if len(space.axes) > 2:
        raise ValueError("A plot shows two predictors. Call predict on a slice, and draw that.")
    check_count(count, f"{data.selection_hint()}, or pass facet=True", MAX_PANELS if facet else 1)
    pyplot = pyplot_for(data)
    from matplotlib.colors import BoundaryNorm
    from matplotlib.ticker import MaxNLocator

    if facet:
        axes = panels(pyplot, count, wrap, True, True)[1]
    else:
        axes = np.array([ax or pyplot.subplots(layout="constrained")[1]])
    # A fit that was put off until it is needed has not warned yet.
    notes = Notes(fitting=states[0] is None)
    found = [
        (ax, series.label, series.batch, *_surface(series.batch, notes))
        for ax, series in zip(axes, each_series(data, options, states))
        if series.batch.live.any()
    ]
    values = np.concatenate([z[np.isfinite(z)] for *_, z in found] or [np.zeros(1)])
    levels = MaxNLocator(12).tick_values(values.min(), values.max())
    colours = {"cmap": pyplot.get_cmap(), "norm": BoundaryNorm(levels, 256, clip=True)}
    # Latitude goes up the page, wherever it was listed.
    latitude_first = options.metric.swapped or space.directions[0] == "latitude"
    order = slice(None, None, -1 if latitude_first else 1)
    for ax, label, batch, mesh, z in found:
        drawn = [in_days(np.asarray(axis.labels_of(x))) for axis, x in zip(space.axes, mesh)]
        ax.contourf(*drawn[order], z if order.step < 0 else z.T, levels, **colours)
        if style.points and len(batch.y) <= _MOST_POINTS:
            at = [
                in_days(np.asarray(a.labels_of(x)))
                for a, x in zip(space.axes, batch.rows.predictors)
            ]
            size = np.clip(4000 / len(batch.y) / count**0.5, 4, 25)
            y = batch.fitted.pick(batch.slot_y)
            ax.scatter(*at[order], size, y, edgecolors="black", linewidths=0.2, **colours)
        ax.set_title(label if facet else style.label or ax.get_title(), parse_math=False)
        tidy_x(ax, space.axes[order][0])
    figure = axes[0].figure
    writers = (
        (figure.supxlabel, figure.supylabel) if facet else (axes[0].set_xlabel, axes[0].set_ylabel)
    )
    for write, name in zip(writers, space.names[order]):
        write(str(name), parse_math=False)
    bar = figure.colorbar(pyplot.cm.ScalarMappable(**colours), ax=list(axes))
    bar.set_label(data.axis_labels()[1], parse_math=False)
    notes.report(options, lambda: data.groups)
    return axes if facet else axes[0]


def _surface(batch: Batch, notes: Notes) -> tuple[list[Array], Array]:
    mesh = [np.linspace(x.min(), x.max(), _STEPS) for x in batch.rows.predictors]
    targets = Points(np.zeros(_STEPS**2), np.array([0, _STEPS**2]))
    targets.predictors = np.reshape(np.meshgrid(*mesh, indexing="ij"), (2, -1))
    curves = curves_of(batch)
    assert isinstance(curves, Surfaces)
    curves.note_fit(notes)
    (values,) = curves.evaluate(curves.place(targets, False))
    return mesh, batch.restore(values, targets).reshape(_STEPS, _STEPS)
