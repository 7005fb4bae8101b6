"""``group_window``: groups, such as days of the year, that borrow rows from their neighbours."""

from itertools import pairwise

import numpy as np

from ..engine.kernels import KERNELS
from ..engine.line.windows import MAX_ROWS, Radius
from ..engine.segments import Array, Points
from ..spec.axis import Ticks
from ..spec.options import Options
from . import smoothing
from .layout import Layout
from .problem import Batch, Notes, Problem, State
from .steps import usual_step


def pose(y: Array, layout: Layout, options: Options, state: State | None = None) -> Problem:
    """The problem that a call solves: on y, or on its running mean."""
    problem = Problem(y, layout, options, state)
    if options.group_window is not None:
        problem.y = _running_mean(problem.y, layout, options)
    return problem


def _running_mean(y: Array, layout: Layout, options: Options) -> Array:
    """Return the mean of y over `group_window` around each position, shaped like y."""
    if layout.codes is None:
        raise ValueError(
            'group_window shares rows between groups. Pass by, such as by="time.dayofyear".'
        )
    window, steps = options.group_window, Ticks(_count_steps(layout.x))
    assert window is not None
    x, radius = (layout.x, window) if isinstance(window, Radius) else (steps, Radius(window.k // 2))
    # A running mean is a local regression too: of degree 0, with the uniform kernel.
    mean = Options(radius, 0, KERNELS["uniform"], workers=options.workers, engine=options.engine)
    # Rows count alike, unless their weight leaves them out. The product keeps NaN.
    counted = None if layout.weights is None else 0.0 * layout.weights + (layout.weights > 0)
    problem = Problem(y, Layout(x, weights=counted), mean)
    return smoothing.predict(problem, None, Notes())[0]


def _count_steps(x: Ticks) -> Array:
    """Return how many usual steps each position lies after the first, or NaN. Ties are refused."""
    problem = Problem(np.zeros(x.whole.shape), Layout(x), Options())
    counts = problem.new()

    def count(batch: Batch) -> None:
        if not batch.rows.steps().all():
            raise ValueError(
                "group_window needs one row for each x, but x has ties. Give each station or "
                "member a column or dimension of its own, without replicates."
            )
        found = np.zeros(len(batch.rows.x))
        for start, stop in pairwise(batch.rows.offsets):
            series = batch.rows.x[start:stop]
            step, _ = usual_step(Points(series, np.array([0, len(series)])))
            # Rounding each distance, and not their sum, lets months of any length be one step.
            steps = np.maximum(np.rint(np.diff(series) / step), 1)
            # The cap keeps a stray x from costing the later rows their digits.
            found[start + 1 : stop] = np.cumsum(np.minimum(steps, MAX_ROWS))
        batch.fitted.put(counts, found)

    problem.for_each(count)
    return counts
