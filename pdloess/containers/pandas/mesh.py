"""The surface of a table, on the grid of an xarray object."""

from collections.abc import Hashable, Sequence
from typing import Any

import pandas as pd
import xarray as xr

from ...engine.segments import Array
from ...fitting.layout import Layout
from ..base import Quantity, Site
from .labelling import Columns


class MeshSite(Site):
    """Results are labelled `like` an array, after the groups."""

    def __init__(
        self,
        columns: Columns,
        at: Layout,
        like: xr.DataArray,
        groups: pd.Index | None,
    ) -> None:
        self.columns, self.targets = columns, [at]
        if groups is not None:
            like = like.expand_dims({groups.name or "group": groups.to_numpy()})
        self.like = like

    def _arrays(self, values: Array) -> dict[Hashable, xr.DataArray]:
        like, names = self.like, self.columns.names
        return {
            name: xr.DataArray(one, like.coords, like.dims, name)
            for name, one in zip(names, values.reshape(len(names), *like.shape))
        }

    def label(self, arrays: Sequence[Array], quantity: Quantity) -> Any:
        found = self._arrays(arrays[0])
        return found.popitem()[1] if self.columns.is_series else xr.Dataset(found)

    def table(self, arrays: Sequence[Sequence[Array]], quantities: Sequence[Quantity]) -> Any:
        return xr.Dataset(
            {
                q.name if len(self.columns.names) == 1 else f"{name}_{q.name}": array
                for q, values in zip(quantities, arrays[0])
                for name, array in self._arrays(values).items()
            }
        )

    def stack(self, results: Sequence[Any], keys: pd.Index) -> Any:
        return xr.concat(results, keys)
