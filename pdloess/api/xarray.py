"""``DataArray.loess`` and ``Dataset.loess``."""

from __future__ import annotations  # keeps the signatures in help() short

from collections.abc import Hashable, Sequence
from typing import Literal, cast

import xarray as xr

from ..containers.base import Roles
from ..containers.xarray.reading import XarrayContainer
from ..spec.options import (
    By,
    Column,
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
from .docstrings import XARRAY, documented
from .fit import Fit


@xr.register_dataarray_accessor("loess")
@xr.register_dataset_accessor("loess")
class XarrayAccessor[Like]:
    """Local regression: `smooth`, `detrend`, `fit` and `decompose`."""

    def __init__(self, data: Like) -> None:
        self._data = cast("xr.DataArray | xr.Dataset", data)

    @documented(XARRAY)
    def smooth(
        self,
        dim: Hashable | list[Hashable] | None = None,
        *,
        span: Span = None,
        neighbors: int | None = None,
        bandwidth: Length | Sequence[Length] | None = None,
        distance: Distance = None,
        degree: int = 2,
        kernel: KernelLike = "tricube",
        robust: bool | int = False,
        family: FamilyName = None,
        quantile: Quantile = None,
        weights: Column = None,
        x: Column | list[Column] = None,
        by: By = None,
        group_window: Length | None = None,
        rounding: Rounding = "ceil",
        fill: bool = False,
        max_gap: Length | None = None,
        extrapolate: Extrapolate = None,
        min_count: int = 1,
        center: bool = True,
        cyclic: Length | None = None,
        season: Length | Sequence[Length] | None = None,
        replicates: Hashable | list[Hashable] | None = None,
        errors: Errors = "auto",
        workers: int | None = None,
        keep_attrs: bool | None = None,
    ) -> Like:
        """Smooth by local regression.

        Examples
        --------
        >>> da = xr.DataArray([0.0, 3.0, 0.0, 3.0, 0.0], dims="t")
        >>> da.loess.smooth("t", bandwidth=1, degree=0, kernel="uniform").values.tolist()
        [1.5, 1.0, 2.0, 1.0, 1.5]
        """
        data: XarrayContainer[Like] = XarrayContainer(
            self._data, dim, Roles(x, by, weights, cyclic, season, replicates), keep_attrs
        )
        options = read_options(
            data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
            quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
            group_window, errors, workers,
        )  # fmt: skip
        return verbs.smooth(data, options)

    @documented(XARRAY)
    def detrend(
        self,
        dim: Hashable | list[Hashable] | None = None,
        *,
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
        weights: Column = None,
        x: Column | list[Column] = None,
        by: By = None,
        group_window: Length | None = None,
        rounding: Rounding = "ceil",
        fill: bool = False,
        max_gap: Length | None = None,
        extrapolate: Extrapolate = None,
        min_count: int = 1,
        center: bool = True,
        cyclic: Length | None = None,
        season: Length | Sequence[Length] | None = None,
        replicates: Hashable | list[Hashable] | None = None,
        errors: Errors = "auto",
        workers: int | None = None,
        keep_attrs: bool | None = None,
    ) -> Like:
        """Remove the local regression from the data.

        Examples
        --------
        >>> da = xr.DataArray([0.0, 3.0, 0.0, 3.0, 0.0], dims="t")
        >>> da.loess.detrend("t", bandwidth=1, degree=0, kernel="uniform").values.tolist()
        [-1.5, 2.0, -2.0, 2.0, -1.5]
        """
        data: XarrayContainer[Like] = XarrayContainer(
            self._data, dim, Roles(x, by, weights, cyclic, season, replicates), keep_attrs
        )
        options = read_options(
            data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
            quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
            group_window, errors, workers,
        )  # fmt: skip
        return verbs.detrend(data, options, kind)

    @documented(XARRAY)
    def fit(
        self,
        dim: Hashable | list[Hashable] | None = None,
        *,
        span: Span = None,
        neighbors: int | None = None,
        bandwidth: Length | Sequence[Length] | None = None,
        distance: Distance = None,
        degree: int = 2,
        kernel: KernelLike = "tricube",
        robust: bool | int = False,
        family: FamilyName = None,
        quantile: Quantile = None,
        weights: Column = None,
        x: Column | list[Column] = None,
        by: By = None,
        group_window: Length | None = None,
        rounding: Rounding = "ceil",
        fill: bool = False,
        max_gap: Length | None = None,
        extrapolate: Extrapolate = None,
        min_count: int = 1,
        center: bool = True,
        cyclic: Length | None = None,
        season: Length | Sequence[Length] | None = None,
        replicates: Hashable | list[Hashable] | None = None,
        errors: Errors = "auto",
        workers: int | None = None,
        keep_attrs: bool | None = None,
    ) -> Fit[Like, xr.Dataset]:
        """Fit a local regression, for predictions, slopes, intervals and plots.

        Examples
        --------
        >>> fit = xr.DataArray(range(20), dims="t").loess.fit(degree=1)
        >>> fit.change(5, 15)["estimate"].round(6).item()
        10.0
        """
        data: XarrayContainer[Like] = XarrayContainer(
            self._data, dim, Roles(x, by, weights, cyclic, season, replicates), keep_attrs, own=True
        )
        options = read_options(
            data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
            quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
            group_window, errors, workers,
        )  # fmt: skip
        return Fit(data, options)

    @documented(XARRAY)
    def decompose(
        self,
        dim: Hashable | None = None,
        *,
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
        x: Column = None,
        by: By = None,
        workers: int | None = None,
        keep_attrs: bool | None = None,
    ) -> Decomposition[Like]:
        """Split into trend, seasons and residuals by STL, or MSTL for several periods.

        Examples
        --------
        >>> da = xr.DataArray([11.0, 9.0] * 6, dims="t")
        >>> da.loess.decompose(period=2).seasonal.round(6).values.tolist()[:4]
        [1.0, -1.0, 1.0, -1.0]
        """
        stl = Request(
            period, kind, seasonal, trend, low_pass, seasonal_degree, trend_degree, low_pass_degree,
            robust, passes, extrapolate, workers,
        )  # fmt: skip
        return Decomposition(XarrayContainer(self._data, dim, Roles(x, by), keep_attrs), stl)
