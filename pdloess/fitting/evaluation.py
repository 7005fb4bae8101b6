"""The curves of a problem at some positions, by whichever strategy the plan names."""

from collections.abc import Callable

import numpy as np

from ..engine import plan
from ..engine.plan import Strategy
from ..engine.segments import Array
from . import folding, maps, sharing
from .beyond import curves_of
from .curves import Curves
from .description import Work
from .problem import Batch
from .request import Request, finish


def evaluate(request: Request, keep: Callable[[Curves], None] | None = None) -> Array:
    """Fill `request.out` and return it. `keep` is called with the curves of each batch.

    Fits that are linear in y have nothing to keep, and may not be made in batches at all.
    """
    strategy = strategy_for(request)
    if strategy is Strategy.FOLDED:
        folding.run(request, evaluate)
        return request.out
    cells = None  # the cells that are left for the batches, where None is all
    if strategy in (Strategy.SHARED, Strategy.MASKED):
        cells = sharing.run(request, masked=strategy is Strategy.MASKED)
    elif strategy in (Strategy.SHARED_MAPS, Strategy.MASKED_MAPS):
        cells = maps.run(request, masked=strategy is Strategy.MASKED_MAPS)
    request.problem.for_each(lambda batch: _fill_batch(request, batch, keep), cells, request.at)
    return request.out


def strategy_for(request: Request) -> Strategy:
    problem = request.problem
    call = problem.describe(request.at, Work(is_solved=problem.state is not None))
    if request.deriv and not problem.options.metric:  # the masked sweep gives no derivatives
        call = call._replace(allows_masking=False)
    if plan.could_fold(call):  # only then is it worth a pass over x and y
        call = call._replace(is_even=folding.is_even(request))
    return plan.choose_strategy(call, problem.method.compiled)


def _fill_batch(request: Request, batch: Batch, keep: Callable[[Curves], None] | None) -> None:
    targets, values = batch.targets(request.at), np.empty(0)
    if len(targets.points.x):
        curves = curves_of(batch)
        placed = curves.place(targets.points, request.at is None, request.notes)
        (values,) = curves.evaluate(placed, request.deriv)
        if keep is not None:
            keep(curves)
        values = batch.restore(values, targets.points)
    minuend = None
    if request.minuend is request.problem.y:
        minuend = targets.pick(batch.slot_y)
    elif request.minuend is not None:
        minuend = targets.take(request.minuend)
    # `fill` gives a curve where y is missing, but no difference from it.
    finish(values, request.factor, minuend, y=minuend if batch.options.fill else None)
    targets.put(request.out, values)
