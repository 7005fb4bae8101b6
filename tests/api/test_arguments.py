"""A bad argument is named, with its value and a remedy."""

import ast
import importlib
import inspect

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import pdloess
from pdloess.containers.base import Roles
from pdloess.fitting import problem

SERIES = pd.Series(np.sin(np.arange(60)), pd.date_range("2020", periods=60, name="t"), name="y")
NUMBERS = np.arange(60.0)


@pytest.mark.parametrize("data", [SERIES, SERIES.to_frame(), SERIES.to_xarray()], ids=type)
@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"spann": 0.3}, TypeError, "spann.*Write span="),
        ({"frac": 0.3}, TypeError, "Write span="),
        ({"it": 3}, TypeError, "Write robust="),
        ({"y": "y"}, TypeError, "Write columns=|Select the variable"),
        ({"span": 30}, ValueError, "span=30.*use neighbors"),
        ({"span": 0}, ValueError, "span=0"),
        ({"span": np.nan}, ValueError, "span=nan"),
        ({"span": "30D"}, ValueError, "span='30D'.*use bandwidth"),
        ({"span": True}, TypeError, "span=True"),
        ({"span": 0.3, "neighbors": 9}, ValueError, "span=0.3 and neighbors=9.*only one"),
        ({"neighbors": 0.3}, ValueError, "neighbors=0.3.*use span"),
        ({"bandwidth": 30}, TypeError, 'bandwidth=30 has no unit.*"90D"'),
        ({"bandwidth": "30"}, ValueError, "bandwidth='30' is ambiguous"),
        ({"bandwidth": "6m"}, ValueError, "bandwidth='6m' is ambiguous.*6 months"),
        ({"bandwidth": "-3D"}, ValueError, "not positive"),
        ({"bandwidth": pd.NaT}, ValueError, "bandwidth=NaT"),
        ({"bandwidth": pd.offsets.MonthEnd()}, ValueError, "not a fixed duration"),
        ({"bandwidth": "soon"}, ValueError, "bandwidth='soon'"),
        ({"bandwidth": "3D", "x": NUMBERS}, TypeError, "x is numeric"),
        ({"bandwidth": np.inf, "x": NUMBERS}, ValueError, "bandwidth=inf"),
        ({"degree": 4}, ValueError, "degree=4.*from 0 to 3"),
        ({"kernel": "cosine"}, ValueError, "kernel='cosine'.*'tricube'"),
        ({"kernel": lambda u: u - 1}, ValueError, "none negative"),
        ({"kernel": lambda u: 1}, ValueError, "Vectorise"),
        ({"kernel": np.zeros_like}, ValueError, "is zero"),
        ({"robust": -1}, ValueError, "robust=-1"),
        ({"rounding": "up"}, ValueError, "rounding='up'"),
        ({"fill": "yes"}, TypeError, "fill='yes'"),
        ({"extrapolate": True}, ValueError, "extrapolate=True.*'linear'"),
        ({"errors": "hac"}, ValueError, "errors='hac'"),
        ({"workers": -1}, ValueError, "workers=-1.*None"),
        ({"weights": NUMBERS - 2}, ValueError, "weights holds a negative value, -2"),
        ({"weights": NUMBERS[1:]}, ValueError, r"weights has shape \(59,\)"),
        ({"x": NUMBERS.astype(str)}, TypeError, "pd.to_datetime"),
        ({"x": NUMBERS.astype(str).astype(object)}, TypeError, "pd.to_datetime"),
        ({"x": "when"}, KeyError, "x='when'.*'t'"),
        ({"by": "who"}, KeyError, "by='who'"),
        ({"center": False}, ValueError, "neighbors or bandwidth"),
        ({"center": False, "neighbors": 9, "robust": True}, ValueError, "robust=False"),
        ({"center": False, "neighbors": 9, "cyclic": "7D"}, ValueError, "Drop cyclic"),
        ({"season": "7D", "cyclic": "7D"}, ValueError, "cyclic x has no trend"),
        ({"season": "7D", "center": False, "neighbors": 9}, ValueError, "Drop season"),
        ({"season": 7}, TypeError, "season=7 has no unit"),
        ({"replicates": "who"}, (KeyError, ValueError), "replicates='who'"),
        ({"cyclic": True}, ValueError, "cyclic=True.*period"),
    ],
)
def test_options(data, options, error, message):
    with pytest.raises(error, match=message):
        data.loess.smooth(**options)


