"""One series on several predictors: its neighbourhoods, and local fits in Numba or NumPy."""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from .. import threads
from ..kernels import KERNELS, Kernel
from ..limits import NUMPY_SURFACES, SURFACES, check_work
from ..line.windows import Radius, Window
from ..method import Method
from ..plan import MAPS
from ..polynomials import dot
from ..segments import Array, slices
from ..terms import Variant
from .local import COLUMNS, Geometry, products, solve, weigh

EARTH_RADIUS = 6371.0088
#: Away from the rows, an estimate may leave the range of y by this share of it.
OVERSHOOT = 0.02
_JOB_WORK, _BLOCK, _LANES = 2**22, 2**16, 8


class Metric(NamedTuple):
    #: What each predictor is divided by; None for its trimmed standard deviation.
    scales: tuple[float, ...] | None
    sphere: bool = False
    #: Latitude comes before longitude.
    swapped: bool = False


class Places(NamedTuple):
    """Targets in the order of a tree and padded to whole vectors, with their half-widths."""

    points: Array
    h: Array
    #: Where each target has gone.
    ranks: Array

    def take(self, index: Array) -> Places:
        kept, ranks = np.unique(self.ranks[index], return_inverse=True)
        kept = np.pad(kept, (0, -len(kept) % _LANES), "edge")
        return Places(self.points.take(kept, axis=1), self.h[kept], ranks)


