"""How a call is carried out. Every choice of a strategy or a solver is made here.

`choose_strategy` plans a call from its `Description`. Batches then find their windows, and
`choose_solver` picks the solver for those. Both are pure functions of their arguments. A strategy
may still leave unusual series to the batches, and a sweep doubtful targets to another solver.

The costs were measured on two cores. ``python -m tests.benchmarks thresholds`` times both sides of
each threshold.
"""

import math
from enum import Enum
from typing import NamedTuple

from .kernels import Kernel, PolynomialKernel


class Strategy(Enum):
    #: Each series is copied into a batch, and gets a solve of its own. This serves every call, and
    #: takes the series that another strategy leaves.
    BATCHES = "batches"
    #: Complete series share one solve, and are read in place. In NumPy that is a matrix product.
    SHARED = "shared"
    #: A long, evenly spaced series is cut into segments that share one solve.
    FOLDED = "folded"
    #: Series share their windows but not their weights. One compiled function takes them through
    #: all robustness iterations, with weight 0 for a missing value.
    MASKED = "masked"
    #: Maps that lack the same values share one solve.
    SHARED_MAPS = "shared maps"
    #: Maps share their windows, with weight 0 for a missing value.
    MASKED_MAPS = "masked maps"


class Model(Enum):
    """What is fitted."""

    LEAST_SQUARES = "least squares"
    FAMILY = "family"
    QUANTILE = "quantile"
    SURFACE = "surface"
    STL = "stl"


class Description(NamedTuple):
    """All that the plan of a call, and the guess at its cost, may depend on."""

    model: Model
    kernel: Kernel
    degree: int
    #: How many cells there are, and how many rows and targets each has in all of its groups.
    cells: int
    rows: int
    targets: int
    #: About how many rows a window holds, and whether it has a fixed radius.
    window: int
    has_radius: bool = False
    #: How many times the rows are fitted, and how many of those are robustness iterations.
    fits: int = 1
    iterations: int = 0
    #: Whether the result is a fixed linear function of y, and whether it has standard errors.
    is_linear: bool = True
    has_errors: bool = False
    #: Whether all cells have the same x, groups, weights and targets.
    cells_are_alike: bool = True
    #: Whether the options allow a missing value to be treated as a row of weight 0.
    allows_masking: bool = False
    #: Whether the cells are complete, and one series each on an evenly spaced x.
    is_even: bool = False
    #: In a sample of the cells: the fractions that have every row, at least half, and none.
    complete: float = 1.0
    half_full: float = 1.0
    empty: float = 0.0
    #: In that sample, the fraction of maps that lack the same values as another.
    same_gaps: float = 1.0


#: The fewest cells for which sharing can pay: in NumPy, and in compiled code.
LEAST_CELLS, _LEAST_COMPILED_CELLS = 4, 48
#: Folding pays from this many rows on.
FOLD_ROWS = 2**16
#: It needs this many segments, each at least so many times as long as the overlap at its ends.
FOLD_SEGMENTS, _MARGINS_PER_SEGMENT = 64, 4
#: A decomposition shares its solves within a batch, which must then hold several whole cells.
MOST_STL_ROWS = 2**15
#: Maps with gaps of their own are summed this many at a time.
MAPS = 6


def choose_strategy(call: Description, compiled: bool) -> Strategy:
    """Return the quickest strategy for a call that runs compiled code, or else NumPy."""
    if not call.cells_are_alike:
        return Strategy.BATCHES
    if call.model is Model.SURFACE:
        if not call.is_linear or call.cells < 2:
            return Strategy.BATCHES
        if compiled and call.allows_masking and call.cells >= MAPS and call.same_gaps < 0.5:
            return Strategy.MASKED_MAPS
        return Strategy.SHARED_MAPS
    if call.model is Model.STL and call.rows > MOST_STL_ROWS:
        return Strategy.BATCHES
    if call.is_even and could_fold(call):
        return Strategy.FOLDED
    if compiled and _masking_pays(call):
        return Strategy.MASKED
    # Cells that are empty cost a shared solve nothing, and a batch a little.
    has_use = call.complete > 0.1 or call.empty > 0.6
    sharing = Sharing(compiled, _is_polynomial(call), call.cells, call.rows, call.window)
    if call.is_linear and has_use and sharing_pays(sharing):
        return Strategy.SHARED
    return Strategy.BATCHES


