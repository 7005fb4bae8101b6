"""Regression on the harmonics X of some cycles, without storing X.

For each cycle in turn, its columns are cos(a), sin(a), cos(2 a), sin(2 a), ... Each follows from
those before it by Chebyshev's recurrence.
"""

from __future__ import annotations

from functools import partial
from itertools import combinations

import numpy as np

from ..engine.polynomials import Value, dot
from ..engine.rowwise import Each, Row, Total, rowwise
from ..engine.segments import Array, Points, repeats

HARMONICS = 6
_COLUMNS = 2 * HARMONICS
#: A combination of harmonics is fitted if the rows show this share of what even phases would.
_LEAST_SEEN = 0.02


class Harmonics:
    def __init__(self, points: Points, angles: list[Array], most: Array) -> None:
        """Each series gets the first `most` harmonics of each cycle."""
        self.points, self.tangents = points, [np.tan(angle / 2) for angle in angles]
        self.used = np.tile(np.arange(_COLUMNS) // 2 < most[:, None], len(angles))

    def prepare(self, weight: Array | None) -> Array:
        """Invert X'WX, and return its ranks. A constant belongs to the curve, so X is centred."""
        points, tangents, used = self.points, self.tangents, self.used
        alike = (points.counts, used.ravel(), *tangents)
        if weight is None and all(repeats(values, len(used)) for values in alike):
            points, used = points.first(1), used[:1]
            tangents = [tangent[: len(points.x)] for tangent in tangents]
        size = used.shape[1]
        total = (points.counts if weight is None else points.sum(weight))[:, None] + 1e-300
        gram, means = np.empty((len(total), size, size)), np.empty((len(total), size))
        blocks = [slice(start, start + _COLUMNS) for start in range(0, size, _COLUMNS)]
        for block, tangent in zip(blocks, tangents):
            sums = np.column_stack(_double_sums(points, tangent, weight)) / total
            gram[:, block, block], means[:, block] = _products(sums), sums[:, :_COLUMNS]
        for (block, tangent), (other, theirs) in combinations(zip(blocks, tangents), 2):
            for j, unit in enumerate(np.eye(_COLUMNS), block.start):
                column = _added(points, 0.0, tangent, *unit)
                column *= 1.0 if weight is None else weight
                gram[:, j, other] = np.column_stack(_sums(points, theirs, column)) / total
                gram[:, other, j] = gram[:, j, other]

        gram -= means[:, None] * means[..., None]
        gram *= used[:, None] & used[..., None]
        seen, directions = np.linalg.eigh(gram)
        kept = 2 * seen > _LEAST_SEEN
        self.inverse = (directions * (kept / np.where(kept, seen, 1))[:, None]) @ directions.mT
        self.means, self.total = means, total
        return np.broadcast_to(kept.sum(axis=1), len(self.used))

    def regress(self, weighted: Array) -> Array:
        """Each series' coefficients, given its values times their weights."""
        sums = np.column_stack([s for t in self.tangents for s in _sums(self.points, t, weighted)])
        sums -= self.means * self.points.sum(weighted)[:, None]
        return (self.inverse @ (sums * self.used / self.total)[..., None])[..., 0]

    def added(self, values: Array, coefficients: Array) -> Array:
        """`values` plus X times the coefficients."""
        for tangent, own in zip(
            self.tangents, coefficients.T.reshape(len(self.tangents), _COLUMNS, -1)
        ):
            values = _added(self.points, values, tangent, *own)
        return values


def _columns(tangent: Value, count: int) -> list[Value]:
    """From tan(a / 2), which is one slow function in place of two."""
    scale = 2.0 / (1.0 + tangent * tangent)
    columns = [1.0, 0.0, scale - 1.0, scale * tangent]
    twice = 2.0 * columns[2]
    while len(columns) < count + 2:
        columns.append(twice * columns[-2] - columns[-4])
    return columns[2:]


@partial(rowwise, times=_COLUMNS)
def _sums(tangent: Row, values: Row) -> tuple[Total, ...]:
    return tuple(column * values for column in _columns(tangent, _COLUMNS))


@partial(rowwise, times=2 * _COLUMNS)
def _double_sums(tangent: Row, values: Row) -> tuple[Total, ...]:
    return tuple(column * values for column in _columns(tangent, 2 * _COLUMNS))


@partial(rowwise, times=_COLUMNS)
def _added(values: Row, tangent: Row, *coefficients: Each) -> Row:
    return values + dot(coefficients, _columns(tangent, _COLUMNS))


def _products(means: Array) -> Array:
    """The means of products of one cycle's columns, from those of twice as many columns.

    With E[j] the mean of exp(i j a), cos(j a) exp(i k a) has the mean (E[k + j] + E[k - j]) / 2,
    and sin(j a) exp(i k a) has (E[k + j] - E[k - j]) / 2i.
    """
    e = np.column_stack([np.ones(len(means)), means[:, ::2] + 1j * means[:, 1::2]])
    j, k = np.indices((HARMONICS, HARMONICS)) + 1
    above, below = e[:, k + j], np.where(k >= j, e[:, abs(k - j)], e[:, abs(k - j)].conj())
    rows = np.stack([(above + below) / 2, (above - below) / 2j], axis=2)
    return np.stack([rows.real, rows.imag], axis=-1).reshape(len(means), _COLUMNS, _COLUMNS)
