"""Finding x, y and weights among the columns and index levels of a pandas object."""

from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from ...engine.segments import Array
from ...spec import units
from ...spec.values import float_dtype, holds_numbers, kind_of, real_values

type Table = pd.Series | pd.DataFrame
_NEW = "__pdloess_values__"


def is_label(value: Any) -> bool:
    return isinstance(value, Hashable) and not callable(value) and not isinstance(value, range)


def has_label(table: Table, label: Any) -> bool:
    return label in table.index.names or label in getattr(table, "columns", ())


def label_of(table: Table, spec: Any) -> Hashable | None:
    """The column or index level that `spec` stands for, if any."""
    if isinstance(spec, pd.Grouper):
        level = spec.level
        named = table.index.names[level] if isinstance(level, int) else level
        return named if spec.key is None else spec.key
    if isinstance(spec, pd.Series) and isinstance(table, pd.DataFrame):
        return spec.name if spec.name in table.columns and spec.equals(table[spec.name]) else None
    return spec if is_label(spec) else None


def look_up(table: Table, spec: Any, name: str) -> Any:
    """The values that `spec` gives for the rows of `table`."""
    if is_label(spec):
        if isinstance(table, pd.DataFrame) and spec in table.columns:
            column = table[spec]
            if isinstance(column, pd.DataFrame):
                raise ValueError(f"{name}={spec!r} names several columns. Rename all but one.")
            return column
        if spec in table.index.names:
            return table.index.get_level_values(spec)
        raise unknown_label(table, spec, name)
    if callable(spec) and isinstance(table, pd.Series):
        spec = spec(table)
    elif callable(spec):  # this is how pandas evaluates functions and expressions alike
        shown = None if hasattr(spec, "__code__") else repr(spec)
        spec = table.assign(**{_NEW: spec}).iloc[:, -1].rename(shown)
    if isinstance(spec, pd.Series | pd.DataFrame) and not spec.index.equals(table.index):
        if not (spec.index.is_unique and table.index.isin(spec.index).all()):
            raise ValueError(
                f"{name} has an index that does not match the data's. Reindex it, or pass "
                "its .to_numpy() to match by position."
            )
        return spec.reindex(table.index)
    if isinstance(spec, pd.DataFrame) and isinstance(table, pd.DataFrame):
        return spec
    if np.shape(units.split(spec)[0]) != (len(table),):
        raise ValueError(
            f"{name} has shape {np.shape(spec)}, but the data have {len(table)} rows. Pass one "
            "value for each row, or the name of a column or index level."
        )
    return spec


def for_columns(values: Any, chosen: Table, name: str) -> Any:
    """What `look_up` found; or of a frame, a row for each chosen column."""
    if not isinstance(values, pd.DataFrame):
        return values
    names = pd.Index([chosen.name]) if isinstance(chosen, pd.Series) else chosen.columns
    if not (
        values.columns.equals(names) or (values.columns.is_unique and names.isin(values).all())
    ):
        raise ValueError(
            f"{name} is a DataFrame, so it needs one column for each of {names[:20].tolist()}. To "
            "match by position, rename its columns with .set_axis(..., axis=1)."
        )
    if isinstance(chosen, pd.Series):
        return values[chosen.name]
    values = values if values.columns.equals(names) else values[names]
    return values.to_numpy().T


def serving(frame: pd.DataFrame, spec: Any, values: Any) -> list[Hashable | None]:
    """The columns that `spec` stands for, given its `values`."""
    if callable(spec):
        return [label for label, column in frame.items() if column.equals(values)]
    return [label_of(frame, spec)]


def unknown_label(table: Table, label: Any, name: str) -> KeyError:
    known = [n for n in table.index.names if n is not None and name != "columns"]
    known += list(table.columns[:20]) if isinstance(table, pd.DataFrame) else []
    remedy = f"Pass one of {known}."
    if isinstance(table, pd.Series):
        remedy = (
            f"A Series knows only its index levels, {known}. Pass {name}=df[{label!r}], or call "
            ".loess on the DataFrame or its groupby, and name the column there."
        )
    return KeyError(f"{name}={label!r} is not in the data. {remedy}")


