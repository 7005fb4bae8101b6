"""Describing a call in the terms that `engine.plan` decides by, and settling its engine."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ..engine import plan
from ..engine.account import account
from ..engine.compiler import CompilerError
from ..engine.kernels import PolynomialKernel
from ..engine.line.windows import Radius
from ..engine.plan import Description, Model
from ..engine.robustness import FEW_ROUNDS
from ..engine.segments import Array
from ..spec.checks import warn
from ..spec.options import Auto, Options
from .layout import Layout

#: How many cells are looked at.
_SAMPLE = 31
#: About how many more fits it takes to find a season, and to choose a span.
_SEASON_FITS, _AUTO_FITS = 4, 20


class Work(NamedTuple):
    """What a task does, beyond what its options say."""

    #: It finds standard errors.
    has_errors: bool = False
    #: A `Fit` has found its windows, robustness weights and season already.
    is_solved: bool = False
    #: It is a decomposition, which smooths the rows this many times.
    stl_fits: int = 0


class Call(NamedTuple):
    """The data of one variable, and where results are wanted."""

    y: Array
    layout: Layout
    at: Layout | None = None


def with_engine(options: Options, calls: Sequence[Call], work: Work) -> Options:
    """Return the options with "numba" or "numpy" as their engine. The account is charged for it."""
    engine = options.engine if isinstance(options.kernel, PolynomialKernel) else "numpy"
    values = sum(call.y.size for call in calls)
    try:
        engine = account.choose_engine(engine, values, (describe(c, options, work) for c in calls))
    except CompilerError as error:
        return without_numba(options, error)
    return options if engine == options.engine else replace(options, engine=engine)


def without_numba(options: Options, error: CompilerError) -> Options:
    """Warn that Numba has failed, and return the options for going on in NumPy."""
    account.is_broken = True
    warn(
        "Numba failed, so fits run in NumPy, which is about 25 times slower. Reinstall or "
        f"change the version of Numba. The error was {str(error)[:300]}"
    )
    return replace(options, engine="numpy")


def describe(call: Call, options: Options, work: Work) -> Description:
    """Return the description of a call. Whether its x is even is left for `folding` to find."""
    y, layout, at = call
    arrays = [*layout.arrays(), *([] if at is None else at.arrays())]
    iterations = 0 if work.is_solved else options.rounds
    fits = work.stl_fits or 1 + iterations
    if not work.is_solved:
        fits += _SEASON_FITS * bool(options.seasons) + _AUTO_FITS * isinstance(options.window, Auto)
    description = Description(
        model=_model(options, work),
        kernel=options.kernel,
        degree=options.degree,
        cells=math.prod(y.shape[:-1]),
        rows=layout.length,
        targets=(at or layout).length,
        window=_window_rows(layout, options),
        has_radius=isinstance(options.window, Radius),
        fits=fits,
        iterations=iterations,
        is_linear=options.is_linear,
        has_errors=work.has_errors,
        cells_are_alike=all(array.ndim == 1 for array in arrays),
        allows_masking=_allows_masking(call, options, work),
    )
    if description.cells < plan.LEAST_CELLS or not description.cells_are_alike or not y.size:
        return description
    return _with_sample(description, y, layout)


def _model(options: Options, work: Work) -> Model:
    if work.stl_fits:
        return Model.STL
    if options.metric:
        return Model.SURFACE
    if options.family:
        return Model.FAMILY
    return Model.LEAST_SQUARES if options.quantile is None else Model.QUANTILE


def _window_rows(layout: Layout, options: Options) -> int:
    """Return about how many rows a window holds in the longest series."""
    _, offsets, x = layout.sorted
    sizes = offsets[1:] - offsets[:-1]
    rows = int(sizes.max(initial=0))
    if not (isinstance(options.window, Radius) and layout.shared and rows and not options.metric):
        return options.most_rows(rows)
    longest = sizes.argmax()
    first, last = (float(x.whole[row]) for row in (offsets[longest], offsets[longest + 1] - 1))
    width = 2 * options.window.h if options.center else options.window.h
    extent = (last - first) * x.length
    return rows if width >= extent else int(rows * width / extent) + 1


def _allows_masking(call: Call, options: Options, work: Work) -> bool:
    """Return whether the call uses only options that the masked strategies know."""
    if call.layout.weights is not None or work.stl_fits:
        return False
    if options.metric:
        scales = options.metric.scales
        has_fixed_metric = scales is not None and max(scales) < np.inf
        is_plain = call.layout.codes is None and not options.extrapolate
        return isinstance(options.window, Radius) and has_fixed_metric and is_plain
    others = options.seasons, options.family, options.quantile, options.period, options.fill
    if any(others) or options.min_count > 1 or isinstance(options.window, Auto):
        return False
    if options.rounds > FEW_ROUNDS or (options.rounds and work.is_solved):
        return False
    return call.at is None


def _with_sample(description: Description, y: Array, layout: Layout) -> Description:
    """Return the description with the fields that tell how full a sample of the cells is."""
    shape = y.shape[:-1]
    count = math.prod(shape)
    cells = np.unravel_index(np.linspace(0, count - 1, min(_SAMPLE, count)).astype(int), shape)
    counted = np.ones(layout.length, bool) if layout.weights is None else layout.weights > 0
    order = layout.sorted.order
    rows = np.flatnonzero(counted) if order is None else order[counted[order]]
    seen = np.isfinite(y[cells])[:, rows]
    present = np.count_nonzero(seen, axis=1) / max(len(rows), 1)
    same_gaps = 1.0
    if description.model is Model.SURFACE:
        patterns = Counter(np.packbits(pattern).tobytes() for pattern in seen)
        same_gaps = sum(size for size in patterns.values() if size > 1) / len(seen)
    return description._replace(
        complete=float(np.mean(present == 1)),
        half_full=float(np.mean(present >= 0.5)),
        empty=float(np.mean(present == 0)),
        same_gaps=same_gaps,
    )
