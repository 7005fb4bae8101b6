"""What is asked of a strategy, and the last steps that the results of every strategy go through.

A strategy gives the local fits at its targets. `Curves.complete` bridges gaps, extrapolates and
blanks them, and `finish` then turns them into what the user asked for.
"""

from typing import NamedTuple

import numpy as np

from ..engine.segments import Array
from .layout import Layout
from .notes import Notes
from .problem import Problem


class Request(NamedTuple):
    """A problem's curves or their derivatives, at some positions."""

    problem: Problem
    #: Where results are wanted, or None for the data's own positions.
    at: Layout | None
    notes: Notes
    #: Where they go, with the shape (cells..., positions).
    out: Array
    deriv: int = 0
    #: What a derivative is multiplied by.
    factor: float = 1.0
    #: Values shaped like `out` that the curves are subtracted from, if any.
    minuend: Array | None = None
    #: Where the scaled residuals of a robust fit go, if they are to be kept.
    z: Array | None = None


def finish(values: Array, factor: float, minuend: Array | None, y: Array | None = None) -> None:
    """Multiply `values` by `factor` and subtract them from any `minuend`, in place.

    If `y` is given, they become NaN where it is missing.
    """
    if factor != 1:
        values *= factor
    if minuend is not None:
        np.subtract(minuend, values, out=values)
    if y is not None:
        np.copyto(values, np.nan, where=~np.isfinite(y))
