"""One linear smoother, applied to many complete series that share x and weights.

An estimate is ``sum(K(t) g(t) w y)``, where the operator g depends on x and w alone. One sweep
finds g for every target. On each side of the target K g is again a polynomial, so the estimate is
its coefficients dotted with the power sums of w y: L, M and R, as in `sweep`. That *plan* is paid
for once. What is left for each series is those sums, and one dot product for each target.

Where windows are short, or the dot product would cancel, the plan holds each row's share instead.
"""

from __future__ import annotations

import threading
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..kernels import PolynomialKernel
from ..polynomials import combine, dot, powers, product, shifted
from ..segments import Array, offsets_of
from ..simd.jit import frozen
from ..simd.target import WIDTH
from ..terms import Local, Outcome, Rows, Variant, Wanted
from . import strips
from .blocks import find_blocks
from .normal import TOLERANCE
from .outwards import SIGNS
from .sweep import sweep
from .views import STRIP, all_cells, memory_order, per_series, view_of
from .windows import Windows

if TYPE_CHECKING:
    from .smoother import Smoother

#: Up to this many rows, weighing each is quicker than three sets of power sums.
_DENSE_WINDOW = 40 if WIDTH == 8 else 72


class SharedSmoother:
    """The estimates for `windows`, as a function of y. This is a `smoother.Operator`.

    Derivatives are multiplied by `factor`.
    """

    least_series = STRIP

    def __init__(
        self, smoother: Smoother, windows: Windows, weight: Array | None, deriv: int, factor: float
    ) -> None:
        self.smoother, self.windows, self.weight = smoother, windows, weight
        self.deriv, self.factor = deriv, factor
        self.widths = windows.hi - windows.lo
        swept, operators = self._find_operators()
        self.sweep = self._plan_sweep(swept, operators) if swept.any() else strips.Sweep.empty()
        self.swept, self.dense_targets = np.flatnonzero(swept), np.flatnonzero(~swept)
        self.dense_size = int(self.widths[self.dense_targets].sum())
        self._lock = threading.Lock()

    @cached_property
    def _row_weights(self) -> Array:
        return np.broadcast_to(self.smoother.unroll(self.weight), self.smoother.unrolled.x.shape)

    def _find_operators(self) -> tuple[Array, Array]:
        """Which targets to take from power sums, and their g, in powers of (x - x0) / h."""
        windows, method, x = self.windows, self.smoother.method, self.smoother.unrolled.x
        kernel, swept = method.kernel, (self.widths > _DENSE_WINDOW) & ~windows.flat
        if not isinstance(kernel, PolynomialKernel) or not swept.any():
            return np.zeros_like(swept), np.empty(0)
        if swept.mean() > 0.5:  # a few short windows are not worth a pass of their own
            swept = (self.widths > 0) & ~windows.flat
        local = Local.empty(len(swept), method.degree, Wanted(polynomial=True))
        rows, variant = (
            Rows(x, x, self._row_weights, np.ones(1)),
            Variant(kernel, method.degree, False),
        )
        swept &= sweep(rows, windows, variant, self.deriv, local, method.workers)
        g = np.where(swept, local.polynomial, 0.0)

        # The dot product errs by about eps * sum(|K|) * sum(|g|) * sum(w), with the terms of K and
        # g taken at 2: no row of a block is further than 2h from its targets or its centre.
        size = dot(np.abs(g), powers(2.0, len(g))) * windows.h**self.deriv
        running = np.concatenate([[0.0], np.cumsum(self._row_weights)])
        mass = running[windows.hi] - running[windows.lo] + 1e-15 * running[-1]
        swept &= np.finfo(float).eps * kernel.magnitude(2.0) * size * mass < 2 * TOLERANCE
        return swept, g[:, swept]

    def _plan_sweep(self, swept: Array, g: Array) -> strips.Sweep:
        """Multiply out K g in each block's t, as coefficients on L, M and R."""
        windows, kernel = self.windows.take(swept), self.smoother.method.kernel
        assert isinstance(kernel, PolynomialKernel)
        blocks = find_blocks(windows)
        first, last = blocks[:-1], blocks[1:] - 1
        centre, scale = windows.x0[first] / 2 + windows.x0[last] / 2, 1 / windows.h[first]
        slope = 1 / (windows.h * np.repeat(scale, np.diff(blocks)))
        intercept = (np.repeat(centre, np.diff(blocks)) - windows.x0) / windows.h
        g_of_t = [c * s for c, s in zip(shifted(list(g), intercept), powers(slope, len(g)))]
        even, odd = (product(part, g_of_t) for part in kernel.expand(slope, intercept))
        sides = [combine(signs, (even, odd)) for signs in SIGNS]
        coefficients = np.array(sides).transpose(0, 2, 1) * self.factor
        edges = windows.lo, windows.mid, windows.hi
        rows = self.smoother.unrolled.x, self._row_weights
        return frozen(strips.Sweep(*rows, blocks, centre, scale, *edges, coefficients))

    @cached_property
    def _dense(self) -> strips.Dense:
        """The shares of the other targets. They are found only once sharing is known to pay."""
        windows = self.windows.take(self.dense_targets)
        shares = self.smoother.shares(windows, self.weight, self.deriv) * self.factor
        offsets = offsets_of(self.widths[self.dense_targets])
        return frozen(strips.Dense(windows.lo, offsets, shares))

    def apply(self, y: Array, rows: Array, out: Array, places: Array) -> Array:
        with self._lock:  # so that threads do not each find the shares
            dense = self._dense
        y = y if y.flags.aligned else y.copy(order="K")
        axes = memory_order(y)
        cells = all_cells(y, axes)
        source = view_of(y, cells, self.smoother.unroll(rows))
        sink = view_of(out, cells, places[np.concatenate([self.swept, self.dense_targets])])
        variant, workers = self.smoother.variant(Wanted()), self.smoother.method.workers
        finite = strips.smooth(source, sink, self.sweep, dense, variant, self.deriv == 0, workers)
        outcome = np.where(finite == len(source.positions), Outcome.DONE, Outcome.LEFT)
        outcome[finite == 0] = Outcome.EMPTY
        return per_series(outcome, y, axes)
