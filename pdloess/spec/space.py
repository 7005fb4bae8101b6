"""Several predictors as one axis, and the distance between points."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ..engine.segments import Array
from ..engine.surface.sheet import Metric
from .axis import Axis
from .checks import is_number, one_of
from .geography import Direction, direction_of
from .values import Stamps

type Distance = Literal["scaled", "euclidean", "sphere"] | Sequence[Any] | None


@dataclass(frozen=True)
class Space(Axis):
    names: tuple[Hashable, ...] = ()
    axes: tuple[Axis, ...] = ()
    #: Whether each predictor is a latitude or a longitude.
    directions: tuple[Direction, ...] = ()
    #: Whether any predictor says that it is in radians.
    has_radians: bool = False

    @classmethod
    def spanned_by(
        cls,
        names: Sequence[Hashable],
        stamps: Sequence[Stamps],
        attrs: Sequence[Mapping[Hashable, Any]] | None = None,
    ) -> Space:
        """Return the space of some predictors, given the name, values and attributes of each."""
        if len(names) > 4:
            raise ValueError(f"x lists {len(names)} predictors. Pass at most four.")
        attrs = attrs or [{}] * len(names)
        units = [str(one.unit or given.get("units")) for one, given in zip(stamps, attrs)]
        return cls(
            "points",
            np.dtype(float),
            names=tuple(j if name is None else name for j, name in enumerate(names)),
            axes=tuple(map(Axis.of, stamps)),
            directions=tuple(map(direction_of, names, attrs)),
            has_radians=any(unit in ("rad", "radian", "radians") for unit in units),
        )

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
        elif distance == "sphere":
            metric = self._sphere()
        else:
            metric = Metric((1.0,) * len(self.axes))
        return metric, None if bandwidth is None else self.length("bandwidth", bandwidth)

    def _sphere(self) -> Metric:
        if len(self.axes) != 2:
            raise ValueError('distance="sphere" takes two predictors. Pass longitude and latitude.')
        if self.has_radians:
            raise ValueError(
                f'distance="sphere" takes degrees, but {list(self.names)} are in radians. Convert '
                "them with np.degrees, and update their units."
            )
        first, second = self.directions
        if first is not None and first == second:
            raise ValueError(
                f"{list(self.names)} are both {first}s, by their attributes or names. Pass one "
                "longitude and one latitude."
            )
        return Metric((1.0, 1.0), sphere=True, swapped=first == "latitude" or second == "longitude")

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
