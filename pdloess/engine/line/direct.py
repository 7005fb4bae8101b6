"""The direct solver: the definition in NumPy, at a cost of O(k) for each target.

Each window's monomials are orthogonalised by the three-term recurrence (Stieltjes's procedure).
That works on the rows, not on their moments, so it keeps the digits that normal equations lose.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from .. import threads
from ..kernels import EDGE
from ..limits import DIRECT_FITS, check_work
from ..method import Method
from ..polynomials import Polynomial, dot, next_orthogonal
from ..segments import Array, offsets_of, ranges, size_classes, slices
from ..terms import Local, Rows, Wanted, reciprocal, select_terms
from .windows import Windows

#: Targets times window rows in one block. Smaller blocks leave threads waiting for the GIL.
BLOCK = 2**17
#: A column whose squared length is under this share of the total weight is orthogonalised twice.
_SHORT_COLUMN = 1e-5


class _Solution(NamedTuple):
    """A block's windows, orthogonalised. Arrays are (targets, rows of the widest window)."""

    #: Each orthogonal polynomial at the rows, times their weights.
    weighted: list[Array]
    #: The share of each polynomial in the estimate.
    gains: list[Array]
    total: Array
    leverage: Array
    inflation: Array
    defined: Array

    def heaviest(self) -> tuple[Array, Array]:
        """Each window's heaviest row, whose share suffers most from rounding."""
        return np.arange(len(self.total)), self.weighted[0].argmax(axis=1)

    def operator(self, deriv: int) -> Array:
        shares = dot((gain[:, None] for gain in self.gains), self.weighted)
        shares[self.heaviest()] += (deriv == 0) - shares.sum(axis=1)
        return shares


def fit(rows: Rows, windows: Windows, method: Method, wanted: Wanted) -> Local:
    out = Local.empty(len(windows.x0), method.degree, wanted)

    def fit_block(index: Array | slice) -> None:
        block = windows.take(index)
        solution = _solve(rows, block, method, wanted.deriv)
        y = gather(rows.y, block)
        # With the heaviest row's y as the origin, its share does not matter.
        level = y[solution.heaviest()]
        y -= level[:, None]
        value = dot(solution.gains, (np.vecdot(column, y) for column in solution.weighted))
        undefined = np.where(solution.defined, 0.0, np.nan)
        value = value * block.h**-wanted.deriv if wanted.deriv else value + level
        out.value[index] = value + undefined
        if wanted.weight:
            out.weight[index] = solution.total
        if wanted.leverage:
            out.leverage[index] = solution.leverage
        if wanted.inflation:
            out.inflation[index] = solution.inflation
        if wanted.variance:
            weight = gather(rows.weight, block)
            unit = solution.operator(wanted.deriv) / np.where(weight > 0, weight, 1.0)
            out.variance[index] = np.vecdot(unit, unit * gather(rows.noise, block)) + undefined

    threads.run(fit_block, blocks(windows), method.workers)
    return out


def operator(rows: Rows, windows: Windows, method: Method, deriv: int) -> Array:
    """The share of each of a window's rows in its estimate, for all windows end to end."""
    widths = windows.hi - windows.lo
    offsets = offsets_of(widths)
    shares = np.empty(offsets[-1])

    def fill_block(index: Array | slice) -> None:
        solution = _solve(rows, windows.take(index), method, deriv)
        table = solution.operator(deriv)
        if deriv:
            table *= windows.h[index, None] ** -deriv
        table[~solution.defined] = np.nan
        own = table[np.arange(table.shape[1]) < widths[index, None]]
        shares[index if isinstance(index, slice) else ranges(offsets[index], widths[index])] = own

    threads.run(fill_block, blocks(windows), method.workers)
    return shares


