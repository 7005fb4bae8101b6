"""How compiled solvers read their targets' windows and store their results. Lanes are targets."""

from collections.abc import Callable
from typing import Any, NamedTuple

from ..simd.lanes import Index, Lanes, Mask, Memory, when
from .windows import Windows


class VectorOfTargets(NamedTuple):
    """Up to `WIDTH` consecutive targets, one to a lane. This is a `results.Targets`."""

    windows: Windows[Memory]
    first: Index
    #: How many there are.
    number: Any

    def load(self, field: str) -> Lanes:
        values = getattr(self.windows, field)
        load = values.load_or_only if field == "least_sd" else values.load
        return load(self.first, self.number)

    def store(self, out: Memory, value: Lanes | Mask, row: int = 0) -> None:
        out.store(self.first + row * out.row_length, value, self.number)

    def if_wanted(self, out: Memory, action: Callable[[], None]) -> None:
        with when(out.size):
            action()
