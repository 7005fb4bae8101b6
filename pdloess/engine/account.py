"""When compiling pays. This is the only state that can change how a call is carried out.

Compiled code is about 25 times as quick as NumPy, but takes seconds to compile and about half a
second to load. So each kind of call stays in NumPy until it has spent as long there as the wait
would be. Whatever the process goes on to do, that costs at most twice the best choice. Only a large
call does not wait for its turn.

The times are estimates from the size of each call, and not readings of a clock. So a script makes
the same choices each time that it runs with the same cache.
"""

from collections.abc import Iterable
from typing import Literal

from . import compiler, plan
from .compiler import Availability
from .kernels import PolynomialKernel
from .terms import Variant

type Engine = Literal["auto", "numpy", "numba"]
#: The name of a compiled function, and the code of its `Variant`.
type Function = tuple[str, int]

#: A call on this many values compiles at once, since more like it are likely to follow.
MANY_VALUES = 500_000
#: Seconds to import Numba, and to get one function ready.
_IMPORT = 0.45
_WAIT = {Availability.LOADED: 0.0, Availability.ON_DISK: 0.05, Availability.ABSENT: 3.0}


class Account:
    """The seconds that calls have spent in NumPy, by the compiled functions that they need."""

    def __init__(self) -> None:
        self.spent: dict[frozenset[Function], float] = {}
        #: Whether Numba has failed. It is then not tried again.
        self.is_broken = False

    def choose_engine(
        self, engine: Engine, values: int, calls: Iterable[plan.Description]
    ) -> Engine:
        """Return "numba" or "numpy" for a call on so many values, described variable by variable.

        Raises `CompilerError` if Numba is wanted and cannot be imported.
        """
        if engine == "numpy" or self.is_broken:
            return "numpy"
        is_wanted = engine == "numba" or values >= MANY_VALUES or self._charge(list(calls))
        return "numba" if is_wanted and compiler.load() else "numpy"

    def _charge(self, calls: list[plan.Description]) -> bool:
        """Add a call's time in NumPy to the account, and return whether compiling now pays."""
        functions = frozenset(
            (name, Variant(call.kernel, call.degree, variance).code)
            for call in calls
            if isinstance(call.kernel, PolynomialKernel)
            for name, variance in plan.compiled_functions(call)
        )
        if not functions:
            return False
        spent = self.spent.get(functions, 0.0) + sum(map(plan.numpy_seconds, calls))
        self.spent[functions] = spent
        importing = 0.0 if compiler.is_imported() else _IMPORT
        if spent < importing:  # a short script need not look at the disk
            return False
        preparing = sum(_WAIT[compiler.availability(*function)] for function in functions)
        return spent >= importing + preparing


account = Account()
