"""Settings for the whole process."""

from __future__ import annotations

from typing import get_args

from ..engine.progress import Progress
from ..engine.routes import Engine
from .checks import flag, one_of


class Settings:
    engine: Engine = "auto"
    progress: Progress = "auto"


class set_options:
    """Set options for all later calls, or for those inside a ``with`` block.

    Parameters
    ----------
    engine : {"auto", "numpy", "numba"}, optional
        ``"numba"`` uses compiled code for every call, and ``"numpy"`` for none, at a cost of rows
        times window size. The default, ``"auto"``, spares small calls the wait for the compiler.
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
        self._before = Settings.engine, Settings.progress
        if progress is not None and progress != "auto":
            flag("progress", progress)
        if engine is not None:
            Settings.engine = one_of("engine", engine, get_args(Engine))
        if progress is not None:
            Settings.progress = progress

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        Settings.engine, Settings.progress = self._before
