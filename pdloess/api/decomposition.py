"""``decompose``, and its result."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ..containers.base import Container, Quantity
from ..containers.running import run
from ..spec.options import Length, read_workers
from ..stl import tasks
from ..stl.grid import Placer
from ..stl.options import Request, read_settings
from . import display
from .plots.parts import plot_parts

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Decomposition[Like]:
    """The parts of ``y = trend + seasonal + residuals``, each labelled like the input.

    If the decomposition is multiplicative, y is their product instead.

    Attributes
    ----------
    trend, seasonal
        These have values where y is missing too, from its first value to its last. So together
        they fill gaps.
    residuals, robustness_weights
        These are NaN where y is missing. The weights are 1 unless the decomposition is robust.
    adjusted
        y without its seasons.
    by_period : dict
        The seasonal part of each period, under the period as it was passed. Together they make
        `seasonal`.
    """

    def __init__(self, data: Container[Like, Any], given: Request) -> None:
        layout = data.variables[0].layout
        if layout.predictors:
            raise ValueError("decompose needs one predictor. Pass one x, along one dimension.")
        if not layout.shared:
            raise ValueError(
                "x varies from series to series, but decompose needs one grid. Pass a 1-D x."
            )
        placer = Placer(data.stamps(), data.axis, layout.computed())
        grids, settings = read_settings(given, placer)
        task = partial(
            tasks.decompose, grids=list(grids.values()), sparse=placer.sparse, settings=settings
        )
        part = Quantity(
            "seasonal", "number" if settings.multiplicative else "difference", "seasonal part"
        )
        self._quantities = [
            Quantity("trend", "level"),
            part,
            part._replace(name="residuals", meaning="residual"),
            Quantity("adjusted", "level", "seasonally adjusted value"),
            Quantity("robustness_weights", "number", "robustness weight"),
            *(part._replace(name=f"seasonal_{period}") for period in grids if len(grids) > 1),
        ]
        self._data, self._site, self._kind = data, data.site(), given.kind
        self._cycles = {period: grid.cycle for period, grid in grids.items()}
        options = tasks.options_for(settings, read_workers(given.workers))
        work = tasks.work_of(settings)
        self._arrays = run(task, data, options, self._site, self._quantities, work=work)
        parts: list[Like] = list(map(self._site.label, zip(*self._arrays), self._quantities))
        self.trend, self.seasonal, self.residuals, self.adjusted, self.robustness_weights = parts[
            :5
        ]
        self.by_period: dict[Length, Like] = dict(zip(grids, parts[5:] or [self.seasonal]))

    def __repr__(self) -> str:
        return display.as_text(*self._description())

    def _repr_html_(self) -> str:
        return display.as_html(*self._description())

    def _description(self) -> tuple[str, str, Container, str]:
        settings = f"period={list(self.by_period)}, kind={self._kind!r}"
        members = "trend, seasonal, residuals, adjusted, by_period, to_frame(), plot()"
        return "Decomposition", settings, self._data, members

    def _table(self) -> Any:
        copies = [[array.copy() for array in arrays] for arrays in self._arrays]
        return self._site.table(copies, self._quantities)

    def to_frame(self) -> pd.DataFrame:
        """All parts as columns, with one more for each of several periods."""
        table = self._table()
        return table if isinstance(table, pd.DataFrame) else self.to_dataset().to_dataframe()

    def to_dataset(self) -> xr.Dataset:
        """All parts as variables, with one more for each of several periods."""
        table = self._table()
        if isinstance(table, pd.DataFrame):
            names = ["_".join(map(str, n)) if isinstance(n, tuple) else n for n in table.columns]
            return xr.Dataset(
                {name: xr.DataArray(column) for name, (_, column) in zip(names, table.items())}
            )
        return (
            table
            if isinstance(table, xr.Dataset)
            else xr.Dataset({n: xr.DataArray(a) for n, a in table.items()})
        )

    def plot(self) -> Figure:
        """Draw the data, the trend, each season and the residuals, for up to 12 series.

        A season with too many cycles to tell apart shows its last few.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_parts(self._data, self._arrays, self._cycles, self._kind == "multiplicative")
