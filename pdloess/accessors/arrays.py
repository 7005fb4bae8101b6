"""The verbs as functions of NumPy arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from numpy.typing import ArrayLike, NDArray

from ..containers.arrays import ArrayContainer
from ..decomposition import Decomposition
from ..decomposition import decompose as decompose_front
from ..fitted import Fit
from ..options import DetrendKind, Errors, Extrapolate, KernelLike, Length, Rounding, Span
from . import verbs
from .docstrings import ARRAYS, documented


@documented(ARRAYS)
def smooth(
    y: ArrayLike,
    *,
    axis: int = -1,
    span: Span = None,
    neighbors: int | None = None,
    bandwidth: Length | None = None,
    degree: int = 2,
    kernel: KernelLike = "tricube",
    robust: bool | int = False,
    weights: Any = None,
    x: Any = None,
    by: Any = None,
    rounding: Rounding = "ceil",
    fill: bool = False,
    max_gap: Length | None = None,
    extrapolate: Extrapolate = None,
    min_count: int = 1,
    center: bool = True,
    cyclic: Length | None = None,
    errors: Errors = "auto",
    workers: int | None = None,
) -> NDArray[Any]:
    """Smooth by local regression.

    Examples
    --------
    >>> smooth([0, 3, 0, 3, 0], bandwidth=1, degree=0, kernel="uniform").tolist()
    [1.5, 1.0, 2.0, 1.0, 1.5]
    """
    given = locals()
    return verbs.smooth(ArrayContainer(y, axis, verbs.roles(given)), given)


@documented(ARRAYS)
def detrend(
    y: ArrayLike,
    *,
    axis: int = -1,
    kind: DetrendKind = "additive",
    span: Span = None,
    neighbors: int | None = None,
    bandwidth: Length | None = None,
    degree: int = 2,
    kernel: KernelLike = "tricube",
    robust: bool | int = False,
    weights: Any = None,
    x: Any = None,
    by: Any = None,
    rounding: Rounding = "ceil",
    fill: bool = False,
    max_gap: Length | None = None,
    extrapolate: Extrapolate = None,
    min_count: int = 1,
    center: bool = True,
    cyclic: Length | None = None,
    errors: Errors = "auto",
    workers: int | None = None,
) -> NDArray[Any]:
    """Remove the local regression from the data.

    Examples
    --------
    >>> detrend([0, 3, 0, 3, 0], bandwidth=1, degree=0, kernel="uniform").tolist()
    [-1.5, 2.0, -2.0, 2.0, -1.5]
    """
    given = locals()
    return verbs.detrend(ArrayContainer(y, axis, verbs.roles(given)), given)


@documented(ARRAYS)
def fit(
    y: ArrayLike,
    *,
    axis: int = -1,
    span: Span = None,
    neighbors: int | None = None,
    bandwidth: Length | None = None,
    degree: int = 2,
    kernel: KernelLike = "tricube",
    robust: bool | int = False,
    weights: Any = None,
    x: Any = None,
    by: Any = None,
    rounding: Rounding = "ceil",
    fill: bool = False,
    max_gap: Length | None = None,
    extrapolate: Extrapolate = None,
    min_count: int = 1,
    center: bool = True,
    cyclic: Length | None = None,
    errors: Errors = "auto",
    workers: int | None = None,
) -> Fit:
    """Fit a local regression, for predictions, slopes, intervals and plots.

    Examples
    --------
    >>> fit(range(20), degree=1).predict([2.5]).round(6).tolist()
    [2.5]
    """
    given = locals()
    return verbs.fit(ArrayContainer(y, axis, verbs.roles(given), own=True), given)


@documented(ARRAYS)
def decompose(
    y: ArrayLike,
    *,
    axis: int = -1,
    period: Length | Sequence[Length] | None = None,
    seasonal: int | str | Sequence[int | str] | None = None,
    trend: int | None = None,
    low_pass: int | None = None,
    seasonal_degree: int = 1,
    trend_degree: int = 1,
    low_pass_degree: int = 1,
    robust: bool | int = False,
    passes: int | None = None,
    x: Any = None,
    by: Any = None,
    workers: int | None = None,
) -> Decomposition:
    """Split into trend, seasons and residuals by STL, or MSTL for several periods.

    Examples
    --------
    >>> decompose([11, 9] * 6, period=2).seasonal.round(6).tolist()[:4]
    [1.0, -1.0, 1.0, -1.0]
    """
    given = locals()
    return decompose_front(lambda own: ArrayContainer(y, axis, verbs.roles(given), own), given)
