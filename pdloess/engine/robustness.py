"""The rules of a robust round (Cleveland, 1979), on arrays or on compiled lanes."""

import numpy as np

from .polynomials import Value

#: A window that would keep less of its weight than this takes the gentler Cauchy weights.
LEAST_KEPT = 0.25
#: Residuals this small, relative to the spread of y, are rounding noise.
TINY = 1e-9
#: Rounds that reject a larger share of the rows than this get a warning. They reject about a tenth
#: of Cauchy noise.
MOST_REJECTED = 0.2
#: After this many rounds, they stop once they have settled.
FEW_ROUNDS = 4


def scaled(residuals: Value, median_size: Value) -> Value:
    """z, which is 1 where a row loses all weight."""
    return residuals * (1.0 / np.maximum(6.0 * median_size, 1e-300))


def bisquare(z: Value) -> Value:
    """Return ``(1 - z ** 2) ** 2``, or 0 beyond 1. Working in place spares a long series copies."""
    weight = np.minimum(abs(z), 1.0)
    weight *= weight
    weight -= 1.0
    weight *= weight
    return weight


def cauchy(z: Value) -> Value:
    return 1.0 / (1.0 + np.minimum(abs(z), 1e150) ** 2)
