"""One linear smoother, applied to many complete series as a matrix product in NumPy.

An estimate is ``sum(l[j] * y[j])`` over its window. Summing by parts turns that into

    y[lo] + sum(c[j] * (y[j + 1] - y[j])),    with c[j] = sum(l[j + 1:]),

since the l add up to 1. For a derivative they add up to 0, and y[lo] drops out. In this form a
large constant in y costs no digits, and yet one product serves a whole block of targets.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import threads
from ..segments import Array, ranges, slices
from ..terms import Outcome
from .windows import Windows

if TYPE_CHECKING:
    from .smoother import Smoother

#: The targets in one product.
_BLOCK = 64
#: Up to this many coefficients are kept. A larger matrix is built anew for each set of series.
_MOST_KEPT = 2**23
#: So many series make building the matrix anew about as cheap as applying it.
_SERIES_PER_BUILD = 512
#: Differences of larger values could overflow.
_LARGEST = 1e300


class _Block(NamedTuple):
    """The matrix for some targets."""

    #: The first row that any of their windows holds.
    start: int
    #: A column for each target: the factor on y[lo], and then the c from row `start` on.
    coefficients: Array


class MatrixSmoother:
    """The estimates for `windows`, as a function of y. This is a `smoother.Operator`."""

    def __init__(
        self, smoother: Smoother, windows: Windows, weight: Array | None, deriv: int, factor: float
    ) -> None:
        self.smoother, self.windows, self.weight = smoother, windows, weight
        self.deriv, self.factor = deriv, factor
        size = (windows.hi - windows.lo).sum(dtype=np.int64) + _BLOCK * len(smoother.unrolled.x)
        self.keeps = size <= _MOST_KEPT
        self.least_series = 1 if self.keeps else _SERIES_PER_BUILD
        self._kept: dict[int, _Block] = {}

    def _block(self, targets: slice) -> _Block:
        if targets.start in self._kept:
            return self._kept[targets.start]
        windows = self.windows.take(targets)
        widths, start = windows.hi - windows.lo, int(windows.lo.min())
        lo, length = windows.lo - start, int(windows.hi.max()) - start
        shares = np.zeros((len(widths), length))
        places = ranges(np.arange(len(widths)) * length + lo, widths)
        shares.ravel()[places] = self.smoother.shares(windows, self.weight, self.deriv)
        tails = np.cumsum(shares[:, ::-1], axis=1)[:, ::-1]
        coefficients = np.where(np.arange(length - 1) >= lo[:, None], tails[:, 1:], 0.0)
        # An empty window has no estimate, nor has a derivative whose term was dropped.
        undefined = (widths == 0) | np.isnan(shares).any(axis=1)
        levels = np.where(undefined, np.nan, float(self.deriv == 0))
        block = _Block(start, np.vstack([levels, coefficients.T]) * self.factor)
        if self.keeps:
            self._kept[targets.start] = block
        return block

    def apply(self, y: Array, rows: Array, out: Array, places: Array) -> Array:
        table = y[..., self.smoother.unroll(rows)].reshape(-1, len(self.smoother.unrolled.x))
        complete = (np.abs(table) <= np.float64(_LARGEST)).all(axis=1)
        outcome = np.where(np.isfinite(table).any(axis=1), Outcome.LEFT, Outcome.EMPTY)
        outcome[complete] = Outcome.DONE
        results = np.full((len(table), len(places)), np.nan)
        table = table[complete].astype(np.float64, copy=False)
        differences = np.diff(table, axis=1)

        def multiply(targets: slice) -> None:
            start, coefficients = self._block(targets)
            levels = table.take(self.windows.lo[targets], axis=1, mode="clip") * coefficients[0]
            own = differences[:, start : start + len(coefficients) - 1]
            results[complete, targets] = levels + own @ coefficients[1:]

        if len(table):
            threads.run(multiply, slices(len(places), _BLOCK), self.smoother.method.workers)
        out[..., places] = results.reshape(*y.shape[:-1], -1)
        return outcome.reshape(y.shape[:-1])
