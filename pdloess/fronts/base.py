"""What the verbs need from a container."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from enum import Enum
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from ..axis import Axis
from ..engine.segments import Array
from ..errors import warn
from ..options import Options
from ..statistics.layout import Layout
from ..statistics.model import Model, Notes
from ..values import Stamps

#: Computes one array for each of some quantities, at a layout's positions or else the data's.
Task: TypeAlias = Callable[[Model, Any, Notes], list[Array]]


class Per(Enum):
    #: In place of `at`: one result for each series.
    SERIES = "series"


class Quantity(NamedTuple):
    """What a result is, so that its labels can be true."""

    name: str
    #: A value of y, a difference of such, a pure number, or none of these.
    role: Literal["level", "difference", "number", "other"]
    #: None stands for the float type of y.
    dtype: Any = None
    #: A difference may be divided by `per`, or else the unit of x, to the power `deriv`.
    deriv: int = 0
    per: str | None = None


class Drawable(NamedTuple):
    """A model to plot, with the name of each cell, and x in the form to draw."""

    model: Model
    cells: list[str]
    x: Stamps


class Front(ABC):
    axis: Axis
    options: Options = Options()
    remember = prepared = False

    @property
    @abstractmethod
    def groups(self) -> pd.Index | None:
        """The key of each group, or None without `by`."""

    def configure(self, options: Options, remember: bool = False) -> None:
        """With `remember`, take a copy of the data, and keep costly steps between calls."""
        self.options, self.remember = options, remember
        if remember:
            self._detach()

    @abstractmethod
    def _detach(self) -> None:
        """Drop every reference to memory that the caller could change."""

    @abstractmethod
    def run_ahead(self, task: Task) -> Notes:
        """Run a task that has no results to label, as far as that computes nothing lazy."""

    def prepare(self, task: Task) -> None:
        self.report(self.run_ahead(task))
        self.prepared = True

    @abstractmethod
    def each(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> list[Any]:
        """Run `task`, and label each result on its own."""

    @abstractmethod
    def table(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> Any:
        """Run `task`, and label the results as fields of one table."""

    @abstractmethod
    def shared_x(self) -> tuple[Stamps, Layout] | None:
        """x and its layout, or None if x varies from cell to cell."""

    @abstractmethod
    def series_count(self) -> int: ...

    @abstractmethod
    def drawables(self) -> Iterator[Drawable]: ...

    @abstractmethod
    def axis_labels(self) -> tuple[str, str]: ...

    @abstractmethod
    def selection_hint(self) -> str:
        """How to narrow the data down to a few series."""

    def place(self, value: Any, name: str) -> float:
        """One value of x on the float axis."""
        x = self.settled_axis().floats(self.axis.read(value, name)[0])
        if x.shape != (1,) or not np.isfinite(x[0]):
            raise ValueError(f"{name}={value!r} is not valid. Pass one value of x.")
        return float(x[0])

    def settled_axis(self) -> Axis:
        """The axis, with its origin computed if that is lazy."""
        return self.axis

    def report(self, notes: Notes) -> None:
        """Give the one warning of a call."""
        if notes.asked and not notes.inside and notes.refusal:
            raise ValueError(notes.refusal)
        messages = []
        if notes.repeating and not self.prepared:
            name = self.options.window_name
            messages.append(
                f"The windows{self._naming(notes.repeating)} hold so few rows that the curve just "
                f"repeats the data. Raise {name}, or lower degree."
            )
        if notes.short:
            messages.append(
                f"There are under two periods of data{self._naming(notes.short)}, so those results "
                "are NaN. Pass a shorter period, or more data."
            )
        if notes.tied:
            messages.append(
                f'x has ties{self._naming(notes.tied)}, which leave errors="ar1" no order to '
                "follow, so errors there count as independent. Average the tied rows first."
            )
        if notes.asked and not notes.inside:
            messages.append(
                "Every target lies outside the range of x, so all results are NaN. Check at, or "
                'fit with extrapolate="constant" or "linear".'
            )
        if messages:
            warn(" ".join(messages))

    def _naming(self, numbers: set[int]) -> str:
        if self.groups is None:
            return ""
        shown = ", ".join(map(repr, self.groups[sorted(numbers)[:5]].tolist()))
        more = f" and {len(numbers) - 5:,} more" if len(numbers) > 5 else ""
        return f" in group{'s' * (len(numbers) > 1)} {shown}{more}"


def read_at(axis: Axis, values: Any) -> tuple[Stamps, Any]:
    stamps, labels = axis.read(values, "at")
    if stamps.values.ndim != 1:
        raise ValueError(f"at has shape {stamps.values.shape}. Pass a flat list of x values.")
    return stamps, labels


def factorize(keys: Any, name: Any = None) -> tuple[Array, pd.Index]:
    """Each key's group number, -1 if it is missing, and the groups' keys in order."""
    codes, groups = pd.factorize(keys, sort=True)
    return codes, pd.Index(groups, name=name)
