"""Regression on the harmonics X of some cycles, without storing X.

X has the columns of `engine.harmonics` for each cycle in turn.
"""

from itertools import combinations

import numpy as np

from ..engine import harmonics
from ..engine.segments import Array, Points, repeats

HARMONICS = 6
_COLUMNS = 2 * HARMONICS
#: A combination of harmonics is fitted if the rows show this share of what even phases would.
_LEAST_SEEN = 0.02


class Harmonics:
    def __init__(self, points: Points, angles: list[Array], most: Array, compiled: bool) -> None:
        """Each series gets the first `most` harmonics of each cycle."""
        self.points, self.tangents = points, [np.tan(angle / 2) for angle in angles]
        self.compiled = compiled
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
        weight = np.ones(1) if weight is None else weight
        for block, tangent in zip(blocks, tangents):
            sums = harmonics.sums(points, tangent, weight, 2 * _COLUMNS, self.compiled) / total
            gram[:, block, block], means[:, block] = _products(sums), sums[:, :_COLUMNS]
        for (block, tangent), (other, theirs) in combinations(zip(blocks, tangents), 2):
            for j, unit in enumerate(np.eye(_COLUMNS), block.start):
                coefficients = np.tile(unit, (len(total), 1))
                column = harmonics.combination(points, tangent, coefficients, self.compiled)
                gram[:, j, other] = self._sums(points, theirs, column * weight) / total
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
        sums = np.hstack([self._sums(self.points, tangent, weighted) for tangent in self.tangents])
        sums -= self.means * self.points.sum(weighted)[:, None]
        return (self.inverse @ (sums * self.used / self.total)[..., None])[..., 0]

    def add(self, coefficients: Array, values: Array) -> None:
        """Add X times each series' coefficients to `values`, in place."""
        for tangent, own in zip(self.tangents, np.hsplit(coefficients, len(self.tangents))):
            values += harmonics.combination(self.points, tangent, own, self.compiled)

    def _sums(self, points: Points, tangent: Array, values: Array) -> Array:
        return harmonics.sums(points, tangent, values, _COLUMNS, self.compiled)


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
