"""The harmonics of one cycle at each row, without storing them.

The columns are cos(a), sin(a), cos(2 a), sin(2 a), ... Each follows from those before it by
Chebyshev's recurrence, on arrays or on compiled lanes.
"""

import numpy as np

from .polynomials import Value, dot
from .segments import Array, Points


def columns_at(tangent: Value, count: int) -> list[Value]:
    """Return the first `count` columns from tan(a / 2): one slow function in place of two."""
    scale = 2.0 / (1.0 + tangent * tangent)
    columns = [1.0, 0.0, scale - 1.0, scale * tangent]
    twice = 2.0 * columns[2]
    while len(columns) < count + 2:
        columns.append(twice * columns[-2] - columns[-4])
    return columns[2:]


def sums(points: Points, tangent: Array, values: Array, count: int, compiled: bool) -> Array:
    """Return each series' sums of `values` times each column, as (series, count).

    `values` may hold one value for all rows.
    """
    if compiled:
        from .line import harmonic_sums

        return harmonic_sums.sums(points, tangent, values, count)
    return np.column_stack([points.sum(column * values) for column in columns_at(tangent, count)])


def combination(points: Points, tangent: Array, coefficients: Array, compiled: bool) -> Array:
    """Return at each row the columns times its series' coefficients, given as (series, count)."""
    if compiled:
        from .line import harmonic_sums

        return harmonic_sums.combination(points, tangent, coefficients)
    return dot(map(points.each, coefficients.T), columns_at(tangent, coefficients.shape[1]))
