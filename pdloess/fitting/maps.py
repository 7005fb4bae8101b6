"""The strategies for stacks of maps: `Strategy.SHARED_MAPS` and `Strategy.MASKED_MAPS`."""

from collections.abc import Callable

import numpy as np

from ..engine.plan import MAPS
from ..engine.progress import tracked
from ..engine.segments import Array, slices
from ..engine.surface.smoother import SurfaceSmoother
from .layout import Chunk, Slots
from .problem import Batch
from .request import Request, finish
from .surfaces import Surfaces

#: The most values of maps that are fitted at once.
_STACK = 2**21


def run(request: Request, masked: bool) -> Array | None:
    """Fill `request.out` for the usual maps. Return the others' flat indices, or None for all."""
    if not request.out.size:
        return None
    if masked:
        return _run_masked(request)
    problem = request.problem
    patterns: dict[bytes, list[int]] = {}
    for cell, index in enumerate(np.ndindex(problem.cells)):
        patterns.setdefault(np.packbits(np.isfinite(problem.y[index])).tobytes(), []).append(cell)
    left = []
    for cells in patterns.values():
        if len(cells) == 1 or not _run_shared(request, np.array(cells)):
            left += cells
    return np.array(left, np.int64)


def _run_shared(request: Request, cells: Array) -> bool:
    """Fit maps that lack the same values. Return False if they have no targets."""
    problem = request.problem
    batch = Batch(problem, Chunk(cells[:1], slice(0, problem.layout.groups), problem.cells))
    targets = batch.targets(request.at)
    if not len(targets.points.x):
        return False
    curves = Surfaces(batch)
    placed = curves.place(targets.points, request.at is None, request.notes)

    def fit(maps: Array) -> Array:
        return curves.applied_to(maps).evaluate(placed, request.deriv)[0]

    _fill(request, cells, batch, targets, fit)
    return True


def _run_masked(request: Request) -> Array | None:
    """A radius gives all maps the same windows, in which a missing value has weight 0."""
    problem, notes = request.problem, request.notes
    options, batch = problem.options, problem.template
    targets = batch.targets(request.at)
    if not len(targets.points.x):
        return None
    assert options.metric is not None
    has_box = not options.metric.sphere and (request.at is not None or options.fill)
    window = options.window_for(batch.rows.counts)
    smoother = SurfaceSmoother(batch.rows, problem.method, window, options.metric)
    places = smoother.windows(targets.points).places[0]
    deriv = options.along + 1 if request.deriv else 0  # the predictor's number, counted from 1

    def fit(maps: Array) -> Array:
        seen = np.isfinite(maps)
        results = np.full((len(maps), len(targets.points.x)), np.nan)
        live = np.flatnonzero(seen.sum(axis=1) >= options.min_count)
        if len(live):
            y = np.where(seen, maps, np.nan)[live]
            results[live] = smoother.sheets[0].fit_maps(places, y, deriv)
        if has_box:
            _blank_outside(results, seen, live, batch.rows.predictors, targets.points.predictors)
        if request.at is not None:
            notes.asked = True
            notes.inside |= not np.isnan(results).all()
        return results

    _fill(request, np.arange(problem.cell_count), batch, targets, fit)
    return np.zeros(0, np.int64)


def _blank_outside(results: Array, seen: Array, live: Array, rows: Array, targets: Array) -> None:
    """Blank each live map's targets beyond the box of its own rows.

    `rows` and `targets` have the shape (predictors, points).
    """
    for own, wanted in zip(rows, targets):
        for side in (-1, 1):
            edge, beyond = side * own, side * wanted
            # A map with a row on the edge of all rows has no target beyond it, and is skipped.
            reaches = seen[:, edge == edge.max()].any(axis=1) & (beyond.max() <= edge.max())
            for j in live[~reaches[live]]:
                results[j, beyond > edge[seen[j]].max()] = np.nan


def _fill(
    request: Request, cells: Array, batch: Batch, targets: Slots, fit: Callable[[Array], Array]
) -> None:
    """Write `fit` of the batch's rows to the targets, for a few of the `cells` at a time."""
    problem, out = request.problem, request.out
    rows, places = batch.fitted.positions(), targets.positions()
    hides_missing = request.at is None and (request.minuend is not None or not problem.options.fill)
    size = max(_STACK // max(problem.y.shape[-1], out.shape[-1]) // MAPS, 1) * MAPS
    for part in tracked(parts := slices(len(cells), size), len(parts)):
        index = np.unravel_index(cells[part], problem.cells)
        maps, values = problem.y[index], np.full((len(index[0]), out.shape[-1]), np.nan)
        values[:, places] = fit(maps.take(rows, axis=1).astype(float, copy=False))
        minuend = None if request.minuend is None else request.minuend[index]
        finish(values, request.factor, minuend, maps if hides_missing else None)
        out[index] = values
