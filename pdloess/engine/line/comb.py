"""Short windows on a grid of whole steps, with holes, as STL has them. Lanes are targets.

Neighbouring targets find their rows at d steps side by side in memory, whatever their h, and d and
-d have the same kernel weight. So nothing is gathered, and a row costs a few operations.

The normal equations are solved as they stand. That is safe under STL's rule that a slope needs a
spread of a thousandth of the series, which keeps their condition number below about 10 ** 6.
"""

from collections.abc import Callable
from functools import cache, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from .. import threads
from ..polynomials import dot, orthogonal_basis, powers
from ..segments import Array, even_slices
from ..simd.jit import aligned_empty, entry, frozen
from ..simd.lanes import (
    LOOKAHEAD,
    Constant,
    Index,
    Lanes,
    Mask,
    Memory,
    Sum,
    loop,
    maximum,
    minimum,
    traced,
    where,
)
from ..simd.target import WIDTH
from ..terms import Variant, select_terms

_SLICE, _BATCH = 2**18, 128


class Comb[Field = Array](NamedTuple):
    """The windows of some series, in the order of their results."""

    #: Where each series starts among the values, and among the results.
    sources: Field
    results: Field
    #: How many places a series' first result lies before its first value, and how many make a
    #: step, which is no fewer.
    lead: Any
    stride: Any
    #: A whole number of steps for each result; negative if the window is flat.
    h: Field
    least_sd: Field


def fit(comb: Comb, weighted: Array, weight: Array, variant: Variant, workers: int | None) -> Array:
    """The estimates, given the `weighted` values. Holes have weight 0."""
    compiled, out = _kernel_for(variant), np.empty(len(comb.h))
    inputs = frozen(comb), frozen(weighted), frozen(weight)

    def fit_slice(part: slice) -> None:
        series = int(comb.results.searchsorted(part.start, "right")) - 1
        sums = aligned_empty(_BATCH * (3 * variant.degree + 2))
        compiled(*inputs, series, part.start, part.stop, sums, out)

    threads.run(fit_slice, even_slices(len(out), _SLICE), workers)
    return out


@traced
def _add_up(
    code: Constant,
    comb: Comb[Memory],
    weighted: Memory,
    weight: Memory,
    series: Index,
    first: Index,
    count: Index,
    kept: Memory,
    at: Index,
) -> None:
    """Keep each lane's moments, and then its sums of y, from place `at` on."""
    kernel, degree, _ = Variant.decode(code)
    start, stop = comb.sources.index(series), comb.sources.index(series + 1)
    centre = start + first - comb.results.index(series) - comb.lead
    for memory in (weighted, weight):
        memory.prefetch(centre + LOOKAHEAD)
    for memory in (comb.h, comb.least_sd):
        memory.prefetch(first + LOOKAHEAD)
    h = comb.h.load(first, count)
    reach = where(h > 0.0, h - float(not kernel.closed), -h)
    scale = where(h > 0.0, 1.0 / h, 0.0)
    own = Lanes.of(np.arange(0.0, WIDTH)) + centre
    left, right = (
        minimum((room + 0.5) * (1.0 / Lanes.of(comb.stride)), reach)
        for room in (own - start, Lanes.of(stop - 1) - own)
    )
    inside = Mask.first(count) & (Lanes.of(start) <= own) & (own < stop)

    channels = {weight: 2 * degree + 1, weighted: degree + 1}
    sums = [
        [Sum(0.0 if j else values.load(centre, only=inside)) for j in range(size)]
        for values, size in channels.items()
    ]
    d = Sum()
    with loop(1, reduce(maximum, map(reach.lane, range(WIDTH))).index(0) + 1) as step:
        d.add(1.0)
        k = kernel(d.value * scale)
        for values, totals in zip(channels, sums):
            before = values.load(centre - step * comb.stride, only=d.value <= left)
            after = values.load(centre + step * comb.stride, only=d.value <= right)
            for j, (total, power) in enumerate(zip(totals, powers(d.value, len(totals)))):
                total.add(k * power * (after - before if j % 2 else after + before))
    for j, total in enumerate(chain(*sums)):
        kept.store(at * (3 * degree + 2) + j * WIDTH, total.value)


@traced
def _solve(
    code: Constant,
    comb: Comb[Memory],
    sums: Memory,
    at: Index,
    first: Index,
    count: Index,
    out: Memory,
) -> None:
    degree = Variant.decode(code).degree
    found = [sums.load(at * (3 * degree + 2) + j * WIDTH) for j in range(3 * degree + 2)]
    moments, y = found[: 2 * degree + 1], found[2 * degree + 1 :]
    out.prefetch(first + LOOKAHEAD)
    basis, norms, inverses = orthogonal_basis(moments, degree)
    kept = select_terms(basis, norms, inverses, comb.least_sd.load(first, count))[0]
    terms = (dot(q, y) * inverse * q[0] for q, inverse in zip(basis, inverses))
    value = sum(where(keep, term, 0.0) for keep, term in zip(kept, terms))
    out.store(first, where(kept[0], value, np.nan), count)


@cache
def _kernel_for(variant: Variant) -> Callable[..., Any]:
    code = variant.code

    def fit_comb(
        comb: Comb,
        weighted: Array,
        weight: Array,
        series: int,
        start: int,
        stop: int,
        sums: Array,
        out: Array,
    ) -> None:
        while start < stop:
            # In a loop of their own, the divisions of several solves overlap.
            end = min(stop, comb.results[series + 1], start + _BATCH)
            for first in range(start, end, WIDTH):
                _add_up(
                    code, comb, weighted, weight, series, first, end - first, sums, first - start
                )
            for first in range(start, end, WIDTH):
                _solve(code, comb, sums, first - start, first, end - first, out)
            start, series = end, series + (end == comb.results[series + 1])

    return entry(fit_comb, variant.code)
