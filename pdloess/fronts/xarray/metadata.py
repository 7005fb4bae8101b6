"""Attributes and encodings that stay true of a transformed xarray variable."""

from __future__ import annotations

import copy
import re
from collections.abc import Hashable, Mapping
from typing import Any

import xarray as xr

from ...axis import Axis
from ..base import Quantity

_RANGES = {"valid_range", "valid_min", "valid_max", "actual_range"}
_OF_LEVELS = {"standard_name", "add_offset"}
# The rest of an encoding is packing, or describes storage that the result may not match.
_KEPT_ENCODING = {"grid_mapping", "cell_measures", "zlib", "complevel", "compression", "shuffle"}


def attrs_for(
    attrs: Mapping[Hashable, Any], quantity: Quantity, x: xr.DataArray, axis: Axis
) -> dict[Any, Any]:
    dropped = _RANGES if quantity.role == "level" and not quantity.deriv else _RANGES | _OF_LEVELS
    kept = {name: copy.deepcopy(value) for name, value in attrs.items() if name not in dropped}
    if quantity.role == "other":
        return {name: kept[name] for name in ("grid_mapping",) if name in kept}
    if quantity.role == "number":
        kept.pop("scale_factor", None)
        kept["units"] = "1"
    elif quantity.deriv and "units" in kept:
        unit = None if axis.is_time else x.attrs.get("units") or x.name or "x"
        x_units = " ".join(str(part) for part in (quantity.per, unit) if part)
        power = f"^{quantity.deriv}" if quantity.deriv > 1 else ""
        kept["units"] = f"{_bracket(kept['units'])} / {_bracket(x_units)}{power}"
    return kept


def encoding_for(encoding: Mapping[Any, Any]) -> dict[Any, Any]:
    return {name: value for name, value in encoding.items() if name in _KEPT_ENCODING}


def axis_label(name: Hashable | None, attrs: Mapping[Hashable, Any]) -> str:
    text = attrs.get("long_name") or attrs.get("standard_name") or ("" if name is None else name)
    return f"{text} [{attrs['units']}]" if "units" in attrs else str(text)


def _bracket(units: Any) -> str:
    return f"({units})" if re.search(r"[\s/*.^]", str(units)) else str(units)
