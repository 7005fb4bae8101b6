"""One window of a surface: distances, terms and the solve, on arrays or on compiled lanes."""

from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import numpy as np

from ..kernels import EDGE, Kernel
from ..polynomials import Value, dot
from ..terms import reciprocal

#: The predictors whose product a term is.
type Term = tuple[int, ...]
#: The share of its length that a column must keep. Normal equations square it.
RANK_TOLERANCE = 1e-5
#: Away from the rows, G, the fit's variance over the mean's, is kept under this. It is less in a
#: window that weighs fewer rows than that, and more in one that weighs over four times as many.
MOST_INFLATION = 15.0
#: Columns of y that share their weights are summed this many at a time.
COLUMNS = 8


class Geometry(NamedTuple):
    """A point is its scaled predictors. On the sphere it is a unit vector, then east and north."""

    predictors: int
    #: A bit for each coordinate that counts in distances.
    measured: int
    sphere: bool

    @property
    def axes(self) -> list[int]:
        return [j for j in range(4) if self.measured >> j & 1]

    @property
    def row_size(self) -> int:
        return 3 if self.sphere else self.predictors

    def terms(self, degree: int) -> list[Term]:
        """By degree, and then by predictor."""
        choices = range(self.predictors)
        return [t for d in range(degree + 1) for t in combinations_with_replacement(choices, d)]

    def offsets(
        self, row: Value, target: Value, scale: Value, ops: Any
    ) -> tuple[list[Value], Value]:
        """A row's place from the target and its distance, over h. `ops` has sqrt and arcsin."""
        apart = [a - b for a, b in zip(row[: self.row_size], target)]
        if not self.sphere:
            t = [a * scale for a in apart]
            return t, ops.sqrt(dot(*[[t[j] for j in self.axes]] * 2))
        # The azimuthal equidistant projection, which keeps distances from the target true.
        half = 0.5 * ops.sqrt(dot(apart, apart))
        u = 2.0 * scale * ops.arcsin(np.where(half < 1.0, half, 1.0))
        t = [dot(apart, target[3:6]), dot(apart, target[6:9])]
        stretch = u * reciprocal(ops.sqrt(dot(t, t)))
        return [a * stretch for a in t], u


def weigh(kernel: Kernel, u: Value) -> Value:
    inside = u < (1 + EDGE if kernel.closed else 1 - EDGE)
    return np.where(inside, kernel(np.where(u < 1.0, u, 1.0)), 0.0)


def products(t: list[Value], terms: list[Term]) -> list[Value]:
    found: dict[Term, Value] = {(): 1.0}
    for term in terms[1:]:
        found[term] = found[term[:-1]] * t[term[-1]]
    return [found[term] for term in terms]


class Solution(NamedTuple):
    #: A row enters the estimate with its weight times this combination of its terms.
    operator: list[Value]
    leverage: Value
    #: 0, or NaN if the wanted term was dropped.
    undefined: Value


def solve(
    moments: dict[Term, Value], terms: list[Term], wanted: list[Value], on_row: Value
) -> Solution:
    """Factor X'WX as L D L', dropping terms that add nothing. `wanted` is 1 for one term."""
    lower: list[list[Value]] = []
    inverses: list[Value] = []
    for term in terms:
        row: list[Value] = []
        for other, above in zip(terms, lower):
            entry = moments[tuple(sorted(term + other))]
            row.append(entry - dot(row, above) if row else entry)
        lower.append([entry * inverse for entry, inverse in zip(row, inverses)])
        length = moments[tuple(sorted(term + term))]
        pivot = length - dot(row, lower[-1]) if row else length
        inverses.append(np.where(pivot > RANK_TOLERANCE**2 * length, reciprocal(pivot), 0.0))

    def forwards(vector: list[Value]) -> list[Value]:
        solved = vector[:1]
        for entry, row in zip([*vector[1:], *[0.0] * len(terms)], lower[1:]):
            solved.append(entry - dot(row, solved))
        return solved

    at_target, leverage = forwards([1.0]), inverses[0]
    total = moments[()]
    limit = np.where(total < MOST_INFLATION, total, MOST_INFLATION)
    limit = np.where(limit > 1.5, np.where(limit > 0.25 * total, limit, 0.25 * total), 1.5)
    defined = dot(wanted, inverses) > 1e-299
    for degree in range(1, len(terms[-1]) + 1):
        members = [j for j, term in enumerate(terms) if len(term) == degree]
        added = dot((at_target[j] * at_target[j] for j in members), inverses[members[0] :])
        # A degree fades out, so that the surface has no cliff where it goes.
        room = (limit * inverses[0] - leverage) * reciprocal(added)
        steady = on_row | (added < limit * inverses[0] - leverage)
        share = np.where(steady, 1.0, np.where(room > 0.0, room, 0.0))
        leverage = leverage + share * added
        defined = defined & (steady | (wanted[0] + (degree > 1) > 0.5))
        for j in members:
            inverses[j] = inverses[j] * share

    operator = [entry * inverse for entry, inverse in zip(forwards(wanted), inverses)]
    for j in range(len(terms) - 2, -1, -1):
        operator[j] = operator[j] - dot((row[j] for row in lower[j + 1 :]), operator[j + 1 :])
    return Solution(operator, leverage, np.where(defined, 0.0, np.nan))