def could_fold(call: Description) -> bool:
    """Return whether a call would be folded if it proved to be even."""
    margin = call.window // 2 + 2
    has_room = call.rows >= max(FOLD_ROWS, (FOLD_SEGMENTS * _MARGINS_PER_SEGMENT + 2) * margin)
    return call.model is Model.LEAST_SQUARES and call.is_linear and has_room


def _masking_pays(call: Description) -> bool:
    sharing = Sharing(True, True, call.cells, call.rows, call.window)
    if not (call.allows_masking and sharing_pays(sharing)):
        return False
    # Nearest neighbours move if a row is missing. Sparse series need warnings of their own.
    served = call.half_full if call.has_radius else call.complete
    with_data = 1 - call.empty
    if call.iterations:
        return served > with_data / 2
    # Without iterations, complete cells are quicker shared. Only those with gaps gain.
    with_gaps = served - call.complete
    return with_gaps > with_data / 3


def _is_polynomial(call: Description) -> bool:
    return isinstance(call.kernel, PolynomialKernel)


class Sharing(NamedTuple):
    """A solve that several complete series could share."""

    compiled: bool
    polynomial: bool
    series: int
    rows: int
    window: float
    #: Once the solve is known: the rows for each target that it weighs one by one, and the fraction
    #: of targets that it takes from power sums instead.
    dense: float = 0.0
    swept: float = 0.0


def sharing_pays(sharing: Sharing) -> bool:
    """Return whether one solve for all series is quicker than a solve for each."""
    series, window = max(sharing.series, 1), sharing.window
    if not sharing.compiled:
        shared = window * (_BUILD_SECONDS / series + _MULTIPLY_SECONDS) + _COPY_SECONDS
        return series >= LEAST_CELLS and shared < _seconds_per_value(window, sharing.polynomial)
    # In units of one value that is fitted alone: planning a target, and applying its weights.
    planning = 20 + 40 * sharing.swept + 0.5 * sharing.dense
    cost = planning / series + 0.004 * sharing.dense
    # Each thread copies 32 series, which must be small, or small beside the data.
    has_room = sharing.rows <= 2**16 or series >= 512
    return series >= _LEAST_COMPILED_CELLS and has_room and cost < 1


class Solver(Enum):
    #: The definition, in NumPy: O(k) for each target.
    DIRECT = "direct"
    #: Running power sums: O(1) for each target.
    SWEEP = "sweep"
    #: Orthogonalisation, with panels for long windows: O(log n) for each target.
    REFIT = "refit"
    #: The compiled sweep for a vector of series at once, which share their windows.
    STACK = "stack"
    #: Short windows on a grid of whole steps, summed row by row in compiled code.
    COMB = "comb"


class Solve(NamedTuple):
    """All that the choice of a solver may depend on."""

    compiled: bool
    polynomial: bool
    #: The rows and the targets of all series, and the rows in the widest window.
    rows: int
    targets: int
    window: int
    #: How many series have the same x and targets.
    alike: int = 1
    #: Whether variances or polynomials are wanted beside the estimates.
    wants_more: bool = False
    #: On a grid of whole steps, the windows' mean h.
    steps: float = math.inf
    #: False for targets that a sweep has not trusted, and for likelihoods.
    may_sweep: bool = True


#: Seconds in NumPy: for each row of a window in the direct solver, and in building and applying a
#: shared matrix.
_DIRECT_SECONDS, _BUILD_SECONDS, _MULTIPLY_SECONDS = 12e-9, 25e-9, 0.1e-9
#: For each value: moving it and finding its window; sweeping it; and refitting it from panels.
_COPY_SECONDS, _SEARCH_SECONDS, _SWEEP_SECONDS, _REFIT_SECONDS = 20e-9, 150e-9, 900e-9, 12e-6
#: For each row that a sweep or a tree of panels passes over, and for each solve of either.
_PASS_SECONDS, _START_SECONDS = 150e-9, 1.5e-3
#: For each row of a surface at each target, and for each call.
_SURFACE_SECONDS, _CALL_SECONDS = 35e-9, 0.8e-3


