"""The options of a decomposition, checked against its x."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np

from ..spec.axis import Axis
from ..spec.checks import is_number, one_of, whole_number
from ..spec.options import DetrendKind, Length, read_rounds
from .filters import Season
from .grid import Grid, Placer
from .passes import Settings

ROBUST_ROUNDS = 15


class Request(NamedTuple):
    """The keyword arguments of ``decompose``, as they were given."""

    period: Length | Sequence[Length] | None
    kind: DetrendKind
    seasonal: Length | Sequence[Length] | None
    trend: Length | None
    low_pass: Length | None
    seasonal_degree: int
    trend_degree: int
    low_pass_degree: int
    robust: bool | int
    passes: int | None
    extrapolate: Literal["constant"] | None
    workers: int | None


def read_settings(given: Request, placer: Placer) -> tuple[dict[Length, Grid], Settings]:
    """The grid of each period as it was given, from the shortest up, and the settings for those."""
    rounds = read_rounds(given.robust, ROBUST_ROUNDS)
    passes = (2 if rounds else 5) if given.passes is None else given.passes
    pairs = (
        [placer.usual_period()] if given.period is None else [(p, p) for p in _listed(given.period)]
    )
    grids = [placer.grid(period) for _, period in pairs]
    if not grids or len({grid.period for grid in grids}) < len(grids):
        raise ValueError(f"period={given.period!r} is empty or has repeats. Pass each period once.")
    order = np.argsort([grid.cycle for grid in grids])

    windows = [7] if len(grids) == 1 else (11 + 4 * np.argsort(order)).tolist()
    windows = windows if given.seasonal is None else _listed(given.seasonal)
    if len(windows) not in (1, len(grids)):
        raise ValueError(
            f"seasonal={given.seasonal!r} does not match the {len(grids)} periods. Pass one window "
            "for each, or one for all."
        )
    settings = Settings(
        tuple(_season(grids[j], windows[j % len(windows)], given, placer.axis) for j in order),
        whole_number("passes", passes, 1),
        rounds,
        one_of("kind", given.kind, ("additive", "multiplicative")) == "multiplicative",
        one_of("extrapolate", given.extrapolate, (None, "constant")) is not None,
    )
    return {pairs[j][0]: grids[j] for j in order}, settings


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def _season(grid: Grid, seasonal: Length, given: Request, axis: Axis) -> Season:
    def odd(name: str, value: Length, unit: float, least: int, hint: str) -> int:
        """A count, or a duration as the nearest odd count of `unit`."""
        if axis.is_time and not is_number(value):
            if (count := int(axis.length(name, value) / unit + 1e-6) | 1) < least:
                raise ValueError(f"{name}={value!r} is too short. Pass a longer window.{hint}")
            return count
        if (count := whole_number(name, value, least, 2**31 - 1, hint)) % 2 == 0:
            raise ValueError(f"{name}={value!r} is even, but must be odd. Pass {count + 1}.")
        return count

    period, periodic = grid.period, isinstance(seasonal, str) and seasonal == "periodic"
    window = None if periodic else odd("seasonal", seasonal, grid.cycle, 3, ' Or pass "periodic".')
    trend, low_pass = (
        math.ceil(1.5 * period / (1 - 1.5 / (window or math.inf))) | 1,
        (period + 1) | 1,
    )
    rule = grid.cycle / period, period + 1, f" It must exceed the period, {period} steps."
    names = "seasonal_degree", "trend_degree", "low_pass_degree"
    return Season(
        period,
        window,
        trend if given.trend is None else odd("trend", given.trend, *rule),
        low_pass if given.low_pass is None else odd("low_pass", given.low_pass, *rule),
        *(whole_number(name, getattr(given, name), 0, 1) for name in names),
    )
