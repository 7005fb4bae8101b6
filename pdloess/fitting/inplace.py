"""Short cuts for cubes whose cells each need a solve of their own, for gaps or robust rounds.

A kernel takes cells from start to finish, without batches. It leaves any that are out of the
ordinary, so the general route has the only word on rare cases and warnings.
"""

from __future__ import annotations

import numpy as np

from ..engine.line.windows import Nearest, Radius
from ..engine.robustness import FEW_ROUNDS
from ..engine.routes import Route
from ..engine.segments import Array
from ..engine.terms import Variant, Wanted
from ..spec.options import Auto
from .problem import Problem
from .robust import smoother_for

#: `one_by_one` takes seconds to compile, and saves milliseconds on fewer values.
MANY_VALUES = 2**20


def _is_ordinary(problem: Problem, cells: int) -> bool:
    options = problem.options
    others = options.seasons, options.family, options.quantile, options.period, options.fill
    plain = not any(others) and problem.weights is None and not isinstance(options.window, Auto)
    if not (plain and options.min_count == 1 and problem.may_share(problem.method, cells)):
        return False
    return problem.method.polynomial and len(problem.template.y) > 0


def stacked(problem: Problem, subtract: bool, out: Array, z: Array | None) -> Array | None:
    """Fill `out` and `z` if cells share their windows but not their weights. Returns those left."""
    options = problem.options
    fixed = isinstance(options.window, Radius)
    if not (fixed or options.rounds) or options.rounds > FEW_ROUNDS:
        return None
    solved = options.rounds > 0 and problem.state is not None
    if solved or not _is_ordinary(problem, problem.cell_count):
        return None
    # Sparse series may need a warning, which takes their own windows.
    least, present, template = 0.5 if fixed else 1.0, problem.present, problem.template
    served = (present >= least) & ((present < 1) | (options.rounds > 0))
    if np.count_nonzero(served) <= np.count_nonzero(present) / (2 if options.rounds else 3):
        return None
    smoother = smoother_for(template, options.window_for(template.rows.counts))
    windows = smoother.windows(template.rows)
    narrowest = template.rows.median(windows.hi - windows.lo + 0.0).min()
    if narrowest <= 4 * (options.degree + 1) or windows.flat.any():
        return None
    from ..engine.line import masked

    plan = masked.Plan(options.rounds, int(np.ceil(least * len(template.y))), float(subtract))
    rows = template.fitted.positions(), template.rows, windows
    variant = smoother.variant(Wanted())
    return np.flatnonzero(masked.smooth(problem.y, out, z, *rows, variant, plan, options.workers))


def one_by_one(problem: Problem, subtract: bool, out: Array, cells: Array | None) -> Array | None:
    """Fill `out` for the `cells`, or all, if gaps give each its own windows. Returns those left."""
    options, count = problem.options, problem.cell_count if cells is None else len(cells)
    if options.rounds or not options.center or isinstance(options.window, Radius):
        return cells
    if problem.y.size < MANY_VALUES or not _is_ordinary(problem, count):
        return cells
    template, method = problem.template, problem.method
    longest = int(template.rows.counts.max())
    window = options.window_for(np.arange(longest + 1))
    assert isinstance(window, Nearest)
    sweeps = [method.route(longest, k) is Route.SWEEP for k in range(min(longest, 64) + 1)]
    neighbors = window.k * np.take(sweeps, window.k, mode="clip")
    shortest = (problem.present[problem.present > 0] * template.rows.counts.min()).astype(int)
    complete = cells is None and np.mean(problem.present == 1) > 0.5  # batches stack those
    if window.stretch > 1 or complete or 2 * np.count_nonzero(neighbors[shortest]) <= len(shortest):
        return cells
    from ..engine.line import gappy

    cells = np.arange(count) if cells is None else cells
    rows = template.fitted.positions(), template.rows, neighbors
    variant = Variant(method.kernel, method.degree, False)  # type: ignore[arg-type]
    return cells[gappy.smooth(problem.y, out, cells, *rows, variant, subtract, options.workers)]
