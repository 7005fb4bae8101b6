"""Running sums for a block of targets when the lanes are series, which share their windows."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from ..simd.lanes import Index, Lanes, Memory, Sum, loop

#: How the kernel's even and odd parts weigh the sums to the left edge, target and right edge.
SIGNS = ((1.0, -1.0), (0.0, -2.0), (1.0, 1.0))


def sum_outwards(
    edges: Sequence[Memory],
    first: Index,
    stop: Index,
    size: int,
    terms: Callable[[Index], Iterable[Lanes]],
    use: Callable[[int, Index, list[Lanes]], None],
) -> None:
    """Sum each row's `size` terms from the block's anchor row to each of the three `edges`.

    `use` gets the edge's number, the target and the sums; for every target, edge 0 comes first.
    """
    anchor = edges[1].index(first)
    for side, (edge, direction) in enumerate(zip(edges, (-1, 1, 1))):
        sums = [Sum() for _ in range(size)]
        with loop(0, stop - first) as done:
            target = first + done if direction > 0 else stop - 1 - done
            later = done.at_most(1)
            previous = anchor + (edge.index(target - later * direction) - anchor) * later
            start, end = (previous, edge.index(target))[::direction]
            with loop(start, end) as row:
                for total, term in zip(sums, terms(row)):
                    total.add(term)
            use(side, target, [total.value for total in sums])
