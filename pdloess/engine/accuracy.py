"""The stated accuracy of a fit, below which a residual is no evidence of anything."""

from .polynomials import Value

#: An estimate may be off by these fractions of the range of y, and of its size.
OF_RANGE, OF_SIZE = 1e-8, 1e-12


def rounding_floor(y_range: Value, y_size: Value) -> Value:
    """Return the largest residual that rounding could account for."""
    return OF_RANGE * y_range + OF_SIZE * y_size
