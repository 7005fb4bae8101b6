"""``span="auto"``: the window with the least estimated prediction error, for each series."""

from math import comb
from typing import NamedTuple

import numpy as np

from ..engine.accuracy import rounding_floor
from ..engine.line.windows import Nearest
from ..engine.segments import Array
from ..engine.terms import Wanted
from ..noise import ar1
from ..noise.judge import Judge
from .problem import Batch
from .robust import Regression, smoother_for

#: Windows tried on a geometric grid, and the halvings of its step around the best.
COARSE, REFINEMENTS = 12, 2
#: Plain GCV now and then undersmooths badly. Counting each parameter as more than one cures that.
PARAMETER_COST = 1.4


class _Trial(NamedTuple):
    """One window for each series, or a stack of such."""

    neighbors: Array
    squares: Array
    #: tr(L) / n
    share: Array
    #: How badly it explains the data as a curve plus correlated noise, and that noise's measure:
    #: the lag-1 correlation for "ar1", and else how many times a parameter then counts.
    misfit: Array
    correlation: Array


def choose_neighbors(batch: Batch, y: Array) -> Array:
    best = _Search(batch, y).run()
    if not batch.options.rounds:
        return best
    # Outliers pass for noise and would widen the window, so search again with them pulled in.
    regression = _regression(batch, y, best)
    regression.reweight(batch.options.rounds)
    if regression.z is None:
        return best
    fitted = regression.fit(regression.windows, Wanted()).value
    return _Search(batch, fitted + (y - fitted) / np.maximum(1, 2 * np.abs(regression.z))).run()


def _regression(batch: Batch, y: Array, neighbors: Array) -> Regression:
    return Regression(smoother_for(batch, Nearest(neighbors)), y, batch.prior)


class _Search:
    def __init__(self, batch: Batch, y: Array) -> None:
        self.batch, self.y, self.errors, rows = batch, y, batch.options.error_model, batch.rows
        # Residuals within the accuracy of the fit are rounding, which must not choose the window.
        lowest, highest = rows.min(y), rows.max(y)
        self.floor = rounding_floor(highest - lowest, np.maximum(highest, -lowest)) ** 2
        self.floor *= rows.counts if batch.prior is None else rows.sum(batch.prior)
        self.judge = (
            Judge(rows, batch.time(), batch.prior, batch.problem.method)
            if self.errors == "auto"
            else None
        )

    def run(self) -> Array:
        n = self.batch.rows.counts
        predictors = max(len(self.batch.rows.predictors), 1)
        least = np.minimum(n, 3 * comb(self.batch.options.degree + predictors, predictors) + 2)
        step = (n / least) ** (1 / (COARSE - 1))
        if self.judge is not None:
            residuals = self._fit(n)[0]
            self.y = self.y - self.judge.seasons(residuals, self.batch.options.calendar)
            if (
                codes := self.batch.replicates()
            ) is not None:  # their levels are noise to any window
                self.y -= (np.bincount(codes, residuals) / np.bincount(codes))[
                    codes
                ] * _among_others(self.batch, codes)
        # The widest window comes first, and so wins ties.
        trials = [self._try(n / step**j, judged=True) for j in range(COARSE)]
        stack = _stack(trials)
        pilot = _Trial(*(_pick(field, stack.misfit) for field in stack))
        for _ in range(REFINEMENTS):
            best, step = self._best(_stack(trials), pilot), np.sqrt(step)
            trials += [self._try(np.clip(best * s, least, n)) for s in (step, 1 / step)]
        return self._best(_stack(trials), pilot)

    def _fit(self, neighbors: Array) -> tuple[Array, Array]:
        regression = _regression(self.batch, self.y, neighbors)
        local = regression.fit(regression.windows, Wanted(leverage=True))
        return np.subtract(self.y, local.value, out=local.value), self.batch.rows.sum(
            local.leverage
        )

    def _try(self, neighbors: Array, judged: bool = False) -> _Trial:
        rows, prior, n = self.batch.rows, self.batch.prior, self.batch.rows.counts
        neighbors = np.rint(neighbors).astype(np.int64)
        residuals, enp = self._fit(neighbors)
        scaled = residuals if prior is None else residuals * np.sqrt(prior)
        squares, misfit, correlation = rows.sum(scaled * scaled), 0.0 * n, 0.0 * n
        real = squares > self.floor
        if judged and self.judge is not None:
            misfit, correlation = self.judge(residuals, squares, enp)
            misfit, correlation = np.where(real, misfit, -np.inf), np.where(real, correlation, 1.0)
        squares = np.maximum(squares, self.floor)
        if judged and self.errors == "ar1":  # BIC, from the innovations
            correlation = ar1.lag_one(rows, scaled)[1] * real
            misfit = np.log(squares * (1 - np.maximum(correlation, 0) ** 2) + 1e-300)
            misfit += np.log(n) * enp / np.maximum(n - enp, 0.1 * n)
        return _Trial(neighbors, squares, enp / n, misfit, correlation)

    def _best(self, trials: _Trial, pilot: _Trial) -> Array:
        used, rows = np.minimum(PARAMETER_COST * trials.share, 1.0), self.batch.rows
        if self.errors == "auto":  # Mallows's Cp, with the variance that a smooth estimate feels
            cost = 2 * PARAMETER_COST * trials.share * pilot.correlation * pilot.squares
            return _pick(trials.neighbors, np.log(trials.squares + cost + 1e-300))
        # Generalised cross-validation, with tr(L C) for correlations C in place of tr(L).
        if self.errors == "ar1":
            rho = ar1.estimate(pilot.correlation, pilot.share, rows.counts)
            used = ar1.absorbed(np.maximum(rho, 0) * ~ar1.has_ties(rows), used)
        usable = used < 0.999
        scores = np.where(usable, trials.squares, np.inf) / np.where(usable, 1 - used, 1.0) ** 2
        with np.errstate(divide="ignore"):
            return _pick(trials.neighbors, np.log(scores))


def _among_others(batch: Batch, codes: Array) -> Array:
    """Whether each row's replicate has several rows, and is not all of its series."""
    sizes = np.bincount(codes)[codes]
    return (sizes > 4) & (sizes < batch.rows.each(batch.rows.counts))


def _stack(trials: list[_Trial]) -> _Trial:
    return _Trial(*(np.array(field) for field in zip(*trials)))


def _pick(stacked: Array, scores: Array) -> Array:
    """By the least of some logarithmic scores: the first of those that tie but for rounding."""
    scores = np.where(np.isnan(scores), np.inf, scores)
    best = (scores <= scores.min(axis=0) + 1e-7).argmax(axis=0)
    return stacked[best, np.arange(len(best))]
