"""``decompose``: its options, and its result."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Generic

from ..containers.base import Container, Like, Quantity, Table
from ..containers.running import labelled
from ..spec.options import Length, Options, read_workers
from ..stl import tasks as seasons
from ..stl.grid import find_grid
from ..stl.options import Request, read_settings
from . import plotting

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition(Generic[Like]):
    """The parts of ``y = trend + seasonal + residuals``, each labelled like the input.

    Attributes
    ----------
    trend, seasonal
        These have values where y is missing too, so their sum fills gaps.
    residuals, robustness_weights
        These are NaN where y is missing. The weights are 1 unless the decomposition is robust.
    by_period : dict
        The seasonal part of each period, under the period as it was passed. They add up to
        `seasonal`.
    """

    trend: Like
    seasonal: Like
    residuals: Like
    robustness_weights: Like
    by_period: dict[Length, Like]
    _source: plotting.Parts | None = field(repr=False)
    _count: int = field(repr=False)
    _hint: str = field(repr=False)

    def __repr__(self) -> str:
        count = self._count
        return f"<pdloess.Decomposition of {count:,} series: period={list(self.by_period)}>"

    def plot(self) -> Figure:
        """Draw the data, trend, seasonal part and residuals in four panels, for up to 12 series.

        Returns
        -------
        matplotlib.figure.Figure
        """
        plotting.check_count(self._count, self._hint)
        assert self._source is not None
        return plotting.plot_parts(self._source)


def decompose(
    read: Callable[[bool], Container[Like, Table]], given: Request
) -> Decomposition[Like]:
    """`read` takes whether to copy the data, which is needed only to plot them."""
    options = Options(workers=read_workers(given.workers))
    data = read(False)
    if few := data.series_count() <= plotting.MAX_SERIES:
        data = read(True)
    layout = data.variables[0].layout
    if not layout.shared:
        raise ValueError(
            "x varies from series to series, but decompose needs one grid. Pass a 1-D x."
        )
    grid = find_grid(data.stamps(), data.axis, layout.computed())
    periods, settings = read_settings(given, grid, data.axis)
    task = partial(seasons.decompose, steps=grid.steps, settings=settings)
    quantities = [
        Quantity("trend", "level"),
        Quantity("seasonal", "difference", "seasonal part"),
        Quantity("residuals", "difference", "residual"),
        Quantity("weights", "number", "robustness weight"),
        *[Quantity("seasonal", "difference", "seasonal part")]
        * (len(periods) if len(periods) > 1 else 0),
    ]
    trend, seasonal, residuals, weights, *parts = labelled(task, data, options, quantities)
    by_period = dict(zip(periods, parts or [seasonal]))
    return Decomposition(
        trend,
        seasonal,
        residuals,
        weights,
        by_period,
        (data, options, task) if few else None,
        data.series_count(),
        data.selection_hint(),
    )
