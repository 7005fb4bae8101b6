"""Running a task on each variable of a container, now or lazily."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pandas as pd

from ..engine import progress
from ..engine.segments import Array
from ..fitting import smoothing
from ..fitting.description import Call, Work, with_engine
from ..fitting.layout import is_lazy
from ..fitting.problem import Notes, State, Task
from ..fitting.tasks import attempt
from ..spec.options import Options
from ..spec.settings import get_option
from ..spec.values import float_dtype
from .base import Container, Quantity, Site

_PLAIN = Work()


def labelled[Like, Table](
    task: Task,
    container: Container[Like, Table],
    options: Options,
    quantity: Quantity,
    at: object = None,
    states: Sequence[State | None] = (),
    work: Work = _PLAIN,
) -> Like:
    """The one result of a task, labelled like the input or like `at`."""
    site = container.site(at)
    if not options.quantiles:
        results = run(task, container, options, site, [quantity], states, work=work)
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
    work: Work = _PLAIN,
) -> list[list[Array]]:
    """For each variable, an array for each quantity. `states` are those of an earlier fit.

    It warns, unless notes are being `gathered`.
    """
    progress.begin(get_option("progress"))
    solved = bool(states) and (states[0] is not None or not options.metric)
    notes, results, probed = gathered or Notes(fitting=not solved), [], False
    calls = [Call(*variable, at) for variable, at in zip(container.variables, site.targets)]
    # Lazy blocks may run in other processes, so each of them settles its own engine.
    in_memory = [call for call in calls if not _is_lazy(call)]
    settled = with_engine(options, in_memory, work._replace(is_solved=solved))
    for j, call in enumerate(calls):
        if not _is_lazy(call):
            results.append(attempt(task, call, settled, notes, states[j] if states else None))
            continue
        from . import lazy

        probed = probed or probe(task, call, options, work, notes)
        dtypes = [q.dtype or float_dtype(call.y.dtype) for q in quantities]
        results.append(lazy.apply(task, call, options, work, site.length, dtypes))
    if gathered is not None:
        return results
    shared = container.variables[0].layout.shared
    notes.report(
        options,
        lambda: container.groups,
        (lambda j: container.stamps().text(j)) if shared else None,
    )
    return results


def _is_lazy(call: Call) -> bool:
    return is_lazy(call.y, *call.layout.arrays(), *(call.at.arrays() if call.at else ()))


def probe(task: Task, call: Call, options: Options, work: Work, notes: Notes) -> bool:
    """Lazy data cannot be looked at, so note what x alone implies for a complete series."""
    layout, at = call.layout.for_one_cell(), call.at and call.at.for_one_cell()
    if layout is None or (call.at is not None and at is None):
        return False
    complete = Call(np.ones(layout.length), layout, at)
    attempt(task, complete, with_engine(options, [complete], work), notes)
    return True


def solve(container: Container, options: Options) -> list[State | None]:
    """Fit each variable that is in memory, for each quantile in turn."""
    progress.begin(get_option("progress"))
    notes, probed = Notes(), False
    calls = [Call(*variable) for variable in container.variables]
    if options.metric and options.is_linear:  # a grid may be all that is wanted
        return [None] * len(calls)
    settled = with_engine(options, [call for call in calls if not _is_lazy(call)], _PLAIN)
    states: list[State | None] = []
    for one, call in product(options.each(), calls):
        if not _is_lazy(call):
            own = replace(one, engine=settled.engine)
            states.append(attempt(smoothing.solve, call, own, notes))
            continue
        if not options.metric:
            probed = probed or probe(smoothing.predict, call, one, _PLAIN, notes)
        states.append(None)
    notes.report(options, lambda: container.groups)
    return states
