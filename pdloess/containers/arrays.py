"""NumPy arrays."""

import copy
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..engine.segments import Array
from ..fitting.layout import Layout
from ..spec import units
from ..spec.axis import Axis
from ..spec.checks import whole_number
from ..spec.space import Space
from ..spec.values import Stamps, as_array, read_stamps, real_values
from .base import Container, Per, Quantity, Roles, Site, Variable, factorize
from .grids import Grid


class Fields(dict[str, Array]):
    """Named arrays, reachable as items or attributes."""

    def __getattr__(self, name: str) -> Array:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class ArrayContainer(Container[Array, Fields]):
    groups: pd.Index | None = None
    is_labelled = False

    def __init__(self, values: ArrayLike, axis: int, roles: Roles, own: bool = False) -> None:
        numbers, self.unit = units.split(values)
        y = real_values(numbers, "y")
        if y.ndim == 0:
            raise ValueError(f"y={y} is a single number. Pass an array of values.")
        self.position = whole_number("axis", axis, -y.ndim, y.ndim - 1) % y.ndim
        y = np.moveaxis(y, self.position, -1)
        self.shape = y.shape

        xs = self._predictors(np.arange(y.shape[-1]) if roles.x is None else roles.x)
        x, unit = units.split(xs[0])
        stamps = read_stamps(self._along(x, "x"), "x")._replace(unit=unit)
        self._stamps = stamps.copy() if own else stamps
        self.axis, codes, weights = Axis.of(stamps, roles.cyclic), None, None
        if roles.by is not None:
            codes, self.groups = factorize(self._along(roles.by, "by", only_flat=True))
        if roles.weights is not None:
            weights = real_values(self._along(units.split(roles.weights)[0], "weights"), "weights")
        count = 1 if self.groups is None else len(self.groups)
        if xs[1:]:
            each = [read_stamps(self._along(x, "x"), "x") for x in xs]
            self.axis = Space.spanned_by([f"x{j}" for j in range(len(xs))], each)
            layout = self.spanned(each, codes, count, weights)
        else:
            layout = Layout(self.axis.ticks(self._stamps), codes, count, weights)
            layout = self.completed(layout, roles, lambda axis: axis.ticks(self._stamps), None)
        if roles.replicates is not None:
            keys = self._along(roles.replicates, "replicates", only_flat=True)
            layout = layout.replace({"replicates": factorize(keys)[0]})
        self.variables = [Variable(y, layout).owned(own)]

    def _predictors(self, x: Any) -> list[Any]:
        """A list of arrays, or the columns of a table, unless that is an x for each series."""
        listed = isinstance(x, list | tuple) and len(x) > 1 and np.ndim(x[0]) == 1
        shape = (len(x), len(x[0])) if listed else np.shape(x)
        per_series = len(self.shape) == 2 and all(
            a in (1, b) for a, b in zip(shape, self.shape if self.position else self.shape[::-1])
        )
        if len(shape) != 2 or per_series or not (listed or 1 < shape[1] <= 4):
            return [x]
        return list(x if listed else np.asarray(x).T)

    def _along(self, values: Any, name: str, only_flat: bool = False) -> Any:
        values, length = as_array(values), self.shape[-1]
        if values.shape == (length,):
            return values
        if values.ndim == len(self.shape) > 1 and not only_flat:
            moved = np.moveaxis(np.asanyarray(values), self.position, -1)
            fits = all(a in (1, b) for a, b in zip(moved.shape, self.shape))
            if fits and moved.shape[-1] == length:
                return moved
        raise ValueError(
            f"{name} has shape {values.shape}, but y has {length} values along axis "
            f"{self.position}. Pass that many{'' if only_flat else ', or an array shaped like y'}."
        )

    def site(self, at: object = None, weights: bool = False) -> Site:
        groups = () if self.groups is None else (len(self.groups),)
        if at is None or at is Per.SERIES:
            return _ArraySite(self, None, self.shape[-1:] if at is None else groups)
        if isinstance(self.axis, Space):
            columns = list(at) if isinstance(at, list | tuple) else list(np.atleast_2d(at).T)  # type: ignore[call-overload]
            if len(columns) != len(self.axis.axes):
                raise ValueError("at must hold each predictor. Pass a list with an array for each.")
            count, size = math.prod(groups), np.size(columns[0])
            stamps = self.axis.read_each([np.tile(np.ravel(x), count) for x in columns])
            layout = self.spanned(stamps, np.repeat(np.arange(count), size), count)
            return _ArraySite(self, layout, (*groups, *np.shape(columns[0])))
        if isinstance(at, Grid):
            return _ArraySite(self, at.layout(self), (*groups, at.stamps.values.shape[-1]))
        layout, labels = self.layout_at(at)
        return _ArraySite(self, layout, (*groups, len(labels)))

    def only(self, name: int | None, group: int | None) -> ArrayContainer:
        one, (variable, rows) = copy.copy(self), self.variables[0].group(group or 0)
        one.variables, one.shape, one.groups = [variable], variable.y.shape, None
        one._stamps = self._stamps.map(lambda values: values[..., rows])
        return one

    def stamps(self, variable: int = 0) -> Stamps:
        return self._stamps

    def cell_names(self) -> list[str]:
        return [", ".join(map(str, index)) for index in np.ndindex(self.shape[:-1])]

    def axis_labels(self) -> tuple[str, str]:
        return "x", "y"

    def selection_hint(self) -> str:
        return "Slice y, and fit again"


class _ArraySite(Site[Array, Fields]):
    def __init__(self, source: ArrayContainer, at: Layout | None, shape: tuple[int, ...]) -> None:
        #: `shape` takes the place of the axis that was smoothed.
        self.source, self.targets, self.shape = source, [at], shape

    def label(self, arrays: Sequence[Array], quantity: Quantity) -> Array:
        source, new = self.source, np.arange(len(self.shape))
        values = arrays[0].reshape(source.shape[:-1] + self.shape)
        values = np.moveaxis(values, new + len(source.shape) - 1, new + source.position)[()]
        return units.attach(*quantity.with_unit(values, source.unit, source.axis))

    def table(self, arrays: Sequence[Sequence[Array]], quantities: Sequence[Quantity]) -> Fields:
        return Fields({q.name: self.label([a], q) for a, q in zip(arrays[0], quantities)})

    def stack(self, results: Sequence[Any], keys: pd.Index) -> Array:
        return np.stack(results)
