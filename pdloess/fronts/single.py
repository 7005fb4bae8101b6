"""The part that arrays and pandas objects share: all values are one array in memory."""

from __future__ import annotations

from typing import Any

import numpy as np
import pandas as pd

from ..engine.segments import Array
from ..statistics.layout import Layout
from ..statistics.model import Model, Notes
from ..values import Stamps
from .base import Front, Task, read_at


class SingleModelFront(Front):
    groups: pd.Index | None = None
    y: Array
    weights: Array | None
    stamps: Stamps
    layout: Layout
    _model: Model | None = None

    def layout_of(self, stamps: Stamps, codes: Array | None) -> Layout:
        return Layout(
            self.axis.floats(stamps), codes, 1 if self.groups is None else len(self.groups)
        )

    def layout_at(self, values: Any) -> tuple[Layout, Any]:
        """The layout of `values` of x, repeated for each group, and the values as labels."""
        stamps, labels = read_at(self.axis, values)
        x = self.axis.floats(stamps)
        if self.groups is None:
            return Layout(x), labels
        count = len(self.groups)
        return Layout(np.tile(x, count), np.repeat(np.arange(count), len(x)), count), labels

    def _detach(self) -> None:
        self.y = self.y.copy(order="K")
        self.weights = None if self.weights is None else self.weights.copy()
        self.stamps, self.layout = self.stamps.copy(), self.layout.detached()

    @property
    def model(self) -> Model:
        if self._model is None:
            self._model = Model(self.y, self.layout, self.weights, self.options, self.remember)
        return self._model

    def run(self, task: Task, at: Layout | None) -> list[Array]:
        notes = Notes()
        results = task(self.model, at, notes)
        self.report(notes)
        return results

    def run_ahead(self, task: Task) -> Notes:
        task(self.model, None, notes := Notes())
        return notes

    def shared_x(self) -> tuple[Stamps, Layout] | None:
        return (self.stamps, self.layout) if self.layout.shared else None

    def series_count(self) -> int:
        return int(np.prod(self.y.shape[:-1])) * self.layout.groups
