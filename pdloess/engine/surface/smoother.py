"""A batch of surfaces, with the methods of the one-predictor smoother that fitting relies on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..line.windows import Radius, Window
from ..method import Method
from ..segments import Array, Points, ranges
from ..terms import Local, Wanted
from .sheet import Metric, Places, Sheet


class Neighbourhoods(NamedTuple):
    #: For each series that has targets.
    places: dict[int, Places]
    #: For each target: its series, its number there, and the rows of that series.
    series: Array
    number: Array
    lo: Array
    hi: Array
    h: Array

    @property
    def flat(self) -> Array:
        return np.zeros(len(self.h), bool)

    def take(self, index: Array) -> Neighbourhoods:
        return Neighbourhoods(self.places, *(field[index] for field in self[1:]))


class SurfaceSmoother:
    def __init__(self, rows: Points, method: Method, window: Window, metric: Metric) -> None:
        self.rows, self.method, self.window = rows, method, window
        self.runs = list(map(slice, rows.starts, rows.offsets[1:]))
        self.sheets = [
            Sheet(rows.predictors[:, run], method, metric, own)
            for j, run in enumerate(self.runs)
            for own in [window if isinstance(window, Radius) else window._replace(k=window.k[j:])]
        ]

    def windows(self, targets: Points) -> Neighbourhoods:
        places, h, series = {}, np.empty(len(targets.x)), targets.series()
        for j in np.flatnonzero(targets.counts).tolist():
            run = slice(*targets.offsets[j : j + 2])
            places[j] = self.sheets[j].places(
                None if targets is self.rows else targets.predictors[:, run]
            )
            h[run] = places[j].h[places[j].ranks]
        number, edges = np.arange(len(h)) - targets.each(targets.starts), self.rows.offsets
        return Neighbourhoods(places, series, number, edges[series], edges[series + 1], h)

    def _each(self, windows: Neighbourhoods) -> Iterator[tuple[int, slice]]:
        edges = windows.series.searchsorted(np.arange(len(self.sheets) + 1))
        for j in np.flatnonzero(np.diff(edges)).tolist():
            yield j, slice(edges[j], edges[j + 1])

    def fit(
        self,
        windows: Neighbourhoods,
        y: Array,
        weight: Array | None,
        wanted: Wanted,
        variance: Array | None = None,
    ) -> Local:
        """`y` may have a row for each of several series that are alike in all else."""
        out, ones = np.empty((3 + y.size // y.shape[-1], len(windows.h))), np.ones(y.shape[-1])
        for j, part in self._each(windows):
            run, places = self.runs[j], windows.places[j]
            if part.stop - part.start < len(places.ranks):
                places = places.take(windows.number[part])
            noise = (ones if variance is None else variance)[run] if wanted.variance else None
            inputs = np.atleast_2d(y)[:, run], (ones if weight is None else weight)[run], noise
            *out[:3, part], out[3:, part] = self.sheets[j].fit(places, *inputs, wanted.deriv)
        total, leverage, variances = out[:3]
        return Local(
            out[3:] if y.ndim > 1 else out[3], total, variances, leverage, out[0, :0], out[0, :0]
        )

    def shares(
        self, windows: Neighbourhoods, weight: Array | None, deriv: int, skip: Array | None = None
    ) -> Array:
        """The share of every row of its series in each estimate, end to end."""
        weight, tables = np.ones(len(self.rows.x)) if weight is None else weight, [np.zeros(0)]
        for j, part in self._each(windows):
            own, run = windows.number[part], self.runs[j]
            skipped = None if skip is None else skip[part] - run.start
            tables.append(
                self.sheets[j].shares(windows.places[j], own, weight[run], skipped).ravel()
            )
        return np.concatenate(tables)

    def members(self, windows: Neighbourhoods) -> Array:
        return ranges(windows.lo, windows.hi - windows.lo)

    def without(
        self, windows: Neighbourhoods, y: Array, weight: Array | None, rows: Array
    ) -> Array:
        out = np.empty(len(rows))
        for i in range(len(rows)):
            one = windows.take(np.array([i]))
            out[i] = self.shares(one, weight, 0, rows[[i]]) @ y[self.members(one)]
        return out
