"""delta2 = tr(M M) with M = (I - L)(I - L)', which sets the degrees of freedom of intervals."""

from __future__ import annotations

import numpy as np

from ..engine.segments import Array, Points, offsets_of, runs, slices
from .curves import Curves

#: Series up to this long always get the exact value.
EXACT_ROWS = 500
#: M's eigenvalues fall from 1 to 0 over the smoother's transition band. That makes
#: delta1 - delta2 about this share of n - delta1, for any of the named kernels and degrees.
_TRANSITION = 0.17
_DENSE_ENTRIES = 2**18
_SPARSE_ENTRIES = 2**22


def delta2(curves: Curves, delta1: Array) -> Array:
    n = curves.rows.counts
    result = np.maximum(delta1 - _TRANSITION * (n - delta1), 0.5 * delta1)
    # The t quantile hardly depends on delta2 once delta1 is large, or nearly n.
    exact = (n <= EXACT_ROWS) | ((delta1 < 0.7 * n) & (delta1 < 3000))
    for length in np.unique(n[exact]):
        members = np.flatnonzero(exact & (n == length))
        new = _differs_from_previous(curves, members)
        compute = _dense if length <= EXACT_ROWS else _sparse
        result[members] = compute(curves, members[new], length)[np.cumsum(new) - 1]
    return result


def _differs_from_previous(curves: Curves, members: Array) -> Array:
    """Marks series of equal length whose L is not that of the one before."""
    regression, rows = curves.regression, curves.rows.rows_of(members)
    new = np.zeros(len(members), bool)
    new[0] = True
    for values in (curves.rows.x, regression.prior, regression.z, regression.windows.h):
        if values is not None and len(values) > 1:
            table = values[rows].reshape(len(members), -1)
            new[1:] |= (table[1:] != table[:-1]).any(axis=1)
    return new


def _entries(curves: Curves, members: Array) -> tuple[Array, Array, Array]:
    """L of some series, in the weighted metric: the length of each row, columns and values."""
    rows: Points = curves.rows
    regression, targets = curves.regression, rows.rows_of(members)
    windows = regression.windows.take(targets)
    widths = windows.hi - windows.lo
    values, columns = regression.shares(windows), curves.smoother.members(windows)
    if len(regression.prior) > 1:
        root = np.sqrt(regression.prior)
        values *= np.repeat(root[targets], widths) / root[columns]
    columns -= np.repeat(np.repeat(rows.starts[members], rows.counts[members]), widths)
    return widths, columns, values


def _dense(curves: Curves, members: Array, n: int) -> Array:
    result = np.empty(len(members))
    for part in slices(len(members), max(1, _DENSE_ENTRIES // n**2)):
        widths, columns, values = _entries(curves, members[part])
        residual = np.zeros((len(widths) // n, n, n))
        residual.ravel()[np.repeat(np.arange(len(widths)) * n, widths) + columns] = values
        residual[:, np.arange(n), np.arange(n)] -= 1.0
        m = (residual @ residual.mT).reshape(len(residual), -1)
        result[part] = np.vecdot(m, m)
    return result


def _sparse(curves: Curves, members: Array, n: int) -> Array:
    """For long series whose windows are so short that few degrees of freedom remain."""
    from scipy import sparse

    result = np.empty(len(members))
    for part in runs(np.full(len(members), 16 * n), _SPARSE_ENTRIES):
        widths, columns, values = _entries(curves, members[part])
        size = len(widths)
        columns += np.repeat(np.arange(size) // n * n, widths)
        smoother = sparse.csr_array((values, columns, offsets_of(widths)), (size, size))
        residual = smoother - sparse.eye_array(size)
        result[part] = (residual @ residual.T).power(2).sum(axis=1).reshape(-1, n).sum(axis=1)
    return result
