"""A bar for each stage of a call, once the call has kept its user waiting."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Any, Literal

type Progress = bool | Literal["auto"]
#: Seconds before the first bar.
DELAY = 2.0


class _Call(threading.local):
    shown: Progress = False
    start = 0.0


_call = _Call()


def begin(shown: Progress) -> None:
    """Start the clock of a call on this thread."""
    _call.shown, _call.start = shown, time.monotonic()


def tracked[Item](items: Iterable[Item], total: int) -> Iterator[Item]:
    """Only the outermost stage that has several steps gets a bar."""
    shown, bar = _call.shown, None
    if not shown or total < 2 or sys.stderr is None:  # a program without a console has no stderr
        yield from items
        return
    _call.shown = False
    try:
        for done, item in enumerate(items):
            if bar is None and time.monotonic() - _call.start > DELAY:
                bar = _new_bar(shown, total, done)
            yield item
            if bar is not None:
                bar.update()
    finally:
        _call.shown = shown
        if bar is not None:
            bar.close()


def _new_bar(shown: Progress, total: int, done: int) -> Any:
    """Return a text bar. It works in notebooks too, where tqdm's widget would need ipywidgets."""
    from tqdm import tqdm

    class Bar(tqdm):
        monitor_interval = 0  # or else a thread would outlive the call

    in_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    # With None, tqdm shows the bar only on a terminal.
    disable = None if shown == "auto" and not in_notebook else False
    return Bar(desc="loess", total=total, initial=done, leave=False, disable=disable)
