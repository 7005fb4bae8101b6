import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal, assert_index_equal, assert_series_equal

import pdloess

from ..helpers import close


@pytest.fixture
def table(rng):
    """Three stations, shuffled, under duplicate labels."""
    frame = pd.DataFrame(
        {
            "station": np.repeat(["b", "a", "c"], 40),
            "temp": rng.normal(size=120),
            "date": np.tile(pd.date_range("2020", periods=40), 3),
            "flag": rng.random(120) < 0.5,
            "rain": rng.integers(9, size=120),
            "w": rng.random(120),
        }
    )
    return frame.sample(frac=1, random_state=0).set_axis(np.arange(120) // 2)


def by_hand(table, column, keys, **options):
    out = np.full(len(table), np.nan)
    numbered = table.assign(row=np.arange(len(table)))
    for _, part in numbered.groupby(keys, observed=True):
        out[part["row"]] = pdloess.smooth(part[column], x=part["date"], **options)
    return out


def test_columns(table):
    original, options = table.copy(), {"x": "date", "by": "station", "weights": "w"}
    table.attrs["source"] = "test"
    one = table.loess.smooth("temp", **options)
    whole = table.loess.smooth(**options)
    assert_index_equal(one.index, table.index)
    assert one.attrs == whole.attrs == {"source": "test"}
    assert_series_equal(whole["temp"], one, atol=1e-12)
    assert_frame_equal(table.loess.smooth(["rain", "temp"], **options), whole[["rain", "temp"]])
    assert list(whole) == list(table)
    assert_frame_equal(whole.drop(columns=["temp", "rain"]), table.drop(columns=["temp", "rain"]))
    close(table.loess.detrend("temp", **options), table["temp"] - one)
    whole.iloc[0, 5] = -1.0
    assert_frame_equal(table, original)


def test_arguments_may_be_names_series_or_arrays(table):
    expected = table.loess.smooth(x="date", by="station", weights="w")
    own = {"x": table["date"], "by": table["station"], "weights": table["w"]}
    assert_frame_equal(table.loess.smooth(**own), expected)
    arrays = {name: values.to_numpy() for name, values in own.items()}
    close(table["temp"].loess.smooth(**arrays), expected["temp"])
    listed = {name: list(values) for name, values in own.items()}
    close(table["temp"].loess.smooth(**listed), expected["temp"])
    indexed = table.set_index(["station", "date"])
    close(indexed.loess.smooth("temp", by="station", weights="w"), expected["temp"])
    close(
        indexed["temp"].loess.smooth(by=pd.Grouper(level=0), weights=arrays["weights"]),
        expected["temp"],
    )


def test_a_series_argument_is_aligned_by_label(table):
    table = table.reset_index(drop=True)
    expected = table.loess.smooth("temp", x="date", weights="w")
    close(table.loess.smooth("temp", x=table["date"][::-1], weights=table["w"][::-1]), expected)
    with pytest.raises(ValueError, match=r"weights has an index that does not match"):
        table.loess.smooth("temp", x="date", weights=table["w"][1:])


@pytest.mark.parametrize(
    "keys", ["station", ["station", "flag"], pd.Grouper(key="date", freq="20D"), lambda i: i % 2]
)
def test_groups(table, keys, route):
    result = table.loess.smooth("temp", x="date", by=keys, degree=1)
    close(result, by_hand(table, "temp", keys, degree=1))


def test_odd_groups(table):
    table["station"] = pd.Categorical(table["station"], ["unused", "a", "b", "c", "tiny"])
    table.iloc[:2, 0], table.iloc[2:5, 0] = "tiny", None
    with pytest.warns(pdloess.LoessWarning, match=r"group 'tiny'.*Raise span") as caught:
        result = table.loess.smooth("temp", x="date", by="station")
    assert len(caught) == 1 and caught[0].filename == __file__
    with pytest.warns(pdloess.LoessWarning):
        close(result, by_hand(table, "temp", "station"))
    assert result.iloc[2:5].isna().all()
    only = table[table["station"] == "a"]
    assert_series_equal(
        only.loess.smooth("temp", x="date", by="station"), only.loess.smooth("temp", x="date")
    )


def test_more_groups_than_sixteen_bits(rng):
    keys = rng.permutation(np.repeat(np.arange(70_000), 3))
    frame = pd.DataFrame({"g": keys, "x": rng.random(len(keys)), "y": rng.normal(size=len(keys))})
    result = frame.loess.smooth("y", x="x", by="g", span=1, degree=0, kernel="uniform")
    close(result, frame.groupby("g")["y"].transform("mean"))


def test_a_wide_frame_equals_its_columns(rng):
    frame = pd.DataFrame(rng.normal(size=(120, 70)), rng.random(120))
    frame.iloc[3, 5], frame.iloc[:, 9] = np.nan, np.nan
    close(frame.loess.detrend(), frame.apply(lambda column: column.loess.detrend()))


def test_duplicate_and_nested_column_names(rng):
    frame = pd.DataFrame(rng.normal(size=(30, 3)), columns=["a", "b", "a"])
    expected = pdloess.smooth(frame.to_numpy(), axis=0)
    close(frame.loess.smooth(), expected)
    close(frame.loess.smooth("a"), expected[:, [0, 2]])
    frame.columns = pd.MultiIndex.from_tuples([("a", 1), ("b", 1), ("a", 2)])
    close(frame.loess.smooth(("b", 1)), expected[:, 1])
    assert frame.loess.fit().interval().columns[2] == ("a", 1, "lower")


def test_empty(table):
    empty, options = table.iloc[:0], {"x": "date", "by": "station"}
    assert empty.loess.smooth(**options).shape == empty.shape
    fit = empty.loess.fit("temp", **options)
    assert len(fit.interval()) == len(fit.summary()) == len(fit.predict(["2020"])) == 0
    assert len(empty.loess.decompose("temp", period=3, **options).trend) == 0
    assert pd.Series([], dtype=object).loess.smooth().empty and pd.DataFrame().loess.smooth().empty


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda t: t.reset_index(drop=True).loess.smooth("temp"), "Pass x='date'"),
        (lambda t: t["temp"][::-1].loess.smooth(), "row numbers"),
        (lambda t: t.drop(columns="date").loess.smooth("temp", by="station"), "row numbers"),
        (lambda t: t.set_index(["station", "date"]).loess.smooth("temp"), "levels"),
    ],
)
def test_an_ambiguous_x_is_refused(table, call, message):
    with pytest.raises(ValueError, match=message):
        call(table)


