"""Finding the dimension, the variables to smooth, x, weights and groups on an xarray object."""

import math
import warnings
from collections.abc import Collection, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...engine.segments import Array
from ...spec import units
from ...spec.values import as_array, read_stamps
from .metadata import describing

type Labelled = xr.DataArray | xr.Dataset


def choose_dim(data: Labelled, dim: Any) -> Hashable:
    dims = list(data.sizes)
    if dim is None and isinstance(data, xr.Dataset):
        others = describing(data)
        dims = list({d: 0 for name, v in data.items() if name not in others for d in v.dims})
    if dim is None and len(dims) == 1:
        return dims[0]
    if dim is None or not isinstance(dim, Hashable) or dim not in dims:
        raise ValueError(f"dim={dim!r} does not name a dimension. Pass one of {dims}.")
    return dim


def look_up(data: Labelled, dim: Hashable, spec: Any, name: str) -> xr.DataArray:
    """The array that `spec` names or is, checked to line up with `data` along `dim`."""
    spec = spec(data) if callable(spec) else spec
    if isinstance(spec, xr.DataArray):
        array = spec
        check_aligned(data, array, name)
    elif isinstance(spec, Hashable) and not isinstance(spec, range):
        try:
            array = data[spec]
        except KeyError, AttributeError:
            known = list(data.variables if isinstance(data, xr.Dataset) else data.coords)
            raise KeyError(f"{name}={spec!r} is not in the data. Pass one of {known}.") from None
    elif np.shape(units.split(spec)[0]) == (data.sizes[dim],):
        array = xr.DataArray(xr.Variable([dim], spec if units.split(spec)[1] else as_array(spec)))
    else:
        raise ValueError(
            f"{name} has shape {np.shape(spec)}, but {dim!r} has length {data.sizes[dim]}. Pass a "
            "name, a DataArray, or one value for each position."
        )
    if name == "weights" and dim not in array.dims:
        array = array.expand_dims({dim: data.sizes[dim]})
    if dim not in array.dims or (name == "by" and array.ndim > 1):
        along = "only along" if name == "by" else "along"
        raise ValueError(f"{name} has the dimensions {array.dims}. It must vary {along} {dim!r}.")
    return array


def look_up_again(
    other: Labelled, dim: Hashable, key: Any, name: str, original: xr.DataArray
) -> xr.DataArray:
    """Return x or a key of `by` on other data, rebuilding it from their dates if they lack it.

    `original` is the same array in the fitted data, with the coordinate of its dimension.
    """
    try:
        return look_up(other, dim, key, name)
    except KeyError as error:
        if callable(key):
            raise
        found = _from_times(other, dim, key, original)
        if found is None:
            raise KeyError(
                f"The fit looks up {name}={key!r} on other data, but they have no such variable. "
                f"Assign it to them, or fit with a function of the data, as in "
                f"{name}=lambda data: data.time.dt.month."
            ) from error
        return found


def _from_times(
    other: Labelled, dim: Hashable, key: Any, original: xr.DataArray
) -> xr.DataArray | None:
    """Rebuild on other data an array that was made from one part of the dates, or return None.

    xarray names such an array after the part: ``time.dt.dayofyear.clip(max=365)`` is "dayofyear".
    How it was made is not known. So each value of the part in `other` must have been seen in the
    fit, and always with the same value of the array.
    """
    if original.ndim != 1 or original.chunks is not None:
        return None
    part = f"{original.dims[0]}.{key}"
    try:
        seen, wanted = original[part], look_up(other, dim, part, "")
    except KeyError, AttributeError, TypeError:  # no dates, or no such part of them
        return None
    pairs = pd.DataFrame({"part": seen, "value": original}).drop_duplicates()
    if not pairs["part"].is_unique:
        return None
    rows = pd.Index(pairs["part"]).get_indexer(wanted.to_numpy())
    return None if (rows < 0).any() else wanted.copy(data=pairs["value"].to_numpy()[rows])


def predictor_on(data: Labelled, spec: Any) -> xr.DataArray:
    """One of several predictors, which may vary over any of the dimensions."""
    spec = spec(data) if callable(spec) else spec
    if isinstance(spec, xr.DataArray):
        check_aligned(data, spec, "x")
        return spec
    known = list(data.variables if isinstance(data, xr.Dataset) else data.coords)
    if not isinstance(spec, Hashable) or spec not in (*known, *data.dims):
        raise KeyError(f"The predictor {spec!r} is not in the data. Pass names from {known}.")
    return data[spec]


