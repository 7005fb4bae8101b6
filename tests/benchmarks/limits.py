"""Growth, overhead and memory, each against a plain counterpart."""

from functools import cache

import numpy as np
import pandas as pd

from .tools import cube, duration, header, peak_bytes, row, series, timed


def seconds(data, *args, **options):
    return timed(lambda: data.loess.smooth(*args, **{"degree": 1, **options}))[0]


def million(spacing="uniform", **options):
    return seconds(series(10**6, spacing), **(options or {"span": 0.3}))


@cache
def cube_per_value():
    da = cube()
    return seconds(da, "time", neighbors=360) / int(da.count())


def against_cube(data, *args, **options):
    return seconds(data, *args, **options), cube_per_value() * int(np.isfinite(data.values).sum())


def clusters(count, width):
    return lambda rng, n: rng.random(count)[rng.integers(count, size=n)] + rng.normal(0, width, n)


def interval(correlated):
    s = series(10**6)
    s -= s.loess.smooth(span=0.05)  # a misfit would count as correlation
    if correlated:
        s = s.rolling(3, min_periods=1).mean()
    return timed(lambda: s.loess.fit(span=0.3, degree=1).interval())[0], million()


def group_intervals():
    table = series(10**6).reset_index().assign(g=np.tile(np.arange(10_000), 100))
    options = {"x": "x", "by": "g", "span": 0.3, "degree": 1}
    return timed(lambda: table.loess.fit("y", **options).interval())[0], seconds(
        table, "y", **options
    )


def small_call(**options):
    s = series(200)
    return timed(lambda: s.loess.smooth(**options))[0], timed(lambda: s.rolling(60).mean())[0]


def wide_frame():
    da = cube()
    return against_cube(
        pd.DataFrame(da.values.reshape(1980, -1), da.indexes["time"]), neighbors=360
    )


def day_of_year():
    da = cube(1, 30, 40, masked=False).isel(time=0, drop=True)
    da = da.expand_dims(time=pd.date_range("1981", "2020-12-31")).copy()
    return against_cube(da, "time", by="time.dayofyear")


def hourly(**options):
    s = series(10**6).set_axis(pd.date_range("1900", periods=10**6, freq="h"))
    return seconds(s, neighbors=10_000, **options), seconds(s, neighbors=10_000)


def season():
    s = series(10**6).set_axis(pd.date_range("1900", periods=10**6, freq="h"))
    s += np.sin(np.arange(10**6) * 2 * np.pi / 8766)
    return seconds(s, span=0.3, season="1 year"), seconds(s, span=0.3)


def per_value(data, call):
    """The time of a call, and that of as many values in the plain series."""
    return timed(lambda: call(data), 3)[0], million() * np.prod(data.shape) / 10**6


def off_grid():
    da = cube(2087, 30, 40, masked=False).assign_coords(
        time=pd.date_range("1980", periods=2087, freq="W")
    )
    return [timed(lambda p=p: da.loess.decompose("time", period=p))[0] for p in ("1 year", 52)]


def filling(cloudy):
    s, rng = series(10**6), np.random.default_rng(0)
    hidden = np.cumsum(rng.random(10**6) < 0.2) % 2 == 1 if cloudy else rng.random(10**6) < 0.1
    window = {"neighbors": 10, "degree": 2} if cloudy else {"span": 0.3}
    return seconds(s.mask(hidden), fill=True, **window), seconds(s, **window)


def annual():
    years = pd.date_range("1870", periods=150, freq="YS")
    return cube(150, 90, 90, masked=False, gaps=0.05).assign_coords(time=years)


def uneven_groups():
    table = series(500_000).reset_index().assign(g=np.tile(np.arange(1000), 500))
    return timed(lambda: table.loess.fit("y", x="x", by="g").interval())[0], million() / 2


TIMES = {
    "change by month on a cube, per value against the series": lambda: per_value(
        cube(1800, 30, 40, masked=False),
        lambda da: da.loess.fit("time", by="time.month", neighbors=42).change("1870", "1990"),
    ),
    "change on 150 years with 5% gaps, per value against the series": lambda: per_value(
        annual(), lambda da: da.loess.fit("time", neighbors=42).change("1890", "2000")
    ),
    "interval for 1,000 uneven groups of 500, per value against the series": uneven_groups,
    "gaussian against tricube": lambda: (million(span=0.3, kernel="gaussian"), million()),
    "filling a tenth, against no gaps": lambda: filling(cloudy=False),
    "filling half in runs, 10 neighbours, against no gaps": lambda: filling(cloudy=True),
    "10^7 points against 10^6": lambda: (seconds(series(10**7), span=0.3), million()),
    "span 0.9 against 0.001": lambda: (million(span=0.9), million(span=0.001)),
    "log-normal x against uniform": lambda: (million("lognormal"), million()),
    "x in 20 tight clusters against uniform": lambda: (million(clusters(20, 1e-5)), million()),
    "x in 5 tight clusters against uniform": lambda: (million("clustered"), million()),
    "x on 9 values against uniform": lambda: (million("tied"), million()),
    "x on one value against uniform": lambda: (million(lambda rng, n: np.ones(n)), million()),
    "interval against the fit": lambda: interval(correlated=False),
    'season="1 year" on hours against plain': season,
    "interval with AR(1) errors against the fit": lambda: interval(correlated=True),
    "interval for 10,000 uneven groups of 100 against the fit": group_intervals,
    'span="auto" against one fit': lambda: (million(span="auto"), million()),
    "trailing against centred": lambda: (million(neighbors=300_000, center=False), million()),
    "cyclic against plain": lambda: (million(span=0.3, cyclic=1), million()),
    'cyclic="1 year" on hours against plain': lambda: hourly(cyclic="1 year"),
    "one thread against all": lambda: (million(span=0.3, workers=1), million()),
    "200 points, span 0.3, against rolling(60).mean()": lambda: small_call(span=0.3, degree=1),
    "200 points, defaults, against rolling(60).mean()": small_call,
    "cube: degree 2 against 1": lambda: against_cube(cube(), "time", neighbors=360, degree=2),
    "decompose: 5% gaps in a cube, per value against the series": lambda: per_value(
        cube(600, 100, 100, masked=False, gaps=0.05), lambda da: da.loess.decompose("time")
    ),
    "decompose: stamps off the grid against on it": off_grid,
    "cube: as a wide DataFrame": wide_frame,
    "cube: 40 steps x 10^6 cells, per value": lambda: against_cube(cube(40, 1000, 1000), "time"),
    "cube: day-of-year groups, per value": day_of_year,
}

MEMORY = {
    "memory: series": (lambda: series(10**6), (), {"span": 0.3}),
    "memory: series, robust": (lambda: series(10**6), (), {"span": 0.3, "robust": True}),
    "memory: cube": (cube, ("time",), {"neighbors": 360}),
    "memory: cube, float32": (lambda: cube().astype("float32"), ("time",), {"neighbors": 360}),
    "memory: cube, robust": (cube, ("time",), {"neighbors": 360, "robust": True}),
}


def main(wanted):
    header("Case", "Measured", "Counterpart", "Ratio")
    for name, measure in TIMES.items():
        if wanted(name):
            case, base = measure()
            row(name, duration(case), duration(base), f"{case / base:.2f}x")
    for name, (make, args, options) in MEMORY.items():
        if wanted(name):
            data = make()
            peak, size = peak_bytes(lambda: data.loess.smooth(*args, **options)), data.values.nbytes  # noqa: B023
            row(name, f"{peak / 1e6:.0f} MB", f"{size / 1e6:.0f} MB of y", f"{peak / size:.2f}x")
