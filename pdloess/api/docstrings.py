"""The parameters of the verbs, described once and filled into each docstring."""

import inspect
import re
from collections.abc import Callable
from difflib import get_close_matches
from functools import wraps
from typing import Any, cast

from ..spec.checks import scalar


def _entries(text: str) -> dict[str, str]:
    """numpydoc entries by name."""
    return {entry.split()[0]: entry for entry in re.split(r"\n(?=\S)", text.strip())}


_COMMON = _entries("""
kind : {"additive", "multiplicative"}, default "additive"
    Subtract the fit, or divide by it. A series whose fit is not safely positive is divided by the
    local mean of its absolute values instead, with a warning. A ratio is 0 where y is 0.
span : float or "auto", optional
    The share of a series' rows in each window. A float above 1 takes all rows, and widens the
    window by its square root. ``"auto"`` chooses the share for each series.
    Pass at most one of `span`, `neighbors` and `bandwidth`; the default is ``span=0.75``.
neighbors : int, optional
    The number of rows in each window.
bandwidth : number or duration, optional
    The half-width of each window: a number for numeric x, or for time x a duration such as
    ``"90D"``, ``"6 months"`` or ``"15 years"``. With several predictors it is a radius, or
    a list with a half-width for each.
distance : {"scaled", "euclidean", "sphere"} or list, optional
    For several predictors. ``"scaled"`` divides each by its trimmed standard deviation, and is the
    default unless there is a `bandwidth`. ``"sphere"`` takes longitude and latitude in degrees, and
    `bandwidth` in km. It tells the two apart by their CF attributes, then by their names, and else
    takes longitude first. A list gives what to divide each by; ``inf`` leaves one out of the
    distance.
degree : int, default 2
    The degree of the local polynomial, from 0 to 3.
kernel : str or callable, default "tricube"
    ``"tricube"``, ``"biweight"``, ``"epanechnikov"``, ``"triangular"``, ``"uniform"``,
    ``"gaussian"``, or a vectorised function of u in [0, 1]. A function costs time in proportion
    to the window's rows, for each row.
robust : bool or int, default False
    Rounds of reweighting against outliers. True means 3.
family : {"binomial", "poisson", "gamma"}, optional
    Maximise this likelihood in each window, with a logit or log link, in place of least squares.
    Binomial y is a share, with `weights` as trials; Poisson y is a count or a rate, with `weights`
    as exposure. Results are on the scale of y.
quantile : float or list of floats, optional
    Fit this quantile in place of the mean, at degree 0 to 2. A list adds a first axis, a dimension
    or a column level ``quantile``, along which the curves never cross.
group_window : int or duration, optional
    With `by`, fit each group to a centred running mean along x, taken across the groups. Its width
    is an odd number of x's usual steps, or a duration such as ``"31D"``. Steps that have no row
    count as missing values. Residuals and ratios are still those of y itself.
rounding : {"ceil", "floor"}, default "ceil"
    How ``span * n`` becomes a count. R and statsmodels use ``"floor"``.
fill : bool, default False
    Give the fit where y is missing too.
max_gap : number or duration, optional
    Targets between two fitted rows that are further apart than this are NaN.
extrapolate : {"constant", "linear"}, optional
    Beyond the first and last fitted row, hold the fit or continue its slope. The default is NaN.
min_count : int, default 1
    A series with fewer fitted rows is NaN. With ``center=False`` it counts the rows so far.
center : bool, default True
    If False, use only the rows up to each x. That needs `neighbors` or `bandwidth`.
cyclic : number or duration, optional
    The period with which x wraps around. ``"1 year"`` is the position in the calendar year.
season : number, duration or list of these, optional
    Fit a term with this period together with the curve, which is then the trend alone, up to its
    ends. ``"1 year"`` follows the calendar, and shorter durations the local clock.
errors : {"auto", "independent", "ar1"}, default "auto"
    The errors that intervals and ``span="auto"`` allow for. ``"auto"`` finds each series' own:
    correlation along time, ties that share an effect, unequal variance and cycles.
workers : int, optional
    The number of threads, which never changes a result. The default is every core that affinity
    and CPU quotas allow, up to ``OMP_NUM_THREADS`` and ``NUMBA_NUM_THREADS``; or one inside a dask
    task.
""")

_DECOMPOSE = _entries("""
period : int, float, duration or list of these, optional
    The length of a cycle. A duration such as ``"7D"`` or ``"1 year"`` follows the calendar and the
    local clock. An integer counts steps of x, and a float is in the unit of numeric x. It can be
    left out for monthly and quarterly data.
kind : {"additive", "multiplicative"}, default "additive"
    ``"multiplicative"`` decomposes the logarithm, and gives the seasons and residuals as factors.
extrapolate : {"constant"}, optional
    Before a series' first value and after its last, hold the trend and repeat the nearest cycle.
    The default is NaN.
seasonal : int, duration, "periodic" or list of these, optional
    The odd number of cycles in the seasonal window; ``"periodic"`` makes every cycle the same. The
    default is 7, or 11, 15, ... for several periods.
trend : int or duration, optional
    The odd number of steps in the trend's window, or its whole width. The default is the least of
    at least ``1.5 * period / (1 - 1.5 / seasonal)``.
low_pass : int or duration, optional
    The same for the low-pass window. The default is the least above the period.
seasonal_degree : int, default 1
    The degree of the seasonal smoother, 0 or 1.
trend_degree : int, default 1
    The degree of the trend's smoother, 0 or 1.
low_pass_degree : int, default 1
    The degree of the low-pass smoother, 0 or 1.
robust : bool or int, default False
    Rounds of reweighting against outliers. True means 15.
passes : int, optional
    Inner passes in each round. The default is 5, or 2 if robust.
""")

