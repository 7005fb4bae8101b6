"""A tree of panels in NumPy, so that a long window is read as a few hundred points.

A leaf holds as many rows as a panel has nodes, unchanged. Each further tier has panels
(`chebyshev`) for twice as many rows. A window is covered by the leaves that hold its edges and its
target, and between those by O(log n) panels.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from .. import threads
from ..kernels import PolynomialKernel, kernel_weights
from ..limits import DIRECT_FITS, check_work
from ..polynomials import dot
from ..segments import Array, offsets_of, ranges, runs, size_classes, slices
from ..terms import Local, Rows, Variant
from . import chebyshev, direct
from .results import ArrayOfTargets, Estimate
from .windows import Windows

#: The targets that are covered together, and the panels that are built together.
_TILE = 2048
#: The leaves at a window's two edges and at its target, which may hold rows that do not count.
_CUT_LEAVES = 3


class Nodes(NamedTuple):
    """Rows or nodes, with a row of each table for each panel or for each window."""

    #: x less the centre of its panel, or in a window (x - x0) / h.
    x: Array
    weight: Array
    #: ``weight * level + deviation`` stands for ``weight * y``. A node's weight can be 0 where its
    #: deviation is not, so the two cannot be merged into one y.
    level: Array
    deviation: Array
    noise: Array


class Tree:
    """The panels of all tiers, numbered from the leaves upwards. The last one is empty."""

    def __init__(self, rows: Rows, variant: Variant) -> None:
        self.size = size = chebyshev.node_count(variant)
        leaves = -(-len(rows.x) // size)
        counts = np.array([leaves >> height for height in range(leaves.bit_length())])
        self.tier_starts = offsets_of(counts)
        total = self.tier_starts[-1] + 1
        self.points = Nodes(*np.zeros((len(Nodes._fields), total, size)))
        # A leaf has the centre 0, so its x stay exact, and the radius 0, so it is never split.
        self.centre, self.radius = np.zeros((2, total))
        self.sound = np.ones(total, bool)
        self.first_child = np.zeros(total, np.int64)
        #: How many sound panels and leaves stand for each panel.
        self.cost = np.ones(total, np.int64)
        self.cost[-1] = 0

        x, weight, level, _, noise = (table.reshape(-1) for table in self.points)
        for table, values in zip((x, level, weight, noise), rows):
            table[: len(rows.x)] = values
        x[len(rows.x) : leaves * size] = rows.x[-1]
        # A panel that straddles two series is never used, so its contents do not matter.
        with np.errstate(all="ignore"):
            for height, count in enumerate(counts[1:], 1):
                for part in slices(count, _TILE):
                    self._merge(rows.x, height, np.arange(part.start, part.stop), variant)

    def _merge(self, x: Array, height: int, numbers: Array, variant: Variant) -> None:
        """Build some panels of one tier, each from the points of its two children."""
        panels = self.tier_starts[height] + numbers
        first_child = self.tier_starts[height - 1] + 2 * numbers
        children = first_child[:, None] + np.arange(2)
        span = self.size << height
        low, high = x[numbers * span], x.take((numbers + 1) * span - 1, mode="clip")
        centre = low / 2 + high / 2
        radius = np.maximum(high - centre, centre - low)

        source = self._gather(children, centre)
        heaviest = source.weight.argmax(axis=1)
        level = source.level[np.arange(len(panels)), heaviest, None]
        deviation = source.deviation + source.weight * (source.level - level)
        t = source.x / np.where(radius > 0, radius, np.inf)[:, None]
        values = np.stack(np.broadcast_arrays(*chebyshev.polynomials_at(t, self.size)), axis=1)
        moments = values @ np.stack([source.weight, deviation, source.noise], axis=-1)
        nodes, transform = chebyshev.nodes_and_transform(self.size)
        weight, deviation, noise = np.moveaxis(transform @ moments, -1, 0)
        merged = Nodes(radius[:, None] * nodes, weight, level, deviation, noise)
        for table, found in zip(self.points, merged):
            table[panels] = found

        sound = chebyshev.is_sound(list(moments[..., 0].T), variant.degree)
        sound |= (low == high) | ~source.weight.any(axis=1)
        self.centre[panels], self.radius[panels] = centre, radius
        self.sound[panels], self.first_child[panels] = sound, first_child
        self.cost[panels] = np.where(sound, 1, self.cost[children].sum(axis=1))

    def _gather(self, panels: Array, origin: Array) -> Nodes:
        """Return the points of each row of `panels` side by side, with x counted from `origin`."""
        found = Nodes(*(table.take(panels, axis=0) for table in self.points))
        found.x[...] += (self.centre[panels] - origin[:, None])[..., None]
        return Nodes(*(table.reshape(len(panels), -1) for table in found))

    def _cover(self, windows: Windows) -> Array:
        """Return the largest panels that cover each window, as (targets, places).

        The cut leaves come first. Places that are not needed hold the empty panel.
        """
        empty = self.tier_starts[-1]
        first, last = windows.lo // self.size, (windows.hi - 1) // self.size
        middle = np.clip(windows.mid // self.size, first, np.maximum(first, last))
        found = [
            np.where(first < middle, first, empty),
            np.where(windows.lo < windows.hi, middle, empty),
            np.where(last > middle, last, empty),
        ]
        for start, stop in ((first + 1, middle), (middle + 1, last)):
            for offset in self.tier_starts[:-1]:
                # A panel at either end whose sibling lies outside cannot be left to its parent.
                takes_first = (start < stop) & (start % 2 == 1)
                found.append(np.where(takes_first, offset + start, empty))
                takes_last = (start < stop) & (stop % 2 == 1)
                found.append(np.where(takes_last, offset + stop - 1, empty))
                start, stop = (start + 1) // 2, stop // 2
        return np.column_stack(found)

    def _refine(self, cover: Array, radii: Array) -> tuple[Array, Array]:
        """Replace panels that are unsound or too wide by their children, until none is left.

        Returns the panels of all windows end to end, and how many each window has.
        """
        is_used = cover < self.tier_starts[-1]
        is_used[:, :_CUT_LEAVES] = True
        owner, panels = np.nonzero(is_used)[0], cover[is_used]
        while (fails := ~self.sound[panels] | (self.radius[panels] > radii[owner])).any():
            counts = 1 + fails
            owner = np.repeat(owner, counts)
            panels = ranges(np.where(fails, self.first_child[panels], panels), counts)
        return panels, np.bincount(owner)

    def read(
        self,
        windows: Windows,
        kernel: PolynomialKernel,
        radii: Array | None = None,
        skip_mid: bool = False,
    ) -> Iterator[tuple[Array, Nodes]]:
        """Yield the numbers of a few targets at a time, and their points under the kernel.

        No panel is wider than its target's `radii`. With `skip_mid`, the row `mid` does not count.
        """
        radii = np.full(len(windows.x0), np.inf) if radii is None else radii
        most = direct.BLOCK // self.size
        for tile in slices(len(windows.x0), _TILE):
            cover = self._cover(windows.take(tile))
            costs = self.cost[cover].sum(axis=1)
            check_work(len(windows.x0), costs.mean() * self.size, DIRECT_FITS)
            for run in runs(costs, most):
                targets = np.arange(tile.start + run.start, tile.start + run.stop)
                panels, counts = self._refine(cover[run], radii[targets])
                starts = offsets_of(counts)[:-1]
                for members in size_classes(counts):
                    width = counts[members].max()
                    for part in slices(len(members), max(1, most // width)):
                        some = members[part]
                        table = panels.take(starts[some, None] + np.arange(width), mode="clip")
                        table[np.arange(width) >= counts[some, None]] = self.tier_starts[-1]
                        own = windows.take(targets[some])
                        yield targets[some], self._weigh(table, own, kernel, skip_mid)

    def _weigh(
        self, panels: Array, windows: Windows, kernel: PolynomialKernel, skip_mid: bool
    ) -> Nodes:
        """Return each window's points, with the kernel's weight in them."""
        t, weight, level, deviation, noise = self._gather(panels, windows.x0)
        is_used = np.repeat(panels < self.tier_starts[-1], self.size, axis=1)
        row = panels[:, :_CUT_LEAVES, None] * self.size + np.arange(self.size)
        row = row.reshape(len(panels), -1)
        inside = (row >= windows.lo[:, None]) & (row < windows.hi[:, None])
        if skip_mid:
            inside &= row != windows.mid[:, None]
        is_used[:, : row.shape[1]] &= inside

        t = np.where(is_used, t, 0.0) / windows.h[:, None]
        k = kernel_weights(kernel, t, windows.flat[:, None]) * is_used
        return Nodes(t, k * weight, level, k * deviation, k * k * noise)


def refit(
    rows: Rows, windows: Windows, variant: Variant, deriv: int, out: Local, workers: int | None
) -> None:
    """Fill `out` by orthogonalising the points that stand for each window."""
    tree = Tree(rows, variant)

    def refit_slice(part: slice) -> None:
        for index, points in tree.read(windows.take(part), variant.kernel):
            _solve(points, ArrayOfTargets(windows, part.start + index), variant, deriv, out)

    threads.run(refit_slice, slices(len(windows.x0), 8 * _TILE), workers)


def _solve(
    points: Nodes, targets: ArrayOfTargets, variant: Variant, deriv: int, out: Local
) -> None:
    found = direct.orthogonalise(points.x, points.weight, variant.degree)
    scale = 1 / targets.load("h")
    estimate = Estimate(targets, found.basis, found.norms, found.inverses, scale, deriv)
    heaviest = points.weight.argmax(axis=1)
    level = points.level[np.arange(len(heaviest)), heaviest]
    weighted_y = points.deviation + points.weight * (points.level - level[:, None])
    projections = [(weighted_y * column).sum(axis=1) for column in found.columns]
    variance = None
    if variant.variance:
        operator = dot((gain[:, None] for gain in estimate.gains), found.columns)
        variance = (operator * points.noise * operator).sum(axis=1)
    estimate.store(out, projections, level, variance)
