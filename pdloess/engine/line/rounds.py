"""Robust rounds for a vector of series, where all is as usual. Lanes are series.

Anything else counts as a doubt, and that series is left to the general rounds in `fitting`.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..robustness import LEAST_KEPT, MOST_REJECTED, TINY, bisquare, scaled
from ..segments import Array
from ..simd.lanes import (
    Count,
    Index,
    Lanes,
    Mask,
    Memory,
    Sum,
    loop,
    maximum,
    minimum,
    repeat,
    traced,
    unless,
    when,
    where,
)
from ..simd.target import WIDTH
from .stack import Found
from .views import place

_MOST_TRIES = 40


class Rounds[Field = Array](NamedTuple):
    """For each row, a lane to a series."""

    #: The weight that its window must keep, and the size of its residual.
    least: Field
    sizes: Field
    #: For a whole strip, if it is wanted.
    z: Field


def count_if(total: Sum, mask: Mask) -> None:
    total.add(where(mask, 1.0, 0.0))


def doubts_in(found: Found, least: Memory, row: Index) -> Mask:
    doubtful = found.trusted.load(row * WIDTH) < 1.0
    weight, floor = (a.load(row * WIDTH, least.size) for a in (found.local.weight, least))
    return doubtful | (weight < floor)


@traced
def reweigh(
    strip: Memory,
    part: Index,
    groups: Memory,
    done: Index,
    found: Found,
    rounds: Rounds[Memory],
    stack: Memory,
    doubts: Memory,
) -> None:
    """Put the next weights into the `stack`, given the fit that was `found` after `done` rounds."""
    doubt = Sum(doubts.load(0))

    def residual(row: Index) -> tuple[Lanes, Mask, Lanes]:
        y = strip.load(place(strip, row, part))
        return y, abs(y) < np.inf, y - found.local.value.load(row * WIDTH)

    with loop(0, groups.size - 1) as group:
        rows = groups.index(group), groups.index(group + 1)
        count, total, changes, rejected = Sum(), Sum(), Sum(-1.0), Sum()
        lowest, highest, previous = Sum(np.inf), Sum(-np.inf), Sum(np.inf)
        with loop(*rows) as row:
            y, seen, rest = residual(row)
            with unless(done):
                rounds.least.store(row * WIDTH, found.local.weight.load(row * WIDTH) * LEAST_KEPT)
            count_if(doubt, seen & doubts_in(found, rounds.least, row))
            rounds.sizes.store(row * WIDTH, where(seen, abs(rest), np.inf))
            count_if(count, seen)
            count_if(changes, seen & (abs(y - previous.value) > 0.0))
            for running, value in (
                (total, total.value + abs(rest)),
                (lowest, minimum(y, lowest.value)),
                (highest, maximum(y, highest.value)),
                (previous, y),
            ):
                running.set(where(seen, value, running.value))

        wanted = where(doubt.value > 0.0, 0.0, count.value)
        s = _median(rounds.sizes, rows, wanted, total.value / count.value)
        usual = (s > TINY * (highest.value - lowest.value)) & (s > 1e-60) & (changes.value > 0.0)
        doubt.add(where(usual, 0.0, count.value))
        with loop(*rows) as row:
            _, seen, rest = residual(row)
            z = where(seen, scaled(rest, s), np.nan)
            stack.store((row * 3 + 1) * WIDTH, where(seen & usual, bisquare(z), 0.0))
            count_if(rejected, Lanes.of(1.0) <= abs(z))
            with when(rounds.z.size):
                rounds.z.store(place(rounds.z, row, part), z)
        # Of two neighbours that differ, one at least differs from the usual y.
        count_if(doubt, (rejected.value > MOST_REJECTED * changes.value / 2.0) & usual)
    doubts.store(0, doubt.value)


def _median(sizes: Memory, rows: Sequence[Index], count: Lanes, mean: Lanes) -> Lanes:
    """By regula falsi on the number of sizes up to a bound. It is NaN if ties get in the way."""

    def up_to(bound: Lanes) -> Lanes:
        found, whole = [Sum() for _ in range(4)], rows[0] + (rows[1] - rows[0]).round_down(4)
        for ends, counts in (((rows[0], whole), found), ((whole, rows[1]), found[:1])):
            with loop(*ends, len(counts)) as row:
                for j, total in enumerate(counts):
                    count_if(total, sizes.load((row + j) * WIDTH) <= bound)
        return sum((total.value for total in found[1:]), found[0].value)

    # Fewer than half of the sizes can exceed twice their mean.
    half, tries = ((count + 1.0) / 2.0).floor(), Count()
    low, below, high, within = Sum(), Sum(), Sum(2.0 * mean), Sum(count)
    with repeat() as go_on_if:
        tries.add(1)
        go_on_if((within.value > half).count().at_most(tries.value * -1 + _MOST_TRIES))
        share = (half - below.value) / (within.value - below.value)
        bound = low.value + (high.value - low.value) * minimum(maximum(share, 0.05), 0.95)
        found = up_to(bound)
        for end, number, moves in ((low, below, found < half), (high, within, half <= found)):
            end.set(where(moves, bound, end.value))
            number.set(where(moves, found, number.value))

    inner, outer = Sum(), Sum(np.inf)
    with loop(*rows) as row:
        size = sizes.load(row * WIDTH)
        inner.set(where(size <= high.value, maximum(size, inner.value), inner.value))
        outer.set(where(size > high.value, minimum(size, outer.value), outer.value))
    median = where(2.0 * half > count, inner.value, (inner.value + outer.value) / 2.0)
    return where(within.value.equals(half) & (count > 2.0), median, np.nan)
