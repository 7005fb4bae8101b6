"""The options of a local regression, checked once."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ..engine.account import Engine
from ..engine.families import Family
from ..engine.kernels import KERNELS, CallableKernel, Kernel
from ..engine.line.windows import Nearest, Radius, Window
from ..engine.segments import Array
from ..engine.surface.sheet import Metric
from .axis import Axis
from .checks import flag, is_number, literal_values, one_of, whole_number
from .durations import DAY, year_length
from .settings import get_option
from .space import Distance, Space

#: The name of a column, level or variable, a value for each row, or a function that gives those.
type Column = Hashable | ArrayLike | Callable[[Any], Any] | None
type By = Column | list[Column] | Mapping[Any, Any]
type Span = float | Literal["auto"] | None
type Length = float | str | timedelta | np.timedelta64 | pd.offsets.BaseOffset
type KernelLike = str | Callable[[Array], Array]
type Rounding = Literal["ceil", "floor"]
type Extrapolate = Literal["constant", "linear"] | None
type Errors = Literal["auto", "independent", "ar1"]
type FamilyName = Literal["binomial", "poisson", "gamma"] | None
type Quantile = float | Sequence[float] | None
type DetrendKind = Literal["additive", "multiplicative"]

DEFAULT_SPAN = 0.75
DEFAULT_ROUNDS = 3


class Share(NamedTuple):
    """A window of a share of each series' rows."""

    span: float
    rounding: Rounding


class Count(NamedTuple):
    """A window of k rows, or of all if there are fewer."""

    k: int


class Auto(NamedTuple):
    """A window of as many rows as predicts best."""


@dataclass(frozen=True)
class Options:
    """Lengths are in the unit of the axis."""

    window: Share | Count | Radius | Auto = Share(DEFAULT_SPAN, "ceil")  # noqa: RUF009
    degree: int = 2
    kernel: Kernel = KERNELS["tricube"]
    rounds: int = 0
    family: Family | None = None
    #: The quantile that a task fits, and all of them if a list was given.
    quantile: float | None = None
    quantiles: tuple[float, ...] = ()
    fill: bool = False
    max_gap: float | None = None
    extrapolate: Extrapolate = None
    min_count: int = 1
    center: bool = True
    period: float | None = None
    #: The periods of the term that is fitted with the curve.
    seasons: tuple[float, ...] = ()
    #: With several predictors: how far apart points are, and which one a derivative is along.
    metric: Metric | None = None
    along: int = 0
    #: The running mean that groups are fitted to: over so many steps of x, or within a radius.
    group_window: Count | Radius | None = None
    #: The day, week and year, if x is time.
    calendar: tuple[float, ...] = ()
    errors: Errors = "auto"
    workers: int | None = None
    engine: Engine = field(default_factory=lambda: get_option("engine"))
    #: The options that shape the curve, as they were given.
    description: str = ""

    def window_for(self, n: Array) -> Window:
        """The window of series of n rows; for `Auto`, the widest."""
        window = self.window
        if isinstance(window, Share):
            # The margin keeps 0.1 * 30 from becoming 4.
            share = min(window.span, 1.0) * n
            k = np.ceil(share - 1e-7) if window.rounding == "ceil" else np.floor(share + 1e-7)
            stretch = float(np.clip(window.span, 1, 1e18)) ** 0.5
            return Nearest(np.minimum(np.maximum(k, 1).astype(np.int64), n), stretch)
        if isinstance(window, Radius):
            return window
        return Nearest(np.minimum(min(window.k, 2**62), n) if isinstance(window, Count) else n)

    def most_rows(self, n: int) -> int:
        """About the most rows that a window in a series of n can hold."""
        share = min(self.window.span, 1.0) if isinstance(self.window, Share) else 1.0
        return min(n, self.window.k) if isinstance(self.window, Count) else int(share * n) + 1

    @property
    def is_linear(self) -> bool:
        """Whether the fit is one pass of a smoother that does not depend on y."""
        others = self.rounds, self.seasons, self.family, self.quantile
        return not (any(others) or isinstance(self.window, Auto))

    @property
    def error_model(self) -> Errors:
        """The others need an order of the rows."""
        return "independent" if self.metric else self.errors

    def each(self) -> list[Options]:
        """The options of each curve that is wanted."""
        return [replace(self, quantile=tau) for tau in self.quantiles] or [self]

    @property
    def window_name(self) -> str:
        names: dict[type, str] = {Count: "neighbors", Radius: "bandwidth"}
        return names.get(type(self.window), "span")


