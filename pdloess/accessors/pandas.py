"""``Series.loess`` and ``DataFrame.loess``."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd

from ..containers.pandas.reading import PandasContainer
from ..decomposition import Decomposition
from ..decomposition import decompose as decompose_front
from ..fitted import Fit
from ..options import DetrendKind, Errors, Extrapolate, KernelLike, Length, Rounding, Span
from . import verbs
from .docstrings import PANDAS, documented


@pd.api.extensions.register_series_accessor("loess")
@pd.api.extensions.register_dataframe_accessor("loess")
class PandasAccessor:
    """Local regression: `smooth`, `detrend`, `fit` and `decompose`."""

    def __init__(self, data: pd.Series | pd.DataFrame) -> None:
        self._data = data

    @documented(PANDAS)
    def smooth(
        self,
        columns: Any = None,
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
    ) -> Any:
        """Smooth by local regression.

        Examples
        --------
        >>> df = pd.DataFrame({"t": [0, 1, 2, 3, 4], "y": [0.0, 3.0, 0.0, 3.0, 0.0]})
        >>> df.loess.smooth("y", x="t", bandwidth=1, degree=0, kernel="uniform").tolist()
        [1.5, 1.0, 2.0, 1.0, 1.5]
        """
        given = locals()
        return verbs.smooth(PandasContainer(self._data, columns, verbs.roles(given)), given)

    @documented(PANDAS)
    def detrend(
        self,
        columns: Any = None,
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
    ) -> Any:
        """Remove the local regression from the data.

        Examples
        --------
        >>> s = pd.Series([0.0, 3.0, 0.0, 3.0, 0.0])
        >>> s.loess.detrend(bandwidth=1, degree=0, kernel="uniform").tolist()
        [-1.5, 2.0, -2.0, 2.0, -1.5]
        """
        given = locals()
        return verbs.detrend(PandasContainer(self._data, columns, verbs.roles(given)), given)

    @documented(PANDAS)
    def fit(
        self,
        columns: Any = None,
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
    ) -> Fit:
        """Fit a local regression, for predictions, slopes, intervals and plots.

        Examples
        --------
        >>> pd.Series(range(20)).loess.fit(degree=1).change(5, 15)["estimate"].round(6).tolist()
        [10.0]
        """
        given = locals()
        return verbs.fit(PandasContainer(self._data, columns, verbs.roles(given), own=True), given)

    @documented(PANDAS)
    def decompose(
        self,
        columns: Any = None,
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
    ) -> Decomposition:
        """Split into trend, seasons and residuals by STL, or MSTL for several periods.

        Examples
        --------
        >>> s = pd.Series([11.0, 9.0] * 6)
        >>> s.loess.decompose(period=2).seasonal.round(6).tolist()[:4]
        [1.0, -1.0, 1.0, -1.0]
        """
        given = locals()
        return decompose_front(
            lambda own: PandasContainer(self._data, columns, verbs.roles(given), own), given
        )
