"""What reading a container gives, and what labelling its results takes."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace
from enum import Enum
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, DTypeLike

from ..engine.segments import Array
from ..fitting.layout import Layout
from ..spec import units
from ..spec.axis import Axis, Ticks
from ..spec.options import By, Column, Length
from ..spec.space import Space
from ..spec.values import Stamps, unmasked


class Roles(NamedTuple):
    """The arguments that a container has to look up or interpret, as the user gave them."""

    x: Column | list[Column] = None
    by: By = None
    weights: Column = None
    cyclic: Length | None = None
    season: Length | Sequence[Length] | None = None
    replicates: Any = None


class Variable(NamedTuple):
    """y of shape (cells..., positions), and where those lie. Either may hold dask arrays."""

    y: Array
    layout: Layout

    def owned(self, own: bool) -> Variable:
        """A copy if `own`. x is left alone: the container has copied the stamps that it views."""
        if not own:
            return self
        fields = self.layout.fields()
        layout = self.layout.replace(
            {n: fields[n].copy() for n in ("weights", "time") if n in fields}
        )
        return Variable(self.y.copy(order="K"), layout)

    def group(self, number: int) -> tuple[Variable, Array]:
        """One group on its own, and its positions."""
        rows = np.flatnonzero(np.asarray(self.layout.codes) == number)
        fields = {name: array[..., rows] for name, array in self.layout.fields().items()}
        layout = replace(self.layout.replace(fields), codes=None, group_count=1)
        return Variable(self.y[..., rows], layout), rows


class Per(Enum):
    #: In place of `at`: one result for each series.
    SERIES = "series"


class Quantity(NamedTuple):
    """What a result is, so that its labels can be true."""

    name: str
    #: A value of y, a difference of such, a pure number, a value of x, or none of these.
    role: Literal["level", "difference", "number", "x", "other"]
    #: What it is of y, as in "residual". Empty if it is y's curve.
    meaning: str = ""
    #: None stands for the float type of y.
    dtype: DTypeLike | None = None
    #: It may be divided by `per` to the power `deriv`: so many of a unit of time, or else of x.
    deriv: int = 0
    per: tuple[float, str | None] = (1.0, None)

    def with_unit(self, values: Array, unit: Any, axis: Axis) -> tuple[Array, Any]:
        """Results and their pint unit, given y's. pint has no unit such as "10 years"."""
        if unit is None or self.role in ("x", "other"):
            return values, None
        if self.role == "level" and not self.deriv:
            return values, unit
        unit = unit / unit if self.role == "number" else units.of_differences(unit)
        if self.deriv:
            count, x_unit = self.per[0], self.per[1] or axis.unit or ""
            values = values / count**self.deriv
            unit = unit / units.of_differences(units.parse(x_unit, unit)) ** self.deriv
        return values, unit


class Site[Like, Table](ABC):
    """Where results are wanted, and how to label them there. `arrays` has one for each variable."""

    #: For each variable, the targets; None for the data's own positions, or one result a series.
    targets: Sequence[Layout | None]
    #: The length of the results' last axis. Only lazy data need it.
    length = 0

    @abstractmethod
    def label(self, arrays: Sequence[Array], quantity: Quantity) -> Like:
        """One result, as the kind of object that was read."""

    @abstractmethod
    def table(self, arrays: Sequence[Sequence[Array]], quantities: Sequence[Quantity]) -> Table:
        """Several results, as the fields of one object."""

    @abstractmethod
    def stack(self, results: Sequence[Any], keys: pd.Index) -> Like:
        """Results of `label`, along one more dimension."""


