"""Curves of several predictors, and maps that share their solve."""

from __future__ import annotations

import copy
from collections.abc import Callable
from functools import partial
from math import comb

import numpy as np

from ..engine.line.windows import Nearest, Radius
from ..engine.progress import tracked
from ..engine.segments import Array, Points, slices
from ..engine.surface.local import MAPS
from ..engine.surface.smoother import SurfaceSmoother
from ..engine.terms import Wanted
from .curves import Curves, Placed
from .layout import Chunk, Layout
from .notes import Notes
from .problem import Batch, Problem
from .sharing import Wish

#: The most values of maps that are fitted at once.
_STACK = 2**21


class Surfaces(Curves):
    def place(
        self, targets: Points, own: bool, notes: Notes | None = None, lenient: bool = False
    ) -> Placed:
        rows, options, none = self.rows, self.options, np.zeros(0, np.int64)
        assert options.metric is not None
        blank = none
        if targets is not rows and not options.metric.sphere:
            given, targets = targets.predictors, copy.copy(targets)
            box = ([targets.each(end(x)) for x in rows.predictors] for end in (rows.min, rows.max))
            targets.predictors = np.clip(given, *map(np.array, box))
            if options.extrapolate is None:
                blank = np.flatnonzero((targets.predictors != given).any(axis=0))
        if notes is not None and own:
            self.note_fit(notes)
        elif notes is not None:
            notes.asked, notes.inside = True, notes.inside or len(blank) < len(targets.x)
        windows = self.regression.windows if targets is rows else self.smoother.windows(targets)
        return Placed(windows, blank, none, none, np.zeros(0), none)

    def note_fit(self, notes: Notes) -> None:
        """Note robust fits that reject too much, and windows that only repeat the data."""
        self._note_rejections(notes)
        if isinstance(self.window, Nearest):
            degree = self.options.degree
            terms = comb(degree + len(self.rows.predictors), degree)
            notes.repeating.update(self.batch.groups_of(self.window.k <= terms + 1))

    def evaluate(
        self, placed: Placed, deriv: int = 0, variance: Array | bool = False
    ) -> list[Array]:
        wanted = Wanted(deriv and self.options.along + 1, variance=variance is not False)
        local = self.regression.fit(
            placed.windows, wanted, None if isinstance(variance, bool) else variance
        )
        results = [local.value, np.sqrt(local.variance)] if wanted.variance else [local.value]
        for result in results:
            result[..., placed.blank] = np.nan
        return results


def share(
    problem: Problem, at: Layout | None, notes: Notes, wish: Wish, out: Array
) -> Array | None:
    """Fill `out` for the maps that lack the same values as others, and return the rest."""
    layouts, deriv = [problem.layout, at or problem.layout], wish.deriv
    alike = all(array.ndim == 1 for layout in layouts for array in layout.arrays())
    if not (alike and problem.options.is_linear and problem.cell_count > 1 and out.size):
        return None
    y = problem.y
    masks: dict[bytes, list[int]] = {}
    for cell, index in enumerate(np.ndindex(problem.cells)):
        masks.setdefault(np.packbits(np.isfinite(y[index])).tobytes(), []).append(cell)
    rest = [cells[0] for cells in masks.values() if len(cells) == 1]
    for cells in (np.array(cells) for cells in masks.values() if len(cells) > 1):
        batch = Batch(problem, Chunk(cells[:1], slice(0, problem.layout.groups), problem.cells))
        targets = batch.targets(at)
        if not len(targets.points.x):
            rest.extend(cells)
            continue
        curves = Surfaces(batch)
        placed = curves.place(targets.points, at is None, notes)
        fit = partial(_apply, curves, placed, deriv)
        _stacked(problem, cells, batch.fitted.positions(), targets.positions(), fit, wish, out)
    if len(rest) >= MAPS and _with_masks(problem, np.array(rest), at, notes, wish, out):
        rest = []
    return np.array(rest, np.int64)


def _apply(curves: Surfaces, placed: Placed, deriv: int, maps: Array) -> Array:
    return curves.applied_to(maps).evaluate(placed, deriv)[0]


def _with_masks(
    problem: Problem, cells: Array, at: Layout | None, notes: Notes, wish: Wish, out: Array
) -> bool:
    """A radius gives all maps the same windows, in which a missing value has weight 0."""
    options, method, metric = problem.options, problem.method, problem.options.metric
    assert metric is not None
    fixed = isinstance(options.window, Radius) and metric.scales and max(metric.scales) < np.inf
    plain = problem.layout.codes is None and problem.weights is None and not options.extrapolate
    if not (fixed and plain and method.compiled and method.polynomial):
        return False
    batch = problem.template
    targets = batch.targets(at)
    if not len(targets.points.x):
        return False
    smoother = SurfaceSmoother(batch.rows, method, options.window_for(batch.rows.counts), metric)
    places, x = smoother.windows(targets.points).places[0], targets.points.predictors

    def fit(maps: Array) -> Array:
        seen, results = np.isfinite(maps), np.full((len(maps), x.shape[1]), np.nan)
        live = np.flatnonzero(seen.sum(axis=1) >= options.min_count)
        if len(live):
            y, deriv = np.where(seen, maps, np.nan)[live], wish.deriv and options.along + 1
            results[live] = smoother.sheets[0].fit_maps(places, y, deriv)
        if at is None and not options.fill:
            return np.where(seen, results, np.nan)
        for own, wanted in () if metric.sphere else zip(batch.rows.predictors, x):
            for side in (-1, 1):
                edge, beyond = side * own, side * wanted
                reaches = seen[:, edge == edge.max()].any(axis=1) & (beyond.max() <= edge.max())
                for j in live[~reaches[live]]:
                    results[j, beyond > edge[seen[j]].max()] = np.nan
        notes.asked, notes.inside = True, notes.inside or at is None or not np.isnan(results).all()
        return results

    _stacked(problem, cells, batch.fitted.positions(), targets.positions(), fit, wish, out)
    return True


def _stacked(
    problem: Problem,
    cells: Array,
    rows: Array,
    places: Array,
    fit: Callable[[Array], Array],
    wish: Wish,
    out: Array,
) -> None:
    """Write `fit` of the `rows` of a few maps at a time to their `places`."""
    size = max(_STACK // max(problem.y.shape[-1], out.shape[-1]) // MAPS, 1) * MAPS
    for part in tracked(parts := slices(len(cells), size), len(parts)):
        index = np.unravel_index(cells[part], problem.cells)
        maps, results = problem.y[index], np.full((len(index[0]), out.shape[-1]), np.nan)
        results[:, places] = fit(maps.take(rows, axis=1).astype(float, copy=False))
        if wish.subtract:
            results = np.where(np.isfinite(maps), maps - results, np.nan)
        out[index] = results * wish.factor
