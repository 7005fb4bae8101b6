"""Running a task on each variable of a container, now or lazily."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..engine.segments import Array
from ..fitting import smoothing
from ..fitting.layout import Layout, is_lazy
from ..fitting.pooling import pose
from ..fitting.problem import Notes, State, Task, attempt
from ..spec.options import Options
from ..spec.values import float_dtype
from .base import Container, Like, Quantity, Site, Table, Variable


def labelled(
    task: Task,
    container: Container[Like, Table],
    options: Options,
    quantities: Sequence[Quantity],
    at: object = None,
    states: Sequence[State | None] = (),
) -> list[Like]:
    """Each result of a task on its own, labelled like the input or like `at`."""
    site = container.site(at)
    results = run(task, container, options, site, quantities, states)
    return [site.label(arrays, quantity) for arrays, quantity in zip(zip(*results), quantities)]


def run(
    task: Task,
    container: Container,
    options: Options,
    site: Site,
    quantities: Sequence[Quantity],
    states: Sequence[State | None] = (),
) -> list[list[Array]]:
    """For each variable, an array for each quantity. `states` are those of an earlier fit."""
    notes, results, probed = Notes(fitting=not states), [], False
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
    """Fit each variable that is in memory."""
    notes, probed = Notes(), False
    states: list[State | None] = []
    for variable in container.variables:
        if is_lazy(variable.y, *variable.layout.arrays()):
            probed = probed or probe(smoothing.predict, variable, options, None, notes)
            states.append(None)
        else:
            states.append(attempt(smoothing.solve, pose(*variable, options), None, notes))
    notes.report(options, lambda: container.groups)
    return states
