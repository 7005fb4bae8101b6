"""What an error model is given, and what it gives."""

from collections.abc import Callable
from enum import IntFlag
from typing import NamedTuple

import numpy as np

from ..engine.method import Method
from ..engine.segments import Array, Points


class Residuals(NamedTuple):
    """The residuals of a batch, and what the smoother L has done to them."""

    rows: Points
    values: Array
    prior: Array | None
    #: For each row, the share of its noise's variance that its residual keeps: diag(M).
    kept: Array
    #: For each series, tr(M) and tr(L L'), with M = (I - L)(I - L)'.
    delta1: Array
    passed: Array
    method: Method
    #: What correlation runs along, if that is not x.
    time: Array | None = None

    def standardised(self) -> Array:
        return self.values if self.prior is None else self.values * np.sqrt(self.prior)


class Found(IntFlag):
    """Departures from independent errors of one size."""

    AR1 = 1
    PERSISTENT = 2
    TIES = 4
    UNEQUAL_VARIANCE = 8
    CYCLE = 16
    REPLICATES = 32

    def describe(self) -> str:
        return ", ".join(str(flag.name).lower().replace("_", " ") for flag in self) or "independent"


class Noise(NamedTuple):
    """The errors of each series.

    An estimate ``l @ y`` has the variance ``scale ** 2 * sum(l ** 2 * inflation / prior)``. That
    is l'Cl for the errors' covariance C, because neighbouring rows have nearly the same share l.
    """

    #: The standard deviation of one error of weight 1.
    sigma: Array
    scale: Array
    df: Array
    found: Array
    #: For each row, or None for 1.
    inflation: Array | None = None
    #: For each row, the variance of its error over ``sigma ** 2 / prior``, or None for 1.
    local: Array | None = None
    #: The part of each residual that is a cycle, if any.
    cycle: Array | None = None
    #: What the uncertainty in `local` adds to 1 / df.
    doubt: Array | float = 0.0
    #: If neighbours in time need not be neighbours in x: each series' exact l'Cl / scale ** 2.
    quadratic_form: Callable[[Array], Array] | None = None


def independent(residuals: Residuals, df: Array) -> Noise:
    """Cleveland and Devlin's (1988) estimate, as R has it."""
    sigma = np.sqrt(residuals.rows.sum(residuals.standardised() ** 2) / residuals.delta1)
    return Noise(sigma, sigma, df, np.zeros(len(sigma), int))