def choose_solver(solve: Solve) -> Solver:
    """Return the quickest solver for some windows."""
    if not solve.polynomial:
        return Solver.DIRECT
    if not solve.compiled:
        # The direct solver pays about as much for each target as for 12 rows.
        direct = solve.targets * (solve.window + 12) * _DIRECT_SECONDS
        each = _SWEEP_SECONDS - _PASS_SECONDS if solve.may_sweep else _REFIT_SECONDS
        if direct < _START_SECONDS + solve.rows * _PASS_SECONDS + solve.targets * each:
            return Solver.DIRECT
        return Solver.SWEEP if solve.may_sweep else Solver.REFIT
    stacked = solve.alike >= 8
    if solve.steps <= (24 if stacked else 64):
        return Solver.COMB
    # A few short windows are not worth a pass over all rows.
    if not solve.may_sweep or (solve.window <= 48 and solve.targets * solve.window < solve.rows):
        return Solver.REFIT
    # The sweep pays dearly for more than the estimate, and stacking makes it much cheaper.
    if solve.window <= (48 if solve.wants_more else 32) / (3.5 if stacked else 1):
        return Solver.REFIT
    return Solver.STACK if stacked else Solver.SWEEP


def _seconds_per_value(window: float, polynomial: bool = True) -> float:
    """Return about how long NumPy takes to fit one value alone."""
    direct = (window + 12) * _DIRECT_SECONDS
    return _SEARCH_SECONDS + (min(direct, _SWEEP_SECONDS) if polynomial else direct)


#: Standard errors take about as long as this many fits, and Newton's method as this many passes.
_FITS_FOR_ERRORS, _NEWTON_PASSES = 3, 8


def numpy_seconds(call: Description) -> float:
    """Return about how long a call would take in NumPy."""
    fits = call.fits + _FITS_FOR_ERRORS * call.has_errors
    values = call.cells * (1 - call.empty) * max(call.rows, call.targets)
    if call.model is Model.QUANTILE:
        return math.inf  # each target would be a linear programme
    if call.model is Model.SURFACE:
        targets = call.targets + (fits - 1) * call.rows
        solves = float(call.cells)
        if choose_strategy(call, compiled=False) is Strategy.SHARED_MAPS and not call.has_errors:
            solves = 1 + call.cells * (1 - call.same_gaps)
        return _CALL_SECONDS + solves * call.rows * targets * _SURFACE_SECONDS
    seconds = fits * _seconds_per_value(call.window)
    if call.model is Model.FAMILY:
        seconds += _NEWTON_PASSES * min(call.window * _DIRECT_SECONDS, _REFIT_SECONDS)
    if choose_strategy(call, compiled=False) is Strategy.SHARED:
        shared = fits * (call.window * _MULTIPLY_SECONDS + _COPY_SECONDS)
        shared += call.has_errors * _SWEEP_SECONDS  # each series has errors of its own
        complete = call.complete / max(1 - call.empty, 1e-9)
        seconds = complete * shared + (1 - complete) * seconds
    return fits * _CALL_SECONDS + values * seconds


#: The compiled function that does the work of each solver, and of each strategy that has one.
_FUNCTIONS = {
    Solver.SWEEP: "sweep",
    Solver.REFIT: "refit",
    Solver.STACK: "sweep_stack",
    Solver.COMB: "fit_comb",
    Strategy.SHARED: "smooth_strips",
    Strategy.MASKED: "sweep_masked",
    Model.FAMILY: "add_scores",
    Model.QUANTILE: "solve_quantiles",
    Model.SURFACE: "fit_surface",
}


def compiled_functions(call: Description) -> set[tuple[str, bool]]:
    """Return the large functions that a compiled call needs, as (name, computes variances)."""
    if call.model in (Model.FAMILY, Model.QUANTILE, Model.SURFACE):
        needed = {(_FUNCTIONS[call.model], False)}
        if call.model is Model.SURFACE or not call.has_errors:
            return needed
    else:
        strategy = choose_strategy(call, compiled=True)
        if strategy in _FUNCTIONS and not call.has_errors:
            return {(_FUNCTIONS[strategy], False)}
        needed = set()
    # Like series work out their variances once.
    alike = call.cells if call.cells_are_alike and call.complete and not call.has_errors else 1
    steps = 1.0 if call.model is Model.STL else math.inf
    solve = Solve(True, True, call.rows, call.targets, call.window, alike, call.has_errors, steps)
    return needed | {(_FUNCTIONS[choose_solver(solve)], call.has_errors)}
