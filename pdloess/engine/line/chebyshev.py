"""Panels: a few weighted Chebyshev nodes that stand in for a run of rows.

The weights are chosen so that any polynomial the fit needs has the same weighted sum over the nodes
as over the rows. They follow from the rows' Chebyshev moments, ``sum(w T[j](t))``, by a discrete
cosine transform. These formulas serve arrays (`numpy_panels`) and compiled lanes (`panels`).
"""

import numpy as np

from ..kernels import KERNELS
from ..polynomials import Value
from ..segments import Array
from ..terms import Variant
from .normal import channel_sizes

#: A panel is sound if its weight is spread enough that sums over its nodes lose under 3 digits.
_LEAST_PIVOT = 1e-3
#: Likelihoods use this variant's panels, which have 16 nodes. Those give a likelihood's sums to
#: about 1e-10 if a panel's radius is at most h over `_LEAST_SLOPE`, and the local polynomial, eta,
#: changes by at most 1 within it.
LIKELIHOOD_VARIANT = Variant(KERNELS["tricube"], 3, False)  # type: ignore[arg-type]
_LEAST_SLOPE = 4.0


def node_count(variant: Variant) -> int:
    """Return enough nodes for all power sums, and for the moments that `is_sound` needs."""
    return max(*channel_sizes(variant), 2 * variant.degree + 3)


def nodes_and_transform(count: int) -> tuple[Array, Array]:
    """Return `count` nodes on [-1, 1], and the matrix that takes moments to weights at them."""
    nodes = np.cos(np.pi * (np.arange(count) + 0.5) / count)
    transform = 2 / count * np.polynomial.chebyshev.chebvander(nodes, count - 1)
    transform[:, 0] /= 2
    return nodes, transform


def polynomials_at(t: Value, count: int) -> list[Value]:
    """Return the first `count` Chebyshev polynomials at t."""
    values = [1.0, t]
    while len(values) < count:
        values.append(2.0 * t * values[-1] - values[-2])
    return values[:count]


def is_sound(moments: list[Value], degree: int) -> Value:
    """Return whether weight fills a panel well. Where it bunches up, sums over nodes would cancel.

    The measure is the least pivot of the Gram matrix of the first few Chebyshev polynomials.
    """
    terms = range(degree + 2)
    gram = [[(moments[i + j] + moments[abs(i - j)]) * 0.5 for j in terms] for i in terms]
    least = gram[0][0]
    while len(gram) > 1:
        top, inverse = gram[0], 1.0 / gram[0][0]
        gram = [[c - row[0] * inverse * t for c, t in zip(row[1:], top[1:])] for row in gram[1:]]
        least = np.where(gram[0][0] < least, gram[0][0], least)
    return least > _LEAST_PIVOT * moments[0]


def likelihood_radii(h: Array, beta: Array) -> Array:
    """Return the widest radius of a panel for each target, given the coefficients of its eta."""
    steepest_slope = np.arange(len(beta)) @ np.abs(beta)
    return h / np.maximum(steepest_slope, _LEAST_SLOPE)
