"""The engine's front door: windows and local fits for a batch of series, by either route."""

from __future__ import annotations

import numpy as np

from . import cycles, direct
from .caching import cached
from .kernels import CallableKernel, PolynomialKernel
from .method import Method
from .segments import Array, Points, ranges
from .terms import Local, Rows, Wanted
from .windows import Reach, Windows, search

#: Windows this short are quicker to orthogonalise than to sweep. Variances make the sweep
#: dearer, and stacking makes it cheaper.
SHORT_WINDOW = 16
#: The fewest series with the same x that are quicker to sweep side by side.
STACK_HEIGHT = 4

ONE = np.ones(1)


class Smoother:
    """Local regression on fixed rows, with `size` neighbours in each series or as the bandwidth."""

    def __init__(self, rows: Points, method: Method, size: Array | float) -> None:
        self.rows, self.method = rows, method
        #: The rows that windows refer to, and if they are not `rows`, which row each one is.
        self.source: Array | None
        self.unrolled, self.source = (
            (rows, None) if method.period is None else cycles.unroll(rows, method.period, size)
        )
        if isinstance(size, np.ndarray):
            neighbors, bandwidth = size.astype(np.int64), 0.0
        else:
            # A wider window changes no weight, and powers of (x - x0) / h would underflow.
            widest = 1e18 * float(np.abs(rows.ends()).max())
            neighbors, bandwidth = np.zeros(0, np.int64), min(size, widest or size)
        self.reach = Reach(neighbors, bandwidth, method.trailing, method.kernel.closed)

    @cached
    def _height(self) -> int:
        """The number of series, if enough of them have the same x and window to stack."""
        height = len(self.rows.counts)
        alike = self.rows.counts, self.reach.neighbors, self.rows.x
        stackable = self.method.compiled and height >= STACK_HEIGHT
        return height if stackable and all(_repeats(values, height) for values in alike) else 0

    def windows(self, targets: Points) -> Windows:
        height = self._height
        if height and _repeats(targets.counts, height) and _repeats(targets.x, height):
            size = self.reach.neighbors[:1] if len(self.reach.neighbors) else self.reach.bandwidth
            first = Smoother(self.rows.first(), self.method, size).windows(targets.first())
            return first.repeated(targets.x, self.unrolled.starts)
        if self.method.compiled:
            from .compiled import search as compiled

            windows = compiled.search(self.unrolled, targets, self.reach, self.method.workers)
        else:
            windows = search(self.unrolled, targets, self.reach)
        if self.method.period is not None:
            cycles.count_once(windows, targets, self.rows, self.unrolled, self.method.period)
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
        height = self._height
        stacked = height > 0 and self._are_stacked(windows)
        short = SHORT_WINDOW * (3 if wanted.variance else 1) / (4 if stacked else 1)
        if not self.method.compiled or _all_short(windows, short):
            return self._refit(rows, windows, degree, wanted)

        from .compiled.jit import Variant
        from .compiled.sweep import sweep

        assert isinstance(kernel, PolynomialKernel)
        out = Local.empty(len(windows.x0), degree, wanted)
        variant = Variant(kernel, degree, wanted.variance)
        if stacked:
            from .compiled.stack import sweep_stack

            first = windows.take(slice(len(windows.x0) // height))
            trusted = sweep_stack(rows, first, height, variant, wanted.deriv, out)
        else:
            trusted = sweep(rows, windows, variant, wanted.deriv, out, self.method.workers)
        if not trusted.any():
            return self._refit(rows, windows, degree, wanted)
        if not trusted.all():
            doubtful = np.flatnonzero(~trusted)
            out.put(doubtful, self._refit(rows, windows.take(doubtful), degree, wanted))
        return out

    def _are_stacked(self, windows: Windows) -> bool:
        """Whether each series has the same targets."""
        height = self._height
        if not _repeats(windows.x0, height):
            return False
        lo = windows.lo.reshape(height, -1)
        return all(_repeats(lo[:, end] - self.unrolled.starts, height) for end in (0, -1))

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


def _all_short(windows: Windows, limit: float) -> bool:
    # A sample spares long windows the full pass.
    return all((windows.hi[::step] - windows.lo[::step]).max() <= limit for step in (1024, 1))


def _repeats(values: Array, times: int) -> bool:
    """Whether `values` is one run, repeated."""
    if len(values) % times:
        return False
    table = values.reshape(times, len(values) // times)
    return bool((table[-1] == table[0]).all() and (table == table[0]).all())
