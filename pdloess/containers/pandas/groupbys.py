"""Reading a groupby that the user has made, whose rows pandas may have put in another order.

Given a lone ``Grouper`` that has ``freq`` or ``sort=True``, pandas groups a sorted copy of the
table. Arrays that the user passes beside it are still in the table's original order.
"""

from typing import Any

import numpy as np
import pandas as pd

from ...engine.segments import Array
from .columns import Table

GroupBy = pd.api.typing.DataFrameGroupBy | pd.api.typing.SeriesGroupBy


def original_order(grouped: Any) -> Array | slice | None:
    """Return the positions that put ``grouped.obj`` in the user's order.

    That is a slice of all rows if pandas has not moved any, and None if the order is unknown.
    """
    key = grouped.keys
    if not (isinstance(key, pd.Grouper) and key.sort):
        return slice(None)
    # pandas has no public record of the order. It keeps a private one for bins of time, and where
    # that is absent, callers refuse whatever would depend on it.
    bins = getattr(grouped, "_grouper", None)
    if not hasattr(bins, "indexer"):
        return None
    sorter: Any = getattr(bins, "indexer")  # noqa: B009
    return slice(None) if sorter is None else np.argsort(sorter)


def in_original_order(grouped: Any, rows: Table) -> Table:
    """Return `rows`, which line up with ``grouped.obj``, in the user's order if that is known."""
    order = original_order(grouped)
    return rows.iloc[order] if isinstance(order, np.ndarray) else rows


def check_matches_by_label(name: str, value: Any) -> None:
    """Refuse an argument that would be matched by position, when the order of rows is unknown."""
    if isinstance(value, pd.Series | pd.DataFrame):
        by_position = not value.index.is_unique
    elif isinstance(value, list) and value and not np.isscalar(value[0]):
        for item in value:
            check_matches_by_label(name, item)
        return
    elif isinstance(value, list):
        # A list of strings names columns. Any other list holds a value for each row.
        by_position = not all(isinstance(item, str) for item in value)
    else:
        by_position = np.ndim(value) > 0
    if by_position:
        raise ValueError(
            f"pandas has sorted the rows for this Grouper, so {name} cannot be matched to them by "
            "position. Call .loess on the data itself, and pass the Grouper as by."
        )