class Container[Like, Table](ABC):
    """A user's data, read. With ``own=True`` it shares no memory that the user could change.

    `Like` is the type of one result, such as a Series. `Table` is the type that holds several
    results side by side, such as a DataFrame.
    """

    axis: Axis
    variables: Sequence[Variable]
    #: Results can have another x in each cell.
    labels_each_cell = True
    is_labelled = True

    @property
    @abstractmethod
    def groups(self) -> pd.Index | None:
        """The key of each group, or None without `by`."""

    @abstractmethod
    def site(self, at: object = None, weights: bool = False) -> Site[Like, Table]:
        """Read `at`. With `weights`, look those up on it too, if it has them."""

    @abstractmethod
    def stamps(self, variable: int = 0) -> Stamps:
        """x as it was given, with the axes of a variable if it varies from cell to cell."""

    @abstractmethod
    def cell_names(self) -> list[str]:
        """A name for each cell of each variable."""

    @abstractmethod
    def axis_labels(self) -> tuple[str, str]: ...

    @abstractmethod
    def selection_hint(self) -> str:
        """How to narrow the data down to a few series."""

    @property
    def names(self) -> pd.Index:
        """The columns or variables that can be picked."""
        return pd.Index([])

    @abstractmethod
    def only(self, name: int | None, group: int | None) -> Container[Any, Table]:
        """The data of one of the `names`, or else of one of the `groups`, by its number."""

    def pick(self, key: Hashable) -> Container[Any, Table]:
        name, group = (_number_of(key, labels) for labels in (self.names, self.groups))
        if name is not None and group is not None:
            raise KeyError(f"{key!r} is both a column and a group. Rename the column.")
        if name is None and group is None:
            known = [*self.names[:10], *([] if self.groups is None else self.groups[:10])]
            remedy = f"Pass one such as {known}." if known else "This fit has neither."
            raise KeyError(f"{key!r} is not one column or group. {remedy}")
        return self.only(name, group)

    def series_count(self) -> int:
        cells = sum(int(np.prod(variable.y.shape[:-1])) for variable in self.variables)
        return cells * (1 if self.groups is None else len(self.groups))

    def completed(
        self, layout: Layout, roles: Roles, ticks: Callable[[Axis], Ticks], time: Array | None
    ) -> Layout:
        """Add the phases of seasons, and what errors are correlated along.

        `ticks` puts x on an axis. `time` is the container's own order, if it has one.
        """
        axis = self.axis
        if axis.is_time or time is None:
            time = None if axis.period is None else ticks(axis.straight()).whole
        phases = tuple(ticks(cycle).whole for cycle in axis.seasons(roles.season))
        return layout if time is None and not phases else replace(layout, time=time, phases=phases)

    def spanned(
        self,
        stamps: Sequence[Stamps],
        codes: Array | None,
        count: int | None,
        weights: Array | None = None,
    ) -> Layout:
        """The layout of several predictors."""
        assert isinstance(self.axis, Space)
        return Layout.spanning(self.axis.floats(stamps), codes, count, weights)

    def layout_at(self, values: object) -> tuple[Layout, Array | pd.Index]:
        """The layout of `values` of x, repeated for each group, and the values as labels."""
        if isinstance(self.axis, Space):
            raise TypeError(
                f"at must hold the predictors {list(self.axis.names)}. Pass a DataFrame of points, "
                "or an xarray object with them as coordinates."
            )
        stamps, labels = self.axis.read(values, "at")
        if stamps.values.ndim != 1:
            raise ValueError(f"at has shape {stamps.values.shape}. Pass a flat list of x values.")
        x = self.axis.ticks(stamps)
        if self.groups is None:
            return Layout(x), labels
        count = len(self.groups)
        codes = np.repeat(np.arange(count), len(x.whole))
        return Layout(x.map(lambda part: np.tile(part, count)), codes, count), labels


def predictors_in(x: Any, is_name: Callable[[Any], bool], rows: int) -> list[Any]:
    """The one or more x that were given. A list can also hold a value for each of the `rows`."""
    if not (isinstance(x, list) and x):
        return [x]
    is_spec = callable(x[0]) or np.ndim(x[0]) > 0 or is_name(x[0])
    several = (is_spec and (len(x) <= 4 or len(x) != rows)) or (
        len(x) != rows and isinstance(x[0], str)
    )
    return x if several else [x]


def _number_of(key: Hashable, labels: pd.Index | None) -> int | None:
    if labels is None or key not in labels:
        return None
    found = np.atleast_1d(np.arange(len(labels))[labels.get_loc(key)])
    return int(found[0]) if len(found) == 1 else None


def factorize(keys: ArrayLike, name: Hashable = None) -> tuple[Array, pd.Index]:
    """Each key's group number, -1 if it is missing, and the groups' keys in order."""
    codes, groups = pd.factorize(unmasked(keys), sort=True)
    return codes, pd.Index(groups, name=name)


def unnamed(role: str, remedy: str) -> ValueError:
    return ValueError(
        f"{role} was passed as values, so it cannot be looked up on other data. {remedy}, or pass "
        "values of x as at."
    )
