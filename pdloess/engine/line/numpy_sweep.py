"""The sweep in NumPy. `sweep` explains the method, and `normal` holds the formulas that both use.

A loop over blocks would be slow where windows are short. So the rows of every block are cut into
*pieces* of one length, which run outwards from its anchor row to the left and to the right, and
each step works on the pieces of many blocks at once:

1. Sum each piece, and add up the pieces that lie between it and the anchor.
2. For a tile of targets, run through the pieces that hold their windows' edges. That gives the
   power sums from the anchor to each edge: L, M and R.
3. Weigh those by the kernel's coefficients, and solve.

No sum is ever subtracted from a longer one, so no row outside a window enters its sums.
"""

from typing import NamedTuple

import numpy as np

from .. import threads
from ..polynomials import Polynomial
from ..segments import Array, offsets_of, ranges, runs, slices
from ..terms import Local, Rows, Variant
from .normal import (
    Frame,
    WindowSums,
    block_width,
    channel_sizes,
    conclude,
    position_in,
    rounding_error,
    split,
)
from .results import ArrayOfTargets
from .windows import Windows

#: The rows in a piece.
_PIECE = 32
#: The targets that are solved together: enough to hide NumPy's overhead, and few enough to stay
#: in the cache. The same goes for the pieces that are summed together.
_TILE, _PIECES_AT_ONCE = 6144, 128
#: Blocks are taken together until they have this many pieces.
_PIECES_HELD = 2**12
#: How many rows are looked at to find a block's level.
_PROBES = 4


class _Blocks(NamedTuple):
    """Runs of nearby targets. Each field has a value for each block."""

    #: The block's targets are ``[first, stop)``, and their windows lie in the rows ``[lo, hi)``.
    first: Array
    stop: Array
    lo: Array
    hi: Array
    anchor: Array


def sweep(rows: Rows, windows: Windows, variant: Variant, deriv: int, out: Local) -> Array:
    """Fill `out`, and return whether each target's result can be trusted.

    It runs on one thread. Its steps are so short that more would only wait for the GIL.
    """
    trusted = np.zeros(len(windows.x0), bool)
    # Whatever overflows or divides by zero fails the tests in `conclude`.
    with np.errstate(all="ignore"):
        blocks = _find_blocks(windows, block_width(variant))
        frames = _frames(rows, windows, blocks)

        def sweep_blocks(part: slice) -> None:
            some = _Blocks(*_take(blocks, part))
            pieces = _Pieces(rows, some, Frame(*_take(frames, part)), variant)
            counts = some.stop - some.first
            numbers, owners = ranges(some.first, counts), np.repeat(np.arange(len(counts)), counts)
            for tile in slices(len(numbers), _TILE):
                targets, block = ArrayOfTargets(windows, numbers[tile]), owners[tile]
                frame = Frame(*_take(pieces.frames, block))
                sums = _window_sums(pieces, targets, block, frame, variant)
                conclude(variant, targets, frame, sums, deriv, out, trusted)

        sizes = (blocks.hi - blocks.lo) // _PIECE + 2
        threads.run(sweep_blocks, runs(sizes, _PIECES_HELD), workers=1)
    return trusted


def _take(fields: tuple[Array, ...], index: Array | slice) -> list[Array]:
    return [field[index] for field in fields]


