"""The compiled fit of a surface: one pass over each window's rows, for a few near targets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..plan import MAPS
from ..polynomials import dot
from ..segments import Array
from ..simd import lanes as ops
from ..simd.jit import aligned_empty, entry
from ..simd.lanes import Constant, Count, Index, Lanes, Memory, Sum, loop, traced, when, where
from ..simd.target import WIDTH, passes
from ..terms import Variant
from .local import COLUMNS, Geometry, Solution, products, solve, weigh
from .tree import Tree, bound, column, lanes, reach


class Inputs[Field = Array](NamedTuple):
    points: Field
    #: By row. Maps have a block of columns for their weights, and then for those times y.
    y: Field
    weights: Field
    variances: Field
    targets: Field
    h: Field
    deriv: Any


def fit(
    variant: Variant,
    geometry: Geometry,
    tree: Tree,
    inputs: Inputs,
    near: tuple[Array, Array],
    part: slice,
    out: Array,
) -> None:
    """`near` holds the targets' places in the tree, and their reach. Maps have no `weights`."""
    ranges, box = np.empty(len(tree.boxes) + 2, np.int64), np.empty((2, len(tree.points)))
    (n, columns), masked = inputs.y.shape, not len(inputs.weights)
    size = len(geometry.terms(2 * variant.degree)) + 1
    # Only as much of these is touched as the windows need.
    vectors = (n + 1 + columns) * size if masked else n * (columns > 1)
    table = aligned_empty(vectors * WIDTH)
    memory = ranges, table, np.empty((n + WIDTH) * masked, np.int64)
    code = int(f"{variant.code}{geometry.predictors}{geometry.measured:02}{geometry.sphere:d}")
    _kernel_for(code, masked, variant.code)(
        tree, inputs, *near, part.start, part.stop, out, box, memory
    )


