"""Steps that have a NumPy form and a compiled one must not depend on which runs."""

import numpy as np
import pandas as pd
import pytest

import pdloess
from pdloess.engine import compiler, copies
from pdloess.engine.line import moves
from pdloess.engine.rowwise import After, Before, Each, Most, Near, Row, Total, rowwise
from pdloess.engine.segments import Points, offsets_of
from pdloess.engine.simd import formulas

from ..helpers import ar1, close


@pytest.fixture(params=["numpy", "compiled"])
def form(request, monkeypatch):
    compiler.load()
    monkeypatch.setattr(compiler, "MANY_VALUES", 0 if request.param == "compiled" else np.inf)


@rowwise
def everything(
    before: Before, a: Row, near: Near, k: Each, lone: Row, after: After
) -> tuple[Row, Row, Row, Total, Most]:
    mixed = np.where(a > 0, np.sqrt(abs(a)), np.floor(a / 0.3)) * np.float64(2) + lone
    return mixed, near(k) - near(-2), np.minimum(a, 0.5), before * a + after, np.maximum(a, -k)


def test_a_formula_equals_its_loop(form, rng):
    counts = np.array([1, 2, 7, 8, 9, 16, 1, 37, 3])
    a, k = rng.normal(size=counts.sum()), rng.integers(12, size=len(counts))
    a[20] = np.nan
    found = everything(Points.from_counts(a, counts), a, a, k, None)
    for s, own in enumerate(np.split(np.arange(len(a)), counts.cumsum()[:-1])):
        v, i = a[own], np.arange(len(own))
        expected = (
            2 * np.where(v > 0, np.abs(v) ** 0.5, np.floor(v / 0.3)) + 1,
            v.take(i + k[s], mode="clip") - v.take(i - 2, mode="clip"),
            np.minimum(v, 0.5),
        )
        for result, wanted in zip(found, expected):
            close(result[own], wanted, 1e-14)
        close(found[3][s], np.sum(i * v + i[::-1]), 1e-12)
        close(found[4][s], np.maximum(v, -k[s]).max(), 0)


@pytest.mark.parametrize("share", [0, 0.02, 0.9, 1])
def test_compress_and_expand(form, share, rng):
    values, mask = rng.normal(size=203), rng.random(203) < share
    values[5] = np.inf
    close(copies.compress(values, mask), values[mask], 0)
    close(copies.expand(values[mask], mask), np.where(mask, values, np.nan), 0)


def test_the_order_of_groups_is_stable(form, rng):
    codes = rng.choice([0, 2, 3, 7], 500)
    expected = [i for code in range(8) for i in range(500) if codes[i] == code]
    assert copies.stable_order(codes, offsets_of(np.bincount(codes))).tolist() == expected


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("axes", [(1, 2, 0), (2, 1, 0), (0, 1, 2)])
def test_strips_are_copied_from_and_to_any_layout(axes, dtype, rng):
    array = rng.normal(size=(70, 9, 75)).astype(dtype).transpose(axes)[:, ::-1]
    cells, along = np.r_[3:70, 100:200:7], np.r_[:20, 60:20:-3]
    index = (*np.unravel_index(cells[:, None], array.shape[:2]), along)
    close(moves.gather(array, cells, along), array[index], 0)
    expected, table = array.copy(), rng.normal(size=(len(cells), len(along)))
    expected[index] = table
    moves.scatter(array, cells, along, table)
    close(array, expected, 0)


@pytest.mark.parametrize(
    "options", [{}, {"weights": "w"}, {"x": "date"}, {"robust": True}, {"season": 9.0}], ids=str
)
def test_bands_do_not_depend_on_the_form(options, rng, monkeypatch):
    group, t = (
        np.repeat(np.arange(12), 150),
        rng.uniform(0.5, 1.5, (12, 150)).cumsum(axis=1).ravel(),
    )
    noise = ar1(rng, (12, 150), 0.6).ravel() * (1 + (group % 2) * t / 30)
    y = noise + 4 * (group % 3 == 0) * np.sin(t)
    table = pd.DataFrame({"g": group, "t": t, "date": t // 4, "y": y, "w": rng.random(1800) + 0.2})
    bands = []
    with pdloess.set_options(engine="numba"):
        for least in (0, np.inf):
            monkeypatch.setattr(compiler, "MANY_VALUES", least)
            fit = table.sample(frac=0.9, random_state=0).loess.fit(
                "y", **{"x": "t", "by": "g"} | options
            )
            bands.append(fit.interval())
    close(*bands, 1e-7)


def test_a_call_that_is_pinned_to_numpy_compiles_no_formula(rng, monkeypatch):
    compiler.load()
    monkeypatch.setattr(compiler, "MANY_VALUES", 0)
    calls, evaluate = [], formulas.evaluate
    monkeypatch.setattr(formulas, "evaluate", lambda *a: calls.append(1) or evaluate(*a))
    for engine in ("numpy", "numba"):
        with pdloess.set_options(engine=engine):
            pdloess.smooth(rng.normal(size=100), robust=True)
        assert bool(calls) == (engine == "numba")
