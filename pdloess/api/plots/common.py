"""The series to draw, and the labels and legends that all plots share."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ...containers.base import Container
from ...engine import progress
from ...engine.segments import Array
from ...fitting.description import Call, Work, with_engine
from ...fitting.layout import Chunk
from ...fitting.pooling import pose
from ...fitting.problem import Batch, State
from ...spec.axis import Axis
from ...spec.checks import import_extra
from ...spec.durations import DAY
from ...spec.options import Options
from ...spec.settings import get_option
from ...spec.values import Stamps, real_values

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_SERIES, MAX_PANELS, MAX_POINTS = 12, 64, 100_000


class Series(NamedTuple):
    #: The numbers and names of its cell and its group.
    cell: int
    group: int
    name: str
    key: str
    batch: Batch
    stamps: Stamps

    @property
    def label(self) -> str:
        return joined(self.name, self.key)

    def drawn_x(self, axis: Axis, rows: Array | slice = slice(None)) -> Any:
        """The x of some slots, in the form to draw."""
        slots, values = self.batch.slots, self.stamps.values
        if axis.period is not None:
            return slots.points.x[rows] / (DAY if axis.is_time else 1)
        positions = slots.take(np.arange(values.size).reshape(values.shape), int)[rows]
        return self.stamps.map(lambda array: array.ravel()[positions]).labels()


def each_series(
    data: Container, options: Options, states: Sequence[State | None]
) -> Iterator[Series]:
    progress.begin(get_option("progress"))
    keys = [""] if data.groups is None else [_text(key) for key in data.groups]
    names = enumerate(data.cell_names())
    for j, (y, layout) in enumerate(data.variables):
        y, stamps = real_values(np.asarray(y), "y"), data.stamps(j)
        call, state = Call(y, layout.computed()), states[j] if states else None
        work = Work(has_errors=options.quantile is None, is_solved=state is not None)
        problem = pose(y, call.layout, with_engine(options, [call], work), state)
        for cell, (number, name) in zip(range(problem.cell_count), names):
            for group, key in enumerate(keys):
                chunk = Chunk(np.array([cell]), slice(group, group + 1), problem.cells)
                yield Series(number, group, name, key, Batch(problem, chunk), stamps)


def joined(*parts: str | None) -> str:
    return ", ".join(str(part) for part in parts if part)


def colours(ax: Axes, count: int, pyplot: Any) -> list[Any]:
    """The next of the Axes' own cycle, unless that has too few."""
    if count > len(pyplot.rcParams["axes.prop_cycle"].by_key().get("color", [])):
        pairs = pyplot.colormaps["tab20"].colors
        return list(pairs[::2] + pairs[1::2])
    lines = [ax.plot([], [])[0] for _ in range(count)]
    for line in lines:
        line.remove()
    return [line.get_color() for line in lines]


def panels(
    pyplot: Any, count: int, wrap: int | None, share_y: bool, has_key: bool
) -> tuple[Any, Array, float]:
    """A figure, its Axes, and their width in inches."""
    wrap = max(min(wrap or (count if count < 4 else math.ceil(math.sqrt(count))), count), 1)
    rows, width = max(-(-count // wrap), 1), float(np.clip(14 / wrap, 1.8, 3.2))
    size = wrap * width + 0.6 + has_key, rows * width * 0.8 + 0.6
    figure, grid = pyplot.subplots(
        rows, wrap, sharex=True, sharey=share_y, squeeze=False, figsize=size, layout="constrained"
    )
    axes, spare = np.split(grid.ravel(), [max(count, 1)])
    for ax in spare:
        ax.remove()
    for j, ax in enumerate(axes):
        ax.tick_params(labelsize="small", labelbottom=j + wrap >= count)
    return figure, axes, width


def in_days(drawn: Any) -> Any:
    return drawn / np.timedelta64(1, "D") if drawn.dtype.kind == "m" else drawn


def tidy_x(ax: Axes, axis: Axis) -> None:
    """Few and short labels, so that they do not collide."""
    from matplotlib import dates

    inches = ax.get_position().width * ax.figure.bbox.width / ax.figure.dpi
    most = int(np.clip(1.6 * inches, 3, 8))
    locator: Any = ax.xaxis.get_major_locator()
    if axis.categories is not None:
        places = np.arange(0, len(axis.categories), -(-len(axis.categories) // most))
        ax.set_xticks(places, [str(name) for name in axis.categories[places]], parse_math=False)
    elif type(locator) is dates.AutoDateLocator:
        # The steps that matplotlib tries are up to 2.5 times apart.
        locator = dates.AutoDateLocator(
            locator.tz, minticks=max(most // 2 - 1, 1), maxticks=most + 2
        )
        formatter = dates.ConciseDateFormatter(locator, locator.tz)
        ax.xaxis.set(major_locator=locator, major_formatter=formatter)
    elif axis.calendar and axis.period is None and hasattr(locator, "date_unit"):
        ax.xaxis.set_major_locator(type(locator)(max(most // 2, 2), axis.calendar))


def check_count(count: int, hint: str, most: int = MAX_SERIES, what: str = "series") -> None:
    if count > most:
        raise ValueError(f"There are {count:,} {what}, and a plot shows at most {most}. {hint}.")


def pyplot_for(data: Container) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot", "Plotting")
    if data.axis.calendar:
        import_extra("nc_time_axis", "plot", "Plotting cftime dates")
    return pyplot


def axis_labels(data: Container) -> tuple[str, str]:
    x_label, y_label = data.axis_labels()
    if data.axis.is_time and data.axis.period is not None:
        x_label += " [days into the cycle]"
    elif data.axis.kind == "durations":
        x_label += " [days]"
    return x_label, y_label


def _text(key: Any) -> str:
    return ", ".join(map(str, key)) if isinstance(key, tuple) else str(key)


def legend(owner: Any, lines: dict[Any, str], title: str, **place: Any) -> None:
    """On an Axes or a figure, beside the data."""
    # Labels are set afterwards, because matplotlib hides those that start with an underscore.
    place = place or {"loc": "upper left", "bbox_to_anchor": (1, 1)}
    box = owner.legend(lines, [" "] * len(lines), title=title, frameon=False, **place)
    box.get_title().set_parse_math(False)
    for text, label in zip(box.get_texts(), lines.values()):
        text.set(text=label, parse_math=False)


def group_title(data: Container) -> str:
    return "" if data.groups is None else joined(*data.groups.names)
