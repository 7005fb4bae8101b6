"""The verbs as functions of NumPy arrays."""

from __future__ import annotations  # keeps the signatures in help() short

from collections.abc import Sequence
from typing import Literal

from numpy.typing import ArrayLike

from ..containers.arrays import ArrayContainer, Fields
from ..containers.base import Roles
from ..engine.segments import Array
from ..spec.options import (
    DetrendKind,
    Errors,
    Extrapolate,
    FamilyName,
    KernelLike,
    Length,
    Quantile,
    Rounding,
    Span,
    read_options,
)
from ..spec.space import Distance
from ..stl.options import Request
from . import verbs
from .decomposition import Decomposition
from .docstrings import ARRAYS, documented
from .fit import Fit


@documented(ARRAYS)
def smooth(
    y: ArrayLike,
    *,
    axis: int = -1,
    span: Span = None,
    neighbors: int | None = None,
    bandwidth: Length | Sequence[Length] | None = None,
    distance: Distance = None,
    degree: int = 2,
    kernel: KernelLike = "tricube",
    robust: bool | int = False,
    family: FamilyName = None,
    quantile: Quantile = None,
    weights: ArrayLike | None = None,
    x: ArrayLike | None = None,
    by: ArrayLike | None = None,
    group_window: Length | None = None,
    rounding: Rounding = "ceil",
    fill: bool = False,
    max_gap: Length | None = None,
    extrapolate: Extrapolate = None,
    min_count: int = 1,
    center: bool = True,
    cyclic: Length | None = None,
    season: Length | Sequence[Length] | None = None,
    replicates: ArrayLike | None = None,
    errors: Errors = "auto",
    workers: int | None = None,
) -> Array:
    """Smooth by local regression.

    Examples
    --------
    >>> smooth([0, 3, 0, 3, 0], bandwidth=1, degree=0, kernel="uniform").tolist()
    [1.5, 1.0, 2.0, 1.0, 1.5]
    """
    data = ArrayContainer(y, axis, Roles(x, by, weights, cyclic, season, replicates))
    options = read_options(
        data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
        quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
        group_window, errors, workers,
    )  # fmt: skip
    return verbs.smooth(data, options)


@documented(ARRAYS)
def detrend(
    y: ArrayLike,
    *,
    axis: int = -1,
    kind: DetrendKind = "additive",
    span: Span = None,
    neighbors: int | None = None,
    bandwidth: Length | Sequence[Length] | None = None,
    distance: Distance = None,
    degree: int = 2,
    kernel: KernelLike = "tricube",
    robust: bool | int = False,
    family: FamilyName = None,
    quantile: Quantile = None,
    weights: ArrayLike | None = None,
    x: ArrayLike | None = None,
    by: ArrayLike | None = None,
    group_window: Length | None = None,
    rounding: Rounding = "ceil",
    fill: bool = False,
    max_gap: Length | None = None,
    extrapolate: Extrapolate = None,
    min_count: int = 1,
    center: bool = True,
    cyclic: Length | None = None,
    season: Length | Sequence[Length] | None = None,
    replicates: ArrayLike | None = None,
    errors: Errors = "auto",
    workers: int | None = None,
) -> Array:
    """Remove the local regression from the data.

    Examples
    --------
    >>> detrend([0, 3, 0, 3, 0], bandwidth=1, degree=0, kernel="uniform").tolist()
    [-1.5, 2.0, -2.0, 2.0, -1.5]
    """
    data = ArrayContainer(y, axis, Roles(x, by, weights, cyclic, season, replicates))
    options = read_options(
        data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
        quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
        group_window, errors, workers,
    )  # fmt: skip
    return verbs.detrend(data, options, kind)


@documented(ARRAYS)
def fit(
    y: ArrayLike,
    *,
    axis: int = -1,
    span: Span = None,
    neighbors: int | None = None,
    bandwidth: Length | Sequence[Length] | None = None,
    distance: Distance = None,
    degree: int = 2,
    kernel: KernelLike = "tricube",
    robust: bool | int = False,
    family: FamilyName = None,
    quantile: Quantile = None,
    weights: ArrayLike | None = None,
    x: ArrayLike | None = None,
    by: ArrayLike | None = None,
    group_window: Length | None = None,
    rounding: Rounding = "ceil",
    fill: bool = False,
    max_gap: Length | None = None,
    extrapolate: Extrapolate = None,
    min_count: int = 1,
    center: bool = True,
    cyclic: Length | None = None,
    season: Length | Sequence[Length] | None = None,
    replicates: ArrayLike | None = None,
    errors: Errors = "auto",
    workers: int | None = None,
) -> Fit[Array, Fields]:
    """Fit a local regression, for predictions, slopes, intervals and plots.

    Examples
    --------
    >>> fit(range(20), degree=1).predict([2.5]).round(6).tolist()
    [2.5]
    """
    data = ArrayContainer(y, axis, Roles(x, by, weights, cyclic, season, replicates), own=True)
    options = read_options(
        data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
        quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
        group_window, errors, workers,
    )  # fmt: skip
    return Fit(data, options)


@documented(ARRAYS)
def decompose(
    y: ArrayLike,
    *,
    axis: int = -1,
    period: Length | Sequence[Length] | None = None,
    kind: DetrendKind = "additive",
    seasonal: Length | Sequence[Length] | None = None,
    trend: Length | None = None,
    low_pass: Length | None = None,
    seasonal_degree: int = 1,
    trend_degree: int = 1,
    low_pass_degree: int = 1,
    robust: bool | int = False,
    passes: int | None = None,
    extrapolate: Literal["constant"] | None = None,
    x: ArrayLike | None = None,
    by: ArrayLike | None = None,
    workers: int | None = None,
) -> Decomposition[Array]:
    """Split into trend, seasons and residuals by STL, or MSTL for several periods.

    Examples
    --------
    >>> decompose([11, 9] * 6, period=2).seasonal.round(6).tolist()[:4]
    [1.0, -1.0, 1.0, -1.0]
    """
    stl = Request(
        period, kind, seasonal, trend, low_pass, seasonal_degree, trend_degree, low_pass_degree,
        robust, passes, extrapolate, workers,
    )  # fmt: skip
    return Decomposition(ArrayContainer(y, axis, Roles(x, by)), stl)
