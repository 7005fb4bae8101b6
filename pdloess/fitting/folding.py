"""`Strategy.FOLDED`: a long, complete and evenly spaced series as a stack of segments.

Away from its ends all windows are alike, so overlapping segments can share one solve as the cells
of a cube do. The two ends are fitted on their own.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..engine.line.windows import Radius
from ..engine.plan import FOLD_SEGMENTS
from ..engine.segments import Array, slices
from ..spec.options import Count
from .layout import Layout
from .notes import Notes
from .problem import Problem
from .request import Request

#: If the series is long enough, a segment has this many margins and at least this many rows.
_MARGINS, _LEAST_ROWS = 8, 256
#: Steps between floats may differ by this fraction, which is far below the stated accuracy.
_SLACK = 2e-10
#: x is checked this many steps at a time, so that an uneven one is soon turned down.
_STEPS_AT_ONCE = 2**16


def is_even(request: Request) -> bool:
    """Return whether each cell is one complete series, fitted at its own evenly spaced x."""
    problem = request.problem
    layout, options, x = problem.layout, problem.options, problem.layout.x
    others = request.at, layout.codes, layout.weights, options.period, x.rest
    if any(other is not None for other in others) or options.min_count > 1 or not layout.shared:
        return False
    step = x.whole[1] - x.whole[0]
    if not (0 < step < np.inf and x.whole[-1] > x.whole[0]):
        return False
    for part in slices(layout.length - 1, _STEPS_AT_ONCE):
        steps = x.whole[1:][part] - x.whole[part]
        is_usual = (
            np.abs(steps - step) <= _SLACK * step if steps.dtype.kind == "f" else steps == step
        )
        if not is_usual.all():
            return False
    with np.errstate(over="ignore", invalid="ignore"):  # a sum that overflows only forgoes the fold
        return bool(np.isfinite(problem.y.sum()))


def run(request: Request, evaluate: Callable[[Request], object]) -> None:
    """Fill `request.out`, by calling `evaluate` on the segments and on each end."""
    y, x, options = request.problem.y, request.problem.layout.x, request.problem.options
    length = y.shape[-1]
    window = options.window_for(np.array([length]))
    # The margin is how far a window can reach, in rows.
    if isinstance(window, Radius):
        margin = int(window.h / (x.whole[1] - x.whole[0]).item() / x.length) + 2
    else:
        margin = int(window.k[0]) // (1 + options.center) + 2
        options = replace(options, window=Count(int(window.k[0])))
    size = min(max(_MARGINS * margin, _LEAST_ROWS), (length - 2 * margin) // FOLD_SEGMENTS)
    stop = margin + (length - 2 * margin) // size * size

    def piece(rows: Array) -> Problem:
        return Problem(rows, Layout(x.map(lambda whole: whole[: rows.shape[-1]])), options)

    def middles(array: Array, writeable: bool = False) -> Array:
        views = sliding_window_view(array[..., margin:stop], size, -1, writeable=writeable)
        return views[..., ::size, :]

    # Each end is fitted with two margins to spare, since its first windows reach that far. The
    # results for those spare rows are wrong, and the segments overwrite them.
    minuend = request.minuend
    for part in (slice(3 * margin), slice(stop - 2 * margin, None)):
        own = None if minuend is None else minuend[..., part]
        evaluate(
            request._replace(problem=piece(y[..., part]), out=request.out[..., part], minuend=own)
        )
    segments = sliding_window_view(y, size + 2 * margin, axis=-1)[..., ::size, :]
    evaluate(
        request._replace(
            problem=piece(segments),
            at=Layout(x.map(lambda whole: whole[margin : margin + size])),
            notes=Notes(),
            out=middles(request.out, writeable=True),
            minuend=None if minuend is None else middles(minuend),
        )
    )