PANDAS = _entries("""
columns : label or list of labels, optional
    For a DataFrame, what to work on. A label gives a Series, and a list those columns. The default
    gives the whole frame, with `x`, `by`, `weights`, boolean and non-numeric columns unchanged.
weights : label, Series, array, callable or DataFrame, optional
    Prior weights, in inverse proportion to each row's variance. A row with weight 0 or NaN is left
    out, but still gets the fit.
x : label, Series, array, callable or DataFrame, optional
    A column, an index level or values: numbers, dates, durations or ordered categories, in any
    order. The default is the index. A function or ``pd.col`` expression is evaluated on the data,
    and a DataFrame holds an x for each column; likewise for `weights`. A list of two to four fits
    a surface.
replicates : label or list of labels, optional
    The subjects or members that share a curve. Their rows may be correlated in any way. This
    changes only intervals and tests.
by : optional
    Whatever ``groupby`` takes. Each group is a series of its own, and rows keep their order.
""")

XARRAY = _entries("""
dim : hashable, optional
    The dimension to work along. One-dimensional data do not need it. Except in `decompose`, a list
    fits a surface over those dimensions.
weights : name, DataArray or callable, optional
    Prior weights, in inverse proportion to each value's variance. They may vary over other
    dimensions. A value with weight 0 or NaN is left out, but still gets the fit.
x : name, DataArray or callable, optional
    Numbers, dates or durations, in any order. Except in `decompose` they may vary over other
    dimensions. The default is the coordinate of `dim`, or else the position. A list of two to
    four fits a surface.
by : name, DataArray, Grouper, list or dict, optional
    Keys along `dim`, such as ``"time.month"``. A Grouper applies to `dim`, or in a dict to the
    variable that it stands under. Each group is a series of its own.
replicates : hashable or list of these, optional
    Dimensions, such as ``"member"``, to pool into one fit. Windows count the pooled values, and
    errors come from the spread between replicates. Results at other x lack these dimensions.
keep_attrs : bool, optional
    Keep the attributes that are still true. The default is True, unless xarray's option is False.
""")

ARRAYS = _entries("""
y : array_like
    Real values, of any number of dimensions. NaN, infinite and masked values are missing.
axis : int, default -1
    The axis to work along.
weights : array_like, optional
    Prior weights, along `axis` or shaped like y. A value with weight 0 or NaN is left out, but
    still gets the fit.
x : array_like, optional
    Numbers, dates or durations in any order, along `axis` or, except in `decompose`, shaped like
    y. The default is the position. A list of two to four arrays along `axis` fits a surface.
replicates : array_like, optional
    Keys along `axis` of the subjects that share a curve. This changes only intervals and tests.
by : array_like, optional
    Keys along `axis`. Each group is a series of its own.
""")

_RETURNS = {
    "smooth": "like the input\n    The fit. It is NaN where y is missing, unless `fill`.",
    "detrend": "like the input\n    y minus the fit, or y over the fit.",
    "fit": "pdloess.Fit",
    "decompose": "pdloess.Decomposition",
}


#: What other tools call our options.
_ALIASES = {"frac": "span", "f": "span", "fraction": "span", "it": "robust", "iterations": "robust"}
_ALIASES |= {
    "niter": "robust",
    "window": "neighbors",
    "d": "degree",
    "deg": "degree",
    "w": "weights",
}
_ALIASES |= {"y": "columns", "axis": "dim", "dim": "axis", "periods": "period", "groupby": "by"}


def _refuse(name: str, names: list[str]) -> None:
    meant = [_ALIASES[name]] if _ALIASES.get(name) in names else get_close_matches(name, names, 1)
    advice = f"Write {meant[0]}= instead." if meant else f"The options are {', '.join(names)}."
    if name == "y" and "dim" in names:
        advice = "Select the variable first, as in ds[name].loess."
    raise TypeError(f"There is no option {name!r}. {advice}")


def documented[Verb: Callable[..., object]](container: dict[str, str]) -> Callable[[Verb], Verb]:
    """Add Parameters and Returns sections after a verb's first line."""

    def fill(verb: Verb) -> Verb:
        entries = _COMMON | container | (_DECOMPOSE if verb.__name__ == "decompose" else {})
        names = [name for name in inspect.signature(verb).parameters if name != "self"]
        summary, _, rest = (inspect.getdoc(verb) or "").partition("\n\n")
        parameters = "\n".join(entries[name] for name in names)
        verb.__doc__ = (
            f"{summary}\n\nParameters\n----------\n{parameters}\n\n"
            f"Returns\n-------\n{_RETURNS[verb.__name__]}\n\n{rest}\n"
        )

        @wraps(verb)
        def checked(*args: Any, **options: Any) -> Any:
            for name in options.keys() - names:
                _refuse(name, names)
            return verb(*args, **{name: scalar(value) for name, value in options.items()})

        return cast(Verb, checked)

    return fill
