"""The vector operations, each against NumPy."""

import numba
import numpy as np
import pytest
from numba.core.errors import TypingError

from pdloess.engine.simd import lanes
from pdloess.engine.simd.lanes import Constant, Index, Lanes, Mask, Memory, Sum, traced
from pdloess.engine.simd.target import WIDTH

A = np.random.default_rng(0).normal(size=64)


def run(body, a=A, count=0, dtype=float, **options):
    """Trace `body(a, out, count)`, and return what it wrote over 64 sevens."""

    @traced
    def step(a: Memory, out: Memory, count: Index):
        body(a, out, count)

    out = np.full(64, 7, dtype)
    numba.njit(lambda a, out, count: step(a, out, count), **options)(a, out, count)
    return out


@pytest.mark.parametrize(
    "formula",
    [
        lambda a, b: 2.0 - a * b + 3.0 * (a - b),
        lambda a, b: 1.0 / abs(-a) + (0.0 - b),
        lambda a, b: np.where((a > 0.0) & (b < 0.5) | (a <= b), a, 4.0),
    ],
)
def test_one_formula_serves_numpy_and_lanes(formula):
    out = run(lambda a, out, _: out.store(0, formula(a.load(0), a.load(WIDTH))))
    np.testing.assert_allclose(out[:WIDTH], formula(A[:WIDTH], A[WIDTH : 2 * WIDTH]), rtol=1e-14)
    assert (out[WIDTH:] == 7).all()


def test_literal_zeros_and_ones_fold_away():
    value = Lanes(object())
    assert value * 0 == 0.0 and value * 1.0 is value and 0.0 + value is value


@pytest.mark.parametrize("count", [-2, 0, 3, WIDTH, 11])
@pytest.mark.parametrize("dtype", ["f8", "f4", "i4", "i1"])
def test_partial_loads_and_stores(count, dtype):
    def body(a, out, count):
        out.store(0, a.load(5, count))
        out.store(16, a.load(0), count)
        out.store(32, lanes.where(Mask.first(count), a.load_or_only(count * 0 + 1, count), 0.0))

    a, kept = np.arange(1, 65).astype(dtype), np.arange(WIDTH) < count
    out = run(body, a, count, dtype)
    for place, expected in ((0, a[5:]), (32, a[1:])):
        assert list(out[place:][:WIDTH]) == list(expected[:WIDTH] * kept)
    assert list(out[16:][:WIDTH]) == list(np.where(kept, a[:WIDTH], 7))


def test_a_lone_value_stands_for_all():
    out = run(lambda a, out, n: out.store(0, a.load_or_only(n, n) + a.item_or_only(n), n), A[:1], 3)
    assert list(out[:4]) == [2 * A[0]] * 3 + [7]


def test_transpose_and_totals():
    height, kept = WIDTH // 2 + 1, WIDTH // 2 + 2

    def body(a, out, _):
        rows = [a.load(j * WIDTH) for j in range(height)]
        for j, column in enumerate(lanes.transpose(rows)[:kept]):
            out.store(j * WIDTH, column)
        out.store(6 * WIDTH, lanes.totals(rows)[0])
        out.store(7 * WIDTH, rows[1].lane(2))

    out, square = run(body).reshape(-1, WIDTH), np.zeros((WIDTH, WIDTH))
    square[:height] = A.reshape(-1, WIDTH)[:height]
    assert (out[:kept] == square.T[:kept]).all() and (out[7] == square[1, 2]).all()
    np.testing.assert_allclose(out[6], square.sum(axis=1))


def test_gather_and_scatter():
    def body(a, out, n):
        out.scatter(
            [(n + j).halved(1) for j in range(WIDTH)], a.gather([n * j for j in range(WIDTH)])
        )

    assert list(run(body, count=4)[1 : 3 + WIDTH // 2]) == [7, *A[: 4 * WIDTH : 8], 7]


@pytest.mark.parametrize("count", [0, 20])
def test_loops_and_branches(count):
    def body(a, out, count):
        total = Sum()
        with lanes.loop(0, count, WIDTH) as row:
            total.add(a.load(row, count - row))
        with lanes.when(count):
            out.store(0, total.value)
        with lanes.unless(count):
            out.store(0, Lanes.of(count.at_most(-3).round_down(2)))

    np.testing.assert_allclose(
        run(body, count=count)[:WIDTH].sum(), A[:20].sum() if count else -4 * WIDTH
    )


def test_bounds_are_checked_on_request():
    with pytest.raises(IndexError):
        run(lambda a, out, n: out.store(0, a.load(n)), count=61, boundscheck=True)
    assert run(lambda a, out, n: out.store(0, a.load(61, n)), count=3, boundscheck=True)[2] == A[63]


def test_only_a_marked_parameter_is_a_constant():
    seen = []

    @traced
    def step(marked: Constant, plain: int):
        seen.extend([marked, type(plain)])

    numba.njit(lambda: step(3, 4))()
    assert seen == [3, Index]
    with pytest.raises(TypingError):
        numba.njit(lambda n: step(n, 4))(3)


def test_counting():
    @traced
    def positive(a: Memory, start: Index) -> Index:
        return (a.load(start) > 0.0).count()

    assert numba.njit(lambda a: positive(a, 3))(A) == (A[3:][:WIDTH] > 0).sum()
