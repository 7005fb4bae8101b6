"""Telling latitude from longitude: by the CF conventions' attributes, or else by name."""

import re
from collections.abc import Hashable, Mapping
from typing import Any, Literal

type Direction = Literal["latitude", "longitude"] | None

_UNITS: dict[Direction, str] = {
    "latitude": r"degrees?_?(north|n)",
    "longitude": r"degrees?_?(east|e)",
}
#: One word of a name. Models put a letter for the grid in front, as in TLAT or XLONG. The
#: lookaheads rule out ordinary words, such as "latency", "lattice" and "longevity".
_WORDS: dict[Direction, str] = {
    "latitude": r"(geo|[cgnqrtuvxy])?lat(?![et])[a-z]*|[a-z]*latitudes?",
    "longitude": r"(geo|[cgnqrtuvxy])?(lon(?!g?e)[a-z]*|lng)|[a-z]*longitudes?",
}


def direction_of(name: Hashable, attrs: Mapping[Hashable, Any]) -> Direction:
    """Return whether a variable is a latitude or a longitude, or None if nothing says so."""
    units = str(attrs.get("units", "")).lower()
    standard_name = str(attrs.get("standard_name", "")).removeprefix("grid_")
    for direction, pattern in _UNITS.items():
        if re.fullmatch(pattern, units) or standard_name == direction:
            return direction
    spaced = re.sub("(?<=[a-z])(?=[A-Z])", " ", str(name))  # as in "gridLat"
    words = re.findall("[a-z]+", spaced.lower())
    named = [
        direction
        for direction, pattern in _WORDS.items()
        if any(re.fullmatch(pattern, word) for word in words)
    ]
    return named[0] if len(named) == 1 else None
