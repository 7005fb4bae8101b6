"""``DataArray.loess`` and ``Dataset.loess``."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import Any

import xarray as xr

from ..containers.xarray.reading import XarrayContainer
from ..decomposition import Decomposition
from ..decomposition import decompose as decompose_front
from ..fitted import Fit
from ..options import DetrendKind, Errors, Extrapolate, KernelLike, Length, Rounding, Span
from . import verbs
from .docstrings import XARRAY, documented


@xr.register_dataarray_accessor("loess")
@xr.register_dataset_accessor("loess")
class XarrayAccessor:
    """Local regression: `smooth`, `detrend`, `fit` and `decompose`."""

    def __init__(self, data: xr.DataArray | xr.Dataset) -> None:
        self._data = data

    @documented(XARRAY)
    def smooth(
        self,
        dim: Hashable | None = None,
        *,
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
        keep_attrs: bool | None = None,
    ) -> Any:
        """Smooth by local regression.

        Examples
        --------
        >>> da = xr.DataArray([0.0, 3.0, 0.0, 3.0, 0.0], dims="t")
        >>> da.loess.smooth("t", bandwidth=1, degree=0, kernel="uniform").values.tolist()
        [1.5, 1.0, 2.0, 1.0, 1.5]
        """
        given = locals()
        return verbs.smooth(XarrayContainer(self._data, dim, verbs.roles(given), keep_attrs), given)

    @documented(XARRAY)
    def detrend(
        self,
        dim: Hashable | None = None,
        *,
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
        keep_attrs: bool | None = None,
    ) -> Any:
        """Remove the local regression from the data.

        Examples
        --------
        >>> da = xr.DataArray([0.0, 3.0, 0.0, 3.0, 0.0], dims="t")
        >>> da.loess.detrend("t", bandwidth=1, degree=0, kernel="uniform").values.tolist()
        [-1.5, 2.0, -2.0, 2.0, -1.5]
        """
        given = locals()
        return verbs.detrend(
            XarrayContainer(self._data, dim, verbs.roles(given), keep_attrs), given
        )

    @documented(XARRAY)
    def fit(
        self,
        dim: Hashable | None = None,
        *,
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
        keep_attrs: bool | None = None,
    ) -> Fit:
        """Fit a local regression, for predictions, slopes, intervals and plots.

        Examples
        --------
        >>> fit = xr.DataArray(range(20), dims="t").loess.fit(degree=1)
        >>> fit.change(5, 15)["estimate"].round(6).item()
        10.0
        """
        given = locals()
        return verbs.fit(
            XarrayContainer(self._data, dim, verbs.roles(given), keep_attrs, own=True), given
        )

    @documented(XARRAY)
    def decompose(
        self,
        dim: Hashable | None = None,
        *,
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
        keep_attrs: bool | None = None,
    ) -> Decomposition:
        """Split into trend, seasons and residuals by STL, or MSTL for several periods.

        Examples
        --------
        >>> da = xr.DataArray([11.0, 9.0] * 6, dims="t")
        >>> da.loess.decompose(period=2).seasonal.round(6).values.tolist()[:4]
        [1.0, -1.0, 1.0, -1.0]
        """
        given = locals()
        return decompose_front(
            lambda own: XarrayContainer(self._data, dim, verbs.roles(given), keep_attrs, own), given
        )