def blocks(windows: Windows) -> list[Array | slice]:
    widths = windows.hi - windows.lo
    if len(widths) * int(widths.max(initial=0)) <= BLOCK:
        return [slice(None)] if len(widths) else []
    check_work(len(widths), widths.mean(), DIRECT_FITS)
    return [
        members[part]
        for members in size_classes(widths)
        for part in slices(len(members), max(1, BLOCK // max(1, widths[members].max())))
    ]


def gather(values: Array, windows: Windows) -> Array:
    """A table of each window's values, padded with whatever follows them."""
    width = max(1, (windows.hi - windows.lo).max())
    if len(values) == 1:
        return np.full((len(windows.lo), width), values[0])
    first, last = windows.lo.min(), windows.lo.max()
    run = values[first : last + width]
    if len(run) < last + width - first:
        run = np.concatenate([run, np.full(last + width - first - len(run), values[-1])])
    return as_strided(run, (last + 1 - first, width), run.strides * 2)[windows.lo - first]


def tabulate(rows: Rows, windows: Windows, method: Method) -> tuple[Array, Array]:
    """Tables of each window's t and weights."""
    t = gather(rows.x, windows)
    t -= windows.x0[:, None]
    # Only the last few columns can be padding.
    widths = windows.hi - windows.lo
    shortest = widths.min()
    padding = np.arange(shortest, t.shape[1]) >= widths[:, None]
    t[:, shortest:][padding] = 0.0
    t /= windows.h[:, None]

    weights = method.kernel(np.abs(t))
    if windows.flat.any():
        u = np.abs(t[windows.flat])
        weights[windows.flat] = u >= u.max(axis=1, keepdims=True) * (1 - 2 * EDGE)
    weights[:, shortest:][padding] = 0.0
    if len(rows.weight) > 1 or rows.weight[0] != 1:
        weights *= gather(rows.weight, windows)
    return t, weights


class Orthogonal(NamedTuple):
    """The monic orthogonal polynomials of some windows. Each field has an item for each degree."""

    basis: list[Polynomial]
    #: The polynomial at the windows' points, and that times their weights.
    columns: list[Array | float]
    weighted: list[Array]
    #: Its weighted squared length in each window, and 1 over that.
    norms: list[Array]
    inverses: list[Array]


def orthogonalise(t: Array, weights: Array, degree: int) -> Orthogonal:
    """Return the orthogonal polynomials of tables of shape (windows, points)."""
    basis: list[Polynomial] = [[1.0]]
    weighted, norms = [weights], [weights.sum(axis=1)]
    inverses = [reciprocal(norms[0])]
    columns: list[Array | float] = [1.0]
    for j in range(degree):
        centre = np.vecdot(weighted[j], t * columns[j] if j else t) * inverses[j]
        ratio = norms[j] * inverses[j - 1]
        column = t - centre[:, None]
        if j:
            column *= columns[j]
            column -= ratio[:, None] * columns[j - 1]
        weighted_column = weights * column
        norm = np.vecdot(weighted_column, column)
        if (norm < _SHORT_COLUMN * norms[0]).any():
            # Rounding has left traces of the lower columns, and they matter beside so short a one.
            for lower, weighted_lower, inverse in zip(columns, weighted, inverses):
                column -= (np.vecdot(weighted_lower, column) * inverse)[:, None] * lower
            weighted_column = weights * column
            norm = np.vecdot(weighted_column, column)
        basis.append(next_orthogonal(basis, centre, ratio))
        columns.append(column)
        weighted.append(weighted_column)
        norms.append(norm)
        inverses.append(reciprocal(norm))
    return Orthogonal(basis, columns, weighted, norms, inverses)


def _solve(rows: Rows, windows: Windows, method: Method, deriv: int) -> _Solution:
    t, weights = tabulate(rows, windows, method)
    basis, _, weighted, norms, inverses = orthogonalise(t, weights, method.degree)
    kept, leverage, inflation = select_terms(basis, norms, inverses, windows.least_sd / windows.h)
    gains = [
        keep * inverse * (q[deriv] if deriv < len(q) else 0.0)
        for keep, inverse, q in zip(kept, inverses, basis)
    ]
    return _Solution(weighted, gains, norms[0], leverage, inflation, kept[deriv])
