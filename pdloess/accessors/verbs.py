"""What the verbs do, whatever the container. `given` holds a call's arguments by name."""

from __future__ import annotations

from typing import Any

from ..containers.base import Container, Quantity, Roles
from ..containers.running import run
from ..errors import one_of
from ..fitted import Fit
from ..options import Options
from ..statistics import smoothing


def roles(given: dict[str, Any]) -> Roles:
    return Roles(*(given.get(name) for name in Roles._fields))


def _each(task: Any, container: Container, given: Any, quantity: Quantity) -> Any:
    site = container.site()
    results = run(task, container, Options.read(given, container.axis), site, [quantity])
    return site.label([arrays[0] for arrays in results], quantity)


def smooth(container: Container, given: dict[str, Any]) -> Any:
    return _each(smoothing.predict, container, given, Quantity("fitted", "level"))


def detrend(container: Container, given: dict[str, Any]) -> Any:
    if one_of("kind", given["kind"], ("additive", "multiplicative")) == "additive":
        return _each(
            smoothing.residuals, container, given, Quantity("residuals", "difference", "residual")
        )
    return _each(
        smoothing.ratios, container, given, Quantity("ratios", "number", "ratio to the trend")
    )


def fit(container: Container, given: dict[str, Any]) -> Fit:
    return Fit(container, Options.read(given, container.axis))