def _find_blocks(windows: Windows, width: float) -> _Blocks:
    """Return blocks that are about `width` times h wide. Flat and empty windows are in none."""
    x0, h, lo, mid, hi = windows[:5]
    skipped = windows.flat | (lo >= hi)
    # The distance from each target to the next, in widths of a block.
    steps = np.diff(x0) / (width * np.minimum(h[:-1], h[1:]))
    # A new series, or a new stretch of one, starts where windows share no row or go backwards.
    breaks = (lo[1:] >= hi[:-1]) | ~(steps >= 0) | (skipped[1:] != skipped[:-1])
    for edge in (lo, mid, hi):
        breaks |= edge[1:] < edge[:-1]
    steps[breaks] = 1.0
    distance = np.cumsum(np.minimum(steps, 1.0))
    # Counting from the last break gives a short series as few blocks as it needs.
    distance -= np.maximum.accumulate(np.where(breaks, distance, 0.0))
    breaks |= np.diff(np.floor(distance), prepend=0.0) > 0

    # Every window of a block must hold its anchor row. Where h shrinks, that takes another cut.
    while True:
        edges = np.flatnonzero(np.concatenate([[True], breaks, [True]]))
        first, stop = edges[:-1], edges[1:]
        shared_row = np.repeat(np.minimum(mid[first], hi[first] - 1), stop - first)
        misses_anchor = (lo > shared_row) & ~skipped
        if not misses_anchor.any():
            break
        breaks |= misses_anchor[1:] & ~misses_anchor[:-1]
    first, stop = first[~skipped[first]], stop[~skipped[first]]
    return _Blocks(first, stop, lo[first], hi[stop - 1], mid[first])


def _frames(rows: Rows, windows: Windows, blocks: _Blocks) -> Frame:
    """Return the frame of each block."""
    centre = windows.x0[blocks.first] / 2 + windows.x0[blocks.stop - 1] / 2
    scale = 1 / windows.h[blocks.first]
    reach = np.maximum(centre - rows.x[blocks.lo], rows.x[blocks.hi - 1] - centre)
    level, y_range = _levels(rows, windows, blocks)
    return Frame(
        centre, scale, level, y_range, rounding_error(blocks.hi - blocks.lo), reach * scale
    )


