"""``group_window``: groups, such as days of the year, that borrow rows from their neighbours."""

from __future__ import annotations

import numpy as np

from ..engine.kernels import KERNELS
from ..engine.line.windows import Radius
from ..engine.segments import Array
from ..spec.axis import Ticks
from ..spec.options import Options
from . import smoothing
from .layout import Layout
from .problem import Batch, Notes, Problem, State, attempt


def pose(y: Array, layout: Layout, options: Options, state: State | None = None) -> Problem:
    """The problem that a call solves: on y, or on its running mean."""
    problem = Problem(y, layout, options, state)
    if options.group_window > 1:
        if layout.codes is None:
            raise ValueError(
                'group_window shares rows between groups. Pass by, such as by="time.dayofyear".'
            )
        # A running mean is a local regression too: of degree 0, on row numbers.
        half = Radius(options.group_window // 2)
        mean = Options(half, 0, KERNELS["uniform"], workers=options.workers, engine=options.engine)
        counted = None if layout.weights is None else 0.0 * layout.weights + (layout.weights > 0)
        rows = Layout(Ticks(_ranks(layout.x)), weights=counted)
        (problem.y,) = attempt(smoothing.predict, Problem(y, rows, mean), None, Notes())
    return problem


def _ranks(x: Ticks) -> Array:
    """Each position's place in the order of x, or NaN."""
    problem = Problem(np.zeros(x.whole.shape), Layout(x), Options())
    ranks = problem.new()

    def rank(batch: Batch) -> None:
        rows = batch.rows
        if not rows.steps().all():
            raise ValueError(
                "group_window needs one row for each x, but x has ties. Give each station or "
                "member a column or dimension of its own, without replicates."
            )
        batch.fitted.put(ranks, np.arange(len(rows.x)) - rows.each(rows.starts) + 0.0)

    problem.for_each(rank)
    return ranks
