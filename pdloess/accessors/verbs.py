"""What the verbs do, whatever the container. `given` holds a call's arguments by name."""

from __future__ import annotations

from typing import Any

from ..errors import one_of
from ..fitted import Fit
from ..fronts.base import Front, Quantity
from ..options import Options
from ..statistics import smoothing

_FITTED = [Quantity("fitted", "level")]


def smooth(front: Front, given: dict[str, Any]) -> Any:
    front.configure(Options.read(given, front.axis))
    return front.each(smoothing.predict, _FITTED)[0]


def detrend(front: Front, given: dict[str, Any]) -> Any:
    kind = one_of("kind", given["kind"], ("additive", "multiplicative"))
    front.configure(Options.read(given, front.axis))
    if kind == "additive":
        return front.each(smoothing.residuals, [Quantity("residuals", "difference")])[0]
    return front.each(smoothing.ratios, [Quantity("ratios", "number")])[0]


def fit(front: Front, given: dict[str, Any]) -> Fit:
    front.configure(Options.read(given, front.axis), remember=True)
    front.prepare(smoothing.remember)
    return Fit(front)