@pytest.mark.parametrize("wrap", [pd.Series, pd.DataFrame, xr.DataArray])
def test_y_that_is_not_real(wrap):
    with pytest.raises(TypeError, match=r"complex.*real and imaginary"):
        wrap(NUMBERS + 1j).loess.smooth()
    for text in (NUMBERS.astype(str), NUMBERS.astype(str).astype(object)):
        with pytest.raises(TypeError, match=r"pd\.to_numeric"):
            wrap(text).loess.smooth()


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: SERIES.loess.smooth(0.3), TypeError, "keyword-only"),
        (lambda: SERIES.to_frame().loess.smooth("z"), KeyError, r"columns='z'.*\['y'\]"),
        (lambda: SERIES.to_frame().loess.smooth(SERIES), TypeError, "columns='y'"),
        (lambda: SERIES.loess.detrend(kind="log"), ValueError, "kind='log'"),
        (lambda: xr.DataArray(np.ones((3, 3))).loess.smooth(), ValueError, "dim=None.*dim_1"),
        (lambda: SERIES.to_xarray().loess.smooth("time"), ValueError, r"dim='time'.*\['t'\]"),
        (lambda: pdloess.smooth(NUMBERS, axis=1), ValueError, "axis=1"),
        (lambda: pdloess.smooth(3.0), ValueError, "single number"),
        (lambda: pdloess.smooth(NUMBERS, x=[1, 2]), ValueError, r"x has shape \(2,\)"),
        (lambda: SERIES.loess.fit().interval(level=95), ValueError, "level=95.*0.95"),
        (lambda: SERIES.loess.fit().interval(kind="band"), ValueError, "kind='band'"),
        (lambda: SERIES.loess.fit().predict(deriv=3), ValueError, "deriv=3.*degree=2"),
        (lambda: SERIES.loess.fit().predict(deriv=1), ValueError, "Pass per"),
        (lambda: SERIES.loess.fit().predict(per="1D"), ValueError, "Pass deriv=1"),
        (
            lambda: SERIES.loess.fit().predict([2020]),
            TypeError,
            "at holds numbers, but x holds dates",
        ),
        (lambda: SERIES.loess.fit().predict(["soon"]), ValueError, "at cannot be read as dates"),
        (lambda: SERIES.loess.fit().predict(["2020-01-09T00:00Z"]), TypeError, "time zone"),
        (lambda: SERIES.loess.fit().change(slice("2021", "2020")), ValueError, "is no period"),
        (lambda: SERIES.loess.fit().change("2020", "2020"), ValueError, "the same x"),
        (lambda: pdloess.fit(NUMBERS).interval(kind="prediction", deriv=1), ValueError, "observed"),
    ],
)
def test_calls(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_too_long_a_series(monkeypatch):
    monkeypatch.setattr(problem, "MAX_ROWS", 50)
    with pytest.raises(ValueError, match="60 rows, and the limit is 50"):
        SERIES.loess.smooth()


@pytest.mark.parametrize("verb", ["smooth", "detrend", "fit", "decompose"])
def test_every_container_takes_the_same_options(verb):
    own = {"self", "y", "axis", "columns", "dim", "keep_attrs"}
    signatures = [
        [
            p.replace(annotation=p.empty) if p.name in Roles._fields else p
            for p in inspect.signature(getattr(owner, verb)).parameters.values()
            if p.name not in own
        ]
        for owner in (pdloess, pd.Series.loess, xr.Dataset.loess)
    ]
    assert signatures[0] == signatures[1] == signatures[2]
    assert all(parameter.kind is parameter.KEYWORD_ONLY for parameter in signatures[0])


@pytest.mark.parametrize("module", ["arrays", "pandas", "xarray"])
def test_each_option_is_passed_to_the_parameter_of_its_name(module):
    module = importlib.import_module(f"pdloess.api.{module}")
    calls = [
        node
        for node in ast.walk(ast.parse(inspect.getsource(module)))
        if isinstance(node, ast.Call)
    ]
    calls = [
        call for call in calls if ast.unparse(call.func) in ("read_options", "Request", "Roles")
    ]
    assert len(calls) >= 8
    for call in calls:
        names = list(inspect.signature(getattr(module, call.func.id)).parameters)
        assert [ast.unparse(a).removeprefix("data.") for a in call.args] == names[: len(call.args)]