def default_x(table: Table, by_labels: list[Hashable | None], grouped: bool) -> pd.Index:
    """The index, unless it is doubtful that it is meant."""
    index = table.index
    if isinstance(index, pd.MultiIndex):
        left = [j for j, name in enumerate(index.names) if name is None or name not in by_labels]
        if len(left) != 1:
            raise ValueError(
                f"The index has the levels {list(index.names)}, so x is ambiguous. Pass the level "
                "to smooth along as x=..., and the others as by=..."
            )
        return index.get_level_values(left[0])
    if index.name is None and index.dtype.kind in "iu":
        dates = _date_columns(table)
        if dates or grouped or not index.is_monotonic_increasing:
            example = f"x={dates[0]!r}" if dates else "x=<column>"
            raise ValueError(
                f"The index looks like row numbers, so x is ambiguous. Pass {example}, or "
                "x=data.index if the index is what you mean."
            )
    return index


def time_index(table: Table) -> Array | None:
    """The index, or its one such level, as integers, if it holds times."""
    levels = getattr(table.index, "levels", [table.index])
    kinds = pd.DatetimeIndex | pd.PeriodIndex | pd.TimedeltaIndex
    timed = [j for j, level in enumerate(levels) if isinstance(level, kinds)]
    return table.index.get_level_values(timed[0]).array.view("i8") if len(timed) == 1 else None


def _date_columns(table: Table) -> list[Hashable]:
    if isinstance(table, pd.Series):
        return []
    dtypes = table.dtypes
    timed = [d for d in set(dtypes) if d.kind == "M" or isinstance(d, pd.PeriodDtype)]
    found = list(table.columns[dtypes.isin(timed)]) if timed else []
    for j in np.flatnonzero(dtypes.to_numpy() == np.dtype(object)):
        if pd.api.types.infer_dtype(table.iloc[:, j]) in ("date", "datetime"):
            found.append(table.columns[j])
    return found


def smoothable(frame: pd.DataFrame, reserved: list[Hashable]) -> Array:
    """The positions of the columns that a whole-frame call smooths."""
    codes, dtypes = pd.factorize(frame.dtypes.to_numpy())
    wanted = np.array([kind_of(dtype) in "iufc" for dtype in dtypes], bool)[codes]
    for j in np.flatnonzero(np.array([dtype == np.dtype(object) for dtype in dtypes], bool)[codes]):
        column = frame.iloc[:, j]
        wanted[j] = column.notna().any() and holds_numbers(column)
    for label in reserved:
        if label in frame.columns:
            wanted[frame.columns.get_loc(label)] = False
    if len(frame) and not wanted.any():
        raise TypeError(
            f"None of the columns {list(frame.columns[:20])} is left with numbers to smooth. "
            "Convert numbers stored as text with pd.to_numeric."
        )
    return np.flatnonzero(wanted)


def block_values(frame: pd.DataFrame) -> tuple[Array, list[tuple[Any, Array]]]:
    """The columns as the rows of one float array, and each result dtype with its columns."""
    codes, dtypes = pd.factorize(frame.dtypes.to_numpy())
    families: dict[Any, list[int]] = {}
    for code, dtype in enumerate(dtypes):
        families.setdefault(result_dtype(dtype), []).append(code)
    if len(dtypes) == 1 and isinstance(dtypes[0], np.dtype):
        values = real_values(frame.to_numpy(), f"Column {frame.columns[0]!r}").T
    else:
        values = np.empty(frame.shape[::-1])
        for j, (name, column) in enumerate(frame.items()):
            values[j] = real_values(column, f"Column {name!r}")
    return values, [(f, np.flatnonzero(np.isin(codes, c))) for f, c in families.items()]


def result_dtype(dtype: Any) -> Any:
    """Floats of the same family: NumPy, nullable, Arrow or pint."""
    floats = float_dtype(dtype)
    if hasattr(dtype, "units"):
        return dtype
    if isinstance(dtype, pd.ArrowDtype):
        return pd.api.types.pandas_dtype(f"{floats}[pyarrow]")
    if getattr(dtype, "na_value", None) is pd.NA:
        return pd.Float32Dtype() if floats == np.float32 else pd.Float64Dtype()
    return floats


def select(table: Table, columns: Any) -> Table:
    if isinstance(table, pd.Series):
        raise TypeError(
            f"A Series has no columns, but {columns!r} was passed by position. Options are "
            "keyword-only, as in span=0.3."
        )
    if isinstance(columns, pd.Series) and not columns.isin(table.columns).all():
        raise TypeError(
            f"columns is a Series of values, not of names. Pass its name, as in "
            f"columns={columns.name!r}, or call .loess on the Series itself."
        )
    single = is_label(columns)
    labels: list[Hashable] = [columns] if single else list(columns)
    for label in labels:
        if label not in table.columns:
            raise unknown_label(table, label, "columns")
    return table[columns if single else labels]
