"""The engine's front door: windows and local fits for a batch of series, by either route."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from . import direct
from .kernels import EDGE, CallableKernel, Kernel, PolynomialKernel
from .segments import Array, Points, ranges
from .terms import Local, Rows, Wanted
from .windows import Reach, Windows, locate, search

#: Up to this many values times window rows, a call does not wait for the compiler.
DIRECT_WORK = 2**16
#: Windows this short are quicker to orthogonalise than to sweep.
SHORT_WINDOW = 16

ONE = np.ones(1)


@dataclass(frozen=True)
class Method:
    kernel: Kernel
    degree: int
    #: The call is large enough to be worth compiling for.
    large: bool
    workers: int | None
    trailing: bool = False
    #: If x is cyclic, its period. Then x lies in [0, period).
    period: float | None = None

    @property
    def compiled(self) -> bool:
        return self.large and isinstance(self.kernel, PolynomialKernel)

    @property
    def may_be_empty(self) -> bool:
        """Whether even a row's own window can lack weight."""
        return isinstance(self.kernel, CallableKernel)


class Smoother:
    """Local regression on fixed rows, with `size` neighbours in each series or as the bandwidth."""

    def __init__(self, rows: Points, method: Method, size: Array | float) -> None:
        self.rows, self.method = rows, method
        #: The rows that windows refer to, and if they are not `rows`, which row each one is.
        self.unrolled, self.source = (
            (rows, None) if method.period is None else self._continue_cycle()
        )
        if isinstance(size, np.ndarray):
            neighbors, bandwidth = size.astype(np.int64), 0.0
        else:
            # A wider window changes no weight, and powers of (x - x0) / h would underflow.
            widest = 1e18 * float(np.abs(rows.ends()).max())
            neighbors, bandwidth = np.zeros(0, np.int64), min(size, widest or size)
        self.reach = Reach(neighbors, bandwidth, method.trailing, method.kernel.closed)

    def _continue_cycle(self) -> tuple[Points, Array]:
        """Continue each series for half a period on both sides."""
        rows, period = self.rows, self.method.period
        assert period is not None
        one_each = Points(np.empty(len(rows.counts)), np.arange(len(rows.offsets)))
        upper, lower = (
            locate(rows, one_each, np.full(len(rows.counts), period * share))
            for share in (0.5 - EDGE, 0.5 + EDGE)
        )
        starts = np.column_stack([upper, rows.starts, rows.starts])
        counts = np.column_stack([rows.offsets[1:] - upper, rows.counts, lower - rows.starts])
        source = ranges(starts.ravel(), counts.ravel())
        x = rows.x[source]
        x += np.repeat(np.tile([-period, 0.0, period], len(counts)), counts.ravel())
        return Points.from_counts(x, counts.sum(axis=1)), source

    def windows(self, targets: Points) -> Windows:
        if self.method.compiled:
            from .compiled import search as compiled

            windows = compiled.search(self.unrolled, targets, self.reach, self.method.workers)
        else:
            windows = search(self.unrolled, targets, self.reach)
        period = self.method.period
        if period is not None and windows.h.max(initial=0) > period / 2 * (1 - 2 * EDGE):
            # Count each row once. One exactly opposite the target lies to its left.
            end = locate(self.unrolled, targets, targets.x + period / 2 * (1 - EDGE))
            np.minimum(windows.hi, end, out=windows.hi, casting="same_kind")
            start = end - targets.each(self.rows.counts)
            np.maximum(windows.lo, start, out=windows.lo, casting="same_kind")
        if isinstance(self.method.kernel, CallableKernel) and len(self.reach.neighbors):
            self._flatten_weightless(windows)
        return windows

    def _flatten_weightless(self, windows: Windows) -> None:
        """Only by trying it can we tell that a callable kernel vanishes on a whole window."""
        if self.method.kernel(np.ones(1))[0] == 0:
            rows = Rows(self.unrolled.x, self.unrolled.x, ONE, ONE)
            weight = self._refit(rows, windows, 0, Wanted(weight=True)).weight
            windows.flat[weight == 0] = True

    def unroll(self, values: Array) -> Array:
        """Values of `rows` as values of `unrolled`."""
        one_for_all = len(values) < len(self.rows.x)
        return values if self.source is None or one_for_all else values[self.source]

    def fit(
        self, windows: Windows, y: Array, weight: Array, wanted: Wanted, variance: Array = ONE
    ) -> Local:
        """Fit every window. `weight` and the rows' `variance` may hold one value for all."""
        noise = weight * (weight * variance) if wanted.variance else ONE
        rows = Rows(self.unrolled.x, *map(self.unroll, (y, weight, noise)))
        kernel, degree = self.method.kernel, self.method.degree
        if not len(windows.x0):
            return Local.empty(0, degree, wanted)
        if not self.method.compiled or _all_short(windows):
            return self._refit(rows, windows, degree, wanted)

        from .compiled.jit import Variant
        from .compiled.sweep import sweep

        assert isinstance(kernel, PolynomialKernel)
        out = Local.empty(len(windows.x0), degree, wanted)
        variant = Variant(kernel, degree, wanted.variance)
        trusted = sweep(rows, windows, variant, wanted.deriv, out, self.method.workers)
        if not trusted.any():
            return self._refit(rows, windows, degree, wanted)
        if not trusted.all():
            doubtful = np.flatnonzero(~trusted)
            out.put(doubtful, self._refit(rows, windows.take(doubtful), degree, wanted))
        return out

    def _refit(self, rows: Rows, windows: Windows, degree: int, wanted: Wanted) -> Local:
        """Fit by orthogonalisation, once for each run of tied targets."""
        kernel, workers = self.method.kernel, self.method.workers
        distinct = windows.distinct()
        if not distinct.all():
            first = np.flatnonzero(distinct)
            once = self._refit(rows, windows.take(first), degree, wanted)
            repeats = np.diff(first, append=len(distinct))
            return Local(*(np.repeat(a, repeats, axis=-1) if a.size else a for a in once))
        if not self.method.compiled:
            return direct.fit(rows, windows, kernel, degree, wanted, workers)

        from .compiled.jit import Variant
        from .compiled.refit import refit

        assert isinstance(kernel, PolynomialKernel)
        out = Local.empty(len(distinct), degree, wanted)
        refit(rows, windows, Variant(kernel, degree, wanted.variance), wanted.deriv, out, workers)
        return out

    def shares(self, windows: Windows, weight: Array, deriv: int) -> Array:
        """The share of each of a window's rows in its estimate, for all windows end to end."""
        rows = Rows(self.unrolled.x, ONE, self.unroll(weight), ONE)
        method = self.method
        return direct.operator(rows, windows, method.kernel, method.degree, deriv, method.workers)

    def members(self, windows: Windows) -> Array:
        """The rows that `shares` belong to."""
        members = ranges(windows.lo, windows.hi - windows.lo)
        return members if self.source is None else self.source[members]


def _all_short(windows: Windows) -> bool:
    # A sample spares long windows the full pass.
    return all(
        (windows.hi[::stride] - windows.lo[::stride]).max() <= SHORT_WINDOW for stride in (1024, 1)
    )
