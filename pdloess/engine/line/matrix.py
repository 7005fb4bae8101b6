"""One linear smoother, applied to many complete series as a matrix product in NumPy."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import threads
from ..limits import DIRECT_FITS, check_work
from ..segments import Array, ranges, slices
from ..terms import Outcome
from .windows import Windows

if TYPE_CHECKING:
    from .smoother import Smoother

#: The targets in one product.
_BLOCK = 64
#: A matrix of up to this many entries is kept. A larger one is built anew for each set of series.
_MOST_KEPT = 2**23
#: For this many series, building the matrix anew takes about as long as applying it.
_SERIES_PER_BUILD = 512
#: Sums of larger values could overflow.
_LARGEST = np.float64(1e300)


class _Block(NamedTuple):
    """The part of the smoother matrix for some targets."""

    #: The rows that their windows hold, and those rows' shares as (rows, targets).
    rows: Array | slice
    shares: Array
    #: What each target's shares add up to: 1, 0 for a derivative, or NaN if it has no estimate.
    totals: Array


class MatrixSmoother:
    """The estimates for `windows`, as a function of y. This is a `smoother.Operator`."""

    def __init__(
        self, smoother: Smoother, windows: Windows, weight: Array | None, deriv: int, factor: float
    ) -> None:
        self.smoother, self.windows, self.weight = smoother, windows, weight
        self.deriv, self.factor = deriv, factor
        widths = windows.hi - windows.lo
        if len(widths):
            check_work(len(widths), widths.mean(), DIRECT_FITS)
        # A block also has zeros, for the rows that only its other targets' windows hold.
        size = widths.sum(dtype=np.int64) + _BLOCK * len(smoother.unrolled.x)
        self.keeps = size <= _MOST_KEPT
        self.least_series = 1 if self.keeps else _SERIES_PER_BUILD
        self._kept: dict[int, _Block] = {}

    def _block(self, targets: slice) -> _Block:
        if targets.start in self._kept:
            return self._kept[targets.start]
        windows = self.windows.take(targets)
        widths, rows = windows.hi - windows.lo, _rows_held(windows)
        shares = np.zeros((len(widths), len(rows)))
        starts = np.arange(len(widths)) * len(rows) + rows.searchsorted(windows.lo)
        found = self.smoother.shares(windows, self.weight, self.deriv)
        shares.ravel()[ranges(starts, widths)] = found * self.factor
        totals = np.where(widths > 0, self.factor * (self.deriv == 0), np.nan)
        is_run = len(rows) > 0 and rows[-1] - rows[0] < len(rows)  # then a view will do
        block = _Block(slice(rows[0], rows[-1] + 1) if is_run else rows, shares.T, totals)
        if self.keeps:
            self._kept[targets.start] = block
        return block

    def apply(self, y: Array, rows: Array, out: Array, places: Array) -> Array:
        table = y[..., self.smoother.unroll(rows)].reshape(-1, len(self.smoother.unrolled.x))
        complete = (np.abs(table) <= _LARGEST).all(axis=1)
        outcome = np.where(np.isfinite(table).any(axis=1), Outcome.LEFT, Outcome.EMPTY)
        outcome[complete] = Outcome.DONE
        results = np.full((len(table), len(places)), np.nan)
        table = table[complete].astype(np.float64, copy=False)
        # Counting y from its value nearest to 0 spares the digits that a large constant would
        # cost, and cannot more than double any other value.
        level = np.take_along_axis(table, np.abs(table).argmin(axis=1, keepdims=True), axis=1)
        table -= level

        def multiply(targets: slice) -> None:
            block = self._block(targets)
            results[complete, targets] = table[:, block.rows] @ block.shares + level * block.totals

        if len(table):
            threads.run(multiply, slices(len(places), _BLOCK), self.smoother.method.workers)
        out[..., places] = results.reshape(*y.shape[:-1], -1)
        return outcome.reshape(y.shape[:-1])


def _rows_held(windows: Windows) -> Array:
    """Return the rows of some windows in order, without the stretches that lie between them."""
    starts = np.minimum.accumulate(windows.lo[::-1])[::-1].astype(np.int64)
    stops = np.maximum.accumulate(windows.hi)
    starts[1:] = np.maximum(starts[1:], stops[:-1])
    return ranges(starts, stops - starts)
