"""Settings for the whole process."""

from __future__ import annotations  # keeps the signatures in help() short

from dataclasses import dataclass
from threading import get_ident
from typing import Any

from ..engine.account import Engine
from ..engine.progress import Progress
from .checks import flag, literal_values, one_of


@dataclass(eq=False)
class _Change:
    """One call of `set_options`."""

    values: dict[str, Any]
    thread: int | None
    #: Whether the call has opened a ``with`` block, at whose end it is undone.
    is_block: bool = False


#: The changes that are in force, oldest first. A block is undone by removing its own change, and
#: not by restoring earlier values, since blocks in several threads can end in any order.
_changes = [_Change({"engine": "auto", "progress": "auto"}, thread=None)]


def get_option(name: str) -> Any:
    """Return the option's latest value.

    While a thread is inside a block that sets the option, other threads' changes to it are ignored.
    """
    changes = [change for change in _changes.copy() if name in change.values]
    own = [change for change in changes if change.thread == get_ident()]
    in_block = any(change.is_block for change in own)
    return (own if in_block else changes)[-1].values[name]


def _forget_overridden() -> None:
    """Drop the changes that this thread has made outside blocks, and has since overridden."""
    overridden: set[str] = set()
    for change in reversed(_changes.copy()):
        if change.thread == get_ident() and not change.is_block:
            if change.values.keys() <= overridden:
                _changes.remove(change)
            overridden.update(change.values)


class set_options:
    """Set options for all later calls, or for those inside a ``with`` block.

    Parameters
    ----------
    engine : {"auto", "numpy", "numba"}, optional
        ``"numba"`` uses compiled code for every call, and ``"numpy"`` for none, which takes
        about 25 times as long. The default, ``"auto"``, compiles only for large or repeated work.
        Results agree to rounding. A lazy result keeps the setting that it was made under.
    progress : bool or "auto", optional
        Whether a call that is not lazy shows a bar once it has run for two seconds. The default,
        ``"auto"``, does so in a terminal or a notebook.

    Examples
    --------
    >>> import pdloess
    >>> with pdloess.set_options(engine="numpy"):
    ...     pdloess.smooth(range(9))[4].round(6).item()
    4.0
    """

    def __init__(self, *, engine: Engine | None = None, progress: Progress | None = None) -> None:
        values: dict[str, Any] = {}
        if engine is not None:
            values["engine"] = one_of("engine", engine, literal_values(Engine))
        if progress is not None:
            values["progress"] = progress if progress == "auto" else flag("progress", progress)
        self._change = _Change(values, get_ident())
        _forget_overridden()
        _changes.append(self._change)

    def __enter__(self) -> None:
        self._change.is_block = True
        if self._change not in _changes:  # the object is being used again
            _changes.append(self._change)

    def __exit__(self, *exception: object) -> None:
        if self._change in _changes:
            _changes.remove(self._change)
