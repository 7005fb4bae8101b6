"""What the verbs do, whatever the container."""

from ..containers.base import Container, Quantity
from ..containers.running import labelled
from ..fitting import smoothing
from ..spec.checks import literal_values, one_of
from ..spec.options import DetrendKind, Options

RESIDUALS = Quantity("residuals", "difference", "residual")


def smooth[Like, Table](data: Container[Like, Table], options: Options) -> Like:
    return labelled(smoothing.predict, data, options, Quantity("fitted", "level"))


def detrend[Like, Table](data: Container[Like, Table], options: Options, kind: DetrendKind) -> Like:
    if one_of("kind", kind, literal_values(DetrendKind)) == "additive":
        return labelled(smoothing.anomalies, data, options, RESIDUALS)
    if options.quantiles:
        raise ValueError("Ratios take one quantile at a time. Pass a number, or divide by smooth.")
    ratios = Quantity("ratios", "number", "ratio to the trend")
    return labelled(smoothing.ratios, data, options, ratios)
