"""The likelihoods: binomial with a logit link, and Poisson and gamma with a log link."""

from collections.abc import Callable
from enum import IntEnum

import numpy as np

from .polynomials import Value
from .segments import Array


class Family(IntEnum):
    BINOMIAL, POISSON, GAMMA = 1, 2, 3

    @property
    def most(self) -> float:
        return 1.0 if self is Family.BINOMIAL else np.inf

    def link(self, mean: Array) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(mean) - (np.log1p(-mean) if self is Family.BINOMIAL else 0.0)

    def mean(self, eta: Array) -> Array:
        with np.errstate(over="ignore"):
            return 1 / (1 + np.exp(-eta)) if self is Family.BINOMIAL else np.exp(eta)

    def slopes(self, mean: Array) -> list[Array]:
        """The first three derivatives of the mean with respect to eta."""
        if self is not Family.BINOMIAL:
            return [mean] * 3
        first = mean * (1 - mean)
        return [first, first * (1 - 2 * mean), first * (1 - 6 * first)]

    def variance(self, mean: Array) -> Array:
        return mean * mean if self is Family.GAMMA else self.slopes(mean)[0]

    def deviance(self, y: Array, mean: Array) -> Array:
        from scipy.special import kl_div

        if self is Family.GAMMA:
            return 2 * kl_div(1, y / mean)
        return 2 * (kl_div(y, mean) + (kl_div(1 - y, 1 - mean) if self is Family.BINOMIAL else 0))

    def score(
        self, eta: Value, weight: Value, total: Value, exp: Callable[[Value], Value] = np.exp
    ) -> tuple[Value, Value]:
        """The log-likelihood's derivative in eta, and minus its second, on arrays or lanes.

        Both are linear in `weight` and in `total`, which is the weight times y.
        """
        if self is Family.BINOMIAL:
            odds = exp(-abs(eta))
            likelier = 1.0 / (1.0 + odds)
            rarer = odds * likelier
            score = np.where(eta > 0.0, total - weight + weight * rarer, total - weight * rarer)
            return score, weight * rarer * likelier
        if self is Family.POISSON:
            expected = weight * exp(eta)
            return total - expected, expected
        ratio = total * exp(-eta)
        return ratio - weight, ratio
