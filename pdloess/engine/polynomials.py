"""Polynomials as lists of coefficients, lowest first.

A coefficient is a number, a NumPy array or a vector of compiled lanes, so both engines share these.
"""

from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import zip_longest
from operator import add
from typing import Any

type Value = Any
type Polynomial = list[Value]


def dot(a: Iterable[Value], b: Iterable[Value]) -> Value:
    """The sum of products, as far as the shorter sequence goes."""
    return reduce(add, (p * q for p, q in zip(a, b)))


def powers(base: Value, count: int) -> list[Value]:
    """``base ** 0`` to ``base ** (count - 1)``, by short chains of products."""
    found = [1.0, base]
    for m in range(2, count):
        found.append(found[m // 2] * found[m - m // 2])
    return found[:count]


def times_powers(factor: Value, base: Value, count: int) -> Iterator[Value]:
    """``factor * powers(base, count)``. Each ends in a product, which fuses with a sum."""
    low = powers(base, 5)
    for m in range(count):
        if m and m % 4 == 0:
            factor = factor * low[4]
        yield factor * low[m % 4]


def combine(factors: Iterable[Value], polynomials: Iterable[Polynomial]) -> Polynomial:
    """The sum of ``factor * polynomial``."""
    scaled = ([factor * c for c in p] for factor, p in zip(factors, polynomials))
    return [reduce(add, terms) for terms in zip_longest(*scaled, fillvalue=0.0)]


def product(p: Polynomial, q: Polynomial) -> Polynomial:
    return combine(p, ([0.0] * j + q for j in range(len(p))))


def shifted(p: Polynomial, by: Value) -> Polynomial:
    """The coefficients of ``p(t + by)``."""
    p = list(p)
    for done in range(len(p) - 1):
        for j in range(len(p) - 2, done - 1, -1):
            p[j] = p[j] + by * p[j + 1]
    return p


def next_orthogonal(basis: list[Polynomial], centre: Value, ratio: Value) -> Polynomial:
    """``(t - centre) q[j] - ratio q[j - 1]``: the recurrence of monic orthogonal polynomials."""
    following = [0.0, *basis[-1]]
    for factor, q in zip((centre, ratio), basis[::-1]):
        for j, c in enumerate(q):
            following[j] = following[j] - factor * c
    return following


def orthogonal_basis(
    moments: list[Value], degree: int
) -> tuple[list[Polynomial], list[Value], list[Value]]:
    """The monic orthogonal polynomials of `moments`, their squared norms, and 1 / those."""
    basis: list[Polynomial] = [[1.0]]
    norms, inverses = [moments[0]], [1.0 / moments[0]]
    for j in range(degree):
        # q[j] is orthogonal to lower powers, so <t q, q> needs only its two leading terms.
        centre = dot(basis[j], moments[j + 1 :]) * inverses[j] + (basis[j][j - 1] if j else 0.0)
        basis.append(next_orthogonal(basis, centre, norms[j] * inverses[j - 1]))
        norms.append(dot(basis[-1], moments[j + 1 :]))
        inverses.append(1.0 / norms[-1])
    return basis, norms, inverses


def either(count: Any, a: Value, b: Value) -> Value:
    """Return `a` if `count` is positive, and else `b`. It is an int, or a compiled `Index`."""
    if isinstance(count, int):
        return a if count > 0 else b
    return count.choose(a, b)
