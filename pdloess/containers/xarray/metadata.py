"""Attributes and encodings that stay true of a transformed variable, by the CF conventions."""

import copy
import re
from collections.abc import Collection, Hashable, Mapping
from typing import Any

import xarray as xr

from ..base import Quantity

_RANGES = {"valid_range", "valid_min", "valid_max", "actual_range"}
#: Attributes that name other variables. ``decode_coords="all"`` moves them to the encoding.
_REFERENCES = "grid_mapping bounds climatology formula_terms cell_measures ancillary_variables"
# The rest of an encoding is packing, or describes storage that the result may not match.
_KEPT_ENCODING = re.compile(
    "grid_mapping|cell_measures|compress.*|complevel|zlib|zstd|bzip2|szip.*|blosc.*|shuffle"
)
_TEMPERATURE = re.compile(
    r"m?K|(°|deg(ree)?s?[_ ]?)(K|C|F|kelvin|celsius|fahrenheit)|kelvin|celsius|fahrenheit|℃|℉",
    re.IGNORECASE,
)


def named_by(variable: xr.Variable) -> dict[str, list[str]]:
    """For each attribute of `variable` that names other variables, their names."""
    found = {}
    for key in _REFERENCES.split():
        if isinstance(text := variable.attrs.get(key, variable.encoding.get(key)), str):
            # Words that end in a colon are terms, but in a grid mapping they are the names.
            words = text.split()
            keep = [w for w in words if w.endswith(":")] if key == "grid_mapping" else []
            found[key] = [w[:-1] for w in keep] or [w for w in words if not w.endswith(":")]
    return found


def describing(data: xr.Dataset) -> set[Hashable]:
    """The variables that describe others, or hold flags. They are not measurements to smooth."""
    names: set[Hashable] = set()
    for name, variable in data.variables.items():
        names.update(*named_by(variable).values())
        if {"flag_values", "flag_masks", "flag_meanings"} & variable.attrs.keys():
            names.add(name)
    return names


def drop_references(variable: xr.Variable, lost: Collection[Hashable]) -> None:
    for key, names in named_by(variable).items():
        if any(name in lost for name in names):
            variable.attrs = {k: v for k, v in variable.attrs.items() if k != key}
            variable.encoding = {k: v for k, v in variable.encoding.items() if k != key}


def attrs_for(
    attrs: Mapping[Hashable, Any], name: Hashable, quantity: Quantity, x_units: Any
) -> dict[Any, Any]:
    kept = {key: copy.deepcopy(value) for key, value in attrs.items() if key not in _RANGES}
    if quantity.role in ("x", "other"):
        return {key: kept[key] for key in ("grid_mapping",) if key in kept}
    what = kept.get("long_name") or kept.get("standard_name", "").replace("_", " ") or name
    if quantity.meaning and what is not None and kept:
        kept["long_name"] = f"{quantity.meaning} of {what}"
    if quantity.role == "level" and not quantity.deriv:
        return kept

    for key in ("standard_name", "flag_values", "flag_masks", "flag_meanings"):
        kept.pop(key, None)
    is_temperature = str(kept.pop("units_metadata", "")).startswith("temperature")
    if quantity.role == "number":
        return kept | {"units": "1"}
    if "units" in kept:
        is_temperature |= bool(_TEMPERATURE.fullmatch(str(kept["units"])))
        kept["units"] = _without_epoch(kept["units"])
    if is_temperature:
        kept["units_metadata"] = "temperature: difference"
    if quantity.deriv and "units" in kept:
        y_units, (count, unit) = kept.pop("units") or "1", quantity.per
        if unit or x_units:  # else the slope's unit is not known
            per = unit or _bracket(_without_epoch(x_units))
            per = per if count == 1 else f"({count:.12g} {per}{'s' * bool(unit)})"
            power = f"^{quantity.deriv}" if quantity.deriv > 1 else ""
            kept["units"] = f"{_bracket(y_units)} / {per}{power}"
    return kept


def encoding_for(encoding: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in encoding.items() if _KEPT_ENCODING.fullmatch(key)}


def axis_label(name: Hashable | None, attrs: Mapping[Hashable, Any]) -> str:
    text = attrs.get("long_name") or attrs.get("standard_name") or ("" if name is None else name)
    return f"{text} [{attrs['units']}]" if "units" in attrs else str(text)


def _without_epoch(units: Any) -> str:
    return str(units).partition(" since ")[0]


def _bracket(units: str) -> str:
    return units if re.fullmatch(r"[^\W\d]+|1", units) else f"({units})"
