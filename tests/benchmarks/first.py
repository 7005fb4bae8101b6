"""First calls and short scripts, each in a new process. Importing does not count."""

import os
import subprocess
import sys
import tempfile

from .tools import duration, header, row

TRIALS = 3

SETUP = """
import time, warnings, numpy as np, pandas as pd, xarray as xr, pdloess
warnings.simplefilter("ignore", pdloess.LoessWarning)
rng = np.random.default_rng(0)

def series(n):
    x = np.sort(rng.random(n))
    return pd.Series(np.sin(8 * x) + rng.normal(0, 0.3, n), pd.Index(x, name="x"), name="y")
"""

ELEVEN_CALLS = """
table = series(60_000).reset_index().assign(g=np.arange(60_000) % 20)
hours = series(40_000).set_axis(pd.date_range("2020", periods=40_000, freq="h"))
months = {"time": pd.date_range("1980", periods=480, freq="MS")}
cube = xr.DataArray(rng.normal(size=(480, 20, 30)), months, ["time", "lat", "lon"])
start = time.perf_counter()
for options in ({}, {"degree": 1}, {"robust": True}, {"by": "g"}, {"span": "auto"}):
    table.loess.smooth("y", x="x", **options)
table.loess.fit("y", x="x").interval(grid=100)
hours.loess.smooth(bandwidth="2D")
hours.loess.smooth(span=0.3, season="1D")
hours.loess.decompose(period="1D")
cube.loess.detrend("time")
cube.loess.fit("time").change()
"""

ONE_CALL = """
s = series({})
start = time.perf_counter()
s.loess.smooth()
"""

#: The loop ends with the first call that takes under a third as long as the quickest before it.
LOOP = """
s, quickest = series(50_000), 0
start = time.perf_counter()
while True:
    before = time.perf_counter()
    s.loess.smooth()
    took = time.perf_counter() - before
    if took < quickest / 3 and quickest < 0.5:
        break
    quickest = min(quickest or took, took)
"""

PROGRAMS = {
    "Eleven everyday calls": ELEVEN_CALLS,
    "One call on 200 rows": ONE_CALL.format(200),
    "One call on 2,000 rows": ONE_CALL.format(2000),
    "One call on 50,000 rows": ONE_CALL.format(50_000),
    "One call on 10⁶ rows": ONE_CALL.format(10**6),
    "A loop on 50,000 rows, until it runs at compiled speed": LOOP,
}


def seconds(program, cache, pinned=None):
    pin = f"pdloess.set_options(engine={pinned!r})\n" if pinned else ""
    script = SETUP + pin + program + "print(time.perf_counter() - start)"
    environment = os.environ | {"NUMBA_CACHE_DIR": cache}
    return float(subprocess.check_output([sys.executable, "-c", script], env=environment))


def trial(program):
    """The seconds with an empty cache, with a warm one and, unless it is the loop, in NumPy."""
    with tempfile.TemporaryDirectory() as cache:
        empty = seconds(program, cache)
        if program is LOOP:
            return empty, seconds(program, cache)
        seconds(program, cache, "numba")
        return empty, seconds(program, cache), seconds(program, cache, "numpy")


def main(wanted):
    header("Work", "Empty cache", "Warm cache", '`engine="numpy"`')
    for name, program in PROGRAMS.items():
        if wanted(name):
            trials = [trial(program) for _ in range(TRIALS)]
            best = [duration(min(times)) for times in zip(*trials)]
            row(name, *best, *[""] * (3 - len(best)))
