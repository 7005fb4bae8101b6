"""``Series.loess`` and ``DataFrame.loess``."""

from __future__ import annotations  # keeps the signatures in help() short

from collections.abc import Hashable, Sequence
from typing import Literal

import pandas as pd

from ..containers.base import Roles
from ..containers.pandas.reading import PandasContainer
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
from .docstrings import PANDAS, documented
from .fit import Fit


@pd.api.extensions.register_series_accessor("loess")
@pd.api.extensions.register_dataframe_accessor("loess")
class PandasAccessor[Like]:
    """Local regression: `smooth`, `detrend`, `fit` and `decompose`."""

    def __init__(self, data: Like) -> None:
        self._data = data

    @documented(PANDAS)
    def smooth(
        self,
        columns: Hashable | list[Hashable] | None = None,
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
        replicates: By = None,
        errors: Errors = "auto",
        workers: int | None = None,
    ) -> Like | pd.Series:
        """Smooth by local regression.

        Examples
        --------
        >>> df = pd.DataFrame({"t": [0, 1, 2, 3, 4], "y": [0.0, 3.0, 0.0, 3.0, 0.0]})
        >>> df.loess.smooth("y", x="t", bandwidth=1, degree=0, kernel="uniform").tolist()
        [1.5, 1.0, 2.0, 1.0, 1.5]
        """
        data: PandasContainer[Like | pd.Series] = PandasContainer(
            self._data, columns, Roles(x, by, weights, cyclic, season, replicates)
        )
        options = read_options(
            data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
            quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
            group_window, errors, workers,
        )  # fmt: skip
        return verbs.smooth(data, options)

    @documented(PANDAS)
    def detrend(
        self,
        columns: Hashable | list[Hashable] | None = None,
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
        replicates: By = None,
        errors: Errors = "auto",
        workers: int | None = None,
    ) -> Like | pd.Series:
        """Remove the local regression from the data.

        Examples
        --------
        >>> s = pd.Series([0.0, 3.0, 0.0, 3.0, 0.0])
        >>> s.loess.detrend(bandwidth=1, degree=0, kernel="uniform").tolist()
        [-1.5, 2.0, -2.0, 2.0, -1.5]
        """
        data: PandasContainer[Like | pd.Series] = PandasContainer(
            self._data, columns, Roles(x, by, weights, cyclic, season, replicates)
        )
        options = read_options(
            data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
            quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
            group_window, errors, workers,
        )  # fmt: skip
        return verbs.detrend(data, options, kind)

    @documented(PANDAS)
    def fit(
        self,
        columns: Hashable | list[Hashable] | None = None,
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
        replicates: By = None,
        errors: Errors = "auto",
        workers: int | None = None,
    ) -> Fit[Like | pd.Series, pd.DataFrame]:
        """Fit a local regression, for predictions, slopes, intervals and plots.

        Examples
        --------
        >>> pd.Series(range(20)).loess.fit(degree=1).change(5, 15)["estimate"].round(6).tolist()
        [10.0]
        """
        data: PandasContainer[Like | pd.Series] = PandasContainer(
            self._data, columns, Roles(x, by, weights, cyclic, season, replicates), own=True
        )
        options = read_options(
            data.axis, span, neighbors, bandwidth, distance, degree, kernel, robust, family,
            quantile, rounding, fill, max_gap, extrapolate, min_count, center, cyclic, season,
            group_window, errors, workers,
        )  # fmt: skip
        return Fit(data, options)

    @documented(PANDAS)
    def decompose(
        self,
        columns: Hashable | list[Hashable] | None = None,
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
    ) -> Decomposition[Like | pd.Series]:
        """Split into trend, seasons and residuals by STL, or MSTL for several periods.

        Examples
        --------
        >>> s = pd.Series([11.0, 9.0] * 6)
        >>> s.loess.decompose(period=2).seasonal.round(6).tolist()[:4]
        [1.0, -1.0, 1.0, -1.0]
        """
        stl = Request(
            period, kind, seasonal, trend, low_pass, seasonal_degree, trend_degree, low_pass_degree,
            robust, passes, extrapolate, workers,
        )  # fmt: skip
        return Decomposition(PandasContainer(self._data, columns, Roles(x, by)), stl)
