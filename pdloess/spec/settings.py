"""Settings for the whole process."""

from __future__ import annotations

from typing import get_args

from ..engine.routes import Engine
from .checks import one_of


class Settings:
    engine: Engine = "auto"


class set_options:
    """Set options for all later calls, or for those inside a ``with`` block.

    Parameters
    ----------
    engine : {"auto", "numpy", "numba"}, optional
        ``"numba"`` uses compiled code for every call, and ``"numpy"`` for none, at a cost of rows
        times window size. The default, ``"auto"``, spares small calls the wait for the compiler.
        Results agree to rounding. A lazy result keeps the setting that it was made under.

    Examples
    --------
    >>> import pdloess
    >>> with pdloess.set_options(engine="numpy"):
    ...     pdloess.smooth(range(9))[4].round(6).item()
    4.0
    """

    def __init__(self, *, engine: Engine | None = None) -> None:
        self._before = Settings.engine
        if engine is not None:
            Settings.engine = one_of("engine", engine, get_args(Engine))

    def __enter__(self) -> None:
        return None

    def __exit__(self, *exception: object) -> None:
        Settings.engine = self._before