def read_options(
    axis: Axis,
    span: Span,
    neighbors: int | None,
    bandwidth: Any,
    distance: Distance,
    degree: int,
    kernel: KernelLike,
    robust: bool | int,
    family: FamilyName,
    quantile: Quantile,
    rounding: Rounding,
    fill: bool,
    max_gap: Length | None,
    extrapolate: Extrapolate,
    min_count: int,
    center: bool,
    cyclic: Length | None,
    season: Length | Sequence[Length] | None,
    group_window: Length | None,
    errors: Errors,
    workers: int | None,
) -> Options:
    """Check the keyword arguments of a verb."""
    windows = _describe(span=span, neighbors=neighbors, bandwidth=bandwidth)
    if len(windows) > 1:
        raise ValueError(f"{' and '.join(windows)} each set the window. Pass only one of them.")
    rounding = one_of("rounding", rounding, literal_values(Rounding))
    metric = None
    if isinstance(axis, Space):
        metric, bandwidth = axis.metric(distance, bandwidth)
        lacking = _describe(
            family=family, quantile=quantile, max_gap=max_gap, cyclic=cyclic or None, season=season
        )
        lacking += _describe(group_window=group_window, center=None if center else False)
        lacking += ["degree=3"] * (degree == 3) + ['errors="ar1"'] * (errors == "ar1")
        if lacking := lacking + ['extrapolate="linear"'] * (extrapolate == "linear"):
            raise ValueError(f"{lacking[0]} needs one predictor. Drop it, or pass one x.")
    elif distance is not None:
        raise ValueError("distance is for several predictors. Pass a list as x, or drop distance.")
    shown = _describe(distance=distance)
    shown += _describe(
        degree=degree, kernel=kernel, robust=robust or None, cyclic=cyclic, season=season
    )
    shown += _describe(family=family, quantile=quantile, group_window=group_window)
    shown += _describe(extrapolate=extrapolate, center=None if center else False, errors=errors)
    options = Options(
        window=_read_window(axis, span, neighbors, bandwidth, rounding),
        degree=whole_number("degree", degree, 0, 3),
        kernel=_read_kernel(kernel),
        rounds=read_rounds(robust, DEFAULT_ROUNDS),
        fill=flag("fill", fill),
        max_gap=None if max_gap is None else axis.length("max_gap", max_gap),
        extrapolate=one_of("extrapolate", extrapolate, (None, "constant", "linear")),
        min_count=max(1, whole_number("min_count", min_count, 0)),
        center=flag("center", center),
        period=axis.period,
        metric=metric,
        seasons=tuple(cycle.period or 0.0 for cycle in axis.seasons(season)),
        group_window=_read_group_window(group_window, axis),
        calendar=(DAY, 7 * DAY, year_length(axis.calendar)) if axis.is_time else (),
        errors=one_of("errors", errors, literal_values(Errors)),
        workers=read_workers(workers),
        description=", ".join((windows or _describe(span=DEFAULT_SPAN)) + shown),
    )
    if not options.center:
        _check_trailing(options)
    return options if family is None and quantile is None else _beyond(options, family, quantile)


