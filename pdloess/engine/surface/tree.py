"""A k-d tree, and the exact distance to the k-th nearest row for a vector of targets at a time.

Rows are ordered so that every node is an aligned run of them, which makes a window a few ranges.
The distance changes little from target to target. So whole nodes inside a guessed ring are only
counted, and the rows within it are searched by interpolation (Floyd and Rivest, 1975).
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ..polynomials import dot
from ..segments import Array
from ..simd.jit import entry, frozen, step
from ..simd.lanes import (
    Constant,
    Count,
    Index,
    Lanes,
    Memory,
    Sum,
    loop,
    maximum,
    minimum,
    traced,
    where,
)
from ..simd.target import WIDTH

LEAF = 8
#: The rows of a search's state: the bracket of squared distances, and the counts below and within.
_LOW, _HIGH, _BELOW, _UP_TO = range(0, 4 * WIDTH, WIDTH)


class Tree(NamedTuple):
    #: A row for each coordinate.
    points: Array
    #: The least and greatest coordinates in each node. Node j has the children 2j and 2j + 1.
    boxes: Array


def order_of(points: Array) -> Array:
    order = np.arange(points.shape[1])
    _arrange(np.array(points, order="C"), order)
    return order


def build(points: Array) -> Tree:
    """From points in their `order_of`."""
    starts = np.arange(0, points.shape[1], LEAF)
    leaves = 1 << (len(starts) - 1).bit_length()
    boxes = np.empty((2 * leaves, 2, len(points)))
    for side, (end, empty) in enumerate(((np.minimum, np.inf), (np.maximum, -np.inf))):
        boxes[:, side] = empty
        boxes[leaves : leaves + len(starts), side] = end.reduceat(points, starts, axis=1).T
        for first in leaves >> np.arange(1, leaves.bit_length()):
            children = boxes[2 * first : 4 * first, side]
            boxes[first : 2 * first, side] = end(children[::2], children[1::2])
    return frozen(Tree(points, boxes))


@step
def _partition(points: Array, order: Array, axis: int, low: int, high: int, rank: int) -> None:
    """Quickselect without branches on the data. Ties are split by position."""
    while high - low > 1:
        middle = (low + high) // 2
        pivot, tie, split, place = points[axis, middle], order[middle], low, middle
        for i in range(low, high):
            value, own = points[axis, i], order[i]
            before = (value < pivot) | ((value == pivot) & (own < tie))
            for c in range(len(points)):
                points[c, i], points[c, split] = points[c, split], points[c, i]
            order[i], order[split] = order[split], own
            place = split if own == tie else i if place == split else place
            split += before
        for c in range(len(points)):
            points[c, place], points[c, split] = points[c, split], points[c, place]
        order[place], order[split] = order[split], order[place]
        low, high = (split + 1, high) if split < rank else (low, split)


@entry
def _arrange(points: Array, order: Array) -> None:
    size = LEAF
    while size < len(order):
        size *= 2
    while size > LEAF:
        for low in range(0, len(order) - size // 2, size):
            high, axis, widest = min(low + size, len(order)), 0, 0.0
            for c in range(len(points)):
                least, most = np.inf, -np.inf
                for i in range(low, high, 1 + (high - low) // 101):
                    least, most = min(least, points[c, i]), max(most, points[c, i])
                axis, widest = (c, most - least) if most - least > widest else (axis, widest)
            _partition(points, order, axis, low, high, low + size // 2)
        size //= 2


@step
def reach(
    tree: Tree, box: Array, inner: float, outer: float, whole: bool, ranges: Array
) -> tuple[int, int]:
    """The ranges of rows that may lie within a squared distance `outer` of a box, and their count.

    Nodes that are all nearer than `inner` are taken `whole`, or else left out and counted.
    """
    boxes, n = tree.boxes, tree.points.shape[1]
    total = LEAF * len(boxes) // 2
    node, size, count, inside = 1, total, 0, 0
    while node:
        nearest = furthest = 0.0
        for c in range(boxes.shape[2]):
            low, high = boxes[node, 0, c], boxes[node, 1, c]
            nearest += max(low - box[1, c], box[0, c] - high, 0.0) ** 2
            furthest += max(high - box[0, c], box[1, c] - low) ** 2
        start = node * size - total
        if nearest <= outer and start < n:
            stop = min(start + size, n)
            if furthest >= inner and size > LEAF:
                node, size = 2 * node, size // 2
                continue
            if furthest < inner and not whole:
                inside += stop - start
            elif count and ranges[2 * count - 1] == start:
                ranges[2 * count - 1] = stop
            else:
                ranges[2 * count], ranges[2 * count + 1], count = start, stop, count + 1
        while node & 1:
            node, size = node // 2, 2 * size
        node += node > 0
    return count, inside


@step
def bound(targets: Array, first: int, box: Array) -> float:
    """Find the box of a vector of targets, and return its longest side."""
    side = 0.0
    for c in range(len(targets)):
        least, most = np.inf, -np.inf
        for i in range(first, first + WIDTH):
            least, most = min(least, targets[c, i]), max(most, targets[c, i])
        box[0, c], box[1, c], side = least, most, max(side, most - least)
    return side


def column(table: Memory, size: int, index: Index) -> list[Lanes]:
    return [table[index + c * table.row_length] for c in range(size)]


def lanes(table: Memory, size: int, first: Index) -> list[Lanes]:
    return [table.load(first + c * table.row_length) for c in range(size)]


@traced
def _measure(
    size: Constant,
    points: Memory,
    targets: Memory,
    first: Index,
    cover: tuple[Memory, Index, Index],
    ring: tuple[Lanes, Lanes],
    squares: Memory,
    state: Memory,
) -> Index:
    """Store the squared distances of the rows in the ring, and count them."""
    (ranges, count, inside), (low, high), own = cover, ring, lanes(targets, size, first)
    below, up_to, kept = Sum(inside), Sum(inside), Count()
    with loop(0, count) as j, loop(ranges.index(2 * j), ranges.index(2 * j + 1)) as row:
        apart = [a - b for a, b in zip(column(points, size, row), own)]
        square = dot(apart, apart)
        below.add(where(square < low, 1.0, 0.0))
        up_to.add(where(square <= high, 1.0, 0.0))
        squares.store(kept.value * WIDTH, square)
        kept.add(((low <= square) & (square <= high)).count().at_most(1))
    for place, value in zip(range(0, 4 * WIDTH, WIDTH), (low, high, below.value, up_to.value)):
        state.store(place, value)
    return kept.value


@traced
def _narrow(k: Lanes, caution: Lanes, count: Index, squares: Memory, state: Memory) -> Index:
    """Split each bracket once, and drop the rows that are in none. 0 if all are closed."""
    low, high, below, up_to = (state.load(place) for place in range(0, 4 * WIDTH, WIDTH))
    share = (k - below - 0.5) * (1.0 / (up_to - below))
    split = low + (high - low) * minimum(maximum(share, caution), 1.0 - caution)
    split = where(split < high, split, low)
    seen, before, after, kept = Sum(below), Sum(low), Sum(high), Count()
    with loop(0, count) as row:
        square = squares.load(row * WIDTH)
        left, right = (low <= square) & (square <= split), (split < square) & (square <= high)
        seen.add(where(left, 1.0, 0.0))
        before.set(maximum(before.value, where(left, square, low)))
        after.set(minimum(after.value, where(right, square, high)))
        squares.store(kept.value * WIDTH, square)
        kept.add((left | right).count().at_most(1))
    is_open, short = low < high, seen.value < k
    new_low = where(short, after.value, where(seen.value <= k, before.value, low))
    new_high = where(short, where(seen.value < k - 1.0, high, after.value), before.value)
    low, high = where(is_open, new_low, low), where(is_open, new_high, high)
    state.store(_LOW, low)
    state.store(_HIGH, high)
    state.store(_BELOW, where(short, seen.value, below))
    state.store(_UP_TO, where(short, up_to, seen.value))
    return kept.value * (low < high).count().at_most(1)


def distances_to_kth(tree: Tree, targets: Array, k: int, part: slice, out: Array) -> None:
    n = tree.points.shape[1]
    ranges, squares = np.empty(len(tree.boxes) + 2, np.int64), np.empty((n + 1) * WIDTH)
    memory = ranges, squares, np.empty(4 * WIDTH), np.empty((2, len(targets)))
    _search_for(len(targets))(tree, targets, k, part.start, part.stop, out, *memory)


@cache
def _search_for(size: int) -> Callable[..., Any]:
    def search_tree(
        tree: Tree,
        targets: Array,
        k: int,
        start: int,
        stop: int,
        out: Array,
        ranges: Array,
        squares: Array,
        state: Array,
        box: Array,
    ) -> None:
        least = most = 0.0
        for first in range(start, stop, WIDTH):
            side = bound(targets, first, box)
            slack = 0.3 * min(side, most) + most / np.sqrt(k)
            while True:
                ring = max(least - slack, 0.0) ** 2, (most + slack) ** 2
                margins = ring[0] * (1 - 1e-12), ring[1] * (1 + 1e-12)
                found, inside = reach(tree, box, margins[0], margins[1], False, ranges)
                cover = ranges, found, inside
                count = _measure(size, tree.points, targets, first, cover, ring, squares, state)
                missed = False
                for lane in range(WIDTH):
                    missed |= not state[_BELOW + lane] < k <= state[_UP_TO + lane]
                if not missed:
                    break
                slack = max(3 * slack, side / 4, 1e-9)
            passes = 0
            while count:
                passes += 1
                count = _narrow(float(k), 0.02 if passes % 4 else 0.5, count, squares, state)
            least, most = np.inf, 0.0
            for lane in range(WIDTH):
                out[first + lane] = distance = np.sqrt(state[_HIGH + lane])
                least, most = min(least, distance), max(most, distance)

    return entry(search_tree)
