"""The strategies for cells that share their windows: `Strategy.SHARED` and `Strategy.MASKED`.

Both find the windows of one complete cell, the template, and then read all cells in place. They
know only the usual case and leave any other cell to the batches, so rare cases have one treatment.
"""

import copy
import math
from collections.abc import Callable

import numpy as np

from ..engine import threads
from ..engine.line.matrix import MatrixSmoother
from ..engine.line.smoother import Operator
from ..engine.line.windows import Radius, Windows
from ..engine.segments import Array
from ..engine.terms import Outcome, Wanted
from .curves import Curves
from .layout import Slots
from .notes import Notes
from .request import Request, finish
from .slabs import slabs

#: Takes y, the array for its local fits, and that for z if it is kept. Returns each cell's
#: `Outcome`.
type LocalFits = Callable[[Array, Array, Array | None], Array]

#: The values in one job for a thread. Setting a job up costs about as much as fitting 200,000.
_SLAB_VALUES = 2**21
#: A masked series is left if it has under this fraction of its rows, or if a typical window has
#: under this many rows for each term. Either may call for a warning.
_LEAST_PRESENT, _LEAST_ROWS_PER_TERM = 0.5, 4


class _SharedCurves(Curves):
    """The template's curves, whose local fits are those of the complete cells `y`."""

    y: Array

    def __init__(self, request: Request) -> None:
        super().__init__(request.problem.template)
        self.series, self.positions = request.problem.cell_count, self.batch.fitted.positions()
        self._operators: dict[tuple[int, int], tuple[Windows, Operator]] = {}

    def on(self, y: Array) -> _SharedCurves:
        other = copy.copy(self)
        other.y = y
        return other

    def operator(self, windows: Windows, deriv: int) -> Operator | None:
        """Return the curve or its derivative as a function of y, unless sharing it does not pay."""
        prior = self.batch.prior
        return self.smoother.share(windows, prior, self.series, deriv, math.factorial(deriv))

    def _fit(self, windows: Windows, deriv: int, variance: Array | bool) -> list[Array]:
        """Return the local fits at the ends of gaps or of series, as (cells..., windows)."""
        key = id(windows), deriv
        if key not in self._operators:
            operator = self.operator(windows, deriv) or MatrixSmoother(
                self.smoother, windows, self.batch.prior, deriv, math.factorial(deriv)
            )
            self._operators[key] = windows, operator  # holding the windows keeps their id unique
        out = np.empty((*self.y.shape[:-1], len(windows.x0)))
        self._operators[key][1].apply(self.y, self.positions, out, np.arange(out.shape[-1]))
        return [out]


def run(request: Request, masked: bool) -> Array | None:
    """Fill `request.out` for the usual cells. Return the others' flat indices, or None for all."""
    problem, at, deriv = request.problem, request.at, request.deriv
    targets = problem.template.targets(at)
    if not len(targets.points.x):
        return None
    curves, notes = _SharedCurves(request), Notes()
    placed = curves.place(targets.points, at is None, notes)
    places = targets.positions()
    if masked:
        found = _masked_fits(curves, problem.options.rounds)
    else:
        found = _shared_fits(curves, placed.windows, places, deriv)
    if found is None:
        return None
    local_fits, most_cells = found
    bridges = [one.moved(places) for one in curves.bridges(placed.windows, deriv)]
    placed = placed.moved(places)
    if len(placed.outside):
        _ = curves.end_windows  # once, and not for each slab
    unplaced = np.setdiff1d(np.arange(request.out.shape[-1]), places, assume_unique=True)
    hides_missing = _hides_missing(request, targets)
    outcome = np.zeros_like(problem.y, np.int8, shape=(*problem.cells, 1))
    given = {"minuend": request.minuend, "z": request.z}
    arrays = {"y": problem.y, "out": request.out, "outcome": outcome}
    arrays |= {name: array for name, array in given.items() if array is not None}

    def fit_slab(views: list[Array]) -> None:
        slab = dict(zip(arrays, views))
        y, out, minuend = slab["y"], slab["out"], slab.get("minuend")
        # A difference must be taken before the curve is rounded to single precision.
        in_place = out.dtype == np.float64 or (minuend is None and request.factor == 1)
        values = out if in_place else np.empty_like(out, np.float64)
        slab["outcome"][..., 0] = local_fits(y, values, slab.get("z"))
        curves.on(y).complete([values], placed, bridges, deriv)
        values[..., unplaced] = np.nan
        if len(placed.outside):  # extrapolation has given even empty cells a slope
            values[slab["outcome"][..., 0] == Outcome.EMPTY] = np.nan
        finish(values, request.factor, minuend, y if hides_missing else None)
        if not in_place:
            out[...] = values

    # Cells that are left may hold anything.
    with np.errstate(over="ignore", invalid="ignore"):
        threads.run(fit_slab, slabs(list(arrays.values()), most_cells), problem.options.workers)
    if (outcome == Outcome.DONE).any():
        request.notes.add_from_x(notes)
    return np.flatnonzero(outcome == Outcome.LEFT)


def _hides_missing(request: Request, targets: Slots) -> bool:
    """Return whether rows without weight have results that a missing y must make NaN."""
    # `Batch.targets` returns the fitted rows themselves unless there are other targets.
    has_weightless = targets is not request.problem.template.fitted
    fills = request.problem.options.fill and request.minuend is None
    return request.at is None and has_weightless and not fills


def _shared_fits(
    curves: _SharedCurves, windows: Windows, places: Array, deriv: int
) -> tuple[LocalFits, int] | None:
    """Return the local fits of complete cells and how many to take at once, or None to decline."""
    operator = curves.operator(windows, deriv)
    if operator is None:
        return None

    def local_fits(y: Array, out: Array, z: Array | None) -> Array:
        return operator.apply(y, curves.positions, out, places)

    # Small data are still cut in two, for two threads.
    cells = min(_SLAB_VALUES // max(len(curves.positions), len(places)), curves.series // 2 + 1)
    return local_fits, max(cells, operator.least_series)


def _masked_fits(curves: _SharedCurves, iterations: int) -> tuple[LocalFits, int] | None:
    """Like `_shared_fits`, for cells with gaps or robustness iterations."""
    options, rows, windows = curves.options, curves.rows, curves.regression.windows
    typical = rows.median(windows.hi - windows.lo + 0.0).min()
    if typical <= _LEAST_ROWS_PER_TERM * (options.degree + 1) or windows.flat.any():
        return None
    from ..engine.line.masked import MaskedSmoother

    # Nearest neighbours would move if a row were missing.
    present = _LEAST_PRESENT if isinstance(options.window, Radius) else 1.0
    variant, least = curves.smoother.variant(Wanted()), math.ceil(present * len(rows.x))
    smoother = MaskedSmoother(curves.positions, rows, windows, variant, iterations, least)
    return smoother.apply, smoother.series_per_job(curves.series)
