"""One linear smoother, applied to many complete series that share x and weights.

An estimate is ``sum(K(t) g(t) w y)``, where the operator g depends on x and w alone. One sweep
finds g for every target. On each side of the target K g is again a polynomial, so the estimate is
its coefficients dotted with the power sums of w y: L, M and R, as in `sweep`. That *plan* is paid
for once. What is left for each series is those sums, and one dot product for each target.

Where windows are short, or the dot product would cancel, the plan holds each row's share instead.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .. import scratch
from ..caching import cached
from ..kernels import PolynomialKernel
from ..polynomials import combine, dot, powers, product, shifted
from ..segments import Array, offsets_of, runs
from ..simd.jit import frozen
from ..simd.target import WIDTH
from ..terms import Local, Rows, Variant, Wanted
from . import strips
from .blocks import find_blocks
from .normal import TOLERANCE
from .outwards import SIGNS
from .smoother import Smoother
from .sweep import sweep
from .views import all_cells, memory_order, per_series, view_of
from .windows import Windows

if TYPE_CHECKING:
    from scipy.sparse import csr_array

#: Up to this many rows, weighing each is quicker than three sets of power sums.
_DENSE_WINDOW = 40 if WIDTH == 8 else 72
#: The most explicit weights held at once.
_DENSE_SHARES = 2**22


class Band:
    """A sparse matrix with short rows that add up to 0, to apply to many complete series."""

    def __init__(self, matrix: csr_array, workers: int | None) -> None:
        matrix, self.workers = matrix.sorted_indices(), workers
        lo, last = matrix.indices[matrix.indptr[:-1]], matrix.indices[matrix.indptr[1:] - 1]
        offsets = offsets_of(last + 1 - lo)
        shares = np.zeros(offsets[-1])
        shares[np.repeat(offsets[:-1] - lo, np.diff(matrix.indptr)) + matrix.indices] = matrix.data
        self.plan = strips.Sweep.empty(), strips.Dense(lo.astype(np.int32), offsets, shares)

    def __call__(self, y: Array) -> Array:
        """``y @ matrix.T``"""
        out, cells = scratch.like(y, len(self.plan[1].lo)), [np.arange(len(y))]
        source, sink = (view_of(a, cells, np.arange(a.shape[1])) for a in (y, out))
        strips.smooth(
            source, y.shape[1], sink, self.plan, np.zeros(0, np.int64), False, self.workers
        )
        return out


class SharedSmoother:
    """The estimates for `windows`, as a function of y. Derivatives are multiplied by `factor`."""

    def __init__(
        self, smoother: Smoother, windows: Windows, weight: Array | None, deriv: int, factor: float
    ) -> None:
        self.smoother, self.windows, self.weight = smoother, windows, weight
        self.deriv, self.factor = deriv, factor
        self.widths = windows.hi - windows.lo
        swept, operators = self._find_operators()
        self.sweep = self._plan_sweep(swept, operators) if swept.any() else strips.Sweep.empty()
        self.swept, dense = np.flatnonzero(swept), np.flatnonzero(~swept)
        self.dense_parts = [dense[part] for part in runs(self.widths[dense], _DENSE_SHARES)]
        self.dense_size = int(self.widths[dense].sum())

    @cached
    def first_dense(self) -> tuple[Array, strips.Dense]:
        return self._plan_dense(self.dense_parts[0] if self.dense_parts else np.zeros(0, int))

    @cached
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

    def _plan_dense(self, targets: Array) -> tuple[Array, strips.Dense]:
        windows = self.windows.take(targets)
        shares = self.smoother.shares(windows, self.weight, self.deriv) * self.factor
        return targets, strips.Dense(windows.lo, offsets_of(self.widths[targets]), shares)

    def _passes(self) -> Iterator[tuple[Array, tuple[strips.Sweep, strips.Dense]]]:
        targets, dense = self.first_dense
        yield np.concatenate([self.swept, targets]), (self.sweep, dense)
        for part in self.dense_parts[1:]:
            targets, dense = self._plan_dense(part)
            yield targets, (strips.Sweep.empty(), dense)

    def apply(
        self, y: Array, rows: Array, out: Array, places: Array, subtract: bool = False
    ) -> Array:
        """Write the estimates from ``y[..., rows]`` to ``out[..., places]``, or y there less them.

        Returns the share of finite values in each series. Incomplete series get NaN.
        """
        if not y.flags.aligned:
            y = y.copy(order="K")
        axes = memory_order(y)
        cells = all_cells(y, axes)
        read = self.smoother.unroll(rows)
        fitted = len(read)
        minuends = np.zeros(0, np.int64)
        if subtract:
            read = np.concatenate([read, np.setdiff1d(places, rows, assume_unique=True)])
            lookup = np.empty(y.shape[-1], np.int64)
            lookup[read] = np.arange(len(read))
            minuends = lookup[places]

        source, workers = view_of(y, cells, read), self.smoother.method.workers
        for targets, plan in self._passes():
            sink, own = (
                view_of(out, cells, places[targets]),
                minuends[targets] if subtract else minuends,
            )
            finite = strips.smooth(source, fitted, sink, plan, own, self.deriv == 0, workers)
        return per_series(finite, y, axes) / fitted
