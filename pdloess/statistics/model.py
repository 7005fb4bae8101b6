"""Data and options together, and their division into batches of series."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from ..engine import threads
from ..engine.kernels import PolynomialKernel
from ..engine.method import Method, worth_compiling
from ..engine.segments import Array, runs, slices
from ..engine.smoother import ONE
from ..engine.windows import MAX_ROWS
from ..options import Options
from .layout import Chunk, Layout, Selection, Slots

#: Values in one batch: enough to hide Python's overhead, few enough to stay in the cache.
CHUNK = 2**17
#: The fewest cells that repay planning a shared smoother.
SHARED_CELLS = 32


class Notes:
    """What a call noticed, for its one warning. The sets hold group numbers."""

    def __init__(self) -> None:
        self.repeating: set[int] = set()
        self.short: set[int] = set()
        self.tied: set[int] = set()
        #: Whether any requested target had data to be compared with, and any lay within them.
        self.asked = self.inside = False
        #: If set, it is an error that none did.
        self.refusal: str | None = None


class Model:
    """y of shape (cells..., positions). With `remember`, costly steps are kept between calls."""

    def __init__(
        self,
        y: Array,
        layout: Layout,
        weights: Array | None,
        options: Options,
        remember: bool = False,
    ) -> None:
        self.y, self.layout, self.weights, self.options = y, layout, weights, options
        self.cells = y.shape[:-1]
        self.cell_count = math.prod(self.cells)
        self.memory: dict[Any, Any] | None = {} if remember else None
        self.sizes = layout.offsets[1:] - layout.offsets[:-1]
        longest = self.sizes.max(initial=0)
        if longest > MAX_ROWS:
            raise ValueError(
                f"A series has {longest:,} rows, and the limit is {MAX_ROWS:,}. Split it with by, "
                "or resample it."
            )
        if weights is not None and (negative := (weights < 0) & (weights > -np.inf)).any():
            raise ValueError(
                f"weights holds a negative value, {weights[negative].min():g}. Weights must be 0 "
                "or more; use 0 or NaN to leave a row out."
            )

    @cached_property
    def method(self) -> Method:
        options, longest = self.options, self.sizes.max(initial=0)
        fixed = options.bandwidth is None and options.span != "auto"
        window = options.neighbor_counts(longest) if fixed else longest
        named = options.kernel if isinstance(options.kernel, PolynomialKernel) else None
        return Method(
            options.kernel,
            options.degree,
            large=worth_compiling(self.y.size * int(window), (named, options.degree)),
            workers=options.workers,
            trailing=not options.center,
            period=options.period,
        )

    def new(self, layout: Layout | None = None) -> Array:
        """An array for one result at each row, or at each position of `layout`."""
        return (layout or self.layout).new(self.cells, self.y.dtype, like=self.y)

    def new_per_series(self, fill: Any = np.nan, dtype: Any = np.float64) -> Array:
        return np.full((*self.cells, self.layout.groups), fill, dtype)

    @property
    def has_many_alike(self) -> bool:
        """Whether enough cells share x and weights to smooth the complete ones together."""
        alike = self.layout.shared and (self.weights is None or self.weights.ndim == 1)
        # Each thread copies a strip of series, which must be small, or small beside the data.
        roomy = self.cell_count >= (SHARED_CELLS if self.layout.length <= 2**16 else 512)
        return alike and roomy

    def template(self) -> Batch:
        """All groups of one cell with no missing y."""
        single = Model(np.zeros(self.layout.length), self.layout, self.weights, self.options)
        single.method = self.method
        return Batch(single, Chunk(np.zeros(1, np.int64), slice(0, self.layout.groups), ()))

    def for_each(
        self,
        task: Callable[[Batch], object],
        cells: Array | None = None,
        extra: Layout | None = None,
    ) -> None:
        """Call `task` on batches that cover `cells`, or all. Many `extra` targets shrink them."""
        cells = np.arange(self.cell_count) if cells is None else cells
        # Few choices of batches, so that what is remembered for one call serves the next.
        excess = 0 if extra is None else extra.length // max(1, 4 * self.layout.length)
        sizes = self.sizes << excess.bit_length()
        total = int(sizes.sum())
        if total <= CHUNK:
            groups, per_chunk = [slice(0, len(sizes))], CHUNK // max(1, total)
        else:
            groups, per_chunk = runs(sizes, CHUNK), 1
        chunks = [
            Chunk(cells[part], run, self.cells)
            for part in slices(len(cells), per_chunk)
            for run in groups
        ]
        # A series that is a large share of the work gets all threads to itself.
        large = max(CHUNK, total * len(cells) // 8)
        alone = [len(c.cells) == 1 and sizes[c.groups].sum() > large for c in chunks]
        for workers, wanted in ((1, True), (self.options.workers, False)):
            jobs = [chunk for chunk, flag in zip(chunks, alone) if flag == wanted]
            threads.run(lambda chunk: task(Batch(self, chunk)), jobs, workers)


class Batch:
    """The fitted rows of a chunk's series. Series with too few are not `live` and drop out."""

    def __init__(self, model: Model, chunk: Chunk) -> None:
        self.model, self.chunk, self.options = model, chunk, model.options
        self.slots = slots = Slots(model.layout, chunk)
        self.slot_y = slots.take(model.y)
        self.has_y = usable = np.isfinite(self.slot_y)
        self.slot_weights = None if model.weights is None else slots.take(model.weights)
        if self.slot_weights is not None:
            usable = usable & (self.slot_weights > 0) & (self.slot_weights < np.inf)
        if slots.has_x is not None:
            usable = usable & slots.has_x
        self.counts = slots.count(usable)
        self.live = self.counts >= self.options.min_count
        self.fitted = Selection(slots, self.live, usable)
        self.rows, self.y = self.fitted.points, self.fitted.pick(self.slot_y)
        self.prior = ONE if self.slot_weights is None else self.fitted.pick(self.slot_weights)

    def targets(self, at: Layout | None) -> Selection:
        """Where results are wanted: at the positions of `at`, or else at the data's own."""
        if at is not None:
            return Selection(Slots(at, self.chunk), self.live)
        if not self.options.fill and self.slot_weights is None:
            return self.fitted
        wanted = Selection(self.slots, self.live, None if self.options.fill else self.has_y)
        return self.fitted if len(wanted.points.x) == len(self.y) else wanted

    def groups_of(self, marked: Array) -> list[int]:
        """The group numbers of the live series that `marked` marks."""
        groups = self.chunk.groups
        series = np.flatnonzero(self.live)[marked]
        return np.unique(groups.start + series % (groups.stop - groups.start)).tolist()

    def put_per_series(self, out: Array, values: Array, fill: Any = np.nan) -> None:
        spread = np.full(len(self.live), fill, out.dtype)
        spread[self.live] = values
        self.chunk.put(out, spread)

    def remembered(self, name: str, compute: Callable[[], Any]) -> Any:
        memory = self.model.memory
        if memory is None:
            return compute()
        groups = self.chunk.groups
        key = name, self.chunk.cells.tobytes(), groups.start, groups.stop
        if key not in memory:
            memory[key] = compute()
        return memory[key]
