"""Running sums for a block of targets when the lanes are series, which share their windows."""

from collections.abc import Callable, Iterable, Sequence

from ..simd.lanes import Count, Index, Lanes, Memory, Sum, loop, when

#: How the kernel's even and odd parts weigh the sums to the left edge, target and right edge.
SIGNS = ((1.0, -1.0), (0.0, -2.0), (1.0, 1.0))


def _restart(sums: list[Sum]) -> None:
    for total in sums:
        total.set(0.0)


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
    sums, anchor = [Sum() for _ in range(size)], edges[1].index(first)
    for side, (edge, direction) in enumerate(zip(edges, (-1, 1, 1))):
        done = Count(anchor)
        if side == 2:  # the right edges go on from the last target, unless one lies before it
            done.set(edges[1].index(stop - 1))
            with when(done.value - edge.index(first)):
                done.set(anchor)
                _restart(sums)
        else:
            _restart(sums)
        with loop(0, stop - first) as number:
            target = first + number if direction > 0 else stop - 1 - number
            start, end = (done.value, edge.index(target))[::direction]
            done.set(edge.index(target))
            with loop(start, end) as row:
                for total, term in zip(sums, terms(row)):
                    total.add(term)
            use(side, target, [total.value for total in sums])
