"""The cost of a value on each side of every threshold between routes."""

import numpy as np

import pdloess
from pdloess.engine.line.shared import _DENSE_WINDOW

from ..helpers import SPACINGS
from .tools import header, row, timed

#: x, and options that make it awkward.
INPUTS = {
    "uniform": ("uniform", {}),
    "three values": (lambda rng, n: rng.integers(3, size=n) * 1.0, {}),
    "four clusters": (lambda rng, n: rng.integers(4, size=n) + rng.normal(0, 1e-5, n), {}),
    "log-normal": ("lognormal", {}),
    "huge bandwidth": ("uniform", {"bandwidth": 1e6}),
    "trailing, degree 3": ("uniform", {"neighbors": 5000, "center": False, "degree": 3}),
}

#: Series, rows and options on the near side and on the far side.
THRESHOLDS = {
    "8 series are stacked": [(7, 10_000, {}), (8, 10_000, {})],
    "32 columns, where nothing changes": [(31, 60_000, {}), (32, 60_000, {})],
    "61 series share a solve": [(60, 60_000, {}), (61, 60_000, {})],
    "61 short series share a solve": [(60, 2000, {}), (61, 2000, {})],
    "long series share only if there are 512": [(64, 2**16, {}), (64, 2**16 + 1, {})],
    "windows of 33 rows are swept": [(1, 300_000, {"neighbors": k}) for k in (32, 35)],
    "shared windows are swept": [(200, 5000, {"neighbors": _DENSE_WINDOW + j}) for j in (1, 4)],
    "48 series share short windows": [(m, 5000, {"neighbors": 30}) for m in (47, 48)],
    "a batch is full": [(1, 2**18, {}), (1, 2**18 + 1, {})],
}


def per_value(spacing, series, rows, options):
    rng = np.random.default_rng(0)
    x = np.sort(SPACINGS.get(spacing, spacing)(rng, rows))
    y = rng.normal(size=(rows, series))
    return timed(lambda: pdloess.smooth(y, x=x, axis=0, **options), 0.1)[0] / y.size * 1e9


def main(wanted):
    header("Nanoseconds per value, before → after", *INPUTS)
    for name, sides in THRESHOLDS.items():
        if wanted(name):
            cells = []
            for spacing, awkward in INPUTS.values():
                if "bandwidth" in awkward and "neighbors" in sides[0][2]:
                    cells.append("")
                    continue
                costs = [per_value(spacing, s, n, awkward | options) for s, n, options in sides]
                cells.append("{:.3g} → {:.3g}".format(*costs))
            row(name, *cells)
