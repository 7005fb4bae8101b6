"""pint quantities, which are recognised by their attributes so that pint need not be installed."""

from typing import Any

import pandas as pd


def split(values: Any) -> tuple[Any, Any]:
    """The bare numbers, and their pint unit or None."""
    if isinstance(values, list | tuple) and values and hasattr(values[0], "magnitude"):
        values = type(values[0]).from_sequence(values)
    elif isinstance(values, pd.Series | pd.Index) and hasattr(values.dtype, "units"):
        values = values.array
    if hasattr(getattr(values, "dtype", None), "units"):  # pint-pandas
        values = values.quantity
    if type(values).__module__.startswith("pint"):
        return values.magnitude, values.units
    return values, None


def convert(name: str, numbers: Any, unit: Any, wanted: Any, difference: bool = False) -> Any:
    """`numbers` in `unit`, as numbers in the unit `wanted` of x."""
    if wanted is None:
        raise TypeError(
            f"{name} has the unit {unit}, but x has none. Give x a unit, or pass plain numbers."
        )
    try:
        if difference:
            unit, wanted = of_differences(unit), of_differences(parse(wanted, unit))
        return attach(numbers, unit).m_as(wanted)
    except (TypeError, AttributeError) as error:  # pint's errors derive from these
        raise TypeError(f"{name} cannot be converted to the unit of x: {error}.") from None


def parse(unit: Any, like: Any) -> Any:
    """A unit or its name, in the registry of the unit `like`."""
    return type(like)(unit)


def attach(numbers: Any, unit: Any) -> Any:
    return numbers if unit is None else type(1 * (unit / unit))(numbers, unit)


def of_differences(unit: Any) -> Any:
    """`unit`, unless it has an offset, as degrees Celsius do."""
    return (attach(1, unit) - attach(1, unit)).units
