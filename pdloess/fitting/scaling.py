"""Exact rescaling of extreme series, by powers of two, so that squares and products stay finite.

That also keeps series apart. They share arrays and vector lanes, where a neighbour's row gets
weight 0, and 0 times infinity would be NaN.
"""

import numpy as np

from ..engine.segments import Array, Points

#: Sums hold up to a weight times the square of y, and doubles end at 2 ** 1024.
_Y_EXPONENT, _WEIGHT_EXPONENT = 200, 300
#: Lighter weights count as this. They are 10 ** -346 of the heaviest.
_LEAST_WEIGHT = 2.0**-850


def moderate_values(rows: Points, y: Array) -> tuple[Array, Array | None]:
    """y over a power of two for each series, and the exponents, or None if all are 0."""
    if not len(y):
        return y, None
    largest = np.frexp(np.maximum(rows.max(y), -rows.min(y)))[1]
    if np.abs(largest).max() <= _Y_EXPONENT:
        return y, None
    exponent = largest - np.clip(largest, -_Y_EXPONENT, _Y_EXPONENT)
    return np.ldexp(y, rows.each(-exponent)), exponent


def moderate_weights(rows: Points, weights: Array | None) -> tuple[Array | None, Array | None]:
    """Like `moderate_values`, but the small ones matter too: variances divide by them."""
    if weights is None or not len(rows.x) or 2.0**-60 < weights.min() <= weights.max() < 2.0**60:
        return weights, None
    least, most = (np.frexp(end(weights))[1] for end in (rows.min, rows.max))
    exponent = most - np.minimum((most - least) // 2, _WEIGHT_EXPONENT)
    exponent += exponent % 2  # so that its square root is exact too
    return np.maximum(np.ldexp(weights, rows.each(-exponent)), _LEAST_WEIGHT), exponent