def check_aligned(data: Labelled, other: Labelled, name: str) -> None:
    try:
        xr.align(data, other, join="exact", copy=False)
    except ValueError as error:
        raise ValueError(
            f"{name} does not line up with the data: {error}. Give it the same coordinates, for "
            "example with .reindex_like or .interp_like."
        ) from None


def check_within(
    name: str, dims: Collection[Hashable], owner: str, allowed: Collection[Any]
) -> None:
    if extra := [d for d in dims if d not in allowed]:
        raise ValueError(
            f"{name} varies over {extra}, but {owner} does not. Select along {extra}, or broadcast "
            "the data with .broadcast_like."
        )


def smoothable(data: xr.Dataset, dim: Hashable, reserved: Collection[Any]) -> list[Hashable]:
    """The variables that a call on a Dataset smooths."""
    passed = {*reserved, *describing(data)}
    return [
        name
        for name, variable in data.items()
        if name not in passed and dim in variable.dims and variable.dtype.kind in "iufc"
    ]


def check_some(names: Sequence[Hashable], data: xr.Dataset, dim: Hashable) -> None:
    if not names:
        raise ValueError(
            f"None of the variables {list(data)} is left with numbers to smooth along {dim!r}. "
            "Pass another dim, or convert numbers stored as text with .astype(float)."
        )


def key_of(data: Labelled, spec: Any) -> Hashable | None:
    """The name that `spec` goes by. Derived values keep a name that is no longer theirs."""
    if not isinstance(spec, xr.DataArray):
        return spec if isinstance(spec, Hashable) else None
    known = data.variables if isinstance(data, xr.Dataset) else data.coords
    return None if spec.name in known and not same(data[spec.name], spec) else spec.name


def same(a: xr.DataArray, b: xr.DataArray) -> bool:
    """Whether two arrays are known to be equal without computing either."""
    if a.chunks is not None and b.chunks is not None:
        return bool(a.data.name == b.data.name)
    return a.chunks == b.chunks and a.variable.equals(b.variable)


def decoded(variable: xr.Variable) -> xr.Variable:
    """Unpacked, and with NaN for fill values, if it was opened without decoding."""
    if not {"_FillValue", "missing_value", "scale_factor", "add_offset"} & variable.attrs.keys():
        return variable
    options: Any = dict.fromkeys(["decode_times", "decode_timedelta", "decode_coords"], False)
    plain = xr.Variable(variable.dims, variable.data, variable.attrs)
    with warnings.catch_warnings(action="ignore", category=xr.SerializationWarning):
        result = xr.decode_cf(xr.Dataset({"": plain}), **options).variables[""]
    result.encoding = variable.encoding
    return result


def aligned(variable: xr.Variable, cells: Sequence[Hashable], along: Mapping[Hashable, int]) -> Any:
    """The data with the dimensions `along` as one axis, after those of `cells` if it has any.

    They are dask's, or in memory. 1-D data keep a time zone, periods or a nullable type.
    """
    dims, length = list(along), math.prod(along.values())
    plain = isinstance(variable.dtype, np.dtype) and variable.dtype != object
    if len(dims) > 0 and variable.dims == (dims[0],) and not plain and variable.chunks is None:
        return variable.to_index().repeat(length // max(variable.size, 1))
    cells = cells if set(variable.dims) - set(dims) else ()
    if variable.dims != (*cells, *dims):
        variable = variable.set_dims({d: variable.sizes.get(d, 1) for d in cells} | dict(along))
    if variable.chunks is None and units.split(variable.data)[1] is None:
        values = variable.to_numpy()
    else:
        values = variable.data
    return values.reshape((*values.shape[: len(cells)], length)) if len(dims) != 1 else values


def increasing(data: Labelled, dim: Hashable) -> Array | None:
    """The coordinate of `dim` as numbers, if it increases."""
    index = data.indexes.get(dim)
    if index is None or index.nlevels > 1 or not index.is_monotonic_increasing:
        return None
    try:
        values = read_stamps(index, "").values
    except TypeError:  # names
        return None
    return values.view(np.int64) if values.dtype.kind in "Mm" else np.ma.getdata(values)
