"""Running a task on each variable of a container, now or lazily."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import combinations, product

import numpy as np
import pandas as pd

from ..engine import progress
from ..engine.segments import Array
from ..fitting import smoothing
from ..fitting.layout import Layout, is_lazy
from ..fitting.pooling import pose
from ..fitting.problem import Notes, State, Task, attempt
from ..spec.options import Options
from ..spec.settings import get_option
from ..spec.values import float_dtype
from .base import Container, Like, Quantity, Site, Table, Variable


def labelled(
    task: Task,
    container: Container[Like, Table],
    options: Options,
    quantity: Quantity,
    at: object = None,
    states: Sequence[State | None] = (),
) -> Like:
    """The one result of a task, labelled like the input or like `at`."""
    site = container.site(at)
    if not options.quantiles:
        results = run(task, container, options, site, [quantity], states)
        return site.label([arrays[0] for arrays in results], quantity)
    count, notes = len(container.variables), Notes(fitting=not states)
    curves = [
        [a[0] for a in run(task, container, one, site, [quantity], states[j * count :], notes)]
        for j, one in enumerate(options.each())
    ]
    notes.report(options, lambda: container.groups)
    if not quantity.deriv:
        # Sorting by exchanges works on lazy arrays too. Residuals fall as the quantile rises.
        order = np.argsort(options.quantiles)[:: 1 if quantity.role == "level" else -1]
        for i, j in combinations(order, 2):
            pair = curves[i], curves[j]
            curves[i], curves[j] = list(map(np.minimum, *pair)), list(map(np.maximum, *pair))
    keys = pd.Index(options.quantiles, name="quantile")
    return site.stack([site.label(arrays, quantity) for arrays in curves], keys)


def run(
    task: Task,
    container: Container,
    options: Options,
    site: Site,
    quantities: Sequence[Quantity],
    states: Sequence[State | None] = (),
    gathered: Notes | None = None,
) -> list[list[Array]]:
    """For each variable, an array for each quantity. `states` are those of an earlier fit.

    It warns, unless notes are being `gathered`.
    """
    progress.begin(get_option("progress"))
    solved = states and (states[0] is not None or not options.metric)
    notes, results, probed = gathered or Notes(fitting=not solved), [], False
    for j, (variable, at) in enumerate(zip(container.variables, site.targets)):
        y, layout = variable
        if not is_lazy(y, *layout.arrays(), *(at.arrays() if at else ())):
            problem = pose(y, layout, options, states[j] if states else None)
            results.append(attempt(task, problem, at, notes))
            continue
        from . import lazy

        probed = probed or probe(task, variable, options, at, notes)
        dtypes = [q.dtype or float_dtype(y.dtype) for q in quantities]
        results.append(lazy.apply(task, variable, options, at, site.length, dtypes))
    if gathered is not None:
        return results
    shared = container.variables[0].layout.shared
    notes.report(
        options,
        lambda: container.groups,
        (lambda j: container.stamps().text(j)) if shared else None,
    )
    return results


def probe(
    task: Task, variable: Variable, options: Options, at: Layout | None, notes: Notes
) -> bool:
    """Lazy data cannot be looked at, so note what x alone implies for a complete series."""
    layouts = [variable.layout.for_one_cell(), *([at.for_one_cell()] if at else [])]
    if layouts[0] is None or None in layouts:
        return False
    y = np.ones(layouts[0].length)
    attempt(task, pose(y, layouts[0], options), layouts[1] if at else None, notes)
    return True


def solve(container: Container, options: Options) -> list[State | None]:
    """Fit each variable that is in memory, for each quantile in turn."""
    progress.begin(get_option("progress"))
    notes, probed = Notes(), False
    states: list[State | None] = []
    for one, variable in product(options.each(), container.variables):
        lazy = is_lazy(variable.y, *variable.layout.arrays())
        if one.metric and (lazy or one.is_linear):  # a grid may be all that is wanted
            states.append(None)
        elif lazy:
            probed = probed or probe(smoothing.predict, variable, one, None, notes)
            states.append(None)
        else:
            states.append(attempt(smoothing.solve, pose(*variable, one), None, notes))
    notes.report(options, lambda: container.groups)
    return states
