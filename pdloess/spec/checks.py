"""The package's warning, and the checks that its error messages share."""

import importlib
import inspect
import warnings
from collections.abc import Collection
from numbers import Integral, Real
from types import ModuleType
from typing import Any, TypeAliasType, cast, get_args

import numpy as np


class LoessWarning(UserWarning):
    """The call worked, but its result is probably not what was meant."""


def warn(message: str) -> None:
    """Warn at the first caller outside the package."""
    frame, level = inspect.currentframe(), 1
    while frame is not None and frame.f_globals.get("__name__", "").startswith("pdloess."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, LoessWarning, stacklevel=level)


def import_extra(module: str, extra: str, purpose: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.split(".")[0].replace("_", "-")
        raise ImportError(
            f"{purpose} needs {package}. Run `pip install {package}`, or install pdloess with "
            f"its '{extra}' extra."
        ) from error


def scalar(value: Any) -> Any:
    """An array of no dimensions as its one value."""
    return value[()] if isinstance(value, np.ndarray) and value.ndim == 0 else value


def is_number(value: object) -> bool:
    value = scalar(value)
    return isinstance(value, Real) and not isinstance(value, bool | np.timedelta64)


def is_whole(value: object) -> bool:
    return is_number(value) and isinstance(scalar(value), Integral)


def whole_number(
    name: str, value: object, least: int, most: int | None = None, hint: str = ""
) -> int:
    integral = is_whole(value)
    if integral and least <= (number := int(cast(int, value))) <= (
        number if most is None else most
    ):
        return number
    limits = f"of at least {least}" if most is None else f"from {least} to {most}"
    raise (ValueError if is_number(value) else TypeError)(
        f"{name}={value!r} is not valid. Pass an integer {limits}.{hint}"
    )


def literal_values(alias: TypeAliasType) -> tuple[str, ...]:
    """Return the strings that an alias such as ``type Kind = Literal["a", "b"]`` allows."""
    return get_args(alias.__value__)


def one_of[Choice](
    name: str, value: Choice, choices: Collection[str | None], hint: str = ""
) -> Choice:
    if isinstance(value, str | None) and value in choices:
        return value
    raise ValueError(
        f"{name}={value!r} is not valid. Pass one of {', '.join(map(repr, choices))}{hint}."
    )


def flag(name: str, value: object) -> bool:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    raise TypeError(f"{name}={value!r} is not valid. Pass True or False.")
