"""Several predictors as one axis, and the distance between points."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from ..engine.segments import Array
from ..engine.surface.sheet import Metric
from .axis import Axis
from .checks import is_number, one_of
from .values import Stamps

Distance: TypeAlias = Literal["scaled", "euclidean", "sphere"] | Sequence[Any] | None


@dataclass(frozen=True)
class Space(Axis):
    names: tuple[Hashable, ...] = ()
    axes: tuple[Axis, ...] = ()

    @classmethod
    def spanned_by(cls, names: Sequence[Hashable], stamps: Sequence[Stamps]) -> Space:
        if len(names) > 4:
            raise ValueError(f"x lists {len(names)} predictors. Pass at most four.")
        names = [j if name is None else name for j, name in enumerate(names)]
        return cls("points", np.dtype(float), names=tuple(names), axes=tuple(map(Axis.of, stamps)))

    @property
    def is_time(self) -> bool:
        return False

    def floats(self, stamps: Sequence[Stamps]) -> tuple[Array, ...]:
        """Each predictor in its own unit, or in nanoseconds."""
        ticks = [axis.ticks(one) for axis, one in zip(self.axes, stamps)]
        return tuple(np.array(one.since(np.zeros(1, one.whole.dtype))) for one in ticks)

    def read_each(self, columns: Sequence[Any]) -> list[Stamps]:
        return [axis.read(values, "at")[0] for axis, values in zip(self.axes, columns)]

    def number_of(self, deriv: Any) -> int:
        if deriv not in self.names:
            raise ValueError(f"deriv={deriv!r} names no predictor. Pass one of {list(self.names)}.")
        return self.names.index(deriv)

    def metric(self, distance: Distance, bandwidth: Any) -> tuple[Metric, float | None]:
        """The metric, and the radius in it if there is a bandwidth."""
        if np.ndim(np.array(bandwidth, object)):
            if distance is not None:
                raise ValueError("A bandwidth for each predictor sets the distance. Drop distance.")
            return Metric(self._lengths("bandwidth", bandwidth)), 1.0
        if distance is None:
            distance = "scaled" if bandwidth is None else "euclidean"
        if not isinstance(distance, str):
            metric = Metric(self._lengths("distance", distance))
        elif one_of("distance", distance, ("scaled", "euclidean", "sphere")) == "scaled":
            metric = Metric(None)
        elif any(axis.is_time for axis in self.axes):
            raise ValueError(
                f"distance={distance!r} cannot compare times with numbers. Pass a bandwidth or a "
                'distance for each predictor, as in bandwidth=[100, "30D"].'
            )
        elif distance == "sphere" and len(self.axes) != 2:
            raise ValueError('distance="sphere" takes two predictors. Pass longitude and latitude.')
        else:
            swapped = (
                str(self.names[0]).lower().rpartition("_")[2].removeprefix("x").startswith("lat")
            )
            metric = Metric((1.0,) * len(self.axes), distance == "sphere", swapped)
        return metric, None if bandwidth is None else self.length("bandwidth", bandwidth)

    def _lengths(self, name: str, values: Any) -> tuple[float, ...]:
        if np.shape(np.array(values, object)) != (len(self.axes),):
            raise ValueError(
                f"{name}={values!r} is not valid. Pass one for each of {list(self.names)}."
            )
        lengths = tuple(
            np.inf if is_number(value) and value == np.inf else axis.length(name, value)
            for axis, value in zip(self.axes, values)
        )
        if min(lengths) == np.inf:
            raise ValueError(f"{name}={values!r} leaves no distance. Make one of them finite.")
        return lengths
