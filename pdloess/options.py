"""The options of a local regression, checked once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, Literal, TypeAlias

import numpy as np
import pandas as pd

from .axis import Axis
from .engine.kernels import KERNELS, CallableKernel, Kernel
from .engine.segments import Array
from .errors import flag, is_number, one_of, whole_number

Span: TypeAlias = float | Literal["auto"] | None
Length: TypeAlias = float | str | timedelta | np.timedelta64 | pd.offsets.BaseOffset
KernelLike: TypeAlias = str | Callable[[Array], Array]
Rounding: TypeAlias = Literal["ceil", "floor"]
Extrapolate: TypeAlias = Literal["constant", "linear"] | None
Errors: TypeAlias = Literal["auto", "independent", "ar1"]
DetrendKind: TypeAlias = Literal["additive", "multiplicative"]

DEFAULT_SPAN = 0.75
DEFAULT_ROUNDS = 3


@dataclass(frozen=True)
class Options:
    """Exactly one of `span`, `neighbors` and `bandwidth` is set. Lengths are on the float axis."""

    span: Span = DEFAULT_SPAN
    neighbors: int | None = None
    bandwidth: float | None = None
    degree: int = 2
    kernel: Kernel = KERNELS["tricube"]
    rounds: int = 0
    rounding: Rounding = "ceil"
    fill: bool = False
    max_gap: float | None = None
    extrapolate: Extrapolate = None
    min_count: int = 1
    center: bool = True
    period: float | None = None
    errors: Errors = "auto"
    workers: int | None = None
    #: The options that shape the curve, as they were given.
    description: str = ""

    @classmethod
    def read(cls, given: dict[str, Any], axis: Axis) -> Options:
        """Check the keyword arguments of a verb."""
        options = cls(
            **_read_window(given, axis),
            degree=whole_number("degree", given["degree"], 0, 3),
            kernel=_read_kernel(given["kernel"]),
            rounds=read_rounds(given["robust"], DEFAULT_ROUNDS),
            rounding=one_of("rounding", given["rounding"], ("ceil", "floor")),
            fill=flag("fill", given["fill"]),
            max_gap=None if given["max_gap"] is None else axis.length("max_gap", given["max_gap"]),
            extrapolate=one_of("extrapolate", given["extrapolate"], (None, "constant", "linear")),
            min_count=max(1, whole_number("min_count", given["min_count"], 0)),
            center=flag("center", given["center"]),
            period=axis.period,
            errors=one_of("errors", given["errors"], ("auto", "independent", "ar1")),
            workers=read_workers(given["workers"]),
            description=_describe(given),
        )
        if not options.center:
            options._check_trailing()
        return options

    def _check_trailing(self) -> None:
        reason = "center=False promises that later rows never change a value, but"
        if self.span is not None:
            raise ValueError(f"{reason} a span grows with them. Pass neighbors or bandwidth.")
        if self.rounds:
            raise ValueError(f"{reason} robust scales by all residuals. Pass robust=False.")
        if self.period is not None:
            raise ValueError(f"{reason} a cyclic x has no later rows. Drop cyclic or center.")

    def neighbor_counts(self, n: Array) -> Array:
        """k for series of n rows."""
        if self.neighbors is not None:
            return np.minimum(min(self.neighbors, 2**62), n)
        assert isinstance(self.span, float)
        share = self.span * n
        k = np.ceil(share - 1e-7) if self.rounding == "ceil" else np.floor(share + 1e-7)
        return np.minimum(np.maximum(k, 1).astype(np.int64), n)

    @property
    def window_name(self) -> str:
        return "span" if self.span else "neighbors" if self.neighbors else "bandwidth"


def read_rounds(robust: Any, default: int) -> int:
    if isinstance(robust, bool | np.bool_):
        return default if robust else 0
    return whole_number("robust", robust, 0, hint=f" True means {default}.")


def read_workers(workers: Any) -> int | None:
    hint = " None uses every core."
    return None if workers is None else whole_number("workers", workers, 1, hint=hint)


def _read_window(given: dict[str, Any], axis: Axis) -> dict[str, Any]:
    window = {name: given[name] for name in ("span", "neighbors", "bandwidth")}
    span, neighbors, bandwidth = window.values()
    passed = [f"{name}={value!r}" for name, value in window.items() if value is not None]
    if len(passed) > 1:
        raise ValueError(f"{' and '.join(passed)} each set the window. Pass only one of them.")
    if neighbors is not None:
        hint = " For a share of the rows, use span."
        window["neighbors"] = whole_number("neighbors", neighbors, 1, hint=hint)
    elif bandwidth is not None:
        window["bandwidth"] = axis.length("bandwidth", bandwidth)
    elif span is None:
        window["span"] = DEFAULT_SPAN
    elif is_number(span) and 0 < span <= 1:
        window["span"] = float(span)
    elif not (isinstance(span, str) and span == "auto"):
        raise (ValueError if is_number(span) or isinstance(span, str) else TypeError)(
            f"span={span!r} is not valid. Pass the share of rows in a window, in (0, 1], or "
            '"auto". For a number of rows use neighbors, and for a distance use bandwidth.'
        )
    return window


def _read_kernel(kernel: Any) -> Kernel:
    if not callable(kernel):
        return KERNELS[one_of("kernel", kernel, KERNELS, ", or a function of u in [0, 1]")]
    wrapped = CallableKernel(kernel)
    if not wrapped(np.linspace(0, 1, 65)).any():
        raise ValueError(f"kernel={kernel!r} is zero on all of [0, 1]. Give it some weight.")
    return wrapped


def _describe(given: dict[str, Any]) -> str:
    windows = [name for name in ("span", "neighbors", "bandwidth") if given[name] is not None]
    optional = [name for name in ("robust", "cyclic", "extrapolate") if given[name]]
    names = [*windows, "degree", "kernel", *optional, *["center"] * (not given["center"]), "errors"]
    shown = ", ".join(f"{name}={given[name]!r}" for name in names)
    return shown if windows else f"span={DEFAULT_SPAN}, {shown}"
