"""The way into the engine: windows and local fits for a batch of series, by any solver."""

from dataclasses import replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from .. import plan
from ..kernels import KERNELS
from ..method import Method
from ..plan import Sharing, Solve, Solver
from ..segments import Array, Points, offsets_of, ranges, repeats, runs
from ..terms import Local, Rows, Variant, Wanted
from . import cycles, direct, numpy_panels, numpy_sweep
from .matrix import MatrixSmoother
from .windows import Nearest, Radius, Window, Windows, search

_ONE = np.ones(1)


class Operator(Protocol):
    """Some estimates as a function of y, for complete series that share their x and weights."""

    #: The fewest series that are worth applying it to at once.
    least_series: int

    def apply(self, y: Array, rows: Array, out: Array, places: Array) -> Array:
        """Write the estimates from ``y[..., rows]`` to ``out[..., places]``.

        Returns the `Outcome` of each series. Those that are not done get NaN.
        """


class Smoother:
    """Local regression on fixed rows. A weight or variance of None is 1 for every row."""

    def __init__(self, rows: Points, method: Method, window: Window) -> None:
        if isinstance(window, Radius):
            # A wider window changes no weight, and powers of (x - x0) / h would underflow.
            widest = 1e18 * float(np.abs(rows.ends()).max())
            window = Radius(min(window.h, widest or window.h))
        self.rows, self.method, self.window = rows, method, window
        #: The rows that windows refer to, and if they are not `rows`, which row each one is.
        self.source: Array | None
        self.unrolled, self.source = (
            (rows, None) if method.period is None else cycles.unroll(rows, method.period, window)
        )

    @cached_property
    def _alike(self) -> int:
        """How often the first few series, such as one cell's groups, repeat in x and window."""
        rows, ks = self.rows, self.window[:1] * isinstance(self.window, Nearest)
        if (count := len(rows.counts)) < 2:
            return 1
        first, last = rows.ends()
        # Only where the first series' ends return can a repeat begin.
        again = np.flatnonzero((first == first[0]) & (last == last[0]))[1:]
        for period in again[count % again == 0]:
            if all(repeats(a, count // period) for a in (rows.counts, *ks, rows.x)):
                return int(count // period)
        return 1

    @cached_property
    def _first(self) -> Smoother:
        """The smoother of the series that repeat."""
        window, count = self.window, len(self.rows.counts) // self._alike
        window = window._replace(k=window.k[:count]) if isinstance(window, Nearest) else window
        return Smoother(self.rows.first(count), self.method, window)

    def windows(self, targets: Points) -> Windows:
        method, window, alike = self.method, self.window, self._alike
        if alike > 1 and (
            targets is self.rows or (repeats(targets.counts, alike) and repeats(targets.x, alike))
        ):
            count = len(targets.counts) // alike
            first = self._first.windows(targets.first(count))
            return first.repeated(targets.x, self.unrolled.starts[::count])
        stretch = window.stretch if isinstance(window, Nearest) else 1.0
        if stretch > 1:  # the furthest rows will lie inside
            method = replace(method, kernel=KERNELS["uniform"])
        if method.compiled:
            from . import search as compiled

            windows = compiled.search(self.unrolled, targets, window, method)
        else:
            windows = search(self.unrolled, targets, window, method)
        if method.period is not None:
            cycles.count_once(windows, targets, self.rows, self.unrolled, method.period)
        if stretch > 1:
            windows.h[:] *= stretch
        if isinstance(window, Nearest) and not method.polynomial and method.kernel(_ONE)[0] == 0:
            # Only by trying it can we tell that a callable kernel vanishes on a whole window.
            weight = self.fit(windows, self.rows.x, None, Wanted(weight=True)).weight
            windows.flat[weight == 0] = True
        return windows

    def unroll(self, values: Array | None) -> Array:
        """Values of `rows` as values of `unrolled`. Solvers take a lone 1 for all rows."""
        return _ONE if values is None else values if self.source is None else values[self.source]

    def fit(
        self,
        windows: Windows,
        y: Array,
        weight: Array | None,
        wanted: Wanted,
        variance: Array | None = None,
    ) -> Local:
        """Fit every window, given each row's y, weight and variance."""
        method, noise = self.method, None
        if not len(windows.x0):
            return Local.empty(0, method.degree, wanted)
        more = wanted.variance or wanted.polynomial
        if more and windows.alike > 1 and weight is None and variance is None:
            return self._fit_alike(windows, y, wanted)
        if wanted.variance and weight is not None:
            noise = weight * (weight if variance is None else weight * variance)
        elif wanted.variance:
            noise = variance
        rows = Rows(self.unrolled.x, *map(self.unroll, (y, weight, noise)))
        solver = self._choose(windows, alike=windows.alike, wants_more=more)
        if solver in (Solver.DIRECT, Solver.REFIT):
            return self._orthogonalise(rows, windows, wanted, solver)

        out = Local.empty(len(windows.x0), method.degree, wanted)
        trusted = self._sweep(solver, rows, windows, wanted, out)
        doubtful = len(trusted) - np.count_nonzero(trusted)
        if doubtful > 0.9 * len(trusted):  # picking them out would cost more than it saves
            return self._orthogonalise(rows, windows, wanted)
        if doubtful:
            index = np.flatnonzero(~trusted)
            out.put(index, self._orthogonalise(rows, windows.take(index), wanted))
        return out

    def _choose(self, windows: Windows, **details: Any) -> Solver:
        method, sizes = self.method, (len(self.unrolled.x), len(windows.x0), _widest(windows))
        return plan.choose_solver(Solve(method.compiled, method.polynomial, *sizes, **details))

    def solver_without_sweep(self, windows: Windows) -> Solver:
        """Return `Solver.REFIT` if the windows are best read through panels, and else DIRECT."""
        return self._choose(windows, may_sweep=False)

    def solver_on_grid(self, windows: Windows) -> Solver:
        """Return the solver for windows whose rows lie on a grid of whole steps."""
        return self._choose(windows, alike=windows.alike, steps=float(windows.h.mean()))

    def _sweep(
        self, solver: Solver, rows: Rows, windows: Windows, wanted: Wanted, out: Local
    ) -> Array:
        """Fill `out`, and return whether each target's result can be trusted."""
        task = self.variant(wanted), wanted.deriv, out
        if not self.method.compiled:
            return numpy_sweep.sweep(rows, windows, *task)
        from . import stack, sweep

        if solver is Solver.STACK:
            return stack.sweep_stack(rows, windows.first(), windows.alike, *task)
        return sweep.sweep(rows, windows, *task, self.method.workers)

    def _fit_alike(self, windows: Windows, y: Array, wanted: Wanted) -> Local:
        """With the same weights too, series differ in nothing but their values."""
        one = self._first.fit(windows.first(), y[: len(y) // windows.alike], None, wanted)
        value = self.fit(windows, y, None, Wanted(wanted.deriv)).value if wanted.value else y[:0]
        return Local(value, *(np.tile(field, windows.alike) for field in one[1:]))

    def variant(self, wanted: Wanted) -> Variant:
        return Variant(self.method.kernel, self.method.degree, wanted.variance)  # type: ignore[arg-type]

    def _orthogonalise(
        self, rows: Rows, windows: Windows, wanted: Wanted, solver: Solver | None = None
    ) -> Local:
        """Fit every window without a sweep: by `solver`, or else by the quicker of the two."""
        method, distinct = self.method, windows.distinct()
        if np.count_nonzero(distinct) < 0.8 * len(distinct):  # fit each run of tied targets once
            first = np.flatnonzero(distinct)
            once = self._orthogonalise(rows, windows.take(first), wanted, solver)
            ties = np.diff(first, append=len(distinct))
            return Local(*(np.repeat(a, ties, axis=-1) if a.size else a for a in once))
        if (solver or self.solver_without_sweep(windows)) is Solver.DIRECT:
            return direct.fit(rows, windows, method, wanted)

        out, refit = Local.empty(len(distinct), method.degree, wanted), numpy_panels.refit
        if method.compiled:
            from .refit import refit
        refit(rows, windows, self.variant(wanted), wanted.deriv, out, method.workers)
        return out

    def share(
        self, windows: Windows, weight: Array | None, series: int, deriv: int = 0, factor: float = 1
    ) -> Operator | None:
        """Return these estimates as a function of y, unless `series` are quicker one by one."""
        method, rows, targets = self.method, len(self.rows.x), max(len(windows.x0), 1)
        width = float((windows.hi - windows.lo).sum(dtype=np.int64)) / targets
        sharing = Sharing(method.compiled, method.polynomial, series, rows, width)
        if not plan.sharing_pays(sharing):
            return None
        if not method.compiled:
            return MatrixSmoother(self, windows, weight, deriv, factor)
        from .shared import SharedSmoother

        shared = SharedSmoother(self, windows, weight, deriv, factor)
        dense, swept = 2 * shared.dense_size / (rows + targets), len(shared.swept) / targets
        return shared if plan.sharing_pays(sharing._replace(dense=dense, swept=swept)) else None

    def shares(self, windows: Windows, weight: Array | None, deriv: int) -> Array:
        """The share of each of a window's rows in its estimate, for all windows end to end."""
        if windows.alike > 1 and weight is None:
            return np.tile(self._first.shares(windows.first(), None, deriv), windows.alike)
        rows = Rows(self.unrolled.x, _ONE, self.unroll(weight), _ONE)
        return direct.operator(rows, windows, self.method, deriv)

    def without(self, windows: Windows, y: Array, weight: Array | None, rows: Array) -> Array:
        """The estimates with one of the `rows` left out of each window."""
        out, x = np.empty(len(rows)), self.unrolled.x
        for part in runs(windows.hi - windows.lo, direct.BLOCK):
            some = windows.take(part)
            members, widths = self.members(some), some.hi - some.lo
            kept = (members != np.repeat(rows[part], widths)) * (
                1.0 if weight is None else weight[members]
            )
            apart, edges = (
                Rows(x[ranges(some.lo, widths)], y[members], kept, _ONE),
                offsets_of(widths),
            )
            some = some._replace(lo=edges[:-1], hi=edges[1:])
            out[part] = direct.fit(apart, some, self.method, Wanted()).value
        return out

    def own_rows(self) -> Array:
        """Where each of `rows` itself lies in `unrolled`."""
        if self.source is None:
            return np.arange(len(self.rows.x))
        return np.flatnonzero(self.unrolled.x == self.rows.x[self.source])

    def members(self, windows: Windows) -> Array:
        """The rows that `shares` belong to."""
        members = ranges(windows.lo, windows.hi - windows.lo)
        return members if self.source is None else self.source[members]


def _widest(windows: Windows) -> int:
    """The rows in the widest window. If a sample shows that to be many, the sample will do."""
    windows = windows.first()
    sampled = int((windows.hi[::1024] - windows.lo[::1024]).max())
    return sampled if sampled > 64 else int((windows.hi - windows.lo).max())
