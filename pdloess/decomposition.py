"""``decompose``: its options, and its result."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from . import plotting
from .containers.base import Container, Quantity
from .containers.running import run
from .errors import whole_number
from .grid import find_grid
from .options import Options, read_rounds, read_workers
from .statistics import seasons
from .statistics.stl import Season, Settings

if TYPE_CHECKING:
    from matplotlib.figure import Figure

ROBUST_ROUNDS = 15


@dataclass(frozen=True, repr=False, eq=False)
class Decomposition:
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

    trend: Any
    seasonal: Any
    residuals: Any
    robustness_weights: Any
    by_period: dict[Any, Any]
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


def decompose(read: Callable[[bool], Container], given: dict[str, Any]) -> Decomposition:
    options = Options(workers=read_workers(given["workers"]))
    rounds = read_rounds(given["robust"], ROBUST_ROUNDS)
    passes = given["passes"]
    passes = (2 if rounds else 5) if passes is None else whole_number("passes", passes, 1)
    front = read(False)
    if few := front.series_count() <= plotting.MAX_SERIES:
        front = read(True)
    layout = front.variables[0].layout
    if not layout.shared:
        raise ValueError(
            "x varies from series to series, but decompose needs one grid. Pass a 1-D x."
        )
    grid = find_grid(front.stamps(), front.axis, layout.computed())
    periods = [grid.infer_period()] if given["period"] is None else _listed(given["period"])
    counts = [grid.steps_in(period, front.axis) for period in periods]
    if not counts or len(set(counts)) < len(counts):
        raise ValueError(
            f"period={given['period']!r} is empty or has repeats. Pass each period once."
        )

    order = np.argsort(counts)
    windows = _seasonal_windows(given["seasonal"], order)
    settings = Settings(tuple(_season(counts[j], windows[j], given) for j in order), passes, rounds)
    task = partial(seasons.decompose, steps=grid.steps, settings=settings)
    quantities = [
        Quantity("trend", "level"),
        Quantity("seasonal", "difference", "seasonal part"),
        Quantity("residuals", "difference", "residual"),
        Quantity("weights", "number", "robustness weight"),
        *[Quantity("seasonal", "difference", "seasonal part")]
        * (len(counts) if len(counts) > 1 else 0),
    ]
    site = front.site()
    results = run(task, front, options, site, quantities)
    trend, seasonal, residuals, weights, *parts = map(site.label, zip(*results), quantities)
    by_period = dict(zip((periods[j] for j in order), parts or [seasonal]))
    return Decomposition(
        trend,
        seasonal,
        residuals,
        weights,
        by_period,
        (front, options, task) if few else None,
        front.series_count(),
        front.selection_hint(),
    )


def _listed(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def _seasonal_windows(seasonal: Any, order: Any) -> list[Any]:
    """A window for each period, in the order that they were given."""
    if seasonal is None:
        return [7] if len(order) == 1 else (11 + 4 * np.argsort(order)).tolist()
    windows = _listed(seasonal)
    if len(windows) not in (1, len(order)):
        raise ValueError(
            f"seasonal={seasonal!r} does not match the {len(order)} periods. Pass one window for "
            "each, or one for all."
        )
    return windows * (len(order) // len(windows))


def _season(period: int, seasonal: Any, given: dict[str, Any]) -> Season:
    periodic = isinstance(seasonal, str) and seasonal == "periodic"
    window = None if periodic else _odd("seasonal", seasonal, 3, ' Or pass "periodic".')
    defaults = {
        "trend": math.ceil(1.5 * period / (1 - 1.5 / (window or math.inf))) | 1,
        "low_pass": (period + 1) | 1,
    }
    hint = f" It must exceed the period, {period}."
    trend, low_pass = (
        default if given[name] is None else _odd(name, given[name], period + 1, hint)
        for name, default in defaults.items()
    )
    names = "seasonal_degree", "trend_degree", "low_pass_degree"
    return Season(
        period, window, trend, low_pass, *(whole_number(n, given[n], 0, 1) for n in names)
    )


def _odd(name: str, value: Any, least: int, hint: str) -> int:
    if whole_number(name, value, least, 2**31 - 1, hint) % 2 == 0:
        raise ValueError(f"{name}={value!r} is even, but must be odd. Pass {value + 1}.")
    return int(value)
