"""Local quantiles: the polynomial with the least kernel-weighted check loss in each window."""

import numpy as np

from .. import threads
from ..limits import NUMPY_QUANTILES, QUANTILES, check_work
from ..segments import Array, Points, runs
from ..terms import Rows, Wanted
from . import direct
from .smoother import Smoother
from .windows import Windows

#: y is moved by up to this share of its spread, so that no extra row lies on a vertex.
JITTER = 1e-9
_JOB_WORK = 2**22


def fit(
    smoother: Smoother,
    windows: Windows,
    y: Array,
    weight: Array | None,
    tau: float,
    terms: Array,
    left_out: Array | None = None,
) -> Array:
    """The first `terms` coefficients in t of each fit, a row for each power, and else NaN."""
    method, index = smoother.method, np.flatnonzero(terms)
    beta, windows = np.full((len(terms), method.degree + 1), np.nan), windows.take(index)
    own = np.full(len(index), -1) if left_out is None else left_out[index]
    terms, found, widths = terms[index], beta[index], windows.hi - windows.lo
    if len(index):
        check_work(len(index), widths.mean(), QUANTILES if method.compiled else NUMPY_QUANTILES)
    rows = Rows(smoother.unrolled.x, *map(smoother.unroll, (y, weight, y)))
    if method.compiled and len(index):
        from ..simd.jit import frozen
        from . import simplex

        jittered = frozen(rows._replace(y=smoother.unroll(_without_ties(smoother.rows, y))))
        solve = simplex.solver(smoother.variant(Wanted()))

        def solve_run(part: slice) -> None:
            # Of several minimisers, a slightly lower quantile picks the lowest.
            inputs = frozen(windows.take(part)), terms[part], own[part], tau * (1 - 1e-11)
            solve(jittered, *inputs, found[part], *simplex.workspace(widths[part].max()))

        jobs = runs(widths + 500, max(_JOB_WORK, 512 * int(widths.max())))
        threads.run(solve_run, jobs, method.workers)
    for i in np.flatnonzero(np.isnan(found[:, 0])):
        t, weights = (
            table[0] for table in direct.tabulate(rows, windows.take(slice(i, i + 1)), method)
        )
        members = np.arange(windows.lo[i], windows.hi[i])
        design = np.vander(t, terms[i], increasing=True)
        found[i, : terms[i]] = _programme(
            design, rows.y[members], weights * (members != own[i]), tau
        )
    beta[index] = found
    return beta.T


def _without_ties(rows: Points, y: Array) -> Array:
    """y about a typical value, plus a little that depends on each row's place in its series."""
    sample = rows.starts[:, None] + (rows.counts[:, None] * np.linspace(0, 0.999, 33)).astype(int)
    level = np.median(y[sample], axis=1)
    centred, spread = (
        y - rows.each(level),
        np.quantile(np.abs(y[sample] - level[:, None]), 0.75, axis=1),
    )
    if not spread.all():  # most values are equal, as on dry days
        spread = np.where(spread > 0, spread, rows.sum(np.abs(centred)) / rows.counts + 1e-100)
    shifts = np.random.default_rng(0).random(rows.counts.max()) * JITTER
    if rows.counts.min() == len(shifts):
        return centred + np.outer(spread, shifts).ravel()
    return centred + rows.each(spread) * shifts[np.arange(len(y)) - rows.each(rows.starts)]


def _programme(design: Array, y: Array, weights: Array, tau: float) -> Array:
    """By the dual linear programme (Koenker, 2005, section 6.2)."""
    from scipy.optimize import linprog

    level, weights = np.median(y), weights / max(weights.max(), 1e-300)
    unit = np.abs(y - level).mean() or 1.0
    bounds, zeros = np.outer(weights, [tau - 1, tau]), np.zeros(design.shape[1])
    found = linprog((level - y) / unit, A_eq=design.T, b_eq=zeros, bounds=bounds, method="highs-ds")
    if not found.success:
        return zeros + np.nan
    return level * (np.arange(len(zeros)) == 0) - unit * found.eqlin.marginals
