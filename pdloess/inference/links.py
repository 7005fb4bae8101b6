"""Errors of local likelihood, from its working model.

To first order, eta is the least-squares fit to ``eta + (y - mean) / mean'`` with the weights
``prior * mean' ** 2 / V(mean)``. So the error models apply to that fit as they stand. Their sigma
is the root of the dispersion.
"""

import numpy as np

from ..engine.families import Family
from ..engine.segments import Array, Points
from ..engine.terms import Wanted
from ..fitting.beyond import Likelihood
from ..fitting.curves import Curves, Placed
from ..fitting.notes import Notes
from ..fitting.robust import Regression
from ..noise.model import Noise
from .errors import Errors


def errors_of(curves: Curves, notes: Notes) -> Errors:
    return LinkErrors(curves, notes) if isinstance(curves, Likelihood) else Errors(curves, notes)


class Working:
    """The working model of some curves."""

    def __init__(self, fit: Likelihood) -> None:
        self.fit, rows, family, batch = fit, fit.rows, fit.family, fit.batch
        placed, state = fit.place(rows, own=False), batch.problem.state
        self.prior = prior = np.ones(len(fit.y)) if batch.prior is None else batch.prior
        placed = placed._replace(blank=placed.blank[:0])
        known = np.nan if state is None else batch.rescale(batch.fitted.take(state.fitted), rows)
        self.mean = mean = fit.evaluate(placed)[0] if np.isnan(known).any() else np.asarray(known)
        #: Whole numbers of events are at least as noisy as their family says.
        events = fit.y * prior
        whole = rows.max(np.abs(events - np.rint(events)) - 1e-6 * events) <= 1e-9
        self.is_count = whole & (family is not Family.GAMMA)
        spread = rows.sum(prior * (fit.y - mean) ** 2) / (rows.sum(family.variance(mean)) + 1e-300)
        self.event = np.where(self.is_count, 1.0, spread) * (family is not Family.GAMMA)

        self.inner = self.inside(rows, placed, mean)
        slope = family.slopes(self.inner)[0]
        self.residuals = (fit.y - mean) / slope
        weights = prior if family is Family.GAMMA else prior * slope
        self.linear = fit.least_squares().applied_to(self.residuals)
        self.linear.regression.prior = weights

    def inside(self, targets: Points, placed: Placed, mean: Array) -> Array:
        """The mean, kept half an event from the ends of its range, where the link is infinite."""
        regression: Regression = self.fit.regression
        variance = regression.fit(placed.windows, Wanted(variance=True), 1 / self.prior).variance
        least = np.maximum(0.5 * targets.each(self.event) * variance, 1e-100)
        if self.fit.family is Family.BINOMIAL:
            least = np.clip(least, 1e-15, 0.5)
        return np.clip(mean, least, self.fit.family.most - least)


class LinkErrors(Errors):
    def __init__(self, fit: Likelihood, notes: Notes) -> None:
        self.fit, self.working = fit, Working(fit)
        super().__init__(self.working.linear, notes, self.working.residuals)
        self.plain_on_y = fit.y - self.working.mean
        self._last: tuple[Placed, Array, Array] | None = None

    def _auto(self, whole: Array) -> Noise:
        """Effects and correlation are in proportion to the noise, so model Pearson's residuals."""
        prior, plain = self.fit.batch.prior, self.residuals
        assert plain.prior is not None
        root = np.sqrt(plain.prior / self.working.prior)
        self.residuals = plain._replace(values=plain.values * root, prior=prior)
        noise = super()._auto(whole)
        if noise.cycle is not None:
            noise = noise._replace(cycle=noise.cycle / root)
        if (form := noise.quadratic_form) is not None:
            noise = noise._replace(quadratic_form=lambda shares: form(shares / root))
        self.residuals = plain
        return noise

    def _means(self, targets: Points, placed: Placed) -> tuple[Array, Array]:
        if targets is self.rows and not len(placed.blank):
            return self.working.mean, self.working.inner
        if self._last is None or self._last[0] is not placed:
            (mean,) = self.fit.evaluate(placed)
            self._last = placed, mean, self.working.inside(targets, placed, mean)
        return self._last[1:]

    def gain(self, targets: Points, placed: Placed) -> Array:
        return self.fit.family.slopes(self._means(targets, placed)[1])[0]

    def evaluate(
        self,
        targets: Points,
        placed: Placed,
        deriv: int = 0,
        less: Array | None = None,
        gain: Array | float = 1.0,
    ) -> tuple[Array, Array]:
        mean, gain = self._means(targets, placed)[0], self.gain(targets, placed)
        if less is not None:
            stderr = super().evaluate(targets, placed, 0, less, gain)[1]
            return mean, stderr * targets.each(self._shortfall())

        def on_link(order: int) -> Array:
            least = self.curves.evaluate(placed, order, self._independent)[1]  # type: ignore[arg-type]
            found = Errors.evaluate(self, targets, placed, order)[1]
            return np.where(targets.each(self.working.is_count), np.fmax(found, least), found)

        if not deriv:
            return mean.copy(), gain * on_link(0)
        (value,) = self.fit.evaluate(placed, deriv)
        bend = self.fit.family.slopes(mean)[1] / gain  # the gain is uncertain too
        return value, np.hypot(gain * on_link(deriv), value * bend * on_link(0))

    def _shortfall(self) -> Array:
        return np.where(self.working.is_count, 1 / np.clip(self.noise.scale, 1e-100, 1), 1.0)

    def of_shares(self, shares: Array) -> Array:
        least = np.sqrt(self.rows.sum(shares * shares * self._independent))
        return np.maximum(super().of_shares(shares), least * self.working.is_count)

    def limited(self, stderr: Array, quantile: Array, level: float, targets: Points) -> Array:
        return stderr

    def limits(self, targets: Points, placed: Placed, value: Array, margin: Array) -> list[Array]:
        """Symmetric on the link's scale, and reaching the end of the range if the mean nears it."""
        family, inner = self.fit.family, self._means(targets, placed)[1]
        eta, reach = family.link(inner), margin / self.gain(targets, placed)
        lower, upper = (family.mean(np.minimum(eta + side * reach, 700)) for side in (-1, 1))
        lower, upper = (
            np.where(value < inner, 0 * lower, lower),
            np.where(value > inner, 1 + 0 * upper, upper),
        )
        return [lower, upper]
