"""Running a task on the data of one variable."""

from collections.abc import Callable
from dataclasses import replace

from ..engine.account import account
from ..engine.compiler import CompilerError
from ..spec.options import Options
from .description import Call, without_numba
from .layout import Layout
from .notes import Notes
from .pooling import pose
from .problem import Problem, State


def attempt[Result](
    task: Callable[[Problem, Layout | None, Notes], Result],
    call: Call,
    options: Options,
    notes: Notes,
    state: State | None = None,
) -> Result:
    """Return the task's result: in NumPy, if Numba turns out not to work."""
    if account.is_broken:  # it may have failed on an earlier variable of this call
        options = replace(options, engine="numpy")
    try:
        return task(pose(call.y, call.layout, options, state), call.at, notes)
    except CompilerError as error:
        return attempt(task, call, without_numba(options, error), notes, state)