def _levels(rows: Rows, windows: Windows, blocks: _Blocks) -> tuple[Array, Array]:
    """Return a y that has weight in all of each block's windows, or else NaN.

    The second result is a lower bound on the range of y in those windows.
    """
    weight = np.broadcast_to(rows.weight, rows.x.shape)
    # The extra row is probed, in vain, by a block that lies after all rows with weight.
    weighted = np.append(np.flatnonzero(weight > 0), 0)
    start, stop = weighted[:-1].searchsorted(
        [windows.lo[blocks.stop - 1], windows.hi[blocks.first]]
    )

    probes = weighted[start + (stop - start) * np.arange(_PROBES)[:, None] // _PROBES]
    y = rows.y[probes]
    level = y[weight[probes].argmax(axis=0), np.arange(len(start))]
    return np.where(start < stop, level, np.nan), np.ptp(y, axis=0)


class _Pieces:
    """The rows of some blocks, in pieces. Each block has a run of them to each side of its anchor.

    Power sums have a first axis with each channel's powers of t in turn, as in `channel_sizes`.
    """

    def __init__(self, rows: Rows, blocks: _Blocks, frames: Frame, variant: Variant) -> None:
        self.rows, self.blocks, self.frames = rows, blocks, frames
        self.sizes = channel_sizes(variant)
        lengths = np.column_stack([blocks.anchor - blocks.lo, blocks.hi - blocks.anchor])
        counts = lengths.ravel() // _PIECE + 1
        #: The first piece of each block's run to the left, and then of its run to the right.
        self.starts = offsets_of(counts)[:-1].reshape(-1, 2)
        rank = ranges(0 * counts, counts)
        self.block, is_right = np.divmod(np.repeat(np.arange(len(counts)), counts), 2)
        self.direction = 2 * is_right - 1
        #: The row of each piece that is nearest to the anchor.
        self.first_row = blocks.anchor[self.block] + is_right - 1 + self.direction * rank * _PIECE

        totals = np.empty((sum(self.sizes), len(rank)))
        for part in slices(len(rank), _PIECES_AT_ONCE):
            self._terms(part, start=0).sum(axis=1, out=totals[:, part])
        #: The power sums from the anchor up to each piece.
        self.before = _sums_before(totals, rank)

    def _terms(self, pieces: Array | slice, start: int) -> Array:
        """Return the terms of the power sums, of shape (powers, rows in a piece, pieces).

        Each piece's rows are taken from its place `start` on. Place -1 is the row before it.
        """
        block = self.block[pieces]
        row = self.first_row[pieces] + self.direction[pieces] * (np.arange(_PIECE) + start)[:, None]
        # The last piece of a run sticks out of its block. No window reaches those places.
        np.clip(row, self.blocks.lo[block], self.blocks.hi[block] - 1, out=row)
        x, y, weight, noise = (values.take(row, mode="clip") for values in self.rows)
        t = (x - self.frames.centre[block]) * self.frames.scale[block]
        factors = weight, weight * (y - self.frames.level[block]), noise

        terms = np.empty((sum(self.sizes), *row.shape))
        for channel, factor in zip(split(terms, self.sizes), factors):
            channel[0] = factor
            for power in range(1, len(channel)):
                np.multiply(channel[power - 1], t, out=channel[power])
        return terms

    def sum_to(self, edge: Array, block: Array, is_right: int, out: Array) -> None:
        """Write the power sums from each target's anchor to its `edge`, as (powers, targets)."""
        rank, place = np.divmod(np.abs(edge - self.blocks.anchor[block]), _PIECE)
        piece = self.starts[block, is_right] + rank
        is_new = np.diff(piece, prepend=-1) != 0
        needed = piece[is_new]

        # Place j of the table gets the sum of the j rows before it.
        table = self._terms(needed, start=-1)
        table[:, 0] = 0.0
        for j in range(2, _PIECE):
            table[:, j] += table[:, j - 1]
        table += self.before[:, None, needed]
        column = np.cumsum(is_new) - 1
        # With any other mode, NumPy would buffer the result.
        table.reshape(len(table), -1).take(place * len(needed) + column, 1, out, mode="clip")


def _sums_before(totals: Array, rank: Array) -> Array:
    """Return for each piece the sum of the `totals` of the earlier pieces in its run.

    Each pass doubles the number of pieces in a sum. Unlike `np.cumsum`, that keeps the runs apart
    and the rounding errors of a long run small. `totals` is overwritten.
    """
    sums = totals
    sums[:, 1:] = totals[:, :-1]
    sums[:, rank == 0] = 0.0
    for doubling in range(int(rank.max()).bit_length()):
        reach = 1 << doubling
        sums[:, reach:] += np.where(rank[reach:] > reach, sums[:, :-reach], 0.0)
    return sums


def _window_sums(
    pieces: _Pieces, targets: ArrayOfTargets, block: Array, frame: Frame, variant: Variant
) -> WindowSums:
    """Return the sums that the normal equations need.

    The kernel's even part weighs the sum of a window's halves, and its odd part their difference.
    """
    left, middle, right = np.empty((3, sum(pieces.sizes), len(block)))
    pieces.sum_to(targets.load("lo"), block, is_right=0, out=left)
    pieces.sum_to(targets.load("mid"), block, is_right=1, out=middle)
    pieces.sum_to(targets.load("hi"), block, is_right=1, out=right)
    # The difference R - L - 2 M takes the place of M, and the sum R + L that of R.
    middle *= -2
    middle += right
    middle -= left
    right += left
    totals, differences = split(right, pieces.sizes), split(middle, pieces.sizes)

    t0, slope = position_in(frame, targets)
    kernels = [variant.kernel, variant.kernel.squared()][: 1 + variant.variance]
    single, *squared = ([*map(_as_table, k.expand(slope, -t0 * slope))] for k in kernels)
    counts = WindowSums.counts(variant)
    sums: list[list[Array]] = [[], [], []]
    for channel, (even, odd) in enumerate([single, single, *squared]):
        for power in range(counts[channel]):
            from_even = _weigh(even, totals[channel][power:])
            sums[channel].append(from_even + _weigh(odd, differences[channel][power:]))
    terms = variant.degree + 1
    noise_mass = totals[2][::2][:terms] if variant.variance else []
    return WindowSums(sums[0], sums[1], sums[2], list(totals[0][::2][:terms]), list(noise_mass))


def _as_table(polynomial: Polynomial) -> Array:
    """Return the coefficients as (powers, targets), or as (powers, 1) if they are all constant."""
    return np.array(np.broadcast_arrays(*polynomial)).reshape(len(polynomial), -1)


def _weigh(coefficients: Array, sums: Array) -> Array:
    return np.einsum("mi,mi->i", coefficients, sums[: len(coefficients)])
