"""Attributes that are computed on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Generic, TypeVar

Owner = TypeVar("Owner")
Result = TypeVar("Result")


class cached(Generic[Owner, Result]):
    """`functools.cached_property` without the lock that it has before Python 3.12.

    All instances share that lock, so it makes threads queue, and can hang a forked child.
    """

    def __init__(self, compute: Callable[[Owner], Result]) -> None:
        self.compute, self.__doc__ = compute, compute.__doc__

    def __get__(self, owner: Owner, kind: type | None = None) -> Result:
        if owner is None:
            return self  # type: ignore[return-value]
        result = vars(owner)[self.compute.__name__] = self.compute(owner)
        return result
