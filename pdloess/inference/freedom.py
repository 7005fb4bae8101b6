"""delta2 = tr(M M) with M = (I - L)(I - L)', which sets the degrees of freedom of intervals."""

import numpy as np

from ..engine.segments import Array, offsets_of, runs, slices
from ..fitting.curves import Curves

#: Series up to this long always get the exact value.
EXACT_ROWS = 500
#: M's eigenvalues fall from 1 to 0 over the smoother's transition band. That makes
#: delta1 - delta2 about this share of n - delta1, for any of the named kernels and degrees.
_TRANSITION = 0.17
#: How far the approximation may move the width of an interval.
WIDTH_TOLERANCE = 1e-3
_SPARSE_WORK = 1e9
_DENSE_ENTRIES = 2**18
_SPARSE_ENTRIES = 2**22


def delta2(curves: Curves, delta1: Array, passed: Array) -> Array:
    """`passed` is the share of the noise that each row's fit lets through: diag(L L')."""
    rows, n = curves.rows, curves.rows.counts
    result = np.maximum(delta1 - _TRANSITION * (n - delta1), 0.5 * delta1)
    doubt = rows.sum(passed) * (0.3 if curves.options.center else 2.0)
    if passed.max() > 1:
        # A rejected outlier's fit is extrapolated, and can amplify the noise without limit.
        excess = np.maximum(passed - 1, 0.0)
        result += rows.sum(excess * excess)
        doubt += rows.sum(excess) ** 2
    # A share of error in df moves a t quantile by at most about 3 / df times that share.
    doubtful = 3 * doubt > WIDTH_TOLERANCE * delta1**2
    if (doubtful & (n > EXACT_ROWS)).any():
        windows = curves.regression.windows
        doubtful &= rows.sum((windows.hi - windows.lo) ** 2.0) < _SPARSE_WORK
    exact = (n <= EXACT_ROWS) | doubtful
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
    for values in (
        curves.rows.x,
        *curves.rows.predictors,
        regression.prior,
        regression.z,
        regression.windows.h,
    ):
        if values is not None:
            table = values[rows].reshape(len(members), -1)
            new[1:] |= (table[1:] != table[:-1]).any(axis=1)
    return new


def _entries(curves: Curves, members: Array) -> tuple[Array, Array, Array]:
    """L of some series, in the weighted metric: the length of each row, columns and values."""
    rows = curves.rows
    regression, targets = curves.regression, rows.rows_of(members)
    windows = regression.windows.take(targets)
    widths = windows.hi - windows.lo
    values, columns = regression.shares(windows), curves.smoother.members(windows)
    if regression.prior is not None:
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
    """For long series where the approximation will not do, which have short windows."""
    from scipy import sparse

    result = np.empty(len(members))
    windows = curves.regression.windows
    for part in runs(
        curves.rows.sum(windows.hi - windows.lo)[members].astype(int), _SPARSE_ENTRIES
    ):
        widths, columns, values = _entries(curves, members[part])
        size = len(widths)
        columns += np.repeat(np.arange(size) // n * n, widths)
        smoother = sparse.csr_array((values, columns, offsets_of(widths)), (size, size))
        residual = smoother - sparse.eye_array(size)
        result[part] = (residual @ residual.T).power(2).sum(axis=1).reshape(-1, n).sum(axis=1)
    return result
