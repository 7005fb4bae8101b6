"""``.loess`` on the result of pandas' ``groupby``."""

from typing import Any

import pandas as pd
from pandas.api.typing import DataFrameGroupBy, SeriesGroupBy

from ..containers.pandas.columns import is_label
from ..containers.pandas.groupbys import check_matches_by_label, in_original_order, original_order
from .decomposition import Decomposition
from .fit import Fit
from .pandas import PandasAccessor


class GroupByAccessor:
    """The verbs of ``DataFrame.loess``, with these groups as `by`."""

    def __init__(self, grouped: Any) -> None:
        self._grouped = grouped

    def smooth(self, columns: Any = None, **options: Any) -> pd.Series | pd.DataFrame:
        """Smooth each group. The options are those of ``DataFrame.loess.smooth``."""
        return self._call("smooth", columns, options)

    def detrend(self, columns: Any = None, **options: Any) -> pd.Series | pd.DataFrame:
        """Detrend each group. The options are those of ``DataFrame.loess.detrend``."""
        return self._call("detrend", columns, options)

    def fit(self, columns: Any = None, **options: Any) -> Fit[Any, pd.DataFrame]:
        """Fit each group. The options are those of ``DataFrame.loess.fit``."""
        return self._call("fit", columns, options)

    def decompose(self, columns: Any = None, **options: Any) -> Decomposition[Any]:
        """Decompose each group. The options are those of ``DataFrame.loess.decompose``."""
        return self._call("decompose", columns, options)

    def _call(self, verb: str, columns: Any, options: dict[str, Any]) -> Any:
        if "by" in options:
            raise TypeError("groupby has set the groups already. Pass all keys to it, and drop by.")
        table = in_original_order(self._grouped, self._grouped.obj)
        if original_order(self._grouped) is None:
            for role in ("x", "weights", "replicates"):
                check_matches_by_label(role, options.get(role))
        if columns is None and isinstance(table, pd.DataFrame):
            selected = self._grouped.head(0).columns
            if not selected.equals(table.columns):
                roles = [options.get(role) for role in ("x", "weights")]
                columns = [c for c in selected if c not in filter(is_label, roles)]
        return getattr(PandasAccessor(table), verb)(columns, by=self._grouped, **options)


DataFrameGroupBy.loess = SeriesGroupBy.loess = property(GroupByAccessor)
