"""A bar for each stage of a call, once the call has kept its user waiting."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable, Iterator
from typing import Literal, TypeAlias, TypeVar

Progress: TypeAlias = bool | Literal["auto"]
Item = TypeVar("Item")
#: Seconds before the first bar.
DELAY = 2.0


class _Call(threading.local):
    shown: Progress = False
    start = 0.0


_call = _Call()


def begin(shown: Progress) -> None:
    """Start the clock of a call on this thread."""
    _call.shown, _call.start = shown, time.monotonic()


def tracked(items: Iterable[Item], total: int) -> Iterator[Item]:
    """Only the outermost stage that has several steps gets a bar."""
    shown, bar = _call.shown, None
    if not shown or total < 2:
        yield from items
        return
    _call.shown = False
    try:
        for done, item in enumerate(items):
            if bar is None and time.monotonic() - _call.start > DELAY:
                from tqdm.auto import tqdm

                quiet = None if shown == "auto" else False  # None: unless someone is looking
                threadless = type("Bar", (tqdm,), {"monitor_interval": 0})
                bar = threadless(
                    desc="loess", total=total, initial=done, leave=False, disable=quiet
                )
            yield item
            if bar is not None:
                bar.update()
    finally:
        _call.shown = shown
        if bar is not None:
            bar.close()