class Sheet:
    def __init__(self, x: Array, method: Method, metric: Metric, window: Window) -> None:
        """`x` has a row for each predictor."""
        self.method, self.window, self.n = method, window, x.shape[1]
        self.compiled = method.compiled
        given = np.array(metric.scales or [_trimmed_deviation(values) for values in x])
        measured = 7 if metric.sphere else sum(1 << int(j) for j in np.flatnonzero(given < np.inf))
        self.geometry = Geometry(len(x), measured, metric.sphere)
        self.origin, self.scales = x[:, :1], np.where(given < np.inf, given, x.std(axis=1) + 1e-150)
        self.x, self.swapped = x, metric.swapped

    def _points(self, x: Array) -> Array:
        if not self.geometry.sphere:
            return (x - self.origin) / self.scales[:, None]
        x = x[::-1] if self.swapped else x
        if np.abs(x[1]).max() > 90:
            raise ValueError(
                f"A latitude is {x[1, np.abs(x[1]).argmax()]:g}, but must lie from -90 to 90. Pass "
                "longitude and then latitude, in degrees."
            )
        lon, lat = np.radians(x[0] % 360), np.radians(x[1])
        up, out = np.sin(lat), np.where(np.abs(x[1]) == 90, 0.0, np.cos(lat))
        cos, sin = np.cos(lon), np.sin(lon)
        east, north = [-sin, cos, 0 * lon], [-up * cos, -up * sin, out]
        return np.array(
            [out * cos, out * sin, up, *(north + east if self.swapped else east + north)]
        )

    def _arranged(self, x: Array) -> tuple[Array, Array]:
        points, order = self._points(x), np.arange(x.shape[1])
        if self.compiled:
            from .tree import order_of

            order = order_of(points[self.geometry.axes])
        return points.take(order, axis=1), order

    @cached_property
    def _rows(self) -> tuple[Array, Array]:
        return self._arranged(self.x)

    @cached_property
    def _tree(self) -> Any:
        from .tree import build

        return build(self._rows[0][self.geometry.axes])

    def _rows_in_window(self, x: Array) -> int:
        if not isinstance(self.window, Radius) or not self.compiled:
            return int(self.window[0][0]) if self.compiled else self.n  # type: ignore[index]
        rows, targets = (
            self._points(a[:, :: 1 + a.shape[1] // m]) for a, m in ((self.x, 1021), (x, 13))
        )
        u = self.geometry.offsets(rows, targets[:, :, None], 1 / self._radius, np)[1]
        return int((u <= 1).mean() * self.n) + 1

    @property
    def _radius(self) -> float:
        return min(float(self.window[0]) / (EARTH_RADIUS if self.geometry.sphere else 1), 1e30)

    def _jobs(self, count: int) -> list[slice]:
        size = _JOB_WORK // (self.width + 400) if self.compiled else _BLOCK // self.n
        return slices(count, max(size // _LANES, 8 if self.compiled else 1) * _LANES)

    def places(self, x: Array | None) -> Places:
        """For some targets, or else the rows."""
        count, geometry = self.n if x is None else x.shape[1], self.geometry
        self.width = self._rows_in_window(self.x if x is None else x)
        if self.compiled:
            remedy = f"at most neighbors={SURFACES.rows // count}, or predict on a grid"
            check_work(count, self.width, SURFACES, remedy)
        else:
            check_work(count, self.width, NUMPY_SURFACES, "a named kernel, or predict on a grid")
        points, order = self._rows if x is None else self._arranged(x)
        points, ranks = np.pad(points, ((0, 0), (0, -count % _LANES)), "edge"), np.empty_like(order)
        ranks[order], h = np.arange(count), np.empty(points.shape[1])
        if isinstance(window := self.window, Radius):
            return Places(points, np.full_like(h, self._radius), ranks)
        k, measured = int(window.k[0]), np.ascontiguousarray(points[geometry.axes])
        tree: Any = self._tree if self.compiled else self._rows[0][geometry.axes]

        def search(part: slice) -> None:
            if self.compiled:
                from .tree import distances_to_kth

                return distances_to_kth(tree, measured, k, part, h)
            apart = tree[:, None] - measured[:, part, None]
            h[part] = np.sqrt(np.partition(dot(apart, apart), k - 1)[:, k - 1])

        threads.run(search, self._jobs(len(h)), self.method.workers)
        h = 2 * np.arcsin(np.minimum(h / 2, 1)) if geometry.sphere else h
        # If k rows lie at the target, any width that holds no others will do.
        return Places(points, np.maximum(h * window.stretch, 1e-30), ranks)

    def fit(
        self, places: Places, y: Array, weight: Array, variance: Array | None, deriv: int
    ) -> tuple[Array, ...]:
        """Each target's weight, leverage and variance, and its estimate for each row of y.

        A derivative is that along predictor `deriv`, counted from 1.
        """
        order, more, unit = self._rows[1], -(len(y) - 1) % COLUMNS, weight.mean() or 1.0
        level = np.median(y[:, :: 1 + self.n // 31], axis=1, keepdims=True)
        table = np.zeros((self.n, len(y) + more))
        table[:, : len(y)] = (y - level).T[order]
        values = table, self._weights(weight), np.zeros(0) if variance is None else variance[order]
        out = self._fit(places, values, deriv, self.method.kernel)
        if not isinstance(self.window, Radius) and len(flat := np.flatnonzero(out[0] == 0)):
            some = places._replace(ranks=flat).take(np.arange(len(flat)))
            out[:, flat] = self._fit(some, values, deriv, KERNELS["uniform"])[:, : len(flat)]
        total, leverage, variances, hits = out[:4].take(places.ranks, axis=1)
        estimates = out[4 : 4 + len(y)].take(places.ranks, axis=1)
        if deriv:
            variances /= self._length(places, deriv) ** 2
        return (
            total * unit,
            leverage / unit,
            variances,
            self._finish(estimates, hits, y, level, places, deriv),
        )

    def fit_maps(self, places: Places, y: Array, deriv: int) -> Array:
        """Estimates for each row of y, which may hold NaN. That leaves a radius as it is."""
        order, maps, seen = self._rows[1], -(-len(y) // MAPS) * MAPS, np.isfinite(y)
        level = y[np.arange(len(y)), seen.argmax(axis=1)][:, None]
        table = np.zeros((2, maps, self.n))
        table[0, : len(y)] = seen
        np.subtract(y, level, out=table[1, : len(y)], where=seen)
        values = table.reshape(2 * maps, -1).T[order], np.zeros(0), np.zeros(0)
        out = self._fit(places, values, deriv, self.method.kernel).reshape(2, maps, -1)
        hits, estimates = out[:, : len(y)].take(places.ranks, axis=2)
        return self._finish(estimates, hits, y, level, places, deriv)

    def _weights(self, weight: Array) -> Array:
        """In units of a row. One that was rejected still marks its place as a data point."""
        return np.maximum(weight[self._rows[1]] / (weight.mean() or 1.0), 1e-280)

    def _length(self, places: Places, deriv: int) -> Array:
        scale = EARTH_RADIUS if self.geometry.sphere else self.scales[deriv - 1]
        return places.h[places.ranks] * scale

    def _finish(
        self, estimates: Array, hits: Array, y: Array, level: Array, places: Places, deriv: int
    ) -> Array:
        if deriv:
            return estimates / self._length(places, deriv)
        estimates += level
        low, high = (end.reduce(y, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
        margin = OVERSHOOT * (high - low)
        low, high = low - margin, high + margin
        for j in np.flatnonzero(((estimates < low) | (estimates > high)).any(axis=1)):
            between = np.broadcast_to(hits, estimates.shape)[j] == 0
            estimates[j, between] = np.clip(estimates[j, between], low[j], high[j])
        return estimates

    def _fit(self, places: Places, values: tuple[Array, ...], deriv: int, kernel: Kernel) -> Array:
        (y, weight, variance), geometry, h = values, self.geometry, places.h
        out = np.empty((4 * bool(len(weight)) + y.shape[1], len(h)))
        if self.compiled:
            from . import sums

            variant, tree = Variant(kernel, self.method.degree, False), self._tree  # type: ignore[arg-type]
            radii = 2 * np.sin(np.minimum(h, np.pi) / 2) if geometry.sphere else h
            near = np.ascontiguousarray(places.points[geometry.axes]), radii
            y = np.ascontiguousarray(y)
            inputs = sums.Inputs(self._rows[0], y, weight, variance, places.points, h, deriv)

        def fit_part(part: slice) -> None:
            if self.compiled:
                return sums.fit(variant, geometry, tree, inputs, near, part, out)
            shares, out[[0, 1, 3], part] = self._shares(places, part, weight, deriv, kernel)
            out[2, part] = shares**2 @ variance if len(variance) else 0.0
            out[4:, part] = (shares @ y).T

        threads.run(fit_part, self._jobs(len(h)), self.method.workers)
        return out

    def _shares(
        self, places: Places, part: Array | slice, weight: Array, deriv: int, kernel: Kernel
    ) -> tuple[Array, Array]:
        """The definition: every row's share in each estimate; its weight, leverage and hit."""
        geometry, degree = self.geometry, self.method.degree
        scale, terms = 1 / places.h[part, None], geometry.terms(degree)
        t, u = geometry.offsets(self._rows[0], places.points[:, part, None], scale, np)
        weights = weigh(kernel, u) * weight
        plain = dict(zip(terms, [np.ones_like(u), *products(t, terms)[1:]]))
        moments = {
            term: np.vecdot(weights * plain[term[:degree]], plain[term[degree:]])[:, None]
            for term in geometry.terms(2 * degree)
        }
        on_row = ((dot(t, t) + u == 0) & (weight > 0)).any(axis=1, keepdims=True)
        wanted = [float(j == deriv) for j in range(len(terms))]
        operator, leverage, undefined = solve(moments, terms, wanted, on_row)
        shares = weights * dot(operator, plain.values()) + undefined
        return shares, np.hstack([moments[()], leverage, on_row]).T

    def shares(self, places: Places, targets: Array, weight: Array, skip: Array | None) -> Array:
        """A table of all rows' shares at some targets. Each may `skip` one row."""
        order, table = self._rows[1], np.empty((len(targets), self.n))
        weight = self._weights(weight)
        for part in slices(len(targets), max(1, _BLOCK // self.n)):
            own = weight if skip is None else weight * (order != skip[part, None])
            ranks = places.ranks[targets[part]]
            shares, (total, *_) = self._shares(places, ranks, own, 0, self.method.kernel)
            if skip is None and not total.all():
                flat = self._shares(places, ranks, own, 0, KERNELS["uniform"])[0]
                shares = np.where(total[:, None] > 0, shares, flat)
            table[part, order] = shares
        return table


def _trimmed_deviation(x: Array) -> float:
    """Without a tenth at each end, as in R, unless that leaves no spread."""
    cut = -(-len(x) // 10)
    for kept in (np.sort(x)[cut : len(x) - cut], x):
        if len(kept) > 1 and kept.max() > kept.min():
            return float(np.std(kept - kept[0], ddof=1))
    return 1.0