def _beyond(options: Options, family: FamilyName, quantile: Quantile) -> Options:
    """Add a loss other than least squares."""
    name = "quantile" if family is None else "family"
    if family is not None and quantile is not None:
        raise ValueError("family and quantile each set what is fitted. Pass only one of them.")
    if options.rounds:
        raise ValueError(f"robust reweights least squares, which {name} replaces. Drop robust.")
    if options.seasons:
        raise ValueError(f"season needs least squares, which {name} replaces. Use by or cyclic.")
    if family is not None:
        known = one_of("family", family, (None, "binomial", "poisson", "gamma"))
        return replace(options, family=Family[known.upper()])
    listed = np.ndim(quantile) > 0  # type: ignore[arg-type]
    levels: list[Any] = list(quantile) if listed else [quantile]  # type: ignore[arg-type]
    for tau in levels or [quantile]:
        if not (is_number(tau) and 0 < tau < 1) or levels.count(tau) > 1:
            raise ValueError(
                f"quantile={tau} is not valid. Pass a share between 0 and 1, such as 0.9, or a "
                "list of different ones."
            )
    if options.degree > 2:
        raise ValueError("quantile is for degrees 0 to 2. Pass degree=2.")
    if options.group_window is not None:
        raise ValueError(
            "group_window would give a quantile of running means. For a threshold by day of the "
            'year, pass cyclic="1 year" and a bandwidth instead.'
        )
    return replace(options, quantile=float(levels[0]), quantiles=tuple(map(float, levels)) * listed)


def _check_trailing(options: Options) -> None:
    reason = "center=False promises that later rows never change a value, but"
    if options.window_name == "span":
        raise ValueError(f"{reason} a span grows with them. Pass neighbors or bandwidth.")
    if options.rounds:
        raise ValueError(f"{reason} robust scales by all residuals. Pass robust=False.")
    if options.seasons:
        raise ValueError(f"{reason} season is fitted to all of them. Drop season or center.")
    if options.group_window is not None:
        raise ValueError(f"{reason} group_window is centred. Drop group_window or center.")
    if options.period is not None:
        raise ValueError(f"{reason} a cyclic x has no later rows. Drop cyclic or center.")


def _read_group_window(width: Length | None, axis: Axis) -> Count | Radius | None:
    if width is None:
        return None
    window: Count | Radius
    if axis.is_time and not is_number(width):
        window = Radius(axis.length("group_window", width) / 2)
    else:
        window = Count(whole_number("group_window", width, 1))
        if window.k % 2 == 0:
            raise ValueError(f"group_window={width} has no centre. Pass an odd number of steps.")
        if window.k == 1:
            return None
    if axis.period is not None:
        raise ValueError("group_window runs along x, which cyclic wraps around. Drop one.")
    return window


def read_rounds(robust: bool | int, default: int) -> int:
    if isinstance(robust, bool | np.bool_):
        return default if robust else 0
    return whole_number("robust", robust, 0, hint=f" True means {default}.")


def read_workers(workers: int | None) -> int | None:
    hint = " None uses every core."
    return None if workers is None else whole_number("workers", workers, 1, hint=hint)


def _read_window(
    axis: Axis, span: Span, neighbors: int | None, bandwidth: Length | None, rounding: Rounding
) -> Share | Count | Radius | Auto:
    if neighbors is not None:
        hint = " For a share of the rows, use span."
        return Count(whole_number("neighbors", neighbors, 1, hint=hint))
    if bandwidth is not None:
        return Radius(axis.length("bandwidth", bandwidth))
    # An integer above 1 is far more likely to be meant as a number of rows.
    most = 1 if isinstance(span, int | np.integer) else np.finfo(float).max
    if span is None or (is_number(span) and 0 < float(span) <= most):
        return Share(float(span or DEFAULT_SPAN), rounding)
    if isinstance(span, str) and span == "auto":
        return Auto()
    raise (ValueError if is_number(span) or isinstance(span, str) else TypeError)(
        f"span={span!r} is not valid. Pass the share of rows in a window, as a float, or "
        '"auto". For a number of rows use neighbors, and for a distance use bandwidth.'
    )


def _read_kernel(kernel: KernelLike) -> Kernel:
    if not callable(kernel):
        return KERNELS[one_of("kernel", kernel, KERNELS, ", or a function of u in [0, 1]")]
    wrapped = CallableKernel(kernel)
    if not wrapped(np.linspace(0, 1, 65)).any():
        raise ValueError(f"kernel={kernel!r} is zero on all of [0, 1]. Give it some weight.")
    return wrapped


def _describe(**given: object) -> list[str]:
    return [f"{name}={value!r}" for name, value in given.items() if value is not None]
