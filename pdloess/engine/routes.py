"""Which solver does the work. All give the same results, within the stated accuracy."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass
from enum import Enum
from typing import Literal, NamedTuple, TypeAlias

from . import compiler
from .kernels import Kernel, PolynomialKernel
from .terms import Variant

Engine: TypeAlias = Literal["auto", "numpy", "numba"]


class Route(Enum):
    #: The definition, in NumPy: O(k) for each target.
    DIRECT = "direct"
    #: The same orthogonalisation, compiled. It also takes over what a sweep does not trust.
    REFIT = "refit"
    #: Running power sums: O(1) for each target.
    SWEEP = "sweep"
    #: The sweep for a vector of series at once, which share their windows.
    STACK = "stack"
    #: Short windows on a grid of whole steps, summed row by row.
    COMB = "comb"
    #: One solve for all series, which share their weights too.
    SHARED = "shared"


class Shape(NamedTuple):
    """All that the route depends on."""

    #: Compiled code is at hand.
    compiled: bool
    #: The kernel is a polynomial on each side of the target.
    polynomial: bool
    #: The rows of a series, and of its widest window.
    rows: int
    window: int
    #: How many series have the same x and targets, and whether also the same weights.
    alike: int = 1
    same_weights: bool = False
    #: How many windows there are, beside the `rows`.
    targets: float = math.inf
    #: Variances or operators are wanted too.
    more: bool = False
    #: On such a grid, the windows' mean h.
    steps: float = math.inf
    #: The rows, for each target, that a shared solve would have to weigh one by one.
    dense: float = 0.0
    #: The share of targets that it would take from power sums instead.
    swept: float = 1.0


def choose_route(shape: Shape) -> Route:
    """The quickest route. ``python -m tests.benchmarks thresholds`` times each number here."""
    if shape.compiled and shape.same_weights:
        # In units of one value fitted alone: planning a target, and planning and applying a weight.
        planning = 20 + 40 * shape.swept + 0.35 * shape.dense
        cost = planning / max(shape.alike, 1) + 0.004 * shape.dense
        # Each thread copies 32 series, which must be small, or small beside the data.
        roomy = shape.rows <= 2**16 or shape.alike >= 512
        if roomy and shape.alike >= 48 and (cost < 1 or not shape.polynomial):
            return Route.SHARED
    if not (shape.compiled and shape.polynomial):
        return Route.DIRECT
    stacked = shape.alike >= 8
    if shape.steps <= (24 if stacked else 64):
        return Route.COMB
    # A few short windows are not worth a pass over all rows.
    if shape.window <= 48 and shape.targets * shape.window < shape.rows:
        return Route.REFIT
    # The sweep pays dearly for more than the estimate, and stacking makes it much cheaper.
    if shape.window <= (48 if shape.more else 32) / (3.5 if stacked else 1):
        return Route.REFIT
    return Route.STACK if stacked else Route.SWEEP


#: NumPy takes about as long as compiling for this many values times window rows, and as long as
#: a call's own overhead for this many.
_COMPILE_WORK, _SMALL_WORK = 6 * 10**8, 2**16
#: A process that has made this many calls, or one on this many values, is likely to make more.
_MANY_CALLS, _MANY_VALUES = 100, 2**15
_spent: Counter[Hashable] = Counter()


def worth_compiling(engine: Engine, values: int, rows: int, kernel: Kernel, degree: int) -> bool:
    """Whether a call uses compiled code. For "auto", once that is so for a variant it stays so.

    `rows` is how many NumPy would weigh for each value, in all passes. It is time to compile
    once NumPy has taken as long as that will, which never costs over twice the best choice.
    """
    named = kernel if isinstance(kernel, PolynomialKernel) else None
    if engine == "auto" and _spent[named, degree] < _COMPILE_WORK:
        code = 0 if named is None else Variant(named, degree, False).code
        work = values * rows
        at_once = values > _MANY_VALUES or work > _COMPILE_WORK // 6
        at_once = at_once or (work > _SMALL_WORK and compiler.is_on_disk(code))
        _spent[named, degree] += (
            _COMPILE_WORK if at_once else max(work, _COMPILE_WORK // _MANY_CALLS)
        )
    wanted = engine == "numba" or (engine == "auto" and _spent[named, degree] >= _COMPILE_WORK)
    return wanted and compiler.load()


@dataclass(frozen=True)
class Method:
    """What a call fits in each window, and with which means."""

    kernel: Kernel
    degree: int
    compiled: bool
    workers: int | None
    trailing: bool = False
    #: If x is cyclic, its period. Then x lies in [0, period).
    period: float | None = None

    @property
    def polynomial(self) -> bool:
        return isinstance(self.kernel, PolynomialKernel)

    def route(self, rows: int, window: int, **more: float) -> Route:
        return choose_route(Shape(self.compiled, self.polynomial, rows, window, **more))  # type: ignore[arg-type]