class _Group:
    """Near targets, one to a lane, and the ranges of rows that their windows lie in."""

    def __init__(
        self, code: int, inputs: Inputs[Memory], ranges: Memory, count: Index, first: Index
    ) -> None:
        self.kernel, self.degree, _ = Variant.decode(code // 10_000)
        self.geometry = geometry = Geometry(code // 1000 % 10, code // 10 % 100, bool(code % 10))
        self.inputs, self.ranges, self.count = inputs, ranges, count
        self.own = lanes(inputs.targets, 9 if geometry.sphere else geometry.row_size, first)
        self.scale = 1.0 / inputs.h.load(first)
        self.terms, self.doubled = geometry.terms(self.degree), geometry.terms(2 * self.degree)

    @contextmanager
    def rows(self) -> Iterator[tuple[Index, list[Lanes], Lanes, Lanes]]:
        """Each row, its place and kernel weight, and a number that is 0 if it is at the target."""
        ranges, geometry = self.ranges, self.geometry
        with loop(0, self.count) as j, loop(ranges.index(2 * j), ranges.index(2 * j + 1)) as row:
            point = column(self.inputs.points, geometry.row_size, row)
            t, u = geometry.offsets(point, self.own, self.scale, ops)
            apart = u if len(geometry.axes) == geometry.row_size else dot(t, t)
            yield row, t, weigh(self.kernel, u), apart

    def solve(self, moments: list[Lanes], hits: Lanes) -> Solution:
        deriv = Lanes.of(self.inputs.deriv)
        wanted = [where(abs(deriv - j) < 0.5, 1.0, 0.0) for j in range(len(self.terms))]
        return solve(dict(zip(self.doubled, moments)), self.terms, wanted, hits > 0.0)


def _fit_group(
    code: int,
    inputs: Inputs[Memory],
    count: Index,
    first: Index,
    out: Memory,
    memory: tuple[Memory, ...],
) -> None:
    """`out` gets the weight, leverage, variance and weight at the target, and then estimates."""
    (ranges, shares, _), (_, y, weights, variances, *_) = memory, inputs
    group = _Group(code, inputs, ranges, count, first)
    terms, degree = group.terms, group.degree
    moments, totals, hits = [Sum() for _ in group.doubled], [Sum() for _ in terms], Sum()
    with group.rows() as (row, t, kernel, apart):
        weight = kernel * weights[row]
        hits.add(where(apart > 0.0, 0.0, weight))
        plain = dict(zip(terms, products(t, terms)))
        weighted = {term: weight * value for term, value in plain.items()}
        for term, moment in zip(group.doubled, moments):
            moment.add(weighted[term[:degree]] * plain[term[degree:]])
        for term, total in zip(terms, totals):
            total.add(weighted[term] * y[row * y.row_length])

    operator, leverage, undefined = group.solve([moment.value for moment in moments], hits.value)
    value, variance, place = dot(operator, (total.value for total in totals)), Sum(), Count()
    with when(variances.size + shares.size), group.rows() as (row, t, kernel, _):
        share = where(kernel > 0.0, kernel * weights[row] * dot(operator, products(t, terms)), 0.0)
        with when(variances.size):
            variance.add(share * share * variances[row])
        with when(shares.size):
            shares.store(place.value, share)
            place.add(WIDTH)
    results = moments[0].value, leverage, variance.value + undefined, hits.value, value + undefined
    for field, result in enumerate(results):
        out.store(first + field * out.row_length, result)

    with loop(1, y.row_length, COLUMNS) as block:
        estimates, place = [Sum(undefined) for _ in range(COLUMNS)], Count()
        with group.rows() as (row, *_):
            for j, estimate in enumerate(estimates):
                estimate.add(shares.load(place.value) * y[row * y.row_length + block + j])
            place.add(WIDTH)
        for j, estimate in enumerate(estimates):
            out.store(first + (block + j + 4) * out.row_length, estimate.value)


def _fit_maps(
    code: int,
    inputs: Inputs[Memory],
    count: Index,
    first: Index,
    out: Memory,
    memory: tuple[Memory, ...],
) -> None:
    """For maps with weights of their own. Their sums are one product of matrices.

    `out` gets each map's weight at the target, and then each one's estimate.
    """
    (ranges, table, members), y = memory, inputs.y
    group, maps, kept = _Group(code, inputs, ranges, count, first), y.row_length.halved(1), Count()
    size, start = len(group.doubled) + 1, y.row_length * ((len(group.doubled) + 1) * WIDTH)
    with group.rows() as (row, t, kernel, apart):
        entries = products([where(kernel > 0.0, a, 0.0) for a in t], group.doubled)
        for j, value in enumerate([*entries, where(apart > 0.0, 0.0, 1.0)]):
            table.store(start + (kept.value * size + j) * WIDTH, kernel * value)
        members.store(kept.value, row * y.row_length)
        kept.add((kernel > 0.0).count().at_most(1))

    for half, needed in enumerate((size, len(group.terms))):
        with loop(maps * half, maps * (half + 1), MAPS) as block:
            for some in (range(needed)[part] for part in passes(needed, MAPS)):
                sums = {(m, j): Sum() for m in range(MAPS) for j in some}
                with loop(0, kept.value) as i:
                    for (m, j), total in sums.items():
                        factor = y[members.index(i) + block + m]
                        total.add(table.load(start + (i * size + j) * WIDTH) * factor)
                for (m, j), total in sums.items():
                    table.store(((block + m) * size + j) * WIDTH, total.value)

    with loop(0, maps) as one:
        (*moments, hits), totals = (
            [table.load((own * size + j) * WIDTH) for j in range(size)] for own in (one, one + maps)
        )
        operator, _, undefined = group.solve(moments, hits)
        out.store(first + one * out.row_length, hits)
        out.store(first + (one + maps) * out.row_length, dot(operator, totals) + undefined)


@traced
def _fit(
    code: Constant,
    masked: Constant,
    inputs: Inputs[Memory],
    count: Index,
    first: Index,
    out: Memory,
    memory: tuple[Memory, ...],
) -> None:
    (_fit_maps if masked else _fit_group)(code, inputs, count, first, out, memory)


@cache
def _kernel_for(code: int, masked: bool, label: int) -> Callable[..., Any]:
    choice = int(masked)

    def fit_surface(
        tree: Tree,
        inputs: Inputs,
        places: Array,
        radii: Array,
        start: int,
        stop: int,
        out: Array,
        box: Array,
        memory: tuple[Array, ...],
    ) -> None:
        for first in range(start, stop, WIDTH):
            bound(places, first, box)
            radius = 0.0
            for i in range(first, first + WIDTH):
                radius = max(radius, radii[i] * (1 + 1e-8))
            count = reach(tree, box, radius**2, radius**2, True, memory[0])[0]
            _fit(code, choice, inputs, count, first, out, memory)

    return entry(fit_surface, label)
