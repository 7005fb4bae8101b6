"""``span="auto"``: the window with the least estimated prediction error, for each series."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.line.smoother import Smoother
from ..engine.line.windows import Nearest
from ..engine.segments import Array
from ..engine.terms import Wanted
from ..noise import correlation
from .problem import Batch
from .robust import Regression

#: Windows tried on a geometric grid, and the halvings of its step around the best.
COARSE, REFINEMENTS = 12, 2
#: Plain GCV now and then undersmooths badly. Counting each parameter as more than one cures that.
PARAMETER_COST = 1.4


class _Trial(NamedTuple):
    """One window for each series, or a stack of such."""

    neighbors: Array
    squares: Array
    lag_one: Array
    #: tr(L) / n
    share: Array


def choose_neighbors(batch: Batch) -> Array:
    best = _search(batch, batch.y)
    if not batch.options.rounds:
        return best
    # Outliers pass for noise and would widen the window, so search again with them pulled in.
    regression = Regression(
        Smoother(batch.rows, batch.problem.method, Nearest(best)), batch.y, batch.prior
    )
    regression.reweight(batch.options.rounds)
    if regression.z is None:
        return best
    fitted = regression.fit(regression.windows, Wanted()).value
    return _search(batch, fitted + (batch.y - fitted) / np.maximum(1, 2 * np.abs(regression.z)))


def _search(batch: Batch, y: Array) -> Array:
    n = batch.rows.counts
    least = np.minimum(n, 3 * batch.options.degree + 5)
    step = (n / least) ** (1 / (COARSE - 1))
    # The widest window comes first, and so wins ties.
    trials = [_try(batch, y, n / step**j) for j in range(COARSE)]
    rho = _error_correlation(batch, _stack(trials))
    for _ in range(REFINEMENTS):
        best, step = _best(_stack(trials), rho), np.sqrt(step)
        trials += [_try(batch, y, np.clip(best * s, least, n)) for s in (step, 1 / step)]
    return _best(_stack(trials), rho)


def _stack(trials: list[_Trial]) -> _Trial:
    return _Trial(*(np.array(field) for field in zip(*trials)))


def _try(batch: Batch, y: Array, neighbors: Array) -> _Trial:
    rows, neighbors = batch.rows, np.rint(neighbors).astype(np.int64)
    regression = Regression(
        Smoother(rows, batch.problem.method, Nearest(neighbors)), y, batch.prior
    )
    local = regression.fit(regression.windows, Wanted(leverage=True))
    residuals = np.subtract(y, local.value, out=local.value)
    residuals *= 1.0 if batch.prior is None else np.sqrt(batch.prior)
    squares, lag_one = correlation.lag_one(rows, residuals)
    # Residuals within the accuracy of the fit are rounding, which must not choose the window.
    floor = (1e-8 * (rows.max(y) - rows.min(y)) + 1e-12 * rows.max(np.abs(y))) ** 2
    floor *= rows.counts if batch.prior is None else rows.sum(batch.prior)
    squares, lag_one = np.maximum(squares, floor), np.where(squares > floor, lag_one, 0.0)
    return _Trial(neighbors, squares, lag_one, rows.sum(local.leverage) / rows.counts)


def _pick(stacked: Array, scores: Array) -> Array:
    scores = np.where(np.isnan(scores), np.inf, scores)
    best = (scores <= scores.min(axis=0) * (1 + 1e-7)).argmax(axis=0)  # the first of those that tie
    return stacked[best, np.arange(len(best))]


def _error_correlation(batch: Batch, trials: _Trial) -> Array:
    """The errors' correlation, from the window that explains the data best as curve plus AR(1)."""
    n, errors = batch.rows.counts, batch.options.errors
    innovations = trials.squares * (1 - np.maximum(trials.lag_one, 0) ** 2)
    bic = innovations * np.exp(np.log(n) * trials.share / np.maximum(1 - trials.share, 0.1))
    rho, significant = correlation.estimate(_pick(trials.lag_one, bic), _pick(trials.share, bic), n)
    return np.where(correlation.applies(errors, significant, batch.rows), np.maximum(rho, 0), 0.0)


def _best(trials: _Trial, rho: Array) -> Array:
    """Generalised cross-validation, with tr(L C) for correlations C in place of tr(L)."""
    used = correlation.absorbed(rho, np.minimum(PARAMETER_COST * trials.share, 1.0))
    usable = used < 0.999
    scores = np.where(usable, trials.squares, np.inf) / np.where(usable, 1 - used, 1.0) ** 2
    return _pick(trials.neighbors, scores)
