"""Every verb and member through every interface, and awkward inputs, ranked by cost per value."""

import numpy as np
import pandas as pd
import xarray as xr

import pdloess

from ..helpers import ar1
from .tools import header, row, timed

SIZES = (10**2, 10**4, 10**6)
WINDOW = {"span": 0.3}


def containers(n):
    """For each interface: the verbs' owner, their arguments, and the length of a series."""
    y, steps = np.random.default_rng(2).random(n), max(100, int(n**0.5))
    grid = xr.DataArray(y[: n // steps * steps].reshape(steps, -1), dims=("t", "cell"))
    long = grid.to_dataframe("y").reset_index()
    return {
        "array": (pdloess, (y,), {}, n),
        "Series": (pd.Series(y).loess, (), {}, n),
        "DataFrame": (grid.to_pandas().loess, (), {}, steps),
        "groups": (long.loess, ("y",), {"x": "t", "by": "cell"}, steps),
        "DataArray": (grid.loess, ("t",), {}, steps),
        "Dataset": (xr.Dataset({"a": grid[:, ::2], "b": grid[:, ::2]}).loess, ("t",), {}, steps),
        "dask": (grid.chunk(t=steps // 2).loess, ("t",), {}, steps),
    }


def operations(owner, args, options, steps):
    fit, at = owner.fit(*args, **options, **WINDOW), np.linspace(1, steps - 2, 50)

    def fresh():
        return owner.fit(*args, **options, **WINDOW)

    return {
        "smooth": lambda: owner.smooth(*args, **options, **WINDOW),
        "detrend": lambda: owner.detrend(*args, **options, **WINDOW),
        "robust": lambda: owner.smooth(*args, **options, **WINDOW, robust=True),
        "auto": lambda: owner.smooth(*args, **options, span="auto"),
        "binomial": lambda: owner.smooth(*args, **options, **WINDOW, family="binomial"),
        "quantile": lambda: owner.smooth(*args, **options, neighbors=300, quantile=0.9),
        "decompose": lambda: owner.decompose(*args, **options, period=12).trend,
        "fit": fresh,
        "residuals": lambda: fit.residuals,
        "predict": lambda: fit.predict(at),
        "grid": lambda: fit.predict(grid=50),
        "held_out": lambda: fit.held_out,
        "outliers": fit.outliers,
        "slope": lambda: fit.predict(deriv=1),
        "fit, interval": lambda: fresh().interval(),
        "fit, change": lambda: fresh().change(5, steps - 5),
        "fit, summary": lambda: fresh().summary(),
    }


def computed(call):
    result = call()
    return result.compute() if isinstance(result, xr.DataArray | xr.Dataset) else result


def interfaces(n):
    table = {}
    for name, container in containers(n).items():
        for operation, call in operations(*container).items():
            seconds = timed(lambda call=call: computed(call), 0.05)[0]
            table.setdefault(operation, {})[name] = f"{seconds / n * 1e9:,.0f}"
    print(f"\nNanoseconds per value, {n:,} values\n")
    header("", *table["smooth"])
    for operation, times in table.items():
        row(operation, *times.values())


def awkward(n):
    """For each case: the data, and arguments that differ from the plain call's."""
    rng = np.random.default_rng(3)
    base = pd.DataFrame({"x": np.sort(rng.random(n)), "y": rng.normal(size=n), "w": rng.random(n)})
    keys = rng.integers(max(1, n // 1000), size=n)
    minutes = pd.date_range("2000", periods=n, freq="min", tz="Europe/Berlin")
    calendar = xr.date_range("2000", periods=min(n, 10**6), freq="h", calendar="noleap")
    wide = pd.DataFrame(base["y"].to_numpy().reshape(100, -1))
    kernels = "biweight", "epanechnikov", "triangular", "uniform"
    return {
        "plain": (base, {}),
        "unsorted rows": (base.sample(frac=1, random_state=0), {}),
        "descending rows": (base[::-1], {}),
        "a tenth missing": (base.assign(y=base["y"].where(base["w"] > 0.1)), {"fill": True}),
        "integer keys": (base.assign(g=keys), {"by": "g"}),
        "string keys": (base.assign(g=keys.astype(str)), {"by": "g"}),
        "two keys": (base.assign(g=keys // 7, h=(keys % 7).astype(str)), {"by": ["g", "h"]}),
        "groups of 10": (base.assign(g=rng.integers(n // 10, size=n)), {"by": "g", "span": 0.8}),
        "one huge group": (base.assign(g=np.where(base["w"] < 0.9, -1, keys)), {"by": "g"}),
        "100 rows, many columns": (wide, {"columns": None, "x": None}),
        "the same, nullable": (wide.astype("Float64"), {"columns": None, "x": None}),
        "zone-aware x": (base.assign(x=minutes), {}),
        "Period x": (base.assign(x=minutes.tz_localize(None).to_period("min")), {}),
        "cftime x": (base.assign(x=np.resize(calendar, n)), {}),
        "nullable y": (base.astype({"y": "Float64"}), {}),
        "Arrow columns": (base.astype("double[pyarrow]"), {}),
        **{f"{k} neighbours": (base, {"span": None, "neighbors": k}) for k in (4, 10, 17, 30)},
        "span 1": (base, {"span": 1}),
        "bandwidth": (base, {"span": None, "bandwidth": 0.01}),
        **{kernel: (base, {"kernel": kernel}) for kernel in kernels},
        **{f"degree {degree}": (base, {"degree": degree}) for degree in (0, 1, 3)},
        "trailing, degree 3": (
            base,
            {"span": None, "neighbors": 500, "center": False, "degree": 3},
        ),
        "weights": (base, {"weights": "w"}),
        "wild weights": (base.assign(w=rng.lognormal(0, 5, n)), {"weights": "w", "span": 1e-4}),
        "robust": (base, {"robust": True}),
        "robust, Cauchy noise": (base.assign(y=rng.standard_cauchy(n)), {"robust": True}),
        "robust, mostly zeros": (base.assign(y=base["y"] * (base["w"] < 0.05)), {"robust": True}),
        "robust, random walk": (base.assign(y=base["y"].cumsum()), {"robust": True}),
        "correlated noise": (base.assign(y=ar1(rng, (n // 100, 100), 0.9).ravel()), {}),
        "gaussian, 100 neighbours": (base, {"kernel": "gaussian", "span": None, "neighbors": 100}),
    }


def inputs(n):
    times = {}
    for name, (data, options) in awkward(n).items():
        options = {"columns": "y", "x": "x", **WINDOW, **options}
        times[name] = timed(lambda data=data, options=options: data.loess.smooth(**options), 0.1)[0]
    print(f"\nsmooth, {n:,} values\n")
    header("Input", "Nanoseconds per value", "Against plain")
    for name in sorted(times, key=times.get, reverse=True):
        row(name, f"{times[name] / n * 1e9:,.0f}", f"{times[name] / times['plain']:.1f}x")


def main(wanted):
    for table in (interfaces, inputs):
        for n in (*SIZES, 10**7):
            if wanted(f"{table.__name__}-1e{len(str(n)) - 1}"):
                table(n)
