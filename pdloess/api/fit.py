"""The result of ``fit``."""

from __future__ import annotations

import copy
from collections.abc import Hashable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from ..containers.base import Container, Per, Quantity
from ..containers.ends import as_given
from ..containers.grids import Grid, mesh
from ..containers.running import labelled, run, solve
from ..fitting import smoothing
from ..fitting.description import Work
from ..fitting.problem import Task
from ..inference import bands, changes, outliers, summary
from ..inference.changes import When
from ..spec import units
from ..spec.checks import flag, is_number, literal_values, one_of, whole_number
from ..spec.options import Options
from ..spec.settings import get_option
from ..spec.space import Space
from ..spec.values import Stamps
from . import display
from .plots import fits as plots
from .plots.surfaces import plot_surface
from .verbs import RESIDUALS

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from ..spec.options import Length


class Fit[Like, Table]:
    """A local regression, ready to predict, differentiate and put error bars on.

    Get one from ``data.loess.fit`` or `pdloess.fit`. It is immutable and holds its own copy of the
    data. It can be pickled to send to another process, but a pickle is not a storage format: it
    may not load in another version of pdloess.

    Examples
    --------
    >>> import pandas as pd
    >>> s = pd.Series([1.0, 3.0, 5.0, 7.0, 9.0, 11.0, 13.0, 15.0])
    >>> fit = s.loess.fit(degree=1)
    >>> fit.predict([2.5]).round(6).tolist(), fit.predict([2.5], deriv=1).round(6).tolist()
    ([6.0], [2.0])
    """

    __slots__ = ("_container", "_given", "_states")

    def __init__(self, container: Container[Like, Table], options: Options) -> None:
        self._container, self._given, self._states = container, options, solve(container, options)

    @property
    def _options(self) -> Options:
        return replace(self._given, engine=get_option("engine"))

    def _each(self, task: Task, quantity: Quantity, at: object = None) -> Like:
        return labelled(task, self._container, self._options, quantity, at, self._states)

    def _table(
        self, task: Task, quantities: list[Quantity], at: object, weights: bool = False
    ) -> Table:
        self._need_mean("intervals, tests or summary")
        site = self._container.site(at, weights)
        fitted = self._container, self._options
        results = run(task, *fitted, site, quantities, self._states, work=_WITH_ERRORS)
        for arrays in results:
            for j, quantity in enumerate(quantities):
                if quantity.role == "x":
                    arrays[j] = as_given(arrays[j], self._container, quantity.name == "end")
        return site.table(results, quantities)

    def _need_mean(self, what: str) -> None:
        if self._given.quantile is not None:
            raise ValueError(
                f"A quantile fit has no error model, so it gives no {what}. For a range that holds "
                "most rows, fit two quantiles, as in quantile=[0.05, 0.95]."
            )

    def _read(self, value: object, name: str) -> Stamps:
        stamps = self._container.axis.read(value, name)[0]
        if stamps.values.shape != (1,) or not self._container.axis.unwrapped(stamps).present[0]:
            raise ValueError(f"{name}={value!r} is not valid. Pass one value of x.")
        return stamps

    def __repr__(self) -> str:
        return display.as_text("Fit", self._given.description, self._container, _MEMBERS)

    def _repr_html_(self) -> str:
        return display.as_html("Fit", self._given.description, self._container, _MEMBERS)

    def __getitem__(self, key: Hashable) -> Fit[Any, Table]:
        """The fit of one group, column or variable, as if it had been made alone."""
        one = self._container.pick(key)
        if self._given.group_window is not None and one.groups is None:
            raise KeyError("With group_window, a group needs the others. Select from the results.")
        return Fit(one, self._options)

    __iter__ = None

    def _targets(self, at: object, grid: int | None) -> object:
        if grid is None:
            return at
        if at is not None:
            raise ValueError("at and grid each say where to evaluate. Pass only one of them.")
        count = whole_number("grid", grid, 2, 10**7)
        return (mesh if self._given.metric else Grid.of)(self._container, count)

    def _along(self, deriv: Any) -> tuple[Fit[Like, Table], int]:
        """With several predictors, a derivative names one, and is the first along it."""
        space = self._container.axis
        if not isinstance(space, Space) or (deriv == 0):
            return self, deriv
        fit = copy.copy(self)
        fit._given = replace(self._given, along=space.number_of(deriv))
        return fit, 1

    def _need_line(self, what: str) -> None:
        if self._given.metric:
            raise ValueError(f"{what} needs one predictor. Use interval() at the points instead.")

    @property
    def fitted(self) -> Like:
        """The curve at the data's own x, labelled like the input."""
        return self.predict()

    @property
    def residuals(self) -> Like:
        """y minus the curve and any periodic term, labelled like the input."""
        return self._each(smoothing.residuals, RESIDUALS)

    @property
    def seasonal(self) -> Like:
        """The periodic term of a fit with `season`, and else 0, wherever `fitted` has a value."""
        return self._each(smoothing.seasonal, Quantity("seasonal", "difference", "seasonal part"))

    @property
    def robustness_weights(self) -> Like:
        """Each fitted row's weight in the last round: 0 for an outlier, 1 if not robust."""
        return self._each(
            smoothing.robustness_weights, Quantity("weights", "number", "robustness weight")
        )

    @property
    def held_out(self) -> Like:
        """Each row's fit without that row, in the same window: if trailing, its forecast."""
        return self._each(smoothing.held_out, Quantity("held_out", "level", "held-out fit"))

    def outliers(self, level: float = 0.999) -> Like:
        """Mark the rows that lie outside the prediction interval of `held_out`.

        Its scale is the median error of about 150 rows around each, or before it if the fit is
        trailing. So outliers do not widen it, and it follows noise that changes in size.

        Parameters
        ----------
        level : float, default 0.999
            The share of rows with normal noise that stay unmarked.

        Returns
        -------
        like the input
            Booleans; False where a row is not fitted, or has too few others to be judged by.
        """
        self._need_mean("outliers")
        task = partial(outliers.outliers, level=_level(level))
        marks = Quantity("outliers", "other", "", bool)
        return labelled(
            task, self._container, self._options, marks, None, self._states, _WITH_ERRORS
        )

    def predict(
        self,
        at: object = None,
        *,
        grid: int | None = None,
        deriv: Any = 0,
        per: Length | None = None,
    ) -> Like:
        """Evaluate the curve or a derivative.

        Parameters
        ----------
        at : array_like, DataFrame, DataArray or Dataset, optional
            Values of x, which then label the result, after the group keys if there are any; without
            groups, a Series or DataArray of them keeps its own labels. Or
            other data like the fitted data, on which x and `by` are looked up; the result is then
            labelled like it. The default is the data's own x.
        grid : int, optional
            In place of `at`: this many even steps from each series' first fitted x to its last.
        deriv : int or label, default 0
            The order of the derivative, at most the degree. With several predictors, the name
            of the one to take the slope along; on the sphere that is per km east or north.
        per : number or duration, optional
            The length of x that a derivative is given per, such as ``"10 years"``. Time x needs it.

        Returns
        -------
        Series, DataFrame, DataArray, Dataset or ndarray
            NaN outside the range of x, unless the fit has `extrapolate`.
        """
        fit, order = self._along(deriv)
        deriv, length, unit = fit._rate(order, per)
        task = partial(smoothing.predict, deriv=deriv, per=length)
        estimate = Quantity("estimate", "level", _DERIVATIVES[deriv], None, deriv, unit)
        return fit._each(task, estimate, self._targets(at, grid))

    def interval(
        self,
        at: object = None,
        *,
        grid: int | None = None,
        level: float = 0.95,
        kind: bands.Kind = "confidence",
        deriv: Any = 0,
        per: Length | None = None,
    ) -> Table:
        """Intervals for the curve, a derivative or a new observation.

        Parameters
        ----------
        at, grid, deriv, per
            As in `predict`.
        level : float, default 0.95
            The coverage, between 0 and 1.
        kind : {"confidence", "prediction", "simultaneous"}, default "confidence"
            A confidence interval holds at each x on its own, and a simultaneous one at all at once.
            A prediction interval, and its `stderr`, add the noise of one observation. That has the
            row's weight, which on other data is looked up like x, or else the median weight.

        Returns
        -------
        DataFrame, Dataset or dict of ndarray
            The fields ``estimate``, ``stderr``, ``lower`` and ``upper``. With several y they stand
            under each column, or are named ``<name>_lower`` and so on.
        """
        fit, order = self._along(deriv)
        deriv, length, unit = fit._rate(order, per)
        if kind == "simultaneous":
            self._need_line('kind="simultaneous"')
        prediction = one_of("kind", kind, literal_values(bands.Kind)) == "prediction"
        if prediction and self._given.family:
            raise ValueError(
                'kind="prediction" assumes normal noise, unlike family. For a range that holds '
                "most rows, fit quantile=[0.05, 0.95]; to find odd ones, call outliers()."
            )
        if prediction and deriv:
            raise ValueError(
                f'kind="prediction" is for new observations, and deriv={deriv} is never observed. '
                'Pass kind="confidence".'
            )
        task = partial(bands.interval, level=_level(level), kind=kind, deriv=deriv, per=length)
        return fit._table(
            task,
            _fields("level", _DERIVATIVES[deriv], deriv, unit),
            self._targets(at, grid),
            prediction,
        )

    def change(
        self,
        start: object = None,
        end: object = None,
        *,
        level: float = 0.95,
        per: Length | None = None,
    ) -> Table:
        """Estimate and test the change in each curve from `start` to `end`.

        Parameters
        ----------
        start, end : number, date, str or slice, optional
            A value of x, or a slice for the curve's mean over a period. A string such as ``"1980"``
            is the first instant that it names, but at the end of a slice the last. The defaults
            are each series' own first and last fitted x.

            `end` may also be several values, or other data, as `at` is in `predict`. That gives
            the anomalies from the baseline `start`.
        level : float, default 0.95
            The coverage of the interval.
        per : number or duration, optional
            Give the mean rate of change over this length of x instead. Periods count from middle
            to middle.

        Returns
        -------
        DataFrame, Dataset or dict of ndarray
            The fields of `interval` and a two-sided ``pvalue``, for each series or each of several
            `end`. Within a step or a quarter of the half-width beyond a series, its fit is
            continued. Further out the result is NaN, with a warning, unless the fit has
            `extrapolate`.

            If `start` is left to each series, as it is by default and in ``slice(None, last)``, a
            field ``start`` gives that series' first fitted x. Likewise, ``end`` gives its last.
        """
        self._need_line("change")
        deriv, length, unit = self._rate(int(per is not None), per, check_degree=False)
        several = not isinstance(end, slice) and (
            isinstance(end, xr.Dataset) or np.ndim(units.split(end)[0]) > 0
        )
        first, last = self._when(start, "start", 0), None if several else self._when(end, "end", 1)
        if last is not None and _are_one_x(first, last):
            raise ValueError(f"start={start!r} and end={end!r} are the same x. Pass two values.")
        if several and deriv and self._container.axis.period:
            raise ValueError(
                "per needs one end on a cyclic x, which has no one distance. Drop per."
            )
        task = partial(
            changes.change,
            start=first,
            end=last,
            level=_level(level),
            per=length if deriv else None,
            x_dtype=self._container.axis.tick_dtype,
        )
        quantities = _fields("difference", "rate of change" if deriv else "change", deriv, unit)
        quantities.append(Quantity("pvalue", "other", "", float))
        for name in changes.own_ends(first, last):
            quantities.append(Quantity(name, "x", "", self._container.axis.tick_dtype))
        return self._table(task, quantities, end if several else Per.SERIES)

    def _when(self, value: object, name: str, side: int) -> When:
        axis = self._container.axis
        bounds = axis.bounds_of(value) if isinstance(value, slice) else (value, value)
        stamps = [None if bound is None else self._read(bound, name) for bound in bounds]
        first, last = (None if one is None else axis.ticks(one) for one in stamps)
        turns = [0.0 if one is None else axis.turns(one) for one in stamps]
        if isinstance(value, slice):
            ticks = [axis.unwrapped(one) for one in stamps if one is not None]
            if value.step is not None or (
                len(ticks) == 2 and ticks[1].since(ticks[0].whole) < ticks[0].since(ticks[0].whole)
            ):
                raise ValueError(
                    f"{name}={value!r} is no period. Pass slice(first, last), in order."
                )
        return When(first, last, None if isinstance(value, slice) else side, (turns[0], turns[1]))

    def summary(self) -> Table:
        """Describe the fit of each series.

        Returns
        -------
        DataFrame, Dataset or dict of ndarray
            ``n``
                The fitted rows.
            ``span``
                The share of them in a window, as given or chosen. NaN with `bandwidth`.
            ``enp``
                The equivalent number of parameters: the trace of the smoother matrix.
            ``df``, ``sigma``
                The degrees of freedom of intervals, and the standard deviation of the noise,
                without any cycle.
            ``r2``, ``aicc``, ``gcv``
                From the weighted residual sum of squares and ``enp``.
            ``lag1``
                The correlation of neighbouring errors, corrected for smoothing. NaN with tied x.
            ``errors``
                ``"independent"``, or what intervals allow for: some of ``ar1`` (correlation),
                ``persistent``, ``ties``, ``unequal variance``, ``cycle`` and ``replicates``.
        """
        special = {
            "n": Quantity("n", "other", "", np.int64),
            "sigma": Quantity("sigma", "difference", "standard deviation of the noise", float),
            "errors": Quantity("errors", "other", "", summary.TEXT),
        }
        quantities = [special.get(n, Quantity(n, "other", "", float)) for n in summary.FIELDS]
        return self._table(summary.summary, quantities, Per.SERIES)

    def plot(
        self,
        ax: Axes | None = None,
        *,
        color: Any = None,
        label: str | None = None,
        level: float | None = 0.95,
        points: bool = True,
        facet: bool = False,
        col_wrap: int | None = None,
    ) -> Any:
        """Draw the points, the curve and its band, with a colour for each of up to 12 series.

        Two predictors give filled contours, with the points in the same colours.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. Several fits can share one. The default is a new figure.
        color : color, optional
            One colour for all series. The default is the next of the Axes' own cycle for each.
        label : str, optional
            The name in the legend, before any group keys.
        level : float or None, default 0.95
            The coverage of the confidence band. None draws no band, nor do quantiles.
        points : bool, default True
            Draw the data. Of more than 100,000 rows, a fixed random sample is drawn.
        facet : bool, default False
            A panel for each group, or without `by` for each series, up to 64.
        col_wrap : int, optional
            The number of panels in a row.

        Returns
        -------
        matplotlib.axes.Axes
            With `facet`, a flat array of them.
        """
        level = None if level is None else _level(level)
        style = plots.Style(color, label, level, flag("points", points))
        fitted = self._container, self._options, self._states
        if facet and ax is not None:
            raise ValueError("facet=True makes its own figure. Drop ax, or draw fit[key] on it.")
        if self._given.metric:
            return plot_surface(*fitted, style, ax, facet, col_wrap)
        if not flag("facet", facet):
            if col_wrap is not None:
                raise ValueError("col_wrap arranges panels. Pass facet=True, or drop col_wrap.")
            return plots.plot_fit(*fitted, style, ax)
        wrap = None if col_wrap is None else whole_number("col_wrap", col_wrap, 1)
        return plots.plot_facets(*fitted, style, wrap)

    def _rate(
        self, deriv: int, per: Length | None, check_degree: bool = True
    ) -> tuple[int, float, tuple[float, str | None]]:
        """`deriv`, and `per` on the float axis and in words."""
        axis, degree = self._container.axis, self._options.degree
        axis = axis.axes[self._given.along] if isinstance(axis, Space) else axis
        if check_degree:
            hint = f" The fit has degree={degree}; higher derivatives need a higher degree."
            deriv = whole_number("deriv", deriv, 0, degree, hint)
        if per is None:
            if deriv and axis.is_time:
                raise ValueError(
                    f'deriv={deriv} on time x needs a unit. Pass per, such as per="1 year".'
                )
            return deriv, 1.0, (1.0, None)
        if not deriv:
            raise ValueError(f"per={per!r} is the unit of a derivative. Pass deriv=1, or drop per.")
        length = axis.length("per", per)
        return (
            deriv,
            length,
            axis.duration("per", per).in_units() if axis.is_time else (length, None),
        )


_WITH_ERRORS = Work(has_errors=True)
_MEMBERS = "fitted, residuals, predict(), interval(), change(), summary(), plot()"
_DERIVATIVES = ("", "slope", "second derivative", "third derivative")


def _fields(role: Any, meaning: str, deriv: int, per: tuple[float, str | None]) -> list[Quantity]:
    """An estimate, its standard error and its limits."""
    of = f" of the {meaning}" if meaning else " of the trend"
    estimate = Quantity("estimate", role, meaning, None, deriv, per)
    return [
        estimate,
        estimate._replace(name="stderr", role="difference", meaning=f"standard error{of}"),
        *(estimate._replace(name=n, meaning=f"{n} limit{of}") for n in ("lower", "upper")),
    ]


def _are_one_x(start: When, end: When) -> bool:
    if start.side is None or end.side is None or start.first is None or end.first is None:
        return False
    origin = start.first.whole
    return start.turns == end.turns and bool(start.first.since(origin) == end.first.since(origin))


def _level(level: float) -> float:
    if not (is_number(level) and 0 < level < 1):
        raise ValueError(
            f"level={level!r} is not valid. Pass a share between 0 and 1, such as 0.95."
        )
    return float(level)
