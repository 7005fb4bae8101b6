"""The options of a decomposition, checked against its grid."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..engine.segments import Array
from ..spec.axis import Axis
from ..spec.checks import whole_number
from ..spec.options import Length, read_rounds
from .grid import Grid
from .passes import Season, Settings

ROBUST_ROUNDS = 15


class Request(NamedTuple):
    """The keyword arguments of ``decompose``, as they were given."""

    period: Length | Sequence[Length] | None
    seasonal: int | str | Sequence[int | str] | None
    trend: int | None
    low_pass: int | None
    seasonal_degree: int
    trend_degree: int
    low_pass_degree: int
    robust: bool | int
    passes: int | None
    workers: int | None


def read_settings(given: Request, grid: Grid, axis: Axis) -> tuple[list[Length], Settings]:
    """The periods as they were given, from the shortest up, and the settings for those."""
    rounds = read_rounds(given.robust, ROBUST_ROUNDS)
    passes = whole_number(
        "passes", (2 if rounds else 5) if given.passes is None else given.passes, 1
    )
    periods = [grid.infer_period()] if given.period is None else _listed(given.period)
    counts = [grid.steps_in(period, axis) for period in periods]
    if not counts or len(set(counts)) < len(counts):
        raise ValueError(f"period={given.period!r} is empty or has repeats. Pass each period once.")
    order = np.argsort(counts)
    windows = _seasonal_windows(given.seasonal, order)
    seasons = tuple(_season(counts[j], windows[j], given) for j in order)
    return [periods[j] for j in order], Settings(seasons, passes, rounds)


def _listed(value: object) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | np.ndarray) else [value]


def _seasonal_windows(seasonal: object, order: Array) -> list[Any]:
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


def _season(period: int, seasonal: object, given: Request) -> Season:
    periodic = isinstance(seasonal, str) and seasonal == "periodic"
    window = None if periodic else _odd("seasonal", seasonal, 3, ' Or pass "periodic".')
    defaults = {
        "trend": math.ceil(1.5 * period / (1 - 1.5 / (window or math.inf))) | 1,
        "low_pass": (period + 1) | 1,
    }
    hint = f" It must exceed the period, {period}."
    trend, low_pass = (
        default
        if getattr(given, name) is None
        else _odd(name, getattr(given, name), period + 1, hint)
        for name, default in defaults.items()
    )
    names = "seasonal_degree", "trend_degree", "low_pass_degree"
    return Season(
        period, window, trend, low_pass, *(whole_number(n, getattr(given, n), 0, 1) for n in names)
    )


def _odd(name: str, value: Any, least: int, hint: str) -> int:
    if whole_number(name, value, least, 2**31 - 1, hint) % 2 == 0:
        raise ValueError(f"{name}={value!r} is even, but must be odd. Pass {value + 1}.")
    return int(value)