@pytest.mark.parametrize("sort", [False, True])
def test_a_plain_grouper_equals_its_key(table, sort):
    expected = table.loess.smooth(x="date", by="station")
    assert_frame_equal(
        table.loess.smooth(x="date", by=pd.Grouper(key="station", sort=sort)), expected
    )
    numbered = table.assign(station=table["station"].map(ord)).rename(columns={"station": 0})
    result = numbered.loess.smooth(x="date", by=[pd.Grouper(key=0, sort=sort)])
    assert_series_equal(result[0], numbered[0])
    close(result["temp"], expected["temp"])


@pytest.mark.parametrize("freq", ["30D", "2MS", "2ME", "2W", "700h"])
@pytest.mark.parametrize("where", ["column", "index"])
def test_other_data_fall_into_the_bins_of_the_fit(freq, where, rng):
    frame = pd.DataFrame({"t": pd.date_range("2020-01-08", periods=354), "y": rng.random(354)})
    frame = frame.sample(frac=1, random_state=0)
    frame = frame if where == "column" else frame.set_index("t")
    by = pd.Grouper(key="t" if where == "column" else None, freq=freq)
    fit = frame.loess.fit("y", x="t", by=by, degree=0, span=1, kernel="uniform")
    close(fit.fitted, frame.groupby(by)["y"].transform("mean").reindex(frame.index))
    later = np.asarray(frame.reset_index()["t"] > "2020-02-20")
    assert_series_equal(fit.predict(frame[later]), fit.fitted[later])
    earlier = frame.reset_index().iloc[:1].assign(t=pd.Timestamp("2019-02-03"))
    both = pd.concat([earlier, frame.reset_index()])
    close(fit.predict(both if where == "column" else both.set_index("t")), [np.nan, *fit.fitted])
