"""NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from ..axis import Axis
from ..engine.segments import Array
from ..errors import whole_number
from ..values import read_stamps, real_values
from .base import Drawable, Per, Quantity, Task, factorize
from .single import SingleModelFront


class Fields(dict[str, Array]):
    """Named arrays, reachable as items or attributes."""

    def __getattr__(self, name: str) -> Array:
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


class ArrayFront(SingleModelFront):
    def __init__(self, y: Any, given: dict[str, Any]) -> None:
        y = real_values(y, "y")
        if y.ndim == 0:
            raise ValueError(f"y={y} is a single number. Pass an array of values.")
        self.position = whole_number("axis", given["axis"], -y.ndim, y.ndim - 1) % y.ndim
        self.y = np.moveaxis(y, self.position, -1)
        x, weights, by = given["x"], given.get("weights"), given["by"]
        x = np.arange(self.y.shape[-1]) if x is None else self._along(x, "x")
        self.weights = (
            None if weights is None else real_values(self._along(weights, "weights"), "weights")
        )
        self.stamps = read_stamps(x, "x")
        self.axis = Axis.of(self.stamps, given.get("cyclic"))
        codes, self.groups = None, None
        if by is not None:
            codes, self.groups = factorize(self._along(by, "by", only_flat=True))
        self.layout = self.layout_of(self.stamps, codes)

    def _along(self, values: Any, name: str, only_flat: bool = False) -> Any:
        values = values if hasattr(values, "dtype") else np.asarray(values)
        length = self.y.shape[-1]
        if values.shape == (length,):
            return values
        if values.ndim == self.y.ndim > 1 and not only_flat:
            moved = np.moveaxis(np.asanyarray(values), self.position, -1)
            if moved.shape[-1] == length and all(
                a in (1, b) for a, b in zip(moved.shape, self.y.shape)
            ):
                return moved
        raise ValueError(
            f"{name} has shape {values.shape}, but y has {length} values along axis "
            f"{self.position}. Pass that many{'' if only_flat else ', or an array shaped like y'}."
        )

    def each(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> list[Any]:
        tail: tuple[int, ...] = () if self.groups is None else (len(self.groups),)
        layout = None
        if at is None:
            tail = (self.layout.length,)
        elif at is not Per.SERIES:
            layout, labels = self.layout_at(at)
            tail = (*tail, len(labels))
        cells = self.y.shape[:-1]
        source = range(len(cells), len(cells) + len(tail))
        places = range(self.position, self.position + len(tail))
        results = self.run(task, layout)
        return [np.moveaxis(r.reshape(cells + tail), source, places)[()] for r in results]

    def table(self, task: Task, quantities: Sequence[Quantity], at: Any = None) -> Fields:
        return Fields(zip((q.name for q in quantities), self.each(task, quantities, at)))

    def drawables(self) -> Iterator[Drawable]:
        cells = self.y.shape[:-1]
        names = [", ".join(map(str, index)) for index in np.ndindex(cells)]
        yield Drawable(self.model, names, self.stamps)

    def axis_labels(self) -> tuple[str, str]:
        return "x", "y"

    def selection_hint(self) -> str:
        return "Slice y, and fit again"
