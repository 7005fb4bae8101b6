"""Local likelihood by Newton's method, for all targets at once (Loader, 1999, chapter 4).

eta is a polynomial in t = (x - x0) / h. A few targets are solved from the window's mean. Theirs
are the starts for the targets between them, most of which then need one or two steps. Where a
degree has no maximum, the next lower one is tried, down to the mean.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from .. import threads
from ..families import Family
from ..plan import Solver
from ..polynomials import combine, dot, orthogonal_basis, powers
from ..segments import Array, slices
from ..terms import Rows, Wanted
from . import direct, numpy_panels
from .chebyshev import LIKELIHOOD_VARIANT, likelihood_radii
from .smoother import Smoother
from .windows import Windows

if TYPE_CHECKING:
    from .panels import Panels

#: A step that moves eta by no more than this leaves an error of about its square.
SETTLED = 1e-4
#: Beyond this many steps, or this size of the coefficients, a maximum counts as absent.
MOST_STEPS, STEEPEST = 80, 2000.0
_STRIDES = (512, 32, 1)
_SLICE = 2**14


class LocalLikelihood:
    def __init__(self, smoother: Smoother, y: Array, weight: Array | None, family: Family) -> None:
        self.smoother, self.family, self.method = smoother, family, smoother.method
        self.rows = Rows(smoother.unrolled.x, *map(smoother.unroll, (y, weight, None)))
        #: The panels that long windows are read through, in NumPy or for compiled code.
        self.tree: numpy_panels.Tree | None = None
        self.panels: Panels | None = None

    def fit(self, windows: Windows, mean: Array, left_out: Array | None = None) -> Array:
        """The coefficients of eta, a row for each power and NaN if dropped, given each `mean`.

        `left_out` is the row at each target that does not count.
        """
        family, y = self.family, self.rows.y
        for bound, differs in ((0.0, y > 0), (family.most, y < family.most)):
            running = np.concatenate([[0], np.cumsum(differs)])
            count = running[windows.hi] - running[windows.lo]
            mean[(count == (0 if left_out is None else differs[left_out])) & ~np.isnan(mean)] = (
                bound
            )
        self.skip = left_out is not None
        if left_out is not None:  # any of the rows at the target can divide its window
            windows = windows._replace(mid=left_out.astype(np.int32))
        beta = np.full((self.method.degree + 1, len(mean)), np.nan)
        beta[0] = family.link(np.clip(mean, 0, family.most))
        roots, todo = _roots_to_separate(self.rows, windows, family), np.isfinite(beta[0])
        if self.method.degree and todo.any():
            self._prepare(windows)
        for degree in range(self.method.degree, 0, -1):
            index = np.flatnonzero(todo & (roots > degree))

            def solve(part: slice, index: Array = index, degree: int = degree) -> None:
                some = index[part]
                found = self._refine(windows.take(some), beta[0, some], degree)
                done = np.isfinite(found[0])
                beta[: degree + 1, some[done]], todo[some[done]] = found[:, done], False

            size = int(np.clip(-(-len(index) // 2), 2048, _SLICE))
            threads.run(solve, slices(len(index), size), self.method.workers)
        return beta

    def _prepare(self, windows: Windows) -> None:
        if self.smoother.solver_without_sweep(windows) is Solver.DIRECT:
            direct.blocks(windows)  # refuses what would take too long
        elif self.method.compiled:
            from .panels import build_for

            self.panels = build_for(self.rows, windows, LIKELIHOOD_VARIANT, self.method.workers)
        else:
            self.tree = numpy_panels.Tree(self.rows, LIKELIHOOD_VARIANT)

    def _refine(self, windows: Windows, level: Array, degree: int) -> Array:
        """Solve ever more of the targets, each from its solved neighbours or else from `level`."""
        count = len(level)
        beta, tried = np.full((degree + 1, count), np.nan), np.zeros(count, bool)
        cold = np.vstack([level, np.zeros((degree, count))])

        def solve(index: Array, start: Array) -> None:
            beta[:, index] = self._newton(windows.take(index), start)

        for stride in _STRIDES[2 - (count > 256) - (count > 8192) :]:
            wanted = np.zeros(count, bool)
            wanted[::stride] = wanted[-1] = True
            index, known = np.flatnonzero(wanted & ~tried), np.flatnonzero(np.isfinite(beta[0]))
            start, tried = cold[:, index], wanted
            if len(known):
                shift = [np.interp(index, known, row) for row in (beta - cold)[:, known]]
                start = start + shift
            solve(index, start)
            if len(known) and len(failed := index[np.isnan(beta[0, index])]):
                solve(failed, cold[:, failed])
        return beta

    def _newton(self, windows: Windows, beta: Array) -> Array:
        degree, found = len(beta) - 1, np.full(beta.shape, np.nan)
        index, step, rise = (
            np.arange(len(windows.x0)),
            np.zeros_like(beta),
            np.full(beta.shape[1], np.inf),
        )
        with np.errstate(all="ignore"):  # a window that diverges drops out
            for _ in range(MOST_STEPS):
                if not len(index):
                    break
                score, moments = np.split(self._sums(windows, beta), [degree + 1])
                basis, norms, inverses = orthogonal_basis(list(moments), degree)
                gains = [dot(q, score) * inverse for q, inverse in zip(basis, inverses)]
                newton = np.array(combine(gains, basis))
                size, steep = np.abs(newton).sum(axis=0), np.abs(beta[1:]).sum(axis=0)
                sound = np.all([n > 1e-13 * m for n, m in zip(norms, moments[::2])], axis=0)
                # The likelihood is concave, so a steep fall along the last step shows an overshoot.
                back = ~(dot(score, step) >= -0.8 * rise) & (rise < np.inf)
                settled = sound & (size < SETTLED)
                found[:, index[settled]] = (beta + newton)[:, settled]

                going = np.flatnonzero(~settled & (back | sound) & (steep < STEEPEST))
                newton *= np.minimum(1, (4 + steep) / size)
                step = np.where(back, step / 2, newton)
                rise = np.where(back, rise / 2, dot(score, newton))[going]
                beta, step = (beta + np.where(back, -step, step))[:, going], step[:, going]
                index, windows = index[going], windows.take(going)
        return found

    def _sums(self, windows: Windows, beta: Array) -> Array:
        """Return the sums of the score times t ** j, and then those of the information."""
        degree = len(beta) - 1
        if self.panels is not None:
            from . import scores

            variant = self.smoother.variant(Wanted())._replace(degree=degree)
            inputs = self.rows, self.panels, windows, beta
            return scores.sums(*inputs, variant, self.family, self.skip)
        out = np.empty((3 * degree + 2, len(windows.x0)))
        for index, t, weight, total in self._tables(windows, beta):
            t_powers = [np.ones_like(t), *powers(t, 2 * degree + 1)[1:]]
            eta = np.clip(dot(beta[:, index, None], t_powers), -600, 600)
            score, information = self.family.score(eta, weight, total)
            out[: degree + 1, index] = [np.vecdot(score, p) for p in t_powers[: degree + 1]]
            out[degree + 1 :, index] = [np.vecdot(information, p) for p in t_powers]
        return out

    def _tables(
        self, windows: Windows, beta: Array
    ) -> Iterator[tuple[Array | slice, Array, Array, Array]]:
        """Yield a few targets at a time, with tables of their points' t, weight and weight * y."""
        if self.tree is not None:
            kernel, radii = (
                self.smoother.variant(Wanted()).kernel,
                likelihood_radii(windows.h, beta),
            )
            for numbers, points in self.tree.read(windows, kernel, radii, self.skip):
                total = points.weight * points.level + points.deviation
                yield numbers, points.x, points.weight, total
            return
        for index in direct.blocks(windows):
            some = windows.take(index)
            t, weight = direct.tabulate(self.rows, some, self.method)
            if self.skip:
                weight[np.arange(len(t)), some.mid - some.lo] = 0.0
            yield index, t, weight, weight * direct.gather(self.rows.y, some)


def _roots_to_separate(rows: Rows, windows: Windows, family: Family) -> Array:
    """A degree at which each window surely has no maximum.

    There is none if some polynomial is at most 0 where all y are 0, at least 0 where all are 1,
    and 0 at every other x: adding it to eta never lowers the likelihood (Albert and Anderson,
    1984). It needs a root at each of the last, and one more wherever its sign would be wrong.
    """
    new = np.diff(rows.x, prepend=np.nan, append=np.nan) != 0
    new[windows.lo] = new[windows.hi] = True  # one series may start at the x where another ends
    first = np.flatnonzero(new[:-1])
    sign = 1 * (np.minimum.reduceat(rows.y, first) >= family.most)
    sign -= np.maximum.reduceat(rows.y, first) <= 0
    signed, extra = np.flatnonzero(sign), np.zeros(len(rows.x) + 1, np.int8)
    extra[first[signed[1:]]] = (np.diff(signed) - 1 + (np.diff(sign[signed]) != 0)) % 2
    roots = extra.copy()
    roots[first[sign == 0]] = 1
    running = np.concatenate([[0], np.cumsum(roots)])
    return running[windows.hi] - running[windows.lo] - extra[windows.lo]
