"""What the verbs do, whatever the container."""

from __future__ import annotations

from typing import get_args

from ..containers.base import Container, Like, Quantity, Table
from ..containers.running import labelled
from ..fitting import smoothing
from ..spec.checks import one_of
from ..spec.options import DetrendKind, Options

RESIDUALS = Quantity("residuals", "difference", "residual")


def smooth(data: Container[Like, Table], options: Options) -> Like:
    return labelled(smoothing.predict, data, options, Quantity("fitted", "level"))


def detrend(data: Container[Like, Table], options: Options, kind: DetrendKind) -> Like:
    if one_of("kind", kind, get_args(DetrendKind)) == "additive":
        return labelled(smoothing.anomalies, data, options, RESIDUALS)
    if options.quantiles:
        raise ValueError("Ratios take one quantile at a time. Pass a number, or divide by smooth.")
    ratios = Quantity("ratios", "number", "ratio to the trend")
    return labelled(smoothing.ratios, data, options, ratios)
